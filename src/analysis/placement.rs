//! Chooses the backend that a job runs on.

use std::thread;

use super::{Device, Footprint, Settings};
use crate::Result;
use crate::device::Cpu;
use crate::operator::Executor;

/// Work that is written once for both backends.
pub(super) trait Job {
    type Output;

    /// Does the work. `warnings` tell why the backend is not the one that the user may expect.
    fn run<B: Executor>(self, backend: &B, warnings: Vec<String>) -> Result<Self::Output>;
}

impl Device {
    /// Does `work` on this thread. If a card is sure to be wanted afterwards, it starts meanwhile,
    /// which takes some tenths of a second.
    pub fn start_during<R>(self, work: impl FnOnce() -> R) -> R {
        self.start_for(None, work)
    }

    /// The same, for a rank's part of a known `size` too.
    pub(super) fn start_for<R>(self, size: Option<Footprint>, work: impl FnOnce() -> R) -> R {
        thread::scope(|scope| {
            if self.tries_card(size) {
                // Whatever fails here fails again, and is reported, when the job is placed.
                _ = thread::Builder::new().spawn_scoped(scope, card::open);
            }
            work()
        })
    }

    fn tries_card(self, size: Option<Footprint>) -> bool {
        self == Self::Cuda || self == Self::Auto && size.is_some_and(card::pays_for)
    }
}

/// Runs `job`, which is of about this `size`, on the device of `settings`. All ranks take the same kind.
pub(super) fn run_on<J: Job>(settings: &Settings, size: Footprint, job: J) -> Result<J::Output> {
    let (&Settings { device, comm, .. }, mut warnings) = (settings, Vec::new());
    if comm.all(device.tries_card(Some(size.of_rank(comm)))) {
        let card = card::with_room_for(size, comm);
        if device == Device::Cuda || comm.all(card.is_ok()) {
            return job.run(&card?, warnings);
        }
        let cause = card.map_or_else(|error| error.to_string(), |_| "another rank has none".into());
        warnings.push(format!("running on the CPU, not on a GPU: {cause}"));
    }
    size.check_fits_host(comm)?;
    job.run(&Cpu, warnings)
}

#[cfg(feature = "cuda")]
mod card {
    use super::Footprint;
    use crate::comm::Comm;
    use crate::device::Cuda;
    use crate::{Error, Result};

    /// The unknowns that one CPU thread solves for while CUDA starts.
    const DOFS_PER_THREAD: usize = 250_000;

    pub fn pays_for(size: Footprint) -> bool {
        size.dofs >= DOFS_PER_THREAD * rayon::current_num_threads()
    }

    pub fn open() -> Result<Cuda> {
        Cuda::new()
    }

    /// The card holds what the CPU would, but for the forest.
    pub fn with_room_for(size: Footprint, comm: Comm) -> Result<Cuda> {
        let card = open()?;
        let (needed, free) = (size.of_rank(comm).bytes, card.free_memory()?);
        if needed > free {
            let [needed, free] = [needed, free].map(|bytes| bytes as f64 / 1e9);
            return Err(Error::TooLarge(format!(
                "it needs {needed:.1} GB of GPU memory, and the {} has {free:.1} GB free",
                card.name()
            )));
        }
        size.beside_card().check_fits_host(comm)?;
        Ok(card)
    }
}

#[cfg(not(feature = "cuda"))]
mod card {
    use super::{Cpu, Footprint};
    use crate::comm::Comm;
    use crate::{Error, Result};

    pub fn pays_for(_: Footprint) -> bool {
        false
    }

    pub fn with_room_for(_: Footprint, _: Comm) -> Result<Cpu> {
        open()
    }

    pub fn open() -> Result<Cpu> {
        let cause = "this build has no CUDA support: build it with `--features cuda`";
        Err(Error::Device(cause.into()))
    }
}
