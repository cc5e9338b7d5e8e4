//! The multilinear part of a forest cell's map: that through the corners of its root.

use super::{Cell, Mesh, Vec3};

/// Gives that part for one cell after another. It keeps the last root, which most cells share with
/// the one before.
#[derive(Clone)]
pub(crate) struct StraightMaps<'a> {
    mesh: &'a Mesh,
    root: Option<u32>,
    corners: [Vec3; 8],
}

impl<'a> StraightMaps<'a> {
    /// For the cells of any forest on `mesh`.
    pub fn new(mesh: &'a Mesh) -> Self {
        Self { mesh, root: None, corners: Default::default() }
    }

    /// The [corners](Mesh::corners) of the root of `cell`.
    pub fn root_corners(&mut self, cell: Cell) -> &[Vec3; 8] {
        if self.root.replace(cell.root) != Some(cell.root) {
            self.corners = self.mesh.corners(cell.root as usize).map(Vec3::from);
        }
        &self.corners
    }

    /// The monomial coefficients of the map of `cell`, about the cell's centre.
    ///
    /// Entry `k` multiplies the product of `x_a - 1/2` over the bits `a` of `k`. Entry 0 is zero, so
    /// that nothing depends on the distance from the origin.
    pub fn monomials(&mut self, cell: Cell) -> [Vec3; 8] {
        let (dimension, corners) = (self.mesh.dimension(), self.root_corners(cell));
        let mut terms = corners.map(|corner| corner - corners[0]);
        restrict::<0>(&mut terms, cell);
        if dimension > 1 {
            restrict::<1>(&mut terms, cell);
        }
        if dimension > 2 {
            restrict::<2>(&mut terms, cell);
        }
        terms[0] = Vec3::zeros();
        terms[1 << dimension..].fill(Vec3::zeros());
        // Unit normals stand in for the axes that a line or a quadrilateral lacks, so that one
        // three-dimensional formula serves all.
        let axes = self.mesh.axes().map(Vec3::from);
        match dimension {
            1 => (terms[2], terms[4]) = (axes[1], axes[0].cross(&axes[1])),
            2 => terms[4] = axes[0].cross(&axes[1]),
            _ => {}
        }
        terms
    }
}

/// Takes `terms` from the values at the root's two ends of `AXIS` to the middle and slope in `cell`.
#[inline(always)]
fn restrict<const AXIS: usize>(terms: &mut [Vec3; 8], cell: Cell) {
    let (centre, size) = (cell.in_root(AXIS, 0.5), cell.size());
    for low in 0..8 {
        if low >> AXIS & 1 == 0 {
            let slope = terms[low | 1 << AXIS] - terms[low];
            terms[low] += centre * slope;
            terms[low | 1 << AXIS] = size * slope;
        }
    }
}
