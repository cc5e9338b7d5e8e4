//! Vectors that look random, and are the same on every run and backend.

use rayon::prelude::*;

#[cfg(feature = "cuda")]
use super::card;
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// Entries in one task.
const CHUNK: usize = 1 << 14;

/// Sets each entry to a number in (-1, 1) that looks random, but depends only on its index.
pub(super) fn fill_with_noise<T: Real, B: Backend>(vector: &mut Vector<T, B>) -> Result<()> {
    #[cfg(feature = "cuda")]
    if let Some(cuda) = vector.backend().cuda() {
        // SAFETY: the kernel writes each entry once.
        return unsafe { card::launch::<T>(cuda, "fill_with_noise", vector.len(), 0, &[&*vector]) };
    }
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
