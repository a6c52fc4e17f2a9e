//! The command line: parse, dispatch, and pick the exit status.

mod args;
mod browse;
mod check;
mod common_flags;
mod demo;
mod diff;
mod disasm;
mod doctor;
mod environments;
mod explain;
mod extract;
mod gate;
mod help;
mod invocation;
mod list;
mod listings;
mod output;
mod page;
mod profile;
mod prune;
mod reference;
mod runs_on;
mod size;
mod targets;
mod texts;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::FromArgMatches;

use crate::text;
use args::{Cli, Command};
use invocation::Invocation;

/// In the order of precedence, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    /// All that could be printed was, but something that had to be read is malformed.
    Malformed,
    /// The answer is no.
    No,
    /// Wrong usage, an unreadable path, a missing program, or a gate that could not judge.
    Trouble,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::No => 1,
            Exit::Trouble => 2,
            Exit::Malformed => 3,
        })
    }
}

/// What stops a command. Either way the status is 2.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error("cannot write: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    fn usage(error: impl std::fmt::Display) -> Self {
        Self::Usage(error.to_string())
    }
}

type Outcome = Result<Exit, Failure>;

/// Says something on stderr. It may quote a file, so it is made harmless.
fn say(message: impl std::fmt::Display) {
    writeln!(
        io::stderr(),
        "gpubrowse: {}",
        text::printable(&message.to_string())
    )
    .ok();
}

pub(crate) fn main() -> ExitCode {
    let matches = help::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    for flag in common_flags::ignored(&matches) {
        say(format_args!("warning: this command ignores {flag}"));
    }
    let exit = match run(cli) {
        Ok(exit) => exit,
        Err(failure) => {
            failure.to_string().lines().for_each(say);
            Exit::Trouble
        }
    };
    exit.into()
}

fn remove_scratch_files_on_interrupt() -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        std::thread::spawn(move || {
            for signal in &mut signals {
                crate::blob::scratch::remove_all_then(|| {
                    signal_hook::low_level::emulate_default_handler(signal).ok()
                });
            }
        });
    }
    Ok(())
}

fn run(
    Cli {
        command,
        mut browse,
        common,
    }: Cli,
) -> Outcome {
    let mut invocation = Invocation::new(common)?;
    profile::open(&mut invocation, command.as_ref(), &mut browse)?;
    let invocation = &invocation;
    let out = &mut output::Output::new();
    let Some(command) = command else {
        return browse::run(invocation, browse, out);
    };
    if browse.demo.is_some() || browse.env || browse.against.is_some() || !browse.paths.is_empty() {
        return Err(Failure::Usage(
            "a command comes before its paths, and --demo, --env and --against are for the browser"
                .to_owned(),
        ));
    }
    if matches!(
        command,
        Command::Disasm(_)
            | Command::Explain(_)
            | Command::Extract { .. }
            | Command::Prune(_)
            | Command::Profile(_)
    ) {
        remove_scratch_files_on_interrupt()?;
    }
    let exit = match command {
        Command::Doctor(args) => doctor::run(invocation, &args, out),
        Command::Targets { paths, all } => {
            targets::run(invocation, invocation::inputs(&paths.paths), all, out)
        }
        Command::Objects { paths, hash } => list::objects(invocation, &paths.paths, hash, out),
        Command::Kernels { paths, group } => list::kernels(invocation, &paths.paths, group, out),
        Command::Show(paths) => list::show(invocation, &paths.paths, out),
        Command::Source(paths) => texts::source(invocation, &paths.paths, out),
        Command::Descriptor(paths) => texts::descriptor(invocation, &paths.paths, out),
        Command::Disasm(paths) => disasm::run(invocation, &paths.paths, out),
        Command::Explain(paths) => explain::run(invocation, &paths.paths, out),
        Command::Extract {
            paths,
            output,
            force,
        } => extract::run(invocation, &paths.paths, &output, force, out),
        Command::Check(args) => check::run(invocation, &args, out),
        Command::RunsOn(args) => runs_on::run(invocation, &args, out),
        Command::Size(args) => size::run(invocation, &args, out),
        Command::Diff(args) => diff::run(invocation, &args, out),
        Command::Profile(args) => {
            profile::run(invocation, invocation::inputs(&args.paths), args.all, out)
        }
        Command::Prune(args) => prune::run(invocation, &args, out),
        Command::Fields => reference::fields(invocation, out),
        Command::Completions { shell } => reference::completions(shell, out),
        Command::Man => reference::man(out),
    }?;
    out.flush()?;
    Ok(exit.max(profile::complain(invocation)))
}
