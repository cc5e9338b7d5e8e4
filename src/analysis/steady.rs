//! The steady problem.

use std::sync::Arc;
use std::time::Instant;

use super::adapt::{Adapted, Limits};
use super::equation::Equation;
use super::floating::Floating;
use super::system::{Solved, System};
use super::{Observer, Report, Seconds, Settings, Solution};
use crate::Result;
use crate::device::Vector;
use crate::operator::Executor;
use crate::space::Space;

impl Equation<'_> {
    /// Finds the steady state on `space`, or on refinements of it if the problem adapts.
    pub fn settle<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        settings: &Settings,
        observer: &mut dyn Observer,
        mut report: Report,
    ) -> Result<Solution> {
        let (solved, estimates) = match self.problem.adapt {
            Some(asked) => {
                let limits = Limits::new(asked, self.problem, settings);
                let Adapted { state, estimates } =
                    self.solve_adaptively(backend, space, limits, settings, observer, &mut report)?;
                (state, Some(estimates))
            }
            None => {
                (self.solve(backend, space, None, settings, observer, &mut report.seconds)?, None)
            }
        };
        observer.stage("reporting");
        Ok(Solution { estimates, ..Solution::new(*self, solved, settings.quadrature, report)? })
    }

    /// Solves on `space`, from zero or from a `guess`, and adds the time taken to `seconds`.
    pub fn solve<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        guess: Option<Vector<f64, B>>,
        settings: &Settings,
        observer: &mut dyn Observer,
        seconds: &mut Seconds,
    ) -> Result<Solved> {
        let start = Instant::now();
        let (problem, rule) = (self.problem, settings.quadrature.rule(space.degree()));
        let mut load = self.load(&space, rule)?;
        let floating = Floating::find(*self, &space, settings.quadrature)?;
        if let Some(floating) = &floating {
            let place = problem.inputs.first().map(|path| path.display().to_string());
            floating.balance(&space, place.as_deref().unwrap_or(space.mesh().name()), &mut load)?;
        }
        let fixed_values = self.fixed_values(&space)?;
        let mut system = System::new(backend, *self, &space, floating.as_ref(), settings)?;
        let mut rhs = Vector::from_vec(backend, "right-hand side", [space.dofs()], load.vector)?;
        let fixed = system.lift(&fixed_values, &mut rhs)?;
        let mut solution = guess.map_or_else(|| system.operator.vector("solution"), Ok)?;
        backend.synchronize()?;
        seconds.setup += start.elapsed().as_secs_f64();

        observer.stage("solving");
        let start = Instant::now();
        let mut progress = |count, residual| observer.iteration(count, residual);
        let convergence = system.solve(&rhs, &mut solution, &mut progress)?;
        seconds.solve += start.elapsed().as_secs_f64();

        let start = Instant::now();
        let supplies = system.complete(fixed, &mut solution, &mut rhs)?;
        drop(system);
        let mut values = solution.into_vec()?;
        if let Some(floating) = &floating {
            floating.remove_means(&mut values);
        }
        seconds.report += start.elapsed().as_secs_f64();
        Ok(Solved { space, values, supplies, convergence })
    }
}
