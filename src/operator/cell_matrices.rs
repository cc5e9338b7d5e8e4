//! The dense matrices of single cells at degree 1, from which algebraic multigrid starts.

use nalgebra::{SMatrix, Vector4};

use super::factors::Integrand;
use super::form::Form;
use super::tables::ShapeTables;
use crate::Result;
use crate::basis::Quadrature;
use crate::mesh::faces_in;
use crate::space::Space;

/// What one cell, with its faces, adds to the matrix. Below 3D only the first 2^d rows count.
pub(crate) struct CellMatrix {
    /// The leaf.
    pub leaf: usize,
    /// The unknown of each row and column, fixed ones included.
    pub dofs: [u32; 8],
    /// With hanging nodes resolved.
    pub entries: SMatrix<f64, 8, 8>,
}

/// Folds the cell matrices of `form` on a `space` of degree 1, in parallel over runs of leaves, and
/// returns each run's result in the leaves' order.
pub(crate) fn fold_cell_matrices<R: Send>(
    space: &Space,
    form: &dyn Form,
    start: impl Fn() -> R + Sync,
    add: impl Fn(&mut R, &CellMatrix) + Sync,
) -> Result<Vec<R>> {
    assert_eq!(space.degree(), 1);
    let (dimension, count) = (space.mesh().dimension(), space.cell_nodes());
    let integrand = Integrand::new(space, form, Quadrature::Gauss);
    let ShapeTables { values, slopes, .. } = ShapeTables::new(1, Quadrature::Gauss);
    // Component 0 of a shape function is its value, and the others are its slopes.
    let component = |dimension: usize, point: usize, node: usize, component: usize| {
        let table = |axis| if axis + 1 == component { &slopes } else { &values };
        let factor = |axis: usize| table(axis)[(point >> axis & 1, node >> axis & 1)];
        if component > dimension || node >> dimension > 0 {
            0.0
        } else {
            (0..dimension).map(factor).product()
        }
    };
    let at_point =
        |point| SMatrix::<f64, 8, 4>::from_fn(|node, c| component(dimension, point, node, c));
    let shapes: Vec<_> = (0..count).map(at_point).collect();
    let faces = space.forest().faces(|label| form.has_surface(label));

    space.map_runs(|leaves| {
        let (mut result, mut factory) = (start(), integrand.factory());
        for leaf in leaves {
            let mut entries = SMatrix::<f64, 8, 8>::zeros();
            for (matrix, shapes) in factory.reference_matrices(leaf)?.iter().zip(&shapes) {
                for node in 0..count {
                    let flux: Vector4<f64> = matrix * shapes.row(node).transpose();
                    let column = entries.column(node) + shapes * flux;
                    entries.set_column(node, &column);
                }
            }
            for &face in faces_in(&faces, leaf..leaf + 1) {
                let weights = &mut [0.0; 4][..count / 2];
                factory.face(face, weights)?;
                let nodes = || space.side_nodes(face.side.into()).enumerate();
                for ((i, row), (j, column)) in nodes().flat_map(|a| nodes().map(move |b| (a, b))) {
                    let value = |point, node| component(dimension - 1, point, node, 0);
                    let terms =
                        weights.iter().enumerate().map(|(q, w)| w * value(q, i) * value(q, j));
                    entries[(row, column)] += terms.sum::<f64>();
                }
            }
            for _ in 0..if space.mask(leaf).hangs() { 2 } else { 0 } {
                for column in entries.as_mut_slice().chunks_exact_mut(8) {
                    space.constraints().distribute(space.mask(leaf), column, |entry| entry);
                }
                entries.transpose_mut();
            }
            let mut dofs = [0; 8];
            dofs.iter_mut().zip(space.cell_dofs(leaf)).for_each(|(slot, dof)| *slot = dof);
            add(&mut result, &CellMatrix { leaf, dofs, entries });
        }
        Ok(result)
    })
}
