//! The diagnoses folded for a reader: those that come to the same are told once.

use std::cmp::Reverse;

use super::{Diagnosis, PackageReport, Problem};
use crate::analysis::allow::Places;
use crate::query::group;

/// One package on one GPU.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub report: &'a PackageReport,
    pub diagnosis: &'a Diagnosis,
}

pub(crate) fn cases<'a>(reports: impl IntoIterator<Item = &'a PackageReport>) -> Vec<Case<'a>> {
    let mut cases = Vec::new();
    for report in reports {
        for diagnosis in report.diagnoses.iter().flatten() {
            cases.push(Case { report, diagnosis });
        }
    }
    cases
}

/// One problem, with all who have it.
pub(crate) struct SharedProblem<'a> {
    pub cases: Vec<Case<'a>>,
    pub reason: String,
    pub remedy: String,
    /// It would fail the gate, but is excused.
    pub is_allowed: bool,
}

/// The same kernels that a package goes without on some GPUs.
pub(crate) struct SharedLack<'a> {
    pub cases: Vec<Case<'a>>,
    pub lack: String,
}

pub(crate) struct Summary<'a> {
    /// In each list, the worst come first.
    pub reports: Vec<&'a PackageReport>,
    pub problems: Vec<SharedProblem<'a>>,
    pub lacks: Vec<SharedLack<'a>>,
}

impl<'a> Summary<'a> {
    pub fn of(reports: &'a [PackageReport], allowed: &Places) -> Self {
        let mut reports: Vec<&PackageReport> = reports.iter().collect();
        reports.sort_by_key(|report| Reverse((report.worst(), !came_along(report))));
        let cases = cases(reports.iter().copied());
        Self {
            problems: shared_problems(&cases, allowed),
            lacks: shared_lacks(&cases),
            reports,
        }
    }
}

/// A guess, for the order alone: the runtimes that a framework brings have names of several words.
fn came_along(report: &PackageReport) -> bool {
    report.file.package.is_some() && report.file.owner().contains('-')
}

fn shared_problems<'a>(cases: &[Case<'a>], allowed: &Places) -> Vec<SharedProblem<'a>> {
    let mut problems: Vec<SharedProblem> = Vec::new();
    for &case in cases {
        let Some(remedy) = case.diagnosis.remedy() else {
            continue;
        };
        let reason = case.diagnosis.reason();
        let fails = case.diagnosis.cause().is_some();
        let is_allowed = fails && allowed.contain_owner_of(&case.report.file);
        // What is compiled differs from package to package, and what to do about it does not.
        let same = problems.iter_mut().find(|other| {
            other.remedy == remedy
                && other.is_allowed == is_allowed
                && (!fails || other.reason == reason)
        });
        match same {
            Some(same) => {
                if same.reason != reason {
                    same.reason = Problem::Uncompiled.reason(&case.diagnosis.gpu);
                }
                same.cases.push(case);
            }
            None => problems.push(SharedProblem {
                cases: vec![case],
                reason,
                remedy,
                is_allowed,
            }),
        }
    }
    problems.sort_by_key(|problem| {
        let cause = problem.cases[0].diagnosis.cause();
        (cause.is_none(), problem.is_allowed, cause)
    });
    problems
}

fn shared_lacks<'a>(cases: &[Case<'a>]) -> Vec<SharedLack<'a>> {
    let mut lacks = Vec::new();
    for alike in group::group_by(cases, |case| (&case.report.label, case.diagnosis.lack())) {
        if let Some(lack) = alike[0].diagnosis.lack() {
            lacks.push(SharedLack {
                cases: alike.into_iter().copied().collect(),
                lack,
            });
        }
    }
    lacks.sort_by_key(|lack| {
        let Case { report, diagnosis } = lack.cases[0];
        (came_along(report), diagnosis.loaded.missing_general == 0)
    });
    lacks
}
