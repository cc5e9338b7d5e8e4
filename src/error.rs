//! The ways in which a job can fail.

use std::io;
use std::path::PathBuf;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Each message is written for the person who ran it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mesh, problem or option was refused.
    #[error("{place}: {cause}")]
    Input {
        /// The file and the place in it, or the flag.
        place: String,
        /// What is wrong, and where known, what to change.
        cause: String,
    },
    /// The job is past a stated limit, or needs more memory than there is.
    #[error("the job is too large: {0}")]
    TooLarge(String),
    /// An iteration stopped short of its tolerance.
    #[error("no convergence after {iterations} iterations (residual {residual:.1e}): {cause}")]
    NotConverged {
        /// The iterations that were made.
        iterations: usize,
        /// The relative residual that they reached.
        residual: f64,
        /// What is known of the cause.
        cause: String,
    },
    /// Conjugate gradients met a direction without positive energy.
    #[error("the operator is not positive definite (found in iteration {iteration})")]
    NotPositive {
        /// The iteration that found the direction, counted from 1.
        iteration: usize,
    },
    /// Two views that must have the same extents do not.
    #[error("view `{label}` has extent {found} in dimension {dimension}, expected {expected}")]
    Extent {
        /// The label of the view that does not fit.
        label: String,
        /// The dimension that differs, counted from 0.
        dimension: usize,
        /// The extent that it has.
        found: usize,
        /// The extent that it needs.
        expected: usize,
    },
    /// A result could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file that was being written.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The GPU, its driver or its compiler failed or is missing.
    #[error("{0}")]
    Device(String),
    /// MPI did not start, or another rank failed for a reason that none of the above names.
    #[error("{0}")]
    Ranks(String),
}

impl Error {
    /// Refuses the input at `place` for `cause`.
    pub fn input(place: impl ToString, cause: impl ToString) -> Self {
        Self::Input { place: place.to_string(), cause: cause.to_string() }
    }
}
