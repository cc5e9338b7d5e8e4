//! Views that borrow: of other views and their parts, of slices and matrices, of device pointers.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::{array, slice};

use nalgebra::{DMatrix, Dim, Matrix, RawStorage, RawStorageMut};

use super::storage::{Borrowed, BorrowedMut, Loan, Storage, StorageMut};
use super::{Layout, View, ViewMut, ViewRef, refuse};
use crate::Result;
use crate::device::host::Address;
use crate::device::{Backend, Cpu, Element};

impl<T: Element, const RANK: usize, B: Backend, S: Storage> View<T, RANK, B, S> {
    /// Borrows the whole view, as the first step to a part of it.
    pub fn view(&self) -> ViewRef<'_, T, RANK, B> {
        self.alias(self.backend.clone(), Borrowed(PhantomData))
    }

    /// The same elements under another type. The caller keeps the invariant of [`View`].
    pub(super) fn alias<C, R>(&self, backend: C, storage: R) -> View<T, RANK, C, R> {
        View { start: self.start, layout: self.layout, label: self.label.clone(), backend, storage }
    }

    /// The extent of `dimension`, if there is such a dimension.
    fn extent(&self, dimension: usize) -> Result<usize> {
        self.extents().get(dimension).copied().ok_or_else(|| {
            refuse(&self.label, format!("it has dimensions 0 to {}, not {dimension}", RANK - 1))
        })
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: StorageMut> View<T, RANK, B, S> {
    /// Borrows the whole view for writing, as the first step to a part of it.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, RANK, B> {
        self.alias(self.backend.clone(), BorrowedMut(PhantomData))
    }

    /// The address of the first element in the backend's memory: on CUDA, a device pointer.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.start.0
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: Loan> View<T, RANK, B, S> {
    /// Keeps the indices of `range` in `dimension`. Nothing is copied.
    pub fn slice(mut self, dimension: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let extent = self.extent(dimension)?;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => extent,
        };
        if start > end || end > extent {
            let cause = format!("{start}..{end} is not in 0..{extent} of dimension {dimension}");
            return Err(refuse(&self.label, cause));
        }
        self.layout.extents[dimension] = end - start;
        if !self.is_empty() {
            self.start = Address(self.start.at(start * self.layout.strides[dimension]));
        }
        Ok(self)
    }

    /// Keeps the indices 0, `step`, 2 `step` and so on in `dimension`. Nothing is copied.
    pub fn step_by(mut self, dimension: usize, step: usize) -> Result<Self> {
        let extent = self.extent(dimension)?;
        if step == 0 {
            return Err(refuse(&self.label, "a step must be at least 1"));
        }
        self.layout.extents[dimension] = extent.div_ceil(step);
        if step < extent && !self.is_empty() {
            self.layout.strides[dimension] *= step;
        }
        Ok(self)
    }
}

macro_rules! select {
    ($($rank:literal => $lower:literal),*) => {$(
        impl<T: Element, B: Backend, S: Loan> View<T, $rank, B, S> {
            /// Fixes `dimension` at `index`, which lowers the rank by one. Nothing is copied.
            pub fn select(self, dimension: usize, index: usize) -> Result<View<T, $lower, B, S>> {
                let View { start, layout, label, backend, storage } =
                    self.slice(dimension, index..=index)?;
                let others = |all: [usize; $rank]| {
                    array::from_fn(|d| all[d + usize::from(d >= dimension)])
                };
                let layout = Layout::strided(others(layout.extents), others(layout.strides));
                Ok(View { start, layout, label, backend, storage })
            }
        }
    )*};
}

select!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5, 7 => 6);

impl<'a, T: Element, const RANK: usize, B: Backend> ViewRef<'a, T, RANK, B> {
    /// A view of memory that something else allocated, such as another CUDA library.
    ///
    /// # Safety
    ///
    /// `start` must be aligned and not null. For all of `'a`, each index of `layout` must be an
    /// initialised element in the memory of `backend` that nothing writes. On CUDA, other streams
    /// must have finished with it, and the backend must be synchronised before `'a` ends.
    pub unsafe fn from_raw(
        backend: &B,
        label: &str,
        layout: Layout<RANK>,
        start: *const T,
    ) -> Self {
        let (start, storage) = (Address(start.cast_mut()), Borrowed(PhantomData));
        Self { start, layout, label: label.into(), backend: backend.clone(), storage }
    }
}

impl<'a, T: Element, const RANK: usize, B: Backend> ViewMut<'a, T, RANK, B> {
    /// A view of memory that something else allocated, such as another CUDA library.
    ///
    /// # Safety
    ///
    /// As for [`ViewRef::from_raw`]. Besides, nothing else may read the elements, and no two
    /// indices of `layout` may be the same element.
    pub unsafe fn from_raw_mut(
        backend: &B,
        label: &str,
        layout: Layout<RANK>,
        start: *mut T,
    ) -> Self {
        let (start, storage) = (Address(start), BorrowedMut(PhantomData));
        Self { start, layout, label: label.into(), backend: backend.clone(), storage }
    }
}

