//! Loops over host memory, in chunks that do not depend on the number of threads.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

/// Elements in one task: few enough to stay in a core's second-level cache.
pub(super) const CHUNK: usize = 1 << 14;

/// Below this many elements, waking other threads costs more than they gain.
const PARALLEL_LEN: usize = 4 * CHUNK;

/// The `index`th chunk of `0..len`.
pub(super) fn chunk(index: usize, len: usize) -> Range<usize> {
    index * CHUNK..len.min((index + 1) * CHUNK)
}

/// Runs `task` on each chunk of `0..len`. It is not generic, so that rayon is compiled once.
pub(super) fn for_chunks(len: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let chunks = 0..len.div_ceil(CHUNK);
    let task = |index| task(chunk(index, len));
    if len < PARALLEL_LEN { chunks.for_each(task) } else { chunks.into_par_iter().for_each(task) }
}

/// The results of `task` on each chunk of `0..len`, in order.
pub(super) fn map_chunks<R: Send + Sync>(
    len: usize,
    task: &(dyn Fn(Range<usize>) -> R + Sync),
) -> impl Iterator<Item = R> + use<R> {
    let results: Vec<_> = (0..len.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect();
    for_chunks(len, &|range| _ = results[range.start / CHUNK].set(task(range)));
    results.into_iter().filter_map(OnceLock::into_inner)
}

/// An address in host or device memory, which threads may pass around.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Address<T>(pub(super) *mut T);

// SAFETY: an address alone grants no access; whoever follows it shows why that is sound.
unsafe impl<T> Send for Address<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Address<T> {}

impl<T> Address<T> {
    /// The address `offset` elements further on.
    #[inline(always)]
    pub(crate) fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}
