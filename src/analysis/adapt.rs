//! The adaptive loop: solve, estimate, mark and refine, until a limit is reached.

use std::sync::Arc;

use rayon::prelude::*;

use super::equation::Equation;
use super::estimate::Estimate;
use super::marking::{Ranking, WELL_USED, can_split, split_within};
use super::{Footprint, Report, Settings};
use crate::device::pooled_memory;
use crate::operator::Executor;
use crate::problem::{Adapt, Problem};
use crate::space::Space;
use crate::{Error, Result};

/// A cycle splits the cells that hold this share of the squared error.
const BULK: f64 = 0.8;
/// Near the tolerance it splits fewer, but never those of less than this share.
const LEAST_BULK: f64 = 0.3;
/// With no tolerance given, an error this small is not worth more unknowns.
const NEGLIGIBLE: f64 = 1e-11;

/// When the loop stops.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// What the user asked for.
    pub asked: Adapt,
    /// The unknowns that there is memory for.
    pub affordable_dofs: usize,
}

/// The last cycle of the loop.
pub(super) struct Adapted<S> {
    /// What its solve returned.
    pub state: S,
    /// Each leaf's estimate. Their squares add up to that of the whole.
    pub estimates: Vec<f64>,
}

/// Why the loop stopped.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Accurate,
    RoundOff,
    MaxDofs,
    Memory,
    Depth,
}

impl Limits {
    pub fn new(asked: Adapt, problem: &Problem, settings: &Settings) -> Self {
        /// Leaves room for the last solution, hanging nodes' extra cells and the result file.
        const MARGIN: f64 = 2.0;
        const CELLS: f64 = 1e6;
        let sample = Footprint { dofs: 0, bytes: 0 }.with_more_cells(problem, settings, CELLS);
        let bytes_per_dof = MARGIN * sample.bytes as f64 / sample.dofs as f64;
        Self {
            asked,
            affordable_dofs: (pooled_memory(settings.comm) as f64 / bytes_per_dof) as usize,
        }
    }

    fn budget(&self) -> (usize, Stop) {
        match self.asked.max_dofs {
            Some(max_dofs) if max_dofs <= self.affordable_dofs => (max_dofs, Stop::MaxDofs),
            _ => (self.affordable_dofs, Stop::Memory),
        }
    }
}

impl Equation<'_> {
    /// Refines `space` until one of `limits`, and adds the last estimate and any warnings to `report`.
    ///
    /// `cycle` solves on a space, given what it returned for the one before, and estimates the error.
    /// It may solve for any number of functions, and add up their estimates.
    pub fn adapt<B: Executor, S>(
        &self,
        mut space: Arc<Space>,
        limits: Limits,
        report: &mut Report,
        mut cycle: impl FnMut(&Arc<Space>, Option<&S>, &mut Report) -> Result<(S, Estimate)>,
    ) -> Result<Adapted<S>> {
        if let Some(max_dofs) = limits.asked.max_dofs.filter(|&most| most < space.total_dofs()) {
            let dofs = space.total_dofs();
            let cause = format!(
                "the mesh has {dofs} unknowns before adapting, which is more than {max_dofs}; \
                 raise the limit, or lower the refinement or the degree"
            );
            return Err(Error::input("max_dofs", cause));
        }
        let (mut state, mut estimate) = cycle(&space, None, report)?;
        let (budget, exhausted) = limits.budget();
        let mut is_last = false;
        let stop = loop {
            let start = std::time::Instant::now();
            let ranked = match mark(&space, &estimate, limits.asked.tolerance) {
                Err(stop) => break stop,
                Ok(_) if is_last => break exhausted,
                Ok(ranked) => ranked,
            };
            let next = split_within(&space, &ranked, budget, |forest| self.space::<B>(forest));
            report.seconds.setup += start.elapsed().as_secs_f64();
            let next = next.and_then(|(finer, is_whole)| {
                let Some(finer) = finer else { return Ok(None) };
                is_last = !is_whole || finer.total_dofs() as f64 >= WELL_USED * budget as f64;
                Ok(Some((cycle(&finer, Some(&state), report)?, finer)))
            });
            match next {
                Ok(Some(next)) => ((state, estimate), space) = next,
                Ok(None) => break exhausted,
                // The other ranks would not know that this one has given up.
                Err(Error::TooLarge(_)) if space.comm().is_alone() => break Stop::Memory,
                Err(error) => return Err(error),
            }
        };

        report.estimate = Some(estimate.relative());
        report.warnings.extend(warnings(stop, &space, &estimate, limits.asked));
        let scale = estimate.relative() / estimate.total().sqrt().max(f64::MIN_POSITIVE);
        let estimates = estimate.cells.iter().map(|error| scale * error.sqrt()).collect();
        Ok(Adapted { state, estimates })
    }
}

