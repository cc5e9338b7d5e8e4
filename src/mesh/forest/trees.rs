//! Every cell that refinement has made, with the vertices, edges and faces that it shares.
//!
//! Splitting an entity of dimension k gives 3^k parts with consecutive ids, laid out in the entity's
//! own frame. A child therefore finds its entities from its parent's by arithmetic: no search, no
//! coordinates, and no special case for orientation or periodicity.

use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;

use super::{Forest, slots};
use crate::device::host_zeros;
use crate::mesh::Mesh;

const UNSPLIT: u32 = u32::MAX;

/// A cell of the forest: a dyadic box in the reference cell of its root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell {
    /// The mesh cell that it descends from.
    pub root: u32,
    /// How many times the root was halved.
    pub level: u8,
    /// Its low corner, in units of its own size.
    pub anchor: [u32; 3],
}

impl Cell {
    /// Which child of its parent it is: one bit per axis.
    pub fn position(&self) -> usize {
        (0..3).map(|axis| (self.anchor[axis] as usize & 1) << axis).sum()
    }

    /// Its child at `position`.
    pub fn child(&self, position: u32) -> Self {
        let anchor = [0, 1, 2].map(|axis| 2 * self.anchor[axis] + (position >> axis & 1));
        Self { root: self.root, level: self.level + 1, anchor }
    }

    /// The cell of `level` that it lies in.
    pub fn ancestor(&self, level: u8) -> Self {
        Self { root: self.root, level, anchor: self.anchor.map(|x| x >> (self.level - level)) }
    }

    /// A number that grows along the space-filling order. A cell has that of its first child.
    pub fn order(&self) -> u128 {
        let step = |order: u128, level| order << 3 | self.ancestor(level).position() as u128;
        (1..=self.level).fold(self.root.into(), step)
            << (3 * (Forest::MAX_LEVEL - usize::from(self.level)))
    }

    /// Its edge length in the root's reference cell.
    pub fn size(&self) -> f64 {
        1.0 / f64::from(1u32 << self.level)
    }

    /// The root's reference coordinate of its own coordinate `x` along `axis`.
    pub fn in_root(&self, axis: usize, x: f64) -> f64 {
        (f64::from(self.anchor[axis]) + x) * self.size()
    }

    /// Whether it touches side `2 * axis + end` of its root.
    pub fn touches_root_side(&self, side: usize) -> bool {
        self.anchor[side / 2] == (side as u32 % 2) * ((1 << self.level) - 1)
    }
}

/// The mesh's cells, which keep their numbers, followed by all their descendants. It only grows, so
/// ids stay valid through refinement.
#[derive(Clone)]
pub(crate) struct Trees {
    mesh: Arc<Mesh>,
    /// The parent of each run of 2^d descendants, and where it stands.
    families: Vec<(u32, Cell)>,
    entities: Vec<u32>,
    orientations: Vec<u8>,
    /// The first part of each entity that there was before the last split. A vertex is its own only part.
    first_part: Vec<u32>,
    entity_count: usize,
    first_child: Vec<u32>,
}

impl Trees {
    pub(super) fn new(mesh: Arc<Mesh>) -> Self {
        let (families, entities, orientations, first_part, first_child) = Default::default();
        let entity_count = mesh.entity_count();
        Self { mesh, families, entities, orientations, first_part, entity_count, first_child }
    }

    /// The mesh of the roots.
    pub fn mesh(&self) -> &Arc<Mesh> {
        &self.mesh
    }

    /// One more than the largest entity id.
    pub fn entity_count(&self) -> usize {
        self.entity_count
    }

    /// Where cell `id` stands.
    pub fn cell(&self, id: u32) -> Cell {
        let Some(index) = self.descendant(id) else {
            return Cell { root: id, level: 0, anchor: [0; 3] };
        };
        let dimension = self.mesh.dimension();
        self.families[index >> dimension].1.child(index as u32 % (1 << dimension))
    }

    /// The parent of cell `id`, unless it is a root.
    pub fn parent(&self, id: u32) -> Option<u32> {
        self.descendant(id).map(|index| self.families[index >> self.mesh.dimension()].0)
    }

    /// The entity in each slot of cell `id`.
    pub fn entities(&self, id: u32) -> &[u32] {
        let slots = slots::count(self.mesh.dimension());
        match self.descendant(id) {
            Some(index) => &self.entities[index * slots..][..slots],
            None => self.mesh.entities(id as usize),
        }
    }

    /// How cell `id` lies against the entity in each slot, as in [`Mesh::orientations`].
    pub fn orientations(&self, id: u32) -> &[u8] {
        let slots = slots::count(self.mesh.dimension());
        match self.descendant(id) {
            Some(index) => &self.orientations[index * slots..][..slots],
            None => self.mesh.orientations(id as usize),
        }
    }

