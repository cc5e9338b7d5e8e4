//! The shape functions of Gmsh's elements, which give the maps of the file's cells.

use nalgebra::DMatrix;

use super::{ElementType, Point, Shape, Vector};
use crate::basis::{self, Table};

/// A sparse combination of a cell's vertices, with weights that sum to 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Weights(pub Vec<(usize, f64)>);

impl Weights {
    /// The vertex functions of `shape` that do not vanish at `point`.
    pub fn at(shape: Shape, point: Point) -> Self {
        let values = vertex_functions(shape, point).into_iter().enumerate();
        Self(values.filter(|(_, value)| value.abs() > ROUND_OFF).collect())
    }

    /// Works from one of its own vertices, so that a coordinate they all share is kept exactly.
    #[inline]
    pub fn apply(&self, vertices: &[Vector; 8]) -> Vector {
        let anchor = vertices[self.0[0].0];
        let steps = self.0[1..].iter().map(|&(k, weight)| (vertices[k] - anchor) * weight);
        anchor + steps.sum::<Vector>()
    }
}

/// A shape function below this is zero.
const ROUND_OFF: f64 = 1e-13;

/// The tensor product of the Gauss-Lobatto nodes of `order`, first axis fastest.
pub(super) fn tensor_nodes(dimension: usize, order: usize) -> Vec<Point> {
    tensor_product(dimension, basis::nodes(order))
}

/// All points of `dimension` whose coordinates are in `line`, first axis fastest.
pub(super) fn tensor_product(dimension: usize, line: &[f64]) -> Vec<Point> {
    let n = line.len();
    let coordinate = |k: usize, a| if a < dimension { line[k / n.pow(a as u32) % n] } else { 0.0 };
    (0..n.pow(dimension as u32)).map(|k| std::array::from_fn(|a| coordinate(k, a))).collect()
}

/// The multilinear function of a lexicographic corner of the unit cube.
pub(super) fn corner_function(corner: usize, point: Point) -> f64 {
    (0..3).map(|a| if corner >> a & 1 == 1 { point[a] } else { 1.0 - point[a] }).product()
}

/// The rows of `table` times `values`.
pub(super) fn combine(table: &Table, values: &[Vector]) -> impl Iterator<Item = Vector> {
    let rows = table.entries().chunks_exact(table.columns());
    rows.map(move |row| row.iter().zip(values).map(|(&weight, value)| value * weight).sum())
}

impl ElementType {
    /// The value of each node's shape function (a column) at each reference point (a row).
    pub(super) fn values(self, points: &[Point]) -> Table {
        let lattice = self.lattice();
        let modes = |points: &[Point]| {
            let rows = points.iter().flat_map(|&point| self.modes(&lattice, point));
            DMatrix::from_row_iterator(points.len(), lattice.len(), rows)
        };
        let mut values = modes(points);
        if !self.is_complete() || self.shape() == Shape::Pyramid {
            let at_nodes = modes(&self.reference_nodes()).transpose().lu();
            let solved = at_nodes.solve(&values.transpose());
            values = solved.expect("the nodes of an element determine its map").transpose();
        }
        let clean = |value: f64| if value.abs() < ROUND_OFF { 0.0 } else { value };
        Table::from_fn(points.len(), lattice.len(), |i, j| clean(values[(i, j)]))
    }

    /// A basis of the element's maps. For products of simplices it is the nodal one.
    fn modes(self, lattice: &[[usize; 3]], point: Point) -> Vec<f64> {
        let (shape, order) = (self.shape(), self.order());
        if !self.is_complete() {
            return edge_modes(shape, order, point);
        }
        let mode = if shape == Shape::Pyramid { pyramid_mode } else { simplex_product };
        lattice.iter().map(|&node| mode(shape, order, node, point)).collect()
    }
}

