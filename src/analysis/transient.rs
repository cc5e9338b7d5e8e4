//! Follows the solution in time, by the backward differentiation formula of order 2.
//!
//! Each implicit solve takes du/dt at the new time to be `inertia u - past`, where `past` is made of
//! earlier states. The first steps are pairs of backward Euler half steps, which need no second state,
//! and smooth a sudden start without changing any mode's sign.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::drift::Drift;
use super::equation::{Capacity, Equation};
use super::history::Recorder;
use super::system::{Solved, System};
use super::{Observer, Report, Seconds, Settings, Solution, TransientReport};
use crate::Result;
use crate::basis;
use crate::device::{Sum, Vector, convert, elementwise};
use crate::mesh::CellPoints;
use crate::operator::{Executor, Operator};
use crate::problem::{Field, Problem, Time};
use crate::solver::{Convergence, norm};
use crate::space::Space;

/// The steps that are taken as two backward Euler half steps.
const DAMPED_STEPS: usize = 2;

/// From the last one to four states, newest first, to the next value of the polynomial through them.
const EXTRAPOLATIONS: [[f64; 4]; 4] =
    [[1.0, 0.0, 0.0, 0.0], [2.0, -1.0, 0.0, 0.0], [3.0, -3.0, 1.0, 0.0], [4.0, -6.0, 4.0, -1.0]];

/// A right-hand side below this counts as zero, so that a long decay does not end in underflow.
const VANISHING: f64 = 1e-250;

impl Equation<'_> {
    /// Takes all steps of `time`, shows `observer` each state, and returns the last.
    pub fn evolve<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        time: &Time,
        settings: &Settings,
        observer: &mut dyn Observer,
        mut report: Report,
    ) -> Result<Solution> {
        let (start, seconds) = (Instant::now(), &mut report.seconds);
        let mut values = self.interpolate(&space, &time.initial)?;
        let recorder = Recorder::new(self.problem, &space, time, settings, &values)?;
        let mut stepper = Stepper::new(backend, self.problem, &space, time, settings, &values)?;
        seconds.setup += start.elapsed().as_secs_f64();

        observer.stage("stepping");
        recorder.show(0, &values, None, observer, seconds)?;
        let mut last = Outcome::default();
        let mut total = Convergence { iterations: 0, residual: 0.0 };
        for step in 1..=time.steps {
            last = stepper.step(step, seconds)?;
            total.iterations += last.iterations;
            total.residual = total.residual.max(last.residual);
            stepper.read_state(&mut values)?;
            recorder.show(step, &values, Some(&last), observer, seconds)?;
        }
        drop((stepper, recorder));

        observer.stage("reporting");
        let Outcome { supplies, storage, .. } = last;
        report.transient = Some(TransientReport { time: time.end, steps: time.steps, storage });
        let (last, rule) =
            (Equation { time: time.end, ..*self }, settings.quadrature.rule(space.degree()));
        let boundaries = last.report_boundaries(&space, rule, &values, &supplies)?;
        let solved = Solved { space, values, boundaries, convergence: total };
        Solution::new(last, solved, report)
    }

    /// The unknowns of the function that equals `field` at the nodes.
    fn interpolate(&self, space: &Space, field: &Field) -> Result<Vec<f64>> {
        if let Some(constant) = field.as_constant() {
            return Ok(vec![constant; space.dofs()]);
        }
        let assembled = space.assemble(|leaves, vector| {
            let mut nodes = CellPoints::new(space.mesh(), [basis::nodes(space.degree()); 3]);
            let mut values = Vec::new();
            for leaf in leaves {
                nodes.place(space.forest().cell(leaf));
                self.sample(field, &nodes.positions, &mut values)?;
                space.owned_dofs(leaf).for_each(|(node, dof)| vector.add(dof, values[node]));
            }
            Ok(())
        });
        let mut values = assembled?.0;
        space.update_ghosts(&mut values);
        Ok(values)
    }
}

/// What a step finds besides its state.
#[derive(Default)]
pub(super) struct Outcome {
    /// What flows in at each fixed unknown, with the capacity term.
    pub supplies: Vec<f64>,
    /// The integral of capacity du/dt.
    pub storage: f64,
    pub iterations: usize,
    pub residual: f64,
}

