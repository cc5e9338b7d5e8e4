//! The residual inside each cell, and the flux that leaves through its sides.

use std::ops::Range;

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::faces::Sides;
use super::modes::Modes;
use super::{Estimate, lattice_weights};
use crate::Result;
use crate::analysis::equation::Equation;
use crate::analysis::load::Sources;
use crate::basis::batch::{Batch, WIDTH, sweep, sweep_all, vectorized};
use crate::basis::{self, Rule, Table};
use crate::device::host_zeros;
use crate::mesh::{CellKind, CellPoints, Vec3};
use crate::space::Space;

/// The cells in a parallel task have about this many points.
const TASK_POINTS: usize = 1 << 15;

/// Where a symmetric matrix keeps each entry.
const ENTRY: [[usize; 3]; 3] = [[0, 3, 4], [3, 1, 5], [4, 5, 2]];

/// What all tasks share.
struct Plan<'a> {
    equation: Equation<'a>,
    space: &'a Space,
    solution: &'a [f64],
    sources: Sources<'a>,
    /// The conductivity of each label, if it is constant.
    tensors: Vec<Option<Matrix3<f64>>>,
    rule: &'a Rule,
    weights: Vec<f64>,
    /// From the nodes to the points.
    values: Table,
    /// From the points to the slopes there.
    slopes: Table,
    /// From the points to what leaves at the low end, and at the high end.
    outflows: [Table; 2],
    modes: Modes,
}

/// The coefficients at one point, as densities on the reference cell.
#[derive(Clone, Copy, Default)]
struct Coefficients {
    /// Takes the reference gradient to the reference flux.
    metric: [Batch; 6],
    reaction: Batch,
    /// The capacity times the equation's inertia. It adds to the residual, but not to the energy.
    inertia: Batch,
    source: Batch,
}

/// One thread's memory for a batch of cells.
struct Worker<'a> {
    plan: &'a Plan<'a>,
    points: CellPoints<'a>,
    centre: CellPoints<'a>,
    /// At each point, or just once where they are the same at all.
    coefficients: Vec<Coefficients>,
    /// u, and later the residual.
    values: Vec<Batch>,
    /// The slope along each axis, and later the flux.
    fluxes: [Vec<Batch>; 3],
    spare: Vec<Batch>,
    samples: Vec<f64>,
}

impl Equation<'_> {
    /// The part of the estimate that comes from inside the cells, and what the faces need for theirs.
    pub(super) fn cell_residuals(
        &self,
        space: &Space,
        rule: &Rule,
        solution: &[f64],
    ) -> Result<(Estimate, Sides)> {
        let (dimension, count) = (space.mesh().dimension(), space.forest().cell_count());
        let (points, materials) = (&rule.points[..], self.problem.materials.iter());
        let outflow = |end: f64| {
            let values = Table::values(points, &[end]);
            Table::from_fn(1, points.len(), |_, point| (2.0 * end - 1.0) * values[(0, point)])
        };
        let plan = Plan {
            equation: *self,
            space,
            solution,
            sources: Sources::new(*self, space, rule)?,
            tensors: materials.map(|m| m.conductivity.as_constant().map(Matrix3::from)).collect(),
            rule,
            weights: lattice_weights(rule, dimension),
            values: Table::values(basis::nodes(space.degree()), points),
            slopes: Table::slopes(points, points),
            outflows: [0.0, 1.0].map(outflow),
            modes: Modes::new(dimension, space.degree(), rule),
        };

        let side_points = plan.weights.len() / points.len();
        let (task, per_cell) =
            (TASK_POINTS.div_ceil(plan.weights.len() * WIDTH) * WIDTH, 2 * dimension * side_points);
        let (mut errors, mut outflows) = (vec![0.0; count], host_zeros(count * per_cell));
        let mut means = vec![[0.0; 4]; count];
        let tasks = (
            errors.par_chunks_mut(task),
            means.par_chunks_mut(task),
            outflows.par_chunks_mut(task * per_cell),
        );
        let run =
            |(index, (errors, means, outflows)): (usize, (&mut [f64], &mut [_], &mut [f64]))| {
                let (mut worker, mut totals) = (Worker::new(&plan), [0.0; 2]);
                let batches = errors.chunks_mut(WIDTH).zip(means.chunks_mut(WIDTH));
                for (batch, ((errors, means), outflows)) in
                    batches.zip(outflows.chunks_mut(WIDTH * per_cell)).enumerate()
                {
                    let first = index * task + batch * WIDTH;
                    worker.load(first..first + errors.len())?;
                    let wavenumbers = plan.modes.wavenumbers(&worker.fluxes);
                    let (mean, energy, magnitude) = worker.apply_coefficients();
                    worker.take_divergence(outflows);
                    let error = plan.modes.error(
                        &mean,
                        &wavenumbers,
                        &mut worker.values,
                        &mut worker.spare,
                    );
                    for lane in 0..errors.len() {
                        (errors[lane], means[lane]) =
                            (error.0[lane], mean.map(|mean| mean.0[lane]));
                        totals = [totals[0] + energy.0[lane], totals[1] + magnitude.0[lane]];
                    }
                }
                Ok(totals)
            };
        let totals: Vec<Result<[f64; 2]>> = tasks.into_par_iter().enumerate().map(run).collect();
        let totals = totals.into_iter().collect::<Result<Vec<_>>>()?;
        let [energy, magnitude] =
            [0, 1].map(|kind| space.comm().sum(totals.iter().map(|task| task[kind]).sum()));
        Ok((
            Estimate { cells: errors, energy, magnitude, dominance: 1.0, comm: space.comm() },
            Sides { side_points, outflows, means },
        ))
    }
}

