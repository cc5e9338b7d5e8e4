//! Facts about a mesh, for the people who made it.

use super::{ElementType, Point};

/// What [`Mesh::statistics`](super::Mesh::statistics) finds.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// How many cells of each type the file has.
    pub cell_types: Vec<(ElementType, usize)>,
    /// The length, area or volume of the mesh. That of an axisymmetric one is its section's area.
    pub size: f64,
    /// One for each of [`Mesh::groups`](super::Mesh::groups).
    pub groups: Vec<GroupSize>,
    /// The file's five worst cells, the worst first.
    pub worst: Vec<CellQuality>,
}

/// How large a group is.
#[derive(Clone, Copy, Debug)]
pub struct GroupSize {
    /// The number of its elements that are part of the mesh.
    pub elements: usize,
    /// Their length, area or volume, or the number of points.
    pub size: f64,
}

/// How well one of the file's cells is shaped.
#[derive(Clone, Copy, Debug)]
pub struct CellQuality {
    /// Gmsh's element number.
    pub number: u64,
    /// Its type.
    pub element: ElementType,
    /// The mean of its vertices.
    pub place: Point,
    /// 1 for a regular cell, and 0 for one that is flat somewhere.
    pub quality: f64,
}
