//! The levels of a V-cycle that come from a matrix alone.

use super::csr::Csr;
use super::direct::Direct;
use super::{Level, LevelTransfer, Smoothing, SparseMatrix, VCycle, aggregation};
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// A matrix with at most this many unknowns is factored.
const DIRECT_UNKNOWNS: usize = 1000;

const SMOOTHING: Smoothing = Smoothing { degree: 3, range: 12.0 };

impl<T: Real, B: Backend> VCycle<T, B> {
    /// The cycle through `levels`, then through levels of smoothed aggregation from `matrix`, which
    /// is positive definite but for its empty rows.
    pub fn with_algebraic_levels(
        backend: &B,
        mut levels: Vec<Level<T, B>>,
        mut matrix: SparseMatrix,
    ) -> Result<Self> {
        while (0..matrix.height()).filter(|&i| matrix.row(i).next().is_some()).count()
            > DIRECT_UNKNOWNS
        {
            let prolongation = aggregation::prolongation(&matrix);
            let restriction = prolongation.transposed();
            let coarse = restriction.times(&matrix).times(&prolongation);
            let transfer = SparseTransfer {
                prolongation: Csr::new(backend, prolongation)?,
                restriction: Csr::new(backend, restriction)?,
            };
            let diagonal = matrix.diagonal().into_iter().map(T::from_f64).collect();
            let operator = Csr::new(backend, std::mem::replace(&mut matrix, coarse))?;
            levels.push(Level::new(
                backend,
                Box::new(operator),
                diagonal,
                Box::new(transfer),
                SMOOTHING,
            )?);
        }
        Ok(Self::new(levels, Direct::new(backend, &matrix)?))
    }
}

struct SparseTransfer<T, B> {
    prolongation: Csr<T, B>,
    restriction: Csr<T, B>,
}

impl<T: Real, B: Backend> LevelTransfer<T, B> for SparseTransfer<T, B> {
    fn prolongate(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.prolongation.multiply_add(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.restriction.multiply(fine, coarse)
    }
}
