//! Operators on a CUDA card. The kernels are in `kernels/operator`, and are compiled for each kind of
//! cell when an operator first has it.

mod cell_loop;
mod compilation;
mod lineage;
mod patch_loop;
mod source;
mod summation;
mod team;
#[cfg(test)]
mod tests;
mod tuning;

use cell_loop::CudaCells;
use patch_loop::CudaPatches;

use super::Precision;
use super::executor::{CellJob, CellLoop, Loops, PatchJob, PatchLoop};
use crate::Result;
use crate::device::Cuda;

impl Loops for Cuda {
    fn cell_loop<T: Precision>(&self, job: CellJob) -> Result<Box<dyn CellLoop<T, Self>>> {
        Ok(Box::new(CudaCells::new(self, job)?))
    }

    fn patch_loop<T: Precision>(&self, job: PatchJob) -> Result<Box<dyn PatchLoop<T, Self>>> {
        Ok(Box::new(CudaPatches::new(self, job)?))
    }
}