/// The leaves to split, worst first, or the reason to split none.
fn mark(space: &Space, estimate: &Estimate, tolerance: Option<f64>) -> Result<Ranking, Stop> {
    let tolerance = tolerance.unwrap_or(NEGLIGIBLE);
    if estimate.relative() <= tolerance {
        return Err(Stop::Accurate);
    }
    if estimate.is_round_off() {
        return Err(Stop::RoundOff);
    }
    let errors = curable_errors(space, estimate);
    let curable: f64 = space.comm().sum(errors.iter().sum());
    // Cells that cannot be split may put the tolerance out of reach. The rest still get their due.
    let allowed = tolerance.powi(2) * estimate.reference();
    let goal = (allowed - (estimate.total() - curable)).max(allowed / 4.0);
    if curable <= goal {
        return Err(Stop::Depth);
    }
    // Aim a little below the goal, since a cycle that just misses it costs a whole further solve.
    let cured_by_splitting = 1.0 - 0.25f64.powi(space.degree() as i32);
    let needed = (1.0 - 0.7 * goal / curable) / cured_by_splitting;
    Ok(Ranking::of_bulk(space.forest(), &errors, needed.clamp(LEAST_BULK, BULK)))
}

/// The error of each leaf that can be split, and zero for the others.
fn curable_errors(space: &Space, estimate: &Estimate) -> Vec<f64> {
    let errors = estimate.cells.par_iter().enumerate().with_min_len(1 << 12);
    errors.map(|(leaf, &e)| if can_split(space.forest(), leaf) { e } else { 0.0 }).collect()
}

fn warnings(stop: Stop, space: &Space, estimate: &Estimate, asked: Adapt) -> Vec<String> {
    let (reached, dofs) = (estimate.relative(), space.total_dofs());
    let outcome = match asked.tolerance {
        Some(tolerance) => format!("{reached:.2e}, above the tolerance {tolerance:e}"),
        None => format!("{reached:.2e}"),
    };
    let mut causes = Vec::new();
    match stop {
        Stop::MaxDofs if asked.tolerance.is_some() => {
            causes.push(format!("adapting stopped at max_dofs, with {dofs} unknowns"));
        }
        Stop::RoundOff if asked.tolerance.is_some() => {
            causes.push("adapting stopped at the level of round-off".into());
        }
        Stop::Memory => {
            causes.push(format!(
                "adapting stopped at {dofs} unknowns, since more would not fit in memory"
            ));
        }
        _ => {}
    }
    let curable: f64 = space.comm().sum(curable_errors(space, estimate).iter().sum());
    if stop == Stop::Depth || stop != Stop::Accurate && curable < estimate.total() / 2.0 {
        let forest = space.forest();
        let level = (0..forest.cell_count()).map(|leaf| forest.level(leaf)).max().unwrap_or(0);
        let level = space.comm().merged(level, usize::max);
        causes.push(format!(
            "cells at the deepest level, {level}, cannot be split further; the solution may have \
             unbounded energy there, as where Dirichlet values jump, or \
             be nearly as rough, as where good conductors touch at a corner"
        ));
    }
    let with_outcome = |cause| format!("{cause}: the estimated error is {outcome}");
    let mut warnings: Vec<String> = causes.into_iter().map(with_outcome).collect();
    if space.mesh().has_flat_stand_ins() {
        warnings.push(
            "flat cells seem to stand for a curved boundary. Refining keeps them flat, so the \
             estimate is for the meshed shape; for the true one, mesh with `gmsh -order 2`"
                .into(),
        );
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Cpu;
    use crate::mesh::{Forest, Mesh};

    #[test]
    fn the_loop_stops_before_memory_runs_out() {
        let mesh = Mesh::lattice(&[2, 2], 1, |point| point).unwrap();
        let problem = Problem::on(mesh).source(1).dirichlet("all", 0).build().unwrap();
        let (equation, mut report) = (Equation::steady(&problem), Report::default());
        let space = equation.space::<Cpu>(Forest::new(problem.mesh.clone())).unwrap();
        let asked = Adapt { tolerance: Some(1e-9), max_dofs: Some(1 << 30) };
        let (limits, settings) = (Limits { asked, affordable_dofs: 900 }, Settings::default());
        let last = equation.solve_adaptively(&Cpu, space, limits, &settings, &mut (), &mut report);
        assert!((850..=900).contains(&last.unwrap().state.space.dofs()));
        assert!(matches!(&report.warnings[..], [warning] if warning.contains("memory")));
    }
}
