//! Which local loads and stores are spills: by the cubin's record, or else by their addresses.

use foldhash::HashSet;

use super::meaning::is_among;
use super::{bits, width, words};
use crate::format::code_map::CodeMap;
use crate::isa::instruction::index_at;
use crate::isa::{Class, Function, Instruction};

use super::operands::STACK_POINTER;
/// The form in which all three sources are registers.
const ALL_REGISTERS: u32 = 1;
/// What a compiler makes an array's address with, and what we cannot read.
const ADDRESS_ARITHMETIC: &str = "MOV IMAD IADD IADD3 VIADD LEA LOP3 SEL PRMT R2UR CS2R ?";

pub(in crate::isa) fn mark_recorded(
    instructions: &mut [Instruction],
    function: &Function,
    map: &CodeMap,
) {
    for offset in map.spills_of(function.place) {
        if let Some(index) = index_at(instructions, offset) {
            instructions[index].is_spill = true;
        }
    }
}

/// A spill lies at a fixed distance from the stack pointer. So can an element of an array, but then
/// the function takes an address on its stack.
pub(super) fn mark_by_address(instructions: &mut [Instruction], code: &[u8]) {
    let mut fixed = Vec::new();
    let mut stored = HashSet::default();
    let mut takes_address = false;
    for (index, (word, instruction)) in words(code).zip(&*instructions).enumerate() {
        takes_address |= copies_stack_pointer(word, instruction);
        if instruction.class == Class::Scratch
            && bits::SOURCE_A.of(word) == STACK_POINTER
            && bits::HAS_UNIFORM.of(word) == 0
        {
            fixed.push((index, word));
            if instruction.mnemonic == "STL" {
                stored.extend(slots(word));
            }
        }
    }
    for (index, word) in fixed {
        let instruction = &mut instructions[index];
        if !takes_address {
            instruction.is_spill = true;
        } else if instruction.mnemonic == "LDL" {
            // What is never read back in this way, such as printf's arguments, is no spill.
            instruction.may_be_spill = slots(word).any(|slot| stored.contains(&slot));
        }
    }
}

/// The words of the stack that an access touches.
fn slots(word: u128) -> std::ops::Range<u32> {
    let offset = bits::ADDRESS_OFFSET.of(word);
    let (bytes, _) = width(word);
    offset / 4..(offset + u32::from(bytes)).div_ceil(4)
}

fn copies_stack_pointer(word: u128, instruction: &Instruction) -> bool {
    let as_second = bits::SOURCE_B.of(word) == STACK_POINTER;
    if is_among(&instruction.mnemonic, "ST STG STS STL") {
        return as_second;
    }
    let is_read = bits::SOURCE_A.of(word) == STACK_POINTER
        || bits::SOURCE_C.of(word) == STACK_POINTER
        || (as_second && bits::FORM.of(word) == ALL_REGISTERS);
    // To make room for a frame is not to take an address.
    let moves_it = bits::DESTINATION.of(word) == STACK_POINTER && instruction.mnemonic != "R2UR";
    is_read && !moves_it && is_among(&instruction.mnemonic, ADDRESS_ARITHMETIC)
}
