//! Eigenmodes: their order of convergence, and that each is found once.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use fem_solve::analysis::Preconditioner;
use fem_solve::mesh::{MeshBuilder, ReadOptions};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Error, Mesh, Problem, Settings, solve};

use crate::seeded::on_threads;
use crate::steady::settings;

fn unit(cells: &[usize]) -> Mesh {
    Mesh::lattice(cells, 1, |point| point).unwrap()
}

fn eigenvalues(problem: ProblemBuilder, settings: &Settings) -> Vec<f64> {
    solve(&problem.build().unwrap(), settings, &mut ()).unwrap().report.eigenvalues
}

/// Checks that `problem` has these eigenvalues, in multiples of `unit`.
#[track_caller]
fn check(
    problem: ProblemBuilder,
    settings: &Settings,
    unit: f64,
    expected: &[f64],
    tolerance: f64,
) {
    let found = eigenvalues(problem.modes(expected.len()), settings);
    let is_near =
        |(found, expected): (&f64, &f64)| (found / unit - expected).abs() <= tolerance * expected;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_near), "{found:?}");
}

crate::on_both_backends! {
    fn eigenvalues_converge_at_order_2p(backend) {
        for (dimension, degree) in (1..=3).flat_map(|dimension| (1..=3).map(move |p| (dimension, p))) {
            let error = |refine: usize| {
                let cube = Problem::on(unit(&[3, 3, 3][..dimension])).degree(degree).refine(refine);
                let cube = cube.dirichlet("all", 0).modes(1).tolerance(1e-14);
                eigenvalues(cube, &settings(backend))[0] - dimension as f64 * PI * PI
            };
            let order = (error(1) / error(2)).log2();
            assert!((order - 2.0 * degree as f64).abs() < 0.1, "order {order} at {degree} in {dimension}D");
        }
    }

    fn repeated_and_zero_eigenvalues_are_all_found_despite_hanging_nodes(backend) {
        let cube = || Problem::on(unit(&[2, 2, 2])).degree(5).refine_where("x + y + z < 0.1", 2);
        let insulated = [0.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0, 4.0];
        check(cube(), &settings(backend), PI * PI, &insulated, 1e-4);
        check(cube().dirichlet("all", 0), &settings(backend), PI * PI, &[3.0, 6.0, 6.0, 6.0, 9.0], 1e-4);
    }

    fn periodic_revolved_and_robin_problems_have_their_eigenvalues(backend) {
        let square = |options| MeshBuilder::lattice(&[3, 3], 1, |point| point).unwrap().build(&options).unwrap();
        let torus = Problem::on(square(ReadOptions { periodic: true, ..Default::default() })).degree(6);
        check(torus, &settings(backend), 4.0 * PI * PI, &[0.0, 1.0, 1.0, 1.0, 1.0, 2.0], 1e-6);

        let bessel = 2.404825557695773f64.powi(2);
        let can = Problem::on(square(ReadOptions { axisymmetric: true, ..Default::default() })).degree(6);
        check(can.dirichlet("x1", 0), &settings(backend), 1.0, &[bessel, bessel + PI * PI], 1e-8);

        // cos(x) meets this condition, and has the eigenvalue (2 + 3) / 4.
        let rod = Problem::on(unit(&[4])).degree(5).conductivity(2).reaction(3).capacity(4);
        check(rod.robin("x1", "2*tan(1)", 0), &settings(backend), 1.0, &[1.25], 1e-9);
    }
}

#[test]
fn a_mesh_gives_as_many_modes_as_it_has_free_unknowns_and_no_more() {
    let rod = || Problem::on(unit(&[9])).degree(1);
    let discrete = |k: usize| {
        let cosine = (k as f64 * PI / 9.0).cos();
        6.0 * 81.0 * (1.0 - cosine) / (2.0 + cosine)
    };
    let all = Vec::from_iter((0..10).map(discrete));
    for count in 1..=10 {
        check(rod(), &Settings::default(), 1.0, &all[..count], 1e-9);
    }
    check(rod().dirichlet("all", 0), &Settings::default(), 1.0, &all[1..9], 1e-9);
    let refusal =
        solve(&rod().dirichlet("all", 0).modes(9).build().unwrap(), &Settings::default(), &mut ());
    assert!(
        matches!(refusal, Err(Error::Input { cause, .. }) if cause.contains("only 8 unknowns"))
    );
}

