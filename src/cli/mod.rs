//! The command line: arguments in, words and an exit status out. It holds no numerics.

mod arguments;
mod bench;
mod console;
mod flags;
mod generate;
mod info;
mod init;
mod interrupt;
mod progress;
mod run;
mod study;
mod summary;
mod text;

use std::process::ExitCode;

use clap::FromArgMatches;
use fem_solve::{Error, Result};
use serde_json::json;

use arguments::{Action, Arguments, Reporting};
use console::Console;

/// As much as a main thread has, since a worker takes its place.
const STACK_BYTES: usize = 8 << 20;

/// Does what the arguments ask.
pub fn main() -> ExitCode {
    let matches = generate::command().get_matches();
    let console = Console::new(&Reporting::from_arg_matches(&matches).unwrap_or_else(|e| e.exit()));
    let outcome = match generate::requested(&matches) {
        Some(text) => console.result(&(), || text),
        None => act(&Arguments::from_arg_matches(&matches).unwrap_or_else(|e| e.exit()), &console),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => ExitCode::from(fail(&error, &console)),
    }
}

fn act(arguments: &Arguments, console: &Console) -> Result<()> {
    if arguments.accuracy.levels.is_some() && arguments.action != Action::Study {
        return Err(Error::input(
            "--levels",
            "belongs to the action `study`; a run takes --refine",
        ));
    }
    let threads = arguments.machine.threads.map_or(0, usize::from);
    (rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build_global())
        .map_err(|error| Error::TooLarge(format!("cannot start its threads: {error}")))?;
    // Inside the pool, a parallel loop starts without waking another thread and waiting for it.
    rayon::scope(|_| match arguments.action {
        Action::Run => run::run(arguments, console),
        Action::Info => info::info(arguments, console),
        Action::Init => init::init(arguments, console),
        Action::Study => study::study(arguments, console),
        Action::Bench => bench::bench(arguments, console),
    })
}

/// Tells the user of `error`, and returns its exit status.
fn fail(error: &Error, console: &Console) -> u8 {
    let status = match error {
        Error::Input { .. } | Error::TooLarge(_) => 2,
        Error::NotConverged { .. } | Error::NotPositive { .. } => 3,
        _ => 1,
    };
    let mut document = json!({ "status": status, "message": error.to_string() });
    if let Error::NotConverged { iterations, residual, .. } = error {
        document["converged"] = json!(false);
        document["iterations"] = json!(iterations);
        document["residual"] = json!(residual);
    }
    console.error(error);
    // The first failure is the one to report.
    let _ = console.result(&document, String::new);
    status
}
