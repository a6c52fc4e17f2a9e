//! A diagnosis in words: why its verdict is what it is.

use std::cmp::Reverse;

use super::problem::{Mismatch, NewCode, Shortfall};
use super::{Diagnosis, Problem, Supply};
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, cuda_release};
use crate::arch::{Target, loader};
use crate::name::short;
use crate::query::group;
use crate::text;

impl Diagnosis {
    /// Why the verdict is what it is.
    pub fn reason(&self) -> String {
        match self.problems.iter().find(|problem| problem.is_fatal()) {
            Some(problem) => problem.reason(&self.gpu),
            None if matches!(self.problems[..], [Problem::CompilesItself, ..]) => {
                Problem::CompilesItself.reason(&self.gpu)
            }
            None => self.what_loads(),
        }
    }

    /// The reason, and the kernels that it goes without.
    pub fn full_reason(&self) -> String {
        match self.lack() {
            Some(lack) => format!("{}; {lack}", self.reason()),
            None => self.reason(),
        }
    }

    pub fn remedy(&self) -> Option<String> {
        self.problems
            .iter()
            .find(|problem| !problem.is_usual())?
            .remedy(self)
    }

    /// "lacks 12 of 340 kernels: gemm ×9 and 3 more".
    pub fn lack(&self) -> Option<String> {
        let missing = self.loaded.missing.len();
        if missing == 0 || self.cause().is_some() {
            return None;
        }
        let general = match self.loaded.missing_general {
            0 => ", none of them built for most GPUs".to_owned(),
            count if count == missing => String::new(),
            count => format!(
                ", {} of them built for most GPUs",
                text::grouped(count as u64)
            ),
        };
        let all = text::count(missing + self.loaded.kernels, "kernel");
        let named = short::some_kernels(&self.loaded.missing, 2);
        Some(format!(
            "lacks {} of {all}{general}: {named}",
            text::grouped(missing as u64)
        ))
    }

    /// The code that the kernels come from, as in `sm_86` or `sm_80 PTX`. That which brings the most comes first.
    pub fn sources(&self) -> Vec<String> {
        let mut alike = group::group_by(&self.loaded.supplies, |supply| {
            (supply.object.processor_name(), supply.object.kind)
        });
        alike.sort_by_cached_key(|supplies| Reverse(kernels_in(supplies.iter().copied())));
        alike.iter().map(|supplies| code(supplies[0])).collect()
    }

    fn what_loads(&self) -> String {
        let kernels = match self.loaded.kernels {
            0 => "kernels that we cannot list".to_owned(),
            count => text::count(count, "kernel"),
        };
        let mut reason = format!("loads {kernels} from {}", text::some_of(&self.sources(), 3));
        if self.needs_driver == Driver::Newer {
            reason += &format!(", and needs {}", self.needs_driver);
        }
        if let Some(rocm) = self.needs_rocm {
            reason += &format!(", with ROCm {rocm} or later");
        }
        if let Some(system) = self.loaded.system {
            reason += &format!(", on {system} or later");
        }
        let supplies = self.loaded.supplies.iter();
        let in_doubles = kernels_in(
            supplies.filter(|supply| supply.object.needs_missing_doubles(&self.gpu.target)),
        );
        if in_doubles > 0 {
            let count = text::grouped(in_doubles as u64);
            reason += &format!(
                "; {count} of them are in modules with Float64, which fail to compile there"
            );
        }
        reason
    }
}

fn kernels_in<'a>(supplies: impl Iterator<Item = &'a Supply>) -> usize {
    supplies.map(|supply| supply.names.len()).sum()
}

fn code(supply: &Supply) -> String {
    let processor = supply.object.processor_name().unwrap_or("unknown");
    match supply.object.kind.portable_label(processor) {
        Some(label) => label,
        None if supply.is_native => processor.to_owned(),
        None => format!("{processor}'s SPIR-V"),
    }
}

