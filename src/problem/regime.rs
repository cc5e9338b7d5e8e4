//! What is asked of the equation, and which other settings go with that.

use super::builder::Options;
use super::field::{Field, Range};
use super::{Problem, Source, Value};
use crate::formula::Parameters;
use crate::{Error, Result};

/// The most time steps that a problem may have.
const MAX_STEPS: f64 = 1e9;

/// The most modes that a problem may ask for.
const MAX_MODES: usize = 500;

/// The most results after the first that a transient has by default.
const DEFAULT_RESULTS: usize = 100;

/// What is asked of the equation.
#[derive(Clone, Debug)]
pub enum Regime {
    /// The state that does not change.
    Steady,
    /// Its course in time.
    Transient(Time),
    /// Its lowest modes. The problem's sources and boundary values are then zero.
    Eigen(Modes),
}

/// A request for the lowest solutions of `stiffness u = eigenvalue capacity u`.
#[derive(Clone, Debug)]
pub struct Modes {
    /// How many.
    pub count: usize,
    /// Where they were asked for, for messages.
    pub place: String,
}

/// The steps of a transient, which are all of one length.
#[derive(Clone, Debug)]
pub struct Time {
    /// The time of the last state. That of the first is 0.
    pub end: f64,
    /// How many steps reach it.
    pub steps: usize,
    /// The first state.
    pub initial: Field,
    /// The steps between results. The first and the last state are always results.
    pub save_every: usize,
}

impl Time {
    /// The length of a step.
    pub fn step(&self) -> f64 {
        self.end / self.steps as f64
    }

    /// The time after `steps` steps. After all of them it is exactly the end.
    pub fn after(&self, steps: usize) -> f64 {
        if steps == self.steps { self.end } else { self.end * steps as f64 / self.steps as f64 }
    }
}

pub(super) fn choose(options: &Options, parameters: &Parameters) -> Result<Regime> {
    let of_time = [&options.time_end, &options.time_step, &options.initial, &options.save_every];
    match (of_time.into_iter().flatten().next(), &options.modes) {
        (None, None) => Ok(Regime::Steady),
        (Some(timed), None) => time(timed, options, parameters).map(Regime::Transient),
        (None, Some(count)) => modes(count, parameters).map(Regime::Eigen),
        (Some(timed), Some(count)) => Err(count
            .refuse(format!("[eigen] cannot be combined with [time] ({}); keep one", timed.place))),
    }
}

fn modes(value: &Value, parameters: &Parameters) -> Result<Modes> {
    match value.count(parameters, 1)? {
        count @ ..=MAX_MODES => Ok(Modes { count, place: value.place.clone() }),
        _ => Err(value.refuse(format!(
            "asks for too many modes: at most {MAX_MODES}, and no more than there are unknowns"
        ))),
    }
}

/// `timed` is one of the `options` that asks for a transient.
fn time(timed: &Value, options: &Options, parameters: &Parameters) -> Result<Time> {
    let (Some(end), Some(step)) = (&options.time_end, &options.time_step) else {
        return Err(timed.refuse("belongs to a transient, which needs an end and a step"));
    };
    if let Some(limit) = options.adapt_tolerance.as_ref().or(options.max_dofs.as_ref()) {
        return Err(limit.refuse(format!(
            "[adapt] cannot be combined with [time] ({}); refine with [[refine_where]]",
            timed.place
        )));
    }
    let end = end.number(parameters, Range::Positive)?;
    let steps = step_count(end, step, parameters)?;
    let initial = options.initial.as_ref().map(|value| value.field(parameters, Range::Finite));
    let save_every = options.save_every.as_ref().map(|value| value.count(parameters, 1));
    Ok(Time {
        end,
        steps,
        initial: initial.transpose()?.unwrap_or_else(|| Field::constant(0.0, "initial")),
        save_every: save_every.transpose()?.unwrap_or(steps.div_ceil(DEFAULT_RESULTS)),
    })
}

fn step_count(end: f64, step: &Value, parameters: &Parameters) -> Result<usize> {
    // A quotient such as 2.1 / 0.3 comes out a little above the whole number that is meant.
    let steps = (end / step.number(parameters, Range::Positive)? * (1.0 - 1e-12)).ceil();
    if steps > MAX_STEPS {
        let cause = format!("gives {steps:.1e} steps, and the limit is {MAX_STEPS:e}");
        return Err(step.refuse(cause));
    }
    Ok((steps as usize).max(1))
}

/// Checks the rest of `problem` against its regime, and adds that to its description.
pub(super) fn fit(problem: &mut Problem) -> Result<()> {
    let is_driven = !problem.data().all(Field::is_zero);
    match &problem.regime {
        Regime::Steady => {
            refuse_time(problem, "the problem is steady; add [time] to follow it in time")?;
            if !is_driven {
                let warning = "every source and boundary value is zero, so u is zero";
                problem.warnings.push(warning.into());
            }
        }
        Regime::Transient(time) => {
            if !is_driven && time.initial.is_zero() {
                let warning = "every source, boundary and initial value is zero, so u is zero";
                problem.warnings.push(warning.into());
            }
            let [end, step] = [time.end, time.step()].map(|span| Field::constant(span, "time"));
            let words = format!("0 to {end} in steps of {step}, from u = {}", time.initial);
            problem.description.push(("time".into(), words));
        }
        Regime::Eigen(modes) => {
            refuse_time(problem, "[eigen] finds modes that do not depend on it")?;
            if let Some(exact) = &problem.exact {
                let cause = format!("cannot be compared with eigenmodes ({})", modes.place);
                return Err(Error::input(exact.place(), cause));
            }
            problem.description.push(("modes".into(), format!("the lowest {}", modes.count)));
            if is_driven {
                let warning =
                    "sources and boundary values do not change modes, and are taken as zero";
                problem.warnings.push(warning.into());
                clear_data(problem);
            }
        }
    }
    Ok(())
}

fn clear_data(problem: &mut Problem) {
    let zero = |field: &Field| Field::constant(0.0, field.place());
    for material in &mut problem.materials {
        material.source = Source::Density(zero(material.source.field()));
    }
    for condition in &mut problem.conditions {
        let ambient = condition.robin.as_mut().map(|robin| &mut robin.ambient);
        let values = [condition.dirichlet.as_mut(), condition.neumann.as_mut(), ambient];
        values.into_iter().flatten().for_each(|field| *field = zero(field));
    }
}

fn refuse_time(problem: &Problem, reason: &str) -> Result<()> {
    let mut fields = problem.coefficients().chain(problem.data()).chain(&problem.exact);
    match fields.find(|field| field.depends_on_time()) {
        Some(field) => Err(Error::input(field.place(), format!("uses the time `t`, but {reason}"))),
        None => Ok(()),
    }
}
