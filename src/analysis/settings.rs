//! How a job is run, as opposed to what it solves.

use super::{Cycle, Level, Moment};
use crate::Result;
use crate::basis::Quadrature;
use crate::comm::Comm;
use crate::operator::{Options, Scatter};

/// Choices that change the speed of a job, and its answer by no more than the discretisation does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Where to solve.
    pub device: Device,
    /// What conjugate gradients are preconditioned with.
    pub preconditioner: Preconditioner,
    /// The points of integration.
    pub quadrature: Quadrature,
    /// How cells add up.
    pub scatter: Scatter,
    /// The ranks that share the job. Each must run it with the same problem and choices.
    pub comm: Comm,
}

impl Settings {
    pub(super) fn operator(&self) -> Options {
        Options { quadrature: self.quadrature, scatter: self.scatter }
    }
}

/// Where to solve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// On a GPU if there is a usable one and the problem is large enough to gain, else on the CPU.
    #[default]
    Auto,
    /// On the threads of the current rayon pool.
    Cpu,
    /// On a CUDA card, or not at all.
    Cuda,
}

/// What conjugate gradients are preconditioned with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preconditioner {
    /// One V-cycle. The iterations do not grow with refinement.
    #[default]
    Multigrid,
    /// The inverse of the diagonal.
    Jacobi,
    /// Nothing.
    None,
}

/// Hears how a job is getting on. `()` ignores it all.
pub trait Observer {
    /// A phase begins, such as `"setting up"`.
    fn stage(&mut self, _name: &str) {}

    /// An iteration has ended with this relative residual.
    fn iteration(&mut self, _count: usize, _residual: f64) {}

    /// A cycle of the adaptive loop has ended.
    fn cycle(&mut self, _cycle: &Cycle) {}

    /// A level of a study has been solved.
    fn level(&mut self, _level: &Level) {}

    /// A transient has reached a state, the initial one included. An error ends the job.
    fn moment(&mut self, _moment: &Moment) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}
