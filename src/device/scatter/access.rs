//! One CPU thread's way into a scatter view.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::cast;

use super::ScatterView;
use crate::Result;
use crate::device::element::with_known_combine;
use crate::device::{Backend, Combine, Cpu, Element, View, ViewIndex};

/// One thread's way to update a [`ScatterView`] on the CPU, from [`ScatterView::access`].
#[derive(Debug)]
pub struct Access<'a, T: Element, const RANK: usize, B: Backend = Cpu> {
    shared: &'a ScatterView<T, RANK, B>,
    /// The copy that this thread has to itself. Without one, updates are atomic.
    own: Option<View<T, RANK, B>>,
}

impl<T: Element, const RANK: usize> ScatterView<T, RANK, Cpu> {
    /// An accessor for one thread. Take one for each task, not for each update:
    ///
    /// ```
    /// use fem_solve::device::{Combine, Cpu, ScatterView, Strategy};
    /// use rayon::prelude::*;
    ///
    /// let largest = ScatterView::new(&Cpu, "largest", [3], Combine::Max, Strategy::Auto)?;
    /// (0..1000).into_par_iter().for_each_init(|| largest.access(), |to, n| to.update(n % 3, n));
    /// assert_eq!(largest.into_view()?.as_slice(), [999, 997, 998]);
    /// # Ok::<(), fem_solve::Error>(())
    /// ```
    pub fn access(&self) -> Access<'_, T, RANK> {
        Access::new(self)
    }
}

impl<'a, T: Element, const RANK: usize, B: Backend> Access<'a, T, RANK, B> {
    pub(super) fn new(shared: &'a ScatterView<T, RANK, B>) -> Self {
        assert!(B::ON_HOST);
        let take_copy = || {
            let idle = shared.duplicates().pop();
            // With no memory for another copy, atomics give the same answer.
            idle.or_else(|| Self::new_copy(shared).ok())
        };
        Self { shared, own: shared.duplicated.then(take_copy).flatten() }
    }

    /// Fills on this thread alone: one that waited for others would start more tasks meanwhile,
    /// each of which would need a copy.
    fn new_copy(shared: &ScatterView<T, RANK, B>) -> Result<View<T, RANK, B>> {
        let mut copy =
            View::zeros(shared.main.backend(), shared.main.label(), shared.main.layout())?;
        if shared.combine != Combine::Sum {
            copy.host_slice_mut().fill(shared.combine.identity());
        }
        Ok(copy)
    }

    /// Makes each update whose position is in the view, and returns the largest that is not.
    #[inline]
    pub(super) fn update_all(&mut self, updates: impl Iterator<Item = (u32, T)>) -> Option<u32> {
        let (main, combine) = (&self.shared.main, self.shared.combine);
        let (len, start) = (main.len(), self.own.as_ref().unwrap_or(main).address());
        let atomic = self.own.is_none();
        let mut beyond = None;
        with_known_combine!(combine => for (position, value) in updates {
            if (position as usize) < len {
                // SAFETY: the element is in our own copy, or in the main one and updated atomically.
                unsafe { update(start.at(position as usize), value, combine, atomic) };
            } else {
                beyond = beyond.max(Some(position));
            }
        });
        beyond
    }
}

impl<T: Element, const RANK: usize> Access<'_, T, RANK> {
    /// Combines `value` into the element at `index`.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline]
    #[track_caller]
    pub fn update(&mut self, index: impl ViewIndex<RANK>, value: T) {
        let element = self.own.as_ref().unwrap_or(&self.shared.main).locate_or_panic(index);
        // SAFETY: the element is in our own copy, or in the main one and updated atomically.
        unsafe { update(element, value, self.shared.combine, self.own.is_none()) };
    }
}

impl<T: Element, const RANK: usize, B: Backend> Drop for Access<'_, T, RANK, B> {
    fn drop(&mut self) {
        if let Some(copy) = self.own.take() {
            self.shared.duplicates().push(copy);
        }
    }
}

/// Combines `value` into `element`.
///
/// # Safety
///
/// The element must be on the host. Others may touch it meanwhile only if all updates are `atomic`.
#[inline(always)]
unsafe fn update<T: Element>(element: *mut T, value: T, combine: Combine, atomic: bool) {
    macro_rules! through {
        ($atomic:ty) => {{
            let cell = <$atomic>::from_ptr(element.cast());
            if T::IS_INTEGER && combine == Combine::Sum {
                cell.fetch_add(cast(value), Relaxed);
            } else {
                let changed =
                    |old| Some(cast(combine.apply(cast(old), value))).filter(|&new| new != old);
                let _ = cell.try_update(Relaxed, Relaxed, changed);
            }
        }};
    }
    // SAFETY: as the caller promises, and each element type is aligned to its size.
    unsafe {
        match size_of::<T>() {
            _ if !atomic => *element = combine.apply(*element, value),
            1 => through!(AtomicU8),
            2 => through!(AtomicU16),
            4 => through!(AtomicU32),
            _ => through!(AtomicU64),
        }
    }
}
