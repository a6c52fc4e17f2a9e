//! Resident waves per SIMD.

use super::Gfx;
use crate::arch::occupancy::{Limit, Occupancy, Usage, round_up, tightest};

const WORKGROUP_PROCESSOR_LDS: u32 = 131_072;

/// One AMD compute unit, or workgroup processor.
struct ComputeUnit {
    waves: u32,
    registers: u32,
    register_step: u32,
    lds: u32,
    simds: u32,
    barriers: u32,
}

impl ComputeUnit {
    const fn new(waves: u32, registers: u32, register_step: u32, lds: u32) -> Self {
        Self {
            waves,
            registers,
            register_step,
            lds,
            simds: 4,
            barriers: 16,
        }
    }

    fn of(gfx: Gfx, usage: &Usage) -> Self {
        if gfx.is(9, 5) {
            Self::new(8, 512, 8, 163_840)
        } else if gfx.has_unified_registers() {
            Self::new(8, 512, 8, 65_536)
        } else if gfx.is_gfx125() {
            Self::new(16, 1024, 16, 327_680)
        } else if gfx.major == 6 {
            Self::new(10, 256, 4, 32_768)
        } else if (7..=9).contains(&gfx.major) {
            Self::new(10, 256, 4, 65_536)
        } else {
            Self::of_rdna(gfx, usage)
        }
    }

    fn of_rdna(gfx: Gfx, usage: &Usage) -> Self {
        let has_large_register_file = gfx.major >= 12
            || (gfx.is(11, 0) && matches!(gfx.stepping, Some(0 | 1)))
            || (gfx.is(11, 5) && gfx.stepping == Some(1));
        let mut unit = if gfx.is(10, 1) {
            Self::new(20, 1024, 8, WORKGROUP_PROCESSOR_LDS)
        } else if has_large_register_file {
            Self::new(16, 1536, 24, WORKGROUP_PROCESSOR_LDS)
        } else {
            Self::new(16, 1024, 16, WORKGROUP_PROCESSOR_LDS)
        };
        if usage.wavefront == 64 {
            unit.registers /= 2;
            unit.register_step /= 2;
        }
        if usage.cu_mode {
            unit.lds /= 2;
            unit.simds /= 2;
        } else {
            unit.barriers *= 2;
        }
        unit
    }

    /// A workgroup processor has the LDS of two compute units, but one workgroup gets that of one.
    fn most_lds_per_workgroup(&self) -> u32 {
        if self.lds == WORKGROUP_PROCESSOR_LDS {
            WORKGROUP_PROCESSOR_LDS / 2
        } else {
            self.lds
        }
    }

    /// Waves per SIMD that whole workgroups allow. Without a known block, this is LLVM 22's estimate
    /// over all sizes up to the bound.
    fn waves_by_blocks(&self, shared: u32, block_waves: u32, exact: bool) -> u32 {
        if shared > self.most_lds_per_workgroup() {
            return 0;
        }
        let smallest = self.resident_waves(shared, 1);
        let largest = self.resident_waves(shared, block_waves);
        let waves = if exact || largest >= smallest {
            largest
        } else {
            smallest * (self.slots() / smallest).min(block_waves)
        };
        waves.div_ceil(self.simds)
    }

    /// The waves that all its SIMDs have room for.
    fn slots(&self) -> u32 {
        self.waves * self.simds
    }

    /// The waves of as many workgroups as fit.
    fn resident_waves(&self, shared: u32, block_waves: u32) -> u32 {
        // A single wave needs no barrier.
        let blocks = if block_waves == 1 {
            self.slots()
        } else {
            (self.slots() / block_waves).min(self.barriers)
        };
        block_waves * blocks.min(self.lds / shared.max(1))
    }

    /// What is left of `waves` per SIMD without the workgroup that fits only in part.
    fn in_whole_blocks(&self, waves: u32, block_waves: u32) -> u32 {
        let blocks = waves * self.simds / block_waves;
        (blocks * block_waves).div_ceil(self.simds)
    }

    fn waves_by_scalars(&self, gfx: Gfx, scalar_registers: u32) -> u32 {
        match (gfx.major, scalar_registers) {
            (10.., _) | (8 | 9, ..=80) => self.waves,
            (8 | 9, ..=88) => 9,
            (8 | 9, ..=100) => 8,
            (8 | 9, _) => 7,
            (_, count) => {
                let lost = count.saturating_sub(48).div_ceil(8);
                10u32.saturating_sub(lost).max(5)
            }
        }
    }
}

impl Gfx {
    /// Unless the block is known, this is the compiler's estimate, which counts parts of workgroups too.
    pub(in crate::arch) fn occupancy(
        self,
        usage: &Usage,
        shared: u32,
        known_block: Option<u32>,
    ) -> Option<Occupancy> {
        if !self.known()?.runs_wavefront(usage.wavefront) {
            return None;
        }
        let unit = ComputeUnit::of(self, usage);
        let block = known_block.or(usage.max_threads)?.max(1);
        let block_waves = block.div_ceil(usage.wavefront);
        let is_exact = known_block.is_some();
        let by_shared = unit.waves_by_blocks(shared, block_waves, is_exact);
        // LLVM's estimate can be higher with LDS than without, so the block limit is only named, not applied.
        let by_blocks = unit
            .waves_by_blocks(0, block_waves, is_exact)
            .max(by_shared);
        let registers = round_up(usage.allocated_registers.max(1), unit.register_step);
        let mut by_registers = (unit.registers / registers).max(1);
        let mut by_scalars = unit.waves_by_scalars(self, usage.scalar_registers);
        if is_exact {
            by_registers = unit.in_whole_blocks(by_registers, block_waves);
            by_scalars = unit.in_whole_blocks(by_scalars, block_waves);
        }
        let (waves, limited_by) = tightest([
            (unit.waves, Limit::Waves),
            (by_blocks, Limit::Blocks),
            (by_registers, Limit::Registers),
            (by_scalars, Limit::ScalarRegisters),
            (by_shared, Limit::Shared),
        ]);
        Some(Occupancy {
            waves,
            max_waves: unit.waves,
            limited_by,
            block,
        })
    }
}
