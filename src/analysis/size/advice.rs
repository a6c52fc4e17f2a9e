//! What would make the inputs smaller, and what each step would cost.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;
use strum::VariantArray;

use super::Sizes;
use super::saving::{compressed_size, saving};
use crate::analysis::doctor::{Diagnosis, Selection, diagnose};
use crate::analysis::runs_on::Verdict;
use crate::arch::occupancy::Launch;
use crate::arch::{Vendor, gpu};
use crate::format::container::Format;
use crate::format::model::Kind;
use crate::inventory::{self, CodeObject, File, Inventory, Role};
use crate::machine::Machine;
use crate::name::short;
use crate::query::filter::TargetPattern;
use crate::query::{Filter, group};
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
pub(crate) fn advice(inventory: &Inventory, sizes: &Sizes, launch: Launch) -> Vec<Advice> {
    let all = [
        ptx(inventory, launch),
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
    ];
    let mut all: Vec<_> = all
        .into_iter()
        .flatten()
        .filter(|advice| advice.stored.saturating_mul(100) >= sizes.total.stored.max(1))
        .collect();
    all.sort_by_key(|advice| std::cmp::Reverse(advice.stored));
    all
}

fn is_squeezed(file: &File) -> bool {
    file.disk_share != 1.0
}

fn ptx(inventory: &Inventory, launch: Launch) -> Option<Advice> {
    // Where there is nothing but PTX, it is no option to drop it.
    inventory
        .objects
        .iter()
        .find(|object| object.kind == Kind::Cubin)?;
    let patterns = [TargetPattern::parse(Kind::Ptx.name()).ok()?];
    let saving = saving(
        inventory,
        &Filter::default().and_targets_or_kinds(&patterns),
        launch,
    );
    let losses = losses(inventory, &patterns, launch);
    let losers = text::some_of(
        &losses
            .iter()
            .flat_map(|loss| &loss.gpus)
            .collect::<Vec<_>>(),
        4,
    );
    let losers = if losers.is_empty() {
        losers
    } else {
        format!("{losers} and ")
    };
    let newest = inventory
        .objects
        .iter()
        .filter(|object| object.kind == Kind::Ptx);
    let newest = newest
        .filter_map(|object| Some(object.target()?.sm()?.number))
        .max()?;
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

/// Compresses them as their compilers would: a fatbin's entries one by one, and a bundle as a whole.
fn compression(inventory: &Inventory) -> Option<Advice> {
    let is_plain = |object: &&Arc<CodeObject>| {
        object.compression.is_none() && object.role() != Role::Embedded && object.needs_bytes()
    };
    let mut streams: Vec<Vec<_>> = Vec::new();
    for container in inventory::containers(&inventory.objects) {
        match container[0].container.format {
            Some(Format::Fatbin) => {
                streams.extend(container.iter().filter(is_plain).map(|entry| vec![entry]))
            }
            Some(Format::Bundle) => streams.push(container.iter().filter(is_plain).collect()),
            _ => {}
        }
    }
    let size = |stream: &Vec<&Arc<CodeObject>>| {
        stream
            .iter()
            .map(|object| object.stored.len() as u64)
            .sum::<u64>()
    };
    let plain: u64 = streams.iter().map(size).sum();
    let step = plain.div_ceil(QUICK_TO_COMPRESS).max(1) as usize;
    let measured = streams.par_iter().step_by(step).filter_map(|stream| {
        let before = size(stream) as f64;
        let after = compressed_size(stream).ok()? as f64;
        Some([
            before,
            (before - after).max(0.0),
            (before * stream.first()?.file().disk_share - after).max(0.0),
        ])
    });
    let sums = measured
        .collect::<Vec<_>>()
        .into_iter()
        .reduce(|a, b| std::array::from_fn(|at| a[at] + b[at]))?;
    let [_, installed, stored] = sums.map(|sum| (sum * plain as f64 / sums[0].max(1.0)) as u64);

    let has = |format| {
        streams
            .iter()
            .flatten()
            .any(|object| object.container.format == Some(format))
    };
    let flags = [
        (Format::Fatbin, "nvcc -Xfatbin=-compress-all"),
        (Format::Bundle, "hipcc --offload-compress"),
    ];
    let flags: Vec<_> = flags
        .into_iter()
        .filter(|(format, _)| has(*format))
        .map(|(_, flag)| flag)
        .collect();
    let is_archived = streams
        .iter()
        .flatten()
        .any(|object| is_squeezed(object.file()));
    let once_installed = if is_archived {
        format!(", and {} once installed", text::bytes(installed))
    } else {
        String::new()
    };
    let text = format!(
        "Compress the {} of code that is stored as it is ({}){once_installed}.",
        text::bytes(plain),
        flags.join(", ")
    );
    Some(Advice {
        kind: "compression",
        stored,
        estimated: step > 1 || is_archived,
        text,
    })
}

/// For `repeated` bytes of unpacked machine code.
fn copies(
    inventory: &Inventory,
    kind: &'static str,
    repeated: u64,
    words: fn(&str) -> String,
) -> Option<Advice> {
    let code = inventory
        .objects
        .iter()
        .filter(|object| object.kind.is_machine_code() && repeated > 0);
    code.clone().next()?;
    let unpacked: u64 = code
        .filter_map(|object| object.size())
        .fold(0, u64::saturating_add);
    let kinds: Vec<_> = ["amdgpu", "cubin", "zebin"]
        .iter()
        .filter_map(|kind| TargetPattern::parse(kind).ok())
        .collect();
    let parts = super::parts::of(
        inventory,
        &Filter::default().and_targets_or_kinds(&kinds),
        Launch::default(),
        super::By::Kind,
    )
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
    let strippable = |file: &File| {
        let sections = file.sections.iter().filter(|(name, _)| {
            matches!(&**name, ".symtab" | ".strtab") || name.starts_with(".debug")
        });
        // An object's symbols are what it is linked by.
        let is_linked = file.sections.iter().any(|(name, _)| name == ".dynsym");
        sections
            .filter(|_| is_linked)
            .map(|(_, place)| place.len() as u64)
            .sum::<u64>()
    };
    // An archive gains nothing on code that is compressed already, and so more on the rest.
    let on_disk = |objects: &[Arc<CodeObject>]| {
        let file = objects[0].file();
        let streams = objects.chunk_by(|a, b| a.stored == b.stored);
        let dense = streams
            .filter(|members| members[0].compression.is_some())
            .map(|members| members[0].stored.len() as f64)
            .sum::<f64>();
        let share =
            (file.size as f64 * file.disk_share - dense) / (file.size as f64 - dense).max(1.0);
        (strippable(file) as f64 * if share > 0.0 { share } else { file.disk_share }) as u64
    };
    let files: Vec<_> = inventory
        .files()
        .map(|file| file[0].file())
        .filter(|file| strippable(file) > 0)
        .collect();
    let largest = files.iter().max_by_key(|file| strippable(file))?;
    let installed = text::bytes(files.iter().map(|file| strippable(file)).sum());
    Some(Advice {
        kind: "symbols",
        stored: inventory.files().map(on_disk).sum(),
        estimated: files.iter().any(|file| is_squeezed(file)),
        text: format!(
            "Strip {installed} of symbol tables and debug information, most of it in {}.",
            largest.base_name()
        ),
    })
}

fn other_files(inventory: &Inventory) -> Option<Advice> {
    let code = inventory.files().map(|file| &file[0].file().order[..]);
    let mut holders: HashSet<_> = code
        .flat_map(|order| (1..=order.len()).map(move |length| &order[..length]))
        .collect();
    holders.extend(
        inventory
            .large_files
            .iter()
            .flat_map(|file| (1..file.order.len()).map(|length| &file.order[..length])),
    );
    let mut others: Vec<_> = inventory
        .large_files
        .iter()
        .filter(|file| !holders.contains(&file.order[..]))
        .collect();
    others.sort_by_key(|file| (std::cmp::Reverse(file.stored), &file.label));
    others.dedup_by_key(|file| &file.order);
    others.truncate(3);
    let named: Vec<_> = others
        .iter()
        .map(|file| {
            format!(
                "{} ({})",
                text::base_name(&file.label),
                text::bytes(file.stored)
            )
        })
        .collect();
    let text = format!("The largest files without GPU code: {}.", named.join(", "));
    Some(Advice {
        kind: "other-files",
        stored: others.iter().map(|file| file.stored).sum(),
        estimated: false,
        text,
    })
}

/// What some GPUs would go without, if code were dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Loss {
    pub gpus: Vec<String>,
    /// How many no longer load.
    pub kernels: usize,
    pub text: String,
}

