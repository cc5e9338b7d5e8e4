//! Multigrid under default settings: iteration ceilings on plain meshes and on hard problems.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use fem_solve::analysis::Report;
use fem_solve::device::{Backend, Cpu};
use fem_solve::mesh::{ElementType, MeshBuilder, Point, ReadOptions, Shape};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Mesh, Problem, solve};

use crate::seeded::on_threads;
use crate::shapes::{Fill, Sample, rng};
use crate::steady::settings;

fn report<B: Backend>(backend: &B, problem: ProblemBuilder) -> Report {
    solve(&problem.tolerance(1e-8).build().unwrap(), &settings(backend), &mut ()).unwrap().report
}

/// Checks the iterations of each named problem against its ceiling, and reports all that fail.
fn assert_ceilings<B: Backend>(backend: &B, cases: Vec<(&str, ProblemBuilder, usize)>) {
    let counts = cases
        .into_iter()
        .map(|(name, problem, ceiling)| (name, report(backend, problem).iterations, ceiling))
        .inspect(|(name, iterations, _)| println!("{name}: {iterations}"));
    let failures: Vec<_> = counts.filter(|(_, iterations, ceiling)| iterations > ceiling).collect();
    assert!(failures.is_empty(), "{failures:?}");
}

fn cube(cells: usize, map: impl Fn(Point) -> Point) -> Mesh {
    Mesh::lattice(&[cells; 3], 1, map).unwrap()
}

fn poisson(mesh: Mesh) -> ProblemBuilder {
    Problem::on(mesh).source("1 + x*y").dirichlet("all", 0)
}

fn warp([x, y, z]: Point) -> Point {
    let bump = 0.08 * (PI * x).sin() * (PI * y).sin() * (PI * z).sin();
    [
        x + bump * (2.0 * y + z).cos(),
        y + bump * (1.0 + 3.0 * z - x).sin(),
        z + bump * (2.0 * x - 3.0 * y).cos(),
    ]
}

/// Six layers in x, through which the mid-planes of y and z swing between 0.15 and 0.85.
fn kershaw([x, y, z]: Point) -> Point {
    let swing = [0.0, 0.0, 1.0, 0.5, 0.0, 1.0, 1.0][(6.0 * x).round() as usize];
    let middle = 0.15 + 0.7 * swing;
    let bend =
        |t: f64| if t < 0.5 { 2.0 * t * middle } else { 1.0 - 2.0 * (1.0 - t) * (1.0 - middle) };
    [x, bend(y), bend(z)]
}

/// A twisted, tapered bar.
fn sweep([x, y, z]: Point) -> Point {
    let ((sin, cos), taper) = ((0.8 * z).sin_cos(), 1.0 - 0.3 * z);
    [taper * (1.5 * x * cos - y * sin), taper * (1.5 * x * sin + y * cos), 2.5 * z]
}

pub fn simplices(shape: Shape, boxes: usize, order: usize) -> Mesh {
    let sample = Sample::new(Fill::Only(shape), boxes, order, true, &mut rng(1));
    sample.mapped(warp).builder().build(&ReadOptions::default()).unwrap()
}

/// Squares of one cell each, which do not touch.
pub fn islands(count: usize) -> Mesh {
    let mut builder = Mesh::builder("islands");
    for island in 0..count {
        let corners = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
        let nodes = corners.map(|[x, y]| builder.node([x + 2.0 * island as f64, y, 0.0]));
        builder.element(ElementType::linear(Shape::Quadrilateral), &nodes, &[]);
    }
    builder.build(&ReadOptions::default()).unwrap()
}

fn square(cells: usize, options: ReadOptions) -> Mesh {
    MeshBuilder::lattice(&[cells; 2], 1, |point| point).unwrap().build(&options).unwrap()
}

fn boundary_layer() -> ProblemBuilder {
    let graded = |[x, y, z]: Point| [x, y, (2.5_f64.powf(8.0 * z) - 1.0) / 12e3];
    Problem::on(cube(8, graded)).source("1 + x*y").robin("all", 1, 0).degree(3)
}

/// Simplices that are 10,000 times as wide as they are thick.
fn plate(shape: Shape, boxes: usize) -> ProblemBuilder {
    let sample = Sample::new(Fill::Only(shape), boxes, 1, true, &mut rng(1));
    let flat = sample.mapped(|[x, y, z]| [x, 1e-4 * y, z]);
    Problem::on(flat.builder().build(&ReadOptions::default()).unwrap())
}

/// A jump that the cells do not follow.
pub fn slab() -> ProblemBuilder {
    Problem::on(simplices(Shape::Tetrahedron, 3, 1)).conductivity("if(x < 0.37, 1e6, 1)")
}

