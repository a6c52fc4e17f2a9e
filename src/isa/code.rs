//! A function's instructions with their operands, their costs and their graph, whichever vendor's they are.

use std::cell::OnceCell;

use super::graph::Graph;
use super::live::Accesses;
use super::loops::Loops;
use super::operation::{Cost, Operation};
use super::program::Decoder;
use super::{Function, Instruction, Program, amd, nvidia};

pub(super) enum Words<'a> {
    Amd(amd::Words),
    Nvidia(&'static nvidia::Table, &'a [[u8; nvidia::SIZE]]),
}

/// What each instruction reads and writes, and the ways that values take.
pub(super) struct Traffic {
    pub accesses: Accesses,
    pub graph: Graph,
    /// AMD's: from where lanes are turned off to where they are turned on again.
    pub detours: Vec<(usize, usize)>,
}

pub(crate) struct Code<'a> {
    pub instructions: &'a [Instruction],
    pub loops: &'a Loops,
    pub(super) function: &'a Function,
    pub(super) words: Words<'a>,
    pub(super) graph: Graph,
    /// The index at which the functions within a cubin's kernel begin.
    pub(super) own_end: usize,
    bytes: &'a [u8],
    inner: Vec<u32>,
    traffic: OnceCell<Option<Traffic>>,
}

impl<'a> Code<'a> {
    /// `None` for a processor that we cannot decode.
    pub fn of(
        program: &'a Program,
        function: &'a Function,
        instructions: &'a [Instruction],
        loops: &'a Loops,
    ) -> Option<Self> {
        let bytes = program.code(function);
        let words = match program.decoder().ok()? {
            Decoder::Amd(table) => Words::Amd(amd::Words::of(table, bytes, function, instructions)),
            Decoder::Nvidia(table) => {
                // Another program's listing may leave words out.
                let is_whole = instructions
                    .iter()
                    .zip(0..)
                    .all(|(each, index)| each.offset == index * nvidia::SIZE as u32);
                if !is_whole {
                    return None;
                }
                let (all, _) = bytes.as_chunks();
                Words::Nvidia(table, all.get(..instructions.len())?)
            }
        };
        let inner = program.inner_functions(function);
        let starts = inner
            .iter()
            .filter(|&&offset| offset > 0)
            .filter_map(|&offset| super::instruction::index_at(instructions, offset));
        Some(Self {
            own_end: starts.min().unwrap_or(instructions.len()),
            graph: Graph::new(instructions, &inner, &[]),
            instructions,
            loops,
            function,
            words,
            bytes,
            inner,
            traffic: OnceCell::new(),
        })
    }

    /// NVIDIA's.
    pub(super) fn word(&self, index: usize) -> Option<u128> {
        match self.words {
            Words::Nvidia(_, all) => Some(u128::from_le_bytes(all[index])),
            Words::Amd(_) => None,
        }
    }

    /// One, or two for a dual instruction.
    pub(super) fn operations(&self, index: usize) -> impl Iterator<Item = Operation> + use<> {
        let both = match &self.words {
            Words::Amd(words) => words.operations(index),
            Words::Nvidia(table, all) => {
                [Some(table.operation(u128::from_le_bytes(all[index]))), None]
            }
        };
        both.into_iter().flatten()
    }

    pub(super) fn operation(&self, index: usize) -> Operation {
        self.operations(index).next().unwrap_or_default()
    }

    pub(super) fn cost(&self, index: usize) -> Cost {
        match &self.words {
            Words::Amd(words) => words.cost(index, &self.instructions[index]),
            Words::Nvidia(table, all) => {
                table.cost(u128::from_le_bytes(all[index]), &self.instructions[index])
            }
        }
    }

    /// The cycles that a cubin's instruction holds back the next.
    pub fn stall(&self, index: usize) -> Option<u8> {
        Some(nvidia::schedule::Schedule::of(self.word(index)?, &self.instructions[index]).stall)
    }

    pub(super) fn into_traffic(self) -> Option<Traffic> {
        self.traffic();
        self.traffic.into_inner()?
    }

    /// `None` where some instruction's registers are not known.
    pub(super) fn traffic(&self) -> Option<&Traffic> {
        let traffic = self.traffic.get_or_init(|| {
            let (accesses, detours) = match &self.words {
                Words::Nvidia(table, _) => {
                    (table.accesses(self.bytes, self.instructions)?, Vec::new())
                }
                Words::Amd(words) => {
                    let found = words
                        .table
                        .accesses(self.bytes, self.function, self.instructions);
                    if found.is_relative
                        || self
                            .instructions
                            .iter()
                            .any(|each| each.class == super::Class::Unknown)
                    {
                        return None;
                    }
                    (found.accesses, found.detours)
                }
            };
            Some(Traffic {
                accesses,
                graph: Graph::new(self.instructions, &self.inner, &detours),
                detours,
            })
        });
        traffic.as_ref()
    }
}
