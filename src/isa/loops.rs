//! Nested loops. A cycle with several ways in counts as one loop, headed by the first block that is reached.

use std::ops::Range;

use super::Instruction;
use super::graph::Graph;

/// Each loop walks all its blocks, so nesting is quadratic. Once this many steps are taken, further
/// cycles count as part of the loop around them.
const MOST_STEPS: usize = 1 << 24;

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// The index of the instruction that each round begins with.
    pub head: usize,
    /// From 1.
    pub depth: u32,
    pub parent: Option<usize>,
    /// From its first instruction to its last. Others can lie between.
    pub span: Range<usize>,
    /// These two include the loops within it.
    pub instructions: usize,
    pub spills: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Loops {
    /// An outer one comes before those within it.
    pub all: Vec<Loop>,
    /// Whether loops within loops were left out, since there are too many.
    pub is_cut_short: bool,
    /// For each instruction.
    innermost: Vec<Option<u32>>,
}

/// The reachable blocks in the order of a depth-first walk, and for each block the part of that order below it.
fn walk(graph: &Graph) -> (Vec<usize>, Vec<Range<usize>>) {
    let mut order = Vec::new();
    let mut below = vec![usize::MAX..usize::MAX; graph.len()];
    let mut stack: Vec<_> = graph
        .entries
        .iter()
        .rev()
        .map(|&entry| (entry, false))
        .collect();
    while let Some((block, is_leaving)) = stack.pop() {
        if is_leaving {
            below[block].end = order.len();
        } else if below[block].start == usize::MAX {
            below[block].start = order.len();
            order.push(block);
            stack.push((block, true));
            stack.extend(graph.successors[block].iter().map(|&next| (next, false)));
        }
    }
    (order, below)
}

/// The blocks that lead to `block`, and that the walk reached through `head`.
fn predecessors_below(
    graph: &Graph,
    below: &[Range<usize>],
    block: usize,
    head: usize,
) -> impl Iterator<Item = usize> {
    graph.predecessors[block]
        .iter()
        .copied()
        .filter(move |&from| below[head].contains(&below[from].start))
}

impl Loops {
    pub(super) fn of(graph: &Graph, instructions: &[Instruction]) -> Self {
        let (order, below) = walk(graph);
        let mut all = Vec::<Loop>::new();
        let mut of_block = vec![None; graph.len()];
        let mut steps = 0;
        for head in order {
            let mut pending: Vec<_> = predecessors_below(graph, &below, head, head).collect();
            let parent: Option<usize> = of_block[head];
            let depth = parent.map_or(1, |parent| all[parent].depth + 1);
            if pending.is_empty() || (steps > MOST_STEPS && parent.is_some()) {
                continue;
            }
            let span = graph.instructions(head);
            let mut found = Loop {
                head: span.start,
                depth,
                parent,
                span,
                instructions: 0,
                spills: 0,
            };
            pending.push(head);
            while let Some(block) = pending.pop() {
                steps += 1;
                if of_block[block] != parent {
                    continue;
                }
                of_block[block] = Some(all.len());
                let own = graph.instructions(block);
                found.span = found.span.start.min(own.start)..found.span.end.max(own.end);
                found.instructions += own.len();
                found.spills += instructions[own]
                    .iter()
                    .filter(|instruction| instruction.is_spill)
                    .count();
                if block != head {
                    pending.extend(predecessors_below(graph, &below, block, head));
                }
            }
            all.push(found);
        }
        let mut innermost = Vec::with_capacity(instructions.len());
        for (block, id) in of_block.into_iter().enumerate() {
            innermost.resize(graph.instructions(block).end, id.map(|id| id as u32));
        }
        Self {
            all,
            is_cut_short: steps > MOST_STEPS,
            innermost,
        }
    }

    /// The index of the innermost loop around an instruction.
    pub fn innermost(&self, index: usize) -> Option<usize> {
        self.innermost
            .get(index)
            .copied()
            .flatten()
            .map(|id| id as usize)
    }

    /// The loops around an instruction, from the inside out.
    pub fn around(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost(index), |&id| self.all[id].parent)
    }

    pub fn depth(&self, index: usize) -> u32 {
        self.innermost(index).map_or(0, |id| self.all[id].depth)
    }

    pub fn spills(&self) -> usize {
        self.all
            .iter()
            .filter(|each| each.depth == 1)
            .map(|each| each.spills)
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{Class, Flow};

    fn depths(flows: &[Flow]) -> Vec<u32> {
        let plain = |offset| Instruction::new(offset, 1, "", (Class::Other, Default::default()));
        let instructions: Vec<_> = flows
            .iter()
            .zip(0..)
            .map(|(&flow, at)| Instruction { flow, ..plain(at) })
            .collect();
        let loops = Loops::of(&Graph::new(&instructions, &[], &[]), &instructions);
        (0..flows.len()).map(|index| loops.depth(index)).collect()
    }

    #[test]
    fn loops_nest_and_only_reachable_cycles_count() {
        use Flow::{Branch, End, Jump, Next};
        assert_eq!(
            depths(&[Next, Next, Next, Branch(2), Branch(1), End, Jump(6)]),
            [0, 1, 2, 2, 1, 0, 0]
        );
        // A jump backwards that closes no cycle.
        assert_eq!(depths(&[Jump(2), End, Jump(1)]), [0, 0, 0]);
        // A cycle with two ways in.
        assert_eq!(depths(&[Branch(2), Next, Branch(1), End]), [0, 1, 1, 0]);
        assert_eq!(depths(&[]), [0; 0]);
    }
}
