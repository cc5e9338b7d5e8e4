//! Uniform and local refinement: 2:1-balanced trees on the mesh's cells.

mod partition;
mod seams;
pub(crate) mod slots;
mod trees;

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub(crate) use seams::{Seams, Stitch};
pub(crate) use trees::{Cell, Trees};

use super::{Face, Mesh};
use crate::comm::Comm;
use crate::{Error, Result};

/// A refinement of a [`Mesh`]: its leaves, in space-filling order.
///
/// Leaves that share part of a face or an edge differ by at most one level, and each has the exact
/// geometry of its part of the root. Cloning is cheap. On several ranks, each holds a run of the leaves.
#[derive(Clone)]
pub struct Forest {
    trees: Arc<Trees>,
    leaves: Arc<[u32]>,
    comm: Comm,
    /// The leaves before those of each rank, and then all.
    starts: Arc<[usize]>,
    seams: Arc<OnceLock<Seams>>,
}

impl Forest {
    /// The most times that a cell of the mesh can be halved.
    pub const MAX_LEVEL: usize = 30;

    /// The most leaves that one process holds: entities are numbered with 32 bits.
    pub const MAX_LEAVES: usize = 150_000_000;

    /// The forest whose leaves are the cells of `mesh`.
    pub fn new(mesh: impl Into<Arc<Mesh>>) -> Self {
        Self::shared(mesh.into(), Comm::default())
    }

    fn of(trees: Arc<Trees>, leaves: Vec<u32>, comm: Comm) -> Self {
        let mut starts = vec![0];
        comm.gather(leaves.len())
            .into_iter()
            .for_each(|count| starts.push(starts[starts.len() - 1] + count));
        Self { trees, leaves: leaves.into(), comm, starts: starts.into(), seams: Arc::default() }
    }

    /// The mesh of the roots.
    pub fn mesh(&self) -> &Mesh {
        self.trees.mesh()
    }

    /// The number of leaves on this rank.
    pub fn cell_count(&self) -> usize {
        self.leaves.len()
    }

    /// The number of leaves on all ranks.
    pub fn total_cells(&self) -> usize {
        self.starts[self.comm.size()]
    }

    /// The ranks that share the leaves.
    pub(crate) fn comm(&self) -> Comm {
        self.comm
    }

    /// What the leaves have in common with those of other ranks. All ranks must ask at once.
    pub(crate) fn seams(&self) -> &Seams {
        self.seams.get_or_init(|| Seams::new(&self.trees, self.comm, &self.leaves, |_| true))
    }

    /// Whether all leaves of all ranks have one level.
    pub(crate) fn is_uniform(&self) -> bool {
        self.have_one_level(&self.leaves)
    }

    /// Whether each run of 2^d leaves of this rank is the children of one cell.
    #[cfg(feature = "cuda")]
    pub(crate) fn is_in_families(&self) -> bool {
        self.leaves.par_chunks(1 << self.mesh().dimension()).with_min_len(1 << 10).all(|run| {
            let parent = self.trees.parent(run[0]);
            parent.is_some_and(|parent| self.trees.children(parent).eq(run.iter().copied()))
        })
    }

    fn have_one_level(&self, cells: &[u32]) -> bool {
        let levels =
            cells.par_iter().with_min_len(1 << 12).map(|&id| 1u32 << self.trees.cell(id).level);
        self.comm.merged(levels.reduce(|| 0, |a, b| a | b), |a, b| a | b).count_ones() <= 1
    }

    /// How many times the root of `leaf` was halved to make it.
    pub fn level(&self, leaf: usize) -> usize {
        self.cell(leaf).level.into()
    }

    /// Halves every leaf `times` times.
    pub fn refined_uniformly(self, times: usize) -> Result<Self> {
        let growth = 2f64.powf(times as f64 * self.mesh().dimension() as f64);
        check_leaf_count(self.total_cells() as f64 * growth / self.comm.size() as f64)?;
        (0..times).try_fold(self, |forest, _| {
            let all = vec![true; forest.cell_count()];
            forest.split(&all)
        })
    }

    /// Halves the leaves for which `is_marked` holds, and as many more as balance needs.
    pub fn refined(self, is_marked: impl Fn(usize) -> bool + Sync + Send) -> Result<Self> {
        let mut marks: Vec<bool> = (0..self.cell_count()).into_par_iter().map(is_marked).collect();
        if !self.is_uniform() {
            self.balance(&self.leaves, self.seams(), &mut marks);
        }
        self.split(&marks)
    }

    /// Merges every family of leaves that balance lets go, unless all leaves are roots. No leaf changes
    /// its rank, so the result needs [`Self::spread_over`] before it is coarsened again.
    pub(crate) fn coarsened(&self) -> Option<Self> {
        let family = 1 << self.mesh().dimension();
        let parent = |leaf: &u32| self.trees.parent(*leaf);
        let runs = || self.leaves.chunk_by(|a, b| parent(a).is_some() && parent(a) == parent(b));
        let (parents, mut stay_split): (Vec<u32>, Vec<bool>) =
            runs().filter_map(|run| Some((parent(&run[0])?, run.len() < family))).unzip();
        if self.comm.all(parents.is_empty()) {
            return None;
        }
        if !self.have_one_level(&parents) {
            let seams = Seams::new(&self.trees, self.comm, &parents, |index| !stay_split[index]);
            self.balance(&parents, &seams, &mut stay_split);
        }

        let mut stay_split = stay_split.into_iter();
        let mut leaves = Vec::new();
        for run in runs() {
            match parent(&run[0]) {
                Some(parent) if stay_split.next() == Some(false) => leaves.push(parent),
                _ => leaves.extend_from_slice(run),
            }
        }
        Some(Self::of(self.trees.clone(), leaves, self.comm))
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

    /// Splits the marked leaves, which must keep the balance, and shares the leaves out anew.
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
        let forest = Self::of(self.trees, leaves, self.comm);
        Ok(forest.spread_over(forest.comm.size()).unwrap_or(forest))
    }

    /// Marks more of `cells` until no marked one touches a coarser unmarked one.
    ///
    /// A marked cell posts its level on the edges and faces of its parent that it touches, where the
    /// coarser neighbours find it.
    fn balance(&self, cells: &[u32], seams: &Seams, marks: &mut [bool]) {
        let (trees, dimension) = (self.trees(), self.mesh().dimension());
        let level = |id: u32| trees.cell(id).level;
        let shared_spans = 1.min(dimension - 1)..dimension;
        let shared: Vec<usize> = (0..slots::count(dimension))
            .filter(|&slot| shared_spans.contains(&slots::span(slot)))
            .collect();
        let posted: Vec<AtomicU8> = (0..trees.entity_count()).map(|_| AtomicU8::new(0)).collect();
        let mut fresh: Vec<usize> = (0..cells.len()).filter(|&index| marks[index]).collect();
        while self.comm.any(!fresh.is_empty()) {
            fresh.par_iter().for_each(|&index| {
                let Some(parent) = trees.parent(cells[index]) else { return };
                let cell = trees.cell(cells[index]);
                let corner = slots::of_corner(cell.position());
                for &slot in shared.iter().filter(|&&slot| slots::lies_in(corner, slot)) {
                    posted[trees.entities(parent)[slot] as usize].fetch_max(cell.level, Relaxed);
                }
            });
            for (stitch, level) in seams.hear(|entity| posted[entity].load(Relaxed)) {
                posted[stitch.entity].fetch_max(level, Relaxed);
            }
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
