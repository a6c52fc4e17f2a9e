//! `source` and `descriptor`: commands whose answer is text.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use super::invocation::{Invocation, inputs};
use super::{Outcome, list, say};
use crate::analysis::code::ModuleText;
use crate::format::model::Kind;
use crate::inventory::Row;
use crate::query::field::{Subject, Unit};
use crate::query::{Context, Field, Value};
use crate::report::{Column, Format, Listing};
use crate::text;

/// Rows that say where each text comes from, followed by its cells.
pub(super) fn listing<'a>(
    key: &'static str,
    texts: &[(&str, Unit)],
    rows: impl Iterator<Item = (&'a Row, Vec<Value<'a>>)>,
) -> Listing<'a> {
    let fields = [Field::Object, Field::File, Field::Target, Field::Name];
    let columns = fields
        .iter()
        .map(|&field| field.into())
        .chain(texts.iter().map(|&(key, unit)| Column::new(key, unit)))
        .collect();
    let rows = rows.map(|(row, cells)| {
        fields
            .iter()
            .map(|field| field.get(row, Context::plain()))
            .chain(cells)
            .collect()
    });
    Listing::of_values(key, columns, rows.collect())
}

pub(super) fn source(invocation: &Invocation, paths: &[PathBuf], out: &mut dyn Write) -> Outcome {
    let filter = invocation.filter.clone();
    let mut options = invocation.options(&[]);
    options.wanted = Some(Arc::new(move |object| {
        let may_have_text =
            object.kind.is_text() || object.kind == Kind::Cubin || !object.is_code();
        may_have_text && filter.may_select(object)
    }));
    let inventory = invocation.load(inputs(paths), options);
    let subject = if invocation.filter.is_about_kernels() {
        Subject::Kernels
    } else {
        Subject::Objects
    };
    let mut rows = invocation.query().select(&inventory, subject);
    // The PTX that a cubin keeps stands in where its fatbin has none.

    let with_text: HashSet<_> = rows
        .iter()
        .filter(|row| row.object.kind.is_text())
        .map(|row| row.object.container.id())
        .collect();
    rows.retain(|row| {
        row.object.kind.is_text()
            || (row.object.has_text() && !with_text.contains(&row.object.container.id()))
    });
    if rows.is_empty()
        && inventory.has_objects()
        && !inventory.objects().any(|object| object.has_text())
    {
        let kinds: std::collections::BTreeSet<_> = inventory
            .objects()
            .map(|object| object.kind.name())
            .collect();
        say(format_args!(
            "there is no PTX or IR text, only {} code",
            Vec::from_iter(kinds).join(" and ")
        ));
    } else if rows.is_empty() {
        invocation.explain_emptiness(&inventory, subject);
    }
    invocation.arrange_rows(&mut rows);

    let mut texts = Vec::new();
    for module in rows.chunk_by(|a, b| a.object.id() == b.object.id()) {
        // Unreadable modules are malformed, and are reported below.
        let object = &module[0].object;
        let (Ok(bytes), Ok(ModuleText { text: whole, spans })) =
            (object.bytes(), ModuleText::of(object))
        else {
            continue;
        };
        for row in module {
            let kernel = spans.of(row).and_then(|span| whole.get(span));
            let (text, end) = kernel.map_or((&*whole, ""), |kernel| (kernel, "\n"));
            match (invocation.format, invocation.screen.width) {
                (Format::Table, Some(_)) => write!(out, "{}{end}", text::printable_lines(text))?,
                (Format::Table, None) if kernel.is_none() && object.kind.is_text() => {
                    out.write_all(&bytes)?
                }
                (Format::Table, None) => write!(out, "{text}{end}")?,
                _ => texts.push((row, vec![text.to_owned().into()])),
            }
        }
    }
    invocation.print(
        &listing("sources", &[("text", Unit::Text)], texts.into_iter()),
        out,
    )?;
    // A cubin is only looked into for PTX, so its other damage is not this command's.
    invocation.conclude_with(
        &inventory,
        |object| object.kind != Kind::Cubin || object.has_text(),
        out,
    )
}

pub(super) fn descriptor(
    invocation: &Invocation,
    paths: &[PathBuf],
    out: &mut dyn Write,
) -> Outcome {
    let inventory = invocation.load(inputs(paths), invocation.selective_options(&[]));
    let rows = list::select(invocation, &inventory, Subject::Kernels);
    let mut blocks = rows
        .iter()
        .filter_map(|row| Some((row, row.descriptor().ok()?)))
        .peekable();
    if let (None, Some(Err(reason))) = (blocks.peek(), rows.first().map(Row::descriptor)) {
        say(format_args!(
            "no selected kernel has a descriptor: {reason}"
        ));
    }
    match invocation.format {
        Format::Table => {
            let has_several_objects = rows
                .iter()
                .any(|row| row.object.id() != rows[0].object.id());
            for (index, (row, block)) in blocks.enumerate() {
                let target = row.object.target_name();
                let origin = if has_several_objects {
                    format!(
                        "; {}, object {}\n",
                        text::printable(target),
                        row.object.label
                    )
                } else {
                    String::new()
                };
                write!(out, "{}{origin}{block}", if index > 0 { "\n" } else { "" })?;
            }
        }
        Format::Json | Format::Jsonl => {
            invocation.print(
                &listing(
                    "descriptors",
                    &[("text", Unit::Text)],
                    blocks.map(|(row, block)| (row, vec![block.to_string().into()])),
                ),
                out,
            )?;
        }
        Format::Csv | Format::Markdown => {
            let mut cells = Vec::new();
            for (row, block) in blocks {
                for directive in block.directives.iter().filter(|each| !each.is_comment()) {
                    cells.push((row, vec![directive.name.into(), directive.value.into()]));
                }
            }
            invocation.print(
                &listing(
                    "descriptors",
                    &[("directive", Unit::Text), ("value", Unit::Count)],
                    cells.into_iter(),
                ),
                out,
            )?;
        }
    }
    invocation.conclude(&inventory, out)
}
