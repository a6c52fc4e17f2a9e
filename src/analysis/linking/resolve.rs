//! Which file each library gets for each name that it needs.
//!
//! Python code loads many libraries by their paths before anything needs them. So a name counts as loaded wherever in
//! the environment a library has it, and each library's needs are resolved once, whoever loads it.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::environment::{Environment, System, folder_of};
use super::names;
use super::packages::{PackageNumber, Packages};
use crate::format::dynamic::{self, Dynamic, Symbols};
use crate::inventory::installation::{FileSystem, Medium};
use crate::text;

/// A place in [`Graph::libraries`].
pub(super) type LibraryNumber = usize;

pub(super) struct Library {
    pub path: String,
    pub size: u64,
    /// `None` where it is damaged.
    pub dynamic: Option<Dynamic>,
    /// The packages that record it, the one that wrote it first. None for a library outside the environment.
    pub owners: Vec<PackageNumber>,
    /// For each name that it needs.
    pub links: Vec<Link>,
    symbols: OnceLock<Option<Symbols>>,
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    pub name: String,
    pub found: Found,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Found {
    At(LibraryNumber, Way),
    /// The driver, the interpreter, or a system that we cannot see, brings it.
    Given,
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Ordinary,
    LibraryPath,
    /// Only if a package that the asker does not require has loaded it.
    Preloaded,
}

impl Library {
    pub fn name(&self) -> &str {
        text::base_name(&self.path)
    }

    pub fn soname(&self) -> &str {
        self.dynamic
            .as_ref()
            .and_then(|dynamic| dynamic.soname.as_deref())
            .unwrap_or(self.name())
    }

    pub fn linked(&self) -> impl Iterator<Item = LibraryNumber> {
        self.links.iter().filter_map(|link| match link.found {
            Found::At(number, _) => Some(number),
            Found::Given | Found::Nowhere => None,
        })
    }

    /// `None` for what is no library of a kind that we judge, such as a linker script.
    fn read(files: &dyn FileSystem, path: String) -> Option<Self> {
        let bytes = files.open(&path)?;
        if !dynamic::is_library(&bytes) && !bytes.is_empty() {
            return None;
        }
        let dynamic = match dynamic::parse(&bytes) {
            Err(crate::format::reader::Error::Unsupported(_)) => return None,
            parsed => parsed.ok(),
        };
        Some(Self {
            path,
            size: bytes.len() as u64,
            dynamic,
            owners: Vec::new(),
            links: Vec::new(),
            symbols: OnceLock::new(),
        })
    }
}

pub(super) struct Graph<'a> {
    pub environment: &'a Environment<'a>,
    pub packages: &'a Packages<'a>,
    /// Those of the environment first.
    pub libraries: Vec<Library>,
    /// Each package's own.
    pub of_package: Vec<Vec<LibraryNumber>>,
    /// The names of the recorded libraries that are gone, with their packages.
    pub gone: HashMap<String, PackageNumber>,
    /// What the interpreter has loaded before anything else.
    pub basic: Vec<LibraryNumber>,
    /// Whether the system that it runs on is in sight.
    pub has_system: bool,
    machine: u16,
    system: System,
    by_path: HashMap<String, Option<LibraryNumber>>,
    by_soname: HashMap<String, Vec<LibraryNumber>>,
    /// The interpreter's RPATH, which all libraries without a RUNPATH inherit.
    inherited: Vec<String>,
    /// The names that some library finds by its RPATH, and so before LD_LIBRARY_PATH is looked at.
    pinned: HashSet<String>,
}

