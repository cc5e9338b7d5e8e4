//! The estimate against the true error, on every cycle of problems with known solutions.
//!
//! `cargo test --test suite effectivity -- --nocapture` prints the ranges that the manual quotes.

use std::ops::RangeInclusive;

use fem_solve::analysis::{Settings, footprint, solve};
use fem_solve::mesh::{ElementType, Mesh, MeshBuilder, Point, ReadOptions, Shape};
use fem_solve::problem::{Problem, ProblemBuilder};

use crate::shapes::{Fill, Sample, rng};

/// The solution `r^(2/3)` of the re-entrant corner of [`notched`].
pub const CORNER: &str = "(x^2 + y^2)^(1/3)*cos(2/3*atan2(-x - y, y - x))";

/// The unit box, as `n` boxes a side that are filled with `shape` in random orientations.
fn boxes(shape: Shape, n: usize) -> Sample {
    Sample::new(Fill::Only(shape), n, 1, true, &mut rng(7))
}

fn build(sample: Sample) -> Mesh {
    sample.builder().build(&ReadOptions::default()).unwrap()
}

/// The box from -1 to 1 less the part where x > 0 and y < 0: an L, or its prism.
pub fn notched(shape: Shape) -> Mesh {
    let mut sample = boxes(shape, 2).mapped(|[x, y, z]| [2.0 * x - 1.0, 2.0 * y - 1.0, z]);
    let is_cut_out = |&node: &usize| sample.nodes[node][0] >= 0.0 && sample.nodes[node][1] <= 0.0;
    sample.elements.retain(|(_, nodes, _)| !nodes.iter().all(is_cut_out));
    build(sample)
}

fn lattice(cells: &[usize], order: usize, map: impl Fn(Point) -> Point) -> ProblemBuilder {
    Problem::on(Mesh::lattice(cells, order, map).unwrap())
}

fn fixed(problem: ProblemBuilder, exact: &str) -> ProblemBuilder {
    problem.exact(exact).dirichlet("all", exact)
}

/// A smooth solution that varies along each of the mesh's axes.
fn wave(mesh: Mesh) -> ProblemBuilder {
    let (exact, eigenvalue) = [
        ("sin(9*x + 1)", 81),
        ("sin(5*x + 1)*cos(4*y)", 41),
        ("sin(3*x + 1)*cos(2*y)*sin(3*z + 2)", 22),
    ][mesh.dimension() - 1];
    fixed(Problem::on(mesh), exact).source(format!("{eigenvalue}*{exact}"))
}

/// Asserts that the estimate stays within a factor of 3, over all cycles, and prints its range.
fn check(name: &str, problem: ProblemBuilder) {
    const ALLOWED: RangeInclusive<f64> = 1.0 / 3.0..=3.0;
    let mut ratios = Vec::new();
    for degree in 1..=8_usize {
        let start = problem.clone().degree(degree).build().unwrap();
        let dofs = footprint(&start, &Settings::default()).dofs;
        if dofs > 20_000 {
            break;
        }
        let adaptive = problem.clone().degree(degree).adapt_tolerance(1e-7);
        let adaptive = adaptive.max_dofs((3 * dofs).max(4000)).build().unwrap();
        let cycles = solve(&adaptive, &Settings::default(), &mut ()).unwrap().report.cycles;
        let pairs = cycles.iter().map(|cycle| (cycle.estimate, cycle.relative_error.unwrap()));
        let resolved = pairs.filter(|&(_, error)| (1e-10..0.5).contains(&error));
        ratios.extend(resolved.map(|(estimate, error)| (degree, estimate / error)));
    }
    let range = |degrees: RangeInclusive<usize>| {
        let own = || ratios.iter().filter(|(degree, _)| degrees.contains(degree)).map(|r| r.1);
        format!("{:.2} to {:.2}", own().fold(f64::NAN, f64::min), own().fold(f64::NAN, f64::max))
    };
    println!("{name:32} degrees 1-4: {}, 5-8: {}", range(1..=4), range(5..=8));
    assert!(ratios.len() >= 4);
    assert!(ratios.iter().all(|(_, ratio)| ALLOWED.contains(ratio)), "{name}: {ratios:.2?}");
}

