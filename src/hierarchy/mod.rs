//! Multigrid for a form on a space: its levels, and the preconditioner that runs through them.

mod assembly;
mod exact;
mod levels;
mod transfers;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::device::{Backend, Real, Sum, Vector, convert, pooled_memory};
use crate::operator::{Executor, Form, Options};
use crate::solver::{Preconditioner, Symptom, VCycle, norm};
use crate::space::Space;
use crate::{Error, Result};
use exact::{Exact, Offer, iteration_cost};
use levels::{Coarsening, Recipe, Survey};

/// The contrast up to which `f32` costs at most a few more iterations.
const SINGLE_CONTRAST: f64 = 1e8;

/// The iterations that building other levels and solving with them is worth, on the CPU and on a
/// GPU, where iterations are far cheaper next to the host's set-up.
const REBUILD_ITERATIONS: [f64; 2] = [80.0, 400.0];

/// Fewer stretched cells than this share are outliers, which conjugate gradients deal with.
const SOME_STRETCHED: f64 = 0.005;

/// The peak of host memory for each unknown with [`Coarsening::Algebraic`].
const ALGEBRAIC_BYTES: usize = 1000;

/// The same for a geometric cycle in `f64`.
const DOUBLE_BYTES: usize = 150;

/// A jump inside cells can keep the residual above its start for many hundred iterations.
const PATIENCE: usize = 2000;

/// An exact factor that costs less than this, some 50 ms, comes before the other cures.
const SMALL_COST: f64 = 1e9;

/// A residual often rests before it falls, so an exact factor may cost only this many times the
/// iterations so far, however many seem to remain.
const CREDIT: f64 = 4.0;

/// One V-cycle. It starts as the cheapest that is likely to do, and grows stronger if an iteration
/// finds it wanting.
pub(crate) struct Multigrid<'a, B: Backend> {
    recipe: Recipe<'a, B>,
    survey: Survey,
    cycle: Cycle<B>,
    /// Whether the smoothers rest on a thorough search for their eigenvalues.
    is_refitted: bool,
    /// False once the backend has refused the memory for a stronger cycle.
    may_grow: bool,
    /// The last resort, which takes the cycle's place.
    exact: Option<Box<Exact>>,
    /// The least that it is known to cost.
    exact_cost: f64,
    /// How many times the cycle has run.
    iterations: usize,
    squares: Sum<B>,
}

enum Cycle<B: Backend> {
    Single(VCycle<f32, B>),
    Double(VCycle<f64, B>),
}

impl<B: Executor> Cycle<B> {
    fn new(
        recipe: &Recipe<B>,
        coarsening: Coarsening,
        allow_single: bool,
    ) -> Result<(Survey, Self)> {
        let plan = recipe.plan(coarsening)?;
        let survey = plan.survey;
        let is_single = allow_single && survey.contrast <= SINGLE_CONTRAST;
        Ok((
            survey,
            if is_single {
                Self::Single(recipe.cycle(plan)?)
            } else {
                Self::Double(recipe.cycle(plan)?)
            },
        ))
    }
}

impl<'a, B: Executor> Multigrid<'a, B> {
    /// The preconditioner for the operator of `form` on `space`, which must be symmetric, and positive
    /// but for the constants of floating bodies.
    pub fn new(
        backend: &B,
        space: &Arc<Space>,
        form: impl Form + 'a,
        options: Options,
    ) -> Result<Self> {
        let recipe = Recipe {
            backend: backend.clone(),
            space: space.clone(),
            form: Box::new(form),
            options,
        };
        let (survey, cycle) = Cycle::new(&recipe, Coarsening::Geometric, true)?;
        Ok(Self {
            recipe,
            survey,
            cycle,
            is_refitted: false,
            may_grow: true,
            exact: None,
            exact_cost: 0.0,
            iterations: 0,
            squares: Sum::new(backend)?,
        })
    }

    fn is_single(&self) -> bool {
        matches!(self.cycle, Cycle::Single(_))
    }

    /// Whether stretched cells may be what slows the cycle, and there is memory for their cure.
    fn wants_algebraic(&self) -> bool {
        self.survey.coarsening == Coarsening::Geometric
            && self.survey.stretched > SOME_STRETCHED
            && self.recipe.space.total_dofs() < self.recipe.first_rank_memory() / ALGEBRAIC_BYTES
    }

    /// Whether round-off may be what ails the cycle, and there is memory for `f64`.
    fn wants_double(&self) -> bool {
        let most_dofs = || match self.survey.coarsening {
            Coarsening::Geometric => pooled_memory(self.recipe.space.comm()) / DOUBLE_BYTES,
            Coarsening::Algebraic => self.recipe.first_rank_memory() / ALGEBRAIC_BYTES,
        };
        self.is_single() && self.recipe.space.total_dofs() < most_dofs()
    }

