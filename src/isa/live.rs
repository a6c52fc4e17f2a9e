//! Live registers: those that some path reads before it writes them.

use std::ops::Range;

use super::graph::Graph;

/// Every register has one number: vector registers from 0, then these two kinds. gfx12.5 has no accumulators, and
/// vector registers in their place.
pub(super) const ACCUMULATORS: u32 = 512;
pub(super) const SCALARS: u32 = 1024;
pub(super) const REGISTERS: u32 = SCALARS + 128;
/// Compiled code settles in a few sweeps.
const MOST_SWEEPS: usize = 64;

/// The registers that are live on entry to an instruction, or that it writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Live {
    /// What counts against the kernel's `registers`.
    pub total: u16,
    pub vector: u16,
    pub accumulator: u16,
    /// NVIDIA's uniform registers.
    pub scalar: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halves {
    Low = 1,
    High = 2,
    Both = 3,
}

#[derive(Clone, Debug)]
pub(super) struct Access {
    pub registers: Range<u32>,
    pub halves: Halves,
    pub is_write: bool,
    /// A guarded write may leave the old value.
    pub is_guarded: bool,
}

impl Access {
    pub fn read(registers: Range<u32>) -> Self {
        Self {
            registers,
            halves: Halves::Both,
            is_write: false,
            is_guarded: false,
        }
    }

    pub fn write(registers: Range<u32>) -> Self {
        Self {
            is_write: true,
            ..Self::read(registers)
        }
    }
}

/// What each instruction reads and writes.
#[derive(Default)]
pub(super) struct Accesses {
    pub all: Vec<Access>,
    /// In `all`, for each instruction.
    pub ends: Vec<usize>,
}

/// Two bits for each register, one for each 16-bit half.
#[derive(Clone, Copy, PartialEq)]
struct Set([u64; REGISTERS as usize / 32]);

impl Set {
    const EMPTY: Self = Self([0; _]);

    fn change(&mut self, access: &Access, is_member: bool) {
        for register in access
            .registers
            .clone()
            .filter(|&register| register < REGISTERS)
        {
            let word = &mut self.0[register as usize / 32];
            let bits = (access.halves as u64) << (2 * (register % 32));
            *word = if is_member {
                *word | bits
            } else {
                *word & !bits
            };
        }
    }

    fn with(mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = combine(*own, other);
        }
        self
    }

    fn count(&self, registers: Range<u32>) -> u16 {
        let words = &self.0[registers.start as usize / 32..registers.end as usize / 32];
        words
            .iter()
            .map(|word| ((word | word >> 1) & 0x5555_5555_5555_5555).count_ones() as u16)
            .sum()
    }
}

impl Accesses {
    pub fn with_capacity(instructions: usize) -> Self {
        Self {
            all: Vec::with_capacity(3 * instructions),
            ends: Vec::with_capacity(instructions),
        }
    }

    pub fn of(&self, index: usize, is_write: bool) -> impl Iterator<Item = &Access> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.all[start..self.ends[index]]
            .iter()
            .filter(move |access| access.is_write == is_write)
    }

    fn add_writes(&self, index: usize, set: &mut Set) {
        for write in self.of(index, true) {
            set.change(write, true);
        }
    }

    /// From what is live after an instruction to what is live before it.
    fn step_back(&self, index: usize, live: &mut Set) {
        for write in self.of(index, true).filter(|write| !write.is_guarded) {
            live.change(write, false);
        }
        for read in self.of(index, false) {
            live.change(read, true);
        }
    }

    /// For each instruction, the live registers in each range of `files`. `given` vector registers hold a value at the
    /// start. `None` for a graph that is too tangled to settle.
    pub fn count(
        &self,
        graph: &Graph,
        given: u32,
        files: [Range<u32>; 3],
    ) -> Option<Vec<[u16; 3]>> {
        let mut at_start = Set::EMPTY;
        for registers in [0..given, SCALARS..REGISTERS] {
            at_start.change(&Access::write(registers), true);
        }
        let written = settle(graph, 0..graph.len(), |sets, block| {
            let mut set = written_before(graph, sets, block, at_start);
            for index in graph.instructions(block) {
                self.add_writes(index, &mut set);
            }
            set
        })?;

        let live = settle(graph, (0..graph.len()).rev(), |sets, block| {
            let mut set = union(sets, &graph.successors[block], Set::EMPTY);
            for index in graph.instructions(block).rev() {
                self.step_back(index, &mut set);
            }
            set
        })?;

        let mut counts = vec![[0; 3]; self.ends.len()];
        for block in 0..graph.len() {
            // A register that no path has written holds nothing yet, however it is read later.
            let mut so_far = written_before(graph, &written, block, at_start);
            let mut stages = Vec::new();
            for index in graph.instructions(block) {
                let before = so_far;
                self.add_writes(index, &mut so_far);
                if so_far != before {
                    stages.push((index, before));
                }
            }
            let mut now = union(&live, &graph.successors[block], Set::EMPTY);
            for index in graph.instructions(block).rev() {
                so_far = stages
                    .pop_if(|(at, _)| *at == index)
                    .map_or(so_far, |(_, before)| before);
                self.step_back(index, &mut now);
                let mut shown = now.with(&so_far, |a, b| a & b);
                self.add_writes(index, &mut shown);
                counts[index] = files.clone().map(|file| shown.count(file));
            }
        }
        Some(counts)
    }
}

fn union(sets: &[Set], blocks: &[usize], start: Set) -> Set {
    blocks
        .iter()
        .fold(start, |all, &block| all.with(&sets[block], |a, b| a | b))
}

/// `written` has what is written by the end of each block.
fn written_before(graph: &Graph, written: &[Set], block: usize, at_start: Set) -> Set {
    let given = if block == 0 { at_start } else { Set::EMPTY };
    union(written, &graph.predecessors[block], given)
}

/// Works out each block's set again and again, until none changes.
fn settle(
    graph: &Graph,
    order: impl Iterator<Item = usize> + Clone,
    next: impl Fn(&[Set], usize) -> Set,
) -> Option<Vec<Set>> {
    let mut sets = vec![Set::EMPTY; graph.len()];
    for _ in 0..MOST_SWEEPS {
        let mut has_changed = false;
        for block in order.clone() {
            let set = next(&sets, block);
            has_changed |= std::mem::replace(&mut sets[block], set) != set;
        }
        if !has_changed {
            return Some(sets);
        }
    }
    None
}
