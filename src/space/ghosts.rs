//! The unknowns that a rank's cells read but another rank owns, and the ways to and from their owners.
//!
//! An unknown belongs to the first leaf in space-filling order that has it, and so to that leaf's rank.
//! A vector ends with its ghosts. In the vectors of a solver they are zero, except during a cell loop,
//! so sums over a vector count each unknown once.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::Space;
use crate::comm::{Parcels, Route};
use crate::mesh::{Forest, Stitch};

/// What a rank's leaves make of an entity.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Usage(u8);

impl Usage {
    /// Whether they `read` its unknowns, `have` it rather than just hang on it, and `fix` it.
    pub fn new(read: bool, have: bool, fix: bool) -> Self {
        Self(u8::from(read) | u8::from(have) << 1 | u8::from(fix) << 2)
    }

    fn get(self) -> [bool; 3] {
        [0, 1, 2].map(|bit| self.0 >> bit & 1 == 1)
    }
}

/// Who owns the entities that the leaves of several ranks read.
pub(super) struct Ownership {
    /// This rank's, with each other rank that reads them, and whether that one fixes them.
    pub lent: Vec<(Stitch, bool)>,
    /// Those of other ranks, with their owners.
    pub borrowed: Vec<Stitch>,
}

impl Ownership {
    /// Settles it, given the `usage` of each entity on this rank.
    pub fn settle(forest: &Forest, usage: impl Fn(usize) -> Usage) -> Self {
        let (rank, mut heard) = (forest.comm().rank(), forest.seams().hear(&usage));
        heard.retain(|(stitch, theirs)| usage(stitch.entity).get()[0] && theirs.get()[0]);
        let mut owners = HashMap::new();
        for (stitch, theirs) in &heard {
            let first = if usage(stitch.entity).get()[1] { rank } else { usize::MAX };
            let owner = owners.entry(stitch.entity).or_insert(first);
            if theirs.get()[1] {
                *owner = stitch.rank.min(*owner);
            }
        }
        let (mut lent, mut borrowed) = (Vec::new(), Vec::new());
        for (stitch, theirs) in heard {
            match owners[&stitch.entity] {
                owner if owner == rank => lent.push((stitch, theirs.get()[2])),
                owner if owner == stitch.rank => borrowed.push(stitch),
                _ => {}
            }
        }
        Self { lent, borrowed }
    }

    /// The route from the owners to the ghosts, given the unknowns of each entity.
    pub fn route(&self, forest: &Forest, dofs: impl Fn(Stitch) -> Range<u32>) -> Route {
        let list = |stitches: &mut dyn Iterator<Item = Stitch>| {
            let mut lists = Parcels::<u32>::new();
            stitches.for_each(|stitch| lists.entry(stitch.rank).or_default().extend(dofs(stitch)));
            lists
        };
        let sources = list(&mut self.lent.iter().map(|lent| lent.0));
        Route::new(forest.comm(), sources, list(&mut self.borrowed.iter().copied()))
    }
}

/// The part of a cell loop that a block belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It reads no ghosts, and runs while their values are on the way.
    Early,
    /// It reads ghosts.
    Border,
    /// It reads none, and runs while their sums are on the way back.
    Late,
}

impl Space {
    /// The entries that stand for other ranks' unknowns. They come last.
    pub(crate) fn ghosts(&self) -> Range<usize> {
        self.fixed().end..self.dofs()
    }

    /// From the unknowns that other ranks read to their ghosts there.
    pub(crate) fn ghost_route(&self) -> &Route {
        &self.numbering.ghost_route
    }

    /// Sets the ghosts of `vector` to their owners' values.
    pub(crate) fn update_ghosts<T: Pod>(&self, vector: &mut [T]) {
        let route = self.ghost_route();
        let lent = Vec::from_iter(route.sources.iter().map(|(_, dof)| vector[dof]));
        vector[self.ghosts()].copy_from_slice(&route.forward(&lent, 1, || {}));
    }

    /// Adds the ghosts of `vector` to their owners, and zeroes them.
    pub(super) fn return_ghosts(&self, vector: &mut [f64]) {
        let route = self.ghost_route();
        let sums = route.backward(&vector[self.ghosts()], 1, || {});
        route.sources.iter().zip(sums).for_each(|((_, dof), sum)| vector[dof] += sum);
        vector[self.ghosts()].fill(0.0);
    }

    /// Hands each of `notes` on a ghost to its owner, and appends those on this rank's unknowns.
    pub(crate) fn send_to_owners<const N: usize>(&self, notes: &mut Vec<(u32, [f64; N])>) {
        let (route, first) = (self.ghost_route(), self.ghosts().start);
        let mut parcels = Parcels::<f64>::new();
        for (dof, note) in notes.extract_if(.., |note| note.0 as usize >= first) {
            let (links, ghost) = (&route.targets.links, dof as usize - first);
            let (owner, part) = &links[links.partition_point(|(_, part)| part.end <= ghost)];
            parcels
                .entry(*owner)
                .or_default()
                .extend([(ghost - part.start) as f64].into_iter().chain(note));
        }
        let arrived = self.comm().deliver(parcels);
        for (rank, part) in &route.sources.links {
            for row in arrived.get(rank).into_iter().flat_map(|rows| rows.chunks(1 + N)) {
                let dof = route.sources.indices[part.start + row[0] as usize];
                notes.push((dof, std::array::from_fn(|index| row[1 + index])));
            }
        }
    }

    /// The route from each unknown to itself in `other`, which differs only in its partition.
    pub(crate) fn route_to(&self, other: &Self) -> Route {
        // The leaf that owns an unknown is the same in any partition.
        let list = |own: &Self, other: &Self| {
            let dofs = |leaves: Range<usize>| {
                let leaves = leaves.into_par_iter().with_min_len(256);
                leaves.flat_map_iter(|leaf| own.owned_dofs(leaf).map(|(_, dof)| dof)).collect()
            };
            own.forest
                .holders_in(&other.forest)
                .map(|(rank, leaves)| (rank, dofs(leaves)))
                .collect()
        };
        Route::new(self.comm(), list(self, other), list(other, self))
    }

    /// The stages that this rank's cell loops have: all three, or with no neighbours only the first.
    pub(crate) fn stage_count(&self) -> usize {
        if self.ghost_route().is_empty() { 1 } else { 3 }
    }

    /// Those of `groups`, of which each stage has equally many, that belong to `stage`.
    pub(crate) fn in_stage(&self, stage: Stage, groups: usize) -> Range<usize> {
        let each = groups / self.stage_count();
        stage as usize * each..(stage as usize + 1) * each
    }

    /// The stage of each block.
    pub(crate) fn stages(&self) -> Vec<Stage> {
        let (blocks, first) = (self.block_count(), self.ghosts().start as u32);
        if self.stage_count() == 1 {
            return vec![Stage::Early; blocks];
        }
        let reads_ghosts =
            |leaf| self.runs(leaf).iter().any(|run| run.stride > 0 && run.first >= first);
        let is_border = |block: usize| self.leaves_of(block..block + 1).any(reads_ghosts);
        let is_border: Vec<bool> = (0..blocks).into_par_iter().map(is_border).collect();
        // Neighbours wait for each other between stages, so they should get there at the same time.
        let mut early = 0..(blocks / 4).max(1);
        let stage = |is_border| match is_border {
            true => Stage::Border,
            false => early.next().map_or(Stage::Late, |_| Stage::Early),
        };
        is_border.into_iter().map(stage).collect()
    }
}
