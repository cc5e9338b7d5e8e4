//! The distance of a solution from an exact one.

use std::ops::Range;

use nalgebra::{Matrix3, Vector4};

use super::ErrorNorms;
use super::equation::Equation;
use super::regions::Integrator;
use crate::Result;
use crate::basis::Rule;
use crate::formula::WithGradient;
use crate::mesh::Vec3;
use crate::problem::Field;
use crate::space::{Evaluator, Space};

/// The error is small at the p + 1 Gauss points, so those alone would understate it.
const EXTRA_POINTS: usize = 2;

/// A cell with more than this share of the squared error gets a closer look.
const LARGE_SHARE: f64 = 0.02;

/// The integrals of `conductivity grad v . grad v + reaction v^2` for an error and an exact solution.
pub(super) struct Energies {
    error: f64,
    exact: f64,
}

impl Energies {
    /// The relative error, unless the exact solution has no energy.
    pub fn relative(&self) -> Option<f64> {
        (self.exact > 0.0).then(|| (self.error / self.exact).sqrt())
    }
}

impl Equation<'_> {
    /// The norms of `exact - solution`, and if the problem adapts, the energies.
    pub fn errors(
        &self,
        space: &Space,
        solution: &[f64],
        exact: &Field,
    ) -> Result<(ErrorNorms, Energies)> {
        let mut meter = Meter::new(*self, exact);
        let of_run = |leaves: Range<usize>| {
            let (mut integrator, mut meter) = (Integrator::new(space, EXTRA_POINTS), meter.clone());
            leaves
                .map(|leaf| meter.measure(space, leaf, integrator.visit(leaf, None, solution)))
                .collect()
        };
        let mut cells = space.map_runs::<Vec<_>>(of_run)?.concat();

        // A singularity of the exact solution lies on the edge of the cells with the most error, and
        // Gauss points miss much of it.
        let total = space.comm().sum(cells.iter().map(|squares| squares[1]).sum::<f64>());
        let mut close = Evaluator::in_cells(space, &crowded_rule(space.degree()));
        for (leaf, squares) in
            cells.iter_mut().enumerate().filter(|(_, own)| own[1] > LARGE_SHARE * total)
        {
            close.points.measure(space.forest().cell(leaf));
            close.gather(leaf, solution);
            *squares = meter.measure(space, leaf, &mut close).unwrap_or(*squares);
        }
        let mut sums: [f64; 4] = cells.iter().sum::<Vector4<f64>>().into();
        space.comm().add_up(&mut sums);
        let [l2, h1, error, exact] = sums;
        Ok((ErrorNorms { l2: f64::sqrt(l2), h1: f64::sqrt(h1) }, Energies { error, exact }))
    }
}

/// A rule whose points crowd towards both ends, and that is still exact for the error of a polynomial.
fn crowded_rule(degree: usize) -> Rule {
    let Rule { points, weights } = Rule::gauss(3 * degree + 8);
    let moved = |(t, weight): (&f64, &f64)| (t * t * (3.0 - 2.0 * t), weight * 6.0 * t * (1.0 - t));
    let (points, weights) = points.iter().zip(weights).map(moved).unzip();
    Rule { points, weights }
}

/// Measures the error in one cell after another.
#[derive(Clone)]
struct Meter<'a> {
    equation: Equation<'a>,
    exact: &'a Field,
    with_gradient: WithGradient,
    /// Takes a gradient to its part along the mesh.
    projection: Matrix3<f64>,
    values: Vec<f64>,
    slopes: Vec<[f64; 3]>,
    reactions: Vec<f64>,
}

impl<'a> Meter<'a> {
    fn new(equation: Equation<'a>, exact: &'a Field) -> Self {
        let mesh = &equation.problem.mesh;
        let tangents = &mesh.axes().map(Vec3::from)[..mesh.dimension()];
        let projection = tangents.iter().map(|tangent| tangent * tangent.transpose()).sum();
        let (values, slopes, reactions) = Default::default();
        Self {
            equation,
            exact,
            with_gradient: exact.formula().with_gradient(),
            projection,
            values,
            slopes,
            reactions,
        }
    }

    /// The squares of the two norms, and the two energies, in `leaf`, where `cell` is measured and has
    /// gathered.
    fn measure(
        &mut self,
        space: &Space,
        leaf: usize,
        cell: &mut Evaluator,
    ) -> Result<Vector4<f64>> {
        let Self { equation, values, slopes, reactions, .. } = self;
        cell.differentiate();
        cell.points.place(space.forest().cell(leaf));
        let (label, positions) = (space.forest().label(leaf), &cell.points.positions);
        values.resize(positions.len(), 0.0);
        slopes.resize(positions.len(), [0.0; 3]);
        self.with_gradient.evaluate(positions, equation.time, values, slopes);
        if !values.iter().all(|value| value.is_finite()) {
            // The checked evaluation names the place.
            equation.sample(self.exact, positions, values)?;
        }
        let mut tensors = Vec::new().into_iter();
        if equation.problem.adapt.is_some() {
            tensors = equation.conductivities(label, positions)?;
            equation.sample(&equation.problem.materials[label].reaction, positions, reactions)?;
        }
        let mut sums = Vector4::zeros();
        for (point, &volume) in cell.points.volumes.iter().enumerate() {
            // The chain rule gives zero times infinity where a root's argument is flat at zero.
            let slope =
                Vec3::from(slopes[point]).map(|slope| if slope.is_finite() { slope } else { 0.0 });
            let (value, gradient) = (values[point], self.projection * slope);
            let (gap, miss) = (value - cell.values[point], gradient - cell.gradient(point));
            let tensor = tensors.next();
            let energy = |v: f64, g: Vec3| {
                tensor.map_or(0.0, |tensor| g.dot(&(tensor * g)) + reactions[point] * v * v)
            };
            sums += volume
                * Vector4::new(
                    gap * gap,
                    miss.norm_squared(),
                    energy(gap, miss),
                    energy(value, gradient),
                );
        }
        Ok(sums)
    }
}
