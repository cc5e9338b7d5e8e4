//! Launches the kernels of `kernels/sparse.cu`.

use crate::Result;
use crate::device::Real;
use crate::device::cuda::{Argument, Cuda, Launch};

const THREADS: usize = 256;
const WARP: usize = 32;

/// Entries that each thread of a row's team should have, to hide the latency of its loads.
const ENTRIES_PER_THREAD: usize = 4;

fn source<T: Real>() -> String {
    format!("using T = {};\n{}", T::CUDA_NAME, include_str!("../../kernels/sparse.cu"))
}

/// Queues the kernel `name` on `rows` rows with `entries` entries in all.
///
/// # Safety
///
/// `arguments` must be the kernel's, after the number of rows and the size of a team. It must stay
/// inside their memory, and write only what the caller may write.
pub(super) unsafe fn launch<T: Real>(
    cuda: &Cuda,
    name: &str,
    rows: usize,
    entries: usize,
    arguments: &[&dyn Argument],
) -> Result<()> {
    let team = (entries / rows.max(1) / ENTRIES_PER_THREAD).next_power_of_two().min(WARP);
    let launch = Launch::new((rows * team).div_ceil(THREADS), THREADS);
    let team = team as u32;
    let arguments = [&[&rows as &dyn Argument, &team], arguments].concat();
    // SAFETY: as the caller promises.
    unsafe { cuda.kernel(&source::<T>(), name)?.launch(launch, &arguments) }
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    crate::device::cuda::assert_compiles(&source::<f32>());
    crate::device::cuda::assert_compiles(&source::<f64>());
}
