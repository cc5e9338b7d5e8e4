//! A matrix-free high-order finite-element solver for Gmsh meshes, on SIMD CPU threads and CUDA.

pub mod analysis;
pub mod basis;
pub mod device;
pub mod formula;
pub mod mesh;
pub mod operator;
pub mod output;
pub mod problem;
pub mod solver;
pub mod space;

mod error;
mod spelling;

pub use error::{Error, Result};
