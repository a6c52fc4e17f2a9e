//! Will a package work on a machine, and if not, why?

mod cpu_builds;
pub(crate) mod data;
mod judge;
mod library;
mod package;
mod problem;
mod remedies;
mod sample;
mod stack;
mod stock;
pub(crate) mod summary;
mod words;

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use strum::VariantArray;

use super::runs_on::Verdict;
use crate::arch::Vendor;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::format::container::Format;
use crate::format::metallib::System;
use crate::inventory::{self, File, FileInfo, Object, Role};
use crate::load::Wanted;
use crate::machine::Machine;
use crate::name::Name;
use crate::query::Query;

pub(crate) use problem::{Cause, Problem};
pub(crate) use stack::Stack;
pub(crate) use stock::Supply;

/// How much of a large library is unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// Enough to count and name its kernels.
    Kernels,
    /// A sample, where that and the headers agree that there is nothing to tell. It takes no filter.
    Verdicts,
}

/// How some files fare on one GPU.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    pub gpu: Gpu,
    /// Those that keep it from working come first. A sound package has none.
    pub problems: Vec<Problem>,
    /// The oldest with which the verdict holds, or with which a package runs that fails for its driver.
    pub needs_driver: Driver,
    /// The oldest ROCm that loads its code, where that is newer than the oldest that we know of.
    pub needs_rocm: Option<crate::arch::nvidia::driver::Version>,
    pub loaded: Loaded,
    pub build: Build,
    /// An add-on whose kernels a framework does without on this GPU, so that it fails no gate.
    pub is_excused: bool,
    /// Then `loaded` counts the sample alone.
    pub is_by_sample: bool,
}

/// How a package would be built again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Build {
    /// It has no library to tell by.
    #[default]
    Unknown,
    /// As an extension of PyTorch.
    Torch,
    Other,
    /// Its source is not published.
    Closed,
}

/// What a GPU gets of a package, and what it goes without.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loaded {
    pub supplies: Vec<Supply>,
    /// Distinct names.
    pub kernels: usize,
    /// The kernels that only other GPUs get, the general ones first.
    pub missing: Vec<Name>,
    pub missing_general: usize,
    /// The oldest macOS on which any of its Metal libraries loads.
    pub system: Option<System>,
}

impl Loaded {
    /// Whether it goes without more than sound libraries do, which leave a few general kernels out for each GPU.
    pub fn lacks_much(&self) -> bool {
        const TELLING_FROM_ONE_IN: usize = 10;
        self.missing_general * TELLING_FROM_ONE_IN > self.kernels
    }
}

impl Diagnosis {
    /// For a package of which nothing is even offered to the GPU.
    fn hopeless(gpu: &Gpu, problem: Problem) -> Self {
        Self {
            problems: vec![problem],
            ..Self::blank(gpu)
        }
    }

    fn blank(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            problems: Vec::new(),
            needs_driver: Driver::Any,
            needs_rocm: None,
            loaded: Loaded::default(),
            build: Build::Unknown,
            is_excused: false,
            is_by_sample: false,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        self.problems
            .iter()
            .find(|problem| problem.is_fatal())?
            .cause()
    }

