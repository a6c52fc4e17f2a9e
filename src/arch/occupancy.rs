//! How many waves a processor keeps resident, and what stops it from keeping more.

use super::Processor;

const LARGEST_BLOCK: u32 = 1024;

/// What the file cannot state: how the kernel is launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Launch {
    pub block: Option<u32>,
    pub dynamic_shared: Option<u32>,
    /// The GPU, where it is known: a cubin runs on later ones of its generation too, which have other limits.
    #[serde(skip)]
    pub on: Option<super::nvidia::Sm>,
}

/// What a kernel takes of the processor.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// The registers that the hardware sets aside, which a descriptor may pad.
    pub allocated_registers: u32,
    pub used_registers: u32,
    pub scalar_registers: u32,
    /// Declared by the program, without what the system reserves.
    pub shared: u32,
    pub barriers: u32,
    /// NVIDIA: a block's part of the 128 that a multiprocessor has.
    pub virtual_resources: u32,
    pub wavefront: u32,
    /// RDNA: a workgroup stays within one compute unit.
    pub cu_mode: bool,
    /// Intel's compiler works it out itself.
    pub stated_waves: Option<u32>,
    pub max_threads: Option<u32>,
    pub required_threads: Option<u32>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Limit {
    Waves,
    Blocks,
    Registers,
    ScalarRegisters,
    Shared,
    Barriers,
    TensorMemory,
}

impl Limit {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Occupancy {
    /// AMD: waves per SIMD. NVIDIA: warps per SM. 0 means that the launch fails.
    pub waves: u32,
    pub max_waves: u32,
    pub limited_by: Limit,
    pub block: u32,
}

impl Occupancy {
    pub fn percent(self) -> u32 {
        self.waves * 100 / self.max_waves
    }
}

/// The least saving that raises occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NextStep {
    pub waves: u32,
    pub fewer_registers: u32,
    pub fewer_shared_bytes: u32,
}

impl Processor {
    /// `None` for a processor whose limits we do not know.
    pub fn occupancy(self, usage: &Usage, launch: Launch) -> Option<Occupancy> {
        let known_block = launch.block.or(usage.required_threads);
        let shared = usage
            .shared
            .saturating_add(launch.dynamic_shared.unwrap_or(0));
        let mut occupancy = match self {
            Self::Amd(gfx) => gfx.occupancy(usage, shared, known_block)?,
            Self::Nvidia(sm) => sm.occupancy(usage, shared, known_block)?,
            Self::Intel(xe) => xe.occupancy(usage, shared, known_block)?,
            Self::Apple(_) => return None,
        };
        // Some of Intel's GPUs take larger blocks, as far as their threads reach.
        let limit = if matches!(self, Self::Intel(_)) {
            u32::MAX
        } else {
            LARGEST_BLOCK
        };
        let largest_block = usage.max_threads.unwrap_or(limit).min(limit);
        if occupancy.waves > 0 && occupancy.block > largest_block {
            occupancy.waves = 0;
            occupancy.limited_by = Limit::Blocks;
        }
        Some(occupancy)
    }

    /// `None` when neither fewer registers nor less shared memory would help.
    pub fn next_step(self, usage: &Usage, launch: Launch) -> Option<NextStep> {
        let trial = Trial {
            processor: self,
            usage,
            block: launch.block,
        };
        let registers = usage.allocated_registers;
        let shared = usage
            .shared
            .saturating_add(launch.dynamic_shared.unwrap_or(0));
        let now = trial.waves(registers, shared);
        let fit_registers;
        let fit_shared;
        if let Some(fit) = largest(registers, |fewer| trial.waves(fewer, shared) > now) {
            fit_registers = fit;
            fit_shared = shared;
        } else {
            // Either shared memory alone is the limit, or both are at once.
            fit_registers = largest(registers, |fewer| trial.waves(fewer, 0) > now)?;
            fit_shared = largest(shared, |less| trial.waves(fit_registers, less) > now)?;
        }
        let fewer_registers = usage.used_registers.saturating_sub(fit_registers);
        // Padding asked for by `amdgpu_waves_per_eu` cannot be saved by using fewer registers.
        if fit_registers < registers && fewer_registers == 0 {
            return None;
        }
        Some(NextStep {
            waves: trial.waves(fit_registers, fit_shared),
            fewer_registers,
            fewer_shared_bytes: shared - fit_shared,
        })
    }
}

/// A kernel, to be tried with other amounts of registers and shared memory.
struct Trial<'a> {
    processor: Processor,
    usage: &'a Usage,
    block: Option<u32>,
}

impl Trial<'_> {
    /// `shared` includes the dynamic part.
    fn waves(&self, allocated_registers: u32, shared: u32) -> u32 {
        let usage = Usage {
            allocated_registers,
            shared,
            ..*self.usage
        };
        let launch = Launch {
            on: None,
            block: self.block,
            dynamic_shared: None,
        };
        let occupancy = self.processor.occupancy(&usage, launch);
        occupancy.map_or(0, |occupancy| occupancy.waves)
    }
}

