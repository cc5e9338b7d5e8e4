//! Conforming meshes of lines, quadrilaterals or hexahedra, made from any Gmsh mesh.
//!
//! Three kinds of cell appear on the way. A *file cell* is an element of the mesh's highest
//! dimension, as it was saved. A *piece* is a file cell turned the right way out or, in a body that
//! has pyramids, one of its tetrahedra. Topology is found on pieces. A *cell* is a piece that is
//! already a tensor product, or the part of a piece around one of its vertices. Only cells are seen
//! outside this module.

mod assemble;
mod builder;
mod cell_map;
mod collapsed;
mod contact;
mod element;
mod faces;
mod forest;
mod geometry;
mod gmsh;
mod groups;
mod hilbert;
mod interpolation;
mod locate;
mod offsets;
mod patch;
mod pattern;
mod periodic;
mod pieces;
mod placement;
mod shape;
mod statistics;
mod straight;
mod topology;
mod validity;

use std::path::Path;
use std::time::Duration;

pub use builder::MeshBuilder;
pub use element::ElementType;
pub use forest::Forest;
pub use geometry::{CellKind, Curvature};
pub use groups::{CellLabel, Face, FaceLabel, Group};
pub use shape::Shape;
pub use statistics::{CellQuality, GroupSize, Statistics};

pub(crate) use cell_map::{CellPoints, Vec3, invert};
pub(crate) use forest::{Cell, Seams, Stitch, faces_in, slots};
pub(crate) use locate::Location;
pub(crate) use straight::StraightMaps;

use crate::Result;

/// The name of the whole outer boundary.
pub const ALL: &str = "all";

/// A position in the file's axes.
pub type Point = [f64; 3];

type Vector = nalgebra::Vector3<f64>;

/// Why a mesh is refused. The mesh's name is put before it.
type Refusal = String;

/// How a mesh file is to be understood.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// Multiplies all coordinates.
    pub scale: f64,
    /// Joins the sides that the mesh declares periodic.
    pub periodic: bool,
    /// Takes a 2D mesh as the section of a body of revolution, with x the radius and y the axis.
    pub axisymmetric: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { scale: 1.0, periodic: false, axisymmetric: false }
    }
}

/// A valid, conforming mesh of positively oriented tensor cells, sorted along a Hilbert curve.
pub struct Mesh {
    name: String,
    dimension: usize,
    axisymmetric: bool,
    axes: [Point; 3],
    bounding_box: [Point; 2],
    warnings: Vec<String>,
    file_cells: Vec<FileCell>,
    geometry: geometry::Geometry,
    /// The entity of each of the file's vertices.
    vertex_entities: Vec<u32>,
    entity_count: usize,
    entities: Vec<u32>,
    orientations: Vec<u8>,
    body_count: usize,
    labels: groups::Labels,
    build_time: Duration,
}

/// What is kept of an element of the mesh's own dimension.
#[derive(Clone, Copy)]
struct FileCell {
    number: u64,
    /// In Gmsh's order; as many as its shape has.
    vertices: [u32; 8],
    label: u32,
    body: u32,
    /// A lower bound of the least Jacobian determinant over the greatest.
    evenness: f32,
    element: ElementType,
    mirrored: bool,
    /// Whether its higher-order nodes lie off the map of its vertices.
    bent: bool,
}

impl FileCell {
    fn vertices(&self) -> &[u32] {
        &self.vertices[..self.element.shape().vertex_count()]
    }

    /// The positions of its vertices; the rest are zero.
    #[inline]
    fn positions(&self, points: &[Point]) -> [Vector; 8] {
        let mut positions = [Vector::zeros(); 8];
        for (position, &vertex) in positions.iter_mut().zip(self.vertices()) {
            *position = points[vertex as usize].into();
        }
        positions
    }

    /// Whether it is a triangle or a tetrahedron with straight edges.
    fn is_straight_simplex(&self) -> bool {
        let shape = self.element.shape();
        shape.is_simplex() && !shape.is_tensor() && !self.bent
    }

    /// The mean of its vertices.
    fn centre(&self, points: &[Point]) -> Vector {
        self.positions(points).iter().sum::<Vector>() / self.vertices().len() as f64
    }
}

