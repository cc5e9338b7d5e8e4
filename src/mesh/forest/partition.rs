//! Shares the leaves among the ranks, as equal runs of the space-filling order.
//!
//! Every rank has the mesh, and grows only the trees above its own leaves. No cut divides a family of
//! leaves, so a rank can merge its families, and move functions between them and their parents, alone.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Cell, Forest, Trees};
use crate::comm::{Comm, Parcels};
use crate::mesh::Mesh;

/// Moving leaves takes about as long as making them, so ranks may have this many times their share.
const TOLERATED_LOAD: f64 = 1.02;

impl Forest {
    /// This rank's part of the forest whose leaves are the cells of `mesh`.
    pub(crate) fn shared(mesh: Arc<Mesh>, comm: Comm) -> Self {
        let start = |rank: usize| (mesh.cell_count() * rank).div_ceil(comm.size()) as u32;
        let leaves = (start(comm.rank())..start(comm.rank() + 1)).collect();
        Self::of(Arc::new(Trees::new(mesh)), leaves, comm)
    }

    /// The same leaves in equal shares on the first `ranks` ranks, unless they lie so already.
    pub(crate) fn spread_over(&self, ranks: usize) -> Option<Self> {
        let (comm, total, own) = (self.comm(), self.total_cells(), self.own());
        let starts_family = |leaf: usize| self.cell(leaf - own.start).position() == 0;
        let share = if comm.rank() < ranks { total.div_ceil(ranks) } else { 0 };
        let is_fair = own.len() as f64 <= TOLERATED_LOAD * share as f64;
        if comm.all(own.is_empty() || is_fair && starts_family(own.start)) {
            return None;
        }
        let start = |rank: usize| {
            let even = (total * rank.min(ranks)).div_ceil(ranks);
            (even.max(own.start)..own.end).find(|&leaf| starts_family(leaf)).unwrap_or(total)
        };
        let mut starts = Vec::from_iter((0..=comm.size()).map(start));
        comm.combine(&mut starts, usize::min);
        self.moved(&starts, Arc::new(Trees::new(self.trees.mesh().clone())))
    }

    /// The same leaves, each on the rank that has it or its children in `finer`, unless they lie so
    /// already.
    pub(crate) fn beneath(&self, finer: &Self) -> Option<Self> {
        let first = finer.leaves.first().map_or(u128::MAX, |&id| finer.trees.cell(id).order());
        let before = |order| self.leaves.partition_point(|&id| self.trees.cell(id).order() < order);
        let mut starts = Vec::from_iter(self.comm.gather(first).into_iter().map(before));
        starts.push(self.cell_count());
        self.comm.add_up(&mut starts);
        // A rank without leaves starts where the next one does.
        (1..starts.len())
            .rev()
            .for_each(|rank| starts[rank - 1] = starts[rank - 1].min(starts[rank]));
        self.moved(&starts, finer.trees.clone())
    }

    /// Each rank that holds some of this rank's leaves in `other`, which has the same leaves, and which.
    pub(crate) fn holders_in(&self, other: &Self) -> impl Iterator<Item = (usize, Range<usize>)> {
        overlaps(self.own(), &other.starts)
    }

    /// Where this rank's leaves stand among those of all ranks.
    fn own(&self) -> Range<usize> {
        self.starts[self.comm.rank()]..self.starts[self.comm.rank() + 1]
    }

    /// The forest in which the ranks have these `starts`, if they are new. It grows from `trees`.
    fn moved(&self, starts: &[usize], mut trees: Arc<Trees>) -> Option<Self> {
        if *starts == *self.starts {
            return None;
        }
        let pack = |leaf| {
            let Cell { root, level, anchor: [x, y, z] } = self.cell(leaf);
            [root, level.into(), x, y, z]
        };
        let parcels: Parcels<_> = overlaps(self.own(), starts)
            .map(|(rank, leaves)| (rank, leaves.map(pack).collect()))
            .collect();
        let unpack =
            |[root, level, anchor @ ..]: [u32; 5]| Cell { root, level: level as u8, anchor };
        let cells = Vec::from_iter(self.comm.deliver(parcels).into_values().flatten().map(unpack));

        let mut ids = Vec::from_iter(cells.iter().map(|cell| cell.root));
        for level in 1..=cells.iter().map(|cell| cell.level).max().unwrap_or(0) {
            let parents = ids.iter().zip(&cells).filter(|(_, cell)| cell.level >= level);
            let parents = parents.map(|(&id, _)| id);
            if !parents.clone().all(|id| trees.is_split(id)) {
                Arc::make_mut(&mut trees).split(parents);
            }
            let deeper = ids.par_iter_mut().zip(&cells).filter(|(_, cell)| cell.level >= level);
            deeper.for_each(|(id, cell)| {
                *id = trees.children(*id).start + cell.ancestor(level).position() as u32;
            });
        }
        Some(Self::of(trees, ids, self.comm))
    }
}

/// The ranks with these `starts` that hold some of `leaves`, and which, counted from the first.
fn overlaps(leaves: Range<usize>, starts: &[usize]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let local = move |start: usize| start.clamp(leaves.start, leaves.end) - leaves.start;
    let parts = starts.array_windows().map(move |&[start, end]| local(start)..local(end));
    parts.enumerate().filter(|(_, part)| !part.is_empty())
}
