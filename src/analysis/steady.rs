//! The steady problem.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::adapt::{Adapted, Limits};
use super::equation::Equation;
use super::floating::Floating;
use super::system::{Solved, System};
use super::{Observer, Report, Seconds, Settings, Solution};
use crate::Result;
use crate::device::{Vector, elementwise};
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
        Ok(Solution { estimates, ..Solution::new(*self, solved, report)? })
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
        let (centred, rule) = (self.centred(), settings.quadrature.rule(space.degree()));
        let mut load = centred.load(&space, rule)?;
        let floating = Floating::find(*self, &space, settings.quadrature)?;
        if let Some(floating) = &floating {
            // A guess comes from an earlier cycle, which has judged the same data.
            if guess.is_none() {
                floating.check_balance(*self, &space, &load)?;
            }
            floating.balance(&mut load);
        }
        let fixed_values = self.fixed_values(&space)?;
        let differences: Vec<f64> =
            fixed_values.iter().map(|value| value - centred.datum).collect();
        let mut system = System::new(backend, *self, &space, floating.as_ref(), settings)?;
        let mut rhs = Vector::from_vec(backend, "right-hand side", [space.dofs()], load.vector)?;
        let fixed = system.lift(&differences, &mut rhs)?;
        let mut solution = match guess {
            Some(mut guess) => shift(-centred.datum, &mut guess).map(|()| guess)?,
            None => system.operator.vector("solution")?,
        };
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
            floating.set_means(&mut values, -centred.datum);
        }
        space.update_ghosts(&mut values);
        let boundaries = centred.report_boundaries(&space, rule, &values, &supplies)?;
        if centred.datum != 0.0 {
            values.par_iter_mut().for_each(|value| *value += centred.datum);
            values[space.fixed()].copy_from_slice(&fixed_values);
            space.update_ghosts(&mut values);
        }
        seconds.report += start.elapsed().as_secs_f64();
        Ok(Solved { space, values, boundaries, convergence })
    }
}

elementwise! {
    fn shift(amount; ; values) { values += amount; }
}
