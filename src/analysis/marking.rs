//! Chooses the cells that a cycle of the adaptive loop splits.

use std::sync::Arc;

use rayon::prelude::*;

use crate::Result;
use crate::comm::Comm;
use crate::mesh::{Forest, StraightMaps};
use crate::space::Space;

/// A budget of unknowns counts as spent from this share on.
pub(super) const WELL_USED: f64 = 0.97;

/// Whether `leaf` is above the deepest level, and its children's points would still stand apart.
pub(super) fn can_split(forest: &Forest, leaf: usize) -> bool {
    const SURELY_SHALLOW: u8 = 8;
    const FINEST: f64 = 1024.0 * f64::EPSILON;
    let (mesh, cell) = (forest.mesh(), forest.cell(leaf));
    let is_resolved = || {
        let corner = mesh.corners(cell.root as usize)[0];
        let reach = corner.iter().fold(0.0, |reach, x| x.abs().max(reach));
        let terms = StraightMaps::new(mesh).monomials(cell);
        (0..mesh.dimension()).all(|axis| terms[1 << axis].amax() > FINEST * reach)
    };
    cell.level < SURELY_SHALLOW || usize::from(cell.level) < Forest::MAX_LEVEL && is_resolved()
}

/// Leaves of all ranks, worst first, and in space-filling order where they tie.
pub(super) struct Ranking {
    /// This rank's, with their errors.
    own: Vec<(f64, u32)>,
    /// How many all ranks have.
    len: usize,
    comm: Comm,
}

impl Ranking {
    /// The fewest leaves of `forest` that hold `share` of the sum of `errors`. Those that tie with the
    /// last come too, so that a symmetric problem keeps a symmetric mesh.
    pub fn of_bulk(forest: &Forest, errors: &[f64], share: f64) -> Self {
        const TIE: f64 = 1.0 - 1e-4;
        let comm = forest.comm();
        let total = comm.sum(errors.iter().sum::<f64>());
        let negligible = TIE * (1.0 - share) * total / forest.total_cells() as f64;
        let mut own: Vec<(f64, u32)> =
            errors.iter().copied().zip(0..).filter(|&(error, _)| error > negligible).collect();
        own.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut held = vec![0.0];
        own.iter().for_each(|(error, _)| held.push(held[held.len() - 1] + error));
        let least = greatest_where(|least| comm.sum(held[reaching(&own, least)]) >= share * total);
        own.truncate(reaching(&own, TIE * least));
        Self { len: comm.sum(own.len()), own, comm }
    }

    /// This rank's leaves among the first `count`.
    fn first(&self, count: usize) -> impl Iterator<Item = usize> {
        let Self { own, comm, .. } = self;
        let least = greatest_where(|least| comm.sum(reaching(own, least)) >= count);
        let above = reaching(own, least.next_up());
        let tied = reaching(own, least) - above;
        let ahead = comm.sum(above) + comm.gather(tied)[..comm.rank()].iter().sum::<usize>();
        own[..above + tied.min(count.saturating_sub(ahead))].iter().map(|&(_, leaf)| leaf as usize)
    }
}

/// How many of the `ranked` leaves have at least this `error`.
fn reaching(ranked: &[(f64, u32)], error: f64) -> usize {
    ranked.partition_point(|leaf| leaf.0 >= error)
}

/// The greatest number for which `holds`, which does for all below it; or else zero.
fn greatest_where(holds: impl Fn(f64) -> bool) -> f64 {
    // Positive numbers are in the order of their bits.
    let settle = |bits: u64, bit: u32| {
        let raised = bits | 1u64 << bit;
        if holds(f64::from_bits(raised)) { raised } else { bits }
    };
    f64::from_bits((0..63).rev().fold(0, settle))
}

/// Splits as many of the first `ranked` leaves as leave at most `budget` unknowns. Returns the space
/// that `build` makes of them, unless not even one fits, and whether all did.
pub(super) fn split_within(
    space: &Space,
    ranked: &Ranking,
    budget: usize,
    build: impl Fn(Forest) -> Result<Arc<Space>>,
) -> Result<(Option<Arc<Space>>, bool)> {
    let (forest, dimension) = (space.forest(), space.mesh().dimension() as u32);
    let split = |count: usize| {
        let mut marks = vec![false; forest.cell_count()];
        ranked.first(count).for_each(|leaf| marks[leaf] = true);
        build(forest.clone().refined(|leaf| marks[leaf])?)
    };
    // Balance and hanging nodes make the count of unknowns hard to foresee, so it is searched for,
    // between a number of leaves that fits and one that does not.
    let aim = (1.0 + WELL_USED) / 2.0 * budget as f64;
    let typical = (space.degree().pow(dimension) * ((1 << dimension) - 1)) as f64;
    let (mut fits, mut fails) = ((0, space.total_dofs() as f64), None::<(usize, f64)>);
    let mut best = None;
    loop {
        let most = fails.map_or(ranked.len, |(count, _)| count - 1);
        if fits.0 == most || best.is_some() && fits.1 >= WELL_USED * budget as f64 {
            return Ok((best, fits.0 == ranked.len));
        }
        let slope =
            fails.map_or(typical, |(count, dofs)| (dofs - fits.1) / (count - fits.0) as f64);
        let step = ((aim - fits.1) / slope) as usize;
        let count = fits.0 + step.clamp((most - fits.0).div_ceil(64), most - fits.0);
        let trial = split(count)?;
        let outcome = (count, trial.total_dofs() as f64);
        if trial.total_dofs() <= budget {
            (fits, best) = (outcome, Some(trial));
        } else {
            fails = Some(outcome);
        }
    }
}
