//! Runs the blocks of a space on threads, each adding its cells' results into one vector.

use std::marker::PhantomData;
use std::ops::Range;

use rayon::prelude::*;

use super::lanes::Lanes;
use crate::device::Real;
use crate::space::Space;

/// Entries in one task of a plain pass over a vector.
const CHUNK: usize = 1 << 15;

/// A vector that several threads write to, at places that they have agreed not to share.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a, T>(*mut T, PhantomData<&'a mut [T]>);

// SAFETY: every access is an unsafe call whose caller vouches that no other thread is at that place.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Real> Shared<'a, T> {
    pub fn new(entries: &'a mut [T]) -> Self {
        Self(entries.as_mut_ptr(), PhantomData)
    }

    /// # Safety
    /// `range` lies in the vector, and nothing else uses it while the slice lives.
    #[inline(always)]
    pub unsafe fn slice(self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: as the caller vouches.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(range.start), range.len()) }
    }

    /// Adds a batch's `values` at its `indices`, which are laid out as `[node][lane]`.
    ///
    /// # Safety
    /// The indices lie in the vector, and no other thread uses those entries.
    #[inline(always)]
    pub unsafe fn scatter<V: Lanes<Real = T>>(self, indices: &[u32], values: &[V]) {
        for (indices, values) in indices.chunks_exact(V::COUNT).zip(values) {
            for (&index, &value) in indices.iter().zip(values.lanes()) {
                // SAFETY: as the caller vouches.
                unsafe { *self.0.add(index as usize) += value };
            }
        }
    }
}

/// Reads a batch's `values` from its `indices`, which are laid out as `[node][lane]`.
///
/// # Safety
/// The indices lie in `vector`.
#[inline(always)]
pub(super) unsafe fn gather<V: Lanes>(vector: &[V::Real], indices: &[u32], values: &mut [V]) {
    for (indices, value) in indices.chunks_exact(V::COUNT).zip(values) {
        // SAFETY: as the caller vouches.
        *value = value.with_lanes(
            #[inline(always)]
            |lane| unsafe { *vector.get_unchecked(indices[lane] as usize) },
        );
    }
}

/// Called on each range of free unknowns, with their sums, as soon as those are complete.
pub(super) type Finish<'a, T> = &'a (dyn Fn(Range<usize>, &[T]) + Sync);

/// Sets `sums` to the total of what `visit` scatters for each block of `space`.
///
/// `visit` gets scratch memory of `scratch` values, and may write the unknowns of its block's cells.
/// A block's private unknowns are zeroed just before and finished just after, while they are in cache.
pub(super) fn sum_blocks<V: Lanes>(
    space: &Space,
    sums: &mut [V::Real],
    scratch: impl Fn() -> Vec<V> + Sync + Send,
    visit: &(dyn Fn(usize, &mut [V], Shared<V::Real>) + Sync),
    finish: Finish<V::Real>,
) {
    assert_eq!(sums.len(), space.dofs());
    let shared = space.shared();
    sums[shared.start..].par_chunks_mut(CHUNK).for_each(|chunk| chunk.fill(Default::default()));
    let target = Shared::new(sums);
    for colour in space.colouring().colours() {
        colour.par_iter().for_each_init(&scratch, |scratch, &block| {
            let private = space.private(block as usize);
            // SAFETY: no other block touches these unknowns, and the slice ends before `visit`.
            unsafe { target.slice(private.clone()) }.fill(Default::default());
            visit(block as usize, scratch, target);
            // SAFETY: as above.
            finish(private.clone(), unsafe { target.slice(private) });
        });
    }
    sums[shared.clone()].par_chunks(CHUNK).enumerate().for_each(|(index, chunk)| {
        let start = shared.start + index * CHUNK;
        finish(start..start + chunk.len(), chunk);
    });
}
