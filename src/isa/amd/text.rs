//! An instruction as LLVM spells it.

use std::fmt::{Result, Write};

use super::item::{Constants, Item, Literal, Register, Role, Style, Syntax};
use super::special;
use super::table::Row;
use super::word::{LITERAL, Mode, Operand, Word};
use crate::arch::amd::Gfx;
use crate::isa::bits::sign_extended;

/// The inline constants from code 240 on, and their bits in each format.
const FLOATS: [&str; 9] = [
    "0.5",
    "-0.5",
    "1.0",
    "-1.0",
    "2.0",
    "-2.0",
    "4.0",
    "-4.0",
    "0.15915494",
];
const HALVES: [u32; 9] = [
    0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118,
];
const SINGLES: [u32; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const DOUBLES: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// Whether these are the bits of an inline constant in bf16.
fn is_brain_float(bits: u32) -> bool {
    SINGLES.iter().any(|single| single >> 16 == bits)
}

fn is_small(value: i64) -> bool {
    (-16..=64).contains(&value)
}

impl Word<'_> {
    /// `label` stands for a branch's target.
    pub(super) fn write(&self, mode: Mode, label: Option<&str>, out: &mut String) -> Result {
        self.write_half(self.row, mode, label, out)?;
        let Some(second) = self.second else {
            return Ok(());
        };
        out.push_str(" :: ");
        self.write_half(second, mode, label, out)
    }

    fn write_half(&self, row: &Row, mode: Mode, label: Option<&str>, out: &mut String) -> Result {
        out.push_str(&self.table.mnemonics[usize::from(row.id)]);

        let addresses = row.registers().filter(|each| {
            each.role == Role::Address && self.operand(each, mode) != Operand::Absent
        });
        let addresses = addresses.count();
        let mut listed = 0;
        let mut has_operand = false;
        for item in row
            .items
            .iter()
            .filter_map(|item| item.in_wave(mode.is_wave64))
        {
            match item {
                Item::Gap => out.push(' '),
                _ if item.modifier(self.bits) == Some("") => continue,
                _ => {}
            }
            let before = out.len();
            if has_operand && !item.is_modifier() {
                out.push(',');
            }
            out.push(' ');
            let start = out.len();
            self.write_item(item, mode, label, out)?;
            if out.len() == start {
                out.truncate(before);
                continue;
            }
            has_operand = true;
            if addresses > 1
                && matches!(item, Item::Register(register) if register.role == Role::Address)
            {
                listed += 1;
                out.insert_str(start, if listed == 1 { "[" } else { "" });
                out.push_str(if listed == addresses { "]" } else { "" });
            }
        }
        out.truncate(out.trim_end().len());
        Ok(())
    }

    fn write_item(&self, item: &Item, mode: Mode, label: Option<&str>, out: &mut String) -> Result {
        match item {
            Item::Register(register) => self.write_register(register, mode, out),
            Item::Gap | Item::ForWave { .. } => Ok(()),
            Item::Vcc => out.write_str(if mode.is_wave64 { "vcc" } else { "vcc_lo" }),
            Item::Literal(Literal::Double) => literal(self.literal, true, Constants::F64, out),
            Item::Literal(Literal::Constant)
                if let Some(float) =
                    SINGLES.iter().position(|&bits| bits == self.literal as u32) =>
            {
                out.write_str(FLOATS[float])
            }
            Item::Literal(Literal::Constant) => {
                number(self.literal as u32, 32, Style::SmallSigned, out)
            }
            Item::Literal(Literal::Hex) => write!(out, "{:#x}", self.literal),
            Item::Number(bits, style) => number(bits.of(self.bits), bits.len(), *style, out),
            Item::Offset {
                bits,
                even_zero: false,
                ..
            } if bits.of(self.bits) == 0 => Ok(()),
            Item::Offset {
                bits, name, style, ..
            } => {
                out.extend([name, ":"]);
                number(bits.of(self.bits), bits.len(), *style, out)
            }
            Item::Spelled(syntax, bits, names) => match (syntax, label) {
                (Syntax::Branch, Some(label)) => out.write_str(label),
                _ => special::write(*syntax, bits.of(self.bits), names, self.table.gfx, out),
            },
        }
    }

    fn write_register(&self, register: &Register, mode: Mode, out: &mut String) -> Result {
        let operand = self.operand(register, mode);
        let start = out.len();
        let mut is_number = false;
        match operand {
            Operand::Absent => return Ok(()),
            Operand::Off => out.push_str("off"),
            Operand::Accumulator { first, count } => registers("a", first, count, out)?,
            Operand::Vector {
                first,
                bank,
                count,
                is_high,
            } => {
                let half = is_high.map_or("", |is_high| if is_high { ".h" } else { ".l" });
                registers("v", first, count, out)?;
                out.extend(is_high.map(|_| half));
                if bank > 0 {
                    out.push_str(" /*");
                    registers("v", first + bank, count, out)?;
                    write!(out, "{half}*/")?;
                }
            }
            Operand::Scalar { code, count } => {
                let constants = register.constants.unwrap_or(Constants::B32);
                is_number = matches!(code, 128..=208 | 240..=248) || self.is_literal(code);
                match code {
                    _ if self.is_literal(code) => {
                        literal(self.literal, code != LITERAL, constants, out)?
                    }
                    _ if is_number => inline(code, constants, out)?,
                    _ => scalar(code, count, self.table.gfx, out)?,
                }
                is_number &= !out[start..].starts_with("lit");
            }
        }
        let (before, after) = match (self.has(register.neg), self.has(register.abs)) {
            _ if self.has(register.sext) => ("sext(", ")"),
            (false, false) => return Ok(()),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            (true, false) if is_number => ("neg(", ")"),
            (true, false) => ("-", ""),
        };
        out.insert_str(start, before);
        out.write_str(after)
    }
}

