//! Polynomial maps of the unit line, square or cube: their size, and bounds of their Jacobians.
//!
//! Every element is such a map, once faces of the cube are collapsed onto it.

use std::sync::OnceLock;

use nalgebra::DMatrix;

use super::interpolation::{tensor_nodes, tensor_product};
use super::{ElementType, Point, Shape, Vector};
use crate::basis::{self, Rule, Table, contract};

/// The highest geometric order of a cell, which is Gmsh's.
pub(super) const MAX_ORDER: usize = 10;

/// A Jacobian that stays above this share of its greatest value needs no closer look. Cutting
/// makes it at most 13.5 times less even, as for a tetrahedron, which is still not nearly flat.
pub(super) const COMFORTABLE: f64 = 0.14;

/// A map, by its values at the [`tensor_nodes`] of `order` collapsed onto `shape`.
pub(super) struct Patch {
    pub shape: Shape,
    pub order: usize,
    pub points: Vec<Vector>,
}

/// The extremes of a Jacobian determinant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Range {
    pub least: f64,
    pub greatest: f64,
}

impl Range {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY };
        values.into_iter().fold(empty, |range, value| Self {
            least: if value < range.least { value } else { range.least },
            greatest: if value > range.greatest { value } else { range.greatest },
        })
    }

    pub fn is_mirrored(self) -> bool {
        -self.least > self.greatest
    }

    pub fn magnitude(self) -> f64 {
        self.greatest.max(-self.least)
    }

    /// The extreme of smaller magnitude over the other: 1 if constant, negative if it reverses.
    pub fn evenness(self) -> f64 {
        if self.is_mirrored() { self.greatest / self.least } else { self.least / self.greatest }
    }
}

/// The determinant of the first `dimension` tangents, relative to `axes`.
pub(super) fn determinant(dimension: usize, [u, v, w]: [Vector; 3], axes: &[Point; 3]) -> f64 {
    match dimension {
        1 => u.dot(&Vector::from(axes[0])),
        2 => u.cross(&v).dot(&Vector::from(axes[2])),
        _ => u.cross(&v).dot(&w),
    }
}

impl Patch {
    /// Takes an element's nodes to the points of its patch.
    pub fn table(element: ElementType) -> Table {
        let shape = element.shape();
        let nodes = tensor_nodes(shape.dimension(), element.order());
        element.values(&nodes.into_iter().map(|node| shape.collapse(node).0).collect::<Vec<_>>())
    }

    /// The images of the corners, in lexicographic order.
    pub fn corners(&self) -> Vec<Vector> {
        corner_indices(self.shape.dimension(), self.order + 1).map(|k| self.points[k]).collect()
    }

    /// The length, area or volume of a line or tensor shape, and 1 for a point. It is exact unless
    /// the patch bends out of its own line or plane.
    pub fn measure(&self) -> f64 {
        let dimension = self.shape.dimension();
        if dimension == 0 {
            return 1.0;
        }
        let sampling = Sampling::get(self.shape, self.order);
        let sizes = self.tangents(sampling).into_iter().map(|[u, v, w]| match dimension {
            1 => u.norm(),
            2 => u.cross(&v).norm(),
            _ => u.cross(&v).dot(&w).abs(),
        });
        sizes.zip(&sampling.weights).map(|(size, weight)| size * weight).sum()
    }

    /// The range of the Jacobian determinant over the whole shape, to a part in a thousand; or
    /// bounds of it, where those are [`COMFORTABLE`].
    pub fn jacobian_range(&self, axes: &[Point; 3]) -> Range {
        let dimension = self.shape.dimension();
        let sampling = Sampling::get(self.shape, self.order);
        let samples = self.tangents(sampling).into_iter().zip(&sampling.collapse);
        let mut net: Vec<_> =
            samples.map(|(tangents, by)| determinant(dimension, tangents, axes) / by).collect();
        let tolerance = 1e-3 * Range::of(net.iter().copied()).magnitude();
        contract(vec![&sampling.bernstein; dimension], &mut net, &mut Vec::new());
        let bounds = Range::of(net.iter().copied());
        if bounds.evenness() > COMFORTABLE || !tolerance.is_normal() {
            return bounds;
        }
        let negated = net.iter().map(|value| -value).collect();
        let n = sampling.bernstein.rows();
        Range {
            least: minimum(net, n, dimension, tolerance),
            greatest: -minimum(negated, n, dimension, tolerance),
        }
    }

