//! Where a kernel's spills, loops and register pressure are, in the terms of its source.

mod budget;
pub(crate) mod data;
mod headers;
mod sources;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use sources::{PathMap, SourceText, Sources};

use crate::inventory::Row;
use crate::isa::{self, Analysis, Class, Flow, Frames, Instruction, Loop, Position};
use crate::text;

/// The user's own line for an instruction, and the kernel's line that it was inlined into.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub line: Position,
    pub inlined_into: Option<Position>,
}

impl Origin {
    pub fn of(frames: &[Position]) -> Option<Self> {
        let outermost = frames.iter().rfind(|frame| frame.line > 0)?;
        let line = frames
            .iter()
            .find(|frame| frame.line > 0 && !headers::is_foreign(&frame.file))
            .unwrap_or(outermost);
        Some(Self {
            line: line.clone(),
            inlined_into: Some(outermost.clone()).filter(|outermost| outermost != line),
        })
    }
}

impl std::fmt::Display for Origin {
    /// "blend.h:8 ← nest.cu:16".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.line)?;
        self.inlined_into
            .as_ref()
            .map_or(Ok(()), |outer| write!(f, " ← {outer}"))
    }
}

/// The spills of one origin at one depth of loops.
pub(crate) struct SpillSite {
    pub origin: Option<Origin>,
    pub depth: u32,
    /// The indices of its instructions.
    pub spills: Vec<usize>,
}

/// For each instruction, the one whose line stands for it. Compilers give spills no line of their own, so that is
/// the nearest before it that has one.
fn stand_ins(frames: &[Frames]) -> Vec<usize> {
    let mut last = frames.iter().position(|own| !own.is_empty()).unwrap_or(0);
    let mut stand_ins = Vec::new();
    for (index, own) in frames.iter().enumerate() {
        if !own.is_empty() {
            last = index;
        }
        stand_ins.push(last);
    }
    stand_ins
}

/// Those in the deepest loops first, then the largest.
fn spill_sites(
    instructions: &[Instruction],
    frames: &[Frames],
    depth: impl Fn(usize) -> u32,
) -> Vec<SpillSite> {
    let stand_ins = stand_ins(frames);
    let mut sites = BTreeMap::<_, Vec<usize>>::new();
    for index in (0..instructions.len()).filter(|&index| instructions[index].is_spill) {
        let origin = stand_ins
            .get(index)
            .and_then(|&other| Origin::of(&frames[other]));
        sites.entry((depth(index), origin)).or_default().push(index);
    }
    let mut sites: Vec<_> = sites
        .into_iter()
        .map(|((depth, origin), spills)| SpillSite {
            origin,
            depth,
            spills,
        })
        .collect();
    sites.sort_by_key(|site| Reverse((site.depth, site.spills.len())));
    sites
}

/// The line whose spills cost the most. It needs no other program.
pub(crate) fn worst_line(row: &Row) -> Option<Origin> {
    row.object.module().filter(|module| module.has_lines)?;
    let program = row.object.program().ok()?;
    let function = program.kernel(row.kernel()?).ok()?;
    let instructions = program.instructions(&function).ok()?;
    let frames = program.frames(&function, &instructions).ok()?;
    let loops = program.loops(&function, &instructions);
    spill_sites(&instructions, &frames, |index| loops.depth(index))
        .into_iter()
        .next()?
        .origin
}

pub(crate) struct Explanation {
    pub code: Analysis,
    /// The most that a thread can have.
    pub registers: Option<u32>,
    pub sites: Vec<SpillSite>,
    /// The loops, the one that likely takes the most time first: by matrix instructions, then by size and depth.
    pub by_weight: Vec<usize>,
    /// The advice, the weightiest first.
    pub findings: Vec<crate::analysis::findings::Finding>,
    stand_ins: Vec<usize>,
}

