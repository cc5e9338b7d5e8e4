//! Sparse matrices on the host, as algebraic multigrid builds them.

use rayon::prelude::*;

/// Fewer rows than this are not worth a task of their own.
const ROWS_PER_TASK: usize = 512;

/// A matrix in compressed rows. The columns of a row are distinct, in no particular order.
#[derive(Clone, Debug)]
pub(crate) struct SparseMatrix {
    /// Row `i` holds the entries `starts[i]..starts[i + 1]`.
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    width: usize,
}

/// Collects one row, summing what is added to the same column.
pub(crate) struct RowBuilder {
    /// One more than each column's latest position in `columns`; stale if before `row_start`.
    positions: Vec<u32>,
    row_start: u32,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl RowBuilder {
    /// Adds `value` to the row's entry in `column`.
    #[inline]
    pub fn add(&mut self, column: u32, value: f64) {
        let position = &mut self.positions[column as usize];
        if *position > self.row_start {
            self.values[*position as usize - 1] += value;
        } else {
            self.columns.push(column);
            self.values.push(value);
            *position = self.columns.len() as u32;
        }
    }
}

impl SparseMatrix {
    /// Builds a matrix in parallel; `fill` is called once for each row.
    pub fn from_rows(
        height: usize,
        width: usize,
        fill: impl Fn(usize, &mut RowBuilder) + Sync,
    ) -> Self {
        // Each task has a table as wide as the matrix, so there are few of them.
        let task_rows =
            height.div_ceil(4 * rayon::current_num_threads()).clamp(ROWS_PER_TASK, 1 << 20);
        let mut starts = vec![0; height + 1];
        let build = |(task, lengths): (usize, &mut [usize])| {
            let mut row = RowBuilder {
                positions: vec![0; width],
                row_start: 0,
                columns: vec![],
                values: vec![],
            };
            for (offset, length) in lengths.iter_mut().enumerate() {
                row.row_start = row.columns.len() as u32;
                fill(task * task_rows + offset, &mut row);
                *length = row.columns.len() - row.row_start as usize;
            }
            (row.columns, row.values)
        };
        let (columns, values): (Vec<_>, Vec<_>) =
            starts[1..].par_chunks_mut(task_rows).enumerate().map(build).unzip();
        for row in 0..height {
            starts[row + 1] += starts[row];
        }
        Self { starts, columns: concatenate(columns), values: concatenate(values), width }
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The rows' starts, and the entries' columns and values.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
        (self.starts, self.columns, self.values)
    }

    /// The columns and values of row `index`.
    #[inline]
    pub fn row(&self, index: usize) -> impl Iterator<Item = (u32, f64)> + Clone {
        let entries = self.starts[index]..self.starts[index + 1];
        self.columns[entries.clone()].iter().copied().zip(self.values[entries].iter().copied())
    }

    /// `measure` of each row index, in parallel.
    pub fn map_rows<R: Send>(&self, measure: impl Fn(usize) -> R + Send + Sync) -> Vec<R> {
        (0..self.height()).into_par_iter().with_min_len(ROWS_PER_TASK).map(measure).collect()
    }

    /// The diagonal, with zero where a row has no such entry.
    pub fn diagonal(&self) -> Vec<f64> {
        self.map_rows(|i| {
            self.row(i).find(|&(j, _)| j as usize == i).map_or(0.0, |(_, value)| value)
        })
    }

    /// The matrix of the columns that have an entry, in their order.
    pub fn without_empty_columns(mut self) -> Self {
        let mut ranks = vec![0; self.width + 1];
        self.columns.iter().for_each(|&column| ranks[column as usize + 1] = 1);
        (0..self.width).for_each(|column| ranks[column + 1] += ranks[column]);
        self.columns.iter_mut().for_each(|column| *column = ranks[*column as usize]);
        Self { width: ranks[self.width] as usize, ..self }
    }

    /// The product `self * right`.
    pub fn times(&self, right: &Self) -> Self {
        Self::from_rows(self.height(), right.width, |i, row| {
            for (k, left) in self.row(i) {
                right.row(k as usize).for_each(|(j, value)| row.add(j, left * value));
            }
        })
    }

    /// The transpose, whose rows have ascending columns.
    pub fn transposed(&self) -> Self {
        let mut starts = vec![0; self.width + 1];
        for &column in &self.columns {
            starts[column as usize + 1] += 1;
        }
        for column in 0..self.width {
            starts[column + 1] += starts[column];
        }
        let mut next = starts.clone();
        let (mut columns, mut values) =
            (vec![0; self.columns.len()], vec![0.0; self.columns.len()]);
        for i in 0..self.height() {
            for (j, value) in self.row(i) {
                let entry = &mut next[j as usize];
                (columns[*entry], values[*entry]) = (i as u32, value);
                *entry += 1;
            }
        }
        Self { starts, columns, values, width: self.height() }
    }
}

/// Joins `parts` in parallel, freeing each as soon as it is copied.
fn concatenate<T: Copy + Default + Send>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut whole = vec![T::default(); parts.iter().map(Vec::len).sum()];
    let mut rest = whole.as_mut_slice();
    let targets: Vec<_> =
        parts.iter().filter_map(|part| rest.split_off_mut(..part.len())).collect();
    targets.into_par_iter().zip(parts).for_each(|(target, part)| target.copy_from_slice(&part));
    whole
}
