//! The reference cells, with their vertices, edges and faces in Gmsh's order.

/// The shape of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// A single node.
    Point,
    /// Two vertices.
    Line,
    /// Three vertices.
    Triangle,
    /// Four vertices, in order around it.
    Quadrilateral,
    /// Four vertices.
    Tetrahedron,
    /// A quadrilateral base, then the apex.
    Pyramid,
    /// A triangle, then the one above it.
    Prism,
    /// A quadrilateral, then the one above it.
    Hexahedron,
}

/// Vertices of a shape, by their place in it.
pub(super) type Corners = &'static [usize];

/// The vertex of a line, quadrilateral or hexahedron at each lexicographic corner, and the reverse.
pub(super) const LEXICOGRAPHIC: [usize; 8] = [0, 1, 3, 2, 4, 5, 7, 6];

impl Shape {
    pub(super) const ALL: [Self; 8] = [
        Self::Point,
        Self::Line,
        Self::Triangle,
        Self::Quadrilateral,
        Self::Tetrahedron,
        Self::Pyramid,
        Self::Prism,
        Self::Hexahedron,
    ];

    /// The point, line, quadrilateral or hexahedron.
    pub fn tensor(dimension: usize) -> Self {
        [Self::Point, Self::Line, Self::Quadrilateral, Self::Hexahedron][dimension]
    }

    /// 0 to 3.
    pub fn dimension(self) -> usize {
        [0, 1, 2, 2, 3, 3, 3, 3][self as usize]
    }

    /// The number of vertices.
    pub fn vertex_count(self) -> usize {
        [1, 2, 3, 4, 4, 5, 6, 8][self as usize]
    }

    /// The name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Line => "line",
            Self::Triangle => "triangle",
            Self::Quadrilateral => "quadrilateral",
            Self::Tetrahedron => "tetrahedron",
            Self::Pyramid => "pyramid",
            Self::Prism => "prism",
            Self::Hexahedron => "hexahedron",
        }
    }

    pub(super) fn is_tensor(self) -> bool {
        self == Self::tensor(self.dimension())
    }

    pub(super) fn is_simplex(self) -> bool {
        self.vertex_count() == self.dimension() + 1
    }

    /// The vertices' reference coordinates. The pyramid's apex stands over its first vertex, which
    /// puts all its nodes on a lattice.
    pub(super) fn vertices(self) -> &'static [[usize; 3]] {
        const CUBE: [[usize; 3]; 8] = [
            [0, 0, 0],
            [1, 0, 0],
            [1, 1, 0],
            [0, 1, 0],
            [0, 0, 1],
            [1, 0, 1],
            [1, 1, 1],
            [0, 1, 1],
        ];
        match self {
            Self::Triangle => &[[0, 0, 0], [1, 0, 0], [0, 1, 0]],
            Self::Tetrahedron => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
            Self::Prism => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]],
            _ => &CUBE[..self.vertex_count()],
        }
    }

    /// The edges, in the order and direction in which Gmsh lists their nodes.
    #[rustfmt::skip]
    pub(super) fn edges(self) -> &'static [Corners] {
        match self {
            Self::Point => &[],
            Self::Line => &[&[0, 1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrilateral => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]],
            Self::Tetrahedron => &[&[0, 1], &[1, 2], &[2, 0], &[3, 0], &[3, 2], &[3, 1]],
            Self::Pyramid => &[
                &[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 4], &[2, 3], &[2, 4], &[3, 4],
            ],
            Self::Prism => &[
                &[0, 1], &[0, 2], &[0, 3], &[1, 2], &[1, 4], &[2, 5], &[3, 4], &[3, 5], &[4, 5],
            ],
            Self::Hexahedron => &[
                &[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 5], &[2, 3],
                &[2, 6], &[3, 7], &[4, 5], &[4, 7], &[5, 6], &[6, 7],
            ],
        }
    }

    /// The faces of a solid, anticlockwise from outside, as Gmsh lists their nodes.
    #[rustfmt::skip]
    pub(super) fn faces(self) -> &'static [Corners] {
        match self {
            Self::Tetrahedron => &[&[0, 2, 1], &[0, 1, 3], &[0, 3, 2], &[3, 1, 2]],
            Self::Pyramid => &[&[0, 1, 4], &[3, 0, 4], &[1, 2, 4], &[2, 3, 4], &[0, 3, 2, 1]],
            Self::Prism => &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 4, 3], &[0, 3, 5, 2], &[1, 2, 5, 4]],
            Self::Hexahedron => &[
                &[0, 3, 2, 1], &[0, 1, 5, 4], &[0, 4, 7, 3],
                &[1, 2, 6, 5], &[2, 3, 7, 6], &[4, 5, 6, 7],
            ],
            _ => &[],
        }
    }

    /// The ends of a line, the edges of a polygon or the faces of a solid.
    pub(super) fn sides(self) -> &'static [Corners] {
        match self.dimension() {
            1 => &[&[0], &[1]],
            2 => self.edges(),
            _ => self.faces(),
        }
    }

    /// An order of the vertices that turns the shape inside out.
    pub(super) fn mirror(self) -> Corners {
        match self {
            Self::Point => &[0],
            Self::Line => &[1, 0],
            Self::Triangle => &[0, 2, 1],
            Self::Quadrilateral => &[0, 3, 2, 1],
            Self::Tetrahedron => &[0, 2, 1, 3],
            Self::Pyramid => &[0, 3, 2, 1, 4],
            Self::Prism => &[0, 2, 1, 3, 5, 4],
            Self::Hexahedron => &[0, 3, 2, 1, 4, 7, 6, 5],
        }
    }

    /// The vertices that share an edge with `vertex`.
    pub(super) fn neighbours(self, vertex: usize) -> impl Iterator<Item = usize> {
        let edges = self.edges().iter().filter(move |edge| edge.contains(&vertex));
        edges.map(move |edge| edge[0] + edge[1] - vertex)
    }

    /// Maps the unit cube onto the shape by collapsing faces. Also gives the Jacobian determinant.
    pub(super) fn collapse(self, [u, v, w]: super::Point) -> (super::Point, f64) {
        match self {
            Self::Triangle | Self::Prism => ([u * (1.0 - v), v, w], 1.0 - v),
            Self::Tetrahedron => {
                ([u * (1.0 - v) * (1.0 - w), v * (1.0 - w), w], (1.0 - v) * (1.0 - w).powi(2))
            }
            Self::Pyramid => ([u * (1.0 - w), v * (1.0 - w), w], (1.0 - w).powi(2)),
            _ => ([u, v, w], 1.0),
        }
    }
}
