//! What leaving some code objects out would save.
//!
//! A share of a zstd stream is no answer to that: gfx1200 and gfx1201 are each 5% of a bundle, yet so alike that
//! dropping one saves next to nothing. So such streams are compressed again, with and without the objects.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;

use super::advice::{Loss, losses};
use super::parts::{self, is_pooled};
use super::{By, Bytes, SizeRow, Sizes};
use crate::arch::occupancy::Launch;
use crate::format::model::Kind;
use crate::inventory::{CodeObject, Inventory};
use crate::query::Filter;
use crate::query::field::Subject;
use crate::query::filter::TargetPattern;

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
    pub losses: Vec<Loss>,
    /// GPUs yet to come have no row among the losses, and nothing else to run.
    #[serde(skip)]
    pub takes_all_ptx: bool,
}

/// What is named, or else the largest of several processors.
pub(crate) fn dropping(
    inventory: &Inventory,
    filter: &Filter,
    launch: Launch,
    sizes: &Sizes,
    named: &[TargetPattern],
) -> Option<Dropping> {
    let largest = || {
        let mut groups = sizes.rows.iter().take_while(|row| row.is_group);
        let is_worth_it = sizes.by == By::Processor && groups.clone().count() > 1;
        let is_quick = |row: &&SizeRow| {
            sizes.savings.iter().any(|known| known.key == row.key)
                || pooled_bytes(inventory) <= QUICK_TO_MEASURE
        };
        TargetPattern::parse(&groups.next().filter(|_| is_worth_it).filter(is_quick)?.key).ok()
    };
    let patterns = if named.is_empty() {
        vec![largest()?]
    } else {
        named.to_vec()
    };
    let saving = saving(
        inventory,
        &filter.clone().and_targets_or_kinds(&patterns),
        launch,
    );
    let losses = losses(inventory, &patterns, launch);
    let dropped = Filter::default().and_targets_or_kinds(&patterns).select(
        inventory,
        Subject::Objects,
        launch,
    );
    let is_ptx = |object: &&Arc<CodeObject>| object.kind == Kind::Ptx;
    let dropped_ptx = dropped.iter().map(|row| &row.object).filter(is_ptx).count();
    let takes_all_ptx =
        dropped_ptx > 0 && dropped_ptx == inventory.objects.iter().filter(is_ptx).count();
    let processors = patterns.into_iter().map(|pattern| pattern.text).collect();
    Some(Dropping {
        processors,
        saving,
        losses,
        takes_all_ptx,
    })
}

/// The unpacked bytes that [`saving`] may have to compress, at a few hundred megabytes a second.
fn pooled_bytes(inventory: &Inventory) -> u64 {
    let pooled = inventory.objects.iter().filter(|object| is_pooled(object));
    pooled
        .filter_map(|object| object.size())
        .fold(0, u64::saturating_add)
}

/// What it would save to drop the code objects that `dropped` selects.
pub(super) fn saving(inventory: &Inventory, dropped: &Filter, launch: Launch) -> Saving {
    let dropped = &dropped.without_kernel_terms();
    let mut saving = Saving::default();
    for part in parts::of(inventory, dropped, launch, By::Kind).filter(|part| part.is_code) {
        saving.bytes += Bytes {
            stored: if part.is_pooled { 0 } else { part.bytes.stored },
            ..part.bytes
        };
        saving.estimated |= part.estimated;
    }
    let selected = dropped.select(inventory, Subject::Objects, launch);
    let ids: HashSet<_> = selected.iter().map(|row| &row.object.id).collect();
    let streams = inventory
        .objects
        .par_chunk_by(|a, b| Arc::ptr_eq(a.file(), b.file()) && a.stored == b.stored);
    let saved: Vec<_> = streams
        .map(|members| saved_in_stream(members, |object| ids.contains(&object.id)))
        .collect();
    for stored in saved {
        saving.bytes += Bytes {
            stored,
            unpacked: 0,
        };
    }
    saving
}

fn saved_in_stream(members: &[Arc<CodeObject>], is_dropped: impl Fn(&CodeObject) -> bool) -> u64 {
    let all = members.iter().collect::<Vec<_>>();
    let stored = members[0].stored.len() as u64;
    let kept: Vec<_> = members
        .iter()
        .filter(|object| !is_dropped(object))
        .collect();
    if !is_pooled(&members[0]) || kept.len() == all.len() {
        return 0;
    }
    match rayon::join(|| compressed_size(&all), || compressed_size(&kept)) {
        _ if kept.is_empty() => stored,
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
