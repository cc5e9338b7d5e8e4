//! Meshes of every cell type to test on, and measures of them that share no code with the library.

use std::collections::{BTreeMap, HashMap};

use fem_solve::basis::{Rule, Table, nodes};
use fem_solve::mesh::{ElementType, Mesh, MeshBuilder, Point, Shape};
use nalgebra::{DMatrix, Vector3};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub type Vector = Vector3<f64>;

pub fn rng(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

pub fn shuffle<T>(items: &mut [T], rng: &mut TestRng) {
    for k in 1..items.len() {
        items.swap(k, rng.next_u32() as usize % (k + 1));
    }
}

/// How the boxes of a lattice are filled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Only(Shape),
    /// Every other column of boxes is halved, into triangles or prisms.
    Halves,
    /// Hexahedra, but the first box is six pyramids.
    HexesAndPyramids,
}

impl Fill {
    pub const ALL: [Self; 9] = [
        Self::Only(Shape::Line),
        Self::Only(Shape::Triangle),
        Self::Only(Shape::Quadrilateral),
        Self::Only(Shape::Tetrahedron),
        Self::Only(Shape::Pyramid),
        Self::Only(Shape::Prism),
        Self::Only(Shape::Hexahedron),
        Self::Halves,
        Self::HexesAndPyramids,
    ];

    pub fn dimension(self) -> usize {
        if let Self::Only(shape) = self { shape.dimension() } else { 3 }
    }

    /// The cells of one box, by its lexicographic corners. Corner 8 is its centre.
    fn cells(self, [i, j, k]: [usize; 3]) -> (Shape, &'static [&'static [usize]]) {
        let shape = match self {
            Self::Only(shape) => shape,
            Self::Halves if (i + j) % 2 == 0 => Shape::Prism,
            Self::HexesAndPyramids if i + j + k == 0 => Shape::Pyramid,
            _ => Shape::Hexahedron,
        };
        #[rustfmt::skip]
        let cells: &[&[usize]] = match shape {
            Shape::Point | Shape::Line => &[&[0, 1]],
            Shape::Triangle => &[&[0, 1, 3], &[0, 3, 2]],
            Shape::Quadrilateral => &[&[0, 1, 3, 2]],
            Shape::Prism => &[&[0, 1, 3, 4, 5, 7], &[0, 3, 2, 4, 7, 6]],
            Shape::Hexahedron => &[&[0, 1, 3, 2, 4, 5, 7, 6]],
            Shape::Tetrahedron => &[
                &[0, 1, 3, 7], &[0, 1, 5, 7], &[0, 2, 3, 7],
                &[0, 2, 6, 7], &[0, 4, 5, 7], &[0, 4, 6, 7],
            ],
            Shape::Pyramid => &[
                &[0, 1, 3, 2, 8], &[4, 5, 7, 6, 8], &[0, 1, 5, 4, 8],
                &[2, 3, 7, 6, 8], &[0, 2, 6, 4, 8], &[1, 3, 7, 5, 8],
            ],
        };
        (shape, cells)
    }
}

/// A mesh as plain lists.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub nodes: Vec<Point>,
    pub elements: Vec<(ElementType, Vec<usize>, Vec<&'static str>)>,
    /// For each axis, the nodes on its high side with their images on the low side.
    pub pairs: Vec<Vec<(usize, usize)>>,
}

