//! A function's loops, live registers and source lines, beside its instructions.

use super::Spills;
use super::graph::Graph;
use super::loops::Loops;
use super::program::Decoder;
use super::{Class, Dialect, Disassembly, Flow, Frames, Function, Instruction, Live, Program};

use super::code::Code;
use super::live::SCALARS;

pub(crate) struct Analysis {
    pub listing: Disassembly,
    pub loops: Loops,
    /// With those of its callees. `None` for a processor that we cannot decode.
    pub spills: Option<Spills>,
    /// What `setmaxnreg` raises its registers to.
    pub register_limit: Option<u32>,
    /// For each instruction; empty without line tables.
    frames: Vec<Frames>,
    /// What is missing or approximate, and why: a sentence each.
    pub caveats: Vec<String>,
    /// `None` for a processor that we cannot decode.
    pub review: Option<super::advice::Review>,
    /// For each loop; empty for such a processor.
    pub budgets: Vec<super::Budget>,
    /// Pairs of a wait and a load that it waits for, in order.
    pub waits: Vec<(usize, usize)>,
    /// For each instruction of a cubin, the cycles before the next.
    pub stalls: Vec<u8>,
    /// For each instruction of a cubin, its line in the PTX that the cubin keeps; empty without that table.
    pub ptx_lines: Vec<Option<super::Position>>,
    pub(super) traffic: Option<super::code::Traffic>,
    /// PTX's, by their numbers.
    pub(super) register_names: Vec<String>,
}

impl Program {
    /// The offsets of the functions that lie within one, as a cubin's private copies do.
    pub(super) fn inner_functions(&self, function: &Function) -> Vec<u32> {
        let inner = self
            .map
            .functions_within(function.place, function.bytes.len());
        inner
            .filter_map(|index| {
                Some((self.map.functions[index as usize].place? - function.place) as u32)
            })
            .collect()
    }

    pub fn loops(&self, function: &Function, instructions: &[Instruction]) -> Loops {
        Loops::of(
            &Graph::new(instructions, &self.inner_functions(function), &[]),
            instructions,
        )
    }

    /// With whether an instruction picks its registers while it runs.
    pub(super) fn live(
        &self,
        function: &Function,
        instructions: &[Instruction],
    ) -> Option<(Vec<Live>, bool)> {
        let table = match self.decoder().ok()? {
            Decoder::Amd(table) => return table.live(self.code(function), function, instructions),
            Decoder::Nvidia(table) => table,
        };
        let accesses = table
            .accesses(self.code(function), instructions)
            .filter(|all| all.ends.len() == instructions.len())?;
        // What a function within it reads is live at each call.
        let mut calls = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            if let Flow::Call(Some(callee)) = instruction.flow
                && let Some(offset) = self.map.functions[callee as usize]
                    .place
                    .and_then(|place| place.checked_sub(function.place))
                && let Some(target) = u32::try_from(offset)
                    .ok()
                    .and_then(|offset| super::instruction::index_at(instructions, offset))
            {
                calls.push((index, target));
            }
        }
        let graph = Graph::new(instructions, &self.inner_functions(function), &calls);
        // As nvdisasm counts: a register that is first written under a guard is live from the start.
        let counts = accesses.count(&graph, 256, [0..256, 0..0, SCALARS..SCALARS + 128])?;
        let live = counts.into_iter().map(|[vector, _, scalar]| Live {
            total: vector,
            vector,
            accumulator: 0,
            scalar,
        });
        Some((live.collect(), false))
    }

    /// The error is a sentence for the user.
    pub fn frames(
        &self,
        function: &Function,
        instructions: &[Instruction],
    ) -> Result<Vec<Frames>, String> {
        let table = self.lines().as_ref().map_err(no_lines)?;
        let places = instructions
            .iter()
            .map(|instruction| function.place.wrapping_add(instruction.offset.into()));
        let frames = table
            .as_ref()
            .map(|table| table.frames(places))
            .transpose()
            .map_err(no_lines)?;
        let flag = if function.dialect == Dialect::Amd {
            "-gline-tables-only"
        } else {
            "-lineinfo"
        };
        let frames = frames.filter(|frames| frames.iter().any(|own| !own.is_empty()));
        frames.ok_or_else(|| {
            if self.is_hand_written {
                return "No source lines: it was assembled without them.".to_owned();
            }
            format!("No source lines: {flag} adds them, and leaves the code as it is.")
        })
    }
}

