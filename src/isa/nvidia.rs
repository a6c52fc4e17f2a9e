//! Mnemonics, guards, access widths and branch targets of sm_75 and later.

use std::fmt::Write;
use std::sync::OnceLock;

use super::Class::{self, Barrier, Branch, Matrix, Memory, Other, Scratch, Shared, Unknown};
use super::bits::{Bits, field, sign_extended};
use super::program::Decoded;
use super::texts::Texts;
use super::{Flow, Function, Instruction, Work};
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

pub(super) fn meaning(mnemonic: &str) -> (Class, Work) {
    let is_in = |names: &str| names.split(' ').any(|name| name == mnemonic);
    let class = CLASSES
        .iter()
        .find(|(_, names)| is_in(names))
        .map(|(class, _)| *class);
    let work = Work {
        is_fp64: is_in("DADD DMUL DFMA DSETP DSET DMNMX DMMA"),
        is_atomic: is_in("ATOM ATOMG ATOMS RED REDG REDAS SUATOM SURED UTMAREDG UBLKRED"),
        is_async_copy: is_in("LDGSTS UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED"),
        // The bits have the true width.
        loaded_bytes: is_in("LD LDG LDGSTS").into(),
    };
    (
        class.unwrap_or(if mnemonic.ends_with("MMA") {
            Matrix
        } else {
            Other
        }),
        work,
    )
}

#[derive(Debug)]
pub(super) struct Table {
    generation: u32,
    /// By opcode: the bits that choose a mnemonic, and the id for each of their values.
    rows: Vec<(Bits, Box<[u16]>)>,
    /// The first stands for what is unknown.
    pub mnemonics: Vec<String>,
    meanings: Vec<(Class, Work)>,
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
            let id_of = |name: &&str| {
                mnemonics
                    .iter()
                    .position(|known| known == name)
                    .unwrap_or_else(|| {
                        mnemonics.push((*name).to_owned());
                        mnemonics.len() - 1
                    }) as u16
            };
            if generations
                .split(',')
                .any(|each| each.parse() == Ok(generation))
            {
                rows[usize::from_str_radix(opcode, 16).ok()?] =
                    (Bits::parse(bits)?, names.iter().map(id_of).collect());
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
        let (bits, ids) = &self.rows[field(word, 0, 12) as usize];
        ids[bits.of(word) as usize]
    }

    /// A section ends with a branch to itself, then NOPs.
    pub fn without_padding<'a>(&self, code: &'a [u8]) -> &'a [u8] {
        let is = |word: u128, name: &str| self.mnemonics[usize::from(self.id(word))] == name;
        let is_padding =
            |word: &u128| is(*word, "NOP") || (is(*word, "BRA") && self.target(*word, 0) == 0);
        &code[..(code.len() / SIZE - words(code).rev().take_while(is_padding).count()) * SIZE]
    }

    /// From sm_90 on, the distance has a low byte elsewhere.
    fn target(&self, word: u128, offset: u32) -> u32 {
        let high = sign_extended((word >> 34) as u64, 48);
        let distance = if self.generation >= 9 {
            high << 8 | i64::from(field(word, 16, 8))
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
            if instruction.work.loaded_bytes > 0 {
                instruction.work.loaded_bytes = width(word).0;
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
        let is_sure = field(word, 12, 4) == ALWAYS;
        let is_sure = is_sure && field(word, 87, 4) == ALWAYS;
        match &*instruction.mnemonic {
            // The form without bit 11 also tests a uniform predicate.
            "BRA" if is_sure && field(word, 32, 2) == 0 && field(word, 11, 1) == 1 => {
                Flow::Jump(target)
            }
            "BRA" => Flow::Branch(target),
            // A relative call also serves as a long branch.
            "CALL" if field(word, 0, 12) == RELATIVE_CALL => {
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
    pub fn texts<'l>(
        &self,
        code: &[u8],
        instructions: &[Instruction],
        label_at: impl Fn(u32) -> Option<&'l str>,
        name_of: impl Fn(u32) -> String,
    ) -> Texts {
        let text = |(word, instruction): (u128, &Instruction)| {
            let mnemonic = &*instruction.mnemonic;
            let uniform = if mnemonic.starts_with('U') || mnemonic == "LDCU" || mnemonic == "S2UR" {
                "U"
            } else {
                ""
            };
            let mut text = match (
                field(word, 12, 3),
                if field(word, 15, 1) == 1 { "!" } else { "" },
            ) {
                (ALWAYS, "") => mnemonic.to_owned(),
                (ALWAYS, not) => format!("@{not}{uniform}PT {mnemonic}"),
                (guard, not) => format!("@{not}{uniform}P{guard} {mnemonic}"),
            };
            if [
                "LD", "ST", "LDG", "STG", "LDS", "STS", "LDL", "STL", "LDGSTS",
            ]
            .contains(&mnemonic)
            {
                text.push_str(width(word).1);
            }
            if let Some(label) = instruction.flow.target().and_then(&label_at) {
                write!(text, " `({label})").ok();
            }
            if let Flow::Call(Some(callee)) = instruction.flow {
                write!(text, " `({})", name_of(callee)).ok();
            }
            text
        };
        let mut texts = Texts::with_capacity(instructions.len());
        for text in words(code).zip(instructions).map(text) {
            texts.push(&text);
        }
        texts
    }
}

fn width(word: u128) -> (u8, &'static str) {
    match field(word, 0, 12) {
        WIDE_LOAD | WIDE_STORE => (32, ".256"),
        _ => WIDTHS[field(word, 73, 3) as usize],
    }
}

pub(super) fn mark_spills(instructions: &mut [Instruction], function: &Function, map: &CodeMap) {
    for offset in map.spills_of(function.place) {
        if let Ok(index) =
            instructions.binary_search_by_key(&offset, |instruction| instruction.offset)
        {
            instructions[index].is_spill = true;
        }
    }
}
