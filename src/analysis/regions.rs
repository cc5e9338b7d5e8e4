//! Integrals and extremes over the cells.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use nalgebra::Matrix3;

use super::equation::Equation;
use super::{RegionReport, Report};
use crate::Result;
use crate::basis::Rule;
use crate::basis::triple::{Triple, batch_of};
use crate::mesh::Group;
use crate::space::{Evaluator, Space};

/// Evaluators with enough Gauss points for each cell's curvature, made as they are needed.
pub(super) struct Integrator<'a> {
    space: &'a Space,
    extra_points: usize,
    evaluators: BTreeMap<(usize, Option<usize>), Evaluator<'a>>,
}

impl<'a> Integrator<'a> {
    /// Uses `extra_points` more along each axis than the exact integral of u needs.
    pub fn new(space: &'a Space, extra_points: usize) -> Self {
        Self { space, extra_points, evaluators: BTreeMap::new() }
    }

    /// An evaluator that is measured in `leaf`, or on its `side`, and has gathered from `solution`.
    pub fn visit(
        &mut self,
        leaf: usize,
        side: Option<usize>,
        solution: &[f64],
    ) -> &mut Evaluator<'a> {
        const MOST_POINTS: usize = 12;
        let (space, mesh, cell) = (self.space, self.space.mesh(), self.space.forest().cell(leaf));
        let order = mesh.curvature(cell.root as usize).map_or(1, |curvature| curvature.order);
        let volume_degree = order * (mesh.dimension() + usize::from(mesh.is_axisymmetric()));
        let exact = (space.degree() + volume_degree).div_ceil(2).min(MOST_POINTS);
        let count = exact.max(space.degree() + 1) + self.extra_points;
        let evaluator = self.evaluators.entry((count, side)).or_insert_with(|| {
            Evaluator::new(
                space,
                crate::mesh::CellPoints::quadrature(mesh, Rule::gauss(count), side),
            )
        });
        evaluator.points.measure(cell);
        evaluator.gather(leaf, solution);
        evaluator
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Totals {
    volume: f64,
    integral: f64,
    energy: f64,
    min: f64,
    max: f64,
}

impl Totals {
    const NONE: Self = Self {
        volume: 0.0,
        integral: 0.0,
        energy: 0.0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
    };

    /// Those of a `cell` that has been differentiated, and has one conductivity `tensor` throughout.
    #[inline(always)]
    fn of_cell<S: Simd>(simd: S, cell: &Evaluator, tensor: &Matrix3<f64>) -> Self {
        let [mut volume, mut integral, mut energy] = [f64x8::splat(simd, 0.0); 3];
        for (batch, gradient) in cell.gradients.iter().enumerate() {
            let gradient @ Triple([x, y, z]) = Triple::load(simd, gradient);
            let flux = Triple::splat(simd, tensor.column(0).into()) * x
                + Triple::splat(simd, tensor.column(1).into()) * y
                + Triple::splat(simd, tensor.column(2).into()) * z;
            let volumes = batch_of(simd, &cell.points.volumes, batch);
            volume += volumes;
            integral += volumes * batch_of(simd, &cell.values, batch);
            energy += volumes * gradient.dot(flux);
        }
        let [volume, integral, energy] = [volume, integral, energy].map(|sum| sum.iter().sum());
        let min = cell.nodal.iter().copied().fold(f64::INFINITY, f64::min);
        let max = cell.nodal.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Self { volume, integral, energy, min, max }
    }

    fn add(&mut self, other: &Self) {
        self.volume += other.volume;
        self.integral += other.integral;
        self.energy += other.energy;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

impl Equation<'_> {
    /// Fills in the report's volume, integral, energy, extremes and regions.
    pub fn report_regions(
        &self,
        space: &Space,
        solution: &[f64],
        report: &mut Report,
    ) -> Result<()> {
        let mesh = space.mesh();
        let of_run = |leaves: Range<usize>| {
            let (mut integrator, mut by_label) = (Integrator::new(space, 0), BTreeMap::new());
            for leaf in leaves {
                let totals =
                    self.cell_totals(space, leaf, integrator.visit(leaf, None, solution))?;
                by_label.entry(space.forest().label(leaf)).or_insert(Totals::NONE).add(&totals);
            }
            Ok(by_label)
        };
        // Those of each group, and then of the whole.
        let mut by_group = vec![Totals::NONE; mesh.groups().len() + 1];
        for (label, totals) in space.map_runs(of_run)?.iter().flatten() {
            for &group in mesh.cell_labels()[*label].groups.iter().chain([&mesh.groups().len()]) {
                by_group[group].add(totals);
            }
        }
        space.comm().combine(&mut by_group, |mut totals, later| {
            totals.add(&later);
            totals
        });
        let whole = by_group[mesh.groups().len()];
        (report.volume, report.integral, report.energy) =
            (whole.volume, whole.integral, whole.energy);
        (report.min, report.max) = (whole.min, whole.max);
        let region = |(group, Totals { volume, integral, min, max, .. }): (&Group, _)| {
            (volume > 0.0)
                .then(|| (group.key(), RegionReport { volume, mean: integral / volume, min, max }))
        };
        report.regions = mesh.groups().iter().zip(by_group).filter_map(region).collect();
        Ok(())
    }

    fn cell_totals(&self, space: &Space, leaf: usize, cell: &mut Evaluator) -> Result<Totals> {
        let label = space.forest().label(leaf);
        cell.differentiate();
        let constant = self.problem.materials[label].conductivity.as_constant().map(Matrix3::from);
        let tensor = constant.unwrap_or_default();
        let mut totals = dispatch!(Level::new(), simd => Totals::of_cell(simd, cell, &tensor));
        if constant.is_none() {
            cell.points.place(space.forest().cell(leaf));
            for (point, tensor) in self.conductivities(label, &cell.points.positions)?.enumerate() {
                let gradient = cell.gradient(point);
                totals.energy += cell.points.volumes[point] * gradient.dot(&(tensor * gradient));
            }
        }
        Ok(totals)
    }
}
