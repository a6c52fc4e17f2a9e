//! The packages of an environment, and which of them each requires.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::environment::Environment;
use super::requirement::Requirement;
use crate::inventory::Package;
use crate::inventory::installation::{Distribution, Installation, RecordKind};

/// A place in [`Packages::all`].
pub(super) type PackageNumber = usize;

pub(super) struct Installed<'a> {
    pub installation: &'a Installation,
    pub distribution: &'a Distribution,
    pub requires: Vec<Requirement>,
}

impl Installed<'_> {
    pub fn package(&self) -> &Package {
        &self.distribution.package
    }

    pub fn is_condas(&self) -> bool {
        matches!(self.distribution.record, RecordKind::Conda(..))
    }
}

pub(super) struct Packages<'a> {
    pub all: Vec<Installed<'a>>,
    /// conda and pip may each have a record of one package, and an editable install has two.
    by_name: HashMap<String, Vec<PackageNumber>>,
}

impl<'a> Packages<'a> {
    pub fn of(environment: &Environment<'a>) -> Self {
        let all: Vec<Installed> = environment
            .distributions
            .par_iter()
            .map(|&(installation, distribution)| Installed {
                installation,
                distribution,
                requires: requirements(installation, distribution),
            })
            .collect();
        let mut by_name: HashMap<String, Vec<PackageNumber>> = HashMap::default();
        for (number, installed) in all.iter().enumerate() {
            by_name
                .entry(Package::normal_name(&installed.package().name))
                .or_default()
                .push(number);
        }
        Self { all, by_name }
    }

    pub fn named(&self, name: &str) -> &[PackageNumber] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// A package's records, then all that it requires, the nearest first.
    pub fn with_required(&self, number: PackageNumber) -> Vec<PackageNumber> {
        let mut found = self
            .named(&Package::normal_name(&self.all[number].package().name))
            .to_vec();
        let own = found.len();
        let mut seen: HashSet<PackageNumber> = found.iter().copied().collect();
        let mut next = 0;
        while let Some(&requirer) = found.get(next) {
            // Which extras a package asked of another is not followed, so all of those count.
            let required = self.all[requirer].requires.iter().filter(|each| {
                !each.is_optional
                    || (next >= own && self.all[requirer].distribution.libraries.is_empty())
            });
            for &other in required.flat_map(|requirement| self.named(&requirement.name)) {
                if seen.insert(other) {
                    found.push(other);
                }
            }
            next += 1;
        }
        found
    }
}

fn requirements(installation: &Installation, distribution: &Distribution) -> Vec<Requirement> {
    match &distribution.record {
        RecordKind::Pip(folder) => Requirement::all_in(
            &installation
                .files
                .text(&format!("{folder}/METADATA"))
                .unwrap_or_default(),
        ),
        RecordKind::Conda(_, depends) => depends
            .iter()
            .map(|line| Requirement::parse(line))
            .collect(),
        RecordKind::Checkout => Vec::new(),
    }
}
