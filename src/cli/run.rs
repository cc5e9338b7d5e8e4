//! The `run` action.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fem_solve::analysis::{self, Observer};
use fem_solve::output::{CellStyle, Vtu, convergence_plot};
use fem_solve::problem::Problem;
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
    let files = Files::choose(arguments, &mut problem)?;
    progress.warn(&problem.warnings);

    progress.tolerance = problem.tolerance;
    let solution = analysis::solve(&problem, &arguments.settings(), &mut progress)?;
    let mut report = solution.report.clone();
    progress.warn(report.warnings.strip_prefix(&problem.warnings[..]).unwrap_or(&report.warnings));

    let solved = Instant::now();
    if let Some(Files { picture: path, plot }) = files {
        progress.stage("writing");
        let picture = solution.picture()?;
        drop(solution);
        let linear = arguments.reporting.linear_cells;
        let vtu = Vtu::new(picture, if linear { CellStyle::Linear } else { CellStyle::Lagrange });
        interrupt::save(&path, |out| vtu.write(out))?;
        report.outputs.push(path.display().to_string());
        if let Some(path) = plot {
            let svg = convergence_plot(&arguments.input.to_string_lossy(), &report.cycles);
            interrupt::save(&path, |out| out.write_all(svg.as_bytes()))?;
            report.outputs.push(path.display().to_string());
        }
    }
    drop(progress);

    report.seconds.read = read.as_secs_f64();
    report.seconds.output = solved.elapsed().as_secs_f64();
    report.seconds.total = started.elapsed().as_secs_f64();
    console.result(&report, || {
        summary::summary(&arguments.input, &problem, &report, console.max_rows())
    })
}

/// The files that a run will write.
struct Files {
    picture: PathBuf,
    plot: Option<PathBuf>,
}

impl Files {
    /// Names the files, and checks that they can be written.
    fn choose(arguments: &Arguments, problem: &mut Problem) -> Result<Option<Self>> {
        if arguments.reporting.no_output {
            return Ok(None);
        }
        Vtu::footprint(problem).check_fits_host().map_err(|error| match error {
            Error::TooLarge(cause) => Error::TooLarge(format!("to write its result, {cause}")),
            other => other,
        })?;
        let default = || Path::new("output").join(arguments.named_after_input("vtu"));
        let picture = arguments.reporting.output.clone().unwrap_or_else(default);
        interrupt::check_destination(&picture, &problem.inputs)?;
        let name = picture.display();
        match picture.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("vtu") => {}
            Some("msh" | "toml" | "geo" | "svg") => {
                return Err(Error::input(name, "is no name for a VTK result; end it in .vtu"));
            }
            _ => problem.warnings.push(format!("ParaView opens {name} only if it ends in .vtu")),
        }
        let plot = problem.adapt.map(|_| picture.with_extension("svg"));
        if let Some(plot) = &plot {
            interrupt::check_destination(plot, &problem.inputs)?;
        }
        Ok(Some(Self { picture, plot }))
    }
}
