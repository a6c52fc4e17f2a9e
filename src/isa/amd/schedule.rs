//! What an instruction costs, and the counters on which loads are awaited.

use super::Words;
use super::meaning::{Mnemonic, moved_bytes};
use super::operation::{bare, space_of};
use super::special::wait_counts;
use crate::isa::operation::{Cost, Operand, Space};
use crate::isa::{Class, Instruction};

/// Before gfx12, scalar loads share the counter of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::isa) enum Counter {
    Vector,
    Shared,
    Scalar,
    Sample,
}

#[derive(Clone, Copy, Default)]
pub(in crate::isa) struct Schedule {
    /// The counter that it raises.
    pub raises: Option<Counter>,
    /// Whether it may finish after younger ones, so that only a wait for 0 covers it.
    pub is_unordered: bool,
    /// Whether it brings data.
    pub is_load: bool,
    /// By counter, how many may still be pending once it is over.
    pub allows: [Option<u32>; 4],
}

impl Words {
    pub fn schedule(&self, index: usize, instruction: &Instruction) -> Schedule {
        let mut schedule = Schedule::default();
        let (Some(word), _) = self.all[index] else {
            return schedule;
        };
        let gfx = self.table.gfx;
        let name = Mnemonic(&instruction.mnemonic);
        let value = u32::from(word.bits as u16);
        let mut allow =
            |counter: Counter, count: u32| schedule.allows[counter as usize] = Some(count);
        match name.0 {
            "s_waitcnt" => {
                let [vector, _, shared] = wait_counts(value, gfx);
                for (counter, (_, count, most)) in
                    [(Counter::Vector, vector), (Counter::Shared, shared)]
                {
                    if count < most {
                        allow(counter, count);
                    }
                }
            }
            "s_waitcnt_vmcnt" | "s_wait_loadcnt" => allow(Counter::Vector, value),
            "s_waitcnt_lgkmcnt" | "s_wait_dscnt" => allow(Counter::Shared, value),
            "s_wait_kmcnt" => allow(Counter::Scalar, value),
            "s_wait_samplecnt" => allow(Counter::Sample, value),
            "s_wait_storecnt_dscnt" => allow(Counter::Shared, value & 63),
            "s_wait_loadcnt_dscnt" => {
                allow(Counter::Vector, value >> 8 & 63);
                allow(Counter::Shared, value & 63);
            }
            _ => {}
        }
        if !matches!(
            instruction.class,
            Class::Memory | Class::Shared | Class::Scratch
        ) {
            return schedule;
        }
        let [operation, _] = self.operations(index);
        schedule.is_load = operation.is_some_and(|operation| operation.result != Operand::Absent)
            || instruction.traits.loaded_bytes > 0;
        schedule.is_unordered = name.begins(&["s_"]);
        schedule.raises = if schedule.is_unordered {
            Some(if gfx.major >= 12 {
                Counter::Scalar
            } else {
                Counter::Shared
            })
        } else if instruction.class == Class::Shared {
            Some(Counter::Shared)
        } else if gfx.major >= 12 && name.has("sample gather4") {
            Some(Counter::Sample)
        } else if name.has("async") {
            None
        } else if schedule.is_load || gfx.major == 9 || name.0 == "global_inv" {
            Some(Counter::Vector)
        } else {
            None
        };
        schedule
    }

