//! The verdicts folded for a reader: files that fare alike, and GPUs that do, are told once.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{FileVerdict, GpuVerdicts, Verdict, each_file};
use crate::arch::nvidia::driver::Driver;
use crate::inventory::{self, FileId, Inventory};
use crate::query::group;
use crate::text;

pub(crate) struct PackageSummary {
    pub label: String,
    pub groups: Vec<GpuGroup>,
}

/// The GPUs on which a package fares alike.
pub(crate) struct GpuGroup {
    pub gpus: Vec<String>,
    pub verdict: Verdict,
    pub summary: String,
    /// Files that fare alike share a line, and the worst come first.
    pub details: Vec<String>,
}

/// The worst first.
pub(crate) fn packages(verdicts: &[GpuVerdicts], inventory: &Inventory) -> Vec<PackageSummary> {
    let owners = inventory::owners(
        inventory
            .files
            .iter()
            .filter(|file| !file.containers.is_empty()),
    );
    let mut labels: HashMap<FileId, &String> = HashMap::default();
    for owner in &owners {
        labels.extend(owner.files.iter().map(|file| (file.id, &owner.label)));
    }
    let mut packages = Vec::new();
    for of_package in group::group_by(each_file(verdicts), |judged| labels[&judged.file.id]) {
        let mut groups: Vec<GpuGroup> = Vec::new();
        for of_gpu in of_package.chunk_by(|a, b| a.gpu == b.gpu) {
            let group = GpuGroup::of(of_gpu);
            match groups
                .iter_mut()
                .find(|other| other.summary == group.summary && other.details == group.details)
            {
                Some(other) => other.gpus.extend(group.gpus),
                None => groups.push(group),
            }
        }
        packages.push(PackageSummary {
            label: labels[&of_package[0].file.id].clone(),
            groups,
        });
    }
    packages.sort_by_key(|package| Reverse(package.groups.iter().map(|group| group.verdict).max()));
    packages
}

impl GpuGroup {
    /// From the files of one package on one GPU.
    fn of(files: &[&FileVerdict]) -> Self {
        let mut alike = group::group_by(files.iter().copied(), |judged| {
            (judged.verdict, judged.commonest_reason())
        });
        alike.sort_by_key(|files| {
            let kernels: usize = files.iter().map(|judged| judged.kernels).sum();
            Reverse((files[0].verdict, kernels))
        });
        let mut summary;
        let details;
        if let [only] = files
            && only.file.relative().is_empty()
        {
            summary = only.commonest_reason();
            details = Vec::from_iter(only.lost_kernels());
        } else {
            summary = counts(&alike);
            details = alike.iter().map(|files| detail(files)).collect();
        }
        let driver = files
            .iter()
            .map(|judged| judged.needs_driver())
            .max()
            .unwrap_or_default();
        if driver != Driver::Any {
            summary += &format!("; needs {driver}");
        }
        let loaded = files
            .iter()
            .flat_map(|judged| &judged.containers)
            .filter_map(|judged| judged.outcome.object());
        if let Some(rocm) = loaded.filter_map(|object| object.needs_rocm()).max() {
            summary += &format!("; needs ROCm {rocm}");
        }
        Self {
            gpus: vec![files[0].gpu.label()],
            verdict: alike[0][0].verdict,
            summary,
            details,
        }
    }
}

/// "2 files partial, 7 files native".
fn counts(alike: &[Vec<&FileVerdict>]) -> String {
    let mut counts = Vec::new();
    for same in alike.chunk_by(|a, b| a[0].verdict == b[0].verdict) {
        let files = text::count(same.iter().map(Vec::len).sum(), "file");
        counts.push(format!("{files} {}", same[0][0].verdict.name()));
    }
    counts.join(", ")
}

fn detail(files: &[&FileVerdict]) -> String {
    let names: Vec<_> = files
        .iter()
        .map(|judged| text::shorten(judged.file.base_name(), 40))
        .collect();
    let mut detail = format!(
        "{}: {}",
        text::some_of(&names, 1),
        files[0].commonest_reason()
    );
    if let [only] = files
        && let Some(lost) = only.lost_kernels()
    {
        detail += &format!("; {lost}");
    }
    detail
}
