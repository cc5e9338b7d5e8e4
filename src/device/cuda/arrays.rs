//! Copies, algorithms and scatters on the card.
//!
//! # Safety
//!
//! Each `unsafe` function here needs its walks, lanes and addresses to be those of live views on
//! the card, of which the caller may write the targets and outputs.

use std::array;

use super::{Argument, Cuda, Kernel, Launch};
use crate::Result;
use crate::device::algorithm::{Lane, Scan};
use crate::device::scatter::Color;
use crate::device::view::Walk;
use crate::device::{Combine, Element};

/// The threads of each block.
pub(super) const THREADS: usize = 256;

/// The copies of a duplicated scatter view.
pub(in crate::device) const COPIES: usize = 8;

pub(super) const COMMON: &str = include_str!("../../../kernels/common.cuh");
const WALK: &str = include_str!("../../../kernels/walk.cuh");

impl Argument for Walk {}
impl<T> Argument for Lane<T> {}

/// The file of `kernels/` that a kernel is in, with what it is compiled for.
#[derive(Clone, Copy)]
pub(super) enum Program {
    Copy,
    Reduce(Combine),
    Scan,
    Scatter(Combine),
}

impl Program {
    pub fn source<T: Element>(self) -> String {
        let (definitions, shared, file) = match self {
            Self::Copy => (String::new(), WALK, include_str!("../../../kernels/copy.cu")),
            Self::Reduce(combine) => (
                format!("using Combine = {combine:?};"),
                "",
                include_str!("../../../kernels/reduce.cu"),
            ),
            Self::Scan => (
                format!("constexpr int ITEMS = {};", scan_items::<T>()),
                "",
                include_str!("../../../kernels/scan.cu"),
            ),
            Self::Scatter(combine) => (
                format!("using Combine = {combine:?};\nconstexpr int COPIES = {COPIES};"),
                WALK,
                include_str!("../../../kernels/scatter.cu"),
            ),
        };
        format!("{}{COMMON}{definitions}\n{shared}{file}", prelude::<T>())
    }
}

/// What `kernels/common.cuh` needs the host to define.
pub(super) fn prelude<T: Element>() -> String {
    let (name, unroll) = (T::CUDA_NAME, unroll::<T>());
    format!("using T = {name};\nconstexpr int THREADS = {THREADS}, UNROLL = {unroll};\n")
}

/// The elements that a thread has in flight: enough bytes to hide the latency of memory.
fn unroll<T>() -> usize {
    32 / size_of::<T>().max(4)
}

/// The elements that a thread scans: a tile fills 32 kB of shared memory at most.
fn scan_items<T>() -> usize {
    128 / size_of::<T>().max(4) - 1
}

impl Cuda {
    fn array_kernel<T: Element>(&self, program: Program, name: &str) -> Result<Kernel> {
        self.kernel(&program.source::<T>(), name)
    }

    /// The most blocks of a reduction: a few rounds of all that the card holds.
    fn reduction_blocks(&self) -> usize {
        16 * self.limits().multiprocessors
    }

    /// The length of the `cells` of `grid_reduce` in `kernels/common.cuh`.
    pub(in crate::device) fn sum_cells(&self) -> usize {
        2 + self.reduction_blocks()
    }

    /// The launch of a `for_each` over `len` elements.
    pub(super) fn map_launch<T>(len: usize) -> Launch {
        Launch::new(len.div_ceil(THREADS * unroll::<T>()), THREADS)
    }

    /// The launch of a `for_each` over `len` elements that ends in a `grid_reduce`.
    pub(super) fn reduction_launch<T>(&self, len: usize) -> Launch {
        Launch::new(Self::map_launch::<T>(len).blocks.clamp(1, self.reduction_blocks()), THREADS)
    }

