//! The steady problem, from the mesh to the solution.

use std::time::Instant;

use super::equation::Equation;
use super::placement::{Job, run_on};
use super::solution::locate_probes;
use super::{Observer, Report, Settings, Solution, footprint};
use crate::Result;
use crate::mesh::Forest;
use crate::operator::Executor;
use crate::problem::Problem;

/// Solves a steady `problem`, and derives its report.
pub fn solve(
    problem: &Problem,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    let job = Steady { problem, settings, observer, start: Instant::now() };
    run_on(settings.device, footprint(problem, settings), job)
}

struct Steady<'a> {
    problem: &'a Problem,
    settings: &'a Settings,
    observer: &'a mut dyn Observer,
    start: Instant,
}

impl Job for Steady<'_> {
    type Output = Solution;

    fn run<B: Executor>(self, backend: &B, warnings: Vec<String>) -> Result<Solution> {
        let Self { problem, settings, observer, start } = self;
        let equation = Equation::steady(problem);
        let warnings = [problem.warnings.clone(), warnings].concat();
        let mut report = Report { device: B::NAME.into(), warnings, ..Default::default() };

        observer.stage("setting up");
        let forest = Forest::new(problem.mesh.clone());
        locate_probes(problem, &forest)?;
        let space = equation.space::<B>(forest.refined_uniformly(problem.refine)?)?;
        report.seconds.setup = start.elapsed().as_secs_f64();
        let solved =
            equation.solve(backend, space, None, settings, observer, &mut report.seconds)?;

        observer.stage("reporting");
        let reporting = Instant::now();
        let mut solution = Solution::new(equation, solved, settings.quadrature, report)?;
        solution.report.seconds.report += reporting.elapsed().as_secs_f64();
        solution.report.seconds.total = start.elapsed().as_secs_f64();
        Ok(solution)
    }
}
