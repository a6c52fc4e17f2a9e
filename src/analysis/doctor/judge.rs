//! One package's diagnosis on one GPU: its verdict, and every problem behind or beside that.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::library::Tally;
use super::package::{Library, Standing, Stock, Supplies, deciding_names, tensile_folder};
use super::problem::{Mismatch, NewCode, Shortfall, StandIn};
use super::{Diagnosis, Loaded, Problem, Supply};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::arch::{self, Processor, Target};
use crate::format::model::Status;
use crate::inventory::Object;
use crate::machine::{Device, Machine};
use crate::name::Name;

use crate::arch::amd::ROCM_FOR_V6;

struct Trial<'a> {
    stock: &'a Stock<'a>,
    gpu: &'a Gpu,
    machine: &'a Machine,
    device: Device<'a>,
    /// What would load with the newest driver.
    at_best: Supplies,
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
    let at_best = stock.supplies(Device {
        driver: Driver::Newer,
        ..device
    });
    let is_held_back = at_best
        .iter()
        .flatten()
        .any(|supply| supply.object.needs_driver() > device.driver);
    let supplies = if is_held_back {
        stock.supplies(device)
    } else {
        at_best.clone()
    };
    let trial = Trial {
        stock,
        gpu,
        machine,
        device,
        at_best,
    };
    let tallies = stock.tallies(device.gpu, &supplies, device.driver);
    let verdict = stock.verdict(&tallies);

    let mut diagnosis = Diagnosis::blank(gpu);
    let mut held_back = HashSet::default();
    if verdict == Verdict::None {
        trial.explain_failure(&tallies, &mut diagnosis);
    } else {
        diagnosis.needs_driver = trial
            .oldest_driver(&supplies, |other| other == verdict)
            .unwrap_or_default();
        if verdict == Verdict::Jit {
            diagnosis.problems.push(Problem::Uncompiled);
        }
        held_back = trial.libraries_held_back(&supplies, &mut diagnosis);
        trial.libraries_without_code(&tallies, &held_back, &mut diagnosis);
        trial.check_runtime(&supplies, &mut diagnosis);
    }
    trial.check_gpus_driver(&mut diagnosis);
    diagnosis.problems.sort_by_key(Problem::rank);
    diagnosis.loaded = Loaded {
        system,
        ..loaded(stock, &tallies, &held_back)
    };
    diagnosis.loaded.supplies = supplies.iter().flatten().cloned().collect();
    diagnosis
}

/// The kernels that a driver holds back are told of with that driver, and are not missing.
fn loaded(stock: &Stock, tallies: &[Tally], held_back: &HashSet<&Name>) -> Loaded {
    let mut seen: HashSet<&Name> = tallies
        .iter()
        .flat_map(|tally| tally.kernels.keys().copied())
        .collect();
    let kernels = seen.len();
    let mut general = Vec::new();
    let mut others = Vec::new();
    let any_runs = tallies.iter().any(|tally| tally.runs);
    for (Library { shelf, standing }, tally) in stock.libraries.iter().zip(tallies) {
        if matches!(standing, Standing::Tensile { .. }) {
            continue;
        }
        for name in shelf
            .names
            .iter()
            .filter(|name| !held_back.contains(name) && seen.insert(name))
        {
            // A library that does not run beside others that do is a problem of its own.
            let counts = *standing == Standing::Broad && (tally.runs || !any_runs);
            if counts && !shelf.builds_per_gpu() && shelf.general.contains(name) {
                general.push(name.clone());
            } else {
                others.push(name.clone());
            }
        }
    }
    Loaded {
        kernels,
        missing_general: general.len(),
        missing: [general, others].concat(),
        ..Loaded::default()
    }
}

fn path_of(file: &crate::inventory::FileInfo) -> String {
    if file.relative().is_empty() {
        file.label.clone()
    } else {
        file.relative().to_owned()
    }
}

fn processors<'a>(entries: impl Iterator<Item = &'a Object>) -> Vec<String> {
    let names = arch::in_natural_order(entries.filter_map(|object| object.processor_name()));
    names.into_iter().map(str::to_owned).collect()
}

