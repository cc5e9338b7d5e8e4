//! Scans, reductions and their kin, on views of rank 1 and on host slices.
//!
//! The order in which floating-point numbers are combined depends on the length and the backend
//! alone, so results are the same bits on every run and for any number of threads.

mod cpu;

use super::host::Address;
use super::view::storage::Storage;
use super::{Backend, Combine, Element, View, ViewMut, ViewRef};
use crate::Result;

/// Sets `output[i] = initial + input[0] + ... + input[i - 1]`, and returns `initial` plus the sum
/// of all of `input`.
///
/// Like the other algorithms, it takes views, parts of views, slices, arrays and `Vec`s.
///
/// ```
/// let mut offsets = [0; 3];
/// let end = fem_solve::device::exclusive_scan(&[3, 1, 4], &mut offsets, 10)?;
/// assert_eq!((offsets, end), ([10, 13, 14], 18));
/// # Ok::<(), fem_solve::Error>(())
/// ```
pub fn exclusive_scan<'i, 'o, T: Element, B: Backend>(
    input: impl Into<ViewRef<'i, T, 1, B>>,
    output: impl Into<ViewMut<'o, T, 1, B>>,
    initial: T,
) -> Result<T> {
    scan(Some(input.into()), output.into(), initial, Scan::Exclusive)
}

/// Like [`exclusive_scan`], but replaces its input.
pub fn exclusive_scan_in_place<'a, T: Element, B: Backend>(
    values: impl Into<ViewMut<'a, T, 1, B>>,
    initial: T,
) -> Result<T> {
    scan(None, values.into(), initial, Scan::Exclusive)
}

/// Sets `output[i] = input[0] + ... + input[i]`, and returns the sum of all of `input`.
pub fn inclusive_scan<'i, 'o, T: Element, B: Backend>(
    input: impl Into<ViewRef<'i, T, 1, B>>,
    output: impl Into<ViewMut<'o, T, 1, B>>,
) -> Result<T> {
    scan(Some(input.into()), output.into(), T::ZERO, Scan::Inclusive)
}

/// Combines all of `input` into one value, which is [`Combine::identity`] if there are none.
///
/// ```
/// use fem_solve::device::{Combine, reduce};
///
/// assert_eq!(reduce(&[3.0, -1.0, 4.0], Combine::Min)?, -1.0);
/// # Ok::<(), fem_solve::Error>(())
/// ```
pub fn reduce<'a, T: Element, B: Backend>(
    input: impl Into<ViewRef<'a, T, 1, B>>,
    combine: Combine,
) -> Result<T> {
    let input = input.into();
    #[cfg(feature = "cuda")]
    if let Some(cuda) = input.backend().cuda() {
        // SAFETY: the lane is that of a borrowed view on the card.
        return unsafe { cuda.reduce(Lane::of(&input), combine) };
    }
    // SAFETY: the lane is that of a borrowed view on the host.
    Ok(unsafe { cpu::reduce(Lane::of(&input), combine) })
}

/// Sets `output[0] = input[0]` and `output[i] = input[i] - input[i - 1]`, which undoes an
/// [`inclusive_scan`].
pub fn adjacent_difference<'i, 'o, T: Element, B: Backend>(
    input: impl Into<ViewRef<'i, T, 1, B>>,
    output: impl Into<ViewMut<'o, T, 1, B>>,
) -> Result<()> {
    let (input, output) = (input.into(), output.into());
    output.expect_extents(input.extents())?;
    #[cfg(feature = "cuda")]
    if let Some(cuda) = output.backend().cuda() {
        // SAFETY: the lanes are those of borrowed views of one length on the card.
        return unsafe { cuda.adjacent_difference(Lane::of(&input), Lane::of(&output)) };
    }
    // SAFETY: the lanes are those of borrowed views of one length on the host.
    unsafe { cpu::adjacent_difference(Lane::of(&input), Lane::of(&output)) };
    Ok(())
}

/// Sets `output[i] = first + i`.
pub fn iota<'a, T: Element, B: Backend>(
    output: impl Into<ViewMut<'a, T, 1, B>>,
    first: T,
) -> Result<()> {
    let output = output.into();
    #[cfg(feature = "cuda")]
    if let Some(cuda) = output.backend().cuda() {
        // SAFETY: the lane is that of a borrowed view on the card.
        return unsafe { cuda.iota(Lane::of(&output), first) };
    }
    // SAFETY: the lane is that of a borrowed view on the host.
    unsafe { cpu::iota(Lane::of(&output), first) };
    Ok(())
}

/// Whether an element counts towards its own output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scan {
    Exclusive,
    Inclusive,
}

/// Scans `input`, or without one, `output` itself.
fn scan<T: Element, B: Backend>(
    input: Option<ViewRef<T, 1, B>>,
    output: ViewMut<T, 1, B>,
    initial: T,
    kind: Scan,
) -> Result<T> {
    let to = Lane::of(&output);
    let from = input.as_ref().map_or(to, Lane::of);
    output.expect_extents([from.len])?;
    #[cfg(feature = "cuda")]
    if let Some(cuda) = output.backend().cuda() {
        // SAFETY: the lanes are those of borrowed views of one length on the card.
        return unsafe { cuda.scan(from, to, initial, kind) };
    }
    // SAFETY: the lanes are those of borrowed views of one length on the host.
    Ok(unsafe { cpu::scan(from, to, initial, kind) })
}

/// The bare elements of a view of rank 1. It mirrors `Lane` in `kernels/common.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Lane<T> {
    pub start: Address<T>,
    pub stride: usize,
    pub len: usize,
}

impl<T: Element> Lane<T> {
    pub fn of(view: &View<T, 1, impl Backend, impl Storage>) -> Self {
        Self { start: view.address(), stride: view.layout().strides()[0], len: view.len() }
    }

    /// The address of the `index`th element.
    #[inline(always)]
    pub fn at(&self, index: usize) -> *mut T {
        self.start.at(index.wrapping_mul(self.stride))
    }
}
