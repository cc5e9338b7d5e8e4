//! Sparse Cholesky factors on the host, whose cost is known before it is paid.
//!
//! They are computed on one thread, so their bits do not depend on how many there are.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymbolicCholeskyRaw, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, Mat, Par, Side};

use super::matrix::SparseMatrix;
use crate::device::Real;
use crate::{Error, Result};

/// Shares of the diagonal that are added to it, in turn, until the matrix has a Cholesky factor.
/// A body that is barely held is singular to round-off.
const SHIFTS: [f64; 4] = [1e-15, 1e-13, 1e-10, 1e-6];

/// A symmetric matrix without its empty rows, and the structure of its factor.
pub(crate) struct Elimination {
    rows: Vec<usize>,
    /// Of the upper triangle.
    pattern: SymbolicSparseColMat<usize>,
    values: Vec<f64>,
    symbolic: SymbolicCholesky<usize>,
}

impl Elimination {
    pub fn new(matrix: &SparseMatrix) -> Result<Self> {
        let rows: Vec<usize> =
            (0..matrix.height()).filter(|&i| matrix.row(i).next().is_some()).collect();
        let mut ranks = vec![usize::MAX; matrix.height()];
        rows.iter().enumerate().for_each(|(rank, &i)| ranks[i] = rank);
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut column = Vec::new();
        for &i in &rows {
            let entries = matrix.row(i).map(|(j, value)| (ranks[j as usize], value));
            column.extend(entries.filter(|&(rank, _)| rank <= ranks[i]));
            column.sort_unstable_by_key(|&(rank, _)| rank);
            for (rank, value) in column.drain(..) {
                indices.push(rank);
                values.push(value);
            }
            starts.push(indices.len());
        }
        let len = rows.len();
        let pattern = SymbolicSparseColMat::new_checked(len, len, starts, None, indices);
        let (ordering, parameters) = Default::default();
        let symbolic =
            factorize_symbolic_cholesky(pattern.as_ref(), Side::Upper, ordering, parameters)
                .map_err(|_| Error::TooLarge(format!("a Cholesky factor of {len} unknowns")))?;
        Ok(Self { rows, pattern, values, symbolic })
    }

    /// The entries of the factor.
    pub fn fill(&self) -> usize {
        self.symbolic.len_val()
    }

    /// The operations that computing them takes: the sum of the squares of the columns' lengths.
    pub fn flops(&self) -> f64 {
        let square = |length: usize| (length as f64).powi(2);
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(factor) => {
                factor.col_ptr().array_windows().map(|[start, end]| square(end - start)).sum()
            }
            SymbolicCholeskyRaw::Supernodal(factor) => (0..factor.n_supernodes())
                .flat_map(|node| {
                    let width = factor.supernode_end()[node] - factor.supernode_begin()[node];
                    let below = factor.supernode(node).pattern().len();
                    (below + 1..=below + width).map(square)
                })
                .sum(),
        }
    }

    pub fn factor(self) -> Result<Cholesky> {
        let Self { rows, pattern, values, symbolic } = self;
        let mut factor = vec![0.0; symbolic.len_val()];
        let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        let is_positive = SHIFTS.into_iter().any(|shift| {
            let mut shifted = values.clone();
            for column in 0..rows.len() {
                let entries = pattern.col_range(column);
                let diagonal = entries.last().filter(|&last| pattern.row_idx()[last] == column);
                diagonal.into_iter().for_each(|entry| shifted[entry] *= 1.0 + shift);
            }
            let outcome = symbolic.factorize_numeric_llt(
                &mut factor,
                SparseColMatRef::new(pattern.as_ref(), &shifted),
                Side::Upper,
                Default::default(),
                Par::Seq,
                MemStack::new(&mut scratch),
                Default::default(),
            );
            outcome.is_ok()
        });
        if !is_positive {
            return Err(Error::NotPositive { iteration: 1 });
        }
        Ok(Cholesky { rows, symbolic, factor })
    }
}

/// The factor of a matrix without its empty rows.
pub(crate) struct Cholesky {
    rows: Vec<usize>,
    symbolic: SymbolicCholesky<usize>,
    factor: Vec<f64>,
}

impl Cholesky {
    /// Sets the entries of `solution` whose rows are not empty.
    pub fn solve<T: Real>(&self, rhs: &[T], solution: &mut [T]) {
        let mut column = Mat::from_fn(self.rows.len(), 1, |row, _| rhs[self.rows[row]].to_f64());
        self.solve_in_place(&mut column);
        for (row, &i) in self.rows.iter().enumerate() {
            solution[i] = T::from_f64(column[(row, 0)]);
        }
    }

    /// The inverse, as `len` rows that are full or empty.
    pub fn inverse(&self, len: usize) -> SparseMatrix {
        let mut inverse = Mat::identity(self.rows.len(), self.rows.len());
        self.solve_in_place(&mut inverse);
        SparseMatrix::from_rows(len, len, |i, row| {
            if let Ok(column) = self.rows.binary_search(&i) {
                self.rows
                    .iter()
                    .zip(inverse.col_as_slice(column))
                    .for_each(|(&j, &value)| row.add(j as u32, value));
            }
        })
    }

    fn solve_in_place(&self, columns: &mut Mat<f64>) {
        let scratch = self.symbolic.solve_in_place_scratch::<f64>(columns.ncols(), Par::Seq);
        LltRef::new(&self.symbolic, &self.factor).solve_in_place_with_conj(
            Conj::No,
            columns.as_mut(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
        );
    }
}
