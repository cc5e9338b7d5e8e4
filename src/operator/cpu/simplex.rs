//! The diffusion in cells cut from straight triangles and tetrahedra.
//!
//! Each is an affine image of one fixed cell, the corner of a simplex. So its metric is a constant
//! matrix, seen at each point through a frame that all of them share.

use nalgebra::{Matrix3, Vector3};

use super::lanes::Lanes;
use crate::device::Real;
use crate::operator::kind::{Diffusion, Kind};

/// Takes the slopes at one point to those along the cell's edges at its first corner, and holds the
/// root of the point's volume.
pub(super) type Frame<T> = [[T; 3]; 3];

/// The frame at each point of `kind`, if it needs them.
pub(super) fn frames<T: Real>(kind: Kind) -> Vec<Frame<T>> {
    if kind.diffusion != Diffusion::Simplex {
        return Vec::new();
    }
    let (d, q, rule) = (kind.dimension, kind.points_per_axis(), kind.quadrature.rule(kind.degree));
    let frame = |point: usize| {
        let index = [0, 1, 2].map(|axis| point / q.pow(axis) % q);
        let weight: f64 = index[..d].iter().map(|&i| rule.weights[i]).product();
        let jacobian = corner_jacobian(d, index.map(|i| rule.points[i]));
        let inverse = jacobian.try_inverse().expect("the corner of a simplex is not flat");
        let frame = inverse.transpose() * (weight * jacobian.determinant()).sqrt();
        [0, 1, 2].map(|row| [0, 1, 2].map(|column| T::from_f64(frame[(row, column)])))
    };
    (0..kind.points()).map(frame).collect()
}

/// The Jacobian at `point` of the fixed cell whose edges at its first corner are the unit vectors.
fn corner_jacobian(dimension: usize, point: [f64; 3]) -> Matrix3<f64> {
    let mut jacobian = Matrix3::identity();
    for axis in 0..dimension {
        let term = |corner: usize| {
            let bits = Vector3::from_fn(|a, _| (corner >> a & 1) as f64);
            // A corner is the centre of the simplex's vertices at the origin and at twice its bits.
            let position = 2.0 * bits / (1.0 + bits.sum());
            let factor = |a: usize| {
                let slope = 2.0 * bits[a] - 1.0;
                if a == axis { slope } else { 1.0 - bits[a] + slope * point[a] }
            };
            position * (0..dimension).map(factor).product::<f64>()
        };
        jacobian.set_column(axis, &(0..1 << dimension).map(term).sum::<Vector3<f64>>());
    }
    jacobian
}

/// `frame` times `slopes`, or with `TRANSPOSED`, its transpose.
#[inline(always)]
pub(super) fn turn<V: Lanes, const D: usize, const TRANSPOSED: bool>(
    frame: &Frame<V::Real>,
    slopes: [V; 3],
) -> [V; 3] {
    let mut turned = slopes;
    for row in 0..D {
        for column in 0..D {
            let entry = if TRANSPOSED { frame[column][row] } else { frame[row][column] };
            let (entry, slope) = (slopes[0].splat(entry), slopes[column]);
            turned[row] =
                if column == 0 { entry * slope } else { entry.mul_add(slope, turned[row]) };
        }
    }
    turned
}
