//! Each load waits for the store of the one before it, since the compiler must take the arrays to overlap.

use std::ops::Range;

use foldhash::HashMap;

use super::{Hit, Subject, base_of};
use crate::isa::Class;
use crate::isa::data_flow::DataFlow;
use crate::isa::operation::{Kind, Ordering, Space};

const LEAST_LOADS: usize = 4;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let mut hits = Vec::new();
    for block in subject.blocks_with_loads(LEAST_LOADS, u8::MAX) {
        let accesses = code.instructions[block.clone()]
            .iter()
            .filter(|each| each.class == Class::Memory);
        let is_load: Vec<bool> = accesses.map(|each| each.traits.loaded_bytes > 0).collect();
        if is_load
            .windows(2)
            .filter(|pair| !pair[0] && pair[1])
            .count()
            < LEAST_LOADS - 1
        {
            continue;
        }
        let Some(flow) = subject.flow() else { break };
        let mut groups: HashMap<_, Vec<(usize, i32)>> = HashMap::default();
        for index in block.filter(|&index| code.instructions[index].class == Class::Memory) {
            if let Kind::Load(memory) = code.operation(index).kind
                && memory.space == Space::Global
                && memory.ordering == Ordering::Plain
            {
                groups
                    .entry(base_of(flow, index, &memory))
                    .or_default()
                    .push((index, memory.offset));
            }
        }
        for loads in groups.into_values() {
            let chains = loads.chunk_by(|a, b| a.1 != b.1 && is_stored_within(flow, a.0..b.0));
            hits.extend(
                chains
                    .filter(|chain| chain.len() >= LEAST_LOADS)
                    .map(|chain| (chain[0].0, chain.len())),
            );
        }
    }
    hits
}

/// Whether what the first instruction loads goes into a global store, with no barrier on the way.
fn is_stored_within(flow: &DataFlow, within: Range<usize>) -> bool {
    let code = flow.code;
    let accesses = &flow.traffic.accesses;
    let mut carriers: Vec<u32> = code.operation(within.start).result.registers().collect();
    let mut is_stored = false;
    for index in within.start + 1..within.end {
        let instruction = &code.instructions[index];
        if instruction.class == Class::Barrier || instruction.mnemonic == "MEMBAR" || !flow.step() {
            return false;
        }
        if instruction.class == Class::Memory {
            let operation = code.operation(index);
            let stores_it = operation.sources[0]
                .registers()
                .any(|register| carriers.contains(&register));
            is_stored |= stores_it
                && matches!(operation.kind, Kind::Store(memory) if memory.space == Space::Global);
        }
        let takes_it = accesses.of(index, false).any(|read| {
            carriers
                .iter()
                .any(|register| read.registers.contains(register))
        });
        for write in accesses.of(index, true) {
            carriers.retain(|register| write.is_guarded || !write.registers.contains(register));
            if takes_it {
                carriers.extend(write.registers.clone());
            }
        }
    }
    is_stored
}
