//! Small dense matrices of shape values, and their tensor products.

use std::ops::Index;

/// A row-major matrix that takes values at one set of 1D points to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    rows: usize,
    columns: usize,
    entries: Vec<f64>,
}

impl Table {
    /// The table whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let entries = (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect();
        Self { rows, columns, entries }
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
    tables: impl IntoIterator<Item = &'a Table>,
    values: &mut Vec<f64>,
    spare: &mut Vec<f64>,
) {
    // Each pass contracts the fastest axis and makes it the slowest, so all passes look alike.
    for table in tables {
        let lines = values.len() / table.columns;
        spare.resize(lines * table.rows, 0.0);
        let rows = table.entries.chunks_exact(table.columns);
        for (row, results) in rows.zip(spare.chunks_exact_mut(lines)) {
            match table.columns {
                2 => dot_lines(&row[..2], values, results),
                3 => dot_lines(&row[..3], values, results),
                4 => dot_lines(&row[..4], values, results),
                5 => dot_lines(&row[..5], values, results),
                _ => dot_lines(row, values, results),
            }
        }
        std::mem::swap(values, spare);
    }
}

/// Inlined so that short rows of known length unroll.
#[inline(always)]
fn dot_lines(row: &[f64], values: &[f64], results: &mut [f64]) {
    for (line, result) in values.chunks_exact(row.len()).zip(results) {
        *result = row.iter().zip(line).map(|(a, b)| a * b).sum();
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
