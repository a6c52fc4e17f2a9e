//! `targets`: which processors each file has code for.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::Outcome;
use super::invocation::Invocation;
use super::page::{self, Page};
use crate::analysis::coverage::{Cell, FileCoverage, PackageCoverage, by_package, coverage};
use crate::arch::{gpu, natural_order};
use crate::format::model::Kind;
use crate::load::Input;
use crate::query::field::{Subject, Unit};
use crate::query::{Field, Value, group};
use crate::report::{Column, Format, Listing, json};
use crate::text;

const MOST_LINES: usize = 44;

pub(super) fn run(
    invocation: &Invocation,
    inputs: Vec<Input>,
    all: bool,
    out: &mut dyn Write,
) -> Outcome {
    invocation.accept_fields("targets", |field| {
        matches!(
            field,
            Field::File | Field::Processor | Field::Target | Field::Kind | Field::Kernels
        )
    })?;
    let inventory = invocation.load(inputs, invocation.selective_options(&[]));
    let mut files = coverage(&inventory, invocation.query());
    for file in &mut files {
        invocation.arrange(&mut file.cells, |field, cell| cell.get(field).into());
    }
    if files.is_empty()
        && (!inventory.has_objects() || inventory.objects().any(|object| object.is_code()))
    {
        invocation.explain_emptiness(&inventory, Subject::Objects);
    }
    let flags = &invocation.flags;
    let wants_rows = all
        || files.len() < 2
        || !flags.columns.is_empty()
        || flags.sort.is_some()
        || flags.top.is_some();
    match invocation.format {
        Format::Json => json::write_answer(out, &BTreeMap::from([("files", &files)]))?,
        Format::Jsonl => files
            .iter()
            .try_for_each(|file| json::write(out, file).and_then(|()| writeln!(out)))?,
        Format::Table | Format::Markdown if !wants_rows => {
            let packages = by_package(&files);
            page::write_summary(invocation, MOST_LINES, out, |page, room| {
                write_packages(page, &packages, room)
            })?;
        }
        _ => invocation.print(&listing(invocation, &files), out)?,
    }
    invocation.conclude(&inventory, out)
}

fn listing<'a>(invocation: &Invocation, files: &'a [FileCoverage]) -> Listing<'a> {
    let usual = [
        (Column::new("file", Unit::Text), Some(Field::File)),
        (Column::new("processor", Unit::WORD), Some(Field::Processor)),
        (Column::new("kinds", Unit::WORD), Some(Field::Kind)),
        (Column::new("kernels", Unit::Count), Some(Field::Kernels)),
        (Column::new("gpus", Unit::Text), None),
    ];
    let (columns, fields): (Vec<_>, Vec<_>) = match &invocation.flags.columns[..] {
        [] => usual
            .into_iter()
            .skip((invocation.shortens() && files.len() == 1).into())
            .unzip(),
        chosen => chosen
            .iter()
            .map(|&field| (field.into(), Some(field)))
            .unzip(),
    };
    let mut rows = Vec::new();
    for file in files {
        for cell in &file.cells {
            rows.push(
                fields
                    .iter()
                    .map(|&field| value(file, cell, field))
                    .collect(),
            );
        }
    }
    Listing::of_values("files", columns, rows)
}

/// The column without a field names the processor's GPUs.
fn value<'a>(file: &'a FileCoverage, cell: &'a Cell, field: Option<Field>) -> Value<'a> {
    match field {
        Some(Field::File) => (&file.file.label).into(),
        Some(field) => cell.get(field).into(),
        None => cell.processor.as_deref().and_then(gpu::describe).into(),
    }
}

/// "sm_80 sm_90+ptx sm_120(ptx)".
fn processors(files: &[&FileCoverage]) -> String {
    let cells: Vec<_> = files.iter().flat_map(|file| &file.cells).collect();
    let mut alike = group::group_by(&cells, |cell| {
        cell.processor.as_deref().unwrap_or("unknown")
    });
    alike.sort_by(|a, b| {
        natural_order(
            a[0].processor.as_deref().unwrap_or("~"),
            b[0].processor.as_deref().unwrap_or("~"),
        )
    });
    let named = alike.iter().map(|cells| {
        let kinds: BTreeSet<Kind> = cells
            .iter()
            .flat_map(|cell| cell.kinds.iter().copied())
            .collect();
        let (native, others): (Vec<Kind>, Vec<Kind>) =
            kinds.into_iter().partition(|kind| kind.is_machine_code());
        let others = others
            .iter()
            .map(|kind| kind.name())
            .collect::<Vec<_>>()
            .join("+");
        match (
            cells[0].processor.as_deref().unwrap_or("unknown"),
            native.is_empty(),
            others.as_str(),
        ) {
            (name, _, "" | "unknown") => name.to_owned(),
            (name, false, others) => format!("{name}+{others}"),
            (name, true, others) => format!("{name}({others})"),
        }
    });
    named.collect::<Vec<_>>().join(" ")
}

fn write_packages(page: &mut Page, packages: &[PackageCoverage], room: usize) -> io::Result<()> {
    // Files are the first to go where there are several packages.
    let (most_packages, most_groups) = match packages.len() {
        1 => (1, room.max(1)),
        _ => ((room + 2) * 4, room.saturating_sub(12) / 2),
    };
    let mut is_cut = packages.len() > most_packages;
    for package in packages.iter().take(most_packages) {
        let all = package.alike.concat();
        if most_groups == 0 {
            is_cut |= package.alike.len() > 1;
            page.hanging(&format!("{}: {}", package.label, processors(&all)))?;
            continue;
        }
        page.heading(&format!(
            "{}: {} with GPU code",
            package.label,
            text::count(all.len(), "file")
        ))?;
        if package.alike.len() > 1 {
            page.entry("all", &[processors(&all)])?;
        }
        for files in package.alike.iter().take(most_groups) {
            let names: Vec<_> = files
                .iter()
                .map(|file| text::shorten(file.file.base_name(), 48))
                .collect();
            let kernels = files
                .iter()
                .filter_map(|file| file.most_kernels())
                .reduce(usize::saturating_add);
            let kernels = kernels.map_or(String::new(), |count| {
                format!(" ({})", text::count(count, "kernel"))
            });
            let shown = if names.iter().take(3).map(|name| name.len()).sum::<usize>() > 56 {
                1
            } else {
                3
            };
            page.entry(
                if files.len() == 1 { "file" } else { "files" },
                &[text::some_of(&names, shown) + &kernels, processors(files)],
            )?;
        }
        if let Some(rest) = package
            .alike
            .get(most_groups..)
            .filter(|rest| !rest.is_empty())
        {
            is_cut = true;
            page.entry(
                "others",
                &[text::count(rest.iter().map(Vec::len).sum(), "more file")],
            )?;
        }
    }
    let more = packages.len().saturating_sub(most_packages);
    let more = if more > 0 {
        format!(", and {}", text::count(more, "more package"))
    } else {
        String::new()
    };
    if is_cut
        || packages
            .iter()
            .flat_map(|package| &package.alike)
            .any(|files| files.len() > 3)
    {
        page.gap();
        page.line(&format!("--all lists every file{more}."))?;
    }
    Ok(())
}
