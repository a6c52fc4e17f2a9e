//! The whole stack: to each package's GPU code are added its linking, its build and the driver that it would get.

use foldhash::HashSet;

use super::cpu_builds::{self, CpuBuild};
use super::{Coverage, Diagnosis, PackageReport, Problem};
use crate::analysis::linking::{self, Linking};
use crate::analysis::runs_on::Verdict;
use crate::arch::Vendor;
use crate::arch::gpu::Gpu;
use crate::inventory::installation::Medium;
use crate::inventory::{File, FileInfo, Inventory};
use crate::machine::{Installed, Machine};
use crate::query::Query;
use crate::text;
use std::sync::Arc;

/// What is true of the inputs on any machine.
#[derive(Debug, Default)]
pub(crate) struct Stack {
    linking: Linking,
    cpu_builds: Vec<CpuBuild>,
    /// How many CUDA and HIP source files each package has.
    sources: foldhash::HashMap<crate::inventory::PackageId, usize>,
    /// By the number of the input that has it.
    forward_compatible: Vec<(Option<u32>, Installed)>,
    /// The inputs whose libraries' linking could not be looked at.
    unlinked: Vec<String>,
    has_other_system: bool,
}

impl Stack {
    pub fn of(inventory: &Inventory) -> Self {
        let mut stack = Self {
            linking: linking::check(inventory),
            ..Self::default()
        };
        for installation in &inventory.installations {
            stack.cpu_builds.extend(cpu_builds::all_in(installation));
            stack.sources.extend(
                installation
                    .distributions
                    .iter()
                    .map(|each| (each.package.id, each.gpu_sources)),
            );
            if let Some(driver) = linking::forward_compatible_driver(installation) {
                stack
                    .forward_compatible
                    .push((installation.info.input(), driver));
            }
        }
        let mut seen = HashSet::default();
        for file in inventory
            .files_with_code()
            .filter(|file| file.host.is_some())
        {
            let is_checked = file
                .input()
                .is_some_and(|input| stack.linking.inputs.contains(&input));
            if !is_checked && seen.insert(file.input()) {
                stack
                    .unlinked
                    .push(text::base_name(&file.label[..file.relative_at]).to_owned());
                let name = file.base_name().to_lowercase();
                stack.has_other_system |= [".dll", ".pyd", ".dylib"]
                    .iter()
                    .any(|end| name.ends_with(end));
            }
        }
        stack.has_other_system |= !cfg!(target_os = "linux")
            && inventory
                .installations
                .iter()
                .any(|each| each.medium == Medium::Folder);
        stack
    }

    pub fn linked_libraries(&self) -> usize {
        self.linking.libraries
    }

    pub fn is_cpu_build(&self, file: &FileInfo) -> bool {
        self.cpu_builds
            .iter()
            .any(|build| is_same_package(&build.file, file))
    }

    pub fn forward_compatible(&self) -> Option<&Installed> {
        self.forward_compatible.first().map(|(_, driver)| driver)
    }

    /// What could not be looked at, in words that follow "not checked:".
    pub fn unchecked(&self, machine: &Machine) -> Vec<String> {
        let mut unchecked = Vec::new();
        if self.has_other_system {
            unchecked.push("linking, which is checked for Linux alone".to_owned());
        } else if !self.unlinked.is_empty() {
            unchecked.push(format!(
                "linking, since {} is no whole environment",
                text::some_of(&self.unlinked, 1)
            ));
        }
        for what in &self.linking.unchecked {
            if !unchecked.contains(what) {
                unchecked.push(what.clone());
            }
        }
        let has = |vendor| {
            machine
                .gpus
                .iter()
                .any(|gpu| gpu.target.vendor() == Some(vendor))
        };
        if has(Vendor::Nvidia) && machine.driver.is_none() {
            unchecked.push("the driver (--driver)".to_owned());
        }
        if has(Vendor::Amd) && machine.rocm.is_none() {
            unchecked.push("ROCm's version (--rocm)".to_owned());
        }
        unchecked.extend(machine.left_out.iter().cloned());
        unchecked.push("what is compiled or loaded at run time".to_owned());
        unchecked
    }

