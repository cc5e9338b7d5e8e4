//! A convergence study: one problem on a ladder of uniform refinements.

use serde::Serialize;

use super::extrapolation::{Limit, Prior, limit};
use super::run::solve_refined;
use super::{ErrorNorms, Observer, Quantity, QuantityKind, Report, Settings, footprint};
use crate::mesh::Forest;
use crate::problem::{Problem, Regime};
use crate::{Error, Result};

/// No level is solved less tightly, so that the solver's error is small beside the changes.
const LOOSEST_TOLERANCE: f64 = 1e-12;

/// What the solver and round-off may leave in a quantity, as a share of the size of its kind.
const NOISE: f64 = 1e-10;

/// What a study found. The field names are the keys of its JSON document.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Study {
    /// Each solve, coarsest first.
    pub levels: Vec<Level>,
    /// The course of each of [`Report::quantities`]. Empty with fewer than three levels.
    pub quantities: Vec<Trend>,
    /// The paths of the files that were written.
    pub outputs: Vec<String>,
    /// What the user should know before trusting the result.
    pub warnings: Vec<String>,
}

/// One solve of a study.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Level {
    /// What it found.
    #[serde(flatten)]
    pub report: Report,
    /// The observed order of each norm of the error, from the level before to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<ErrorNorms>,
}

/// One quantity over the levels of a study.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trend {
    /// As [`Quantity::key`].
    pub key: String,
    /// Its value on each level.
    pub values: Vec<f64>,
    /// Its limit on the meshed shape, or `None` if the last three levels do not converge.
    pub limit: Option<Limit>,
}

/// Solves `problem` on as many `levels`. The first is the problem as it stands, and each further one
/// halves every cell, and the time step if there is one.
pub fn study(
    problem: &Problem,
    levels: usize,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Study> {
    check(problem, levels, settings)?;
    let (mut problem, mut study) = (problem.clone(), Study::default());
    problem.tolerance = problem.tolerance.min(LOOSEST_TOLERANCE);
    for halvings in 0..levels {
        let report = solve_refined(&problem, halvings, settings, observer)?.report;
        let errors = study.levels.last().and_then(|last| last.report.error).zip(report.error);
        let order = errors.map(|(before, now)| ErrorNorms {
            l2: (before.l2 / now.l2).log2(),
            h1: (before.h1 / now.h1).log2(),
        });
        let level = Level { report, order };
        observer.level(&level);
        study.levels.push(level);
        if let Regime::Transient(time) = &mut problem.regime {
            (time.steps, time.save_every) = (2 * time.steps, time.save_every.saturating_mul(2));
        }
    }
    study.warnings.clone_from(&study.levels[levels - 1].report.warnings);
    if levels >= 3 {
        study.quantities = trends(&problem, &study.levels);
        if problem.mesh.has_flat_stand_ins() {
            study.warnings.push(
                "flat cells seem to stand for a curved boundary. Refining keeps them flat, so the \
                 bars leave out that error; for the true shape, mesh with `gmsh -order 2`"
                    .into(),
            );
        }
    }
    Ok(study)
}

fn check(problem: &Problem, levels: usize, settings: &Settings) -> Result<()> {
    if problem.adapt.is_some() {
        let cause = "refines uniformly, so it cannot be combined with [adapt]; leave that out";
        return Err(Error::input("study", cause));
    }
    let least = if problem.exact.is_some() { 2 } else { 3 };
    if !(least..=Forest::MAX_LEVEL).contains(&levels) {
        let most = Forest::MAX_LEVEL;
        let cause = format!("must be from 3 to {most}, or with `exact` from 2, but is {levels}");
        return Err(Error::input("levels", cause));
    }
    // Before any work, since the finest level comes last.
    let mut finest = problem.clone();
    finest.refine = problem.refine.saturating_add(levels - 1);
    footprint(&finest, settings).check_may_fit(settings).map_err(|error| match error {
        Error::TooLarge(cause) => Error::TooLarge(format!("on level {levels}, {cause}")),
        other => other,
    })
}

fn trends(problem: &Problem, levels: &[Level]) -> Vec<Trend> {
    let of_levels = Vec::from_iter(levels.iter().map(|level| level.report.quantities()));
    let (finest, last) = (&levels[levels.len() - 1].report, &of_levels[levels.len() - 1]);
    let trend = |(index, quantity): (usize, &Quantity)| {
        let values = Vec::from_iter(of_levels.iter().map(|all| all[index].value));
        let last_three = *values.last_chunk().expect("there are three levels");
        let limit = limit(last_three, prior(problem, finest, quantity, last_three));
        Trend { key: quantity.key.clone(), values, limit }
    };
    last.iter().enumerate().map(trend).collect()
}

fn prior(problem: &Problem, finest: &Report, quantity: &Quantity, values: [f64; 3]) -> Prior {
    let (kind, degree) = (quantity.kind, problem.degree as f64);
    let order = match problem.regime {
        Regime::Transient(_) => 2.0,
        // The error at a point changes with its place in its cell, so its order is erratic.
        _ if quantity.key.starts_with("probes") => degree.min(3.0),
        _ => 2.0 * degree,
    };
    let (height, own) = (finest.max.max(-finest.min), values.map(f64::abs).into_iter());
    let size = match kind {
        QuantityKind::Value => height,
        QuantityKind::Integral => height * finest.volume,
        QuantityKind::Flux => finest.boundaries.values().map(|b| b.flux.abs()).fold(0.0, f64::max),
        QuantityKind::Energy | QuantityKind::Eigenvalue => 0.0,
    };
    let size = own.fold(size, f64::max);
    // The fluxes and the energy of a constant are nothing but noise, and so are fluxes that cancel.
    let is_level = finest.max - finest.min <= NOISE * height;
    let noise = match kind {
        QuantityKind::Flux | QuantityKind::Energy if is_level => 2.0 * size,
        QuantityKind::Flux => NOISE * size.max(finest.energy / (finest.max - finest.min)),
        _ => NOISE * size,
    };
    Prior { kind, order, size, noise }
}