    pub(in crate::device) unsafe fn fill<T: Element>(
        &self,
        walk: &Walk,
        to: *mut T,
        value: T,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            if walk.is_contiguous() && bytemuck::bytes_of(&value) == bytemuck::bytes_of(&T::ZERO) {
                return self.card.zero(to.cast(), walk.len * size_of::<T>());
            }
            let kernel = self.array_kernel::<T>(Program::Copy, "fill")?;
            kernel.launch(Self::map_launch::<T>(walk.len), &[walk, &to.addr(), &value])
        }
    }

    pub(in crate::device) unsafe fn copy<T: Element>(
        &self,
        walk: &Walk,
        to: *mut T,
        from: *const T,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            if walk.is_contiguous() {
                return self.card.copy(to.cast(), from.cast(), walk.len * size_of::<T>());
            }
            let kernel = self.array_kernel::<T>(Program::Copy, "copy")?;
            kernel.launch(Self::map_launch::<T>(walk.len), &[walk, &to.addr(), &from.addr()])
        }
    }

    pub(in crate::device) unsafe fn iota<T: Element>(
        &self,
        output: Lane<T>,
        first: T,
    ) -> Result<()> {
        let kernel = self.array_kernel::<T>(Program::Copy, "iota")?;
        // SAFETY: as the caller promises.
        unsafe { kernel.launch(Self::map_launch::<T>(output.len), &[&output, &first]) }
    }

    pub(in crate::device) unsafe fn adjacent_difference<T: Element>(
        &self,
        input: Lane<T>,
        output: Lane<T>,
    ) -> Result<()> {
        let kernel = self.array_kernel::<T>(Program::Copy, "adjacent_difference")?;
        // SAFETY: as the caller promises.
        unsafe { kernel.launch(Self::map_launch::<T>(output.len), &[&input, &output]) }
    }

    pub(in crate::device) unsafe fn reduce<T: Element>(
        &self,
        input: Lane<T>,
        combine: Combine,
    ) -> Result<T> {
        let kernel = self.array_kernel::<T>(Program::Reduce(combine), "reduce")?;
        let (launch, identity) = (self.reduction_launch::<T>(input.len), combine.identity::<T>());
        // SAFETY: as the caller promises, and there are cells for every block.
        self.with_scratch(8 * self.sum_cells(), |cells| unsafe {
            kernel.launch(launch, &[&input, &identity, &cells])
        })
    }

    pub(in crate::device) unsafe fn scan<T: Element>(
        &self,
        input: Lane<T>,
        output: Lane<T>,
        initial: T,
        kind: Scan,
    ) -> Result<T> {
        if input.len == 0 {
            return Ok(initial);
        }
        let kernel = self.array_kernel::<T>(Program::Scan, "scan")?;
        let tiles = input.len.div_ceil(THREADS * scan_items::<T>());
        let inclusive = u32::from(kind == Scan::Inclusive);
        // SAFETY: as the caller promises, and the board has its head and a post for each tile and
        // group, of 16 bytes each.
        self.with_scratch(16 * (1 + tiles + tiles / THREADS), |board| unsafe {
            kernel.launch(
                Launch::new(tiles, THREADS),
                &[&input, &output, &initial, &inclusive, &board],
            )
        })
    }

    /// Combines each source element into its target.
    pub(in crate::device) unsafe fn contribute<T: Element>(
        &self,
        combine: Combine,
        walk: &Walk,
        to: *mut T,
        from: *const T,
    ) -> Result<()> {
        let kernel = self.array_kernel::<T>(Program::Scatter(combine), "contribute")?;
        // SAFETY: as the caller promises.
        unsafe { kernel.launch(Self::map_launch::<T>(walk.len), &[walk, &to.addr(), &from.addr()]) }
    }

    /// Scatters atomically into `copies`, which have `len` elements each. The walk's target is the
    /// indices, and its source the values. Returns the largest index that was out of range.
    pub(in crate::device) unsafe fn scatter<T: Element>(
        &self,
        combine: Combine,
        (walk, indices, values): (&Walk, *const u32, *const T),
        copies: &[*mut T],
        len: usize,
    ) -> Result<Option<u32>> {
        let kernel = self.array_kernel::<T>(Program::Scatter(combine), "scatter")?;
        let copies: [usize; COPIES] = array::from_fn(|k| copies[k % copies.len()].addr());
        let (launch, indices, values) =
            (Self::map_launch::<T>(walk.len), indices.addr(), values.addr());
        // SAFETY: as the caller promises, and the kernel checks each index.
        let beyond: u64 = self.with_scratch(8, |beyond| unsafe {
            kernel.launch(launch, &[walk, &indices, &values, &copies, &len, &beyond])
        })?;
        Ok(beyond.checked_sub(1).map(|index| index as u32))
    }

    /// Scatters one colour after another, without atomics.
    pub(in crate::device) unsafe fn scatter_colors<T: Element>(
        &self,
        combine: Combine,
        colors: impl Iterator<Item = Color>,
        (values, [row_stride, column_stride]): (*const T, [usize; 2]),
        target: *mut T,
    ) -> Result<()> {
        let kernel = self.array_kernel::<T>(Program::Scatter(combine), "scatter_color")?;
        for color in colors {
            let (writers, indices) = (color.writers.at(0).addr(), color.indices.at(0).addr());
            let arguments: [&dyn Argument; _] = [
                &color.count,
                &writers,
                &indices,
                &color.width,
                &values.addr(),
                &row_stride,
                &column_stride,
                &target.addr(),
            ];
            // SAFETY: as the caller promises, and no two writers of a colour meet.
            unsafe {
                kernel.launch(Launch::new(color.count.div_ceil(THREADS), THREADS), &arguments)
            }?;
        }
        Ok(())
    }
}
