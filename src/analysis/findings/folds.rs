//! Findings folded for a reader. A template's kernels mostly share their mistakes.

use std::cmp::Reverse;

use super::{Code, Finding};
use crate::query::group;

/// The findings of one code in the kernels of one template, the worst first.
pub(crate) struct Fold<'a> {
    pub findings: Vec<&'a Finding>,
}

impl<'a> Fold<'a> {
    pub fn worst(&self) -> &'a Finding {
        self.findings[0]
    }

    pub fn template(&self) -> Option<&'a str> {
        self.worst().row.name().map(|name| name.template())
    }

    /// Counted once per processor.
    pub fn kernels(&self) -> usize {
        self.findings
            .iter()
            .map(|finding| finding.row.id())
            .collect::<foldhash::HashSet<_>>()
            .len()
    }

    pub fn processors(&self) -> Vec<&'a str> {
        crate::arch::in_natural_order(
            self.findings
                .iter()
                .filter_map(|finding| finding.row.object.processor_name()),
        )
    }
}

impl Code {
    /// Whether its findings are many and alike.
    pub fn folds(self) -> bool {
        self == Self::Spills || self.rule().is_some()
    }
}

fn weight(finding: &Finding) -> u32 {
    if finding.code == Code::Spills {
        finding.row.spilling().most()
    } else {
        finding.loop_depth()
    }
}

/// By severity and code; then the most spills or the deepest loops first. Other findings stay apart.
/// With a profile, what takes the most time comes first.
pub(crate) fn fold<'a>(findings: &'a [Finding], context: &crate::query::Context) -> Vec<Fold<'a>> {
    let time = |finding: &Finding| context.timing(&finding.row).map(|timing| timing.time_ns);
    let numbered: Vec<(usize, &Finding)> = findings.iter().enumerate().collect();
    let alike = group::group_by(&numbered, |&(place, finding)| {
        let apart = if finding.code.folds() { 0 } else { place + 1 };
        (
            finding.code,
            apart,
            finding.row.name().map(|name| name.template()),
        )
    });
    let mut folds = Vec::new();
    for numbered in alike {
        let mut findings: Vec<&Finding> =
            numbered.into_iter().map(|&(_, finding)| finding).collect();
        findings.sort_by_cached_key(|finding| Reverse((time(finding), weight(finding))));
        folds.push(Fold { findings });
    }
    folds.sort_by_cached_key(|fold| {
        let worst = fold.worst();
        (
            Reverse(time(worst)),
            worst.severity,
            worst
                .code
                .folds()
                .then(|| (worst.code, Reverse((weight(worst), fold.findings.len())))),
        )
    });
    folds
}
