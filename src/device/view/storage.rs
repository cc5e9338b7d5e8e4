//! How a view holds its memory: the last type parameter of [`View`](super::View).
//!
//! Name these only to accept every kind of view, as in `&View<f64, 2, B, impl Storage>`.

use std::marker::PhantomData;

/// Any way to hold memory.
pub trait Storage: private::Sealed + Send + Sync {}

/// A way to hold memory that allows writing.
pub trait StorageMut: Storage {}

/// A way to borrow memory, which a view of a part can take over.
pub trait Loan: Storage {}

/// The view owns its memory, which has no gaps.
pub struct Owned<T>(pub(super) Memory<T>);

pub(super) enum Memory<T> {
    Host(Vec<T>),
    #[cfg(feature = "cuda")]
    Device(#[expect(dead_code, reason = "held to be dropped")] crate::device::cuda::Allocation),
}

/// The view reads memory that it borrows.
#[derive(Clone, Copy)]
pub struct Borrowed<'a>(pub(super) PhantomData<&'a ()>);

/// The view reads and writes memory that it borrows.
pub struct BorrowedMut<'a>(pub(super) PhantomData<&'a mut ()>);

/// The view reads another's elements on the host: in place if they are there, or else a copy.
pub struct Mirrored<'a, T> {
    pub(super) _copy: Option<Owned<T>>,
    pub(super) _original: Borrowed<'a>,
}

impl<T: Send + Sync> Storage for Owned<T> {}
impl<T: Send + Sync> Storage for Mirrored<'_, T> {}
impl Storage for Borrowed<'_> {}
impl Storage for BorrowedMut<'_> {}

impl<T: Send + Sync> StorageMut for Owned<T> {}
impl StorageMut for BorrowedMut<'_> {}

impl Loan for Borrowed<'_> {}
impl Loan for BorrowedMut<'_> {}

mod private {
    pub trait Sealed {}

    impl<T> Sealed for super::Owned<T> {}
    impl<T> Sealed for super::Mirrored<'_, T> {}
    impl Sealed for super::Borrowed<'_> {}
    impl Sealed for super::BorrowedMut<'_> {}
}