fn number(value: u32, length: u32, style: Style, out: &mut String) -> Result {
    let signed = sign_extended(value.into(), length);
    match style {
        Style::Optional if value == 0 => Ok(()),
        Style::Decimal | Style::Optional => digits(value, out),
        Style::Small if value <= 64 => write!(out, "{value}"),
        Style::Signed => write!(out, "{signed}"),
        Style::SmallSigned if is_small(signed) => write!(out, "{signed}"),
        Style::SignedHex if signed < 0 => write!(out, "-{:#x}", -signed),
        Style::Hex | Style::SignedHex | Style::Small | Style::SmallSigned => {
            write!(out, "{value:#x}")
        }
    }
}

#[inline]
fn registers(file: &str, first: u32, count: u32, out: &mut String) -> Result {
    out.push_str(file);
    if count == 1 {
        return digits(first, out);
    }
    out.push('[');
    digits(first, out)?;
    out.push(':');
    digits(first + count - 1, out)?;
    out.write_char(']')
}

/// Most of an instruction is small numbers, and `write!` takes several times as long over one.
fn digits(number: u32, out: &mut String) -> Result {
    if number >= 10 {
        digits(number / 10, out)?;
    }
    out.write_char(char::from(b'0' + (number % 10) as u8))
}

/// The hardware ignores the low bits of a run of scalar registers.
pub(super) fn aligned(number: u32, count: u32) -> u32 {
    number & !(count.next_power_of_two().min(4) - 1)
}

fn scalar(code: u32, count: u32, gfx: Gfx, out: &mut String) -> Result {
    let pair = match code {
        102..=103 if gfx.major == 9 => "flat_scratch",
        104..=105 if gfx.major == 9 => "xnack_mask",
        ..=105 => return registers("s", aligned(code, count), count, out),
        106..=107 => "vcc",
        108..=123 => return registers("ttmp", aligned(code - 108, count), count, out),
        126..=127 => "exec",
        _ => {
            return out.write_str(match code {
                124..=125 if (code == 124) == (gfx.major >= 11) => "null",
                124..=125 => "m0",
                230 => "src_flat_scratch_base_lo",
                231 => "src_flat_scratch_base_hi",
                235 => "src_shared_base",
                236 => "src_shared_limit",
                237 => "src_private_base",
                238 => "src_private_limit",
                239 => "src_pops_exiting_wave_id",
                251 => "src_vccz",
                252 => "src_execz",
                253 => "src_scc",
                254 => "src_lds_direct",
                _ => "/*reserved*/",
            });
        }
    };
    out.push_str(pair);
    out.write_str(if count > 1 {
        ""
    } else {
        ["_lo", "_hi"][code as usize % 2]
    })
}

fn inline(code: u32, constants: Constants, out: &mut String) -> Result {
    let float = (code as usize).saturating_sub(240);
    match (code, constants) {
        (..=192, _) => digits(code - 128, out),
        (..=208, _) => write!(out, "-{}", code - 192),
        (_, Constants::I16) => write!(out, "{:#x}", HALVES[float]),
        (_, Constants::Raw) => write!(out, "{:#x}", SINGLES[float]),
        (248, Constants::I64 | Constants::F64) => out.write_str("0.15915494309189532"),
        _ => out.write_str(FLOATS[float]),
    }
}

/// `lit` marks a literal that an assembler would otherwise make an inline constant, and `lit64` one that it would shorten.
fn literal(value: u64, is_long: bool, constants: Constants, out: &mut String) -> Result {
    let word = value as u32;
    let low = value as u32 & 0xffff;
    if is_long {
        return if value >> 32 == 0 {
            write!(out, "lit64({value:#x})")
        } else {
            double(value, constants, out)
        };
    }
    let is_integer = is_small(word.cast_signed().into());
    let is_short_integer = is_small(sign_extended(low.into(), 16));

    let could_be_inline = match constants {
        Constants::F64 => return double(value << 32, constants, out),
        Constants::Raw if is_integer => return write!(out, "{}", word.cast_signed()),
        Constants::Raw => false,
        Constants::I64 => value <= 64,
        Constants::B32 | Constants::I16 => is_integer || SINGLES.contains(&word),
        Constants::F16 | Constants::MixedF16 => is_short_integer || HALVES.contains(&low),
        Constants::Bf16 => is_short_integer || is_brain_float(low),
        Constants::PairF16 => is_integer || HALVES.contains(&word),
        Constants::PairBf16 => is_integer || is_brain_float(word),
        Constants::PairInt => is_integer,
    };
    match constants {
        _ if could_be_inline => write!(out, "lit({word:#x})"),
        Constants::I16 | Constants::F16 => write!(out, "{low:#x}"),
        _ => write!(out, "{word:#x}"),
    }
}

fn double(bits: u64, constants: Constants, out: &mut String) -> Result {
    match DOUBLES.iter().position(|double| double.to_bits() == bits) {
        _ if is_small(bits.cast_signed()) => write!(out, "{}", bits.cast_signed()),
        Some(index) => inline(240 + index as u32, Constants::F64, out),
        None if constants == Constants::F64 && bits as u32 == 0 => write!(out, "{:#x}", bits >> 32),
        None => write!(out, "{bits:#x}"),
    }
}
