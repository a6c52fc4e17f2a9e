//! What would make the inputs smaller, and what each step would cost.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;

use super::saving::{compressed_size, saving};
use super::{Sizes, losses};
use crate::format::container::Format;
use crate::format::host::Section;
use crate::format::model::Kind;
use crate::inventory::{File, FileInfo, Inventory, Object, Role};
use crate::query::{CodePattern, Filter, Query};
use crate::text;

/// Beyond this, only a sample of the containers is compressed.
const QUICK_TO_COMPRESS: u64 = 128 << 20;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Advice {
    pub kind: &'static str,
    /// What it would save on disk, which for a wheel is the download.
    pub stored: u64,
    pub estimated: bool,
    pub text: String,
}

/// The largest saving first. What saves under a hundredth is left out.
pub(crate) fn advice(inventory: &Inventory, sizes: &Sizes) -> Vec<Advice> {
    let all = [
        ptx(inventory),
        compression(inventory),
        copies(inventory, "copies", sizes.copies.same_kernel, |amount| {
            format!(
                "Instantiate each kernel in one source file: {amount} of machine code repeats a kernel of its file."
            )
        }),
        copies(
            inventory,
            "repeated-objects",
            sizes.copies.same_object,
            |amount| {
                format!(
                    "Name each processor once, by its family or its version: {amount} of code objects are stored twice."
                )
            },
        ),
        symbols(inventory),
        other_files(inventory),
        buried(inventory),
    ];
    let mut all: Vec<_> = all
        .into_iter()
        .flatten()
        .filter(|advice| advice.stored.saturating_mul(100) >= sizes.total.stored.max(1))
        .collect();
    all.sort_by_key(|advice| std::cmp::Reverse(advice.stored));
    all
}

fn is_squeezed(file: &FileInfo) -> bool {
    file.disk_share != 1.0
}

fn ptx(inventory: &Inventory) -> Option<Advice> {
    // Where there is nothing but PTX, it is no option to drop it.
    inventory
        .objects()
        .find(|object| object.kind == Kind::Cubin)?;
    let modules = inventory
        .objects()
        .filter(|object| object.kind == Kind::Ptx);
    let newest = modules
        .filter_map(|object| Some(object.target()?.sm()?.number))
        .max()?;
    let patterns = [CodePattern::Kind(Kind::Ptx)];
    let saving = saving(inventory, &Filter::default().and_code(&patterns));
    let gpus: Vec<String> = losses(inventory, &patterns)
        .into_iter()
        .flat_map(|loss| loss.gpus)
        .collect();
    let losers = if gpus.is_empty() {
        String::new()
    } else {
        format!("{} and ", text::some_of(&gpus, 4))
    };
    let text = format!(
        "Ship no PTX ({newest}-real in CUDAARCHS, no +PTX). {losers}GPUs yet to come would lose kernels."
    );
    Some(Advice {
        kind: "ptx",
        stored: saving.bytes.stored,
        estimated: saving.estimated,
        text,
    })
}

/// What compressing would do, in bytes.
#[derive(Clone, Copy, Default)]
struct Gain {
    before: f64,
    once_installed: f64,
    on_disk: f64,
}

fn stored_size(stream: &[&Object]) -> u64 {
    stream.iter().map(|object| object.stored.len() as u64).sum()
}

fn gain(stream: &[&Object]) -> Option<Gain> {
    let before = stored_size(stream) as f64;
    let after = compressed_size(stream).ok()? as f64;
    let disk_share = stream.first()?.file().disk_share;
    Some(Gain {
        before,
        once_installed: (before - after).max(0.0),
        on_disk: (before * disk_share - after).max(0.0),
    })
}

/// As their compilers would compress them: a fatbin's entries one by one, and a bundle as a whole.
fn plain_streams(inventory: &Inventory) -> Vec<Vec<&Object>> {
    let mut streams = Vec::new();
    for container in inventory
        .containers()
        .filter(|container| container.role != Role::Embedded)
    {
        let plain = container
            .objects
            .iter()
            .filter(|object| object.compression.is_none() && object.needs_bytes());
        match container.format {
            Some(Format::Fatbin) => streams.extend(plain.map(|entry| vec![entry])),
            Some(Format::Bundle) => streams.push(plain.collect()),
            _ => {}
        }
    }
    streams
}

fn compression(inventory: &Inventory) -> Option<Advice> {
    const FLAGS: [(Format, &str); 2] = [
        (Format::Fatbin, "nvcc -Xfatbin=-compress-all"),
        (Format::Bundle, "hipcc --offload-compress"),
    ];

    let streams = plain_streams(inventory);
    let plain: u64 = streams.iter().map(|stream| stored_size(stream)).sum();
    let step = plain.div_ceil(QUICK_TO_COMPRESS).max(1) as usize;
    let measured: Vec<Gain> = streams
        .par_iter()
        .step_by(step)
        .filter_map(|stream| gain(stream))
        .collect();
    if measured.is_empty() {
        return None;
    }
    let mut sample = Gain::default();
    for gain in measured {
        sample.before += gain.before;
        sample.once_installed += gain.once_installed;
        sample.on_disk += gain.on_disk;
    }
    let installed = (sample.once_installed * plain as f64 / sample.before.max(1.0)) as u64;
    let stored = (sample.on_disk * plain as f64 / sample.before.max(1.0)) as u64;
    let mut flags = Vec::new();
    for (format, flag) in FLAGS {
        if streams
            .iter()
            .flatten()
            .any(|object| object.container.format == Some(format))
        {
            flags.push(flag);
        }
    }
    let mut text = format!(
        "Compress the {} of code that is stored as it is ({})",
        text::bytes(plain),
        flags.join(", ")
    );
    let is_archived = streams
        .iter()
        .flatten()
        .any(|object| is_squeezed(object.file()));
    if is_archived {
        text += &format!(", and {} once installed", text::bytes(installed));
    }
    Some(Advice {
        kind: "compression",
        stored,
        estimated: step > 1 || is_archived,
        text: text + ".",
    })
}

