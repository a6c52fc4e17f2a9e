//! The rule by which a package is judged.
//!
//! Libraries hold kernels that are meant for some GPUs only, and packages hold alternative builds. So a package is judged
//! by its general kernels: those that it builds for most of its generations.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::problem::{Mismatch, NewCode, Shortfall, StandIn};
use super::stock::Stock;
use super::{Diagnosis, Loaded, Problem, Supply};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::arch::{self, Target};
use crate::format::model::Status;
use crate::machine::{Device, Machine};
use crate::name::Name;

/// A package runs where one in this many of its general kernels loads.
const RUNS_FROM_ONE_IN: usize = 2;
/// Where it is tuned for the very processor, this share is enough for its other kernels to count too.
const TUNED_FROM_ONE_IN: usize = 5;
/// The verdict is `jit` where one in this many kernels must be compiled first.
const JIT_FROM_ONE_IN: usize = 10;

/// What loads with one driver.
struct Tally<'a> {
    /// Each kernel, and whether there is machine code for it.
    kernels: HashMap<&'a Name, bool>,
    /// How many of the kernels that decide do load.
    deciding: usize,
    verdict: Verdict,
}

impl<'a> Tally<'a> {
    fn of(stock: &Stock, gpu: &Target, supplies: &'a [Supply], driver: Driver) -> Self {
        let usable: Vec<&Supply> = supplies
            .iter()
            .filter(|supply| supply.object.needs_driver() <= driver)
            .collect();
        let mut kernels: HashMap<&Name, bool> = HashMap::default();
        for supply in &usable {
            for name in &supply.names {
                *kernels.entry(name).or_default() |= supply.is_native;
            }
        }
        let general = stock.general.len();
        let mut deciding = 0;
        let mut uncompiled = 0;
        for (name, is_native) in &kernels {
            if general == 0 || stock.general.contains(*name) {
                deciding += 1;
                uncompiled += usize::from(!is_native);
            }
        }
        // A library that is tuned for this very processor has kernels of its own in place of the general ones.
        let mut credited = deciding;
        let is_tuned = usable.iter().any(|supply| supply.is_native_for(gpu));
        if is_tuned
            && deciding * TUNED_FROM_ONE_IN >= general
            && deciding * RUNS_FROM_ONE_IN < general
        {
            credited = kernels.len();
            uncompiled = kernels.values().filter(|is_native| !**is_native).count();
        }
        let verdict = if usable.is_empty() || credited * RUNS_FROM_ONE_IN < general {
            Verdict::None
        } else if kernels.is_empty() && usable.iter().any(|supply| supply.is_native) {
            Verdict::Native
        } else if uncompiled * JIT_FROM_ONE_IN >= general.max(credited) {
            Verdict::Jit
        } else {
            Verdict::Native
        };
        Self {
            kernels,
            deciding,
            verdict,
        }
    }
}

pub(super) fn judge(stock: &Stock, gpu: &Gpu, machine: &Machine) -> Diagnosis {
    let device = machine.device(gpu);
    if let Some(host) = device.host
        && let Some(built_for) = stock.other_hosts(host)
    {
        return Diagnosis::hopeless(gpu, Problem::OtherHost { host, built_for });
    }
    let system = stock.oldest_macos();
    if let Some(needed) = system
        && let Some(installed) = machine.macos
        && needed.1 > installed
    {
        return Diagnosis::hopeless(gpu, Problem::OldSystem { needed, installed });
    }
    let supplies = stock.supplies(device);
    let tally = Tally::of(stock, device.gpu, &supplies, device.driver);
    let mut problems = Vec::new();
    let mut needs_driver = Driver::Any;
    if tally.verdict != Verdict::None {
        needs_driver = oldest_driver(stock, device.gpu, &supplies, |verdict| {
            verdict == tally.verdict
        })
        .unwrap_or_default();
        if tally.verdict == Verdict::Jit {
            problems.push(Problem::Uncompiled);
        }
    } else if let Some(installed) = &machine.driver
        && let Some((needed, code)) = newer_driver(stock, device)
    {
        needs_driver = needed;
        problems.push(Problem::OldDriver {
            installed: installed.clone(),
            needed,
            code,
        });
    } else {
        problems.push(Problem::OtherProcessor(mismatch(
            stock,
            device,
            tally.deciding,
        )));
    }
    let mut missing: Vec<Name> = stock
        .names
        .iter()
        .filter(|name| !tally.kernels.contains_key(name))
        .cloned()
        .collect();
    missing.sort_by_key(|name| !stock.general.contains(name));
    let loaded = Loaded {
        kernels: tally.kernels.len(),
        missing_general: missing.partition_point(|name| stock.general.contains(name)),
        missing,
        supplies,
        system,
    };
    Diagnosis {
        gpu: gpu.clone(),
        problems,
        needs_driver,
        loaded,
    }
}

