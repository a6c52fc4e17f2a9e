//! Shared memory is reached through a generic address.

use super::{Hit, Subject};
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::operation::{Kind, Operand, Space, Step};

const DEEPEST: usize = 12;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let mut accesses = Vec::new();
    for index in subject.named(|name| {
        matches!(name, "LD" | "ST")
            || name.starts_with("flat_load")
            || name.starts_with("flat_store")
    }) {
        let Some(flow) = subject.flow() else { break };
        if let Some(memory) = subject.code.operation(index).memory()
            && memory.space == Space::Generic
            && [memory.base, memory.extra].iter().any(|part| {
                part.registers().len() == 2 && is_window(flow, index, part.word(1), &mut Vec::new())
            })
        {
            accesses.push(index);
        }
    }
    accesses
        .iter()
        .map(|&index| (index, accesses.len()))
        .collect()
}

/// Whether an address's high word comes from the shared window on every way. `path` has what is being looked at.
fn is_window(flow: &DataFlow, index: usize, word: Operand, path: &mut Vec<Origin>) -> bool {
    if path.len() > DEEPEST {
        return false;
    }
    let mut origins = flow.origins(index, word);
    // A pointer that a loop advances is what it was before the loop.
    let is_advanced = origins.iter().any(|origin| path.contains(origin));
    origins.retain(|origin| !path.contains(origin));
    if origins.is_empty() {
        return is_advanced;
    }
    origins.into_iter().all(|origin| {
        let Origin::Written(at, register) = origin else {
            return origin == Origin::Value(Operand::SharedWindow);
        };
        let Some((operation, part)) = flow.writer(at, register) else {
            return false;
        };
        let [a, b, c] = operation.sources;
        path.push(origin);
        let mut is = |source: Operand| is_window(flow, at, source.word(part), path);
        let found = match operation.kind {
            Kind::Carry => is(a) || is(b) || is(c),
            Kind::Integer(Step::Add, Step::Add) if part == 1 => is(a) || is(b) || is(c),
            Kind::Integer(Step::ShiftLeft, Step::Add) if part == 1 => {
                is(c) || (b == Operand::Constant(0) && is(a))
            }
            Kind::Integer(Step::Multiply, Step::Add) if part == 1 => is(c),
            // A null pointer stays null.
            Kind::Select => {
                [a, b]
                    .into_iter()
                    .all(|source| source == Operand::Constant(0) || is(source))
                    && a != b
            }
            _ => false,
        };
        path.pop();
        found
    })
}
