//! The states of a transient, as its observer sees them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;

use super::equation::Equation;
use super::regions::Integrator;
use super::solution::locate_probes;
use super::transient::Outcome;
use super::{
    Observer, Picture, Quantity, QuantityKind, RegionReport, Report, Seconds, Settings,
    TransientReport,
};
use crate::Result;
use crate::basis::Rule;
use crate::comm::Comm;
use crate::mesh::{Group, Location};
use crate::problem::{Problem, Time};
use crate::space::Space;

/// One state of a transient.
pub struct Moment<'a> {
    /// The steps that led to it.
    pub step: usize,
    /// The steps of the whole transient.
    pub steps: usize,
    /// Its time.
    pub time: f64,
    /// The iterations of the step that led to it.
    pub iterations: usize,
    /// Whether the problem's `save_every` asks for a result file of it.
    pub is_result: bool,
    /// Its probes, means, fluxes and integral, the same ones at every step. At time 0 the fluxes
    /// are NaN.
    pub quantities: Vec<Quantity>,
    problem: &'a Problem,
    space: &'a Space,
    values: &'a [f64],
}

impl Moment<'_> {
    /// The ranks that share it.
    pub(crate) fn comm(&self) -> Comm {
        self.space.comm()
    }

    /// As [`Solution::picture`](super::Solution::picture), for this state.
    pub fn picture(&self) -> Result<Picture> {
        Equation { time: self.time, ..Equation::steady(self.problem) }
            .picture(self.space, self.values)
    }
}

/// Derives the quantities of each state, at far less cost than a whole report.
pub(super) struct Recorder<'a> {
    problem: &'a Problem,
    space: &'a Space,
    time: &'a Time,
    rule: &'a Rule,
    probes: Vec<Location>,
    patches: Vec<Patch>,
}

/// The cells of one label in one run of leaves.
struct Patch {
    label: usize,
    volume: f64,
    dofs: Vec<u32>,
    /// The integral of the shape function of each of `dofs` over these cells.
    weights: Vec<f64>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        problem: &'a Problem,
        space: &'a Space,
        time: &'a Time,
        settings: &Settings,
        initial: &[f64],
    ) -> Result<Self> {
        let of_run = |leaves: Range<usize>| {
            let mut integrator = Integrator::new(space, 0);
            let mut by_label = BTreeMap::<usize, Vec<(u32, f64)>>::new();
            for leaf in leaves {
                let cell = integrator.visit(leaf, None, initial);
                cell.values.clone_from(&cell.points.volumes);
                by_label
                    .entry(space.forest().label(leaf))
                    .or_default()
                    .extend(cell.integrate(leaf));
            }
            Ok(Vec::from_iter(by_label.into_iter().map(|(label, terms)| Patch::new(label, terms))))
        };
        Ok(Self {
            problem,
            space,
            time,
            rule: settings.quadrature.rule(space.degree()),
            probes: locate_probes(problem, space.forest())?,
            patches: space.map_runs(of_run)?.into_iter().flatten().collect(),
        })
    }

    /// Shows `observer` the state `values` after `step` steps, of which the last had this `outcome`.
    pub fn show(
        &self,
        step: usize,
        values: &[f64],
        outcome: Option<&Outcome>,
        observer: &mut dyn Observer,
        seconds: &mut Seconds,
    ) -> Result<()> {
        let (start, &Self { problem, space, time, .. }) = (Instant::now(), self);
        let unknown = Outcome { supplies: vec![0.0; space.fixed().len()], ..Outcome::default() };
        let known = outcome.unwrap_or(&unknown);
        // The conditions need not be defined at time 0, so they are not asked there.
        let mut quantities = self.report(time.after(step.max(1)), values, known)?.quantities();
        quantities.retain(|quantity| quantity.kind != QuantityKind::Energy);
        if outcome.is_none() {
            let fluxes = quantities.iter_mut().filter(|q| q.kind == QuantityKind::Flux);
            fluxes.for_each(|flux| flux.value = f64::NAN);
        }
        seconds.report += start.elapsed().as_secs_f64();

        let start = Instant::now();
        observer.moment(&Moment {
            step,
            steps: time.steps,
            time: time.after(step),
            iterations: known.iterations,
            is_result: step.is_multiple_of(time.save_every) || step == time.steps,
            quantities,
            problem,
            space,
            values,
        })?;
        seconds.output += start.elapsed().as_secs_f64();
        Ok(())
    }

    /// The part of the report that a history holds.
    fn report(&self, time: f64, values: &[f64], outcome: &Outcome) -> Result<Report> {
        let (space, mesh) = (self.space, self.space.mesh());
        let equation = Equation { time, ..Equation::steady(self.problem) };
        let integrals: Vec<f64> = self.patches.par_iter().map(|p| p.integral(values)).collect();
        let mut by_group = vec![[0.0; 2]; mesh.groups().len()];
        for (patch, integral) in self.patches.iter().zip(&integrals) {
            for &group in &mesh.cell_labels()[patch.label].groups {
                by_group[group] =
                    [by_group[group][0] + patch.volume, by_group[group][1] + integral];
            }
        }
        space.comm().add_up(by_group.as_flattened_mut());
        let region = |(group, [volume, integral]): (&Group, [f64; 2])| {
            let region = RegionReport { volume, mean: integral / volume, ..Default::default() };
            (volume > 0.0).then(|| (group.key(), region))
        };
        Ok(Report {
            probes: space.sample_at(values, &self.probes).iter().map(|at| at.value).collect(),
            regions: mesh.groups().iter().zip(by_group).filter_map(region).collect(),
            boundaries: equation.report_boundaries(space, self.rule, values, &outcome.supplies)?,
            transient: Some(TransientReport { storage: outcome.storage, ..Default::default() }),
            integral: space.comm().sum(integrals.iter().sum()),
            ..Default::default()
        })
    }
}

impl Patch {
    /// Adds up the cells' `terms`, each an unknown and a share of its weight.
    fn new(label: usize, mut terms: Vec<(u32, f64)>) -> Self {
        terms.sort_by_key(|term| term.0);
        let (dofs, weights): (Vec<u32>, Vec<f64>) = (terms.chunk_by(|a, b| a.0 == b.0))
            .map(|terms| (terms[0].0, terms.iter().map(|term| term.1).sum::<f64>()))
            .unzip();
        Self { label, volume: weights.iter().sum(), dofs, weights }
    }

    fn integral(&self, values: &[f64]) -> f64 {
        self.dofs.iter().zip(&self.weights).map(|(&dof, w)| w * values[dof as usize]).sum()
    }
}