fn oldest_driver(
    stock: &Stock,
    gpu: &Target,
    supplies: &[Supply],
    is_enough: impl Fn(Verdict) -> bool,
) -> Option<Driver> {
    let drivers: BTreeSet<Driver> = supplies
        .iter()
        .map(|supply| supply.object.needs_driver())
        .collect();
    drivers
        .into_iter()
        .find(|&driver| is_enough(Tally::of(stock, gpu, supplies, driver).verdict))
}

/// The oldest driver with which the package would run, and what needs that one.
fn newer_driver(stock: &Stock, device: Device) -> Option<(Driver, NewCode)> {
    let supplies = stock.supplies(Device {
        driver: Driver::Newer,
        ..device
    });
    let needed = oldest_driver(stock, device.gpu, &supplies, |verdict| {
        verdict != Verdict::None
    })?;
    let newest = supplies
        .iter()
        .find(|supply| supply.object.needs_driver() == needed)?;
    Some((needed, NewCode::of(&newest.object)))
}

fn mismatch(stock: &Stock, device: Device, deciding: usize) -> Mismatch {
    let built_for =
        arch::in_natural_order(stock.entries().filter_map(|object| object.processor_name()));
    let shortfall = if deciding > 0 {
        Shortfall::FewKernels {
            loaded: deciding,
            general: stock.general.len(),
        }
    } else {
        why_nothing_loads(stock, device)
    };
    Mismatch {
        stand_in: built_for
            .iter()
            .find_map(|processor| stand_in(stock, device, processor)),
        built_for: built_for.into_iter().map(str::to_owned).collect(),
        shortfall,
    }
}

fn why_nothing_loads(stock: &Stock, device: Device) -> Shortfall {
    let mut shortfall = Shortfall::NoCode;
    for object in stock.entries() {
        let fits = object.fit(device.gpu).is_some();
        if !fits && object.processor_name() != Some(device.gpu.processor_name()) {
            continue;
        }
        if let Some(cpu) = device.foreign_cpu(object.file().cpu()) {
            shortfall = Shortfall::OtherHost(cpu);
        } else if !fits {
            shortfall = Shortfall::Unfit(object.clone());
        } else if object.status() == Status::Malformed {
            return Shortfall::Damaged;
        } else if object.needs_driver() <= device.driver {
            return Shortfall::NoKernels {
                general: stock.general.len(),
            };
        }
    }
    shortfall
}

fn stand_in(stock: &Stock, device: Device, processor: &str) -> Option<StandIn> {
    let other = Target::plain(processor);
    if other.processor_name() == device.gpu.processor_name() {
        return None;
    }
    let version = device.gpu.gfx()?.override_as(other.gfx()?)?;
    let supplies = stock.supplies(Device {
        gpu: &other,
        ..device
    });
    if Tally::of(stock, &other, &supplies, Driver::Newer).verdict == Verdict::None {
        return None;
    }
    Some(StandIn {
        processor: processor.to_owned(),
        version,
    })
}
