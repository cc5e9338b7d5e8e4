//! Numbers the unknowns entity by entity, in the order in which the leaves reach them.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::ghosts::{Ownership, Usage};
use super::{Layout, Run};
use crate::comm::Route;
use crate::device::exclusive_scan_in_place;
use crate::mesh::{Face, Forest, Stitch, slots};
use crate::{Error, Result};

/// The classes of unknowns, in the order in which a vector holds them.
pub(super) const PRIVATE: u8 = 0;
pub(super) const SHARED: u8 = 1;
pub(super) const FIXED: u8 = 2;

/// Private, and numbered in turn with its like in the block's other strands.
const INTERLEAVED: u8 = 3;

pub(super) struct Numbering {
    /// The unknowns of an entity are evenly spaced, in its own frame.
    first_dofs: Vec<u32>,
    /// Of each entity.
    classes: Vec<u8>,
    strand_count: u8,
    /// The slots whose entities have unknowns.
    filled: Vec<usize>,
    /// For each leaf, a bit for each slot whose entity it was the first to reach.
    owned_slots: Vec<u32>,
    /// The first unknown that each block owns, class after class, and then the total.
    starts: Vec<u32>,
    blocks: usize,
    /// From the unknowns that other ranks read to their ghosts there.
    pub ghost_route: Route,
}

