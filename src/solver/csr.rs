//! Sparse matrices in a backend's memory.

use rayon::prelude::*;

use super::LinearOperator;
use super::matrix::SparseMatrix;
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// Entries that make a task worth handing to another thread.
const ENTRIES_PER_TASK: usize = 1 << 15;

/// A matrix in compressed rows.
pub(crate) struct Csr<T, B> {
    // Invariant: `starts` ascends to the length of `columns` and `values`; columns are below `width`.
    starts: Vector<usize, B>,
    columns: Vector<u32, B>,
    values: Vector<T, B>,
    width: usize,
}

impl<T: Real, B: Backend> Csr<T, B> {
    /// Moves `matrix` to the backend.
    pub fn new(backend: &B, matrix: SparseMatrix) -> Result<Self> {
        let (width, (starts, columns, values)) = (matrix.width(), matrix.into_parts());
        let values: Vec<T> =
            values.into_par_iter().with_min_len(ENTRIES_PER_TASK).map(T::from_f64).collect();
        Ok(Self {
            starts: Vector::from_vec(backend, "row starts", [starts.len()], starts)?,
            columns: Vector::from_vec(backend, "columns", [columns.len()], columns)?,
            values: Vector::from_vec(backend, "matrix entries", [values.len()], values)?,
            width,
        })
    }

    /// Sets `dst = self * src`.
    pub fn multiply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.product::<false>(src, dst)
    }

    /// Adds `self * src` to `dst`.
    pub fn multiply_add(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.product::<true>(src, dst)
    }

    fn product<const ADD: bool>(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        src.expect_extents([self.width])?;
        dst.expect_extents([self.len()])?;
        #[cfg(feature = "cuda")]
        if let Some(cuda) = dst.backend().cuda() {
            let Self { starts, columns, values, .. } = self;
            // SAFETY: the invariant holds, and the vectors have the matrix's extents.
            return unsafe {
                super::card::launch::<T>(
                    cuda,
                    "multiply",
                    dst.len(),
                    values.len(),
                    &[starts, columns, values, src, &*dst, &u32::from(ADD)],
                )
            };
        }
        let (starts, columns, values) =
            (self.starts.host_slice(), self.columns.host_slice(), self.values.host_slice());
        let src = src.host_slice();
        let task_rows = (ENTRIES_PER_TASK * dst.len()).div_ceil(values.len() + 1).max(1);
        dst.host_slice_mut().par_chunks_mut(task_rows).enumerate().for_each(|(task, rows)| {
            for (out, row) in rows.iter_mut().zip(starts[task * task_rows..].windows(2)) {
                // SAFETY: columns are below `width`, which is the length of `src`.
                let sum =
                    unsafe { row_product(&columns[row[0]..row[1]], &values[row[0]..row[1]], src) };
                *out = if ADD { *out + sum } else { sum };
            }
        });
        Ok(())
    }
}

impl<T: Real, B: Backend> LinearOperator<T, B> for Csr<T, B> {
    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn apply(&self, src: &Vector<T, B>, dst: &mut Vector<T, B>) -> Result<()> {
        self.multiply(src, dst)
    }
}

/// # Safety
///
/// Each of `columns` must index `src`.
#[inline(always)]
unsafe fn row_product<T: Real>(columns: &[u32], values: &[T], src: &[T]) -> T {
    // SAFETY: the caller's promise.
    let term =
        |(&column, &value): (&u32, &T)| value * unsafe { *src.get_unchecked(column as usize) };
    let ((column_pairs, last_column), (value_pairs, last_value)) =
        (columns.as_chunks::<2>(), values.as_chunks::<2>());
    // Two sums, so that each addition need not wait for the one before.
    let (mut even, mut odd) = (T::ZERO, T::ZERO);
    for (columns, values) in column_pairs.iter().zip(value_pairs) {
        even += term((&columns[0], &values[0]));
        odd += term((&columns[1], &values[1]));
    }
    last_column.iter().zip(last_value).map(term).fold(even + odd, T::add)
}
