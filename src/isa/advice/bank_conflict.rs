//! Many lanes reach for different words in one bank of shared memory.

use super::{Hit, Subject};
use crate::isa::code::Words;
use crate::isa::data_flow::{DataFlow, Origin};
use crate::isa::lanes::{Evaluator, Lanes};
use crate::isa::nvidia::{self, bits};
use crate::isa::operation::{Kind, Operand, Step};
use crate::isa::{Class, Flow};

const BANKS: usize = 32;
const LEAST_WORDS: usize = 8;
/// How far before a branch its comparison is looked for.
const FARTHEST_COMPARISON: usize = 256;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let mut accesses = Vec::new();
    for index in subject.of_class(Class::Shared) {
        let operation = code.operation(index);
        accesses.extend(
            operation
                .memory()
                .filter(|memory| (1..=4).contains(&memory.bytes) && operation.guard.is_none())
                .map(|memory| (index, memory)),
        );
    }
    if accesses.is_empty()
        || code.function.is_narrow
        || matches!(&code.words, Words::Amd(words) if !words.has_32_banks())
    {
        return Vec::new();
    }
    let Some(flow) = subject.flow() else {
        return Vec::new();
    };
    let evaluator = Evaluator::new(flow);
    let mut hits = Vec::new();
    for (index, memory) in accesses {
        if let Some(words @ LEAST_WORDS..) = evaluator
            .address(index, &memory)
            .map(|address| most_in_one_bank(&address))
        {
            hits.push((index, words));
        }
    }
    if hits.is_empty() || reads_thread_y(flow) {
        return Vec::new();
    }
    let parted = parted(flow, &evaluator);
    hits.retain(|(index, _)| !parted[*index]);
    hits
}

fn most_in_one_bank(address: &Lanes) -> usize {
    let mut words = address.known.map(|byte| byte / 4).to_vec();
    words.sort_unstable();
    words.dedup();
    let mut banks = [0; BANKS];
    for word in words {
        banks[word as usize % BANKS] += 1;
    }
    banks.into_iter().max().unwrap_or(0)
}

/// Then its blocks may be narrower than a wave.
fn reads_thread_y(flow: &DataFlow) -> bool {
    /// Where AMD packs it beside x.
    const Y_SHIFT: u32 = 10;
    let code = flow.code;
    (0..code.own_end).any(|index| {
        code.operations(index).any(|operation| match &code.words {
            Words::Nvidia(..) => operation.sources[0] == Operand::ThreadY,
            Words::Amd(words) if words.table.packs_id() => {
                let takes_high_bits = matches!(operation.kind, Kind::Integer(Step::ShiftRight, _)) && matches!(operation.sources[1], Operand::Constant(bits) if bits > Y_SHIFT / 2 + 1);
                takes_high_bits && flow.origins(index, operation.sources[0].word(0)).contains(&Origin::Entry(0))
            }
            Words::Amd(_) => operation.sources.iter().any(|source| source.registers().contains(&1) && flow.origins(index, Operand::Registers { first: 1, count: 1 }) == [Origin::Entry(1)]),
        })
    })
}

/// For each instruction, whether some lanes may have been left behind by then.
fn parted(flow: &DataFlow, evaluator: &Evaluator) -> Vec<bool> {
    let code = flow.code;
    let mut ends = vec![0; code.instructions.len()];
    for &(from, to) in &flow.traffic.detours {
        ends[from] = ends[from].max(to);
    }
    for (index, instruction) in code
        .instructions
        .iter()
        .enumerate()
        .filter(|(index, _)| code.word(*index).is_some())
    {
        let end = match instruction.flow {
            Flow::Branch(target) if target > instruction.offset => code
                .instructions
                .partition_point(|each| each.offset < target),
            Flow::Next if instruction.mnemonic == "EXIT" => code.own_end,
            _ => continue,
        };
        if !is_uniform_branch(flow, evaluator, index) {
            // Where the first arm jumps over a second, only some lanes take that too.
            let over = end
                .checked_sub(1)
                .and_then(|last| match code.instructions[last].flow {
                    Flow::Jump(target) => Some(
                        code.instructions
                            .partition_point(|each| each.offset < target),
                    ),
                    Flow::End => Some(code.own_end),
                    _ => None,
                });
            ends[index] = end.max(over.unwrap_or(0));
        }
    }
    let mut until = 0;
    let mut parted = Vec::with_capacity(ends.len());
    for (index, end) in ends.into_iter().enumerate() {
        parted.push(index < until);
        until = until.max(end);
    }
    parted
}

fn is_uniform_branch(flow: &DataFlow, evaluator: &Evaluator, index: usize) -> bool {
    let code = flow.code;
    let condition = code.word(index).map(|word| bits::CONDITION.of(word));
    let Some(guard) = code.operation(index).guard else {
        // It tests a uniform predicate, or whether the warp has diverged.
        return condition == Some(nvidia::ALWAYS);
    };
    let block = code.graph.instructions(code.graph.block_of(index));
    for before in (block.start..index).rev().take(FARTHEST_COMPARISON) {
        let word = code.word(before).unwrap_or(0);
        let mnemonic = &code.instructions[before].mnemonic;
        if bits::PREDICATE_RESULT.of(word) == guard & nvidia::ALWAYS
            && (mnemonic.contains("SETP") || mnemonic.contains("LOP3"))
            && !mnemonic.starts_with('U')
        {
            let comparison = code.operation(before);
            let stands_alone = mnemonic == "ISETP"
                && bits::CONDITION.of(word) == nvidia::ALWAYS
                && comparison.guard.is_none();
            return stands_alone
                && comparison.sources.iter().all(|&source| {
                    evaluator
                        .value(before, source)
                        .is_some_and(|value| value.is_uniform())
                });
        }
    }
    false
}