impl<'a> Graph<'a> {
    /// `None` for an environment without Linux libraries.
    pub fn of(environment: &'a Environment<'a>, packages: &'a Packages<'a>) -> Option<Self> {
        let mut graph = Self {
            environment,
            packages,
            libraries: Vec::new(),
            of_package: vec![Vec::new(); packages.all.len()],
            gone: HashMap::default(),
            basic: Vec::new(),
            has_system: false,
            machine: 0,
            system: System::of(environment.parts[0]),
            by_path: HashMap::default(),
            by_soname: HashMap::default(),
            inherited: Vec::new(),
            pinned: HashSet::default(),
        };
        graph.add_recorded();
        graph.machine = graph.commonest_machine()?;
        graph.inherited = graph.interpreters_rpath();
        if environment.parts[0].medium == Medium::Image || cfg!(target_os = "linux") {
            for name in ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"] {
                let found = graph.in_system(name);
                graph.basic.extend(found);
            }
        }
        graph.has_system = !graph.basic.is_empty();
        graph.pin();
        let mut required = HashMap::default();
        let mut next = 0;
        while next < graph.libraries.len() {
            let owner = graph.libraries[next].owners.first().copied();
            let near = required.entry(owner).or_insert_with(|| {
                owner
                    .map(|owner| packages.with_required(owner))
                    .unwrap_or_default()
            });
            for name in graph.needed(next) {
                let found = graph.find(next, &name, near);
                graph.libraries[next].links.push(Link { name, found });
            }
            next += 1;
        }
        Some(graph)
    }

    fn add_recorded(&mut self) {
        let files = self.environment.files();
        let mut recorded = Vec::new();
        for (owner, installed) in self.packages.all.iter().enumerate() {
            recorded.extend(
                installed
                    .distribution
                    .libraries
                    .iter()
                    .map(|file| (owner, file)),
            );
        }
        let paths: Vec<Option<String>> = recorded
            .par_iter()
            .map(|(_, file)| files.real_path(&file.path))
            .collect();
        // A toolkit's stubs are for the linker alone.
        let mut distinct: Vec<&String> = paths
            .iter()
            .flatten()
            .filter(|path| !path.contains("/stubs/"))
            .collect();
        distinct.sort();
        distinct.dedup();
        let libraries: Vec<Library> = distinct
            .par_iter()
            .filter_map(|&path| Library::read(files, path.clone()))
            .collect();
        for (number, library) in libraries.iter().enumerate() {
            self.by_path.insert(library.path.clone(), Some(number));
            self.by_soname
                .entry(library.soname().to_owned())
                .or_default()
                .push(number);
        }
        self.libraries = libraries;
        for ((owner, file), path) in recorded.into_iter().zip(paths) {
            let Some(path) = path else {
                self.gone
                    .insert(text::base_name(&file.path).to_owned(), owner);
                continue;
            };
            let Some(&Some(number)) = self.by_path.get(&path) else {
                continue;
            };
            let library = &mut self.libraries[number];
            if !library.owners.contains(&owner) {
                let place = if file.size == Some(library.size) {
                    0
                } else {
                    library.owners.len()
                };
                library.owners.insert(place, owner);
            }
        }
        for (number, library) in self.libraries.iter().enumerate() {
            if let Some(&owner) = library.owners.first() {
                self.of_package[owner].push(number);
            }
        }
    }

    /// Toolkits bring some libraries for other CPUs.
    fn commonest_machine(&self) -> Option<u16> {
        let mut counts = std::collections::BTreeMap::new();
        for dynamic in self
            .libraries
            .iter()
            .filter_map(|library| library.dynamic.as_ref())
        {
            *counts.entry(dynamic.machine).or_insert(0) += 1;
        }
        counts
            .into_iter()
            .max_by_key(|&(_, count)| count)
            .map(|(machine, _)| machine)
    }

    pub fn is_for_this_cpu(&self, library: LibraryNumber) -> bool {
        self.libraries[library]
            .dynamic
            .as_ref()
            .is_none_or(|dynamic| dynamic.machine == self.machine)
    }

    fn interpreters_rpath(&self) -> Vec<String> {
        let files = self.environment.files();
        let prefix = &self.environment.prefix;
        let mut folders = Vec::new();
        if let Some(path) = files.real_path(&format!("{prefix}/bin/python"))
            && let Some(Ok(dynamic)) = files.open(&path).map(|bytes| dynamic::parse(&bytes))
        {
            folders = expanded(&dynamic.rpath, &path);
        }
        if self
            .packages
            .all
            .iter()
            .any(|installed| installed.is_condas())
        {
            folders.push(format!("{prefix}/lib"));
        }
        folders
    }

    fn needed(&self, library: LibraryNumber) -> Vec<String> {
        match &self.libraries[library].dynamic {
            Some(dynamic) if dynamic.machine == self.machine => dynamic.needed.clone(),
            _ => Vec::new(),
        }
    }

    /// Its RPATH and its RUNPATH.
    fn search_paths(&self, library: LibraryNumber) -> (Vec<String>, Vec<String>) {
        let Library {
            path,
            dynamic: Some(dynamic),
            ..
        } = &self.libraries[library]
        else {
            return (Vec::new(), Vec::new());
        };
        let mut rpath = expanded(&dynamic.rpath, path);
        if dynamic.runpath.is_empty() {
            rpath.extend(self.inherited.iter().cloned());
        }
        (rpath, expanded(&dynamic.runpath, path))
    }

    fn pin(&mut self) {
        if self.environment.parts[0].library_path.is_empty() {
            return;
        }
        for library in 0..self.libraries.len() {
            let (rpath, _) = self.search_paths(library);
            for name in self.needed(library) {
                if self
                    .in_folders(&rpath, &name)
                    .is_some_and(|found| self.is_inside(found))
                {
                    self.pinned.insert(name);
                }
            }
        }
    }

    pub fn is_inside(&self, library: LibraryNumber) -> bool {
        !self.libraries[library].owners.is_empty()
    }

    fn at(&mut self, path: &str) -> Option<LibraryNumber> {
        if let Some(&known) = self.by_path.get(path) {
            return known.filter(|&number| self.is_for_this_cpu(number));
        }
        let files = self.environment.files();
        let mut number = None;
        if let Some(real) = files.real_path(path) {
            number = self.by_path.get(&real).copied().flatten();
            if number.is_none()
                && let Some(library) = Library::read(files, real.clone())
            {
                number = Some(self.libraries.len());
                self.libraries.push(library);
                self.by_path.insert(real, number);
            }
        }
        self.by_path.insert(path.to_owned(), number);
        number.filter(|&number| self.is_for_this_cpu(number))
    }

    fn in_folders(&mut self, folders: &[String], name: &str) -> Option<LibraryNumber> {
        folders
            .iter()
            .find_map(|folder| self.at(&format!("{folder}/{name}")))
    }

    fn in_system(&mut self, name: &str) -> Option<LibraryNumber> {
        self.system
            .places(name)
            .iter()
            .find_map(|path| self.at(path))
    }

    /// `near` are the asker's package and those that it requires.
    fn find(&mut self, asker: LibraryNumber, name: &str, near: &[PackageNumber]) -> Found {
        if names::is_given(name) {
            return Found::Given;
        }
        if name.contains('/') {
            let paths = expanded(&[name.to_owned()], &self.libraries[asker].path);
            return self
                .at(&paths[0])
                .map_or(Found::Nowhere, |found| Found::At(found, Way::Ordinary));
        }
        let (rpath, runpath) = self.search_paths(asker);
        let by_rpath = self.in_folders(&rpath, name);
        if let Some(found) = by_rpath
            && self.is_inside(found)
        {
            return Found::At(found, Way::Ordinary);
        }
        let mut namesakes = self.by_soname.get(name).cloned().unwrap_or_default();
        namesakes.retain(|&number| self.is_for_this_cpu(number));
        // Such a library gets the RPATH of whatever loads it.
        let may_inherit = runpath.is_empty() && !namesakes.is_empty();
        if by_rpath.is_none() && !self.pinned.contains(name) && !may_inherit {
            let environment = self.environment;
            if let Some(found) = self.in_folders(&environment.parts[0].library_path, name) {
                return Found::At(found, Way::LibraryPath);
            }
        }
        let by_runpath = self.in_folders(&runpath, name);
        if let Some(found) = by_runpath
            && self.is_inside(found)
        {
            return Found::At(found, Way::Ordinary);
        }
        for package in near {
            if let Some(&found) = namesakes
                .iter()
                .find(|&&number| self.libraries[number].owners.contains(package))
            {
                return Found::At(found, Way::Ordinary);
            }
        }
        let environment = self.environment;
        let outside = by_rpath
            .or_else(|| self.in_folders(&environment.parts[0].library_path, name))
            .or(by_runpath)
            .or_else(|| self.in_system(name));
        let is_for_gpus = names::vendor(name).is_some() || names::is_torchs(name);
        match (outside, namesakes.first()) {
            // The framework that brought a GPU library has loaded it by then.
            (Some(_), Some(&found)) if is_for_gpus => Found::At(found, Way::Ordinary),
            (Some(found), _) => Found::At(found, Way::Ordinary),
            (None, Some(&found)) => Found::At(found, Way::Preloaded),
            (None, None) if !self.has_system && names::is_basic(name) => Found::Given,
            (None, None) => Found::Nowhere,
        }
    }

    /// `None` where they cannot be read.
    pub fn symbols(&self, library: LibraryNumber) -> Option<&Symbols> {
        let library = &self.libraries[library];
        let read = || dynamic::symbols(&self.environment.files().open(&library.path)?).ok();
        library.symbols.get_or_init(read).as_ref()
    }

    /// These libraries and all that they need, the nearest first.
    pub fn closure(&self, starts: impl IntoIterator<Item = LibraryNumber>) -> Vec<LibraryNumber> {
        let mut seen = HashSet::default();
        let mut found: Vec<LibraryNumber> = starts
            .into_iter()
            .filter(|&start| seen.insert(start))
            .collect();
        let mut next = 0;
        while let Some(&library) = found.get(next) {
            found.extend(
                self.libraries[library]
                    .linked()
                    .filter(|&other| seen.insert(other)),
            );
            next += 1;
        }
        found
    }
}

fn expanded(folders: &[String], library: &str) -> Vec<String> {
    let origin = folder_of(library);
    folders
        .iter()
        .map(|folder| {
            folder
                .replace("${ORIGIN}", origin)
                .replace("$ORIGIN", origin)
        })
        .collect()
}
