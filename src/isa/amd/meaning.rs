//! What an instruction does, by its mnemonic.

use super::access::Habits;
use crate::isa::Class::{self, Barrier, Branch, Matrix, Memory, Other, Scratch, Shared, Unknown};
use crate::isa::Traits;

/// By how the mnemonic begins.
const CLASSES: &[(Class, &[&str])] = &[
    (Unknown, &[".", "<"]),
    (Scratch, &["scratch_"]),
    (Shared, &["ds_"]),
    (
        Memory,
        &[
            "global_", "flat_", "buffer_", "tbuffer_", "image_", "tensor_", "cluster_",
        ],
    ),
    (Memory, &["s_load", "s_store", "s_buffer_"]),
    (
        Matrix,
        &[
            "v_mfma_f",
            "v_mfma_i",
            "v_mfma_scale",
            "v_smfmac",
            "v_wmma_",
            "v_swmmac",
        ],
    ),
    (Barrier, &["s_barrier"]),
    (
        Branch,
        &[
            "s_branch",
            "s_cbranch",
            "s_setpc",
            "s_swappc",
            "s_set_pc",
            "s_swap_pc",
            "s_call",
            "s_add_pc",
        ],
    ),
];

const SHARED_ATOMICS: &str = "add sub rsub inc dec min max and or xor mskor cmpst cmpstore wrxchg wrxchg2 wrxchg2st64 \
    storexchg wrap pk cond condxchg32";

const LOADED_BYTES: [(u8, &str); 6] = [
    (16, "dwordx4 b128 xyzw"),
    (12, "dwordx3 b96 xyz"),
    (8, "dwordx2 b64 xy"),
    (4, "dword b32 x"),
    (2, "ushort sshort short u16 i16 b16"),
    (1, "ubyte sbyte byte u8 i8 b8"),
];

/// A mnemonic, as the parts between its underscores.
#[derive(Clone, Copy)]
pub(super) struct Mnemonic<'a>(pub &'a str);

impl Mnemonic<'_> {
    pub fn begins(self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.0.starts_with(prefix))
    }

    /// Whether one of the `words`, with spaces between them, is a part.
    pub fn has(self, words: &str) -> bool {
        words
            .split_whitespace()
            .any(|word| self.0.split('_').any(|part| part == word))
    }
}

/// For each lane, and each address.
pub(super) fn moved_bytes(name: Mnemonic) -> u8 {
    let width = LOADED_BYTES.iter().find(|(_, words)| name.has(words));
    let bytes = width.map_or(0, |(bytes, _)| *bytes);
    if name.has("format") && name.has("d16") {
        bytes / 2
    } else {
        bytes
    }
}

/// Its part in the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Control {
    None,
    Jump,
    End,
    Call,
    GetPc,
    SetPc,
    SwapPc,
    AddPc,
    /// These four carry an address from `s_getpc` to where it is used.
    Add,
    Subtract,
    Move,
    Load,
    /// A scalar register is spilled to a lane of a vector register, and read back.
    WriteLane,
    ReadLane,
    /// A pointer that comes from a vector register takes the place of any known address.
    ReadFirstLane,
    /// `s_set_vgpr_msb`, which extends the numbers of the vector registers that follow.
    SetBanks,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::isa) struct Meaning {
    pub class: Class,
    pub traits: Traits,
    pub(super) control: Control,
    pub(super) habits: Habits,
    /// Processors without architected scratch reach their stack with these.
    pub(super) is_buffer_access: bool,
    pub(super) moves_accumulator: bool,
}

impl Meaning {
    pub fn of(mnemonic: &str) -> Self {
        let name = Mnemonic(mnemonic);
        let class = match CLASSES.iter().find(|(_, prefixes)| name.begins(prefixes)) {
            // It only loads the scales for a matrix instruction.
            Some((Matrix, _)) if name.has("ld") => Other,
            Some((class, _)) => *class,
            None => Other,
        };
        let verb = mnemonic.split('_').nth(1).unwrap_or_default();
        let is_load =
            class == Memory && verb == "load" && !name.begins(&["s_", "image_", "tensor_"]);
        let is_shared_atomic =
            class == Shared && SHARED_ATOMICS.split_whitespace().any(|each| each == verb);
        let traits = Traits {
            is_fp64: name.has("f64"),
            is_atomic: name.has("atomic") || is_shared_atomic,
            is_async_copy: class == Memory && name.has("lds"),
            loaded_bytes: if is_load { moved_bytes(name) } else { 0 },
        };
        let control = match mnemonic {
            "s_branch" => Control::Jump,
            _ if name.begins(&["s_endpgm", "s_rfe", "s_code_end"]) => Control::End,
            "s_call_b64" | "s_call_i64" => Control::Call,
            "s_getpc_b64" | "s_get_pc_i64" => Control::GetPc,
            "s_setpc_b64" | "s_set_pc_i64" => Control::SetPc,
            "s_swappc_b64" | "s_swap_pc_i64" => Control::SwapPc,
            "s_add_pc_i64" => Control::AddPc,
            "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64" => Control::Add,
            "s_sub_u32" | "s_sub_co_u32" => Control::Subtract,
            "s_mov_b32" | "s_mov_b64" => Control::Move,
            "s_load_dwordx2" | "s_load_b64" => Control::Load,
            "v_writelane_b32" => Control::WriteLane,
            "v_readlane_b32" => Control::ReadLane,
            "v_readfirstlane_b32" => Control::ReadFirstLane,
            "s_set_vgpr_msb" => Control::SetBanks,
            _ => Control::None,
        };
        let is_buffer_access = name.begins(&["buffer_load", "buffer_store"]);
        Self {
            class,
            traits,
            control,
            habits: Habits::of(mnemonic),
            is_buffer_access,
            moves_accumulator: name.begins(&["v_accvgpr_"]),
        }
    }
}
