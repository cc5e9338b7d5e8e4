//! A matrix-free high-order finite-element solver for Gmsh meshes, on SIMD CPU threads and CUDA.

pub mod basis;

mod error;

pub use error::{Error, Result};
