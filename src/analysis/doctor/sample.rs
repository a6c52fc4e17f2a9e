//! Which containers can stand for a large library, where its headers leave no doubt that it serves a GPU.

use foldhash::{HashMap, HashSet};

use super::stock::generation;
use crate::analysis::runs_on::Verdict;
use crate::arch::Target;
use crate::format::container::Format;
use crate::inventory::{ContainerId, Object, fate};
use crate::query::group;

/// A smaller library is unpacked in a moment.
const LARGE_FROM_BYTES: u64 = 64 << 20;
/// One in this many of the containers that are alike is unpacked.
const SAMPLE_ONE_IN: usize = 32;
/// At most this share of what is built for most generations may lack the GPU: well below the tenth that gets a note.
const LACKING_UP_TO_ONE_IN: u64 = 15;
/// The lesser of machine code and PTX may be this share of what loads.
const MIXED_UP_TO_ONE_IN: u64 = 20;

pub(super) struct Sample {
    pub containers: HashSet<ContainerId>,
    /// What the headers say of the whole library.
    pub verdict: Verdict,
}

/// A container as its headers show it.
struct Outline<'a> {
    /// What the GPU would load, or else the first entry.
    entry: &'a Object,
    loads: bool,
    /// The largest entry of each generation.
    sizes: HashMap<Option<u32>, u64>,
}

impl Sample {
    /// `containers` has the entries of each, and none is empty. `None` for a library that must be read whole.
    pub fn of(containers: &[&[&Object]], gpu: &Target) -> Option<Self> {
        let entries = containers.iter().copied().flatten();
        // Only a fatbin can be listed without unpacking it.
        let packed = entries.filter(|entry| {
            entry.compression.is_some() && entry.container.format == Some(Format::Fatbin)
        });
        if packed.map(|entry| size(entry)).sum::<u64>() < LARGE_FROM_BYTES {
            return None;
        }
        let outlines: Vec<Outline> = containers
            .iter()
            .map(|entries| Outline::of(entries, gpu))
            .collect();
        let verdict = plain_verdict(&outlines)?;
        Some(Self {
            containers: pick(&outlines),
            verdict,
        })
    }
}

impl<'a> Outline<'a> {
    fn of(entries: &[&'a Object], gpu: &Target) -> Self {
        let mut sizes = HashMap::default();
        for entry in entries {
            let largest = sizes.entry(generation(entry)).or_default();
            *largest = size(entry).max(*largest);
        }
        let chosen = fate::best_fit(entries, gpu).map(|(entry, _)| entry);
        Self {
            entry: chosen.unwrap_or(entries[0]),
            loads: chosen.is_some(),
            sizes,
        }
    }

    fn weight(&self) -> u64 {
        self.sizes.values().copied().max().unwrap_or(0)
    }
}

/// A header may claim any size, and sums of these must not overflow.
fn size(entry: &Object) -> u64 {
    entry.claimed_size.unwrap_or(0).min(u32::MAX.into())
}

/// `None` where it takes the kernels' names to tell.
fn plain_verdict(outlines: &[Outline]) -> Option<Verdict> {
    let mut by_generation: HashMap<Option<u32>, u64> = HashMap::default();
    for (&generation, &size) in outlines.iter().flat_map(|outline| &outline.sizes) {
        *by_generation.entry(generation).or_default() += size;
    }
    let mut general = 0;
    let mut lacking = 0;
    let mut native = 0;
    let mut portable = 0;
    for outline in outlines {
        if outline.sizes.len() * 2 > by_generation.len() {
            general += outline.weight();
            if !outline.loads {
                lacking += outline.weight();
            }
        }
        if outline.loads && outline.entry.kind.is_machine_code() {
            native += size(outline.entry);
        } else if outline.loads {
            portable += size(outline.entry);
        }
    }
    let mut sizes: Vec<u64> = by_generation.into_values().collect();
    sizes.sort_unstable();
    let usual = sizes[sizes.len() / 2];
    let loaded = native + portable;
    // The same kernels are a third smaller for the oldest GPUs than for the usual one.
    if loaded * 3 < usual * 2 || lacking * LACKING_UP_TO_ONE_IN > general {
        None
    } else if portable * MIXED_UP_TO_ONE_IN < loaded {
        Some(Verdict::Native)
    } else if native * MIXED_UP_TO_ONE_IN < loaded {
        Some(Verdict::Jit)
    } else {
        None
    }
}

/// Some of every sort, so that no PTX version or packing that could need a newer driver goes unseen.
fn pick(outlines: &[Outline]) -> HashSet<ContainerId> {
    let sorts = group::group_by(outlines, |outline| {
        let entry = outline.entry;
        (
            entry.kind,
            entry.target_name(),
            entry.stated_version,
            entry.compression.map(|method| method.name()),
        )
    });
    let mut picked = HashSet::default();
    for mut alike in sorts {
        alike.sort_by_key(|outline| outline.weight());
        for run in alike.chunks(SAMPLE_ONE_IN) {
            picked.insert(run[run.len() / 2].entry.container.id());
        }
    }
    picked
}
