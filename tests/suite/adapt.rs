//! Local refinement and the adaptive loop: exactness at hanging nodes, rates, and each limit.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fem_solve::analysis::{Cycle, Observer, Report, Solution};
use fem_solve::mesh::{ElementType, MeshBuilder, Point, ReadOptions, Shape};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Error, Mesh, Problem, Settings, solve};

use crate::effectivity::{CORNER, notched};
use crate::seeded::on_threads;
use crate::shapes::{Fill, Sample, rng};
use crate::steady::settings;

/// Touches every side of the unit box, so that nodes hang on each.
const PATCHY: &str = "sin(7*x + 1)*cos(6*y)*cos(5*z + 0.3) > 0.55";

fn try_run(problem: ProblemBuilder, settings: &Settings) -> fem_solve::Result<Solution> {
    solve(&problem.build()?, settings, &mut ())
}

fn run(problem: ProblemBuilder) -> Report {
    try_run(problem, &Settings::default()).unwrap().report
}

fn refusal(problem: ProblemBuilder) -> Error {
    try_run(problem, &Settings::default()).err().expect("it is refused")
}

fn unit_box(cells: &[usize]) -> ProblemBuilder {
    Problem::on(Mesh::lattice(cells, 1, |point| point).unwrap())
}

fn heated(cells: &[usize]) -> ProblemBuilder {
    unit_box(cells).source(1).dirichlet("all", 0)
}

fn corner(degree: usize) -> ProblemBuilder {
    Problem::on(notched(Shape::Quadrilateral)).degree(degree).exact(CORNER).dirichlet("all", CORNER)
}

fn cell_field(solution: &Solution, name: &str) -> Vec<f64> {
    let mut fields = solution.picture().unwrap().cell_fields.into_iter();
    fields.find(|field| field.name == name).unwrap().values
}

fn assert_warns(report: &Report, words: &str) {
    assert!(
        matches!(&report.warnings[..], [only] if only.contains(words)),
        "{:?}",
        report.warnings
    );
}

/// `(x + 2 y + 3 z + 1)^degree` on the unit box, fixed at x = 0 and with a Robin condition or the
/// flux elsewhere. Returns the problem, and that function with its gradient.
fn polynomial(
    fill: Fill,
    degree: usize,
    h: f64,
) -> (ProblemBuilder, impl Fn(Point) -> (f64, Point)) {
    let sample = Sample::new(fill, 2, 1, true, &mut rng(degree as u64));
    let mesh = sample.builder().build(&ReadOptions::default()).unwrap();
    let direction: Point =
        std::array::from_fn(|a| if a < fill.dimension() { a as f64 + 1.0 } else { 0.0 });
    let ([_, b, c], p) = (direction, degree as f64);
    let power = |less: f64| format!("(x + {b}*y + {c}*z + 1)^({})", p - less);
    let normal =
        format!("if(x > 1 - 1e-9, 1, if(abs(y - 0.5) > 0.5 - 1e-9, {b}*(2*y - 1), {c}*(2*z - 1)))");
    let problem = Problem::on(mesh)
        .degree(degree)
        .exact(power(0.0))
        .source(format!("-{} * {}", p * (p - 1.0) * (1.0 + b * b + c * c), power(2.0)))
        .dirichlet("x0", power(0.0))
        .neumann("all", format!("{p} * {} * {normal}", power(1.0)))
        .robin("all", h, power(0.0))
        .tolerance(1e-14);
    let exact = move |[x, y, z]: Point| {
        let base = x + b * y + c * z + 1.0;
        (base.powf(p), direction.map(|part| part * p * base.powf(p - 1.0)))
    };
    (problem, exact)
}

