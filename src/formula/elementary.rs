//! Sine, cosine and exponential without branches, so that a loop over a batch vectorises.
//!
//! Each takes off a whole number of periods and sums a Taylor series, to within two units in the
//! last place, or 1e-28 at a root. With no fused multiply-add, all processors give the same bits.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use super::operation::map;

/// The largest argument that is reduced here. Larger ones go to the standard library.
const LIMIT: f64 = 700.0;

/// Adding this rounds a number to a whole one, which is left in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// A constant as a sum: `value` cut in two, so that products with small whole numbers are exact,
/// and the `remainder` that was lost in rounding it.
const fn split(value: f64, remainder: f64) -> [f64; 3] {
    let head = f64::from_bits(value.to_bits() >> 26 << 26);
    [head, value - head, remainder]
}

const QUARTER_TURN: [f64; 3] = split(FRAC_PI_2, 6.123_233_995_736_766e-17);
const OCTAVE: [f64; 3] = split(LN_2, 2.319_046_813_846_299_6e-17);

/// `1 / n!`
const TAYLOR: [f64; 18] = {
    let (mut terms, mut n, mut factorial) = ([1.0; 18], 1, 1.0);
    while n < terms.len() {
        factorial *= n as f64;
        terms[n] = 1.0 / factorial;
        n += 1;
    }
    terms
};

#[inline(always)]
pub(super) fn sin(arguments: &[f64], results: &mut [f64]) {
    map(
        [arguments],
        results,
        #[inline(always)]
        |[x]| shifted_sine(x, 0),
    );
    mend(arguments, results, f64::sin);
}

#[inline(always)]
pub(super) fn cos(arguments: &[f64], results: &mut [f64]) {
    map(
        [arguments],
        results,
        #[inline(always)]
        |[x]| shifted_sine(x, 1),
    );
    mend(arguments, results, f64::cos);
}

#[inline(always)]
pub(super) fn exp(arguments: &[f64], results: &mut [f64]) {
    map(
        [arguments],
        results,
        #[inline(always)]
        |[x]| {
            let (octaves, r) = reduce(x, LOG2_E, OCTAVE);
            let scale = f64::from_bits(octaves.wrapping_add(1023) << 52);
            scale * (1.0 + (r + r * r * series::<12>(r, 2, 1)))
        },
    );
    mend(arguments, results, f64::exp);
}

/// The sine of `x` plus `shift` quarter turns.
#[inline(always)]
fn shifted_sine(x: f64, shift: u64) -> f64 {
    let (quarters, r) = reduce(x, FRAC_2_PI, QUARTER_TURN);
    let (quarters, s) = (quarters.wrapping_add(shift), -r * r);
    let sine = r + r * s * series::<8>(s, 3, 2);
    let cosine = 1.0 + s * series::<8>(s, 2, 2);
    let size = if quarters & 1 == 0 { sine } else { cosine };
    f64::from_bits(size.to_bits() ^ (quarters & 2) << 62)
}

/// Bits that end in the nearest whole number of periods in `x`, and what is left of `x`.
#[inline(always)]
fn reduce(x: f64, frequency: f64, period: [f64; 3]) -> (u64, f64) {
    let rounded = x * frequency + ROUNDER;
    let count = rounded - ROUNDER;
    (rounded.to_bits(), x - count * period[0] - count * period[1] - count * period[2])
}

/// The sum of `x^k / (first + step k)!` over the first `N` values of `k`.
#[inline(always)]
fn series<const N: usize>(x: f64, first: usize, step: usize) -> f64 {
    let mut sum = TAYLOR[first + step * (N - 1)];
    for k in (0..N - 1).rev() {
        sum = sum * x + TAYLOR[first + step * k];
    }
    sum
}

/// Recomputes the results whose arguments are past the limit.
#[inline(always)]
fn mend(arguments: &[f64], results: &mut [f64], function: fn(f64) -> f64) {
    let pairs = arguments.iter().zip(&*results);
    if pairs.fold(false, |any, (x, _)| any | (x.abs() > LIMIT)) {
        for (&x, result) in arguments.iter().zip(results).filter(|(x, _)| x.abs() > LIMIT) {
            *result = function(x);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Batch = fn(&[f64], &mut [f64]);

    #[test]
    fn all_three_agree_with_the_standard_library() {
        let sweep = (-100_000..100_000).map(|i| f64::from(i) * 0.008_123);
        let roots = (-500..500).map(|i| f64::from(i) * FRAC_PI_2);
        let extremes = [1e-300, -1e-9, 1e300, -1e9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let arguments: Vec<_> = sweep.chain(roots).chain(extremes).collect();
        let mut results = vec![0.0; arguments.len()];
        let standard = [(f64::sin as fn(f64) -> f64, 1e-28), (f64::cos, 1e-28), (f64::exp, 0.0)];
        for (batch, (standard, floor)) in [sin as Batch, cos, exp].into_iter().zip(standard) {
            batch(&arguments, &mut results);
            for (&x, &found) in arguments.iter().zip(&results) {
                let close = found.to_bits().abs_diff(standard(x).to_bits()) <= 2;
                let at_root = (found - standard(x)).abs() < floor;
                assert!(close || at_root || found.is_nan() && standard(x).is_nan(), "{x}: {found}");
            }
        }
    }
}
