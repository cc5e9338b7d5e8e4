//! Chebyshev's iteration on the diagonal, as a smoother.

use super::preconditioner::multiply;
use super::{LinearOperator, Relaxation};
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// The polynomial of a smoother.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Smoothing {
    /// The steps before the coarse correction, and again after it.
    pub degree: usize,
    /// The least eigenvalue that is damped evenly, where the mean one is 1.
    pub least: f64,
}

/// One step of the three-term recurrence.
#[derive(Clone, Copy)]
struct Step {
    /// The weight of the last change.
    momentum: f64,
    /// The weight of the scaled residual.
    gain: f64,
}

/// The solution of a level, and the room to improve it.
pub(super) struct Iterate<T, B> {
    pub solution: Vector<T, B>,
    /// The solution one step ago while smoothing, and free otherwise.
    pub spare: Vector<T, B>,
    pub product: Vector<T, B>,
}

pub(super) struct Chebyshev<T, B> {
    pub inverse_diagonal: Vector<T, B>,
    steps: Vec<Step>,
}

impl<T: Real, B: Backend> Chebyshev<T, B> {
    /// A smoother that has no steps until it is fitted.
    pub fn new(inverse_diagonal: Vector<T, B>) -> Self {
        Self { inverse_diagonal, steps: Vec::new() }
    }

    /// Fits the polynomial to a spectrum that ends at `bound`.
    pub fn fit(&mut self, smoothing: Smoothing, bound: f64) {
        let least = smoothing.least;
        let (centre, radius) = ((bound + least) / 2.0, (bound - least) / 2.0);
        let mut rho = radius / centre;
        self.steps = vec![Step { momentum: 0.0, gain: 1.0 / centre }];
        for _ in 1..smoothing.degree {
            let next = 1.0 / (2.0 * centre / radius - rho);
            self.steps.push(Step { momentum: next * rho, gain: 2.0 * next / radius });
            rho = next;
        }
    }

    /// Smooths from a solution of zero, whose first step needs no product.
    pub fn start(
        &self,
        operator: &dyn LinearOperator<T, B>,
        rhs: &Vector<T, B>,
        iterate: &mut Iterate<T, B>,
    ) -> Result<()> {
        multiply(self.steps[0].gain, &self.inverse_diagonal, rhs, &mut iterate.solution)?;
        for (index, step) in self.steps.iter().enumerate().skip(1) {
            let keep_out = if index == 1 { 0.0 } else { -step.momentum };
            self.take(*step, keep_out, operator, rhs, iterate)?;
        }
        Ok(())
    }

    /// Smooths from the present solution.
    pub fn resume(
        &self,
        operator: &dyn LinearOperator<T, B>,
        rhs: &Vector<T, B>,
        iterate: &mut Iterate<T, B>,
    ) -> Result<()> {
        self.steps
            .iter()
            .try_for_each(|step| self.take(*step, -step.momentum, operator, rhs, iterate))
    }

    fn take(
        &self,
        step: Step,
        keep_out: f64,
        operator: &dyn LinearOperator<T, B>,
        rhs: &Vector<T, B>,
        iterate: &mut Iterate<T, B>,
    ) -> Result<()> {
        let Iterate { solution, spare, product } = iterate;
        let scale = Some(&self.inverse_diagonal);
        let relaxation =
            Relaxation { keep_src: 1.0 + step.momentum, keep_out, gain: step.gain, scale, rhs };
        operator.relax(relaxation, solution, product, spare)?;
        std::mem::swap(solution, spare);
        Ok(())
    }
}