/// For `repeated` bytes of unpacked machine code.
fn copies(
    inventory: &Inventory,
    kind: &'static str,
    repeated: u64,
    words: fn(&str) -> String,
) -> Option<Advice> {
    if repeated == 0 {
        return None;
    }
    let code = inventory
        .objects()
        .filter(|object| object.kind.is_machine_code());
    let unpacked: u64 = code
        .clone()
        .filter_map(|object| object.size())
        .fold(0, u64::saturating_add);
    let kinds: HashSet<Kind> = code.map(|object| object.kind).collect();
    let patterns: Vec<CodePattern> = kinds.into_iter().map(CodePattern::Kind).collect();
    let machine_code = Filter::default().and_code(&patterns);
    let parts = super::parts::of(inventory, Query::of(&machine_code), super::By::Kind);
    let parts = parts
        .filter(|part| part.is_code)
        .map(|part| part.bytes.stored)
        .fold(0, u64::saturating_add);

    let stored = (repeated as f64 * parts as f64 / unpacked.max(1) as f64) as u64;
    Some(Advice {
        kind,
        stored,
        estimated: stored != repeated,
        text: words(&text::bytes(repeated)),
    })
}

fn symbols(inventory: &Inventory) -> Option<Advice> {
    let files: Vec<&Arc<File>> = inventory
        .files_with_code()
        .filter(|file| strippable(file) > 0)
        .collect();
    let largest = files.iter().max_by_key(|file| strippable(file))?;
    let installed = text::bytes(files.iter().map(|file| strippable(file)).sum());
    Some(Advice {
        kind: "symbols",
        stored: files.iter().map(|file| strippable_on_disk(file)).sum(),
        estimated: files.iter().any(|file| is_squeezed(file)),
        text: format!(
            "Strip {installed} of symbol tables and debug information, most of it in {}.",
            largest.base_name()
        ),
    })
}

fn strippable(file: &File) -> u64 {
    // An object's symbols are what it is linked by.
    if !file
        .sections()
        .iter()
        .any(|section| section.name == ".dynsym")
    {
        return 0;
    }
    let mut bytes = 0;
    for Section { name, place, .. } in file.sections() {
        if name == ".symtab" || name == ".strtab" || name.starts_with(".debug") {
            bytes += place.len() as u64;
        }
    }
    bytes
}

/// An archive gains nothing on code that is compressed already, and so more on the rest.
fn strippable_on_disk(file: &File) -> u64 {
    let mut streams: Vec<&Object> = file.objects().collect();
    streams.dedup_by_key(|object| &object.stored);
    streams.retain(|object| object.compression.is_some());
    let dense = stored_size(&streams) as f64;
    let size = file.size as f64;
    let share = (size * file.disk_share - dense) / (size - dense).max(1.0);
    (strippable(file) as f64 * if share > 0.0 { share } else { file.disk_share }) as u64
}

fn buried(inventory: &Inventory) -> Option<Advice> {
    let mut files: Vec<&crate::inventory::Buried> = inventory.buried.iter().collect();
    files.sort_by_key(|file| (Reverse(file.stored), &file.path));
    let largest = files.first()?;
    Some(Advice {
        kind: "deleted-files",
        stored: files
            .iter()
            .map(|file| file.stored)
            .fold(0, u64::saturating_add),
        estimated: files.iter().any(|file| file.stored != file.size),
        text: format!(
            "Delete files in the layer that makes them: later layers delete or replace {}, the largest /{} ({}).",
            text::count(files.len(), "file"),
            largest.path,
            text::bytes(largest.stored)
        ),
    })
}

fn other_files(inventory: &Inventory) -> Option<Advice> {
    const WORTH_NAMING: u64 = 1 << 20;

    // An archive is not named beside what it holds.
    let mut holders: HashSet<&[u32]> = HashSet::default();
    let mut others = Vec::new();
    for file in &inventory.files {
        let is_large = file.stored() >= WORTH_NAMING;
        if is_large || file.has_objects() {
            holders.extend((1..file.order.len()).map(|length| &file.order[..length]));
        }
        if is_large && !file.has_objects() {
            others.push(file);
        }
    }
    others.retain(|file| !holders.contains(&file.order[..]));
    others.sort_by_key(|file| (Reverse(file.stored()), &file.label));
    others.truncate(3);
    let named: Vec<String> = others
        .iter()
        .map(|file| format!("{} ({})", file.base_name(), text::bytes(file.stored())))
        .collect();
    Some(Advice {
        kind: "other-files",
        stored: others.iter().map(|file| file.stored()).sum(),
        estimated: others.iter().any(|file| is_squeezed(file)),
        text: format!("The largest files without GPU code: {}.", named.join(", ")),
    })
}
