//! The CUDA driver. No other module names cust.
//!
//! cust opens the card. The rest goes through `cust::sys`, because cust's own wrappers lack graphs
//! and large shared memory, and do not tell most errors apart.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cust::context::{Context, CurrentContext};
use cust::device::Device;
use cust::error::CudaError;
use cust::stream::{Stream, StreamFlags};
use cust::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cust::sys::{self, CUdevice_attribute as Attribute, CUresult};

use crate::{Error, Result};

/// Calls a function of the driver, and turns its status into a [`Result`].
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        match sys::$function($($argument),*) {
            CUresult::CUDA_SUCCESS => Ok(()),
            status => Err(failure(stringify!($function), status)),
        }
    };
}

fn failure(function: &str, status: CUresult) -> Error {
    match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::TooLarge("the GPU is out of memory".into()),
        _ => Error::Device(format!("the CUDA driver failed in {function}: {status:?}")),
    }
}

fn from_cust(error: CudaError) -> Error {
    Error::Device(format!("the CUDA driver failed: {error:?}"))
}

thread_local! {
    /// The stream that takes this thread's work while it records a graph.
    static RECORDING: Cell<Option<sys::CUstream>> = const { Cell::new(None) };
}

/// What a card can hold and run at once.
pub(crate) struct Limits {
    /// The compute capability without its dot: 90 for an H100.
    pub architecture: usize,
    pub multiprocessors: usize,
    /// The most bytes of shared memory that a block may have, static and dynamic together.
    pub shared_bytes_per_block: usize,
}

/// An open card with its one stream.
pub(super) struct Card {
    stream: Stream,
    context: Context,
    name: String,
    limits: Limits,
}

impl Card {
    pub fn open() -> Result<Self> {
        let unusable = |error: CudaError| {
            Error::Device(format!(
                "no usable CUDA card ({error:?}): check that `nvidia-smi` lists one and that \
                 CUDA_VISIBLE_DEVICES does not hide it, or install NVIDIA's driver"
            ))
        };
        cust::init(cust::CudaFlags::empty()).map_err(unusable)?;
        let cards = Device::num_devices().map_err(unusable)?.max(1);
        let turn = crate::comm::RANK_ON_HOST.load(std::sync::atomic::Ordering::Relaxed) as u32;
        let device = Device::get_device(turn % cards).map_err(unusable)?;
        let context = Context::new(device).map_err(unusable)?;
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device.as_raw())) }
                .map(|()| value as usize)
        };
        let limits = Limits {
            architecture: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes_per_block: get(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        };
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None).map_err(from_cust)?;
        Ok(Self { stream, context, name: device.name().map_err(from_cust)?, limits })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Lets this thread call the driver, and returns the stream that its work goes to.
    fn enter(&self) -> Result<sys::CUstream> {
        CurrentContext::set_current(&self.context).map_err(from_cust)?;
        Ok(RECORDING.get().unwrap_or(self.stream.as_inner()))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.enter()?)) }
    }

    pub fn free_memory(&self) -> Result<usize> {
        self.enter()?;
        Ok(cust::memory::mem_get_info().map_err(from_cust)?.0)
    }

    /// Uninitialised memory for the view `label`, in whole 8-byte words and never at address 0.
    pub fn allocate(&'static self, label: &str, bytes: usize) -> Result<Allocation> {
        self.enter()?;
        let mut start = 0;
        let words = bytes.div_ceil(8).clamp(1, isize::MAX as usize / 16);
        // SAFETY: the driver writes one address.
        match unsafe { call!(cuMemAlloc_v2(&mut start, 8 * words)) } {
            Ok(()) => Ok(Allocation { card: self, start, bytes }),
            Err(error) if matches!(error, Error::TooLarge(_)) || bytes > self.free_memory()? => {
                Err(Error::TooLarge(format!(
                    "view `{label}` needs {:.1} GB, and the GPU has {:.1} GB free",
                    bytes as f64 / 1e9,
                    self.free_memory()? as f64 / 1e9
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// # Safety
    ///
    /// The bytes must be the caller's to write, on the card.
    pub unsafe fn zero(&self, start: *mut u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: as the caller promises.
        unsafe { call!(cuMemsetD8Async(start as u64, 0, bytes, self.enter()?)) }
    }

    /// # Safety
    ///
    /// Each range must be valid on the host or on the card, until the stream has done the copy.
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: as the caller promises. The driver tells the direction from the addresses.
        unsafe { call!(cuMemcpyAsync(to as u64, from as u64, bytes, self.enter()?)) }
    }

    pub fn load(&'static self, cubin: &[u8]) -> Result<Module> {
        self.enter()?;
        let mut handle = null_mut();
        // SAFETY: the image is whole, as it comes from NVRTC or has passed the cache's checksum.
        unsafe { call!(cuModuleLoadData(&mut handle, cubin.as_ptr().cast())) }?;
        Ok(Module { card: self, handle: Handle(handle), kernels: HashMap::new() })
    }

    /// Records on a stream of its own, so that other threads go on using the card's.
    pub fn capture(&'static self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        struct Restore(Option<sys::CUstream>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RECORDING.set(self.0);
            }
        }

        self.enter()?;
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None).map_err(from_cust)?;
        let _restore = Restore(RECORDING.replace(Some(stream.as_inner())));
        // The relaxed mode lets `work` load the kernels that it is the first to use.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let (mut graph, mut handle) = (null_mut(), null_mut());
        // SAFETY: the stream is alive, and the graph is used only if recording has ended well.
        unsafe {
            call!(cuStreamBeginCapture_v2(stream.as_inner(), mode))?;
            let worked = work();
            let ready = call!(cuStreamEndCapture(stream.as_inner(), &mut graph)).and_then(|()| {
                let made = call!(cuGraphInstantiateWithFlags(&mut handle, graph, 0));
                sys::cuGraphDestroy(graph);
                made.map(|()| Graph { card: self, handle: Handle(handle) })
            });
            worked.and(ready)
        }
    }
}

/// One of the driver's objects.
#[derive(Clone, Copy)]
struct Handle<P>(P);

// SAFETY: the driver lets any thread use its modules, functions and graphs.
unsafe impl<P> Send for Handle<P> {}
// SAFETY: as for `Send`; a graph, which only one thread may use at a time, is replayed by `&mut`.
unsafe impl<P> Sync for Handle<P> {}

/// Memory on the card.
pub(crate) struct Allocation {
    card: &'static Card,
    start: sys::CUdeviceptr,
    bytes: usize,
}

impl Allocation {
    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A failure here is one that every later call reports too.
        if self.card.synchronize().is_ok() {
            // SAFETY: the memory is ours, and no work that uses it is pending.
            unsafe { sys::cuMemFree_v2(self.start) };
        }
    }
}

