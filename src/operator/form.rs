//! What an operator integrates: its coefficients in cells and on faces.

use nalgebra::{Matrix3, Matrix4};

use crate::Result;
use crate::mesh::{CellPoints, Point};

/// One coefficient throughout the cells of a label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coefficient<T> {
    /// Zero: the kernels skip the term.
    Absent,
    /// The same everywhere: the kernels may recompute the geometry instead of reading it.
    Constant(T),
    /// Given by [`Form::evaluate`], and stored per point.
    Varying,
}

/// The terms of a form in the cells of one label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Terms {
    /// Of `grad v . K grad u`, in the file's axes. A constant one is symmetric, and positive definite
    /// along the mesh.
    pub diffusion: Coefficient<Matrix3<f64>>,
    /// Of `u v`.
    pub mass: Coefficient<f64>,
    /// Whether the form is more than those two terms: it pairs values with gradients, or is not
    /// symmetric. The whole matrix of [`Form::evaluate`] is then stored per point.
    pub is_general: bool,
}

/// A bilinear form of values and gradients in the cells, and of values on labelled faces.
pub(crate) trait Form: Sync {
    /// The terms in cells of this label.
    fn terms(&self, label: usize) -> Terms;

    /// Sets, at each of the placed and measured `points` of `leaf`, which has `label`, the matrix that takes `(u, grad u)`
    /// to the factors of `(v, grad v)`.
    fn evaluate(
        &self,
        leaf: usize,
        label: usize,
        points: &CellPoints,
        matrices: &mut [Matrix4<f64>],
    ) -> Result<()>;

    /// Whether faces of this label have a term in `u v`.
    fn has_surface(&self, _face_label: usize) -> bool {
        false
    }

    /// Sets that term's coefficient at each of `positions`.
    fn evaluate_surface(&self, _face_label: usize, _: &[Point], values: &mut [f64]) -> Result<()> {
        values.fill(0.0);
        Ok(())
    }
}

/// The matrix of [`Form::evaluate`] that has only a mass and a diffusion term.
pub(crate) fn point_matrix(mass: f64, diffusion: &Matrix3<f64>) -> Matrix4<f64> {
    let mut matrix = Matrix4::zeros();
    matrix[(0, 0)] = mass;
    matrix.fixed_view_mut::<3, 3>(1, 1).copy_from(diffusion);
    matrix
}
