//! The shape of a launch, and the layout of its shared memory. See `kernels/operator/team.cuh`.

use std::ops::Range;

use super::tuning::Tuning;
use crate::Result;
use crate::device::cuda::{Argument, Kernel, Launch};

const WARP: usize = 32;

/// The shared memory that every card grants a block without being asked.
const SHARED_BYTES: usize = 48 * 1024;

/// The registers of a multiprocessor, on every card.
const REGISTERS: usize = 64 * 1024;

/// The blocks and threads that a multiprocessor holds at once, on the cards that hold fewest.
const RESIDENT_BLOCKS: usize = 16;
const RESIDENT_THREADS: usize = 1024;

/// What a kernel keeps for each cell.
#[derive(Clone, Copy, Debug)]
pub(super) struct Workspace {
    pub dimension: usize,
    /// The points of a lattice along each axis.
    pub side: usize,
    pub lattices: usize,
    /// The bytes of one value.
    pub value_bytes: usize,
}

/// How the threads of a kernel share out its cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Teams {
    workspace: Workspace,
    /// The threads of one cell.
    size: usize,
    /// The cells of one block.
    cells: usize,
    registers: usize,
}

/// Where point (x, y, z) of a block's cell c is: at `x + row y + plane z + cell c`.
#[derive(Clone, Copy)]
struct Strides {
    row: usize,
    plane: usize,
    cell: usize,
    /// Whether `x ^ y` stands for x. Sides that are powers of two conflict under any padding.
    swizzled: bool,
}

impl Teams {
    pub fn new(workspace: Workspace, tuning: Tuning) -> Self {
        let Workspace { dimension, side, lattices, value_bytes } = workspace;
        let size = if tuning.alone { 1 } else { side.pow(dimension as u32 - 1) };
        let bytes = lattices * side.pow(dimension as u32) * value_bytes;
        let most = if size == 1 { usize::MAX } else { SHARED_BYTES / bytes };
        let cells = (tuning.threads / size).clamp(1, most);
        Self { workspace, size, cells, registers: tuning.registers }
    }

    /// The cells whose indices and factors are interleaved, so that a warp's reads coalesce.
    pub fn lanes(&self) -> usize {
        if self.size == 1 { WARP } else { 1 }
    }

    /// Queues `kernel` on the cells at `places`, which it gets as its first argument.
    ///
    /// # Safety
    /// As for [`Kernel::launch`], and the kernel must have been compiled with these teams.
    pub unsafe fn launch(
        &self,
        kernel: Kernel,
        places: &Range<usize>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let launch = Launch::new(places.len().div_ceil(self.cells), self.cells * self.size);
        let span = [places.start as u32, places.end as u32];
        // SAFETY: as the caller vouches.
        unsafe { kernel.launch(launch, &[&[&span as &dyn Argument], arguments].concat()) }
    }

    /// The constants that `team.cuh` needs, for a card of this `architecture`.
    pub fn constants(&self, architecture: usize) -> [(&'static str, usize); 10] {
        let Workspace { dimension, side, lattices, .. } = self.workspace;
        let threads = (self.cells * self.size).next_multiple_of(WARP);
        let growth = if matches!(architecture, 70 | 80 | 90 | 100) { 2 } else { 1 };
        let most = growth * RESIDENT_BLOCKS.min(RESIDENT_THREADS / threads);
        let strides = self.strides();
        [
            ("DIMENSION", dimension),
            ("SIDE", side),
            ("LATTICES", lattices),
            ("TEAM", self.size),
            ("CELLS", self.cells),
            ("RESIDENT_BLOCKS", (REGISTERS / (threads * self.registers)).clamp(1, most)),
            ("ROW_STRIDE", strides.row),
            ("PLANE_STRIDE", strides.plane),
            ("CELL_STRIDE", strides.cell),
            ("SWIZZLED", strides.swizzled.into()),
        ]
    }

    /// The padding that best trades bank conflicts against memory.
    fn strides(&self) -> Strides {
        let Workspace { dimension, side, lattices, value_bytes } = self.workspace;
        let extent = |axis| if axis < dimension { side } else { 1 };
        let (plane, points) = (side * extent(1), side.pow(dimension as u32));
        let packed = Strides { row: side, plane, cell: points, swizzled: false };
        if self.size == 1 {
            return packed;
        }
        let padded = |least: usize, choices: usize| least..least + choices;
        let banks = 128 / value_bytes;
        let rows = padded(side, 4).map(|row| (row, false));
        let rows = rows.chain(side.is_power_of_two().then_some((side, true)));
        let candidates = rows.flat_map(|(row, swizzled)| {
            padded(side * row, if dimension == 3 { banks } else { 1 }).flat_map(move |plane| {
                padded(extent(2) * plane, if self.cells > 1 { banks } else { 1 })
                    .map(move |cell| Strides { row, plane, cell, swizzled })
            })
        });
        let places: Vec<[usize; 3]> = (0..self.cells * self.size)
            .map(|thread| [thread % side, thread % self.size / side, thread / self.size])
            .collect();
        let fits =
            |strides: &Strides| lattices * self.cells * strides.cell * value_bytes <= SHARED_BYTES;
        let cost = |strides: &Strides| {
            let passes: usize =
                (0..dimension).map(|axis| strides.passes(axis, &places, banks)).sum();
            passes * (3 * points + strides.cell)
        };
        candidates.filter(fits).min_by_key(cost).unwrap_or(packed)
    }
}

impl Strides {
    /// The passes over the banks in which threads at `places` each reach a point of their line
    /// along `axis`. As many threads as there are `banks` are served together.
    fn passes(&self, axis: usize, places: &[[usize; 3]], banks: usize) -> usize {
        let of_group = |group: &[[usize; 3]]| {
            let mut visits = [0u8; WARP];
            for &[a, b, cell] in group {
                let [x, y, z] = [[0, a, b], [a, 0, b], [a, b, 0]][axis];
                let x = if self.swizzled { x ^ y } else { x };
                visits[(x + self.row * y + self.plane * z + self.cell * cell) & (banks - 1)] += 1;
            }
            usize::from(visits.into_iter().fold(0, u8::max))
        };
        places.chunks(banks).map(of_group).sum()
    }
}
