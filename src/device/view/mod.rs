//! Labelled multidimensional arrays in host or device memory.

mod borrow;
mod copy;
mod index;
mod layout;
pub mod storage;

use std::sync::Arc;
use std::{fmt, slice};

pub use index::{OneBased, ViewIndex};
pub use layout::Layout;
pub(super) use layout::Walk;
use storage::{Borrowed, BorrowedMut, Memory, Owned, Storage};

use super::host::Address;
use super::pages::try_host_zeros;
use super::{Backend, Cpu, Element};
use crate::{Error, Result};

/// A labelled array of rank 1 to 7 in the memory of the backend `B`.
///
/// A plain `View` owns its memory. [`ViewRef`] and [`ViewMut`] borrow theirs, from another view,
/// a slice, a matrix or a device pointer, and follow Rust's rules for `&` and `&mut`.
///
/// ```
/// use fem_solve::device::{Cpu, Layout, OneBased, View};
///
/// let mut grid = View::zeros(&Cpu, "grid", Layout::column_major([2, 3]))?;
/// grid.view_mut().select(0, 1)?.fill(7.0)?; // the second row
/// grid[OneBased([1, 1])] = 1.0;
/// assert_eq!(grid[[1, 2]], 7.0);
/// assert_eq!(grid.as_slice(), [1.0, 7.0, 0.0, 7.0, 0.0, 7.0]);
/// # Ok::<(), fem_solve::Error>(())
/// ```
///
/// Ranks must match,
///
/// ```compile_fail,E0308
/// # use fem_solve::device::{Cpu, View};
/// fn copy(to: &mut View<f64, 2, Cpu>, from: &View<f64, 3, Cpu>) {
///     to.copy_from(from);
/// }
/// ```
///
/// and so must element types,
///
/// ```compile_fail,E0308
/// # use fem_solve::device::{Cpu, View};
/// fn copy(to: &mut View<f64, 2, Cpu>, from: &View<f32, 2, Cpu>) {
///     to.copy_from(from);
/// }
/// ```
///
/// and, for everything but a copy, memory spaces.
///
/// ```compile_fail,E0277
/// # use fem_solve::device::{Backend, Cpu, Vector, inclusive_scan};
/// fn scan<B: Backend>(from: &Vector<u32, Cpu>, to: &mut Vector<u32, B>) {
///     inclusive_scan(from, to);
/// }
/// ```
///
/// Only a view that is known to be on the host can be indexed,
///
/// ```compile_fail,E0608
/// # use fem_solve::device::{Backend, Vector};
/// fn first<B: Backend>(vector: &Vector<f64, B>) -> f64 {
///     vector[0]
/// }
/// ```
///
/// and a part cannot outlive the whole.
///
/// ```compile_fail,E0515
/// # use fem_solve::device::{Cpu, Vector, ViewRef};
/// fn head(vector: Vector<f64, Cpu>) -> ViewRef<'static, f64, 1, Cpu> {
///     vector.view().slice(0, ..1).unwrap()
/// }
/// ```
pub struct View<T, const RANK: usize, B, S = Owned<T>> {
    // Invariant: while `storage` lives, every index of `layout` is an element of `B`'s memory that
    // no one else writes. If `S` is `StorageMut`, no one else reads it and no two indices meet.
    start: Address<T>,
    layout: Layout<RANK>,
    label: Arc<str>,
    backend: B,
    storage: S,
}

/// A view of rank 1 that owns its memory.
pub type Vector<T, B> = View<T, 1, B>;

/// A view that reads memory which it borrows.
pub type ViewRef<'a, T, const RANK: usize, B> = View<T, RANK, B, Borrowed<'a>>;

/// A view that reads and writes memory which it borrows.
pub type ViewMut<'a, T, const RANK: usize, B> = View<T, RANK, B, BorrowedMut<'a>>;

/// Names a view's storage without borrowing it, from [`View::id`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewId(usize);

impl<T: Element, const RANK: usize, B: Backend> View<T, RANK, B> {
    /// A view of zeros. `layout` is a [`Layout`] without gaps, or the extents of a row-major one.
    pub fn zeros(backend: &B, label: &str, layout: impl Into<Layout<RANK>>) -> Result<Self> {
        let layout = contiguous(label, layout.into())?;
        let bytes = layout.len().saturating_mul(size_of::<T>());
        #[cfg(feature = "cuda")]
        if let Some(cuda) = backend.cuda() {
            let memory = cuda.allocate_zeros(label, bytes)?;
            let start = Address(memory.start().cast());
            let storage = Owned(Memory::Device(memory));
            return Ok(Self {
                start,
                layout,
                label: label.into(),
                backend: backend.clone(),
                storage,
            });
        }
        let data = try_host_zeros(layout.len()).ok_or_else(|| {
            let gigabytes = bytes as f64 / 1e9;
            Error::TooLarge(format!("view `{label}` needs {gigabytes:.1} GB of host memory"))
        })?;
        Self::from_vec(backend, label, layout, data)
    }