impl Sample {
    /// The unit box with `n` boxes along each axis, and its cells in random orientations. They are
    /// in the group `body`, those at x = 0 in `first` too, and the sides at x = 0 are in `x0`.
    pub fn new(fill: Fill, n: usize, order: usize, complete: bool, rng: &mut TestRng) -> Self {
        let (dimension, steps) = (fill.dimension(), 2 * n * order);
        let (mut sample, mut known) = (Self::default(), BTreeMap::new());
        let mut add = |shape: Shape, vertices: &[Vector], groups: Vec<&'static str>| {
            let element = ElementType::incomplete(shape, order).filter(|_| !complete);
            let element = element.or(ElementType::complete(shape, order));
            let element = element.unwrap_or(ElementType::linear(shape));
            let corners = ElementType::linear(shape).reference_nodes();
            let edge = |a: usize| {
                let end = corners.iter().position(|&c| Vector::from(c) == Vector::ith(a, 1.0));
                end.map_or(Vector::zeros(), |end| vertices[end] - vertices[0])
            };
            let node = |[u, v, w]: Point| {
                let point = vertices[0] + edge(0) * u + edge(1) * v + edge(2) * w;
                let key = Point::from(point).map(|x| (x * 2.0 * order as f64).round() as usize);
                *known.entry(key).or_insert_with(|| {
                    sample.nodes.push(key.map(|k| k as f64 / steps as f64));
                    sample.nodes.len() - 1
                })
            };
            let nodes = element.reference_nodes().into_iter().map(node).collect();
            sample.elements.push((element, nodes, groups));
        };
        for at in (0..n.pow(dimension as u32)).map(|k| [k % n, k / n % n, k / n / n]) {
            let offset = |c: usize, a: usize| if c == 8 { 0.5 } else { (c >> a & 1) as f64 };
            let corner = |&c: &usize| Vector::from_fn(|a, _| at[a] as f64 + offset(c, a));
            let (shape, cells) = fill.cells(at);
            for cell in cells {
                let vertices: Vec<_> = turned(shape, cell, rng).iter().map(corner).collect();
                add(
                    shape,
                    &vertices,
                    if at[0] == 0 { vec!["body", "first"] } else { vec!["body"] },
                );
                let mut side: Vec<_> = cell.iter().map(corner).filter(|v| v.x == 0.0).collect();
                if side.len() == 4 && side[0] + side[2] != side[1] + side[3] {
                    side.swap(2, 3);
                }
                let shapes = [Shape::Point, Shape::Line, Shape::Triangle, Shape::Quadrilateral];
                if side.len() >= dimension {
                    add(shapes[side.len() - 1], &side, vec!["x0"]);
                }
            }
        }
        for axis in 0..dimension {
            let image = |(&(mut key), &node): (&[usize; 3], &usize)| {
                key[axis] = key[axis].checked_sub(steps)?;
                Some((node, *known.get(&key)?))
            };
            sample.pairs.push(known.iter().filter_map(image).collect());
        }
        sample
    }

    pub fn mapped(mut self, map: impl Fn(Point) -> Point) -> Self {
        self.nodes.iter_mut().for_each(|node| *node = map(*node));
        self
    }

    pub fn builder(&self) -> MeshBuilder {
        let mut builder = Mesh::builder("sample");
        for &node in &self.nodes {
            builder.node(node);
        }
        for (element, nodes, groups) in &self.elements {
            builder.element(*element, nodes, groups);
        }
        for pairs in &self.pairs {
            builder.periodic(pairs.iter().copied());
        }
        builder
    }
}

/// The same cell under a random one of its symmetries, mirrors included.
fn turned(shape: Shape, cell: &[usize], rng: &mut TestRng) -> Vec<usize> {
    let generators: &[&[usize]] = match shape {
        Shape::Point | Shape::Line => &[&[1, 0]],
        Shape::Triangle => &[&[1, 2, 0], &[0, 2, 1]],
        Shape::Quadrilateral => &[&[1, 2, 3, 0], &[0, 3, 2, 1]],
        Shape::Tetrahedron => &[&[1, 2, 3, 0], &[0, 2, 1, 3]],
        Shape::Pyramid => &[&[1, 2, 3, 0, 4], &[0, 3, 2, 1, 4]],
        Shape::Prism => &[&[1, 2, 0, 4, 5, 3], &[0, 2, 1, 3, 5, 4], &[3, 4, 5, 0, 1, 2]],
        Shape::Hexahedron => {
            &[&[1, 2, 3, 0, 5, 6, 7, 4], &[0, 4, 5, 1, 3, 7, 6, 2], &[4, 5, 6, 7, 0, 1, 2, 3]]
        }
    };
    (0..20 + rng.next_u32() % 2).fold(cell.to_vec(), |cell, _| {
        generators[rng.next_u32() as usize % generators.len()].iter().map(|&k| cell[k]).collect()
    })
}

/// Where `cell` has the reference point `at`.
pub fn position(mesh: &Mesh, cell: usize, at: Point) -> Vector {
    let dimension = mesh.dimension();
    let interpolate = |order: usize, values: &[Point]| -> Vector {
        let (table, n) = (Table::values(nodes(order), &at), order + 1);
        let weight =
            |k: usize| (0..dimension).map(|a| table[(a, k / n.pow(a as u32) % n)]).product::<f64>();
        (0..n.pow(dimension as u32)).map(|k| Vector::from(values[k]) * weight(k)).sum()
    };
    let bend = mesh.curvature(cell).map(|c| interpolate(c.order, c.offsets));
    interpolate(1, &mesh.corners(cell)) + bend.unwrap_or_default()
}

