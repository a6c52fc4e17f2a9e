//! `objects`, `kernels` and `show`.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use super::Outcome;
use super::session::{Session, inputs};
use crate::inventory::{Inventory, Options, Row};
use crate::query::field::{Level, Subject};
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::{Format, facts};

/// `has_every_field` when the output shows the code hash without being asked.
fn load(session: &Session, paths: &[PathBuf], subject: Subject, has_every_field: bool) -> ManuallyDrop<Inventory> {
    let options = session.selective_options();
    let hash_code = session.mentions_hash() || (has_every_field && subject == Subject::Kernels);
    session.load(
        inputs(paths),
        Options { hash_code, demangle: options.demangle || subject == Subject::Kernels, ..options },
    )
}

pub(super) fn select(session: &Session, inventory: &Inventory, subject: Subject) -> Vec<Row> {
    let mut rows = session.filter.select(inventory, subject, session.launch);
    if rows.is_empty() {
        session.explain_emptiness(inventory, subject);
    }
    session.arrange_rows(&mut rows);
    rows
}

/// `--columns`, or the defaults and whatever the rows are sorted by.
fn fields(
    session: &Session,
    subject: Subject,
    rows: &[Row],
    adapt: impl Fn(Vec<&'static Field>) -> Vec<&'static Field>,
) -> Vec<&'static Field> {
    if !session.flags.columns.is_empty() {
        return session.flags.columns.clone();
    }
    let mut fields = adapt(columns::defaults(subject, session.format, rows, session.launch));
    let is_new =
        |field: &&Field| !session.format.is_for_programs() && fields.iter().all(|shown| shown.heading != field.heading);
    if let Some(field) = session.flags.sort.filter(is_new) {
        fields.insert(fields.len().min(1), field);
    }
    fields
}

pub(super) fn objects(session: &Session, paths: &[PathBuf], hash: bool, out: &mut dyn Write) -> Outcome {
    session.accept_fields("objects", |field| field.level < Level::Kernel)?;
    let inventory = load(session, paths, Subject::Objects, false);
    let rows = select(session, &inventory, Subject::Objects);
    let mut fields = fields(session, Subject::Objects, &rows, |fields| fields);
    fields.extend((hash && !session.flags.columns.contains(&Field::named("sha256"))).then(|| Field::named("sha256")));
    session.print(&columns::of_rows(Subject::Objects, &rows, fields, session.launch, false), out)?;
    session.conclude(&inventory, out)
}

pub(super) fn kernels(
    session: &Session,
    paths: &[PathBuf],
    grouping: Option<Grouping>,
    out: &mut dyn Write,
) -> Outcome {
    let inventory = load(session, paths, Subject::Kernels, session.format.is_for_programs());
    let Some(grouping) = grouping else {
        let rows = select(session, &inventory, Subject::Kernels);
        let fields = fields(session, Subject::Kernels, &rows, |fields| fields);
        session.print(&columns::of_rows(Subject::Kernels, &rows, fields, session.launch, session.shortens()), out)?;
        return session.conclude(&inventory, out);
    };
    let rows: Vec<_> =
        inventory.files().flat_map(|file| session.filter.select_distinct_in(file, session.launch)).collect();
    if rows.is_empty() {
        session.explain_emptiness(&inventory, Subject::Kernels);
    }
    let mut groups = if grouping == Grouping::Kernel { group::by_kernel(&rows) } else { group::by_template(&rows) };
    session.arrange(&mut groups, |field, group| group::sort_key(field, group, session.launch));
    let fields = fields(session, Subject::Kernels, &rows, |fields| columns::folded(fields, grouping, session.format));
    session.print(&columns::of_groups(&groups, grouping, fields, session.launch, session.shortens()), out)?;
    session.conclude(&inventory, out)
}

pub(super) fn show(session: &Session, paths: &[PathBuf], out: &mut dyn Write) -> Outcome {
    let inventory = load(session, paths, Subject::Kernels, true);
    let rows = select(session, &inventory, Subject::Kernels);
    if session.format == Format::Table && session.flags.columns.is_empty() {
        for (index, row) in rows.iter().enumerate() {
            write!(out, "{}{}", if index > 0 { "\n" } else { "" }, facts::sheet(row, session.launch))?;
        }
    } else {
        let is_shown =
            |field: &&Field| session.format.is_for_programs() || columns::is_used(field, &rows, session.launch);
        let fields =
            fields(session, Subject::Kernels, &rows, |_| Field::listed(Subject::Kernels).filter(is_shown).collect());
        session.print(&columns::of_rows(Subject::Kernels, &rows, fields, session.launch, false), out)?;
    }
    session.conclude(&inventory, out)
}
