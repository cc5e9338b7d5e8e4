//! Operators on CPU threads, with a cell in each SIMD lane.

mod cell;
mod cell_loop;
mod diagonal;
mod lanes;
mod multilinear;
mod patch_loop;
mod rows;
mod schedule;
mod simplex;
mod step;
mod sweep;

use cell_loop::CpuCells;
use lanes::with_widest_lanes;
use patch_loop::CpuPatches;

use super::batches::Grouping;
use super::executor::{CellJob, CellLoop, Loops, PatchJob, PatchLoop};
use crate::Result;
use crate::device::{Cpu, Real};
use crate::space::Space;

/// `f32` or `f64`: the precisions that operators run in.
pub trait Precision: Real + Compiled {}

/// Entry points that are not generic, so that the kernels are compiled once, in this crate.
pub trait Compiled: Real {
    fn cpu_cells(job: CellJob) -> Result<Box<dyn CellLoop<Self, Cpu>>>;
    fn cpu_patches(job: PatchJob) -> Result<Box<dyn PatchLoop<Self, Cpu>>>;
}

macro_rules! precision {
    ($real:ty, $vectors:ident) => {
        impl Precision for $real {}

        impl Compiled for $real {
            fn cpu_cells(job: CellJob) -> Result<Box<dyn CellLoop<Self, Cpu>>> {
                with_widest_lanes!($vectors, zero => Ok(Box::new(CpuCells::new(zero, job)?) as _))
            }

            fn cpu_patches(job: PatchJob) -> Result<Box<dyn PatchLoop<Self, Cpu>>> {
                with_widest_lanes!($vectors, zero => Ok(Box::new(CpuPatches::new(zero, job)?) as _))
            }
        }
    };
}
precision!(f32, f32s);
precision!(f64, f64s);

impl Loops for Cpu {
    fn cell_loop<T: Precision>(&self, job: CellJob) -> Result<Box<dyn CellLoop<T, Self>>> {
        T::cpu_cells(job)
    }

    fn patch_loop<T: Precision>(&self, job: PatchJob) -> Result<Box<dyn PatchLoop<T, Self>>> {
        T::cpu_patches(job)
    }
}

/// Calls `build` with the grouping of the leaves of `space` by block.
fn by_block<R>(space: &Space, build: impl FnOnce(Grouping) -> R) -> R {
    build(Grouping { count: space.block_count(), of_leaf: &|leaf| leaf / space.block_cells() })
}
