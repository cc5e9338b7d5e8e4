//! The locally optimal block preconditioned conjugate gradient method, for the lowest eigenpairs.

use super::subspace::{Pencil, Subspace, take_out};
use super::{Convergence, Preconditioner};
use crate::device::{Backend, Sum, Vector, elementwise};
use crate::{Error, Result};

/// After this many idle iterations, and after each doubling of them, the search starts again.
const RESTART: usize = 8;

/// An error below [`HIGHEST_FLOOR`] that stays for this many iterations is round-off.
const SETTLED: usize = 12;
const HIGHEST_FLOOR: f64 = 1e-9;

/// After this many idle iterations the search has stalled.
const PATIENCE: usize = 500;

/// The job of finding the lowest `count` eigenpairs. It takes five vectors for each that it starts from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lobpcg {
    pub count: usize,
    /// The energy of a mode's preconditioned residual, relative to its own. It estimates the relative
    /// error of the eigenvalue.
    pub tolerance: f64,
    pub max_iterations: usize,
}

/// An eigenvalue and its vector, of unit mass.
pub(crate) type Eigenpair<B> = (f64, Vector<f64, B>);

/// What is known of one Ritz vector.
#[derive(Clone, Copy)]
struct Measure {
    eigenvalue: f64,
    mass: f64,
    error: f64,
}

impl Lobpcg {
    /// How many vectors to start from. The extra ones keep the last modes from converging slowly
    /// when the next are close to them.
    pub fn width(count: usize) -> usize {
        count + (3 * count).div_ceil(10).max(2)
    }

    /// Finds the pairs in ascending order. `start` holds at least `count` independent vectors, and
    /// `inverse` approximates the inverse of the stiffness, in scale too.
    pub fn solve<B: Backend>(
        &self,
        pencil: Pencil<B>,
        inverse: &mut dyn Preconditioner<B>,
        start: Vec<Vector<f64, B>>,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<(Vec<Eigenpair<B>>, Convergence)> {
        let Self { count, mut tolerance, max_iterations } = *self;
        let mut sum = Sum::new(start[0].backend())?;
        let mut subspace = Subspace::new(pencil, start)?;
        let mut measures = vec![Measure { eigenvalue: 0.0, mass: 0.0, error: 1.0 }; subspace.width];
        // The leading modes that have converged get no corrections, but stay in the search.
        let (mut iterations, mut settled) = (0, 0);
        // Iterations are idle until the error has fallen by a tenth.
        let (mut least, mut idle, mut is_fast) = (f64::INFINITY, 0, true);
        let residual = loop {
            let (first, mut corrections) = (settled, Vec::new());
            for mode in first..subspace.width {
                // While the search goes well, the extra vectors do their job at half the digits.
                if mode >= count && is_fast && measures[mode].error <= tolerance.sqrt() {
                    continue;
                }
                let (correction, measure) = correct(&mut subspace, mode, inverse, &mut sum)?;
                measures[mode] = measure;
                if mode == settled && measure.error <= tolerance {
                    settled += 1;
                    subspace.spare.push(correction);
                } else {
                    corrections.push(correction);
                }
                if settled == count {
                    break;
                }
            }
            let errors = measures[..count].iter().map(|measure| measure.error);
            let residual = errors.max_by(f64::total_cmp).unwrap_or(0.0);
            if settled == count {
                // Settled modes still turn with the others, so all must pass in one round.
                if first == 0 {
                    break residual;
                }
                settled = 0;
                continue;
            }

            is_fast = residual < least / 3.0;
            (least, idle) = if residual < 0.9 * least { (residual, 0) } else { (least, idle + 1) };
            let failure = match () {
                _ if subspace.width < count || measures.iter().any(|m| !m.error.is_finite()) => {
                    Some("the modes are beyond the range or the precision of f64")
                }
                _ if idle == PATIENCE => Some(
                    "the modes have stopped improving; the contrast may be too great, or a body all but insulated",
                ),
                _ => (iterations == max_iterations).then_some("raise max_iterations"),
            };
            if let Some(cause) = failure {
                return Err(Error::NotConverged { iterations, residual, cause: cause.into() });
            }
            if idle >= SETTLED && residual <= HIGHEST_FLOOR {
                tolerance = tolerance.max(4.0 * residual);
            }
            iterations += 1;
            progress(iterations, residual);
            subspace.advance(corrections, settled)?;
            if idle >= RESTART && idle.is_power_of_two() {
                subspace.restart()?;
            }
        };

        let mut pairs = Vec::new();
        for (mut vector, measure) in subspace.basis.into_iter().zip(&measures[..count]) {
            scale(measure.mass.sqrt().recip(), &mut vector)?;
            pairs.push((measure.eigenvalue, vector));
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok((pairs, Convergence { iterations, residual }))
    }
}

/// The preconditioned residual of a Ritz vector, and what that shows of it.
fn correct<B: Backend>(
    subspace: &mut Subspace<B>,
    mode: usize,
    inverse: &mut dyn Preconditioner<B>,
    sum: &mut Sum<B>,
) -> Result<(Vector<f64, B>, Measure)> {
    let comm = subspace.pencil.mass.comm();
    let mut product =
        |a: &Vector<f64, B>, b: &Vector<f64, B>| dot(a, b, sum).and_then(|()| sum.total(comm));
    let (mut residual, mut other) = (subspace.vector()?, subspace.vector()?);
    let vector = &subspace.basis[mode];
    subspace.pencil.stiffness.apply(vector, &mut residual)?;
    subspace.pencil.mass.apply(vector, &mut other)?;
    let (energy, mass) = (product(vector, &residual)?, product(vector, &other)?);
    take_out(energy / mass, &other, &mut residual)?;
    inverse.apply(&residual, &mut other)?;
    let error = (product(&residual, &other)? / energy).abs();
    subspace.spare.push(residual);
    Ok((other, Measure { eigenvalue: energy / mass, mass, error }))
}

elementwise! {
    fn dot(; left, right;) -> sum { sum = left * right; }
    fn scale(factor;; vector) { vector *= factor; }
}
