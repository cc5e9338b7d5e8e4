//! Bodies that nothing holds: their data must balance, and their solution is given a zero mean.

use super::equation::Equation;
use super::load::Load;
use crate::basis::{Quadrature, Rule};
use crate::comm::Comm;
use crate::device::Backend;
use crate::mesh::CellPoints;
use crate::operator::Form;
use crate::solver::NullSpace;
use crate::space::Space;
use crate::{Error, Result};

/// Data count as balanced up to this share of their magnitude, since a mesh only approximates the
/// shape that they balance on.
const BALANCE: f64 = 1e-3;

/// About how many points to spend on data that seem out of balance.
const CLOSER_LOOK: f64 = 2e6;

/// Marks the unknowns of bodies that do not float, and ghosts.
pub(super) const HELD: u32 = u32::MAX;

/// The bodies with no Dirichlet condition, Robin condition or reaction.
pub(super) struct Floating {
    /// The mesh's number for each of them.
    pub bodies: Vec<usize>,
    /// For each unknown, an index into `bodies`, or [`HELD`].
    pub body_of_dof: Vec<u32>,
    /// The integral of each shape function.
    volumes: Vec<f64>,
    comm: Comm,
}

impl Floating {
    /// Finds them, if there are any.
    pub fn find(equation: Equation, space: &Space, quadrature: Quadrature) -> Result<Option<Self>> {
        let rule = quadrature.rule(space.degree());
        let (forest, is_held) = (space.forest(), held_bodies(equation, space, rule)?);
        let bodies: Vec<usize> = (0..is_held.len()).filter(|&body| !is_held[body]).collect();
        if bodies.is_empty() {
            return Ok(None);
        }
        let mut body_of_dof = vec![HELD; space.dofs()];
        for leaf in 0..forest.cell_count() {
            if let Ok(index) =
                bodies.binary_search(&space.mesh().body(forest.cell(leaf).root as usize))
            {
                space.cell_dofs(leaf).for_each(|dof| body_of_dof[dof as usize] = index as u32);
            }
        }
        body_of_dof[space.ghosts()].fill(HELD);
        let volumes = space.integrate(quadrature, |_| 1.0);
        Ok(Some(Self { bodies, body_of_dof, volumes, comm: space.comm() }))
    }

    /// Their constants, which the operator takes to zero.
    pub fn null_space<B: Backend>(&self, backend: &B) -> Result<NullSpace<B>> {
        NullSpace::shared(backend, self.body_of_dof.clone(), self.bodies.len(), self.comm)
    }

    /// Refuses data that are out of balance. Before that it integrates them more finely, lest it blame
    /// them for the error of the `load`'s quadrature.
    pub fn check_balance(&self, equation: Equation, space: &Space, load: &Load) -> Result<()> {
        let (mesh, totals) = (space.mesh(), |load: &Load| self.sums(|dof| load.vector[dof]));
        let allowed = |load: &Load, index: usize| BALANCE * load.magnitudes[self.bodies[index]];
        if totals(load).iter().enumerate().all(|(index, total)| total.abs() <= allowed(load, index))
        {
            return Ok(());
        }
        let per_cell = CLOSER_LOOK / space.forest().total_cells() as f64;
        let points =
            (per_cell.powf(1.0 / mesh.dimension() as f64) as usize).clamp(space.degree() + 3, 24);
        let with = |points: usize| equation.load(space, Rule::gauss(points));
        let (fine, others) =
            (with(points)?, [totals(&with(points - 1)?), totals(&with(points - 2)?)]);
        for (index, total) in totals(&fine).into_iter().enumerate() {
            let doubt: f64 = others.iter().map(|other| (other[index] - total).abs()).sum();
            if total.abs() <= allowed(&fine, index) + doubt {
                continue;
            }
            let (body, magnitude) = (self.bodies[index], fine.magnitudes[self.bodies[index]]);
            let cell = (0..mesh.cell_count()).find(|&cell| mesh.body(cell) == body).unwrap_or(0);
            let subject = match mesh.body_count() {
                1 => "the body".into(),
                _ => format!("the body that holds element {}", mesh.element_number(cell)),
            };
            let cause = format!(
                "{subject} has no Dirichlet or Robin condition and no reaction, so its sources and \
                 fluxes must balance, but they add up to {total:.4e} out of {magnitude:.4e}; there \
                 is no steady state: fix u somewhere, or let the surplus out"
            );
            let file = equation.problem.inputs.first().map(|path| path.display().to_string());
            return Err(Error::input(file.as_deref().unwrap_or(mesh.name()), cause));
        }
        Ok(())
    }

