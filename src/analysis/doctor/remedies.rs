//! What to do about a problem. A remedy fits the package, and can be followed on that GPU.

use super::problem::{Mismatch, NewCode, Shortfall, StandIn};
use super::{Build, Diagnosis, Problem};
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::arch::{Processor, Vendor};
use crate::machine::Installed;

const OLDEST_IN_CUDA_13: u32 = 75;

impl Diagnosis {
    /// "build it with TORCH_CUDA_ARCH_LIST=7.0", where it can be built again.
    fn build_it(&self) -> Option<String> {
        let target = &self.gpu.target;
        let settings = target
            .processor()?
            .build_settings(target.processor_name())?;
        match self.build {
            Build::Closed => None,
            Build::Torch => Some(format!("build it with {}", settings.torch)),
            Build::Other => Some(format!(
                "build it for {} ({})",
                target.processor_name(),
                settings.other
            )),
            Build::Unknown => Some(format!(
                "build it with {} ({})",
                settings.torch, settings.other
            )),
        }
    }

    fn or_build_it(&self) -> String {
        self.build_it()
            .map(|words| format!(", or {words}"))
            .unwrap_or_default()
    }
}

impl Problem {
    pub fn remedy(&self, diagnosis: &Diagnosis) -> Option<String> {
        let gpu = &diagnosis.gpu;
        Some(match self {
            Self::OtherProcessor(_) if diagnosis.is_excused => {
                "It is an add-on, and the other packages work without its kernels.".to_owned()
            }
            Self::OtherVendor(_) => format!(
                "Take its build for {}, if it has one.",
                gpu.target.vendor()?.words().platform
            ),
            Self::OtherHost { host, .. } => format!("Take its build for {}.", host.name()),
            Self::OldSystem { needed, installed } => format!(
                "Update to {needed}, or take its build for macOS {}.",
                installed.0
            ),
            Self::Emptied => format!("Take a whole copy{}.", diagnosis.or_build_it()),
            Self::OldDriver {
                installed,
                needed,
                code,
            }
            | Self::LibraryNeedsDriver {
                installed,
                needed,
                code,
                ..
            } => newer_driver(diagnosis, installed.as_ref(), *needed, *code),
            Self::DriverLacksGpu { first, .. } => {
                format!("Install {} or newer.", diagnosis.needs_driver.max(*first))
            }
            Self::DriverDropsGpu { last, .. } => format!("Install driver {last}."),
            Self::OldRocm { installed, needed } => {
                format!("Install ROCm {needed} or later, or take its build for ROCm {installed}.")
            }
            Self::Link(problem) => problem.remedy(),
            Self::CpuBuild(build) => {
                let name = build.file.owner();
                let vendor = gpu.target.vendor()?;
                match (&build.overwrote, build.instead) {
                    (Some(twin), _) => format!("Uninstall both, then install {twin} alone."),
                    (None, Some(instead)) if vendor == Vendor::Nvidia => {
                        format!("Install {instead} in place of {name}.")
                    }
                    _ => format!(
                        "Uninstall {name}, and install its build for {}.",
                        vendor.words().platform
                    ),
                }
            }
            Self::NoTensile { .. } => format!(
                "Take a build whose rocBLAS has {}.",
                gpu.target.processor_name()
            ),
            Self::OtherProcessor(mismatch) => mismatch.remedy(diagnosis),
            Self::LibraryLacksGpu { .. } => {
                "What calls that library will fail; the rest works.".to_owned()
            }
            Self::NeedsXnack => "Set HSA_XNACK=1.".to_owned(),
            Self::CompilesItself => return None,
            Self::Uncompiled => format!(
                "The first start compiles them, slowly. If you have its source, {}.",
                diagnosis.build_it()?
            ),
        })
    }
}

fn newer_driver(
    diagnosis: &Diagnosis,
    installed: Option<&Installed>,
    needed: Driver,
    code: NewCode,
) -> String {
    let gpu = &diagnosis.gpu;
    let mut other_way = String::new();
    if matches!(code, NewCode::Ptx(_)) {
        other_way = diagnosis.or_build_it();
    }
    if let Some(sm) = gpu.target.sm()
        && let Some(last) = sm.last_branch()
        && sm.is_dropped_by(needed)
    {
        let cuda = Driver::Branch(last)
            .newest_ptx_release()
            .map(|cuda| format!("CUDA {cuda} or older"));
        return format!(
            "No driver after {last} knows this GPU. Take a build for {}{other_way}.",
            cuda.as_deref().unwrap_or("an older CUDA")
        );
    }
    if let NewCode::Toolkit(_) = code
        && let Some(major) = installed.and_then(|installed| installed.driver.newest_cuda())
    {
        other_way = format!(", or take builds for CUDA {major}");
    }
    let or_newer = if needed == Driver::Newer {
        ""
    } else {
        " or newer"
    };
    let mut remedy = format!("Install {needed}{or_newer}{other_way}.");
    if installed.is_some() && gpu.is_for_data_centres() {
        remedy += " On this GPU, NVIDIA's cuda-compat package on LD_LIBRARY_PATH can stand in, without root.";
    }
    remedy
}

impl Mismatch {
    fn remedy(&self, diagnosis: &Diagnosis) -> String {
        let gpu = &diagnosis.gpu;
        if self.is_beside_card {
            return "This is the GPU inside the CPU. Hide it: set HIP_VISIBLE_DEVICES to the card's number.".to_owned();
        }
        if let Shortfall::Unfit(object) = &self.shortfall
            && let Some(wanted) = object.target().and_then(|code| code.features.xnack)
            && gpu.target.features.xnack == Some(!wanted)
        {
            return format!("Set HSA_XNACK={}.", u8::from(wanted));
        }
        let mut remedy = format!("Take {}{}.", self.release(gpu), diagnosis.or_build_it());
        if let Some(StandIn { processor, version }) = &self.stand_in {
            remedy += &format!(
                " HSA_OVERRIDE_GFX_VERSION={version} runs the {processor} code instead, at your own risk: AMD does not \
                 support that, and it can hang or give wrong results."
            );
        }
        remedy
    }

    fn release(&self, gpu: &Gpu) -> &'static str {
        let own = gpu.target.processor().map(Processor::position);
        let mut others = self
            .built_for
            .iter()
            .map(|name| Processor::parse(name).map(Processor::position));
        let is_dropped_by_toolkit = gpu
            .target
            .sm()
            .is_some_and(|sm| sm.number < OLDEST_IN_CUDA_13)
            && self.toolkit >= Some(13);
        if matches!(self.shortfall, Shortfall::Damaged) {
            "a whole copy"
        } else if is_dropped_by_toolkit {
            "a build for CUDA 12 or older that still has it"
        } else if others.clone().all(|other| own < other) {
            "an older release, if it supports this GPU at all"
        } else if others.all(|other| own > other) {
            "a newer release"
        } else {
            "a build that has it"
        }
    }
}