impl<'a> Worker<'a> {
    fn new(plan: &'a Plan<'a>) -> Self {
        let lattice = |points: &[f64]| CellPoints::new(plan.space.mesh(), [points; 3]);
        let (points, centre) = (lattice(&plan.rule.points), lattice(&[0.5]));
        let (coefficients, values, fluxes, spare, samples) = Default::default();
        Self { plan, points, centre, coefficients, values, fluxes, spare, samples }
    }

    /// Sets the coefficients, values and slopes of `leaves`.
    fn load(&mut self, leaves: Range<usize>) -> Result<()> {
        let (plan, space) = (self.plan, self.plan.space);
        let is_uniform = leaves.clone().all(|leaf| plan.is_uniform(leaf));
        let points = if is_uniform { 1 } else { plan.weights.len() };
        self.coefficients.resize(points, Coefficients::default());
        self.values.resize(space.cell_nodes(), Batch::default());
        for (lane, leaf) in leaves.enumerate() {
            self.samples.clear();
            self.samples.extend(space.cell_dofs(leaf).map(|dof| plan.solution[dof as usize]));
            space.constraints().resolve(space.mask(leaf), &mut self.samples, |value| value);
            for (values, &value) in self.values.iter_mut().zip(&self.samples) {
                values.0[lane] = value;
            }
            self.load_coefficients(lane, leaf)?;
        }
        let dimension = space.mesh().dimension();
        sweep_all(&plan.values, dimension, &mut self.values, &mut self.spare);
        for axis in 0..dimension {
            sweep(&plan.slopes, plan.stride(axis), &self.values, &mut self.fluxes[axis]);
        }
        Ok(())
    }

    fn load_coefficients(&mut self, lane: usize, leaf: usize) -> Result<()> {
        let Plan { equation, space, sources, tensors, .. } = self.plan;
        let (cell, label) = (space.forest().cell(leaf), space.forest().label(leaf));
        let points = if self.coefficients.len() == 1 { &mut self.centre } else { &mut self.points };
        let reaction = &equation.problem.materials[label].reaction;
        points.measure(cell);
        if tensors[label].is_none() || reaction.as_constant().is_none() {
            points.place(cell);
        }
        let varying = match tensors[label] {
            Some(_) => Default::default(),
            None => equation.conductivities(label, &points.positions)?,
        };
        match reaction.as_constant() {
            Some(constant) => {
                self.samples.clear();
                self.samples.resize(points.len(), constant);
            }
            None => equation.sample(reaction, &points.positions, &mut self.samples)?,
        }
        let dimension = space.mesh().dimension();
        for (point, at) in self.coefficients.iter_mut().enumerate() {
            let tensor = tensors[label].as_ref().unwrap_or_else(|| &varying.as_slice()[point]);
            let (duals, volume) = (points.duals(point), points.volumes[point]);
            for a in (0..3).filter(|&a| a < dimension) {
                let flux: Vec3 = tensor * duals[a] * volume;
                for b in 0..=a {
                    at.metric[ENTRY[a][b]].0[lane] = flux.dot(&duals[b]);
                }
            }
            at.reaction.0[lane] = self.samples[point] * volume;
        }
        if equation.inertia != 0.0 {
            let capacity = &equation.problem.materials[label].capacity;
            points.place(cell);
            equation.sample(capacity, &points.positions, &mut self.samples)?;
            let densities = self.samples.iter().zip(&points.volumes);
            for (at, (capacity, volume)) in self.coefficients.iter_mut().zip(densities) {
                at.inertia.0[lane] = equation.inertia * capacity * volume;
            }
        }
        sources.sample(space, leaf, points, &mut self.samples)?;
        let densities = self.samples.iter().zip(&points.volumes);
        for (at, (source, volume)) in self.coefficients.iter_mut().zip(densities) {
            at.source.0[lane] = source * volume;
        }
        Ok(())
    }

