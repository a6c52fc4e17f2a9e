//! What each bit of a kernel descriptor means on each generation, in the order that llvm-objdump prints.

use super::descriptor::Descriptor;
use crate::arch::amd::Gfx;

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub(super) enum ControlWord {
    #[strum(serialize = "COMPUTE_PGM_RSRC3")]
    Rsrc3,
    #[strum(serialize = "COMPUTE_PGM_RSRC1")]
    Rsrc1,
    #[strum(serialize = "COMPUTE_PGM_RSRC2")]
    Rsrc2,
    #[strum(serialize = "the code properties")]
    Properties,
    #[strum(serialize = "the kernarg preload")]
    Preload,
}

impl ControlWord {
    pub const ALL: [Self; 5] = [
        Self::Rsrc3,
        Self::Rsrc1,
        Self::Rsrc2,
        Self::Properties,
        Self::Preload,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What the text depends on besides the descriptor.
pub(super) struct Circumstances {
    pub gfx: Gfx,
    pub wave32: bool,
    /// `None` when the directive does not apply.
    pub xnack: Option<bool>,
    pub has_dynamic_stack: bool,
}

type Applies = fn(Gfx) -> bool;
/// The value to print given the bits, or `None` to print nothing.
type Shown = fn(u32, &Descriptor, &Circumstances) -> Option<u32>;

struct BitField {
    word: ControlWord,
    first: u32,
    count: u32,
    /// In capitals for a field that the assembler has no directive for, which is printed as a comment.
    name: &'static str,
    applies: Applies,
    shown: Shown,
}

const fn field(
    word: ControlWord,
    first: u32,
    count: u32,
    name: &'static str,
    applies: Applies,
) -> BitField {
    BitField {
        word,
        first,
        count,
        name,
        applies,
        shown: |bits, _, _| Some(bits),
    }
}

impl BitField {
    const fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    /// Valid, but not printed.
    const fn silent(self) -> Self {
        self.shown(|_, _, _| None)
    }
}

const ALL: Applies = |_| true;
const UNIFIED: Applies = Gfx::has_unified_registers;
const ARCHITECTED: Applies = Gfx::has_architected_scratch;
const NOT_ARCHITECTED: Applies = |gfx| !gfx.has_architected_scratch();
const GFX125: Applies = Gfx::is_gfx125;
const FROM_10: Applies = |gfx| gfx.major >= 10;
const FROM_12: Applies = |gfx| gfx.major >= 12;
const GFX11: Applies = |gfx| gfx.major == 11;
const GFX10_11: Applies = |gfx| matches!(gfx.major, 10 | 11);
const IEEE_MODES: Applies = |gfx| gfx.major <= 11 && !gfx.is(11, 7);

use ControlWord::{Preload, Properties, Rsrc1, Rsrc2, Rsrc3};

#[rustfmt::skip]
static FIELDS: &[BitField] = &[
    field(Rsrc3, 0, 0, "group_segment_fixed_size", ALL).shown(|_, descriptor, _| Some(descriptor.shared_bytes)),
    field(Rsrc3, 0, 0, "private_segment_fixed_size", ALL).shown(|_, descriptor, _| Some(descriptor.stack_bytes)),
    field(Rsrc3, 0, 0, "kernarg_size", ALL).shown(|_, descriptor, _| Some(descriptor.param_bytes)),

    field(Rsrc3, 0, 6, "accum_offset", UNIFIED).shown(|bits, _, _| Some((bits + 1) * 4)),
    field(Rsrc3, 16, 1, "tg_split", UNIFIED),
    field(Rsrc3, 0, 4, "shared_vgpr_count", GFX10_11).shown(|bits, _, given| (!given.wave32).then_some(bits)),
    field(Rsrc3, 0, 4, "SHARED_VGPR_COUNT", GFX10_11).shown(|bits, _, given| given.wave32.then_some(bits)),
    field(Rsrc3, 4, 6, "inst_pref_size", GFX11),
    field(Rsrc3, 10, 1, "TRAP_ON_START", GFX11),
    field(Rsrc3, 11, 1, "TRAP_ON_END", GFX11),
    field(Rsrc3, 4, 8, "inst_pref_size", FROM_12),
    field(Rsrc3, 13, 1, "GLG_EN", FROM_12),
    field(Rsrc3, 14, 3, "named_barrier_count", |gfx| gfx.is_gfx125() || gfx.major >= 13),
    field(Rsrc3, 17, 1, "ENABLE_DYNAMIC_VGPR", GFX125),
    field(Rsrc3, 18, 3, "TCP_SPLIT", GFX125),
    field(Rsrc3, 21, 1, "ENABLE_DIDT_THROTTLE", GFX125),
    field(Rsrc3, 31, 1, "IMAGE_OP", |gfx| gfx.major >= 11),

    field(Rsrc1, 0, 6, "next_free_vgpr", ALL).shown(|_, descriptor, given| Some(descriptor.next_free_vgpr(given.gfx))),
    field(Rsrc1, 0, 0, "reserve_vcc", ALL),
    field(Rsrc1, 0, 0, "reserve_flat_scratch", NOT_ARCHITECTED),
    field(Rsrc1, 0, 0, "reserve_xnack_mask", ALL).shown(|_, _, given| given.xnack.map(u32::from)),
    // Reserved from gfx10 on by the book, but ROCm up to 7.1 sets it there.
    field(Rsrc1, 6, 4, "next_free_sgpr", ALL).shown(|_, descriptor, _| Some(descriptor.next_free_sgpr())),
    field(Rsrc1, 12, 2, "float_round_mode_32", ALL),
    field(Rsrc1, 14, 2, "float_round_mode_16_64", ALL),
    field(Rsrc1, 16, 2, "float_denorm_mode_32", ALL),
    field(Rsrc1, 18, 2, "float_denorm_mode_16_64", ALL),
    field(Rsrc1, 21, 1, "dx10_clamp", IEEE_MODES),
    field(Rsrc1, 23, 1, "ieee_mode", IEEE_MODES),
    field(Rsrc1, 23, 1, "DISABLE_PERF", FROM_12).silent(),
    field(Rsrc1, 26, 1, "fp16_overflow", |gfx| gfx.major >= 9),
    field(Rsrc1, 27, 1, "FLAT_SCRATCH_IS_NV", GFX125),
    field(Rsrc1, 29, 1, "workgroup_processor_mode", FROM_10).shown(|bits, _, given| (!given.gfx.is_gfx125()).then_some(bits)),
    field(Rsrc1, 30, 1, "memory_ordered", FROM_10),
    field(Rsrc1, 31, 1, "forward_progress", FROM_10),
    field(Rsrc1, 21, 1, "round_robin_scheduling", FROM_12),

    field(Rsrc2, 0, 1, "enable_private_segment", ARCHITECTED),
    field(Rsrc2, 0, 1, "system_sgpr_private_segment_wavefront_offset", NOT_ARCHITECTED),
    field(Rsrc2, 1, 6, "user_sgpr_count", ALL).silent(),
    field(Rsrc2, 7, 1, "system_sgpr_workgroup_id_x", ALL),
    field(Rsrc2, 8, 1, "system_sgpr_workgroup_id_y", ALL),
    field(Rsrc2, 9, 1, "system_sgpr_workgroup_id_z", ALL),
    field(Rsrc2, 10, 1, "system_sgpr_workgroup_info", ALL),
    field(Rsrc2, 11, 2, "system_vgpr_workitem_id", ALL),
    field(Rsrc2, 24, 1, "exception_fp_ieee_invalid_op", ALL),
    field(Rsrc2, 25, 1, "exception_fp_denorm_src", ALL),
    field(Rsrc2, 26, 1, "exception_fp_ieee_div_zero", ALL),
    field(Rsrc2, 27, 1, "exception_fp_ieee_overflow", ALL),
    field(Rsrc2, 28, 1, "exception_fp_ieee_underflow", ALL),
    field(Rsrc2, 29, 1, "exception_fp_ieee_inexact", ALL),
    field(Rsrc2, 30, 1, "exception_int_div_zero", ALL),

    field(Properties, 0, 1, "user_sgpr_private_segment_buffer", ALL).shown(unless_architected),
    field(Properties, 1, 1, "user_sgpr_dispatch_ptr", ALL),
    field(Properties, 2, 1, "user_sgpr_queue_ptr", ALL),
    field(Properties, 3, 1, "user_sgpr_kernarg_segment_ptr", ALL),
    field(Properties, 4, 1, "user_sgpr_dispatch_id", ALL),
    field(Properties, 5, 1, "user_sgpr_flat_scratch_init", ALL).shown(unless_architected),
    field(Properties, 6, 1, "user_sgpr_private_segment_size", ALL),
    field(Properties, 10, 1, "wavefront_size32", FROM_10),
    field(Properties, 11, 1, "uses_dynamic_stack", ALL).shown(|bits, _, given| given.has_dynamic_stack.then_some(bits)),

    field(Preload, 0, 7, "user_sgpr_kernarg_preload_length", ALL).shown(unless_zero),
    field(Preload, 7, 9, "user_sgpr_kernarg_preload_offset", ALL).shown(unless_zero),
];

fn unless_architected(bits: u32, _: &Descriptor, given: &Circumstances) -> Option<u32> {
    (!given.gfx.has_architected_scratch()).then_some(bits)
}

fn unless_zero(bits: u32, _: &Descriptor, _: &Circumstances) -> Option<u32> {
    (bits != 0).then_some(bits)
}

pub(super) fn meaningful_bits(word: ControlWord, gfx: Gfx) -> u32 {
    let mut mask = 0;
    for field in FIELDS {
        if field.word == word && (field.applies)(gfx) {
            mask |= ((1 << field.count) - 1) << field.first;
        }
    }
    mask
}

/// One line of an `.amdhsa_kernel` block.
pub(crate) struct Directive {
    /// Without `.amdhsa_`.
    pub name: &'static str,
    pub value: u32,
}

impl Directive {
    /// Whether the assembler has no directive for the field.
    pub fn is_comment(&self) -> bool {
        self.name.starts_with(char::is_uppercase)
    }
}

pub(super) fn of(descriptor: &Descriptor, given: &Circumstances) -> Vec<Directive> {
    let mut directives = Vec::new();
    for field in FIELDS.iter().filter(|field| (field.applies)(given.gfx)) {
        let bits = descriptor.bits(field.word, field.first, field.count);
        if let Some(value) = (field.shown)(bits, descriptor, given) {
            directives.push(Directive {
                name: field.name,
                value,
            });
        }
    }
    directives
}

/// A kernel's descriptor, which displays as llvm-objdump prints it.
pub(crate) struct KernelBlock {
    /// Harmless on a terminal.
    pub kernel: String,
    pub directives: Vec<Directive>,
}

impl std::fmt::Display for KernelBlock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, ".amdhsa_kernel {}", self.kernel)?;
        for directive in &self.directives {
            let prefix = if directive.is_comment() {
                "; "
            } else {
                ".amdhsa_"
            };
            writeln!(f, "\t{prefix}{} {}", directive.name, directive.value)?;
        }
        writeln!(f, ".end_amdhsa_kernel")
    }
}
