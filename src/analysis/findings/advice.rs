//! The advice of `isa::advice` as findings: what was proved, and what to do.

use super::{Code, Finding, Severity, Site};
use crate::analysis::explain::Origin;
use crate::arch::Vendor;
use crate::inventory::{Inventory, Row};
use crate::isa::Depth;
use crate::isa::advice::{Advice, Rule};
use crate::query::Query;
use crate::text;

impl Code {
    /// The rule that it stands for, if it comes from the instructions.
    pub fn rule(self) -> Option<Rule> {
        <Rule as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|rule| rule.name() == self.name())
    }

    fn of(rule: Rule) -> Self {
        match rule {
            Rule::SerialWgmma => Self::SerialWgmma,
            Rule::LocalArray => Self::LocalArray,
            Rule::CasLoop => Self::CasLoop,
            Rule::Waterfall => Self::Waterfall,
            Rule::BankConflict => Self::BankConflict,
            Rule::StrayDouble => Self::StrayDouble,
            Rule::GenericShared => Self::GenericShared,
            Rule::SerialLoads => Self::SerialLoads,
            Rule::NarrowLoads => Self::NarrowLoads,
            Rule::LoopDivision => Self::LoopDivision,
        }
    }
}

/// What a rule's findings have in common.
pub(crate) fn gist(rule: Rule) -> &'static str {
    match rule {
        Rule::SerialWgmma => "each wgmma is waited for before the next begins",
        Rule::LocalArray => "a loop indexes an array on the stack, which lies in global memory",
        Rule::CasLoop => "a compare-and-swap loop only adds a float",
        Rule::Waterfall => {
            "a buffer's descriptor or offset is not known to be uniform, so the access is looped over its values"
        }
        Rule::BankConflict => "the lanes reach for different words in one bank of shared memory",
        Rule::StrayDouble => "a double literal takes floats through double arithmetic",
        Rule::GenericShared => "shared memory is reached through a generic address",
        Rule::SerialLoads => "each load waits for the store of the one before it",
        Rule::NarrowLoads => "each thread reads its own run of bytes in small pieces",
        Rule::LoopDivision => "a loop divides by a number that does not change in it",
    }
}

pub(crate) fn remedy(rule: Rule, vendor: Option<Vendor>) -> &'static str {
    match rule {
        Rule::SerialWgmma => {
            "Unless the source waits so, read ptxas's notice: remove calls (one printf is enough), divergent branches round \
             wgmma, and reads of accumulators before the wait"
        }
        Rule::LocalArray => {
            "Unroll the loop that indexes it, select in place of indexing, or move it to shared memory"
        }
        Rule::CasLoop if vendor == Some(Vendor::Amd) => {
            "Use atomicAdd, with -munsafe-fp-atomics if the memory is not fine-grained"
        }
        Rule::CasLoop => "Use atomicAdd",
        Rule::Waterfall => "If it is uniform, pass it through __builtin_amdgcn_readfirstlane",
        Rule::BankConflict => "Pad each row by one word, or swizzle",
        Rule::StrayDouble => "Write the literal with an f, as in 0.5f",
        Rule::GenericShared => {
            "Do not turn the pointer into an integer and back: add an offset to it, or declare its alignment"
        }
        Rule::SerialLoads => {
            "If the arrays do not overlap, declare them __restrict__, or load all and then store all"
        }
        Rule::NarrowLoads => "If the pointer is aligned, load an alignas(16) type by value",
        Rule::LoopDivision => "Use a mask, a constant, or a multiplier that the host works out",
    }
}

/// The gist, with what the rule counted.
pub(crate) fn proof(advice: &Advice) -> String {
    let count = |noun| text::count(advice.count as usize, noun);
    let figure = match advice.rule {
        Rule::SerialWgmma | Rule::LocalArray | Rule::GenericShared => count("instruction"),
        Rule::BankConflict => format!("{}, where blocks are at least 32 wide", count("word")),
        Rule::StrayDouble => count("operation"),
        Rule::SerialLoads => count("round trip"),
        Rule::NarrowLoads => count("load"),
        Rule::CasLoop | Rule::Waterfall | Rule::LoopDivision => {
            return gist(advice.rule).to_owned();
        }
    };
    format!("{} ({figure})", gist(advice.rule))
}

/// One for each rule and line of the user's own.
pub(crate) fn findings(row: &Row, all: &[Advice]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    let mut seen = std::collections::BTreeSet::new();
    for advice in all {
        let origin = Origin::of(&advice.frames);
        if !seen.insert((
            advice.rule,
            origin.as_ref().map(|origin| origin.line.clone()),
        )) {
            continue;
        }
        let site = Site {
            offset: advice.offset,
            loop_depth: advice.loop_depth,
            origin,
        };
        let message = format!(
            "{}, {site}. {}",
            proof(advice),
            remedy(advice.rule, row.object.kind.vendor())
        );
        let severity = if advice.rule == Rule::LoopDivision {
            Severity::Note
        } else {
            Severity::Warning
        };
        findings.push(Finding {
            site: Some(site),
            ..Finding::new(Code::of(advice.rule), severity, row, message)
        });
    }
    findings
}

/// What the rules made of the selected kernels.
#[derive(Debug, Default)]
pub(crate) struct Reviewed {
    pub findings: Vec<Finding>,
    pub kernels: usize,
    /// Machine code of which not all could be looked at, and other code that has none.
    pub unjudged: Vec<Row>,
    /// The kernels of NVIDIA's own libraries.
    pub left_alone: usize,
}

pub(crate) fn check(inventory: &Inventory, query: Query) -> Reviewed {
    let mut reviewed = Reviewed::default();
    let rows = query.distinct_kernels(inventory);
    let compiled: foldhash::HashSet<_> = rows
        .iter()
        .filter(|row| row.object.kind.is_machine_code())
        .filter_map(Row::name)
        .collect();
    for row in &rows {
        if row.object.file().is_nvidias_own() {
            reviewed.left_alone += 1;
        } else if let Some(summary) = row.code(Depth::Advice) {
            reviewed.kernels += 1;
            reviewed
                .findings
                .extend(findings(row, &summary.review.advice));
            if summary.review.is_partial {
                reviewed.unjudged.push(row.clone());
            }
        } else if row.object.kind.is_machine_code()
            || row.name().is_some_and(|name| !compiled.contains(name))
        {
            reviewed.unjudged.push(row.clone());
        }
    }
    reviewed.findings.sort_by_key(|finding| {
        (
            finding.severity,
            std::cmp::Reverse(finding.loop_depth()),
            finding.code,
        )
    });
    reviewed
}
