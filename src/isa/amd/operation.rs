//! An instruction as an [`Operation`], by its mnemonic and the roles of its operands.

use super::access::LAST_SCALAR;
use super::item::{Item, Role, Style};
use super::meaning::Mnemonic;
use super::table::{Row, Table};
use super::text::aligned;
use super::word::{self, Mode, Word};
use crate::isa::bits::sign_extended;
use crate::isa::live::{ACCUMULATORS, SCALARS};
use crate::isa::operation::{Kind, Memory, Operand, Operation, Ordering, Space, Step};
use crate::isa::{Function, Instruction};

const SHARED_BASE: u32 = 235;
const INLINE_FLOATS: std::ops::RangeInclusive<u32> = 240..=248;

/// A function's instructions, as their bits.
pub(in crate::isa) struct Words {
    pub(in crate::isa) table: &'static Table,
    pub(super) all: Vec<(Option<Word<'static>>, Mode)>,
}

impl Words {
    pub fn of(
        table: &'static Table,
        code: &[u8],
        function: &Function,
        instructions: &[Instruction],
    ) -> Self {
        Self {
            table,
            all: table.words(code, function, instructions).collect(),
        }
    }

    /// The second is that of a dual instruction.
    pub fn operations(&self, index: usize) -> [Option<Operation>; 2] {
        let (Some(word), mode) = self.all[index] else {
            return [None, None];
        };
        [Some(word.row), word.second].map(|row| Some(word.operation(row?, mode)))
    }

    /// Whether global memory has an atomic addition of floats.
    pub fn adds_floats_atomically(&self, space: Space) -> bool {
        let gfx = self.table.gfx;
        gfx.major >= 11 || gfx.is_gfx94() || (gfx.has_unified_registers() && space == Space::Global)
    }

    /// Whether its shared memory is known to have 32 banks.
    pub fn has_32_banks(&self) -> bool {
        let gfx = self.table.gfx;
        !gfx.is(9, 5) && !gfx.is_gfx125()
    }
}

/// Without the endings for its encoding, and with a dual instruction's half named like a whole one.
pub(super) fn bare(mnemonic: &str) -> &str {
    let mnemonic = mnemonic.trim_end_matches("_e32").trim_end_matches("_e64");
    mnemonic
        .strip_prefix("v_dual_")
        .or_else(|| mnemonic.get(2..))
        .unwrap_or(mnemonic)
}

pub(super) fn space_of(mnemonic: &str) -> Option<Space> {
    Some(match mnemonic.split('_').next()? {
        "global" => Space::Global,
        "ds" => Space::Shared,
        "scratch" => Space::Local,
        "flat" => Space::Generic,
        "buffer" => Space::Buffer,
        _ => return None,
    })
}

impl Word<'_> {
    fn typed(&self, operand: word::Operand) -> Operand {
        match operand {
            word::Operand::Absent | word::Operand::Off => Operand::Absent,
            word::Operand::Vector {
                is_high: Some(_), ..
            } => Operand::Unknown,
            word::Operand::Vector {
                first, bank, count, ..
            } => Operand::Registers {
                first: first + bank,
                count,
            },
            word::Operand::Accumulator { first, count } => Operand::Registers {
                first: ACCUMULATORS + first,
                count,
            },
            word::Operand::Scalar { code, count } => match code {
                ..=LAST_SCALAR => Operand::Registers {
                    first: SCALARS + aligned(code, count),
                    count,
                },
                193..=208 => Operand::Constant(192u32.wrapping_sub(code)),
                SHARED_BASE => Operand::SharedBase,
                _ if INLINE_FLOATS.contains(&code) => Operand::Literal,
                _ => self
                    .constant(code)
                    .map_or(Operand::Uniform, |value| Operand::Constant(value as u32)),
            },
        }
    }

    fn operation(&self, row: &Row, mode: Mode) -> Operation {
        let mnemonic = self.table.mnemonics[usize::from(row.id)].as_str();
        let mut operation = Operation::default();
        let mut sources = Vec::with_capacity(4);
        let mut data = Operand::Absent;
        for register in row.registers() {
            let operand = self.typed(self.operand(register, mode));
            let is_result = register.role == Role::Dst
                || (register.role == Role::Data && row.meaning.habits.loads_data);
            if is_result && operation.result == Operand::Absent {
                operation.result = operand;
            } else if register.role == Role::Data {
                data = operand;
            } else if !is_result {
                sources.push(operand);
            }
        }
        match space_of(mnemonic) {
            Some(space) => self.memory(mnemonic, space, &sources, data, &mut operation),
            None if mnemonic.starts_with("v_") || mnemonic.starts_with("s_") => {
                sources.resize(3, Operand::Absent);
                let mut sources = [sources[0], sources[1], sources[2]];
                if mnemonic == "s_movk_i32" {
                    sources[0] =
                        Operand::Constant(sign_extended(u64::from(self.bits as u16), 16) as u32);
                }
                arithmetic(bare(mnemonic), sources, &mut operation);
            }
            None => {}
        }
        operation
    }

