//! The JSON of `explain`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Explanation;
use crate::inventory::Row;
use crate::isa::Position;

#[derive(Serialize)]
pub(crate) struct KernelData<'a> {
    object: &'a str,
    file: &'a str,
    target: Option<&'a str>,
    name: Option<&'a str>,
    findings: Vec<FindingData<'a>>,
    peak: Option<Peak<'a>>,
    loops: Vec<LoopData<'a>>,
    lines: Vec<LineData<'a>>,
    code: Vec<InstructionData<'a>>,
    /// The functions that it calls and that spill.
    callee_spills: Vec<CalleeData<'a>>,
    /// The most that a thread can have, which `setmaxnreg` may raise.
    register_limit: Option<u32>,
    notes: &'a [String],
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct SourceLine<'a> {
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

impl<'a> SourceLine<'a> {
    fn innermost(frames: &'a [Position]) -> Self {
        Self {
            file: frames.first().map(|frame| &*frame.file),
            line: frames.first().map(|frame| frame.line),
        }
    }
}

#[derive(Serialize)]
struct FindingData<'a> {
    code: &'a str,
    severity: &'a str,
    message: &'a str,
    offset: Option<u32>,
    source_file: Option<&'a str>,
    source_line: Option<u32>,
    loop_depth: u32,
}

impl<'a> FindingData<'a> {
    fn of(finding: &'a crate::analysis::findings::Finding) -> Self {
        let line = finding
            .site
            .as_ref()
            .and_then(|site| Some(&site.origin.as_ref()?.line));
        Self {
            code: finding.code.name(),
            severity: finding.severity.name(),
            message: &finding.message,
            offset: finding.site.as_ref().map(|site| site.offset),
            source_file: line.map(|line| &*line.file),
            source_line: line.map(|line| line.line),
            loop_depth: finding.loop_depth(),
        }
    }
}

#[derive(Serialize)]
struct CalleeData<'a> {
    name: &'a str,
    spills: u32,
    loop_spills: u32,
}

#[derive(Serialize)]
struct Peak<'a> {
    live: u16,
    offset: u32,
    #[serde(flatten)]
    at: SourceLine<'a>,
}

#[derive(Serialize)]
struct LoopData<'a> {
    offset: u32,
    depth: u32,
    instructions: usize,
    spills: usize,
    #[serde(flatten)]
    at: SourceLine<'a>,
    #[serde(flatten)]
    budget: crate::isa::Budget,
    /// Of its own instructions.
    mnemonics: BTreeMap<&'a str, usize>,
}

#[derive(Serialize)]
pub(crate) struct LineData<'a> {
    #[serde(flatten)]
    pub at: SourceLine<'a>,
    pub instructions: usize,
    pub spills: usize,
    pub loop_depth: u32,
    pub live: Option<u16>,
}

#[derive(Serialize)]
struct InstructionData<'a> {
    offset: u32,
    mnemonic: &'a str,
    text: Option<&'a str>,
    #[serde(flatten)]
    at: SourceLine<'a>,
    inlined_at: Vec<(&'a str, u32)>,
    live: Option<u16>,
    live_accumulator: Option<u16>,
    live_scalar: Option<u16>,
    spill: bool,
    loop_depth: u32,
    /// The offsets of loads.
    waits_for: Vec<u32>,
    stall: Option<u8>,
    ptx_line: Option<u32>,
}

impl Explanation {
    /// By the innermost frame. Instructions without a line come first, together.
    pub fn lines(&self) -> Vec<LineData<'_>> {
        let code = &self.code;
        if !code.has_lines() {
            return Vec::new();
        }
        let mut lines = BTreeMap::new();
        for (index, instruction) in code.listing.instructions.iter().enumerate() {
            let at = SourceLine::innermost(code.frames(index));
            let empty = LineData {
                at,
                instructions: 0,
                spills: 0,
                loop_depth: 0,
                live: None,
            };
            let line = lines.entry((at.file, at.line)).or_insert(empty);
            line.instructions += 1;
            line.spills += usize::from(instruction.is_spill);
            line.loop_depth = line.loop_depth.max(code.loops.depth(index));
            line.live = line.live.max(code.live(index).map(|live| live.total));
        }
        lines.into_values().collect()
    }

    pub fn data<'a>(&'a self, row: &'a Row) -> KernelData<'a> {
        let code = &self.code;
        let listing = &self.code.listing;

        let loops = code
            .loops
            .all
            .iter()
            .enumerate()
            .map(|(id, each)| LoopData {
                budget: code.budgets.get(id).copied().unwrap_or_default(),
                mnemonics: self.mnemonics(id).into_iter().collect(),
                offset: listing.instructions[each.head].offset,
                depth: each.depth,
                instructions: each.instructions,
                spills: each.spills,
                at: SourceLine::innermost(code.frames(self.closing(each))),
            });
        let mut loops: Vec<_> = loops.collect();
        loops.sort_by_key(|each| each.offset);
        let instructions = listing
            .instructions
            .iter()
            .enumerate()
            .map(|(index, instruction)| InstructionData {
                offset: instruction.offset,
                mnemonic: &instruction.mnemonic,
                text: listing.lack.is_none().then(|| &listing.texts[index]),
                at: SourceLine::innermost(code.frames(index)),
                inlined_at: code
                    .frames(index)
                    .iter()
                    .skip(1)
                    .map(|frame| (&*frame.file, frame.line))
                    .collect(),
                live: code.live(index).map(|live| live.total),
                live_accumulator: code.live(index).map(|live| live.accumulator),
                live_scalar: code.live(index).map(|live| live.scalar),
                spill: instruction.is_spill,
                waits_for: code
                    .awaited_by(index)
                    .map(|load| listing.instructions[load].offset)
                    .collect(),
                stall: code.stalls.get(index).copied(),
                ptx_line: code
                    .ptx_lines
                    .get(index)
                    .and_then(|position| Some(position.as_ref()?.line)),
                loop_depth: code.loops.depth(index),
            });
        let callees = code
            .spills
            .iter()
            .flat_map(|spills| &spills.callees)
            .map(|callee| CalleeData {
                name: callee.name.stored(),
                spills: callee.instructions,
                loop_spills: callee.in_loops,
            });
        KernelData {
            object: &row.object.label,
            file: &row.object.file().label,
            target: row.object.target().map(|target| target.as_str()),
            name: row.name().map(|name| name.stored()),
            findings: self.findings.iter().map(FindingData::of).collect(),
            peak: code.peak().map(|(index, live)| Peak {
                live: live.total,
                offset: listing.instructions[index].offset,
                at: SourceLine::innermost(code.frames(index)),
            }),
            loops,
            lines: self.lines(),
            code: instructions.collect(),
            callee_spills: callees.collect(),
            register_limit: self.registers,
            notes: &code.caveats,
        }
    }
}
