//! One vendor's code in one package: which kernels it has, and which of them a GPU would load.
//!
//! Only a few objects of each container are unpacked: one for each generation, and those that would load.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::arch::loader::Form;
use crate::arch::nvidia::driver::Driver;
use crate::arch::occupancy::Launch;
use crate::arch::{Cpu, Target, Vendor};
use crate::format::metallib::System;
use crate::format::model::{Kind, Status};
use crate::inventory::{self, CodeObject, Role, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Filter, group};

pub(super) type Object = Arc<CodeObject>;

/// What is asked about, and how to get at objects that are not read yet.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// Terms about code objects say what is shipped, and terms about kernels what is needed.
    pub filter: &'a Filter,
    pub launch: Launch,
    pub read: &'a (dyn Fn(&[&Object]) + Sync),
}

impl<'a> Selection<'a> {
    /// For an inventory that is read in full.
    pub fn of(filter: &'a Filter, launch: Launch) -> Self {
        Self {
            filter,
            launch,
            read: &|_| {},
        }
    }
}

struct Offer<'a> {
    /// What the filter leaves.
    entries: Vec<&'a Object>,
    /// An entry for each generation.
    samples: Vec<&'a Object>,
}

struct StockFile<'a> {
    objects: &'a [Object],
    offers: Vec<Offer<'a>>,
}

pub(super) struct Stock<'a> {
    files: Vec<StockFile<'a>>,
    selection: Selection<'a>,
    /// Every kernel, in file order.
    pub names: Vec<&'a Name>,
    /// Those that are built for most generations. Empty in a package that builds per GPU.
    pub general: HashSet<&'a Name>,
}

/// An object that a GPU loads, with the kernels that it brings.
pub(super) struct Supply<'a> {
    pub object: &'a Object,
    pub names: Vec<&'a Name>,
    pub is_native: bool,
}

/// Known from the header, where a bare object's target is not.
pub(crate) fn vendor_of(object: &CodeObject) -> Option<Vendor> {
    // Unread SPIR-V may turn out to be for Vulkan.
    let unread = (object.kind == Kind::Spirv && object.target().is_none()).then_some(Vendor::Intel);
    object
        .kind
        .form()
        .and(object.vendor().or(object.kind.vendor()).or(unread))
}

fn generation(object: &Object) -> Option<u32> {
    Some(object.target()?.processor()?.generation())
}

/// Tile IR loads, though we cannot list its kernels.
fn hides_kernels(object: &Object) -> bool {
    object.kernel_count().is_none() && object.status() != Status::Malformed
}

fn code(file: &[Object], vendor: Vendor, role: Role) -> impl Iterator<Item = &Object> {
    file.iter()
        .filter(move |object| object.role() == role && vendor_of(object) == Some(vendor))
}

/// Whether any of a vendor's loadable code has kernels. It reads until it finds one.
pub(super) fn has_loadable_kernels(
    files: &[&[Object]],
    vendor: Vendor,
    selection: Selection,
) -> bool {
    files
        .iter()
        .flat_map(|file| code(file, vendor, Role::Loadable))
        .any(|object| {
            (selection.read)(&[object]);
            vendor_of(object) == Some(vendor)
                && (!object.kernels().is_empty() || hides_kernels(object))
        })
}

impl<'a> Stock<'a> {
    /// Of loadable code, or of embedded code if there is no other. `None` without kernels.
    pub fn of(files: &[&'a [Object]], vendor: Vendor, selection: Selection<'a>) -> Option<Self> {
        [Role::Loadable, Role::Embedded]
            .into_iter()
            .find_map(|role| Self::of_role(files, vendor, role, selection))
    }

    fn of_role(
        files: &[&'a [Object]],
        vendor: Vendor,
        role: Role,
        selection: Selection<'a>,
    ) -> Option<Self> {
        let bare = files
            .iter()
            .flat_map(|file| code(file, vendor, role))
            .filter(|object| object.header_target().is_none());
        (selection.read)(&bare.collect::<Vec<_>>());
        let of_objects = selection.filter.without_kernel_terms();
        let files = files
            .iter()
            .map(|&objects| StockFile::of(objects, vendor, role, &of_objects, selection.launch));
        let mut stock = Self {
            files: files.collect(),
            selection,
            names: Vec::new(),
            general: HashSet::default(),
        };
        let samples: Vec<_> = stock
            .offers()
            .flat_map(|offer| offer.samples.iter().copied())
            .collect();
        (selection.read)(&samples);

        let mut generations = Vec::new();
        let mut spread = HashMap::<&Name, u128>::default();
        for &sample in samples.iter().filter(|sample| !sample.kernels().is_empty()) {
            let bit = generations
                .iter()
                .position(|&known| known == generation(sample))
                .unwrap_or_else(|| {
                    generations.push(generation(sample));
                    generations.len() - 1
                });
            for name in stock.needed(sample) {
                let built_for = spread.entry(name).or_insert_with(|| {
                    stock.names.push(name);
                    0
                });
                *built_for |= 1 << bit.min(127);
            }
        }
        let is_general = |count: usize| count > 1 && count * 2 > generations.len();
        let general = spread
            .iter()
            .filter(|(_, built_for)| is_general(built_for.count_ones() as usize));
        stock.general = general.map(|(&name, _)| name).collect();
        if stock.general.len() * 10 < stock.names.len() {
            stock.general.clear();
        }
        (!stock.names.is_empty() || samples.into_iter().any(hides_kernels)).then_some(stock)
    }

    fn offers(&self) -> impl Iterator<Item = &Offer<'a>> {
        self.files.iter().flat_map(|file| &file.offers)
    }

    /// The entries that have kernels, as far as we know.
    pub fn entries(&self) -> impl Iterator<Item = &'a Object> {
        self.offers()
            .filter(|offer| offer.has_kernels())
            .flat_map(|offer| offer.entries.iter().copied())
    }

