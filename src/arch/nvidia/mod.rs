//! NVIDIA processors.

pub(crate) mod driver;
mod loader;
mod occupancy;

use super::{Target, Words};
pub(super) use occupancy::known_numbers;

pub(super) const WORDS: Words = Words {
    name: "NVIDIA",
    platform: "CUDA",
    common_gpus: &[
        "T4", "A100", "RTX 30", "RTX 40", "H100", "B200", "RTX 50", "V100",
    ],
    occupancy: "warps per SM",
    spills: ("has", "spill or refill instruction"),
};

pub(super) fn owns(name: &str) -> bool {
    name.starts_with("sm_")
}

/// What follows the number in `sm_90a`. The order is the loader's preference, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Suffix {
    Plain,
    /// `f`: for the later processors of the same major version too.
    Family,
    /// `a`: for this processor alone.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sm {
    pub number: u32,
    pub suffix: Suffix,
}

impl Sm {
    pub(super) fn parse(processor: &str) -> Option<Self> {
        let rest = processor.strip_prefix("sm_")?;
        let (digits, suffix) = if let Some(digits) = rest.strip_suffix('a') {
            (digits, Suffix::Exact)
        } else if let Some(digits) = rest.strip_suffix('f') {
            (digits, Suffix::Family)
        } else {
            (rest, Suffix::Plain)
        };
        Some(Self {
            number: digits.parse().ok()?,
            suffix,
        })
    }

    pub fn target(self) -> Target {
        let suffix = match self.suffix {
            Suffix::Plain => "",
            Suffix::Family => "f",
            Suffix::Exact => "a",
        };
        Target::plain(&format!("sm_{}{suffix}", self.number))
    }

    /// CUDA 13 renamed sm_101 to sm_110.
    pub fn current_number(self) -> u32 {
        if self.number == 101 { 110 } else { self.number }
    }

    pub fn family(self) -> Option<&'static str> {
        Some(match self.current_number() {
            30..=37 => "Kepler",
            50..=53 => "Maxwell",
            60..=62 => "Pascal",
            70..=72 => "Volta",
            75 => "Turing",
            80..=88 => "Ampere",
            89 => "Ada",
            90 => "Hopper",
            100 | 103 | 110 | 120 | 121 => "Blackwell",
            107 => "Rubin",
            _ => return None,
        })
    }
}

/// Shared memory that the system takes in each block, from sm_80 on.
pub(crate) const RESERVED_SHARED: u32 = 1024;

/// The processor of a GPU that is named as `sm_86`, `compute_86`, `86` or `8.6`.
pub(super) fn gpu_processor(name: &str) -> Option<String> {
    let name = name.trim_end_matches("+ptx");
    let after_prefix = ["sm_", "sm", "compute_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    let digits = if let Some(digits) = after_prefix {
        digits.to_owned()
    } else if let Some((major, minor)) = name.split_once('.')
        && minor.trim_end_matches(['a', 'f']).len() == 1
    {
        format!("{major}{minor}")
    } else if known_numbers().any(|number| number.to_string() == name) {
        name.to_owned()
    } else {
        return None;
    };
    let sm = Sm::parse(&format!("sm_{digits}"))?;
    if sm.number < 10 {
        return None;
    }
    Some(format!("sm_{}", sm.number))
}
