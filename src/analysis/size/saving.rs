//! What leaving some code objects out would save.
//!
//! A share of a zstd stream is no answer to that: gfx1200 and gfx1201 are each 5% of a bundle, yet so alike that
//! dropping one saves next to nothing. So such streams are compressed again, with and without the objects.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;

use super::losses::{Loss, losses};
use super::parts::{self, is_pooled};
use super::{By, Bytes, Sizes};
use crate::format::model::Kind;
use crate::inventory::{CodeObject, Inventory, Object, ObjectId};
use crate::query::{CodePattern, Filter, Query};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Saving {
    #[serde(flatten)]
    pub bytes: Bytes,
    pub estimated: bool,
}

/// More than this is compressed again only on request.
const QUICK_TO_MEASURE: u64 = 32 << 20;

#[derive(Serialize)]
pub(crate) struct Dropping {
    pub processors: Vec<String>,
    #[serde(flatten)]
    pub saving: Saving,
    /// What `prune`'s plan takes off, with no new build. Only `--drop` works it out.
    pub pruned: Option<u64>,
    pub losses: Vec<Loss>,
    /// GPUs yet to come have no row among the losses, and nothing else to run.
    #[serde(skip)]
    pub takes_all_ptx: bool,
}

/// What is named, or else the largest of several processors.
pub(crate) fn dropping(
    inventory: &Inventory,
    filter: &Filter,
    sizes: &Sizes,
    named: &[CodePattern],
) -> Option<Dropping> {
    let patterns = if named.is_empty() {
        vec![largest_processor(inventory, sizes)?]
    } else {
        named.to_vec()
    };
    let dropped = Filter::default().and_code(&patterns);
    let dropped = Query::of(&dropped).shipped(inventory);
    let dropped_ptx = dropped
        .iter()
        .filter(|object| object.kind == Kind::Ptx)
        .count();
    let all_ptx = inventory
        .objects()
        .filter(|object| object.kind == Kind::Ptx)
        .count();
    Some(Dropping {
        processors: patterns
            .iter()
            .map(|pattern| pattern.name().to_owned())
            .collect(),
        saving: saving(inventory, &filter.clone().and_code(&patterns)),
        pruned: None,
        losses: losses(inventory, &patterns),
        takes_all_ptx: dropped_ptx > 0 && dropped_ptx == all_ptx,
    })
}

/// If there are several, and its saving is quick to measure.
fn largest_processor(inventory: &Inventory, sizes: &Sizes) -> Option<CodePattern> {
    let [largest, second, ..] = &sizes.rows[..] else {
        return None;
    };
    if sizes.by != By::Processor || !second.is_group {
        return None;
    }
    let is_known = sizes.savings.iter().any(|known| known.key == largest.key);
    if !is_known && pooled_bytes(inventory) > QUICK_TO_MEASURE {
        return None;
    }
    CodePattern::parse(&largest.key).ok()
}

/// The unpacked bytes that [`saving`] may have to compress, at a few hundred megabytes a second.
fn pooled_bytes(inventory: &Inventory) -> u64 {
    let pooled = inventory.objects().filter(|object| is_pooled(object));
    pooled
        .filter_map(|object| object.size())
        .fold(0, u64::saturating_add)
}

/// What it would save to drop the code objects that `dropped` selects.
pub(super) fn saving(inventory: &Inventory, dropped: &Filter) -> Saving {
    let dropped = dropped.without_kernel_terms();
    let query = Query::of(&dropped);
    let mut saving = Saving::default();
    for part in parts::of(inventory, query, By::Kind).filter(|part| part.is_code) {
        let stored = if part.is_pooled { 0 } else { part.bytes.stored };
        saving.bytes += Bytes {
            stored,
            ..part.bytes
        };
        saving.estimated |= part.estimated;
    }
    let ids: HashSet<ObjectId> = query
        .shipped(inventory)
        .iter()
        .map(|object| object.id())
        .collect();
    let objects: Vec<&Object> = inventory.objects().collect();
    let streams = objects.par_chunk_by(|a, b| a.file().id == b.file().id && a.stored == b.stored);
    let saved: Vec<u64> = streams
        .map(|members| saved_in_stream(members, &ids))
        .collect();
    for stored in saved {
        saving.bytes += Bytes {
            stored,
            unpacked: 0,
        };
    }
    saving
}

fn saved_in_stream(members: &[&Object], dropped: &HashSet<ObjectId>) -> u64 {
    let stored = members[0].stored.len() as u64;
    let mut kept = members.to_vec();
    kept.retain(|object| !dropped.contains(&object.id()));
    if !is_pooled(members[0]) || kept.len() == members.len() {
        return 0;
    }
    if kept.is_empty() {
        return stored;
    }
    match rayon::join(|| compressed_size(members), || compressed_size(&kept)) {
        // In proportion, since the producer may have used another level.
        (Ok(before), Ok(after)) => (stored as f64 * (1.0 - after as f64 / before as f64)) as u64,
        _ => 0,
    }
}

/// As Clang compresses a bundle: the default level, and a window that spans all entries.
pub(super) fn compressed_size(objects: &[&Arc<CodeObject>]) -> io::Result<usize> {
    let mut payloads: Vec<_> = objects
        .iter()
        .filter_map(|object| object.bytes().ok())
        .collect();
    // Entries can point at the same bytes.
    let mut seen = HashSet::default();
    payloads.retain(|bytes| seen.insert(bytes.as_ptr()));
    let size: usize = payloads.iter().map(|bytes| bytes.len()).sum();
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.long_distance_matching(true)?;
    encoder.window_log((size.max(1).ilog2() + 1).clamp(10, 28))?;
    payloads
        .iter()
        .try_for_each(|bytes| encoder.write_all(bytes))?;
    Ok(encoder.finish()?.len())
}