    /// Adds the problems of packages, and reports for those that have none yet. `is_asked_about` takes a package's file.
    pub fn complete(
        &self,
        reports: &mut Vec<PackageReport>,
        machine: &Machine,
        is_asked_about: impl Fn(&FileInfo) -> bool,
    ) {
        for build in self
            .cpu_builds
            .iter()
            .filter(|build| is_asked_about(&build.file))
        {
            for (index, gpu) in machine.gpus.iter().enumerate() {
                let mut diagnoses = reports
                    .iter()
                    .filter_map(|report| report.diagnoses[index].as_ref());
                let gpu_has_work = diagnoses.any(|diagnosis| diagnosis.verdict() != Verdict::None);
                // On a Mac those builds use Metal.
                if gpu.target.vendor() != Some(Vendor::Apple)
                    && (build.always_matters() || !gpu_has_work)
                {
                    let diagnosis = &mut report_of(reports, &build.file, machine).diagnoses[index];
                    *diagnosis = Some(Diagnosis::hopeless(gpu, Problem::CpuBuild(build.clone())));
                }
            }
        }
        for package in self
            .linking
            .packages
            .iter()
            .filter(|package| is_asked_about(&package.file))
        {
            for (index, gpu) in machine.gpus.iter().enumerate() {
                let mut problems = package.problems.clone();
                problems.retain(|problem| {
                    problem.vendor.is_none() || problem.vendor == gpu.target.vendor()
                });
                let has_report = reports.iter().any(|report| {
                    is_same_package(&report.file, &package.file)
                        && report.diagnoses[index].is_some()
                });
                if has_report || problems.iter().any(|problem| problem.is_fatal) {
                    let diagnosis =
                        &mut report_of(reports, &package.file, machine).diagnoses[index];
                    add(
                        diagnosis,
                        gpu,
                        problems
                            .into_iter()
                            .map(|problem| Problem::Link(Box::new(problem))),
                    );
                }
            }
        }
    }

    /// One package's GPU code, as its programs find the machine, and without the builds that cannot be loaded.
    pub fn diagnose(
        &self,
        files: &[&Arc<File>],
        machine: &Machine,
        query: Query,
        coverage: Coverage,
    ) -> Vec<Option<Diagnosis>> {
        let mut usable = files.to_vec();
        usable.retain(|file| !self.linking.spare_builds.contains(&file.label));
        let input = files.first().and_then(|file| file.input());
        let own = self
            .forward_compatible
            .iter()
            .find(|(other, _)| *other == input);
        let machine = Machine {
            forward_compatible: own.map(|(_, driver)| driver.clone()),
            ..machine.clone()
        };
        let by_sample = match coverage {
            Coverage::Verdicts => super::diagnose_by_sample(&usable, &machine),
            Coverage::Kernels => None,
        };
        let mut diagnoses = by_sample.unwrap_or_else(|| super::diagnose(&usable, &machine, query));

        let sources = files
            .first()
            .and_then(|file| self.sources.get(&file.package.as_ref()?.id));
        if sources.is_some_and(|&sources| sources > files.len())
            && files.iter().all(|file| file.host.is_none())
        {
            for diagnosis in diagnoses
                .iter_mut()
                .flatten()
                .filter(|diagnosis| diagnosis.cause() == Some(super::Cause::Processor))
            {
                *diagnosis = Diagnosis::hopeless(&diagnosis.gpu, Problem::CompilesItself);
            }
        }
        diagnoses
    }
}

fn is_same_package(a: &FileInfo, b: &FileInfo) -> bool {
    matches!((&a.package, &b.package), (Some(a), Some(b)) if a.id == b.id)
}

fn report_of<'a>(
    reports: &'a mut Vec<PackageReport>,
    file: &Arc<FileInfo>,
    machine: &Machine,
) -> &'a mut PackageReport {
    let place = reports
        .iter()
        .position(|report| is_same_package(&report.file, file))
        .unwrap_or(reports.len());
    if place == reports.len() {
        reports.push(PackageReport {
            label: file.owner_label(),
            file: file.clone(),
            diagnoses: vec![None; machine.gpus.len()],
        });
    }
    &mut reports[place]
}

fn add(diagnosis: &mut Option<Diagnosis>, gpu: &Gpu, problems: impl Iterator<Item = Problem>) {
    let diagnosis = diagnosis.get_or_insert_with(|| Diagnosis::blank(gpu));
    diagnosis.problems.extend(problems);
    diagnosis.problems.sort_by_key(Problem::rank);
}
