//! The CUDA backend: one card, one stream, and kernels that are compiled when first needed.

mod arrays;
mod cache;
mod driver;
mod elementwise;
mod nvrtc;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub(super) use arrays::COPIES;
pub(crate) use driver::{Allocation, Argument, Graph, Kernel, Launch, Limits};
pub(crate) use elementwise::Elementwise;
#[cfg(test)]
pub(crate) use nvrtc::assert_compiles;

use self::cache::Cache;
use self::driver::{Card, Module};
use super::backend::{Backend, Sealed};
use crate::{Error, Result};

/// The first CUDA card that the process can see; `CUDA_VISIBLE_DEVICES` chooses among several. The
/// ranks on one host take its cards in turn.
///
/// It is a cheap handle that any thread may use. All handles share one stream in the card's primary
/// context, so work takes effect in the order in which it is asked for.
#[derive(Clone)]
pub struct Cuda {
    card: &'static Card,
    state: &'static State,
}

#[derive(Default)]
struct State {
    /// Each source's module. A slot has its own lock, so different sources compile in parallel.
    modules: Mutex<HashMap<String, Arc<Mutex<Option<Module>>>>>,
    /// Working memory for the algorithms that hand a value back to the host.
    scratch: Mutex<Option<Allocation>>,
}

impl Cuda {
    /// Opens the card, or says which of the driver, a card and NVRTC is missing.
    pub fn new() -> Result<Self> {
        static OPENED: OnceLock<Result<(Card, State), String>> = OnceLock::new();
        let open = || -> Result<_> {
            let card = Card::open()?;
            nvrtc::check_support(card.limits().architecture)?;
            Ok((card, State::default()))
        };
        match OPENED.get_or_init(|| open().map_err(|error| error.to_string())) {
            Ok((card, state)) => Ok(Self { card, state }),
            Err(cause) => Err(Error::Device(cause.clone())),
        }
    }

    /// The card's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        self.card.name()
    }

    /// The bytes of the card's memory that are not in use.
    pub fn free_memory(&self) -> Result<usize> {
        self.card.free_memory()
    }

    /// What the card can hold and run at once.
    pub(crate) fn limits(&self) -> &Limits {
        self.card.limits()
    }

    /// The `extern "C"` kernel `name` of `source`, which is compiled once and then found in this
    /// process or on disk. Threads compile different sources in parallel.
    pub(crate) fn kernel(&self, source: &str, name: &str) -> Result<Kernel> {
        let slot = {
            let mut modules = lock(&self.state.modules);
            let known = modules.get(source).cloned();
            known.unwrap_or_else(|| modules.entry(source.to_owned()).or_default().clone())
        };
        let mut slot = lock(&slot);
        let module = match &mut *slot {
            Some(module) => module,
            None => slot.insert(self.load(source)?),
        };
        module.kernel(name)
    }

    fn load(&self, source: &str) -> Result<Module> {
        let architecture = self.limits().architecture;
        let key = nvrtc::fingerprint(source, architecture)?;
        let cubin = Cache::of_user().get_or_make(&key, || nvrtc::compile(source, architecture))?;
        self.card.load(&cubin)
    }

    /// Records the launches, fills and copies on the card that `work` asks for on this thread,
    /// without running them. Replaying the graph is cheaper than launching them again.
    ///
    /// `work` must not create or drop views, or move data to or from the host.
    pub(crate) fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        self.card.capture(work)
    }

    /// Memory for the view `label`.
    pub(super) fn allocate_zeros(&self, label: &str, bytes: usize) -> Result<Allocation> {
        let memory = self.card.allocate(label, bytes)?;
        // SAFETY: these are the bytes just allocated.
        unsafe { self.card.zero(memory.start(), bytes) }?;
        Ok(memory)
    }

    /// Copies `len` elements between the host and the card, in either direction, and waits.
    ///
    /// # Safety
    ///
    /// Each address must be valid for `len` elements in its own memory.
    pub(super) unsafe fn transfer<T>(&self, to: *mut T, from: *const T, len: usize) -> Result<()> {
        // SAFETY: as the caller promises; the wait ends the card's use of host memory.
        unsafe { self.card.copy(to.cast(), from.cast(), len * size_of::<T>()) }?;
        self.synchronize()
    }

    /// Runs `work` on `bytes` of zeroed working memory, and reads the `R` that it leaves first.
    fn with_scratch<R: bytemuck::Pod>(
        &self,
        bytes: usize,
        work: impl FnOnce(usize) -> Result<()>,
    ) -> Result<R> {
        let bytes = bytes.max(size_of::<R>());
        let mut slot = lock(&self.state.scratch);
        let scratch = match &mut *slot {
            Some(scratch) if scratch.bytes() >= bytes => scratch,
            _ => slot.insert(self.card.allocate("scratch", bytes.next_power_of_two())?),
        };
        let mut result = R::zeroed();
        // SAFETY: the scratch memory is large enough, and is locked until it has been read.
        unsafe {
            self.card.zero(scratch.start(), bytes)?;
            work(scratch.start().addr())?;
            self.transfer(&raw mut result, scratch.start().cast(), 1)?;
        }
        Ok(result)
    }
}

impl Sealed for Cuda {
    const ON_HOST: bool = false;

    fn cuda(&self) -> Option<&Cuda> {
        Some(self)
    }
}

impl Backend for Cuda {
    const NAME: &'static str = "cuda";

    fn synchronize(&self) -> Result<()> {
        self.card.synchronize()
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Cuda").field(&self.name()).finish()
    }
}

/// Locks state that is valid at every step, so that another thread's panic leaves it usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
