//! Finds each of a profile's kernels: by its symbol, then by its key, and then the copy that the GPU ran.

use aho_corasick::AhoCorasick;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Joined;
use crate::arch::gpu::Gpu;
use crate::format::model::threads;
use crate::format::profile::{Launched, Profile, Setup};
use crate::inventory::{File, Inventory, Match, Object, Role, Row, fate, read_all};
use crate::load::profile::cubin_label;
use crate::machine::Device;
use crate::name::Name;
use crate::name::key::Key;

/// Reads only what the GPU would load. Where that is not known, all machine code may have run.
fn candidates(file: &File, gpu: Option<&Gpu>) -> Vec<Row> {
    let objects: Vec<&Object> = match gpu {
        Some(gpu) => {
            let loaded = fate::loaded_objects(
                file,
                Device {
                    host: None,
                    ..Device::of(gpu)
                },
            );
            // A library chooses among the code in its data itself.
            let is_offered = |object: &&Object| {
                object.role() == Role::Embedded
                    && object.kind.is_machine_code()
                    && object.fit(&gpu.target).is_some()
            };
            file.objects()
                .filter(|object| loaded.contains(&object.id()) || is_offered(object))
                .collect()
        }
        None => file
            .objects()
            .filter(|object| object.kind.is_machine_code() && object.role() != Role::Relocatable)
            .collect(),
    };
    read_all(objects.iter().copied());
    objects.into_iter().flat_map(Row::kernels_of).collect()
}

/// What a kernel of the profile is looked for by.
struct Wanted<'a> {
    symbol: &'a str,
    key: Key,
}

impl<'a> Wanted<'a> {
    fn of(launched: &'a Launched) -> Self {
        // Some profilers leave a name mangled.
        let symbol = launched.symbol.as_deref().unwrap_or(&launched.name);
        let ours = Name::new(symbol);
        let readable = if ours.demangled() == symbol {
            &launched.name
        } else {
            ours.demangled()
        };
        Self {
            symbol,
            key: Key::of(readable),
        }
    }
}

/// The copies of each name that could be one of the profile's.
struct Index {
    by_symbol: HashMap<String, Vec<Row>>,
    by_key: HashMap<String, Vec<(Key, Name)>>,
}

impl Index {
    fn of(rows: Vec<Row>, wanted: &[Wanted]) -> Self {
        let symbols: HashSet<&str> = wanted.iter().map(|each| each.symbol).collect();
        // As a symbol has them. Only those few are demangled.
        let words: HashSet<String> = wanted
            .iter()
            .map(|each| each.key.word())
            .map(|word| format!("{}{word}", word.len()))
            .collect();
        let words = AhoCorasick::new(words).ok();
        let mut by_symbol: HashMap<String, Vec<Row>> = HashMap::default();
        for row in rows {
            let Some(symbol) = row.name().map(Name::stored) else {
                continue;
            };
            if symbols.contains(symbol) || words.as_ref().is_none_or(|words| words.is_match(symbol))
            {
                by_symbol
                    .entry(symbol.to_owned())
                    .or_default()
                    .push(row.clone());
            }
        }
        let mut names: Vec<&Name> = by_symbol
            .values()
            .filter_map(|copies| copies[0].name())
            .collect();
        names.sort_by_key(|name| name.stored());
        let keys: Vec<(Key, Name)> = names
            .into_par_iter()
            .map(|name| (Key::of(name.demangled()), name.clone()))
            .collect();
        let mut by_key: HashMap<String, Vec<(Key, Name)>> = HashMap::default();
        for (key, name) in keys {
            by_key
                .entry(key.text.clone())
                .or_default()
                .push((key, name));
        }
        Self { by_symbol, by_key }
    }

    fn copies(&self, wanted: &Wanted) -> Vec<Row> {
        if let Some(copies) = self.by_symbol.get(wanted.symbol) {
            return copies.clone();
        }
        let namesakes = self
            .by_key
            .get(&wanted.key.text)
            .map_or(&[][..], Vec::as_slice);
        let best = namesakes
            .iter()
            .map(|(key, _)| key.likeness(&wanted.key))
            .max();
        let likeliest = namesakes
            .iter()
            .filter(|(key, _)| Some(key.likeness(&wanted.key)) == best);
        likeliest
            .flat_map(|(_, name)| self.by_symbol[name.stored()].clone())
            .collect()
    }
}

