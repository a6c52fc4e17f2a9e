//! Where the value in a register comes from. Definitions are looked up when they are asked for.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::Flow;
use super::code::{Code, Traffic};
use super::live::REGISTERS;
use super::operation::{Kind, Operand, Operation};

/// Each instruction earns this many steps. Once they are spent, every further proof fails.
const STEPS_PER_INSTRUCTION: usize = 64;
const LONGEST_CHAIN_OF_COPIES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Definition {
    /// What the function starts with.
    Entry,
    At(usize),
    /// A callee may have written it, or the search was given up.
    Unknown,
}

/// What a word is, once copies are looked through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    /// No register.
    Value(Operand),
    Entry(u32),
    /// The instruction, and the register that it wrote.
    Written(usize, u32),
}

type BlockAndRegister = (usize, u32);

pub(super) struct DataFlow<'a> {
    pub code: &'a Code<'a>,
    pub traffic: &'a Traffic,
    /// For each register, the instructions that write it, in order, and whether all of the old value is gone then.
    writers: Vec<Vec<(u32, bool)>>,
    /// What reaches the start of a block.
    known: RefCell<HashMap<BlockAndRegister, Rc<[Definition]>>>,
    steps_left: Cell<usize>,
}

impl<'a> DataFlow<'a> {
    /// `None` where some instruction's registers or some branch's targets are not known.
    pub fn of(code: &'a Code<'a>) -> Option<Self> {
        if code
            .instructions
            .iter()
            .any(|each| each.flow == Flow::Indirect)
        {
            return None;
        }
        let traffic = code.traffic()?;
        let mut writers = vec![Vec::new(); REGISTERS as usize];
        for index in 0..code.instructions.len() {
            for write in traffic.accesses.of(index, true) {
                let ends_old_value = !write.is_guarded && write.halves == super::live::Halves::Both;
                for register in write
                    .registers
                    .clone()
                    .filter(|&register| register < REGISTERS)
                {
                    writers[register as usize].push((index as u32, ends_old_value));
                }
            }
        }
        let steps = STEPS_PER_INSTRUCTION * (code.instructions.len() + 1000);
        Some(Self {
            code,
            traffic,
            writers,
            known: RefCell::default(),
            steps_left: Cell::new(steps),
        })
    }

    /// Returns whether there is a step left.
    pub fn step(&self) -> bool {
        self.steps_left.set(self.steps_left.get().saturating_sub(1));
        self.steps_left.get() > 0
    }

    /// Adds the writers within some instructions, the last first. Returns whether one of them ends the old value.
    fn written_in(
        &self,
        register: u32,
        within: std::ops::Range<usize>,
        found: &mut Vec<Definition>,
    ) -> bool {
        let writers = &self.writers[register as usize];
        let end = writers.partition_point(|&(at, _)| (at as usize) < within.end);
        for &(at, ends_old_value) in writers[..end]
            .iter()
            .rev()
            .take_while(|&&(at, _)| at as usize >= within.start)
        {
            found.push(Definition::At(at as usize));
            if ends_old_value || !self.step() {
                return true;
            }
        }
        false
    }

    /// The definitions that reach the start of an instruction, in order.
    pub fn definitions(&self, index: usize, register: u32) -> Vec<Definition> {
        if register >= REGISTERS || !self.step() {
            return vec![Definition::Unknown];
        }
        let graph = &self.traffic.graph;
        let block = graph.block_of(index);
        let mut found = Vec::new();
        if !self.written_in(register, graph.instructions(block).start..index, &mut found) {
            let mut known = self.known.borrow_mut();
            found.extend(
                known
                    .entry((block, register))
                    .or_insert_with(|| self.reaching(block, register))
                    .iter(),
            );
        }
        if !self.step() {
            found.push(Definition::Unknown);
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    fn reaching(&self, start: usize, register: u32) -> Rc<[Definition]> {
        let graph = &self.traffic.graph;
        let mut found = Vec::new();
        let mut seen = HashSet::default();
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            if block == 0 {
                found.push(Definition::Entry);
            } else if graph.entries.contains(&block) || !self.step() {
                found.push(Definition::Unknown);
                continue;
            }
            for &before in &graph.predecessors[block] {
                if seen.insert(before)
                    && !self.written_in(register, graph.instructions(before), &mut found)
                {
                    pending.push(before);
                }
            }
        }
        // A compiler reads no register that it has not written, so a way past all writes is one that no lane takes.
        if found.len() > 1 {
            found.retain(|&definition| definition != Definition::Entry || self.is_given(register));
        }
        found.into()
    }

    /// Whether the function starts with a value in it.
    fn is_given(&self, register: u32) -> bool {
        self.code.word(0).is_none() && !(3..super::live::SCALARS).contains(&register)
    }

    /// The operation of an instruction that writes a register, and which word of its result that is.
    pub fn writer(&self, index: usize, register: u32) -> Option<(Operation, u32)> {
        let operation = self
            .code
            .operations(index)
            .find(|operation| operation.result.registers().contains(&register))?;
        Some((operation, register - operation.result.registers().start))
    }

    /// All that one word may be at the start of an instruction.
    pub fn origins(&self, index: usize, word: Operand) -> Vec<Origin> {
        let mut origins = Vec::new();
        let mut seen = Vec::new();
        let mut pending = vec![(index, word)];
        while let Some((index, word)) = pending.pop() {
            if seen.contains(&(index, word)) {
                continue;
            }
            seen.push((index, word));
            if seen.len() > LONGEST_CHAIN_OF_COPIES {
                return vec![Origin::Value(Operand::Unknown)];
            }
            let Operand::Registers {
                first: register, ..
            } = word
            else {
                origins.push(Origin::Value(word));
                continue;
            };
            for definition in self.definitions(index, register) {
                match definition {
                    Definition::Entry => origins.push(Origin::Entry(register)),
                    Definition::Unknown => origins.push(Origin::Value(Operand::Unknown)),
                    Definition::At(at) => match self.writer(at, register) {
                        Some((operation, part)) if operation.kind == Kind::Copy => {
                            pending.push((at, operation.sources[0].word(part)))
                        }
                        _ => origins.push(Origin::Written(at, register)),
                    },
                }
            }
        }
        let mut distinct = HashSet::default();
        origins.retain(|&origin| distinct.insert(origin));
        origins
    }

    /// The one instruction that a word comes from, with its operation.
    pub fn sole_writer(&self, index: usize, word: Operand) -> Option<(usize, Operation)> {
        let [Origin::Written(at, register)] = self.origins(index, word)[..] else {
            return None;
        };
        Some((at, self.writer(at, register)?.0))
    }

    /// Whether some way back from a word, through at most `depth` computations, meets what `is_wanted`.
    pub fn may_come_from(
        &self,
        index: usize,
        word: Operand,
        depth: usize,
        is_wanted: impl Fn(Origin) -> bool,
    ) -> bool {
        let mut seen = HashSet::default();
        let mut level = self.origins(index, word);
        for _ in 0..=depth {
            let mut next = Vec::new();
            for origin in level {
                if !seen.insert(origin) {
                    continue;
                }
                if is_wanted(origin) {
                    return true;
                }
                if let Origin::Written(at, register) = origin
                    && let Some((operation, _)) = self.writer(at, register)
                    && operation.memory().is_none()
                {
                    for source in operation
                        .sources
                        .into_iter()
                        .filter(|source| !source.registers().is_empty())
                    {
                        next.extend(self.origins(at, source.word(0)));
                    }
                }
            }
            level = next;
        }
        false
    }
}
