//! A user's own operator: `-div((1 + u^2) grad u) + a(x) u = f` by fixed-point iteration, on a
//! locally refined mesh, on the CPU and on a GPU if there is one.

use std::f64::consts::PI;

use fem_solve::device::{Cpu, Vector};
use fem_solve::mesh::{Forest, Mesh, Point};
use fem_solve::operator::{Executor, Jet, Operator, Options, Site};
use fem_solve::solver::{Cg, Jacobi};
use fem_solve::space::Space;

fn absorption([x, y, _]: Point) -> f64 {
    1.0 + x * y
}

fn exact([x, y, _]: Point) -> f64 {
    (PI * x).sin() * (PI * y).sin()
}

/// The source that makes [`exact`] the solution.
fn source(point @ [x, y, _]: Point) -> f64 {
    let u = exact(point);
    let slope = PI * ((PI * x).cos() * (PI * y).sin()).hypot((PI * x).sin() * (PI * y).cos());
    (2.0 * PI * PI * (1.0 + u * u) - 2.0 * slope * slope + absorption(point)) * u
}

/// All the physics. Field 0 is the previous iterate.
fn step(site: &Site, u: Jet) -> Jet {
    let conductivity = 1.0 + site.fields[0].value.powi(2);
    Jet { value: absorption(site.position) * u.value, gradient: conductivity * u.gradient }
}

fn run<B: Executor>(backend: &B) -> fem_solve::Result<()> {
    let forest =
        Forest::new(Mesh::lattice(&[4, 4], 1, |point| point)?).refined(|leaf| leaf % 3 == 0)?;
    let space = Space::continuous(backend, forest, 6, &["all"])?;
    let options = Options::default();
    let mut load = space.integrate(options.quadrature, source);
    load[space.fixed()].fill(0.0);
    let load = Vector::from_vec(backend, "load", [space.dofs()], load)?;

    let mut solution = Vector::zeros(backend, "solution", [space.dofs()])?;
    for _ in 0..15 {
        let operator = Operator::new(backend, &space, step, &[&solution.to_vec()?], options)?;
        let mut jacobi = Jacobi::new(backend, operator.diagonal()?.into_vec()?)?;
        let cg = Cg { tolerance: 1e-10, max_iterations: 1000 };
        cg.solve(&operator, &mut jacobi, None, &load, &mut solution, &mut |_, _| {})?;
    }

    let pairs = solution.into_vec()?.into_iter().zip(space.interpolate(exact));
    let error = pairs.map(|(found, exact)| (found - exact).abs()).fold(0.0, f64::max);
    println!("{}: {} unknowns, largest error {error:.1e}", B::NAME, space.dofs());
    assert!(error < 1e-6);
    Ok(())
}

fn main() -> fem_solve::Result<()> {
    #[cfg(feature = "cuda")]
    match fem_solve::device::Cuda::new() {
        Ok(card) => run(&card)?,
        Err(reason) => println!("cuda: not run: {reason}"),
    }
    run(&Cpu)
}
