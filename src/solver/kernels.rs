//! The loops of this layer that are not elementwise, each with its twin in `kernels/sparse.cu`.

use rayon::prelude::*;

use crate::Result;
use crate::device::{Backend, Real, Vector};

/// Entries in one task.
const CHUNK: usize = 1 << 14;

/// Sets each entry to a number in (-1, 1) that looks random, but depends only on its index.
pub(super) fn fill_with_noise<T: Real, B: Backend>(vector: &mut Vector<T, B>) -> Result<()> {
    vector.host_slice_mut().par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, entries)| {
        for (offset, entry) in entries.iter_mut().enumerate() {
            let mut hash =
                ((chunk * CHUNK + offset) as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9);
            hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
            hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
            *entry = T::from_f64(f64::from(hash as i32) / 2_147_483_648.0);
        }
    });
    Ok(())
}

/// Sets `sums[k]` to the sum of `vector[starts[k]..starts[k + 1]]`.
pub(super) fn sum_runs<B: Backend>(
    starts: &Vector<usize, B>,
    vector: &Vector<f64, B>,
    sums: &mut Vector<f64, B>,
) -> Result<()> {
    let values = vector.host_slice();
    let runs = starts.host_slice().par_windows(2).zip(sums.host_slice_mut()).with_min_len(16);
    runs.for_each(|(run, sum)| *sum = values[run[0]..run[1]].iter().sum());
    Ok(())
}

/// Subtracts `shifts[k]` from each of `vector[starts[k]..starts[k + 1]]`.
pub(super) fn shift_runs<B: Backend>(
    starts: &Vector<usize, B>,
    shifts: &Vector<f64, B>,
    vector: &mut Vector<f64, B>,
) -> Result<()> {
    let mut rest = vector.host_slice_mut();
    let runs: Vec<_> = starts
        .host_slice()
        .windows(2)
        .filter_map(|run| rest.split_off_mut(..run[1] - run[0]))
        .collect();
    runs.into_par_iter()
        .zip(shifts.host_slice())
        .with_min_len(16)
        .for_each(|(run, shift)| run.iter_mut().for_each(|entry| *entry -= shift));
    Ok(())
}
