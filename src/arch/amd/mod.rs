//! AMD processors.

mod loader;
mod occupancy;
mod table;

use super::Words;
pub(crate) use table::{SPECS, Spec};

/// The pseudo-processor of SPIR-V that the HIP runtime compiles for any AMD GPU.
pub(crate) const SPIRV: &str = "amdgcnspirv";

/// Code object v6, which every generic processor needs, loads from this ROCm on.
pub(crate) const ROCM_FOR_V6: super::nvidia::driver::Version = super::nvidia::driver::Version(6, 3);

pub(super) const WORDS: Words = Words {
    name: "AMD",
    platform: "ROCm",
    common_gpus: &[
        "MI250X", "MI300X", "MI355X", "RX 6800", "RX 7900", "RX 9070",
    ],
    occupancy: "waves per SIMD",
    spills: ("spills", "vector register"),
};

pub(super) fn owns(name: &str) -> bool {
    name.starts_with("gfx") || name == SPIRV
}

/// The generation that a processor's name spells: gfx90a is 9.0.10.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gfx {
    pub major: u8,
    /// `None` in a generic processor that spans minor versions.
    pub minor: Option<u8>,
    /// `None` in a generic processor.
    pub stepping: Option<u8>,
    /// `None` for a processor that is newer than our table.
    pub spec: Option<&'static Spec>,
}

impl Gfx {
    pub fn parse(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx")?;
        if !digits.is_ascii() {
            return None;
        }
        let digits = digits.strip_suffix("-strict").unwrap_or(digits);
        let spec = Spec::named(name);
        if let Some(family) = digits.strip_suffix("-generic") {
            let (major, minor) = family.split_once('-').unwrap_or((family, ""));
            return Some(Self {
                major: major.parse().ok()?,
                minor: minor.parse().ok(),
                stepping: None,
                spec,
            });
        }
        let (major, rest) = digits.split_at(digits.len().checked_sub(2)?);
        let (minor, stepping) = rest.split_at(1);
        Some(Self {
            major: major.parse().ok()?,
            minor: Some(u8::from_str_radix(minor, 16).ok()?),
            stepping: Some(u8::from_str_radix(stepping, 16).ok()?),
            spec,
        })
    }

    /// From a version as the kernel driver and `HSA_OVERRIDE_GFX_VERSION` count it.
    pub fn name_of(major: u32, minor: u32, stepping: u32) -> Option<String> {
        // Each is one hexadecimal digit of the name.
        if minor >= 16 || stepping >= 16 {
            return None;
        }
        gpu_processor(&format!("gfx{major}{minor:x}{stepping:x}"))
    }

    /// The value of `HSA_OVERRIDE_GFX_VERSION` that passes this GPU off as `other`, where they share an instruction set.
    pub fn override_as(self, other: Self) -> Option<String> {
        let generic = self.spec?.generic?;
        if other.spec?.generic != Some(generic) || self.is_gfx94() {
            return None;
        }
        Some(format!(
            "{}.{}.{}",
            other.major, other.minor?, other.stepping?
        ))
    }

    /// Nothing is held against, or said of, a processor that we do not know.
    pub fn known(self) -> Option<Self> {
        self.spec.is_some().then_some(self)
    }

    /// Whether it is the small GPU inside a Ryzen, which nobody means to compute on beside a card.
    pub fn is_integrated(self) -> bool {
        const INTEGRATED: [&str; 11] = [
            "gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150",
            "gfx1151", "gfx1152", "gfx1153",
        ];
        self.spec
            .is_some_and(|spec| INTEGRATED.contains(&spec.name))
    }

    pub fn is_generic(self) -> bool {
        self.stepping.is_none()
    }

    /// Grows with the generation; a generic processor follows its members.
    pub fn rank(self) -> u32 {
        u32::from_be_bytes([
            0,
            self.major,
            self.minor.unwrap_or(255),
            self.stepping.unwrap_or(255),
        ])
    }

    pub fn is(self, major: u8, minor: u8) -> bool {
        self.major == major && self.minor == Some(minor)
    }

    /// CDNA3 and later.
    pub fn is_gfx94(self) -> bool {
        self.is(9, 4) || self.is(9, 5)
    }

    pub fn is_gfx125(self) -> bool {
        self.is(12, 5)
    }

    /// Vector and accumulator registers share one file, from gfx90a on in the CDNA line.
    pub fn has_unified_registers(self) -> bool {
        self.is_gfx94() || (self.is(9, 0) && self.stepping == Some(10))
    }

    /// The hardware sets up scratch by itself.
    pub fn has_architected_scratch(self) -> bool {
        self.is_gfx94() || self.major >= 11
    }

    pub fn default_wavefront(self) -> u32 {
        if self.major < 10 { 64 } else { 32 }
    }

    pub fn runs_wavefront(self, size: u32) -> bool {
        match size {
            32 => self.major >= 10,
            64 => !self.is_gfx125(),
            _ => false,
        }
    }
}

/// The processor of a GPU that is named as one. A well-formed name that we do not know is next year's GPU.
pub(super) fn gpu_processor(name: &str) -> Option<String> {
    let gfx = Gfx::parse(name)?;
    if gfx.is_generic() || gfx.major < 6 {
        return None;
    }
    Some(name.to_owned())
}
