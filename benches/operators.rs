//! What a user's own operator and hanging nodes cost on each backend. `docs/performance.md` has results.
//!
//!     cargo bench --bench operators [--features cuda]

use std::f64::consts::PI;
use std::sync::Arc;
use std::time::Instant;

use fem_solve::analysis::{Device, Observer, Preconditioner};
use fem_solve::device::{Cpu, Vector};
use fem_solve::mesh::{Forest, Point};
use fem_solve::operator::{Executor, Helmholtz, Jet, Operator, Options, Site, Step};
use fem_solve::solver::{Cg, Identity};
use fem_solve::space::Space;
use fem_solve::{Error, Mesh, Problem, Result, Settings, solve};

const ITERATIONS: usize = 40;

type Map = fn(Point) -> Point;
type Reaction = fn(Point) -> f64;

const MESHES: [(&str, Map); 2] = [("box", |point| point), ("warped", warp)];

/// Leaves x as it is, so that layers of cells can be told by it.
fn warp([x, y, z]: Point) -> Point {
    let bump = 0.08 * (PI * x).sin() * (PI * y).sin() * (PI * z).sin();
    [x, y + bump * (1.0 + 3.0 * z - x).sin(), z + bump * (2.0 * x - 3.0 * y).cos()]
}

/// The times at which the rounds of a loop ended.
#[derive(Default)]
struct Laps(Vec<Instant>);

impl Laps {
    fn best(&self) -> f64 {
        self.0.windows(2).map(|ends| (ends[1] - ends[0]).as_secs_f64()).fold(f64::MAX, f64::min)
    }

    /// The best iteration of a solve that is meant to run out of them.
    fn of_solve<R>(solve: impl FnOnce(&mut Self) -> Result<R>) -> Result<f64> {
        let mut laps = Self::default();
        match solve(&mut laps) {
            Ok(_) | Err(Error::NotConverged { .. }) => Ok(laps.best()),
            Err(error) => Err(error),
        }
    }
}

impl Observer for Laps {
    fn iteration(&mut self, _: usize, _: f64) {
        self.0.push(Instant::now());
    }
}

/// An operator with u = 0 on the boundary, and a vector to apply it to.
fn prepare<B: Executor>(
    backend: &B,
    forest: Forest,
    degree: usize,
    step: impl Step,
) -> Result<(Operator<f64, B>, Vector<f64, B>)> {
    let space = Space::continuous(backend, forest, degree, &["all"])?;
    let mut values = space.interpolate(|[x, y, z]| 1.0 + x * y + z);
    values[space.fixed()].fill(0.0);
    let vector = Vector::from_vec(backend, "input", [space.dofs()], values)?;
    Ok((Operator::new(backend, &space, step, &[], Options::default())?, vector))
}

/// Times `-Laplace u + a u` as a user's step and as a problem. The operator of a problem can be reached
/// only by solving it, so the times are those of one iteration without a preconditioner.
fn users_against_built_in<B: Executor>(backend: &B, device: Device, cells: usize) -> Result<()> {
    let reactions: [(&str, Reaction); 2] = [("2", |_| 2.0), ("1+x*y", |[x, y, _]| 1.0 + x * y)];
    for (name, map) in MESHES {
        for (formula, reaction) in reactions {
            let mesh = Arc::new(Mesh::lattice(&[cells; 3], 1, map)?);
            let step = |site: &Site, u: Jet| Jet { value: reaction(site.position) * u.value, ..u };
            let (operator, rhs) = prepare(backend, Forest::new(mesh.clone()), 4, step)?;
            let cg = Cg { tolerance: 1e-14, max_iterations: ITERATIONS };
            let mut solution = operator.vector("solution")?;
            let users = Laps::of_solve(|laps| {
                let mut lap = |count, residual| laps.iteration(count, residual);
                cg.solve(&operator, &mut Identity, None, &rhs, &mut solution, &mut lap)
            })?;

            let problem =
                Problem::on(mesh).degree(4).reaction(formula).source(1).dirichlet("all", 0);
            let problem = problem.max_iterations(ITERATIONS).build()?;
            let preconditioner = Preconditioner::None;
            let settings = Settings { device, preconditioner, ..Default::default() };
            let built_in = Laps::of_solve(|laps| solve(&problem, &settings, laps))?;
            let (backend, ratio) = (B::NAME, users / built_in);
            println!(
                "{backend} {name:6} a = {formula:5} a user's step takes {ratio:.2} of the time"
            );
        }
    }
    Ok(())
}

fn seconds_per_cell<B: Executor>(backend: &B, forest: Forest, degree: usize) -> Result<f64> {
    let cells = forest.cell_count() as f64;
    let (operator, input) = prepare(backend, forest, degree, Helmholtz::LAPLACE)?;
    let (mut output, mut laps) = (operator.vector("output")?, Laps::default());
    for _ in 0..ITERATIONS {
        operator.apply(&input, &mut output)?;
        backend.synchronize()?;
        laps.0.push(Instant::now());
    }
    Ok(laps.best() / cells)
}

/// Of 17 layers the middle 9 are refined, which gives 80 cells to a column, 8 of them hanging. They
/// are set against 10 layers that are all refined.
fn hanging_against_conforming<B: Executor>(backend: &B, nodes_across: usize) -> Result<()> {
    for (name, map) in MESHES {
        for degree in [1, 2, 4, 8] {
            let across = nodes_across / (2 * degree);
            let layered = Arc::new(Mesh::lattice(&[17, across, across], 1, map)?);
            let centre = |leaf| layered.corners(leaf).iter().map(|[x, ..]| x / 8.0).sum::<f64>();
            let is_middle = |leaf| (17.0 * centre(leaf) - 8.5).abs() < 4.5;
            let hanging = Forest::new(layered.clone()).refined(is_middle)?;
            let conforming = Forest::new(Mesh::lattice(&[10, across, across], 1, map)?);
            let ratio = seconds_per_cell(backend, hanging, degree)?
                / seconds_per_cell(backend, conforming.refined_uniformly(1)?, degree)?;
            println!(
                "{} {name:6} degree {degree}: a tenth hanging takes {ratio:.2} of the time",
                B::NAME
            );
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    #[cfg(feature = "cuda")]
    {
        let card = fem_solve::device::Cuda::new()?;
        users_against_built_in(&card, Device::Cuda, 56)?;
        hanging_against_conforming(&card, 384)?;
    }
    users_against_built_in(&Cpu, Device::Cpu, 32)?;
    hanging_against_conforming(&Cpu, 128)
}
