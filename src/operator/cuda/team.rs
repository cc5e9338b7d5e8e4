//! The shape of a launch, and the layout of its shared memory. See `kernels/operator/team.cuh`.

use std::ops::Range;

use super::tuning::Tuning;
use crate::Result;
use crate::device::cuda::{Argument, Kernel, Launch};

const WARP: usize = 32;

/// The shared memory that every card grants a block without being asked.
const SHARED_BYTES: usize = 48 * 1024;

/// The bytes that one pass over the banks of shared memory serves.
const BANK_BYTES: usize = 128;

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

/// Where a block keeps its lattices, and which thread takes which line of them.
///
/// A lattice has a layer for each point along the last axis, in which the cells follow one another.
#[derive(Clone, Copy)]
struct Arrangement {
    layer_stride: usize,
    /// Whether `x ^ y` stands for x. Sides that are powers of two conflict under any padding.
    swizzled: bool,
    /// For the lines along each axis.
    orders: [Order; 3],
}

/// Lines are dealt to threads by their two crossings and their cell, of which this lists the
/// fastest first.
type Order = [usize; 3];

const ORDERS: [Order; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

impl Teams {
    pub fn new(workspace: Workspace, tuning: Tuning) -> Self {
        let Workspace { dimension, side, lattices, value_bytes } = workspace;
        let size = if tuning.alone { 1 } else { side.pow(dimension as u32 - 1) };
        let bytes = lattices * side.pow(dimension as u32) * value_bytes;
        let most = if size == 1 { usize::MAX } else { SHARED_BYTES / bytes };
        let cells = (tuning.threads / size).clamp(1, most);
        Self { workspace, size, cells, registers: tuning.registers }
    }

    /// Whether a cell has one thread.
    pub fn are_alone(&self) -> bool {
        self.size == 1
    }

    /// The cells whose indices and factors are interleaved, so that a warp's reads coalesce.
    pub fn lanes(&self) -> usize {
        if self.are_alone() { WARP } else { 1 }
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
    pub fn constants(&self, architecture: usize) -> [(&'static str, String); 10] {
        let Workspace { dimension, side, lattices, .. } = self.workspace;
        let threads = (self.cells * self.size).next_multiple_of(WARP);
        let growth = if matches!(architecture, 70 | 80 | 90 | 100) { 2 } else { 1 };
        let most = growth * RESIDENT_BLOCKS.min(RESIDENT_THREADS / threads);
        let resident = (REGISTERS / (threads * self.registers)).clamp(1, most);
        let Arrangement { layer_stride, swizzled, orders } = self.arrangement();
        let periods = format!("{:?}", orders.map(|order| self.periods(order)));
        [
            ("DIMENSION", dimension.to_string()),
            ("SIDE", side.to_string()),
            ("LATTICES", lattices.to_string()),
            ("TEAM", self.size.to_string()),
            ("CELLS", self.cells.to_string()),
            ("WITHIN_WARPS", self.are_within_warps().to_string()),
            ("RESIDENT_BLOCKS", resident.to_string()),
            ("LAYER_STRIDE", layer_stride.to_string()),
            ("SWIZZLED", swizzled.to_string()),
            ("THREAD_PERIODS", periods.replace('[', "{").replace(']', "}")),
        ]
    }

    /// Such teams need no barrier across the block, so their threads keep to one cell.
    fn are_within_warps(&self) -> bool {
        WARP.is_multiple_of(self.size)
    }

    /// How many values each of a line's two crossings and its cell takes.
    fn extents(&self) -> [usize; 3] {
        let side = self.workspace.side.min(self.size);
        [side, self.size / side, self.cells]
    }

    /// After how many threads each of those three goes up by one.
    fn periods(&self, [first, second, third]: Order) -> [usize; 3] {
        let (extents, mut periods) = (self.extents(), [1; 3]);
        periods[second] = extents[first];
        periods[third] = extents[first] * extents[second];
        periods
    }

    /// The arrangement with the fewest bank conflicts, and among those the least padding.
    ///
    /// Shared memory is what bounds the kernels. With the same order for every axis, no padding
    /// brings an odd side below one and a half passes over the banks for each access.
    fn arrangement(&self) -> Arrangement {
        let Workspace { dimension, side, lattices, value_bytes } = self.workspace;
        let (layer, swizzled) = (self.size * self.cells, dimension == 3 && side.is_power_of_two());
        let packed = Arrangement { layer_stride: layer, swizzled, orders: [ORDERS[0]; 3] };
        if self.are_alone() {
            return packed;
        }
        let choices = &ORDERS[..if self.are_within_warps() { 2 } else { ORDERS.len() }];
        let with_best_orders = |layer_stride| {
            let (mut arrangement, mut total) = (Arrangement { layer_stride, ..packed }, 0);
            // The last axis keeps the order of the nodes, and has no conflicts.
            for axis in 0..dimension - 1 {
                let rated =
                    choices.iter().map(|&order| (self.passes(arrangement, axis, order), order));
                let (passes, order) = rated.min_by_key(|rated| rated.0).unwrap_or_default();
                arrangement.orders[axis] = order;
                total += passes;
            }
            (total, arrangement)
        };
        let fits = |stride: &usize| lattices * side * stride * value_bytes <= SHARED_BYTES;
        let strides = (layer..layer + BANK_BYTES / value_bytes).filter(fits);
        strides.map(with_best_orders).min_by_key(|rated| rated.0).map_or(packed, |rated| rated.1)
    }

    /// The passes over the banks in which each thread reaches a point of its line along `axis`.
    fn passes(&self, arrangement: Arrangement, axis: usize, order: Order) -> usize {
        let Workspace { dimension, side, value_bytes, .. } = self.workspace;
        let (banks, threads) = (BANK_BYTES / value_bytes, self.size * self.cells);
        let (periods, extents) = (self.periods(order), self.extents());
        let address = |thread: usize| {
            let [a, b, cell] = [0, 1, 2].map(|index| thread / periods[index] % extents[index]);
            let (x, y, layer) = match (dimension, axis) {
                (2, _) => (0, 0, a),
                (_, 0) => (0, a, b),
                _ => (a, 0, b),
            };
            let x = if arrangement.swizzled { x ^ y } else { x };
            x + side * y + self.size * cell + arrangement.layer_stride * layer
        };
        let of_group = |first: usize| {
            let mut visits = [0; WARP];
            (first..threads.min(first + banks))
                .for_each(|thread| visits[address(thread) % banks] += 1);
            visits.into_iter().fold(0, usize::max)
        };
        (0..threads).step_by(banks).map(of_group).sum()
    }
}
