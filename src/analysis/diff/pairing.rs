//! Which file and kernel of one build is which of the other.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;

use super::side::{Build, BuildKernel, COMPARED};
use crate::arch::Target;
use crate::format::model::Kind;
use crate::name::Name;
use crate::name::syntax::{self, Signature};
use crate::query::Field;

/// Old and new; one of them can be missing.
pub(super) type Pair<'a> = [Option<&'a Arc<BuildKernel>>; 2];

/// Gives a file the path of its counterpart, where the two are the same file under different paths.
pub(super) fn align_files(old: &mut Build, new: &mut Build) {
    adopt_path(old, new);
    adopt_path(new, old);
    let later = single_files(new, old);
    for (lasting, paths) in single_files(old, new) {
        if let ([before], Some([after])) = (&paths[..], later.get(&lasting).map(Vec::as_slice))
            && let Some(file) = old.files.remove(before)
        {
            old.files.insert(after.clone(), file);
        }
    }
}

/// Pairs the files that are still single where each has most of the other's kernels, as a renamed library does.
pub(super) fn align_renamed(old: &mut Build, new: &Build) {
    /// A kernel that more files have, as in Triton's cache, tells none of them apart.
    const MOST_HOLDERS: usize = 8;

    let arrivals = templates_of_single_files(new, old);
    let mut holders: HashMap<&str, Vec<usize>> = HashMap::default();
    for (index, (_, templates)) in arrivals.iter().enumerate() {
        for template in templates {
            holders.entry(template).or_default().push(index);
        }
    }
    let mut suitors = vec![Vec::new(); arrivals.len()];
    for (path, templates) in templates_of_single_files(old, new) {
        let mut shared: HashMap<usize, usize> = HashMap::default();
        let of_templates = templates
            .iter()
            .filter_map(|template| holders.get(template));
        for &index in of_templates
            .filter(|files| files.len() <= MOST_HOLDERS)
            .flatten()
        {
            *shared.entry(index).or_default() += 1;
        }
        shared.retain(|&index, count| *count * 2 > templates.len().max(arrivals[index].1.len()));
        if shared.len() == 1
            && let Some(&index) = shared.keys().next()
        {
            suitors[index].push(path.to_owned());
        }
    }
    let later_paths: Vec<String> = arrivals
        .iter()
        .map(|(path, _)| (*path).to_owned())
        .collect();
    for (after, paths) in later_paths.into_iter().zip(suitors) {
        if let [before] = &paths[..]
            && let Some(file) = old.files.remove(before)
        {
            old.files.insert(after, file);
        }
    }
}

fn templates_of_single_files<'a>(
    own: &'a Build,
    other: &Build,
) -> Vec<(&'a str, foldhash::HashSet<&'a str>)> {
    let mut files = Vec::new();
    for (path, file) in own
        .files
        .iter()
        .filter(|(path, _)| !other.files.contains_key(*path))
    {
        files.push((
            path.as_str(),
            file.kernels
                .iter()
                .map(|kernel| kernel.name.template())
                .collect(),
        ));
    }
    files
}

/// The paths that `other` lacks, by what lasts of them.
fn single_files(own: &Build, other: &Build) -> HashMap<String, Vec<String>> {
    let mut by_path: HashMap<String, Vec<String>> = HashMap::default();
    for path in own
        .files
        .keys()
        .filter(|path| !other.files.contains_key(*path))
    {
        by_path
            .entry(lasting_path(path))
            .or_default()
            .push(path.clone());
    }
    by_path
}

/// A path without the versions of its package, its library and Python, or the hash that auditwheel adds.
fn lasting_path(path: &str) -> String {
    static VERSIONS: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"[-_]\d[^/]*\.(?:whl|deb|rpm|conda)\b",
            r"\bpkg-[^/]*\.tar\.zst|\.tar(?:\.[a-z0-9]+)?\b",
            r"\.(?:cpython-|cp|pypy)\d+[^./]*|\.abi3t?\b",
            r"(?:[-.][0-9a-f]{8}|-\d+(?:\.\d+)+)*\.so(?:\.\d+)*$",
            r"(?:_\d+)*(?:-[0-9a-f]{32}|\.[0-9a-f]{8})?\.dll$",
            r"[-_.]?\d+(?:\.\d+)+",
        ];
        Regex::new(&patterns.join("|")).expect("a valid pattern")
    });
    VERSIONS.replace_all(path, "").into_owned()
}

