//! What changed between two builds, either of which may be saved `kernels --format json` output.

mod change;
pub(crate) mod data;
mod gate;
mod lines;
mod pairing;
mod saved;
mod side;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::arch::natural_order;
use crate::arch::occupancy::Launch;
use crate::inventory::CodeObject;
use crate::query::{Field, Filter};
use crate::text;
pub(crate) use change::{Change, Impact};
pub(crate) use gate::Gate;
pub(crate) use lines::{DiffLine, Mark, line_diff};
pub(crate) use saved::{Saved, Source};
use side::{Build, BuildFile};
pub(crate) use side::{COMPARED, Entry, Side};

#[derive(Clone, Debug, Default)]
pub(crate) struct Diff {
    /// The package and version of each side, where it has just one.
    pub versions: [Option<String>; 2],
    /// Whether either side has several files with kernels.
    pub has_several_files: bool,
    /// In natural order. Their kernels are not among the changes.
    pub processors_added: Vec<ProcessorChange>,
    pub processors_removed: Vec<ProcessorChange>,
    /// Relative paths that only one side has.
    pub files_added: Vec<String>,
    pub files_removed: Vec<String>,
    /// By their worst [`Impact`], so regressions first.
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub uncompared: Uncompared,
    basis: Basis,
    /// The machine code of the selected kernels, old and new.
    pub code_bytes: [u64; 2],
    /// `None` when a side is saved output, or a filter selects only a part.
    pub disk_bytes: Option<[u64; 2]>,
}

/// Code that may have changed, for all that we can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Uncompared {
    /// Their numbers are equal, but they have no hash of their code.
    pub kernels: usize,
    /// Their kernels cannot be listed, and the other side does not have the same bytes.
    pub objects: usize,
}

impl Uncompared {
    pub fn describe(self) -> Option<String> {
        let parts = [
            (self.kernels, "kernel", "with equal numbers"),
            (
                self.objects,
                "code object",
                "whose kernels cannot be listed",
            ),
        ];
        let parts = parts
            .iter()
            .filter(|part| part.0 > 0)
            .map(|(count, noun, which)| format!("{} {which}", text::count(*count, noun)));
        if self != Self::default() {
            Some(format!(
                "the code of {} could not be compared",
                parts.collect::<Vec<_>>().join(", and of ")
            ))
        } else {
            None
        }
    }
}

/// What there was to compare.
#[derive(Clone, Debug, Default)]
struct Basis {
    old_has_processors: bool,
    /// The selected kernels of each side.
    kernels: [usize; 2],
    pairs: usize,
    /// The pairs whose occupancy is for the same launch.
    same_launch: usize,
    /// The pairs of machine code of which a side does not record its spills.
    without_spills: usize,
    /// The facts that both sides have.
    stated: Vec<Field>,
}

/// Tells code objects apart by their bytes, each of which it reads once.
#[derive(Default)]
struct Hashes(HashMap<*const CodeObject, Option<u64>>);

impl Hashes {
    fn of(&mut self, object: &Arc<CodeObject>) -> Option<u64> {
        let hash = || {
            object
                .stored_bytes()
                .ok()
                .map(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes))
        };
        *self.0.entry(Arc::as_ptr(object)).or_insert_with(hash)
    }

    fn have_same_object(&mut self, old: &Entry, new: &Entry) -> bool {
        let [old, new] = [old, new].map(|entry| self.of(&entry.row()?.object));
        old.is_some() && old == new
    }

    /// The objects of the side that has more of those which the other lacks.
    fn unmatched(&mut self, sides: [&[Arc<CodeObject>]; 2]) -> usize {
        let [old, new] = sides.map(|side| {
            side.iter()
                .map(|object| self.of(object))
                .collect::<Vec<_>>()
        });
        let lacking = |own: &[Option<u64>], other: &[Option<u64>]| {
            let other: BTreeSet<_> = other.iter().flatten().collect();
            own.iter()
                .filter(|hash| hash.is_none_or(|hash| !other.contains(&hash)))
                .count()
        };
        lacking(&old, &new).max(lacking(&new, &old))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProcessorChange {
    pub processor: String,
    /// The files that gained or lost it, where others have it on both sides; else empty.
    pub only_in: Vec<String>,
}

impl Diff {
    /// "Worse: 5 kernels spill more. Better: 12 have higher occupancy.", or nothing if none is either.
    pub fn headline(&self) -> Option<String> {
        let ways = [
            (Impact::Spills, "more spills", "fewer spills"),
            (Impact::Occupancy, "lower occupancy", "higher occupancy"),
            (Impact::Stack, "a larger stack", "a smaller stack"),
            (Impact::Params, "other parameters", ""),
        ];
        let told = |is_worse: bool| {
            let counts = ways.iter().filter_map(|&(impact, worse, better)| {
                let is_so = |change: &&Change| {
                    if is_worse {
                        change.has(impact)
                    } else {
                        change.improves(impact)
                    }
                };
                let count = self.changes.iter().filter(is_so).count();
                let what = if is_worse { worse } else { better };
                (count > 0 && !what.is_empty())
                    .then(|| format!("{what} in {}", text::grouped(count as u64)))
            });
            counts.collect::<Vec<_>>().join(", ")
        };
        let [worse, better] = [true, false].map(told);
        let or_nothing = |told: &str| {
            if told.is_empty() {
                "nothing".to_owned()
            } else {
                told.to_owned()
            }
        };
        if !worse.is_empty() || !better.is_empty() {
            Some(format!(
                "Worse: {}. Better: {}.",
                or_nothing(&worse),
                or_nothing(&better)
            ))
        } else {
            None
        }
    }
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.processors_added.is_empty()
            && self.processors_removed.is_empty()
            && self.files_added.is_empty()
            && self.files_removed.is_empty()
    }
}

