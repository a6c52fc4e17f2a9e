//! A value in each of 32 neighbouring lanes, as known numbers plus an unknown one that all share.

use std::cell::RefCell;

use foldhash::HashMap;

use super::code::Words;
use super::data_flow::{DataFlow, Origin};
use super::live::SCALARS;
use super::operation::{Kind, Memory, Operand, Operation, Step};

pub(super) const LANES: usize = 32;
const DEEPEST: usize = 24;
/// A block has at most 1,024 threads.
const THREAD_BITS: u32 = 0x3ff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lanes {
    pub known: [u32; LANES],
    /// The bits that the shared number may have; 0 where there is none.
    shared: u32,
}

impl Lanes {
    const UNIFORM: Self = Self {
        known: [0; LANES],
        shared: u32::MAX,
    };

    fn constant(value: u32) -> Self {
        Self {
            known: [value; LANES],
            shared: 0,
        }
    }

    fn counting(shared: u32) -> Self {
        Self {
            known: std::array::from_fn(|lane| lane as u32),
            shared: shared & !(LANES as u32 - 1),
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.known.iter().all(|&value| value == self.known[0])
    }

    /// The distance between neighbours, where it is the same for all.
    pub fn stride(&self) -> Option<u32> {
        let first = self.known[1].wrapping_sub(self.known[0]);
        self.known
            .windows(2)
            .all(|pair| pair[1].wrapping_sub(pair[0]) == first)
            .then_some(first)
    }

    fn as_constant(&self) -> Option<u32> {
        (self.shared == 0 && self.is_uniform()).then_some(self.known[0])
    }

    fn known_bits(&self) -> u32 {
        self.known.iter().fold(0, |bits, value| bits | value)
    }

    /// Whether adding its two parts carries nothing, so that each bit belongs to one.
    fn is_split(&self) -> bool {
        self.known_bits() & self.shared == 0
    }

    fn map(self, change: impl Fn(u32) -> u32, shared: u32) -> Self {
        Self {
            known: self.known.map(change),
            shared,
        }
    }

    fn zip(self, other: Self, join: impl Fn(u32, u32) -> u32, shared: u32) -> Self {
        Self {
            known: std::array::from_fn(|lane| join(self.known[lane], other.known[lane])),
            shared,
        }
    }

    fn plus(self, other: Self) -> Self {
        let both = self.shared | other.shared;
        let shared = if self.shared & other.shared == 0 {
            both
        } else {
            from_lowest(both)
        };
        self.zip(other, u32::wrapping_add, shared)
    }

    fn times(self, factor: u32) -> Self {
        let shifted = self
            .shared
            .checked_shl(factor.trailing_zeros())
            .unwrap_or(0);
        self.map(
            |value| value.wrapping_mul(factor),
            if factor.is_power_of_two() {
                shifted
            } else {
                from_lowest(shifted)
            },
        )
    }

    fn join(self, step: Step, other: Self) -> Option<Self> {
        let constants = (self.as_constant(), other.as_constant());
        let is_apart = (self.known_bits() | other.known_bits()) & (self.shared | other.shared) == 0;
        Some(match (step, constants) {
            (Step::Add, _) => self.plus(other),
            (Step::Or | Step::Xor, (_, Some(0))) => self,
            (Step::Multiply, (_, Some(factor))) => self.times(factor),
            (Step::Multiply, (Some(factor), _)) => other.times(factor),
            (Step::ShiftLeft, (_, Some(bits @ ..32))) => self.times(1 << bits),
            (Step::ShiftRight, (_, Some(bits @ ..32))) if self.is_split() => {
                self.map(|value| value >> bits, self.shared >> bits)
            }
            (Step::And, (_, Some(mask))) if self.is_split() => {
                self.map(|value| value & mask, self.shared & mask)
            }
            (Step::And, (Some(mask), _)) if other.is_split() => {
                other.map(|value| value & mask, other.shared & mask)
            }
            (Step::Or, _) if is_apart => self.zip(other, |a, b| a | b, self.shared | other.shared),
            (Step::Xor, _) if is_apart => self.zip(other, |a, b| a ^ b, self.shared | other.shared),
            _ if self.is_uniform() && other.is_uniform() => Self::UNIFORM,
            _ => return None,
        })
    }
}

/// Every bit from the lowest that is set upwards.
fn from_lowest(bits: u32) -> u32 {
    bits | bits.wrapping_neg()
}

pub(super) struct Evaluator<'a> {
    flow: &'a DataFlow<'a>,
    /// `None` too while it is being worked out, which ends a cycle.
    known: RefCell<HashMap<Origin, Option<Lanes>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(flow: &'a DataFlow<'a>) -> Self {
        Self {
            flow,
            known: RefCell::default(),
        }
    }

