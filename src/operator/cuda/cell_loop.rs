//! Launches the cell kernels, kind by kind.

use std::ops::Range;

use rayon::prelude::*;

use super::compilation::Compilation;
use super::lineage;
use super::source::{CellProgram, Context, Task};
use super::summation::{Summation, Target, Update, by_launch, context};
use super::team::Teams;
use crate::Result;
use crate::device::cuda::Argument;
use crate::device::{Cuda, Real, Vector, View, host_zeros};
use crate::operator::Relaxation;
use crate::operator::batches::{Batches, Lineup, Member, fill_lane};
use crate::operator::executor::{CellJob, CellLoop};
use crate::operator::kind::Kind;
use crate::space::Space;

pub(super) struct CudaCells<T: Real> {
    /// Those of cells come first: they store what those of faces add to.
    parts: Vec<Part<T>>,
    summation: Summation<T>,
}

/// The cells of one kind, with their kernels.
struct Part<T: Real> {
    /// Whether they are faces with a surface term, rather than cells.
    of_faces: bool,
    lineup: Lineup,
    indices: View<u32, 3, Cuda>,
    masks: Vector<u32, Cuda>,
    /// Empty unless the factors are those of the cells' ancestors.
    lineages: Vector<u64, Cuda>,
    factors: View<T, 3, Cuda>,
    /// By [`Task`].
    kernels: [CellKernel; 2],
}

struct CellKernel {
    teams: Teams,
    compilation: Compilation<1>,
}

impl CellKernel {
    fn start<T: Real>(cuda: &Cuda, context: Context, kind: Kind, task: Task) -> Self {
        let program = CellProgram::new::<T>(context, kind, task);
        let name = if task == Task::Apply { "apply" } else { "diagonal" };
        let compilation = Compilation::start(cuda, [name], move || program.source::<T>());
        Self { teams: program.teams, compilation }
    }
}

impl<T: Real> Part<T> {
    fn new(cuda: &Cuda, job: CellJob, context: Context, batches: Batches) -> Result<Self> {
        let start = |task| CellKernel::start::<T>(cuda, context, batches.kind, task);
        let kernels = [Task::Apply, Task::Diagonal].map(start);
        let (lineages, factors) =
            if CellProgram::new::<T>(context, batches.kind, Task::Apply).inherits() {
                lineage::trace(cuda, job, &batches)?
            } else {
                (Vector::zeros(cuda, "cell lineages", [0])?, batches.factors(cuda, job)?)
            };
        Ok(Self {
            of_faces: matches!(batches.members[0].0, Member::Face(_)),
            indices: indices(cuda, job.space, &batches)?,
            masks: batches.masks(cuda, job.integrand)?,
            lineup: batches.lineup,
            lineages,
            factors,
            kernels,
        })
    }
}

/// The unknown of each node: `[batch][node][lane]`.
fn indices(cuda: &Cuda, space: &Space, batches: &Batches) -> Result<View<u32, 3, Cuda>> {
    let Batches { kind, lineup: Lineup { lanes, .. }, ref members } = *batches;
    let mut indices = host_zeros(members.len() * kind.nodes());
    let batches = indices.par_chunks_mut(lanes * kind.nodes()).zip(members.par_chunks(lanes));
    batches.for_each_init(Vec::new, |dofs, (indices, members)| {
        for (lane, (member, _)) in members.iter().enumerate() {
            member.dofs(space, kind, dofs);
            fill_lane(indices, lanes, lane, dofs.iter().copied());
        }
    });
    View::from_vec(cuda, "cell indices", [members.len() / lanes, kind.nodes(), lanes], indices)
}

impl<T: Real> CudaCells<T> {
    pub fn new(cuda: &Cuda, job: CellJob) -> Result<Self> {
        let CellJob { space, integrand, scatter, .. } = job;
        let context = context(cuda, space, scatter);
        let lanes = |kind| CellProgram::new::<T>(context, kind, Task::Apply).teams.lanes();
        let all = by_launch(space, scatter, |grouping| Batches::all(integrand, grouping, lanes));
        let parts = all.into_iter().map(|batches| Part::new(cuda, job, context, batches));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let of_cells = parts.iter().filter(|part| !part.of_faces);
        let cells = of_cells.flat_map(|part| &part.lineup.groups).map(|places| places.len());
        Ok(Self { summation: Summation::new(cuda, space, scatter, cells.sum())?, parts })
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
        for Part { of_faces, lineup, indices, masks, lineages, factors, kernels } in &self.parts {
            let CellKernel { teams, compilation } = &kernels[task as usize];
            let [kernel] = compilation.kernels()?;
            let target = if *of_faces { target.adding() } else { target };
            let own: [&dyn Argument; 5] = [indices, masks, lineages, factors, &target];
            let arguments = [&own, more].concat();
            for places in &lineup.groups[groups.clone()] {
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