    pub(super) fn is_split(&self, id: u32) -> bool {
        self.first_child.get(id as usize).is_some_and(|&first| first != UNSPLIT)
    }

    /// The children of a cell that has been split.
    pub(super) fn children(&self, id: u32) -> std::ops::Range<u32> {
        let first = self.first_child[id as usize];
        first..first + (1 << self.mesh.dimension())
    }

    fn descendant(&self, id: u32) -> Option<usize> {
        (id as usize).checked_sub(self.mesh.cell_count())
    }

    /// Gives children to those of `cells` that have none yet.
    pub(super) fn split(&mut self, cells: impl Iterator<Item = u32>) {
        let dimension = self.mesh.dimension();
        let (slots, children) = (slots::count(dimension), 1 << dimension);
        let known_families = self.families.len();
        let mut entity_count = self.entity_count();
        let mut first_part = std::mem::take(&mut self.first_part);
        first_part.resize(entity_count, UNSPLIT);
        self.first_child.resize(self.mesh.cell_count() + known_families * children, UNSPLIT);
        for id in cells {
            if self.first_child[id as usize] != UNSPLIT {
                continue;
            }
            let first_child = self.mesh.cell_count() + self.families.len() * children;
            self.first_child[id as usize] = first_child as u32;
            self.families.push((id, self.cell(id)));
            for (slot, &entity) in self.entities(id).iter().enumerate() {
                let first = &mut first_part[entity as usize];
                if slots::span(slot) == 0 {
                    *first = entity;
                } else if *first == UNSPLIT {
                    *first = entity_count as u32;
                    entity_count += slots::count(slots::span(slot));
                }
            }
        }
        (self.first_part, self.entity_count) = (first_part, entity_count);

        let origins: Vec<Origin> =
            (0..children * slots).map(|index| Origin::new(index / slots, index % slots)).collect();
        let len = self.families.len() * origins.len();
        let (mut entities, mut orientations) =
            (lengthened(&self.entities, len), lengthened(&self.orientations, len));
        let outputs = (
            entities.par_chunks_mut(origins.len()).skip(known_families),
            orientations.par_chunks_mut(origins.len()).skip(known_families),
        );
        (&self.families[known_families..], outputs).into_par_iter().for_each(
            |(&(parent, _), (entities, orientations))| {
                let (outer, outer_orientations) =
                    (self.entities(parent), self.orientations(parent));
                for (index, origin) in origins.iter().enumerate() {
                    let (part, orientation) =
                        origin.parts[outer_orientations[origin.slot] as usize];
                    entities[index] =
                        self.first_part[outer[origin.slot] as usize] + u32::from(part);
                    orientations[index] = orientation;
                }
            },
        );
        (self.entities, self.orientations) = (entities, orientations);
    }
}

/// `values`, and then zeros up to `len`. All threads share the cost of touching the new pages.
fn lengthened<T: Pod + Send + Sync>(values: &[T], len: usize) -> Vec<T> {
    const CHUNK: usize = 1 << 18;
    let mut longer = host_zeros(len);
    let chunks = longer[..values.len()].par_chunks_mut(CHUNK).zip(values.par_chunks(CHUNK));
    chunks.for_each(|(to, from)| to.copy_from_slice(from));
    longer
}

/// Where one slot of one child comes from.
struct Origin {
    /// The slot of the parent that holds it.
    slot: usize,
    /// For each orientation of that slot: which part it is, and the child's orientation to it.
    parts: [(u8, u8); 8],
}

impl Origin {
    fn new(child: usize, own_slot: usize) -> Self {
        let own = slots::digits(own_slot);
        // Along each axis the two children's slots take places 0 to 4 in the parent.
        let places = [0, 1, 2].map(|axis| 2 * (child >> axis & 1) + own[axis]);
        let outer = places.map(|place| place.div_ceil(3));
        let slot = slots::from_digits(outer);
        let parts = std::array::from_fn(|orientation| {
            let orientation = orientation as u8;
            let inner = places.map(|place| place.saturating_sub(1));
            let part = slots::index_in_entity(slot, orientation, 3, inner);
            let inherited = match (slots::span(own_slot), slots::span(slot)) {
                (0, _) => 0,
                (1, 2) => {
                    let mut spanning = (0..3).filter(|&axis| outer[axis] == 1);
                    let rank = spanning.position(|axis| own[axis] == 1).unwrap_or_default();
                    orientation >> rank & 1
                }
                _ => orientation,
            };
            (part as u8, inherited)
        });
        Self { slot, parts }
    }
}
