//! What changed between two builds, either of which may be saved `kernels --format json` output.

mod change;
pub(crate) mod data;
mod gate;
mod lines;
mod outline;
mod pairing;
mod saved;
mod side;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::arch::natural_order;
use crate::inventory::{CodeObject, Object, ObjectId};
use crate::query::{Field, Query};
use crate::text;
use pairing::Pair;
use side::{Build, BuildFile};

pub(crate) use change::{Change, Impact};
pub(crate) use gate::Gate;
pub(crate) use lines::{CodeLine, DiffLine, Mark, line_diff};
pub(crate) use saved::{Saved, Source};
pub(crate) use side::{BuildKernel, COMPARED, Side};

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
        let mut parts = Vec::new();
        if self.kernels > 0 {
            parts.push(format!(
                "{} with equal numbers",
                text::count(self.kernels, "kernel")
            ));
        }
        if self.objects > 0 {
            parts.push(format!(
                "{} whose kernels cannot be listed",
                text::count(self.objects, "code object")
            ));
        }
        if parts.is_empty() {
            return None;
        }
        Some(format!(
            "the code of {} could not be compared",
            parts.join(", and of ")
        ))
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
struct Hashes(HashMap<ObjectId, Option<u64>>);

impl Hashes {
    fn of(&mut self, object: &CodeObject) -> Option<u64> {
        *self.0.entry(object.id()).or_insert_with(|| {
            let bytes = object.stored_bytes().ok()?;
            Some(xxhash_rust::xxh3::xxh3_64(&bytes))
        })
    }

    fn have_same_object(&mut self, old: &BuildKernel, new: &BuildKernel) -> bool {
        let (Some(old), Some(new)) = (old.row(), new.row()) else {
            return false;
        };
        let hash = self.of(&old.object);
        hash.is_some() && hash == self.of(&new.object)
    }

    /// The objects of `own` whose bytes `other` does not have.
    fn unmatched(&mut self, own: &[Object], other: &[Object]) -> usize {
        let others: BTreeSet<u64> = other.iter().filter_map(|object| self.of(object)).collect();
        let hashes = own.iter().map(|object| self.of(object));
        hashes
            .filter(|hash| hash.is_none_or(|hash| !others.contains(&hash)))
            .count()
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
        const WORSE: [(Impact, &str); 4] = [
            (Impact::Spills, "more spills"),
            (Impact::Occupancy, "lower occupancy"),
            (Impact::Stack, "a larger stack"),
            (Impact::Params, "other parameters"),
        ];
        const BETTER: [(Impact, &str); 3] = [
            (Impact::Spills, "fewer spills"),
            (Impact::Occupancy, "higher occupancy"),
            (Impact::Stack, "a smaller stack"),
        ];

        let worse = self.tally(&WORSE, Change::has);
        let better = self.tally(&BETTER, Change::improves);
        if worse.is_none() && better.is_none() {
            return None;
        }
        Some(format!(
            "Worse: {}. Better: {}.",
            worse.as_deref().unwrap_or("nothing"),
            better.as_deref().unwrap_or("nothing")
        ))
    }

