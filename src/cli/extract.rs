//! `extract`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::invocation::{Invocation, inputs};
use super::{Exit, Outcome, list, say};
use crate::inventory::{ExtractError, Extractor};
use crate::query::Field;
use crate::query::field::{Subject, Unit};
use crate::report::{Column, Listing};

pub(super) fn run(
    invocation: &Invocation,
    paths: &[PathBuf],
    folder: &Path,
    force: bool,
    out: &mut dyn Write,
) -> Outcome {
    let inventory = invocation.load(
        inputs(paths),
        invocation.selective_options(&[Field::Status]),
    );
    let rows = list::select(invocation, &inventory, Subject::Objects);
    let fields = [Field::Id, Field::Target, Field::Kind, Field::Size];
    let mut written = Vec::new();
    let mut existing = Vec::new();
    let mut exit = Exit::Done;
    let extractor = Extractor::new(folder, force, &inventory.sources);
    for row in rows.iter().filter(|row| row.object.is_code()) {
        match extractor.write(&row.object) {
            Ok(path) => written.push(
                fields
                    .iter()
                    .map(|field| field.get(row, &invocation.context))
                    .chain([path.display().to_string().into()])
                    .collect(),
            ),
            Err(ExtractError::Exists(path)) => existing.push(path.display().to_string()),
            Err(error @ ExtractError::Unreadable(_)) => say(format_args!(
                "object {} was not written: {error}",
                row.object.label
            )),
            Err(error) => {
                say(error);
                exit = Exit::Trouble;
                break;
            }
        }
    }
    let columns = fields
        .iter()
        .map(|&field| field.into())
        .chain([Column::new("path", Unit::Text)])
        .collect();
    invocation.print(&Listing::of_values("extracted", columns, written), out)?;
    if !existing.is_empty() {
        say(format_args!(
            "{} exists already; --force overwrites",
            crate::text::some_of(&existing, 1)
        ));
        exit = Exit::Trouble;
    }
    Ok(invocation.conclude(&inventory, out)?.max(exit))
}
