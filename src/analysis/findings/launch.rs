//! A kernel of which not even one block fits.

use super::{Code, Finding, Severity};
use crate::arch::occupancy::{Launch, Limit};
use crate::inventory::Row;
use crate::text;

pub(super) fn cannot_launch(row: &Row, launch: Launch) -> Option<Finding> {
    let kernel = row.kernel()?;
    let config = row.object.config();
    // Where nobody states the block, the program may well choose a smaller one than we assume.
    let is_block_known =
        launch.block.is_some() || kernel.required_block.is_some() || config.is_some();
    let launch = if is_block_known {
        launch
    } else {
        Launch {
            block: Some(1),
            ..launch
        }
    };
    let occupancy = row
        .occupancy(launch)
        .filter(|occupancy| occupancy.waves == 0)?;
    let processor = row.object.processor_name()?;
    let block = occupancy.block;
    let message = match occupancy.limited_by {
        Limit::Shared => {
            let dynamic = launch
                .dynamic_shared
                .or(config.map(|config| config.shared))
                .unwrap_or(0);
            let bytes = text::grouped(u64::from(kernel.shared_bytes?) + u64::from(dynamic));
            format!(
                "it asks for {bytes} bytes of shared memory, more than {processor} gives a block. Take smaller tiles or fewer stages"
            )
        }
        Limit::Registers | Limit::ScalarRegisters => format!(
            "{block} threads with {} registers each are more than {processor} holds. Take a smaller block, or state it as the launch bound",
            kernel.registers?
        ),
        _ => format!(
            "a block of {block} threads is more than the kernel or {processor} allows. Take a smaller one"
        ),
    };
    Some(Finding::new(
        Code::CannotLaunch,
        Severity::Warning,
        row,
        message,
    ))
}