    /// Never partial.
    pub fn verdict(&self) -> Verdict {
        if self.cause().is_some() {
            Verdict::None
        } else if self
            .problems
            .iter()
            .any(|problem| matches!(problem, Problem::Uncompiled | Problem::CompilesItself))
        {
            Verdict::Jit
        } else {
            Verdict::Native
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PackageReport {
    pub label: String,
    /// Any of its files, for its name and version.
    pub file: Arc<FileInfo>,
    /// For each GPU of the machine; `None` where the package has nothing that concerns it.
    pub diagnoses: Vec<Option<Diagnosis>>,
}

impl PackageReport {
    pub fn worst(&self) -> Option<Verdict> {
        self.diagnoses
            .iter()
            .flatten()
            .map(Diagnosis::verdict)
            .max()
    }

    pub fn is_by_sample(&self) -> bool {
        let mut diagnoses = self.diagnoses.iter().flatten();
        diagnoses.any(|diagnosis| diagnosis.is_by_sample)
    }

    pub fn fails(&self) -> bool {
        self.diagnoses
            .iter()
            .flatten()
            .any(|diagnosis| diagnosis.cause().is_some() && !diagnosis.is_excused)
    }
}

/// A report for each package that a GPU of the machine is concerned with, by its GPU code alone.
pub(crate) fn doctor<'a>(
    files: impl IntoIterator<Item = &'a Arc<File>>,
    machine: &Machine,
    query: Query,
) -> Vec<PackageReport> {
    examine(files, &Stack::default(), machine, query, Coverage::Kernels)
}

/// The same for the whole stack.
pub(crate) fn examine<'a>(
    files: impl IntoIterator<Item = &'a Arc<File>>,
    stack: &Stack,
    machine: &Machine,
    query: Query,
    coverage: Coverage,
) -> Vec<PackageReport> {
    let files = files.into_iter().filter(|file| is_asked_about(file, query));
    let owners = inventory::owners(files);
    let reports = owners.par_iter().map(|owner| PackageReport {
        label: owner.label.clone(),
        file: owner.first_file.clone(),
        diagnoses: stack.diagnose(&owner.files, machine, query, coverage),
    });
    let mut reports: Vec<PackageReport> =
        reports.filter(|report| report.worst().is_some()).collect();
    let asked: Vec<String> = reports
        .iter()
        .map(|report| report.file.owner().to_owned())
        .collect();
    stack.complete(&mut reports, machine, |file| {
        !query.filter.names_places() || asked.iter().any(|name| name == file.owner())
    });
    excuse_add_ons(&mut reports, machine.gpus.len());
    reports
}

fn excuse_add_ons(reports: &mut [PackageReport], gpus: usize) {
    const ADD_ONS: [&str; 7] = [
        // Its own kernels are for the newest GPUs. On others it uses PyTorch's.
        "torchao",
        "cusparselt",
        "nvshmem",
        "cutensor",
        "cudss",
        "cufile",
        "nccl-extensions",
    ];
    let is_add_on = |report: &PackageReport| {
        report.file.package.is_some()
            && ADD_ONS
                .iter()
                .any(|name| report.file.owner().contains(name))
    };
    for gpu in 0..gpus {
        let mut others = reports
            .iter()
            .filter(|report| !is_add_on(report))
            .filter_map(|report| report.diagnoses[gpu].as_ref());
        if others.any(|diagnosis| diagnosis.cause().is_none()) {
            for diagnosis in reports
                .iter_mut()
                .filter(|report| is_add_on(report))
                .filter_map(|report| report.diagnoses[gpu].as_mut())
            {
                diagnosis.is_excused = diagnosis.cause() == Some(Cause::Processor);
            }
        }
    }
}

fn is_asked_about(file: &File, query: Query) -> bool {
    if !query.filter.names_places() {
        return !file.containers.is_empty();
    }
    let of_file = query.in_file(file);
    file.objects().any(|object| of_file.ships(object))
}

/// Takes `files` for one package, and answers for each GPU of the machine.
pub(crate) fn diagnose(
    files: &[&Arc<File>],
    machine: &Machine,
    query: Query,
) -> Vec<Option<Diagnosis>> {
    let mut stocks = HashMap::default();
    for vendor in machine.gpus.iter().filter_map(|gpu| gpu.target.vendor()) {
        stocks
            .entry(vendor)
            .or_insert_with(|| package::Stock::of(files, vendor, query, None));
    }
    let diagnoses = machine.gpus.par_iter().map(|gpu| {
        let vendor = gpu.target.vendor()?;
        match &stocks[&vendor] {
            Some(stock) => Some(Diagnosis {
                build: build_of(files),
                ..judge::judge(stock, gpu, machine)
            }),
            None => Some(Diagnosis::hopeless(gpu, why_no_stock(files, vendor)?)),
        }
    });
    diagnoses.collect()
}

/// Like [`diagnose`], from samples of the large libraries. `None` unless they show a sound package, as its headers do.
fn diagnose_by_sample(files: &[&Arc<File>], machine: &Machine) -> Option<Vec<Option<Diagnosis>>> {
    let mut diagnoses = Vec::new();
    for gpu in &machine.gpus {
        let vendor = gpu.target.vendor()?;
        let stock = package::Stock::of(files, vendor, Query::everything(), Some(&gpu.target))?;
        let by_headers = stock.by_headers();
        let diagnosis = Diagnosis {
            build: build_of(files),
            is_by_sample: !by_headers.is_empty(),
            ..judge::judge(&stock, gpu, machine)
        };
        let agrees = by_headers.iter().all(|&each| each == diagnosis.verdict());
        let mut problems = diagnosis.problems.iter();
        let is_sound = problems.all(|each| each.is_usual() || each.remedy(&diagnosis).is_none());
        if diagnosis.is_by_sample && (!agrees || !is_sound || diagnosis.loaded.lacks_much()) {
            return None;
        }
        diagnoses.push(Some(diagnosis));
    }
    Some(diagnoses)
}

fn build_of(files: &[&Arc<File>]) -> Build {
    let mut hosts = files
        .iter()
        .filter_map(|file| file.host.as_ref())
        .filter(|host| host.is_linked)
        .peekable();
    if files.iter().all(|file| file.is_nvidias_own()) {
        Build::Closed
    } else if hosts.peek().is_none() {
        Build::Unknown
    } else if hosts
        .flat_map(|host| &host.needed)
        .any(|name| name.contains("torch") || name.contains("c10"))
    {
        Build::Torch
    } else {
        Build::Other
    }
}

/// `None` for a package that has no kernels for any GPU.
fn why_no_stock(files: &[&Arc<File>], vendor: Vendor) -> Option<Problem> {
    let mut others = Vec::new();
    for &other in Vendor::VARIANTS {
        if other != vendor && stock::has_loadable_kernels(files, other) {
            others.push(other);
        }
    }
    if !others.is_empty() {
        return Some(Problem::OtherVendor(others));
    }
    let mut containers = files.iter().flat_map(|file| &file.containers);
    if !containers.any(|container| container.is_emptied() && container.role == Role::Loadable) {
        return None;
    }
    Some(if vendor == Vendor::Nvidia {
        Problem::Emptied
    } else {
        Problem::OtherVendor(vec![Vendor::Nvidia])
    })
}

/// The objects that are best read while their file is open: what would be unpacked twice if it were read later, and
/// the rows that report damage.
pub(crate) fn worth_reading_at_once(machine: &Machine) -> Wanted {
    let vendors: Vec<Option<Vendor>> = machine.gpus.iter().map(|gpu| gpu.target.vendor()).collect();
    Arc::new(move |object: &Object| {
        let is_at_hand =
            object.declared.is_none() || object.container.format == Some(Format::CompressedBundle);
        let is_asked_about =
            object.role() == Role::Loadable && vendors.contains(&object.loading_vendor());
        object.fault.is_some() || (is_at_hand && is_asked_about)
    })
}
