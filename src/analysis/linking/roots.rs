//! Judges each package by its roots: the libraries that none of its others needs.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::packages::PackageNumber;
use super::resolve::{Found, Graph, LibraryNumber, Way};
use super::{BrokenPackage, Lack, LinkProblem, Linking, blame, names};
use crate::arch::Vendor;
use crate::format::dynamic::Import;
use crate::inventory::PackageId;

/// Why a root does not load.
pub(super) struct Fault {
    pub asker: LibraryNumber,
    pub lack: Lack,
    /// The library that was expected to have it, where the asker names one.
    pub expected: Option<LibraryNumber>,
}

/// How much a package is likely to stand on a root, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Plugin,
    Module,
    GpuCode,
    ModuleWithGpuCode,
}

struct Root {
    library: LibraryNumber,
    closure: Vec<LibraryNumber>,
    rank: Rank,
    vendor: Option<Vendor>,
    fault: Option<Fault>,
}

struct Judge<'a> {
    graph: &'a Graph<'a>,
    code_paths: &'a HashSet<String>,
    /// For each library, the symbols that nothing which it needs itself supplies.
    leftovers: HashMap<LibraryNumber, Vec<&'a Import>>,
}

pub(super) fn judge(
    graph: &Graph,
    with_code: &HashSet<PackageId>,
    code_paths: &HashSet<String>,
    linking: &mut Linking,
) {
    let mut ours = Vec::new();
    for (package, installed) in graph.packages.all.iter().enumerate() {
        let mut links = graph.of_package[package]
            .iter()
            .flat_map(|&library| &graph.libraries[library].links);
        if with_code.contains(&installed.package().id)
            || links.any(|link| names::vendor(&link.name).is_some() || names::is_torchs(&link.name))
        {
            ours.push(package);
        }
    }
    let followed = graph.closure(
        ours.iter()
            .flat_map(|&package| graph.of_package[package].iter().copied()),
    );
    followed.par_iter().for_each(|&library| {
        graph.symbols(library);
    });
    let leftovers = followed
        .par_iter()
        .map(|&library| (library, leftovers(graph, library)))
        .collect();
    let judge = Judge {
        graph,
        code_paths,
        leftovers,
    };
    linking.libraries += followed.len();
    if !graph.has_system && !followed.is_empty() {
        linking
            .unchecked
            .push("the C and C++ libraries of the system that it runs on".to_owned());
    }
    let judged: Vec<Vec<Root>> = ours
        .par_iter()
        .map(|&package| judge.roots(package))
        .collect();
    for (package, roots) in ours.into_iter().zip(judged) {
        judge.report(package, &roots, linking);
    }
}

fn is_supplied(graph: &Graph, scope: &[LibraryNumber], import: &Import) -> bool {
    scope.iter().any(|&library| {
        graph
            .symbols(library)
            .is_some_and(|symbols| symbols.supply(import))
    })
}

fn leftovers<'a>(graph: &'a Graph, library: LibraryNumber) -> Vec<&'a Import> {
    let Some(symbols) = graph.symbols(library) else {
        return Vec::new();
    };
    let scope = graph.closure([library].into_iter().chain(graph.basic.iter().copied()));
    let links = &graph.libraries[library].links;
    let is_given = |file: &str| {
        links
            .iter()
            .any(|link| link.name == file && link.found == Found::Given)
    };
    let mut lacking = Vec::new();
    for import in &symbols.imports {
        let comes_with_its_library = import
            .version
            .as_ref()
            .is_some_and(|version| is_given(&version.file));
        if !comes_with_its_library
            && !is_supplied(graph, &scope, import)
            && !names::is_given_symbol(&import.name)
        {
            lacking.push(import);
        }
    }
    lacking
}

