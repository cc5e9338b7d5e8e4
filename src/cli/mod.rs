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
use fem_solve::comm::{Comm, World};
use fem_solve::{Error, Result};
use serde_json::json;

use arguments::{Action, Arguments, Reporting};
use console::Console;

/// As much as a main thread has, since a worker takes its place.
const STACK_BYTES: usize = 8 << 20;

/// Does what the arguments ask.
pub fn main() -> ExitCode {
    // It is dropped last. A rank that ended sooner could have the launcher kill rank 0 as that speaks.
    let mut world = World::join();
    let is_speaker = world.as_ref().map_or(true, |world| world.rank() == 0);
    let (console, request) = match parse() {
        Ok((reporting, request)) if is_speaker => (Console::new(&reporting), request),
        Ok((_, request)) => (Console::mute(), request),
        Err(usage) => {
            _ = is_speaker.then(|| usage.print());
            return ExitCode::from(usage.exit_code() as u8);
        }
    };
    let outcome = match (request, &mut world) {
        (Request::Text(text), _) => console.result(&(), || text),
        (Request::Job(arguments), Ok(world)) => world.run(|comm| act(*arguments, comm, &console)),
        (Request::Job(_), Err(error)) => return ExitCode::from(fail(error, &console)),
    };
    ExitCode::from(outcome.map_or_else(|error| fail(&error, &console), |()| 0))
}

enum Request {
    /// What `--generate` prints.
    Text(String),
    Job(Box<Arguments>),
}

fn parse() -> Result<(Reporting, Request), clap::Error> {
    let matches = generate::command().try_get_matches()?;
    let request = match generate::requested(&matches) {
        Some(text) => Request::Text(text),
        None => Request::Job(Box::new(Arguments::from_arg_matches(&matches)?)),
    };
    Ok((Reporting::from_arg_matches(&matches)?, request))
}

fn act(mut arguments: Arguments, comm: Comm, console: &Console) -> Result<()> {
    match arguments.action {
        Action::Run | Action::Study | Action::Bench => arguments.comm = comm,
        Action::Info | Action::Init if comm.rank() == 0 => {}
        Action::Info | Action::Init => return Ok(()),
    }
    let arguments = &arguments;
    if arguments.accuracy.levels.is_some() && arguments.action != Action::Study {
        return Err(Error::input(
            "--levels",
            "belongs to the action `study`; a run takes --refine",
        ));
    }
    let fair_share = if comm.is_alone() { 0 } else { comm.fair_threads() };
    let threads = arguments.machine.threads.map_or(fair_share, usize::from);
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
