//! NVRTC, which compiles CUDA C++ at run time. It needs neither a card nor a driver.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use crate::{Error, Result};

/// Machine code is asked for, as a driver refuses PTX from a toolkit newer than itself.
fn options(architecture: usize) -> [String; 2] {
    [format!("--gpu-architecture=sm_{architecture}"), "--std=c++17".into()]
}

/// The library's major and minor version, or how to get the library.
fn version() -> Result<(i32, i32)> {
    static VERSION: LazyLock<Option<(i32, i32)>> = LazyLock::new(|| {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: this loads NVIDIA's library, which then writes two integers.
        let found = unsafe {
            sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok()
        };
        found.then_some((major, minor))
    });
    VERSION.ok_or_else(|| {
        Error::Device(
            "CUDA's run-time compiler (libnvrtc, version 12 or 13) was not found: install the CUDA \
             toolkit or `pip install nvidia-cuda-nvrtc`, and put the library's folder on \
             LD_LIBRARY_PATH"
                .into(),
        )
    })
}

/// Refuses a card that the installed NVRTC cannot compile for.
pub(super) fn check_support(architecture: usize) -> Result<()> {
    let (major, minor) = version()?;
    let mut count = 0;
    // SAFETY: the library is loaded, and writes one integer.
    unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }.result().map_err(failure)?;
    let mut supported = vec![0; count as usize];
    // SAFETY: the library writes as many integers as it said.
    unsafe { sys::nvrtcGetSupportedArchs(supported.as_mut_ptr()) }.result().map_err(failure)?;
    if supported.contains(&(architecture as i32)) {
        return Ok(());
    }
    Err(Error::Device(format!(
        "NVRTC {major}.{minor} cannot compile for this card (sm_{architecture}), only for \
         {supported:?}: install a CUDA toolkit that supports it"
    )))
}

/// All that decides what [`compile`] returns.
pub(super) fn fingerprint(source: &str, architecture: usize) -> Result<String> {
    Ok(format!("NVRTC {:?} {:?}\n{source}", version()?, options(architecture)))
}

/// Compiles `source` to a cubin for the compute capability `architecture`, such as 90.
pub(super) fn compile(source: &str, architecture: usize) -> Result<Vec<u8>> {
    version()?;
    let source = CString::new(source).map_err(|error| Error::Device(error.to_string()))?;
    let program = Program(result::create_program(&source, None).map_err(failure)?);
    // SAFETY: the program is alive, its log ends in a zero, and the cubin has the size given.
    unsafe {
        if let Err(NvrtcError(status)) = result::compile_program(program.0, &options(architecture))
        {
            let log = result::get_program_log(program.0).map_err(failure)?;
            let log = CStr::from_ptr(log.as_ptr()).to_string_lossy();
            return Err(Error::Device(format!("a kernel did not compile ({status:?}):\n{log}")));
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result().map_err(failure)?;
        let mut cubin = vec![0u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(failure)?;
        Ok(cubin)
    }
}

/// Panics with the compiler's message unless `source` compiles for an H100. Tests that call it are
/// named `kernels_compile` and marked `#[ignore = "needs NVRTC"]`.
#[cfg(test)]
#[track_caller]
pub(crate) fn assert_compiles(source: &str) {
    if let Err(error) = compile(source, 90) {
        panic!("{error}");
    }
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and is not used again.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}

fn failure(NvrtcError(status): NvrtcError) -> Error {
    Error::Device(format!("NVRTC failed: {status:?}"))
}
