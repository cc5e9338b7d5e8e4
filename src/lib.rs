//! A matrix-free high-order finite-element solver for Gmsh meshes, on SIMD CPU threads and CUDA.
//!
//! The whole job is a [`Mesh`], a [`Problem`] on it, and [`solve`]:
//!
//! ```
//! use fem_solve::{Mesh, Problem, Settings, solve};
//!
//! let rod = Mesh::lattice(&[4], 1, |point| point)?;
//! let problem = Problem::on(rod).source(8).dirichlet("all", 0).probe([0.5]).build()?;
//! let solution = solve(&problem, &Settings::default(), &mut ())?;
//! assert!((solution.report.probes[0] - 1.0).abs() < 1e-9);
//! # Ok::<(), fem_solve::Error>(())
//! ```
//!
//! The layers below it serve those who write their own codes: an [`operator::Operator`] from one step
//! at a quadrature point, on a [`space::Space`], solved by [`solver::Cg`], all on the arrays of
//! [`device`]. Nothing is printed, and every failure is an [`Error`].

pub mod analysis;
pub mod basis;
pub mod comm;
pub mod device;
pub mod formula;
pub mod mesh;
pub mod operator;
pub mod output;
pub mod problem;
pub mod solver;
pub mod space;

mod error;
mod hierarchy;
mod spelling;

pub use analysis::{Settings, solve};
pub use error::{Error, Result};
pub use mesh::Mesh;
pub use problem::Problem;
