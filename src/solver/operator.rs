//! What the solvers ask of an operator.

use crate::Result;
use crate::device::{Backend, Real, Vector, elementwise};

/// A symmetric matrix, known by its products with vectors.
#[allow(clippy::len_without_is_empty)]
pub trait LinearOperator<T: Real, B: Backend> {
    /// The length of the vectors that it acts on.
    fn len(&self) -> usize;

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

/// The update `out = keep_src * src + keep_out * out + gain * scale * (rhs - A src)`.
pub struct Relaxation<'a, T, B> {
    /// The weight of the vector that the operator is applied to.
    pub keep_src: f64,
    /// The weight of the output's earlier value.
    pub keep_out: f64,
    /// The weight of the scaled residual.
    pub gain: f64,
    /// A factor for each entry of the residual; one if absent.
    pub scale: Option<&'a Vector<T, B>>,
    /// The right-hand side.
    pub rhs: &'a Vector<T, B>,
}

impl<'a, T: Real, B: Backend> Relaxation<'a, T, B> {
    /// The update `out = rhs - A src`.
    pub fn residual(rhs: &'a Vector<T, B>) -> Self {
        Self { keep_src: 0.0, keep_out: 0.0, gain: 1.0, scale: None, rhs }
    }

    /// Makes the update, given `product = A src`.
    pub fn finish(
        &self,
        src: &Vector<T, B>,
        product: &Vector<T, B>,
        out: &mut Vector<T, B>,
    ) -> Result<()> {
        let Self { keep_src, keep_out, gain, scale, rhs } = *self;
        match scale {
            Some(scale) if keep_out == 0.0 => {
                scaled_first_step(keep_src, gain, src, scale, rhs, product, out)
            }
            Some(scale) => scaled_step(keep_src, keep_out, gain, src, scale, rhs, product, out),
            None if keep_src == 0.0 && keep_out == 0.0 => difference(gain, rhs, product, out),
            None => plain_step(keep_src, keep_out, gain, src, rhs, product, out),
        }
    }
}

elementwise! {
    fn scaled_step(keep_src, keep_out, gain; src, scale, rhs, product; out) {
        out = keep_src * src + keep_out * out + gain * scale * (rhs - product);
    }
    fn scaled_first_step(keep_src, gain; src, scale, rhs, product; out) {
        out = keep_src * src + gain * scale * (rhs - product);
    }
    fn plain_step(keep_src, keep_out, gain; src, rhs, product; out) {
        out = keep_src * src + keep_out * out + gain * (rhs - product);
    }
    fn difference(gain; rhs, product; out) { out = gain * (rhs - product); }
}
