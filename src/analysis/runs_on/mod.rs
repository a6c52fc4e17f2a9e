//! Whether a GPU finds code to load in each file, and which kernels it goes without.

pub(crate) mod data;
pub(crate) mod gate;
mod shipped;
pub(crate) mod summary;
mod words;

use std::sync::Arc;

use foldhash::HashSet;

use crate::arch::Cpu;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, Version};
use crate::inventory::{ContainerInfo, FileInfo, Inventory, Object, Row};
use crate::query::{Query, Tone, Value};
use shipped::Shipped;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Verdict {
    Native,
    /// The driver compiles PTX or SPIR-V first.
    Jit,
    /// Some containers of a file load, and some do not.
    Partial,
    None,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Native => Tone::Good,
            Self::Jit => Tone::Notice,
            Self::Partial => Tone::Warning,
            Self::None => Tone::Error,
        }
    }
}

impl From<Verdict> for Value<'_> {
    fn from(verdict: Verdict) -> Self {
        Self::Judgement(verdict.name().into(), verdict.tone())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct GpuVerdicts {
    pub gpu: Gpu,
    /// Empty when there is nothing for a driver to load.
    pub files: Vec<FileVerdict>,
}

#[derive(Clone, Debug)]
pub(crate) struct FileVerdict {
    pub gpu: Gpu,
    pub file: Arc<FileInfo>,
    pub verdict: Verdict,
    /// Never empty.
    pub containers: Vec<ContainerVerdict>,
    /// The distinct names in those containers.
    pub kernels: usize,
    /// Those of them that no container supplies, each where another GPU finds it.
    pub missing: Vec<Row>,
    /// Whether what does not load looks meant for other GPUs, beside code that is meant for this one.
    pub is_split_by_gpu: bool,
}

impl FileVerdict {
    /// The oldest with which all loads that does.
    pub fn needs_driver(&self) -> Driver {
        let loaded = self
            .containers
            .iter()
            .filter_map(|judged| judged.outcome.object());
        loaded
            .map(|object| object.needs_driver())
            .max()
            .unwrap_or_default()
    }

    /// The newest version among the PTX that is compiled.
    pub fn ptx_version(&self) -> Option<&str> {
        newest(
            self.containers
                .iter()
                .filter_map(|judged| judged.outcome.ptx_version()),
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ContainerVerdict {
    pub container: Arc<ContainerInfo>,
    pub outcome: Outcome,
    /// The kernels that other entries have, and what loads has not. `None` when its kernels cannot be listed.
    pub missing: Option<Vec<Row>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Loads {
        object: Object,
        is_native: bool,
    },
    /// From all of `modules`, of which `source` has its kernels.
    Relinked {
        source: Object,
        modules: Vec<Object>,
    },
    /// This would load, but has none of the kernels that are asked about.
    LacksSelection(Object),
    /// With the closest miss, if the filter leaves any entry.
    NoFit(Option<Object>),
    /// The library is for this CPU, and the GPU comes with another.
    OtherHost(Cpu),
    Emptied,
    /// Why no entry can be seen.
    Unreadable(String),
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Loads {
                is_native: true, ..
            } => Verdict::Native,
            Self::Loads { .. } | Self::Relinked { .. } => Verdict::Jit,
            _ => Verdict::None,
        }
    }

    /// What loads.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Loads { object, .. } | Self::Relinked { source: object, .. } => Some(object),
            _ => None,
        }
    }

    /// The closest miss, when nothing loads.
    pub fn nearest(&self) -> Option<&Object> {
        match self {
            Self::LacksSelection(object) | Self::NoFit(Some(object)) => Some(object),
            _ => None,
        }
    }

    /// The PTX version that the driver must know.
    pub fn ptx_version(&self) -> Option<&str> {
        match self {
            Self::Loads { object, .. } => object.ptx_version(),
            Self::Relinked { modules, .. } => {
                newest(modules.iter().filter_map(|module| module.ptx_version()))
            }
            _ => None,
        }
    }
}

fn newest<'a>(versions: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    versions.max_by_key(|version| Version::parse(version))
}

/// Terms about code objects say what is shipped, and terms about kernels what is needed.
pub(crate) fn runs_on(inventory: &Inventory, query: Query, gpus: &[Gpu]) -> Vec<GpuVerdicts> {
    let with_containers = inventory
        .files
        .iter()
        .filter(|file| !file.containers.is_empty());
    let files: Vec<Shipped> = with_containers
        .map(|file| Shipped::of(file, query))
        .collect();
    let mut verdicts = Vec::new();
    for gpu in gpus {
        // Where an input has code for the GPU, its files for other vendors and CPUs are no gap.
        let serving = files.iter().filter(|shipped| shipped.has_code_for(gpu));
        let served: HashSet<Option<u32>> = serving.map(|shipped| shipped.file.input()).collect();
        let mut judged = Vec::new();
        for shipped in &files {
            if shipped.has_code_for(gpu) || !served.contains(&shipped.file.input()) {
                judged.extend(shipped.judge(gpu));
            }
        }
        verdicts.push(GpuVerdicts {
            gpu: gpu.clone(),
            files: judged,
        });
    }
    verdicts
}

pub(crate) fn each_file(verdicts: &[GpuVerdicts]) -> impl Iterator<Item = &FileVerdict> {
    verdicts.iter().flat_map(|of_gpu| &of_gpu.files)
}
