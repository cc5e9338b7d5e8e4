//! The vector update of a smoother, which an operator can fuse into its cell loop.

use std::ops::Range;

use crate::Result;
use crate::device::{Backend, Real, Vector, elementwise};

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

    /// [`Self::finish`] for one `range` of host vectors, to which the slices are already cut.
    #[inline(always)]
    pub(super) fn finish_range(
        &self,
        range: Range<usize>,
        src: &[T],
        product: &[T],
        out: &mut [T],
    ) {
        let [keep_src, keep_out, gain] = [self.keep_src, self.keep_out, self.gain].map(T::from_f64);
        let rhs = &self.rhs.host_slice()[range.clone()];
        let scale = self.scale.map(|scale| &scale.host_slice()[range]);
        for i in 0..out.len() {
            let kept = if self.keep_out == 0.0 { T::ZERO } else { keep_out * out[i] };
            let gain = scale.map_or(gain, |scale| gain * scale[i]);
            out[i] = keep_src * src[i] + kept + gain * (rhs[i] - product[i]);
        }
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