    fn tally(&self, ways: &[(Impact, &str)], is_so: fn(&Change, Impact) -> bool) -> Option<String> {
        let mut told = Vec::new();
        for &(impact, what) in ways {
            let count = self
                .changes
                .iter()
                .filter(|change| is_so(change, impact))
                .count();
            if count > 0 {
                told.push(format!("{what} in {}", text::grouped(count as u64)));
            }
        }
        if told.is_empty() {
            None
        } else {
            Some(told.join(", "))
        }
    }
    pub fn having(&self, impact: Impact) -> Vec<&Change> {
        self.changes
            .iter()
            .filter(|change| change.has(impact))
            .collect()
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
pub(crate) fn diff(old: Side, new: Side, query: Query) -> Diff {
    let disk_bytes = match (old, new) {
        (Side::Inventory(old), Side::Inventory(new)) => Some([old.disk_bytes, new.disk_bytes]),
        _ => None,
    };
    // Saved output has no trace of an object without kernels, so those count only between two inventories.
    let counts_objects = disk_bytes.is_some();
    let (mut old, mut new) = rayon::join(
        || Build::of(old, query, counts_objects),
        || Build::of(new, query, counts_objects),
    );
    pairing::align_files(&mut old, &mut new);
    let mut diff = Diff {
        versions: [old.version(), new.version()],
        has_several_files: old.files.len() > 1 || new.files.len() > 1,
        processors_added: processors_only_in(&new, &old),
        processors_removed: processors_only_in(&old, &new),
        files_added: files_only_in(&new, &old),
        files_removed: files_only_in(&old, &new),
        disk_bytes: if query.filter.is_empty() {
            disk_bytes
        } else {
            None
        },
        ..Diff::default()
    };
    let stated: Vec<usize> = (0..COMPARED.len())
        .filter(|&fact| old.states[fact] && new.states[fact])
        .collect();
    let mut hashes = Hashes::default();
    let gone = hashes.unmatched(&old.unlisted, &new.unlisted);
    diff.uncompared.objects = gone.max(hashes.unmatched(&new.unlisted, &old.unlisted));
    diff.basis.old_has_processors = old.files.values().any(BuildFile::is_selected);
    diff.basis.stated = stated.iter().map(|&fact| COMPARED[fact]).collect();
    let old_processors = old.processors();
    let new_processors = new.processors();
    let paths: BTreeSet<&String> = old.files.keys().chain(new.files.keys()).collect();
    for path in paths {
        let before = old.files.get(path);
        let after = new.files.get(path);
        let on_both_sides =
            &processors_of(before, &old_processors) & &processors_of(after, &new_processors);
        for pair in pairing::pair(kernels_of(before), kernels_of(after), &stated) {
            if !pair.iter().flatten().any(|kernel| kernel.is_selected) {
                continue;
            }
            diff.count(pair);
            let mut processors = pair
                .iter()
                .flatten()
                .filter_map(|kernel| kernel.processor_name());
            if processors.all(|processor| on_both_sides.contains(processor)) {
                diff.compare(pair, &stated, &mut hashes);
            }
        }
    }
    diff.changes.sort_by_cached_key(Change::rank);
    diff
}

impl Diff {
    fn count(&mut self, pair: Pair) {
        let sizes = pair.map(|kernel| match kernel {
            Some(kernel) => kernel.fact(Field::CodeBytes).number(),
            None => Some(0),
        });
        // A size that only one side knows is no growth.
        if let [Some(old), Some(new)] = sizes {
            self.code_bytes[0] = self.code_bytes[0].saturating_add(old);
            self.code_bytes[1] = self.code_bytes[1].saturating_add(new);
        }
        for (count, kernel) in self.basis.kernels.iter_mut().zip(pair) {
            *count += usize::from(kernel.is_some());
        }
        if let [Some(old), Some(new)] = pair {
            self.basis.pairs += 1;
            self.basis.same_launch += usize::from(!change::has_other_launch(old, new));
            self.basis.without_spills += usize::from(change::hides_spills(old, new));
        }
    }

    fn compare(&mut self, pair: Pair, stated: &[usize], hashes: &mut Hashes) {
        if let Some(change) = Change::between(pair, stated) {
            self.changes.push(change);
        } else if let [Some(old), Some(new)] = pair
            && change::is_code_unknown(old, new)
            && !hashes.have_same_object(old, new)
        {
            self.uncompared.kernels += 1;
        } else {
            self.unchanged += 1;
        }
    }
}

fn kernels_of(file: Option<&BuildFile>) -> &[Arc<BuildKernel>] {
    match file {
        Some(file) => &file.kernels,
        None => &[],
    }
}

/// Those of a file, or where a side lacks the file, those of the whole side.
fn processors_of<'a>(
    file: Option<&'a BuildFile>,
    of_side: &BTreeSet<&'a str>,
) -> BTreeSet<&'a str> {
    match file {
        Some(file) => file.processors.keys().map(String::as_str).collect(),
        None => of_side.clone(),
    }
}

fn files_only_in(a: &Build, b: &Build) -> Vec<String> {
    let alone = a
        .files
        .iter()
        .filter(|(path, file)| !b.files.contains_key(*path) && file.is_selected());
    alone.map(|(path, _)| path.clone()).collect()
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