impl Trial<'_> {
    fn oldest_driver(
        &self,
        supplies: &Supplies,
        is_enough: impl Fn(Verdict) -> bool,
    ) -> Option<Driver> {
        let drivers: BTreeSet<Driver> = supplies
            .iter()
            .flatten()
            .map(|supply| supply.object.needs_driver())
            .collect();
        drivers.into_iter().find(|&driver| {
            is_enough(
                self.stock
                    .verdict(&self.stock.tallies(self.device.gpu, supplies, driver)),
            )
        })
    }

    fn explain_failure(&self, tallies: &[Tally], diagnosis: &mut Diagnosis) {
        if let Some(needed) = self.oldest_driver(&self.at_best, |verdict| verdict != Verdict::None)
            && let Some(newest) = self
                .at_best
                .iter()
                .flatten()
                .find(|supply| supply.object.needs_driver() == needed)
        {
            diagnosis.needs_driver = needed;
            let installed = self.machine.driver_of(self.gpu).cloned();
            diagnosis.problems.push(Problem::OldDriver {
                installed,
                needed,
                code: NewCode::of(&newest.object),
            });
        } else {
            diagnosis
                .problems
                .push(Problem::OtherProcessor(self.mismatch(tallies)));
        }
    }

    /// Tells of each library whose kernels need a newer driver than there is or, where none is named, than the package
    /// needs. Returns those kernels.
    fn libraries_held_back(
        &self,
        supplies: &Supplies,
        diagnosis: &mut Diagnosis,
    ) -> HashSet<&Name> {
        let installed = self.machine.driver_of(self.gpu);
        let first = self
            .gpu
            .target
            .sm()
            .map(|sm| sm.first_driver())
            .unwrap_or_default();
        let driver = if installed.is_some() {
            self.device.driver
        } else {
            diagnosis.needs_driver.max(first)
        };
        let usable = supplies
            .iter()
            .flatten()
            .filter(|supply| supply.object.needs_driver() <= driver);
        let loaded: HashSet<&Name> = usable.flat_map(|supply| &supply.names).collect();
        let mut held_back = HashSet::default();
        for of_library in &self.at_best {
            let mut late: Vec<&Supply> = of_library
                .iter()
                .filter(|supply| supply.object.needs_driver() > driver)
                .collect();
            late.retain(|supply| supply.names.iter().any(|name| !loaded.contains(name)));
            let Some(newest) = late
                .iter()
                .max_by_key(|supply| supply.object.needs_driver())
            else {
                continue;
            };
            let names: HashSet<&Name> = late
                .iter()
                .flat_map(|supply| &supply.names)
                .filter(|name| !loaded.contains(name))
                .collect();
            let file = newest.object.file();
            // A build for a newer toolkit, beside one that loads, differs in a few names.
            let all: usize = of_library.iter().map(|supply| supply.names.len()).sum();
            let is_alternative = late.len() == of_library.len()
                && names.len() * 2 < all
                && of_library.iter().all(|supply| supply.is_native);
            if !is_alternative {
                diagnosis.problems.push(Problem::LibraryNeedsDriver {
                    file: path_of(file),
                    kernels: names.len(),
                    needed: newest.object.needs_driver(),
                    code: NewCode::of(&newest.object),
                    installed: installed.cloned(),
                });
            }
            if installed.is_some() {
                held_back.extend(names);
            }
        }
        held_back
    }

    fn libraries_without_code(
        &self,
        tallies: &[Tally],
        held_back: &HashSet<&Name>,
        diagnosis: &mut Diagnosis,
    ) {
        let loaded: HashSet<&Name> = tallies
            .iter()
            .flat_map(|tally| tally.kernels.keys().copied())
            .collect();
        for (Library { shelf, standing }, tally) in self.stock.libraries.iter().zip(tallies) {
            if tally.runs {
                continue;
            }
            let Some(file) = shelf.files().next() else {
                continue;
            };
            let built_for = processors(shelf.entries());
            if let Standing::Tensile { is_needed } = *standing {
                if is_needed && tally.kernels.is_empty() {
                    let folder = tensile_folder(file).unwrap_or_default();
                    let folder = folder.get(file.relative_at..).unwrap_or(folder).to_owned();
                    diagnosis
                        .problems
                        .push(Problem::NoTensile { folder, built_for });
                }
                continue;
            }
            // An alternative build has the same kernels.
            let lost = shelf
                .names
                .iter()
                .filter(|name| !loaded.contains(name) && !held_back.contains(name))
                .count();
            if lost * 2 > shelf.names.len() {
                let own = self.gpu.target.processor().map(Processor::position);
                let is_for_newer = built_for
                    .iter()
                    .all(|name| Processor::parse(name).map(Processor::position) > own);
                let is_narrow =
                    *standing != Standing::Broad || shelf.builds_per_gpu() || is_for_newer;
                diagnosis.problems.push(Problem::LibraryLacksGpu {
                    file: path_of(file),
                    built_for,
                    is_narrow,
                });
            }
        }
    }

    /// What AMD's code needs of ROCm and its settings.
    fn check_runtime(&self, supplies: &Supplies, diagnosis: &mut Diagnosis) {
        let objects: Vec<&Object> = supplies
            .iter()
            .flatten()
            .map(|supply| &supply.object)
            .collect();
        if self.gpu.target.gfx().is_none() || objects.is_empty() {
            return;
        }
        let count =
            |test: &dyn Fn(&Object) -> bool| objects.iter().filter(|object| test(object)).count();
        if count(&|object| object.needs_rocm().is_some()) * 2 >= objects.len() {
            diagnosis.needs_rocm = Some(ROCM_FOR_V6);
            if let Some(installed) = self.machine.rocm
                && installed < ROCM_FOR_V6
            {
                diagnosis.problems.push(Problem::OldRocm {
                    installed,
                    needed: ROCM_FOR_V6,
                });
            }
        }
        // The first entry that fits is taken, and without a setting that may be the one for xnack.
        let without_xnack = Target::new(
            self.gpu.target.processor_name(),
            arch::Features {
                xnack: Some(false),
                ..self.gpu.target.features
            },
        );
        let may_need_xnack = self.gpu.target.features.xnack.is_none()
            && count(&|object| {
                object
                    .target()
                    .is_some_and(|target| target.features.xnack == Some(true))
            }) > 0;
        if may_need_xnack && !self.runs_as(&without_xnack) {
            diagnosis.problems.push(Problem::NeedsXnack);
        }
    }

    fn check_gpus_driver(&self, diagnosis: &mut Diagnosis) {
        let Some(sm) = self.gpu.target.sm() else {
            return;
        };
        if diagnosis.cause() == Some(super::Cause::Processor) {
            return;
        }
        let first = sm.first_driver();
        let code_needs = diagnosis.needs_driver;
        diagnosis.needs_driver = code_needs.max(first);
        // The kernel's module must know the GPU, whatever library loads the code.
        let Some(installed) = self.machine.driver.clone() else {
            return;
        };
        if installed.driver < first && (code_needs <= first || diagnosis.cause().is_none()) {
            diagnosis
                .problems
                .insert(0, Problem::DriverLacksGpu { installed, first });
        } else if let Some(last) = sm.last_branch()
            && sm.is_dropped_by(installed.driver)
        {
            diagnosis
                .problems
                .insert(0, Problem::DriverDropsGpu { installed, last });
        }
    }

    fn runs_as(&self, gpu: &Target) -> bool {
        let supplies = self.stock.supplies(Device { gpu, ..self.device });
        self.stock
            .verdict(&self.stock.tallies(gpu, &supplies, Driver::Newer))
            != Verdict::None
    }

    fn mismatch(&self, tallies: &[Tally]) -> Mismatch {
        let stock = self.stock;
        let mut loaded = HashSet::default();
        let mut wanted = HashSet::default();
        let mut failing = Vec::new();
        for (library, tally) in stock.libraries.iter().zip(tallies) {
            let shelf = &library.shelf;
            if matches!(library.standing, Standing::Broad | Standing::Narrow) {
                loaded.extend(tally.kernels.keys().copied());
                wanted.extend(deciding_names(shelf));
                if !tally.runs {
                    failing.extend(shelf.entries());
                }
            }
        }
        let count = wanted.iter().filter(|name| loaded.contains(**name)).count();
        let shortfall = if count > 0 {
            Shortfall::FewKernels {
                loaded: count,
                general: wanted.len(),
            }
        } else {
            self.why_nothing_loads()
        };
        let built_for = processors(failing.into_iter());
        let is_integrated = |gpu: &Gpu| gpu.target.gfx().map(|gfx| gfx.is_integrated());
        Mismatch {
            stand_in: built_for
                .iter()
                .find_map(|processor| self.stand_in(processor)),
            toolkit: stock
                .entries()
                .filter_map(|object| object.module()?.toolkit)
                .map(|version| version.0)
                .max(),
            is_beside_card: is_integrated(self.gpu) == Some(true)
                && self
                    .machine
                    .gpus
                    .iter()
                    .any(|gpu| is_integrated(gpu) == Some(false)),
            built_for,
            shortfall,
        }
    }

    fn why_nothing_loads(&self) -> Shortfall {
        let device = self.device;
        let mut shortfall = Shortfall::NoCode;
        for object in self.stock.entries() {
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
                    general: self
                        .stock
                        .own()
                        .map(|library| library.shelf.general.len())
                        .sum(),
                };
            }
        }
        shortfall
    }

    fn stand_in(&self, processor: &str) -> Option<StandIn> {
        let other = Target::plain(processor);
        if other.processor_name() == self.gpu.target.processor_name() {
            return None;
        }
        let version = self.gpu.target.gfx()?.override_as(other.gfx()?)?;
        self.runs_as(&other).then(|| StandIn {
            processor: processor.to_owned(),
            version,
        })
    }
}