impl Explanation {
    pub fn of(mut code: Analysis, row: &Row) -> Self {
        let instructions = &code.listing.instructions;
        let loops = &code.loops;
        let mut weights = vec![(0u64, 0u64); loops.all.len()];
        for (index, instruction) in instructions.iter().enumerate() {
            if let Some(id) = loops.innermost(index) {
                let rounds = 8u64.pow(loops.all[id].depth.min(8));
                weights[id].0 += rounds * u64::from(instruction.class == Class::Matrix);
                weights[id].1 += rounds;
            }
        }
        let mut by_weight: Vec<_> = (0..weights.len()).collect();
        by_weight.sort_by_key(|&id| Reverse(weights[id]));
        let sites = spill_sites(instructions, code.all_frames(), |index| loops.depth(index));
        if !code.is_ptx()
            && code.spills.is_none()
            && row.spills().is_none()
            && code.listing.count(Class::Scratch) > 0
        {
            code.caveats.push(
                "Its compiler does not record which local loads and stores are spills.".to_owned(),
            );
        }
        if row.object.file().is_nvidias_own() {
            code.review = None;
        }
        let at_launch = row.kernel().and_then(|kernel| kernel.registers);
        Self {
            registers: at_launch.max(code.register_limit),
            findings: crate::analysis::findings::advice::findings(row, code.advice()),
            sites,
            by_weight,
            stand_ins: stand_ins(code.all_frames()),
            code,
        }
    }

    /// The instruction's own frames, or else those of the nearest before it.
    pub fn frames_near(&self, index: usize) -> &[Position] {
        self.stand_ins
            .get(index)
            .map_or(&[], |&other| self.code.frames(other))
    }

    pub fn origin(&self, index: usize) -> Option<Origin> {
        Origin::of(self.frames_near(index))
    }

    /// The instruction that stands for a loop in the source: the last branch out of it or its last comparison, which
    /// have the line of its `for`. Of the two it is the less inlined, since ptxas gives some branches no line of their own.
    pub fn closing(&self, each: &Loop) -> usize {
        let listing = &self.code.listing;
        let loops = &self.code.loops;
        let own = loops.innermost(each.head);
        let placed =
            each.span.clone().rev().filter(|&index| {
                loops.innermost(index) == own && !self.code.frames(index).is_empty()
            });
        let last_exit = placed.clone().find(|&index| self.leaves_its_loop(index));
        let last_comparison = placed
            .clone()
            .find(|&index| listing.instructions[index].is_comparison());
        let candidates = [last_exit, last_comparison];
        candidates
            .into_iter()
            .flatten()
            .min_by_key(|&index| self.code.frames(index).len())
            .unwrap_or(each.head)
    }

    fn leaves_its_loop(&self, index: usize) -> bool {
        let listing = &self.code.listing;
        let loops = &self.code.loops;
        let Flow::Branch(target) = listing.instructions[index].flow else {
            return false;
        };
        let Some(target) = listing.index_at(target) else {
            return true;
        };
        let own = loops.innermost(index);
        [target, index + 1]
            .into_iter()
            .any(|next| !loops.around(next).any(|id| Some(id) == own))
    }

    /// "300 instructions: 2 memory, 50 scratch", with the loops within it.
    pub fn mix(&self, id: usize) -> String {
        let loops = &self.code.loops;
        let members = loops.all[id]
            .span
            .clone()
            .filter(|&index| loops.around(index).any(|other| other == id));
        isa::mix(members.map(|index| &self.code.listing.instructions[index]))
    }

    /// "194 spill instructions, 50 in loops", in the function's own code.
    pub fn spills(&self) -> Option<String> {
        let all = self.sites.iter().map(|site| site.spills.len()).sum();
        if all == 0 {
            return None;
        }
        Some(spill_counts(all, self.code.loops.spills()))
    }

    /// "It calls step, with 40 spill instructions, 12 in loops."
    pub fn callee_spills(&self) -> Vec<String> {
        let callees = self.code.spills.iter().flat_map(|spills| &spills.callees);
        callees
            .map(|callee| {
                let counts = spill_counts(callee.instructions as usize, callee.in_loops as usize);
                format!(
                    "It calls {}, with {counts}.",
                    text::shorten(callee.name.template(), 80)
                )
            })
            .collect()
    }
}

fn spill_counts(all: usize, in_loops: usize) -> String {
    let in_loops = if in_loops == 0 {
        "none".to_owned()
    } else {
        text::grouped(in_loops as u64)
    };
    format!(
        "{}, {in_loops} in loops",
        text::count(all, "spill instruction")
    )
}
