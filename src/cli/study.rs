//! The `study` action.

use std::path::{Path, PathBuf};

use fem_solve::analysis::{self, Level, Limit, Observer, Study, Trend};
use fem_solve::output::study_plot;
use fem_solve::problem::Problem;
use fem_solve::{Error, Result};

use super::arguments::Arguments;
use super::console::Console;
use super::progress::Progress;
use super::text::{count, facts, number, significant, table};
use super::{flags, interrupt};

pub fn study(arguments: &Arguments, console: &Console) -> Result<()> {
    let mut progress = Progress::new(console);
    progress.stage("reading");
    let problem = flags::problem(arguments)?;
    let has_plot = !arguments.reporting.no_output && arguments.comm.rank() == 0;
    let plot = has_plot.then(|| plot_path(arguments, &problem));
    let plot = plot.transpose()?;
    progress.warn(&problem.warnings);

    progress.tolerance = problem.tolerance;
    let levels = arguments.accuracy.levels.unwrap_or(3);
    let mut study = analysis::study(&problem, levels, &arguments.settings(), &mut progress)?;
    progress.warn(study.warnings.strip_prefix(&problem.warnings[..]).unwrap_or(&study.warnings));
    if let Some(path) = plot {
        let svg = study_plot(&arguments.input.to_string_lossy(), &study);
        interrupt::save(&path, |out| out.write_all(svg.as_bytes()))?;
        study.outputs.push(path.display().to_string());
    }
    drop(progress);
    console.result(&study, || summary(&arguments.input, &problem, &study, console.max_rows()))
}

fn plot_path(arguments: &Arguments, problem: &Problem) -> Result<PathBuf> {
    let default = || Path::new("output").join(arguments.named_after_input("study.svg"));
    let path = arguments.reporting.output.clone().unwrap_or_else(default);
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
        return Err(Error::input(path.display(), "a study writes a plot; end its name in .svg"));
    }
    interrupt::check_destination(&path, &problem.inputs)?;
    Ok(path)
}

fn summary(input: &Path, problem: &Problem, study: &Study, max_rows: usize) -> String {
    let (name, degree) = (input.display(), problem.degree);
    let mut text = format!("{name}: {} levels of degree {degree}\n\n", study.levels.len());
    text += &facts(problem.description.iter().cloned(), max_rows);
    text += &levels(&study.levels);
    if problem.exact.is_none() {
        let heading = ["quantity", "finest level", "extrapolated", "error bar", "order"];
        text += &table(heading, study.quantities.iter().map(trend), usize::MAX);
        text +=
            "The bars are for the meshed shape: they leave out how it differs from the real one.\n";
    }
    text + &String::from_iter(study.outputs.iter().map(|path| format!("Wrote {path}\n")))
}

fn levels(levels: &[Level]) -> String {
    let row = |(index, Level { report, order }): (usize, &Level)| {
        let steps = report.transient.map(|transient| count(transient.steps));
        let [l2, h1] =
            report.error.map(|e| [e.l2, e.h1].map(|e| format!("{e:.3e}"))).unwrap_or_default();
        let [l2_order, h1_order] = order.map(|o| [o.l2, o.h1].map(observed)).unwrap_or_default();
        let (level, dofs) = ((index + 1).to_string(), count(report.dofs));
        [level, count(report.cells), dofs, steps.unwrap_or_default(), l2, l2_order, h1, h1_order]
    };
    let heading = ["level", "cells", "unknowns", "steps", "L2 error", "order", "H1 error", "order"];
    table(heading, levels.iter().enumerate().map(row), usize::MAX)
}

fn observed(order: f64) -> String {
    if order.is_finite() { format!("{order:.2}") } else { "-".into() }
}

fn trend(Trend { key, values, limit }: &Trend) -> [String; 5] {
    let finest = values[values.len() - 1];
    let Some(Limit { value, error, order }) = *limit else {
        return [key.clone(), number(finest), "does not converge".into(), "-".into(), "-".into()];
    };
    // Down to the second digit of the bar, which is rounded up.
    let digits =
        (value.abs().log10().floor() - error.log10().floor() + 2.0).clamp(2.0, 15.0) as usize;
    let [finest, value] = [finest, value].map(|value| significant(value, digits.max(2)));
    let order = observed(order.unwrap_or(f64::NAN));
    [key.clone(), finest, value, significant(1.05 * error, 2), order]
}
