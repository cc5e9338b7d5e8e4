//! Products of blocks of vectors with each other and with small matrices, in one pass over memory.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::Result;
use crate::comm::Comm;
use crate::device::{Backend, Vector};

/// Entries of each vector that are packed into one matrix, which then fits in a core's cache.
const PANEL: usize = 256;

/// A vector is cut into at most this many tasks, whatever the number of threads.
const TASKS: usize = 256;

/// The matrix of the dot products of `left` and `right`, of which neither is empty, over all ranks.
pub(super) fn dot_products<B: Backend>(
    left: &[Vector<f64, B>],
    right: &[Vector<f64, B>],
    comm: Comm,
) -> Result<DMatrix<f64>> {
    let mut products = match left[0].len() {
        0 => DMatrix::zeros(left.len(), right.len()),
        _ => own_dot_products(left, right)?,
    };
    comm.add_up(products.as_mut_slice());
    Ok(products)
}

fn own_dot_products<B: Backend>(
    left: &[Vector<f64, B>],
    right: &[Vector<f64, B>],
) -> Result<DMatrix<f64>> {
    let len = common_len(left, right)?;
    #[cfg(feature = "cuda")]
    if let Some(cuda) = left[0].backend().cuda() {
        return card::dot_products(cuda, left, right);
    }
    let (left, right) = (on_host(left), on_host(right));
    let of_task = |start: usize| {
        let mut sums = Mat::zeros(left.len(), right.len());
        let (mut a, mut b) = (Mat::zeros(PANEL, left.len()), Mat::zeros(PANEL, right.len()));
        for panel in panels(start, len) {
            let (a, b) = (pack(&left, &panel, &mut a), pack(&right, &panel, &mut b));
            matmul(&mut sums, Accum::Add, a.transpose(), b, 1.0, Par::Seq);
        }
        DMatrix::from_fn(left.len(), right.len(), |row, column| sums[(row, column)])
    };
    let shares: Vec<_> = (0..len).into_par_iter().step_by(task_len(len)).map(of_task).collect();
    Ok(shares.into_iter().sum())
}

/// Sets each of `results` to the sum of `terms` times its column of `weights`.
pub(super) fn combine<B: Backend>(
    terms: &[Vector<f64, B>],
    weights: &DMatrix<f64>,
    results: &mut [Vector<f64, B>],
) -> Result<()> {
    assert_eq!(weights.shape(), (terms.len(), results.len()), "a weight for each pair");
    let len = common_len(terms, results)?;
    #[cfg(feature = "cuda")]
    if let Some(cuda) = terms[0].backend().cuda() {
        return card::combine(cuda, terms, weights, results);
    }
    let weights = MatRef::from_column_major_slice(weights.as_slice(), terms.len(), results.len());
    let terms = on_host(terms);
    let mut tasks: Vec<Vec<&mut [f64]>> = Vec::new();
    tasks.resize_with(len.div_ceil(task_len(len)), Vec::new);
    for result in results {
        let pieces = result.host_slice_mut().chunks_mut(task_len(len));
        tasks.iter_mut().zip(pieces).for_each(|(task, piece)| task.push(piece));
    }
    tasks.into_par_iter().enumerate().for_each(|(task, mut pieces)| {
        let (mut packed, mut sums) =
            (Mat::zeros(PANEL, terms.len()), Mat::zeros(PANEL, pieces.len()));
        let start = task * task_len(len);
        for panel in panels(start, len) {
            let (packed, rows) = (pack(&terms, &panel, &mut packed), panel.len());
            matmul(
                sums.as_mut().subrows_mut(0, rows),
                Accum::Replace,
                packed,
                weights,
                1.0,
                Par::Seq,
            );
            for (column, piece) in pieces.iter_mut().enumerate() {
                piece[panel.start - start..][..rows]
                    .copy_from_slice(&sums.col_as_slice(column)[..rows]);
            }
        }
    });
    Ok(())
}

fn common_len<B: Backend>(first: &[Vector<f64, B>], second: &[Vector<f64, B>]) -> Result<usize> {
    let len = first[0].len();
    first.iter().chain(second).try_for_each(|vector| vector.expect_extents([len]))?;
    Ok(len)
}

