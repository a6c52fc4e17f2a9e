//! What changed between two builds, either of which may be saved `kernels --format json` output.

mod change;
pub(crate) mod data;
mod gate;
mod lines;
mod older;
mod outline;
mod pairing;
mod processors;
mod saved;
mod side;
mod unjudged;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::analysis::requirements::Requirements;
use crate::arch::nvidia::driver::Driver;
use crate::arch::occupancy::Launch;
use crate::inventory::{CodeObject, Object, ObjectId};
use crate::query::{Field, Query};
use crate::text;
use pairing::Pair;
use side::{Build, BuildFile};
use unjudged::Compiled;

pub(crate) use change::{Change, Impact};
pub(crate) use gate::Gate;
pub(crate) use lines::{CodeLine, DiffLine, Mark, line_diff};
pub(crate) use processors::ProcessorChange;
pub(crate) use saved::{Saved, SavedHead, Source};
pub(crate) use side::{BuildKernel, COMPARED, Side};

#[derive(Clone, Debug, Default)]
pub(crate) struct Diff {
    /// The package and version of each side, where it has just one.
    pub versions: [Option<String>; 2],
    /// Whether either side has several files with kernels.
    pub has_several_files: bool,
    /// In natural order. Their kernels are not among the changes, unless they are new and spill.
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
    /// `None` when saved output does not have it, or a filter selects only a part.
    pub disk_bytes: Option<[u64; 2]>,
    /// `None` when saved output does not have them.
    pub needs: Option<[Requirements; 2]>,
}

/// Code that may have changed, for all that we can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Uncompared {
    /// Their numbers are equal, but they have no hash of their code.
    pub kernels: usize,
    /// Their kernels cannot be listed, and the other side does not have the same bytes.
    pub objects: usize,
    /// Kernels of a sort that the release which saved the other side may not have read.
    pub newly_read: usize,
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
        if self.newly_read > 0 {
            parts.push(format!(
                "{} that the baseline's release may not have read",
                text::count(self.newly_read, "kernel")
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
    new_has_machine_code: bool,
    is_filtered: bool,
    /// Each kernel of the new side in which a gate would miss a regression.
    unjudged: Vec<(Impact, Arc<BuildKernel>)>,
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
            && self.newer_driver().is_none()
            && self.new_libraries().is_empty()
    }

    /// The driver that was needed, and the newer one that is now.
    pub fn newer_driver(&self) -> Option<[Driver; 2]> {
        let [old, new] = self.needs.as_ref()?;
        old.driver.rise_to(new.driver)
    }

    pub fn new_libraries(&self) -> Vec<&String> {
        self.needs
            .iter()
            .flat_map(|[old, new]| new.libraries.difference(&old.libraries))
            .collect()
    }

    /// "driver 580, where 525 did" and "libnccl.so.2".
    pub fn new_needs(&self) -> Vec<String> {
        let mut needs = Vec::new();
        if let Some([old, new]) = self.newer_driver() {
            needs.push(format!("{new}, where {old} did"));
        }
        let libraries = self.new_libraries();
        if !libraries.is_empty() {
            needs.push(text::some_of(&libraries, 6));
        }
        needs
    }
}

/// Kernels pair whatever the filter says, and a change is kept when it selects either side.
pub(crate) fn diff(old: Side, new: Side, query: Query) -> Diff {
    // Saved output has no trace of an object without kernels, so those count only between two inventories.
    let counts_objects = matches!((old, new), (Side::Inventory(_), Side::Inventory(_)));
    let (mut old, mut new) = rayon::join(
        || Build::of(old, query, counts_objects),
        || Build::of(new, query, counts_objects),
    );
    pairing::align_files(&mut old, &mut new);
    let newly_read =
        older::set_aside_unread(&old, &mut new) + older::set_aside_unread(&new, &mut old);
    let mut diff = Diff {
        versions: [old.version(), new.version()],
        has_several_files: old.files.len() > 1 || new.files.len() > 1,
        files_added: files_only_in(&new, &old),
        files_removed: files_only_in(&old, &new),
        needs: old
            .head
            .needs
            .clone()
            .zip(new.head.needs.clone())
            .map(Into::into),
        ..Diff::default()
    };
    if query.filter.is_empty() {
        diff.disk_bytes = old.head.disk_bytes.zip(new.head.disk_bytes).map(Into::into);
    }
    pairing::align_renamed(&mut old, &new);
    diff.processors_added = processors::gained(&old, &new);
    diff.processors_removed = processors::lost(&old, &new);
    diff.uncompared.newly_read = newly_read;
    diff.basis.is_filtered = !query.filter.is_empty();
    diff.basis.old_has_processors = old.files.values().any(BuildFile::is_selected);
    diff.compare_kernels(&old, &new, query.context.launch);
    diff.changes.sort_by_cached_key(Change::rank);
    diff
}

impl Diff {
    fn compare_kernels(&mut self, old: &Build, new: &Build, launch: Launch) {
        let stated: Vec<usize> = (0..COMPARED.len())
            .filter(|&fact| old.states[fact] && new.states[fact])
            .collect();
        self.basis.stated = stated.iter().map(|&fact| COMPARED[fact]).collect();
        let mut hashes = Hashes::default();
        let gone = hashes.unmatched(&old.unlisted, &new.unlisted);
        self.uncompared.objects = gone.max(hashes.unmatched(&new.unlisted, &old.unlisted));
        let compiled = [Compiled::in_build(old), Compiled::in_build(new)];
        self.basis.new_has_machine_code = !compiled[1].is_empty();
        let old_processors = old.processors();
        let new_processors = new.processors();
        let paths: BTreeSet<&String> = old.files.keys().chain(new.files.keys()).collect();
        for path in paths {
            let before = old.files.get(path);
            let after = new.files.get(path);
            let on_both_sides =
                &processors_of(before, &old_processors) & &processors_of(after, &new_processors);
            for mut pair in pairing::pair(kernels_of(before), kernels_of(after), &stated) {
                if !pair.iter().flatten().any(|kernel| kernel.is_selected) {
                    continue;
                }
                let updated = match pair {
                    [Some(a), Some(b)] => [
                        older::updated(a, &old.head, b, launch),
                        older::updated(b, &new.head, a, launch),
                    ],
                    _ => [None, None],
                };
                pair = [
                    updated[0].as_ref().or(pair[0]),
                    updated[1].as_ref().or(pair[1]),
                ];
                self.count(pair, &compiled);
                let mut processors = pair
                    .iter()
                    .flatten()
                    .filter_map(|kernel| kernel.processor_name());
                if processors.all(|processor| on_both_sides.contains(processor)) {
                    self.compare(pair, &stated, &mut hashes);
                } else {
                    // Of a gained processor's kernels, only those that spill are news.
                    self.changes.extend(
                        Change::between(pair, &stated).filter(|change| change.has(Impact::Spills)),
                    );
                }
            }
        }
    }

    fn count(&mut self, pair: Pair, compiled: &[Compiled; 2]) {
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
        self.basis.pairs += usize::from(pair.iter().all(Option::is_some));
        for gate in unjudged::GATES {
            if let Some(new) = pair[1]
                && unjudged::is_blind_to(gate, pair, compiled)
            {
                self.basis.unjudged.push((gate, new.clone()));
            }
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
