//! Pairs each cell of a coarse space with the lattice of fine nodes that lies in it.

use rayon::prelude::*;

use super::batches::{Grouping, Lineup, fill_lane};
use crate::Result;
use crate::basis::{self, Table};
use crate::device::{Backend, View, host_zeros};
use crate::space::Space;

/// Stands for a fine node that another patch answers for, or that hangs or is fixed. It is
/// `NO_UNKNOWN` in the CUDA kernels.
pub(crate) const NOT_OWNED: u32 = u32::MAX;

/// The coarse cells that the fine space splits, or those that it does not.
///
/// Each free fine unknown is owned by one patch. So prolongation needs no colours or atomics, and
/// restriction no weights.
pub(crate) struct Patches<B: Backend> {
    /// From the coarse nodes to the patch's, along one axis.
    pub table: Table,
    /// Where each group's patches are.
    pub lineup: Lineup,
    /// The unknown of each coarse node: `[batch][node][lane]`.
    pub coarse: View<u32, 3, B>,
    /// The coarse cells' masks, `[batch][lane]`. Empty if none hangs.
    pub masks: View<u32, 1, B>,
    /// The unknown of each node of the patch, or [`NOT_OWNED`]: `[batch][node][lane]`.
    pub fine: View<u32, 3, B>,
}

/// A coarse leaf, and the first fine leaf in it.
type Pair = (u32, u32);

impl<B: Backend> Patches<B> {
    /// The patches between two spaces. Each fine leaf is a coarse leaf or a child of one.
    pub fn all(
        backend: &B,
        coarse: &Space,
        fine: &Space,
        grouping: Grouping,
        lanes: usize,
    ) -> Result<Vec<Self>> {
        let (mut whole, mut split, mut next) = (Vec::new(), Vec::new(), 0);
        for (leaf, &id) in coarse.forest().leaves().iter().enumerate() {
            let first = fine.forest().leaves()[next];
            let is_split = first != id;
            assert!(
                !is_split || fine.forest().trees().parent(first) == Some(id),
                "the forests are one step apart"
            );
            if is_split { &mut split } else { &mut whole }.push((leaf as u32, next as u32));
            next += if is_split { 1 << coarse.mesh().dimension() } else { 1 };
        }
        let build = |(cells_per_axis, mut pairs): (usize, Vec<Pair>)| {
            // Lanes that follow the fine space's strands share cache lines.
            pairs.par_sort_unstable_by_key(|pair| fine.strands().turn_of(pair.1 as usize));
            let (lineup, pairs) = Lineup::new(pairs, |pair| pair.0 as usize, grouping, lanes);
            Self::new(backend, coarse, fine, cells_per_axis, lineup, &pairs)
        };
        [(1, whole), (2, split)]
            .into_iter()
            .filter(|(_, pairs)| !pairs.is_empty())
            .map(build)
            .collect()
    }

    fn new(
        backend: &B,
        coarse: &Space,
        fine: &Space,
        cells_per_axis: usize,
        lineup: Lineup,
        pairs: &[(Pair, bool)],
    ) -> Result<Self> {
        let (dimension, lanes, p) = (coarse.mesh().dimension() as u32, lineup.lanes, fine.degree());
        let side = cells_per_axis * p + 1;
        let place = |k: usize| ((k / p) as f64 + basis::nodes(p)[k % p]) / cells_per_axis as f64;
        let table =
            Table::values(basis::nodes(coarse.degree()), &(0..side).map(place).collect::<Vec<_>>());
        let in_patch = |n: usize, k: usize| k % n + side * (k / n % n + side * (k / n / n));
        let node_places: Vec<usize> =
            (0..fine.cell_nodes()).map(|node| in_patch(p + 1, node)).collect();

        let (coarse_nodes, fine_nodes) = (coarse.cell_nodes(), side.pow(dimension));
        let mut coarse_indices = host_zeros(pairs.len() * coarse_nodes);
        let mut fine_indices = host_zeros(pairs.len() * fine_nodes);
        let free = fine.fixed().start as u32;
        let outputs = (
            coarse_indices.par_chunks_mut(lanes * coarse_nodes),
            fine_indices.par_chunks_mut(lanes * fine_nodes),
        );
        pairs.par_chunks(lanes).zip(outputs).for_each(|(pairs, (coarse_indices, fine_indices))| {
            fine_indices.fill(NOT_OWNED);
            for (lane, &((leaf, first), is_real)) in pairs.iter().enumerate() {
                fill_lane(coarse_indices, lanes, lane, coarse.cell_dofs(leaf as usize));
                for child in 0..if is_real { cells_per_axis.pow(dimension) } else { 0 } {
                    let (leaf, corner) = (first as usize + child, p * in_patch(2, child));
                    for (node, dof) in fine.owned_dofs(leaf).filter(|&(_, dof)| dof < free) {
                        fine_indices[(corner + node_places[node]) * lanes + lane] = dof;
                    }
                }
            }
        });

        let mut masks: Vec<u32> =
            pairs.iter().map(|((leaf, _), _)| coarse.mask(*leaf as usize).0.into()).collect();
        if masks.iter().all(|&mask| mask == 0) {
            masks = Vec::new();
        }
        let batches = pairs.len() / lanes;
        Ok(Self {
            table,
            lineup,
            coarse: View::from_vec(
                backend,
                "coarse indices",
                [batches, coarse_nodes, lanes],
                coarse_indices,
            )?,
            masks: View::from_vec(backend, "coarse masks", [masks.len()], masks)?,
            fine: View::from_vec(
                backend,
                "fine indices",
                [batches, fine_nodes, lanes],
                fine_indices,
            )?,
        })
    }
}
