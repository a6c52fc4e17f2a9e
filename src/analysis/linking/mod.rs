//! Will the libraries of a Python environment load? They are resolved as the dynamic loader would, and none is run.

mod blame;
mod environment;
mod names;
mod packages;
mod requirement;
mod resolve;
mod roots;
mod words;

use std::sync::Arc;

use foldhash::HashSet;

use crate::arch::Vendor;
use crate::inventory::installation::Installation;
use crate::inventory::{FileInfo, Inventory, PackageId};

pub(crate) use blame::Blame;
pub(crate) use environment::forward_compatible_driver;

/// What keeps a library from loading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lack {
    Library(String),
    /// A library that is there, and cannot be read.
    Damaged(String),
    /// A version of its symbols that a library does not define.
    Version {
        name: String,
        library: String,
    },
    /// The first, and how many there are.
    Symbols {
        first: String,
        count: usize,
    },
    /// Nothing, as long as another package has loaded this library first.
    Preloading(String),
}

#[derive(Clone, Debug)]
pub(crate) struct LinkProblem {
    /// The package's own library, by its path in the environment.
    pub file: String,
    /// The name of the library that asks for what is lacking: that one, or one that it needs.
    pub asker: String,
    pub lack: Lack,
    pub blame: Blame,
    /// The one vendor whose GPUs it concerns.
    pub vendor: Option<Vendor>,
    /// Otherwise the package works without that library.
    pub is_fatal: bool,
}

#[derive(Debug)]
pub(crate) struct BrokenPackage {
    pub file: Arc<FileInfo>,
    pub problems: Vec<LinkProblem>,
}

#[derive(Debug, Default)]
pub(crate) struct Linking {
    /// How many libraries were followed.
    pub libraries: usize,
    /// The inputs that were checked.
    pub inputs: HashSet<u32>,
    pub packages: Vec<BrokenPackage>,
    /// The labels of the builds that cannot load beside alternatives that can.
    pub spare_builds: HashSet<String>,
    /// What could not be looked at.
    pub unchecked: Vec<String>,
}

pub(crate) fn check(inventory: &Inventory) -> Linking {
    let mut linking = Linking::default();
    let with_code: HashSet<PackageId> = inventory
        .files_with_code()
        .filter(|file| file.is_linked())
        .filter_map(|file| Some(file.package.as_ref()?.id))
        .collect();
    for environment in environment::all(&inventory.installations) {
        let parts: &[&Installation] = &environment.parts;
        let mut code_paths = HashSet::default();
        for file in inventory.files_with_code().filter(|file| file.is_linked()) {
            code_paths.extend(parts.iter().filter_map(|part| part.path_of(file)));
        }
        let packages = packages::Packages::of(&environment);
        let Some(graph) = resolve::Graph::of(&environment, &packages) else {
            continue;
        };
        linking
            .inputs
            .extend(parts.iter().filter_map(|part| part.info.input()));
        roots::judge(&graph, &with_code, &code_paths, &mut linking);
    }
    linking
}
