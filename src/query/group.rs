//! Folding the copies of a kernel, or the kernels of a template, into one row.

use std::borrow::Cow;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::field::Unit;
use super::sort::Sort;
use super::{Context, Field, Tone, Value};
use crate::arch::natural_order;
use crate::arch::occupancy::Occupancy;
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
pub(crate) fn variants(copies: &[Row], context: &Context) -> Vec<Vec<Row>> {
    let mut sorted: Vec<_> = copies.iter().collect();

    sorted.sort_by(|a, b| {
        a.object
            .kind
            .cmp(&b.object.kind)
            .then_with(|| natural_order(a.object.target_name(), b.object.target_name()))
    });
    owned(group_by(sorted, |row| {
        let numbers = TELLING.map(|field| field.get(row, context).number());
        let limit = row
            .occupancy(context.launch_of(row))
            .map(|found| (found.max_waves, found.limited_by));
        (row.object.kind, row.object.config(), numbers, limit)
    }))
}

/// Whether one name stands for different kernels on the same target.
pub(crate) fn has_namesakes(copies: &[Row]) -> bool {
    if copies.len() < 2 {
        return false;
    }
    let mut seen = HashMap::default();
    for row in copies {
        let Some(kernel) = row.kernel() else { continue };
        let numbers = [
            kernel.registers,
            kernel.shared_bytes,
            kernel.stack_bytes,
            kernel.max_threads,
            kernel.param_bytes,
        ];
        let facts = (numbers, row.object.config());
        let first = seen
            .entry((row.object.target(), row.object.kind))
            .or_insert(facts);
        if *first != facts {
            return true;
        }
    }
    false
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
    context: &Context,
) -> Value<'a> {
    if field.adds_up() {
        let numbers = rows
            .into_iter()
            .filter_map(|row| field.get(row, context).number());
        let sum = numbers.reduce(u64::saturating_add);
        return if field.unit == Unit::Percent {
            sum.map_or(Value::Null, Value::Percent)
        } else {
            sum.into()
        };
    }
    let mut range: Option<(u64, u64)> = None;
    let mut worst: Option<Occupancy> = None;
    let mut texts: HashSet<Cow<str>> = HashSet::default();
    for row in rows {
        match field.get(row, context) {
            Value::Occupancy(found) => {
                if worst.is_none_or(|worst| found.percent() < worst.percent()) {
                    worst = Some(found);
                }
            }
            Value::Text(text) | Value::Judgement(text, _) => {
                texts.insert(text);
            }
            Value::List(items) => texts.extend(items),
            flag @ Value::Flag(_) => {
                texts.insert(flag.text().into_owned().into());
            }
            value => {
                if let Some(number) = value.number() {
                    let (least, most) = range.unwrap_or((number, number));
                    range = Some((least.min(number), most.max(number)));
                }
            }
        }
    }
    if let Some(worst) = worst {
        return Value::Occupancy(worst);
    }
    if let Some((least, most)) = range {
        return Value::Range(least, most);
    }
    if texts.is_empty() {
        return Value::Null;
    }
    let mut texts: Vec<_> = texts.into_iter().collect();
    if field.unit == Unit::Target {
        texts.sort_by(|a, b| natural_order(a, b));
    } else {
        texts.sort();
    }
    Value::List(texts)
}

/// The worst tone of a field that judges, such as `status`.
pub(crate) fn worst_tone(field: Field, rows: &[Row], context: &Context) -> Tone {
    let tones = rows
        .iter()
        .map(|row| field.get(row, context).tone(Tone::Plain));
    tones.max().unwrap_or_default()
}

/// What several rows are sorted by: the worst of them.
pub(crate) fn sort_key<'a>(
    field: Field,
    rows: impl IntoIterator<Item = &'a Row>,
    context: &Context,
) -> Value<'a> {
    let mut rows = rows.into_iter();
    if !field.unit.is_numeric() {
        return rows
            .next()
            .map_or(Value::Null, |row| field.get(row, context));
    }
    match summary(field, rows, context) {
        Value::Occupancy(worst) => worst.percent().into(),
        Value::Range(least, _) if field.less_is_worse() => least.into(),
        value => value,
    }
}

pub(crate) fn sort(groups: &mut Vec<Vec<Row>>, sort: Sort, context: &Context) {
    sort.apply(groups, |group| sort_key(sort.field, group, context));
}
