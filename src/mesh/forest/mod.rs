//! Uniform and local refinement: 2:1-balanced trees on the mesh's cells.

pub(crate) mod slots;
mod trees;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rayon::prelude::*;

pub(crate) use trees::{Cell, Trees};

use super::{Face, Mesh};
use crate::{Error, Result};

/// A refinement of a [`Mesh`]: its leaves, in space-filling order.
///
/// Leaves that share part of a face or an edge differ by at most one level, and each has the exact
/// geometry of its part of the root. Cloning is cheap.
#[derive(Clone)]
pub struct Forest {
    trees: Arc<Trees>,
    leaves: Arc<[u32]>,
}

impl Forest {
    /// The most times that a cell of the mesh can be halved.
    pub const MAX_LEVEL: usize = 30;

    /// The most leaves that one process holds: entities are numbered with 32 bits.
    pub const MAX_LEAVES: usize = 150_000_000;

    /// The forest whose leaves are the cells of `mesh`.
    pub fn new(mesh: impl Into<Arc<Mesh>>) -> Self {
        let mesh = mesh.into();
        let leaves = (0..mesh.cell_count() as u32).collect();
        Self { trees: Arc::new(Trees::new(mesh)), leaves }
    }

    /// The mesh of the roots.
    pub fn mesh(&self) -> &Mesh {
        self.trees.mesh()
    }

    /// The number of leaves.
    pub fn cell_count(&self) -> usize {
        self.leaves.len()
    }

    /// How many times the root of `leaf` was halved to make it.
    pub fn level(&self, leaf: usize) -> usize {
        self.cell(leaf).level.into()
    }

    /// Halves every leaf `times` times.
    pub fn refined_uniformly(self, times: usize) -> Result<Self> {
        let growth = 2f64.powf(times as f64 * self.mesh().dimension() as f64);
        check_leaf_count(self.cell_count() as f64 * growth)?;
        (0..times).try_fold(self, |forest, _| {
            let all = vec![true; forest.cell_count()];
            forest.split(&all)
        })
    }

    /// Halves the leaves for which `is_marked` holds, and as many more as balance needs.
    pub fn refined(self, is_marked: impl Fn(usize) -> bool + Sync + Send) -> Result<Self> {
        let mut marks: Vec<bool> = (0..self.cell_count()).into_par_iter().map(is_marked).collect();
        self.balance(&self.leaves, &mut marks);
        self.split(&marks)
    }

    /// Merges every family of leaves that balance lets go, unless all leaves are roots.
    pub(crate) fn coarsened(&self) -> Option<Self> {
        let family = 1 << self.mesh().dimension();
        let parent = |leaf: &u32| self.trees.parent(*leaf);
        let runs = || self.leaves.chunk_by(|a, b| parent(a).is_some() && parent(a) == parent(b));
        let (parents, mut stay_split): (Vec<u32>, Vec<bool>) =
            runs().filter_map(|run| Some((parent(&run[0])?, run.len() < family))).unzip();
        if parents.is_empty() {
            return None;
        }
        self.balance(&parents, &mut stay_split);

        let mut stay_split = stay_split.into_iter();
        let mut leaves = Vec::new();
        for run in runs() {
            match parent(&run[0]) {
                Some(parent) if stay_split.next() == Some(false) => leaves.push(parent),
                _ => leaves.extend_from_slice(run),
            }
        }
        Some(Self { trees: self.trees.clone(), leaves: leaves.into() })
    }

    /// All cells and their topology.
    pub(crate) fn trees(&self) -> &Trees {
        &self.trees
    }

    /// The id in [`Self::trees`] of each leaf.
    pub(crate) fn leaves(&self) -> &[u32] {
        &self.leaves
    }

    /// Where `leaf` stands.
    pub(crate) fn cell(&self, leaf: usize) -> Cell {
        self.trees.cell(self.leaves[leaf])
    }

    /// The cell label of the root of `leaf`.
    pub(crate) fn label(&self, leaf: usize) -> usize {
        self.mesh().cell_label(self.cell(leaf).root as usize)
    }

    /// The leaves that descend from `root`.
    pub(crate) fn leaves_of(&self, root: u32) -> Range<usize> {
        let before = |root| self.leaves.partition_point(|&id| self.trees.cell(id).root < root);
        before(root)..before(root + 1)
    }

