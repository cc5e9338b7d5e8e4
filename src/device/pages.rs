//! Large arrays on the host, in huge pages, which take 512 times fewer page faults.

use std::alloc::{GlobalAlloc, Layout, System};

use bytemuck::Zeroable;

/// A vector of zeros whose pages are first touched by whoever first writes them.
pub(crate) fn host_zeros<T: Zeroable>(len: usize) -> Vec<T> {
    with_huge_pages(bytemuck::zeroed_vec(len))
}

/// Like [`host_zeros`], but `None` if the system refuses that much memory.
pub(super) fn try_host_zeros<T: Zeroable>(len: usize) -> Option<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).ok().map(with_huge_pages)
}

fn with_huge_pages<T>(mut data: Vec<T>) -> Vec<T> {
    advise(data.as_mut_ptr().cast(), size_of_val(&data[..]));
    data
}

/// The system's allocator, asking for huge pages for all large arrays. Views get them under any
/// allocator; this one also gives them to the buffers of a result, which is then written faster.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: fem_solve::device::HugePages = fem_solve::device::HugePages;
/// # fn main() { assert_eq!(vec![1u8; 1 << 23].last(), Some(&1)); }
/// ```
pub struct HugePages;

// SAFETY: each call goes to the system's allocator as it is, and advice changes no contents.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller vouches.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller vouches.
        advise(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as the caller vouches.
        advise(unsafe { System.realloc(start, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as the caller vouches.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Asks for huge pages under the `bytes` from `start`, if they are many, and returns `start`.
#[cfg(target_os = "linux")]
fn advise(start: *mut u8, bytes: usize) -> *mut u8 {
    const FEWEST_BYTES: usize = 4 << 20;
    if bytes >= FEWEST_BYTES && !start.is_null() {
        // SAFETY: this advice changes no contents. It covers the first page too, since a mapping that
        // it splits could no longer grow in place.
        unsafe {
            let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE);
        }
    }
    start
}

#[cfg(not(target_os = "linux"))]
fn advise(start: *mut u8, _bytes: usize) -> *mut u8 {
    start
}
