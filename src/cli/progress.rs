//! Shows what a long job is doing.

use std::time::{Duration, Instant};

use fem_solve::Result;
use fem_solve::analysis::{Cycle, Level, Moment, Observer};
use fem_solve::output::Series;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::Console;
use super::interrupt::holding_signals;
use super::text::{count, counted, number};

const STEPS: u64 = 100;
const TICK: Duration = Duration::from_millis(100);

/// A line on the terminal that is cleared on drop. It is never drawn into a file or pipe.
pub struct Progress<'a> {
    console: &'a Console,
    bar: ProgressBar,
    started: Instant,
    cycles: usize,
    /// The residual at which the bar is full.
    pub tolerance: f64,
    /// Where the states of a transient go.
    pub series: Option<Series>,
}

impl<'a> Progress<'a> {
    pub fn new(console: &'a Console) -> Self {
        let hidden = console.quiet || console.verbose;
        let bar = if hidden { ProgressBar::hidden() } else { ProgressBar::new(STEPS) };
        let bar = bar.with_style(style("")).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self {
            console,
            bar,
            started: Instant::now(),
            cycles: 0,
            tolerance: f64::EPSILON,
            series: None,
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        self.bar.suspend(|| self.console.warn(warnings));
    }

    fn show(&self, gauge: &str, message: String) {
        if self.console.verbose {
            self.console
                .note(format_args!("{:8.3} s  {message}", self.started.elapsed().as_secs_f64()));
        } else if !self.bar.is_hidden() {
            self.bar.set_style(style(gauge));
            self.bar.set_message(message);
        }
    }
}

fn style(gauge: &str) -> ProgressStyle {
    let template = format!("{{spinner}} {{elapsed:>3}} {gauge}{{wide_msg}}");
    ProgressStyle::with_template(&template).expect("the template is valid").progress_chars("=> ")
}

impl Observer for Progress<'_> {
    fn stage(&mut self, name: &str) {
        self.show("", name.to_owned());
    }

    fn iteration(&mut self, count: usize, residual: f64) {
        // The residual falls about geometrically, so its logarithm measures the work done.
        let done = (residual.ln() / self.tolerance.ln()).clamp(0.0, 1.0);
        self.bar.set_position((done * STEPS as f64) as u64);
        self.show("[{bar:30}] ", format!("iteration {count}, residual {residual:.1e}"));
    }

    fn level(&mut self, Level { report, .. }: &Level) {
        let (dofs, seconds) = (count(report.dofs), report.seconds.total);
        self.bar
            .suspend(|| self.console.note(format!("solved for {dofs} unknowns in {seconds:.2} s")));
    }

    fn moment(&mut self, moment: &Moment) -> Result<()> {
        let Moment { step, steps, time, iterations, .. } = *moment;
        self.bar.set_position(STEPS * step as u64 / steps as u64);
        let (time, iterations) = (number(time), counted(iterations, "iteration"));
        self.show("[{bar:30}] ", format!("step {step} of {steps}, t = {time}, {iterations}"));
        self.series.as_mut().map_or(Ok(()), |series| holding_signals(|| series.moment(moment)))
    }

    fn cycle(&mut self, cycle: &Cycle) {
        self.cycles += 1;
        let error = cycle.relative_error.map(|error| format!(", true error {error:.2e}"));
        let line = format!(
            "cycle {:2}: {:>10} unknowns, {:3} iterations, estimate {:.2e}{}",
            self.cycles,
            count(cycle.dofs),
            cycle.iterations,
            cycle.estimate,
            error.unwrap_or_default()
        );
        self.bar.suspend(|| self.console.note(line));
    }
}
