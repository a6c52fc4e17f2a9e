//! Two kernels side by side: their facts, and their mix of instructions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::inventory::Row;
use crate::isa::{Analysis, Class};
use crate::query::{Context, Field, Value};

const FACTS: [Field; 11] = [
    Field::Registers,
    Field::AccumulatorRegisters,
    Field::ScalarRegisters,
    Field::Spills,
    Field::StackBytes,
    Field::SharedBytes,
    Field::DynamicSharedBytes,
    Field::Occupancy,
    Field::LimitedBy,
    Field::MaxThreads,
    Field::CodeBytes,
];
/// Of those whose counts differ the most.
const MOST_MNEMONICS: usize = 10;

/// Those that say something of either side.
pub(crate) fn facts<'a>(sides: &'a [Row; 2], context: &Context) -> Vec<(Field, [Value<'a>; 2])> {
    let mut facts = Vec::new();
    for field in FACTS {
        let values = sides.each_ref().map(|row| field.get(row, context));
        if values
            .iter()
            .any(|value| !matches!(value, Value::Null | Value::Number(0)))
        {
            facts.push((field, values));
        }
    }
    facts
}

/// What each side has of something, where either has any.
pub(crate) fn counts(codes: [&Analysis; 2]) -> Vec<(&str, [usize; 2])> {
    let mut counts = vec![("instructions", codes.map(|code| code.listing.decoded()))];
    for (class, name) in Class::COUNTED {
        counts.push((name, codes.map(|code| code.listing.count(class))));
    }
    counts.push(("loops", codes.map(|code| code.loops.all.len())));
    counts.push((
        "spill instr. in loops",
        codes.map(|code| code.loops.spills()),
    ));
    if let [Some((_, left)), Some((_, right))] = codes.map(Analysis::peak) {
        counts.push(("peak live", [left.total.into(), right.total.into()]));
    }
    counts.retain(|(_, each)| *each != [0, 0]);
    counts.extend(differing_mnemonics(codes));
    counts
}

fn differing_mnemonics(codes: [&Analysis; 2]) -> Vec<(&str, [usize; 2])> {
    let mut mnemonics: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (side, code) in codes.into_iter().enumerate() {
        for instruction in &code.listing.instructions {
            mnemonics.entry(&instruction.mnemonic).or_default()[side] += 1;
        }
    }
    let mut differing: Vec<_> = mnemonics
        .into_iter()
        .filter(|(_, [left, right])| left != right)
        .collect();
    differing.sort_by_key(|(_, [left, right])| Reverse(left.abs_diff(*right)));
    differing.truncate(MOST_MNEMONICS);
    differing
}
