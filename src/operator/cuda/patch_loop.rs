//! Launches the transfer kernels.

use super::compilation::Compilation;
use super::source::PatchProgram;
use super::summation::{Summation, by_launch, context};
use super::team::Teams;
use crate::Result;
use crate::device::{Cuda, Real, Vector};
use crate::operator::executor::{PatchJob, PatchLoop};
use crate::operator::patches::Patches;

pub(super) struct CudaPatches<T> {
    parts: Vec<Part>,
    summation: Summation<T>,
    coarse_dofs: usize,
    fine_dofs: usize,
}

/// The patches of one size, with their kernels.
struct Part {
    patches: Patches<Cuda>,
    teams: Teams,
    compilation: Compilation<2>,
}

impl<T: Real> CudaPatches<T> {
    pub fn new(cuda: &Cuda, PatchJob { coarse, fine, scatter }: PatchJob) -> Result<Self> {
        let (context, dimension) = (context(cuda, coarse, scatter), coarse.mesh().dimension());
        let all = by_launch(coarse, scatter, |grouping| {
            Patches::all(cuda, coarse, fine, grouping, PatchProgram::LANES)
        })?;
        let part = |patches: Patches<Cuda>| {
            let hanging = !patches.masks.is_empty();
            let program = PatchProgram::new::<T>(dimension, patches.table.clone(), hanging);
            let (teams, source) = (program.teams, move || program.source::<T>(context));
            let compilation = Compilation::start(cuda, ["prolong", "restrict_to"], source);
            Part { patches, teams, compilation }
        };
        Ok(Self {
            parts: all.into_iter().map(part).collect(),
            summation: Summation::new(cuda, coarse, scatter, coarse.forest().cell_count())?,
            coarse_dofs: coarse.dofs(),
            fine_dofs: fine.dofs(),
        })
    }
}

impl<T: Real> PatchLoop<T, Cuda> for CudaPatches<T> {
    fn prolong(&self, coarse: &Vector<T, Cuda>, fine: &mut Vector<T, Cuda>) -> Result<()> {
        assert_eq!((coarse.len(), fine.len()), (self.coarse_dofs, self.fine_dofs));
        for Part { patches, teams, compilation } in &self.parts {
            let [prolong, _] = compilation.kernels()?;
            let (Patches { coarse: from, masks, fine: to, .. }, all) =
                (patches, 0..patches.coarse.extents()[0]);
            // SAFETY: these are the kernel's arguments, and the indices are those of the two spaces.
            unsafe { teams.launch(prolong, &all, &[from, masks, to, coarse, fine]) }?;
        }
        Ok(())
    }

    fn restrict(&self, fine: &Vector<T, Cuda>, coarse: &mut Vector<T, Cuda>) -> Result<()> {
        assert_eq!((coarse.len(), fine.len()), (self.coarse_dofs, self.fine_dofs));
        self.summation.sum(None, coarse, |target, groups| {
            for Part { patches, teams, compilation } in &self.parts {
                let [_, restrict] = compilation.kernels()?;
                let Patches { coarse: to, masks, fine: from, lineup, .. } = patches;
                for places in &lineup.groups[groups.clone()] {
                    // SAFETY: as in `prolong`.
                    unsafe { teams.launch(restrict, places, &[to, masks, from, fine, &target]) }?;
                }
            }
            Ok(())
        })
    }
}
