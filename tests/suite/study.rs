//! Convergence studies: observed orders, and bars that hold the truth.

use std::f64::consts::PI;

use fem_solve::analysis::{Limit, Study, study};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Mesh, Problem, Settings};

use crate::command::{Folder, repository};
use crate::seeded::noise;
use crate::steady::settings;

fn square(cells: usize) -> ProblemBuilder {
    Problem::on(Mesh::lattice(&[cells, cells], 1, |point| point).unwrap())
}

fn run(problem: ProblemBuilder, settings: &Settings) -> Study {
    study(&problem.build().unwrap(), 3, settings, &mut ()).unwrap()
}

fn limit(study: &Study, key: &str) -> Option<Limit> {
    study.quantities.iter().find(|trend| trend.key == key).expect(key).limit
}

/// Checks that the bar of `key` holds `truth`, and is at most `widest` times as large.
#[track_caller]
fn assert_holds(study: &Study, key: &str, truth: f64, widest: f64) {
    let limit = limit(study, key).expect(key);
    let holds = (limit.value - truth).abs() <= limit.error;
    assert!(holds && limit.error <= widest * truth.abs(), "{key} is {truth}, not {limit:?}");
}

crate::on_both_backends! {
    fn an_exact_solution_gives_the_orders_on_a_locally_refined_mesh(backend) {
        let plate = square(4).exact("exp(x)*sin(y)").dirichlet("all", "exp(x)*sin(y)");
        let study = run(plate.refine_where("x + y < 0.1", 2), &settings(backend));
        let [coarse, _, fine] = &study.levels[..] else { panic!("three levels") };
        let order = fine.order.unwrap();
        assert_eq!(fine.report.cells, 16 * coarse.report.cells);
        assert!((order.l2 - 3.0).abs() < 0.1 && (order.h1 - 2.0).abs() < 0.1, "{order:?}");
    }

    fn a_transient_halves_its_step_with_its_cells(backend) {
        let plate = square(2).degree(3).dirichlet("all", 0).initial("sin(pi*x)*sin(pi*y)").probe([0.5, 0.5]);
        let study = run(plate.time_end(0.1).time_step(0.007), &settings(backend));
        assert_eq!(Vec::from_iter(study.levels.iter().map(|l| l.report.transient.unwrap().steps)), [15, 30, 60]);
        let height = (-0.2 * PI * PI).exp();
        assert_holds(&study, "probes.0", height, 1e-2);
        assert_holds(&study, "boundaries.x0.flux", -2.0 * height, 1e-2);
    }
}

#[test]
fn bars_hold_the_truth_of_a_smooth_problem() {
    let coordinates = Vec::from_iter(noise(1, 400).map(|bits| (bits % 9973) as f64 / 9973.0));
    let (mut held, mut missed) = (0, 0);
    for degree in 1..=4 {
        let plate = square(3).degree(degree).dirichlet("all", 0).dirichlet("x1", "sin(pi*y)");
        let probes = coordinates.chunks(2);
        let plate = probes.clone().fold(plate, |plate, point| plate.probe(point.to_vec()));
        let study = run(plate, &Settings::default());
        assert_holds(&study, "energy", PI / 2.0 / PI.tanh(), 0.1);
        assert_holds(&study, "integral", 2.0 * (PI / 2.0).tanh() / (PI * PI), 0.1);
        assert_holds(&study, "boundaries.x1.flux", 2.0 / PI.tanh(), 0.3);
        assert_holds(&study, "boundaries.x1.mean", 2.0 / PI, 0.1);
        for (index, point) in probes.enumerate() {
            let truth = (PI * point[0]).sinh() / PI.sinh() * (PI * point[1]).sin();
            match limit(&study, &format!("probes.{index}")) {
                Some(limit) if (limit.value - truth).abs() <= limit.error => held += 1,
                Some(_) => missed += 1,
                None => {}
            }
        }
    }
    assert!(held >= 760 && missed <= 8, "of 800 probes, {held} are held and {missed} missed");
}

#[test]
fn bars_hold_singular_and_zero_eigenvalues() {
    for degree in 1..=4 {
        let drum = ProblemBuilder::on_mesh_file(repository("meshes/notch.msh")).degree(degree);
        let study = run(drum.refine(2).dirichlet("all", 0).modes(3), &Settings::default());
        for (index, truth) in [9.639723844, 15.197251927, 2.0 * PI * PI].into_iter().enumerate() {
            assert_holds(&study, &format!("eigenvalues.{index}"), truth, 0.02);
        }
    }
    assert_holds(&run(square(2).modes(2), &Settings::default()), "eigenvalues.0", 0.0, 0.0);
}

#[test]
fn the_flux_where_two_values_meet_gets_no_bar() {
    for degree in 1..=4 {
        let lid = square(4).degree(degree).dirichlet("all", 0).dirichlet("y1", 1).probe([0.5, 0.5]);
        let study = run(lid, &Settings::default());
        assert_eq!([limit(&study, "boundaries.y1.flux"), limit(&study, "energy")], [None; 2]);
        assert_holds(&study, "probes.0", 0.25, 0.05);
        assert!(limit(&study, "boundaries.all.flux").unwrap().error < 1e-8);
    }
}

#[test]
fn noise_is_not_taken_for_divergence() {
    for value in ["5", "1 + x", "x*x - y*y"] {
        let study = run(square(3).dirichlet("all", value), &Settings::default());
        let is_settled = |limit: Option<Limit>| limit.is_some_and(|limit| limit.error < 1e-8);
        assert!(
            study.quantities.iter().all(|trend| is_settled(trend.limit)),
            "{:?}",
            study.quantities
        );
    }
}

#[test]
fn the_table_says_what_its_bars_are_for_and_bad_requests_are_refused() {
    let folder = Folder::new();
    let table = folder.run("wall.msh study --dirichlet all=0 --dirichlet inside=1").stdout;
    let table = String::from_utf8(table).unwrap();
    assert!(table.contains("meshed shape") && table.contains("does not converge"), "{table}");
    for (arguments, word) in [
        ("study --levels 2", "from 3"),
        ("study --levels 19", "too large"),
        ("study --adapt 0.1", "[adapt]"),
        ("study -o wall.vtu", ".svg"),
        ("--levels 4", "study"),
    ] {
        let output = folder.run(&format!("wall.msh {arguments}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(word), "{message}");
    }
}
