//! Continuous Q_p spaces on a forest: numbering, hanging nodes and colouring.

mod assembly;
mod colouring;
mod evaluator;
mod functions;
mod ghosts;
mod hanging;
mod numbering;
mod strands;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use functions::Sample;

pub(crate) use assembly::Assembler;
pub(crate) use colouring::Colouring;
pub(crate) use evaluator::Evaluator;
pub(crate) use ghosts::Stage;
#[cfg(feature = "cuda")]
pub(crate) use hanging::half_table;
pub(crate) use hanging::{Constraints, Mask};
use numbering::Numbering;
pub(crate) use strands::Strands;

use crate::basis::MAX_DEGREE;
use crate::comm::Comm;
use crate::device::Backend;
use crate::mesh::{ALL, Forest, Mesh, slots};
use crate::{Error, Result};

/// How the leaves are cut into blocks, each of which one worker takes whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    /// Runs of leaves whose unknowns fit a core's cache.
    CacheSized,
    /// A block per leaf, as a GPU wants.
    SingleCells,
}

impl Blocking {
    /// The one that suits backend `B`.
    pub(crate) fn of<B: Backend>() -> Self {
        if B::ON_HOST { Self::CacheSized } else { Self::SingleCells }
    }
}

/// The continuous piecewise polynomials of one degree, with a node at each Gauss-Lobatto point.
///
/// A vector of this space holds, in order: the unknowns private to each block of leaves, those that
/// blocks share, and those that Dirichlet conditions fix. Hanging nodes have no unknowns. On several
/// ranks, each holds the unknowns that it owns, and then *ghosts* of those that its cells read from others.
pub struct Space {
    forest: Forest,
    degree: usize,
    /// Whether each face label has a Dirichlet condition.
    fixed_labels: Vec<bool>,
    blocking: Blocking,
    nodes: Vec<NodePlace>,
    layout: Layout,
    numbering: Numbering,
    /// The unknowns of all ranks: the free ones, and all.
    totals: [usize; 2],
    constraints: Constraints<f64>,
    colouring: OnceLock<Colouring>,
}

/// The unknowns of the entity in one slot of a cell.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Run {
    /// The first of them.
    pub first: u32,
    /// From each to the next.
    pub stride: u8,
    /// How the cell lies against the entity.
    pub orientation: u8,
}

/// Where one node of a cell finds its unknown.
#[derive(Clone, Copy)]
pub(crate) struct NodePlace {
    slot: u8,
    /// Its place in the slot's entity, for each orientation.
    places: [u16; 8],
}

impl NodePlace {
    /// The slot that holds the node.
    #[inline]
    pub fn slot(&self) -> usize {
        self.slot.into()
    }

    /// The node's unknown in a cell with these `runs`.
    #[inline]
    pub fn dof(&self, runs: &[Run; 27]) -> u32 {
        let Run { first, stride, orientation } = runs[self.slot()];
        first + u32::from(stride) * u32::from(self.places[usize::from(orientation) % 8])
    }
}

/// What the numbering is built on.
struct Layout {
    block_cells: usize,
    strands: Strands,
    /// Empty if no leaf hangs.
    masks: Vec<Mask>,
}

impl Layout {
    fn mask(&self, leaf: usize) -> Mask {
        self.masks.get(leaf).copied().unwrap_or_default()
    }

    /// The entity whose unknowns each slot of `leaf` reads, and the leaf's orientation to it.
    #[inline]
    fn sources<'a>(&self, forest: &'a Forest, leaf: usize) -> impl Fn(usize) -> (usize, u8) + 'a {
        let (trees, id) = (forest.trees(), forest.leaves()[leaf]);
        let borrowed = self.mask(leaf).borrowed_slots();
        let lender = if borrowed == 0 { id } else { trees.parent(id).unwrap_or(id) };
        let cells = [id, lender].map(|id| (trees.entities(id), trees.orientations(id)));
        move |slot| {
            let (entities, orientations) = cells[borrowed as usize >> slot & 1];
            (entities[slot] as usize, orientations[slot])
        }
    }
}

impl Space {
    /// The space of `degree` on `forest`, numbered to suit `backend`. Its unknowns are fixed on the
    /// named groups of faces, among which `"all"` is the outer boundary.
    pub fn continuous<B: Backend>(
        _backend: &B,
        forest: Forest,
        degree: usize,
        fixed: &[&str],
    ) -> Result<Arc<Self>> {
        let mesh = forest.mesh();
        let find = |name: &&str| mesh.find_group(name, mesh.dimension() - 1);
        let groups: Result<Vec<usize>, _> =
            fixed.iter().filter(|&&name| name != ALL).map(find).collect();
        let groups = groups.map_err(|cause| Error::input(mesh.name(), cause))?;
        let is_fixed = mesh.face_labels().iter().map(|label| {
            label.outer && fixed.contains(&ALL)
                || label.groups.iter().any(|group| groups.contains(group))
        });
        let is_fixed: Vec<bool> = is_fixed.collect();
        Self::new(forest, degree, |label| is_fixed[label], Blocking::of::<B>()).map(Arc::new)
    }

