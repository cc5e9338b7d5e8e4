//! The 1D contractions on which all sum factorisation rests.

use super::lanes::Lanes;
use crate::basis::{MAX_DEGREE, Table};
use crate::device::Real;
use crate::operator::tables::even_odd;

/// The most nodes or quadrature points along one axis.
pub(super) const MAX_POINTS: usize = MAX_DEGREE + 2;

/// A table in [`even_odd`] form. `SYMMETRIC` tells values from slopes.
///
/// Each entry fills all lanes, so that a multiplication can take it straight from memory.
#[derive(Clone, Copy)]
pub(super) struct EvenOdd<V, const SYMMETRIC: bool>([[V; MAX_POINTS]; MAX_POINTS / 2]);

impl<V: Lanes, const SYMMETRIC: bool> EvenOdd<V, SYMMETRIC> {
    pub fn new(zero: V, table: &Table) -> Self {
        let mut entries = [[zero; MAX_POINTS]; MAX_POINTS / 2];
        let folded = even_odd(table);
        for (row, folded) in entries.iter_mut().zip(folded.entries().chunks(table.columns())) {
            row.iter_mut().zip(folded).for_each(|(entry, &value)| *entry = zero.constant(value));
        }
        Self(entries)
    }

    /// The table, which has `C` columns and `R` rows, times `line`.
    #[inline(always)]
    pub fn times<const C: usize, const R: usize>(&self, line: [V; C]) -> [V; R] {
        let mut folded = line;
        for j in 0..C / 2 {
            folded[j] = line[j] + line[C - 1 - j];
            folded[C - 1 - j] = line[j] - line[C - 1 - j];
        }
        let mut result = [line[0]; R];
        for i in 0..R.div_ceil(2) {
            let row = &self.0[i];
            let mut even = row[0] * folded[0];
            for j in 1..C.div_ceil(2) {
                even = row[j].mul_add(folded[j], even);
            }
            let mut odd = row[C - 1] * folded[C - 1];
            for j in C.div_ceil(2)..C - 1 {
                odd = row[j].mul_add(folded[j], odd);
            }
            if 2 * i + 1 == R {
                result[i] = if SYMMETRIC { even } else { odd };
            } else {
                result[i] = even + odd;
                result[R - 1 - i] = if SYMMETRIC { even - odd } else { odd - even };
            }
        }
        result
    }

    /// Applies the table along one axis of `from`, laid out as `[outer][C][inner]`, and writes
    /// `[outer][R][inner]` to `to`, or with `add`, adds it there.
    #[inline(always)]
    pub fn sweep<const C: usize, const R: usize>(
        &self,
        Across { inner, outer }: Across,
        from: &[V],
        to: &mut [V],
        write: Write,
    ) {
        let (from, to) = (&from[..outer * C * inner], &mut to[..outer * R * inner]);
        for o in 0..outer {
            for i in 0..inner {
                let mut result: [V; R] =
                    self.times::<C, R>(read_line(from, o * C * inner + i, inner));
                if write == Write::Add {
                    let old: [V; R] = read_line(to, o * R * inner + i, inner);
                    for k in 0..R {
                        result[k] = result[k] + old[k];
                    }
                }
                write_line(to, o * R * inner + i, inner, result);
            }
        }
    }
}

/// The extents of a lattice on either side of the axis that a sweep runs along.
#[derive(Clone, Copy)]
pub(super) struct Across {
    /// The product of the faster axes.
    pub inner: usize,
    /// The product of the slower axes.
    pub outer: usize,
}

/// What a sweep does with what its target held.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Write {
    Replace,
    Add,
}

#[inline(always)]
pub(super) fn read_line<V: Copy, const N: usize>(
    values: &[V],
    start: usize,
    stride: usize,
) -> [V; N] {
    let mut line = [values[start]; N];
    for k in 1..N {
        line[k] = values[start + k * stride];
    }
    line
}

#[inline(always)]
pub(super) fn write_line<V: Copy, const N: usize>(
    values: &mut [V],
    start: usize,
    stride: usize,
    line: [V; N],
) {
    for k in 0..N {
        values[start + k * stride] = line[k];
    }
}

/// A table of `N` columns and any number of rows, with no symmetry asked of it.
pub(super) struct Tall<T> {
    entries: Vec<T>,
    pub rows: usize,
}

impl<T: Real> Tall<T> {
    pub fn new(table: &Table) -> Self {
        Self {
            entries: table.entries().iter().map(|&entry| T::from_f64(entry)).collect(),
            rows: table.rows(),
        }
    }

    /// Applies the table along the slowest axis of `from`, of `N` layers, and makes that axis the
    /// fastest of `to`.
    #[inline(always)]
    pub fn expand<V: Lanes<Real = T>, const N: usize>(&self, from: &[V], to: &mut [V]) {
        let lines = from.len() / N;
        for (start, results) in to[..lines * self.rows].chunks_exact_mut(self.rows).enumerate() {
            let line: [V; N] = read_line(from, start, lines);
            for (result, row) in results.iter_mut().zip(self.entries.as_chunks::<N>().0) {
                let mut sum = line[0].splat(row[0]) * line[0];
                for k in 1..N {
                    sum = sum.splat(row[k]).mul_add(line[k], sum);
                }
                *result = sum;
            }
        }
    }

    /// The transpose of [`Self::expand`].
    #[inline(always)]
    pub fn reduce<V: Lanes<Real = T>, const N: usize>(&self, from: &[V], to: &mut [V]) {
        let lines = from.len() / self.rows;
        for (start, values) in from.chunks_exact(self.rows).enumerate() {
            let mut line = [values[0].splat(T::ZERO); N];
            for (&value, row) in values.iter().zip(self.entries.as_chunks::<N>().0) {
                for k in 0..N {
                    line[k] = value.splat(row[k]).mul_add(value, line[k]);
                }
            }
            write_line(to, start, lines, line);
        }
    }
}
