//! The `run` action.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fem_solve::analysis::{self, Footprint, Observer};
use fem_solve::output::{CellStyle, Series, Vtu, convergence_plot};
use fem_solve::problem::{Problem, Regime};
use fem_solve::{Error, Result};

use super::arguments::Arguments;
use super::console::Console;
use super::progress::Progress;
use super::{flags, interrupt, summary};

pub fn run(arguments: &Arguments, console: &Console) -> Result<()> {
    let started = Instant::now();
    let mut progress = Progress::new(console);
    progress.stage("reading");
    let mut problem = arguments.settings().device.start_during(|| flags::problem(arguments))?;
    let read = started.elapsed();
    let mut files = None;
    if !arguments.reporting.no_output {
        check_memory(arguments, &problem)?;
        match problem.regime {
            Regime::Transient(_) => progress.series = Some(series(arguments, &problem)?),
            _ => files = Some(Files::choose(arguments, &mut problem)?),
        }
    }
    progress.warn(&problem.warnings);

    progress.tolerance = problem.tolerance;
    let solution = analysis::solve(&problem, &arguments.settings(), &mut progress)?;
    let mut report = solution.report.clone();
    progress.warn(report.warnings.strip_prefix(&problem.warnings[..]).unwrap_or(&report.warnings));

    let solved = Instant::now();
    if let Some(Files { picture: path, is_in_pieces, plot }) = files {
        progress.stage("writing");
        let picture = solution.picture()?;
        drop(solution);
        let vtu = Vtu::new(picture, style(arguments));
        if is_in_pieces {
            interrupt::holding_signals(|| vtu.save_piece(&path, arguments.comm))?;
        } else {
            interrupt::save(&path, |out| vtu.write(out))?;
        }
        report.outputs.push(path.display().to_string());
        if let Some(path) = plot {
            let svg = convergence_plot(&arguments.input.to_string_lossy(), &report.cycles);
            interrupt::save(&path, |out| out.write_all(svg.as_bytes()))?;
            report.outputs.push(path.display().to_string());
        }
    }
    if let Some(series) = progress.series.take() {
        let paths = interrupt::holding_signals(|| series.finish())?;
        report.outputs.extend(paths.iter().map(|path| path.display().to_string()));
    }
    drop(progress);

    report.seconds.read = (read - problem.mesh.build_time()).as_secs_f64();
    report.seconds.setup += problem.mesh.build_time().as_secs_f64();
    report.seconds.output += solved.elapsed().as_secs_f64();
    report.seconds.total = started.elapsed().as_secs_f64();
    console.result(&report, || {
        summary::summary(&arguments.input, &problem, &report, console.max_rows())
    })
}

fn style(arguments: &Arguments) -> CellStyle {
    if arguments.reporting.linear_cells { CellStyle::Linear } else { CellStyle::Lagrange }
}

/// What a run takes while it writes its result.
pub fn while_writing(arguments: &Arguments, problem: &Problem) -> Footprint {
    let mut needed = Vtu::footprint(problem);
    // A transient writes while its solver is in memory.
    if matches!(problem.regime, Regime::Transient(_)) {
        let solver = analysis::footprint(problem, &arguments.settings());
        needed.bytes = needed.bytes.saturating_add(solver.bytes);
    }
    needed
}

fn check_memory(arguments: &Arguments, problem: &Problem) -> Result<()> {
    let needed = while_writing(arguments, problem);
    needed.check_fits_host(arguments.comm).map_err(|error| match error {
        Error::TooLarge(cause) => Error::TooLarge(format!("to write its result, {cause}")),
        other => other,
    })
}

/// The path that the user asked for, or the default, and its extension in lower case.
fn destination(arguments: &Arguments, problem: &Problem) -> Result<(PathBuf, String)> {
    let default = || Path::new("output").join(arguments.named_after_input("vtu"));
    let path = arguments.reporting.output.clone().unwrap_or_else(default);
    interrupt::check_destination(&path, &problem.inputs)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if ["msh", "toml", "geo", "svg", "csv"].contains(&&*extension) {
        return Err(Error::input(path.display(), "is no name for a VTK result; end it in .vtu"));
    }
    Ok((path, extension))
}

/// Names the files of a transient, and checks that they can be written.
fn series(arguments: &Arguments, problem: &Problem) -> Result<Series> {
    let path = match destination(arguments, problem)? {
        (path, extension) if ["pvd", "vtu", "pvtu"].contains(&&*extension) => {
            path.with_extension("pvd")
        }
        (path, _) => path.with_added_extension("pvd"),
    };
    let series = Series::new(path, &arguments.input.to_string_lossy(), style(arguments));
    let check = |path: &PathBuf| interrupt::check_destination(path, &problem.inputs);
    series.paths().iter().try_for_each(check)?;
    Ok(series)
}

/// The files of a run that has one result.
struct Files {
    picture: PathBuf,
    /// Whether that is a list of pieces.
    is_in_pieces: bool,
    plot: Option<PathBuf>,
}

impl Files {
    /// Names the files, and checks that they can be written.
    fn choose(arguments: &Arguments, problem: &mut Problem) -> Result<Self> {
        let (mut picture, extension) = destination(arguments, problem)?;
        let is_in_pieces = extension == "pvtu" || !arguments.comm.is_alone();
        if is_in_pieces {
            picture = match &*extension {
                "vtu" | "pvtu" => picture.with_extension("pvtu"),
                _ => picture.with_added_extension("pvtu"),
            };
            interrupt::check_destination(&picture, &problem.inputs)?;
        } else if extension != "vtu" {
            let name = picture.display();
            problem.warnings.push(format!("ParaView opens {name} only if it ends in .vtu"));
        }
        let has_plot = problem.adapt.is_some() && arguments.comm.rank() == 0;
        let plot = has_plot.then(|| picture.with_extension("svg"));
        if let Some(plot) = &plot {
            interrupt::check_destination(plot, &problem.inputs)?;
        }
        Ok(Self { picture, is_in_pieces, plot })
    }
}
