//! What keeps a kernel that spills from having more registers.

use crate::arch::Processor;
use crate::arch::occupancy::{Launch, Usage};
use crate::inventory::Row;
use crate::text;

/// Registers are handed out in eights, and a compiler may leave one such step unused.
const STEP: u32 = 8;

/// The most registers with which `blocks` blocks of so many threads fit.
fn most_registers(processor: Processor, usage: &Usage, threads: u32, blocks: u32) -> Option<u32> {
    let ceiling = match processor {
        Processor::Nvidia(_) => 255,
        Processor::Amd(gfx) if gfx.has_unified_registers() => 512,
        Processor::Amd(_) => 256,
        Processor::Intel(_) | Processor::Apple(_) => return None,
    };
    let least_waves = if matches!(processor, Processor::Nvidia(_)) {
        threads.div_ceil(32).saturating_mul(blocks)
    } else {
        1
    };
    (1..=ceiling).rev().find(|&registers| {
        let trial = Usage {
            allocated_registers: registers,
            used_registers: registers,
            shared: 0,
            required_threads: None,
            ..*usage
        };
        let launch = Launch {
            on: None,
            block: Some(threads),
            dynamic_shared: None,
        };
        processor
            .occupancy(&trial, launch)
            .is_some_and(|occupancy| occupancy.waves >= least_waves)
    })
}

/// A sentence without its full stop, where the cause is stated in the file.
pub(crate) fn register_cap(row: &Row) -> Option<String> {
    let kernel = row.kernel()?;
    let (processor, usage) = row.usage()?;
    let registers = usage.used_registers;
    let ceiling = most_registers(processor, &usage, 1, 1)?;
    if registers + STEP > ceiling {
        return Some(format!(
            "It has the {ceiling} registers that a thread can have, so keep fewer values live"
        ));
    }
    let blocks = kernel
        .tuning()
        .and_then(|tuning| tuning.min_blocks)
        .unwrap_or(1);
    if let Some(threads) = usage.required_threads.or(usage.max_threads)
        && let Some(cap) = most_registers(processor, &usage, threads, blocks)
        && registers + STEP > cap
    {
        let more = most_registers(processor, &usage, threads.div_ceil(2), blocks)?;
        let of_blocks = if blocks > 1 {
            format!(" and {blocks} blocks")
        } else {
            String::new()
        };
        return Some(format!(
            "Its launch bound of {}{of_blocks} caps it at {cap} registers; half as many threads would allow {more}",
            text::count(threads as usize, "thread")
        ));
    }
    let stated = kernel
        .tuning()?
        .register_cap
        .filter(|&cap| cap < ceiling && registers + STEP > cap)?;
    Some(format!(
        "Its build caps it at {stated} registers, with maxnreg or -maxrregcount; raise that, or keep fewer values live"
    ))
}
