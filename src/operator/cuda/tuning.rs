//! The launch settings of every kernel, as measured on an H100.

use crate::operator::kind::{Diffusion, Kind};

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

impl Tuning {
    /// For transfers.
    pub const PATCHES: Self = lines(128, 64);

    /// For applying cells of `kind`, whose lattices have `side` points a side of `value_bytes` each.
    pub fn of_cells(kind: Kind, side: usize, value_bytes: usize) -> Self {
        let is_light =
            kind.diffusion == Diffusion::Absent || kind.is_kronecker() || value_bytes == 4;
        match kind.dimension {
            1 => alone(128, 128),
            2 if side <= 3 => alone(128, 128),
            3 if kind.degree == 1 => alone(128, 255),
            _ => lines(128, if is_light { 64 } else { 96 }),
        }
    }

    /// The same teams, for a kernel that runs too seldom to be worth tuning.
    pub fn relaxed(self) -> Self {
        Self { registers: 255, ..self }
    }
}