impl Numbering {
    pub fn new(forest: &Forest, layout: &Layout, degree: usize, fixed: &[Face]) -> Result<Self> {
        let dimension = forest.mesh().dimension();
        let (slot_count, block_cells) = (slots::count(dimension), layout.block_cells);
        let sizes: Vec<u32> =
            (0..slot_count).map(|slot| (degree as u32 - 1).pow(slots::span(slot) as u32)).collect();
        let filled: Vec<usize> = (0..slot_count).filter(|&slot| sizes[slot] > 0).collect();
        let leaves = || (0..forest.cell_count()).into_par_iter().with_min_len(256);
        let entities = || (0..forest.trees().entity_count()).into_par_iter().with_min_len(1 << 14);
        let visit = |leaf: usize, slot: usize| (leaf * slot_count + slot) as u32;

        let first_visits: Vec<AtomicU32> = entities().map(|_| u32::MAX.into()).collect();
        leaves().for_each(|leaf| {
            let (source, borrowed) =
                (layout.sources(forest, leaf), layout.mask(leaf).borrowed_slots());
            for &slot in filled.iter().filter(|&slot| borrowed >> slot & 1 == 0) {
                let first = &first_visits[source(slot).0];
                if first.load(Relaxed) > visit(leaf, slot) {
                    first.fetch_min(visit(leaf, slot), Relaxed);
                }
            }
        });

        let classes: Vec<AtomicU8> = entities().map(|_| PRIVATE.into()).collect();
        let claim = |leaf: usize| {
            let (source, first_leaf) = (layout.sources(forest, leaf), leaf - leaf % block_cells);
            // A periodic cell can meet itself, and the threads of a one-cell block would then race.
            let visits = if block_cells == 1 { 0 } else { block_cells * slot_count };
            let mut owned = 0;
            for &slot in &filled {
                let entity = source(slot).0;
                let first = first_visits[entity].load(Relaxed);
                if first == visit(leaf, slot) {
                    owned |= 1 << slot;
                } else if first.wrapping_sub(visit(first_leaf, 0)) as usize >= visits {
                    classes[entity].store(SHARED, Relaxed);
                }
            }
            owned
        };
        let mut owned_slots: Vec<u32> = leaves().map(claim).collect();
        fixed.par_iter().with_min_len(256).for_each(|face| {
            let source = layout.sources(forest, face.cell as usize);
            let side = slots::of_side(dimension, face.side.into());
            for &slot in filled.iter().filter(|&&slot| slots::lies_in(slot, side)) {
                classes[source(slot).0].store(FIXED, Relaxed);
            }
        });

        let ownership = Ownership::settle(forest, |entity| {
            let (have, class) =
                (first_visits[entity].load(Relaxed) != u32::MAX, classes[entity].load(Relaxed));
            Usage::new(have || class != PRIVATE, have, class == FIXED)
        });
        for (stitch, is_fixed) in &ownership.lent {
            classes[stitch.entity].fetch_max(if *is_fixed { FIXED } else { SHARED }, Relaxed);
        }
        for stitch in &ownership.borrowed {
            let first = first_visits[stitch.entity].load(Relaxed) as usize;
            if first != u32::MAX as usize {
                owned_slots[first / slot_count] &= !(1 << (first % slot_count));
            }
        }
        let size_of = |stitch: &Stitch| (degree as u32 - 1).pow(stitch.span as u32);

        let for_each_owned = |block: usize, act: &mut dyn FnMut(usize, usize, u32)| {
            for leaf in block * block_cells..forest.cell_count().min((block + 1) * block_cells) {
                let entities = forest.trees().entities(forest.leaves()[leaf]);
                for slot in set_bits(owned_slots[leaf]) {
                    let entity = entities[slot] as usize;
                    act(entity, classes[entity].load(Relaxed).into(), sizes[slot]);
                }
            }
        };
        let blocks = forest.cell_count().div_ceil(block_cells);
        let count = |block| {
            let mut counts = [0; 3];
            for_each_owned(block, &mut |_, class, size| counts[class] += size);
            counts
        };
        let counts: Vec<[u32; 3]> = (0..blocks).into_par_iter().map(count).collect();
        let ghosts = ownership.borrowed.iter().map(size_of);
        let total: u64 = counts.iter().flatten().copied().chain(ghosts).map(u64::from).sum();
        if total >= u64::from(u32::MAX) {
            let limit = u32::MAX - 1;
            return Err(Error::TooLarge(format!(
                "it has {total} unknowns, and the limit is {limit} on one rank"
            )));
        }
        let by_class = (0..3).flat_map(|class| counts.iter().map(move |counts| counts[class]));
        let mut starts: Vec<u32> = by_class.chain([0]).collect();
        let mut next_ghost = exclusive_scan_in_place(&mut starts[..], 0)?;

        let first_dofs = first_visits;
        (0..blocks).into_par_iter().for_each(|block| {
            let mut next = [0, 1, 2].map(|class| starts[class * blocks + block]);
            for leaves in layout.strands.abreast(block) {
                let entity = |leaf: usize, slot: usize| {
                    forest.trees().entities(forest.leaves()[leaf])[slot] as usize
                };
                for slot in
                    set_bits(leaves.clone().fold(u32::MAX, |all, leaf| all & owned_slots[leaf]))
                {
                    if leaves
                        .clone()
                        .all(|leaf| classes[entity(leaf, slot)].load(Relaxed) == PRIVATE)
                    {
                        for (leaf, first) in leaves.clone().zip(next[0]..) {
                            first_dofs[entity(leaf, slot)].store(first, Relaxed);
                            classes[entity(leaf, slot)].store(INTERLEAVED, Relaxed);
                        }
                        next[0] += sizes[slot] * layout.strands.count as u32;
                    }
                }
            }
            for_each_owned(block, &mut |entity, class, size| {
                if let Some(next) = next.get_mut(class) {
                    first_dofs[entity].store(*next, Relaxed);
                    *next += size;
                }
            });
        });
        let mut first_dofs = Vec::from_iter(first_dofs.into_iter().map(AtomicU32::into_inner));
        for stitch in &ownership.borrowed {
            first_dofs[stitch.entity] = next_ghost;
            next_ghost += size_of(stitch);
        }
        let ghost_route = ownership.route(forest, |stitch| {
            first_dofs[stitch.entity]..first_dofs[stitch.entity] + size_of(&stitch)
        });
        let classes = classes.into_iter().map(AtomicU8::into_inner).collect();
        let strand_count = layout.strands.count as u8;
        Ok(Self {
            first_dofs,
            classes,
            strand_count,
            filled,
            owned_slots,
            starts,
            blocks,
            ghost_route,
        })
    }

    #[inline]
    pub fn run(&self, entity: usize, orientation: u8) -> Run {
        let stride = if self.classes[entity] == INTERLEAVED { self.strand_count } else { 1 };
        Run { first: self.first_dofs[entity], stride, orientation }
    }

    pub fn filled_slots(&self) -> &[usize] {
        &self.filled
    }

    pub fn owned_slots(&self, leaf: usize) -> u32 {
        self.owned_slots[leaf]
    }

    /// The unknowns of `class` that a run of blocks owns.
    pub fn owned_by(&self, class: u8, blocks: Range<usize>) -> Range<usize> {
        let start = |block: usize| self.starts[usize::from(class) * self.blocks + block] as usize;
        start(blocks.start)..start(blocks.end)
    }
}

pub(super) fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
