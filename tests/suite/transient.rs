//! Transients: order in time, damping, the balance of heat, and the files of a series.

use std::fs;

use approx::assert_relative_eq;
use fem_solve::analysis::{Moment, Observer, Report};
use fem_solve::mesh::{MeshBuilder, ReadOptions};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Mesh, Problem, Result, Settings, solve};

use crate::command::Folder;
use crate::seeded::on_threads;
use crate::steady::settings;

/// The time and the quantities of each state.
#[derive(Default)]
struct History(Vec<(f64, Vec<(String, f64)>)>);

impl History {
    fn of(&self, key: &str) -> Vec<f64> {
        self.0.iter().map(|(_, row)| row.iter().find(|cell| cell.0 == key).unwrap().1).collect()
    }
}

impl Observer for History {
    fn moment(&mut self, moment: &Moment) -> Result<()> {
        let row = moment.quantities.iter().map(|quantity| (quantity.key.clone(), quantity.value));
        self.0.push((moment.time, row.collect()));
        Ok(())
    }
}

fn run(problem: ProblemBuilder, settings: &Settings) -> (Report, History) {
    let mut history = History::default();
    (solve(&problem.build().unwrap(), settings, &mut history).unwrap().report, history)
}

fn unit(cells: &[usize]) -> Mesh {
    Mesh::lattice(cells, 1, |point| point).unwrap()
}

crate::on_both_backends! {
    fn errors_fall_at_order_2_when_every_value_depends_on_time(backend) {
        for dimension in 1..=3 {
            let error = |step: f64| {
                let problem = Problem::on(unit(&[2, 2, 2][..dimension])).refine_where("x + y + z < 0.1", 2)
                    .parameter("k", "1 + 3*t").parameter("c", "2 + x*sin(t)").parameter("g", "cos(3*t)")
                    .parameter("u", "(1 + x + x^2)*g").exact("u").initial("u")
                    .conductivity("k").capacity("c").reaction("t")
                    .source("-3*c*(1 + x + x^2)*sin(3*t) - 2*k*g + t*u")
                    .neumann("x0", "-k*g").robin("x1", "1 + t", "u + 3*k*g/(1 + t)");
                let problem = if dimension > 1 { problem.dirichlet("y0", "u") } else { problem };
                run(problem.time_end(1).time_step(step), &settings(backend)).0.error.unwrap().l2
            };
            let order = (error(1.0 / 40.0) / error(1.0 / 80.0)).log2();
            assert!((order - 2.0).abs() < 0.15, "order {order} in {dimension}D");
        }
    }

    fn heat_balances_at_every_step(backend) {
        let problem = Problem::on(unit(&[3, 3])).degree(3).refine_where("x < 0.1", 2).capacity(4)
            .power("3*t").dirichlet("x0", "5 + t").dirichlet("y0", 1).robin("x1", 2, 7).initial("y");
        let (report, history) = run(problem.time_end(0.7).time_step(0.1).tolerance(1e-13), &settings(backend));
        let [inflows, storage, integrals] = ["boundaries.all.flux", "storage", "integral"].map(|key| history.of(key));
        assert!(inflows.len() == 8 && inflows[0].is_nan() && history.0[7].0 == 0.7);
        for step in 1..=7 {
            assert_relative_eq!(inflows[step] + 3.0 * history.0[step].0, storage[step], max_relative = 1e-10);
        }
        let rate = (1.5 * integrals[7] - 2.0 * integrals[6] + 0.5 * integrals[5]) / 0.1;
        assert_relative_eq!(4.0 * rate, report.transient.unwrap().storage, max_relative = 1e-10);
        assert_relative_eq!(integrals[7], report.integral, max_relative = 1e-13);
    }

    fn periodic_and_revolved_bodies_follow_their_exact_solutions(backend) {
        let mesh = |options| MeshBuilder::lattice(&[3, 3], 1, |point| point).unwrap().build(&options).unwrap();
        let wave = "2 + exp(-4*pi^2*t)*sin(2*pi*x)";
        let periodic = Problem::on(mesh(ReadOptions { periodic: true, ..Default::default() })).exact(wave).initial(wave);
        let bowl = "x^2 + 4*t";
        let revolved = Problem::on(mesh(ReadOptions { axisymmetric: true, ..Default::default() })).exact(bowl).initial(bowl).neumann("x1", 2);
        for (problem, most) in [(periodic, 1e-4), (revolved, 1e-8)] {
            let report = run(problem.degree(6).time_end(0.02).time_step(2e-4), &settings(backend)).0;
            assert!(report.error.unwrap().l2 < most, "{:?}", report.error);
        }
    }
}

#[test]
fn a_sudden_boundary_value_does_not_ring_at_any_step() {
    for step in [0.01, 0.1, 0.3, 1.0, 3.0, 100.0] {
        let rod = Problem::on(unit(&[8])).dirichlet("x0", 1).probe([1]);
        let (report, history) =
            run(rod.time_step(step).time_end(4.0 + 12.0 * step), &Settings::default());
        assert!(history.of("probes.0").iter().all(|u| (-1e-3..1.015).contains(u)), "step {step}");
        assert_relative_eq!(report.probes[0], 1.0, max_relative = 1e-3);
    }
}