/// A lone file pairs with another lone file, or, if it was named itself, with its namesake in a folder.
fn adopt_path(lone: &mut Build, other: &Build) {
    let mut files = lone.files.iter();
    let (Some((path, file)), None) = (files.next(), files.next()) else {
        return;
    };
    let mut candidates: Vec<&String> = other.files.keys().collect();
    if candidates.len() > 1 {
        candidates.retain(|theirs| file.is_named && crate::text::base_name(theirs) == path);
    }
    if let [theirs] = candidates[..]
        && let Some((_, file)) = lone.files.pop_first()
    {
        lone.files.insert(theirs.clone(), file);
    }
}

/// Pairs the kernels of one file, in the new file's order and then the old one's.
/// `stated` are the facts that both sides have.
pub(super) fn pair<'a>(
    old: &'a [Arc<BuildKernel>],
    new: &'a [Arc<BuildKernel>],
    stated: &[usize],
) -> Vec<Pair<'a>> {
    let mut matching = Matching {
        old,
        new,
        partners: vec![None; new.len()],
        is_taken: vec![false; old.len()],
    };

    // Among repeats of a name, equal ones cancel first.
    matching.pair_by(|entry| (place(entry), &entry.name, facts(entry, stated)));
    matching.pair_by(|entry| (place(entry), &entry.name));
    matching.pair_by(|entry| {
        (
            place(entry),
            lasting_name(&entry.name),
            facts(entry, stated),
        )
    });
    matching.pair_by(|entry| (place(entry), lasting_name(&entry.name)));
    // A C++ symbol changes with the parameters. Among overloads, the first parameter mostly tells which is which.

    matching.pair_by(|entry| (place(entry), function(entry, 1)));
    matching.pair_by(|entry| (place(entry), function(entry, 0)));

    let kept = new
        .iter()
        .zip(matching.partners)
        .map(|(entry, partner)| [partner.map(|at| &old[at]), Some(entry)]);
    let removed = old
        .iter()
        .zip(matching.is_taken)
        .filter(|(_, is_taken)| !is_taken);
    kept.chain(removed.map(|(entry, _)| [Some(entry), None]))
        .collect()
}

fn place(kernel: &BuildKernel) -> (Kind, &Option<Target>) {
    (kernel.kind, &kernel.target)
}

/// Without those that follow from the others, and that saved output may have for another launch, or not at all.
fn facts<'a>(kernel: &'a BuildKernel, stated: &[usize]) -> Vec<(Option<u64>, Cow<'a, str>)> {
    let mut facts = Vec::new();
    for &fact in stated
        .iter()
        .filter(|&&fact| !matches!(COMPARED[fact], Field::Occupancy | Field::UnstatedSpills))
    {
        let value = &kernel.facts[fact];
        facts.push(match value.number() {
            Some(number) => (Some(number), "".into()),
            None => (None, value.text()),
        });
    }
    facts
}

/// The function's name, and this many of its parameters.
fn function(kernel: &BuildKernel, parameters: usize) -> (String, String) {
    let name = lasting_name(&kernel.name);
    let signature = Signature::of(&name);
    let all = syntax::items(signature.parameters.unwrap_or_default());
    (
        signature.name.to_owned(),
        all.into_iter().take(parameters).collect(),
    )
}

struct Matching<'a> {
    old: &'a [Arc<BuildKernel>],
    new: &'a [Arc<BuildKernel>],
    /// For each new kernel, the index of its old one.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Matching<'a> {
    /// Pairs the kernels that are still single and have equal keys, in file order.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a BuildKernel) -> K) {
        if self.partners.iter().all(Option::is_some) {
            return;
        }
        let mut waiting = HashMap::<K, VecDeque<usize>>::default();
        for (index, entry) in self
            .old
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.is_taken[*index])
        {
            waiting.entry(key(entry)).or_default().push_back(index);
        }
        if waiting.is_empty() {
            return;
        }
        let single = self
            .new
            .iter()
            .zip(&mut self.partners)
            .filter(|(_, partner)| partner.is_none());
        for (entry, partner) in single {
            *partner = waiting.get_mut(&key(entry)).and_then(VecDeque::pop_front);
            if let Some(index) = *partner {
                self.is_taken[index] = true;
            }
        }
    }
}

