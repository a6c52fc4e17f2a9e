//! Puts a baseline into today's terms, where an earlier release saved it or it is for another launch.

use std::sync::Arc;

use super::saved::SavedHead;
use super::side::{Build, BuildKernel};
use crate::arch::Processor;
use crate::arch::occupancy::{Launch, Limit, Occupancy};
use crate::format::model::Kind;
use crate::inventory::{Role, Row};
use crate::query::value::Value;
use crate::query::{Context, Field};

/// Takes out of `binary` the kernels of sorts that the release which saved `baseline` may not have read, and counts
/// them. They would all be "added".
pub(super) fn set_aside_unread(baseline: &Build, binary: &mut Build) -> usize {
    if baseline.head.version.is_some() {
        return 0;
    }
    let mut count = 0;
    binary.files.retain(|path, file| {
        let saved = baseline
            .files
            .get(path)
            .map_or(&[][..], |file| &file.kernels);
        let mut sorts: Vec<(Kind, &str)> = saved
            .iter()
            .map(|kernel| (kernel.kind, kernel.role.name()))
            .collect();
        sorts.sort();
        sorts.dedup();
        let before = file.kernels.len();
        file.kernels.retain(|kernel| {
            was_always_read(kernel, baseline) || sorts.contains(&(kernel.kind, kernel.role.name()))
        });
        if file.kernels.len() == before {
            return true;
        }
        count += before - file.kernels.len();
        let left = &file.kernels;
        file.processors.retain(|processor, _| {
            left.iter()
                .any(|kernel| kernel.processor_name() == Some(processor))
        });
        !file.kernels.is_empty()
    });
    count
}

fn was_always_read(kernel: &BuildKernel, baseline: &Build) -> bool {
    let Some(row) = kernel.row() else {
        return true;
    };
    if kernel.role == Role::Embedded {
        return matches!(kernel.kind, Kind::Amdgpu | Kind::Cubin)
            && row.object.file().host.is_some();
    }
    // Intel's and Apple's code came with the release that added this field.
    let mut saved = baseline.files.values().flat_map(|file| &file.kernels);
    let knows_all_vendors = saved
        .next()
        .is_some_and(|kernel| !kernel.lacks_field(Field::SpillBytes));
    knows_all_vendors || !matches!(kernel.kind, Kind::Zebin | Kind::Spirv | Kind::Metallib)
}

/// What this release would have saved of `saved` with this launch, where that differs.
pub(super) fn updated(
    saved: &BuildKernel,
    head: &SavedHead,
    partner: &BuildKernel,
    launch: Launch,
) -> Option<Arc<BuildKernel>> {
    let row = partner.row()?;
    if saved.row().is_some() || head.launch == Some(launch) {
        return None;
    }
    // The hash is of the whole module, so all that differs is how it was read.
    let hash = saved.fact(Field::TextHash);
    if saved.kind == Kind::Spirv && *hash != Value::Null && hash == partner.fact(Field::TextHash) {
        return Some(Arc::new(partner.clone()));
    }
    if head.launch.is_none() && is_comparable(saved, row, launch) {
        return None;
    }
    let occupancy = occupancy_today(saved, row, launch).map_or(Value::Null, Value::Occupancy);
    Some(Arc::new(saved.with_fact(Field::Occupancy, occupancy)))
}

/// Whether neither the launch nor what we have learnt to count can make today's figure lower than the saved one.
fn is_comparable(saved: &BuildKernel, row: &Row, launch: Launch) -> bool {
    let (Value::Occupancy(before), Some(now), Some((processor, usage))) = (
        saved.fact(Field::Occupancy),
        row.occupancy(launch),
        row.usage(),
    ) else {
        return false;
    };
    let counts_more = match processor {
        Processor::Amd(_) => usage.required_threads.is_some(),
        Processor::Nvidia(_) => usage.virtual_resources > 0,
        Processor::Intel(_) | Processor::Apple(_) => true,
    };
    let may_have_had_more_shared = before.waves < now.waves && before.limited_by == Limit::Shared;
    !counts_more
        && !may_have_had_more_shared
        && before.block == now.block
        && launch == Launch::default()
        && row.object.config().is_none()
}

/// From the facts that were saved. What no baseline has is taken to be as it is in `row`.
fn occupancy_today(saved: &BuildKernel, row: &Row, launch: Launch) -> Option<Occupancy> {
    let number = |field| u32::try_from(saved.get(field, Context::plain()).number()?).ok();
    let (processor, mut usage) = row.usage()?;
    let registers = number(Field::Registers)?;
    if registers != usage.used_registers {
        usage.used_registers = registers;
        usage.allocated_registers = registers;
        usage.stated_waves = None;
    }
    usage.shared =
        number(Field::SharedBytes)?.saturating_sub(number(Field::ReservedSharedBytes).unwrap_or(0));
    usage.scalar_registers = number(Field::ScalarRegisters).unwrap_or(usage.scalar_registers);
    usage.barriers = number(Field::Barriers).unwrap_or(usage.barriers);
    usage.wavefront = number(Field::WavefrontSize)
        .filter(|&size| size > 0)
        .unwrap_or(usage.wavefront);
    if !saved.lacks_field(Field::MaxThreads) && number(Field::MaxThreads) != usage.max_threads {
        usage.max_threads = number(Field::MaxThreads);
        usage.required_threads = usage.required_threads.and(usage.max_threads);
    }
    let launch = Launch {
        dynamic_shared: launch.dynamic_shared.or(number(Field::DynamicSharedBytes)),
        ..launch
    };
    processor.occupancy(&usage, row.completed(launch, &usage)?)
}