    /// The space of `degree` on `forest`, fixed on the faces whose label `is_fixed`.
    pub(crate) fn new(
        forest: Forest,
        degree: usize,
        is_fixed: impl Fn(usize) -> bool + Sync,
        blocking: Blocking,
    ) -> Result<Self> {
        if !(1..=MAX_DEGREE).contains(&degree) {
            return Err(Error::input("degree", format!("{degree} is not from 1 to {MAX_DEGREE}")));
        }
        let dimension = forest.mesh().dimension();
        let block_cells = match blocking {
            Blocking::CacheSized => {
                cache_sized_block(forest.cell_count(), degree.pow(dimension as u32))
            }
            Blocking::SingleCells => 1,
        };
        let strands = Strands::new(forest.cell_count(), block_cells);
        let layout = Layout { block_cells, strands, masks: Mask::of_leaves(&forest) };
        let numbering = Numbering::new(&forest, &layout, degree, &forest.faces(&is_fixed))?;
        let fixed =
            numbering.owned_by(numbering::FIXED, 0..forest.cell_count().div_ceil(block_cells));
        let mut totals = [fixed.start, fixed.end];
        forest.comm().add_up(&mut totals);
        let nodes = node_places(dimension, degree);
        let constraints = Constraints::new(dimension, degree);
        let fixed_labels = (0..forest.mesh().face_labels().len()).map(is_fixed).collect();
        Ok(Self {
            forest,
            degree,
            fixed_labels,
            blocking,
            nodes,
            layout,
            numbering,
            totals,
            constraints,
            colouring: OnceLock::new(),
        })
    }

    /// The space with the same conditions on another `forest` of this mesh, or of another `degree`.
    pub(crate) fn on(&self, forest: Forest, degree: usize) -> Result<Self> {
        Self::new(forest, degree, |label| self.fixed_labels[label], self.blocking)
    }

    /// The same space in equal shares on the first `ranks` ranks, unless it lies so already.
    pub(crate) fn spread_over(&self, ranks: usize) -> Result<Option<Arc<Self>>> {
        let forest = self.forest.spread_over(ranks);
        forest.map(|forest| self.on(forest, self.degree).map(Arc::new)).transpose()
    }

    /// The cells.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The mesh that the cells refine.
    pub fn mesh(&self) -> &Mesh {
        self.forest.mesh()
    }

    /// The polynomial degree in each direction.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The length of a vector of this space: the unknowns, fixed ones and ghosts included.
    pub fn dofs(&self) -> usize {
        self.fixed().end + self.ghost_route().targets.indices.len()
    }

    /// The unknowns of all ranks, fixed ones included.
    pub fn total_dofs(&self) -> usize {
        self.totals[1]
    }

    /// Those of them that are not fixed.
    pub(crate) fn total_free(&self) -> usize {
        self.totals[0]
    }

    /// The ranks that share it.
    pub(crate) fn comm(&self) -> Comm {
        self.forest.comm()
    }

    /// The unknowns that Dirichlet conditions fix. Only ghosts come after them.
    pub fn fixed(&self) -> Range<usize> {
        self.numbering.owned_by(numbering::FIXED, 0..self.block_count())
    }

    /// The free unknowns that several blocks or ranks touch.
    pub(crate) fn shared(&self) -> Range<usize> {
        self.numbering.owned_by(numbering::SHARED, 0..self.block_count())
    }

    /// The free unknowns that only `block` touches.
    pub(crate) fn private(&self, block: usize) -> Range<usize> {
        self.numbering.owned_by(numbering::PRIVATE, block..block + 1)
    }

    /// The number of leaves in each block but the last.
    pub(crate) fn block_cells(&self) -> usize {
        self.layout.block_cells
    }

    /// The number of blocks.
    pub(crate) fn block_count(&self) -> usize {
        self.forest.cell_count().div_ceil(self.block_cells())
    }

    /// The leaves of a run of blocks.
    pub(crate) fn leaves_of(&self, blocks: Range<usize>) -> Range<usize> {
        let start = |block: usize| (block * self.block_cells()).min(self.forest.cell_count());
        start(blocks.start)..start(blocks.end)
    }

    /// The blocks, in colours whose members share no unknown.
    pub(crate) fn colouring(&self) -> &Colouring {
        self.colouring.get_or_init(|| Colouring::new(self))
    }

    /// What hangs in `leaf`.
    pub(crate) fn mask(&self, leaf: usize) -> Mask {
        self.layout.mask(leaf)
    }

    /// Resolves the masks of this space's cells.
    pub(crate) fn constraints(&self) -> &Constraints<f64> {
        &self.constraints
    }

