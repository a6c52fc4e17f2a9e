//! Each cause in words, with its remedy.

use super::stock::{Object, Supply};
use super::{Diagnosis, Tally};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, Version, cuda_release};
use crate::arch::{Cpu, Processor, Vendor};
use crate::format::metallib::System;
use crate::machine::Installed;
use crate::name::short;
use crate::text;

/// The reason, and the remedy.
type Words = (String, String);

pub(super) fn code(
    Supply {
        object, is_native, ..
    }: &Supply,
) -> String {
    let processor = object.processor_name().unwrap_or("unknown");
    let kept = if *is_native { "" } else { "'s SPIR-V" };
    object
        .kind
        .portable_label(processor)
        .unwrap_or_else(|| format!("{processor}{kept}"))
}

fn settings(gpu: &Gpu) -> Option<String> {
    gpu.target
        .processor()?
        .build_settings(gpu.target.processor_name())
}

fn build_it(gpu: &Gpu) -> String {
    format!(
        "build it with {}",
        settings(gpu).unwrap_or_else(|| gpu.target.to_string())
    )
}

pub(super) fn old_system(needed: System, installed: Version) -> Words {
    let remedy = format!(
        "Update to {needed}, or take its build for macOS {}.",
        installed.0
    );
    (
        format!("its Metal libraries need {needed}, and this is {installed}"),
        remedy,
    )
}

pub(super) fn runs(
    gpu: &Gpu,
    tally: &Tally,
    sources: &[String],
    driver: Driver,
) -> (String, Option<String>) {
    let kernels = match tally.kernels.len() {
        0 => "kernels that we cannot list".to_owned(),
        count => text::count(count, "kernel"),
    };
    let mut reason = format!("loads {kernels} from {}", text::some_of(sources, 3));
    if driver == Driver::Newer {
        reason += &format!(", and needs {driver}");
    }
    let remedy = format!(
        "The first start compiles them, slowly. If you have its source, {}.",
        build_it(gpu)
    );
    (
        reason,
        (tally.verdict == Verdict::Jit && settings(gpu).is_some()).then_some(remedy),
    )
}

pub(super) fn lack(diagnosis: &Diagnosis) -> String {
    let missing = diagnosis.missing.len();
    let all = diagnosis.missing.len() + diagnosis.loaded;
    let general = match diagnosis.missing_general {
        0 => ", none of them built for most GPUs".to_owned(),
        count if count == missing => String::new(),
        count => format!(
            ", {} of them built for most GPUs",
            text::grouped(count as u64)
        ),
    };
    let named = short::some_kernels(&diagnosis.missing, 2);
    format!(
        "lacks {} of {}{general}: {named}",
        text::grouped(missing as u64),
        text::count(all, "kernel")
    )
}

pub(super) fn other_vendor(gpu: &Gpu, others: &[Vendor]) -> Words {
    let others: Vec<_> = others.iter().map(|vendor| vendor.name()).collect();
    let platform = gpu
        .target
        .vendor()
        .map_or("this GPU", |vendor| vendor.words().platform);
    (
        format!("it has code for {} GPUs only", others.join(" and ")),
        format!("Take its build for {platform}, if it has one."),
    )
}

pub(super) fn other_host(host: Cpu, others: &[Cpu]) -> Words {
    let others: Vec<_> = others.iter().map(|cpu| cpu.name()).collect();
    let reason = format!(
        "its libraries are for {} CPUs, and this machine is {}",
        others.join(" and "),
        host.name()
    );
    (reason, format!("Take its build for {}.", host.name()))
}

pub(super) fn emptied(gpu: &Gpu) -> Words {
    (
        "its fatbins have no entry left, as after nvprune".to_owned(),
        format!("Take a whole copy, or {}.", build_it(gpu)),
    )
}

pub(super) fn old_driver(
    gpu: &Gpu,
    installed: &Installed,
    needed: Driver,
    too_new: Option<&Object>,
) -> Words {
    let module = too_new.and_then(|object| object.module());
    let ptx = module
        .and_then(|module| Version::parse(module.ptx_version.as_ref()?))
        .filter(|&ptx| Driver::for_ptx(ptx) == needed);
    let toolkit = module
        .and_then(|module| module.toolkit)
        .filter(|&toolkit| Driver::for_cubin(toolkit) == needed);
    let older_cuda = installed
        .driver
        .newest_cuda()
        .map(|major| format!(", or take builds for CUDA {major}"));
    let (what, other_way) = match (ptx, toolkit) {
        (Some(ptx), _) => {
            let release = cuda_release(ptx).map_or(String::new(), |cuda| format!(" (CUDA {cuda})"));
            (
                format!("its PTX {ptx}{release}"),
                Some(format!(", or {}", build_it(gpu))),
            )
        }
        (None, Some(Version(major, _))) => (format!("code from CUDA {major}"), older_cuda),
        (None, None) => ("code that is compressed with zstd".to_owned(), None),
    };
    let or_newer = if needed == Driver::Newer {
        ""
    } else {
        " or newer"
    };
    (
        format!("{what} needs {needed}, and this is {}", installed.version),
        format!(
            "Install {needed}{or_newer}{}.",
            other_way.unwrap_or_default()
        ),
    )
}

/// `share` is how many of how many general kernels load, and `stand_in` a processor that the GPU can pose as.
pub(super) fn other_processor(
    gpu: &Gpu,
    built_for: &[&str],
    share: Option<(usize, usize)>,
    stand_in: Option<(&str, String)>,
) -> Words {
    let own = gpu.target.as_str();
    let list = text::some_of(built_for, 12);
    let reason = match share {
        _ if built_for.is_empty() => "the filter leaves no code".to_owned(),
        Some((loaded, general)) => format!(
            "{own} loads only {} of the {} that it builds for most GPUs",
            text::grouped(loaded as u64),
            text::count(general, "kernel")
        ),
        None => format!("nothing loads on {own}: it has code for {list}"),
    };
    let position = |name: &str| Processor::parse(name).map(Processor::position);
    let order = |name: &&str| position(gpu.target.processor_name()).cmp(&position(name));
    let release = match gpu.target.sm() {
        Some(sm) if sm.number < 75 => "a build for CUDA 12 or older that still has it",
        _ if built_for.iter().all(|name| order(name).is_lt()) => {
            "an older release, if it supports this GPU at all"
        }
        _ if built_for.iter().all(|name| order(name).is_gt()) => "a newer release",
        _ => "a build that has it",
    };
    let mut remedy = format!("Take {release}, or {}.", build_it(gpu));
    if let Some((other, version)) = stand_in {
        remedy += &format!(
            " HSA_OVERRIDE_GFX_VERSION={version} runs the {other} code instead, at your own risk: AMD does not support \
             that, and it can hang or give wrong results."
        );
    }
    (reason, remedy)
}
