//! Compiles kernels on threads of their own, while the set-up goes on.

use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};

use crate::device::Cuda;
use crate::device::cuda::Kernel;
use crate::{Error, Result};

type Outcome<const COUNT: usize> = Result<[Kernel; COUNT], String>;
type Work<const COUNT: usize> = Box<dyn FnOnce() -> Outcome<COUNT> + Send>;

/// `COUNT` kernels of one source, which are ready or soon will be.
pub(super) struct Compilation<const COUNT: usize> {
    kernels: Arc<LazyLock<Outcome<COUNT>, Work<COUNT>>>,
    worker: Option<JoinHandle<()>>,
}

impl<const COUNT: usize> Compilation<COUNT> {
    /// Starts on the kernels called `names` in what `source` returns.
    pub fn start(
        cuda: &Cuda,
        names: [&'static str; COUNT],
        source: impl FnOnce() -> String + Send + 'static,
    ) -> Self {
        let cuda = cuda.clone();
        let work: Work<COUNT> = Box::new(move || {
            let source = source();
            let kernels: Result<Vec<_>> =
                names.iter().map(|name| cuda.kernel(&source, name)).collect();
            let kernels = kernels.map_err(|error| error.to_string())?;
            Ok(std::array::from_fn(|index| kernels[index]))
        });
        let kernels = Arc::new(LazyLock::new(work));
        let shared = kernels.clone();
        // If no thread can be had, the first use does the work.
        let worker = thread::Builder::new().spawn(move || _ = LazyLock::force(&shared)).ok();
        Self { kernels, worker }
    }

    /// Waits for the kernels.
    pub fn kernels(&self) -> Result<[Kernel; COUNT]> {
        (**self.kernels).clone().map_err(Error::Device)
    }
}

impl<const COUNT: usize> Drop for Compilation<COUNT> {
    /// The process must not end, and unload the compiler, under a thread that is using it.
    fn drop(&mut self) {
        _ = self.worker.take().map(JoinHandle::join);
    }
}
