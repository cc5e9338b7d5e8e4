//! `--generate`: the man page, shell completions and the schema, from the definitions in the code.

use std::io::{self, Write};

use clap::{ArgMatches, Args, Command, CommandFactory, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::arguments::{Arguments, EXAMPLES, USAGE};

// Apart from `Arguments`, because it goes without an input.
#[derive(Args)]
struct Generate {
    /// Print the man page, the JSON schema of problem files, or completions for a shell
    #[arg(long, value_name = "WHAT", exclusive = true, help_heading = "Setting up")]
    generate: Option<Artifact>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Artifact {
    Man,
    Schema,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

/// The whole command line.
pub fn command() -> Command {
    Generate::augment_args(Arguments::command())
}

/// The text that `matches` ask for, if they hold `--generate`.
pub fn requested(matches: &ArgMatches) -> Option<String> {
    let mut text = Vec::new();
    let mut complete = |shell: Shell| {
        clap_complete::generate(shell, &mut command(), env!("CARGO_BIN_NAME"), &mut text);
    };
    match matches.get_one("generate")? {
        Artifact::Schema => return Some(fem_solve::problem::schema()),
        Artifact::Man => man_page(&mut text).expect("writing into memory cannot fail"),
        Artifact::Bash => complete(Shell::Bash),
        Artifact::Zsh => complete(Shell::Zsh),
        Artifact::Fish => complete(Shell::Fish),
        Artifact::Powershell => complete(Shell::PowerShell),
    }
    Some(String::from_utf8(text).expect("the definitions are text"))
}

/// clap_mangen's own synopsis lists every flag, and it runs the examples into one paragraph.
fn man_page(out: &mut impl Write) -> io::Result<()> {
    let verbatim = |title, text: &str| {
        let mut roff = Roff::new();
        roff.control("SH", [title]).control("nf", []).text([roman(text)]).control("fi", []);
        roff
    };
    let man = Man::new(command());
    man.render_title(out)?;
    man.render_name_section(out)?;
    verbatim("SYNOPSIS", USAGE).to_writer(out)?;
    man.render_options_section(out)?;
    verbatim("EXAMPLES", EXAMPLES.trim_start_matches("Examples:\n")).to_writer(out)
}