/// Compiled code, which stays on the card until the process ends.
pub(super) struct Module {
    card: &'static Card,
    handle: Handle<sys::CUmodule>,
    kernels: HashMap<String, Kernel>,
}

impl Module {
    pub fn kernel(&mut self, name: &str) -> Result<Kernel> {
        if let Some(&kernel) = self.kernels.get(name) {
            return Ok(kernel);
        }
        self.card.enter()?;
        let symbol = CString::new(name).map_err(|error| Error::Device(error.to_string()))?;
        let (mut function, mut static_bytes) = (null_mut(), 0);
        // SAFETY: the module is loaded, and each call writes one value.
        unsafe {
            call!(cuModuleGetFunction(&mut function, self.handle.0, symbol.as_ptr()))
                .map_err(|error| Error::Device(format!("kernel `{name}`: {error}")))?;
            call!(cuFuncGetAttribute(
                &mut static_bytes,
                CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                function
            ))?;
        }
        let (function, static_bytes) = (Handle(function), static_bytes as usize);
        let kernel = Kernel { card: self.card, function, static_bytes };
        self.kernels.insert(name.to_owned(), kernel);
        Ok(kernel)
    }
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub blocks: usize,
    /// The threads of a block along x, y and z.
    pub threads: [usize; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: usize,
}

impl Launch {
    /// `blocks` rows of `threads`, without dynamic shared memory.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// Something that a kernel takes by value: a number, an array or struct of them, or a view, which
/// arrives as a pointer to its first element.
pub(crate) trait Argument {
    /// Where the bytes that the kernel gets are.
    fn location(&self) -> *const c_void {
        (&raw const *self).cast()
    }
}

impl<T: bytemuck::Pod> Argument for T {}

/// A kernel that is ready to launch.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    card: &'static Card,
    function: Handle<sys::CUfunction>,
    /// The shared memory that it declares.
    static_bytes: usize,
}

impl Kernel {
    /// Queues the kernel. With no blocks, nothing happens.
    ///
    /// # Safety
    ///
    /// `arguments` must match the kernel's parameters. It must stay inside the memory that they
    /// point to, and write only what the caller may write.
    pub unsafe fn launch(&self, launch: Launch, arguments: &[&dyn Argument]) -> Result<()> {
        let blocks = match i32::try_from(launch.blocks) {
            Ok(0) => return Ok(()),
            Ok(blocks) => blocks as u32,
            Err(_) => return Err(Error::TooLarge(format!("{} CUDA blocks", launch.blocks))),
        };
        let ([x, y, z], shared) = (launch.threads.map(|n| n as u32), launch.shared_bytes as u32);
        let mut list: Vec<_> = arguments.iter().map(|value| value.location().cast_mut()).collect();
        let (function, stream, list) = (self.function.0, self.card.enter()?, list.as_mut_ptr());
        // A block gets more than 48 kB only if its kernel has been allowed it.
        if self.static_bytes + launch.shared_bytes > 48 << 10 {
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let most = self.card.limits.shared_bytes_per_block - self.static_bytes;
            // SAFETY: the function is loaded.
            unsafe { call!(cuFuncSetAttribute(function, limit, most as i32)) }?;
        }
        // SAFETY: as the caller promises. The driver copies the arguments before it returns.
        unsafe {
            call!(cuLaunchKernel(function, blocks, 1, 1, x, y, z, shared, stream, list, null_mut()))
        }
    }
}

/// Recorded work.
pub(crate) struct Graph {
    card: &'static Card,
    handle: Handle<sys::CUgraphExec>,
}

impl Graph {
    /// Queues the work again, with the addresses and host scalars that it had when recorded.
    ///
    /// # Safety
    ///
    /// Every view that the work uses must be alive, and those that it writes the caller's to write.
    pub unsafe fn replay(&mut self) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { call!(cuGraphLaunch(self.handle.0, self.card.enter()?)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours. The driver lets a replay in flight finish.
        unsafe { sys::cuGraphExecDestroy(self.handle.0) };
    }
}
