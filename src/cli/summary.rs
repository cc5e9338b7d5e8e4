//! The few lines that say what was solved and what was found.

use std::path::Path;

use fem_solve::analysis::Report;
use fem_solve::problem::Problem;

use super::text::{self, counted, facts, measure, number, number_among, point, significant, table};

pub fn summary(input: &Path, problem: &Problem, report: &Report, max_rows: usize) -> String {
    let revolved = problem.mesh.is_axisymmetric();
    let heading = format!(
        "{}: {} of degree {} in {}D{}, {}\n\n",
        input.display(),
        counted(report.cells, "cell"),
        report.degree,
        report.dimension,
        if revolved { " about the y axis" } else { "" },
        counted(report.dofs, "unknown"),
    );
    let steps = report.transient.map(|transient| counted(transient.steps, "step") + " and ");
    let solved = format!(
        "Solved on the {} in {}{}, to a residual of {}\n\n",
        text::device(&report.device, report.ranks),
        steps.unwrap_or_default(),
        counted(report.iterations, "iteration"),
        significant(report.residual, 2),
    );
    let dimension = report.dimension + usize::from(revolved);
    let findings = match report.eigenvalues.is_empty() {
        true => {
            totals(report, dimension)
                + &probes(problem, report, max_rows)
                + &groups(report, dimension, max_rows)
        }
        false => modes(report, max_rows),
    };
    let description = facts(problem.description.iter().cloned(), max_rows);
    [heading, description, solved, findings, closing(report)].concat()
}

fn modes(report: &Report, max_rows: usize) -> String {
    let row = |(index, &eigenvalue): (usize, &f64)| {
        let probes = report.mode_probes.get(index).into_iter().flatten();
        let probes = Vec::from_iter(probes.map(|&value| number(value))).join(", ");
        [(index + 1).to_string(), significant(eigenvalue, 10), probes]
    };
    let rows = report.eigenvalues.iter().enumerate().map(row);
    let estimate = estimate(report).map(|row| facts([row], 1));
    table(["mode", "eigenvalue", "at the probes"], rows, max_rows) + &estimate.unwrap_or_default()
}

fn estimate(report: &Report) -> Option<(&'static str, String)> {
    let (estimate, cycles) = (report.estimate?, counted(report.cycles.len(), "cycle"));
    Some(("estimate", format!("{estimate:.2e} relative error in energy, after {cycles}")))
}

fn totals(report: &Report, dimension: usize) -> String {
    let [min, max, mean] = [report.min, report.max, report.integral / report.volume].map(number);
    let mut rows = vec![
        ("u", format!("{min} to {max}, mean {mean}")),
        (measure(dimension), number(report.volume)),
        ("integral", number(report.integral)),
        ("energy", number(report.energy)),
    ];
    if let Some(transient) = report.transient {
        rows.insert(0, ("t", number(transient.time)));
        rows.push(("storage", number(transient.storage)));
    }
    if let Some(error) = report.error {
        rows.push((
            "error",
            format!("{:.3e} in L2, {:.3e} in the H1 seminorm", error.l2, error.h1),
        ));
    }
    rows.extend(estimate(report));
    facts(rows, usize::MAX)
}

fn probes(problem: &Problem, report: &Report, max_rows: usize) -> String {
    // A mesh along x or in the plane z = 0 needs no further coordinates.
    let [low, high] = problem.mesh.bounding_box();
    let axes = (1..=3).rfind(|&n| low[n - 1] != 0.0 || high[n - 1] != 0.0).unwrap_or(3);
    let found = report.probes.iter().zip(&report.probe_gradients);
    let rows = problem.probes.iter().zip(found).map(|(probe, (&value, gradient))| {
        let gradient =
            Vec::from_iter(gradient[..axes].iter().map(|&slope| number_among(slope, *gradient)));
        [point(&probe.point[..axes]), number(value), format!("({})", gradient.join(", "))]
    });
    table(["probe", "u", "gradient"], rows, max_rows)
}

fn groups(report: &Report, dimension: usize, max_rows: usize) -> String {
    let boundaries = report.boundaries.iter().map(|(name, boundary)| {
        let mean = boundary.mean.map_or("-".to_owned(), number);
        let flux = number_among(boundary.flux, report.boundaries.values().map(|other| other.flux));
        [name.clone(), number(boundary.area), mean, flux]
    });
    let regions = report.regions.iter().map(|(name, region)| {
        let [size, mean, min, max] =
            [region.volume, region.mean, region.min, region.max].map(number);
        [name.clone(), size, mean, min, max]
    });
    table(["boundary", measure(dimension - 1), "mean u", "inflow"], boundaries, max_rows)
        + &table(["region", measure(dimension), "mean u", "min", "max"], regions, max_rows)
}

fn closing(report: &Report) -> String {
    let seconds = report.seconds;
    let took = format!(
        "Took {:.2} s: read {:.2}, set-up {:.2}, solve {:.2}, report {:.2}, output {:.2}\n",
        seconds.total, seconds.read, seconds.setup, seconds.solve, seconds.report, seconds.output
    );
    match report.outputs.join(", ") {
        files if files.is_empty() => took,
        files => format!("{took}Wrote {files}\n"),
    }
}