    pub fn cost(&self, index: usize, instruction: &Instruction) -> Cost {
        let (Some(word), mode) = self.all[index] else {
            return Cost::UNKNOWN;
        };
        let lanes = if mode.is_wave64 { 64 } else { 32 };
        let name = Mnemonic(&instruction.mnemonic);
        let mut cost = Cost::NOTHING;
        let amounts = &mut cost.amounts;
        let mut per_lane = u64::from(moved_bytes(name));
        if name.has("read2 read2st64 write2 write2st64 2addr") {
            per_lane *= 2;
        } else if per_lane == 0 && instruction.traits.is_atomic {
            per_lane = if name.has("x2 u64 i64 f64") { 8 } else { 4 };
        }
        let moved = (per_lane > 0).then_some(lanes * per_lane);
        match (instruction.class, space_of(name.0)) {
            (Class::Matrix, _) => amounts[Cost::MATRIX] = matrix_flops(name.0),
            // These move nothing between registers and memory.
            _ if name
                .has("inv wb wbl2 wbinvl1 wbinv gl0 gl1 prefetch swizzle permute bpermute nop") => {
            }
            _ if instruction.is_spill => {}
            (_, Some(Space::Shared)) => amounts[Cost::SHARED] = moved,
            (_, Some(Space::Global | Space::Buffer)) => {
                amounts[Cost::GLOBAL] = moved;
                if instruction.traits.is_async_copy {
                    amounts[Cost::SHARED] = moved;
                }
            }
            (_, Some(Space::Local)) => {}
            (Class::Memory, _) if name.begins(&["s_"]) => {}
            (Class::Memory, _) if name.begins(&["image_", "tbuffer_"]) => {
                amounts[Cost::GLOBAL] = None
            }
            (Class::Memory, _) => amounts[Cost::GLOBAL..].fill(None),
            _ => {
                let halves = [word.row].into_iter().chain(word.second);
                let flops: u64 = halves
                    .map(|row| flops_per_lane(&self.table.mnemonics[usize::from(row.id)]))
                    .sum();
                amounts[Cost::VECTOR] = Some(lanes * flops);
            }
        }
        cost
    }
}

fn flops_per_lane(mnemonic: &str) -> u64 {
    let name = Mnemonic(bare(mnemonic));
    if !mnemonic.starts_with("v_") || !name.has("f16 bf16 f32 f64") || name.has("cvt cmp cmpx div")
    {
        return 0;
    }
    let each = if name.has("dot2 dot2c dot2acc") {
        4
    } else if name.has("fma fmac fmaak fmamk mad mac madak madmk") {
        2
    } else {
        u64::from(name.has("add sub subrev mul"))
    };
    if name.has("pk") { 2 * each } else { each }
}

/// Twice M × N × K for each block.
fn matrix_flops(mnemonic: &str) -> Option<u64> {
    let shape = mnemonic
        .split('_')
        .find(|part| part.matches('x').count() == 2)?;
    let mut sizes = shape.split('x').map(|size| {
        size.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse::<u64>()
            .ok()
    });
    let [m, n, k] = [sizes.next()??, sizes.next()??, sizes.next()??];
    let named_blocks = mnemonic
        .split('_')
        .find_map(|part| part.strip_suffix('b')?.parse().ok());
    // Before gfx940 the type follows K at once, and the blocks go unsaid: the 64 lanes' inputs make them up.
    let input = shape
        .rsplit('x')
        .next()?
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let per_lane = match input {
        "" => return Some(2 * m * n * k * named_blocks.unwrap_or(1)),
        "f32" | "f64" => 1,
        "bf16" if !mnemonic.ends_with("_1k") => 2,
        _ => 4,
    };
    Some(2 * m * n * k * (64 * per_lane / (m * k).max(1)).max(1))
}

#[cfg(test)]
mod tests {
    use super::matrix_flops;

    #[test]
    fn matrix_flops_are_those_of_amds_calculator() {
        for (mnemonic, flops) in [
            ("v_mfma_f32_32x32x8_f16", 16384),
            ("v_mfma_f32_16x16x4_4b_f16", 8192),
            ("v_mfma_f32_16x16x4f16", 8192),
            ("v_mfma_f32_32x32x1f32", 4096),
            ("v_mfma_f64_4x4x4f64", 512),
            ("v_mfma_f32_4x4x2bf16", 1024),
            ("v_mfma_f32_32x32x8bf16_1k", 16384),
            ("v_wmma_f32_16x16x16_f16", 8192),
        ] {
            assert_eq!(matrix_flops(mnemonic), Some(flops), "{mnemonic}");
        }
    }
}