crate::on_both_backends! {
    fn what_defeats_the_cycle_is_solved_exactly(backend) {
        // A GPU's iterations are cheap, so it takes more of them first.
        let ceiling = if B::ON_HOST { 150 } else { 1000 };
        let held = |problem: ProblemBuilder| problem.source(1).dirichlet("x0", 0);
        assert_ceilings(backend, vec![
            ("plate", held(plate(Shape::Tetrahedron, 2)).degree(3), ceiling),
            ("strip", held(plate(Shape::Triangle, 4)).degree(3).refine(2), ceiling),
            ("plate with hanging nodes", held(plate(Shape::Tetrahedron, 2)).degree(2).refine_where("x + z < 0.3", 1), ceiling),
            ("slab", held(slab()), ceiling),
            ("slab with Robin faces", slab().source(1).robin("all", 1, 0), ceiling),
            ("floating plate", plate(Shape::Tetrahedron, 2).source("x - 0.5"), ceiling),
        ]);
    }

    fn iterations_stay_under_their_ceilings(backend) {
        for (degree, refine) in [(2, 0), (2, 1), (3, 0), (3, 1), (4, 0)] {
            let meshes = [
                ("box", cube(6, |point| point), 10),
                ("warped", cube(6, warp), 10),
                ("swept", cube(6, sweep), 20),
                ("tetrahedra", simplices(Shape::Tetrahedron, 3, 1), 25),
                ("curved tetrahedra", simplices(Shape::Tetrahedron, 2, 2), 25),
                ("kershaw", cube(6, kershaw), 60),
            ];
            let case = |(name, mesh, ceiling)| (name, poisson(mesh).degree(degree).refine(refine), ceiling);
            assert_ceilings(backend, meshes.map(case).into());
        }
    }

    fn hard_problems_converge_under_default_settings(backend) {
        let block = || Problem::on(cube(12, |point| point)).source("1 + x*y");
        let layers = |contrast: f64| block().conductivity(format!("if(sin(6*pi*x) > 0, {contrast:e}, 1)")).dirichlet("x1", 0);
        let options = ReadOptions::default;
        let line = Mesh::lattice(&[3000], 1, |point| point).unwrap();
        assert_ceilings(backend, vec![
            ("floating layers", layers(1e6), 15),
            ("extreme layers", layers(1e12), 20),
            ("anisotropy", block().conductivity([1000.0, 1.0, 1.0]).dirichlet("all", 0).degree(3), 60),
            ("boundary layer", boundary_layer(), 70),
            ("weak Robin", block().robin("all", 1e-8, 0), 15),
            ("strong Robin", block().robin("all", 1e8, 0), 10),
            ("Neumann", Problem::on(cube(12, warp)).source("cos(pi*x) + y - 0.5"), 10),
            ("reaction", block().reaction(1e8), 10),
            ("many floating bodies", Problem::on(islands(1200)).source("y - 0.5").degree(3), 10),
            ("periodic", Problem::on(square(40, ReadOptions { periodic: true, ..options() })).source("sin(2*pi*x)"), 10),
            ("one periodic cell", Problem::on(square(1, ReadOptions { periodic: true, ..options() })).source("sin(2*pi*x)").degree(4), 10),
            ("axisymmetric", poisson(square(40, ReadOptions { axisymmetric: true, ..options() })), 10),
            ("degree 1", poisson(cube(16, warp)).degree(1), 10),
            ("degree 8", poisson(cube(3, warp)).degree(8), 12),
            ("one cell", poisson(cube(1, warp)).degree(5), 10),
            ("triangles", poisson(simplices(Shape::Triangle, 40, 1)), 15),
            ("line", poisson(line).refine(4), 10),
            ("hanging nodes", poisson(cube(6, warp)).refine_where("x + y + z < 1e-6", 12).degree(3), 12),
        ]);
    }

    fn units_do_not_overflow_single_precision(backend) {
        let solved = |size: f64, conductivity: f64, source: f64| {
            let mesh = cube(5, |point| warp(point).map(|x| x * size));
            let found = report(backend, Problem::on(mesh).conductivity(conductivity).source(source).dirichlet("all", 0).degree(3));
            (found.iterations, found.max * conductivity / (source * size * size))
        };
        let expected = solved(1.0, 1.0, 1.0);
        for (size, conductivity, source) in [(1e-9, 1e-40, 1e-20), (1e7, 1e45, 1.0), (1e-20, 1.0, 1e90)] {
            let found = solved(size, conductivity, source);
            assert_eq!(found.0, expected.0);
            assert_relative_eq!(found.1, expected.1, max_relative = 1e-7);
        }
    }
}

#[test]
fn results_are_the_same_bits_on_any_number_of_threads() {
    for problem in [
        || poisson(simplices(Shape::Tetrahedron, 6, 1)),
        boundary_layer,
        || slab().source(1).dirichlet("x0", 0),
    ] {
        let [one, five] = [1, 5].map(|threads| on_threads(threads, || report(&Cpu, problem())));
        assert_eq!((one.integral, one.residual), (five.integral, five.residual));
    }
}
