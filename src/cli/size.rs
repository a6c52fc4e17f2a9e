//! `size`: where the bytes go.

use std::io::{self, Write};

use super::args::Size;
use super::invocation::{Invocation, inputs};
use super::page::Page;
use super::{Failure, Outcome};
use crate::analysis::size::data::{for_programs, sort_key, write_json};
use crate::analysis::size::{
    Advice, By, Bytes, Copies, Dropping, Saving, Sizes, advice, dropping, size,
};
use crate::query::field::{Subject, Unit};
use crate::query::{Field, Value};
use crate::report::{Column, Format, Listing};
use crate::text;

/// With the other rows and the notes, this fills 24 lines.
const MOST_GROUPS: usize = 15;
pub(super) fn run(invocation: &Invocation, args: &Size, out: &mut dyn Write) -> Outcome {
    let flags = &invocation.flags;
    let by = args.by;
    if !flags.columns.is_empty() {
        return Err(Failure::Usage(
            "size has fixed columns; --by chooses its rows".to_owned(),
        ));
    }
    if flags
        .sort
        .is_some_and(|field| sort_key(field, "", Bytes::default()) == Value::Null)
    {
        return Err(Failure::Usage(
            "size sorts by `stored`, `size` (unpacked) or `name`".to_owned(),
        ));
    }
    let mut options = match by {
        By::Template | By::Kernel => {
            invocation.options(&[Field::CodeHash, Field::Status, Field::Demangled])
        }
        _ => invocation.options(&[Field::CodeHash, Field::Status]),
    };
    options.needs.shares = true;
    let inventory = invocation.load(inputs(&args.paths.paths), options);
    if invocation
        .query()
        .select(&inventory, Subject::Objects)
        .is_empty()
    {
        invocation.explain_emptiness(&inventory, Subject::Objects);
    }

    let mut sizes = size(&inventory, invocation.query(), by);
    let mut dropping = dropping(&inventory, &invocation.filter, &sizes, &args.drop);
    if let Some(dropping) = &mut dropping
        && !args.drop.is_empty()
        && invocation.filter.is_empty()
    {
        dropping.pruned =
            super::prune::saving(invocation, &args.paths.paths, &inventory, &args.drop);
    }
    // Advice is about the whole, which a filter or a table for programs is not.
    let wants_advice =
        invocation.filter.is_empty() && !matches!(invocation.format, Format::Jsonl | Format::Csv);
    let advice = if wants_advice {
        advice(&inventory, &sizes)
    } else {
        Vec::new()
    };
    let groups = sizes.rows.partition_point(|row| row.is_group);
    match invocation.sort() {
        Some(sort) => sizes.rows[..groups].sort_by(|a, b| {
            let [a, b] = [a, b].map(|row| sort_key(sort.field, &row.key, row.bytes()));
            sort.compare(&a, &b)
        }),
        None if flags.reverse => sizes.rows[..groups].reverse(),
        None => {}
    }
    let is_short = !args.all && !invocation.format.is_for_programs() && groups > MOST_GROUPS;
    sizes.fold(
        flags
            .top
            .unwrap_or(if is_short { MOST_GROUPS - 1 } else { groups }),
    );

    match invocation.format {
        Format::Json => write_json(&sizes, dropping, &advice, out)?,
        Format::Jsonl | Format::Csv => invocation.print(&for_programs(&sizes), out)?,
        _ if sizes.rows.is_empty() => {}
        _ => write_answer(invocation, &sizes, dropping, &advice, out)?,
    }
    invocation.conclude(&inventory, out)
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn cells(label: String, bytes: Bytes, estimated: bool, total: Bytes) -> Vec<Value<'static>> {
    let share = format!(
        "{}{}",
        if estimated { "~" } else { "" },
        share(bytes.stored, total.stored)
    );
    vec![
        bytes.stored.into(),
        share.into(),
        bytes.unpacked.into(),
        label.into(),
    ]
}

fn write_answer(
    invocation: &Invocation,
    sizes: &Sizes,
    dropping: Option<Dropping>,
    advice: &[Advice],
    out: &mut dyn Write,
) -> io::Result<()> {
    let total = sizes.total;
    let labels = if invocation.shortens() {
        sizes.labels()
    } else {
        sizes.rows.iter().map(|row| row.key.clone()).collect()
    };
    let mut rows = Vec::new();
    for (row, label) in sizes.rows.iter().zip(labels) {
        rows.push(cells(label, row.bytes(), row.estimated, total));
    }
    rows.push(cells("total".to_owned(), total, false, total));
    let columns = [
        ("stored", Unit::Bytes),
        ("share", Unit::Count),
        ("unpacked", Unit::Bytes),
        (sizes.by.name(), Unit::Text),
    ];
    let page = &mut Page::new(invocation, out);
    page.table(&Listing::of_values("rows", Column::several(&columns), rows))?;

    if sizes.rows.iter().any(|row| row.estimated) {
        page.line("~ is an estimate: a share of a compressed stream. In a bundle, --drop measures what would go.")?;
    }
    if let Some(Dropping {
        processors,
        saving: Saving { bytes, estimated },
        pruned,
        losses,
        takes_all_ptx,
    }) = dropping
    {
        let processors = processors.join(", ");
        let about = if estimated { "about " } else { "" };
        let amount = text::bytes(bytes.stored);
        let share = share(bytes.stored, total.stored);
        let unit = if bytes.stored < 1024 { " bytes" } else { "" };
        page.line(&format!(
            "Dropping {processors} would save {about}{amount}{unit} ({share})."
        ))?;
        if let Some(pruned) = pruned {
            page.line(&format!(
                "  That is by building again; `prune` would take off {}.",
                text::bytes(pruned)
            ))?;
        }
        for loss in losses.iter().take(4) {
            page.line(&format!("  {}.", loss.text))?;
        }
        if let Some(rest) = losses.get(4..).filter(|rest| !rest.is_empty()) {
            let gpus: Vec<_> = rest.iter().flat_map(|loss| &loss.gpus).collect();
            page.line(&format!("  {} would lose less.", text::some_of(&gpus, 6)))?;
        }
        if takes_all_ptx {
            page.line("  GPUs yet to come would have no PTX to compile.")?;
        }
    }
    let Copies {
        same_kernel,
        same_code,
        same_object,
    } = sizes.copies;
    let copies = [
        (same_object, "in whole code objects"),
        (same_kernel, "of the same kernel"),
        (same_code, "under other names"),
    ];
    let copies = copies
        .iter()
        .filter(|(bytes, _)| *bytes > 0)
        .map(|(bytes, what)| format!("{} {what}", text::bytes(*bytes)));
    let copies: Vec<_> = copies.collect();
    if !copies.is_empty() {
        page.line(&format!("Copied machine code: {}.", copies.join(", ")))?;
    }
    if !advice.is_empty() {
        page.heading("What would make it smaller")?;
    }
    advice.iter().try_for_each(
        |Advice {
             stored,
             estimated,
             text,
             ..
         }| {
            let about = if *estimated { "~" } else { "" };
            page.entry(
                format!("{about}{}", text::bytes(*stored)),
                &[format!("{about}{}: {text}", share(*stored, total.stored))],
            )
        },
    )
}
