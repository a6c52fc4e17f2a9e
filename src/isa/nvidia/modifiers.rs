//! The modifiers that the bits tell, as in `LDG.128` and `MUFU.RCP`.

use super::meaning::is_among;
use super::{bits, width};

const FUNCTIONS: [&str; 10] = [
    "COS", "SIN", "EX2", "LG2", "RCP", "RSQ", "RCP64H", "RSQ64H", "SQRT", "TANH",
];
const WIDTHS: [&str; 8] = ["U8", "S8", "U16", "S16", "32", "64", "128", "256"];
const ACCESSES: &str = "LD ST LDG STG LDS STS LDL STL LDGSTS";

pub(super) fn modifier(mnemonic: &str, word: u128) -> Option<&'static str> {
    match mnemonic {
        "MUFU" => FUNCTIONS
            .get(bits::MUFU_FUNCTION.of(word) as usize)
            .copied(),
        "LD" | "ST" | "LDG" | "STG" | "LDS" | "STS" | "LDL" | "STL" | "LDGSTS" => {
            Some(width(word).1.strip_prefix('.').unwrap_or("32"))
        }
        _ => None,
    }
}

/// All that can be told of a mnemonic.
pub(crate) fn known_modifiers(mnemonic: &str) -> &'static [&'static str] {
    if mnemonic == "MUFU" {
        &FUNCTIONS
    } else if is_among(mnemonic, ACCESSES) {
        &WIDTHS
    } else {
        &[]
    }
}
