//! The rule by which one library is judged.
//!
//! Libraries hold kernels that are meant for some GPUs only. So one is judged by its general kernels: those that it
//! builds for most of its generations.

use foldhash::{HashMap, HashMapExt};

use super::stock::{Shelf, Supply};
use crate::arch::Target;
use crate::arch::nvidia::driver::Driver;
use crate::name::Name;

/// A library runs where one in this many of its general kernels loads.
const RUNS_FROM_ONE_IN: usize = 2;
/// Where it is tuned for the very processor, this share is enough for its other kernels to count too.
const TUNED_FROM_ONE_IN: usize = 5;
/// A library builds per GPU where fewer than one in this many of its kernels are general.
const GENERAL_FROM_ONE_IN: usize = 10;

/// What loads of a library with one driver.
pub(super) struct Tally<'a> {
    /// Each kernel, and whether there is machine code for it.
    pub kernels: HashMap<&'a Name, bool>,
    /// How many of its general kernels load.
    pub general: usize,
    /// Whether any machine code loads.
    pub has_native: bool,
    pub runs: bool,
}

impl Shelf<'_> {
    pub fn builds_per_gpu(&self) -> bool {
        self.general.len() * GENERAL_FROM_ONE_IN < self.names.len()
    }
}

impl<'a> Tally<'a> {
    pub fn of(shelf: &Shelf, gpu: &Target, supplies: &'a [Supply], driver: Driver) -> Self {
        let usable: Vec<&Supply> = supplies
            .iter()
            .filter(|supply| supply.object.needs_driver() <= driver)
            .collect();
        let mut kernels: HashMap<&Name, bool> = HashMap::with_capacity(shelf.most);
        for supply in &usable {
            for name in &supply.names {
                *kernels.entry(name).or_default() |= supply.is_native;
            }
        }
        let general = kernels
            .keys()
            .filter(|name| shelf.general.contains(**name))
            .count();
        let runs = if usable.is_empty() {
            false
        } else if shelf.builds_per_gpu() {
            // A few helpers that all GPUs get are not the library.
            kernels.len() > general
                || kernels.len() * GENERAL_FROM_ONE_IN >= shelf.most
                || kernels.is_empty()
        } else if usable.iter().any(|supply| supply.is_native_for(gpu))
            && general * TUNED_FROM_ONE_IN >= shelf.general.len()
        {
            // It has kernels of its own for this processor in place of the general ones.
            kernels.len() * RUNS_FROM_ONE_IN >= shelf.general.len()
        } else {
            general * RUNS_FROM_ONE_IN >= shelf.general.len()
        };
        Self {
            kernels,
            general,
            has_native: usable.iter().any(|supply| supply.is_native),
            runs,
        }
    }
}
