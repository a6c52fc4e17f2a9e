//! A compare-and-swap loop does what one atomic addition would.

use super::{Hit, Subject};
use crate::isa::Class;
use crate::isa::code::Words;
use crate::isa::data_flow::Origin;
use crate::isa::operation::{Kind, Operand, Space};

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let atomics = subject.of_class(Class::Memory).filter(|&index| {
        subject.code.instructions[index].traits.is_atomic && subject.is_in_loop(index)
    });
    atomics
        .filter(|&index| adds(subject, index) == Some(true))
        .map(|index| (index, 1))
        .collect()
}

fn adds(subject: &Subject, index: usize) -> Option<bool> {
    let operation = subject.code.operation(index);
    let Kind::CompareSwap(memory) = operation.kind else {
        return None;
    };
    let addition = match (&subject.code.words, memory.bytes) {
        (Words::Nvidia(..), 8) => Kind::DoubleAdd,
        (Words::Nvidia(..), 4) => Kind::FloatAdd,
        (Words::Amd(words), 4)
            if memory.space != Space::Buffer && words.adds_floats_atomically(memory.space) =>
        {
            Kind::FloatAdd
        }
        _ => return None,
    };
    let flow = subject.flow()?;
    let own_result = Origin::Written(index, operation.result.registers().next()?);
    let is_last_result =
        |at: usize, operand: Operand| flow.origins(at, operand.word(0)).contains(&own_result);
    let [compared, new, _] = operation.sources;
    let (at, sum) = flow.sole_writer(index, new.word(0))?;
    let mut addends = sum.sources.into_iter().zip(sum.negated);
    Some(
        sum.kind == addition
            && is_last_result(index, compared)
            && addends.any(|(source, is_negated)| !is_negated && is_last_result(at, source)),
    )
}
