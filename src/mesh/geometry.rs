//! The map of each tensor cell.

use super::{Mesh, Point};

/// How much it takes to describe a cell's map, to 1e-10 of its size and the round-off of its
/// coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellKind {
    /// Affine, with edges at right angles.
    Orthogonal,
    /// A parallelogram or parallelepiped.
    Affine,
    /// Straight edges.
    Multilinear,
    /// Anything else.
    Curved,
}

/// What a curved cell's map adds to the multilinear map of its corners.
#[derive(Clone, Copy, Debug)]
pub struct Curvature<'a> {
    /// The degree in each direction.
    pub order: usize,
    /// The values at the tensor product of [`basis::nodes(order)`](crate::basis::nodes), first axis
    /// fastest.
    pub offsets: &'a [Point],
}

pub(super) struct Child {
    pub weights: [Vec<(usize, f64)>; 8],
}
pub(super) struct Cell {
    pub parent: u32,
}
pub(super) struct Geometry {
    pub cells: Vec<Cell>,
}
impl Geometry {
    pub fn child(&self, _cell: usize) -> &Child {
        unimplemented!()
    }
}

impl Mesh {
    /// The first 2^d are `cell`'s corners.
    pub fn corners(&self, _cell: usize) -> [Point; 8] {
        unimplemented!()
    }
    /// How much it takes to describe `cell`'s map.
    pub fn kind(&self, _cell: usize) -> CellKind {
        unimplemented!()
    }
    /// What a curved cell adds to the multilinear map of its corners.
    pub fn curvature(&self, _cell: usize) -> Option<Curvature<'_>> {
        unimplemented!()
    }
    /// Whether `cell`'s Jacobian determinant falls below 1% of its greatest value.
    pub fn is_nearly_flat(&self, _cell: usize) -> bool {
        unimplemented!()
    }
    /// Whether straight cells stand for a boundary that looks curved.
    pub fn has_flat_stand_ins(&self) -> bool {
        unimplemented!()
    }
    /// Facts about the file's cells and groups.
    pub fn statistics(&self) -> super::Statistics {
        unimplemented!()
    }
}
