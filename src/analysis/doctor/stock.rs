//! One vendor's code in one library, or in some loose files: which kernels it has, and which of them a GPU would load.
//!
//! Only a few objects of each container are unpacked: one for each generation, and those that would load.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::sample::Sample;
use crate::analysis::runs_on::Verdict;
use crate::arch::{Processor, Target, Vendor};
use crate::format::model::Status;
use crate::inventory::fate::{self, Fate};
use crate::inventory::{CodeObject, ContainerId, File, Object, ObjectId, Role, Row, read_all};
use crate::machine::Device;
use crate::name::Name;
use crate::query::{FileQuery, Query, group};

/// One container.
struct Offer<'a> {
    /// What the filter leaves.
    entries: Vec<&'a Object>,
    /// An entry for each generation.
    samples: Vec<&'a Object>,
}

struct StockFile<'a> {
    file: &'a File,
    query: FileQuery<'a, 'a>,
    offers: Vec<(ContainerId, Offer<'a>)>,
    /// What its headers say, where only a sample of its containers is offered.
    by_headers: Option<Verdict>,
}

pub(super) struct Shelf<'a> {
    files: Vec<StockFile<'a>>,
    /// Every kernel, in file order.
    pub names: Vec<Name>,
    /// Those that are built for most of its generations.
    pub general: HashSet<Name>,
    /// The generations that it has kernels for.
    pub generations: Vec<Option<u32>>,
    /// How many kernels its best-served generation has.
    pub most: usize,
}

/// An object that a GPU loads, with the kernels that it brings.
#[derive(Clone, Debug)]
pub(crate) struct Supply {
    pub object: Object,
    pub names: Vec<Name>,
    pub is_native: bool,
}

impl Supply {
    /// Whether it is machine code for this very processor.
    pub(super) fn is_native_for(&self, gpu: &Target) -> bool {
        let own = self
            .object
            .target()
            .and_then(Target::processor)
            .map(Processor::position);
        self.is_native && own == gpu.processor().map(Processor::position)
    }
}

pub(super) fn generation(object: &Object) -> Option<u32> {
    Some(object.target()?.processor()?.generation())
}

/// Tile IR loads, though we cannot list its kernels.
fn hides_kernels(object: &Object) -> bool {
    object.kernel_count().is_none() && object.status() != Status::Malformed
}

fn may_have_kernels(object: &Object) -> bool {
    !object.kernels().is_empty() || hides_kernels(object)
}

fn is_code_of(object: &CodeObject, vendor: Vendor, role: Role) -> bool {
    object.role() == role && object.loading_vendor() == Some(vendor)
}

/// Whether any of a vendor's loadable code has kernels. It reads until it finds one.
pub(super) fn has_loadable_kernels(files: &[&Arc<File>], vendor: Vendor) -> bool {
    for object in files.iter().flat_map(|file| file.objects()) {
        if is_code_of(object, vendor, Role::Loadable) {
            object.read();
            if object.loading_vendor() == Some(vendor) && may_have_kernels(object) {
                return true;
            }
        }
    }
    false
}

impl<'a> Shelf<'a> {
    /// A shelf for each group of files that has kernels. What the shelves need is read in one go.
    /// A large library that plainly serves the GPU in `sample_for` brings only a sample.
    pub fn several(
        groups: &[Vec<&'a Arc<File>>],
        vendor: Vendor,
        role: Role,
        query: Query<'a>,
        sample_for: Option<&Target>,
    ) -> Vec<Self> {
        let objects = groups.iter().flatten().flat_map(|file| file.objects());
        read_all(
            objects.filter(|object| {
                is_code_of(object, vendor, role) && object.header_target().is_none()
            }),
        );
        let mut stocked: Vec<Vec<StockFile>> = Vec::new();
        for files in groups {
            stocked.push(
                files
                    .iter()
                    .map(|file| StockFile::of(file, vendor, role, query))
                    .collect(),
            );
        }
        if let Some(gpu) = sample_for {
            let files = stocked.par_iter_mut().flatten();
            files.for_each(|file| file.keep_sample(gpu));
        }
        read_all(stocked.iter().flatten().flat_map(StockFile::samples));
        stocked.into_par_iter().filter_map(Self::of).collect()
    }

    fn of(mut files: Vec<StockFile<'a>>) -> Option<Self> {
        let mut names = Vec::new();
        let mut generations = Vec::new();
        // A bit for each generation that has the kernel.
        let mut spread: HashMap<&Name, u128> = HashMap::default();
        for file in &files {
            for sample in file.samples().filter(|sample| !sample.kernels().is_empty()) {
                let own = generation(sample);
                let bit = generations
                    .iter()
                    .position(|&known| known == own)
                    .unwrap_or(generations.len());
                if bit == generations.len() {
                    generations.push(own);
                }
                for name in file.needed(sample) {
                    let built_for = spread.entry(name).or_default();
                    if *built_for == 0 {
                        names.push(name.clone());
                    }
                    *built_for |= 1 << bit.min(127);
                }
            }
        }
        if names.is_empty() && !files.iter().flat_map(StockFile::samples).any(hides_kernels) {
            return None;
        }
        let counts = (0..generations.len().min(128)).map(|bit| {
            spread
                .values()
                .filter(|&&built_for| built_for >> bit & 1 == 1)
                .count()
        });
        let most = counts.max().unwrap_or(0);
        let mut general = HashSet::default();
        for (name, built_for) in spread {
            let count = built_for.count_ones() as usize;
            if count > 1 && count * 2 > generations.len() {
                general.insert(name.clone());
            }
        }
        for file in &mut files {
            file.offers
                .retain(|(_, offer)| offer.samples.iter().copied().any(may_have_kernels));
        }
        files.retain(|file| !file.offers.is_empty());
        Some(Self {
            files,
            names,
            general,
            generations,
            most,
        })
    }

    /// At least one.
    pub fn files(&self) -> impl Iterator<Item = &'a File> {
        self.files.iter().map(|each| each.file)
    }