/// The largest value up to `most` that passes a test which holds for all smaller values too.
fn largest(most: u32, passes: impl Fn(u32) -> bool) -> Option<u32> {
    let mut low = 0;
    let mut high = most;
    while low < high {
        let middle = high - (high - low) / 2;
        if passes(middle) {
            low = middle
        } else {
            high = middle - 1
        }
    }
    passes(low).then_some(low)
}

/// The first of the smallest, so that a tie names the limit that no tuning can lift.
pub(super) fn tightest<const N: usize>(limits: [(u32, Limit); N]) -> (u32, Limit) {
    limits
        .into_iter()
        .min_by_key(|&(count, _)| count)
        .unwrap_or((0, Limit::Waves))
}

pub(super) fn round_up(value: u32, step: u32) -> u32 {
    value.div_ceil(step).saturating_mul(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(registers: u32, shared: u32) -> Usage {
        Usage {
            allocated_registers: registers,
            used_registers: registers,
            shared,
            wavefront: 32,
            ..Usage::default()
        }
    }

    fn block(threads: u32) -> Launch {
        Launch {
            on: None,
            block: Some(threads),
            dynamic_shared: None,
        }
    }

    #[test]
    fn nvidia_equals_cuda_occupancy_h() {
        for (sm, registers, shared, barriers, threads, warps, limit) in [
            ("sm_60", 40, 0, 0, 64, 50, Limit::Registers),
            ("sm_70", 33, 0, 0, 256, 48, Limit::Registers),
            ("sm_75", 32, 20480, 0, 128, 12, Limit::Shared),
            ("sm_80", 255, 0, 0, 256, 8, Limit::Registers),
            ("sm_80", 32, 0, 0, 32, 32, Limit::Blocks),
            ("sm_86", 32, 20480, 0, 128, 16, Limit::Shared),
            ("sm_86", 16, 0, 0, 1024, 32, Limit::Waves),
            ("sm_89", 72, 0, 0, 96, 27, Limit::Registers),
            ("sm_90", 32, 22272, 0, 128, 40, Limit::Shared),
            ("sm_90a", 168, 0, 0, 512, 0, Limit::Registers),
            ("sm_90", 32, 0, 16, 64, 8, Limit::Barriers),
            ("sm_100f", 65, 0, 0, 256, 24, Limit::Registers),
            ("sm_120", 40, 19456, 0, 128, 20, Limit::Shared),
        ] {
            let usage = Usage {
                barriers,
                ..usage(registers, shared)
            };
            let found = Processor::parse(sm)
                .unwrap()
                .occupancy(&usage, block(threads))
                .unwrap();
            assert_eq!(
                (found.waves, found.limited_by),
                (warps, limit),
                "{sm} {registers} {shared} {threads}"
            );
        }
    }

    #[test]
    fn a_block_above_the_launch_bound_cannot_launch() {
        let bounded = Usage {
            max_threads: Some(128),
            ..usage(32, 0)
        };
        for processor in ["sm_80", "gfx1100"] {
            assert_eq!(
                Processor::parse(processor)
                    .unwrap()
                    .occupancy(&bounded, block(256))
                    .unwrap()
                    .waves,
                0
            );
        }
    }

    #[test]
    fn the_next_step_is_the_least_saving_that_helps() {
        let step = |processor, usage, threads| {
            Processor::parse(processor)
                .unwrap()
                .next_step(&usage, block(threads))
        };
        // 64 registers fit 32 warps into 65,536 registers.
        assert_eq!(
            step("sm_100", usage(65, 0), 256),
            Some(NextStep {
                waves: 32,
                fewer_registers: 1,
                fewer_shared_bytes: 0
            })
        );
        // Five blocks get 102,400 / 5 bytes each, less the 1,024 reserved.
        let less_shared = NextStep {
            waves: 20,
            fewer_registers: 0,
            fewer_shared_bytes: 1024,
        };
        assert_eq!(step("sm_86", usage(32, 20480), 128), Some(less_shared));
        // 512 registers hold four waves of 128.
        let cdna = Usage {
            wavefront: 64,
            allocated_registers: 136,
            ..usage(130, 0)
        };
        assert_eq!(
            step("gfx90a", cdna, 256),
            Some(NextStep {
                waves: 4,
                fewer_registers: 2,
                fewer_shared_bytes: 0
            })
        );
        assert_eq!(
            step(
                "gfx90a",
                Usage {
                    used_registers: 4,
                    ..cdna
                },
                256
            ),
            None
        );
        assert_eq!(step("sm_80", usage(16, 0), 256), None);
        // Only a second whole workgroup of 16 waves would help, and that takes 64 registers.
        let large = NextStep {
            waves: 8,
            fewer_registers: 32,
            fewer_shared_bytes: 0,
        };
        assert_eq!(
            step(
                "gfx942",
                Usage {
                    wavefront: 64,
                    ..usage(96, 0)
                },
                1024
            ),
            Some(large)
        );
    }
}