impl Mesh {
    /// Reads a Gmsh file: MSH 2.2, 4.1 or 4.2, as text or binary.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        gmsh::read(path.as_ref(), options)?.build(options)
    }

    /// Starts a mesh in memory. Messages about it begin with `name`.
    pub fn builder(name: impl Into<String>) -> MeshBuilder {
        MeshBuilder::new(name.into())
    }

    /// The image under `map` of the unit line, square or cube, with `cells[a]` cells of geometric
    /// `order` along axis `a`. Its sides are the groups `x0`, `x1`, `y0` and so on.
    pub fn lattice(cells: &[usize], order: usize, map: impl Fn(Point) -> Point) -> Result<Self> {
        MeshBuilder::lattice(cells, order, map)?.build(&ReadOptions::default())
    }

    /// The path that the mesh was read from, or the name that it was built under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How long it took to check and cut the cells and to find their topology, once they were read.
    pub fn build_time(&self) -> Duration {
        self.build_time
    }

    /// 1, 2 or 3.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of tensor cells, after cutting.
    pub fn cell_count(&self) -> usize {
        self.geometry.cells.len()
    }

    /// Whether the mesh is the section of a body of revolution about the y axis.
    pub fn is_axisymmetric(&self) -> bool {
        self.axisymmetric
    }

    /// What looks wrong with the mesh, though it can be solved on.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The least and the greatest coordinates of the cells' nodes.
    pub fn bounding_box(&self) -> [Point; 2] {
        self.bounding_box
    }

    /// Orthonormal axes, of which the first [`dimension`](Self::dimension) span the mesh's line or
    /// plane. Cells are positively oriented relative to them. They are exactly the file's own axes
    /// in 3D, for a plane of constant z and for a line along x.
    pub fn axes(&self) -> [Point; 3] {
        self.axes
    }

    /// The number that Gmsh gave to the element that `cell` is, or was cut from.
    pub fn element_number(&self, cell: usize) -> u64 {
        self.file_cell(cell).number
    }

    /// The number of vertices, edges, faces and cell interiors, after periodic joining.
    pub fn entity_count(&self) -> usize {
        self.entity_count
    }

    /// The 3^d entities of `cell`. Slot `t0 + 3 t1 + 9 t2` holds the one that lies at the low end
    /// of axis `a` if `t_a` is 0, spans the axis if 1, and lies at its high end if 2. In a periodic
    /// mesh an entity may recur.
    pub fn entities(&self, cell: usize) -> &[u32] {
        let slots = 3usize.pow(self.dimension as u32);
        &self.entities[cell * slots..][..slots]
    }

    /// How `cell` meets the frame of each of its [`entities`](Self::entities), on which all their
    /// cells agree.
    ///
    /// Let `a < b` be the cell's axes that the entity spans. Bit 0 is set if `a` runs against the
    /// entity's matching axis, bit 1 if `b` does, and bit 2 if the entity's first axis matches `b`.
    /// Vertices and the cell's interior have 0.
    pub fn orientations(&self, cell: usize) -> &[u8] {
        let slots = 3usize.pow(self.dimension as u32);
        &self.orientations[cell * slots..][..slots]
    }

    /// The number of sets of cells that are connected through shared or joined vertices.
    pub fn body_count(&self) -> usize {
        self.body_count
    }

    /// The body that `cell` belongs to.
    pub fn body(&self, cell: usize) -> usize {
        self.file_cell(cell).body as usize
    }

    /// Whether any of the file's cells were cut.
    pub fn is_cut(&self) -> bool {
        self.cell_count() > self.file_cells.len()
    }

    /// The vertex entities of the file's cell around `cell`, each with the value of its linear or
    /// multilinear function at `corner`. Those whose value is zero are left out.
    pub fn corner_parents(&self, cell: usize, corner: usize) -> impl Iterator<Item = (u32, f64)> {
        let vertices = &self.file_cell(cell).vertices;
        let weights = self.geometry.child(cell).weights[corner].0.iter();
        weights.map(|&(vertex, weight)| (self.vertex_entities[vertices[vertex] as usize], weight))
    }

    fn file_cell(&self, cell: usize) -> &FileCell {
        &self.file_cells[self.geometry.cells[cell].parent as usize]
    }
}

/// A position as messages give it.
fn place(point: impl Into<Point>) -> String {
    let point: Point = point.into();
    let size = point.iter().fold(0.0, |size, x| x.abs().max(size));
    let [x, y, z] = point.map(|x| {
        let rounded = if x.abs() < 1e-12 * size { 0.0 } else { x };
        let rounded: f64 = format!("{rounded:.8e}").parse().unwrap_or(x);
        format!("{rounded:?}").trim_end_matches(".0").to_owned()
    });
    format!("({x}, {y}, {z})")
}
