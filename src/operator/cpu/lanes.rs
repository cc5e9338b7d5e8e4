//! SIMD numbers whose lanes belong to different cells.
//!
//! Everything that touches them must be `#[inline(always)]` inside [`Lanes::vectorize`]: only there
//! is the instruction set enabled, and a function left outside runs many times slower.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{Simd, SimdFloat};

use crate::device::Real;

/// One number for each cell of a batch. A value also proves that the processor has its instructions,
/// which is why constructors take one.
pub(super) trait Lanes:
    Copy
    + Send
    + Sync
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Real: Real;
    const COUNT: usize;

    fn splat(self, value: Self::Real) -> Self;
    /// Reads row `row` of a table laid out as `[row][lane]`.
    fn load(self, table: &[Self::Real], row: usize) -> Self;
    fn with_lanes(self, lane: impl FnMut(usize) -> Self::Real) -> Self;
    fn lanes(&self) -> &[Self::Real];
    fn lanes_mut(&mut self) -> &mut [Self::Real];
    /// `self * factor + term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// Runs `work`, which must be `#[inline(always)]`, with the instruction set enabled.
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;

    /// `value` in every lane.
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.splat(Real::from_f64(value))
    }

    /// The entries of `vector` at the lanes' `indices`.
    ///
    /// # Safety
    /// The indices lie in `vector`.
    #[inline(always)]
    unsafe fn gather(self, vector: &[Self::Real], indices: &[u32]) -> Self {
        self.with_lanes(
            #[inline(always)]
            // SAFETY: as the caller vouches.
            |lane| unsafe { *vector.get_unchecked(indices[lane] as usize) },
        )
    }

    /// `self - a * b`.
    #[inline(always)]
    fn less_product(self, a: Self, b: Self) -> Self {
        (-a).mul_add(b, self)
    }
}

/// The vector type `V` of the instruction set `S`.
#[derive(Clone, Copy)]
pub(super) struct Native<S, V>(S, V);

impl<S: Simd, V: SimdFloat<S, Element: Real>> Native<S, V> {
    pub fn zero(simd: S) -> Self {
        Self(simd, V::splat(simd, Default::default()))
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Real>> Lanes for Native<S, V> {
    type Real = V::Element;
    const COUNT: usize = V::LEN;

    #[inline(always)]
    fn splat(self, value: V::Element) -> Self {
        Self(self.0, V::splat(self.0, value))
    }
    #[inline(always)]
    fn load(self, table: &[V::Element], row: usize) -> Self {
        Self(self.0, V::from_slice(self.0, &table[row * V::LEN..(row + 1) * V::LEN]))
    }
    #[inline(always)]
    fn with_lanes(self, lane: impl FnMut(usize) -> V::Element) -> Self {
        Self(self.0, V::from_fn(self.0, lane))
    }
    #[inline(always)]
    fn lanes(&self) -> &[V::Element] {
        self.1.as_slice()
    }
    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [V::Element] {
        self.1.as_mut_slice()
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.1.mul_add(factor.1, term.1))
    }
    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.vectorize(work)
    }
}

macro_rules! binary_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, V: SimdFloat<S>> $operator for Native<S, V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.1.$method(other.1))
            }
        }
    )*};
}
binary_operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, V: SimdFloat<S>> Neg for Native<S, V> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, -self.1)
    }
}

/// Starts to fetch `len` elements, from `ahead` past the start of `data`, which they may lie beyond.
///
/// Left to itself the processor fetches only while it waits for memory, and not while it computes.
#[inline(always)]
pub(super) fn prefetch<T>(data: &[T], ahead: usize, len: usize) {
    const CACHE_LINE: usize = 64;
    let start = data.as_ptr().wrapping_add(ahead).cast::<i8>();
    for offset in (0..len * size_of::<T>()).step_by(CACHE_LINE) {
        let _line = start.wrapping_add(offset);
        // SAFETY: every x86-64 processor has the instruction, and it accepts any address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line, std::arch::x86_64::_MM_HINT_T1);
        }
    }
}

/// Evaluates `$body` with `$zero` bound to a zero of the widest [`Lanes`] that this processor has.
/// `$vectors` is `f32s` or `f64s`. Each instruction set costs a copy of every kernel, so those between
/// AVX2 and the target's baseline get none. Setting `FEM_SOLVE_AVX2_ONLY` while building keeps just
/// one copy, for a quicker build during development.
macro_rules! with_widest_lanes {
    ($vectors:ident, $zero:ident => $body:expr) => {{
        use fearless_simd::{Level, Simd};
        fn zero<S: Simd>(simd: S) -> $crate::operator::cpu::lanes::Native<S, S::$vectors> {
            $crate::operator::cpu::lanes::Native::zero(simd)
        }
        let level = Level::new();
        #[cfg(target_arch = "x86_64")]
        let result = if const { option_env!("FEM_SOLVE_AVX2_ONLY").is_some() } {
            let $zero = zero(level.as_avx2().expect("this build needs AVX2"));
            $body
        } else if let Some($zero) = level.as_avx512().map(zero) {
            $body
        } else if let Some($zero) = level.as_avx2().map(zero) {
            $body
        } else {
            let $zero = zero(level.as_sse2().expect("every x86-64 processor has SSE2"));
            $body
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, simd => {
            let $zero = zero(simd);
            $body
        });
        result
    }};
}
pub(super) use with_widest_lanes;
