//! Each wgmma is waited for before the next begins, though they could run back to back.

use super::{Hit, Subject};
use crate::isa::Class;
use crate::isa::nvidia::bits;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    proof(subject).into_iter().collect()
}

fn proof(subject: &Subject) -> Option<Hit> {
    let code = subject.code;
    let mut products = Vec::new();
    for index in subject
        .of_class(Class::Matrix)
        .filter(|&index| code.instructions[index].mnemonic.ends_with("GMMA"))
    {
        let accumulator = code.operation(index).result;
        // The compiler closes a group with a dummy, which writes nothing.
        if accumulator.registers().is_empty() {
            continue;
        }
        if bits::WGMMA_GROUP.of(code.word(index)?) != 0 {
            return None;
        }
        products.push((index, accumulator));
    }
    let waits_for_all = |index: usize| {
        code.instructions[index].mnemonic == "WARPGROUP"
            && code.word(index).is_some_and(|word| {
                bits::WARPGROUP_WAITS.of(word) == 1 && bits::WARPGROUP_COUNT.of(word) == 0
            })
    };
    let mut chained = Vec::new();
    for pair in products.windows(2) {
        let [(first, accumulator), (second, next_accumulator)] = [pair[0], pair[1]];
        if !(first..second).any(waits_for_all) {
            return None;
        }
        if accumulator == next_accumulator
            && code.graph.block_of(first) == code.graph.block_of(second)
        {
            chained.push(first);
        }
    }
    let deepest = chained
        .into_iter()
        .min_by_key(|&index| std::cmp::Reverse(code.loops.depth(index)))?;
    Some((deepest, products.len()))
}