    /// A view of `data`, which is in the order of `layout`. On the CPU nothing is copied.
    pub fn from_vec(
        backend: &B,
        label: &str,
        layout: impl Into<Layout<RANK>>,
        mut data: Vec<T>,
    ) -> Result<Self> {
        let layout = contiguous(label, layout.into())?;
        if data.len() != layout.len() {
            let cause = format!("{} values do not fill extents {:?}", data.len(), layout.extents);
            return Err(refuse(label, cause));
        }
        if !B::ON_HOST {
            return ViewRef::from_slice(label, layout, &data)?.copy_to(backend);
        }
        let start = Address(data.as_mut_ptr());
        let storage = Owned(Memory::Host(data));
        Ok(Self { start, layout, label: label.into(), backend: backend.clone(), storage })
    }

    /// The elements in the order of the layout. On the CPU nothing is copied.
    pub fn into_vec(self) -> Result<Vec<T>> {
        match self.storage.0 {
            Memory::Host(data) => Ok(data),
            #[cfg(feature = "cuda")]
            Memory::Device(_) => self.to_vec(),
        }
    }

    /// The elements, for generic code on its CPU path.
    pub(crate) fn host_slice(&self) -> &[T] {
        assert!(B::ON_HOST, "view `{}` is not in host memory", self.label);
        // SAFETY: the memory is on the host, has no gaps, and is borrowed with `self`.
        unsafe { slice::from_raw_parts(self.start.0, self.len()) }
    }

    /// The elements, for generic code on its CPU path.
    pub(crate) fn host_slice_mut(&mut self) -> &mut [T] {
        assert!(B::ON_HOST, "view `{}` is not in host memory", self.label);
        // SAFETY: the memory is on the host, has no gaps, and is borrowed with `self`.
        unsafe { slice::from_raw_parts_mut(self.start.0, self.len()) }
    }
}

impl<T: Element, const RANK: usize> View<T, RANK, Cpu> {
    /// The elements in the order of the layout.
    pub fn as_slice(&self) -> &[T] {
        self.host_slice()
    }

    /// The elements in the order of the layout.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.host_slice_mut()
    }
}

impl<T: Element, const RANK: usize, B: Backend, S: Storage> View<T, RANK, B, S> {
    /// The name by which errors call this view.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The backend whose memory holds the elements.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// The extents and strides.
    pub fn layout(&self) -> Layout<RANK> {
        self.layout
    }

    /// The number of indices in each dimension.
    pub fn extents(&self) -> [usize; RANK] {
        self.layout.extents
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of the first element in the backend's memory: on CUDA, a device pointer.
    pub fn as_ptr(&self) -> *const T {
        self.start.0
    }

    /// What tells this view's storage from that of other live views.
    pub fn id(&self) -> ViewId {
        ViewId(self.start.0.addr())
    }

    /// The address of the first element, for loops that threads share.
    pub(crate) fn address(&self) -> Address<T> {
        self.start
    }

    /// Refuses a view that does not have the `expected` extents.
    pub(crate) fn expect_extents(&self, expected: [usize; RANK]) -> Result<()> {
        let found = self.extents();
        match (0..RANK).find(|&d| found[d] != expected[d]) {
            None => Ok(()),
            Some(dimension) => Err(Error::Extent {
                label: self.label.to_string(),
                dimension,
                found: found[dimension],
                expected: expected[dimension],
            }),
        }
    }
}

impl<T, const RANK: usize, B: Backend, S> fmt::Debug for View<T, RANK, B, S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("View")
            .field("label", &self.label)
            .field("backend", &B::NAME)
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "cuda")]
impl<T, const RANK: usize, B: Backend, S> super::cuda::Argument for View<T, RANK, B, S> {
    fn location(&self) -> *const std::ffi::c_void {
        assert!(!B::ON_HOST, "view `{}` is not on the card", self.label);
        (&raw const self.start.0).cast()
    }
}

/// Refuses what was asked of the view `label`.
pub(super) fn refuse(label: &str, cause: impl ToString) -> Error {
    Error::input(format!("view `{label}`"), cause)
}

/// Refuses a layout that a view cannot own.
fn contiguous<const RANK: usize>(label: &str, layout: Layout<RANK>) -> Result<Layout<RANK>> {
    let Layout { extents, strides } = layout;
    if layout.len() > isize::MAX as usize {
        return Err(Error::TooLarge(format!("view `{label}` has extents {extents:?}")));
    }
    if !layout.is_contiguous() {
        let cause = format!(
            "strides {strides:?} leave gaps or overlaps in extents {extents:?}; \
             take a part of a larger view instead"
        );
        return Err(refuse(label, cause));
    }
    Ok(layout)
}
