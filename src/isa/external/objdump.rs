//! AMD instructions from what llvm-objdump prints.

use super::own_section;
use crate::isa::amd::Meaning;
use crate::isa::amd::stack::{self, Slot, StackAccess};
use crate::isa::instruction::{Instruction, index_at};
use crate::isa::{Disassembly, Flow, Function, Program};
use crate::text;

/// They are numbers and our own words, so that no name from a file can become an option.
pub(super) fn arguments(program: &Program, function: &Function) -> String {
    let start = function.address;
    let stop = function.address.saturating_add(function.bytes.len() as u64);
    // The ELF header states neither.
    let major = program
        .target
        .as_ref()
        .and_then(|target| target.gfx())
        .map_or(0, |gfx| gfx.major);
    let features = match (major >= 11, major >= 10 && function.is_wave64) {
        (true, true) => " --mattr=+real-true16,+wavefrontsize64",
        (true, false) => " --mattr=+real-true16",
        (false, true) => " --mattr=+wavefrontsize64",
        (false, false) => "",
    };
    format!("-d{features} --symbolize-operands --start-address={start} --stop-address={stop}")
}

pub(super) fn parse(output: &str, program: &Program, function: &Function) -> Disassembly {
    let name = function.name.stored();
    let mut listing = Disassembly::empty(program, function);
    // In a relocatable object, every section has the kernel's addresses.
    for line in own_section(output, "Disassembly of section ", &format!(" <{name}>:")).lines() {
        let Some((text, comment)) = line
            .strip_prefix('\t')
            .and_then(|line| line.split_once("//"))
        else {
            let label = line
                .strip_suffix(">:")
                .and_then(|line| line.split_once(" <"))
                .map(|(_, label)| label);
            let label = label
                .filter(|label| !label.starts_with(name))
                .map(|label| text::printable(label).into_owned());
            listing
                .labels
                .extend(label.map(|label| (listing.instructions.len(), label)));
            continue;
        };
        let text = text.trim();
        let comment = comment.split(" <").next().unwrap_or(comment).trim();
        let (address, words) = comment.split_once(": ").unwrap_or_default();
        let offset = u64::from_str_radix(address, 16)
            .map_or(0, |address| address.wrapping_sub(function.address) as u32);
        let mnemonic = text.split(' ').next().unwrap_or_default();
        let size = (words.split_whitespace().count() * 4) as u8;
        let meaning = Meaning::of(mnemonic);
        let mut instruction = Instruction::new(
            offset,
            size,
            mnemonic.to_owned(),
            (meaning.class, meaning.traits),
        );
        let distance = words
            .get(4..8)
            .and_then(|digits| u16::from_str_radix(digits, 16).ok())
            .unwrap_or(0);
        let target = offset.wrapping_add_signed(4 + 4 * i32::from(distance.cast_signed()));

        instruction.flow = match mnemonic {
            "s_branch" => Flow::Jump(target),
            "s_endpgm" | "s_setpc_b64" | "s_set_pc_i64" => Flow::End,
            "s_swappc_b64" | "s_swap_pc_i64" => Flow::Call(None),
            _ if mnemonic.starts_with("s_cbranch") => Flow::Branch(target),
            _ => Flow::Next,
        };
        listing.instructions.push(instruction);
        listing
            .texts
            .push(&text::printable(&text.replace('\t', " ")));
    }
    mark_stack(&mut listing, program, function);
    listing
}

/// By our own decoder where there is one, and else by the operands in the text.
fn mark_stack(listing: &mut Disassembly, program: &Program, function: &Function) {
    if let Ok(own) = program.instructions(function) {
        for instruction in &mut listing.instructions {
            if let Some(index) = index_at(&own, instruction.offset)
                && own[index].mnemonic == instruction.mnemonic
            {
                instruction.class = own[index].class;
                instruction.is_spill = own[index].is_spill;
            }
        }
    } else if function.has_stack {
        let descriptor = stack_descriptor(listing);
        let texts = listing.texts.all().enumerate();
        let accesses: Vec<_> = texts
            .filter_map(|(index, text)| {
                stack_access(
                    index,
                    text,
                    descriptor.as_deref().unwrap_or("s[0:3]"),
                    function,
                )
            })
            .collect();
        stack::mark_in_memory(&mut listing.instructions, &accesses, function);
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split([' ', ','])
        .filter(|word| !word.is_empty())
        .collect()
}

/// The registers to which a kernel first adds its wave's offset.
fn stack_descriptor(listing: &Disassembly) -> Option<String> {
    if !listing.function.is_kernel {
        return None;
    }
    listing.texts.all().find_map(|text| match words(text)[..] {
        ["s_add_u32", sum, first, offset] if sum == first && offset.starts_with('s') => {
            let first: u16 = first.strip_prefix('s')?.parse().ok()?;
            first
                .is_multiple_of(4)
                .then(|| format!("s[{first}:{}]", first + 3))
        }
        _ => None,
    })
}

/// As in `buffer_store_dword v1, off, s[0:3], 0 offset:4` or `scratch_load_b64 v[0:1], off, s33`.
fn stack_access(
    index: usize,
    text: &str,
    descriptor: &str,
    function: &Function,
) -> Option<StackAccess> {
    let words = words(text);
    let is_store = words.first()?.contains("store");
    let (data, vector, scalar) = match words[..] {
        [name, data, vector, own, scalar, ..]
            if name.starts_with("buffer_") && function.has_stack_in_buffer && own == descriptor =>
        {
            (data, vector, scalar)
        }
        [name, vector, data, scalar, ..] if name.starts_with("scratch_") && is_store => {
            (data, vector, scalar)
        }
        [name, data, vector, scalar, ..] if name.starts_with("scratch_") => (data, vector, scalar),
        _ => return None,
    };
    let offset = words
        .iter()
        .find_map(|word| word.strip_prefix("offset:")?.parse().ok());
    let slot = Slot {
        base: scalar
            .strip_prefix('s')
            .and_then(|number| number.parse().ok()),
        offset: offset.unwrap_or(0),
    };
    Some(StackAccess {
        index,
        is_store,
        words: register_count(data).unwrap_or(1),
        slot: (vector == "off").then_some(slot),
    })
}

/// Of `v[4:7]`.
fn register_count(operand: &str) -> Option<u32> {
    let (first, last) = operand.get(2..)?.strip_suffix(']')?.split_once(':')?;
    let first: u8 = first.parse().ok()?;
    let last: u8 = last.parse().ok()?;
    Some(u32::from(last.checked_sub(first)?) + 1)
}
