//! From what people call their GPU to its processor.

use std::sync::LazyLock;

use regex::Regex;

use strum::VariantArray;

use super::{Cpu, Processor, Target, Vendor, known_processors};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gpu {
    /// As the user wrote it.
    pub name: String,
    pub target: Target,
}

/// Pairs of processor and product.
fn products() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("../../assets/gpus.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.split_once(": "))
        .flat_map(|(processor, products)| {
            products
                .split(", ")
                .map(move |product| (processor, product))
        })
}

pub(crate) fn product_names() -> impl Iterator<Item = &'static str> {
    products().map(|(_, product)| product)
}

/// The best-known first.
fn products_of(processor: &str) -> impl Iterator<Item = &'static str> {
    products()
        .filter(move |(of, _)| *of == processor)
        .map(|(_, product)| product)
}

/// The family and best-known products of a processor, as in "CDNA3: MI300X, MI325X".
pub(crate) fn describe(processor: &str) -> Option<String> {
    let (family, plain) = Processor::parse(processor)?.family()?;
    let known: Vec<_> = products_of(&plain).take(2).collect();
    if known.is_empty() {
        return Some(family.to_owned());
    }
    Some(format!("{family}: {}", known.join(", ")))
}

/// A vendor's common GPUs, then one for each other processor among `built_for`.
pub(crate) fn worth_showing<'a>(
    vendor: Vendor,
    built_for: impl IntoIterator<Item = &'a str>,
) -> Vec<Gpu> {
    let common = vendor.words().common_gpus.iter();
    let mut gpus: Vec<_> = common.filter_map(|name| Gpu::parse(name).ok()).collect();
    for processor in built_for {
        let Ok(Gpu { target, .. }) = Gpu::parse(processor) else {
            continue;
        };
        let is_listed = gpus.iter().any(|listed| listed.target == target);
        if is_listed || target.vendor() != Some(vendor) {
            continue;
        }
        let name = products_of(target.as_str())
            .next()
            .unwrap_or(target.as_str())
            .to_owned();
        gpus.push(Gpu { name, target });
    }
    gpus
}

