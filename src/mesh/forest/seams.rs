//! The vertices, edges and faces that a rank's cells have in common with other ranks' cells.
//!
//! Each rank numbers entities in its own way, so they are matched by a [`Key`]. A rank posts the key
//! of each entity on the skin of its cells to a rank that the key's hash picks, which tells it who else
//! has posted that key. Neither orientation nor periodicity is a special case, and no rank needs
//! another's cells.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{Forest, Trees, slots};
use crate::comm::{Comm, Parcels, Route};

/// Names an entity alike on all ranks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
struct Key {
    /// The entity of the mesh in whose interior it lies.
    outer: u32,
    /// Its centre in the frame of that entity, which is [`WHOLE`] wide.
    centre: [u32; 3],
    /// Its dimension.
    span: u32,
}

/// Twice the cells along a root at the deepest level, so that all centres are whole numbers.
const WHOLE: u32 = 2 << Forest::MAX_LEVEL;

impl Key {
    fn new(trees: &Trees, id: u32, slot: usize) -> Self {
        let (cell, digits) = (trees.cell(id), slots::digits(slot));
        let half = WHOLE >> (cell.level + 1);
        let in_root = [0, 1, 2].map(|axis| (2 * cell.anchor[axis] + digits[axis] as u32) * half);
        let outer =
            slots::from_digits(in_root.map(|x| usize::from(x > 0) + usize::from(x == WHOLE)));
        let (orientation, place) =
            (trees.orientations(cell.root)[outer], in_root.map(|x| x as usize));
        Self {
            outer: trees.entities(cell.root)[outer],
            centre: slots::in_entity(outer, orientation, WHOLE as usize + 1, place)
                .map(|x| x as u32),
            span: slots::span(slot) as u32,
        }
    }
}

/// An entity that this rank has in common with another. Both list theirs in the same order.
#[derive(Clone, Copy)]
pub(crate) struct Stitch {
    /// The other rank.
    pub rank: usize,
    /// The entity's id on this one.
    pub entity: usize,
    /// Its dimension.
    pub span: usize,
}

/// The entities that some cells, or their parents, have in common with those of other ranks.
#[derive(Default)]
pub(crate) struct Seams {
    /// From each stitch to its twin.
    route: Route,
    spans: Vec<u8>,
}

impl Seams {
    /// Those of `cells`. Unless a cell `is_exclusive`, by its index, other ranks may list it too.
    pub(super) fn new(
        trees: &Trees,
        comm: Comm,
        cells: &[u32],
        is_exclusive: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        if comm.is_alone() {
            return Self::default();
        }
        let skin = skin(trees, cells, is_exclusive);
        let (mut keys, mut posted) = (Parcels::<Key>::new(), Parcels::<usize>::new());
        for (index, (key, _)) in skin.iter().enumerate() {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
            let home = hash as usize % comm.size();
            keys.entry(home).or_default().push(*key);
            posted.entry(home).or_default().push(index);
        }

        let mut posters = HashMap::<Key, Vec<[usize; 2]>>::new();
        for (rank, keys) in comm.deliver(keys) {
            (0..)
                .zip(keys)
                .for_each(|(place, key)| posters.entry(key).or_default().push([rank, place]));
        }
        let mut answers = Parcels::<[usize; 2]>::new();
        for posters in posters.values() {
            for &[rank, place] in posters {
                let others = posters.iter().filter(|other| other[0] != rank);
                answers.entry(rank).or_default().extend(others.map(|other| [other[0], place]));
            }
        }

        let mut stitches = Vec::new();
        for (home, answers) in comm.deliver(answers) {
            stitches.extend(answers.into_iter().map(|[rank, place]| (rank, posted[&home][place])));
        }
        stitches.sort_unstable();
        Self::of(
            comm,
            stitches.into_iter().map(|(rank, index)| {
                let (key, entity) = skin[index];
                Stitch { rank, entity: entity as usize, span: key.span as usize }
            }),
        )
    }

