//! Will a package work on a machine, and if not, why?
//!
//! Libraries hold kernels that are meant for some GPUs only, and packages hold alternative builds. So a package is judged
//! by its general kernels: those that it builds for most of its generations.

pub(crate) mod data;
mod stock;
mod words;

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use strum::VariantArray;

use super::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::arch::{self, Target, Vendor};
use crate::inventory::{self, File, Inventory, Role};
use crate::machine::Machine;
use crate::name::Name;
use stock::{Object, Stock, Supply};
pub(crate) use stock::{Selection, vendor_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Cause {
    Driver,
    Processor,
    Host,
    Vendor,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How some files fare on one GPU.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    /// Never partial.
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    pub reason: String,
    pub remedy: Option<String>,
    /// The oldest with which the verdict holds, or with which a package runs that fails for its driver.
    pub needs_driver: Driver,
    /// Distinct kernels that load.
    pub loaded: usize,
    /// The code that they come from, as in `sm_86` or `sm_80 PTX`.
    pub sources: Vec<String>,
    /// The kernels that only other GPUs get, the general ones first.
    pub missing: Vec<Name>,
    pub missing_general: usize,
}

impl Diagnosis {
    fn failing(cause: Cause, (reason, remedy): (String, String)) -> Self {
        Self {
            verdict: Verdict::None,
            cause: Some(cause),
            reason,
            remedy: Some(remedy),
            needs_driver: Driver::Any,
            loaded: 0,
            sources: Vec::new(),
            missing: Vec::new(),
            missing_general: 0,
        }
    }

    /// "lacks 12 of 340 kernels: gemm ×9 and 3 more".
    pub fn lack(&self) -> Option<String> {
        if self.verdict != Verdict::None && !self.missing.is_empty() {
            Some(words::lack(self))
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PackageReport {
    pub label: String,
    /// Any of its files, for its name and version.
    pub file: Arc<File>,
    /// For each GPU of the machine; `None` where the package has nothing that concerns it.
    pub diagnoses: Vec<Option<Diagnosis>>,
}

impl PackageReport {
    pub fn worst(&self) -> Option<Verdict> {
        self.diagnoses
            .iter()
            .flatten()
            .map(|diagnosis| diagnosis.verdict)
            .max()
    }
}

pub(crate) fn doctor(
    inventory: &Inventory,
    machine: &Machine,
    selection: Selection,
) -> Vec<PackageReport> {
    let owners = inventory::owners(inventory.files());
    let reports = owners.par_iter().map(|owner| PackageReport {
        label: owner.label.clone(),
        file: owner.first_file().clone(),
        diagnoses: diagnose(&owner.files, machine, selection),
    });
    let mut reports: Vec<_> = reports.filter(|report| report.worst().is_some()).collect();
    for container in inventory
        .emptied
        .iter()
        .filter(|container| container.role == Role::Loadable)
    {
        let file = container.file.clone();
        let label = container.file.owner_label();
        if reports
            .iter()
            .all(|report| report.file.owner_label() != label)
        {
            let emptied = |gpu: &Gpu| match gpu.target.vendor() {
                Some(Vendor::Nvidia) => Diagnosis::failing(Cause::Processor, words::emptied(gpu)),
                _ => Diagnosis::failing(Cause::Vendor, words::other_vendor(gpu, &[Vendor::Nvidia])),
            };
            reports.push(PackageReport {
                label,
                file,
                diagnoses: machine.gpus.iter().map(emptied).map(Some).collect(),
            });
        }
    }
    reports
}

/// Takes `files` for one package, and answers for each GPU of the machine.
pub(crate) fn diagnose(
    files: &[&[Object]],
    machine: &Machine,
    selection: Selection,
) -> Vec<Option<Diagnosis>> {
    let is_asked = |vendor: &Vendor| {
        machine
            .gpus
            .iter()
            .any(|gpu| gpu.target.vendor() == Some(*vendor))
    };
    let stocks = Vendor::VARIANTS.iter().copied().filter(is_asked);
    let stocks: HashMap<_, _> = stocks
        .filter_map(|vendor| Some((vendor, Stock::of(files, vendor, selection)?)))
        .collect();
    let diagnosis = |gpu: &Gpu| match stocks.get(&gpu.target.vendor()?) {
        Some(stock) => Some(judge(stock, gpu, machine)),
        None => {
            let others = Vendor::VARIANTS
                .iter()
                .copied()
                .filter(|&vendor| gpu.target.vendor() != Some(vendor));
            let others: Vec<_> = others
                .filter(|&vendor| stock::has_loadable_kernels(files, vendor, selection))
                .collect();
            (!others.is_empty())
                .then(|| Diagnosis::failing(Cause::Vendor, words::other_vendor(gpu, &others)))
        }
    };
    machine.gpus.par_iter().map(diagnosis).collect()
}

/// What loads with one driver.
struct Tally<'a> {
    /// Each kernel, and whether there is machine code for it.
    kernels: HashMap<&'a Name, bool>,
    /// How many of the kernels that decide do load.
    deciding: usize,
    verdict: Verdict,
}

impl<'a> Tally<'a> {
    fn of(stock: &Stock<'a>, gpu: &Target, supplies: &[Supply<'a>], driver: Driver) -> Self {
        let usable = supplies
            .iter()
            .filter(|supply| supply.object.needs_driver() <= driver);
        let mut kernels = HashMap::<&Name, bool>::default();
        for supply in usable.clone() {
            for name in &supply.names {
                *kernels.entry(name).or_default() |= supply.is_native;
            }
        }
        let deciding = kernels
            .iter()
            .filter(|(name, _)| stock.general.is_empty() || stock.general.contains(*name));
        let count = deciding.clone().count();
        let compiled = deciding.filter(|(_, is_native)| !**is_native).count();
        // A library that is tuned for this very processor has kernels of its own in place of the general ones.
        let position = |target: &Target| target.processor().map(arch::Processor::position);
        let is_tuned = usable.clone().any(|supply| {
            supply.is_native && supply.object.target().map(position) == Some(position(gpu))
        });
        let (credited, compiled) =
            if is_tuned && count * 5 >= stock.general.len() && count * 2 < stock.general.len() {
                (
                    kernels.len(),
                    kernels.values().filter(|is_native| !**is_native).count(),
                )
            } else {
                (count, compiled)
            };
        let verdict = if usable.clone().next().is_none() || credited * 2 < stock.general.len() {
            Verdict::None
        } else if kernels.is_empty() && usable.clone().any(|supply| supply.is_native) {
            Verdict::Native
        } else if compiled * 10 >= stock.general.len().max(credited) {
            Verdict::Jit
        } else {
            Verdict::Native
        };
        Self {
            kernels,
            deciding: count,
            verdict,
        }
    }
}

fn oldest_driver(
    stock: &Stock,
    gpu: &Target,
    supplies: &[Supply],
    is_enough: impl Fn(Verdict) -> bool,
) -> Option<Driver> {
    let drivers: std::collections::BTreeSet<_> = supplies
        .iter()
        .map(|supply| supply.object.needs_driver())
        .collect();
    drivers
        .into_iter()
        .find(|&driver| is_enough(Tally::of(stock, gpu, supplies, driver).verdict))
}

fn judge(stock: &Stock, gpu: &Gpu, machine: &Machine) -> Diagnosis {
    let host = machine.host.or(gpu.host());
    if let Some((host, others)) = host.and_then(|host| Some((host, stock.other_hosts(host)?))) {
        return Diagnosis::failing(Cause::Host, words::other_host(host, &others));
    }
    let system = stock.oldest_macos();
    if let Some((needed, installed)) = system
        .zip(machine.macos)
        .filter(|(needed, installed)| needed.1 > *installed)
    {
        return Diagnosis::failing(Cause::Host, words::old_system(needed, installed));
    }
    let driver = machine
        .driver
        .as_ref()
        .map_or(Driver::Newer, |installed| installed.driver);
    let supplies = stock.loaded_by(&gpu.target, driver, host);
    let tally = Tally::of(stock, &gpu.target, &supplies, driver);
    let mut missing: Vec<_> = stock
        .names
        .iter()
        .filter(|name| !tally.kernels.contains_key(*name))
        .collect();
    missing.sort_by_key(|name| !stock.general.contains(*name));
    let sources = sources(&supplies);

    let diagnosis = if tally.verdict == Verdict::None {
        failure(stock, gpu, machine, &tally)
    } else {
        let needs_driver = oldest_driver(stock, &gpu.target, &supplies, |verdict| {
            verdict == tally.verdict
        })
        .unwrap_or_default();
        let (mut reason, remedy) = words::runs(gpu, &tally, &sources, needs_driver);
        reason.extend(system.map(|system| format!(", on {system} or later")));
        let in_doubles = supplies
            .iter()
            .filter(|supply| supply.object.needs_missing_doubles(&gpu.target));
        if let count @ 1.. = in_doubles.map(|supply| supply.names.len()).sum() {
            reason += &format!(
                "; {} of them are in modules with Float64, which fail to compile there",
                crate::text::grouped(count as u64)
            );
        }
        Diagnosis {
            verdict: tally.verdict,
            cause: None,
            reason,
            remedy,
            needs_driver,
            ..Diagnosis::failing(Cause::Host, Default::default())
        }
    };
    Diagnosis {
        loaded: tally.kernels.len(),
        missing_general: missing.partition_point(|name| stock.general.contains(*name)),
        missing: missing.into_iter().map(|&name| name.clone()).collect(),
        sources,
        ..diagnosis
    }
}

fn failure(stock: &Stock, gpu: &Gpu, machine: &Machine, tally: &Tally) -> Diagnosis {
    let host = machine.host.or(gpu.host());
    if let Some(installed) = &machine.driver {
        let supplies = stock.loaded_by(&gpu.target, Driver::Newer, host);
        if let Some(needs_driver) = oldest_driver(stock, &gpu.target, &supplies, |verdict| {
            verdict != Verdict::None
        }) {
            let too_new = supplies
                .iter()
                .map(|supply| supply.object)
                .find(|object| object.needs_driver() == needs_driver);
            let words = words::old_driver(gpu, installed, needs_driver, too_new);
            return Diagnosis {
                needs_driver,
                ..Diagnosis::failing(Cause::Driver, words)
            };
        }
    }
    let built_for =
        arch::in_natural_order(stock.entries().filter_map(|object| object.processor_name()));
    let stand_in = built_for.iter().find_map(|&name| {
        let other = Target::plain(name);
        let version = gpu.target.gfx()?.override_as(other.gfx()?)?;
        let tally = Tally::of(
            stock,
            &other,
            &stock.loaded_by(&other, Driver::Newer, host),
            Driver::Newer,
        );
        (tally.verdict != Verdict::None).then_some((name, version))
    });
    let share = (tally.deciding > 0).then_some((tally.deciding, stock.general.len()));
    Diagnosis::failing(
        Cause::Processor,
        words::other_processor(gpu, &built_for, share, stand_in),
    )
}

/// The code that brings the most kernels comes first.
fn sources(supplies: &[Supply]) -> Vec<String> {
    let mut alike = crate::query::group::group_by(supplies, |supply| {
        (supply.object.processor_name(), supply.object.kind)
    });
    alike.sort_by_cached_key(|supplies| {
        std::cmp::Reverse(
            supplies
                .iter()
                .map(|supply| supply.names.len())
                .sum::<usize>(),
        )
    });
    alike
        .iter()
        .map(|supplies| words::code(supplies[0]))
        .collect()
}