crate::on_both_backends! {
    fn polynomials_stay_exact_at_hanging_nodes(backend) {
        let shapes = [Shape::Line, Shape::Quadrilateral, Shape::Triangle, Shape::Hexahedron, Shape::Prism, Shape::Tetrahedron];
        for (shape, degree) in shapes.into_iter().flat_map(|shape| (1..=3).map(move |p| (shape, p))) {
            let (fill, h) = (Fill::Only(shape), 2.0 * (degree % 2) as f64);
            let (problem, exact) = polynomial(fill, degree, h);
            let levels = if fill.dimension() == 3 && shape != Shape::Hexahedron { 1 } else { 3 };
            let probe: Point = std::array::from_fn(|a| if a < fill.dimension() { 0.13 + 0.07 * a as f64 } else { 0.0 });
            let problem = problem.refine_where(PATCHY, levels).probe(probe).adapt_tolerance(1e-9);
            let solution = try_run(problem, &settings(backend)).unwrap();
            let (report, small) = (&solution.report, 1e-9 * 7f64.powi(degree as i32));
            assert!(report.error.unwrap().h1 < small, "{shape:?}, degree {degree}: {:?}", report.error);
            assert_eq!(report.cycles.len(), 1, "{shape:?}, degree {degree}: {:?}", report.cycles);
            assert_abs_diff_eq!(report.probes[0], exact(probe).0, epsilon = small);
            assert_abs_diff_eq!(report.probe_gradients[0][..], exact(probe).1[..], epsilon = small);

            // Simpson's rule is exact for the flux through x = 0.
            let simpson = [(0.0, 1.0 / 6.0), (0.5, 2.0 / 3.0), (1.0, 1.0 / 6.0)];
            let terms = simpson.iter().flat_map(|(y, v)| simpson.map(|(z, w)| v * w * exact([0.0, *y, z]).1[0]));
            assert_abs_diff_eq!(report.boundaries["x0"].flux, -terms.sum::<f64>(), epsilon = small);

            let picture = solution.picture().unwrap();
            let [u, flux] = [0, 1].map(|field| &picture.point_fields[field].values);
            for (index, &point) in picture.points.iter().enumerate() {
                let (value, gradient) = exact(point);
                assert_abs_diff_eq!(u[index], value, epsilon = small);
                assert_abs_diff_eq!(flux[3 * index..][..3], gradient.map(|g| -g)[..], epsilon = 100.0 * small);
            }
            let depths = cell_field(&solution, "level");
            assert!(depths.contains(&f64::from(levels)) && depths.iter().any(|&level| level < f64::from(levels)));
        }
    }

    fn nodes_hang_across_periodic_faces(backend) {
        for shape in [Shape::Quadrilateral, Shape::Triangle, Shape::Hexahedron] {
            let mut sample = Sample::new(Fill::Only(shape), 2, 1, true, &mut rng(3));
            sample.pairs.remove(0);
            let options = ReadOptions { periodic: true, ..Default::default() };
            let problem = Problem::on(sample.builder().build(&options).unwrap()).exact("x*(2 - x)").source(2)
                .dirichlet("x0", 0).refine_where("y < 0.1 and x < 0.3 and z < 0.1", 3).tolerance(1e-14).max_dofs(50_000);
            let report = try_run(problem, &settings(backend)).unwrap().report;
            assert!(report.error.unwrap().h1 < 1e-10 && report.cycles.len() == 1, "{shape:?}: {:?}", report.cycles);
            assert_relative_eq!(report.boundaries["x0"].flux, -2.0, max_relative = 1e-10);
        }
    }

    fn the_corner_converges_at_the_optimal_rate(backend) {
        for degree in 1..=4 {
            let cycles = try_run(corner(degree).max_dofs(12_000), &settings(backend)).unwrap().report.cycles;
            let (first, last) = (cycles.iter().find(|cycle| cycle.dofs > 3000).unwrap(), cycles.last().unwrap());
            let gain = first.relative_error.unwrap() / last.relative_error.unwrap();
            let rate = gain.ln() / (last.dofs as f64 / first.dofs as f64).ln();
            assert!(rate > 0.9 * degree as f64 / 2.0, "degree {degree}: {rate}");
        }
    }
}

