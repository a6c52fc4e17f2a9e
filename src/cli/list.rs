//! `objects`, `kernels` and `show`.

use std::io::Write;
use std::path::PathBuf;

use super::Outcome;
use super::invocation::{Invocation, inputs};
use super::output::Output;
use crate::analysis::diff::SavedHead;
use crate::inventory::{Inventory, Row};
use crate::load::Options;
use crate::query::field::{Level, Subject};
use crate::query::{Field, group};
use crate::report::columns::{self, Grouping};
use crate::report::json;
use crate::report::{Format, facts};

/// A row for each object or kernel. `extra` is added to the default fields.
fn list(
    invocation: &Invocation,
    paths: &[PathBuf],
    subject: Subject,
    extra: Option<Field>,
    out: &mut Output,
) -> Outcome {
    let mut printed = Vec::from_iter(extra);
    if invocation.flags.columns.is_empty() {
        printed.extend(columns::candidates(subject, invocation.format));
    }
    let options = invocation.selective_options(&printed);
    if invocation.streams() {
        return stream(
            invocation,
            paths,
            options,
            subject,
            &fields_with(invocation, subject, &[], extra),
            out,
        );
    }
    let inventory = invocation.load(inputs(paths), options);
    let rows = select(invocation, &inventory, subject);
    let shortens = invocation.shortens() && subject == Subject::Kernels;
    let fields = fields_with(invocation, subject, &rows, extra);
    let listing = columns::of_rows(subject, &rows, fields, &invocation.context, shortens);
    if subject == Subject::Kernels
        && invocation.format == Format::Json
        && invocation.profile.is_none()
    {
        json::write_lists_after(
            &SavedHead::of(&inventory, invocation.query()),
            &[&listing],
            out,
        )?;
    } else {
        invocation.print(&listing, out)?;
    }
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
    let context = &invocation.context;
    let most = invocation.flags.top.unwrap_or(usize::MAX);
    invocation.print(
        &columns::of_rows(subject, &[], fields.to_vec(), context, false),
        out,
    )?;
    let mut selected = 0;
    let mut outcome = Ok(());
    let inventory = invocation.load_by(inputs(paths), options, |loader| {
        loader.stream(&mut |files| {
            let rows: Vec<Row> = files
                .iter()
                .flat_map(|file| invocation.query().in_file(file).rows(subject))
                .collect();
            let shown = &rows[..rows.len().min(most.saturating_sub(selected))];
            selected += rows.len();
            if outcome.is_ok() {
                let listing = columns::of_rows(subject, shown, fields.to_vec(), context, false);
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
    let mut rows = invocation.query().select(inventory, subject);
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
        &invocation.context,
    ));
    if subject == Subject::Kernels && !invocation.format.is_for_programs() {
        for field in invocation.filter.columns().into_iter().rev() {
            if !fields.contains(&field) {
                fields.insert(fields.len().min(1), field);
            }
        }
    }
    if let Some(field) = invocation.flags.sort
        && !invocation.format.is_for_programs()
        && fields.iter().all(|shown| shown.heading != field.heading)
    {
        fields.insert(fields.len().min(1), field);
    }
    fields
}

fn fields_with(
    invocation: &Invocation,
    subject: Subject,
    rows: &[Row],
    extra: Option<Field>,
) -> Vec<Field> {
    let mut fields = fields(invocation, subject, rows, |fields| fields);
    if let Some(extra) = extra
        && !fields.contains(&extra)
    {
        fields.push(extra);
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
    let options =
        invocation.selective_options(&columns::candidates(Subject::Kernels, invocation.format));
    let inventory = invocation.load(inputs(paths), options);
    let rows = invocation.query().distinct_kernels(&inventory);
    if rows.is_empty() {
        invocation.explain_emptiness(&inventory, Subject::Kernels);
    }
    let mut groups = if grouping == Grouping::Kernel {
        group::by_kernel(&rows)
    } else {
        group::by_template(&rows)
    };
    invocation.arrange(&mut groups, |field, group| {
        group::sort_key(field, group, &invocation.context)
    });
    let fields = fields(invocation, Subject::Kernels, &rows, |fields| {
        columns::folded(fields, grouping, invocation.format)
    });
    invocation.print(
        &columns::of_groups(
            &groups,
            grouping,
            fields,
            &invocation.context,
            invocation.shortens(),
        ),
        out,
    )?;
    invocation.conclude(&inventory, out)
}

pub(super) fn show(invocation: &Invocation, paths: &[PathBuf], out: &mut dyn Write) -> Outcome {
    let mut listed: Vec<Field> = Field::listed(Subject::Kernels).collect();
    let inventory = invocation.load(inputs(paths), invocation.selective_options(&listed));
    let rows = select(invocation, &inventory, Subject::Kernels);
    if invocation.profile.is_some() {
        listed.extend(Field::OF_PROFILE);
    }
    if invocation.format == Format::Table && invocation.flags.columns.is_empty() {
        for (index, row) in rows.iter().enumerate() {
            write!(
                out,
                "{}{}",
                if index > 0 { "\n" } else { "" },
                facts::sheet(row, &invocation.context)
            )?;
        }
    } else {
        if !invocation.format.is_for_programs() {
            listed.retain(|&field| columns::is_used(field, &rows, &invocation.context));
        }
        let fields = fields(invocation, Subject::Kernels, &rows, |_| listed.clone());
        invocation.print(
            &columns::of_rows(Subject::Kernels, &rows, fields, &invocation.context, false),
            out,
        )?;
    }
    invocation.conclude(&inventory, out)
}