    /// The derivatives along each axis of the cube, at the sampling's points.
    fn tangents(&self, sampling: &Sampling) -> Vec<[Vector; 3]> {
        let dimension = self.shape.dimension();
        let mut tangents = vec![[Vector::zeros(); 3]; sampling.weights.len()];
        let (mut values, mut spare) = (Vec::new(), Vec::new());
        for axis in 0..dimension {
            let tables =
                [0, 1, 2].map(|a| if a == axis { &sampling.slopes } else { &sampling.values });
            for component in 0..3 {
                values.clear();
                values.extend(self.points.iter().map(|p| p[component] - self.points[0][component]));
                contract(tables[..dimension].iter().copied(), &mut values, &mut spare);
                for (tangent, &value) in tangents.iter_mut().zip(&values) {
                    tangent[axis][component] = value;
                }
            }
        }
        tangents
    }
}

/// Enough Gauss points to determine the Jacobian determinant, which is a polynomial on the cube.
struct Sampling {
    values: Table,
    slopes: Table,
    /// From values at the points to Bernstein coefficients, which bound the polynomial.
    bernstein: Table,
    weights: Vec<f64>,
    /// The determinant of the collapse at each point.
    collapse: Vec<f64>,
}

impl Sampling {
    fn get(shape: Shape, order: usize) -> &'static Self {
        static ALL: [[OnceLock<Sampling>; MAX_ORDER]; 8] =
            [const { [const { OnceLock::new() }; MAX_ORDER] }; 8];
        ALL[shape as usize][order - 1].get_or_init(|| Self::new(shape, order))
    }

    fn new(shape: Shape, order: usize) -> Self {
        let dimension = shape.dimension();
        let n = match shape {
            Shape::Line => 2 * order,
            _ if shape.is_simplex() => dimension * (order - 1) + 1,
            _ => dimension * order,
        };
        let Rule { points, weights } = Rule::gauss(n);
        let polynomials = DMatrix::from_fn(n, n, |i, j| {
            let binomial: f64 = (0..j).map(|k| (n - 1 - k) as f64 / (k + 1) as f64).product();
            binomial * points[i].powi(j as i32) * (1.0 - points[i]).powi((n - 1 - j) as i32)
        });
        let inverse = polynomials.lu().try_inverse().expect("Bernstein polynomials are a basis");
        let weight = |weights: Point| weights[..dimension].iter().product();
        let collapse = |point| shape.collapse(point).1;
        Self {
            values: Table::values(basis::nodes(order), points),
            slopes: Table::slopes(basis::nodes(order), points),
            bernstein: Table::from_fn(n, n, |i, j| inverse[(i, j)]),
            weights: tensor_product(dimension, weights).into_iter().map(weight).collect(),
            collapse: tensor_product(dimension, points).into_iter().map(collapse).collect(),
        }
    }
}

/// The least value, to `tolerance`, of the polynomial that has the Bernstein coefficients `net`,
/// `n` along each axis. Boxes are halved until none can hide a value lower than the best corner.
fn minimum(net: Vec<f64>, n: usize, dimension: usize, tolerance: f64) -> f64 {
    const MAX_DEPTH: usize = 36;
    let corners: Vec<_> = corner_indices(dimension, n).collect();
    let bound = |net: &[f64]| Range::of(net.iter().copied()).least;
    let (mut best, mut boxes) = (f64::INFINITY, vec![(net, 0)]);
    while let Some((net, depth)) = boxes.pop() {
        best = corners.iter().fold(best, |best, &corner| best.min(net[corner]));
        if bound(&net) < best - tolerance && depth < MAX_DEPTH {
            let mut halves = halve(net, n, n.pow((depth % dimension) as u32));
            halves.sort_by(|a, b| bound(b).total_cmp(&bound(a)));
            boxes.extend(halves.map(|half| (half, depth + 1)));
        }
    }
    best
}

/// De Casteljau's algorithm along the axis that has `stride`.
fn halve(mut high: Vec<f64>, n: usize, stride: usize) -> [Vec<f64>; 2] {
    let mut low = high.clone();
    for start in (0..high.len()).filter(|k| (k / stride).is_multiple_of(n)) {
        for round in 1..n {
            for k in (0..n - round).map(|k| start + k * stride) {
                high[k] = (high[k] + high[k + stride]) / 2.0;
            }
            low[start + round * stride] = high[start];
        }
    }
    [low, high]
}

/// Where the corners are in a lattice of `n` points along each axis.
fn corner_indices(dimension: usize, n: usize) -> impl Iterator<Item = usize> {
    let index =
        move |c: usize| (0..dimension).map(|a| (c >> a & 1) * (n - 1) * n.pow(a as u32)).sum();
    (0..1 << dimension).map(index)
}
