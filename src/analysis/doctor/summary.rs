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
    pub problem: &'a Problem,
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
    /// What sound packages have too is left out, unless the reader wants `everything`.
    pub fn of(reports: &'a [PackageReport], allowed: &Places, everything: bool) -> Self {
        let mut reports: Vec<&PackageReport> = reports.iter().collect();
        reports.sort_by_key(|report| {
            Reverse((
                report.worst() == Some(super::Verdict::None),
                !came_along(report),
                report.worst(),
            ))
        });
        let cases = cases(reports.iter().copied());
        Self {
            problems: shared_problems(&cases, allowed, everything),
            lacks: shared_lacks(&cases, everything),
            reports,
        }
    }
}

/// A guess, for the order alone: the runtimes that a framework brings have names of several words.
fn came_along(report: &PackageReport) -> bool {
    report.file.package.is_some() && report.file.owner().contains('-')
}

fn shared_problems<'a>(
    cases: &[Case<'a>],
    allowed: &Places,
    everything: bool,
) -> Vec<SharedProblem<'a>> {
    let mut shared: Vec<SharedProblem> = Vec::new();
    for &case in cases {
        let diagnosis = case.diagnosis;
        let fails = diagnosis.cause().is_some();
        for problem in &diagnosis.problems {
            let is_telling = if fails {
                problem.is_fatal()
            } else {
                !problem.is_usual()
            };
            if !everything && !is_telling {
                continue;
            }
            let Some(remedy) = problem.remedy(diagnosis) else {
                continue;
            };
            let is_uncompiled = matches!(problem, Problem::Uncompiled);
            let reason = if is_uncompiled {
                diagnosis.reason()
            } else {
                problem.reason(&diagnosis.gpu)
            };
            let is_allowed = problem.is_fatal()
                && (diagnosis.is_excused || allowed.contain_owner_of(&case.report.file));
            // One broken library has many victims, and each may miss another of its symbols.
            let is_one_cause = is_uncompiled || matches!(problem, Problem::Link(_));
            let same = shared.iter_mut().find(|other| {
                let is_alike = other.is_allowed == is_allowed
                    && other.problem.is_fatal() == problem.is_fatal();
                is_alike && other.remedy == remedy && (is_one_cause || other.reason == reason)
            });
            match same {
                Some(same) => {
                    if is_uncompiled && same.reason != reason {
                        same.reason = problem.reason(&diagnosis.gpu);
                    }
                    same.cases.push(case);
                }
                None => shared.push(SharedProblem {
                    cases: vec![case],
                    reason,
                    remedy,
                    problem,
                    is_allowed,
                }),
            }
        }
    }
    shared.sort_by_key(|each| {
        (
            !each.problem.is_fatal(),
            each.is_allowed,
            each.problem.cause(),
        )
    });
    shared
}

fn shared_lacks<'a>(cases: &[Case<'a>], everything: bool) -> Vec<SharedLack<'a>> {
    let cases = cases
        .iter()
        .filter(|case| everything || case.diagnosis.loaded.lacks_much());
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