pub(crate) fn losses(
    inventory: &Inventory,
    dropped: &[TargetPattern],
    launch: Launch,
) -> Vec<Loss> {
    let processors = inventory.processors();
    let gpus = Vendor::VARIANTS
        .iter()
        .flat_map(|&vendor| gpu::worth_showing(vendor, processors.iter().copied()));
    let mut machine = Machine {
        gpus: gpus.collect(),
        ..Machine::default()
    };
    // Products that come with their own CPU are asked about by processor alone.
    machine.host = inventory
        .objects
        .iter()
        .find_map(|object| object.file().cpu);
    let files: Vec<_> = inventory.files().collect();
    let all = Filter::default();
    let kept = Filter::default().and_targets_or_kinds(dropped).negated();
    let [before, after] =
        [&all, &kept].map(|filter| diagnose(&files, &machine, Selection::of(filter, launch)));
    let lost = machine
        .gpus
        .iter()
        .zip(before.iter().zip(&after))
        .filter_map(|(gpu, (before, after))| {
            Some((
                &gpu.name,
                loss(
                    before
                        .as_ref()
                        .filter(|before| before.verdict != Verdict::None)?,
                    after.as_ref()?,
                )?,
            ))
        });
    let lost: Vec<_> = lost.collect();
    let losses = group::group_by(&lost, |(_, loss)| loss)
        .into_iter()
        .map(|alike| {
            let gpus = alike
                .iter()
                .map(|(name, _)| (*name).clone())
                .collect::<Vec<_>>();
            let (kernels, what) = &alike[0].1;
            Loss {
                text: format!("{} would {what}", text::some_of(&gpus, 6)),
                gpus,
                kernels: *kernels,
            }
        });
    let mut losses: Vec<_> = losses.collect();
    losses.sort_by_key(|loss| std::cmp::Reverse(loss.kernels));
    losses
}

fn loss(before: &Diagnosis, after: &Diagnosis) -> Option<(usize, String)> {
    let was_missing: HashSet<_> = before.missing.iter().collect();
    let lost: Vec<_> = after
        .missing
        .iter()
        .filter(|name| !was_missing.contains(name))
        .collect();
    let what = match lost.len() {
        0 if after.verdict == Verdict::Jit && before.verdict != Verdict::Jit => {
            "have to compile at the first start".to_owned()
        }
        0 => return None,
        _ if after.loaded == 0 => "lose every kernel".to_owned(),
        count => {
            let mut families = group::group_by(lost.iter().copied(), |name| name.template());
            families.sort_by_key(|names| std::cmp::Reverse(names.len()));
            format!(
                "lose {}: {}",
                text::count(count, "kernel"),
                short::some_kernels(families.concat(), 2)
            )
        }
    };
    Some((lost.len(), what))
}