/// Drops what does not change the processor: "NVIDIA GeForce RTX 4070 Ti" is "rtx4070".
fn model(name: &str) -> String {
    static NOISE: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            // A CPU's name before its GPU's, a second product after a slash, and a part of a GPU.
            r"^.* (w/|with) (radeon|amd)|\((tm|r)\)|/.*| mig .*",
            r"\b(sxm\d?( ac)?|pcie|nvl\d*|hbm\de?|3e|\d+ ?gb?|oam|[vh]f|mxgpu|dual slot|sff|embedded|mobile|with|max-q|design)\b",
            r"\b(blackwell|server|workstation|edition|developer kit)\b|(?<kept>\bmax)\+?( pro)? \d{3}\b",
            r"[^a-z0-9]",
            r"^(nvidia|amd|intel|datacentergpu|geforce|tesla|instinct|radeon|hgx|ai|pro)*|(ti|super|xtx|xt|gre|laptop|gpu|graphics|generation)*$",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let mut model = name.to_lowercase();
    for noise in NOISE.iter() {
        model = noise.replace_all(&model, "${kept}").into_owned();
    }
    model
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum GpuError {
    #[error("unknown GPU `{0}`: {hint}", hint = hint(.0))]
    Unknown(String),
    #[error("unknown feature `{feature}` in `{name}`: write xnack+, xnack-, sramecc+ or sramecc-")]
    Feature { feature: String, name: String },
}

impl Gpu {
    /// Takes a processor (`gfx90a:xnack-`, `sm_86`), a compute capability (`8.6`) or a product (`rtx 5090`).
    pub fn parse(name: &str) -> Result<Self, GpuError> {
        // What nvidia-smi and rocminfo print around it.
        static FRAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)^(gpu \d+|(marketing )?name):\s*(amdgcn-amd-amdhsa--)?|^amdgcn-amd-amdhsa--|\s*\((uuid.*|nvgpu\))")
                .expect("a valid pattern")
        });
        let given = name.trim();
        let name = &*FRAME.replace_all(name.trim(), "");
        let (base, features) = name.split_at(name.find(':').unwrap_or(name.len()));
        let processor = processor_of(&base.trim().to_lowercase())
            .ok_or_else(|| GpuError::Unknown(base.to_owned()))?;
        let features = features.to_lowercase();
        for feature in features.split(':').skip(1) {
            if !matches!(feature, "xnack+" | "xnack-" | "sramecc+" | "sramecc-") {
                return Err(GpuError::Feature {
                    feature: feature.to_owned(),
                    name: name.to_owned(),
                });
            }
        }
        Ok(Self {
            name: given.to_owned(),
            target: Target::parse(&(processor + &features)),
        })
    }

    /// The CPU that the product comes with.
    pub fn host(&self) -> Option<Cpu> {
        static WITH_ARM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\b(g[hb][23]00|gb10|spark|jetson|orin|xavier|thor|tx2)|dgxspark")
                .expect("a valid pattern")
        });
        let is_apple = self.target.vendor() == Some(Vendor::Apple);
        if WITH_ARM.is_match(&self.name) || is_apple {
            Some(Cpu::Aarch64)
        } else {
            None
        }
    }

    /// Whether it can use NVIDIA's forward-compatibility driver, which a GeForce cannot.
    pub fn is_for_data_centres(&self) -> bool {
        static PRODUCTS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:t4g?|v100s?|p(?:4|40|100)|a(?:2|10[gm]?|16|40)|l(?:2|4|20|40[sg]?))$")
                .expect("a valid pattern")
        });
        let Some(sm) = self.target.sm() else {
            return false;
        };
        matches!(sm.number, 80 | 90 | 100 | 103 | 107) || PRODUCTS.is_match(&model(&self.name))
    }

    /// "H100 (sm_90)", or the processor alone when that is what was asked for.
    pub fn label(&self) -> String {
        if self.name.eq_ignore_ascii_case(self.target.as_str()) {
            self.target.to_string()
        } else {
            format!("{} ({})", self.name, self.target)
        }
    }
}

fn processor_of(name: &str) -> Option<String> {
    for vendor in Vendor::VARIANTS {
        if let Some(processor) = vendor.gpu_processor(name) {
            return Some(processor);
        }
    }
    let wanted = model(name);
    // A Quadro RTX 6000 is not an RTX 6000, but a Quadro P4000 is a P4000.
    let plain = match wanted.strip_prefix("quadro") {
        Some(rest) if !rest.starts_with("rtx") => rest,
        _ => &wanted,
    };
    for (processor, product) in products() {
        let model = model(product);
        if model == plain || is_without_line(&wanted, &model) {
            return Some(processor.to_owned());
        }
    }
    None
}

/// Whether `wanted` is the model without its product line, as "4090" is "rtx4090".
fn is_without_line(wanted: &str, model: &str) -> bool {
    const LINES: [&str; 5] = ["rtx", "gtx", "rx", "arc", "arcpro"];
    wanted.len() > 2
        && LINES
            .iter()
            .any(|line| model.strip_prefix(line) == Some(wanted))
}

fn is_within(name: &str, label: &str) -> bool {
    name.split_whitespace().all(|word| {
        label
            .split(' ')
            .any(|other| other.eq_ignore_ascii_case(word))
    })
}

/// A name that a hint could offer.
struct Suggestion {
    model: String,
    label: String,
}

fn suggestions() -> Vec<Suggestion> {
    let mut all = Vec::new();
    for (processor, product) in products() {
        all.push(Suggestion {
            model: model(product),
            label: format!("{product} ({processor})"),
        });
    }
    for processor in known_processors() {
        if !processor.ends_with("generic") {
            all.push(Suggestion {
                model: model(&processor),
                label: processor,
            });
        }
    }
    all
}

