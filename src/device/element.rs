//! The numbers that views hold, and the ways to combine them.

use std::fmt::{Debug, Display, LowerExp};
use std::iter;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use bytemuck::Pod;

/// A number that a view can hold: `f32`, `f64`, `usize`, or an integer of 8 to 64 bits.
///
/// In this module's algorithms, integers wrap around on both backends.
pub trait Element: Arithmetic + Pod + Default + PartialOrd + Debug + Display + Send + Sync {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
}

/// The half of [`Element`] that other crates can neither name nor implement.
pub trait Arithmetic: Copy {
    /// The same type in CUDA C++.
    const CUDA_NAME: &'static str;
    const IS_INTEGER: bool;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn from_index(index: usize) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

/// `f32` or `f64`.
pub trait Real:
    Element
    + LowerExp
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + iter::Sum
{
    /// The distance from 1 to the next larger number.
    const EPSILON: Self;

    /// The nearest number to `value`.
    fn from_f64(value: f64) -> Self;
    /// The same number as an `f64`.
    fn to_f64(self) -> f64;
    /// The magnitude.
    fn abs(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
}

macro_rules! element {
    ($type:ty, $cuda:expr, $lowest:ident..=$highest:ident, $add:ident, $sub:ident, $mul:ident) => {
        impl Element for $type {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
        }

        impl Arithmetic for $type {
            const CUDA_NAME: &'static str = $cuda;
            const IS_INTEGER: bool = 0.5 as Self == Self::ZERO;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                index as Self
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$add(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$sub(other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$mul(other)
            }
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }
            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty: $cuda:literal),*) => {$(
        element!($type, $cuda, MIN..=MAX, wrapping_add, wrapping_sub, wrapping_mul);
    )*};
}

macro_rules! reals {
    ($($type:ty: $cuda:literal),*) => {$(
        element!($type, $cuda, NEG_INFINITY..=INFINITY, add, sub, mul);

        impl Real for $type {
            const EPSILON: Self = Self::EPSILON;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }
        }
    )*};
}

integers!(i8: "signed char", i16: "short", i32: "int", i64: "long long");
integers!(u8: "unsigned char", u16: "unsigned short", u32: "unsigned", u64: "unsigned long long");
integers!(usize: "unsigned long long");
reals!(f32: "float", f64: "double");

/// How a reduction or a scatter makes one value of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The smaller; NaN loses to any number.
    Min,
    /// The larger; NaN loses to any number.
    Max,
}

impl Combine {
    /// The value that changes nothing when combined with another.
    #[inline(always)]
    pub fn identity<T: Element>(self) -> T {
        match self {
            Self::Sum => T::ZERO,
            Self::Product => T::ONE,
            Self::Min => T::HIGHEST,
            Self::Max => T::LOWEST,
        }
    }

    /// Combines two values.
    #[inline(always)]
    pub fn apply<T: Element>(self, a: T, b: T) -> T {
        match self {
            Self::Sum => a.plus(b),
            Self::Product => a.times(b),
            Self::Min => a.lesser(b),
            Self::Max => a.greater(b),
        }
    }
}

/// Compiles `$body` once for each value of `$combine`, so that its loops hold no choice.
macro_rules! with_known_combine {
    ($combine:ident => $body:expr) => {
        with_known_combine!($combine => $body; Sum Product Min Max)
    };
    ($combine:ident => $body:expr; $($case:ident)*) => {
        match $combine {
            $(Combine::$case => {
                let $combine = Combine::$case;
                $body
            })*
        }
    };
}

pub(super) use with_known_combine;
