//! Which instruction waits for each load.

use foldhash::HashMap;

use super::code::{Code, Words};
use super::{Class, Instruction, amd, nvidia};

/// For each instruction, the steps that walks from loads may take in all.
const STEPS_PER_INSTRUCTION: usize = 512;

/// A load on its way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending {
    /// NVIDIA's, a bit for each that tells of its end.
    barriers: u8,
    /// How many operations have followed it on its counter or barrier.
    younger: u32,
}

enum Schedules {
    Amd(Vec<amd::schedule::Schedule>),
    Nvidia(Vec<nvidia::schedule::Schedule>),
}

/// NVIDIA's instructions of one queue finish in order, so that a later one's barrier serves for the earlier.
fn queue(instruction: &Instruction) -> Option<u8> {
    match &*instruction.mnemonic {
        "LDS" | "LDSM" | "STS" | "STSM" | "ATOMS" | "SHFL" => Some(0),
        "LDG" | "LDL" | "LD" => Some(1),
        "LDGSTS" | "LDGDEPBAR" => Some(2),
        "TEX" | "TLD" | "TLD4" | "TXD" | "SULD" => Some(3),
        _ => None,
    }
}

impl Code<'_> {
    /// Pairs of a wait and a load that it waits for, in order.
    pub fn waits(&self) -> Vec<(usize, usize)> {
        let all = self.instructions.iter().enumerate();
        let schedules = match &self.words {
            Words::Amd(words) => Schedules::Amd(
                all.map(|(index, each)| words.schedule(index, each))
                    .collect(),
            ),
            Words::Nvidia(_, words) => Schedules::Nvidia(
                all.map(|(index, each)| {
                    nvidia::schedule::Schedule::of(u128::from_le_bytes(words[index]), each)
                })
                .collect(),
            ),
        };
        let mut pairs = Vec::new();
        let mut steps_left = STEPS_PER_INSTRUCTION * self.instructions.len();
        for load in 0..self.instructions.len() {
            let Some(start) = self.issue(&schedules, load) else {
                continue;
            };
            // With the fewest younger operations that each block was entered with.
            let mut seen: HashMap<(usize, u8), u32> = HashMap::default();
            let mut pending = vec![(self.graph.block_of(load), load + 1, start)];
            'ways: while let Some((block, from, mut state)) = pending.pop() {
                for index in from..self.graph.instructions(block).end {
                    if steps_left == 0 {
                        break 'ways;
                    }
                    steps_left -= 1;
                    if self.awaits(&schedules, load, index, &mut state) {
                        pairs.push((index, load));
                        continue 'ways;
                    }
                }
                for &next in &self.graph.successors[block] {
                    let fewest = seen.entry((next, state.barriers)).or_insert(u32::MAX);
                    // A counted wait may be some rounds ahead.
                    if *fewest == u32::MAX
                        || (*fewest != state.younger
                            && state.younger < 64
                            && self.instructions[load].traits.is_async_copy)
                        || state.younger < *fewest
                    {
                        *fewest = state.younger;
                        pending.push((next, self.graph.instructions(next).start, state));
                    }
                }
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// `None` for what is no load.
    fn issue(&self, schedules: &Schedules, index: usize) -> Option<Pending> {
        let instruction = &self.instructions[index];
        let barriers = match schedules {
            Schedules::Amd(all) => {
                (all[index].is_load && all[index].raises.is_some()).then_some(0)?
            }
            Schedules::Nvidia(all) => {
                let moves_data = matches!(
                    instruction.class,
                    Class::Memory | Class::Shared | Class::Scratch
                );
                if !moves_data || nvidia::schedule::never_runs(self.word(index)?) {
                    return None;
                }
                let brings_data = instruction.mnemonic == "LDGSTS"
                    || !self.operation(index).result.registers().is_empty();
                brings_data.then_some(all[index].barrier.map_or(0, |barrier| 1 << barrier))?
            }
        };
        Some(Pending {
            barriers,
            younger: 0,
        })
    }

    /// Whether an instruction waits for the load. Otherwise it may change what does.
    fn awaits(
        &self,
        schedules: &Schedules,
        load: usize,
        index: usize,
        state: &mut Pending,
    ) -> bool {
        match schedules {
            Schedules::Amd(all) => {
                let own = all[load];
                let allowed = own
                    .raises
                    .and_then(|counter| all[index].allows[counter as usize]);
                if allowed.is_some_and(|count| count <= state.younger) {
                    return true;
                }
                if all[index].raises == own.raises && !own.is_unordered && !all[index].is_unordered
                {
                    state.younger += 1;
                }
            }
            Schedules::Nvidia(all) => {
                let schedule = all[index];
                let is_counted_out = schedule.counted.is_some_and(|(barrier, count)| {
                    state.barriers >> barrier & 1 == 1 && count <= state.younger
                });
                if schedule.awaited & state.barriers != 0 || is_counted_out {
                    return true;
                }
                let Some(barrier) = schedule.barrier else {
                    return false;
                };
                let own_queue = queue(&self.instructions[load]);
                if state.barriers >> barrier & 1 == 1 {
                    state.younger += 1;
                } else if own_queue.is_some()
                    && own_queue == queue(&self.instructions[index])
                    && (own_queue == Some(0) || all[load].barrier.is_none())
                {
                    state.barriers |= 1 << barrier;
                }
            }
        }
        false
    }
}
