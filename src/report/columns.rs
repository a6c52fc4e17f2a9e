//! Listings of objects, kernels and folded kernels, and the columns that each has by default.

use Worth::{Always, IfItVaries, IfNamesRepeat, IfUsed};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Column, Format, Listing};
use crate::inventory::Row;
use crate::name::{Name, short};
use crate::query::field::{Subject, Unit};
use crate::query::{Context, Field, Value, group};

/// When a default column is worth its room.
#[derive(Clone, Copy)]
enum Worth {
    Always,
    IfItVaries,
    /// When some row has a value other than 0.
    IfUsed,
    /// When nothing else tells two rows apart.
    IfNamesRepeat,
}

const OBJECT_COLUMNS: &[(Field, Worth)] = &[
    (Field::Id, Always),
    (Field::File, IfItVaries),
    (Field::Target, Always),
    (Field::Kind, Always),
    (Field::Status, Always),
    (Field::Kernels, Always),
    (Field::Size, Always),
    (Field::Role, IfItVaries),
    (Field::Compression, Always),
    (Field::CodeObjectVersion, IfUsed),
    (Field::PtxVersion, IfUsed),
    (Field::FormatVersion, IfUsed),
    (Field::MinOs, IfUsed),
];

/// A narrow terminal loses them from the right, but never the name.
const KERNEL_COLUMNS: &[(Field, Worth)] = &[
    (Field::File, IfItVaries),
    (Field::Target, Always),
    (Field::Kind, IfItVaries),
    (Field::Role, IfItVaries),
    (Field::Object, IfNamesRepeat),
    (Field::Registers, IfUsed),
    (Field::Spills, IfUsed),
    (Field::SharedBytes, IfUsed),
    (Field::DynamicSharedBytes, IfUsed),
    (Field::Tile, IfUsed),
    (Field::Config, IfUsed),
    (Field::Occupancy, IfUsed),
    (Field::StackBytes, IfUsed),
    (Field::CodeBytes, IfUsed),
    (Field::ScalarRegisters, IfUsed),
    (Field::MaxThreads, IfUsed),
    (Field::Demangled, Always),
];

/// The fields that [`defaults`] chooses among.
pub(crate) fn candidates(subject: Subject, format: Format) -> Vec<Field> {
    if format.is_for_programs() {
        return Field::listed(subject).collect();
    }
    usual(subject).iter().map(|&(field, _)| field).collect()
}

fn usual(subject: Subject) -> &'static [(Field, Worth)] {
    match subject {
        Subject::Objects => OBJECT_COLUMNS,
        Subject::Kernels => KERNEL_COLUMNS,
    }
}

pub(crate) fn is_used(field: Field, rows: &[Row], context: &Context) -> bool {
    rows.iter()
        .any(|row| !matches!(field.get(row, context), Value::Null | Value::Number(0)))
}

/// Every field for programs; for people, those that say something about these rows.
pub(crate) fn defaults(
    subject: Subject,
    format: Format,
    rows: &[Row],
    context: &Context,
) -> Vec<Field> {
    let timed = if context.timings.get().is_some() {
        &Field::OF_PROFILE[..]
    } else {
        &[]
    };
    if format.is_for_programs() {
        return Field::listed(subject)
            .chain(timed.iter().copied())
            .collect();
    }
    let worthwhile = usual(subject)
        .par_iter()
        .copied()
        .filter(|&(field, worth)| match worth {
            Always => true,
            IfUsed => is_used(field, rows, context),
            IfNamesRepeat => {
                let mut seen = HashSet::default();
                !rows.iter().all(|row @ Row { object, .. }| {
                    seen.insert((
                        row.name(),
                        object.target(),
                        object.kind,
                        object.role(),
                        object.file().id,
                    ))
                })
            }
            IfItVaries => {
                let mut values = rows.iter().map(|row| field.get(row, context));
                values
                    .next()
                    .is_some_and(|first| values.any(|value| value != first))
            }
        });
    let worthwhile: Vec<Field> = worthwhile.map(|(field, _)| field).collect();
    [timed, &worthwhile].concat()
}