/// The Lagrange polynomial of a lattice node, on a shape that is a product of simplices.
fn simplex_product(shape: Shape, order: usize, node: [usize; 3], point: Point) -> f64 {
    let factors: &[&[usize]] = match shape {
        Shape::Triangle | Shape::Tetrahedron => &[&[0, 1, 2]],
        Shape::Prism => &[&[0, 1], &[2]],
        _ => &[&[0], &[1], &[2]],
    };
    // It vanishes on each lattice plane between the node and a face.
    let planes = |count: usize, barycentric: f64| -> f64 {
        (0..count).map(|k| (order as f64 * barycentric - k as f64) / (k + 1) as f64).product()
    };
    let simplex = |axes: &&[usize]| {
        let rest = order - axes.iter().map(|&a| node[a]).sum::<usize>();
        let last = planes(rest, 1.0 - axes.iter().map(|&a| point[a]).sum::<f64>());
        last * axes.iter().map(|&a| planes(node[a], point[a])).product::<f64>()
    };
    factors.iter().map(simplex).product()
}

/// One of the rational functions of Bergot, Cohen and Duruflé, which are polynomials on each face.
fn pyramid_mode(_: Shape, _: usize, [i, j, k]: [usize; 3], [x, y, z]: Point) -> f64 {
    let width = 1.0 - z;
    let across = |x: f64| if width > ROUND_OFF { x / width } else { 0.0 };
    let chebyshev =
        |degree, t: f64| (degree as f64 * (2.0 * t - 1.0).clamp(-1.0, 1.0).acos()).cos();
    chebyshev(i, across(x))
        * chebyshev(j, across(y))
        * width.powi(i.max(j) as i32)
        * chebyshev(k, z)
}

fn vertex_functions(shape: Shape, point: Point) -> Vec<f64> {
    let [x, y, z] = point;
    if shape == Shape::Pyramid {
        let twist = if 1.0 - z > ROUND_OFF { x * y / (1.0 - z) } else { 0.0 };
        return vec![1.0 - x - y - z + twist, x - twist, twist, y - twist, z];
    }
    shape.vertices().iter().map(|&vertex| simplex_product(shape, 1, vertex, point)).collect()
}

/// The vertex functions, and for each edge polynomials along it that fade linearly away from it.
/// On a face they depend on that face's edges alone, so incomplete elements conform.
fn edge_modes(shape: Shape, order: usize, point: Point) -> Vec<f64> {
    let linear = vertex_functions(shape, point);
    let vertices = shape.vertices();
    let step = |from: usize, to: usize| -> [usize; 3] {
        std::array::from_fn(|a| 1 + vertices[to][a] - vertices[from][a])
    };
    // The coordinate that grows towards `to`: the functions of all parallel edges' ends, summed.
    let towards = |from: usize, to: usize| -> f64 {
        let parallel = |&end: &usize| shape.neighbours(end).any(|v| step(v, end) == step(from, to));
        (0..vertices.len()).filter(parallel).map(|end| linear[end]).sum()
    };
    let mut modes = linear.clone();
    for edge in shape.edges() {
        let (near, far) = (towards(edge[1], edge[0]), towards(edge[0], edge[1]));
        modes.extend((0..order - 1).map(|k| linear[edge[0]] * far * (far - near).powi(k as i32)));
    }
    modes
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn shape_functions_are_nodal_and_reproduce_their_polynomials() {
        for element in (1..140).filter_map(ElementType::from_gmsh).filter(|e| e.order() <= 6) {
            let nodes = element.reference_nodes();
            assert_eq!(nodes.len(), element.node_count(), "{element}");
            let at_nodes = element.values(&nodes);
            for (k, &value) in at_nodes.entries().iter().enumerate() {
                let own = k / nodes.len() == k % nodes.len();
                assert_abs_diff_eq!(value, f64::from(u8::from(own)), epsilon = 1e-10);
            }
            let degree = if element.is_complete() { element.order() as i32 } else { 2 };
            let polynomial = |[x, y, z]: Point| (0.3 + x - 0.7 * y + 0.4 * z).powi(degree);
            let dimension = element.shape().dimension();
            let point =
                std::array::from_fn(|a| if a < dimension { 0.1 * (a + 1) as f64 } else { 0.0 });
            let values = element.values(&[point]);
            let sum: f64 = values.entries().iter().zip(nodes).map(|(w, x)| w * polynomial(x)).sum();
            assert_abs_diff_eq!(sum, polynomial(point), epsilon = 1e-11);
        }
    }
}