impl Judge<'_> {
    fn roots(&self, package: PackageNumber) -> Vec<Root> {
        let graph = self.graph;
        let own = &graph.of_package[package];
        let mut needed = HashSet::default();
        for &library in own {
            needed.extend(
                graph.libraries[library]
                    .linked()
                    .filter(|&other| other != library),
            );
        }
        // Python code may have loaded any of these for all to see.
        let near = graph.packages.with_required(package);
        let wide = graph.closure(
            near.iter()
                .flat_map(|&other| graph.of_package[other].iter().copied()),
        );
        let mut roots = Vec::new();
        for &library in own {
            let is_module = graph
                .symbols(library)
                .is_some_and(|symbols| symbols.is_python_module);
            if (needed.contains(&library) && !is_module) || !graph.is_for_this_cpu(library) {
                continue;
            }
            let closure = graph.closure([library]);
            let has_code = closure.iter().any(|other| {
                own.contains(other) && self.code_paths.contains(&graph.libraries[*other].path)
            });
            let rank = match (is_module, has_code) {
                (false, false) => Rank::Plugin,
                (true, false) => Rank::Module,
                (false, true) => Rank::GpuCode,
                (true, true) => Rank::ModuleWithGpuCode,
            };
            let mut links = closure
                .iter()
                .flat_map(|&other| &graph.libraries[other].links);
            let vendor = links.find_map(|link| names::vendor(&link.name));
            let fault = self
                .missing_library(&closure)
                .or_else(|| self.missing_version(&closure))
                .or_else(|| self.missing_symbols(&closure, &wide));
            roots.push(Root {
                library,
                closure,
                rank,
                vendor,
                fault,
            });
        }
        roots
    }

    fn missing_library(&self, closure: &[LibraryNumber]) -> Option<Fault> {
        let mut faults = Vec::new();
        for &asker in closure {
            let library = &self.graph.libraries[asker];
            if library.dynamic.is_none() {
                return Some(Fault {
                    asker: closure[0],
                    lack: Lack::Damaged(library.name().to_owned()),
                    expected: Some(asker),
                });
            }
            let missing = library
                .links
                .iter()
                .filter(|link| link.found == Found::Nowhere);
            faults.extend(missing.map(|link| (asker, &link.name)));
        }
        // The runtime's name tells best which toolkit it was built for.
        let (asker, name) = faults
            .into_iter()
            .min_by_key(|(_, name)| (names::stem(name) != "libcudart", !names::is_core(name)))?;
        Some(Fault {
            asker,
            lack: Lack::Library(name.clone()),
            expected: None,
        })
    }

    /// The library that the asker gets for the file which is to define a symbol's version.
    fn expected(&self, asker: LibraryNumber, import: &Import) -> Option<LibraryNumber> {
        let file = &import.version.as_ref()?.file;
        match self.graph.libraries[asker]
            .links
            .iter()
            .find(|link| link.name == *file)?
            .found
        {
            Found::At(library, _) => Some(library),
            Found::Given | Found::Nowhere => None,
        }
    }

    fn missing_version(&self, closure: &[LibraryNumber]) -> Option<Fault> {
        for &asker in closure {
            for import in &self.leftovers[&asker] {
                if let Some(version) = &import.version
                    && let Some(expected) = self.expected(asker, import)
                    && self
                        .graph
                        .symbols(expected)
                        .is_some_and(|symbols| symbols.lack_version(&version.name))
                {
                    let lack = Lack::Version {
                        name: version.name.clone(),
                        library: version.file.clone(),
                    };
                    return Some(Fault {
                        asker,
                        lack,
                        expected: Some(expected),
                    });
                }
            }
        }
        None
    }

    fn missing_symbols(&self, closure: &[LibraryNumber], wide: &[LibraryNumber]) -> Option<Fault> {
        let graph = self.graph;
        // The loader binds what lies deepest first.
        for &asker in closure.iter().rev() {
            let mut lacking = self.leftovers[&asker].clone();
            lacking.retain(|import| !is_supplied(graph, closure, import));
            if lacking.is_empty() {
                continue;
            }
            let loaded: HashSet<&str> = closure
                .iter()
                .map(|&library| graph.libraries[library].soname())
                .collect();
            let mut others = wide.to_vec();
            others.retain(|&library| !loaded.contains(graph.libraries[library].soname()));
            lacking.retain(|import| !is_supplied(graph, &others, import));
            if let Some(first) = lacking.first()
                && !self.is_bridge(closure, &lacking)
            {
                let lack = Lack::Symbols {
                    first: first.name.clone(),
                    count: lacking.len(),
                };
                return Some(Fault {
                    asker,
                    lack,
                    expected: self.expected(asker, first),
                });
            }
        }
        None
    }

    /// A bridge to another framework links nothing of the environment, and is loaded once that framework is.
    fn is_bridge(&self, closure: &[LibraryNumber], lacking: &[&Import]) -> bool {
        let graph = self.graph;
        if closure[1..].iter().any(|&library| graph.is_inside(library)) {
            return false;
        }
        let mut inside = (0..graph.libraries.len()).filter(|&library| graph.is_inside(library));
        inside.any(|library| {
            lacking
                .iter()
                .all(|import| is_supplied(graph, &[library], import))
        })
    }

    /// The only module that lacks a library, beside one that loads the package's GPU code which it builds on.
    fn is_lone_extra(&self, root: &Root, fault: &Fault, roots: &[Root]) -> bool {
        let has_code = |library: &&LibraryNumber| {
            self.code_paths
                .contains(&self.graph.libraries[**library].path)
        };
        let package = self
            .graph
            .of_package
            .iter()
            .find(|own| own.contains(&root.library));
        let bases: Vec<&LibraryNumber> = root.closure[1..]
            .iter()
            .filter(has_code)
            .filter(|base| package.is_some_and(|own| own.contains(base)))
            .collect();
        let modules = roots
            .iter()
            .filter(|other| other.rank == Rank::ModuleWithGpuCode);
        let has_sound_peer = modules.clone().any(|other| {
            other.fault.is_none() && bases.iter().any(|base| other.closure.contains(base))
        });
        fault.asker == root.library
            && has_sound_peer
            && modules.filter(|other| other.fault.is_some()).count() == 1
    }

    /// Whether a package works without a root that does not load.
    fn is_optional(&self, root: &Root, fault: &Fault, roots: &[Root]) -> bool {
        let graph = self.graph;
        let has_peer = roots
            .iter()
            .any(|other| other.fault.is_none() && other.rank >= root.rank);
        // Of a plugin's builds for several releases, the package takes the one that fits, or does without.
        let build = names::without_build(&graph.libraries[root.library].path);
        if root.rank == Rank::Plugin
            && roots
                .iter()
                .filter(|other| names::without_build(&graph.libraries[other.library].path) == build)
                .count()
                > 1
        {
            return true;
        }
        match &fault.lack {
            Lack::Library(name) if names::is_core(name) || graph.gone.contains_key(name) => false,
            Lack::Library(_) if root.rank == Rank::Plugin => true,
            // It adds something to a library of its package that loads without it.
            Lack::Library(name)
                if root.rank == Rank::GpuCode
                    && fault.asker == root.library
                    && !self
                        .code_paths
                        .contains(&graph.libraries[root.library].path) =>
            {
                names::vendor(name).is_none()
            }
            Lack::Library(name) if root.rank == Rank::GpuCode => {
                has_peer && (names::vendor(name).is_none() || name.starts_with("libnvinfer"))
            }
            Lack::Library(_) if root.rank == Rank::ModuleWithGpuCode => {
                self.is_lone_extra(root, fault, roots)
            }
            Lack::Library(_) => has_peer && root.rank == Rank::Module,
            // It is for a program that has those symbols.
            Lack::Symbols { .. } => {
                root.rank == Rank::Plugin
                    && !root.closure[1..]
                        .iter()
                        .any(|&library| graph.is_inside(library))
            }
            Lack::Version { .. } | Lack::Damaged(_) | Lack::Preloading(_) => false,
        }
    }

    /// A GPU library that a root finds only because some other package has it.
    fn preloading(&self, root: &Root) -> Option<Fault> {
        let links = &self.graph.libraries[root.library].links;
        if root.rank < Rank::GpuCode || links.iter().any(|link| names::is_torchs(&link.name)) {
            return None;
        }
        links.iter().find_map(|link| match link.found {
            Found::At(library, Way::Preloaded) if names::is_core(&link.name) => Some(Fault {
                asker: root.library,
                lack: Lack::Preloading(link.name.clone()),
                expected: Some(library),
            }),
            _ => None,
        })
    }

    fn report(&self, package: PackageNumber, roots: &[Root], linking: &mut Linking) {
        let graph = self.graph;
        let installed = &graph.packages.all[package];
        let build = |root: &Root| {
            (
                names::without_build(&graph.libraries[root.library].path),
                root.vendor,
            )
        };
        let sound_builds: HashSet<_> = roots
            .iter()
            .filter(|root| root.fault.is_none())
            .map(build)
            .collect();
        let mut ranked: Vec<&Root> = roots.iter().collect();
        ranked.sort_by_key(|root| std::cmp::Reverse(root.rank));
        let mut problems = Vec::new();
        for root in ranked {
            let path = &graph.libraries[root.library].path;
            let file = path
                .strip_prefix(&installed.installation.root)
                .unwrap_or(path)
                .trim_start_matches('/');
            let preloading = self.preloading(root);
            let Some(fault) = root.fault.as_ref().or(preloading.as_ref()) else {
                continue;
            };
            if root.fault.is_some() && sound_builds.contains(&build(root)) {
                linking.spare_builds.insert(format!(
                    "{}/{file}",
                    installed.installation.info.label.trim_end_matches('/')
                ));
                continue;
            }
            problems.push(LinkProblem {
                file: file.to_owned(),
                asker: graph.libraries[fault.asker].name().to_owned(),
                lack: fault.lack.clone(),
                blame: blame::of(graph, package, fault),
                vendor: root.vendor,
                is_fatal: root.fault.is_some() && !self.is_optional(root, fault, roots),
            });
        }
        if !problems.is_empty() {
            let file = installed
                .installation
                .file_of(&installed.distribution.package);
            linking.packages.push(BrokenPackage { file, problems });
        }
    }
}
