//! Gauss and Gauss-Lobatto quadrature.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use gauss_quad::{FiniteAboveNegOneF64, GaussJacobi};

/// The most points that a [`Rule`] may have.
const MAX_POINTS: usize = 48;

/// How an operator of degree p is integrated, in each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Quadrature {
    /// p + 1 Gauss points: exact on parallel-sided cells.
    #[default]
    Gauss,
    /// p + 2 Gauss points: closer on curved cells and rough coefficients, and slower.
    Over,
    /// p + 1 Gauss-Lobatto points, which are the nodes: fastest, with a diagonal mass matrix.
    Lobatto,
}

impl Quadrature {
    /// The rule for shape functions of `degree`.
    pub fn rule(self, degree: usize) -> &'static Rule {
        match self {
            Self::Gauss => Rule::gauss(degree + 1),
            Self::Over => Rule::gauss(degree + 2),
            Self::Lobatto => Rule::lobatto(degree + 1),
        }
    }
}

/// A quadrature rule on [0, 1], symmetric about 1/2.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The points, ascending.
    pub points: Vec<f64>,
    /// The weight of each point. They sum to 1.
    pub weights: Vec<f64>,
}

impl Rule {
    /// The Gauss rule of 1 to 48 points, exact to degree `2 count - 1`.
    pub fn gauss(count: usize) -> &'static Self {
        static RULES: [OnceLock<Rule>; MAX_POINTS] = [const { OnceLock::new() }; MAX_POINTS];
        RULES[count - 1].get_or_init(|| {
            let slope = |x: f64| {
                let (value, lower) = legendre(count, x);
                count as f64 * (lower - x * value) / (1.0 - x * x)
            };
            let roots = jacobi_roots(count, 0.0).map(|x| x - legendre(count, x).0 / slope(x));
            Self::from_roots(roots.collect(), |x| 1.0 / ((1.0 - x * x) * slope(x).powi(2)))
        })
    }

    /// The Gauss-Lobatto rule of 2 to 48 points, both ends included, exact to degree `2 count - 3`.
    pub fn lobatto(count: usize) -> &'static Self {
        static RULES: [OnceLock<Rule>; MAX_POINTS] = [const { OnceLock::new() }; MAX_POINTS];
        RULES[count - 2].get_or_init(|| {
            let inner = jacobi_roots(count - 2, 1.0).map(|x| {
                let (value, lower) = legendre(count - 1, x);
                x - (x * value - lower) / (count as f64 * value)
            });
            let roots = [-1.0].into_iter().chain(inner).chain([1.0]).collect();
            let pairs = (count * (count - 1)) as f64;
            Self::from_roots(roots, |x| 1.0 / (pairs * legendre(count - 1, x).0.powi(2)))
        })
    }

    /// Moves roots from [-1, 1] to [0, 1], with the symmetry that even-odd sweeps rely on.
    fn from_roots(mut roots: Vec<f64>, weight: impl Fn(f64) -> f64) -> Self {
        roots.sort_by(f64::total_cmp);
        let symmetric = roots.iter().zip(roots.iter().rev()).map(|(x, mirror)| (x - mirror) / 2.0);
        let (points, weights) = symmetric.map(|x| ((1.0 + x) / 2.0, weight(x.abs()))).unzip();
        Self { points, weights }
    }
}

/// The roots of a Jacobi polynomial with equal exponents. They come from an eigenvalue solver, so
/// callers add a Newton step for the last digits.
fn jacobi_roots(count: usize, exponent: f64) -> impl Iterator<Item = f64> {
    let exponent = FiniteAboveNegOneF64::new(exponent).expect("the exponent is 0 or 1");
    let rule = NonZeroUsize::new(count).map(|count| GaussJacobi::new(count, exponent, exponent));
    rule.into_iter().flatten().map(|(root, _)| root)
}

/// The Legendre polynomials of `degree` and `degree - 1` at `x`.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    (1..degree).map(|k| k as f64).fold((x, 1.0), |(value, lower), k| {
        (((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0), value)
    })
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn rules_are_exact_to_their_degree() {
        for count in 2..=20 {
            let rules =
                [(Rule::gauss(count), 2 * count - 1), (Rule::lobatto(count), 2 * count - 3)];
            for (Rule { points, weights }, degree) in rules {
                for power in 0..=degree as i32 {
                    let sum: f64 = points.iter().zip(weights).map(|(x, w)| w * x.powi(power)).sum();
                    assert_relative_eq!(sum, 1.0 / f64::from(power + 1), max_relative = 2e-14);
                }
            }
        }
    }
}
