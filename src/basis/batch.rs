//! Numbers of several cells or points side by side, which the compiler turns into SIMD instructions.

use std::array::from_fn;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use fearless_simd::{Level, dispatch};

use super::Table;

/// The lanes of a batch.
pub(crate) const WIDTH: usize = 8;

/// One number for each lane.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Batch(pub [f64; WIDTH]);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Batch {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Mul<f64> for Batch {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self * Self([factor; WIDTH])
    }
}

impl AddAssign for Batch {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Runs `work`, which must be `#[inline(always)]`, with the processor's widest instructions.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => work())
}

/// Sets `output` to `table` applied along the axis of `input` whose neighbours are `stride` apart.
pub(crate) fn sweep(table: &Table, stride: usize, input: &[Batch], output: &mut Vec<Batch>) {
    let (rows, columns) = (table.rows(), table.columns());
    output.resize(input.len() / columns * rows, Batch::default());
    vectorized(
        #[inline(always)]
        || match columns {
            2 => sweep_lines(table.entries(), 2, stride, input, output),
            3 => sweep_lines(table.entries(), 3, stride, input, output),
            4 => sweep_lines(table.entries(), 4, stride, input, output),
            _ => sweep_lines(table.entries(), columns, stride, input, output),
        },
    );
}

/// Applies `table` along each of the `axes` of `values`. `spare` is scratch memory.
pub(crate) fn sweep_all(
    table: &Table,
    axes: usize,
    values: &mut Vec<Batch>,
    spare: &mut Vec<Batch>,
) {
    for axis in 0..axes {
        sweep(table, table.rows().pow(axis as u32), values, spare);
        std::mem::swap(values, spare);
    }
}

/// Inlined so that short rows of known length unroll.
#[inline(always)]
fn sweep_lines(table: &[f64], columns: usize, stride: usize, input: &[Batch], out: &mut [Batch]) {
    let mut results = out.iter_mut();
    for slab in input.chunks_exact(columns * stride) {
        for row in table.chunks_exact(columns) {
            for (line, result) in (0..stride).zip(&mut results) {
                let mut sum = slab[line] * row[0];
                for column in 1..columns {
                    sum += slab[line + column * stride] * row[column];
                }
                *result = sum;
            }
        }
    }
}
