//! Processors and GPUs: their names, limits, loader rules and occupancy formulas.

pub(crate) mod amd;
pub(crate) mod gpu;
pub(crate) mod loader;
pub(crate) mod nvidia;
pub(crate) mod occupancy;

use std::cmp::Ordering;
use std::fmt;

/// The pseudo-processor of SPIR-V that the HIP runtime compiles for any AMD GPU.
pub(crate) const AMD_SPIRV: &str = "amdgcnspirv";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Vendor {
    Amd,
    Nvidia,
}

impl Vendor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        }
    }
}

/// AMD target features. `None` is "any".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Features {
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Features {
    /// Reads `:sramecc+:xnack-`, or the older `+xnack+sram-ecc`. Unknown features are skipped.
    fn parse(text: &str) -> Self {
        let setting = |name: &str| {
            let signed = text.split(':').find_map(|feature| match feature.strip_prefix(name)? {
                "+" => Some(true),
                "-" => Some(false),
                _ => None,
            });
            signed.or_else(|| text.split('+').skip(1).any(|feature| feature == name).then_some(true))
        };
        Self { sramecc: setting("sramecc").or_else(|| setting("sram-ecc")), xnack: setting("xnack") }
    }

    pub fn named(self) -> [(&'static str, Option<bool>); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }

    /// Whether no feature is on in one and off in the other.
    pub fn compatible(self, other: Self) -> bool {
        let agree = |a: Option<bool>, b: Option<bool>| a.is_none() || b.is_none() || a == b;
        agree(self.sramecc, other.sramecc) && agree(self.xnack, other.xnack)
    }
}

/// A processor with its features. The processor need not be one that we know.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    text: Box<str>,
    processor_len: usize,
    pub features: Features,
}

impl Target {
    pub fn new(processor: &str, features: Features) -> Self {
        // Every kernel's row repeats it, so a name of megabytes would multiply.
        let processor = &processor[..processor.floor_char_boundary(256)];
        let mut text = match processor.strip_prefix("compute_") {
            Some(number) => format!("sm_{number}"),
            None => processor.to_owned(),
        };
        let processor_len = text.len();
        for (name, setting) in features.named() {
            if let Some(on) = setting {
                text.extend([":", name, if on { "+" } else { "-" }]);
            }
        }
        Self { text: text.into(), processor_len, features }
    }

    pub fn plain(processor: &str) -> Self {
        Self::new(processor, Features::default())
    }

    /// Reads `gfx90a:xnack+`, `gfx906+xnack` or `compute_80`.
    pub fn parse(text: &str) -> Self {
        let (processor, features) = text.split_at(text.find([':', '+']).unwrap_or(text.len()));
        Self::new(processor, Features::parse(features))
    }

    /// Finds the target in a bundle entry ID or an `amdhsa.target`. Triples have three or four parts
    /// and processors contain hyphens, so the text is never split.
    pub fn within(id: &str) -> Option<Self> {
        let start = ["gfx", AMD_SPIRV, "sm_", "compute_"].iter().find_map(|prefix| id.find(prefix))?;
        Some(Self::parse(&id[start..]))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn processor(&self) -> &str {
        &self.text[..self.processor_len]
    }

    pub fn vendor(&self) -> Option<Vendor> {
        vendor_of(self.processor())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(crate) fn vendor_of(processor: &str) -> Option<Vendor> {
    if processor.starts_with("gfx") || processor == AMD_SPIRV {
        Some(Vendor::Amd)
    } else {
        processor.starts_with("sm_").then_some(Vendor::Nvidia)
    }
}

/// Orders processors or targets by vendor and generation: gfx908, gfx90a, gfx942, gfx1030, sm_90, sm_100.
pub(crate) fn natural_order(a: &str, b: &str) -> Ordering {
    fn key(target: &str) -> (u8, u32) {
        let processor = target.split(':').next().unwrap_or(target);
        match (amd::Version::of(processor), nvidia::Sm::parse(processor)) {
            (Some(version), _) => (0, version.rank()),
            (_, Some(sm)) => (2, sm.number),
            _ => (if processor == AMD_SPIRV { 1 } else { 3 }, 0),
        }
    }
    key(a).cmp(&key(b)).then_with(|| a.cmp(b))
}

/// The distinct names among `processors`, in natural order.
pub(crate) fn in_natural_order<'a>(processors: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let distinct: std::collections::HashSet<_> = processors.into_iter().collect();
    let mut sorted: Vec<_> = distinct.into_iter().collect();
    sorted.sort_by(|a, b| natural_order(a, b));
    sorted
}

/// Every processor name that we know.
pub(crate) fn known_processors() -> impl Iterator<Item = String> {
    let amd = amd::PROCESSORS.iter().map(|processor| processor.name.to_owned());
    amd.chain(nvidia::known_numbers().map(|number| format!("sm_{number}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_ids_in_every_spelling() {
        for (id, target) in [
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+", Some("gfx90a:sramecc+:xnack-")),
            ("hip-amdgcn-amd-amdhsa--gfx9-4-generic", Some("gfx9-4-generic")),
            ("hip-amdgcn-amd-amdhsa--gfx9-generic:xnack-", Some("gfx9-generic:xnack-")),
            ("hip-amdgcn-amd-amdhsa-gfx906", Some("gfx906")),
            ("hip-amdgcn-amd-amdhsa-gfx906+xnack+sram-ecc", Some("gfx906:sramecc+:xnack+")),
            ("amdgpu9.0a-amd-amdhsa-unknown-gfx90a", Some("gfx90a")),
            ("hip-spirv64-amd-amdhsa-unknown-amdgcnspirv", Some("amdgcnspirv")),
            ("openmp-nvptx64-nvidia-cuda--sm_80", Some("sm_80")),
            ("host-x86_64-unknown-linux--", None),
        ] {
            assert_eq!(Target::within(id).as_ref().map(Target::as_str), target, "{id}");
        }
    }

    #[test]
    fn processors_sort_by_generation() {
        let wanted = [
            "gfx908",
            "gfx90a",
            "gfx942",
            "gfx9-4-generic",
            "gfx950",
            "gfx1030",
            "gfx1151",
            "gfx11-generic",
            "gfx1200",
            "amdgcnspirv",
            "sm_90",
            "sm_90a",
            "sm_100f",
        ];
        assert_eq!(in_natural_order(wanted.into_iter().rev()), wanted);
    }
}