/// The types of a C++ kernel's parameters, without what a caller cannot get wrong.
pub(super) fn parameter_types(name: &Name) -> Option<Vec<String>> {
    let name = lasting_name(name);
    let mut types = Vec::new();
    for item in syntax::items(Signature::of(&name).parameters?) {
        types.push(
            item.replace(" const", "")
                .replace(" restrict", "")
                .replace(" volatile", ""),
        );
    }
    Some(types)
}

/// A name without what changes from build to build by itself: versioned, anonymous and `detail` namespaces,
/// and the hashes that make a static kernel unique.
pub(super) fn lasting_name(name: &Name) -> String {
    static NOISE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?-u)^__nv_static_\d+_\w*?_(_Z)|(?:\.|__)(?:intern|static|anon|llvm)(?:\.|__)[0-9a-f]+$",
            r"(?-u)\(anonymous namespace\)::|\b(?:[A-Z]+_\d{5}\w*|\w+_\d\w*_NS|_V_\d\w*|detail|_*[vV]\d[\d_]*|__\d+|_GLOBAL__N\w*|_INTERNAL\w*)::",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let symbol = NOISE[0].replace_all(name.stored(), "$1");
    let name = if symbol == name.stored() {
        name.clone()
    } else {
        Name::new(&symbol)
    };
    NOISE[1].replace_all(name.demangled(), "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_path_through_versions() {
        for (old, new) in [
            ("ops/_C.cpython-312-x86_64-linux-gnu.so", "ops/_C.abi3.so"),
            ("ops/_C.cp312-win_amd64.pyd", "ops/_C.cp313-win_amd64.pyd"),
            (
                "lib/python3.12/libops.so.12.8.4",
                "lib/python3.13/libops.so.13",
            ),
            (
                "ops.libs/libops-0a1b2c3d.so.1.0",
                "ops.libs/libops-99887766.so.1.1",
            ),
            ("bin/ops64_12.dll", "bin/ops64_13.dll"),
            (
                "ops-1.0-cp312-linux.whl/ops-1.0.data/k.so",
                "ops-1.1rc1-cp313-linux.whl/ops-1.1.data/k.so",
            ),
            (
                "pkg-ops-1.0-h1_0.tar.zst/lib/k.so",
                "pkg-ops-1.1-h2_0.tar.zst/lib/k.so",
            ),
            ("data.tar.xz/usr/lib/k.so", "data.tar.zst/usr/lib/k.so"),
        ] {
            assert_eq!(lasting_path(old), lasting_path(new));
        }
        assert_ne!(
            lasting_path("libops_cuda128.so"),
            lasting_path("libops_cuda130.so")
        );
        assert_ne!(
            lasting_path("gemm_sm80.cubin"),
            lasting_path("gemm_sm90.cubin")
        );
    }

    #[test]
    fn versions_and_hashes_are_no_part_of_a_name() {
        let lasting = |symbol| lasting_name(&Name::new(symbol));
        let cub = [
            "_ZN3cub41CUB_200500_600_700_750_800_860_890_900_NS11EmptyKernelIvEEvv",
            "_ZN3cub17_V_300000_SM_100011EmptyKernelIvEEvv",
            "_ZN3cub21CUB_300001_SM_750_8006detail11EmptyKernelIvEEvv",
            "_ZN3cub11EmptyKernelIvEEvv",
        ];
        assert_eq!(cub.map(lasting), ["void cub::EmptyKernel<void>()"; 4]);
        let local = [
            "_ZN12_GLOBAL__N_14fillEv",
            "_ZN2v24fillEv",
            "_Z4fillv.intern.5a2f",
            "__nv_static_25__b1c2_4_a_cu_d3__Z4fillv",
        ];
        assert_eq!(local.map(lasting), ["fill()"; 4]);
        assert_eq!(
            ["_ZN4sm804fillEv", "_Z7fill_v2v"].map(lasting),
            ["sm80::fill()", "fill_v2()"]
        );
    }
}
