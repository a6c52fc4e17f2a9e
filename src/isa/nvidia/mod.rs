//! Mnemonics, guards, access widths and branch targets of sm_75 and later.

pub(super) mod bits;

mod meaning;
mod modifiers;
mod operands;
mod operation;
pub(super) mod schedule;
mod spills;

pub(super) use meaning::meaning;
pub(crate) use modifiers::known_modifiers;
pub(super) use spills::mark_recorded;

use std::fmt::Write;
use std::sync::OnceLock;

use super::Class::{self, Branch};
use super::Program;
use super::bits::{Bits, sign_extended};
use super::listing::Labels;
use super::program::Decoded;
use super::texts::Texts;
use super::{Flow, Function, Instruction, Traits};
use crate::arch::nvidia::Sm;
use crate::format::code_map::CodeMap;
use meaning::{is_among, is_plain};

/// `scripts/opcodes/nvidia.py` makes it.
const SOURCE: &str = include_str!("../../../assets/nvidia-opcodes.txt");
pub(super) const SIZE: usize = 16;
/// The predicate that always holds.
pub(super) const ALWAYS: u32 = 7;
const WIDTHS: [(u8, &str); 8] = [
    (1, ".U8"),
    (1, ".S8"),
    (2, ".U16"),
    (2, ".S16"),
    (4, ""),
    (8, ".64"),
    (16, ".128"),
    (16, ".128"),
];

const WIDE_LOAD: u32 = 0x97e;
const WIDE_STORE: u32 = 0x97f;
const RELATIVE_CALL: u32 = 0x944;
/// To the address in a register, counted from the kernel's start.
const POINTER_CALL: u32 = 0x344;

#[derive(Debug)]
pub(super) struct Table {
    generation: u32,
    /// By opcode: the bits that choose a mnemonic, and the id for each of their values.
    rows: Vec<(Bits, Box<[u16]>)>,
    /// The first stands for what is unknown.
    pub mnemonics: Vec<String>,
    meanings: Vec<(Class, Traits)>,
    /// Whether the mnemonic tells all that an [`Instruction`] holds, as it does for most.
    is_plain: Vec<bool>,
    /// Read when they are first needed.
    operand_rows: OnceLock<operands::OperandRows>,
}

pub(super) fn words(code: &[u8]) -> impl DoubleEndedIterator<Item = u128> + ExactSizeIterator {
    code.as_chunks::<SIZE>()
        .0
        .iter()
        .map(|bytes| u128::from_le_bytes(*bytes))
}