#[test]
fn smooth_solutions() {
    for shape in [Shape::Line, Shape::Quadrilateral, Shape::Triangle] {
        check(&format!("smooth, {shape:?}"), wave(build(boxes(shape, 3))));
    }
    check("smooth, Hexahedron", wave(build(boxes(Shape::Hexahedron, 2))));
    check("smooth, Tetrahedron", wave(build(boxes(Shape::Tetrahedron, 1))));
    check("harmonic", fixed(lattice(&[3, 3], 1, |p| p), "exp(4*x)*sin(4*y)"));
}

#[test]
fn singular_solutions() {
    for shape in [Shape::Quadrilateral, Shape::Triangle, Shape::Hexahedron, Shape::Tetrahedron] {
        check(&format!("corner, {shape:?}"), fixed(Problem::on(notched(shape)), CORNER));
    }
    let root = "(x^2 + y^2)^(1/4)*cos(atan2(y, x)/2)";
    let mut sample = boxes(Shape::Quadrilateral, 2).mapped(|[x, y, z]| [2.0 * x - 1.0, y, z]);
    let free: Vec<usize> = [[0.0; 3], [1.0, 0.0, 0.0]]
        .map(|end| sample.nodes.iter().position(|&node| node == end).unwrap())
        .into();
    sample.elements.push((ElementType::linear(Shape::Line), free, vec!["free"]));
    check("crack tip", fixed(Problem::on(build(sample)), root).neumann("free", 0));
    let line = fixed(lattice(&[2], 1, |p| p), "x^1.6").source("-0.96*x^(-0.4)");
    check("singular source, Line", line);
}

/// Kellogg's solution on four squares around the origin, of which two opposite ones conduct better.
#[test]
fn good_conductors_that_touch_at_a_corner() {
    let kellogg = |cells: &[usize], contrast: f64| {
        let power = contrast.sqrt().recip().atan() / std::f64::consts::FRAC_PI_4;
        let good = format!("if(x + y > 0, 1, -1)*cos({power}*atan((y - x)/(x + y)))");
        let poor = format!("sqrt({contrast})*sin({power}*atan((x + y)/abs(x - y)))");
        let exact = format!("(x^2 + y^2)^({power}/2)*if(x*y > 0, {good}, {poor})");
        let problem = lattice(cells, 1, |[x, y, z]| [2.0 * x - 1.0, 2.0 * y - 1.0, z]);
        let problem = problem.conductivity(format!("if(x*y > 0, {contrast}, 1)")).exact(&*exact);
        ["x0", "x1", "y0", "y1"].iter().fold(problem, |held, side| held.dirichlet(side, &*exact))
    };
    for contrast in [3.0, 10.0, 100.0, 400.0] {
        check(&format!("chequerboard of {contrast}"), kellogg(&[2, 2], contrast));
    }
    check("chequerboard, fine", kellogg(&[12, 12], 50.0));
    check("chequerboard, Hexahedron", kellogg(&[2, 2, 2], 20.0));
}

