//! A matrix-free high-order finite-element solver for Gmsh meshes, on SIMD CPU threads and CUDA.

pub mod basis;
pub mod device;
pub mod mesh;

mod error;

pub use error::{Error, Result};
