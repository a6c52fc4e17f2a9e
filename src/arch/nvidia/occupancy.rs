//! The limits of one streaming multiprocessor, and the resident warps that follow.

use super::{RESERVED_SHARED, Sm};
use crate::arch::occupancy::{Limit, Occupancy, Usage, round_up, tightest};

/// The block size that is assumed for a kernel without a launch bound.
const DEFAULT_BLOCK: u32 = 256;

const WARP: u32 = 32;
/// Of one multiprocessor. A warp takes all its registers from one partition of them.
const REGISTERS: u32 = 65_536;
/// Of one multiprocessor from sm_100 on, by `cuda_occupancy.h`.
const VIRTUAL_RESOURCES: u32 = 128;
const MOST_STATIC_SHARED: u32 = 48 << 10;

#[derive(Debug)]
struct SmLimits {
    number: u32,
    warps: u32,
    blocks: u32,
    shared_bytes: u32,
    /// Barriers limit occupancy from sm_90 on.
    barriers: Option<u32>,
}

const fn row(
    number: u32,
    warps: u32,
    blocks: u32,
    shared_kb: u32,
    barriers: Option<u32>,
) -> SmLimits {
    SmLimits {
        number,
        warps,
        blocks,
        shared_bytes: shared_kb * 1024,
        barriers,
    }
}

/// From the toolkit's `arch_traits.h` and `cuda_occupancy.h`; sm_50 and sm_52 from NVIDIA's documentation.
static LIMITS: &[SmLimits] = &[
    row(50, 64, 32, 64, None),
    row(52, 64, 32, 96, None),
    row(60, 64, 32, 64, None),
    row(61, 64, 32, 96, None),
    row(70, 64, 32, 96, None),
    row(75, 32, 16, 64, None),
    row(80, 64, 32, 164, None),
    row(86, 48, 16, 100, None),
    row(87, 48, 16, 164, None),
    row(88, 48, 16, 100, None),
    row(89, 48, 24, 100, None),
    row(90, 64, 32, 228, Some(64)),
    row(100, 64, 32, 228, Some(64)),
    row(103, 64, 32, 228, Some(32)),
    row(107, 32, 16, 228, Some(16)),
    row(110, 48, 24, 228, Some(24)),
    row(120, 48, 24, 100, Some(24)),
    row(121, 48, 24, 100, Some(24)),
];

pub(in crate::arch) fn known_numbers() -> impl Iterator<Item = u32> {
    let without_limits = [30, 32, 35, 37, 53, 62, 72, 101];
    LIMITS
        .iter()
        .map(|limits| limits.number)
        .chain(without_limits)
}

impl SmLimits {
    fn blocks_by_registers(&self, per_thread: u32, warps: u32) -> u32 {
        let per_warp = round_up(per_thread.max(1), 8).saturating_mul(WARP);
        let in_four_partitions = REGISTERS / 4 / per_warp * 4 / warps;
        // sm_60 has two register partitions, but only launches what would fit into four.
        if self.number == 60 && in_four_partitions > 0 {
            return REGISTERS / 2 / per_warp * 2 / warps;
        }
        in_four_partitions
    }

    fn blocks_by_shared(&self, shared: u32) -> u32 {
        // Before Volta a block cannot ask for more than its static limit.
        if self.number < 70 && shared > MOST_STATIC_SHARED {
            return 0;
        }
        let per_block = if self.number >= 80 {
            round_up(shared.saturating_add(RESERVED_SHARED), 128)
        } else {
            round_up(shared, 256)
        };
        self.shared_bytes.checked_div(per_block).unwrap_or(u32::MAX)
    }
}

impl Sm {
    pub(in crate::arch) fn occupancy(
        self,
        usage: &Usage,
        shared: u32,
        known_block: Option<u32>,
    ) -> Option<Occupancy> {
        let limits = LIMITS
            .iter()
            .find(|limits| limits.number == self.current_number())?;
        let block = known_block
            .or(usage.max_threads)
            .unwrap_or(DEFAULT_BLOCK)
            .max(1);
        let warps = block.div_ceil(WARP);
        let by_registers = limits.blocks_by_registers(usage.allocated_registers, warps);
        let by_shared = limits.blocks_by_shared(shared);
        let by_barriers = limits
            .barriers
            .and_then(|barriers| barriers.checked_div(usage.barriers));
        let by_tensor_memory = VIRTUAL_RESOURCES.checked_div(usage.virtual_resources);
        let (blocks, limited_by) = tightest([
            (limits.warps / warps, Limit::Waves),
            (limits.blocks, Limit::Blocks),
            (by_registers, Limit::Registers),
            (by_shared, Limit::Shared),
            (by_barriers.unwrap_or(u32::MAX), Limit::Barriers),
            (by_tensor_memory.unwrap_or(u32::MAX), Limit::TensorMemory),
        ]);
        Some(Occupancy {
            waves: blocks * warps,
            max_waves: limits.warps,
            limited_by,
            block,
        })
    }
}