/// In the profile's order.
pub(crate) fn join<'a>(profile: &'a Profile, inventory: &Inventory) -> Vec<Joined<'a>> {
    if profile.kernels.is_empty() {
        return Vec::new();
    }
    let gpu = profile.gpu();
    let rows: Vec<Row> = inventory
        .files
        .par_iter()
        .flat_map_iter(|file| candidates(file, gpu.as_ref()))
        .collect();
    let wanted: Vec<Wanted> = profile.kernels.par_iter().map(Wanted::of).collect();
    let index = Index::of(rows, &wanted);
    profile
        .kernels
        .iter()
        .zip(&wanted)
        .map(|(launched, wanted)| choose(launched, index.copies(wanted), gpu.as_ref()))
        .collect()
}

/// Keeps those that pass, if any does.
fn prefer(copies: &mut Vec<Row>, test: impl Fn(&Row) -> bool) {
    if copies.iter().any(&test) {
        copies.retain(test);
    }
}

/// A GPU gives a kernel at least 16, and 32 to one that calls `vprintf`.
fn may_have_run_with(row: &Row, recorded: u32) -> bool {
    let registers = row.kernel().and_then(|kernel| kernel.registers);
    registers.is_none_or(|own| {
        own.max(16) == recorded.max(16) || (recorded == 32 && (24..32).contains(&own))
    })
}

/// Whether its launcher or its own bounds allow the launch.
fn fits_launch(row: &Row, setup: Setup) -> bool {
    let Some((_, usage)) = row.usage() else {
        return true;
    };
    let config = row.object.config();
    let required = usage
        .required_threads
        .or_else(|| config?.threads(usage.wavefront));
    let fits_block = setup.block.and_then(threads).is_none_or(|threads| {
        required.is_none_or(|own| own == threads)
            && usage.max_threads.is_none_or(|most| threads <= most)
    });
    let fits_shared = setup.shared.is_none_or(|recorded| match config {
        Some(config) => {
            usage
                .shared
                .saturating_add(config.shared)
                .abs_diff(recorded)
                <= setup.shared_error
        }
        None => usage.shared <= recorded.saturating_add(setup.shared_error),
    });
    fits_block && fits_shared
}

fn choose<'a>(launched: &'a Launched, mut copies: Vec<Row>, gpu: Option<&Gpu>) -> Joined<'a> {
    let setup = launched.setup;
    if let Some(label) = setup.cubin.map(cubin_label) {
        prefer(&mut copies, |row| row.object.file().label == label);
    }
    prefer(&mut copies, |row| row.object.kind.is_machine_code());
    let mut matched = if copies.is_empty() {
        Match::None
    } else {
        Match::Exact
    };
    if let Some(recorded) = setup.registers {
        if matched == Match::Exact && !copies.iter().any(|row| may_have_run_with(row, recorded)) {
            matched = Match::OtherBuild;
        }
        prefer(&mut copies, |row| may_have_run_with(row, recorded));
        prefer(&mut copies, |row| {
            row.kernel().and_then(|kernel| kernel.registers) == Some(recorded)
        });
    }
    prefer(&mut copies, |row| fits_launch(row, setup));
    if let Some(gpu) = gpu {
        let best = copies
            .iter()
            .map(|row| row.object.fit(&gpu.target))
            .max()
            .flatten();
        prefer(&mut copies, |row| row.object.fit(&gpu.target) == best);
    }
    // A template is compiled into each source file that uses it, to the same code.
    let mut seen = HashSet::default();
    copies.retain(|row| {
        let facts = row.kernel().map(|kernel| {
            (
                kernel.registers,
                kernel.shared_bytes,
                kernel.stack_bytes,
                kernel.code_bytes,
            )
        });
        seen.insert((row.object.target().cloned(), row.object.config(), facts))
    });
    if matched == Match::Exact && copies.len() > 1 {
        matched = Match::Ambiguous;
    }
    Joined {
        launched,
        matched,
        copies,
        sm: gpu.and_then(|gpu| gpu.target.sm()),
    }
}
