//! From a problem to its solution, in whichever regime.

use std::time::Instant;

use super::equation::Equation;
use super::placement::{Job, run_on};
use super::refinement::starting_forest;
use super::solution::locate_probes;
use super::{Observer, Report, Settings, Solution};
use crate::Result;
use crate::mesh::Forest;
use crate::operator::Executor;
use crate::problem::{Problem, Regime};

/// More solves than this do not make a still smaller mesh worth a GPU, which it could not keep busy.
const MANY_SOLVES: usize = 10;

/// Solves `problem`, adaptively if it asks for that, and derives its report.
///
/// The solution of a transient is its last state; `observer` is shown all of them. That of an
/// eigenproblem is its lowest mode, and holds the others.
pub fn solve(
    problem: &Problem,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    solve_refined(problem, 0, settings, observer)
}

/// As [`solve`], after all cells of the problem's mesh, local refinements too, have had more `halvings`.
pub(super) fn solve_refined(
    problem: &Problem,
    halvings: usize,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    let start = Instant::now();
    observer.stage("setting up");
    locate_probes(problem, &Forest::new(problem.mesh.clone()))?;
    let (mut forest, mut size) = starting_forest(problem, settings)?;
    if halvings > 0 {
        let cells = forest.total_cells() as f64;
        let more = cells * ((halvings * problem.mesh.dimension()) as f64).exp2() - cells;
        size = size.with_more_cells(problem, settings, more);
        size.check_may_fit(settings)?;
        forest = forest.refined_uniformly(halvings)?;
    }
    // Whether a GPU pays is decided by the last cycles of an adaptive run.
    size.dofs = size.dofs.max(problem.adapt.and_then(|adapt| adapt.max_dofs).unwrap_or(0));
    // A job of many solves makes up for the start of a GPU on a smaller mesh.
    size.dofs = size.dofs.saturating_mul(match &problem.regime {
        Regime::Steady => 1,
        Regime::Transient(time) => time.steps.min(MANY_SOLVES),
        Regime::Eigen(_) => MANY_SOLVES,
    });
    run_on(settings, size, Run { problem, forest, settings, observer, start })
}

struct Run<'a> {
    problem: &'a Problem,
    forest: Forest,
    settings: &'a Settings,
    observer: &'a mut dyn Observer,
    start: Instant,
}

impl Job for Run<'_> {
    type Output = Solution;

    fn run<B: Executor>(self, backend: &B, warnings: Vec<String>) -> Result<Solution> {
        let Self { problem, forest, settings, observer, start } = self;
        let equation = Equation::steady(problem);
        let warnings = [problem.warnings.clone(), warnings].concat();
        let (device, ranks) = (B::NAME.into(), settings.comm.size());
        let mut report = Report { device, ranks, warnings, ..Default::default() };
        let space = equation.space::<B>(forest)?;
        report.seconds.setup = start.elapsed().as_secs_f64();

        let mut solution = match &problem.regime {
            Regime::Steady => equation.settle(backend, space, settings, observer, report),
            Regime::Transient(time) => {
                equation.evolve(backend, space, time, settings, observer, report)
            }
            Regime::Eigen(modes) => {
                equation.find_modes(backend, space, modes, settings, observer, report)
            }
        }?;
        solution.report.seconds.total = start.elapsed().as_secs_f64();
        Ok(solution)
    }
}
