//! Lets small cells work out their factors from an ancestor's, which many of them share.
//!
//! At degree 1 a multilinear cell's own factors would be three quarters of all that is read for it.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::Result;
use crate::device::{Cuda, Real, Vector, View};
use crate::mesh::Cell;
use crate::operator::batches::{Batches, interleave_factors};
use crate::operator::executor::CellJob;

/// The most levels between a cell and its ancestor: a [`Lineage`] has a byte for each length.
const GENERATIONS: u8 = 7;

/// In the unit of those lengths.
pub(super) const ANCESTOR_SIZE: usize = 2 << GENERATIONS;

/// Where a cell lies in its ancestor. See `kernels/operator/factors.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Lineage {
    /// The place of the ancestor's factors.
    ancestor: u32,
    /// From the ancestor's centre.
    centre: [i8; 3],
    half_size: u8,
}

impl Lineage {
    fn new(ancestor: u32, cell: Cell) -> Self {
        let levels = cell.level.min(GENERATIONS);
        let half_size = ANCESTOR_SIZE as i32 >> (levels + 1);
        let centre = |anchor: u32| {
            let place = (anchor % (1 << levels)) as i32;
            ((2 * place + 1) * half_size - ANCESTOR_SIZE as i32 / 2) as i8
        };
        Self { ancestor, centre: cell.anchor.map(centre), half_size: half_size as u8 }
    }
}

/// The lineage of each cell of `batches`, and the factors of their ancestors.
pub(super) fn trace<T: Real>(
    cuda: &Cuda,
    job: CellJob,
    batches: &Batches,
) -> Result<(Vector<u64, Cuda>, View<T, 3, Cuda>)> {
    let (count, lanes) = (batches.members.len(), batches.lineup.lanes);
    let cell = |place: usize| job.space.forest().cell(batches.members[place].0.leaf());
    let ancestor = |place: usize| {
        let cell = cell(place);
        cell.ancestor(cell.level.saturating_sub(GENERATIONS))
    };
    let is_first = |&place: &usize| place == 0 || ancestor(place) != ancestor(place - 1);
    let firsts: Vec<usize> = (0..count).into_par_iter().filter(is_first).collect();

    let lineage = |place: usize| {
        let ancestor = firsts.partition_point(|&first| first <= place) - 1;
        bytemuck::cast(Lineage::new(ancestor as u32, cell(place)))
    };
    let lineages = (0..count).into_par_iter().map(lineage).collect();
    let places = firsts.len().next_multiple_of(lanes);
    let factors =
        interleave_factors(cuda, job, batches.kind, places, lanes, |place, factory, own| {
            factory.straight_cell(ancestor(firsts[place.min(firsts.len() - 1)]), batches.kind, own);
            Ok(true)
        })?;
    Ok((Vector::from_vec(cuda, "cell lineages", [count], lineages)?, factors))
}
