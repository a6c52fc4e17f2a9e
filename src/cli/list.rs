//! `objects`, `kernels` and `show`.

use std::io::Write;
use std::path::PathBuf;

use super::Outcome;
use super::invocation::{Invocation, inputs};
use super::output::Output;
use crate::inventory::{self, Inventory, Row};
use crate::load::Options;
use crate::query::field::{Level, Subject};
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::{Format, facts};

/// `has_every_field` when the output shows the code hash without being asked.
fn options(invocation: &Invocation, subject: Subject, has_every_field: bool) -> Options {
    let options = invocation.selective_options();
    let hash_code = invocation.mentions_hash() || (has_every_field && subject == Subject::Kernels);
    Options {
        hash_code,
        demangle: options.demangle || subject == Subject::Kernels,
        ..options
    }
}

/// A row for each object or kernel. `extra` is added to the default fields.
fn list(
    invocation: &Invocation,
    paths: &[PathBuf],
    subject: Subject,
    extra: Option<Field>,
    out: &mut Output,
) -> Outcome {
    let options = options(invocation, subject, invocation.format.is_for_programs());
    let fields = |rows: &[Row]| {
        let mut fields = fields(invocation, subject, rows, |fields| fields);
        fields.extend(extra.filter(|extra| !fields.contains(extra)));
        fields
    };
    if invocation.streams() {
        return stream(invocation, paths, options, subject, &fields(&[]), out);
    }
    let inventory = invocation.load(inputs(paths), options);
    let rows = select(invocation, &inventory, subject);
    let shortens = invocation.shortens() && subject == Subject::Kernels;
    invocation.print(
        &columns::of_rows(subject, &rows, fields(&rows), invocation.launch, shortens),
        out,
    )?;
    invocation.conclude(&inventory, out)
}

/// Prints each file's rows as soon as all before it are read.
fn stream(
    invocation: &Invocation,
    paths: &[PathBuf],
    options: Options,
    subject: Subject,
    fields: &[Field],
    out: &mut Output,
) -> Outcome {
    let launch = invocation.launch;
    let most = invocation.flags.top.unwrap_or(usize::MAX);
    invocation.print(
        &columns::of_rows(subject, &[], fields.to_vec(), launch, false),
        out,
    )?;
    let mut selected = 0;
    let mut outcome = Ok(());
    let inventory = invocation.load_by(inputs(paths), options, |loader| {
        loader.stream(&mut |objects| {
            let files = inventory::files(objects);
            let rows: Vec<_> = files
                .flat_map(|file| invocation.filter.select_in(file, subject, launch))
                .collect();
            let shown = &rows[..rows.len().min(most.saturating_sub(selected))];
            selected += rows.len();
            if outcome.is_ok() {
                let listing = columns::of_rows(subject, shown, fields.to_vec(), launch, false);
                outcome = listing
                    .write_more(out, invocation.format)
                    .and_then(|()| out.flush());
            }
            if outcome.is_err() || out.is_closed() {
                loader.cancel();
            }
        });
    });
    outcome?;
    if selected == 0 && !out.is_closed() {
        invocation.explain_emptiness(&inventory, subject);
    }
    invocation.conclude(&inventory, out)
}

pub(super) fn select(invocation: &Invocation, inventory: &Inventory, subject: Subject) -> Vec<Row> {
    let mut rows = invocation
        .filter
        .select(inventory, subject, invocation.launch);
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
    adapt: impl Fn(Vec<Field>) -> Vec<Field>,
) -> Vec<Field> {
    if !invocation.flags.columns.is_empty() {
        return invocation.flags.columns.clone();
    }
    let mut fields = adapt(columns::defaults(
        subject,
        invocation.format,
        rows,
        invocation.launch,
    ));
    let is_new = |field: &Field| {
        !invocation.format.is_for_programs()
            && fields.iter().all(|shown| shown.heading != field.heading)
    };
    if let Some(field) = invocation.flags.sort.filter(is_new) {
        fields.insert(fields.len().min(1), field);
    }
    fields
}

pub(super) fn objects(
    invocation: &Invocation,
    paths: &[PathBuf],
    hash: bool,
    out: &mut Output,
) -> Outcome {
    invocation.accept_fields("objects", |field| field.level < Level::Kernel)?;
    list(
        invocation,
        paths,
        Subject::Objects,
        hash.then_some(Field::Sha256),
        out,
    )
}

pub(super) fn kernels(
    invocation: &Invocation,
    paths: &[PathBuf],
    grouping: Option<Grouping>,
    out: &mut Output,
) -> Outcome {
    let Some(grouping) = grouping else {
        return list(invocation, paths, Subject::Kernels, None, out);
    };
    let inventory = invocation.load(
        inputs(paths),
        options(
            invocation,
            Subject::Kernels,
            invocation.format.is_for_programs(),
        ),
    );
    let rows: Vec<_> = inventory
        .files()
        .flat_map(|file| {
            invocation
                .filter
                .select_distinct_in(file, invocation.launch)
        })
        .collect();
    if rows.is_empty() {
        invocation.explain_emptiness(&inventory, Subject::Kernels);
    }
    let mut groups = if grouping == Grouping::Kernel {
        group::by_kernel(&rows)
    } else {
        group::by_template(&rows)
    };
    invocation.arrange(&mut groups, |field, group| {
        group::sort_key(field, group, invocation.launch)
    });
    let fields = fields(invocation, Subject::Kernels, &rows, |fields| {
        columns::folded(fields, grouping, invocation.format)
    });
    invocation.print(
        &columns::of_groups(
            &groups,
            grouping,
            fields,
            invocation.launch,
            invocation.shortens(),
        ),
        out,
    )?;
    invocation.conclude(&inventory, out)
}

pub(super) fn show(invocation: &Invocation, paths: &[PathBuf], out: &mut dyn Write) -> Outcome {
    let inventory = invocation.load(inputs(paths), options(invocation, Subject::Kernels, true));
    let rows = select(invocation, &inventory, Subject::Kernels);
    if invocation.format == Format::Table && invocation.flags.columns.is_empty() {
        for (index, row) in rows.iter().enumerate() {
            write!(
                out,
                "{}{}",
                if index > 0 { "\n" } else { "" },
                facts::sheet(row, invocation.launch)
            )?;
        }
    } else {
        let is_shown = |field: &Field| {
            invocation.format.is_for_programs()
                || columns::is_used(*field, &rows, invocation.launch)
        };
        let fields = fields(invocation, Subject::Kernels, &rows, |_| {
            Field::listed(Subject::Kernels).filter(is_shown).collect()
        });
        invocation.print(
            &columns::of_rows(Subject::Kernels, &rows, fields, invocation.launch, false),
            out,
        )?;
    }
    invocation.conclude(&inventory, out)
}
