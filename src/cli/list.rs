//! `objects`, `kernels` and `show`.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use super::Outcome;
use super::invocation::{Invocation, inputs};
use crate::inventory::{Inventory, Options, Row};
use crate::query::field::{Level, Subject};
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::{Format, facts};

/// `has_every_field` when the output shows the code hash without being asked.
fn load(
    invocation: &Invocation,
    paths: &[PathBuf],
    subject: Subject,
    has_every_field: bool,
) -> ManuallyDrop<Inventory> {
    let options = invocation.selective_options();
    let hash_code = invocation.mentions_hash() || (has_every_field && subject == Subject::Kernels);
    invocation.load(
        inputs(paths),
        Options { hash_code, demangle: options.demangle || subject == Subject::Kernels, ..options },
    )
}

pub(super) fn select(invocation: &Invocation, inventory: &Inventory, subject: Subject) -> Vec<Row> {
    let mut rows = invocation.filter.select(inventory, subject, invocation.launch);
    if rows.is_empty() {
        invocation.explain_emptiness(inventory, subject);
    }
    invocation.arrange_rows(&mut rows);
    rows
}

/// `--columns`, or the defaults and whatever the rows are sorted by.
fn fields(
    invocation: &Invocation,
    subject: Subject,
    rows: &[Row],
    adapt: impl Fn(Vec<&'static Field>) -> Vec<&'static Field>,
) -> Vec<&'static Field> {
    if !invocation.flags.columns.is_empty() {
        return invocation.flags.columns.clone();
    }
    let mut fields = adapt(columns::defaults(subject, invocation.format, rows, invocation.launch));
    let is_new = |field: &&Field| {
        !invocation.format.is_for_programs() && fields.iter().all(|shown| shown.heading != field.heading)
    };
    if let Some(field) = invocation.flags.sort.filter(is_new) {
        fields.insert(fields.len().min(1), field);
    }
    fields
}

pub(super) fn objects(invocation: &Invocation, paths: &[PathBuf], hash: bool, out: &mut dyn Write) -> Outcome {
    invocation.accept_fields("objects", |field| field.level < Level::Kernel)?;
    let inventory = load(invocation, paths, Subject::Objects, false);
    let rows = select(invocation, &inventory, Subject::Objects);
    let mut fields = fields(invocation, Subject::Objects, &rows, |fields| fields);
    fields
        .extend((hash && !invocation.flags.columns.contains(&Field::named("sha256"))).then(|| Field::named("sha256")));
    invocation.print(&columns::of_rows(Subject::Objects, &rows, fields, invocation.launch, false), out)?;
    invocation.conclude(&inventory, out)
}

pub(super) fn kernels(
    invocation: &Invocation,
    paths: &[PathBuf],
    grouping: Option<Grouping>,
    out: &mut dyn Write,
) -> Outcome {
    let inventory = load(invocation, paths, Subject::Kernels, invocation.format.is_for_programs());
    let Some(grouping) = grouping else {
        let rows = select(invocation, &inventory, Subject::Kernels);
        let fields = fields(invocation, Subject::Kernels, &rows, |fields| fields);
        invocation
            .print(&columns::of_rows(Subject::Kernels, &rows, fields, invocation.launch, invocation.shortens()), out)?;
        return invocation.conclude(&inventory, out);
    };
    let rows: Vec<_> =
        inventory.files().flat_map(|file| invocation.filter.select_distinct_in(file, invocation.launch)).collect();
    if rows.is_empty() {
        invocation.explain_emptiness(&inventory, Subject::Kernels);
    }
    let mut groups = if grouping == Grouping::Kernel { group::by_kernel(&rows) } else { group::by_template(&rows) };
    invocation.arrange(&mut groups, |field, group| group::sort_key(field, group, invocation.launch));
    let fields =
        fields(invocation, Subject::Kernels, &rows, |fields| columns::folded(fields, grouping, invocation.format));
    invocation.print(&columns::of_groups(&groups, grouping, fields, invocation.launch, invocation.shortens()), out)?;
    invocation.conclude(&inventory, out)
}

pub(super) fn show(invocation: &Invocation, paths: &[PathBuf], out: &mut dyn Write) -> Outcome {
    let inventory = load(invocation, paths, Subject::Kernels, true);
    let rows = select(invocation, &inventory, Subject::Kernels);
    if invocation.format == Format::Table && invocation.flags.columns.is_empty() {
        for (index, row) in rows.iter().enumerate() {
            write!(out, "{}{}", if index > 0 { "\n" } else { "" }, facts::sheet(row, invocation.launch))?;
        }
    } else {
        let is_shown =
            |field: &&Field| invocation.format.is_for_programs() || columns::is_used(field, &rows, invocation.launch);
        let fields =
            fields(invocation, Subject::Kernels, &rows, |_| Field::listed(Subject::Kernels).filter(is_shown).collect());
        invocation.print(&columns::of_rows(Subject::Kernels, &rows, fields, invocation.launch, false), out)?;
    }
    invocation.conclude(&inventory, out)
}
