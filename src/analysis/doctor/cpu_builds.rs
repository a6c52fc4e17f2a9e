//! Frameworks that are installed in their build for the CPU alone.

use std::sync::Arc;

use crate::inventory::FileInfo;
use crate::inventory::installation::{Distribution, Installation, RecordKind};

/// Each build for the CPU, and the starts of the names of the packages that bring its GPU code.
const FRAMEWORKS: [(&str, &[&str]); 7] = [
    ("jaxlib", &["jax-cuda", "jax-rocm", "jax-metal"]),
    (
        "onnxruntime",
        &[
            "onnxruntime-gpu",
            "onnxruntime-rocm",
            "onnxruntime-migraphx",
        ],
    ),
    (
        "tensorflow-cpu",
        &["tensorflow[and-cuda]", "tensorflow-rocm"],
    ),
    ("paddlepaddle", &["paddlepaddle-gpu"]),
    ("xgboost-cpu", &["xgboost"]),
    ("faiss-cpu", &["faiss-gpu"]),
    ("mxnet", &["mxnet-cu"]),
];

#[derive(Clone, Debug)]
pub(crate) struct CpuBuild {
    pub file: Arc<FileInfo>,
    /// What to install for an NVIDIA GPU; `None` for torch, whose builds have one name.
    pub instead: Option<&'static str>,
    /// The build for GPUs, whose libraries it overwrote.
    pub overwrote: Option<String>,
}

impl CpuBuild {
    /// The others come along with many packages, beside a framework that does use the GPU.
    pub fn always_matters(&self) -> bool {
        self.instead.is_none() || self.overwrote.is_some()
    }
}

pub(super) fn all_in(installation: &Installation) -> Vec<CpuBuild> {
    let mut builds = Vec::new();
    for distribution in &installation.distributions {
        let name = distribution.package.name.as_str();
        let RecordKind::Pip(dist_info) = &distribution.record else {
            continue;
        };
        let mut build = CpuBuild {
            file: installation.file_of(&distribution.package),
            instead: None,
            overwrote: None,
        };
        if name == "torch" {
            let site = dist_info.rsplit_once('/').map_or("", |(site, _)| site);
            if installation
                .files
                .text(&format!("{site}/torch/version.py"))
                .is_some_and(|text| names_no_platform(&text))
            {
                builds.push(build);
            }
        } else if let Some((_, twins)) = FRAMEWORKS.iter().find(|(cpu_build, _)| *cpu_build == name)
        {
            build.instead = Some(if name == "jaxlib" {
                "jax[cuda13] or jax[cuda12]"
            } else {
                twins[0]
            });
            let mut others = installation
                .distributions
                .iter()
                .filter(|other| other.package.name != name);
            match others.find(|other| {
                twins
                    .iter()
                    .any(|twin| other.package.name.starts_with(twin))
            }) {
                None => builds.push(build),
                Some(twin) if overwrote(installation, distribution, twin) => {
                    build.overwrote = Some(twin.package.label());
                    builds.push(build);
                }
                Some(_) => {}
            }
        }
    }
    builds
}

/// Of torch's `version.py`, with lines such as `cuda: Optional[str] = '12.8'`.
fn names_no_platform(version_py: &str) -> bool {
    let mut values = Vec::new();
    for (declared, value) in version_py.lines().filter_map(|line| line.split_once('=')) {
        if matches!(
            declared.split(':').next().map(str::trim),
            Some("cuda" | "hip" | "xpu")
        ) {
            values.push(value.trim());
        }
    }
    !values.is_empty() && values.iter().all(|value| *value == "None")
}

fn overwrote(installation: &Installation, own: &Distribution, twin: &Distribution) -> bool {
    own.libraries.iter().any(|library| {
        let is_shared = twin
            .libraries
            .iter()
            .any(|other| other.path == library.path && other.size != library.size);
        is_shared
            && installation
                .files
                .open(&library.path)
                .is_some_and(|bytes| Some(bytes.len() as u64) == library.size)
    })
}
