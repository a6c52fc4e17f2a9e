//! A function's blocks, and the ways from one to another.

use std::ops::Range;

use super::instruction::index_at;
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
        let mut entries = vec![0];
        entries.extend(
            inner
                .iter()
                .filter_map(|&offset| index_at(instructions, offset)),
        );
        let mut jumps = detours.to_vec();
        let mut starts = entries.clone();
        starts.push(instructions.len());
        for (index, instruction) in instructions.iter().enumerate() {
            if !matches!(instruction.flow, Flow::Next | Flow::Call(_)) {
                starts.push(index + 1);
            }
            if let Some(offset) = instruction.flow.target()
                && let Some(target) = index_at(instructions, offset)
            {
                jumps.push((index, target));
            }
        }
        for &(from, to) in &jumps {
            starts.extend([from + 1, to]);
        }
        starts.sort_unstable();
        starts.dedup();

        let count = starts.len() - 1;
        let mut graph = Self {
            successors: vec![Vec::new(); count],
            predecessors: vec![Vec::new(); count],
            entries: Vec::new(),
            starts,
        };
        for index in entries {
            let block = graph.block_of(index);
            if block < count {
                graph.entries.push(block);
            }
        }
        for (from, to) in jumps {
            graph.connect(graph.block_of(from), graph.block_of(to));
        }
        graph.connect_neighbours(instructions);
        graph
    }

    /// Adds the ways that no branch names.
    fn connect_neighbours(&mut self, instructions: &[Instruction]) {
        let mut last_indirect = None;
        for block in 1..self.len() {
            let flow = instructions[self.starts[block] - 1].flow;
            if flow == Flow::Indirect {
                last_indirect = Some(block - 1);
            }
            if self.entries.binary_search(&block).is_ok() {
                continue;
            }
            if matches!(flow, Flow::Next | Flow::Call(_) | Flow::Branch(_)) {
                self.connect(block - 1, block);
            } else if let Some(from) = last_indirect
                && self.predecessors[block].is_empty()
            {
                // What nothing else leads to is the best guess at an indirect branch's targets.
                self.connect(from, block);
            }
        }
    }

    pub fn block_of(&self, index: usize) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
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
