//! The lowest modes of `stiffness u = eigenvalue capacity u`.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::adapt::{Adapted, Limits};
use super::equation::{Capacity, Equation};
use super::estimate::Estimate;
use super::floating::Floating;
use super::solution::locate_probes;
use super::system::{Solved, System};
use super::{Cycle, Observer, Preconditioner, Report, Seconds, Settings, Solution};
use crate::device::Vector;
use crate::operator::{Executor, Operator};
use crate::problem::Modes;
use crate::solver::{self, Cg, Convergence, Lobpcg, NullSpace, Pencil};
use crate::space::Space;
use crate::{Error, Result};

/// A V-cycle stands for the inverse if this many iterations reach [`TRIAL_TOLERANCE`] with it.
const TRIAL_ITERATIONS: usize = 20;
const TRIAL_TOLERANCE: f64 = 1e-5;

/// Otherwise a solve to this tolerance does.
const INNER_TOLERANCE: f64 = 1e-2;

/// The modes on one space, lowest first.
struct Spectrum {
    eigenvalues: Vec<f64>,
    /// The lowest, with what its report needs.
    lowest: Solved,
    modes: Vec<Vec<f64>>,
}

/// All that a search for modes needs besides a space.
struct Search<'a, B> {
    equation: Equation<'a>,
    backend: &'a B,
    asked: &'a Modes,
    settings: &'a Settings,
    observer: &'a mut dyn Observer,
    /// It tightens as an adaptive run's error falls.
    tolerance: f64,
}

impl Equation<'_> {
    /// Finds the modes on `space`, or on refinements of it if the problem adapts.
    pub fn find_modes<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        asked: &Modes,
        settings: &Settings,
        observer: &mut dyn Observer,
        mut report: Report,
    ) -> Result<Solution> {
        let (problem, free) = (self.problem, space.total_free());
        if asked.count > free {
            let cause = format!(
                "asks for {} modes, but the mesh has only {free} unknowns that are not fixed; \
                 raise the refinement or the degree",
                asked.count
            );
            return Err(Error::input(&asked.place, cause));
        }
        let tolerance = problem.tolerance;
        let mut search = Search { equation: *self, backend, asked, settings, observer, tolerance };
        let (Spectrum { eigenvalues, lowest, modes }, estimates) = match problem.adapt {
            Some(limits) => {
                let limits = Limits::new(limits, problem, settings);
                let Adapted { state, estimates } =
                    self.adapt::<B, _>(space, limits, &mut report, |space, _, report| {
                        search.cycle(space, report)
                    })?;
                (state, Some(estimates))
            }
            None => (search.solve(&space, &mut report.seconds)?, None),
        };

        observer.stage("reporting");
        let probes = locate_probes(problem, lowest.space.forest())?;
        let at_probes = |mode: &Vec<f64>| {
            lowest.space.sample_at(mode, &probes).iter().map(|at| at.value).collect()
        };
        if !probes.is_empty() {
            report.mode_probes = modes.iter().map(at_probes).collect();
        }
        report.eigenvalues = eigenvalues;
        let solution = Solution::new(*self, lowest, report)?;
        Ok(Solution { modes, estimates, ..solution })
    }
}

