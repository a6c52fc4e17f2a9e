//! Resident waves per SIMD.

use super::Gfx;
use crate::arch::occupancy::{Limit, Occupancy, Usage, round_up, tightest};

/// One AMD compute unit, or workgroup processor.
struct Unit {
    waves: u32,
    registers: u32,
    register_step: u32,
    lds: u32,
    simds: u32,
    barriers: u32,
}

impl Unit {
    fn of(gfx: Gfx, usage: &Usage) -> Self {
        let unit = |waves, registers, register_step, lds| Self {
            waves,
            registers,
            register_step,
            lds,
            simds: 4,
            barriers: 16,
        };
        let large_register_file = gfx.major >= 12
            || matches!(
                (gfx.major, gfx.minor, gfx.stepping),
                (11, Some(0), Some(0 | 1)) | (11, Some(5), Some(1))
            );
        let mut rdna = match gfx.major {
            _ if gfx.is(9, 5) => return unit(8, 512, 8, 163_840),
            _ if gfx.has_unified_registers() => return unit(8, 512, 8, 65_536),
            _ if gfx.is_gfx125() => return unit(16, 1024, 16, 327_680),
            6 => return unit(10, 256, 4, 32_768),
            7..=9 => return unit(10, 256, 4, 65_536),
            _ if gfx.is(10, 1) => unit(20, 1024, 8, 131_072),
            _ if large_register_file => unit(16, 1536, 24, 131_072),
            _ => unit(16, 1024, 16, 131_072),
        };
        if usage.wavefront == 64 {
            rdna.registers /= 2;
            rdna.register_step /= 2;
        }
        if usage.cu_mode {
            rdna.lds /= 2;
            rdna.simds /= 2;
        } else {
            rdna.barriers *= 2;
        }
        rdna
    }

    /// A workgroup processor has the LDS of two compute units, but one workgroup gets that of one.
    fn most_lds_per_workgroup(&self) -> u32 {
        if self.lds == 131_072 {
            65_536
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
        let slots = self.waves * self.simds;
        let resident = |waves: u32| {
            let blocks = if waves == 1 {
                slots
            } else {
                (slots / waves).min(self.barriers)
            };
            waves * blocks.min(self.lds / shared.max(1))
        };
        let smallest = resident(1);
        let largest = resident(block_waves);
        let waves = if exact || largest >= smallest {
            largest
        } else {
            smallest * (slots / smallest).min(block_waves)
        };
        waves.div_ceil(self.simds)
    }
}

impl Gfx {
    /// Unless the launch `is_stated`, this is the compiler's estimate, which counts parts of workgroups too.
    pub(in crate::arch) fn occupancy(
        self,
        usage: &Usage,
        shared: u32,
        known_block: Option<u32>,
        is_stated: bool,
    ) -> Option<Occupancy> {
        if !self.known()?.runs_wavefront(usage.wavefront) {
            return None;
        }
        let unit = Unit::of(self, usage);
        let block = known_block.or(usage.max_threads)?.max(1);
        let block_waves = block.div_ceil(usage.wavefront);
        let by_blocks = |shared| unit.waves_by_blocks(shared, block_waves, known_block.is_some());
        let whole = |waves: u32| {
            if is_stated {
                (waves * unit.simds / block_waves * block_waves).div_ceil(unit.simds)
            } else {
                waves
            }
        };
        let by_registers =
            unit.registers / round_up(usage.allocated_registers.max(1), unit.register_step);
        let by_scalars = match (self.major, usage.scalar_registers) {
            (10.., _) | (8 | 9, ..=80) => unit.waves,
            (8 | 9, ..=88) => 9,
            (8 | 9, ..=100) => 8,
            (8 | 9, _) => 7,
            (_, count) => 10u32
                .saturating_sub(count.saturating_sub(48).div_ceil(8))
                .max(5),
        };
        let (waves, limited_by) = tightest([
            (unit.waves, Limit::Waves),
            // LLVM's estimate can be higher with LDS than without, so the block limit is only named, not applied.
            (by_blocks(0).max(by_blocks(shared)), Limit::Blocks),
            (whole(by_registers.max(1)), Limit::Registers),
            (whole(by_scalars), Limit::ScalarRegisters),
            (by_blocks(shared), Limit::Shared),
        ]);
        Some(Occupancy {
            waves,
            max_waves: unit.waves,
            limited_by,
            block,
        })
    }
}
