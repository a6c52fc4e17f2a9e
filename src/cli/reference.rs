//! Commands that describe the program itself.

use std::io::Write;

use clap::CommandFactory;

use super::args::Cli;
use super::invocation::Invocation;
use super::{Exit, Outcome};
use crate::query::field::{Subject, Unit};
use crate::query::{Field, Value};
use crate::report::{Column, Listing, Screen};

pub(super) fn fields(invocation: &Invocation, out: &mut dyn Write) -> Outcome {
    let rows = Field::all().map(|field| {
        let listings = [(Subject::Objects, "objects"), (Subject::Kernels, "kernels")];
        let listed = listings
            .into_iter()
            .filter(|&(subject, _)| Field::listed(subject).any(|listed| listed == field));
        vec![
            field.name.into(),
            field.aliases.to_vec().into(),
            Value::from(listed.map(|(_, name)| name).collect::<Vec<_>>()),
            field.help.into(),
        ]
    });
    let columns =
        ["field", "aliases", "listed_in", "meaning"].map(|key| Column::new(key, Unit::Text));
    // A meaning that is cut short is of no use, so a terminal may wrap it.
    Listing::of_values("fields", columns.into(), rows.collect()).write(
        out,
        invocation.format,
        Screen {
            width: None,
            ..invocation.screen
        },
    )?;
    Ok(Exit::Done)
}

pub(super) fn completions(shell: clap_complete::Shell, out: &mut dyn Write) -> Outcome {
    // Through a buffer, since the generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut Cli::command(),
        env!("CARGO_PKG_NAME"),
        &mut script,
    );
    out.write_all(&script)?;
    Ok(Exit::Done)
}

pub(super) fn man(out: &mut dyn Write) -> Outcome {
    clap_mangen::Man::new(Cli::command()).render(out)?;
    Ok(Exit::Done)
}
