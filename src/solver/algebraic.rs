//! The levels of a V-cycle that come from a matrix alone.

use super::csr::Csr;
use super::direct::Direct;
use super::{Level, LevelTransfer, Smoothing, SparseMatrix, VCycle, aggregation};
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// A matrix with at most this many unknowns is factored.
const DIRECT_UNKNOWNS: usize = 1000;

impl<T: Real, B: Backend> VCycle<T, B> {
    /// The cycle of smoothed aggregation for `matrix`, which is positive definite but for its empty
    /// rows. A `known` prolongation takes the place of the first aggregation.
    pub fn algebraic(
        backend: &B,
        mut matrix: SparseMatrix,
        mut known: Option<SparseMatrix>,
        smoothing: Smoothing,
    ) -> Result<Self> {
        let mut levels = Vec::new();
        while matrix.needs_levels() {
            let (transfer, coarse) = matrix.coarsen(backend, known.take())?;
            let diagonal = matrix.diagonal().into_iter().map(T::from_f64).collect();
            let diagonal = Vector::from_vec(backend, "diagonal", [matrix.height()], diagonal)?;
            let operator = Csr::new(backend, std::mem::replace(&mut matrix, coarse))?;
            levels.push(Level::new(Box::new(operator), diagonal, transfer, smoothing, None)?);
        }
        Ok(Self::new(levels, Direct::new(backend, &matrix)?))
    }
}

impl SparseMatrix {
    /// Whether it is too large for the bottom of a cycle.
    pub fn needs_levels(&self) -> bool {
        (0..self.height()).filter(|&i| self.row(i).next().is_some()).count() > DIRECT_UNKNOWNS
    }

    /// The way to the next level, by aggregation or by a `known` prolongation, and the matrix there.
    pub fn coarsen<T: Real, B: Backend>(
        &self,
        backend: &B,
        known: Option<Self>,
    ) -> Result<(Box<dyn LevelTransfer<T, B>>, Self)> {
        let prolongation = known.unwrap_or_else(|| aggregation::prolongation(self));
        let restriction = prolongation.transposed();
        let coarse = restriction.times(self).times(&prolongation);
        let transfer = SparseTransfer {
            prolongation: Csr::new(backend, prolongation)?,
            restriction: Csr::new(backend, restriction)?,
        };
        Ok((Box::new(transfer), coarse))
    }
}

struct SparseTransfer<T, B> {
    prolongation: Csr<T, B>,
    restriction: Csr<T, B>,
}

impl<T: Real, B: Backend> LevelTransfer<T, B> for SparseTransfer<T, B> {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.prolongation.multiply_add(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.restriction.multiply(fine, coarse)
    }
}