impl Table {
    pub fn of(sm: Sm) -> Option<&'static Self> {
        static TABLES: [OnceLock<Table>; 13] = [const { OnceLock::new() }; 13];
        // sm_101 is sm_110's first name.
        let generation = if sm.number == 101 { 11 } else { sm.number / 10 };
        if sm.number < 75 {
            return None;
        }
        let table = TABLES.get(generation as usize)?;
        Some(table.get_or_init(|| Self::read(generation).expect("a well-formed opcode table")))
    }

    fn read(generation: u32) -> Option<Self> {
        let mut rows = vec![(Bits::default(), Box::from([0])); 1 << 12];
        let mut mnemonics = vec!["?".to_owned()];
        for line in SOURCE.lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<_> = line.split(' ').collect();
            let (generations, opcode, bits, names) = match &words[..] {
                [generations, opcode, _] => (generations, opcode, "", &words[2..]),
                [generations, opcode, bits, names @ ..] => (generations, opcode, *bits, names),
                _ => return None,
            };
            if generations
                .split(',')
                .any(|each| each.parse() == Ok(generation))
            {
                let opcode = usize::from_str_radix(opcode, 16).ok()?;
                let ids = names.iter().map(|name| id_of(name, &mut mnemonics));
                rows[opcode] = (Bits::parse(bits)?, ids.collect());
            }
        }
        Some(Self {
            generation,
            rows,
            operand_rows: OnceLock::new(),
            meanings: mnemonics.iter().map(|name| meaning(name)).collect(),
            is_plain: mnemonics.iter().map(|name| is_plain(name)).collect(),
            mnemonics,
        })
    }

    fn id(&self, word: u128) -> u16 {
        let (bits, ids) = &self.rows[bits::OPCODE.of(word) as usize];
        match **ids {
            [only] => only,
            _ => ids[bits.of(word) as usize],
        }
    }

    /// A section ends with a branch to itself, then NOPs.
    pub fn without_padding<'a>(&self, code: &'a [u8]) -> &'a [u8] {
        let padding = words(code)
            .rev()
            .take_while(|&word| self.is_padding(word))
            .count();
        &code[..(code.len() / SIZE - padding) * SIZE]
    }

    /// The most registers that it asks for with `setmaxnreg`.
    pub fn register_limit(&self, code: &[u8]) -> Option<u32> {
        let requests =
            words(code).filter(|&word| self.mnemonics[usize::from(self.id(word))] == "USETMAXREG");
        requests.map(|word| bits::REGISTER_COUNT.of(word)).max()
    }

    fn is_padding(&self, word: u128) -> bool {
        match self.mnemonics[usize::from(self.id(word))].as_str() {
            "NOP" => true,
            "BRA" => self.target(word, 0) == 0,
            _ => false,
        }
    }

    /// From sm_90 on, the distance has a low byte elsewhere.
    fn target(&self, word: u128, offset: u32) -> u32 {
        let high = sign_extended((word >> bits::DISTANCE_SHIFT) as u64, bits::DISTANCE_LENGTH);
        let distance = if self.generation >= 9 {
            high << 8 | i64::from(bits::DISTANCE_LOW.of(word))
        } else {
            high
        };
        offset
            .wrapping_add(SIZE as u32)
            .wrapping_add((distance as u32).wrapping_mul(4))
    }

    pub fn decode(&'static self, code: &[u8], function: &Function, map: &CodeMap) -> Decoded {
        let mut instructions = Vec::with_capacity(code.len() / SIZE);
        let mut modified = Vec::new();
        let mut calls_pointer = map.calls_pointer(function.place);
        for (word, offset) in words(code).zip((0..=u32::MAX).step_by(SIZE)) {
            let id = self.id(word);
            let name = &self.mnemonics[usize::from(id)];
            let meaning = self.meanings[usize::from(id)];
            // It is filled in where it lies: to copy fields that were just written stalls the CPU.
            let instruction =
                instructions.push_mut(Instruction::new(offset, SIZE as u8, name, meaning));
            instruction.ids = [id, 0];
            if self.is_plain[usize::from(id)] {
                continue;
            }
            meaning::refine(&mut instruction.traits, word, self.generation);
            if let Some(modifier) = modifiers::modifier(name, word)
                && !modified.contains(&(id, modifier))
            {
                modified.push((id, modifier));
            }
            if name == "CALL" && bits::OPCODE.of(word) == POINTER_CALL {
                calls_pointer = true;
            }
            if instruction.class == Branch || name == "EXIT" {
                instruction.flow = self.flow(word, instruction, function, map);
            }
        }
        if function.stated_spills.is_some() {
            mark_recorded(&mut instructions, function, map);
        } else if function.has_stack {
            spills::mark_by_address(&mut instructions, code);
        }
        // The driver's functions are called through a register too, but the cubin names them.
        let callees = map.callees_of(function.place, code.len());
        calls_pointer |= callees.is_empty()
            && instructions
                .iter()
                .any(|each| each.flow == Flow::Call(None));
        Decoded {
            instructions,
            callees,
            calls_pointer,
            modified,
        }
    }

    fn flow(
        &self,
        word: u128,
        instruction: &Instruction,
        function: &Function,
        map: &CodeMap,
    ) -> Flow {
        let target = self.target(word, instruction.offset);
        let is_sure = bits::GUARD.of(word) == ALWAYS && bits::CONDITION.of(word) == ALWAYS;
        let is_plain = bits::BRANCH_MODE.of(word) == 0 && bits::PLAIN_BRANCH.of(word) == 1;
        match &*instruction.mnemonic {
            "BRA" if is_sure && is_plain => Flow::Jump(target),
            "BRA" => Flow::Branch(target),
            // A relative call also serves as a long branch.
            "CALL" if bits::OPCODE.of(word) == RELATIVE_CALL => {
                let callee = map.function_at(function.place.wrapping_add(target.into()));
                callee.map_or(Flow::Branch(target), |callee| Flow::Call(Some(callee)))
            }
            "CALL" => Flow::Call(
                map.referred_to_at(function.place.wrapping_add(instruction.offset.into())),
            ),
            "EXIT" | "RET" if is_sure => Flow::End,
            "EXIT" | "RET" => Flow::Next,
            _ => Flow::Indirect,
        }
    }

    /// As far as the bits are known: the guard, the mnemonic, a width and a target.
    pub fn texts(
        &self,
        code: &[u8],
        program: &Program,
        instructions: &[Instruction],
        labels: &Labels,
    ) -> Texts {
        let mut texts = Texts::with_capacity(instructions.len());
        for (word, instruction) in words(code).zip(instructions) {
            let mnemonic = &*instruction.mnemonic;
            let mut line = guard(word, mnemonic) + mnemonic;
            // A word's width goes without saying.
            if let Some(modifier) = modifiers::modifier(mnemonic, word)
                && modifier != "32"
            {
                line.extend([".", modifier]);
            }
            if let Some(target) = instruction.flow.target()
                && let Some(label) = labels.get(&target)
            {
                write!(line, " `({label})").ok();
            }
            if let Flow::Call(Some(callee)) = instruction.flow {
                write!(
                    line,
                    " `({})",
                    crate::text::printable(program.name_of(callee).stored())
                )
                .ok();
            }
            texts.push(&line);
        }
        texts
    }
}

/// The place of a name among the mnemonics, which gain it if it is new.
fn id_of(name: &str, mnemonics: &mut Vec<String>) -> u16 {
    if let Some(known) = mnemonics.iter().position(|known| known == name) {
        return known as u16;
    }
    mnemonics.push(name.to_owned());
    (mnemonics.len() - 1) as u16
}

/// "@!P0 ", or nothing.
fn guard(word: u128, mnemonic: &str) -> String {
    if bits::GUARD.of(word) == ALWAYS {
        return String::new();
    }
    let not = if bits::GUARD_NEGATED.of(word) == 1 {
        "!"
    } else {
        ""
    };
    let is_uniform = mnemonic.starts_with('U') || is_among(mnemonic, "LDCU S2UR");
    let file = if is_uniform { "UP" } else { "P" };
    match bits::GUARD_NUMBER.of(word) {
        ALWAYS => format!("@{not}{file}T "),
        number => format!("@{not}{file}{number} "),
    }
}

fn width(word: u128) -> (u8, &'static str) {
    match bits::OPCODE.of(word) {
        WIDE_LOAD | WIDE_STORE => (32, ".256"),
        _ => WIDTHS[bits::ACCESS_WIDTH.of(word) as usize],
    }
}
