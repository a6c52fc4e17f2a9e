//! NVIDIA processors and the limits of one streaming multiprocessor.

use super::Target;

/// What follows the number in `sm_90a`. The order is the loader's preference, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suffix {
    Plain,
    /// `f`: for the later processors of the same major version too.
    Family,
    /// `a`: for this processor alone.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sm {
    pub number: u32,
    pub suffix: Suffix,
}

impl Sm {
    pub fn parse(processor: &str) -> Option<Self> {
        let rest = processor.strip_prefix("sm_")?;
        let (digits, suffix) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Exact),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (rest, Suffix::Plain),
        };
        Some(Self { number: digits.parse().ok()?, suffix })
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

    pub fn limits(self) -> Option<&'static Limits> {
        LIMITS.iter().find(|limits| limits.number == self.current_number())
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

pub(crate) const JETSON: [u32; 4] = [53, 62, 72, 87];

#[derive(Debug)]
pub(crate) struct Limits {
    pub number: u32,
    pub warps: u32,
    pub blocks: u32,
    pub shared_bytes: u32,
    /// Barriers limit occupancy from sm_90 on.
    pub barriers: Option<u32>,
}

const fn row(number: u32, warps: u32, blocks: u32, shared_kb: u32, barriers: Option<u32>) -> Limits {
    Limits { number, warps, blocks, shared_bytes: shared_kb * 1024, barriers }
}

/// From the toolkit's `arch_traits.h` and `cuda_occupancy.h`; sm_50 and sm_52 from NVIDIA's documentation.
static LIMITS: &[Limits] = &[
    row(50, 64, 32, 64, None),
    row(52, 64, 32, 96, None),
    row(60, 64, 32, 64, None),
    row(61, 64, 32, 96, None),
    row(70, 64, 32, 96, None),
    row(75, 32, 16, 64, None),
    row(80, 64, 32, 164, None),
    row(86, 48, 16, 100, None),
    row(87, 48, 16, 164, None),
    row(88, 48, 16, 100, None),
    row(89, 48, 24, 100, None),
    row(90, 64, 32, 228, Some(64)),
    row(100, 64, 32, 228, Some(64)),
    row(103, 64, 32, 228, Some(32)),
    row(107, 32, 16, 228, Some(16)),
    row(110, 48, 24, 228, Some(24)),
    row(120, 48, 24, 100, Some(24)),
    row(121, 48, 24, 100, Some(24)),
];

pub(crate) fn known_numbers() -> impl Iterator<Item = u32> {
    let without_limits = [30, 32, 35, 37, 53, 62, 72, 101];
    LIMITS.iter().map(|limits| limits.number).chain(without_limits)
}
