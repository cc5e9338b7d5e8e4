//! Single elements.

use std::ops::{Index, IndexMut};

use super::storage::{Storage, StorageMut};
use super::{View, refuse};
use crate::device::{Backend, Cpu, Element};
use crate::{Error, Result};

/// Names one element: `[i, j, ...]` counted from 0, [`OneBased`], or at rank 1 a plain `usize`.
pub trait ViewIndex<const RANK: usize>: Copy {
    /// The first index of every dimension.
    const BASE: usize = 0;

    /// The index in each dimension, counted from [`BASE`](Self::BASE).
    fn indices(self) -> [usize; RANK];
}

/// Indices counted from 1: Fortran's `a(i, j)` is `a[OneBased([i, j])]`.
#[derive(Clone, Copy, Debug)]
pub struct OneBased<const RANK: usize>(pub [usize; RANK]);

impl<const RANK: usize> ViewIndex<RANK> for OneBased<RANK> {
    const BASE: usize = 1;

    fn indices(self) -> [usize; RANK] {
        self.0
    }
}

impl<const RANK: usize> ViewIndex<RANK> for [usize; RANK] {
    fn indices(self) -> [usize; RANK] {
        self
    }
}

impl ViewIndex<1> for usize {
    #[inline]
    fn indices(self) -> [usize; 1] {
        [self]
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: Storage> View<T, RANK, B, S> {
    /// Reads one element. On a GPU this waits for all earlier work.
    pub fn get(&self, index: impl ViewIndex<RANK>) -> Result<T> {
        let element = self.locate(index)?;
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.backend.cuda() {
            let mut value = T::ZERO;
            // SAFETY: `element` is one of this view's, on the card.
            return unsafe { cuda.transfer(&raw mut value, element, 1) }.map(|()| value);
        }
        // SAFETY: `element` is one of this view's, on the host.
        Ok(unsafe { *element })
    }

    /// The address of an element, if it is one of this view's.
    #[inline]
    fn locate<I: ViewIndex<RANK>>(&self, index: I) -> Result<*mut T> {
        let mut offset = 0usize;
        for (dimension, index) in index.indices().into_iter().enumerate() {
            let (from_zero, extent) = (index.wrapping_sub(I::BASE), self.layout.extents[dimension]);
            if from_zero >= extent {
                return Err(outside(&self.label, dimension, index, I::BASE, extent));
            }
            offset = offset.wrapping_add(from_zero.wrapping_mul(self.layout.strides[dimension]));
        }
        Ok(self.start.at(offset))
    }

    #[inline]
    #[track_caller]
    pub(in crate::device) fn locate_or_panic(&self, index: impl ViewIndex<RANK>) -> *mut T {
        match self.locate(index) {
            Ok(element) => element,
            Err(error) => panic!("{error}"),
        }
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: StorageMut> View<T, RANK, B, S> {
    /// Writes one element. On a GPU this waits for all earlier work.
    pub fn set(&mut self, index: impl ViewIndex<RANK>, value: T) -> Result<()> {
        let element = self.locate(index)?;
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.backend.cuda() {
            // SAFETY: `element` is one of this view's, on the card.
            return unsafe { cuda.transfer(element, &raw const value, 1) };
        }
        // SAFETY: `element` is one of this view's, on the host.
        unsafe { *element = value };
        Ok(())
    }
}

#[cold]
fn outside(label: &str, dimension: usize, index: usize, base: usize, extent: usize) -> Error {
    let cause = format!(
        "index {index} is outside dimension {dimension}, which has {extent} indices from {base}"
    );
    refuse(label, cause)
}

/// Panics on an index out of bounds, as a slice does; [`View::get`] returns the error instead.
impl<T: Element, const RANK: usize, S: Storage, I: ViewIndex<RANK>> Index<I>
    for View<T, RANK, Cpu, S>
{
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element is one of this view's, on the host, and is borrowed with it.
        unsafe { &*self.locate_or_panic(index) }
    }
}

impl<T: Element, const RANK: usize, S: StorageMut, I: ViewIndex<RANK>> IndexMut<I>
    for View<T, RANK, Cpu, S>
{
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: the element is one of this view's, on the host, and is borrowed with it.
        unsafe { &mut *self.locate_or_panic(index) }
    }
}
