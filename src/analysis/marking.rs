//! Chooses the cells that a cycle of the adaptive loop splits.

use std::sync::Arc;

use rayon::prelude::*;

use crate::Result;
use crate::mesh::{Forest, monomials};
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
        let terms = monomials(mesh, cell);
        (0..mesh.dimension()).all(|axis| terms[1 << axis].amax() > FINEST * reach)
    };
    cell.level < SURELY_SHALLOW || usize::from(cell.level) < Forest::MAX_LEVEL && is_resolved()
}

/// The fewest leaves that hold `share` of the sum of `errors`, worst first. Those that tie with the
/// last come too, so that a symmetric problem keeps a symmetric mesh.
pub(super) fn bulk(errors: &[f64], share: f64) -> Vec<u32> {
    const TIE: f64 = 1.0 - 1e-4;
    let total: f64 = errors.iter().sum();
    let negligible = TIE * (1.0 - share) * total / errors.len() as f64;
    let mut ranked: Vec<(f64, u32)> =
        errors.iter().copied().zip(0..).filter(|&(error, _)| error > negligible).collect();
    ranked.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let (mut held, mut least) = (0.0, 0.0);
    let is_needed = |&(error, _): &(f64, u32)| {
        if held < share * total {
            (held, least) = (held + error, error);
        }
        error >= TIE * least
    };
    ranked.into_iter().take_while(is_needed).map(|(_, leaf)| leaf).collect()
}

/// Splits as many of the first `ranked` leaves as leave at most `budget` unknowns. Returns the space
/// that `build` makes of them, unless not even one fits, and whether all did.
pub(super) fn split_within(
    space: &Space,
    ranked: &[u32],
    budget: usize,
    build: impl Fn(Forest) -> Result<Arc<Space>>,
) -> Result<(Option<Arc<Space>>, bool)> {
    let (forest, dimension) = (space.forest(), space.mesh().dimension() as u32);
    let split = |count: usize| {
        let mut marks = vec![false; forest.cell_count()];
        ranked[..count].iter().for_each(|&leaf| marks[leaf as usize] = true);
        build(forest.clone().refined(|leaf| marks[leaf])?)
    };
    // Balance and hanging nodes make the count of unknowns hard to foresee, so it is searched for,
    // between a number of leaves that fits and one that does not.
    let aim = (1.0 + WELL_USED) / 2.0 * budget as f64;
    let typical = (space.degree().pow(dimension) * ((1 << dimension) - 1)) as f64;
    let (mut fits, mut fails) = ((0, space.dofs() as f64), None::<(usize, f64)>);
    let mut best = None;
    loop {
        let most = fails.map_or(ranked.len(), |(count, _)| count - 1);
        if fits.0 == most || best.is_some() && fits.1 >= WELL_USED * budget as f64 {
            return Ok((best, fits.0 == ranked.len()));
        }
        let slope =
            fails.map_or(typical, |(count, dofs)| (dofs - fits.1) / (count - fits.0) as f64);
        let step = ((aim - fits.1) / slope) as usize;
        let count = fits.0 + step.clamp((most - fits.0).div_ceil(64), most - fits.0);
        let trial = split(count)?;
        let outcome = (count, trial.dofs() as f64);
        if trial.dofs() <= budget {
            (fits, best) = (outcome, Some(trial));
        } else {
            fails = Some(outcome);
        }
    }
}
