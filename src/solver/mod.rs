//! Iterative solvers for symmetric positive operators, on either backend.
//!
//! An entry whose diagonal is zero is held at zero: it is zero in every right-hand side and
//! solution, and operators keep it so. That is how Dirichlet unknowns, and the ghosts of other
//! ranks' unknowns, pass through this layer.

mod aggregation;
mod algebraic;
mod block;
#[cfg(feature = "cuda")]
mod card;
mod cg;
mod chebyshev;
mod cholesky;
mod csr;
mod cycle;
mod direct;
mod history;
mod lobpcg;
mod matrix;
mod noise;
mod null_space;
mod operator;
mod preconditioner;
mod spectrum;
mod subspace;
#[cfg(test)]
mod tests;

pub use crate::operator::Relaxation;
pub use cg::{Cg, Convergence};
pub use null_space::NullSpace;
pub use operator::LinearOperator;
pub use preconditioner::{Identity, Jacobi, Preconditioner, Symptom};

pub(crate) use cg::norm;
pub(crate) use chebyshev::Smoothing;
pub(crate) use cholesky::{Cholesky, Elimination};
pub(crate) use cycle::{Level, LevelTransfer, VCycle};
pub(crate) use lobpcg::Lobpcg;
pub(crate) use matrix::SparseMatrix;
pub(crate) use subspace::Pencil;
