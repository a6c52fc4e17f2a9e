//! AMD instructions from what llvm-objdump prints.

use super::own_section;
use crate::isa::amd::Meaning;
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
        let mut instruction = Meaning::of(mnemonic).instruction(function, offset, size);
        let distance = words
            .get(4..8)
            .and_then(|digits| u16::from_str_radix(digits, 16).ok())
            .unwrap_or(0);
        let target = offset.wrapping_add_signed(4 + 4 * i32::from(distance.cast_signed()));
        instruction.mnemonic = mnemonic.to_owned().into();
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
    listing
}
