//! Each thread reads its own run of bytes in small pieces, where one wide load would do. AMD's compiler merges those itself.

use foldhash::HashMap;

use super::{Hit, Subject, base_of};
use crate::isa::lanes::Evaluator;
use crate::isa::operation::{Kind, Memory, Ordering, Space};

const LEAST_LOADS: usize = 4;
const WIDE: u32 = 16;

pub(super) fn find(subject: &Subject) -> Vec<Hit> {
    let code = subject.code;
    let mut hits = Vec::new();
    if code.instructions.is_empty() || code.word(0).is_none() {
        return hits;
    }
    for block in subject.blocks_with_loads(LEAST_LOADS, 4) {
        let mut loads = Vec::new();
        let mut stores = 0;
        for index in
            block.filter(|&index| code.instructions[index].class == crate::isa::Class::Memory)
        {
            let operation = code.operation(index);
            match operation.kind {
                Kind::Load(memory)
                    if memory.space == Space::Global
                        && memory.bytes <= 4
                        && memory.ordering != Ordering::Volatile =>
                {
                    let era = if memory.ordering == Ordering::ReadOnly {
                        0
                    } else {
                        stores + 1
                    };
                    loads.push((index, memory, (operation.guard, memory.bytes, era)));
                }
                Kind::Load(_) => {}
                _ => stores += 1,
            }
        }
        // Most blocks have no adjacent offsets at all, and need no data flow.
        let has_neighbour = |memory: &Memory| {
            loads.iter().any(|(_, other, _)| {
                other.base == memory.base && other.offset == memory.offset + memory.bytes as i32
            })
        };
        if loads.len() > 4096
            || loads
                .iter()
                .filter(|(_, memory, _)| has_neighbour(memory))
                .count()
                < LEAST_LOADS - 1
        {
            continue;
        }
        let Some(flow) = subject.flow() else { break };
        let mut groups: HashMap<_, Vec<(usize, Memory)>> = HashMap::default();
        for (index, memory, sort) in loads {
            groups
                .entry((base_of(flow, index, &memory), sort))
                .or_default()
                .push((index, memory));
        }
        for mut group in groups.into_values() {
            group.sort_by_key(|(_, memory)| memory.offset);
            for run in group.chunk_by(|(_, a), (_, b)| a.offset + a.bytes as i32 == b.offset) {
                let (index, memory) = run[0];
                let span = run.len() as u32 * memory.bytes;
                if run.len() >= LEAST_LOADS
                    && span.is_multiple_of(WIDE)
                    && Evaluator::new(flow)
                        .address(index, &memory)
                        .and_then(|lanes| lanes.stride())
                        == Some(span)
                {
                    hits.extend(run.iter().map(|&(index, _)| (index, run.len())).min());
                }
            }
        }
    }
    hits
}
