//! A loop indexes an array on the stack.

use super::{Hit, Subject};
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::live::SCALARS;
use crate::isa::operation::{Kind, Operand};
use crate::isa::{Class, Flow};

/// 2/π, with which `sinf` and `cosf` reduce their argument. For a large one they index a table on the stack.
const TWO_OVER_PI: u32 = 0x3f22_f983;
const STACK_POINTER: u32 = 1;
const DEEPEST: usize = 8;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let mut accesses: Vec<usize> = subject
        .of_class(Class::Scratch)
        .filter(|&index| subject.is_in_loop(index) && !code.instructions[index].is_spill)
        .collect();
    if accesses.is_empty()
        || (0..code.own_end).any(|index| {
            code.word(index)
                .is_some_and(|word| (word >> 32) as u32 == TWO_OVER_PI)
        })
    {
        return Vec::new();
    }
    let Some(flow) = subject.flow() else {
        return Vec::new();
    };
    let can_finish = blocks_that_can_finish(subject);
    accesses.retain(|&index| {
        let Some(memory) = code.operation(index).memory() else {
            return false;
        };
        let parts = [memory.base.word(0), memory.extra.word(0)];
        // libcu++'s atomics have a local branch for any pointer.
        let is_on_stack = code.word(index).is_none()
            || parts.iter().any(|&part| {
                part.registers().contains(&STACK_POINTER)
                    || flow.may_come_from(index, part, DEEPEST, |origin| {
                        is_stack_pointer(flow, origin)
                    })
            });
        can_finish[code.graph.block_of(index)]
            && is_on_stack
            && parts
                .iter()
                .any(|&part| varies(flow, index, part, &mut Vec::new()))
    });
    accesses
        .iter()
        .map(|&index| (index, accesses.len()))
        .collect()
}

fn is_stack_pointer(flow: &DataFlow, origin: Origin) -> bool {
    matches!(origin, Origin::Written(_, STACK_POINTER)) && flow.code.word(0).is_some()
}

/// Whether it is proved to be more than the stack pointer plus constants. `path` has what is being looked at.
fn varies(flow: &DataFlow, index: usize, word: Operand, path: &mut Vec<Origin>) -> bool {
    if path.len() > DEEPEST {
        return false;
    }
    flow.origins(index, word)
        .into_iter()
        .any(|origin| match origin {
            Origin::Value(value) => {
                matches!(value, Operand::Lane | Operand::ThreadX | Operand::ThreadY)
            }
            Origin::Entry(register) => register < SCALARS && flow.code.word(0).is_none(),
            _ if is_stack_pointer(flow, origin) => false,
            // It changes in a loop.
            _ if path.contains(&origin) => true,
            Origin::Written(at, register) => match flow.writer(at, register) {
                // An address may have been spilled.
                Some((operation, _)) if operation.memory().is_some() => {
                    flow.code.instructions[at].class != Class::Scratch
                }
                Some((operation, _))
                    if matches!(
                        operation.kind,
                        Kind::Integer(..) | Kind::Select | Kind::Other
                    ) =>
                {
                    path.push(origin);
                    let found = operation
                        .sources
                        .into_iter()
                        .any(|source| varies(flow, at, source.word(0), path));
                    path.pop();
                    found
                }
                _ => false,
            },
        })
}

/// The others lead only to a trap.
fn blocks_that_can_finish(subject: &Subject) -> Vec<bool> {
    let code = subject.code;
    let mut can_finish = vec![false; code.graph.len()];
    let ends = (0..code.instructions.len()).filter(|&index| {
        code.instructions[index].flow == Flow::End || code.instructions[index].mnemonic == "EXIT"
    });
    let traps = |block: usize| {
        code.graph
            .instructions(block)
            .any(|index| matches!(&*code.instructions[index].mnemonic, "BPT" | "s_trap"))
    };
    let mut pending: Vec<usize> = ends.map(|index| code.graph.block_of(index)).collect();
    let mut seen = vec![false; code.graph.len()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) && !traps(block) {
            can_finish[block] = true;
            pending.extend(&code.graph.predecessors[block]);
        }
    }
    can_finish
}
