//! A function's blocks, and the ways from one to another.

use std::ops::Range;

use super::{Flow, Instruction};

pub(super) struct Graph {
    /// The index of each block's first instruction, and then the number of instructions.
    starts: Vec<usize>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// The function's own first block, and those of the functions within it.
    pub entries: Vec<usize>,
}

impl Graph {
    /// `inner` has the offsets of functions within this one, and `detours` further edges between instructions.
    pub fn new(instructions: &[Instruction], inner: &[u32], detours: &[(usize, usize)]) -> Self {
        let index_at = |offset| {
            instructions
                .binary_search_by_key(&offset, |instruction| instruction.offset)
                .ok()
        };
        let inner: Vec<_> = inner
            .iter()
            .filter_map(|&offset| index_at(offset))
            .collect();
        let mut jumps = detours.to_vec();
        let mut starts = [&[0, instructions.len()], &inner[..]].concat();
        for (index, instruction) in instructions.iter().enumerate() {
            if !matches!(instruction.flow, Flow::Next | Flow::Call(_)) {
                starts.push(index + 1);
                jumps.extend(
                    instruction
                        .flow
                        .target()
                        .and_then(index_at)
                        .map(|target| (index, target)),
                );
            }
        }
        starts.extend(jumps.iter().flat_map(|&(from, to)| [from + 1, to]));
        starts.sort_unstable();
        starts.dedup();

        let count = starts.len() - 1;
        let block_of = |index| starts.partition_point(|&start| start <= index) - 1;
        let entries = [0]
            .iter()
            .chain(&inner)
            .map(|&index| block_of(index))
            .filter(|&block| block < count)
            .collect();
        let jumps: Vec<_> = jumps
            .into_iter()
            .map(|(from, to)| (block_of(from), block_of(to)))
            .collect();
        let mut graph = Self {
            successors: vec![Vec::new(); count],
            predecessors: vec![Vec::new(); count],
            entries,
            starts,
        };
        for (from, to) in jumps {
            graph.connect(from, to);
        }
        let mut indirect = None;
        for block in 1..count {
            let flow = instructions[graph.starts[block] - 1].flow;
            indirect = if flow == Flow::Indirect {
                Some(block - 1)
            } else {
                indirect
            };
            if graph.entries.binary_search(&block).is_ok() {
                continue;
            }
            if matches!(flow, Flow::Next | Flow::Call(_) | Flow::Branch(_)) {
                graph.connect(block - 1, block);
            } else if let Some(from) = indirect.filter(|_| graph.predecessors[block].is_empty()) {
                // What nothing else leads to is the best guess at an indirect branch's targets.
                graph.connect(from, block);
            }
        }
        graph
    }

    fn connect(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    pub fn len(&self) -> usize {
        self.successors.len()
    }

    pub fn instructions(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }
}