    /// Takes what imbalance there is out of `load`, as an even source.
    pub fn balance(&self, load: &mut Load) {
        self.subtract(self.sums(|dof| load.vector[dof]), &mut load.vector, |dof| self.volumes[dof]);
    }

    /// Shifts `solution` to this `mean` in each body.
    pub fn set_means(&self, solution: &mut [f64], mean: f64) {
        self.subtract(
            self.sums(|dof| self.volumes[dof] * (solution[dof] - mean)),
            solution,
            |_| 1.0,
        );
    }

    /// Subtracts from `vector` each body's total per volume, times `weight`.
    fn subtract(&self, totals: Vec<f64>, vector: &mut [f64], weight: impl Fn(usize) -> f64) {
        let volumes = self.sums(|dof| self.volumes[dof]);
        self.dofs()
            .for_each(|(dof, body)| vector[dof] -= totals[body] / volumes[body] * weight(dof));
    }

    /// The sum of `term` over the unknowns of each body.
    pub fn sums(&self, term: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.bodies.len()];
        self.dofs().for_each(|(dof, body)| sums[body] += term(dof));
        self.comm.add_up(&mut sums);
        sums
    }

    fn dofs(&self) -> impl Iterator<Item = (usize, usize)> {
        let floating = self.body_of_dof.iter().enumerate().filter(|&(_, &body)| body != HELD);
        floating.map(|(dof, &body)| (dof, body as usize))
    }
}

/// Whether anything holds each body. A formula for `h` or the reaction may vanish on a whole body, so
/// it is the values at the quadrature points that count.
fn held_bodies(equation: Equation, space: &Space, rule: &Rule) -> Result<Vec<bool>> {
    let (forest, mesh, problem) = (space.forest(), space.mesh(), equation.problem);
    let mut is_held = vec![false; mesh.body_count()];
    for face in mesh.faces().iter().filter(|face| equation.is_fixed(face.label as usize)) {
        is_held[mesh.body(face.cell as usize)] = true;
    }
    if is_held.iter().all(|&held| held) {
        return Ok(is_held);
    }
    let robin_faces =
        forest.faces(|label| equation.has_surface(label)).into_iter().filter_map(|face| {
            let robin = problem.conditions[face.label as usize].robin.as_ref()?;
            Some((face.cell as usize, Some(usize::from(face.side)), &robin.h))
        });
    let cells = (0..forest.cell_count())
        .map(|leaf| (leaf, None, &problem.materials[forest.label(leaf)].reaction));
    let mut values = Vec::new();
    for (leaf, side, field) in robin_faces.chain(cells).filter(|(_, _, field)| !field.is_zero()) {
        let held = &mut is_held[mesh.body(forest.cell(leaf).root as usize)];
        if !*held {
            let mut points = CellPoints::quadrature(mesh, rule, side);
            points.place(forest.cell(leaf));
            equation.sample(field, &points.positions, &mut values)?;
            *held = values.iter().any(|&value| value > 0.0);
        }
    }
    let mut holders = Vec::from_iter(is_held.into_iter().map(u32::from));
    space.comm().add_up(&mut holders);
    Ok(holders.into_iter().map(|ranks| ranks > 0).collect())
}
