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

/// Gmsh's complete elements from order 1, and its incomplete ones from order 2.
#[rustfmt::skip]
fn catalogue(shape: Shape) -> [&'static [mshio::ElementType]; 2] {
    use mshio::ElementType::*;
    match shape {
        Shape::Point => [&[Pnt], &[]],
        Shape::Line => [&[Lin2, Lin3, Lin4, Lin5, Lin6, Lin7, Lin8, Lin9, Lin10, Lin11], &[]],
        Shape::Triangle => [
            &[Tri3, Tri6, Tri10, Tri15, Tri21, Tri28, Tri36, Tri45, Tri55, Tri66],
            &[Tri6, Tri9, Tri12, Tri15i, Tri18, Tri21i, Tri24, Tri27, Tri30],
        ],
        Shape::Quadrilateral => [
            &[Qua4, Qua9, Qua16, Qua25, Qua36, Qua49, Qua64, Qua81, Qua100, Qua121],
            &[Qua8, Qua12, Qua16i, Qua20, Qua24, Qua28, Qua32, Qua36i, Qua40],
        ],
        Shape::Tetrahedron => [
            &[Tet4, Tet10, Tet20, Tet35, Tet56, Tet84, Tet120, Tet165, Tet220, Tet286],
            &[Tet10, Tet16, Tet22, Tet28, Tet34, Tet40, Tet46, Tet52, Tet58],
        ],
        Shape::Pyramid => [
            &[Pyr5, Pyr14, Pyr30, Pyr55, Pyr91, Pyr140, Pyr204, Pyr285, Pyr385],
            &[Pyr13, Pyr21, Pyr29, Pyr37, Pyr45, Pyr53, Pyr61, Pyr69],
        ],
        Shape::Prism => [
            &[Pri6, Pri18, Pri40, Pri75, Pri126, Pri196, Pri288, Pri405, Pri550],
            &[Pri15, Pri24, Pri33, Pri42, Pri51, Pri60, Pri69, Pri78],
        ],
        Shape::Hexahedron => [
            &[Hex8, Hex27, Hex64, Hex125, Hex216, Hex343, Hex512, Hex729, Hex1000],
            &[Hex20, Hex32, Hex44, Hex56, Hex68, Hex80, Hex92, Hex104],
        ],
    }
}

impl ElementType {
    /// The element with nodes at its vertices only.
    pub fn linear(shape: Shape) -> Self {
        Self { shape, order: 1, complete: true }
    }

    /// The element with a full lattice of nodes, if Gmsh has it: to order 9 at least.
    pub fn complete(shape: Shape, order: usize) -> Option<Self> {
        Self::from_gmsh(*catalogue(shape)[0].get(order.checked_sub(1)?)? as i32)
    }

    /// The element with nodes on its edges only, from order 2.
    pub fn incomplete(shape: Shape, order: usize) -> Option<Self> {
        Self::from_gmsh(*catalogue(shape)[1].get(order.checked_sub(2)?)? as i32)
    }

    /// The element that has `number` in MSH files.
    pub fn from_gmsh(number: i32) -> Option<Self> {
        Shape::ALL.into_iter().find_map(|shape| {
            let [complete, incomplete] =
                catalogue(shape).map(|types| types.iter().position(|&t| t as i32 == number));
            let order = complete.map(|k| k + 1).or(incomplete.map(|k| k + 2))?;
            Some(Self { shape, order: order as u8, complete: complete.is_some() })
        })
    }

    /// Its number in MSH files.
    pub fn gmsh_number(self) -> i32 {
        let skipped = usize::from(!self.complete);
        catalogue(self.shape)[skipped][self.order() - 1 - skipped] as i32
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
