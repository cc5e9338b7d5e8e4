//! Moves functions and residuals between a space and a finer one.

use std::sync::Arc;

use super::exchange::Halo;
use super::executor::{PatchJob, PatchLoop};
use super::{Executor, Precision, Scatter, clear_fixed};
use crate::Result;
use crate::device::Vector;
use crate::space::Space;

/// The embedding of a space in one of a higher degree, or on a forest one refinement further, or both.
pub(crate) struct Transfer<T, B> {
    coarse: Arc<Space>,
    fine_dofs: usize,
    halo: Halo<T, B>,
    patches: Box<dyn PatchLoop<T, B>>,
}

impl<T: Precision, B: Executor> Transfer<T, B> {
    /// Each leaf of `fine` must be a leaf of `coarse` or a child of one, on the same rank.
    pub fn new(backend: &B, coarse: &Arc<Space>, fine: &Space, scatter: Scatter) -> Result<Self> {
        let patches = backend.patch_loop(PatchJob { coarse, fine, scatter })?;
        Ok(Self {
            coarse: coarse.clone(),
            fine_dofs: fine.dofs(),
            halo: Halo::new(backend, coarse)?,
            patches,
        })
    }

    /// Adds the function `coarse` to the free unknowns of `fine`.
    pub fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.check(coarse, fine)?;
        self.halo.read(coarse, || self.patches.prolong(coarse, fine))
    }

    /// Sets `coarse` to the transpose of [`Self::prolong`] applied to `fine`, and zero where fixed.
    pub fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.check(coarse, fine)?;
        self.patches.restrict(fine, coarse)?;
        clear_fixed(&self.coarse, coarse)
    }

    fn check(&self, coarse: &Vector<T, B>, fine: &Vector<T, B>) -> Result<()> {
        coarse.expect_extents([self.coarse.dofs()])?;
        fine.expect_extents([self.fine_dofs])
    }
}
