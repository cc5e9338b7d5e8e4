//! Arrays and array algorithms that work alike on CPU threads and on a CUDA card.
//!
//! A [`View`] is a labelled array in the memory of one [`Backend`]. Code that is generic over the
//! backend runs on both:
//!
//! ```
//! use fem_solve::device::{self, Backend, Combine, Cpu, Vector};
//!
//! fn sum_to<B: Backend>(backend: &B, n: usize) -> fem_solve::Result<u64> {
//!     let mut numbers = Vector::zeros(backend, "numbers", [n])?;
//!     device::iota(&mut numbers, 1)?;
//!     device::reduce(&numbers, Combine::Sum)
//! }
//! assert_eq!(sum_to(&Cpu, 100)?, 5050);
//! # Ok::<(), fem_solve::Error>(())
//! ```

mod algorithm;
mod backend;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod element;
pub(crate) mod elementwise;
mod host;
mod memory;
mod pack;
mod pages;
mod picks;
mod scatter;
mod sum;
mod view;

pub use algorithm::{
    adjacent_difference, exclusive_scan, exclusive_scan_in_place, inclusive_scan, iota, reduce,
};
pub use backend::{Backend, Cpu};
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
pub use element::{Combine, Element, Real};
pub use pages::HugePages;
pub use scatter::{Access, Coloring, ScatterView, Strategy};
pub use sum::Sum;
pub use view::{Layout, OneBased, Vector, View, ViewId, ViewIndex, ViewMut, ViewRef, storage};

pub(crate) use elementwise::{convert, elementwise};
pub(crate) use memory::{available_memory, host_memory, pooled_memory};
pub(crate) use pages::host_zeros;
pub(crate) use picks::Picks;
pub(crate) use sum::Scalar;

#[cfg(test)]
#[path = "../../tests/suite/backends.rs"]
mod backends;
#[cfg(test)]
pub(crate) use backends::on_both_backends;
