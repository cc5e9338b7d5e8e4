//! What a curved root adds to the multilinear map of a cell, on a lattice of points.

use std::collections::BTreeMap;

use super::{Cell, Curvature};
use crate::basis::{self, Table, contract};

/// The tables that are kept. One cell needs three.
const MOST_TABLES: usize = 256;

/// Evaluates offsets on one lattice, in one cell after another.
#[derive(Default)]
pub(super) struct Offsets {
    /// The values and slopes of a root's shape functions, by their order, the axis, and the cell's
    /// level and place along that axis. Neighbouring cells share most of them.
    tables: BTreeMap<(usize, usize, u8, u32), [Table; 2]>,
    results: [Vec<f64>; 3],
    spare: Vec<f64>,
}

/// All that it holds is made again when needed, so a clone starts empty.
impl Clone for Offsets {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Offsets {
    /// The offsets at the lattice of `reference` points in `cell`: `[component][point]`.
    pub fn values(&mut self, curvature: Curvature, cell: Cell, reference: &[Vec<f64>]) -> &[f64] {
        self.evaluate(curvature, cell, reference, None);
        &self.results[0]
    }

    /// Their slopes along each axis of the root.
    pub fn slopes(
        &mut self,
        curvature: Curvature,
        cell: Cell,
        reference: &[Vec<f64>],
    ) -> &[Vec<f64>] {
        (0..reference.len()).for_each(|axis| self.evaluate(curvature, cell, reference, Some(axis)));
        &self.results[..reference.len()]
    }

    fn evaluate(
        &mut self,
        curvature: Curvature,
        cell: Cell,
        reference: &[Vec<f64>],
        derivative: Option<usize>,
    ) {
        if self.tables.len() > MOST_TABLES {
            self.tables.clear();
        }
        let result = &mut self.results[derivative.unwrap_or(0)];
        result.clear();
        result.extend(curvature.offsets.as_flattened());
        // The sweeps leave the components, which start as the fastest axis, as the slowest.
        for (axis, own) in reference.iter().enumerate().rev() {
            let key = (curvature.order, axis, cell.level, cell.anchor[axis]);
            let tables = self.tables.entry(key).or_insert_with(|| {
                let points: Vec<f64> = own.iter().map(|&x| cell.in_root(axis, x)).collect();
                let nodes = basis::nodes(curvature.order);
                [Table::values(nodes, &points), Table::slopes(nodes, &points)]
            });
            let table = &tables[usize::from(derivative == Some(axis))];
            contract([table], result, &mut self.spare);
        }
    }
}
