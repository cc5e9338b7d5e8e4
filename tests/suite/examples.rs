//! Each example problem gives the answer that its comment derives.

use std::f64::consts::PI;
use std::fs;

use serde_json::Value;

use crate::command::{Folder, assert_near, report, repository};

fn solve(name: &str) -> Value {
    report(Folder::new().command("").arg(repository(&format!("examples/{name}.toml"))))
}

#[test]
fn wall_is_a_series_of_resistances() {
    let (report, inflow) = (solve("wall"), 26.0 / (0.13 + 0.2 / 0.8 + 0.1 / 0.04 + 0.04));
    assert_near(&report, "/boundaries/inside/flux", inflow, 1e-8);
    assert_near(&report, "/boundaries/inside/mean", 20.0 - 0.13 * inflow, 1e-8);
    assert_near(&report, "/probes/0", 20.0 - 0.38 * inflow, 1e-8);
}

#[test]
fn cable_has_the_capacitance_of_eccentric_cylinders() {
    let (a, b, d) = (0.45, 1.5, 0.4);
    let capacitance =
        2.0 * PI * 2.25 * 8.8541878e-12 / f64::acosh((a * a + b * b - d * d) / (2.0 * a * b));
    assert_near(&solve("cable"), "/boundaries/core/flux", capacitance, 1e-4);
}

#[test]
fn pin_fin_follows_fin_theory() {
    let (h, k, r, length) = (50.0, 200.0, 0.003, 0.04);
    let m = f64::sqrt(2.0 * h / (k * r));
    let (b, tanh) = (h / (m * k), (m * length).tanh());
    let heat = PI * r * r * k * m * 55.0 * (tanh + b) / (1.0 + b * tanh);
    assert_near(&solve("pin-fin"), "/boundaries/base/flux", heat, 1e-3);
}

#[test]
fn the_heat_sink_sheds_what_the_chip_gives() {
    let report = solve("heat-sink");
    let wetted = 0.04 * 0.03 + 12.0 * PI * 0.005 * 0.02;
    assert_near(&report, "/boundaries/air/flux", -15.0, 1e-3);
    assert_near(&report, "/boundaries/air/mean", 25.0 + 15.0 / (60.0 * wetted), 1e-3);
    assert_near(&report, "/boundaries/chip/mean", 83.09, 1e-3);
}

#[test]
fn the_thermal_bridge_passes_the_test_of_its_standard() {
    let report = solve("thermal-bridge");
    assert_near(&report, "/boundaries/inside/flux", 9.5, 0.1 / 9.5);
    for (probe, value) in [7.1, 0.8, 7.9, 6.3, 0.8, 16.4, 16.3, 16.8, 18.3].into_iter().enumerate()
    {
        assert_near(&report, &format!("/probes/{probe}"), value, 0.1 / value);
    }
}

#[test]
fn the_quenched_ball_follows_its_series() {
    let fourier = 40.0 / (7800.0 * 480.0) * 60.0 / (0.025 * 0.025);
    let term = |n: i32| {
        let root = (f64::from(n) + 0.5) * PI;
        2.0 * f64::powi(-1.0, n) / root * (-root * root * fourier).exp()
    };
    assert_near(&solve("quench"), "/probes/0", 50.0 + 800.0 * (0..9).map(term).sum::<f64>(), 1e-4);
}

#[test]
fn notch_reaches_its_tolerance_and_plots_the_way() {
    let folder = Folder::new();
    let report = report(folder.command("").arg(repository("examples/notch.toml")));
    let relative_error =
        report["error"]["h1"].as_f64().unwrap() / report["energy"].as_f64().unwrap().sqrt();
    assert!(report["estimate"].as_f64().unwrap() <= 1e-4 && relative_error < 3e-4);
    assert_eq!(folder.list("output"), ["notch.svg", "notch.vtu"]);
    assert!(fs::read_to_string(folder.path("output/notch.svg")).unwrap().contains("true error"));
}

#[test]
fn scald_follows_the_error_function() {
    let (report, depth) = (solve("scald"), f64::sqrt(1.4 / (2300.0 * 870.0) * 3600.0));
    assert_near(&report, "/probes/1", 100.0 - 80.0 * libm::erf(0.05 / (2.0 * depth)), 1e-4);
    assert_near(&report, "/boundaries/inside/flux", 1.4 * 80.0 / (PI.sqrt() * depth), 1e-4);
}

#[test]
fn drum_has_the_known_eigenvalues() {
    let folder = Folder::new();
    let report = report(folder.command("").arg(repository("examples/drum.toml")));
    assert_near(&report, "/eigenvalues/0", 9.639723844, 2e-6);
    assert_near(&report, "/eigenvalues/2", 2.0 * PI * PI, 2e-6);
    assert!(fs::read_to_string(folder.path("output/drum.vtu")).unwrap().contains("\"mode_5\""));
}

#[test]
fn the_bar_of_the_torsion_constant_holds_its_series() {
    let odd = (1..999).step_by(2).map(f64::from);
    let sum: f64 = odd.map(|n| (n * PI / 0.6).tanh() / n.powi(5)).sum();
    let constant = 0.009 * (1.0 - 192.0 * 0.3 / PI.powi(5) * sum);
    let folder = Folder::new();
    let study = report(folder.command("").arg(repository("examples/torsion.toml")).arg("study"));
    let energy = study["quantities"].as_array().unwrap().last().unwrap();
    let bar = energy["limit"]["error"].as_f64().unwrap() / constant;
    assert!(energy["key"] == "energy" && bar < 1e-3);
    assert_near(energy, "/limit/value", constant, bar);
    assert_eq!(folder.list("output"), ["torsion.study.svg"]);
}
