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
    let chip = name
        .strip_prefix("apple")
        .unwrap_or(name)
        .trim_start()
        .strip_prefix('m');
    let number = chip.and_then(|chip| {
        ["", "pro", "max", "ultra"]
            .iter()
            .find_map(|end| chip.strip_suffix(end)?.trim_end().parse().ok())
    });
    // A family has all that those before it have, so a later chip is at least of the last that we know.
    let of_chip = number.and_then(|number: u32| match number {
        1..=3 => Some(6 + number),
        4 => Some(9),
        5.. if number == 5 || name.starts_with("apple") => Some(10),
        _ => None,
    });
    family(name)
        .or(of_chip)
        .map(|family| format!("apple{family}"))
}
