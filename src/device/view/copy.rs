//! Fills, copies between any two layouts and memory spaces, and host mirrors.

use std::marker::PhantomData;

use super::storage::{Borrowed, BorrowedMut, Mirrored, Storage, StorageMut};
use super::{View, ViewMut, Walk};
use crate::Result;
use crate::device::host::{Address, for_chunks};
use crate::device::pack::Stream;
use crate::device::{Backend, Cpu, Element};

impl<T: Element, const RANK: usize, B: Backend, S: Storage> View<T, RANK, B, S> {
    /// A copy in the memory of `backend`, in the same order but without gaps.
    pub fn copy_to<C: Backend>(&self, backend: &C) -> Result<View<T, RANK, C>> {
        let mut copy = View::zeros(backend, &self.label, self.layout.packed())?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// A copy of the elements on the host, in the order of the layout.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.copy_to(&Cpu)?.into_vec()
    }

    /// The elements where the host can read them: in place on the CPU, or else a copy.
    pub fn mirror(&self) -> Result<View<T, RANK, Cpu, Mirrored<'_, T>>> {
        let _original = Borrowed(PhantomData);
        if B::ON_HOST {
            return Ok(self.alias(Cpu, Mirrored { _copy: None, _original }));
        }
        let View { start, layout, label, backend, storage } = self.copy_to(&Cpu)?;
        let storage = Mirrored { _copy: Some(storage), _original };
        Ok(View { start, layout, label, backend, storage })
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: StorageMut> View<T, RANK, B, S> {
    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let walk = Walk::new(&self.layout, &self.layout);
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.backend.cuda() {
            // SAFETY: the walk covers this view's elements, which are on the card.
            return unsafe { cuda.fill(&walk, self.start.0, value) };
        }
        // SAFETY: the walk covers this view's elements, which are on the host.
        unsafe { fill_on_host(&walk, self.start, value) };
        Ok(())
    }

    /// Copies the elements of a view of equal extents, whatever its layout and memory space.
    pub fn copy_from<C: Backend>(&mut self, source: &View<T, RANK, C, impl Storage>) -> Result<()> {
        source.expect_extents(self.extents())?;
        let walk = Walk::new(&self.layout, &source.layout);
        if walk.len == 0 {
            return Ok(());
        }
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.backend.cuda().or(source.backend.cuda()) {
            let (to, from) = (self.start.0, source.start.0);
            // SAFETY: the walk covers the two views, which cannot overlap as one is borrowed
            // mutably, and each arm knows where they are.
            return unsafe {
                match (B::ON_HOST, C::ON_HOST) {
                    (false, false) => cuda.copy(&walk, to, from),
                    _ if walk.is_contiguous() => cuda.transfer(to, from, walk.len),
                    _ => self.copy_in_stages(source),
                }
            };
        }
        // SAFETY: the walk covers the two views, which are on the host and cannot overlap.
        unsafe { copy_on_host(&walk, self.start, source.start) };
        Ok(())
    }

    /// Only whole pieces of memory cross the bus, so packs before it or unpacks after it.
    #[cfg(feature = "cuda")]
    fn copy_in_stages<C: Backend>(
        &mut self,
        source: &View<T, RANK, C, impl Storage>,
    ) -> Result<()> {
        if source.layout.is_contiguous() {
            self.copy_from(&source.copy_to(&self.backend)?)
        } else {
            self.copy_from(&source.copy_to(&source.backend)?)
        }
    }

    /// Lets `edit` change the elements on the host: in place on the CPU, or else in a mirror that
    /// is copied back.
    pub fn edit_on_host<R>(&mut self, edit: impl FnOnce(ViewMut<T, RANK, Cpu>) -> R) -> Result<R> {
        if B::ON_HOST {
            return Ok(edit(self.alias(Cpu, BorrowedMut(PhantomData))));
        }
        let mut mirror = self.copy_to(&Cpu)?;
        let result = edit(mirror.view_mut());
        self.copy_from(&mirror)?;
        Ok(result)
    }
}

/// # Safety
///
/// The walk's target must be distinct host elements that the caller may write.
unsafe fn fill_on_host<T: Element>(walk: &Walk, target: Address<T>, value: T) {
    let stride = walk.target_strides[0];
    for_chunks(walk.len, &|steps| {
        // SAFETY: each row belongs to one task.
        walk.rows(steps, |to, _, count| unsafe {
            match stride {
                1 => Stream::write_all(target.at(to), count, walk.extents[0], |_| value),
                _ => (0..count).for_each(|i| *target.at(to + i * stride) = value),
            }
        })
    });
}

/// # Safety
///
/// As for [`fill_on_host`], and the walk's source must be other host elements.
unsafe fn copy_on_host<T: Element>(walk: &Walk, target: Address<T>, source: Address<T>) {
    let strides = (walk.target_strides[0], walk.source_strides[0]);
    for_chunks(walk.len, &|steps| {
        // SAFETY: each row belongs to one task.
        walk.rows(steps, |to, from, count| unsafe {
            match strides {
                (1, 1) => {
                    let from = source.at(from);
                    Stream::write_all(target.at(to), count, walk.extents[0], |i| *from.add(i));
                }
                (s, t) => {
                    (0..count).for_each(|i| *target.at(to + i * s) = *source.at(from + i * t))
                }
            }
        })
    });
}