#[test]
fn units_grading_and_the_preconditioner_change_no_eigenvalue() {
    for preconditioner in [Preconditioner::Multigrid, Preconditioner::Jacobi, Preconditioner::None]
    {
        for size in [1e-9, 1e6] {
            let square = Mesh::lattice(&[3, 3], 1, |point| point.map(|x| x * size)).unwrap();
            let square = Problem::on(square).degree(6).capacity(4e6).refine_where("x + y == 0", 20);
            let settings = Settings { preconditioner, ..Settings::default() };
            check(square, &settings, (PI / size).powi(2) / 4e6, &[0.0, 1.0, 1.0, 2.0], 1e-8);
        }
    }
}

#[test]
fn modes_are_orthonormal_in_the_capacity_and_drawn_whole() {
    let plate = Problem::on(unit(&[3, 3])).degree(3).capacity("1 + x").refine_where("x < 0.1", 1);
    let plate = plate.dirichlet("x0", 7).modes(4).build().unwrap();
    let solution = solve(&plate, &Settings::default(), &mut ()).unwrap();
    assert!(solution.report.warnings[0].contains("taken as zero"));
    assert_relative_eq!(
        solution.report.energy,
        solution.report.eigenvalues[0],
        max_relative = 1e-10
    );

    let sample = |mode: usize, points: &[[f64; 3]]| -> Vec<f64> {
        let samples = solution.space().sample(&solution.modes()[mode], points).unwrap();
        samples.into_iter().map(|sample| sample.unwrap().value).collect()
    };
    let centre = |k: usize| (k as f64 + 0.5) / 120.0;
    let grid = Vec::from_iter((0..120 * 120).map(|k| [centre(k % 120), centre(k / 120), 0.0]));
    let modes = [0, 1, 2, 3].map(|mode| sample(mode, &grid));
    for (i, j) in (0..4).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let terms = (0..grid.len()).map(|k| (1.0 + grid[k][0]) * modes[i][k] * modes[j][k]);
        assert_relative_eq!(
            terms.sum::<f64>() / grid.len() as f64,
            f64::from(i == j),
            epsilon = 1e-3
        );
    }

    let picture = solution.picture().unwrap();
    assert_eq!(picture.point_fields.len(), 4);
    for (drawn, value) in picture.point_fields[3].values.iter().zip(sample(3, &picture.points)) {
        assert_relative_eq!(*drawn, value, epsilon = 1e-9);
    }
}

#[test]
fn the_estimate_follows_the_errors_of_the_eigenvalues() {
    let square = Problem::on(unit(&[2, 2])).capacity(3).modes(4).adapt_tolerance(1e-3);
    let report = solve(&square.build().unwrap(), &Settings::default(), &mut ()).unwrap().report;
    let found = report.eigenvalues[1..].iter().zip([1.0, 1.0, 2.0]);
    let error: f64 = found.map(|(found, exact)| 3.0 * found / (exact * PI * PI) - 1.0).sum();
    let effectivity = report.estimate.unwrap() / error.sqrt();
    assert!(report.estimate.unwrap() <= 1e-3 && (0.7..2.0).contains(&effectivity), "{effectivity}");
}

#[test]
fn modes_have_the_same_bits_on_any_number_of_threads() {
    let plate = Problem::on(unit(&[5, 4])).refine(4).dirichlet("x0", 0).modes(3);
    let on = |threads| on_threads(threads, || eigenvalues(plate.clone(), &Settings::default()));
    assert_eq!(on(1), on(3));
}