    /// `stitches` ascend in rank.
    fn of(comm: Comm, stitches: impl Iterator<Item = Stitch>) -> Self {
        let (mut entities, mut spans) = (Parcels::<u32>::new(), Vec::new());
        for Stitch { rank, entity, span } in stitches {
            entities.entry(rank).or_default().push(entity as u32);
            spans.push(span as u8);
        }
        Self { route: Route::new(comm, entities.clone(), entities), spans }
    }

    /// Those of its entities that have this dimension.
    pub fn of_span(&self, span: usize) -> Self {
        Self::of(self.route.comm, self.stitches().filter(|stitch| stitch.span == span))
    }

    /// Each entity, once for each other rank that has it, lowest rank first.
    pub fn stitches(&self) -> impl Iterator<Item = Stitch> {
        let ends = self.route.sources.iter().zip(&self.spans);
        ends.map(|((rank, entity), &span)| Stitch { rank, entity, span: span.into() })
    }

    /// Swaps `width` of `values` for each stitch with the rank at its other end.
    pub fn swap<T: Pod>(&self, values: &[T], width: usize) -> Vec<T> {
        self.route.forward(values, width, || {})
    }

    /// Each stitch, with what `tell` says of its entity on the other rank.
    pub fn hear<T: Pod>(&self, tell: impl Fn(usize) -> T) -> Vec<(Stitch, T)> {
        let told = Vec::from_iter(self.stitches().map(|stitch| tell(stitch.entity)));
        self.stitches().zip(self.swap(&told, 1)).collect()
    }
}

/// The keys and ids, sorted, of the entities on those sides of `cells` that no other of them shares, and
/// on the same sides of their parents. All that other ranks' cells have or hang on is among them.
fn skin(
    trees: &Trees,
    cells: &[u32],
    is_exclusive: impl Fn(usize) -> bool + Sync,
) -> Vec<(Key, u32)> {
    let dimension = trees.mesh().dimension();
    let side_slots = Vec::from_iter((0..2 * dimension).map(|side| slots::of_side(dimension, side)));
    let closure = |&side: &usize| {
        (0..slots::count(dimension)).filter(move |&slot| slots::lies_in(slot, side))
    };
    let closures: Vec<Vec<usize>> = side_slots.iter().map(|side| closure(side).collect()).collect();

    let visits: Vec<AtomicU8> = (0..trees.entity_count()).map(|_| 0.into()).collect();
    let cells = || cells.par_iter().copied().enumerate().with_min_len(1024);
    cells().filter(|&(index, _)| is_exclusive(index)).for_each(|(_, id)| {
        let entities = trees.entities(id);
        side_slots
            .iter()
            .for_each(|&slot| _ = visits[entities[slot] as usize].fetch_add(1, Relaxed));
    });
    let mut found: Vec<(u32, u32, u8)> = cells()
        .fold(Vec::new, |mut found, (_, id)| {
            let entities = trees.entities(id);
            let is_open =
                |&side: &usize| visits[entities[side_slots[side]] as usize].load(Relaxed) < 2;
            for side in (0..2 * dimension).filter(is_open) {
                let is_outer = trees.cell(id).position() >> (side / 2) & 1 == side % 2;
                for id in trees.parent(id).filter(|_| is_outer).into_iter().chain([id]) {
                    let entities = trees.entities(id);
                    found.extend(
                        closures[side].iter().map(|&slot| (entities[slot], id, slot as u8)),
                    );
                }
            }
            found
        })
        .flatten_iter()
        .collect();
    found.par_sort_unstable_by_key(|found| found.0);
    found.dedup_by_key(|found| found.0);
    let mut keyed: Vec<_> = found
        .into_par_iter()
        .map(|(entity, id, slot)| (Key::new(trees, id, slot.into()), entity))
        .collect();
    keyed.par_sort_unstable();
    keyed
}