fn on_host<B: Backend>(vectors: &[Vector<f64, B>]) -> Vec<&[f64]> {
    vectors.iter().map(Vector::host_slice).collect()
}

fn task_len(len: usize) -> usize {
    len.div_ceil(TASKS * PANEL).max(16) * PANEL
}

/// The panels of the task that begins at `start`.
fn panels(start: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = len.min(start + task_len(len));
    (start..end).step_by(PANEL).map(move |first| first..end.min(first + PANEL))
}

fn pack<'a>(vectors: &[&[f64]], panel: &Range<usize>, into: &'a mut Mat<f64>) -> MatRef<'a, f64> {
    for (column, vector) in vectors.iter().enumerate() {
        into.col_as_slice_mut(column)[..panel.len()].copy_from_slice(&vector[panel.clone()]);
    }
    Mat::as_ref(into).subrows(0, panel.len())
}

/// Launches the kernels of `kernels/block.cu`, on vectors of one length.
#[cfg(feature = "cuda")]
mod card {
    use nalgebra::DMatrix;

    use crate::Result;
    use crate::device::cuda::{Cuda, Launch};
    use crate::device::{Backend, Vector};

    const THREADS: usize = 256;
    const TILE: usize = 6;
    const WIDE: usize = 8;

    /// Thread blocks that are enough to fill any card.
    const BLOCKS: usize = 2048;

    fn source() -> String {
        let kernels = include_str!("../../kernels/block.cu");
        format!("constexpr unsigned THREADS = {THREADS}, TILE = {TILE}, WIDE = {WIDE};\n{kernels}")
    }

    fn table<B: Backend>(vectors: &[Vector<f64, B>]) -> Result<Vector<usize, B>> {
        let addresses = vectors.iter().map(|vector| vector.as_ptr().addr()).collect();
        Vector::from_vec(vectors[0].backend(), "block", [vectors.len()], addresses)
    }

    pub fn dot_products<B: Backend>(
        cuda: &Cuda,
        left: &[Vector<f64, B>],
        right: &[Vector<f64, B>],
    ) -> Result<DMatrix<f64>> {
        let (len, rows, columns) = (left[0].len(), left.len(), right.len());
        let tiles = rows.div_ceil(TILE) * columns.div_ceil(TILE);
        let slices = BLOCKS.div_ceil(tiles).min(len.div_ceil(THREADS));
        let shares = Vector::<f64, B>::zeros(left[0].backend(), "sums", [slices * rows * columns])?;
        let (left, right) = (table(left)?, table(right)?);
        let kernel = cuda.kernel(&source(), "dot_products")?;
        let (launch, shape) = (Launch::new(slices * tiles, THREADS), (rows as u32, columns as u32));
        // SAFETY: the tables list vectors of `len` entries, and `shares` has a matrix for each slice.
        unsafe { kernel.launch(launch, &[&len, &shape.0, &shape.1, &left, &right, &shares])? };
        let shares = shares.into_vec()?;
        let matrices = shares.chunks(rows * columns);
        Ok(matrices.map(|share| DMatrix::from_column_slice(rows, columns, share)).sum())
    }

    pub fn combine<B: Backend>(
        cuda: &Cuda,
        terms: &[Vector<f64, B>],
        weights: &DMatrix<f64>,
        results: &mut [Vector<f64, B>],
    ) -> Result<()> {
        let (len, shape) = (terms[0].len(), (terms.len() as u32, results.len() as u32));
        let launch = Launch::new(len.div_ceil(THREADS) * results.len().div_ceil(WIDE), THREADS);
        let entries = weights.as_slice().to_vec();
        let weights = Vector::from_vec(terms[0].backend(), "weights", [entries.len()], entries)?;
        let (terms, results) = (table(terms)?, table(results)?);
        let kernel = cuda.kernel(&source(), "combine")?;
        // SAFETY: the tables list vectors of `len` entries, of which the results are borrowed mutably,
        // and there is a weight for each pair. The wait keeps the tables alive while they are read.
        unsafe { kernel.launch(launch, &[&len, &shape.0, &shape.1, &terms, &results, &weights])? };
        cuda.synchronize()
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        crate::device::cuda::assert_compiles(&source());
    }
}
