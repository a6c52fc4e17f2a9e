//! How the copies of one kernel differ from each other, and how one fares at other block sizes.

use crate::arch::nvidia::RESERVED_SHARED;
use crate::arch::occupancy::{Launch, Occupancy};
use crate::inventory::Row;
use crate::query::{Context, Field};

/// The median of a field over a kernel's copies.
pub(crate) fn usual(field: Field, copies: &[Row], context: &Context) -> Option<u64> {
    let mut numbers: Vec<u64> = copies
        .iter()
        .filter_map(|row| field.get(row, context).number())
        .collect();
    numbers.sort_unstable();
    numbers.get(numbers.len().checked_sub(1)? / 2).copied()
}

/// Whether a value is so far above the usual one that somebody should look.
pub(crate) fn stands_out(field: Field, value: u64, usual: u64) -> bool {
    let least_excess = match field {
        Field::Spills | Field::StackBytes => 1,
        Field::Registers => 16,
        // More than what NVIDIA reserves on some processors.
        Field::SharedBytes => u64::from(RESERVED_SHARED) + 1,
        _ => return false,
    };
    value >= usual + least_excess && value * 2 > usual * 3
}

/// Occupancy at one block size.
pub(crate) struct BlockChoice {
    pub threads: u32,
    pub occupancy: Option<Occupancy>,
}

/// For each whole number of waves, up to the kernel's bound.
pub(crate) fn block_choices(row: &Row, context: &Context) -> Vec<BlockChoice> {
    let Some(kernel) = row.kernel() else {
        return Vec::new();
    };
    let step = kernel.wavefront_size.unwrap_or(32).max(32);
    let bound = kernel.max_threads.unwrap_or(1024).min(1024);
    let mut choices = Vec::new();
    for waves in 1..=bound.div_ceil(step) {
        let threads = waves * step;
        let launch = Launch {
            block: Some(threads.min(bound)),
            ..context.launch_of(row)
        };
        choices.push(BlockChoice {
            threads,
            occupancy: row.occupancy(launch),
        });
    }
    choices
}
