//! Chooses the backend that a job runs on.

use super::{Device, Footprint};
use crate::Result;
use crate::device::Cpu;
use crate::operator::Executor;

/// Work that is written once for both backends.
pub(super) trait Job {
    type Output;

    /// Does the work. `warnings` tell why the backend is not the one that the user may expect.
    fn run<B: Executor>(self, backend: &B, warnings: Vec<String>) -> Result<Self::Output>;
}

/// Runs `job`, which is of about this `size`, on `device`.
pub(super) fn run_on<J: Job>(device: Device, size: Footprint, job: J) -> Result<J::Output> {
    let mut warnings = Vec::new();
    if device == Device::Cuda || device == Device::Auto && card::pays_for(size) {
        match card::with_room_for(size) {
            Ok(card) => return job.run(&card, warnings),
            Err(error) if device == Device::Cuda => return Err(error),
            Err(error) => warnings.push(format!("running on the CPU, not on a GPU: {error}")),
        }
    }
    size.check_fits_host()?;
    job.run(&Cpu, warnings)
}

#[cfg(feature = "cuda")]
mod card {
    use super::Footprint;
    use crate::device::Cuda;
    use crate::{Error, Result};

    /// The unknowns that one CPU thread solves for while CUDA starts.
    const DOFS_PER_THREAD: usize = 250_000;

    pub fn pays_for(size: Footprint) -> bool {
        size.dofs >= DOFS_PER_THREAD * rayon::current_num_threads()
    }

    /// The card holds what the CPU would, but for the forest.
    pub fn with_room_for(size: Footprint) -> Result<Cuda> {
        let card = Cuda::new()?;
        let free = card.free_memory()?;
        if size.bytes > free {
            let [needed, free] = [size.bytes, free].map(|bytes| bytes as f64 / 1e9);
            return Err(Error::TooLarge(format!(
                "it needs {needed:.1} GB of GPU memory, and the {} has {free:.1} GB free",
                card.name()
            )));
        }
        size.beside_card().check_fits_host()?;
        Ok(card)
    }
}

#[cfg(not(feature = "cuda"))]
mod card {
    use super::{Cpu, Footprint};
    use crate::{Error, Result};

    pub fn pays_for(_: Footprint) -> bool {
        false
    }

    pub fn with_room_for(_: Footprint) -> Result<Cpu> {
        let cause = "this build has no CUDA support: build it with `--features cuda`";
        Err(Error::Device(cause.into()))
    }
}