fn hint(name: &str) -> String {
    const SAME_NUMBER_BONUS: f64 = 0.15;
    const LEAST_LIKENESS: f64 = 0.8;
    let wanted = model(name);
    let number = wanted.trim_start_matches(char::is_alphabetic);
    let mut near = Vec::new();
    for Suggestion { model, label } in suggestions() {
        let mut likeness = strsim::jaro_winkler(&wanted, &model);
        if number.len() > 2 && model.contains(number) {
            likeness += SAME_NUMBER_BONUS;
        }
        if likeness <= LEAST_LIKENESS {
            continue;
        }
        // The names that hold all that was asked for come first.
        if is_within(name, &label) {
            likeness += 1.0;
        }
        near.push((likeness, label));
    }
    if near.is_empty() {
        return "name a product (H100), a processor (gfx942) or a compute capability (8.6)"
            .to_owned();
    }
    near.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let labels: Vec<_> = near
        .iter()
        .take(4)
        .map(|(_, label)| label.as_str())
        .collect();
    format!("did you mean {}?", text::alternatives(&labels))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_any_case_and_spacing() {
        for (name, target) in [
            ("H100", "sm_90"),
            ("NVIDIA H100 80GB HBM3", "sm_90"),
            ("NVIDIA A100-SXM4-40GB", "sm_80"),
            ("rtx5090", "sm_120"),
            ("4090", "sm_89"),
            ("GeForce RTX 3080 Ti", "sm_86"),
            ("8.6", "sm_86"),
            ("12.0", "sm_120"),
            ("SM_90a", "sm_90"),
            ("mi300x:xnack+", "gfx942:xnack+"),
            ("AMD Radeon RX 7900 XTX", "gfx1100"),
            ("RX 6600", "gfx1032"),
            ("Radeon VII", "gfx906"),
            ("GPU 0: NVIDIA H200 NVL (UUID: GPU-5f0c)", "sm_90"),
            ("NVIDIA A100-SXM4-40GB MIG 3g.20gb", "sm_80"),
            (
                "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
                "sm_120",
            ),
            ("NVIDIA RTX 2000 Ada Generation Laptop GPU", "sm_89"),
            ("NVIDIA GeForce GTX 1650 Ti with Max-Q Design", "sm_75"),
            ("Quadro P4000", "sm_61"),
            ("9.0+PTX", "sm_90"),
            ("Intel(R) Arc(TM) B580 Graphics", "bmg-g21"),
            ("Intel(R) Data Center GPU Max 1550", "pvc"),
            ("intel_gpu_acm_g10", "acm-g10"),
            ("a770", "acm-g10"),
            ("Apple M3 Max", "apple9"),
            ("M1", "apple7"),
            ("M4", "apple9"),
            ("Tesla M4", "sm_52"),
            ("M60", "sm_52"),
            ("AMD RYZEN AI MAX+ PRO 395", "gfx1151"),
            ("AMD Ryzen AI 9 HX 370 w/ Radeon 890M", "gfx1150"),
            ("AMD Radeon(TM) RX 6800S", "gfx1032"),
            ("Name:   amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-"),
            ("gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"),
        ] {
            assert_eq!(Gpu::parse(name).unwrap().target.as_str(), target, "{name}");
        }
    }

    #[test]
    fn every_product_finds_its_own_processor() {
        for (processor, product) in products() {
            assert_eq!(
                Gpu::parse(product).unwrap().target.as_str(),
                processor,
                "{product}"
            );
        }
    }

    #[test]
    fn unknown_and_ambiguous_names_get_suggestions() {
        assert!(
            Gpu::parse("H1000")
                .unwrap_err()
                .to_string()
                .contains("H100 (sm_90)")
        );
        let ambiguous = Gpu::parse("RTX 6000").unwrap_err().to_string();
        assert!(
            ambiguous.contains("RTX 6000 Ada (sm_89)")
                && ambiguous.contains("RTX PRO 6000 (sm_120)"),
            "{ambiguous}"
        );
        assert!(
            Gpu::parse("gfx90a:xnack")
                .unwrap_err()
                .to_string()
                .contains("xnack+")
        );
        assert!(Gpu::parse("").is_err());
    }
}