#[test]
fn a_decay_may_go_on_past_the_range_of_numbers() {
    let rod = Problem::on(unit(&[2])).dirichlet("all", 0).initial(1).time_step(1e3).time_end(3e5);
    assert_eq!(run(rod, &Settings::default()).0.max, 0.0);
}

#[test]
fn a_jump_in_a_coefficient_refreshes_the_preconditioner() {
    let iterations = |conductivity: &str| {
        let plate = Problem::on(unit(&[4, 4])).refine(3).dirichlet("x0", "sin(9*t)").source(1);
        let plate = plate.conductivity(conductivity).time_end(1).time_step(0.1);
        run(plate, &Settings::default()).0.iterations
    };
    assert!(iterations("if(t > 0.3 and y > 0.5, 1e5, 1)") < 2 * iterations("1"));
}

#[test]
fn a_transient_has_the_same_bits_on_any_number_of_threads() {
    let plate = Problem::on(unit(&[5, 5])).refine(4).source("x*t").time_end(1).time_step(0.25);
    let on =
        |threads| on_threads(threads, || run(plate.clone(), &Settings::default()).1.of("integral"));
    assert_eq!(on(1), on(3));
}

const WALL: &str = "wall.msh --dirichlet inside=1 --probe 0.1,0.5 --step 0.3 --end";

fn listed(folder: &Folder, list: &str) -> Vec<String> {
    let text = fs::read_to_string(folder.path(&format!("output/{list}"))).unwrap();
    assert!(text.ends_with("</Collection>\n</VTKFile>\n"));
    let files =
        text.split("file=\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    files.inspect(|file| assert!(folder.path(&format!("output/{file}")).is_file())).collect()
}

#[test]
fn only_success_replaces_a_series() {
    let folder = Folder::new();
    let report = folder.report(&format!("{WALL} 1 --save-every 3"));
    assert_eq!((report["steps"].as_u64(), report["time"].as_f64()), (Some(4), Some(1.0)));
    let first = listed(&folder, "wall.pvd");
    assert_eq!(first, [0, 3, 4].map(|step| format!("wall.steps-1/{step}.vtu")));
    let table = fs::read_to_string(folder.path("output/wall.csv")).unwrap();
    assert!(table.starts_with("time,probes.0,regions.brick.mean,") && table.lines().count() == 6);
    let probe = table.lines().last().unwrap().split(',').nth(1).unwrap();
    assert_relative_eq!(
        probe.parse::<f64>().unwrap(),
        report["probes"][0].as_f64().unwrap(),
        epsilon = 1e-15
    );
    assert!(fs::read_to_string(folder.path("output/wall.svg")).unwrap().contains("inside.flux"));

    for _ in 0..2 {
        let failure = folder.run(&format!("{WALL} 3 --source sqrt(1-t)"));
        assert_eq!(failure.status.code(), Some(2));
        assert_eq!(listed(&folder, "wall.pvd"), first);
        assert_eq!(listed(&folder, "wall.partial.pvd").len(), 4);
        assert_eq!(fs::read_to_string(folder.path("output/wall.csv")).unwrap(), table);
    }

    folder.report(&format!("{WALL} 0.6"));
    assert_eq!(folder.list("output"), ["wall.csv", "wall.pvd", "wall.steps-2", "wall.svg"]);
    assert_eq!(listed(&folder, "wall.pvd").len(), folder.list("output/wall.steps-2").len());
}

#[test]
fn files_that_the_user_keeps_are_not_removed() {
    let folder = Folder::new();
    folder.report(&format!("{WALL} 0.3"));
    fs::rename(folder.path("output/wall.pvd"), folder.path("output/kept.pvd")).unwrap();
    folder.report(&format!("{WALL} 0.3"));
    fs::write(folder.path("output/wall.steps-2/notes.txt"), "mine").unwrap();
    folder.report(&format!("{WALL} 0.3"));
    assert_eq!(listed(&folder, "kept.pvd").len(), 2);
    assert_eq!(folder.list("output/wall.steps-2"), ["notes.txt"]);
}

#[test]
fn names_stay_text_in_a_series() {
    let folder = Folder::new();
    let mesh = fs::read_to_string(folder.path("wall.msh")).unwrap();
    fs::write(folder.path("wall.msh"), mesh.replace("outside", "<a>, b")).unwrap();
    for _ in 0..2 {
        folder.report(&format!("{WALL} 0.3 --output R&D.1"));
    }
    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    assert!(read("R&D.1.csv").contains(",\"boundaries.<a>, b.mean\","));
    assert!(read("R&D.1.svg").contains("&lt;a&gt;, b"));
    assert!(read("R&D.1.pvd").contains("R&amp;D.1.steps-2/1.vtu"));
    assert!(!folder.path("R&D.1.steps-1").exists());
}
