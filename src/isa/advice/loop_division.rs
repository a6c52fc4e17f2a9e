//! A loop divides by a number that does not change in it.

use super::{Hit, Subject};
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::operation::{Kind, Operand, Operation};

/// From the seed to a first estimate of the reciprocal, and from that to its error.
const STEPS_TO_ESTIMATE: usize = 4;
const STEPS_TO_ERROR: usize = 2;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let is_seed = |index: usize| code.operation(index).kind == Kind::ReciprocalSeed;
    if code.loops.all.is_empty()
        || !subject
            .named(|name| name.ends_with("I2F") || name.starts_with("v_rcp_iflag"))
            .any(is_seed)
    {
        return Vec::new();
    }
    let mut hits = Vec::new();
    for index in subject.named(|name| name == "IMAD" || name.starts_with("v_mul_hi_u32")) {
        let Some(id) = code.loops.innermost(index) else {
            continue;
        };
        let operation = code.operation(index);
        if operation.kind != Kind::MultiplyHigh {
            continue;
        }
        let Some(flow) = subject.flow() else { break };
        let [a, b, _] = operation.sources;
        let divides = |value, reciprocal| {
            changes_in(flow, id, index, value)
                && !changes_in(flow, id, index, reciprocal)
                && is_reciprocal(flow, index, reciprocal)
        };
        if divides(a, b) || divides(b, a) {
            hits.push((index, 1));
        }
    }
    hits
}

fn changes_in(flow: &DataFlow, id: usize, index: usize, word: Operand) -> bool {
    let origins = flow.origins(index, word);
    origins.iter().any(|origin| matches!(origin, Origin::Written(at, _) if flow.code.loops.around(*at).any(|other| other == id)))
}

/// A quotient comes from the seed too. A reciprocal is the refining step's result, or on AMD a sum with it.
fn is_reciprocal(flow: &DataFlow, index: usize, word: Operand) -> bool {
    writers(flow, index, word).any(|(at, operation)| {
        if operation.kind == Kind::MultiplyHigh {
            return refines_seed(flow, at, &operation);
        }
        let mut parts = operation
            .sources
            .into_iter()
            .flat_map(|source| writers(flow, at, source));
        parts.any(|(at, part)| refines_seed(flow, at, &part))
    })
}

/// Newton's step multiplies an estimate by that estimate's own error.
fn refines_seed(flow: &DataFlow, index: usize, operation: &Operation) -> bool {
    if operation.kind != Kind::MultiplyHigh {
        return false;
    }
    let refines = |estimate, error| {
        let estimates = flow.origins(index, estimate);
        comes_from_seed(flow, index, estimate)
            && flow.may_come_from(index, error, STEPS_TO_ERROR, |origin| {
                estimates.contains(&origin)
            })
    };
    let [a, b, _] = operation.sources;
    refines(a, b) || refines(b, a)
}

fn comes_from_seed(flow: &DataFlow, index: usize, word: Operand) -> bool {
    flow.may_come_from(index, word, STEPS_TO_ESTIMATE, |origin| match origin {
        Origin::Written(at, register) => flow
            .writer(at, register)
            .is_some_and(|(operation, _)| operation.kind == Kind::ReciprocalSeed),
        _ => false,
    })
}

fn writers(
    flow: &DataFlow,
    index: usize,
    word: Operand,
) -> impl Iterator<Item = (usize, Operation)> {
    let origins = flow.origins(index, word).into_iter();
    origins.filter_map(|origin| match origin {
        Origin::Written(at, register) => Some((at, flow.writer(at, register)?.0)),
        _ => None,
    })
}