/// The sum of the cells' signed sizes, relative to the mesh's axes.
pub fn volume(mesh: &Mesh) -> f64 {
    let (d, axes) = (mesh.dimension(), mesh.axes().map(Vector::from));
    let of_cell = |cell: usize| {
        let order = mesh.curvature(cell).map_or(1, |curvature| curvature.order);
        let digits = |k: usize, n: usize| [k % n, k / n % n, k / n / n];
        let (line, rule) = (nodes(order), Rule::gauss((d * order).div_ceil(2) + 1));
        let lattice = (0..line.len().pow(d as u32)).map(|k| digits(k, line.len()));
        let (corners, curvature) = (mesh.corners(cell).map(Vector::from), mesh.curvature(cell));
        let point = |(k, at): (usize, [usize; 3])| {
            let along =
                |c: usize, a: usize| if c >> a & 1 == 1 { line[at[a]] } else { 1.0 - line[at[a]] };
            let step = |c| (corners[c] - corners[0]) * (0..d).map(|a| along(c, a)).product::<f64>();
            let offset = curvature.map_or([0.0; 3], |curvature| curvature.offsets[k]);
            (0..1 << d).map(step).sum::<Vector>() + Vector::from(offset)
        };
        let points: Vec<_> = lattice.enumerate().map(point).collect();
        let (values, slopes) =
            (Table::values(line, &rule.points), Table::slopes(line, &rule.points));
        let derivative = |k: usize| {
            let mut field = points.iter().map(|point| point.dot(&axes[k % d])).collect();
            let tables: Vec<_> =
                (0..d).map(|a| if a == k / d { &slopes } else { &values }).collect();
            fem_solve::basis::contract(tables.iter().copied(), &mut field, &mut Vec::new());
            field
        };
        let derivatives: Vec<Vec<f64>> = (0..d * d).map(derivative).collect();
        let at_point = |q: usize| {
            let weight: f64 =
                digits(q, rule.points.len())[..d].iter().map(|&k| rule.weights[k]).product();
            weight * DMatrix::from_fn(d, d, |i, j| derivatives[i + d * j][q]).determinant()
        };
        (0..derivatives[0].len()).map(at_point).sum::<f64>()
    };
    (0..mesh.cell_count()).map(of_cell).sum()
}

/// Asserts that all cells of an entity put a lopsided point of its frame in the same place, up to
/// `period`, and that every entity is used. Returns the Euler characteristic.
pub fn assert_conforming(mesh: &Mesh, period: Option<f64>) -> i64 {
    let mut seen = HashMap::new();
    for cell in 0..mesh.cell_count() {
        for (slot, (&entity, &met)) in
            mesh.entities(cell).iter().zip(mesh.orientations(cell)).enumerate()
        {
            let digits = [slot % 3, slot / 3 % 3, slot / 9];
            let spanned: Vec<_> = (0..3).filter(|&a| digits[a] == 1).collect();
            let own = if met & 4 == 0 { [0.2, 0.35, 0.4] } else { [0.35, 0.2, 0.4] };
            let mut at = digits.map(|t| t as f64 / 2.0);
            for (k, &axis) in spanned.iter().enumerate() {
                at[axis] = if k < 2 && met >> k & 1 == 1 { 1.0 - own[k] } else { own[k] };
            }
            let point = position(mesh, cell, at);
            let (first, dimension) = *seen.entry(entity).or_insert((point, spanned.len()));
            let gap = (point - first).map(|x| period.map_or(x, |p| x - p * (x / p).round()));
            assert!(gap.norm() < 1e-9, "slot {slot} of cell {cell} is off by {gap:?}");
            assert_eq!(dimension, spanned.len());
        }
    }
    assert_eq!(seen.len(), mesh.entity_count());
    assert!(seen.keys().all(|&entity| (entity as usize) < mesh.entity_count()));
    seen.values().map(|(_, dimension)| if dimension % 2 == 0 { 1 } else { -1 }).sum()
}
