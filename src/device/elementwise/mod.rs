//! Vector arithmetic that is written once and runs on both backends.

use std::ops::Range;

use super::host::map_chunks;
use super::{Backend, Sum};

/// Defines functions on [`Vector`](super::Vector)s from bodies that are both Rust and CUDA C++.
///
/// ```text
/// elementwise! {
///     fn axpy(alpha; x; y) { y += alpha * x; }
///     fn dot(; a, b;) -> sum { sum = a * b; }
///     fn widen<S>(; narrow: S; wide) { wide = narrow; }
/// }
/// ```
///
/// The three groups of arguments are scalars (`impl Into<Scalar<B>>`), inputs (`&Vector<T, B>`) and
/// in-outs (`&mut Vector<T, B>`). An in-out that the body only writes is not read. A body holds
/// assignments with `+ - * /`; constants come in as scalars.
///
/// With `-> name`, the function takes a last argument `&mut Sum<B>`, and sets it to the sum of
/// what the body assigns to `name`, added up in `f64` in a fixed order.
///
/// With `<S>`, the function is generic over `<S, T, B>`: vectors marked `: S` have that second
/// precision, and the body computes in `f64`.
///
/// Each function brings a test that its kernel compiles.
macro_rules! elementwise {
    (@or_t) => { T };
    (@or_t $second:ident) => { $second };
    (@compute) => { T };
    (@compute $second:ident) => { f64 };
    (@spec $name:ident [$($second:ident)?] [$($scalar:ident)*] [$($input:ident $($i:ident)?),*]
        [$($inout:ident $($o:ident)?),*] [$($sum:ident)?] $body:block
    ) => {
        $crate::device::cuda::Elementwise {
            name: stringify!($name),
            second: stringify!($($second)?),
            scalars: &[$(stringify!($scalar)),*],
            inputs: &[$((stringify!($input), stringify!($($i)?))),*],
            inouts: &[$((stringify!($inout), stringify!($($o)?))),*],
            sum: stringify!($($sum)?),
            body: stringify!($body),
        }
    };
    (@one [$($attribute:tt)*] $vis:vis $name:ident [$($second:ident)?] $compute:ty, [$($scalar:ident)*]
        [$($input:ident: $input_type:ty),*] [$($inout:ident: $inout_type:ty),*] [$($sum:ident)?]
        $body:block $spec:expr
    ) => {
        $($attribute)*
        #[allow(clippy::too_many_arguments, clippy::extra_unused_lifetimes)]
        $vis fn $name<'s, $($second: $crate::device::Real,)? T: $crate::device::Real, B: $crate::device::Backend>(
            $($scalar: impl Into<$crate::device::Scalar<'s, B>>,)*
            $($input: &$crate::device::Vector<$input_type, B>,)*
            $($inout: &mut $crate::device::Vector<$inout_type, B>,)*
            $($sum: &mut $crate::device::Sum<B>,)?
        ) -> $crate::Result<()> {
            use $crate::device::Real;

            // A function of its own, whose slices are known not to overlap, so that it vectorises.
            #[allow(unused_assignments, unused_mut, clippy::assign_op_pattern, clippy::needless_late_init, clippy::unused_unit)]
            #[inline(never)]
            fn chunk<$($second: Real,)? T: Real>(
                len: usize,
                $($scalar: $compute,)*
                $($input: &[$input_type],)*
                $($inout: &mut [$inout_type],)*
            ) -> f64 {
                let sums = !stringify!($($sum)?).is_empty();
                $crate::device::elementwise::run(len, sums, #[inline(always)] |i| {
                    // SAFETY: `run` keeps `i` below `len`, which is the length of every slice.
                    let ($($input,)* $($inout,)*) = unsafe {
                        ($(*$input.get_unchecked(i),)* $($inout.get_unchecked_mut(i),)*)
                    };
                    $(let $input = <$compute as Real>::from_f64($input.to_f64());)*
                    $(let $sum: $compute;)?
                    ($(*$inout,)*) = {
                        $(let mut $inout = <$compute as Real>::from_f64($inout.to_f64());)*
                        $body
                        ($(Real::from_f64($inout.to_f64()),)*)
                    };
                    [$($sum.to_f64(),)? 0.0][0]
                })
            }

            let (len, _backend) = [$(($inout.len(), $inout.backend().clone()),)* $(($input.len(), $input.backend().clone()),)*][0].clone();
            $($input.expect_extents([len])?;)*
            $($inout.expect_extents([len])?;)*
            $(let $scalar = $scalar.into();)*
            let sum: Option<&mut $crate::device::Sum<B>> = None $(.or(Some($sum)))?;
            #[cfg(feature = "cuda")]
            if let Some(cuda) = _backend.cuda() {
                let vectors = [$($input.as_ptr().addr(),)* $($inout.as_ptr().addr(),)*];
                // SAFETY: these are the spec's arguments, on the card and all of length `len`.
                return unsafe { $spec.launch::<T, $crate::device::elementwise!(@or_t $($second)?), B>(cuda, len, &[$($scalar),*], &vectors, sum) };
            }
            $(let $scalar = Real::from_f64($scalar.get()?);)*
            $(let $input = $input.host_slice();)*
            $(let $inout = $inout.address();)*
            $crate::device::elementwise::over_chunks(len, sum, &|range| {
                // SAFETY: the in-outs are borrowed mutably, and each chunk goes to one task.
                $(let $inout = unsafe { std::slice::from_raw_parts_mut($inout.at(range.start), range.len()) };)*
                chunk::<$($second,)? T>(range.len(), $($scalar,)* $(&$input[range.clone()],)* $($inout,)*)
            });
            Ok(())
        }

        #[cfg(all(test, feature = "cuda"))]
        mod $name {
            #[test]
            #[ignore = "needs NVRTC"]
            fn kernels_compile() {
                $crate::device::cuda::assert_compiles(&$spec.source::<f32, f64>());
                $crate::device::cuda::assert_compiles(&$spec.source::<f64, f32>());
            }
        }
    };
    ($(
        $(#[$attribute:meta])*
        $vis:vis fn $name:ident $(<$second:ident>)? (
            $($scalar:ident),*; $($input:ident $(: $i:ident)?),*; $($inout:ident $(: $o:ident)?),*
        ) $(-> $sum:ident)? $body:block
    )*) => {$(
        $crate::device::elementwise! {
            @one [$(#[$attribute])*] $vis $name [$($second)?]
            $crate::device::elementwise!(@compute $($second)?),
            [$($scalar)*]
            [$($input: $crate::device::elementwise!(@or_t $($i)?)),*]
            [$($inout: $crate::device::elementwise!(@or_t $($o)?)),*]
            [$($sum)?] $body
            $crate::device::elementwise!(
                @spec $name [$($second)?] [$($scalar)*] [$($input $($i)?),*] [$($inout $($o)?),*]
                [$($sum)?] $body
            )
        }
    )*};
}

pub(crate) use elementwise;

elementwise! {
    /// Sets `to = scale * from`, across precisions.
    pub(crate) fn convert<S>(scale; from: S; to) { to = scale * from; }
}

/// A choice, for bodies: Rust and C++ have no spelling of it in common.
#[inline(always)]
pub(crate) fn select<T>(condition: bool, if_true: T, if_false: T) -> T {
    if condition { if_true } else { if_false }
}

/// Runs `task` on each chunk of `0..len`, and adds its results in order.
pub(crate) fn over_chunks<B: Backend>(
    len: usize,
    sum: Option<&mut Sum<B>>,
    task: &(dyn Fn(Range<usize>) -> f64 + Sync),
) {
    let partials = map_chunks(len, task);
    if let Some(sum) = sum {
        sum.cells.host_slice_mut()[0] = partials.fold(0.0, |sum, partial| sum + partial);
    }
}

/// Calls `step` on each of `0..len`, and if it `sums`, adds what that returns.
#[inline(always)]
pub(crate) fn run(len: usize, sums: bool, mut step: impl FnMut(usize) -> f64) -> f64 {
    const WIDTH: usize = 8;
    if !sums {
        for i in 0..len {
            step(i);
        }
        return 0.0;
    }
    let mut partials = [0.0; WIDTH];
    for group in 0..len / WIDTH {
        for k in 0..WIDTH {
            partials[k] += step(group * WIDTH + k);
        }
    }
    partials.into_iter().chain((len - len % WIDTH..len).map(step)).sum()
}

#[cfg(test)]
mod tests;
