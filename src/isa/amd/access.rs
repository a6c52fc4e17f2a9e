//! The registers that each instruction reads and writes, and from those the live ones.

use super::item::Role;
use super::table::{Row, Table};
use super::text::aligned;
use super::word::{Mode, Operand, Word};
use crate::isa::amd::meaning::Mnemonic;
use crate::isa::graph::Graph;
use crate::isa::live::{ACCUMULATORS, Access, Accesses, Halves, SCALARS};
use crate::isa::{Flow, Function, Instruction, Live};

const EXEC: u32 = 126;
pub(super) const LAST_SCALAR: u32 = 105;
/// The registers that carry a function's arguments and results.
const ARGUMENTS: u32 = 32;

/// How an opcode treats its registers, beyond reading the sources and writing the destination.
#[derive(Clone, Copy, Debug)]
pub(super) struct Habits {
    reads_destination: bool,
    writes_sources: bool,
    written: Halves,
    pub loads_data: bool,
    /// It writes EXEC without naming it.
    sets_exec: bool,
    /// It picks registers by a number that is known only when it runs.
    is_relative: bool,
}

impl Habits {
    pub fn of(mnemonic: &str) -> Self {
        const ACCUMULATING: &str = "mac fmac smfmac swmmac dot2c dot4c dot8c dot2acc writelane permlane16 permlanex16 \
            cmov cmovk addk mulk bitset0 bitset1 pkaccum sr";
        let name = Mnemonic(mnemonic);
        let is_load = name.has("load read sample gather4 get bvh bvh64 bvh8 memtime memrealtime")
            && !name.has("atomic");
        let is_short_load = is_load && name.has("d16") && !name.has("xy xyz xyzw");
        // These put a byte or two into their destination.
        let packs_bytes = name.has("cvt")
            && name.has("pk")
            && matches!(mnemonic.rsplit('_').nth(1), Some("fp8" | "bf8" | "fp4"));
        let writes_sources = mnemonic.starts_with("v_") && name.has("swap swaprel");
        Self {
            reads_destination: name.has(ACCUMULATING) || packs_bytes || writes_sources,
            writes_sources,
            written: match name.has("mixlo mixhi") || is_short_load {
                true if name.has("mixhi hi") => Halves::High,
                true => Halves::Low,
                false => Halves::Both,
            },
            loads_data: is_load,
            sets_exec: name.has("saveexec wrexec cmpx"),
            is_relative: mnemonic.contains("rel") || mnemonic == "s_set_gpr_idx_on",
        }
    }
}

impl Word<'_> {
    /// Whether its modifiers leave some lanes or bits of the destination as they were.
    fn keeps_destination(&self, row: &Row) -> bool {
        let mut is_dpp = false;
        let mut fills_every_lane = 0;
        for modifier in row.items.iter().filter_map(|item| item.modifier(self.bits)) {
            is_dpp |= modifier.starts_with("row_mask");
            fills_every_lane +=
                u8::from(["row_mask:0xf", "bank_mask:0xf", "bound_ctrl:1"].contains(&modifier));
            let writes_high_half = modifier.starts_with("op_sel:") && modifier.ends_with("1]") && {
                modifier.matches(',').count() + 1 == row.registers().count()
                    && self.table.gfx.major < 11
            };
            if writes_high_half || modifier == "dst_unused:UNUSED_PRESERVE" {
                return true;
            }
        }
        is_dpp && fills_every_lane < 3
    }

    fn add_accesses(&self, row: &Row, mode: Mode, accesses: &mut Vec<Access>) {
        let habits = row.meaning.habits;
        for register in row.registers() {
            let (first, count, is_high) = match self.operand(register, mode) {
                Operand::Vector {
                    first,
                    bank,
                    count,
                    is_high,
                } => (first + bank, count, is_high),
                Operand::Accumulator { first, count } => (ACCUMULATORS + first, count, None),
                Operand::Scalar {
                    code: code @ ..=LAST_SCALAR,
                    count,
                } => (SCALARS + aligned(code, count), count, None),
                Operand::Scalar { .. } | Operand::Absent | Operand::Off => continue,
            };
            let is_result =
                register.role == Role::Dst || (register.role == Role::Data && habits.loads_data);
            let whole = if is_result {
                habits.written
            } else {
                Halves::Both
            };
            let halves = is_high.map_or(
                whole,
                |is_high| if is_high { Halves::High } else { Halves::Low },
            );
            let registers = first..first + count;
            let is_read = !is_result
                || habits.reads_destination
                || (first < SCALARS && self.keeps_destination(row));
            if is_read {
                accesses.push(Access {
                    registers: registers.clone(),
                    halves,
                    is_write: false,
                    is_guarded: false,
                });
            }
            if is_result || habits.writes_sources {
                accesses.push(Access {
                    registers,
                    halves,
                    is_write: true,
                    is_guarded: false,
                });
            }
        }
    }

    /// The codes of its scalar destination and sources.
    fn scalars(&self, mode: Mode) -> (Option<u32>, [Option<u32>; 2]) {
        let mut destinations = self
            .row
            .registers()
            .filter(|register| register.role == Role::Dst);
        let destination = destinations.find_map(|register| self.scalar_code(register, mode));
        let mut sources = self.scalar_sources(mode);
        (destination, [sources.next(), sources.next()])
    }
}