#[test]
fn stretched_cells() {
    let graded = |[x, y, z]: Point| [x, y.powi(3), z];
    let flat = |[x, y, z]: Point| [x, y / 100.0, z];
    let along = |problem: ProblemBuilder| {
        let exact = "sin(9*x + 1)";
        problem.exact(exact).source("81*sin(9*x + 1)").dirichlet("x0", exact).dirichlet("x1", exact)
    };
    check("1:100, u along", along(lattice(&[4, 4], 1, flat)));
    check("1:100, u along, Hexahedron", along(lattice(&[4, 2, 1], 1, flat)));
    let across = fixed(lattice(&[4, 4], 1, flat), "sin(5*x + 1)*cos(400*y)");
    check("1:100, u across", across.source("160025*sin(5*x + 1)*cos(400*y)"));
    check("1:20", wave(Mesh::lattice(&[3, 60], 1, |p| p).unwrap()));
    check("graded to 1:250", wave(Mesh::lattice(&[4, 10], 1, graded).unwrap()));
    let layer = fixed(lattice(&[4, 10], 1, graded), "sin(3*x)*exp(-50*y)");
    check("boundary layer", layer.source("-2491*sin(3*x)*exp(-50*y)"));
    let squeezed = |[x, y, z]: Point| [x, y / 10.0, z];
    check("1:10, Triangle", wave(build(boxes(Shape::Triangle, 3).mapped(squeezed))));
    check("1:10, Tetrahedron", wave(build(boxes(Shape::Tetrahedron, 1).mapped(squeezed))));
    check("sheared", wave(Mesh::lattice(&[4, 4], 1, |[x, y, z]| [x + y, y / 2.0, z]).unwrap()));
}

#[test]
fn coefficients() {
    let (square, u) = (|| lattice(&[4, 4], 1, |p| p), "sin(5*x + 4*y)");
    let tensor = fixed(square(), u).conductivity([[10.0, 2.0], [2.0, 1.0]]);
    check("tensor", tensor.source("346*sin(5*x + 4*y)"));
    let layered = fixed(square(), u).conductivity([1000.0, 1.0]);
    check("tensor, 1000:1", layered.source("25016*sin(5*x + 4*y)"));
    let varying = fixed(square(), u).conductivity("exp(3*x)");
    check("varying", varying.source("exp(3*x)*(41*sin(5*x + 4*y) - 15*cos(5*x + 4*y))"));
    let contrast = fixed(square(), "sin(4*pi*x)*cos(3*y)*if(x < 0.5, 1, 1e-4)")
        .conductivity("if(x < 0.5, 1, 1e4)")
        .source("(16*pi^2 + 9)*sin(4*pi*x)*cos(3*y)");
    check("contrast 1e4", contrast);
    for reaction in [1e2, 1e4, 1e8] {
        let smooth = fixed(square(), u).reaction(reaction);
        check(&format!("reaction {reaction:e}"), smooth.source(format!("({reaction} + 41)*{u}")));
    }
    let layer = fixed(square(), "1 + exp(-100*x)").reaction(1e4).source(1e4);
    check("reaction layer", layer);
}

#[test]
fn geometry_and_conditions() {
    let ring = |[r, turn, z]: Point| [(1.0 + r) * turn.cos(), (1.0 + r) * turn.sin(), z];
    check("curved", wave(Mesh::lattice(&[3, 3], 2, ring).unwrap()));
    check("curved, Hexahedron", wave(Mesh::lattice(&[2, 2, 2], 2, ring).unwrap()));
    let with = |options: ReadOptions| {
        Problem::on(MeshBuilder::lattice(&[3, 3], 1, |p| p).unwrap().build(&options).unwrap())
    };
    let turned = with(ReadOptions { axisymmetric: true, ..Default::default() });
    let source = "(16 + 12 - 36*x^2)*exp(-3*x^2)*sin(4*y)";
    check("axisymmetric", fixed(turned, "exp(-3*x^2)*sin(4*y)").source(source));
    let joined = with(ReadOptions { periodic: true, ..Default::default() });
    let u = "sin(2*pi*(x + y) + 1)";
    check("periodic", joined.exact(u).source(format!("8*pi^2*{u}")));
    for h in [1.0, 1e6] {
        let open = fixed(lattice(&[3, 3], 1, |p| p), "exp(4*x)*sin(4*y)")
            .neumann("y0", "-4*exp(4*x)")
            .robin("x1", h, format!("exp(4*x)*sin(4*y)*(1 + 4/{h})"));
        check(&format!("Neumann and Robin, h = {h:e}"), open);
    }
}
