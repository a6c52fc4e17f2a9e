//! What GPUs find in the input and in its pruned copy.

use std::path::Path;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::treatment::is_kept;
use super::{Job, Keep, Outcome, PruneError};
use crate::arch::Vendor;
use crate::arch::gpu::Gpu;
use crate::inventory::fate::{Fate, fates, loaded_objects};
use crate::inventory::{CodeObject, Inventory, Object, Role};
use crate::load::{Input, Loader};
use crate::machine::Device;

/// For each container that offers a GPU anything, a hash of each entry that it does offer.
fn candidates(inventory: &Inventory, gpu: &Gpu) -> Vec<Vec<Option<u128>>> {
    let mut all = Vec::new();
    for file in inventory.files_with_code() {
        let fitting: Vec<&Object> = file
            .objects()
            .filter(|object| object.fit(&gpu.target).is_some())
            .collect();
        // Keeps the file open meanwhile.
        let _file = fitting
            .first()
            .and_then(|object| object.extent.as_ref())
            .map(|extent| extent.packed().unwrap_or(extent).open());
        let of_containers = fitting.par_chunk_by(|a, b| a.container.id() == b.container.id());
        all.par_extend(
            of_containers.map(|objects| objects.iter().map(|object| hash(object)).collect()),
        );
    }
    all
}

/// Of what a driver gets: a fatbin's entry as it is stored, and a bundle's once that is unpacked.
fn hash(object: &CodeObject) -> Option<u128> {
    let extent = object.extent.as_ref()?;
    let stored = if object.shares_stream {
        extent
    } else {
        extent.packed().unwrap_or(extent)
    };
    let bytes = stored.open().ok()?;
    let hash = xxh3_128(&bytes);
    bytes.release();
    Some(hash)
}

/// Reads the copy back. Each named GPU must be offered the same entries, container by container.
pub(super) fn same_candidates(job: &Job, copy: &Path) -> Result<(), PruneError> {
    (job.announce)("reading the copy back");
    let loader = Loader::new(vec![Input::path(copy)], job.options.clone());
    loader.run();
    let pruned = loader.snapshot();
    if let Some(unreadable) = pruned
        .unreadable
        .first()
        .cloned()
        .or(job.inventory.changed().next())
    {
        return Err(PruneError::Unproved(unreadable.to_string()));
    }
    if pruned.malformed().count() > job.inventory.malformed().count() {
        return Err(PruneError::Unproved("it is damaged".to_owned()));
    }
    let Keep::Fitting(gpus) = job.keep else {
        return Ok(());
    };
    match gpus
        .iter()
        .find(|gpu| candidates(job.inventory, gpu) != candidates(&pruned, gpu))
    {
        Some(gpu) => Err(PruneError::Unproved(format!(
            "{} finds other code in it",
            gpu.label()
        ))),
        None => Ok(()),
    }
}

/// The first GPU that could load nothing of the input.
pub(crate) fn unserved<'a>(inventory: &Inventory, gpus: &'a [Gpu]) -> Option<&'a Gpu> {
    gpus.iter().find(|gpu| {
        inventory
            .files_with_code()
            .all(|file| loaded_objects(file, Device::of(gpu)).is_empty())
    })
}

/// The well-known GPUs that lose code which they loaded before.
pub(crate) fn losers(inventory: &Inventory, keep: Keep, outcome: &Outcome) -> Vec<Gpu> {
    let changed: foldhash::HashSet<&str> = outcome
        .files
        .iter()
        .filter(|file| file.is_changed)
        .map(|file| file.file.as_str())
        .collect();
    let files: Vec<_> = inventory
        .files_with_code()
        .filter(|file| {
            changed.contains(&*file.relative().replace('\\', "/")) || changed.contains(&*file.label)
        })
        .collect();
    let processors = inventory.processors();
    let mut gpus: Vec<Gpu> = [Vendor::Nvidia, Vendor::Amd]
        .into_iter()
        .flat_map(|vendor| crate::arch::gpu::worth_showing(vendor, processors.iter().copied()))
        .collect();
    gpus.retain(|gpu| {
        let device = Device {
            host: None,
            ..Device::of(gpu)
        };
        files.iter().any(|file| {
            let before = fates(file, device, |_| true);
            let after = fates(file, device, |object| {
                object.role() == Role::Embedded || is_kept(object, keep)
            });
            before.iter().zip(after).any(|((_, before), (_, after))| {
                !matches!(before, Fate::Nothing(_)) && matches!(after, Fate::Nothing(_))
            })
        })
    });
    gpus
}