impl Problem {
    pub fn reason(&self, gpu: &Gpu) -> String {
        match self {
            Self::OtherVendor(others) => {
                let others: Vec<&str> = others.iter().map(|vendor| vendor.name()).collect();
                format!("it has code for {} GPUs only", others.join(" and "))
            }
            Self::OtherHost { host, built_for } => {
                let others: Vec<&str> = built_for.iter().map(|cpu| cpu.name()).collect();
                format!(
                    "its libraries are for {} CPUs, and this machine is {}",
                    others.join(" and "),
                    host.name()
                )
            }
            Self::OldSystem { needed, installed } => {
                format!("its Metal libraries need {needed}, and this is {installed}")
            }
            Self::Emptied => "its fatbins have no entry left, as after nvprune".to_owned(),
            Self::OldDriver {
                installed,
                needed,
                code,
            } => {
                format!(
                    "{} needs {needed}, and {}",
                    new_code(*code),
                    driver_at_hand(installed.as_ref(), gpu)
                )
            }
            Self::DriverLacksGpu { installed, first } => format!(
                "{} needs {first}, and this is {}",
                gpu.name, installed.version
            ),
            Self::DriverDropsGpu { installed, last } => format!(
                "{last} is the last driver for {}, and this is {}",
                gpu.name, installed.version
            ),
            Self::OldRocm { installed, needed } => format!(
                "its code objects, of version 6, need ROCm {needed}, and this is {installed}"
            ),
            Self::Link(problem) => problem.reason(),
            Self::CpuBuild(build) => match &build.overwrote {
                Some(twin) => format!("it is the build for the CPU alone, and overwrote {twin}"),
                None => "it is the build for the CPU alone".to_owned(),
            },
            Self::NoTensile { folder, built_for } => format!(
                "rocBLAS aborts at its first product on {}: {folder} has code for {}",
                gpu.target,
                text::some_of(built_for, 12)
            ),
            Self::LibraryNeedsDriver {
                file,
                kernels,
                needed,
                code,
                installed,
            } => {
                let mut reason = format!(
                    "{} of {} cannot load before {needed}, for {}",
                    text::count(*kernels, "kernel"),
                    text::base_name(file),
                    new_code(*code)
                );
                if let Some(installed) = installed {
                    reason += &format!(", and this is {}", installed.version);
                }
                reason
            }
            Self::LibraryLacksGpu {
                file, built_for, ..
            } => {
                format!(
                    "{} does not run on {}: it has code for {}",
                    text::base_name(file),
                    gpu.target,
                    text::some_of(built_for, 8)
                )
            }
            Self::CompilesItself => {
                "it compiles its kernels from source when they are first called".to_owned()
            }
            Self::NeedsXnack => "its code loads only with xnack on".to_owned(),
            Self::OtherProcessor(mismatch) => mismatch.reason(&gpu.target),
            Self::Uncompiled => "some of the kernels are not compiled yet".to_owned(),
        }
    }
}

fn driver_at_hand(installed: Option<&crate::machine::Installed>, gpu: &Gpu) -> String {
    match (installed, gpu.target.sm().and_then(|sm| sm.last_branch())) {
        (Some(installed), _) => format!("this is {}", installed.version),
        (None, Some(last)) => format!("{last} is the last for {}", gpu.name),
        (None, None) => "the driver is older".to_owned(),
    }
}

fn new_code(code: NewCode) -> String {
    match code {
        NewCode::Ptx(ptx) => match cuda_release(ptx) {
            Some(cuda) => format!("its PTX {ptx} (CUDA {cuda})"),
            None => format!("its PTX {ptx}"),
        },
        NewCode::Toolkit(major) => format!("code from CUDA {major}"),
        NewCode::Zstd => "code that is compressed with zstd".to_owned(),
    }
}

impl Mismatch {
    fn reason(&self, gpu: &Target) -> String {
        if self.built_for.is_empty() {
            return "the filter leaves no code".to_owned();
        }
        match &self.shortfall {
            Shortfall::NoCode => format!(
                "nothing loads on {gpu}: it has code for {}",
                text::some_of(&self.built_for, 12)
            ),
            Shortfall::FewKernels { loaded, general } => format!(
                "{gpu} loads only {} of the {} that it stands on",
                text::grouped(*loaded as u64),
                text::count(*general, "kernel")
            ),
            Shortfall::Unfit(object) => {
                let code = object.loads_as().unwrap_or(gpu);
                format!(
                    "nothing loads on {gpu}: its {code} code {}",
                    loader::why_unfit(gpu, code)
                )
            }
            Shortfall::OtherHost(cpu) => {
                format!("its code for {gpu} is in libraries for {} CPUs", cpu.name())
            }
            Shortfall::Damaged => format!("its code for {gpu} is malformed"),
            Shortfall::NoKernels { general: 0 } => {
                format!("its code for {gpu} has none of the selected kernels")
            }
            Shortfall::NoKernels { general } => format!(
                "its code for {gpu} lacks the {} that it builds for most GPUs",
                text::count(*general, "kernel")
            ),
        }
    }
}
