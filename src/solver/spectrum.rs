//! The largest eigenvalue of an operator scaled by its diagonal.

use nalgebra::DMatrix;

use super::LinearOperator;
use super::noise::fill_with_noise;
use crate::Result;
use crate::device::{Backend, Real, Sum, Vector, elementwise};

/// Estimates the largest eigenvalue of `inverse_diagonal * operator` from below, by `steps` of
/// Lanczos's method on its symmetric form. The start is noise, but the same on every run.
pub(super) fn largest_eigenvalue<T: Real, B: Backend>(
    operator: &dyn LinearOperator<T, B>,
    inverse_diagonal: &Vector<T, B>,
    steps: usize,
    [mut current, mut previous, scaled, product]: [&mut Vector<T, B>; 4],
) -> Result<f64> {
    let (mut sum, comm) = (Sum::new(current.backend())?, operator.comm());
    fill_with_noise(current)?;
    begin(0.0, inverse_diagonal, current, previous, scaled, &mut sum)?;
    // The vectors are kept unnormalised, next to their norms.
    let (mut norm, mut previous_norm) = (sum.total(comm)?.sqrt(), 1.0);
    let mut tridiagonal = DMatrix::zeros(steps, steps);
    for step in 0..steps {
        operator.apply(scaled, product)?;
        extend(
            1.0 / norm,
            norm / previous_norm,
            inverse_diagonal,
            product,
            current,
            previous,
            &mut sum,
        )?;
        let alpha = sum.total(comm)? / norm;
        tridiagonal[(step, step)] = alpha;
        if step + 1 == steps {
            break;
        }
        orthogonalise(alpha / norm, inverse_diagonal, current, previous, scaled, &mut sum)?;
        (previous_norm, norm) = (norm, sum.total(comm)?.sqrt());
        // A small operator soon has no new direction to give.
        if norm <= T::EPSILON.to_f64().sqrt() * alpha {
            break;
        }
        tridiagonal[(step + 1, step)] = norm;
        std::mem::swap(&mut current, &mut previous);
    }
    let finite = tridiagonal.iter().all(|entry| entry.is_finite());
    // The eigenvalues' mean is one, since the scaled diagonal is.
    Ok(if finite { tridiagonal.symmetric_eigenvalues().max().max(1.0) } else { 1.0 })
}

/// CUDA's spelling, for the bodies below.
#[inline(always)]
fn sqrt<T: Real>(value: T) -> T {
    value.sqrt()
}

elementwise! {
    fn begin(zero; inverse_diagonal, current; previous, scaled) -> sum {
        previous = zero;
        scaled = sqrt(inverse_diagonal) * current;
        sum = current * current;
    }
    fn extend(gain, beta; inverse_diagonal, product, current; next) -> sum {
        next = gain * sqrt(inverse_diagonal) * product - beta * next;
        sum = next * current;
    }
    fn orthogonalise(alpha; inverse_diagonal, current; next, scaled) -> sum {
        next -= alpha * current;
        scaled = sqrt(inverse_diagonal) * next;
        sum = next * next;
    }
}
