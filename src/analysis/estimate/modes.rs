//! Solves for the error that a cell's residual causes, mode by mode.
//!
//! Along an axis, mode i is the derivative of the Legendre polynomial i + 1, for which `-e'' = residual`
//! has a closed form. The modes below p - 1 are those that the solve has already removed. A product of
//! modes meets the stiffness of each axis along which it varies. One that is even across a thin cell
//! goes on into the next cells, as far as the solution itself stays alike. So that residual is weighed
//! by the cell's length, or by that reach, and any other by the cell's thickness.

use std::array::from_fn;

use nalgebra::DMatrix;

use super::lattice_weights;
use crate::basis::batch::{Batch, sweep_all, vectorized};
use crate::basis::{Rule, Table};

/// The stiffness of the even mode, if it ends at the cell's sides.
const CONFINED: f64 = 12.0;

pub(super) struct Modes {
    dimension: usize,
    /// From values at the points to the amplitude of each mode.
    amplitudes: Table,
    products: Vec<Product>,
    /// At each point, its weight, and for each axis what gives a function's mean slope and bend.
    moments: Vec<(f64, [[f64; 2]; 3])>,
}

/// One mode for each axis.
struct Product {
    /// What multiplies the stiffness of each axis, and the reaction.
    eigenvalues: [f64; 4],
    /// The axis along which it leads the error, or 3 if it does not.
    leads: usize,
}

/// For each axis, the square of the rate at which the slope along it changes along each other axis.
pub(super) type Wavenumbers = [[Batch; 3]; 3];

impl Modes {
    /// `rule` has `degree + 1` points, or one more. The further mode is the Legendre polynomial that
    /// the others leave out.
    pub fn new(dimension: usize, degree: usize, rule: &Rule) -> Self {
        let count = rule.points.len();
        let indices = |index: usize| [index % count, index / count % count, index / count / count];
        let centred = |point: usize| 2.0 * rule.points[point] - 1.0;
        let shapes = DMatrix::from_fn(count, count, |point, mode| match mode as f64 {
            i if mode <= degree => {
                let mean_square = 1.5 * (i + 1.0) * (i + 2.0) / (2.0 * i + 3.0);
                legendre(mode + 1, centred(point)).1 / mean_square.sqrt()
            }
            i => legendre(mode, centred(point)).0 * (2.0 * i + 1.0).sqrt(),
        });
        let inverse = shapes.try_inverse().expect("the modes have distinct degrees");
        let stiffness_and_mass = |mode: usize| match mode as f64 {
            i if mode <= degree => (CONFINED * (i + 1.0) * (i + 2.0) / 2.0, 3.0 / (2.0 * i + 3.0)),
            i => (2.0 * (2.0 * i + 1.0).powi(2), 1.0),
        };
        let product = |modes: [usize; 3]| {
            let highest = (0..dimension).max_by_key(|&axis| modes[axis]).unwrap_or_default();
            let is_leading = degree > 1 && (degree - 1..=degree).contains(&modes[highest]);
            let mut eigenvalues = [0.0, 0.0, 0.0, 1.0];
            for axis in 0..dimension {
                let (stiffness, mass) = stiffness_and_mass(modes[axis]);
                eigenvalues[axis] = if is_leading && modes[axis] == 0 { 0.0 } else { stiffness };
                eigenvalues[3] *= mass;
            }
            Product { eigenvalues, leads: if is_leading { highest } else { 3 } }
        };
        let moments = lattice_weights(rule, dimension).into_iter().enumerate().map(|(index, w)| {
            let along = |point| [6.0 * centred(point), 60.0 * legendre(2, centred(point)).0];
            (w, indices(index).map(along))
        });
        Self {
            dimension,
            amplitudes: Table::from_fn(count, count, |mode, point| inverse[(mode, point)]),
            products: (0..count.pow(dimension as u32)).map(indices).map(product).collect(),
            moments: if degree > 1 { moments.collect() } else { Vec::new() },
        }
    }

    /// Measures a function by its `slopes` along each axis. For `cos(k y) f(x)` the slope along x gives
    /// at least about k^2 along y, wherever the cell lies.
    pub fn wavenumbers(&self, slopes: &[Vec<Batch>; 3]) -> Wavenumbers {
        let mut wavenumbers = Wavenumbers::default();
        for axis in (0..self.dimension).filter(|_| !self.moments.is_empty()) {
            let others = [(axis + 1) % 3, (axis + 2) % 3];
            let (mut mean, mut square, mut changes) = <(Batch, Batch, [[Batch; 2]; 2])>::default();
            vectorized(
                #[inline(always)]
                || {
                    for (&slope, (weight, factors)) in slopes[axis].iter().zip(&self.moments) {
                        let weighted = slope * *weight;
                        (mean, square) = (mean + weighted, square + weighted * slope);
                        for (changes, other) in changes.iter_mut().zip(others) {
                            changes[0] += weighted * factors[other][0];
                            changes[1] += weighted * factors[other][1];
                        }
                    }
                },
            );
            for ([twist, bend], other) in changes.into_iter().zip(others) {
                let (first, second) = (twist * twist, mean * bend);
                let rate = |lane: usize| (first.0[lane] + second.0[lane].abs()) / square.0[lane];
                // Where there is no slope at all, the rate is not a number and `min` passes over it.
                wavenumbers[axis][other] = Batch(from_fn(|lane| rate(lane).min(CONFINED)));
            }
        }
        wavenumbers
    }

    /// The energy of the error behind `residual`, in cells with these mean `coefficients`: the
    /// stiffness along each axis, and the reaction. Both vectors are overwritten.
    pub fn error(
        &self,
        coefficients: &[Batch; 4],
        wavenumbers: &Wavenumbers,
        residual: &mut Vec<Batch>,
        spare: &mut Vec<Batch>,
    ) -> Batch {
        sweep_all(&self.amplitudes, self.dimension, residual, spare);
        vectorized(
            #[inline(always)]
            || {
                let [x, y, z, reaction] = *coefficients;
                let (mut sideways, mut error) = <([Batch; 4], Batch)>::default();
                for (sum, rates) in sideways.iter_mut().zip(wavenumbers) {
                    *sum = x * rates[0] + y * rates[1] + z * rates[2];
                }
                for (&amplitude, product) in residual.iter().zip(&self.products) {
                    let [a, b, c, mass] = product.eigenvalues;
                    let stiffness = x * a + y * b + z * c + sideways[product.leads];
                    error += amplitude / (stiffness + reaction * mass) * amplitude;
                }
                error
            },
        )
    }
}

/// The value and slope at `x` of the Legendre polynomial of `degree`.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value, mut slope) = (0.0, 1.0, 0.0);
    for k in (0..degree).map(|k| k as f64) {
        slope = (k + 1.0) * value + x * slope;
        (lower, value) = (value, ((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0));
    }
    (value, slope)
}
