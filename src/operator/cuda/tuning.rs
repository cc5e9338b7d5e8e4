//! The launch settings of every kernel, chosen for a Hopper card (sm_90).

use crate::basis::{MAX_DEGREE, Quadrature};
use crate::operator::kind::{Diffusion, Kind, Mass};

/// How a kernel is launched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// Whether a cell has one thread, rather than one for each of its lines.
    pub alone: bool,
    /// The most threads in a block, unless one cell needs more.
    pub threads: usize,
    /// The registers that the compiler may give each.
    pub registers: usize,
}

/// A thread for each cell.
const fn alone(threads: usize, registers: usize) -> Tuning {
    Tuning { alone: true, threads, registers }
}

/// A thread for each line of a cell.
const fn lines(threads: usize, registers: usize) -> Tuning {
    Tuning { alone: false, threads, registers }
}

/// By degree, from 1 to 8.
type Row = [Tuning; MAX_DEGREE];

#[rustfmt::skip]
mod solid {
    use super::{Row, alone, lines};

    pub const GAUSS: Row     = [alone(128, 168), lines(64, 80),  lines(64, 96),  lines(128, 80),  lines(144, 80),  lines(256, 80),  lines(64, 96),   lines(64, 128)];
    pub const OVER: Row      = [alone(128, 255), lines(64, 80),  lines(128, 80), lines(144, 80),  lines(256, 80),  lines(64, 128),  lines(256, 96),  lines(128, 96)];
    pub const LOBATTO: Row   = [alone(128, 168), lines(64, 80),  lines(64, 96),  lines(128, 96),  lines(128, 96),  lines(256, 80),  lines(64, 128),  lines(64, 128)];
    pub const STORED: Row    = [alone(128, 168), lines(64, 96),  lines(64, 96),  lines(128, 128), lines(128, 128), lines(128, 128), lines(128, 128), lines(64, 128)];
    pub const MASS: Row      = [alone(128, 128), lines(64, 64),  lines(128, 64), lines(144, 64),  lines(128, 64),  lines(64, 80),   lines(64, 80),   lines(256, 64)];
    pub const KRONECKER: Row = [alone(128, 128), lines(128, 48), lines(64, 48),  lines(128, 48),  lines(144, 64),  lines(256, 64),  lines(64, 64),   lines(256, 64)];
    pub const SINGLE: Row    = [alone(128, 80),  lines(64, 48),  lines(128, 64), lines(128, 64),  lines(144, 48),  lines(256, 64),  lines(64, 80),   lines(256, 64)];
}

impl Tuning {
    /// For transfers to patches of `side` nodes a side. A thread holds two lines of them.
    pub fn of_patches(side: usize, value_bytes: usize) -> Self {
        lines(128, if side * value_bytes > 72 { 128 } else { 64 })
    }

    /// For applying cells of `kind` to values of `value_bytes` each. One thread for a quadratic hexahedron
    /// pays only `in_families`, whose siblings can merge their additions.
    pub fn of_cells(kind: Kind, value_bytes: usize, in_families: bool) -> Self {
        let is_multilinear =
            kind.diffusion == Diffusion::Multilinear || kind.mass == Mass::Multilinear;
        let may_merge = in_families && is_multilinear && !kind.has_stored_term() && !kind.hanging;
        let row = match (kind.dimension, kind.diffusion, kind.quadrature) {
            (1, ..) => return alone(128, 128),
            (2, ..) if kind.degree <= 2 => return alone(128, 128),
            (2, ..) => return lines(128, 96),
            _ if kind.is_kronecker() => solid::KRONECKER,
            _ if value_bytes == 4 => solid::SINGLE,
            _ if may_merge && kind.degree == 2 => return alone(128, 255),
            (_, Diffusion::Absent, _) => solid::MASS,
            (_, _, Quadrature::Over) => solid::OVER,
            (_, Diffusion::Stored | Diffusion::General, _) => solid::STORED,
            (_, _, Quadrature::Gauss) => solid::GAUSS,
            (_, _, Quadrature::Lobatto) => solid::LOBATTO,
        };
        row[kind.degree - 1]
    }

    /// The same teams, for a kernel that runs too seldom to be worth tuning.
    pub fn relaxed(self) -> Self {
        Self { registers: 255, ..self }
    }
}