    /// Replaces the cycle, if the new one fits beside it.
    fn rebuild(&mut self, coarsening: Coarsening, allow_single: bool) -> Result<bool> {
        match Cycle::new(&self.recipe, coarsening, allow_single) {
            Ok(built) => (self.survey, self.cycle) = built,
            // The other ranks would not know that this one has given up.
            Err(Error::TooLarge(_)) if self.recipe.space.comm().is_alone() => {
                self.may_grow = false;
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        self.is_refitted = false;
        Ok(true)
    }

    /// Turns to an exact factor if it costs less than both `limit` and the `remaining` iterations.
    fn factor(&mut self, remaining: f64, limit: f64) -> Result<bool> {
        let budget = limit.min(remaining * iteration_cost(&self.recipe));
        if budget > self.exact_cost {
            match Exact::within(budget, &self.recipe)? {
                Offer::Built(exact) => self.exact = Some(exact),
                Offer::Costs(cost) => self.exact_cost = cost,
            }
        }
        Ok(self.exact.is_some())
    }

    fn refit(&mut self) -> Result<bool> {
        self.is_refitted = true;
        match &mut self.cycle {
            Cycle::Single(cycle) => cycle.refit_smoothers(),
            Cycle::Double(cycle) => cycle.refit_smoothers(),
        }?;
        Ok(true)
    }
}

impl<B: Executor> Preconditioner<B> for Multigrid<'_, B> {
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()> {
        if let Some(exact) = &self.exact {
            return exact.apply(residual, correction);
        }
        self.iterations += 1;
        match &mut self.cycle {
            Cycle::Single(cycle) => {
                let norm = norm(residual, &mut self.squares, self.recipe.space.comm())?
                    .max(f64::MIN_POSITIVE);
                convert(self.survey.scale * norm, run(cycle, residual, norm)?, correction)
            }
            Cycle::Double(cycle) => {
                convert(self.survey.scale, run(cycle, residual, 1.0)?, correction)
            }
        }
    }

    fn apply_in_single(
        &mut self,
        residual: &Vector<f64, B>,
        norm: f64,
    ) -> Result<Option<&Vector<f32, B>>> {
        match &mut self.cycle {
            Cycle::Single(cycle) if self.exact.is_none() => {
                self.iterations += 1;
                run(cycle, residual, norm).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn guess(&mut self, unit: f64, rhs: &Vector<f64, B>, x: &mut Vector<f64, B>) -> Result<bool> {
        let scale = self.survey.scale * unit;
        match &mut self.cycle {
            _ if self.exact.is_some() => return Ok(false),
            Cycle::Single(cycle) => nest(cycle, scale, rhs, x)?,
            Cycle::Double(cycle) => nest(cycle, scale, rhs, x)?,
        }
        Ok(true)
    }

    fn strengthen(&mut self, symptom: Symptom) -> Result<bool> {
        let worth = REBUILD_ITERATIONS[usize::from(!B::ON_HOST)];
        match symptom {
            _ if self.exact.is_some() => Ok(false),
            Symptom::Slow { remaining } if remaining < worth => Ok(false),
            Symptom::Slow { remaining } if self.factor(remaining, SMALL_COST)? => Ok(true),
            Symptom::Slow { .. } if self.may_grow && self.wants_algebraic() => {
                self.rebuild(Coarsening::Algebraic, self.is_single())
            }
            _ if !self.is_refitted => self.refit(),
            _ if self.may_grow && self.wants_double() => {
                Ok(self.rebuild(self.survey.coarsening, false)? && self.refit()?)
            }
            Symptom::Slow { remaining } => {
                let spent = self.iterations as f64 * iteration_cost(&self.recipe);
                self.factor(remaining, CREDIT * spent)
            }
            Symptom::Indefinite => Ok(false),
        }
    }

    fn patience(&self) -> usize {
        PATIENCE
    }
}

/// The cycle's correction for `residual / unit`.
fn run<'a, T: Real, B: Backend>(
    cycle: &'a mut VCycle<T, B>,
    residual: &Vector<f64, B>,
    unit: f64,
) -> Result<&'a Vector<T, B>> {
    convert(1.0 / unit, residual, cycle.rhs())?;
    cycle.run()
}

/// Sets `x` to `scale` times the full-multigrid solution for `rhs`.
fn nest<T: Real, B: Backend>(
    cycle: &mut VCycle<T, B>,
    scale: f64,
    rhs: &Vector<f64, B>,
    x: &mut Vector<f64, B>,
) -> Result<()> {
    convert(1.0, rhs, cycle.rhs())?;
    convert(scale, cycle.run_nested()?, x)
}
