//! Launches the cell kernels, kind by kind.

use std::ops::Range;

use super::compilation::Compilation;
use super::source::{CellProgram, Context, Task};
use super::summation::{Summation, Target, Update, by_launch, context};
use super::team::Teams;
use crate::Result;
use crate::device::cuda::Argument;
use crate::device::{Cuda, Real, Vector};
use crate::operator::Relaxation;
use crate::operator::batches::Batches;
use crate::operator::executor::{CellJob, CellLoop};
use crate::operator::kind::Kind;

pub(super) struct CudaCells<T: Real> {
    /// Those of cells come first: they store what those of faces add to.
    parts: Vec<Part<T>>,
    summation: Summation<T>,
}

/// The cells of one kind, with their kernels.
struct Part<T: Real> {
    batches: Batches<T, Cuda>,
    /// By [`Task`].
    kernels: [CellKernel; 2],
}

struct CellKernel {
    teams: Teams,
    compilation: Compilation<1>,
}

impl CellKernel {
    fn start<T: Real>(cuda: &Cuda, context: Context, kind: Kind, task: Task) -> Self {
        let program = CellProgram::new::<T>(kind, task);
        let name = if task == Task::Apply { "apply" } else { "diagonal" };
        let compilation = Compilation::start(cuda, [name], move || program.source::<T>(context));
        Self { teams: program.teams, compilation }
    }
}

impl<T: Real> CudaCells<T> {
    pub fn new(cuda: &Cuda, job: CellJob) -> Result<Self> {
        let CellJob { space, integrand, scale, scatter } = job;
        let context = context(cuda, space, scatter);
        let lanes = |kind| CellProgram::new::<T>(kind, Task::Apply).teams.lanes();
        let all = by_launch(space, scatter, |grouping| {
            Batches::all(cuda, integrand, scale, grouping, lanes)
        })?;
        let of_cells = all.iter().filter(|batches| !batches.of_faces);
        let cells = of_cells.flat_map(|batches| &batches.lineup.groups).map(|places| places.len());
        let summation = Summation::new(cuda, space, scatter, cells.sum())?;
        let part = |batches: Batches<T, Cuda>| {
            let start = |task| CellKernel::start::<T>(cuda, context, batches.kind, task);
            Part { kernels: [Task::Apply, Task::Diagonal].map(start), batches }
        };
        Ok(Self { parts: all.into_iter().map(part).collect(), summation })
    }

    /// Queues the kernels of `task` on the cells of `groups`.
    ///
    /// # Safety
    /// `more` must be their arguments after the target, with vectors of the space's length.
    unsafe fn launch(
        &self,
        task: Task,
        target: Target,
        groups: Range<usize>,
        more: &[&dyn Argument],
    ) -> Result<()> {
        for Part { batches, kernels } in &self.parts {
            let CellKernel { teams, compilation } = &kernels[task as usize];
            let [kernel] = compilation.kernels()?;
            let target = if batches.of_faces { target.adding() } else { target };
            let own: [&dyn Argument; 4] =
                [&batches.indices, &batches.masks, &batches.factors, &target];
            let arguments = [&own, more].concat();
            for places in &batches.lineup.groups[groups.clone()] {
                // SAFETY: the batches are laid out for this kernel, and their indices are the space's.
                unsafe { teams.launch(kernel, places, &arguments) }?;
            }
        }
        Ok(())
    }
}

impl<T: Real> CellLoop<T, Cuda> for CudaCells<T> {
    fn apply(&self, src: &Vector<T, Cuda>, dst: &mut Vector<T, Cuda>) -> Result<()> {
        src.expect_extents(dst.extents())?;
        // SAFETY: these are the kernel's arguments, and `sum` checks their common length.
        self.summation.sum(Some(src), dst, |target, groups| unsafe {
            self.launch(Task::Apply, target, groups, &[src, &Update::<T>::NONE])
        })
    }

    fn relax(
        &self,
        step: Relaxation<T, Cuda>,
        src: &Vector<T, Cuda>,
        product: &mut Vector<T, Cuda>,
        out: &mut Vector<T, Cuda>,
    ) -> Result<()> {
        // SAFETY: these are the kernel's arguments, and `relax` checks their lengths.
        self.summation.relax(step, src, product, out, |target, groups, update| unsafe {
            self.launch(Task::Apply, target, groups, &[src, &update])
        })
    }

    fn diagonal(&self, diagonal: &mut Vector<T, Cuda>) -> Result<()> {
        // SAFETY: the kernel takes no more arguments.
        self.summation.sum(None, diagonal, |target, groups| unsafe {
            self.launch(Task::Diagonal, target, groups, &[])
        })
    }
}
