//! Small dense matrices of shape values, and their tensor products.

use std::ops::Index;

use fearless_simd::{Level, Simd, dispatch, f64x4, prelude::*};

/// The rows that a sweep computes at once.
const STRIP: usize = 4;

/// A row-major matrix that takes values at one set of 1D points to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    rows: usize,
    columns: usize,
    entries: Vec<f64>,
    /// The same entries as `[strip][column][row in the strip]`, padded with zeros.
    strips: Vec<[f64; STRIP]>,
}

impl Table {
    /// The table whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let entries: Vec<f64> =
            (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect();
        let strip = |k: usize| {
            let padded = |row| entries.get((k / columns * STRIP + row) * columns + k % columns);
            std::array::from_fn(|row| padded(row).copied().unwrap_or_default())
        };
        let strips = (0..rows.div_ceil(STRIP) * columns).map(strip).collect();
        Self { rows, columns, entries, strips }
    }

    /// Evaluates at `points` the polynomial given by its values at `nodes`.
    pub fn values(nodes: &[f64], points: &[f64]) -> Self {
        Self::from_fn(points.len(), nodes.len(), |i, j| lagrange(nodes, j, points[i]).0)
    }

    /// Differentiates at `points` the polynomial given by its values at `nodes`.
    pub fn slopes(nodes: &[f64], points: &[f64]) -> Self {
        Self::from_fn(points.len(), nodes.len(), |i, j| lagrange(nodes, j, points[i]).1)
    }

    /// The table with rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// The number of values that come out.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values that go in.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All entries, row after row.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// Applies the table along the slowest axis of the lattice `from`, and makes that axis the fastest
    /// of `to`. One sweep per axis, from the last to the first, thus restores their order.
    pub(crate) fn sweep(&self, from: &[f64], to: &mut Vec<f64>) {
        let len = from.len() / self.columns * self.rows;
        to.resize(len + STRIP, 0.0);
        dispatch!(Level::new(), simd => match self.columns {
            2 => self.sweep_strips(simd, 2, from, to),
            3 => self.sweep_strips(simd, 3, from, to),
            4 => self.sweep_strips(simd, 4, from, to),
            5 => self.sweep_strips(simd, 5, from, to),
            columns => self.sweep_strips(simd, columns, from, to),
        });
        to.truncate(len);
    }

    /// Inlined so that a known number of `columns` unrolls. The padding of the last strip spills into
    /// the next line, so that strip goes first and the spill is overwritten.
    #[inline(always)]
    fn sweep_strips<S: Simd>(&self, simd: S, columns: usize, from: &[f64], to: &mut [f64]) {
        let lines = from.len() / columns;
        for (index, strip) in self.strips.chunks_exact(columns).enumerate().rev() {
            for line in 0..lines {
                let mut sum = f64x4::splat(simd, 0.0);
                for column in 0..columns {
                    let entries = f64x4::from_slice(simd, &strip[column]);
                    sum = entries.mul_add(from[column * lines..][..lines][line], sum);
                }
                sum.store_slice(&mut to[line * self.rows + index * STRIP..][..STRIP]);
            }
        }
    }
}

impl Index<(usize, usize)> for Table {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}

/// The value and slope at `x` of the polynomial that is 1 at node `own` and 0 at the others.
fn lagrange(nodes: &[f64], own: usize, x: f64) -> (f64, f64) {
    let others = nodes.iter().enumerate().filter(|&(k, _)| k != own);
    others.fold((1.0, 0.0), |(value, slope), (_, node)| {
        let gap = nodes[own] - node;
        (value * (x - node) / gap, (slope * (x - node) + value) / gap)
    })
}

/// Replaces `values`, a lattice whose first axis runs fastest, by its image under one table per
/// axis. `spare` is scratch memory.
pub fn contract<'a>(
    tables: impl IntoIterator<Item = &'a Table, IntoIter: DoubleEndedIterator>,
    values: &mut Vec<f64>,
    spare: &mut Vec<f64>,
) {
    for table in tables.into_iter().rev() {
        table.sweep(values, spare);
        std::mem::swap(values, spare);
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::basis::{MAX_DEGREE, nodes};

    #[test]
    fn tables_differentiate_polynomials_of_their_degree() {
        let (xs, ys) = ([0.1, 0.7, 1.0], [0.3, 0.9]);
        for degree in 1..=MAX_DEGREE {
            let (nodes, p) = (nodes(degree), degree as i32);
            let row = |y: f64| nodes.iter().map(move |x| x.powi(p) * (1.0 + y).powi(p));
            let mut values = nodes.iter().flat_map(|&y| row(y)).collect();
            let tables = [&Table::slopes(nodes, &xs), &Table::values(nodes, &ys)];
            contract(tables, &mut values, &mut Vec::new());
            assert_eq!(values.len(), 6);
            for (k, value) in values.into_iter().enumerate() {
                let exact = f64::from(p) * xs[k % 3].powi(p - 1) * (1.0 + ys[k / 3]).powi(p);
                assert_abs_diff_eq!(value, exact, epsilon = 1e-10);
            }
        }
    }
}
