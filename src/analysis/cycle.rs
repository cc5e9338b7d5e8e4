//! The cycles of the adaptive loop for a steady problem.

use std::sync::Arc;
use std::time::Instant;

use super::adapt::{Adapted, Limits};
use super::equation::Equation;
use super::estimate::Estimate;
use super::system::Solved;
use super::{Cycle, Observer, Report, Settings};
use crate::Result;
use crate::device::Vector;
use crate::operator::{Executor, Migration, Transfer};
use crate::problem::Problem;
use crate::space::Space;

/// No solve is asked for a smaller residual than this.
const TIGHTEST: f64 = 1e-15;

impl Equation<'_> {
    /// Solves on `space` and on refinements of it, and adds each cycle to `report`.
    pub fn solve_adaptively<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        limits: Limits,
        settings: &Settings,
        observer: &mut dyn Observer,
        report: &mut Report,
    ) -> Result<Adapted<Solved>> {
        let mut cycles = Cycles { problem: self.problem.clone(), backend, settings, observer };
        self.adapt::<B, _>(space, limits, report, |space, last, report| {
            cycles.run(space, last, report)
        })
    }
}

struct Cycles<'a, B> {
    /// Its tolerance tightens as the error falls.
    problem: Problem,
    backend: &'a B,
    settings: &'a Settings,
    observer: &'a mut dyn Observer,
}

impl<B: Executor> Cycles<'_, B> {
    fn run(
        &mut self,
        space: &Arc<Space>,
        last: Option<&Solved>,
        report: &mut Report,
    ) -> Result<(Solved, Estimate)> {
        let (mut solved, mut estimate) = self.solve(space, last, report)?;
        // What the solver leaves must be small beside the estimate, or it is that which gets refined.
        while self.problem.tolerance > TIGHTEST.max(estimate.matching_residual() / 10.0) {
            self.tighten(&estimate);
            let iterations = solved.convergence.iterations;
            (solved, estimate) = self.solve(space, Some(&solved), report)?;
            solved.convergence.iterations += iterations;
        }
        self.tighten(&estimate);

        let (start, equation) = (Instant::now(), Equation::steady(&self.problem));
        let exact = self.problem.exact.as_ref();
        let errors = exact.map(|exact| equation.errors(space, &solved.values, exact));
        let (error, energy) = errors.transpose()?.unzip();
        let cycle = Cycle {
            dofs: space.total_dofs(),
            estimate: estimate.relative(),
            iterations: solved.convergence.iterations,
            error,
            relative_error: energy.and_then(|energy| energy.relative()),
        };
        report.seconds.report += start.elapsed().as_secs_f64();
        self.observer.cycle(&cycle);
        report.cycles.push(cycle);
        Ok((solved, estimate))
    }

    fn tighten(&mut self, estimate: &Estimate) {
        let wanted = TIGHTEST.max(estimate.matching_residual() / 100.0);
        self.problem.tolerance = self.problem.tolerance.min(wanted);
    }

    fn solve(
        &mut self,
        space: &Arc<Space>,
        last: Option<&Solved>,
        Report { seconds, .. }: &mut Report,
    ) -> Result<(Solved, Estimate)> {
        let (backend, settings) = (self.backend, self.settings);
        let (start, equation) = (Instant::now(), Equation::steady(&self.problem));
        self.observer.stage("setting up");
        let carry_over = |last: &Solved| -> Result<_> {
            let (mut below, values) = (last.space.clone(), last.values.clone());
            let mut coarse = Vector::from_vec(backend, "last solution", [values.len()], values)?;
            if let Some(forest) = below.forest().beneath(space.forest()) {
                below = Arc::new(below.on(forest, below.degree())?);
                let mut moved = Vector::zeros(backend, "last solution", [below.dofs()])?;
                Migration::new(backend, &last.space, &below)?.forward(&coarse, &mut moved)?;
                coarse = moved;
            }
            let mut guess = Vector::zeros(backend, "solution", [space.dofs()])?;
            Transfer::<f64, B>::new(backend, &below, space, settings.scatter)?
                .prolong(&coarse, &mut guess)?;
            Ok(guess)
        };
        let guess = last.map(carry_over).transpose()?;
        seconds.setup += start.elapsed().as_secs_f64();
        let solved =
            equation.solve(backend, space.clone(), guess, settings, self.observer, seconds)?;

        self.observer.stage("estimating");
        let start = Instant::now();
        let estimate = equation.estimate(space, &solved.values)?;
        seconds.report += start.elapsed().as_secs_f64();
        Ok((solved, estimate))
    }
}
