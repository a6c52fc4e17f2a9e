//! Processors and GPUs, a module per vendor: names, limits, products, loader rules and occupancy.
//!
//! [`Vendor`] and [`Processor`] are matched without wildcards, so that the compiler lists what a new vendor lacks.

pub(crate) mod amd;
pub(crate) mod apple;
mod cpu;
pub(crate) mod gpu;
pub(crate) mod intel;
pub(crate) mod loader;
pub(crate) mod nvidia;
pub(crate) mod occupancy;
mod target;

use std::cmp::Ordering;

use strum::VariantArray;

pub(crate) use cpu::Cpu;
pub(crate) use target::{Features, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
pub(crate) enum Vendor {
    Amd,
    Nvidia,
    Intel,
    Apple,
}

/// What a vendor calls things.
pub(crate) struct Words {
    pub name: &'static str,
    /// What its builds of a package are named for.
    pub platform: &'static str,
    /// The GPUs that most people have. A narrow screen loses the last.
    pub common_gpus: &'static [&'static str],
    /// What occupancy counts.
    pub occupancy: &'static str,
    /// What a kernel does to, and what are, the things that the field `spills` counts.
    pub spills: (&'static str, &'static str),
}

pub(crate) struct BuildSettings {
    pub torch: String,
    /// With the program that takes it.
    pub other: String,
}

impl Vendor {
    /// By the name of a processor, which need not be well-formed.
    pub fn of(name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|vendor| match vendor {
            Self::Amd => amd::owns(name),
            Self::Nvidia => nvidia::owns(name),
            Self::Intel => intel::owns(name),
            Self::Apple => apple::owns(name),
        })
    }

    pub fn words(self) -> &'static Words {
        match self {
            Self::Amd => &amd::WORDS,
            Self::Nvidia => &nvidia::WORDS,
            Self::Intel => &intel::WORDS,
            Self::Apple => &apple::WORDS,
        }
    }

    pub fn name(self) -> &'static str {
        self.words().name
    }

    fn known_processors(self) -> Vec<String> {
        match self {
            Self::Amd => amd::SPECS.iter().map(|spec| spec.name.to_owned()).collect(),
            Self::Nvidia => nvidia::known_numbers()
                .map(|number| format!("sm_{number}"))
                .collect(),
            Self::Intel => intel::known_processors().map(str::to_owned).collect(),
            Self::Apple => apple::FAMILIES
                .map(|family| format!("apple{family}"))
                .collect(),
        }
    }

    /// The processor of a GPU that a user names by its processor, in lower case.
    fn gpu_processor(self, name: &str) -> Option<String> {
        match self {
            Self::Amd => amd::gpu_processor(name),
            Self::Nvidia => nvidia::gpu_processor(name),
            Self::Intel => intel::gpu_processor(name),
            Self::Apple => apple::gpu_processor(name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Processor {
    Amd(amd::Gfx),
    Nvidia(nvidia::Sm),
    Intel(intel::Xe),
    /// By Metal's GPU family.
    Apple(u32),
}

impl Processor {
    pub fn parse(name: &str) -> Option<Self> {
        match Vendor::of(name)? {
            Vendor::Amd => amd::Gfx::parse(name).map(Self::Amd),
            Vendor::Nvidia => nvidia::Sm::parse(name).map(Self::Nvidia),
            Vendor::Intel => intel::Xe::parse(name).map(Self::Intel),
            Vendor::Apple => apple::family(name).map(Self::Apple),
        }
    }

    /// The major version, and a number that grows within it.
    pub fn position(self) -> (u32, u32) {
        match self {
            Self::Amd(gfx) => (gfx.major.into(), gfx.rank()),
            Self::Nvidia(sm) => (sm.current_number() / 10, sm.current_number()),
            Self::Intel(xe) => xe.version(),
            Self::Apple(family) => (family, 0),
        }
    }

    /// Equal for the processors that one build serves.
    pub fn generation(self) -> u32 {
        match self {
            Self::Amd(gfx) => gfx.rank(),
            Self::Nvidia(sm) => sm.current_number() / 10,
            Self::Intel(xe) => xe.generation(),
            Self::Apple(_) => 0,
        }
    }

    /// What makes PyTorch's extensions compile for it, then what makes other builds; `None` where nothing is
    /// compiled ahead.
    pub fn build_settings(self, name: &str) -> Option<BuildSettings> {
        Some(match self {
            Self::Amd(_) => BuildSettings {
                torch: format!("PYTORCH_ROCM_ARCH={name}"),
                other: format!("CMake: GPU_TARGETS={name}"),
            },
            Self::Nvidia(nvidia::Sm { number, .. }) => BuildSettings {
                torch: format!("TORCH_CUDA_ARCH_LIST={}.{}", number / 10, number % 10),
                other: format!("CMake: CUDAARCHS={number}"),
            },
            Self::Intel(_) => BuildSettings {
                torch: format!("TORCH_XPU_ARCH_LIST={name}"),
                other: format!("icpx: -fsycl-targets=intel_gpu_{}", name.replace('-', "_")),
            },
            Self::Apple(_) => return None,
        })
    }

    /// Its place in a list of its vendor's names.
    fn rank(self) -> u32 {
        match self {
            Self::Amd(gfx) => gfx.rank(),
            Self::Nvidia(sm) => sm.number,
            Self::Intel(xe) => {
                let (major, minor) = xe.version();
                major << 8 | minor
            }
            Self::Apple(family) => family,
        }
    }

    /// As in CDNA3 or Hopper, and the name by which its products are listed.
    fn family(self) -> Option<(&'static str, String)> {
        match self {
            Self::Amd(gfx) => gfx.spec.map(|spec| (spec.family, spec.name.to_owned())),
            Self::Nvidia(sm) => Some((sm.family()?, format!("sm_{}", sm.current_number()))),
            Self::Intel(xe) => xe.family(),
            Self::Apple(family) => Some(("Apple silicon", format!("apple{family}"))),
        }
    }
}

/// Orders processors or targets by vendor and generation: gfx908, gfx90a, gfx942, gfx1030, sm_90, sm_100.
pub(crate) fn natural_order(a: &str, b: &str) -> Ordering {
    fn key(target: &str) -> (bool, Option<Vendor>, u32) {
        let name = target.split(':').next().unwrap_or(target);
        let vendor = Vendor::of(name);
        (
            vendor.is_none(),
            vendor,
            Processor::parse(name).map_or(u32::MAX, Processor::rank),
        )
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
    Vendor::VARIANTS
        .iter()
        .flat_map(|vendor| vendor.known_processors())
}

#[cfg(test)]
mod tests {
    use super::*;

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
