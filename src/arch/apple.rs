//! Apple's GPUs. A Metal library holds bitcode, which the system compiles for whichever of them it has.

use super::Words;

/// The pseudo-processor of that bitcode.
pub(crate) const AIR: &str = "air64";
/// Metal's GPU families, from the M1's on.
pub(super) const FAMILIES: std::ops::RangeInclusive<u32> = 7..=10;

pub(super) const WORDS: Words = Words {
    name: "Apple",
    platform: "Metal",
    common_gpus: &["Apple M1", "Apple M2", "Apple M4", "Apple M5"],
    occupancy: "SIMD groups",
    spills: ("spills", "register"),
};

pub(super) fn owns(name: &str) -> bool {
    name == AIR || family(name).is_some()
}

/// The number in `apple9`.
pub(super) fn family(name: &str) -> Option<u32> {
    name.strip_prefix("apple")?.parse().ok()
}

/// From `apple9`, or from a chip's name such as `apple m3 max`. A later chip runs the same bitcode.
pub(super) fn gpu_processor(name: &str) -> Option<String> {
    let family = family(name).or_else(|| family_of_chip(name))?;
    Some(format!("apple{family}"))
}

fn family_of_chip(name: &str) -> Option<u32> {
    let chip = name.strip_prefix("apple").unwrap_or(name).trim_start();
    let chip = chip.strip_prefix('m')?;
    let digits = ["pro", "max", "ultra"]
        .iter()
        .find_map(|size| chip.strip_suffix(size))
        .unwrap_or(chip);
    let number: u32 = digits.trim_end().parse().ok()?;
    // A family has all that those before it have, so a later chip is at least of the last that we know.
    match number {
        1..=3 => Some(6 + number),
        4 => Some(9),
        5 => Some(10),
        6.. if name.starts_with("apple") => Some(10),
        _ => None,
    }
}
