//! A diff for programs.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Change, Diff, Entry, Impact, ProcessorChange, Uncompared};
use crate::query::field::{Subject, Unit};
use crate::query::{Field, Value};
use crate::report::Shape;
use crate::report::{Column, Listing, json};

/// A JSON object whose keys keep their order.
struct Object<T>(Vec<(&'static str, T)>);

impl<T: Serialize> Serialize for Object<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

#[derive(Serialize)]
struct Sides<T> {
    old: T,
    new: T,
}

#[derive(Serialize)]
struct Renamed<'a> {
    #[serde(flatten)]
    names: Sides<&'a str>,
    processor: Option<&'a str>,
    file: &'a str,
}

#[derive(Serialize)]
struct Changed<'a> {
    #[serde(flatten)]
    kernel: Object<Value<'a>>,
    regressions: Vec<&'static str>,
    changes: Object<Sides<&'a Value<'static>>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    processors_added: Vec<&'a str>,
    processors_removed: Vec<&'a str>,
    files_added: &'a [String],
    files_removed: &'a [String],
    added: Vec<Object<Value<'a>>>,
    removed: Vec<Object<Value<'a>>>,
    renamed: Vec<Renamed<'a>>,
    changed: Vec<Changed<'a>>,
    unchanged: usize,
    uncompared: Uncompared,
    code_bytes: Sides<u64>,
    disk_bytes: Option<Sides<u64>>,
    failed_gates: Vec<&'static str>,
}

pub(crate) fn write_json<'a>(
    shape: Shape,
    diff: &'a Diff,
    tripped: &[(&'static str, String)],
    out: &mut dyn Write,
) -> io::Result<()> {
    let item = |entry: &'a Entry, fields: &[Field]| {
        Object(
            fields
                .iter()
                .map(|&field| (field.name, entry.get(field, shape.launch)))
                .collect(),
        )
    };
    let having = |impact| diff.changes.iter().filter(move |change| change.has(impact));
    let listed = match shape.columns {
        [] => Field::listed(Subject::Kernels).collect(),
        chosen => chosen.to_vec(),
    };
    let identity = [
        Field::File,
        Field::Name,
        Field::Demangled,
        Field::Kind,
        Field::Processor,
        Field::Target,
    ];
    let renamed = having(Impact::Renamed).filter_map(|Change { old, kernel, .. }| {
        let names = Sides {
            old: old.as_ref()?.name.stored(),
            new: kernel.name.stored(),
        };
        Some(Renamed {
            names,
            processor: kernel.processor_name(),
            file: &kernel.file,
        })
    });
    let changed = diff
        .changes
        .iter()
        .filter(|change| !change.changed.is_empty())
        .map(|change| Changed {
            kernel: item(&change.kernel, &identity),
            regressions: change
                .impacts
                .iter()
                .filter(|impact| impact.is_regression())
                .map(|impact| impact.name())
                .collect(),
            changes: Object(
                change
                    .differences()
                    .map(|(field, old, new)| (field.name, Sides { old, new }))
                    .collect(),
            ),
        });
    let processors = |changes: &'a [ProcessorChange]| {
        changes
            .iter()
            .map(|change| change.processor.as_str())
            .collect()
    };
    let sides = |[old, new]: [u64; 2]| Sides { old, new };
    let answer = Answer {
        processors_added: processors(&diff.processors_added),
        processors_removed: processors(&diff.processors_removed),
        files_added: &diff.files_added,
        files_removed: &diff.files_removed,
        added: having(Impact::Added)
            .map(|change| item(&change.kernel, &listed))
            .collect(),
        removed: having(Impact::Removed)
            .map(|change| item(&change.kernel, &listed))
            .collect(),
        renamed: renamed.collect(),
        changed: changed.collect(),
        unchanged: diff.unchanged,
        uncompared: diff.uncompared,
        code_bytes: sides(diff.code_bytes),
        disk_bytes: diff.disk_bytes.map(sides),
        failed_gates: tripped.iter().map(|(gate, _)| *gate).collect(),
    };
    json::write_answer(out, &answer)
}

/// A row for each processor, each kernel that came or went, and each fact that changed.
pub(crate) fn facts<'a>(shape: Shape, diff: &'a Diff) -> Listing<'a> {
    let fields = shape.columns_or(&[
        Field::File,
        Field::Kind,
        Field::Processor,
        Field::Target,
        Field::Name,
    ]);
    let row = |change: &'static str, kernel: Vec<Value<'a>>, fact: [Value<'a>; 3]| {
        [vec![change.into()], kernel, fact.into()].concat()
    };
    let nothing = || [Value::Null, Value::Null, Value::Null];
    let mut rows = Vec::new();
    for (change, processors) in [
        ("processor-removed", &diff.processors_removed),
        ("processor-added", &diff.processors_added),
    ] {
        rows.extend(processors.iter().map(|ProcessorChange { processor, .. }| {
            row(
                change,
                fields
                    .iter()
                    .map(|&field| (field == Field::Processor).then_some(processor).into())
                    .collect(),
                nothing(),
            )
        }));
    }
    for change in &diff.changes {
        let kernel = || {
            fields
                .iter()
                .map(|&field| change.kernel.get(field, shape.launch))
                .collect()
        };
        let (Some(old), Some(new)) = (&change.old, &change.new) else {
            rows.push(row(
                if change.new.is_some() {
                    "added"
                } else {
                    "removed"
                },
                kernel(),
                nothing(),
            ));
            continue;
        };
        if change.has(Impact::Renamed) {
            rows.push(row(
                "renamed",
                kernel(),
                ["name", old.name.stored(), new.name.stored()].map(Value::from),
            ));
        }
        let facts = change
            .differences()
            .map(|(field, old, new)| [field.name.into(), old.clone(), new.clone()]);
        rows.extend(facts.map(|fact| row("changed", kernel(), fact)));
    }
    let own = |keys: &[&str]| {
        keys.iter()
            .map(|key| Column::new(key, Unit::Text))
            .collect::<Vec<_>>()
    };
    let columns = [
        own(&["change"]),
        fields.iter().map(|&field| field.into()).collect(),
        own(&["fact", "old", "new"]),
    ];
    Listing::of_values("changes", columns.concat(), rows)
}
