//! The rule by which a package is judged, from its libraries.
//!
//! The broad libraries decide: the package's own that it builds for most of its generations. The others are for a few
//! GPUs each, and count where they have machine code for the GPU.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::library::Tally;
use super::stock::{Shelf, Supply};
use crate::analysis::runs_on::Verdict;
use crate::arch::nvidia::driver::Driver;
use crate::arch::{Cpu, Target, Vendor};
use crate::format::metallib::System;
use crate::inventory::{File, Object, Role};
use crate::machine::Device;
use crate::name::Name;
use crate::query::Query;
use crate::query::group;

/// A package runs where one in this many of its broad libraries' kernels are in libraries that run.
const RUNS_FROM_ONE_IN: usize = 2;
/// A narrow library stands in for the broad ones if it loads one kernel for this many of theirs.
const NARROW_FROM_ONE_IN: usize = 5;
/// Broad libraries are only helpers if the largest library has this many times their kernels.
const HELPERS_BELOW_ONE_IN: usize = 10;
/// The verdict is `jit` where one in this many kernels must be compiled first.
const JIT_FROM_ONE_IN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Broad,
    Narrow,
    /// Another project's, copied in.
    Vendored,
    /// A folder of Tensile's kernels, each for one processor. rocBLAS cannot do without its own.
    Tensile {
        is_needed: bool,
    },
}

pub(super) struct Library<'a> {
    pub shelf: Shelf<'a>,
    pub standing: Standing,
}

/// One vendor's code in one package.
pub(super) struct Stock<'a> {
    pub libraries: Vec<Library<'a>>,
    /// How many distinct kernels the broad libraries have for their best-served generations.
    broad_kernels: usize,
}

/// What a GPU would load of each library.
pub(super) type Supplies = Vec<Vec<Supply>>;

/// The folder of Tensile's kernels that a file lies in.
pub(super) fn tensile_folder(file: &File) -> Option<&str> {
    [
        "/rocblas/library/",
        "/hipblaslt/library/",
        "/hipsparselt/library/",
    ]
    .iter()
    .find_map(|folder| {
        let end = file.label.find(folder)? + folder.len() - 1;
        Some(&file.label[..end])
    })
}

fn is_vendored(file: &File) -> bool {
    file.relative().contains(".libs/")
        || file.relative().contains(".dylibs/")
        || file.is_nvidias_own()
}

impl<'a> Stock<'a> {
    /// Of loadable code, or of embedded code if there is no other. `None` without kernels.
    pub fn of(
        files: &[&'a Arc<File>],
        vendor: Vendor,
        query: Query<'a>,
        sample_for: Option<&Target>,
    ) -> Option<Self> {
        // Loose code files and objects count as one library together.
        let groups = group::group_by(files.iter().copied(), |file| {
            let is_library = file.host.as_ref().is_some_and(|host| host.is_linked);
            (is_library.then_some(file.id), tensile_folder(file))
        });
        let mut shelves = Shelf::several(&groups, vendor, Role::Loadable, query, sample_for);
        if shelves.is_empty() {
            shelves = Shelf::several(&groups, vendor, Role::Embedded, query, sample_for);
        }
        if shelves.is_empty() {
            return None;
        }
        let mut libraries: Vec<Library> = shelves
            .into_iter()
            .map(|shelf| Library {
                standing: origin(&shelf),
                shelf,
            })
            .collect();
        if libraries
            .iter()
            .all(|library| library.standing != Standing::Narrow)
        {
            for library in &mut libraries {
                library.standing = Standing::Narrow;
            }
        }
        let broad_kernels = mark_broad(&mut libraries);
        Some(Self {
            libraries,
            broad_kernels,
        })
    }

    /// What the headers say of each library of which it has only a sample.
    pub fn by_headers(&self) -> Vec<Verdict> {
        let libraries = self.libraries.iter();
        libraries
            .flat_map(|library| library.shelf.by_headers())
            .collect()
    }

    /// The entries of the libraries that decide.
    pub fn entries(&self) -> impl Iterator<Item = &'a Object> {
        self.own().flat_map(|library| library.shelf.entries())
    }