#[test]
fn a_formula_selects_by_corners_and_centres() {
    let cells =
        |formula: &str, levels: usize| run(heated(&[2, 2]).refine_where(formula, levels)).cells;
    assert_eq!(cells("x + y == 0", 30), 4 + 3 * 30);
    assert_eq!(cells("abs(x - 0.25) + abs(y - 0.25) < 0.01", 1), 7);
    assert_eq!(cells("x > 2", 5), 4);
    assert_eq!(run(heated(&[2, 2]).refine(1).refine_where("x + y == 0", 2)).cells, 16 + 6);
}

#[test]
fn a_group_of_any_dimension_selects_the_cells_that_touch_it() {
    let mut sample = Sample::new(Fill::Only(Shape::Hexahedron), 3, 1, true, &mut rng(1));
    let node = |point: Point| sample.nodes.iter().position(|&node| node == point).unwrap();
    let ends = vec![node([0.0; 3]), node([1.0 / 3.0, 0.0, 0.0])];
    sample.elements.push((ElementType::linear(Shape::Point), vec![ends[0]], vec!["tip"]));
    sample.elements.push((ElementType::linear(Shape::Line), ends, vec!["rim"]));
    let mesh = sample.builder().build(&ReadOptions::default()).unwrap();
    let problem = Problem::on(mesh).degree(1).source(1).dirichlet("all", 0);
    let rim = "y + z == 0 and x < 0.334";
    for (group, formula) in
        [("tip", "x + y + z == 0"), ("rim", rim), ("x0", "x == 0"), ("first", "x < 0.334")]
    {
        let by_group = run(problem.clone().refine_near(group, 2));
        assert!(by_group.cells > 27);
        assert_eq!(by_group.cells, run(problem.clone().refine_where(formula, 2)).cells, "{group}");
    }
}

#[test]
fn refinement_past_a_limit_is_refused() {
    let tip = || heated(&[2, 2]).refine_where("x + y == 0", 20);
    for (problem, limit) in [
        (heated(&[2, 2]).refine_where("x + y == 0", 31), "30 times"),
        (tip().refine_where("x + y == 0", 11), "30 times"),
        (heated(&[2, 2]).refine_where("x < 0.5", 25), "memory"),
        (heated(&[2, 2, 2]).refine_near("x0", 20), "memory"),
    ] {
        let error = refusal(problem);
        assert!(matches!(&error, Error::TooLarge(cause) if cause.contains(limit)), "{error}");
    }
}

#[test]
fn the_tolerance_is_reached_and_each_cycle_is_told() {
    struct Heard(Vec<Cycle>);
    impl Observer for Heard {
        fn cycle(&mut self, cycle: &Cycle) {
            self.0.push(*cycle);
        }
    }
    // The solver's own tolerance is far too loose for this accuracy.
    let problem = corner(2).adapt_tolerance(1e-3).tolerance(1e-2).build().unwrap();
    let mut heard = Heard(Vec::new());
    let solution = solve(&problem, &Settings::default(), &mut heard).unwrap();
    let (report, last) = (&solution.report, heard.0.last().unwrap());
    assert_eq!((&report.cycles, &report.warnings), (&heard.0, &Vec::new()));
    assert_eq!((report.estimate, report.dofs), (Some(last.estimate), last.dofs));
    assert!((5e-4..=1e-3).contains(&last.estimate) && last.relative_error.unwrap() < 1.5e-3);
    let squares = cell_field(&solution, "estimate").into_iter().map(|cell| cell * cell);
    assert_relative_eq!(squares.sum::<f64>().sqrt(), last.estimate, max_relative = 1e-12);
}

#[test]
fn max_dofs_is_well_used_and_never_exceeded() {
    for (cells, most) in [(&[3][..], 77), (&[2, 2], 1234), (&[2, 2, 2], 9000)] {
        let problem = unit_box(cells).dirichlet("all", 0).source("exp(3*x)").max_dofs(most);
        let report = run(problem.clone());
        assert!(report.dofs <= most && report.dofs >= most * 95 / 100, "{}", report.dofs);
        assert!(report.warnings.is_empty());
        assert_warns(&run(problem.adapt_tolerance(1e-9)), "max_dofs");
    }
    assert_eq!(run(heated(&[2, 2]).max_dofs(25)).cycles.len(), 1);
    assert!(refusal(heated(&[2, 2]).max_dofs(24)).to_string().contains("has 25 unknowns"));
}