    /// What the headers say of each file of which it has only a sample.
    pub fn by_headers(&self) -> impl Iterator<Item = Verdict> {
        self.files.iter().filter_map(|file| file.by_headers)
    }

    /// The entries of the containers that have kernels.
    pub fn entries(&self) -> impl Iterator<Item = &'a Object> {
        self.files.iter().flat_map(StockFile::entries)
    }

    pub fn supplies(&self, device: Device) -> Vec<Supply> {
        self.files
            .par_iter()
            .flat_map_iter(|file| file.supplies(device))
            .collect()
    }
}

impl<'a> StockFile<'a> {
    fn of(file: &'a File, vendor: Vendor, role: Role, query: Query<'a>) -> Self {
        let of_file = query.in_file(file);
        let mut offers = Vec::new();
        for container in &file.containers {
            let all = container
                .objects
                .iter()
                .filter(|object| is_code_of(object, vendor, role) && object.target().is_some());
            let entries: Vec<&Object> =
                all.clone().filter(|object| of_file.ships(object)).collect();
            let samples: Vec<&Object> = group::group_by(all, generation)
                .into_iter()
                .filter_map(sample)
                .collect();
            let is_asked_about = !entries.is_empty() || !query.filter.names_places();
            if is_asked_about && !samples.is_empty() {
                offers.push((container.id(), Offer { entries, samples }));
            }
        }
        Self {
            file,
            query: of_file,
            offers,
            by_headers: None,
        }
    }

    fn keep_sample(&mut self, gpu: &Target) {
        let offers = self.offers.iter();
        let containers: Vec<&[&Object]> = offers.map(|(_, offer)| &offer.entries[..]).collect();
        let Some(sample) = Sample::of(&containers, gpu) else {
            return;
        };
        let mut picked = Vec::new();
        for (id, offer) in &self.offers {
            if sample.containers.contains(id) {
                picked.extend(&offer.samples);
            }
        }
        read_all(picked.iter().copied());
        // Some libraries have all their kernels in a few containers.
        if picked.into_iter().any(may_have_kernels) {
            self.offers.retain(|(id, _)| sample.containers.contains(id));
            self.by_headers = Some(sample.verdict);
        }
    }

    fn samples(&self) -> impl Iterator<Item = &'a Object> {
        self.offers
            .iter()
            .flat_map(|(_, offer)| offer.samples.iter().copied())
    }

    fn entries(&self) -> impl Iterator<Item = &'a Object> {
        self.offers
            .iter()
            .flat_map(|(_, offer)| offer.entries.iter().copied())
    }

    fn needed<'o>(&self, object: &'o Object) -> impl Iterator<Item = &'o Name> {
        let kernels = object.kernel_names().zip(Row::kernels_of(object));
        kernels
            .filter(|(_, row)| self.query.needs(row))
            .map(|(name, _)| name)
    }

    fn supplies(&self, device: Device) -> Vec<Supply> {
        let offers: HashMap<ContainerId, &Offer> =
            self.offers.iter().map(|(id, offer)| (*id, offer)).collect();
        let mut shipped: HashSet<ObjectId> = self.entries().map(|object| object.id()).collect();
        for object in self.file.objects() {
            if object.role() == Role::Relocatable && self.query.ships(object) {
                shipped.insert(object.id());
            }
        }
        let mut supplies = Vec::new();
        let mut relinked = Vec::new();
        for (container, fate) in
            fate::fates(self.file, device, |object| shipped.contains(&object.id()))
        {
            let Some(offer) = offers.get(&container.id()) else {
                continue;
            };
            match fate {
                // It was compiled from the same source as the entries that can be listed.
                Fate::Loads { object, is_native } if hides_kernels(object) => {
                    supplies.push(self.supply(object, &offer.samples, is_native))
                }
                Fate::Loads { object, is_native } => {
                    supplies.push(self.supply(object, &[object], is_native))
                }
                Fate::Relinked(modules) => relinked = modules,
                Fate::Nothing(_) => {}
            }
        }
        for module in relinked {
            supplies.push(self.supply(module, &[module], false));
        }
        supplies.retain(|supply| !supply.names.is_empty() || hides_kernels(&supply.object));
        supplies
    }

    fn supply(&self, object: &Object, with_kernels_of: &[&Object], is_native: bool) -> Supply {
        let names = with_kernels_of.iter().flat_map(|entry| self.needed(entry));
        Supply {
            object: object.clone(),
            names: names.cloned().collect(),
            is_native,
        }
    }
}

/// The entry that stands for its generation. Machine code is quicker to read than PTX.
fn sample(alike: Vec<&Object>) -> Option<&Object> {
    alike.into_iter().min_by_key(|object| {
        (
            !object.kind.is_machine_code(),
            object.kind,
            Reverse(object.size()),
        )
    })
}
