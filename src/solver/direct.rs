//! The exact solve at the bottom of a V-cycle, always in `f64`.

use super::cholesky::{Cholesky, Elimination};
use super::csr::Csr;
use super::matrix::SparseMatrix;
use crate::Result;
use crate::device::{Backend, Real, Vector, convert};

pub(super) struct Direct<T, B: Backend> {
    pub rhs: Vector<T, B>,
    pub solution: Vector<T, B>,
    method: Method<B>,
}

#[allow(clippy::large_enum_variant, reason = "a cycle has only one")]
enum Method<B: Backend> {
    /// Substitution, on the host.
    Factor(Cholesky),
    /// A product with the inverse, which needs no host and runs in parallel.
    Inverse { inverse: Csr<f64, B>, rhs: Vector<f64, B>, solution: Vector<f64, B> },
}

impl<T: Real, B: Backend> Direct<T, B> {
    pub fn new(backend: &B, matrix: &SparseMatrix) -> Result<Self> {
        let (cholesky, len) = (Elimination::new(matrix)?.factor()?, [matrix.height()]);
        let method = if B::ON_HOST {
            Method::Factor(cholesky)
        } else {
            Method::Inverse {
                inverse: Csr::new(backend, cholesky.inverse(matrix.height()))?,
                rhs: Vector::zeros(backend, "bottom right-hand side", len)?,
                solution: Vector::zeros(backend, "bottom solution", len)?,
            }
        };
        Ok(Self {
            rhs: Vector::zeros(backend, "bottom right-hand side", len)?,
            solution: Vector::zeros(backend, "bottom solution", len)?,
            method,
        })
    }

    pub fn solve(&mut self) -> Result<&Vector<T, B>> {
        match &mut self.method {
            Method::Factor(cholesky) => {
                cholesky.solve(self.rhs.host_slice(), self.solution.host_slice_mut())
            }
            Method::Inverse { inverse, rhs, solution } => {
                convert(1.0, &self.rhs, rhs)?;
                inverse.multiply(rhs, solution)?;
                convert(1.0, solution, &mut self.solution)?;
            }
        }
        Ok(&self.solution)
    }
}