#[test]
fn the_loop_stops_at_the_deepest_level() {
    for (offset, deepest) in [(0.0, 30.0..31.0), (1e6, 15.0..25.0)] {
        let mesh = Mesh::lattice(&[2, 2], 1, |[x, y, z]| [x + offset, y, z]).unwrap();
        let problem = Problem::on(mesh).dirichlet("x0", 0).dirichlet("y0", 1).adapt_tolerance(0.02);
        let solution = try_run(problem, &Settings::default()).unwrap();
        assert_warns(&solution.report, "deepest level");
        assert!(deepest.contains(&cell_field(&solution, "level").into_iter().fold(0.0, f64::max)));
    }
}

#[test]
fn an_exact_solution_is_not_refined() {
    let square = || unit_box(&[5, 5]).max_dofs(10_000);
    let constant = square().robin("all", 3, 300).adapt_tolerance(1e-6);
    for problem in [square().dirichlet("all", 0), square().dirichlet("all", 300), constant] {
        let report = run(problem);
        assert_eq!((report.cycles.len(), report.estimate), (1, Some(0.0)));
    }
    let sloped = run(square().dirichlet("all", "x + y").adapt_tolerance(1e-17));
    assert_eq!(sloped.cycles.len(), 1);
    assert_warns(&sloped, "round-off");
}

#[test]
fn conditions_on_interior_faces_leave_no_residual() {
    let mut builder = MeshBuilder::lattice(&[2, 2], 1, |point| point).unwrap();
    for ends in [[1, 4], [4, 7]] {
        builder.element(ElementType::linear(Shape::Line), &ends, &["sheet"]);
    }
    let roof = Problem::on(builder.build(&ReadOptions::default()).unwrap())
        .exact("min(x, 1 - x)")
        .dirichlet("x0", 0)
        .dirichlet("x1", 0)
        .refine_where("x < 0.45 and y < 0.3", 3)
        .max_dofs(5000);
    let with = [
        roof.clone().neumann("sheet", 2),
        roof.clone().robin("sheet", 4, 1),
        roof.dirichlet("sheet", 0.5),
    ];
    for report in with.map(run) {
        assert!(
            report.cycles.len() == 1 && report.error.unwrap().h1 < 1e-10,
            "{:?}",
            report.cycles
        );
    }
}

#[test]
fn flat_cells_on_a_curved_boundary_get_a_warning() {
    let ring = |order| {
        let map = |[r, turn, z]: Point| [(1.0 + r) * turn.cos(), (1.0 + r) * turn.sin(), z];
        let mesh = Mesh::lattice(&[2, 4], order, map).unwrap();
        run(Problem::on(mesh).source(1).dirichlet("all", 0).adapt_tolerance(0.1))
    };
    assert_warns(&ring(1), "meshed shape");
    assert!(ring(2).warnings.is_empty());
}

#[test]
fn the_estimate_depends_on_neither_units_nor_threads() {
    let cycles = |size: f64| {
        let mesh = Mesh::lattice(&[3, 3], 1, |point| point.map(|x| x * size)).unwrap();
        run(Problem::on(mesh).conductivity(size).source(1).dirichlet("all", 0).max_dofs(30_000))
            .cycles
    };
    let unit = on_threads(1, || cycles(1.0));
    assert_eq!(unit, on_threads(3, || cycles(1.0)));
    for (tiny, unit) in cycles(1e-9).iter().zip(&unit).take(5) {
        assert_eq!(tiny.dofs, unit.dofs);
        assert_relative_eq!(tiny.estimate, unit.estimate, max_relative = 1e-4);
    }
}
