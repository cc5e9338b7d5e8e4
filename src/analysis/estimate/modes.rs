//! Solves for the error that a cell's residual causes, mode by mode.
//!
//! Along an axis, mode i is the derivative of the Legendre polynomial i + 1, for which `-e'' = residual`
//! has a closed form. The modes below p - 1 are those that the solve has already removed. A product of
//! modes meets the stiffness of each axis along which it varies, so a residual that is even across a
//! thin cell is weighed by the cell's length, and any other by its thickness.

use nalgebra::DMatrix;

use super::batch::{Batch, sweep_all, vectorized};
use crate::basis::{Rule, Table};

pub(super) struct Modes {
    dimension: usize,
    /// From values at the points to the amplitude of each mode.
    amplitudes: Table,
    /// For each product of modes, what multiplies the stiffness of each axis and the reaction.
    eigenvalues: Vec<[f64; 4]>,
}

impl Modes {
    /// `rule` has `degree + 1` points, or one more. The further mode is the Legendre polynomial that
    /// the others leave out.
    pub fn new(dimension: usize, degree: usize, rule: &Rule) -> Self {
        let count = rule.points.len();
        let shapes = DMatrix::from_fn(count, count, |point, mode| {
            let (x, i) = (2.0 * rule.points[point] - 1.0, mode as f64);
            match mode <= degree {
                true => {
                    legendre(mode + 1, x).1 / (1.5 * (i + 1.0) * (i + 2.0)).sqrt()
                        * (2.0 * i + 3.0).sqrt()
                }
                false => legendre(mode, x).0 * (2.0 * i + 1.0).sqrt(),
            }
        });
        let inverse = shapes.try_inverse().expect("the modes have distinct degrees");
        let stiffness_and_mass = |mode: usize| match mode as f64 {
            i if mode <= degree => (6.0 * (i + 1.0) * (i + 2.0), 3.0 / (2.0 * i + 3.0)),
            i => (2.0 * (2.0 * i + 1.0).powi(2), 1.0),
        };
        let of_product = |index: usize| {
            let modes = [index % count, index / count % count, index / count / count];
            let highest = modes.into_iter().max().unwrap_or_default();
            // Only the two modes that lead the error are trusted to go on into the next cell.
            let is_leading = degree > 1 && (degree - 1..=degree).contains(&highest);
            let mut eigenvalues = [0.0, 0.0, 0.0, 1.0];
            for axis in 0..dimension {
                let (stiffness, mass) = stiffness_and_mass(modes[axis]);
                eigenvalues[axis] = if is_leading && modes[axis] == 0 { 0.0 } else { stiffness };
                eigenvalues[3] *= mass;
            }
            eigenvalues
        };
        Self {
            dimension,
            amplitudes: Table::from_fn(count, count, |mode, point| inverse[(mode, point)]),
            eigenvalues: (0..count.pow(dimension as u32)).map(of_product).collect(),
        }
    }

    /// The energy of the error behind `residual`, in cells with these mean `coefficients`: the
    /// stiffness along each axis, and the reaction. Both vectors are overwritten.
    pub fn error(
        &self,
        coefficients: &[Batch; 4],
        residual: &mut Vec<Batch>,
        spare: &mut Vec<Batch>,
    ) -> Batch {
        sweep_all(&self.amplitudes, self.dimension, residual, spare);
        vectorized(
            #[inline(always)]
            || {
                let ([x, y, z, reaction], mut error) = (*coefficients, Batch::default());
                for (&amplitude, factors) in residual.iter().zip(&self.eigenvalues) {
                    let stiffness = x * factors[0] + y * factors[1] + z * factors[2];
                    error += amplitude / (stiffness + reaction * factors[3]) * amplitude;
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