    fn needed(&self, object: &'a Object) -> Vec<&'a Name> {
        let Selection { filter, launch, .. } = self.selection;
        let names = object.kernels().iter().map(|kernel| &kernel.name);
        if !filter.is_about_kernels() {
            return names.collect();
        }
        names
            .zip(Row::kernels_of(object))
            .filter(|(_, row)| filter.keeps_kernel(row, launch))
            .map(|(name, _)| name)
            .collect()
    }

    /// The oldest macOS on which any of its Metal libraries loads.
    pub fn oldest_macos(&self) -> Option<System> {
        let systems = self.entries().filter_map(|object| object.module()?.min_os);
        systems
            .filter(|system| system.0 == "macOS")
            .min_by_key(|system| system.1)
    }

    /// The CPUs of its host files, if none of them is `host`.
    pub fn other_hosts(&self, host: Cpu) -> Option<Vec<Cpu>> {
        let files = self
            .files
            .iter()
            .filter(|file| file.offers.iter().any(Offer::has_kernels));
        let mut cpus: Vec<_> = files
            .filter_map(|file| file.objects[0].file().cpu)
            .collect();
        cpus.sort_by_key(|cpu| cpu.name());
        cpus.dedup();
        (!cpus.is_empty() && !cpus.contains(&host)).then_some(cpus)
    }

    pub fn loaded_by(&self, gpu: &Target, driver: Driver, host: Option<Cpu>) -> Vec<Supply<'a>> {
        let is_for_host = |file: &&StockFile| {
            host.zip(file.objects[0].file().cpu)
                .is_none_or(|(host, own)| host == own)
        };
        let files: Vec<_> = self.files.iter().filter(is_for_host).collect();
        let offers = files
            .iter()
            .flat_map(|file| &file.offers)
            .filter(|offer| offer.has_kernels());
        let first_choices = offers
            .filter_map(|offer| Some(inventory::best_fit(gpu, offer.entries.iter().copied())?.0));
        (self.selection.read)(&first_choices.collect::<Vec<_>>());

        let mut supplies = Vec::new();
        for file in files {
            let mut lacks_code = false;
            let passed_over = inventory::passed_over(gpu, file.objects);
            let offers = file
                .offers
                .iter()
                .filter(|offer| !passed_over.contains(&offer.samples[0].container.index));
            for offer in offers.filter(|offer| offer.has_kernels()) {
                let supply = self.supply(offer, gpu, driver);
                lacks_code |= supply.is_none();
                supplies.extend(supply);
            }
            let relinked = inventory::relinked_from(gpu, file.objects)
                .filter(|_| lacks_code)
                .unwrap_or_default();
            (self.selection.read)(&relinked);
            if relinked
                .iter()
                .all(|module| module.needs_driver() <= driver)
            {
                supplies.extend(relinked.into_iter().map(|object| Supply {
                    object,
                    names: self.needed(object),
                    is_native: false,
                }));
            }
        }
        supplies.retain(|supply| !supply.names.is_empty() || hides_kernels(supply.object));
        supplies
    }

    fn supply(&self, offer: &Offer<'a>, gpu: &Target, driver: Driver) -> Option<Supply<'a>> {
        let mut entries = offer.entries.clone();
        loop {
            let (object, fit) = inventory::best_fit(gpu, entries.iter().copied())?;
            (self.selection.read)(&[object]);
            if object.needs_driver() <= driver {
                // It was compiled from the same source as the entries that can be listed.
                let listed = if hides_kernels(object) {
                    &offer.samples[..]
                } else {
                    std::slice::from_ref(&object)
                };
                let names = listed.iter().flat_map(|entry| self.needed(entry)).collect();
                return Some(Supply {
                    object,
                    names,
                    is_native: fit.native,
                });
            }
            entries.retain(|entry| !Arc::ptr_eq(entry, object));
        }
    }
}

impl Offer<'_> {
    fn has_kernels(&self) -> bool {
        self.samples
            .iter()
            .any(|sample| !sample.kernels().is_empty() || hides_kernels(sample))
    }
}

impl<'a> StockFile<'a> {
    fn of(
        objects: &'a [Object],
        vendor: Vendor,
        role: Role,
        of_objects: &Filter,
        launch: Launch,
    ) -> Self {
        let shipped = of_objects.select_in(objects, Subject::Objects, launch);
        let shipped: HashSet<_> = shipped.iter().map(|row| Arc::as_ptr(&row.object)).collect();
        let offers = inventory::containers(objects).map(|container| {
            let all: Vec<_> = code(container, vendor, role)
                .filter(|object| object.target().is_some())
                .collect();
            let sample = |alike: Vec<&&'a Object>| {
                // Machine code is quicker to read than PTX.
                let rank = |object: &&&Object| {
                    (
                        object.kind.form() != Some(Form::Machine),
                        object.kind,
                        Reverse(object.size()),
                    )
                };
                alike.into_iter().min_by_key(rank).copied()
            };
            Offer {
                samples: group::group_by(&all, |object| generation(object))
                    .into_iter()
                    .filter_map(sample)
                    .collect(),
                entries: all
                    .into_iter()
                    .filter(|object| shipped.contains(&Arc::as_ptr(object)))
                    .collect(),
            }
        });
        Self {
            objects,
            offers: offers.filter(|offer| !offer.samples.is_empty()).collect(),
        }
    }
}
