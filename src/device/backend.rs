//! Where data live and code runs.

use crate::Result;

/// A memory space and the processors that work on it: [`Cpu`], or `Cuda` with the `cuda` feature.
///
/// Work takes effect in the order in which it is asked for, but a call may return before a GPU has
/// done it. Whatever hands data to the host waits first, so only timings need [`synchronize`].
///
/// [`synchronize`]: Backend::synchronize
pub trait Backend: Sealed + Clone + std::fmt::Debug + Send + Sync + 'static {
    /// `"cpu"` or `"cuda"`.
    const NAME: &'static str;

    /// Waits until all work is done.
    fn synchronize(&self) -> Result<()>;
}

/// The half of [`Backend`] that other crates can neither name nor implement.
pub trait Sealed {
    /// Whether the host may follow this backend's pointers.
    const ON_HOST: bool;

    /// The card, for generic code that has a CUDA path.
    #[cfg(feature = "cuda")]
    fn cuda(&self) -> Option<&super::Cuda> {
        None
    }
}

/// Host memory, worked on by the threads of the current rayon pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Sealed for Cpu {
    const ON_HOST: bool = true;
}

impl Backend for Cpu {
    const NAME: &'static str = "cpu";

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