    /// The sides of leaves that lie on those of [`Mesh::faces`] whose label `is_wanted`, sorted by
    /// leaf.
    pub(crate) fn faces(&self, is_wanted: impl Fn(usize) -> bool + Sync) -> Vec<Face> {
        let by_root = self.mesh().faces().par_chunk_by(|a, b| a.cell == b.cell);
        let any_wanted = |faces: &&[Face]| faces.iter().any(|face| is_wanted(face.label as usize));
        let is_wanted = &is_wanted;
        let of_root = by_root.filter(any_wanted).flat_map_iter(|faces| {
            self.leaves_of(faces[0].cell).flat_map(move |leaf| {
                let cell = self.cell(leaf);
                let touched = faces.iter().filter(move |face| {
                    cell.touches_root_side(face.side.into()) && is_wanted(face.label as usize)
                });
                touched.map(move |face| Face { cell: leaf as u32, ..*face })
            })
        });
        of_root.collect()
    }

    /// Splits the marked leaves, which must keep the balance.
    fn split(mut self, marks: &[bool]) -> Result<Self> {
        let marked = || self.leaves.iter().zip(marks).filter(|(_, mark)| **mark).map(|(id, _)| *id);
        if marked().any(|id| usize::from(self.trees.cell(id).level) == Self::MAX_LEVEL) {
            let limit = Self::MAX_LEVEL;
            return Err(Error::TooLarge(format!("a cell can be halved at most {limit} times")));
        }
        let count = self.leaves.len() + marked().count() * ((1 << self.mesh().dimension()) - 1);
        check_leaf_count(count as f64)?;

        Arc::make_mut(&mut self.trees).split(marked());
        let mut leaves = Vec::with_capacity(count);
        for (&id, &mark) in self.leaves.iter().zip(marks) {
            leaves.extend(if mark { self.trees.children(id) } else { id..id + 1 });
        }
        Ok(Self { trees: self.trees, leaves: leaves.into() })
    }

    /// Marks more of `cells` until no marked one touches a coarser unmarked one.
    ///
    /// A marked cell posts its level on the edges and faces of its parent that it touches, where the
    /// coarser neighbours find it.
    fn balance(&self, cells: &[u32], marks: &mut [bool]) {
        let (trees, dimension) = (self.trees(), self.mesh().dimension());
        let level = |id: u32| trees.cell(id).level;
        if marks.iter().all(|&mark| mark)
            || cells.par_iter().all(|&id| level(id) == level(cells[0]))
        {
            return;
        }
        let shared_spans = 1.min(dimension - 1)..dimension;
        let shared: Vec<usize> = (0..slots::count(dimension))
            .filter(|&slot| shared_spans.contains(&slots::span(slot)))
            .collect();
        let posted: Vec<AtomicU8> = (0..trees.entity_count()).map(|_| AtomicU8::new(0)).collect();
        let mut fresh: Vec<usize> = (0..cells.len()).filter(|&index| marks[index]).collect();
        while !fresh.is_empty() {
            fresh.par_iter().for_each(|&index| {
                let Some(parent) = trees.parent(cells[index]) else { return };
                let cell = trees.cell(cells[index]);
                let corner = slots::of_corner(cell.position());
                for &slot in shared.iter().filter(|&&slot| slots::lies_in(corner, slot)) {
                    posted[trees.entities(parent)[slot] as usize].fetch_max(cell.level, Relaxed);
                }
            });
            let is_too_coarse = |id: u32| {
                let (entities, level) = (trees.entities(id), level(id));
                shared.iter().any(|&slot| posted[entities[slot] as usize].load(Relaxed) > level)
            };
            let indices = (0..cells.len()).into_par_iter();
            fresh = indices.filter(|&index| !marks[index] && is_too_coarse(cells[index])).collect();
            fresh.iter().for_each(|&index| marks[index] = true);
        }
    }
}

/// Those of `faces`, which are sorted by leaf, that belong to `leaves`.
pub(crate) fn faces_in(faces: &[Face], leaves: Range<usize>) -> &[Face] {
    let before = |leaf| faces.partition_point(|face| (face.cell as usize) < leaf);
    &faces[before(leaves.start)..before(leaves.end)]
}

fn check_leaf_count(count: f64) -> Result<()> {
    if count <= Forest::MAX_LEAVES as f64 {
        return Ok(());
    }
    let limit = Forest::MAX_LEAVES;
    Err(Error::TooLarge(format!("refining gives {count:.3e} cells, and the limit is {limit}")))
}
