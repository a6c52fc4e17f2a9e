//! Mnemonics, guards, access widths and branch targets of sm_75 and later.

use std::fmt::Write;
use std::sync::OnceLock;

use super::Class::{self, Barrier, Branch, Matrix, Memory, Other, Scratch, Shared, Unknown};
use super::Program;
use super::bits::{Bits, sign_extended};
use super::instruction::index_at;
use super::listing::Labels;
use super::program::Decoded;
use super::texts::Texts;
use super::{Flow, Function, Instruction, Traits};
use crate::arch::nvidia::Sm;
use crate::format::code_map::CodeMap;

/// `scripts/opcodes/nvidia.py` makes it.
const SOURCE: &str = include_str!("../../assets/nvidia-opcodes.txt");
pub(super) const SIZE: usize = 16;
/// The predicate that always holds.
const ALWAYS: u32 = 7;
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
/// The places of an instruction's fields.
mod bits {
    use crate::isa::bits::BitRun;

    pub const OPCODE: BitRun = BitRun::new(0, 12);
    /// Clear in the form of a branch that also tests a uniform predicate.
    pub const PLAIN_BRANCH: BitRun = BitRun::new(11, 1);
    /// The predicate's number, and above it whether it is negated.
    pub const GUARD: BitRun = BitRun::new(12, 4);
    pub const GUARD_NUMBER: BitRun = BitRun::new(12, 3);
    pub const GUARD_NEGATED: BitRun = BitRun::new(15, 1);
    /// From sm_90 on.
    pub const DISTANCE_LOW: BitRun = BitRun::new(16, 8);
    /// Not 0 in a branch that is taken only if the warp has diverged, or has not.
    pub const BRANCH_MODE: BitRun = BitRun::new(32, 2);
    pub const DISTANCE_SHIFT: u32 = 34;
    pub const DISTANCE_LENGTH: u32 = 48;
    pub const ACCESS_WIDTH: BitRun = BitRun::new(73, 3);
    /// A second predicate, which branches and exits have.
    pub const CONDITION: BitRun = BitRun::new(87, 4);
}

const WIDE_LOAD: u32 = 0x97e;
const WIDE_STORE: u32 = 0x97f;
const RELATIVE_CALL: u32 = 0x944;

const CLASSES: &[(Class, &str)] = &[
    (Unknown, "?"),
    (Scratch, "LDL STL"),
    (Shared, "LDS STS LDSM STSM ATOMS"),
    (
        Memory,
        "LD ST LDG STG LDGSTS ATOM ATOMG RED REDG UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED TEX TLD TLD4 TXD SULD SUST",
    ),
    (Barrier, "BAR UCGABAR_ARV UCGABAR_WAIT"),
    (Branch, "BRA BRX BRXU JMP JMX JMXU CALL CAL JCAL RET"),
];

fn is_among(mnemonic: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == mnemonic)
}

pub(super) fn meaning(mnemonic: &str) -> (Class, Traits) {
    let class = CLASSES
        .iter()
        .find(|(_, names)| is_among(mnemonic, names))
        .map(|(class, _)| *class);
    let traits = Traits {
        is_fp64: is_among(mnemonic, "DADD DMUL DFMA DSETP DSET DMNMX DMMA"),
        is_atomic: is_among(
            mnemonic,
            "ATOM ATOMG ATOMS RED REDG REDAS SUATOM SURED UTMAREDG UBLKRED",
        ),
        is_async_copy: is_among(mnemonic, "LDGSTS UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED"),
        // The bits have the true width.
        loaded_bytes: is_among(mnemonic, "LD LDG LDGSTS").into(),
    };
    (
        class.unwrap_or(if mnemonic.ends_with("MMA") {
            Matrix
        } else {
            Other
        }),
        traits,
    )
}

#[derive(Debug)]
pub(super) struct Table {
    generation: u32,
    /// By opcode: the bits that choose a mnemonic, and the id for each of their values.
    rows: Vec<(Bits, Box<[u16]>)>,
    /// The first stands for what is unknown.
    pub mnemonics: Vec<String>,
    meanings: Vec<(Class, Traits)>,
}

fn words(code: &[u8]) -> impl DoubleEndedIterator<Item = u128> + ExactSizeIterator {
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
        let table = TABLES
            .get(generation as usize)
            .filter(|_| sm.number >= 75)?;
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
            meanings: mnemonics.iter().map(|name| meaning(name)).collect(),
            mnemonics,
        })
    }

    fn id(&self, word: u128) -> u16 {
        let (bits, ids) = &self.rows[bits::OPCODE.of(word) as usize];
        ids[bits.of(word) as usize]
    }

    /// A section ends with a branch to itself, then NOPs.
    pub fn without_padding<'a>(&self, code: &'a [u8]) -> &'a [u8] {
        let padding = words(code)
            .rev()
            .take_while(|&word| self.is_padding(word))
            .count();
        &code[..(code.len() / SIZE - padding) * SIZE]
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
        for (word, offset) in words(code).zip((0..=u32::MAX).step_by(SIZE)) {
            let id = self.id(word);
            let name = &self.mnemonics[usize::from(id)];
            let meaning = self.meanings[usize::from(id)];
            let mut instruction = Instruction {
                ids: [id, 0],
                ..Instruction::new(offset, SIZE as u8, name, meaning)
            };
            if instruction.traits.loaded_bytes > 0 {
                instruction.traits.loaded_bytes = width(word).0;
            } else if instruction.class == Branch || name == "EXIT" {
                instruction.flow = self.flow(word, &instruction, function, map);
            }
            instructions.push(instruction);
        }
        mark_spills(&mut instructions, function, map);
        Decoded {
            instructions,
            callees: map.callees_of(function.place, code.len()),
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
            if is_among(mnemonic, "LD ST LDG STG LDS STS LDL STL LDGSTS") {
                line.push_str(width(word).1);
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

pub(super) fn mark_spills(instructions: &mut [Instruction], function: &Function, map: &CodeMap) {
    for offset in map.spills_of(function.place) {
        if let Some(index) = index_at(instructions, offset) {
            instructions[index].is_spill = true;
        }
    }
}
