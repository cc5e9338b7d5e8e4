//! What a backend supplies to run operators: a loop over cells and a loop over patches.

use std::sync::Arc;

use super::factors::Integrand;
use super::{Precision, Relaxation, Scatter};
use crate::Result;
use crate::device::{Backend, Real, Vector};
use crate::space::Space;

/// A [`Backend`] that has finite-element kernels. Both have.
pub trait Executor: Loops {}

impl<B: Loops> Executor for B {}

/// The half of [`Executor`] that other crates can neither name nor implement.
pub trait Loops: Backend {
    fn cell_loop<T: Precision>(&self, job: CellJob) -> Result<Box<dyn CellLoop<T, Self>>>;
    fn patch_loop<T: Precision>(&self, job: PatchJob) -> Result<Box<dyn PatchLoop<T, Self>>>;
}

/// The operator of `integrand` on `space`, times `scale`.
#[derive(Clone, Copy)]
pub struct CellJob<'a> {
    pub(super) space: &'a Arc<Space>,
    pub(super) integrand: &'a Integrand<'a>,
    pub(super) scale: f64,
    pub(super) scatter: Scatter,
}

/// The transfer between two spaces.
#[derive(Clone, Copy)]
pub struct PatchJob<'a> {
    pub(super) coarse: &'a Arc<Space>,
    pub(super) fine: &'a Space,
    pub(super) scatter: Scatter,
}

/// An operator on a backend. It treats fixed unknowns like any other, and its vectors have the length
/// of the space's.
pub trait CellLoop<T: Real, B: Backend>: Send + Sync {
    /// Sets `dst = A src`.
    fn apply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()>;

    /// Makes `step` on the free unknowns, and leaves the fixed ones of `out` zero.
    fn relax(
        &self,
        step: Relaxation<T, B>,
        src: &Vector<T, B>,
        product: &mut Vector<T, B>,
        out: &mut Vector<T, B>,
    ) -> Result<()>;

    /// Sets `diagonal` to that of `A`.
    fn diagonal(&self, diagonal: &mut Vector<T, B>) -> Result<()>;
}

/// A transfer on a backend.
pub trait PatchLoop<T: Real, B: Backend>: Send + Sync {
    /// Adds the coarse function to the free unknowns of `fine`.
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()>;

    /// Sets `coarse`, fixed unknowns included, to the transpose of that applied to `fine`.
    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()>;
}
