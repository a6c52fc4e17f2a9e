//! A disassembler for gfx9 to gfx12.5.

mod access;
mod addresses;
mod item;
mod meaning;
mod operation;
pub(super) mod schedule;
mod special;
pub(super) mod stack;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod word;

use std::fmt::Write;

use super::bits::sign_extended;
use super::program::Decoded;
use super::texts::Texts;
use super::{Class, Flow, Function, Instruction, Traits};
use crate::format::code_map::CodeMap;
use crate::isa::listing::Labels;
use addresses::Addresses;
use meaning::Control;
pub(super) use meaning::Meaning;
pub(super) use operation::Words;
pub(super) use table::Table;
use word::{Mode, Word};

/// What the compiler leaves between functions: zeros, `s_nop 0` and `s_code_end`.
const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];

pub(super) fn without_padding(code: &[u8]) -> &[u8] {
    let words = code.as_chunks().0.iter().rev();
    let padding = words
        .take_while(|word| PADDING.contains(&u32::from_le_bytes(**word)))
        .count();
    &code[..(code.len() / 4 - padding) * 4]
}

impl Table {
    pub fn decode(&'static self, code: &[u8], function: &Function, map: &CodeMap) -> Decoded {
        let mut instructions = Vec::with_capacity(code.len() / 5);
        let mut addresses = Addresses::new(map, function);
        let may_spill = function.has_stack || function.stated_spills > Some(0);
        let mut words = Vec::new();
        let mut offset = 0;
        while let Some(rest) = code.get(offset as usize..).filter(|rest| rest.len() >= 4) {
            let word = Word::decode(self, rest);
            let instruction = match &word {
                Some(word) => self.instruction(word, offset, &mut addresses),
                None => Instruction::new(offset, 4, ".long", (Class::Unknown, Traits::default())),
            };
            offset += u32::from(instruction.size);
            instructions.push(instruction);
            if may_spill {
                words.push(word);
            }
        }
        let mut callees = addresses.named;
        for instruction in &mut instructions {
            if let (Flow::Branch(target), true) =
                (instruction.flow, instruction.mnemonic.starts_with("s_call"))
            {
                let callee = map.function_at(
                    function
                        .place
                        .wrapping_add_signed(target.cast_signed().into()),
                );
                callees.extend(callee);
                instruction.flow = if callee.is_some() {
                    Flow::Call(callee)
                } else {
                    instruction.flow
                };
            }
        }
        if may_spill {
            stack::mark(&mut instructions, &words, function);
        }
        let calls_pointer = instructions
            .iter()
            .any(|each| each.flow == Flow::Call(None));
        Decoded {
            instructions,
            callees,
            calls_pointer,
            modified: Vec::new(),
        }
    }

    fn instruction(
        &'static self,
        word: &Word,
        offset: u32,
        addresses: &mut Addresses,
    ) -> Instruction {
        let Word { row, second, .. } = *word;
        let mnemonic = self.mnemonics[usize::from(row.id)].as_str();
        let mut instruction = Instruction::new(
            offset,
            word.size,
            mnemonic,
            (row.meaning.class, row.meaning.traits),
        );
        instruction.ids = [row.id, second.map_or(0, |second| second.id)];
        instruction.traits.is_fp64 |= second.is_some_and(|second| second.meaning.traits.is_fp64);
        instruction.traits.is_async_copy |=
            row.meaning.traits.loaded_bytes > 0 && word.has_modifier("lds");
        let distance = row
            .branch
            .map(|bits| sign_extended(bits.of(word.bits).into(), 16) as i32);
        instruction.flow = match (
            row.meaning.control,
            distance.map(|words| offset.wrapping_add_signed(4 + 4 * words)),
        ) {
            (Control::Jump, Some(target)) => Flow::Jump(target),
            (_, Some(target)) => Flow::Branch(target),
            (Control::None | Control::SetBanks, _) => Flow::Next,
            (Control::End, _) => Flow::End,
            _ => addresses.follow(word, offset),
        };
        instruction
    }

    /// Each instruction's bits, and the mode that it runs in.
    fn words<'a>(
        &'static self,
        code: &'a [u8],
        function: &Function,
        instructions: &'a [Instruction],
    ) -> impl Iterator<Item = (Option<Word<'static>>, Mode)> + use<'a> {
        let mut next = Mode {
            is_wave64: function.is_wave64 || self.gfx.major < 10,
            banks: 0,
        };
        instructions.iter().map(move |instruction| {
            let word = code
                .get(instruction.offset as usize..)
                .and_then(|rest| Word::decode(self, rest));
            let mode = next;
            match (word, instruction.flow) {
                (Some(word), _) if word.row.meaning.control == Control::SetBanks => {
                    next.banks = word.bits as u8
                }
                (_, Flow::Next | Flow::Call(_)) => {}
                _ => next.banks = 0,
            }
            (word, mode)
        })
    }

    pub fn texts(
        &'static self,
        code: &[u8],
        function: &Function,
        instructions: &[Instruction],
        labels: &Labels,
    ) -> Texts {
        let mut texts = Texts::with_capacity(instructions.len());
        for ((word, mode), instruction) in
            self.words(code, function, instructions).zip(instructions)
        {
            texts.add(|text| match word {
                Some(word) => {
                    let label = instruction
                        .flow
                        .target()
                        .and_then(|target| labels.get(&target));
                    word.write(mode, label.map(String::as_str), text)
                }
                None => {
                    let bytes = code[instruction.offset as usize..]
                        .first_chunk()
                        .copied()
                        .unwrap_or_default();
                    write!(text, ".long {:#010x}", u32::from_le_bytes(bytes))
                }
            });
        }
        texts
    }
}
