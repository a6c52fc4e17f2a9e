//! What a PTX instruction does, by its opcode and modifiers.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;

use super::statements::Statement;
use crate::isa::{Class, Instruction, Traits};

/// By the PTX manual's list of instructions.
const OPCODES: &str = "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev brkpt brx call \
    clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma fns getctarank \
    griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar min mma mov movmatrix mul mul24 \
    multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red redux rem ret rsqrt sad selp set setmaxnreg setp shf shfl \
    shl shr sin slct sqrt st stackrestore stacksave stmatrix sub subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 \
    trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 \
    vshl vshr vsub vsub2 vsub4 wgmma wmma xor";

/// Whether a pattern could match some PTX opcode at all.
pub(crate) fn is_opcode_pattern(matches: impl Fn(&str) -> bool) -> bool {
    OPCODES.split_whitespace().any(matches)
}

pub(super) fn instruction(line: u32, statement: &Statement) -> Instruction {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| OPCODES.split_whitespace().collect());
    let (name, modifiers) = statement
        .opcode
        .split_once('.')
        .unwrap_or((statement.opcode, ""));
    let has = |wanted: &str| {
        modifiers
            .split(['.', ':'])
            .any(|modifier| modifier == wanted)
    };
    let class = match name {
        "ld" | "ldu" | "st" | "atom" | "red" if has("shared") => Class::Shared,
        "ld" | "st" if has("local") => Class::Scratch,
        "ld" | "st" if has("param") || has("const") => Class::Other,
        "ld" | "ldu" | "st" | "atom" | "red" | "multimem" | "tex" | "tld4" | "suld" | "sust"
        | "sured" => Class::Memory,
        "cp" if has("global") || has("shared") && !has("mbarrier") => Class::Memory,
        "ldmatrix" | "stmatrix" => Class::Shared,
        "mma" => Class::Matrix,
        "wmma" | "wgmma" | "tcgen05" if has("mma") || has("mma_async") => Class::Matrix,
        "bar" | "barrier" if !has("warp") => Class::Barrier,
        "bra" | "brx" | "call" | "ret" => Class::Branch,
        _ => Class::Other,
    };
    let is_async_copy = name == "cp" && class == Class::Memory && !has("prefetch");
    let mut traits = Traits {
        is_fp64: !matches!(name, "ld" | "st" | "mov" | "selp") && modifiers.contains("f64"),
        is_atomic: matches!(name, "atom" | "red" | "sured"),
        is_async_copy,
        loaded_bytes: 0,
    };
    if class == Class::Memory && matches!(name, "ld" | "ldu") {
        let number = |part: &str| {
            part.trim_start_matches(char::is_alphabetic)
                .parse::<u8>()
                .ok()
        };
        let count = modifiers
            .split('.')
            .find(|part| matches!(*part, "v2" | "v4" | "v8"))
            .and_then(number)
            .unwrap_or(1);
        traits.loaded_bytes =
            count * (modifiers.rsplit('.').next().and_then(number).unwrap_or(32) / 8);
    } else if is_async_copy && !has("bulk") {
        traits.loaded_bytes = statement
            .operands
            .split(',')
            .nth(2)
            .and_then(|size| size_in(size.trim()))
            .unwrap_or(0);
    }
    let mnemonic = KNOWN.get(name).map_or_else(
        || Cow::Owned(name.to_owned()),
        |&known| Cow::Borrowed(known),
    );
    Instruction::new(line, 0, mnemonic, (class, traits))
}

fn size_in(word: &str) -> Option<u8> {
    match word.strip_prefix("0x") {
        Some(digits) => u8::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

/// The first operand is the result, unless it is an address or the instruction has none.
pub(super) fn results_and_sources<'a>(statement: &Statement<'a>) -> (&'a str, &'a str) {
    let operands = statement.operands;
    let name = statement.opcode.split('.').next().unwrap_or_default();
    if operands.starts_with('[')
        || matches!(name, "bra" | "brx" | "call" | "nanosleep" | "stackrestore")
        || (name.starts_with("bar") && !statement.opcode.contains(".red"))
    {
        return ("", operands);
    }
    let end = operands.find(if operands.starts_with('{') { '}' } else { ',' });
    operands.split_at(end.unwrap_or(operands.len()))
}
