//! Sums cell contributions into a vector on the host, in parallel and in a fixed order.

use std::ops::Range;

use rayon::prelude::*;

use super::Space;
use super::numbering::{FIXED, PRIVATE, SHARED};
use crate::Result;
use crate::device::host_zeros;

/// Takes the contributions of one run of leaves.
pub(crate) struct Assembler<'a> {
    /// The first unknown and the entries of each class that the run owns.
    owned: [(usize, &'a mut [f64]); 3],
    /// Contributions to other runs' unknowns, which are added afterwards.
    foreign: Vec<(u32, f64)>,
}

impl Assembler<'_> {
    /// Adds `value` to the entry of `dof`.
    pub fn add(&mut self, dof: u32, value: f64) {
        let mut entries = self.owned.iter_mut();
        match entries
            .find_map(|(first, entries)| entries.get_mut((dof as usize).wrapping_sub(*first)))
        {
            Some(entry) => *entry += value,
            None => self.foreign.push((dof, value)),
        }
    }
}

impl Space {
    /// Runs of whole blocks, each worth a parallel task. They do not depend on the number of threads.
    fn block_runs(&self) -> Vec<Range<usize>> {
        let nodes = (self.forest.cell_count() * self.cell_nodes() / 64).clamp(1 << 12, 1 << 18);
        let step = (nodes / self.cell_nodes() / self.block_cells()).max(1);
        let starts = (0..self.block_count()).step_by(step);
        starts.map(|start| start..self.block_count().min(start + step)).collect()
    }

    /// Calls `visit` on runs of leaves in parallel, and returns the results in the leaves' order. Of
    /// several errors, the first in that order is returned.
    pub(crate) fn map_runs<R: Send>(
        &self,
        visit: impl Fn(Range<usize>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let runs = self.block_runs().into_par_iter();
        runs.map(|blocks| visit(self.leaves_of(blocks))).collect::<Vec<_>>().into_iter().collect()
    }

    /// Like [`Self::map_runs`], and returns also the vector that `visit` adds to on all ranks. Its
    /// ghosts are zero.
    pub(crate) fn assemble<R: Send>(
        &self,
        visit: impl Fn(Range<usize>, &mut Assembler) -> Result<R> + Sync,
    ) -> Result<(Vec<f64>, Vec<R>)> {
        let mut vector = host_zeros(self.dofs());
        let (free, fixed) = vector.split_at_mut(self.fixed().start);
        let (private, shared) = free.split_at_mut(self.shared().start);
        let mut rest = [private, shared, fixed];
        let deal = |blocks: Range<usize>| {
            let owned = [PRIVATE, SHARED, FIXED].map(|class| {
                let dofs = self.numbering.owned_by(class, blocks.clone());
                let entries = rest[usize::from(class)].split_off_mut(..dofs.len());
                (dofs.start, entries.expect("the runs tile each class"))
            });
            (self.leaves_of(blocks), Assembler { owned, foreign: Vec::new() })
        };
        let runs: Vec<_> = self.block_runs().into_iter().map(deal).collect();
        let work = |(leaves, mut assembler): (_, Assembler)| {
            visit(leaves, &mut assembler).map(|result| (result, assembler.foreign))
        };
        let outcomes: Vec<Result<_>> = runs.into_par_iter().map(work).collect();
        let mut results = Vec::new();
        for outcome in outcomes {
            let (result, foreign) = outcome?;
            foreign.into_iter().for_each(|(dof, value)| vector[dof as usize] += value);
            results.push(result);
        }
        self.return_ghosts(&mut vector);
        Ok((vector, results))
    }
}
