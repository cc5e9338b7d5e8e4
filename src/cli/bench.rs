//! The `bench` action.

use fem_solve::Result;
use fem_solve::analysis::{self, Observer};

use super::arguments::Arguments;
use super::console::Console;
use super::flags;
use super::progress::Progress;
use super::text::{self, counted, facts, significant};

pub fn bench(arguments: &Arguments, console: &Console) -> Result<()> {
    let mut progress = Progress::new(console);
    progress.stage("reading");
    let problem = flags::problem(arguments)?;
    progress.warn(problem.mesh.warnings());
    progress.stage("timing");
    let report = analysis::bench(&problem, &arguments.settings(), arguments.machine.task)?;
    drop(progress);

    console.result(&report, || {
        let rate = |dofs_per_s: f64| format!("{} MDoF/s", significant(dofs_per_s / 1e6, 4));
        let rates =
            [("apply", rate(report.apply_dofs_per_s)), ("Jacobi CG", rate(report.cg_dofs_per_s))];
        format!(
            "{}: {} on the {}, {} of degree {}, {}\n\n{}\n",
            arguments.input.display(),
            report.task,
            text::device(&report.device, report.ranks),
            counted(report.cells, "cell"),
            report.degree,
            counted(report.dofs, "unknown"),
            facts(rates, usize::MAX).trim_end(),
        )
    })
}