impl Analysis {
    pub fn of(program: &Program, mut listing: Disassembly) -> Self {
        listing.drop_padding();
        let function = &listing.function;
        let instructions = &listing.instructions;
        let mut caveats = Vec::new();
        let frames = program
            .frames(function, instructions)
            .map_err(|lack| caveats.push(lack))
            .unwrap_or_default();

        let mut has_relative = false;
        // nvdisasm's count has the convention of calls too.
        if listing.live.is_empty()
            && let Some((live, is_relative)) = program.live(function, instructions)
        {
            listing.live = live.into_iter().map(Some).collect();
            has_relative = is_relative;
        }
        let has_live = !listing.live.is_empty();
        let is_amd = function.dialect == Dialect::Amd;
        let has_flow = is_amd || program.decoder().is_ok();
        let doubts = [
            (!has_flow, "Loops are not known for this processor."),
            (
                instructions.iter().any(|each| each.flow == Flow::Indirect),
                "It has indirect branches, so its loops and live registers are approximate.",
            ),
            (
                instructions.iter().any(|each| each.class == Class::Unknown),
                "It has unknown instructions, so its counts are approximate.",
            ),
            (
                has_live
                    && (is_amd || listing.lack.is_some())
                    && instructions
                        .iter()
                        .any(|each| matches!(each.flow, Flow::Call(_))),
                "Live registers leave out what its callees use.",
            ),
            (
                has_relative,
                "It indexes registers, so more can be live than are counted.",
            ),
            (!has_live, "Live registers could not be worked out."),
        ];
        caveats.extend(listing.lack.iter().map(|lack| format!("{lack}.")));
        caveats.extend(
            doubts
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, caveat)| caveat.to_owned()),
        );
        let spills = program.spills(function).ok();
        if let Some(doubt) = spills.as_ref().and_then(|spills| spills.doubt) {
            caveats.push(format!("Its spills are not known in full: {doubt}."));
        }
        let loops = program.loops(function, instructions);
        if loops.is_cut_short {
            caveats.push("Its loops are nested too deeply to tell all apart.".to_owned());
        }
        let code = Code::of(program, function, instructions, &loops);
        let review = code
            .as_ref()
            .map(|code| super::advice::review(program, code));
        let budgets = code.as_ref().map(Code::budgets).unwrap_or_default();
        let waits = code.as_ref().map(Code::waits).unwrap_or_default();
        let stalls = (0..instructions.len())
            .map_while(|index| code.as_ref()?.stall(index))
            .collect();
        let traffic = code.and_then(Code::into_traffic);
        let ptx_lines = program
            .ptx_lines(function, instructions)
            .unwrap_or_default();
        Self {
            traffic,
            ptx_lines,
            register_names: Vec::new(),
            review,
            budgets,
            waits,
            stalls,
            loops,
            spills,
            register_limit: program.register_limit(function),
            frames,
            caveats,
            listing,
        }
    }

    pub(super) fn of_text(
        listing: Disassembly,
        loops: Loops,
        frames: Vec<Frames>,
        caveats: Vec<String>,
        traffic: super::code::Traffic,
        register_names: Vec<String>,
    ) -> Self {
        Self {
            listing,
            loops,
            frames,
            caveats,
            register_names,
            traffic: Some(traffic),
            spills: None,
            register_limit: None,
            review: None,
            budgets: Vec::new(),
            waits: Vec::new(),
            stalls: Vec::new(),
            ptx_lines: Vec::new(),
        }
    }

    pub fn is_ptx(&self) -> bool {
        self.listing.function.dialect == Dialect::Ptx
    }

    /// The instructions that wait for a load.
    pub fn waits_for(&self, load: usize) -> impl Iterator<Item = usize> {
        self.waits
            .iter()
            .filter(move |&&(_, other)| other == load)
            .map(|&(wait, _)| wait)
    }

    /// The loads that an instruction waits for.
    pub fn awaited_by(&self, wait: usize) -> impl Iterator<Item = usize> {
        let first = self.waits.partition_point(|&(other, _)| other < wait);
        self.waits[first..]
            .iter()
            .take_while(move |&&(other, _)| other == wait)
            .map(|&(_, load)| load)
    }

    pub fn advice(&self) -> &[super::advice::Advice] {
        self.review.as_ref().map_or(&[], |review| &review.advice)
    }

    pub fn has_lines(&self) -> bool {
        !self.frames.is_empty()
    }

    pub fn frames(&self, index: usize) -> &[super::Position] {
        self.frames.get(index).map_or(&[], |frames| frames)
    }

    pub fn all_frames(&self) -> &[Frames] {
        &self.frames
    }

    pub fn live(&self, index: usize) -> Option<Live> {
        self.listing.live.get(index).copied().flatten()
    }

    /// The first instruction with the most live registers.
    pub fn peak(&self) -> Option<(usize, Live)> {
        let known =
            (0..self.listing.live.len()).filter_map(|index| Some((index, self.live(index)?)));
        known.min_by_key(|(_, live)| std::cmp::Reverse(live.total))
    }
}

fn no_lines(error: impl std::fmt::Display) -> String {
    format!("No source lines: {error}.")
}
