//! Times the operators of the CEED bake-off problems, and Jacobi CG on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::placement::{Job, run_on};
use super::refinement::starting_forest;
use super::{BenchReport, Preconditioner, Settings};
use crate::basis::Quadrature;
use crate::device::Vector;
use crate::mesh::Forest;
use crate::operator::{Executor, Helmholtz, Operator, clear_fixed};
use crate::problem::Problem;
use crate::solver::{Cg, Jacobi};
use crate::space::{Blocking, Space};
use crate::{Error, Result};

/// How long the operator is applied again and again.
const APPLY_TIME: Duration = Duration::from_millis(500);
/// Applications are timed in bursts of at least this length, which hides a GPU's launch latency.
const BURST_TIME: Duration = Duration::from_millis(5);
const FEWEST_BURSTS: usize = 5;
const CG_ITERATIONS: usize = 12;
/// The best run of this many iterations counts.
const CG_WINDOW: usize = 4;

/// An operator to time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Task {
    /// Laplace with p + 1 Gauss points, and u = 0 on the boundary.
    #[default]
    Laplace,
    /// Mass with p + 2 Gauss points, and a free boundary.
    Bp1,
    /// Laplace with p + 2 Gauss points, and u = 0 on the boundary.
    Bp3,
    /// Laplace with p + 1 Gauss-Lobatto points, and u = 0 on the boundary.
    Bp5,
}

impl Task {
    fn quadrature(self) -> Quadrature {
        match self {
            Self::Laplace => Quadrature::Gauss,
            Self::Bp1 | Self::Bp3 => Quadrature::Over,
            Self::Bp5 => Quadrature::Lobatto,
        }
    }

    fn step(self) -> Helmholtz {
        if self == Self::Bp1 { Helmholtz::MASS } else { Helmholtz::LAPLACE }
    }
}

/// Times `task` in f64 on the cells and degree of `problem`, whose coefficients and conditions it
/// replaces.
pub fn bench(problem: &Problem, settings: &Settings, task: Task) -> Result<BenchReport> {
    let settings = Settings {
        quadrature: task.quadrature(),
        preconditioner: Preconditioner::Jacobi,
        ..*settings
    };
    let (forest, size) = starting_forest(problem, &settings)?;
    run_on(&settings, size, Bench { problem, forest, settings, task })
}

struct Bench<'a> {
    problem: &'a Problem,
    forest: Forest,
    settings: Settings,
    task: Task,
}

impl Job for Bench<'_> {
    type Output = BenchReport;

    fn run<B: Executor>(self, backend: &B, _warnings: Vec<String>) -> Result<BenchReport> {
        let Self { problem, forest, settings, task } = self;
        let is_fixed = |label: usize| task != Task::Bp1 && problem.mesh.face_labels()[label].outer;
        let space = Arc::new(Space::new(forest, problem.degree, is_fixed, Blocking::of::<B>())?);
        let operator = Operator::new(backend, &space, task.step(), &[], settings.operator())?;
        let noise = (0..space.dofs() as u64).map(noise).collect();
        let mut input = Vector::from_vec(backend, "random input", [space.dofs()], noise)?;
        clear_fixed(&space, &mut input)?;

        let dofs = space.total_dofs() as f64;
        Ok(BenchReport {
            task: format!("{task:?}").to_lowercase(),
            cells: space.forest().total_cells(),
            degree: space.degree(),
            dofs: space.total_dofs(),
            device: B::NAME.into(),
            ranks: settings.comm.size(),
            apply_dofs_per_s: dofs / seconds_per_apply(backend, &operator, &input)?,
            cg_dofs_per_s: dofs / seconds_per_iteration(backend, &operator, &input)?,
        })
    }
}

fn seconds_per_apply<B: Executor>(
    backend: &B,
    operator: &Operator<f64, B>,
    input: &Vector<f64, B>,
) -> Result<f64> {
    let (mut output, comm) = (operator.vector("output")?, operator.space().comm());
    let slowest =
        |time: Duration| Duration::from_nanos(comm.merged(time.as_nanos() as u64, u64::max));
    let mut burst = |count: u32| {
        let start = Instant::now();
        (0..count).try_for_each(|_| operator.apply(input, &mut output))?;
        backend.synchronize().map(|()| slowest(start.elapsed()) / count)
    };
    burst(1)?;
    let count = BURST_TIME.div_duration_f64(burst(1)?).clamp(1.0, 1e4).ceil() as u32;
    let (start, mut bursts, mut best) = (Instant::now(), 0, Duration::MAX);
    while bursts < FEWEST_BURSTS || slowest(start.elapsed()) < APPLY_TIME {
        best = best.min(burst(count)?);
        bursts += 1;
    }
    Ok(best.as_secs_f64())
}

fn seconds_per_iteration<B: Executor>(
    backend: &B,
    operator: &Operator<f64, B>,
    rhs: &Vector<f64, B>,
) -> Result<f64> {
    let mut jacobi = Jacobi::new(backend, operator.diagonal()?.into_vec()?)?;
    let mut solution = operator.vector("solution")?;
    let cg = Cg { tolerance: f64::EPSILON, max_iterations: CG_ITERATIONS };
    let mut ends = vec![Instant::now()];
    match cg.solve(operator, &mut jacobi, None, rhs, &mut solution, &mut |_, _| {
        ends.push(Instant::now())
    }) {
        Ok(_) | Err(Error::NotConverged { .. }) => {}
        Err(error) => return Err(error),
    }
    let window = CG_WINDOW.min(ends.len() - 1).max(1);
    let best = ends.windows(window + 1).map(|ends| ends[window] - ends[0]).min();
    Ok(best.unwrap_or_else(|| ends[0].elapsed()).as_secs_f64() / window as f64)
}

/// A number in [-1/2, 1/2) that looks unrelated to those of other indices.
fn noise(index: u64) -> f64 {
    let mixed = index.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 11) as f64 / (1u64 << 53) as f64
        - 0.5
}
