//! Folding the copies of a kernel, or the kernels of a template, into one row.

use std::borrow::Cow;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::field::Unit;
use super::sort::Sort;
use super::{Field, Value};
use crate::arch::natural_order;
use crate::arch::occupancy::{Launch, Occupancy};
use crate::inventory::Row;

/// The facts that make two copies of a kernel differ for a reader.
const TELLING: [Field; 9] = [
    Field::Registers,
    Field::ScalarRegisters,
    Field::AccumulatorRegisters,
    Field::Spills,
    Field::SharedBytes,
    Field::StackBytes,
    Field::MaxThreads,
    Field::ParamBytes,
    Field::Occupancy,
];

/// Groups items with equal keys, in the order of their first appearance.
pub(crate) fn group_by<'a, T: 'a, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let mut places = HashMap::default();
    let mut groups = Vec::<Vec<_>>::new();
    for item in items {
        let place = *places.entry(key(item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(item);
    }
    groups
}

fn owned(groups: Vec<Vec<&Row>>) -> Vec<Vec<Row>> {
    groups
        .into_iter()
        .map(|group| group.into_iter().cloned().collect())
        .collect()
}

pub(crate) fn by_kernel(rows: &[Row]) -> Vec<Vec<Row>> {
    owned(group_by(rows, Row::name))
}

pub(crate) fn by_template(rows: &[Row]) -> Vec<Vec<Row>> {
    owned(group_by(rows, |row| row.name().map(|name| name.template())))
}

/// The copies of one kernel with equal ones merged, in the natural order of their targets.
pub(crate) fn variants(copies: &[Row], launch: Launch) -> Vec<Vec<Row>> {
    let mut sorted: Vec<_> = copies.iter().collect();

    sorted.sort_by(|a, b| {
        a.object
            .kind
            .cmp(&b.object.kind)
            .then_with(|| natural_order(a.object.target_name(), b.object.target_name()))
    });
    let facts = |row: &Row| {
        (
            TELLING.map(|field| field.get(row, launch).number()),
            row.occupancy(launch)
                .map(|found| (found.max_waves, found.limited_by)),
        )
    };
    owned(group_by(sorted, |row| {
        (row.object.kind, row.object.file().config(), facts(row))
    }))
}

/// Whether one name stands for different kernels on the same target.
pub(crate) fn has_namesakes(copies: &[Row]) -> bool {
    let mut seen = HashMap::default();
    copies.len() > 1
        && copies.iter().any(|row| {
            let facts = row.kernel().map(|kernel| {
                (
                    kernel.registers,
                    kernel.shared_bytes,
                    kernel.stack_bytes,
                    kernel.max_threads,
                    kernel.param_bytes,
                    row.object.file().config(),
                )
            });
            *seen
                .entry((row.object.target(), row.object.kind))
                .or_insert(facts)
                != facts
        })
}

pub(crate) fn distinct_names<'a>(rows: impl IntoIterator<Item = &'a Row>) -> usize {
    rows.into_iter()
        .filter_map(Row::name)
        .collect::<HashSet<_>>()
        .len()
}

/// One value for several rows: the range of numbers, the worst occupancy, or the distinct texts.
pub(crate) fn summary<'a>(
    field: Field,
    rows: impl IntoIterator<Item = &'a Row>,
    launch: Launch,
) -> Value<'a> {
    let mut range = None::<(u64, u64)>;
    let mut worst = None::<Occupancy>;
    let mut texts = HashSet::<Cow<str>>::default();
    for row in rows {
        match field.get(row, launch) {
            Value::Occupancy(found) => {
                worst = worst
                    .into_iter()
                    .chain([found])
                    .min_by_key(|found| found.percent())
            }
            Value::Text(text) => drop(texts.insert(text)),
            Value::List(items) => texts.extend(items),
            flag @ Value::Flag(_) => drop(texts.insert(flag.text().into_owned().into())),
            value => {
                let widened = value.number().map(|number| {
                    range.map_or((number, number), |(least, most)| {
                        (least.min(number), most.max(number))
                    })
                });
                range = widened.or(range);
            }
        }
    }
    let mut texts: Vec<_> = texts.into_iter().collect();
    texts.sort_by(|a, b| {
        if field.unit == Unit::Target {
            natural_order(a, b)
        } else {
            a.cmp(b)
        }
    });
    match (worst, range) {
        (Some(worst), _) => Value::Occupancy(worst),
        (_, Some((least, most))) => Value::Range(least, most),
        _ if texts.is_empty() => Value::Null,
        _ => Value::List(texts),
    }
}

/// What several rows are sorted by: the worst of them.
pub(crate) fn sort_key<'a>(
    field: Field,
    rows: impl IntoIterator<Item = &'a Row>,
    launch: Launch,
) -> Value<'a> {
    let mut rows = rows.into_iter();
    if !field.unit.is_numeric() {
        return rows
            .next()
            .map_or(Value::Null, |row| field.get(row, launch));
    }
    match summary(field, rows, launch) {
        Value::Occupancy(worst) => worst.percent().into(),
        Value::Range(least, _) if field.less_is_worse() => least.into(),
        value => value,
    }
}

pub(crate) fn sort(groups: &mut Vec<Vec<Row>>, sort: Sort, launch: Launch) {
    sort.apply(groups, |group| sort_key(sort.field, group, launch));
}
