//! Chooses the backend that a job runs on.

use super::{Device, Footprint};
use crate::device::Cpu;
use crate::operator::Executor;
use crate::{Error, Result};

/// Work that is written once for both backends.
pub(super) trait Job {
    type Output;

    /// Does the work. `warnings` tell why the backend is not the one that the user may expect.
    fn run<B: Executor>(self, backend: &B, warnings: Vec<String>) -> Result<Self::Output>;
}

/// Runs `job`, which is of about this `size`, on `device`.
pub(super) fn run_on<J: Job>(device: Device, size: Footprint, job: J) -> Result<J::Output> {
    if device == Device::Cuda {
        let cause = "this build has no CUDA support: build it with `--features cuda`";
        return Err(Error::Device(cause.into()));
    }
    size.check_fits_host()?;
    job.run(&Cpu, Vec::new())
}