pub(in crate::isa) struct AmdAccesses {
    pub accesses: Accesses,
    /// From where lanes are turned off to where they are turned on again.
    pub detours: Vec<(usize, usize)>,
    /// Whether an instruction picks its registers while it runs.
    pub is_relative: bool,
}

/// An instruction that writes EXEC.
struct ExecChange {
    index: usize,
    sources: [Option<u32>; 2],
    /// If it can turn lanes off: the register that remembers them.
    saved: Option<Option<u32>>,
}

/// A write under a narrowed EXEC spares the other lanes, as if they had jumped to where they are turned on again.
fn detours(changes: &[ExecChange]) -> Vec<(usize, usize)> {
    let mut next_reader = [None; 256];
    let mut next_change = None;
    let mut detours = Vec::new();
    for change in changes.iter().rev() {
        if let Some(saved) = change.saved {
            let end = saved
                .and_then(|saved| next_reader[saved as usize])
                .or(next_change);
            detours.extend(end.map(|end| (change.index, end)));
        }
        for source in change.sources.into_iter().flatten() {
            next_reader[source as usize] = Some(change.index);
        }
        next_change = Some(change.index);
    }
    detours
}

impl Table {
    pub fn accesses(
        &'static self,
        code: &[u8],
        function: &Function,
        instructions: &[Instruction],
    ) -> AmdAccesses {
        let mut accesses = Accesses::default();
        let mut changes = Vec::new();
        let mut copy_of_exec = None;
        let mut is_relative = false;
        for (index, (word, mode)) in self.words(code, function, instructions).enumerate() {
            if let Some(word) = word {
                for row in [word.row].into_iter().chain(word.second) {
                    word.add_accesses(row, mode, &mut accesses.all);
                }
                let habits = word.row.meaning.habits;
                let mnemonic = &instructions[index].mnemonic;
                let (written, sources) = if mnemonic.starts_with("s_") {
                    word.scalars(mode)
                } else {
                    (None, [None; 2])
                };
                is_relative |= habits.is_relative;
                if habits.sets_exec || written == Some(EXEC) {
                    let other = sources.into_iter().flatten().find(|&source| source != EXEC);
                    let saved = match mnemonic.split('_').nth(1) {
                        Some("or") => None,
                        _ if habits.sets_exec => Some(written.or(copy_of_exec)),
                        Some("xor" | "andn2") => Some(other),
                        _ => Some(if mnemonic.contains("not1") {
                            other
                        } else {
                            copy_of_exec
                        }),
                    };
                    changes.push(ExecChange {
                        index,
                        sources,
                        saved,
                    });
                } else if sources == [Some(EXEC), None] {
                    copy_of_exec = written;
                }
            }
            if let Flow::Call(_) = instructions[index].flow {
                accesses.all.push(Access::write(0..1));
            }
            accesses.ends.push(accesses.all.len());
        }
        AmdAccesses {
            accesses,
            detours: detours(&changes),
            is_relative,
        }
    }

    /// A kernel starts with the work-item's ID, which older processors spread over three registers.
    pub fn packs_id(&self) -> bool {
        self.gfx.major >= 11 || self.gfx.has_unified_registers()
    }

    /// For each instruction, and whether one of them picks its registers while it runs.
    pub fn live(
        &'static self,
        code: &[u8],
        function: &Function,
        instructions: &[Instruction],
    ) -> Option<(Vec<Live>, bool)> {
        let AmdAccesses {
            accesses,
            detours,
            is_relative,
        } = self.accesses(code, function, instructions);
        let given = if !function.is_kernel {
            ARGUMENTS
        } else if self.packs_id() {
            1
        } else {
            3
        };
        let split = if self.gfx.is_gfx125() {
            SCALARS
        } else {
            ACCUMULATORS
        };
        let graph = Graph::new(instructions, &[], &detours);
        let counts = accesses.count(
            &graph,
            given,
            [0..split, split..SCALARS, SCALARS..SCALARS + 128],
        )?;
        let mut live = Vec::with_capacity(counts.len());
        for [vector, accumulator, scalar] in counts {
            let total = if self.gfx.has_unified_registers() {
                vector + accumulator
            } else {
                vector.max(accumulator)
            };
            live.push(Live {
                total,
                vector,
                accumulator,
                scalar,
            });
        }
        Some((live, is_relative))
    }
}
