//! AMD's buffer instructions take their descriptor from scalar registers. Where that differs by lane, the compiler
//! loops over its values.

use super::{Hit, Subject};
use crate::isa::data_flow::Definition;

const MOST_BLOCKS: usize = 2;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let accesses =
        subject.named(|name| name.starts_with("buffer_") || name.starts_with("tbuffer_"));
    accesses
        .filter(|&index| is_looped_over(subject, index) == Some(true))
        .map(|index| (index, 1))
        .collect()
}

fn is_looped_over(subject: &Subject, index: usize) -> Option<bool> {
    let code = subject.code;
    let span = code.loops.all[code.loops.innermost(index)?].span.clone();
    if code.graph.block_of(span.end - 1) - code.graph.block_of(span.start) >= MOST_BLOCKS
        || span.len() > 256
    {
        return None;
    }
    let has = |start: &str| {
        code.instructions[span.clone()]
            .iter()
            .any(|each| each.mnemonic.starts_with(start))
    };
    let picks_lanes = (has("v_cmp_eq") && has("s_and_saveexec")) || has("v_cmpx_eq");
    if !picks_lanes || !has("s_cbranch_execnz") {
        return None;
    }
    let flow = subject.flow()?;
    let mut registers = flow
        .traffic
        .accesses
        .of(index, false)
        .flat_map(|read| read.registers.clone());
    Some(registers.any(|register| {
        match flow.definitions(index, register)[..] {
            [Definition::At(at)] => {
                span.contains(&at)
                    && code.instructions[at]
                        .mnemonic
                        .starts_with("v_readfirstlane")
            }
            _ => false,
        }
    }))
}
