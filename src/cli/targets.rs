//! `targets`: which processors each file has code for.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use super::Outcome;
use super::invocation::Invocation;
use crate::inventory::{Input, Options, Row};
use crate::query::field::{Subject, Unit};
use crate::query::{Value, group};
use crate::report::{Column, Format, Listing, json};
use crate::target::{gpu, natural_order};
use crate::text;

#[derive(Serialize)]
struct FileTargets {
    file: String,
    processors: Vec<Processor>,
}

#[derive(Serialize)]
struct Processor {
    processor: Option<String>,
    kinds: Vec<&'static str>,
    /// Distinct names.
    kernels: usize,
}

pub(super) fn run(invocation: &Invocation, inputs: Vec<Input>, out: &mut dyn Write) -> Outcome {
    invocation
        .accept_fields("targets", |field| matches!(field.name, "file" | "processor" | "target" | "kind" | "kernels"))?;
    let inventory =
        invocation.load(inputs, Options { hash_code: invocation.mentions_hash(), ..invocation.selective_options() });
    let files = inventory.files().filter_map(|file| {
        let mut objects = invocation.filter.select_in(file, Subject::Objects, invocation.launch);
        objects.retain(|row| row.object.is_code());
        let processors =
            processors(invocation, &objects, &invocation.filter.select_in(file, Subject::Kernels, invocation.launch));
        (!objects.is_empty()).then(|| FileTargets { file: file[0].file().label.clone(), processors })
    });
    let files: Vec<_> = files.collect();
    if files.is_empty() && (inventory.objects.is_empty() || inventory.objects.iter().any(|object| object.is_code())) {
        invocation.explain_emptiness(&inventory, Subject::Objects);
    }
    match (invocation.format, invocation.screen.width) {
        (Format::Json, _) => json::write_answer(out, &std::collections::BTreeMap::from([("files", &files)]))?,
        (Format::Jsonl, _) => files.iter().try_for_each(|file| json::write(out, file).and_then(|()| writeln!(out)))?,
        (Format::Table, Some(width)) if files.len() > 1 => write_by_file(&files, width, out)?,
        _ => invocation.print(&listing(invocation, &files), out)?,
    }
    invocation.conclude(&inventory, out)
}

fn processors(invocation: &Invocation, objects: &[Row], kernels: &[Row]) -> Vec<Processor> {
    let names: foldhash::HashMap<_, _> = group::group_by(kernels, |row| row.object.processor())
        .into_iter()
        .map(|rows| (rows[0].object.processor(), group::distinct_names(rows)))
        .collect();
    let processors = group::group_by(objects, |row| row.object.processor()).into_iter().map(|rows| {
        let (processor, kinds) =
            (rows[0].object.processor(), rows.iter().map(|row| row.object.kind).collect::<BTreeSet<_>>());
        Processor {
            processor: processor.map(str::to_owned),
            kinds: kinds.into_iter().map(|kind| kind.name()).collect(),
            kernels: names.get(&processor).copied().unwrap_or(0),
        }
    });
    let mut processors: Vec<_> = processors.collect();
    processors
        .sort_by(|a, b| natural_order(a.processor.as_deref().unwrap_or("~"), b.processor.as_deref().unwrap_or("~")));
    invocation.arrange(&mut processors, |field, processor| processor.cell(field.name));
    processors
}

impl Processor {
    fn cell(&self, field: &str) -> Value<'_> {
        match field {
            "processor" | "target" => self.processor.as_ref().into(),
            "kind" | "kinds" => self.kinds.clone().into(),
            "kernels" => self.kernels.into(),
            "gpus" => self.processor.as_deref().and_then(gpu::describe).into(),
            _ => Value::Null,
        }
    }
}

fn listing<'a>(invocation: &Invocation, files: &'a [FileTargets]) -> Listing<'a> {
    let usual = [
        ("file", Unit::Text),
        ("processor", Unit::Choice(&[])),
        ("kinds", Unit::Choice(&[])),
        ("kernels", Unit::Count),
        ("gpus", Unit::Text),
    ];
    let mut columns: Vec<_> = invocation.flags.columns.iter().map(|&field| Column::from(field)).collect();
    if columns.is_empty() {
        columns.extend(usual.iter().skip(invocation.shortens().into()).map(|&(key, unit)| Column::new(key, unit)));
    }
    let rows = files.iter().flat_map(|file| file.processors.iter().map(move |processor| (file, processor))).map(
        |(file, processor)| {
            columns
                .iter()
                .map(|column| if column.key == "file" { (&file.file).into() } else { processor.cell(&column.key) })
                .collect()
        },
    );
    let rows = rows.collect();
    Listing::of_values("files", columns, rows)
}

/// A wheel has hundreds of pairs of file and processor, so a terminal gets a paragraph per file.
fn write_by_file(files: &[FileTargets], width: usize, out: &mut dyn Write) -> io::Result<()> {
    for file in files {
        let named = file.processors.iter().map(|Processor { processor, kinds, .. }| {
            match (processor.as_deref().unwrap_or("unknown"), &kinds[..]) {
                (name, ["amdgpu" | "cubin" | "unknown"]) => name.to_owned(),
                (name, ["amdgpu" | "cubin", others @ ..]) => format!("{name}+{}", others.join("+")),
                (name, kinds) => format!("{name}({})", kinds.join("+")),
            }
        });
        writeln!(out, "{}", text::shorten(&text::printable(&file.file), width))?;
        let list = named.collect::<Vec<_>>().join(" ");
        text::wrap(&text::printable(&list), width.saturating_sub(2))
            .into_iter()
            .try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    Ok(())
}
