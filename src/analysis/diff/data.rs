//! A diff for programs.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{BuildKernel, Diff, Impact, ProcessorChange, Uncompared};
use crate::analysis::requirements::Requirements;
use crate::query::field::{Subject, Unit};
use crate::query::{Context, Field, Value};
use crate::report::{Column, Listing, Shape, json};

/// A JSON object whose keys keep their order.
struct Ordered<T>(Vec<(&'static str, T)>);

impl<T: Serialize> Serialize for Ordered<T> {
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
    kernel: Ordered<Value<'a>>,
    regressions: Vec<&'static str>,
    changes: Ordered<Sides<&'a Value<'static>>>,
}

#[derive(Serialize)]
struct DiffJson<'a> {
    processors_added: Vec<&'a str>,
    processors_removed: Vec<&'a str>,
    files_added: &'a [String],
    files_removed: &'a [String],
    added: Vec<Ordered<Value<'a>>>,
    removed: Vec<Ordered<Value<'a>>>,
    renamed: Vec<Renamed<'a>>,
    changed: Vec<Changed<'a>>,
    unchanged: usize,
    uncompared: Uncompared,
    code_bytes: Sides<u64>,
    disk_bytes: Option<Sides<u64>>,
    needs: Option<Sides<&'a Requirements>>,
    failed_gates: Vec<&'static str>,
}

pub(crate) fn write_json(
    shape: Shape,
    diff: &Diff,
    tripped: &[(&'static str, String)],
    out: &mut dyn Write,
) -> io::Result<()> {
    const IDENTITY: [Field; 6] = [
        Field::File,
        Field::Name,
        Field::Demangled,
        Field::Kind,
        Field::Processor,
        Field::Target,
    ];

    let listed: Vec<Field> = Field::listed(Subject::Kernels).collect();
    let listed = shape.columns_or(&listed);
    let mut answer = DiffJson {
        processors_added: names(&diff.processors_added),
        processors_removed: names(&diff.processors_removed),
        files_added: &diff.files_added,
        files_removed: &diff.files_removed,
        added: Vec::new(),
        removed: Vec::new(),
        renamed: Vec::new(),
        changed: Vec::new(),
        unchanged: diff.unchanged,
        uncompared: diff.uncompared,
        code_bytes: diff.code_bytes.into(),
        disk_bytes: diff.disk_bytes.map(Sides::from),
        needs: diff.needs.as_ref().map(|needs| needs.each_ref().into()),
        failed_gates: tripped.iter().map(|(gate, _)| *gate).collect(),
    };
    for change in &diff.changes {
        let kernel = &*change.kernel;
        if change.has(Impact::Added) {
            answer.added.push(item(kernel, listed, shape.context));
        }
        if change.has(Impact::Removed) {
            answer.removed.push(item(kernel, listed, shape.context));
        }
        if change.has(Impact::Renamed)
            && let Some(old) = &change.old
        {
            let names = Sides {
                old: old.name.stored(),
                new: kernel.name.stored(),
            };
            answer.renamed.push(Renamed {
                names,
                processor: kernel.processor_name(),
                file: &kernel.file,
            });
        }
        if !change.changed.is_empty() {
            let regressions = change
                .impacts
                .iter()
                .filter(|impact| impact.is_regression());
            let changes = change
                .differences()
                .map(|(field, old, new)| (field.name, Sides { old, new }));
            answer.changed.push(Changed {
                kernel: item(kernel, &IDENTITY, shape.context),
                regressions: regressions.map(|impact| impact.name()).collect(),
                changes: Ordered(changes.collect()),
            });
        }
    }
    json::write_answer(out, &answer)
}

impl<T> From<[T; 2]> for Sides<T> {
    fn from([old, new]: [T; 2]) -> Self {
        Self { old, new }
    }
}

fn names(changes: &[ProcessorChange]) -> Vec<&str> {
    let mut names: Vec<&str> = changes
        .iter()
        .map(|change| change.processor.as_str())
        .collect();
    names.dedup();
    names
}

fn item<'a>(kernel: &'a BuildKernel, fields: &[Field], context: &Context) -> Ordered<Value<'a>> {
    Ordered(
        fields
            .iter()
            .map(|&field| (field.name, kernel.get(field, context)))
            .collect(),
    )
}

/// A row for each processor, each kernel that came or went, and each fact that changed.
pub(crate) fn facts<'a>(shape: Shape, diff: &'a Diff) -> Listing<'a> {
    const NO_FACT: [Value; 3] = [Value::Null, Value::Null, Value::Null];

    let fields = shape.columns_or(&[
        Field::File,
        Field::Kind,
        Field::Processor,
        Field::Target,
        Field::Name,
    ]);
    let mut rows = Vec::new();
    for (change, processors) in [
        ("processor-removed", &diff.processors_removed),
        ("processor-added", &diff.processors_added),
    ] {
        for processor in names(processors) {
            let cells: Vec<Value> = fields
                .iter()
                .map(|&field| (field == Field::Processor).then_some(processor).into())
                .collect();
            rows.push(fact_row(change, &cells, NO_FACT));
        }
    }
    for change in &diff.changes {
        let cells: Vec<Value> = fields
            .iter()
            .map(|&field| change.kernel.get(field, shape.context))
            .collect();
        match (&change.old, &change.new) {
            (None, _) => rows.push(fact_row("added", &cells, NO_FACT)),
            (_, None) => rows.push(fact_row("removed", &cells, NO_FACT)),
            (Some(old), Some(new)) if change.has(Impact::Renamed) => {
                let fact = ["name", old.name.stored(), new.name.stored()].map(Value::from);
                rows.push(fact_row("renamed", &cells, fact));
            }
            _ => {}
        }
        for (field, old, new) in change.differences() {
            rows.push(fact_row(
                "changed",
                &cells,
                [field.name.into(), old.clone(), new.clone()],
            ));
        }
    }
    let mut columns = vec![Column::new("change", Unit::Text)];
    columns.extend(fields.iter().copied().map(Column::from));
    columns.extend(["fact", "old", "new"].map(|key| Column::new(key, Unit::Text)));
    Listing::of_values("changes", columns, rows)
}

fn fact_row<'a>(
    change: &'static str,
    kernel: &[Value<'a>],
    fact: [Value<'a>; 3],
) -> Vec<Value<'a>> {
    [&[change.into()], kernel, &fact].concat()
}
