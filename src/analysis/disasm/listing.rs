//! From what a disassembler prints to one kernel's lines, each with its class.

use foldhash::HashSet;

use crate::format::model::Kernel;
use crate::target::Target;
use crate::target::amd::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Memory,
    Shared,
    /// AMD's scratch, NVIDIA's local memory.
    Scratch,
    Matrix,
    Barrier,
    Branch,
    Other,
    Label,
    /// Bytes that the program could not decode.
    Data,
}

use Class::{Barrier, Branch, Data, Label, Matrix, Memory, Other, Scratch, Shared};

impl Class {
    pub const COUNTED: [(Self, &str); 6] = [
        (Memory, "memory"),
        (Shared, "shared"),
        (Scratch, "scratch"),
        (Matrix, "matrix"),
        (Barrier, "barrier"),
        (Branch, "branch"),
    ];
}

/// By how the mnemonic begins.
const AMD_CLASSES: &[(Class, &[&str])] = &[
    (Data, &[".", "<"]),
    (Scratch, &["scratch_"]),
    (Shared, &["ds_"]),
    (Memory, &["global_", "flat_", "buffer_", "tbuffer_", "image_", "tensor_", "s_load", "s_store", "s_buffer_"]),
    (Matrix, &["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]),
    (Barrier, &["s_barrier"]),
    (Branch, &["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_call"]),
];

/// By the mnemonic up to its first dot.
const NVIDIA_CLASSES: &[(Class, &[&str])] = &[
    (Data, &[""]),
    (Scratch, &["LDL", "STL"]),
    (Shared, &["LDS", "STS", "LDSM", "STSM", "ATOMS"]),
    (Memory, &["LD", "ST", "LDG", "STG", "LDGSTS", "ATOM", "ATOMG", "RED", "REDG", "UTMALDG", "UTMASTG", "UBLKCP"]),
    (Memory, &["TEX", "TLD", "TLD4", "TXD", "SULD", "SUST"]),
    (Barrier, &["BAR", "UCGABAR_ARV", "UCGABAR_WAIT"]),
    (Branch, &["BRA", "BRX", "BRXU", "JMP", "JMX", "CALL", "CAL", "JCAL", "RET"]),
];

pub(super) struct Line {
    pub text: String,
    pub class: Class,
    pub is_spill: bool,
}

impl Line {
    fn label(name: &str) -> Self {
        Self { text: format!("{name}:"), class: Label, is_spill: false }
    }
}

fn classify(classes: &[(Class, &[&str])], matches: impl Fn(&str) -> bool) -> Option<Class> {
    classes.iter().find(|(_, names)| names.iter().any(|name| matches(name))).map(|(class, _)| *class)
}

/// The section of the output that has the kernel's label, else the first that has any code.
fn own_section<'a>(output: &'a str, separator: &str, label: &str) -> &'a str {
    let mut sections = output.split(separator).skip(1);
    let labelled = sections.clone().find(|section| section.lines().any(|line| line.ends_with(label)));
    labelled.or_else(|| sections.next()).unwrap_or(output)
}

pub(super) fn of_objdump(output: &str, kernel: &Kernel, target: Option<&Target>) -> Vec<Line> {
    let name = kernel.name.stored();
    let has_stack = kernel.stack_bytes > Some(0);
    // Older processors reach their stack with buffer instructions.
    let version = target.and_then(|target| Version::of(target.processor()));
    let buffers_are_scratch = has_stack && version.is_some_and(|version| !version.has_architected_scratch());
    let spills = kernel.amd().is_some_and(|amd| amd.vector_spills > Some(0));

    // In a relocatable object, every section has the kernel's addresses.
    let section = own_section(output, "Disassembly of section ", &format!(" <{name}>:"));
    let lines = section.lines().filter_map(|line| {
        let Some((instruction, comment)) = line.strip_prefix('\t').and_then(|line| line.split_once("//")) else {
            let (_, label) = line.strip_suffix(">:")?.split_once(" <")?;
            return (!label.starts_with(name)).then(|| Line::label(label));
        };
        let instruction = instruction.trim();
        let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| instruction.starts_with(prefix));
        let class = match buffers_are_scratch && begins(&["buffer_load", "buffer_store"]) {
            true => Scratch,
            false => classify(AMD_CLASSES, |prefix| begins(&[prefix])).unwrap_or(Other),
        };
        // Without a stack, the only place to spill to is the accumulator registers.
        let is_spill = spills && if has_stack { class == Scratch } else { begins(&["v_accvgpr_"]) };
        let comment = comment.split(" <").next().unwrap_or(comment).trim();
        Some(Line { text: format!("    {instruction:<58} // {comment}"), class, is_spill })
    });
    lines.collect()
}

pub(super) fn of_nvdisasm(output: &str, name: &str, spill_offsets: &HashSet<u32>) -> Vec<Line> {
    let section = own_section(output, "\n//-----", &format!(".text.{name}:"));
    let inner_prefix = format!("${name}$");
    let lines = section.lines().filter_map(|line| {
        let line = line.replace(&inner_prefix, "$");
        let Some((offset, instruction)) = line.trim_start().strip_prefix("/*").and_then(|rest| rest.split_once("*/"))
        else {
            let label = line.strip_suffix(':').filter(|label| *label != name && !label.starts_with(".text."))?;
            return Some(Line::label(label));
        };
        let is_spill = spill_offsets.contains(&u32::from_str_radix(offset, 16).ok()?);
        // Annotations come after a wide gap, and Maxwell's paired instructions in braces.
        let words: Vec<_> = instruction.split_whitespace().collect();
        let opcode_at = words.iter().position(|word| !word.starts_with(['@', '{']))?;
        let mnemonic = words[opcode_at].split(['.', ';']).next().unwrap_or_default();
        let by_name = classify(NVIDIA_CLASSES, |name| name == mnemonic);
        let class = by_name.unwrap_or(if mnemonic.ends_with("MMA") { Matrix } else { Other });
        let text = format!("    /*{offset}*/ {:>6} {}", words[..opcode_at].join(" "), words[opcode_at..].join(" "));
        Some(Line { text, class, is_spill })
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sass_is_cut_to_its_kernel_and_classed() {
        let output = "\n//----- .text.other\n.text.other:\n  /*0000*/ EXIT ;\n\
            \n//----- .text.k\n\t.align 128\nk:\n.text.k:\n\
            /*0000*/ HFMA2.MMA R21, -RZ, RZ, 0, 0 ;\n/*0010*/ STL [R1], R2 ;\n.L_x_0:\n\
            /*0020*/ @!P0 BRA `(.L_x_0) ;\n/*0030*/ HMMA.16816.F32 R4, R8, R2, R4 ;\n";
        let lines = of_nvdisasm(output, "k", &[0x10].into_iter().collect());
        assert_eq!(lines.iter().map(|line| line.class).collect::<Vec<_>>(), [Other, Scratch, Label, Branch, Matrix]);
        assert_eq!(lines.iter().position(|line| line.is_spill), Some(1));
    }
}
