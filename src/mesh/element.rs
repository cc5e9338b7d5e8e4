//! Gmsh's Lagrange elements: their numbers, and where their nodes lie.

use std::fmt;

use super::{Point, Shape};

/// A shape with a geometric order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElementType {
    shape: Shape,
    order: u8,
    complete: bool,
}

/// Gmsh's numbers for the complete elements from order 1, and the incomplete ones from order 2.
fn gmsh_numbers(shape: Shape) -> [&'static [i32]; 2] {
    match shape {
        Shape::Point => [&[15], &[]],
        Shape::Line => [&[1, 8, 26, 27, 28, 62, 63, 64, 65, 66], &[]],
        Shape::Triangle => {
            [&[2, 9, 21, 23, 25, 42, 43, 44, 45, 46], &[9, 20, 22, 24, 52, 53, 54, 55, 56]]
        }
        Shape::Quadrilateral => {
            [&[3, 10, 36, 37, 38, 47, 48, 49, 50, 51], &[16, 39, 40, 41, 57, 58, 59, 60, 61]]
        }
        Shape::Tetrahedron => {
            [&[4, 11, 29, 30, 31, 71, 72, 73, 74, 75], &[11, 137, 32, 33, 79, 80, 81, 82, 83]]
        }
        Shape::Pyramid => {
            [&[7, 14, 118, 119, 120, 121, 122, 123, 124], &[19, 125, 126, 127, 128, 129, 130, 131]]
        }
        Shape::Prism => {
            [&[6, 13, 90, 91, 106, 107, 108, 109, 110], &[18, 111, 112, 113, 114, 115, 116, 117]]
        }
        Shape::Hexahedron => {
            [&[5, 12, 92, 93, 94, 95, 96, 97, 98], &[17, 99, 100, 101, 102, 103, 104, 105]]
        }
    }
}

impl ElementType {
    /// The element with nodes at its vertices only.
    pub fn linear(shape: Shape) -> Self {
        Self { shape, order: 1, complete: true }
    }

    /// The element with a full lattice of nodes, if Gmsh has it: to order 9 at least.
    pub fn complete(shape: Shape, order: usize) -> Option<Self> {
        Self::from_gmsh(*gmsh_numbers(shape)[0].get(order.checked_sub(1)?)?)
    }

    /// The element with nodes on its edges only, from order 2.
    pub fn incomplete(shape: Shape, order: usize) -> Option<Self> {
        Self::from_gmsh(*gmsh_numbers(shape)[1].get(order.checked_sub(2)?)?)
    }

    /// The element that has `number` in MSH files.
    pub fn from_gmsh(number: i32) -> Option<Self> {
        Shape::ALL.into_iter().find_map(|shape| {
            let [complete, incomplete] =
                gmsh_numbers(shape).map(|numbers| numbers.iter().position(|&n| n == number));
            let order = complete.map(|k| k + 1).or(incomplete.map(|k| k + 2))?;
            Some(Self { shape, order: order as u8, complete: complete.is_some() })
        })
    }

    /// Its number in MSH files.
    pub fn gmsh_number(self) -> i32 {
        let skipped = usize::from(!self.complete);
        gmsh_numbers(self.shape)[skipped][self.order() - 1 - skipped]
    }

    /// Its shape.
    pub fn shape(self) -> Shape {
        self.shape
    }

    /// The degree of its edges.
    pub fn order(self) -> usize {
        self.order.into()
    }

    /// Whether it has all the nodes of its order, and not only those on edges.
    pub fn is_complete(self) -> bool {
        self.complete
    }

    /// The number of its nodes.
    pub fn node_count(self) -> usize {
        let n = self.order() + 1;
        match self.shape {
            shape if !self.complete => shape.vertex_count() + shape.edges().len() * (n - 2),
            Shape::Triangle => n * (n + 1) / 2,
            Shape::Tetrahedron => n * (n + 1) * (n + 2) / 6,
            Shape::Pyramid => n * (n + 1) * (2 * n + 1) / 6,
            Shape::Prism => n * n * (n + 1) / 2,
            shape => n.pow(shape.dimension() as u32),
        }
    }

    /// Its nodes in Gmsh's order, in a reference cell that has vertex 0 at the origin and that
    /// vertex's edges along the axes, each of length 1.
    pub fn reference_nodes(self) -> Vec<Point> {
        let order = f64::from(self.order);
        self.lattice().into_iter().map(|node| node.map(|k| k as f64 / order)).collect()
    }

    /// The reference nodes, times the order.
    pub(super) fn lattice(self) -> Vec<[usize; 3]> {
        let mut nodes = lattice(self.shape, self.order());
        nodes.truncate(self.node_count());
        nodes
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-node {}", self.node_count(), self.shape.name())
    }
}

/// Gmsh lists the vertices, then the nodes inside each edge, each face and the cell. The inside of
/// a face or cell is ordered as an element of lower order.
fn lattice(shape: Shape, order: usize) -> Vec<[usize; 3]> {
    if order == 0 {
        return vec![[0; 3]];
    }
    let vertices = shape.vertices();
    let mut nodes: Vec<_> = vertices.iter().map(|vertex| vertex.map(|k| k * order)).collect();
    let on = |corners: &[usize], [i, j, _]: [usize; 3]| -> [usize; 3] {
        let [origin, first, last] = [0, 1, corners.len() - 1].map(|k| vertices[corners[k]]);
        std::array::from_fn(|a| {
            origin[a] * order + first[a] * i + last[a] * j - origin[a] * (i + j)
        })
    };
    for edge in shape.edges() {
        nodes.extend((1..order).map(|i| on(edge, [i, 0, 0])));
    }
    for face in shape.faces() {
        let polygon = if face.len() == 3 { Shape::Triangle } else { Shape::Quadrilateral };
        nodes.extend(interior(polygon, order).into_iter().map(|node| on(face, node)));
    }
    if shape.dimension() > 1 {
        nodes.extend(interior(shape, order));
    }
    nodes
}

fn interior(shape: Shape, order: usize) -> Vec<[usize; 3]> {
    let inset = match shape {
        Shape::Prism => {
            let heights = order.checked_sub(2).map_or(Vec::new(), |k| lattice(Shape::Line, k));
            let column = |[i, j, _]: [usize; 3]| heights.iter().map(move |h| [i, j, h[0] + 1]);
            return interior(Shape::Triangle, order).into_iter().flat_map(column).collect();
        }
        Shape::Tetrahedron => 4,
        Shape::Triangle | Shape::Pyramid => 3,
        _ => 2,
    };
    let inner = order.checked_sub(inset).map_or(Vec::new(), |order| lattice(shape, order));
    let shift =
        |node: [usize; 3]| std::array::from_fn(|a| node[a] + usize::from(a < shape.dimension()));
    inner.into_iter().map(shift).collect()
}