    /// The number of nodes of a cell.
    pub(crate) fn cell_nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The slot that holds `node` of a cell.
    pub(crate) fn slot_of(&self, node: usize) -> usize {
        self.nodes[node].slot.into()
    }

    /// The nodes of a cell that lie on side `2 * axis + end`, first remaining axis fastest.
    pub(crate) fn side_nodes(&self, side: usize) -> impl Iterator<Item = usize> + use<> {
        let n = self.degree + 1;
        let (stride, layer) = (n.pow(side as u32 / 2), side % 2 * self.degree);
        (0..self.cell_nodes() / n).map(move |k| k % stride + stride * (layer + k / stride * n))
    }

    /// The unknown that each node of `leaf` reads, first axis fastest. [`Mask`] says what that means
    /// where nodes hang.
    #[inline]
    pub(crate) fn cell_dofs(&self, leaf: usize) -> impl Iterator<Item = u32> + '_ {
        let runs = self.runs(leaf);
        self.nodes.iter().map(move |node| node.dof(&runs))
    }

    /// The unknowns that each slot of `leaf` reads.
    pub(crate) fn runs(&self, leaf: usize) -> [Run; 27] {
        self.runs_in(leaf, self.numbering.filled_slots().iter().copied())
    }

    /// The same for some `slots` alone.
    #[inline]
    fn runs_in(&self, leaf: usize, slots: impl Iterator<Item = usize>) -> [Run; 27] {
        let source = self.layout.sources(&self.forest, leaf);
        let mut runs = [Run::default(); 27];
        for slot in slots {
            let (entity, orientation) = source(slot);
            runs[slot] = self.numbering.run(entity, orientation);
        }
        runs
    }

    /// Where each node of a cell finds its unknown.
    pub(crate) fn node_places(&self) -> &[NodePlace] {
        &self.nodes
    }

    /// How each block is divided among SIMD lanes.
    pub(crate) fn strands(&self) -> Strands {
        self.layout.strands
    }

    /// Sets `dofs` to those of [`Self::cell_dofs`] that lie on `side`.
    pub(crate) fn side_dofs(&self, leaf: usize, side: usize, dofs: &mut Vec<u32>) {
        dofs.clear();
        dofs.extend(self.cell_dofs(leaf));
        for (place, node) in self.side_nodes(side).enumerate() {
            dofs[place] = dofs[node];
        }
        dofs.truncate(self.cell_nodes() / (self.degree + 1));
    }

    /// The nodes of `leaf` for whose unknowns it is the one leaf to answer, with those unknowns. A
    /// hanging node is never among them.
    pub(crate) fn owned_dofs(&self, leaf: usize) -> impl Iterator<Item = (usize, u32)> + '_ {
        let owned = self.numbering.owned_slots(leaf);
        let runs = self.runs_in(leaf, numbering::set_bits(owned));
        let nodes = self.nodes.iter().enumerate();
        nodes
            .filter(move |(_, node)| owned >> node.slot & 1 == 1)
            .map(move |(index, node)| (index, node.dof(&runs)))
    }

    /// The unknown at a vertex, given as an entity that the leaves use and that does not hang.
    pub(crate) fn vertex_dof(&self, entity: u32) -> u32 {
        self.numbering.run(entity as usize, 0).first
    }
}

/// A power of two, so that blocks follow the trees. It depends on the mesh alone, never on the number
/// of threads, because it fixes the order of sums.
fn cache_sized_block(cells: usize, dofs_per_cell: usize) -> usize {
    const MOST_DOFS: usize = 32 * 1024;
    const FEWEST_DOFS: usize = 2 * 1024;
    const FEWEST_CELLS: usize = 64;
    const WANTED_BLOCKS: usize = 128;
    let dofs = (cells * dofs_per_cell / WANTED_BLOCKS).clamp(FEWEST_DOFS, MOST_DOFS);
    1 << (dofs / dofs_per_cell).max(FEWEST_CELLS).ilog2()
}

/// The slot that holds `node` of a cell of `degree`.
pub(crate) fn slot_of_node(degree: usize, node: usize) -> usize {
    slots::from_digits(node_index(degree, node).map(|i| usize::from(i > 0) + i / degree))
}

/// The index of `node` along each axis of a cell of `degree`.
pub(crate) fn node_index(degree: usize, node: usize) -> [usize; 3] {
    let n = degree + 1;
    [node % n, node / n % n, node / n / n]
}

fn node_places(dimension: usize, degree: usize) -> Vec<NodePlace> {
    let n = degree + 1;
    let place = |node: usize| {
        let slot = slot_of_node(degree, node);
        let inner = node_index(degree, node).map(|i| i.saturating_sub(1));
        let in_entity =
            |orientation| slots::index_in_entity(slot, orientation as u8, degree - 1, inner);
        NodePlace {
            slot: slot as u8,
            places: std::array::from_fn(|orientation| in_entity(orientation) as u16),
        }
    };
    (0..n.pow(dimension as u32)).map(place).collect()
}