    fn memory(
        &self,
        mnemonic: &str,
        space: Space,
        sources: &[Operand],
        data: Operand,
        operation: &mut Operation,
    ) {
        let name = Mnemonic(mnemonic);
        let mut vectors = sources
            .iter()
            .copied()
            .filter(|operand| !operand.is_scalar() && !operand.registers().is_empty());
        let has_address = space != Space::Local
            || sources
                .first()
                .is_some_and(|first| *first != Operand::Absent);
        let base = if has_address {
            vectors.next().unwrap_or_default()
        } else {
            Operand::Absent
        };
        let data = if data == Operand::Absent {
            vectors.next().unwrap_or_default()
        } else {
            data
        };
        let is_volatile = ["glc", "dlc", "sc1", "scope:SCOPE_SYS", "scope:SCOPE_DEV"]
            .iter()
            .any(|modifier| self.has_modifier(modifier));
        let memory = Memory {
            space,
            base,
            scale: 1,
            extra: sources
                .iter()
                .copied()
                .find(|operand| operand.is_scalar())
                .unwrap_or_default(),
            offset: self.address_offset(),
            bytes: super::meaning::moved_bytes(name).into(),
            ordering: if is_volatile {
                Ordering::Volatile
            } else {
                Ordering::Plain
            },
        };
        if name.has("cmpswap") {
            let half = data.registers().len() as u32 / 2;
            operation.kind = Kind::CompareSwap(Memory {
                bytes: 4 * half,
                ..memory
            });
            operation.sources = [data.word(half), data.word(0), Operand::Absent];
        } else if name.has("atomic lds addtid tr tr4 tr6 tr8 tr16") {
            operation.sources[0] = data;
        } else if name.has("load read") {
            operation.kind = Kind::Load(memory);
        } else if name.has("store write") {
            operation.kind = Kind::Store(memory);
            operation.sources[0] = data;
        }
    }

    fn address_offset(&self) -> i32 {
        for item in &self.row.items {
            if let Item::Offset {
                bits,
                name: "offset",
                style,
                ..
            } = item
            {
                let value = bits.of(self.bits);
                let is_signed =
                    matches!(style, Style::Signed | Style::SignedHex | Style::SmallSigned);
                return if is_signed {
                    sign_extended(value.into(), bits.len()) as i32
                } else {
                    value as i32
                };
            }
        }
        0
    }
}

fn arithmetic(name: &str, [a, b, c]: [Operand; 3], operation: &mut Operation) {
    use Step::{Add, And, Multiply, Or, ShiftLeft, ShiftRight, Xor};
    let zero = Operand::Constant(0);
    let none = Operand::Absent;
    let (kind, sources) = match name {
        "mov_b32" | "mov_b64" | "movk_i32" | "readfirstlane_b32" | "accvgpr_read_b32"
        | "accvgpr_write_b32" | "accvgpr_mov_b32" => (Kind::Copy, [a, none, none]),
        "add_u32" | "add_nc_u32" | "add_co_u32" | "add_i32" | "add_co_i32" | "add_nc_u64" => {
            (Kind::Integer(Add, Add), [a, b, zero])
        }
        "sub_u32" | "sub_nc_u32" | "sub_co_u32" | "sub_i32" | "sub_co_i32" => {
            operation.negated[1] = true;
            (Kind::Integer(Add, Add), [a, b, zero])
        }
        "subrev_u32" | "subrev_nc_u32" => {
            operation.negated[0] = true;
            (Kind::Integer(Add, Add), [a, b, zero])
        }
        "add3_u32" => (Kind::Integer(Add, Add), [a, b, c]),
        "addc_u32" | "addc_co_u32" | "add_co_ci_u32" => (Kind::Carry, [a, b, zero]),
        "mul_lo_u32" | "mul_u32_u24" | "mul_i32_i24" | "mul_i32" => {
            (Kind::Integer(Multiply, Add), [a, b, zero])
        }
        "mad_u32_u24" | "mad_i32_i24" | "mad_u64_u32" | "mad_i64_i32" | "mad_co_u64_u32"
        | "mad_co_i64_i32" => (Kind::Integer(Multiply, Add), [a, b, c]),
        "lshl_b32" => (Kind::Integer(ShiftLeft, Add), [a, b, zero]),
        "lshlrev_b32" => (Kind::Integer(ShiftLeft, Add), [b, a, zero]),
        "lshrrev_b32" => (Kind::Integer(ShiftRight, Add), [b, a, zero]),
        "lshl_add_u32" | "lshl_add_u64" => (Kind::Integer(ShiftLeft, Add), [a, b, c]),
        "add_lshl_u32" => (Kind::Integer(Add, ShiftLeft), [a, b, c]),
        "lshl_or_b32" => (Kind::Integer(ShiftLeft, Or), [a, b, c]),
        "and_b32" => (Kind::Integer(And, Or), [a, b, zero]),
        "or_b32" => (Kind::Integer(Or, Or), [a, b, zero]),
        "xor_b32" => (Kind::Integer(Xor, Or), [a, b, zero]),
        "or3_b32" => (Kind::Integer(Or, Or), [a, b, c]),
        "and_or_b32" => (Kind::Integer(And, Or), [a, b, c]),
        "bfe_u32" if let Operand::Constant(width @ ..32) = c => (
            Kind::Integer(ShiftRight, And),
            [a, b, Operand::Constant((1 << width) - 1)],
        ),
        "cselect_b32" | "cselect_b64" | "cndmask_b32" => (Kind::Select, [a, b, none]),
        "mul_hi_u32" => (Kind::MultiplyHigh, [a, b, none]),
        "rcp_iflag_f32" => (Kind::ReciprocalSeed, [a, none, none]),
        "add_f32" => (Kind::FloatAdd, [a, b, none]),
        "add_f64" => (Kind::DoubleAdd, [a, b, none]),
        "mul_f64" | "fma_f64" => (Kind::DoubleProduct, [a, b, c]),
        "fmac_f64" => (Kind::DoubleProduct, [a, b, operation.result]),
        "cvt_f64_f32" => (Kind::Widen, [a, none, none]),
        "cvt_f32_f64" => (Kind::Narrow, [a, none, none]),
        _ => (Kind::Other, [a, b, c]),
    };
    operation.kind = kind;
    operation.sources = sources;
}