impl<'a, T: Element, const RANK: usize> ViewRef<'a, T, RANK, Cpu> {
    /// A view of `data`, which must reach at least as far as `layout`.
    pub fn from_slice(label: &str, layout: impl Into<Layout<RANK>>, data: &'a [T]) -> Result<Self> {
        let layout = within(label, layout.into(), data.len())?;
        // SAFETY: the layout stays inside `data`, which is borrowed for `'a`.
        Ok(unsafe { Self::from_raw(&Cpu, label, layout, data.as_ptr()) })
    }

    /// The elements in the order of the layout, if they have no gaps.
    pub fn into_slice(self) -> Option<&'a [T]> {
        // SAFETY: without gaps, the slice holds just this view's elements.
        let whole = || unsafe { slice::from_raw_parts(self.start.0, self.len()) };
        self.layout.is_contiguous().then(whole)
    }
}

impl<'a, T: Element, const RANK: usize> ViewMut<'a, T, RANK, Cpu> {
    /// A view of `data`, which must reach at least as far as `layout`.
    pub fn from_mut_slice(
        label: &str,
        layout: impl Into<Layout<RANK>>,
        data: &'a mut [T],
    ) -> Result<Self> {
        let layout = within(label, layout.into(), data.len())?;
        if !layout.is_nested() {
            let Layout { extents, strides } = layout;
            return Err(refuse(
                label,
                format!("strides {strides:?} overlap in extents {extents:?}"),
            ));
        }
        // SAFETY: the layout stays inside `data`, which is borrowed for `'a`, and is nested.
        Ok(unsafe { Self::from_raw_mut(&Cpu, label, layout, data.as_mut_ptr()) })
    }

    /// The elements in the order of the layout, if they have no gaps.
    pub fn into_mut_slice(self) -> Option<&'a mut [T]> {
        // SAFETY: without gaps, the slice holds just this view's elements, and the view is gone.
        let whole = || unsafe { slice::from_raw_parts_mut(self.start.0, self.len()) };
        self.layout.is_contiguous().then(whole)
    }
}

/// Refuses a layout that reaches past `len` elements.
fn within<const RANK: usize>(
    label: &str,
    layout: Layout<RANK>,
    len: usize,
) -> Result<Layout<RANK>> {
    match layout.span() {
        span if span <= len => Ok(layout),
        span => Err(refuse(label, format!("its layout spans {span} values, but there are {len}"))),
    }
}

impl<T: Element, S: Storage> View<T, 2, Cpu, S> {
    /// A copy as a matrix, whose rows are the first dimension.
    pub fn to_matrix(&self) -> DMatrix<T> {
        let [rows, columns] = self.extents();
        DMatrix::from_fn(rows, columns, |row, column| self[[row, column]])
    }
}

impl<'a, T: Element, const RANK: usize, B: Backend, S: Storage> From<&'a View<T, RANK, B, S>>
    for ViewRef<'a, T, RANK, B>
{
    fn from(view: &'a View<T, RANK, B, S>) -> Self {
        view.view()
    }
}

impl<'a, T: Element, const RANK: usize, B: Backend, S: StorageMut> From<&'a mut View<T, RANK, B, S>>
    for ViewMut<'a, T, RANK, B>
{
    fn from(view: &'a mut View<T, RANK, B, S>) -> Self {
        view.view_mut()
    }
}

macro_rules! from_list {
    ($($list:ty $(where $n:ident)?),*) => {$(
        impl<'a, T: Element $(, const $n: usize)?> From<&'a $list> for ViewRef<'a, T, 1, Cpu> {
            fn from(data: &'a $list) -> Self {
                // SAFETY: the layout is that of `data`, which is borrowed for `'a`.
                unsafe { Self::from_raw(&Cpu, "slice", [data.len()].into(), data.as_ptr()) }
            }
        }

        impl<'a, T: Element $(, const $n: usize)?> From<&'a mut $list> for ViewMut<'a, T, 1, Cpu> {
            fn from(data: &'a mut $list) -> Self {
                // SAFETY: the layout is that of `data`, which is borrowed for `'a`.
                unsafe { Self::from_raw_mut(&Cpu, "slice", [data.len()].into(), data.as_mut_ptr()) }
            }
        }
    )*};
}

from_list!([T], Vec<T>, [T; N] where N);

impl<'a, T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> From<&'a Matrix<T, R, C, S>>
    for ViewRef<'a, T, 2, Cpu>
{
    fn from(matrix: &'a Matrix<T, R, C, S>) -> Self {
        let layout = Layout::strided(matrix.shape().into(), matrix.strides().into());
        // SAFETY: the layout is that of `matrix`, which is borrowed for `'a`.
        unsafe { Self::from_raw(&Cpu, "matrix", layout, matrix.as_ptr()) }
    }
}

impl<'a, T: Element, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> From<&'a mut Matrix<T, R, C, S>>
    for ViewMut<'a, T, 2, Cpu>
{
    fn from(matrix: &'a mut Matrix<T, R, C, S>) -> Self {
        let layout = Layout::strided(matrix.shape().into(), matrix.strides().into());
        // SAFETY: the layout is that of `matrix`, which is borrowed for `'a`, and nalgebra's
        // mutable matrices do not alias themselves.
        unsafe { Self::from_raw_mut(&Cpu, "matrix", layout, matrix.as_mut_ptr()) }
    }
}
