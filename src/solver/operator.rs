//! What the solvers ask of an operator.

use crate::Result;
use crate::comm::Comm;
use crate::device::{Backend, Real, Vector};
use crate::operator::{Executor, Operator, Precision, Relaxation};

/// A symmetric matrix, known by its products with vectors.
#[allow(clippy::len_without_is_empty)]
pub trait LinearOperator<T: Real, B: Backend> {
    /// The length of the vectors that it acts on.
    fn len(&self) -> usize;

    /// The ranks that each hold a part of those vectors.
    fn comm(&self) -> Comm {
        Comm::default()
    }

    /// Sets `dst = A src`.
    fn apply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()>;

    /// Takes one smoother `step` from `src` into `out`. `product` is scratch.
    ///
    /// An operator overrides this if it can update each entry while its product is in cache.
    fn relax(
        &self,
        step: Relaxation<'_, T, B>,
        src: &Vector<T, B>,
        product: &mut Vector<T, B>,
        out: &mut Vector<T, B>,
    ) -> Result<()> {
        self.apply(src, product)?;
        step.finish(src, product, out)
    }
}

impl<T: Precision, B: Executor> LinearOperator<T, B> for Operator<T, B> {
    fn len(&self) -> usize {
        self.space().dofs()
    }

    fn comm(&self) -> Comm {
        self.space().comm()
    }

    fn apply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.apply(src, dst)
    }

    fn relax(
        &self,
        step: Relaxation<'_, T, B>,
        src: &Vector<T, B>,
        product: &mut Vector<T, B>,
        out: &mut Vector<T, B>,
    ) -> Result<()> {
        self.relax(step, src, product, out)
    }
}
