//! A loop divides by a number that does not change in it.

use super::{Hit, Subject};
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::operation::{Kind, Operand};

/// From the seed to the finished reciprocal.
const MOST_STEPS: usize = 5;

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

fn is_reciprocal(flow: &DataFlow, index: usize, word: Operand) -> bool {
    flow.may_come_from(index, word, MOST_STEPS, |origin| match origin {
        Origin::Written(at, register) => flow
            .writer(at, register)
            .is_some_and(|(operation, _)| operation.kind == Kind::ReciprocalSeed),
        _ => false,
    })
}
