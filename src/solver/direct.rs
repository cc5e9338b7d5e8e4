//! The exact solve at the bottom of a V-cycle, always in `f64`.

use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::Llt;
use faer::sparse::{SparseColMat, Triplet};
use faer::{Mat, Side};

use super::csr::Csr;
use super::matrix::SparseMatrix;
use crate::device::{Backend, Real, Vector, convert};
use crate::{Error, Result};

/// Shares of the diagonal that are added to it, in turn, until the matrix has a Cholesky factor.
/// A body that is barely held is singular to round-off.
const SHIFTS: [f64; 4] = [1e-15, 1e-13, 1e-10, 1e-6];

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
        let (cholesky, len) = (Cholesky::new(matrix)?, [matrix.height()]);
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

/// The factor of a matrix without its empty rows.
pub(super) struct Cholesky {
    rows: Vec<usize>,
    factor: Llt<usize, f64>,
}

impl Cholesky {
    pub fn new(matrix: &SparseMatrix) -> Result<Self> {
        let rows: Vec<usize> =
            (0..matrix.height()).filter(|&i| matrix.row(i).next().is_some()).collect();
        let factor = |shift: f64| {
            let lower = rows.iter().enumerate().flat_map(|(row, &i)| {
                let entries = matrix.row(i).filter_map(|(j, value)| {
                    Some((rows.binary_search(&(j as usize)).ok()?, value))
                });
                entries.filter(move |&(column, _)| column <= row).map(move |(column, value)| {
                    Triplet::new(
                        row,
                        column,
                        if column == row { value * (1.0 + shift) } else { value },
                    )
                })
            });
            let lower = SparseColMat::try_new_from_triplets(
                rows.len(),
                rows.len(),
                &lower.collect::<Vec<_>>(),
            );
            lower.ok()?.sp_cholesky(Side::Lower).ok()
        };
        let factor =
            SHIFTS.into_iter().find_map(factor).ok_or(Error::NotPositive { iteration: 1 })?;
        Ok(Self { rows, factor })
    }

    fn solve<T: Real>(&self, rhs: &[T], solution: &mut [T]) {
        let mut column = Mat::from_fn(self.rows.len(), 1, |row, _| rhs[self.rows[row]].to_f64());
        self.factor.solve_in_place(&mut column);
        for (row, &i) in self.rows.iter().enumerate() {
            solution[i] = T::from_f64(column[(row, 0)]);
        }
    }

    /// The inverse, as `len` rows that are full or empty.
    pub fn inverse(&self, len: usize) -> SparseMatrix {
        let mut inverse = Mat::identity(self.rows.len(), self.rows.len());
        self.factor.solve_in_place(&mut inverse);
        SparseMatrix::from_rows(len, len, |i, row| {
            if let Ok(column) = self.rows.binary_search(&i) {
                self.rows
                    .iter()
                    .zip(inverse.col_as_slice(column))
                    .for_each(|(&j, &value)| row.add(j as u32, value));
            }
        })
    }
}
