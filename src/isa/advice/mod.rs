//! Mistakes that make a kernel slow, a file for each. A rule states what data flow proves, and says nothing where its
//! proof fails.

mod bank_conflict;
mod cas_loop;
mod generic_shared;
mod local_array;
mod loop_division;
mod narrow_loads;
mod serial_loads;
mod serial_wgmma;
mod stray_double;
mod waterfall;

use std::cell::OnceCell;
use std::ops::Range;

use super::code::Code;
use super::data_flow::{DataFlow, Definition};
use super::operation::{Memory, Operand};
use super::{Class, Frames, Program};

/// The weightiest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Rule {
    SerialWgmma,
    LocalArray,
    CasLoop,
    Waterfall,
    BankConflict,
    StrayDouble,
    GenericShared,
    SerialLoads,
    NarrowLoads,
    LoopDivision,
}

impl Rule {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Advice {
    pub rule: Rule,
    pub offset: u32,
    pub loop_depth: u32,
    /// What the rule counted: instructions, or words in one bank.
    pub count: u32,
    /// Of the instruction, or else of the nearest before it that has a line.
    pub frames: Frames,
}

/// An instruction's index, and what was counted there.
type Hit = (usize, usize);

/// A function under examination. Data flow is worked out only once a rule has a candidate.
struct Subject<'a> {
    code: &'a Code<'a>,
    flow: OnceCell<Option<DataFlow<'a>>>,
}

/// Equal for the accesses whose addresses differ only in their offsets.
type Base = [Vec<Definition>; 3];

impl<'a> Subject<'a> {
    fn flow(&self) -> Option<&DataFlow<'a>> {
        self.flow.get_or_init(|| DataFlow::of(self.code)).as_ref()
    }

    /// The kernel's own instructions of a class. What it calls is mostly the vendor's library.
    fn of_class(&self, class: Class) -> impl Iterator<Item = usize> {
        (0..self.code.own_end).filter(move |&index| self.code.instructions[index].class == class)
    }

    fn named(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = usize> {
        (0..self.code.own_end)
            .filter(move |&index| is_wanted(&self.code.instructions[index].mnemonic))
    }

    fn is_in_loop(&self, index: usize) -> bool {
        self.code.loops.innermost(index).is_some()
    }

    /// The blocks that have at least so many loads from global memory, of at most `widest` bytes.
    fn blocks_with_loads(&self, least: usize, widest: u8) -> impl Iterator<Item = Range<usize>> {
        let blocks = (0..self.code.graph.len()).map(|block| self.code.graph.instructions(block));
        blocks.filter(move |block| {
            let loads = self.code.instructions[block.clone()]
                .iter()
                .filter(|each| (1..=widest).contains(&each.traits.loaded_bytes));
            block.end <= self.code.own_end && loads.count() >= least
        })
    }
}

fn base_of(flow: &DataFlow, index: usize, memory: &Memory) -> (Operand, Operand, Base) {
    let words = [
        memory.base.word(0),
        memory.base.word(1),
        memory.extra.word(0),
    ];
    let definitions = words.map(|word| {
        word.registers()
            .next()
            .map(|register| flow.definitions(index, register))
            .unwrap_or_default()
    });
    (memory.base, memory.extra, definitions)
}

/// What is found in one function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Review {
    /// One for each rule and source line, the deepest loops first.
    pub advice: Vec<Advice>,
    /// Whether a rule had a candidate that it could not follow, for an unknown instruction or an indirect branch.
    pub is_partial: bool,
}

impl Review {
    /// Each once, the weightiest first. `None` where none was found, but not all could be looked at.
    pub fn rules(&self) -> Option<Vec<Rule>> {
        let mut rules: Vec<Rule> = self.advice.iter().map(|advice| advice.rule).collect();
        rules.sort();
        rules.dedup();
        (!rules.is_empty() || !self.is_partial).then_some(rules)
    }
}

pub(crate) fn review(program: &Program, code: &Code) -> Review {
    let subject = Subject {
        code,
        flow: OnceCell::new(),
    };
    let mut advice = Vec::new();
    for &rule in <Rule as strum::VariantArray>::VARIANTS {
        let hits = match rule {
            Rule::SerialWgmma => serial_wgmma::find(&subject),
            Rule::LocalArray => local_array::find(&subject),
            Rule::CasLoop => cas_loop::find(&subject),
            Rule::Waterfall => waterfall::find(&subject),
            Rule::BankConflict => bank_conflict::find(&subject),
            Rule::StrayDouble => stray_double::find(&subject),
            Rule::GenericShared => generic_shared::find(&subject),
            Rule::SerialLoads => serial_loads::find(&subject),
            Rule::NarrowLoads => narrow_loads::find(&subject),
            Rule::LoopDivision => loop_division::find(&subject),
        };
        for (index, count) in hits {
            let offset = code.instructions[index].offset;
            advice.push(Advice {
                rule,
                offset,
                loop_depth: code.loops.depth(index),
                count: count as u32,
                frames: Frames::default(),
            });
        }
    }
    if !advice.is_empty()
        && let Ok(frames) = program.frames(code.function, code.instructions)
    {
        for each in &mut advice {
            let end = code
                .instructions
                .partition_point(|instruction| instruction.offset <= each.offset);
            each.frames = frames[..end]
                .iter()
                .rfind(|own| !own.is_empty())
                .cloned()
                .unwrap_or_default();
        }
    }
    advice.sort_by_key(|each| {
        (
            each.rule == Rule::LoopDivision,
            std::cmp::Reverse(each.loop_depth),
            each.rule,
            each.offset,
        )
    });
    let mut seen = foldhash::HashSet::default();
    advice.retain(|each| seen.insert((each.rule, each.frames.clone())));
    let has_unknown = code
        .instructions
        .iter()
        .any(|each| each.class == Class::Unknown);
    Review {
        advice,
        is_partial: has_unknown || matches!(subject.flow.get(), Some(None)),
    }
}