    /// The low word of an access's address.
    pub fn address(&self, index: usize, memory: &Memory) -> Option<Lanes> {
        let base = self.value(index, memory.base)?.times(memory.scale);
        Some(
            base.plus(self.value(index, memory.extra)?)
                .plus(Lanes::constant(memory.offset as u32)),
        )
    }

    /// An operand's low word, at the start of an instruction.
    pub fn value(&self, index: usize, operand: Operand) -> Option<Lanes> {
        self.word(index, operand.word(0), 0)
    }

    fn word(&self, index: usize, word: Operand, depth: usize) -> Option<Lanes> {
        let found = self.merged(index, word, depth);
        if word.is_scalar() {
            Some(found.filter(Lanes::is_uniform).unwrap_or(Lanes::UNIFORM))
        } else {
            found
        }
    }

    fn merged(&self, index: usize, word: Operand, depth: usize) -> Option<Lanes> {
        if depth > DEEPEST {
            return None;
        }
        let origins = self.flow.origins(index, word);
        if let [only] = origins[..] {
            return self.origin(only, depth);
        }
        // A loop that adds the same to every lane keeps their distances.
        let starts: Vec<Origin> = origins
            .iter()
            .copied()
            .filter(|&origin| !self.is_advance(origin, &origins, depth))
            .collect();
        let [start] = starts[..] else {
            return None;
        };
        Some(Lanes {
            shared: u32::MAX,
            ..self.origin(start, depth)?
        })
    }

    /// Whether it only adds something uniform to one of `origins`.
    fn is_advance(&self, origin: Origin, origins: &[Origin], depth: usize) -> bool {
        let Origin::Written(at, register) = origin else {
            return false;
        };
        let Some((operation, 0)) = self.flow.writer(at, register) else {
            return false;
        };
        if operation.kind != Kind::Integer(Step::Add, Step::Add) || operation.guard.is_some() {
            return false;
        }
        let mut own = 0;
        for (source, is_negated) in operation.sources.into_iter().zip(operation.negated) {
            let from = self.flow.origins(at, source.word(0));
            if !is_negated
                && from.contains(&origin)
                && from.iter().all(|each| origins.contains(each))
            {
                own += 1;
            } else if !self
                .word(at, source.word(0), depth + 8)
                .is_some_and(|value| value.is_uniform())
            {
                return false;
            }
        }
        own == 1
    }

    fn origin(&self, origin: Origin, depth: usize) -> Option<Lanes> {
        match origin {
            Origin::Value(Operand::Absent) => Some(Lanes::constant(0)),
            Origin::Value(Operand::Constant(value)) => Some(Lanes::constant(value)),
            Origin::Value(
                Operand::Uniform | Operand::Literal | Operand::SharedBase | Operand::SharedWindow,
            ) => Some(Lanes::UNIFORM),
            Origin::Value(Operand::Lane) => Some(Lanes::counting(0)),
            Origin::Value(Operand::ThreadX) => Some(Lanes::counting(THREAD_BITS)),
            Origin::Value(_) => None,
            Origin::Entry(SCALARS..) | Origin::Written(_, SCALARS..)
                if !self.is_integer(origin) =>
            {
                Some(Lanes::UNIFORM)
            }
            Origin::Entry(0) if matches!(self.flow.code.words, Words::Amd(_)) => {
                Some(Lanes::counting(u32::MAX))
            }
            Origin::Entry(_) => None,
            Origin::Written(at, register) => {
                if let Some(&known) = self.known.borrow().get(&origin) {
                    return known;
                }
                self.known.borrow_mut().insert(origin, None);
                let found = match self.flow.writer(at, register) {
                    Some((operation, 0)) => self.result(at, &operation, depth + 1),
                    _ => None,
                };
                self.known.borrow_mut().insert(origin, found);
                found
            }
        }
    }

    fn is_integer(&self, origin: Origin) -> bool {
        let Origin::Written(at, register) = origin else {
            return false;
        };
        matches!(
            self.flow.writer(at, register),
            Some((
                Operation {
                    kind: Kind::Integer(..),
                    ..
                },
                0
            ))
        )
    }

    fn result(&self, index: usize, operation: &Operation, depth: usize) -> Option<Lanes> {
        let Kind::Integer(first, second) = operation.kind else {
            return None;
        };
        let source = |place: usize| {
            let value = self.word(index, operation.sources[place].word(0), depth)?;
            Some(if operation.negated[place] {
                value.times(u32::MAX)
            } else {
                value
            })
        };
        source(0)?.join(first, source(1)?)?.join(second, source(2)?)
    }
}