/// Which parts of the equation depend on time.
#[derive(Clone, Copy)]
struct Changes {
    operator: bool,
    mass: bool,
    load: bool,
    fixed_values: bool,
}

impl Changes {
    fn of(problem: &Problem) -> Self {
        let (materials, conditions) = (&problem.materials, &problem.conditions);
        let robins = conditions.iter().flat_map(|c| &c.robin).flat_map(|r| [&r.h, &r.ambient]);
        let inflows = conditions.iter().flat_map(|c| &c.neumann).chain(robins);
        let mut loads = materials.iter().map(|m| m.source.field()).chain(inflows);
        Self {
            operator: problem.coefficients().any(Field::depends_on_time),
            mass: materials.iter().any(|material| material.capacity.depends_on_time()),
            load: loads.any(Field::depends_on_time),
            fixed_values: conditions.iter().flat_map(|c| &c.dirichlet).any(Field::depends_on_time),
        }
    }
}

/// A transient in progress.
struct Stepper<'a, B: Executor> {
    backend: &'a B,
    space: &'a Arc<Space>,
    time: &'a Time,
    settings: &'a Settings,
    changes: Changes,
    /// What the system's operator, the mass and the data stand for.
    equation: Equation<'a>,
    /// `None` only while it is replaced, so that two need not fit in memory.
    system: Option<System<'a, B>>,
    drift: Drift,
    mass: Mass<B>,
    load: Vector<f64, B>,
    fixed_values: Vec<f64>,
    /// The states after the last four steps, newest first.
    states: VecDeque<Vector<f64, B>>,
    past: Vector<f64, B>,
    rhs: Vector<f64, B>,
    sum: Sum<B>,
}

struct Mass<B: Executor> {
    operator: Operator<f64, B>,
    /// The integral of the capacity times each shape function.
    capacities: Vector<f64, B>,
}

impl<B: Executor> Mass<B> {
    fn new(backend: &B, at: Equation, space: &Arc<Space>, settings: &Settings) -> Result<Self> {
        let operator =
            Operator::from_form(backend, space, &Capacity(at), 1.0, settings.operator())?;
        let (mut ones, mut capacities) = (operator.vector("ones")?, operator.vector("capacities")?);
        ones.fill(1.0)?;
        operator.apply_all_rows(&ones, &mut capacities)?;
        Ok(Self { operator, capacities })
    }
}

impl<'a, B: Executor> Stepper<'a, B> {
    fn new(
        backend: &'a B,
        problem: &'a Problem,
        space: &'a Arc<Space>,
        time: &'a Time,
        settings: &'a Settings,
        initial: &[f64],
    ) -> Result<Self> {
        // The preconditioner is made for the later steps. It is near enough for the damped ones.
        let equation = Equation {
            time: time.step() / 2.0,
            inertia: 1.5 / time.step(),
            ..Equation::steady(problem)
        };
        let upload = |label, values| Vector::from_vec(backend, label, [space.dofs()], values);
        let vector = |label| Vector::zeros(backend, label, [space.dofs()]);
        let load = equation.load(space, settings.quadrature.rule(space.degree()))?;
        let states = (0..4).map(|_| upload("state", initial.to_vec()));
        Ok(Self {
            backend,
            space,
            time,
            settings,
            changes: Changes::of(problem),
            equation,
            system: Some(System::new(backend, equation, space, None, settings)?),
            drift: Drift::new(equation, space)?,
            mass: Mass::new(backend, equation, space, settings)?,
            load: upload("load", load.vector)?,
            fixed_values: equation.fixed_values(space)?,
            states: states.collect::<Result<_>>()?,
            past: vector("past")?,
            rhs: vector("right-hand side")?,
            sum: Sum::new(backend)?,
        })
    }

