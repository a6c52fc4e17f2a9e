//! The verdicts as rows.

use super::{ContainerVerdict, FileVerdict, GpuVerdicts, each_file};
use crate::arch::Target;
use crate::inventory::Row;
use crate::query::field::Unit;
use crate::query::{Field, Value};
use crate::report::{Column, Format, Listing, Shape};

pub(crate) const SORTED_BY: [Field; 3] = [Field::File, Field::Kernels, Field::Size];

pub(crate) fn sort_key<'a>(file: &'a FileVerdict, field: Field) -> Value<'a> {
    match field {
        Field::File => (&file.file.label).into(),
        Field::Kernels => file.kernels.into(),
        Field::Size => file.file.size.into(),
        _ => Value::Null,
    }
}

/// Programs get the names, and people their number.
fn missing<'a>(rows: &'a [Row], format: Format) -> Value<'a> {
    match format {
        Format::Json | Format::Jsonl => rows
            .iter()
            .filter_map(|row| Some(row.name()?.stored()))
            .collect::<Vec<_>>()
            .into(),
        _ => rows.len().into(),
    }
}

pub(crate) fn files<'a>(shape: Shape, verdicts: &'a [GpuVerdicts]) -> Listing<'a> {
    let columns = [
        ("gpu", Unit::Text),
        ("gpu_target", Unit::Target),
        ("file", Unit::Text),
        ("verdict", Unit::Choice(&[])),
        ("ptx_version", Unit::Text),
        ("split_by_gpu", Unit::Flag),
        ("reason", Unit::Text),
        ("kernels", Unit::Count),
        ("missing_kernels", Unit::Count),
        ("package", Unit::Text),
        ("package_version", Unit::Text),
        ("needs_driver", Unit::Count),
    ];
    let rows = each_file(verdicts).map(|file| {
        vec![
            (&file.gpu.name).into(),
            file.gpu.target.as_str().into(),
            (&file.file.label).into(),
            file.verdict.into(),
            file.ptx_version().into(),
            file.is_split_by_gpu.into(),
            file.reason().into(),
            file.kernels.into(),
            missing(&file.missing, shape.format),
            file.file
                .package
                .as_ref()
                .map(|package| &package.name)
                .into(),
            file.file.version().into(),
            file.needs_driver().branch().into(),
        ]
    });
    Listing::of_values("files", Column::several(&columns), rows.collect())
}

/// `--columns` adds facts of the object that loads.
pub(crate) fn containers<'a>(shape: Shape, verdicts: &'a [GpuVerdicts]) -> Listing<'a> {
    let head = Column::several(&[
        ("gpu", Unit::WORD),
        ("verdict", Unit::WORD),
        ("file", Unit::Text),
        ("container", Unit::WORD),
        ("object", Unit::WORD),
    ]);
    let tail = Column::several(&[
        ("nearest", Unit::WORD),
        ("ptx_version", Unit::WORD),
        ("missing_kernels", Unit::Count),
        ("reason", Unit::Text),
    ]);
    let mut fields = shape.columns.to_vec();
    fields.retain(|field| {
        head.iter()
            .chain(&tail)
            .all(|column| column.key != field.name)
    });
    let mut rows = Vec::new();
    for file in each_file(verdicts) {
        for ContainerVerdict {
            container,
            outcome,
            missing: lacking,
        } in &file.containers
        {
            let mut cells: Vec<Value> = vec![
                (&file.gpu.name).into(),
                outcome.verdict().into(),
                (&container.file.label).into(),
                container.label.as_ref().into(),
                outcome.object().map(|object| &object.label).into(),
            ];
            let loaded = outcome.object().map(Row::of_object);
            for field in &fields {
                cells.push(
                    loaded
                        .as_ref()
                        .map(|row| field.get(row, shape.context).into_owned())
                        .into(),
                );
            }
            cells.extend([
                outcome
                    .nearest()
                    .and_then(|object| object.target())
                    .map(Target::as_str)
                    .into(),
                outcome.ptx_version().into(),
                lacking
                    .as_ref()
                    .map(|rows| missing(rows, shape.format))
                    .into(),
                outcome.reason(&file.gpu).into(),
            ]);
            rows.push(cells);
        }
    }
    let columns = [head, fields.into_iter().map(Column::from).collect(), tail];
    Listing::of_values("containers", columns.concat(), rows)
}
