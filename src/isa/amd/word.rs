//! One instruction's bits, and the operands that they name.

use super::item::{Constants, File, Half, Register, Role};
use super::table::{Row, Table};

pub(super) const LITERAL: u32 = 255;
const LITERAL_64: u32 = 254;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub table: &'a Table,

    pub row: &'a Row,
    /// Of a dual instruction.
    pub second: Option<&'a Row>,
    pub bits: u128,
    pub literal: u64,
    pub size: u8,
}

/// What an instruction's text depends on besides its bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub is_wave64: bool,
    /// The operand of the last `s_set_vgpr_msb`.
    pub banks: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Absent,
    Off,
    /// `bank` is what `s_set_vgpr_msb` adds to the number.
    Vector {
        first: u32,
        bank: u32,
        count: u32,
        is_high: Option<bool>,
    },
    Accumulator {
        first: u32,
        count: u32,
    },
    /// A scalar register, a constant or a literal, by its code.
    Scalar {
        code: u32,
        count: u32,
    },
}

/// The first 16 bytes, with zeros for those that are missing.
fn leading(bytes: &[u8]) -> u128 {
    if let Some(whole) = bytes.first_chunk() {
        return u128::from_le_bytes(*whole);
    }
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

impl<'a> Word<'a> {
    #[inline]
    pub fn decode(table: &'a Table, bytes: &[u8]) -> Option<Self> {
        let bits = leading(bytes);
        let (encoding, row) = table.find(bits)?;
        let second = match encoding.partner {
            Some(partner) => Some(table.encodings[partner].row(bits)?),
            None => None,
        };
        let mut literal_bytes = row
            .literal_bytes
            .max(second.map_or(0, |second| second.literal_bytes));
        for source in row
            .sources
            .iter()
            .chain(second.map_or(&[][..], |second| &second.sources))
        {
            let is_wide = matches!(source.constants, Some(Constants::I64 | Constants::F64))
                && encoding.size == 4;
            literal_bytes = match source.value(bits, 0) {
                LITERAL => source.takes_literal.then_some(literal_bytes.max(4))?,
                LITERAL_64 if table.gfx.is_gfx125() => is_wide.then_some(8)?,
                // These mark DPP and SDWA, which this opcode does not have.
                233 | 234 | 249 | 250 => return None,
                _ => literal_bytes,
            };
        }
        let size = encoding.size + literal_bytes;
        let tail = bytes.get(encoding.size.min(16).into()..size.into())?;
        let literal = tail
            .iter()
            .rev()
            .fold(0, |literal, &byte| literal << 8 | u64::from(byte));
        Some(Self {
            table,
            row,
            second,
            bits,
            literal,
            size,
        })
    }

    pub fn has(&self, bit: Option<u8>) -> bool {
        bit.is_some_and(|bit| self.bits >> bit & 1 == 1)
    }

    pub fn is_literal(&self, code: u32) -> bool {
        code == LITERAL || (code == LITERAL_64 && self.table.gfx.is_gfx125())
    }

    /// The code of a scalar register, a constant or a literal.
    pub fn scalar_code(&self, register: &Register, mode: Mode) -> Option<u32> {
        match self.operand(register, mode) {
            Operand::Scalar { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Those of its scalar sources, in order.
    pub fn scalar_sources(&self, mode: Mode) -> impl Iterator<Item = u32> {
        let sources = self
            .row
            .registers()
            .filter(|register| register.role == Role::Src);
        sources.filter_map(move |register| self.scalar_code(register, mode))
    }

    /// The value of a scalar source that is a literal, or a small constant that is not negative.
    pub fn constant(&self, code: u32) -> Option<i64> {
        match code {
            128..=192 => Some(i64::from(code) - 128),
            _ if self.is_literal(code) => Some((self.literal as u32).cast_signed().into()),
            _ => None,
        }
    }

    pub fn has_modifier(&self, text: &str) -> bool {
        self.row
            .items
            .iter()
            .any(|item| item.modifier(self.bits) == Some(text))
    }

    /// A register for each channel, and one for the status. LLVM lacks some forms with listed addresses, so the table
    /// cannot learn these.
    fn image_atomic_width(&self, register: &Register) -> Option<u32> {
        let is_data = self
            .row
            .registers()
            .next()
            .is_some_and(|first| std::ptr::eq(first, register));
        if !is_data || !self.table.mnemonics[usize::from(self.row.id)].starts_with("image_atomic") {
            return None;
        }
        let mut modifiers = self
            .row
            .items
            .iter()
            .filter_map(|item| item.modifier(self.bits));
        let mask = u32::from_str_radix(
            modifiers.find_map(|text| text.strip_prefix("dmask:0x"))?,
            16,
        )
        .ok()?;
        Some(mask.count_ones().max(1) + u32::from(self.has_modifier("tfe")))
    }

    pub fn operand(&self, register: &Register, mode: Mode) -> Operand {
        let width = register
            .widths
            .get(register.by.of(self.bits) as usize)
            .copied()
            .unwrap_or(-1);
        let count = match (width, register.wave64_width) {
            (..0, _) => return Operand::Absent,
            (0, _) => return Operand::Off,
            (_, Some(count)) if mode.is_wave64 => count.into(),
            _ if self.size > 8
                && let Some(count) = self.image_atomic_width(register) =>
            {
                count
            }
            _ => width.unsigned_abs().into(),
        };
        let mut value = register.value(self.bits, self.literal);
        let is_scalar = match register.file {
            File::S => true,
            File::Any | File::AnyA => value < 256,
            File::V | File::A => self.has(register.scalar),
        };
        if is_scalar {
            return Operand::Scalar { code: value, count };
        }
        // A dual instruction's second destination is odd if the first is even.
        if self.second.is_some() && register.scale == 2 {
            value |= u32::from(!self.has(Some(56)));
        }
        let first = value
            & if register.half == Some(Half::Top) {
                127
            } else {
                255
            };
        if matches!(register.file, File::A | File::AnyA) || self.has(register.accumulator) {
            return Operand::Accumulator { first, count };
        }
        let is_high = register.half.map(|half| match half {
            Half::Low => false,
            Half::Top => value & 128 != 0,
            Half::Bit(bit) => self.has(Some(bit)),
        });
        let bank = register
            .slot
            .map_or(0, |slot| u32::from(mode.banks >> (2 * slot) & 3) << 8);
        Operand::Vector {
            first,
            bank,
            count,
            is_high,
        }
    }
}
