//! What an instruction costs, and its scheduling bits: stalls, and the barriers that loads set and others await.

use super::meaning::is_among;
use super::{ALWAYS, Table, bits, width};
use crate::isa::operation::{Cost, Kind};
use crate::isa::{Class, Instruction};

const LANES: u64 = 32;
const NEVER: u32 = ALWAYS | 8;
const NO_BARRIER: u32 = 7;

#[derive(Clone, Copy)]
pub(in crate::isa) struct Schedule {
    /// Cycles before the next instruction.
    pub stall: u8,
    /// Which is set until its result is there.
    pub barrier: Option<u8>,
    /// A bit for each barrier that is awaited first.
    pub awaited: u8,
    /// `DEPBAR.LE`'s barrier, and how many may still be pending on it.
    pub counted: Option<(u8, u32)>,
}

impl Schedule {
    pub fn of(word: u128, instruction: &Instruction) -> Self {
        let barrier = bits::RESULT_BARRIER.of(word);
        let is_counted = instruction.mnemonic == "DEPBAR" && bits::DEPBAR_COUNTS.of(word) == 1;
        Self {
            stall: bits::STALL.of(word) as u8,
            barrier: (barrier != NO_BARRIER).then_some(barrier as u8),
            awaited: bits::AWAITED.of(word) as u8,
            counted: is_counted.then(|| {
                (
                    bits::DEPBAR_BARRIER.of(word) as u8,
                    bits::DEPBAR_COUNT.of(word),
                )
            }),
        }
    }
}

pub(in crate::isa) fn never_runs(word: u128) -> bool {
    bits::GUARD.of(word) == NEVER
}

impl Table {
    pub fn cost(&self, word: u128, instruction: &Instruction) -> Cost {
        if never_runs(word) {
            return Cost::NOTHING;
        }
        if instruction.class == Class::Unknown {
            return Cost::UNKNOWN;
        }
        let mnemonic = &*instruction.mnemonic;
        let mut cost = Cost {
            is_guarded: bits::GUARD.of(word) != ALWAYS,
            ..Cost::NOTHING
        };
        let amounts = &mut cost.amounts;
        let moved = Some(LANES * u64::from(width(word).0));
        match mnemonic {
            "LDG" | "STG" => amounts[Cost::GLOBAL] = moved,
            "LDS" | "STS" => amounts[Cost::SHARED] = moved,
            "LDSM" | "STSM" => amounts[Cost::SHARED] = Some(128 << bits::MATRIX_COUNT.of(word)),
            "LDGSTS" => amounts[Cost::GLOBAL..].fill(moved),
            "ATOMG" | "RED" | "REDG" => amounts[Cost::GLOBAL] = self.data_bytes(word),
            "ATOMS" => amounts[Cost::SHARED] = self.data_bytes(word),
            _ if instruction.class == Class::Matrix => {
                amounts[Cost::MATRIX] = self
                    .operands(word)
                    .and_then(|operands| operands.matrix_flops(word))
                    .map(u64::from);
                // These read their operands from shared memory, by descriptors.
                if mnemonic.ends_with("GMMA") || mnemonic.starts_with("UTC") {
                    amounts[Cost::SHARED] = None;
                }
            }
            _ if is_among(
                mnemonic,
                "TEX TLD TLD4 TXD SULD SUST SUATOM SURED LDGMC USTGR UREDGR",
            ) =>
            {
                amounts[Cost::GLOBAL] = None
            }
            // A generic address may be either, and a bulk copy has its size in a descriptor or a register.
            _ if instruction.class == Class::Memory => amounts[Cost::GLOBAL..].fill(None),
            _ if instruction.class == Class::Shared || mnemonic == "UTCCP" => {
                amounts[Cost::SHARED] = None
            }
            _ => amounts[Cost::VECTOR] = Some(LANES * self.flops_per_lane(word, mnemonic)),
        }
        cost
    }

    fn data_bytes(&self, word: u128) -> Option<u64> {
        let field = self
            .operands(word)?
            .fields
            .iter()
            .find(|field| field.place == 32 && !field.is_uniform)?;
        Some(LANES * 4 * self.operand(word, field).registers().len().max(1) as u64)
    }

    fn flops_per_lane(&self, word: u128, mnemonic: &str) -> u64 {
        match mnemonic {
            "FADD" | "FMUL" | "DADD" | "DMUL" | "FHADD" => 1,
            // That only converts.
            "HADD2" if bits::HALF_TO_FLOAT.of(word) == 1 => 0,
            "HFMA2" if self.operation(word).kind == Kind::Copy => 0,
            "FFMA" | "DFMA" | "FHFMA" | "HADD2" | "HMUL2" | "FADD2" | "FMUL2" => 2,
            "HFMA2" | "FFMA2" => 4,
            _ => 0,
        }
    }
}
