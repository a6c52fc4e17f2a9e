//! What code is built for: a processor and its features.

use std::fmt;
use std::sync::Arc;

use super::amd::{self, Gfx};
use super::nvidia::{Sm, Suffix};
use super::{Processor, Vendor};

/// AMD target features. `None` is "any".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Features {
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Features {
    /// Reads `:sramecc+:xnack-`, or the older `+xnack+sram-ecc`. Unknown features are skipped.
    fn parse(text: &str) -> Self {
        Self {
            sramecc: setting(text, "sramecc").or_else(|| setting(text, "sram-ecc")),
            xnack: setting(text, "xnack"),
        }
    }

    pub fn named(self) -> [(&'static str, Option<bool>); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }

    /// Whether no feature is on in one and off in the other.
    pub fn compatible(self, other: Self) -> bool {
        agree(self.sramecc, other.sramecc) && agree(self.xnack, other.xnack)
    }
}

/// Whether a list of features turns the one of this name on or off.
fn setting(features: &str, name: &str) -> Option<bool> {
    for feature in features.split(':') {
        match feature.strip_prefix(name) {
            Some("+") => return Some(true),
            Some("-") => return Some(false),
            _ => {}
        }
    }
    let is_on_in_old_spelling = features.split('+').skip(1).any(|feature| feature == name);
    is_on_in_old_spelling.then_some(true)
}

fn agree(a: Option<bool>, b: Option<bool>) -> bool {
    a.is_none() || b.is_none() || a == b
}

/// A processor with its features. The processor need not be one that we know.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// How the file spells it, where that is not our name for it.
    stated: Option<Arc<str>>,
    text: Arc<str>,
    processor_len: usize,
    vendor: Option<Vendor>,
    processor: Option<Processor>,
    pub features: Features,
}

impl Target {
    pub fn new(processor: &str, mut features: Features) -> Self {
        // Every kernel's row repeats it, so a name of megabytes would multiply.
        let processor = &processor[..processor.floor_char_boundary(256)];
        let mut text = match processor.strip_prefix("compute_") {
            Some(number) => format!("sm_{number}"),
            None => processor.to_owned(),
        };
        let processor_len = text.len();
        let vendor = Vendor::of(&text);
        let processor = Processor::parse(&text);
        // xnack cannot be turned off there, so the target has no such feature, whatever a header says.
        if matches!(processor, Some(Processor::Amd(gfx)) if gfx.is_gfx125()) {
            features.xnack = None;
        }
        for (name, setting) in features.named() {
            if let Some(on) = setting {
                text.extend([":", name, if on { "+" } else { "-" }]);
            }
        }
        Self {
            stated: None,
            text: text.into(),
            processor_len,
            vendor,
            processor,
            features,
        }
    }

    pub(super) fn stated_as(name: &str, processor: Processor, stated: &str) -> Self {
        Self {
            stated: Some(stated.into()),
            processor: Some(processor),
            ..Self::plain(name)
        }
    }

    pub fn as_stated(&self) -> &str {
        self.stated.as_deref().unwrap_or(&self.text)
    }

    /// Whether it names only a family, of which the code itself may name a member.
    pub fn is_family(&self) -> bool {
        matches!(
            self.processor,
            Some(Processor::Intel(super::intel::Xe::Family(_)))
        )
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
        let start = ["gfx", amd::SPIRV, "sm_", "compute_"]
            .iter()
            .find_map(|prefix| id.find(prefix))?;
        Some(Self::parse(&id[start..]))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn processor_name(&self) -> &str {
        &self.text[..self.processor_len]
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.vendor
    }

    /// `None` for a name that spells no generation, such as `amdgcnspirv`.
    pub fn processor(&self) -> Option<Processor> {
        self.processor
    }

    pub fn gfx(&self) -> Option<Gfx> {
        if let Processor::Amd(gfx) = self.processor? {
            Some(gfx)
        } else {
            None
        }
    }

    pub fn sm(&self) -> Option<Sm> {
        if let Processor::Nvidia(sm) = self.processor? {
            Some(sm)
        } else {
            None
        }
    }

    /// Whether this is `other` for that processor alone, as sm_120a is to sm_120.
    pub fn narrows(&self, other: &Self) -> bool {
        let (Some(own), Some(other)) = (self.sm(), other.sm()) else {
            return false;
        };
        own.number == other.number && own.suffix == Suffix::Exact && other.suffix == Suffix::Plain
    }

    /// Whether two places in a file name the same code. Unless `is_exact`, a feature that one leaves out may be anything.
    pub fn agrees_with(&self, other: &Self, is_exact: bool) -> bool {
        match (self.processor, other.processor) {
            (Some(Processor::Nvidia(a)), Some(Processor::Nvidia(b))) => return a.agrees_with(b),
            (Some(Processor::Intel(a)), Some(Processor::Intel(b))) => return a.agrees_with(b),
            _ => {}
        }
        if self.processor_name() != other.processor_name() {
            return false;
        }
        if is_exact {
            self.features == other.features
        } else {
            self.features.compatible(other.features)
        }
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Target {}

impl std::hash::Hash for Target {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_ids_in_every_spelling() {
        for (id, target) in [
            (
                "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+",
                Some("gfx90a:sramecc+:xnack-"),
            ),
            (
                "hip-amdgcn-amd-amdhsa--gfx9-4-generic",
                Some("gfx9-4-generic"),
            ),
            (
                "hip-amdgcn-amd-amdhsa--gfx9-generic:xnack-",
                Some("gfx9-generic:xnack-"),
            ),
            ("hip-amdgcn-amd-amdhsa-gfx906", Some("gfx906")),
            (
                "hip-amdgcn-amd-amdhsa-gfx906+xnack+sram-ecc",
                Some("gfx906:sramecc+:xnack+"),
            ),
            ("amdgpu9.0a-amd-amdhsa-unknown-gfx90a", Some("gfx90a")),
            (
                "hip-spirv64-amd-amdhsa-unknown-amdgcnspirv",
                Some("amdgcnspirv"),
            ),
            ("openmp-nvptx64-nvidia-cuda--sm_80", Some("sm_80")),
            ("host-x86_64-unknown-linux--", None),
        ] {
            assert_eq!(
                Target::within(id).as_ref().map(Target::as_str),
                target,
                "{id}"
            );
        }
    }
}
