//! From what a library lacks to the package that must change.

use super::environment::folder_of;
use super::packages::PackageNumber;
use super::resolve::{Found, Graph, LibraryNumber, Way};
use super::roots::Fault;
use super::{Lack, names};
use crate::format::dynamic;
use crate::inventory::Package;

#[derive(Clone, Debug)]
pub(crate) struct Party {
    pub package: Package,
    pub is_condas: bool,
}

/// A requirement that the environment does not meet.
#[derive(Clone, Debug)]
pub(crate) struct Unmet {
    /// As in `torch==2.13.0`.
    pub wanted: String,
    pub by: Party,
}

#[derive(Clone, Debug)]
pub(crate) enum Blame {
    /// Two packages wrote one file.
    Overwritten {
        library: String,
        winner: Party,
        loser: Party,
    },
    /// The package's file is gone or damaged.
    Lost(Party),
    /// A library in this folder of LD_LIBRARY_PATH is taken.
    LibraryPath {
        folder: String,
        library: String,
    },
    /// The provider is not the release that the user was built for.
    OtherRelease {
        user: Party,
        provider: Party,
        library: String,
        unmet: Option<Unmet>,
    },
    /// The environment has only this other version of a library.
    OtherVersion {
        user: Party,
        provider: Party,
        library: String,
    },
    /// torch is there, but for the CPU or for another vendor.
    OtherTorch(Party),
    NotInstalled(Unmet),
    /// The library at this path, outside the environment, is too old.
    System(String),
    /// It has the library, which must be loaded first.
    LoadedBy(Party),
    Nobody,
}

fn party(graph: &Graph, package: PackageNumber) -> Party {
    let installed = &graph.packages.all[package];
    Party {
        package: installed.package().clone(),
        is_condas: installed.is_condas(),
    }
}

pub(super) fn of(graph: &Graph, package: PackageNumber, fault: &Fault) -> Blame {
    let user = graph.libraries[fault.asker]
        .owners
        .first()
        .copied()
        .unwrap_or(package);
    let owner_of_expected = fault
        .expected
        .and_then(|library| graph.libraries[library].owners.first());
    match (&fault.lack, owner_of_expected) {
        (Lack::Library(name), _) => for_library(graph, user, name),
        (Lack::Damaged(_), Some(&owner)) => Blame::Lost(party(graph, owner)),
        (Lack::Preloading(_), Some(&owner)) => Blame::LoadedBy(party(graph, owner)),
        (Lack::Damaged(_) | Lack::Preloading(_), None) => Blame::Nobody,
        (Lack::Version { .. }, _) => for_provider(graph, user, fault.asker, fault.expected),
        (Lack::Symbols { first, .. }, _) => for_provider(
            graph,
            user,
            fault.asker,
            fault
                .expected
                .or_else(|| likeliest_provider(graph, fault.asker, first)),
        ),
    }
}

fn for_library(graph: &Graph, user: PackageNumber, name: &str) -> Blame {
    if let Some(&owner) = graph.gone.get(name) {
        return Blame::Lost(party(graph, owner));
    }
    let stem = names::stem(name);
    let word = if names::is_torchs(name) {
        "torch".to_owned()
    } else {
        stem.trim_start_matches("lib").to_lowercase()
    };
    let word = if word == "cudart" {
        "cuda-runtime"
    } else {
        &word
    };
    let other_version = graph
        .libraries
        .iter()
        .find(|library| !library.owners.is_empty() && names::stem(library.soname()) == stem);
    for requirer in graph.packages.with_required(user) {
        let offers_extras = requirer == user && other_version.is_none();
        for requirement in graph.packages.all[requirer]
            .requires
            .iter()
            .filter(|each| !each.is_optional || offers_extras)
        {
            let is_meant =
                requirement.name.contains(word) && (word != "torch" || requirement.name == word);
            if is_meant && graph.packages.named(&requirement.name).is_empty() {
                let wanted = format!("{}{}", requirement.name, requirement.versions);
                return Blame::NotInstalled(Unmet {
                    wanted,
                    by: party(graph, requirer),
                });
            }
        }
    }
    if let Some(library) = other_version {
        return Blame::OtherVersion {
            user: party(graph, user),
            provider: party(graph, library.owners[0]),
            library: library.soname().to_owned(),
        };
    }
    match graph.packages.named("torch").first() {
        Some(&torch) if names::is_torchs(name) => Blame::OtherTorch(party(graph, torch)),
        _ => Blame::Nobody,
    }
}

/// A symbol without a version does not say whose it is. A library's names begin alike, by its prefix or namespace.
fn likeliest_provider(graph: &Graph, asker: LibraryNumber, symbol: &str) -> Option<LibraryNumber> {
    let own = graph.libraries[asker].owners.first();
    let mut candidates = graph.closure([asker]);
    candidates.retain(|&other| other != asker && !names::is_basic(graph.libraries[other].soname()));
    candidates.into_iter().rev().max_by_key(|&candidate| {
        let library = &graph.libraries[candidate];
        let likeness = graph
            .environment
            .files()
            .open(&library.path)
            .and_then(|bytes| dynamic::likeness(&bytes, symbol));
        // A package's own libraries were built together.
        (
            library.owners.first() != own,
            likeness,
            library.owners.len(),
        )
    })
}

fn for_provider(
    graph: &Graph,
    user: PackageNumber,
    asker: LibraryNumber,
    provider: Option<LibraryNumber>,
) -> Blame {
    let Some(provider) = provider else {
        return Blame::Nobody;
    };
    let library = &graph.libraries[provider];
    let name = library.soname().to_owned();
    let Some(&owner) = library.owners.first() else {
        let mut links = graph
            .closure([asker])
            .into_iter()
            .flat_map(|each| &graph.libraries[each].links);
        if links.any(|link| link.found == Found::At(provider, Way::LibraryPath)) {
            let mut folders = graph.environment.parts[0].library_path.iter();
            let listed = folders.find(|folder| {
                graph
                    .environment
                    .files()
                    .real_path(&format!("{folder}/{name}"))
                    .is_some()
            });
            return Blame::LibraryPath {
                folder: listed
                    .map_or(folder_of(&library.path), String::as_str)
                    .to_owned(),
                library: name,
            };
        }
        return Blame::System(library.path.clone());
    };
    let winner = party(graph, owner);
    for &other in &library.owners[1..] {
        let loser = party(graph, other);
        // conda records what pip does too, under its own names.
        if loser.is_condas == winner.is_condas {
            return Blame::Overwritten {
                library: name,
                winner,
                loser,
            };
        }
    }
    Blame::OtherRelease {
        user: party(graph, user),
        unmet: unmet(graph, user, &winner.package),
        provider: winner,
        library: name,
    }
}

/// What the user, or else any package, asks of the provider in vain.
fn unmet(graph: &Graph, user: PackageNumber, provider: &Package) -> Option<Unmet> {
    let name = Package::normal_name(&provider.name);
    let version = provider.version.as_deref()?;
    for requirer in [user].into_iter().chain(0..graph.packages.all.len()) {
        let mut requires = graph.packages.all[requirer].requires.iter();
        if let Some(requirement) =
            requires.find(|each| each.name == name && each.rules_out(version))
        {
            return Some(Unmet {
                wanted: format!("{name}{}", requirement.versions),
                by: party(graph, requirer),
            });
        }
    }
    None
}
