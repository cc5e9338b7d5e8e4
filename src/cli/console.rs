//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use fem_solve::{Error, Result};
use serde::Serialize;

use super::arguments::Reporting;

/// The rows of a table that are shown without `--verbose`.
const SHORT_TABLE: usize = 20;

pub struct Console {
    json: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// Whether another rank speaks for this one.
    is_mute: bool,
}

impl Console {
    pub fn new(reporting: &Reporting) -> Self {
        Self {
            json: reporting.json,
            quiet: reporting.quiet,
            verbose: reporting.verbose,
            is_mute: false,
        }
    }

    /// One that prints nothing at all.
    pub fn mute() -> Self {
        Self { json: false, quiet: true, verbose: false, is_mute: true }
    }

    /// Prints `document` for a program or `words` for a person. A reader that has left is no error.
    pub fn result(&self, document: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        let text = match (self.json, self.quiet) {
            (true, _) => serde_json::to_string_pretty(document).expect("keys are strings") + "\n",
            (false, false) => words(),
            (false, true) => return Ok(()),
        };
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Write { path: "standard output".into(), source })
            }
            _ => Ok(()),
        }
    }

    /// Prints a line of progress.
    pub fn note(&self, line: impl Display) {
        if !self.quiet {
            self.tell(line);
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.tell(format_args!("warning: {warning}")));
    }

    pub fn error(&self, error: &Error) {
        self.tell(format_args!("error: {error}"));
    }

    pub fn max_rows(&self) -> usize {
        if self.verbose { usize::MAX } else { SHORT_TABLE }
    }

    /// Unlike `eprintln!`, this survives a closed standard error.
    fn tell(&self, line: impl Display) {
        if !self.is_mute {
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}