/// Kernels pair whatever the filter says, and a change is kept when it selects either side.
pub(crate) fn diff(old: Side, new: Side, filter: &Filter, launch: Launch) -> Diff {
    let disk_bytes = match (old, new) {
        (Side::Inventory(old), Side::Inventory(new)) => Some([old.disk_bytes, new.disk_bytes]),
        _ => None,
    };
    // Saved output has no trace of an object without kernels, so those count only between two inventories.
    let (mut old, mut new) = rayon::join(
        || Build::of(old, filter, launch, disk_bytes.is_some()),
        || Build::of(new, filter, launch, disk_bytes.is_some()),
    );
    pairing::align_files(&mut old, &mut new);
    let only_in = |a: &Build, b: &Build| {
        let alone = a
            .files
            .iter()
            .filter(|(path, file)| !b.files.contains_key(*path) && file.is_selected());
        alone.map(|(path, _)| path.clone()).collect()
    };
    let mut diff = Diff {
        versions: [old.version(), new.version()],
        has_several_files: old.files.len() > 1 || new.files.len() > 1,
        processors_added: processors_only_in(&new, &old),
        processors_removed: processors_only_in(&old, &new),
        files_added: only_in(&new, &old),
        files_removed: only_in(&old, &new),
        disk_bytes: disk_bytes.filter(|_| filter.is_empty()),
        ..Diff::default()
    };

    let stated: Vec<_> = (0..COMPARED.len())
        .filter(|&fact| old.states[fact] && new.states[fact])
        .collect();
    let mut hashes = Hashes::default();
    diff.uncompared.objects = hashes.unmatched([&old.unlisted, &new.unlisted]);
    diff.basis.old_has_processors = old.files.values().any(BuildFile::is_selected);
    diff.basis.stated = stated.iter().map(|&fact| COMPARED[fact]).collect();
    let old_processors = old.processors();
    let new_processors = new.processors();
    for path in old
        .files
        .keys()
        .chain(new.files.keys())
        .collect::<BTreeSet<_>>()
    {
        let before = old.files.get(path);
        let after = new.files.get(path);
        let is_on_both_sides = |entry: &Entry| {
            let has = |file: Option<&BuildFile>, all: &BTreeSet<&str>, name| match file {
                Some(file) => file.processors.contains_key(name),
                None => all.contains(name),
            };
            entry.processor_name().is_none_or(|name| {
                has(before, &old_processors, name) && has(after, &new_processors, name)
            })
        };
        let [before, after] =
            [before, after].map(|file| file.map_or(&[][..], |file| &file.kernels));
        for pair in pairing::pair(before, after, &stated) {
            let mut entries = pair.iter().flatten();
            if !entries.clone().any(|entry| entry.is_selected) {
                continue;
            }
            let sizes = pair
                .map(|entry| entry.map_or(Some(0), |entry| entry.fact(Field::CodeBytes).number()));
            for side in 0..2 {
                // A size that only one side knows is no growth.
                let size = sizes[side]
                    .filter(|_| sizes[1 - side].is_some())
                    .unwrap_or(0);
                diff.code_bytes[side] = diff.code_bytes[side].saturating_add(size);
                diff.basis.kernels[side] += usize::from(pair[side].is_some());
            }
            let both = pair[0].zip(pair[1]);
            diff.basis.pairs += usize::from(both.is_some());
            diff.basis.same_launch +=
                usize::from(both.is_some_and(|(old, new)| !change::has_other_launch(old, new)));
            diff.basis.without_spills +=
                usize::from(both.is_some_and(|(old, new)| change::hides_spills(old, new)));
            if entries.all(|entry| is_on_both_sides(entry)) {
                match Change::between(pair, &stated) {
                    Some(change) => diff.changes.push(change),
                    None if both.is_some_and(|(old, new)| {
                        change::is_code_unknown(old, new) && !hashes.have_same_object(old, new)
                    }) =>
                    {
                        diff.uncompared.kernels += 1
                    }
                    None => diff.unchanged += 1,
                }
            }
        }
    }
    diff.changes.sort_by_cached_key(Change::rank);
    diff
}

/// The processors that `a` has and `b` has not, in all or in a file that both have.
fn processors_only_in(a: &Build, b: &Build) -> Vec<ProcessorChange> {
    let anywhere = b.processors();
    let mut files = BTreeMap::<&str, Vec<String>>::new();
    for (path, file) in &a.files {
        for (processor, _) in file
            .processors
            .iter()
            .filter(|(_, is_selected)| **is_selected)
        {
            if !anywhere.contains(processor.as_str()) {
                files.entry(processor).or_default();
            } else if b
                .files
                .get(path)
                .is_some_and(|other| !other.processors.contains_key(processor))
            {
                files.entry(processor).or_default().push(path.clone());
            }
        }
    }
    let mut changes: Vec<_> = files
        .into_iter()
        .map(|(processor, only_in)| ProcessorChange {
            processor: processor.to_owned(),
            only_in,
        })
        .collect();
    changes.sort_by(|a, b| natural_order(&a.processor, &b.processor));
    changes
}
