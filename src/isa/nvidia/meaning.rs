//! What an instruction does: by its mnemonic, and where that does not tell, by its bits.

use super::{bits, width};
use crate::isa::Class::{Barrier, Branch, Matrix, Memory, Other, Scratch, Shared, Unknown};
use crate::isa::instruction::{Class, Traits};

const CLASSES: &[(Class, &str)] = &[
    (Unknown, "?"),
    (Scratch, "LDL STL"),
    (Shared, "LDS STS LDSM STSM ATOMS STAS REDAS"),
    (
        Memory,
        "LD ST LDG STG LDGSTS LDGMC USTGR ATOM ATOMG RED REDG UREDGR",
    ),
    (Memory, "UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED"),
    (Memory, "TEX TLD TLD4 TXD SULD SUST SUATOM SURED"),
    (Barrier, "BAR UCGABAR_ARV UCGABAR_WAIT"),
    (Branch, "BRA BRX BRXU JMP JMX JMXU CALL CAL JCAL RET"),
];
const ATOMICS: &str = "ATOM ATOMG ATOMS RED REDG REDAS UREDGR SUATOM SURED UTMAREDG UBLKRED";
const ASYNC_COPIES: &str = "LDGSTS UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED STAS REDAS UTCCP";

/// Operations, without the form of their operands.
mod operation {
    /// These four have a 64-bit side.
    pub const WIDE_F2F: u32 = 0x110;
    pub const WIDE_F2I: u32 = 0x111;
    pub const WIDE_I2F: u32 = 0x112;
    pub const WIDE_FRND: u32 = 0x113;
    /// Before sm_90 these three take floats too.
    pub const ATOM: u32 = 0x18a;
    pub const ATOMG: u32 = 0x1a8;
    pub const RED: u32 = 0x18e;
    pub const FLOAT_ATOM: u32 = 0x1a2;
    pub const FLOAT_ATOMG: u32 = 0x1a3;
    pub const FLOAT_REDG: u32 = 0x1a6;
    pub const INTEGER_LDGMC: u32 = 0x1a4;
    pub const FLOAT_LDGMC: u32 = 0x1a5;
}

const EIGHT_BYTES: u32 = 3;
const F64_BEFORE_SM_90: u32 = 6;
const F64: u32 = 15;

pub(super) fn is_among(mnemonic: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == mnemonic)
}

pub(in crate::isa) fn meaning(mnemonic: &str) -> (Class, Traits) {
    let listed = CLASSES.iter().find(|(_, names)| is_among(mnemonic, names));
    let class = match listed {
        Some((class, _)) => *class,
        None if mnemonic.ends_with("MMA") => Matrix,
        None => Other,
    };
    let traits = Traits {
        is_fp64: is_among(mnemonic, "DADD DMUL DFMA DSETP DSET DMNMX DMMA"),
        is_atomic: is_among(mnemonic, ATOMICS),
        is_async_copy: is_among(mnemonic, ASYNC_COPIES),
        // The bits have the true width.
        loaded_bytes: is_among(mnemonic, "LD LDG LDGSTS LDGMC").into(),
    };
    (class, traits)
}

/// Whether its other bits can change neither its traits, nor its modifier, nor where it leads.
pub(super) fn is_plain(mnemonic: &str) -> bool {
    let (class, _) = meaning(mnemonic);
    matches!(class, Other | Matrix | Barrier) && !is_among(mnemonic, "EXIT MUFU F2F F2I I2F FRND")
}

/// Adds what the types of its operands say.
pub(super) fn refine(traits: &mut Traits, word: u128, generation: u32) {
    let value_type = bits::VALUE_TYPE.of(word);
    let gives_8_bytes = bits::RESULT_SIZE.of(word) == EIGHT_BYTES;
    let takes_8_bytes = bits::SOURCE_SIZE.of(word) == EIGHT_BYTES;
    match bits::OPERATION.of(word) {
        operation::WIDE_F2F => traits.is_fp64 = gives_8_bytes || takes_8_bytes,
        operation::WIDE_F2I | operation::WIDE_FRND => traits.is_fp64 = takes_8_bytes,
        operation::WIDE_I2F => traits.is_fp64 = gives_8_bytes,
        operation::ATOM | operation::ATOMG | operation::RED if traits.is_atomic => {
            traits.is_fp64 = generation < 9 && value_type == F64_BEFORE_SM_90;
        }
        operation::FLOAT_ATOM | operation::FLOAT_ATOMG | operation::FLOAT_REDG
            if traits.is_atomic =>
        {
            traits.is_fp64 = value_type == F64;
        }
        operation::INTEGER_LDGMC if traits.loaded_bytes > 0 => {
            traits.loaded_bytes = if value_type < 2 { 4 } else { 8 };
        }
        operation::FLOAT_LDGMC if traits.loaded_bytes > 0 => {
            let value_type = bits::HAS_8_BIT_FLOATS.of(word) << 4 | value_type;
            traits.is_fp64 = value_type == F64;
            traits.loaded_bytes = multicast_width(value_type);
        }
        _ if traits.loaded_bytes > 0 => traits.loaded_bytes = width(word).0,
        _ => {}
    }
}

/// Each format but F64 comes in three widths.
fn multicast_width(value_type: u32) -> u8 {
    const FIRST_8_BIT: u32 = 17;
    match value_type {
        F64 => 8,
        FIRST_8_BIT.. => 4 << ((value_type - FIRST_8_BIT) % 3),
        _ => 4 << (value_type % 3),
    }
}