    /// Takes the step of this `number`, counted from 1.
    fn step(&mut self, number: usize, seconds: &mut Seconds) -> Result<Outcome> {
        let (end, length) = (self.time.after(number), self.time.step());
        let mut state = self.states.pop_back().expect("there are four states");
        let [last, second, third] = [0, 1, 2].map(|age| &self.states[age]);
        // The initial state is left out of the guess, as it may not meet the conditions.
        let [a, b, c, d] = EXTRAPOLATIONS[number.saturating_sub(2).min(3)];
        extrapolate(a, b, c, d, last, second, third, &mut state)?;

        let outcome = if number <= DAMPED_STEPS {
            let inertia = 2.0 / length;
            convert(inertia, last, &mut self.past)?;
            let first = self.solve(end - length / 2.0, inertia, &mut state, seconds)?;
            convert(inertia, &state, &mut self.past)?;
            let second = self.solve(end, inertia, &mut state, seconds)?;
            Outcome { iterations: first.iterations + second.iterations, ..second }
        } else {
            combine(2.0 / length, -0.5 / length, last, second, &mut self.past)?;
            self.solve(end, 1.5 / length, &mut state, seconds)?
        };
        self.states.push_front(state);
        Ok(outcome)
    }

    /// Solves for the `state` at `time`, from the guess in it.
    fn solve(
        &mut self,
        time: f64,
        inertia: f64,
        state: &mut Vector<f64, B>,
        seconds: &mut Seconds,
    ) -> Result<Outcome> {
        let start = Instant::now();
        self.update(Equation { time, inertia, ..self.equation })?;
        seconds.setup += start.elapsed().as_secs_f64();

        let start = Instant::now();
        let Self { system, mass, past, rhs, sum, .. } = self;
        let system = system.as_mut().expect("`update` leaves a system");
        mass.operator.apply_all_rows(past, rhs)?;
        add(&self.load, rhs)?;
        let fixed = system.lift(&self.fixed_values, rhs)?;
        if norm(rhs, sum, self.space.comm())? < VANISHING {
            rhs.fill(0.0)?;
        }
        let Convergence { iterations, residual } = system.solve(rhs, state, &mut |_, _| {})?;
        let supplies = system.complete(fixed, state, rhs)?;
        storage(inertia, state, past, &mass.capacities, sum)?;
        let storage = self.space.comm().sum(sum.get()?);
        seconds.solve += start.elapsed().as_secs_f64();
        Ok(Outcome { supplies, storage, iterations, residual })
    }

    /// Rebuilds what differs in `equation`.
    fn update(&mut self, equation: Equation<'a>) -> Result<()> {
        let Self { backend, space, settings, changes, .. } = *self;
        let before = std::mem::replace(&mut self.equation, equation);
        if changes.operator {
            let later = Equation { inertia: 1.5 / self.time.step(), ..equation };
            let drift = Drift::new(later, space)?;
            if space.comm().any(drift.is_far_from(&self.drift)) {
                (self.system, self.drift) = (None, drift);
                self.system = Some(System::new(backend, later, space, None, settings)?);
            }
        }
        if let Some(system) = &mut self.system
            && (changes.operator || equation.inertia != before.inertia)
        {
            system.operator =
                Operator::from_form(backend, space, &equation, 1.0, settings.operator())?;
        }
        if changes.mass {
            self.mass = Mass::new(backend, equation, space, settings)?;
        }
        if changes.load {
            let load = equation.load(space, settings.quadrature.rule(space.degree()))?;
            self.load = Vector::from_vec(backend, "load", [space.dofs()], load.vector)?;
        }
        if changes.fixed_values {
            self.fixed_values = equation.fixed_values(space)?;
        }
        Ok(())
    }

    /// Copies the newest state to the host.
    fn read_state(&self, values: &mut [f64]) -> Result<()> {
        crate::device::ViewMut::from_mut_slice("state", [values.len()], values)?
            .copy_from(&self.states[0])?;
        self.space.update_ghosts(values);
        Ok(())
    }
}

elementwise! {
    fn add(; term; total) { total += term; }
    fn combine(a, b; last, second; past) { past = a * last + b * second; }
    fn extrapolate(a, b, c, d; last, second, third; oldest) {
        oldest = a * last + b * second + c * third + d * oldest;
    }
    fn storage(inertia; state, past, capacity;) -> sum { sum = capacity * (inertia * state - past); }
}