impl<B: Executor> Search<'_, B> {
    /// One cycle of the adaptive loop. Each starts afresh, since refining may bring down a mode that
    /// is orthogonal to all earlier ones.
    fn cycle(&mut self, space: &Arc<Space>, report: &mut Report) -> Result<(Spectrum, Estimate)> {
        self.observer.stage("setting up");
        let spectrum = self.solve(space, &mut report.seconds)?;

        self.observer.stage("estimating");
        let (start, cells) = (Instant::now(), vec![0.0; space.forest().cell_count()]);
        let mut total =
            Estimate { cells, energy: 1.0, magnitude: 0.0, dominance: 1.0, comm: space.comm() };
        let pairs = spectrum.eigenvalues.iter().zip(&spectrum.modes);
        // Each mode counts relative to its own energy. A constant one is exact.
        for (&eigenvalue, mode) in pairs.filter(|pair| *pair.0 > 0.0) {
            let own = Equation { inertia: -eigenvalue, ..self.equation }.estimate(space, mode)?;
            total.cells.iter_mut().zip(own.cells).for_each(|(sum, e)| *sum += e / eigenvalue);
            total.magnitude += own.magnitude / eigenvalue;
        }
        // The next solve must leave far less than the next estimate, or it is that which gets refined.
        self.tolerance = self.tolerance.min(1e-6 * total.total());
        report.seconds.report += start.elapsed().as_secs_f64();

        let (dofs, iterations) = (space.total_dofs(), spectrum.lowest.convergence.iterations);
        let cycle = Cycle { dofs, estimate: total.relative(), iterations, ..Cycle::default() };
        self.observer.cycle(&cycle);
        report.cycles.push(cycle);
        Ok((spectrum, total))
    }

    fn solve(&mut self, space: &Arc<Space>, seconds: &mut Seconds) -> Result<Spectrum> {
        let Self { equation, backend, settings, tolerance, .. } = *self;
        let (start, count) = (Instant::now(), self.asked.count);
        let floating = Floating::find(equation, space, settings.quadrature)?;
        let System { operator, mut preconditioner, null_space, cg } =
            System::new(backend, equation, space, floating.as_ref(), settings)?;
        let mass =
            Operator::from_form(backend, space, &Capacity(equation), 1.0, settings.operator())?;
        let constants = floating.map_or(Ok(Vec::new()), |found| constants(&found, &mass, count))?;
        backend.synchronize()?;
        seconds.setup += start.elapsed().as_secs_f64();

        self.observer.stage("solving");
        let start = Instant::now();
        let (mut others, mut convergence) =
            (Vec::new(), Convergence { iterations: 0, residual: 0.0 });
        if let count @ 1.. = count - constants.len() {
            let width = Lobpcg::width(count).min(space.total_free() - constants.len());
            let guesses = guesses(backend, &operator, width)?;
            let mut inverse = Inverse {
                operator: &operator,
                preconditioner: &mut *preconditioner,
                null_space: null_space.as_ref(),
                cg: Some(Cg { tolerance: INNER_TOLERANCE, ..cg }),
            };
            if settings.preconditioner == Preconditioner::Multigrid {
                inverse.try_one_cycle(cg, &mass, &guesses[0])?;
            }
            let pencil = Pencil { stiffness: &operator, mass: &mass, null: &constants };
            let mut progress = |count, residual| self.observer.iteration(count, residual);
            (others, convergence) = Lobpcg { count, tolerance, max_iterations: cg.max_iterations }
                .solve(pencil, &mut inverse, guesses, &mut progress)?;
        }
        seconds.solve += start.elapsed().as_secs_f64();

        let start = Instant::now();
        let pairs = constants.into_iter().map(|constant| (0.0, constant)).chain(others);
        let pairs =
            pairs.map(|(eigenvalue, mode)| Ok((eigenvalue, upright(space, mode.into_vec()?))));
        let (eigenvalues, modes): (Vec<f64>, Vec<Vec<f64>>) = pairs.collect::<Result<_>>()?;
        let lowest = Vector::from_vec(backend, "mode", [space.dofs()], modes[0].clone())?;
        let fixed_rows = |operator: &Operator<f64, B>| {
            let mut product = operator.vector("product")?;
            operator.apply_all_rows(&lowest, &mut product)?;
            product.view().slice(0, space.fixed())?.to_vec()
        };
        let rows = fixed_rows(&operator)?.into_iter().zip(fixed_rows(&mass)?);
        let supplies: Vec<f64> =
            rows.map(|(stiffness, mass)| stiffness - eigenvalues[0] * mass).collect();
        let (values, rule) = (modes[0].clone(), settings.quadrature.rule(space.degree()));
        let boundaries = equation.report_boundaries(space, rule, &values, &supplies)?;
        let lowest = Solved { space: space.clone(), values, boundaries, convergence };
        seconds.report += start.elapsed().as_secs_f64();
        Ok(Spectrum { eigenvalues, lowest, modes })
    }
}