    pub fn own(&self) -> impl Iterator<Item = &Library<'a>> {
        self.libraries
            .iter()
            .filter(|library| matches!(library.standing, Standing::Broad | Standing::Narrow))
    }

    pub fn oldest_macos(&self) -> Option<System> {
        let systems = self.entries().filter_map(|object| object.module()?.min_os);
        systems
            .filter(|system| system.0 == "macOS")
            .min_by_key(|system| system.1)
    }

    /// The CPUs of its host files, if none of them is `host`.
    pub fn other_hosts(&self, host: Cpu) -> Option<Vec<Cpu>> {
        let files = self
            .libraries
            .iter()
            .flat_map(|library| library.shelf.files());
        let mut cpus: Vec<Cpu> = files.filter_map(|file| file.cpu()).collect();
        if cpus.is_empty() || cpus.contains(&host) {
            return None;
        }
        cpus.sort_by_key(|cpu| cpu.name());
        cpus.dedup();
        Some(cpus)
    }

    pub fn supplies(&self, device: Device) -> Supplies {
        self.libraries
            .par_iter()
            .map(|library| library.shelf.supplies(device))
            .collect()
    }

    pub fn tallies<'s>(
        &self,
        gpu: &Target,
        supplies: &'s Supplies,
        driver: Driver,
    ) -> Vec<Tally<'s>> {
        let pairs = self.libraries.iter().zip(supplies);
        pairs
            .map(|(library, supplies)| Tally::of(&library.shelf, gpu, supplies, driver))
            .collect()
    }

    pub fn verdict(&self, tallies: &[Tally]) -> Verdict {
        let mut served = HashSet::default();
        let mut kernels: HashMap<&Name, bool> = HashMap::default();
        let mut narrow_runs = false;
        let mut has_native = false;
        for (library, tally) in self
            .libraries
            .iter()
            .zip(tallies)
            .filter(|(_, tally)| tally.runs)
        {
            let shelf = &library.shelf;
            match library.standing {
                Standing::Broad => served.extend(deciding_names(shelf)),
                Standing::Narrow if self.broad_kernels == 0 => narrow_runs = true,
                Standing::Narrow => {
                    narrow_runs |= tally.has_native
                        && tally.kernels.len() * NARROW_FROM_ONE_IN >= self.broad_kernels
                }
                Standing::Vendored | Standing::Tensile { .. } => continue,
            }
            has_native |= tally.has_native;
            let counts_all =
                shelf.builds_per_gpu() || tally.general * RUNS_FROM_ONE_IN < shelf.general.len();
            for (&name, &is_native) in tally
                .kernels
                .iter()
                .filter(|(name, _)| counts_all || shelf.general.contains(**name))
            {
                *kernels.entry(name).or_default() |= is_native;
            }
        }
        let broad_runs =
            self.broad_kernels > 0 && served.len() * RUNS_FROM_ONE_IN >= self.broad_kernels;
        let uncompiled = kernels.values().filter(|is_native| !**is_native).count();
        if !broad_runs && !narrow_runs {
            Verdict::None
        } else if kernels.is_empty() && has_native {
            Verdict::Native
        } else if uncompiled * JIT_FROM_ONE_IN >= kernels.len() {
            Verdict::Jit
        } else {
            Verdict::Native
        }
    }
}

/// Narrow stands for all of the package's own here.
fn origin(shelf: &Shelf) -> Standing {
    let Some(file) = shelf.files().next() else {
        return Standing::Narrow;
    };
    match tensile_folder(file) {
        Some(folder) => Standing::Tensile {
            is_needed: folder.ends_with("/rocblas/library"),
        },
        None if is_vendored(file) => Standing::Vendored,
        None => Standing::Narrow,
    }
}

/// The kernels by which a library weighs in its package.
pub(super) fn deciding_names<'s>(shelf: &'s Shelf) -> impl Iterator<Item = &'s Name> {
    shelf
        .names
        .iter()
        .filter(|name| shelf.builds_per_gpu() || shelf.general.contains(*name))
}

/// Returns how many kernels the broad libraries have.
fn mark_broad(libraries: &mut [Library]) -> usize {
    let mut own: Vec<&mut Library> = libraries
        .iter_mut()
        .filter(|library| library.standing == Standing::Narrow)
        .collect();
    let generations: HashSet<Option<u32>> = own
        .iter()
        .flat_map(|library| library.shelf.generations.iter().copied())
        .collect();
    let largest = own
        .iter()
        .map(|library| library.shelf.most)
        .max()
        .unwrap_or(0);
    own.retain(|library| library.shelf.generations.len() * 2 > generations.len());
    let names: HashSet<&Name> = own
        .iter()
        .flat_map(|library| deciding_names(&library.shelf))
        .collect();
    let count = names.len();
    let all: usize = own.iter().map(|library| library.shelf.most).sum();
    if all * HELPERS_BELOW_ONE_IN < largest {
        // They decide nothing, like a vendored one.
        for library in own {
            library.standing = Standing::Vendored;
        }
        return 0;
    }
    for library in own {
        library.standing = Standing::Broad;
    }
    count
}
