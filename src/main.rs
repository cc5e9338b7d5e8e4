//! The `fem-solve` command.

mod cli;

#[global_allocator]
static ALLOCATOR: fem_solve::device::HugePages = fem_solve::device::HugePages;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    give_back_large_arrays();
    cli::main()
}

/// Left to itself glibc keeps freed arrays of up to 32 MB, which raises the peak of memory by a tenth.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn give_back_large_arrays() {
    // SAFETY: no other thread has started, and these settings change only where memory comes from.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}
