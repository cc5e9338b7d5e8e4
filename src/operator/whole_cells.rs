//! The dense matrices of a form on whole cells, which a direct solver assembles.

use nalgebra::{DMatrix, Matrix4};

use super::factors::Factory;
use super::sub_cells::{Integrator, lower_triangle};
use super::tables::ShapeTables;
use crate::Result;
use crate::basis::Quadrature;
use crate::mesh::Face;

/// The shape functions of a cell at all its quadrature points.
pub(super) struct WholeCell {
    dimension: usize,
    degree: usize,
    tables: ShapeTables,
    /// A column for each node. Each point has a row for the value, then one for each slope.
    jets: DMatrix<f64>,
}

impl WholeCell {
    pub fn new(dimension: usize, degree: usize, quadrature: Quadrature) -> Self {
        let tables = ShapeTables::new(degree, quadrature);
        let (q, n, components) = (tables.points.len(), degree + 1, dimension + 1);
        let jet = |row: usize, node: usize| {
            let factor = |axis: usize| {
                let table =
                    if row % components == axis + 1 { &tables.slopes } else { &tables.values };
                table[(digit(row / components, q, axis), digit(node, n, axis))]
            };
            (0..dimension).map(factor).product()
        };
        let [points, nodes] = [q, n].map(|count| count.pow(dimension as u32));
        let jets = DMatrix::from_fn(points * components, nodes, jet);
        Self { dimension, degree, tables, jets }
    }
}

impl Integrator for WholeCell {
    fn cell(&self, matrices: &[Matrix4<f64>], entries: &mut [f64]) {
        let components = self.dimension + 1;
        let fluxes = DMatrix::from_fn(self.jets.ncols(), self.jets.nrows(), |node, row| {
            let (matrix, a) = (&matrices[row / components], row % components);
            let term = |b| (matrix[(a, b)] + matrix[(b, a)]) / 2.0 * self.jets[(row - a + b, node)];
            (0..components).map(term).sum::<f64>()
        });
        let matrix = fluxes * &self.jets;
        for (entry, (i, j)) in entries.iter_mut().zip(lower_triangle(matrix.nrows())) {
            *entry = matrix[(j, i)];
        }
    }

    fn face(&self, factory: &mut Factory, face: Face, entries: &mut [f64]) -> Result<bool> {
        let (normal, end) = (usize::from(face.side / 2), usize::from(face.side % 2));
        let (q, n) = (self.tables.points.len(), self.degree + 1);
        let mut samples = vec![0.0; q.pow(self.dimension as u32 - 1)];
        factory.face(face, &mut samples)?;
        let value = |point: usize, node: usize| {
            let along = (0..self.dimension).filter(|&axis| axis != normal).enumerate();
            along
                .map(|(k, axis)| self.tables.values[(digit(point, q, k), digit(node, n, axis))])
                .product::<f64>()
        };
        let is_on_face = |node| digit(node, n, normal) == end * self.degree;
        let values = DMatrix::from_fn(samples.len(), self.jets.ncols(), value);
        for (entry, (i, j)) in entries.iter_mut().zip(lower_triangle(self.jets.ncols())) {
            if is_on_face(i) && is_on_face(j) {
                let term = |(point, sample)| sample * values[(point, i)] * values[(point, j)];
                *entry += samples.iter().copied().enumerate().map(term).sum::<f64>();
            }
        }
        Ok(samples.iter().any(|&sample| sample != 0.0))
    }
}

/// The place along `axis` of entry `index` in a lattice with `count` entries along each axis.
fn digit(index: usize, count: usize, axis: usize) -> usize {
    index / count.pow(axis as u32) % count
}
