//! One-dimensional nodes, quadrature rules and shape tables on the interval [0, 1], and the host's
//! arithmetic on lattices of their points.

pub(crate) mod batch;
mod rule;
mod table;
pub(crate) mod triple;

pub use rule::{Quadrature, Rule};
pub use table::{Table, contract};

/// The highest polynomial degree that the kernels are built for.
pub const MAX_DEGREE: usize = 8;

/// The `degree + 1` Gauss-Lobatto nodes on which the shape functions interpolate.
pub fn nodes(degree: usize) -> &'static [f64] {
    &Rule::lobatto(degree + 1).points
}

/// Evaluates `$body` with the constant `$name` equal to `$count`, a number of nodes along one axis,
/// so that loops over it unroll.
macro_rules! with_node_count {
    ($count:expr, $name:ident => $body:expr) => {
        $crate::basis::with_node_count!(@among [2 3 4 5 6 7 8 9] $count, $name => $body)
    };
    (@among [$($value:literal)*] $count:expr, $name:ident => $body:expr) => {
        match $count {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            _ => unreachable!("a space checks its degree"),
        }
    };
}
pub(crate) use with_node_count;
