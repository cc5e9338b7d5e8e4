//! A solved problem, and the questions that it answers.

use std::sync::Arc;
use std::time::Instant;

use super::Report;
use super::equation::Equation;
use super::system::Solved;

use crate::mesh::{Forest, Location, Point};
use crate::problem::Problem;
use crate::space::{Sample, Space};
use crate::{Error, Result};

/// The finite-element function that solves a problem. Each rank has the whole report, and the function
/// on its own cells.
pub struct Solution {
    /// The quantities derived from it.
    pub report: Report,
    pub(super) problem: Problem,
    pub(super) time: f64,
    pub(super) space: Arc<Space>,
    pub(super) values: Vec<f64>,
    pub(super) modes: Vec<Vec<f64>>,
    /// The estimated error of each leaf, after adapting.
    pub(super) estimates: Option<Vec<f64>>,
}

impl Solution {
    /// Derives all quantities of `solved`, and adds them to `report`.
    pub(super) fn new(equation: Equation, solved: Solved, mut report: Report) -> Result<Self> {
        let start = Instant::now();
        let (problem, Solved { space, values, boundaries, convergence }) =
            (equation.problem, solved);
        (report.dimension, report.degree) = (space.mesh().dimension(), space.degree());
        (report.cells, report.dofs) = (space.forest().total_cells(), space.total_dofs());
        (report.iterations, report.residual, report.converged) =
            (convergence.iterations, convergence.residual, true);
        equation.report_regions(&space, &values, &mut report)?;
        report.boundaries = boundaries;
        report.error = match (report.cycles.last(), &problem.exact) {
            (Some(cycle), _) => cycle.error,
            (None, Some(exact)) => Some(equation.errors(&space, &values, exact)?.0),
            (None, None) => None,
        };
        let samples =
            space.sample_at(&values, &locate_probes(problem, space.forest())?).into_iter();
        (report.probes, report.probe_gradients) = samples.map(|at| (at.value, at.gradient)).unzip();
        report.seconds.report += start.elapsed().as_secs_f64();
        Ok(Self {
            report,
            problem: problem.clone(),
            time: equation.time,
            space,
            values,
            modes: Vec::new(),
            estimates: None,
        })
    }

    /// The solution at each of `points`, or `None` for those outside the mesh. All ranks must ask
    /// at once, for the same points.
    pub fn at(&self, points: &[Point]) -> Vec<Option<Sample>> {
        self.space.sample(&self.values, points).expect("the values are the space's")
    }

    /// The space that it belongs to.
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// Its unknowns in that space.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The unknowns of each eigenmode, if the problem asked for modes. They are orthonormal in the
    /// capacity.
    pub fn modes(&self) -> &[Vec<f64>] {
        &self.modes
    }
}

/// Finds the problem's probes, and refuses one that is outside the mesh.
pub(super) fn locate_probes(problem: &Problem, forest: &Forest) -> Result<Vec<Location>> {
    let points: Vec<Point> = problem.probes.iter().map(|probe| probe.point).collect();
    let found = forest.locate(&points).into_iter().zip(&problem.probes);
    let inside = found.map(|(location, probe)| {
        location.ok_or_else(|| {
            let ([low, high], name) = (problem.mesh.bounding_box(), problem.mesh.name());
            let cause = format!(
                "the probe {:?} is in no cell of {name}, which reaches from {low:?} to {high:?}; where flat cells stand for a curved boundary, move it inwards",
                probe.point
            );
            Error::input(&probe.place, cause)
        })
    });
    inside.collect()
}