/// The short name of each kernel among `rows`.
fn labels<'a>(rows: impl Iterator<Item = &'a Row>) -> HashMap<&'a Name, String> {
    let mut seen = HashSet::default();
    let names: Vec<_> = rows
        .filter_map(Row::name)
        .filter(|name| seen.insert(*name))
        .collect();
    names.iter().copied().zip(short::labels(&names)).collect()
}

/// A row for each object or kernel. `shorten` is for a terminal: names keep only what tells them apart.
pub(crate) fn of_rows<'a>(
    subject: Subject,
    rows: &'a [Row],
    fields: Vec<Field>,
    context: &'a Context,
    shorten: bool,
) -> Listing<'a> {
    let labels = labels(rows.iter().take(if shorten { rows.len() } else { 0 }));
    Listing {
        key: if subject == Subject::Objects {
            "objects"
        } else {
            "kernels"
        },
        columns: fields.iter().map(|&field| field.into()).collect(),
        len: rows.len(),
        cell: Box::new(move |row, column| match fields[column] {
            field if shorten && field == Field::Demangled => rows[row]
                .name()
                .and_then(|name| labels.get(name))
                .cloned()
                .into(),
            field => field.get(&rows[row], context),
        }),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Grouping {
    /// One row per name, over all processors
    Kernel,
    /// One row per template
    Template,
}

/// The default fields of a folded listing, from those of the plain one.
pub(crate) fn folded(mut fields: Vec<Field>, grouping: Grouping, format: Format) -> Vec<Field> {
    fields.retain(|field| match field {
        Field::Params => false,
        Field::File | Field::Processor | Field::Kind => format.is_for_programs(),
        _ => field.unit.is_numeric() || (field.is_name() && grouping == Grouping::Kernel),
    });
    if grouping == Grouping::Template {
        fields.push(Field::Template);
    }
    fields
}

/// A row for each group, which begins with how many kernels and copies it stands for.
pub(crate) fn of_groups<'a>(
    groups: &'a [Vec<Row>],
    grouping: Grouping,
    fields: Vec<Field>,
    context: &'a Context,
    shorten: bool,
) -> Listing<'a> {
    let labels = if shorten {
        group_labels(groups, grouping)
    } else {
        Vec::new()
    };
    let mut columns = vec![Column::new("copies", Unit::Count)];
    if grouping == Grouping::Template {
        columns.insert(0, Column::new("kernels", Unit::Count));
    }
    let counts = columns.len();
    columns.extend(fields.iter().copied().map(Column::from));
    Listing {
        key: "kernels",
        columns,
        len: groups.len(),
        cell: Box::new(move |row, column| {
            let rows = &groups[row];
            if column + 1 == counts {
                return rows.len().into();
            }
            if column < counts {
                return group::distinct_names(rows).into();
            }
            let field = fields[column - counts];
            match (field, grouping) {
                (Field::Demangled, Grouping::Kernel) | (Field::Template, Grouping::Template)
                    if shorten =>
                {
                    labels.get(row).cloned().into()
                }
                (Field::Name | Field::Demangled, Grouping::Kernel) | (Field::Template, _) => {
                    field.get(&rows[0], context)
                }
                _ => group::summary(field, rows, context),
            }
        }),
    }
}

fn group_labels(groups: &[Vec<Row>], grouping: Grouping) -> Vec<String> {
    let names: Vec<&Name> = groups
        .iter()
        .filter_map(|group| group.first()?.name())
        .collect();
    match grouping {
        Grouping::Kernel => short::labels(&names),
        Grouping::Template => {
            let templates: Vec<&str> = names.into_iter().map(Name::template).collect();
            short::templates(&templates)
                .into_iter()
                .map(str::to_owned)
                .collect()
        }
    }
}
