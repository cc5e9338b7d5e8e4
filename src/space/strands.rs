//! Divides each block of leaves among the lanes of a SIMD vector.

use std::iter::StepBy;
use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, dispatch};

/// Each whole block is `count` runs of `length` leaves, one run for each SIMD lane.
///
/// The leaves at the same place in each strand are worked on together. Within a refined cell, or among
/// cells cut alike, the strands have the same shape, so their unknowns can be numbered in turn, and
/// all lanes then read neighbouring entries of a vector.
#[derive(Clone, Copy)]
pub(crate) struct Strands {
    /// The strands in a block: a power of two.
    pub count: usize,
    length: usize,
    /// The leaves before the last, partial block, which has no strands.
    leaves: usize,
}

impl Strands {
    /// For `cells` leaves in blocks of `block_cells`, a power of two.
    pub(super) fn new(cells: usize, block_cells: usize) -> Self {
        fn widest<S: Simd>(_: S) -> usize {
            S::f32s::LEN
        }
        let count = dispatch!(Level::new(), simd => widest(simd)).min(block_cells);
        let leaves = if count == 1 { 0 } else { cells - cells % block_cells };
        Self { count, length: block_cells / count, leaves }
    }

    /// The leaves of `block` that are worked on together, for each place along its strands.
    pub(super) fn abreast(self, block: usize) -> impl Iterator<Item = StepBy<Range<usize>>> {
        let start = block * self.count * self.length;
        let places = if start < self.leaves { self.length } else { 0 };
        (0..places).map(move |place| {
            (start + place..start + self.count * self.length).step_by(self.length)
        })
    }

    /// The leaf whose `turn` it is, when those that are worked on together come together.
    pub fn leaf_at(self, turn: usize) -> usize {
        self.transpose(turn, self.count, self.length)
    }

    /// The inverse of [`Self::leaf_at`].
    pub fn turn_of(self, leaf: usize) -> usize {
        self.transpose(leaf, self.length, self.count)
    }

    fn transpose(self, index: usize, inner: usize, outer: usize) -> usize {
        let local = index & (inner * outer - 1);
        if index < self.leaves {
            index - local + (local & (inner - 1)) * outer + (local >> inner.ilog2())
        } else {
            index
        }
    }
}
