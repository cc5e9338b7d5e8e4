//! What conjugate gradients ask of a preconditioner, and the two simple ones.

use crate::Result;
use crate::device::elementwise::select;
use crate::device::{Backend, Vector, elementwise};

/// A symmetric positive approximation of an operator's inverse.
pub trait Preconditioner<B: Backend> {
    /// Sets `correction` to the approximate inverse times `residual`.
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()>;

    /// Some positive multiple of the correction for a `residual` of about that `norm`, from a
    /// preconditioner that holds it in single precision. Conjugate gradients need no more, and
    /// save a pass over memory.
    fn apply_in_single(
        &mut self,
        _residual: &Vector<f64, B>,
        _norm: f64,
    ) -> Result<Option<&Vector<f32, B>>> {
        Ok(None)
    }

    /// Sets `x` to a first guess at the solution for `unit` times `rhs`, whose norm is at most one.
    /// Returns false, and leaves `x` alone, if it knows none.
    fn guess(
        &mut self,
        _unit: f64,
        _rhs: &Vector<f64, B>,
        _x: &mut Vector<f64, B>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Tries to cure a `symptom`. Returns whether the preconditioner changed, in which case the
    /// iteration starts again from its present solution.
    fn strengthen(&mut self, _symptom: Symptom) -> Result<bool> {
        Ok(false)
    }

    /// How many iterations without a new least residual mean that the solve has stalled.
    fn patience(&self) -> usize {
        usize::MAX
    }
}

/// What an iteration can tell of its preconditioner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    /// A correction was not finite, or pointed away from its residual.
    Indefinite,
    /// The iteration is not yet done.
    Slow {
        /// The iterations still to come at the present rate; infinite if there is no progress.
        remaining: f64,
    },
}

/// No preconditioning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity;

impl<B: Backend> Preconditioner<B> for Identity {
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()> {
        correction.copy_from(residual)
    }
}

/// Division by the operator's diagonal.
#[derive(Debug)]
pub struct Jacobi<B: Backend> {
    inverse_diagonal: Vector<f64, B>,
}

impl<B: Backend> Jacobi<B> {
    /// The preconditioner of an operator with this `diagonal`, which is zero at held entries.
    pub fn new(backend: &B, diagonal: Vec<f64>) -> Result<Self> {
        let mut inverse_diagonal =
            Vector::from_vec(backend, "diagonal", [diagonal.len()], diagonal)?;
        invert(0.0, 1.0, &mut inverse_diagonal)?;
        Ok(Self { inverse_diagonal })
    }
}

impl<B: Backend> Preconditioner<B> for Jacobi<B> {
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()> {
        multiply(1.0, &self.inverse_diagonal, residual, correction)
    }
}

elementwise! {
    /// Replaces each entry by its reciprocal, and leaves zeros as they are.
    pub(super) fn invert(zero, one;; entry) { entry = select(entry == zero, zero, one / entry); }
    pub(super) fn multiply(gain; left, right; out) { out = gain * left * right; }
}
