//! Sixteen bytes of elements, for loops that must run at the speed of memory.
//!
//! Every x86-64 processor has the few instructions named here. Others get the same results from
//! plain code.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;
use std::marker::PhantomData;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::Element;

#[cfg(target_arch = "x86_64")]
type Register = x86::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Register = [u64; 2];

/// As many elements as fill one SIMD register.
#[derive(Clone, Copy)]
pub(super) struct Pack<T>(Register, PhantomData<T>);

impl<T: Element> Pack<T> {
    pub const LEN: usize = 16 / size_of::<T>();

    #[inline(always)]
    pub fn from_fn(mut lane: impl FnMut(usize) -> T) -> Self {
        let mut bits = [Register::zeroed()];
        let lanes = cast_slice_mut(&mut bits);
        (0..Self::LEN).for_each(|k| lanes[k] = lane(k));
        Self(bits[0], PhantomData)
    }

    #[inline(always)]
    pub fn lane(self, k: usize) -> T {
        cast_slice(&[self.0])[k]
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        // The compiler would split 32-bit lanes up, to save adding the zeros of a shift.
        #[cfg(target_arch = "x86_64")]
        if size_of::<T>() == 4 {
            // SAFETY: SSE2 is part of x86-64.
            let sums = unsafe {
                match T::IS_INTEGER {
                    true => x86::_mm_add_epi32(self.0, other.0),
                    false => bytemuck::cast(x86::_mm_add_ps(
                        bytemuck::cast(self.0),
                        bytemuck::cast(other.0),
                    )),
                }
            };
            return Self(sums, PhantomData);
        }
        Self::from_fn(|k| self.lane(k).plus(other.lane(k)))
    }

    /// Moves each element up by `lanes`, and zeros in below.
    #[inline(always)]
    pub fn shifted(self, lanes: usize) -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            let bits = self.0;
            // SAFETY: SSE2 is part of x86-64.
            let bits = unsafe {
                match lanes * size_of::<T>() {
                    1 => x86::_mm_slli_si128::<1>(bits),
                    2 => x86::_mm_slli_si128::<2>(bits),
                    4 => x86::_mm_slli_si128::<4>(bits),
                    8 => x86::_mm_slli_si128::<8>(bits),
                    _ => unreachable!("scans shift by powers of two"),
                }
            };
            Self(bits, PhantomData)
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::from_fn(|k| k.checked_sub(lanes).map_or(T::ZERO, |k| self.lane(k)))
    }

    /// The inclusive scan of the elements.
    #[inline(always)]
    pub fn scanned(self) -> Self {
        (0..Self::LEN.ilog2()).fold(self, |sums, round| sums.plus(sums.shifted(1 << round)))
    }
}

/// Writes that pass the caches by, and so do not first read what they replace.
pub(super) struct Stream(());

impl Stream {
    /// A stream for the part from `start` on of an array of `len` elements, if that is aligned and
    /// too long to stay in any cache.
    pub fn new<T>(start: *mut T, len: usize) -> Option<Self> {
        let pays = len * size_of::<T>() >= 64 << 20;
        if pays && start.addr().is_multiple_of(16) { Some(Self(())) } else { None }
    }

    /// # Safety
    ///
    /// `to` must be the caller's to write, and a whole number of packs from the start. It must not
    /// be touched again until the stream is dropped.
    #[inline(always)]
    pub unsafe fn write<T: Element>(&self, to: *mut T, pack: Pack<T>) {
        // SAFETY: as the caller promises.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            x86::_mm_stream_si128(to.cast(), pack.0);
            #[cfg(not(target_arch = "x86_64"))]
            to.cast::<Register>().write(pack.0);
        }
    }

    /// Sets `count` elements of an array of `len`, from `to` on, to `value(0)`, `value(1)` and so on.
    ///
    /// # Safety
    ///
    /// They must be the caller's to write.
    #[inline(always)]
    pub unsafe fn write_all<T: Element>(
        to: *mut T,
        count: usize,
        len: usize,
        value: impl Fn(usize) -> T,
    ) {
        let mut done = 0;
        // SAFETY: as the caller promises, and each element is written once.
        unsafe {
            if let Some(stream) = Self::new(to, len) {
                while done + Pack::<T>::LEN <= count {
                    stream.write(to.add(done), Pack::from_fn(|k| value(done + k)));
                    done += Pack::<T>::LEN;
                }
            }
            (done..count).for_each(|i| *to.add(i) = value(i));
        }
    }
}

impl Drop for Stream {
    /// Orders the writes before whatever tells other threads of them.
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            x86::_mm_sfence();
        }
    }
}

/// Starts to load the memory at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        x86::_mm_prefetch::<{ x86::_MM_HINT_T1 }>(_address.cast());
    }
}
