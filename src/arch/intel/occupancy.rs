//! Resident threads per vector engine, by the rules of Intel's compute runtime.

use super::Xe;
use crate::arch::occupancy::{Limit, Occupancy, Usage, tightest};

const BARRIERS_PER_CORE: u32 = 32;
/// The work-group size that is assumed where a kernel states none.
const DEFAULT_BLOCK: u32 = 256;

/// What the vector engines of one core share.
struct Core {
    engines: u32,
    local_memory: u32,
}

impl Xe {
    fn most_threads(self) -> u32 {
        match self.version() {
            (..12, _) | (12, ..55) => 7,
            (30, _) | (35, 10) => 10,
            _ => 8,
        }
    }

    fn threads_by_registers(self, registers: u32) -> u32 {
        let register_file = if self.version() == (35, 11) {
            2048
        } else {
            1024
        };
        (register_file / registers.max(1)).min(self.most_threads())
    }

    /// `None` where we have no source for its engines.
    fn core(self) -> Option<Core> {
        let (engines, kilobytes) = match self.version() {
            (12, ..55) => (16, 64),
            (12, 55..60) => (16, 128),
            (12, 60..70) => (8, 128),
            _ => return None,
        };
        Some(Core {
            engines,
            local_memory: kilobytes << 10,
        })
    }

    /// No core has more engines than this, or less local memory than one work-group may take.
    fn tightest_core(self) -> Core {
        Core {
            engines: 16,
            local_memory: self.local_memory_per_group(),
        }
    }

    fn local_memory_per_group(self) -> u32 {
        let kilobytes = match self.version() {
            (..12, _) | (12, ..60 | 70..) => 64,
            (35, 10) => 192,
            (35, 11) => 384,
            _ => 128,
        };
        kilobytes << 10
    }

    /// What the hardware sets aside for so much local memory.
    fn allotted(self, bytes: u32) -> u32 {
        let kilobytes = bytes.div_ceil(1024);
        let has_steps_between = matches!(self.version(), (12, 60..70) | (20.., _));
        let between = [24, 48, 96]
            .into_iter()
            .find(|&step| has_steps_between && kilobytes <= step);
        kilobytes
            .next_power_of_two()
            .min(between.unwrap_or(u32::MAX))
            << 10
    }

    /// `None` where local memory or barriers could lower it, and the core is not known.
    pub(in crate::arch) fn occupancy(
        self,
        usage: &Usage,
        shared: u32,
        block: Option<u32>,
    ) -> Option<Occupancy> {
        let most = self.most_threads();
        let is_as_compiled = usage.allocated_registers == usage.used_registers;
        let by_registers = match usage.stated_waves {
            Some(stated @ 1..=64) if is_as_compiled => stated,
            _ if self.chip().is_some() => self.threads_by_registers(usage.allocated_registers),
            _ => return None,
        };
        let mut occupancy = Occupancy {
            waves: by_registers,
            max_waves: most.max(by_registers),
            limited_by: if by_registers < most {
                Limit::Registers
            } else {
                Limit::Waves
            },
            block: block.unwrap_or(usage.wavefront),
        };
        if self.chip().is_some() && shared > self.local_memory_per_group() {
            occupancy.waves = 0;
            occupancy.limited_by = Limit::Shared;
        } else if shared > 0 || usage.barriers > 0 {
            let core = self.core().unwrap_or_else(|| self.tightest_core());
            occupancy.block = block.or(usage.max_threads).unwrap_or(DEFAULT_BLOCK).max(1);
            let threads = occupancy.block.div_ceil(usage.wavefront);
            let by_shared = if shared > 0 {
                core.local_memory / self.allotted(shared)
            } else {
                u32::MAX
            };
            let (groups, limited_by) = tightest([
                (by_registers * core.engines / threads, occupancy.limited_by),
                (by_shared, Limit::Shared),
                (
                    BARRIERS_PER_CORE
                        .checked_div(usage.barriers)
                        .unwrap_or(u32::MAX),
                    Limit::Barriers,
                ),
            ]);
            if self.core().is_some() {
                occupancy.waves = (groups * threads).div_ceil(core.engines);
                occupancy.limited_by = limited_by;
            } else if limited_by != occupancy.limited_by {
                return None;
            }
        }
        Some(occupancy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waves(chip: &str, shared: u32, block: u32) -> Option<(u32, Limit)> {
        let usage = Usage {
            allocated_registers: 128,
            used_registers: 128,
            wavefront: 16,
            barriers: 1,
            ..Usage::default()
        };
        let found = Xe::parse(chip)?.occupancy(&usage, shared, Some(block))?;
        Some((found.waves, found.limited_by))
    }

    /// By the limits in `kernel_helpers.cpp` of Intel's compute runtime.
    #[test]
    fn local_memory_and_barriers_limit_the_groups_of_a_core() {
        // Two groups of 64 K fit, each of 8 threads, on 8 engines.
        assert_eq!(waves("pvc", 50 << 10, 128), Some((2, Limit::Shared)));
        // 32 groups of one thread, on 16 engines.
        assert_eq!(waves("acm-g10", 0, 16), Some((2, Limit::Barriers)));
        assert_eq!(waves("acm-g10", 65 << 10, 128), Some((0, Limit::Shared)));
        assert_eq!(waves("bmg-g21", 1 << 10, 256), Some((8, Limit::Waves)));
        assert_eq!(waves("bmg-g21", 50 << 10, 128), None);
    }
}