/// The modes of eigenvalue zero: a constant of unit mass on each of the first `most` floating bodies.
fn constants<B: Executor>(
    floating: &Floating,
    mass: &Operator<f64, B>,
    most: usize,
) -> Result<Vec<Vector<f64, B>>> {
    let (mut ones, mut product) = (mass.vector("ones")?, mass.vector("capacities")?);
    ones.fill(1.0)?;
    mass.apply_all_rows(&ones, &mut product)?;
    let capacities = product.into_vec()?;
    let masses = floating.sums(|dof| capacities[dof]);
    let constant = |(body, mass): (u32, f64)| {
        let value = |&of_dof: &u32| if of_dof == body { mass.sqrt().recip() } else { 0.0 };
        let values = floating.body_of_dof.iter().map(value).collect();
        Vector::from_vec(ones.backend(), "mode", [ones.len()], values)
    };
    (0..).zip(masses).take(most).map(constant).collect()
}

/// Vectors that look random and so hold some of every mode, with equal energy at each free unknown.
fn guesses<B: Executor>(
    backend: &B,
    stiffness: &Operator<f64, B>,
    count: usize,
) -> Result<Vec<Vector<f64, B>>> {
    let diagonal = stiffness.diagonal()?.into_vec()?;
    let comm = stiffness.space().comm();
    let guess = |number: u64| {
        // Ranks with the same noise would miss the modes that tell their like parts apart.
        let index = number * comm.size() as u64 + comm.rank() as u64;
        let entry = |(dof, &stiffness): (usize, &f64)| {
            // The finaliser of SplitMix64.
            let mut hash =
                (index << 32 | dof as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            if stiffness > 0.0 {
                hash as i64 as f64 / i64::MAX as f64 / stiffness.sqrt()
            } else {
                0.0
            }
        };
        let values = diagonal.par_iter().enumerate().with_min_len(1 << 14).map(entry).collect();
        Vector::from_vec(backend, "guess", [diagonal.len()], values)
    };
    (0..count as u64).map(guess).collect()
}

/// `mode` or its negative, whichever has its largest value above zero, with the values of its ghosts.
fn upright(space: &Space, mut mode: Vec<f64>) -> Vec<f64> {
    space.update_ghosts(&mut mode);
    let widest = |[low, high]: [f64; 2], other: [f64; 2]| [other[0].min(low), other[1].max(high)];
    let [low, high] =
        space.comm().merged(mode.iter().map(|&u| [u, u]).fold([0.0; 2], widest), widest);
    if -low > high {
        mode.iter_mut().for_each(|value| *value = 0.0 - *value);
    }
    mode
}

/// About the inverse of the stiffness. The estimate of a mode's error is only as good as this.
struct Inverse<'a, B: Executor> {
    operator: &'a Operator<f64, B>,
    preconditioner: &'a mut dyn solver::Preconditioner<B>,
    null_space: Option<&'a NullSpace<B>>,
    /// The rough solve that it is, unless the preconditioner will do alone.
    cg: Option<Cg>,
}

impl<B: Executor> Inverse<'_, B> {
    /// Tries the multigrid on one system, which also lets it grow stronger if it must.
    fn try_one_cycle(
        &mut self,
        cg: Cg,
        mass: &Operator<f64, B>,
        noise: &Vector<f64, B>,
    ) -> Result<()> {
        let (mut rhs, mut solution) = (mass.vector("trial load")?, mass.vector("trial")?);
        mass.apply(noise, &mut rhs)?;
        let trial = self.iterate(Cg { tolerance: TRIAL_TOLERANCE, ..cg }, &rhs, &mut solution)?;
        self.cg.take_if(|_| trial.iterations <= TRIAL_ITERATIONS);
        Ok(())
    }

    fn iterate(
        &mut self,
        cg: Cg,
        rhs: &Vector<f64, B>,
        x: &mut Vector<f64, B>,
    ) -> Result<Convergence> {
        x.fill(0.0)?;
        cg.solve(self.operator, self.preconditioner, self.null_space, rhs, x, &mut |_, _| {})
    }
}

impl<B: Executor> solver::Preconditioner<B> for Inverse<'_, B> {
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()> {
        match self.cg {
            Some(cg) => self.iterate(cg, residual, correction).map(drop),
            None => self.preconditioner.apply(residual, correction),
        }
    }
}
