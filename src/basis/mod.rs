//! One-dimensional nodes, quadrature rules and shape tables on the interval [0, 1].

mod rule;
mod table;

pub use rule::{Quadrature, Rule};
pub use table::{Table, contract};

/// The highest polynomial degree that the kernels are built for.
pub const MAX_DEGREE: usize = 8;

/// The `degree + 1` Gauss-Lobatto nodes on which the shape functions interpolate.
pub fn nodes(degree: usize) -> &'static [f64] {
    &Rule::lobatto(degree + 1).points
}