    /// Turns slopes into fluxes, and values into the source less the reaction. Returns the mean
    /// coefficients as [`Sides::means`] has them, and the energy and magnitude of an [`Estimate`].
    fn apply_coefficients(&mut self) -> ([Batch; 4], Batch, Batch) {
        let (mean, energy, square) = vectorized(
            #[inline(always)]
            || match self.plan.space.mesh().dimension() {
                1 => self.visit_points::<1>(),
                2 => self.visit_points::<2>(),
                _ => self.visit_points::<3>(),
            },
        );
        let roughness = self.plan.space.degree().pow(3) as f64;
        (mean, energy, ((mean[0] + mean[1] + mean[2]) * roughness + mean[3]) * square)
    }

    #[inline(always)]
    fn visit_points<const D: usize>(&mut self) -> ([Batch; 4], Batch, Batch) {
        let (mut mean, mut energy, mut square) = <([Batch; 4], Batch, Batch)>::default();
        let last = self.coefficients.len() - 1;
        for (point, &weight) in self.plan.weights.iter().enumerate() {
            let (at, value) = (&self.coefficients[point.min(last)], self.values[point]);
            let mut slopes = [Batch::default(); D];
            for a in 0..D {
                slopes[a] = self.fluxes[a][point];
            }
            let mut density = at.reaction * value * value;
            for a in 0..D {
                let mut flux = at.metric[ENTRY[a][0]] * slopes[0];
                for b in 1..D {
                    flux += at.metric[ENTRY[a][b]] * slopes[b];
                }
                self.fluxes[a][point] = flux;
                density += flux * slopes[a];
                mean[a] += at.metric[a] * weight;
            }
            self.values[point] = at.source - (at.reaction + at.inertia) * value;
            mean[3] += at.reaction * weight;
            energy += density * weight;
            square += value * value * weight;
        }
        (mean, energy, square)
    }

    /// Completes the residual, and writes the flux through each side to `outflows`, cell after cell.
    fn take_divergence(&mut self, outflows: &mut [f64]) {
        let (plan, dimension) = (self.plan, self.plan.space.mesh().dimension());
        for (axis, flux) in self.fluxes[..dimension].iter().enumerate() {
            sweep(&plan.slopes, plan.stride(axis), flux, &mut self.spare);
            self.values.iter_mut().zip(&self.spare).for_each(|(sum, &term)| *sum += term);
            for (end, table) in plan.outflows.iter().enumerate() {
                sweep(table, plan.stride(axis), flux, &mut self.spare);
                let points = self.spare.len();
                for (lane, cell) in outflows.chunks_exact_mut(2 * dimension * points).enumerate() {
                    let side = &mut cell[(2 * axis + end) * points..][..points];
                    side.iter_mut().zip(&self.spare).for_each(|(out, flux)| *out = flux.0[lane]);
                }
            }
        }
    }
}

impl Plan<'_> {
    /// Whether the coefficients of `leaf` are the same at all its points.
    fn is_uniform(&self, leaf: usize) -> bool {
        let (forest, mesh) = (self.space.forest(), self.space.mesh());
        let label = forest.label(leaf);
        let material = &self.equation.problem.materials[label];
        mesh.kind(forest.cell(leaf).root as usize) <= CellKind::Affine
            && !mesh.is_axisymmetric()
            && self.tensors[label].is_some()
            && material.reaction.as_constant().is_some()
            && (self.equation.inertia == 0.0 || material.capacity.as_constant().is_some())
            && material.source.field().as_constant().is_some()
    }

    fn stride(&self, axis: usize) -> usize {
        self.rule.points.len().pow(axis as u32)
    }
}
