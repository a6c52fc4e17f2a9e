//! The verdicts as rows.

use super::{ContainerVerdict, FileVerdict, GpuVerdicts};
use crate::arch::gpu::Gpu;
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

pub(crate) fn each_file(verdicts: &[GpuVerdicts]) -> impl Iterator<Item = (&Gpu, &FileVerdict)> {
    verdicts
        .iter()
        .flat_map(|gpu| gpu.files.iter().map(|file| (&gpu.gpu, file)))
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
    let rows = each_file(verdicts).map(|(gpu, file)| {
        vec![
            (&gpu.name).into(),
            gpu.target.as_str().into(),
            (&file.file.label).into(),
            file.verdict.name().into(),
            file.ptx_version.as_ref().into(),
            file.is_split_by_gpu.into(),
            (&file.reason).into(),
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
    let word = Unit::Choice(&[]);
    let head = [
        ("gpu", word),
        ("verdict", word),
        ("file", Unit::Text),
        ("container", word),
        ("object", word),
    ];
    let tail = [
        ("nearest", word),
        ("ptx_version", word),
        ("missing_kernels", Unit::Count),
        ("reason", Unit::Text),
    ];
    let is_new = |field: &Field| head.iter().chain(&tail).all(|(key, _)| *key != field.name);
    let fields: Vec<_> = shape.columns.iter().copied().filter(is_new).collect();
    let row = |gpu: &'a Gpu, judged: &'a ContainerVerdict| {
        let loaded = judged.object.as_ref().map(Row::of_object);
        let head = [
            (&gpu.name).into(),
            judged.verdict.name().into(),
            (&judged.container.file.label).into(),
            judged.container.label.as_ref().into(),
            judged.object.as_ref().map(|object| &object.id).into(),
        ];
        let facts = fields.iter().map(|field| {
            loaded
                .as_ref()
                .map(|row| field.get(row, shape.launch).into_owned())
                .into()
        });
        let tail = [
            judged
                .nearest
                .as_ref()
                .and_then(|object| Some(object.target()?.as_str()))
                .into(),
            judged.ptx_version.as_ref().into(),
            judged
                .missing
                .as_ref()
                .map(|rows| missing(rows, shape.format))
                .into(),
            (&judged.reason).into(),
        ];
        head.into_iter().chain(facts).chain(tail).collect()
    };
    let rows = each_file(verdicts)
        .flat_map(|(gpu, file)| file.containers.iter().map(move |judged| (gpu, judged)));
    let columns = [
        Column::several(&head),
        fields.iter().map(|&field| field.into()).collect(),
        Column::several(&tail),
    ];
    Listing::of_values(
        "containers",
        columns.concat(),
        rows.map(|(gpu, judged)| row(gpu, judged)).collect(),
    )
}
