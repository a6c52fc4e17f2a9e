//! What one file offers to any GPU, and its verdict on one.

use foldhash::{HashMap, HashSet};

use super::{ContainerVerdict, FileVerdict, Outcome, Verdict};
use crate::arch::gpu::Gpu;
use crate::arch::{Processor, Target, Vendor};
use crate::format::model::Status;
use crate::inventory::fate::{self, Fate, Obstacle};
use crate::inventory::{Container, ContainerId, File, Object, ObjectId, Role, Row};
use crate::machine::Device;
use crate::name::Name;
use crate::query::{FileQuery, Filter, Query};

pub(super) struct Shipped<'a> {
    pub file: &'a File,
    objects: HashSet<ObjectId>,
    /// The containers that get a verdict.
    offers: HashMap<ContainerId, Offer<'a>>,
    is_about_kernels: bool,
}

struct Offer<'a> {
    entries: Vec<&'a Object>,
    /// One row for each name that is needed.
    kernels: Vec<Row>,
    /// Of all its entries, whatever the filter.
    vendors: HashSet<Vendor>,
    /// Set where no entry can be seen at all.
    closed: Option<Outcome>,
}

impl<'a> Offer<'a> {
    /// `None` for a container that has nothing which is asked about.
    fn of(container: &'a Container, query: &FileQuery, filter: &Filter) -> Option<Self> {
        let kernels = container.objects.iter().flat_map(Row::kernels_of);
        let mut offer = Self {
            entries: container
                .objects
                .iter()
                .filter(|object| query.ships(object))
                .collect(),
            kernels: distinct(kernels.filter(|row| query.needs(row))),
            vendors: container
                .objects
                .iter()
                .filter_map(|object| object.vendor())
                .collect(),
            closed: None,
        };
        // A container that a filter empties is a gap, unless the filter names containers.
        if offer.entries.is_empty() && filter.names_places() {
            return None;
        }
        match (container.objects.first(), container.format) {
            // Nothing tells whether a filter about its kernels would have selected what is gone.
            (None, _) if !filter.is_about_kernels() => {
                offer.vendors.insert(Vendor::Nvidia);
                offer.closed = Some(Outcome::Emptied);
            }
            // A gate fails closed, so a container of an unknown version is not taken on trust.
            (Some(first), Some(format))
                if !first.is_code() && first.status() == Status::Unsupported =>
            {
                offer.vendors.extend(format.vendors());
                offer.closed = first
                    .problems()
                    .next()
                    .map(|why| Outcome::Unreadable(why.to_owned()));
            }
            _ => {}
        }
        let hides_kernels = container
            .objects
            .iter()
            .any(|object| object.vendor().is_some() && object.kernel_count().is_none());
        let may_matter = !offer.kernels.is_empty()
            || offer.closed.is_some()
            || (hides_kernels && !filter.is_about_kernels());
        if may_matter && !offer.vendors.is_empty() {
            Some(offer)
        } else {
            None
        }
    }

    fn is_for(&self, gpu: &Gpu) -> bool {
        gpu.target
            .vendor()
            .is_some_and(|vendor| self.vendors.contains(&vendor))
    }

    fn lacking(&self, objects: &[&Object]) -> Vec<Row> {
        let supplied: HashSet<&Name> = objects
            .iter()
            .flat_map(|object| object.kernel_names())
            .collect();
        lacking(&self.kernels, &supplied)
    }

    fn generations(&self) -> HashSet<u32> {
        let processors = self
            .entries
            .iter()
            .filter_map(|object| object.target()?.processor());
        processors.map(|processor| processor.position().0).collect()
    }
}

impl<'a> Shipped<'a> {
    pub fn of(file: &'a File, query: Query) -> Self {
        let of_file = query.in_file(file);
        let mut offers = HashMap::default();
        for container in &file.containers {
            if container.role != Role::Embedded
                && let Some(offer) = Offer::of(container, &of_file, query.filter)
            {
                offers.insert(container.id(), offer);
            }
        }
        let objects = file
            .objects()
            .filter(|object| object.role() != Role::Embedded && of_file.ships(object));
        Self {
            file,
            objects: objects.map(|object| object.id()).collect(),
            offers,
            is_about_kernels: query.filter.is_about_kernels(),
        }
    }

    pub fn has_code_for(&self, gpu: &Gpu) -> bool {
        Device::of(gpu).foreign_cpu(self.file.cpu()).is_none()
            && self.offers.values().any(|offer| offer.is_for(gpu))
    }

    pub fn judge(&self, gpu: &Gpu) -> Option<FileVerdict> {
        let has_code = self.has_code_for(gpu);
        let mut offers = Vec::new();
        let mut containers = Vec::new();
        for (container, fate) in fate::fates(self.file, Device::of(gpu), |object| {
            self.objects.contains(&object.id())
        }) {
            let Some(offer) = self.offers.get(&container.id()) else {
                continue;
            };
            let is_unused = matches!(
                fate,
                Fate::Nothing(Obstacle::ForLinker | Obstacle::PassedOver)
            );
            if is_unused || (has_code && !offer.is_for(gpu)) {
                continue;
            }
            let (outcome, missing) = self.outcome(&gpu.target, offer, fate);
            offers.push(offer);
            containers.push(ContainerVerdict {
                container: container.info.clone(),
                outcome,
                missing,
            });
        }
        let best = containers
            .iter()
            .map(|judged| judged.outcome.verdict())
            .min()?;
        let worst = containers
            .iter()
            .map(|judged| judged.outcome.verdict())
            .max()?;
        let verdict = if worst == Verdict::None && best != Verdict::None {
            Verdict::Partial
        } else {
            worst
        };
        let mut supplied = HashSet::default();
        for (offer, judged) in offers.iter().zip(&containers) {
            let lacking: HashSet<&Name> = judged
                .missing
                .iter()
                .flatten()
                .filter_map(Row::name)
                .collect();
            supplied.extend(
                offer
                    .kernels
                    .iter()
                    .filter_map(Row::name)
                    .filter(|name| !lacking.contains(name)),
            );
        }
        let kernels = distinct(
            offers
                .iter()
                .flat_map(|offer| offer.kernels.iter().cloned()),
        );
        Some(FileVerdict {
            gpu: gpu.clone(),
            file: self.file.info.clone(),
            verdict,
            kernels: kernels.len(),
            missing: lacking(&kernels, &supplied),
            is_split_by_gpu: verdict == Verdict::Partial && is_split_by_gpu(&offers, &containers),
            containers,
        })
    }

    /// With the kernels that the GPU goes without, if they are known.
    fn outcome(&self, gpu: &Target, offer: &Offer, fate: Fate) -> (Outcome, Option<Vec<Row>>) {
        let everything = Some(offer.kernels.clone());
        if let Some(outcome) = &offer.closed {
            return (outcome.clone(), everything);
        }
        match fate {
            Fate::Loads { object, is_native } => {
                let loads = Outcome::Loads {
                    object: object.clone(),
                    is_native,
                };
                if object.kernel_count().is_none() || object.status() == Status::Malformed {
                    return (loads, None);
                }
                let missing = offer.lacking(&[object]);
                if self.is_about_kernels && missing.len() == offer.kernels.len() {
                    return (Outcome::LacksSelection(object.clone()), everything);
                }
                (loads, Some(missing))
            }
            Fate::Relinked(modules)
                if let Some(source) = source_among(&modules, &offer.kernels) =>
            {
                let missing = offer.lacking(&modules);
                let modules = modules.into_iter().cloned().collect();
                (Outcome::Relinked { source, modules }, Some(missing))
            }
            Fate::Nothing(Obstacle::OtherHost(cpu))
                if gpu
                    .vendor()
                    .is_some_and(|vendor| offer.vendors.contains(&vendor)) =>
            {
                (Outcome::OtherHost(cpu), everything)
            }
            Fate::Relinked(_) | Fate::Nothing(_) => {
                let nearest = nearest(gpu, offer.entries.iter().copied());
                (Outcome::NoFit(nearest.cloned()), everything)
            }
        }
    }
}

/// A module that has one of these kernels.
fn source_among(modules: &[&Object], kernels: &[Row]) -> Option<Object> {
    let mut suppliers: HashMap<&Name, &Object> = HashMap::default();
    for &module in modules {
        suppliers.extend(module.kernel_names().map(|name| (name, module)));
    }
    kernels
        .iter()
        .find_map(|row| suppliers.get(row.name()?).copied())
        .cloned()
}

/// The entry that comes closest to loading: of the GPU's vendor and generation, if there is one.
pub(super) fn nearest<'a>(
    gpu: &Target,
    entries: impl Iterator<Item = &'a Object>,
) -> Option<&'a Object> {
    let own = gpu.processor().map(Processor::position);
    entries
        .filter(|entry| entry.vendor().is_some())
        .min_by_key(|entry| {
            let other = entry
                .target()
                .and_then(Target::processor)
                .map(Processor::position);
            let distance = match own.zip(other) {
                Some((own, other)) => (own.0.abs_diff(other.0), own.1.abs_diff(other.1)),
                None => (u32::MAX, 0),
            };
            (entry.vendor() != gpu.vendor(), distance, entry.kind)
        })
}

fn distinct(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut seen = HashSet::default();
    rows.filter(|row| seen.insert(row.name().cloned()))
        .collect()
}

fn lacking(kernels: &[Row], supplied: &HashSet<&Name>) -> Vec<Row> {
    let lacking = kernels
        .iter()
        .filter(|row| row.name().is_none_or(|name| !supplied.contains(name)));
    lacking.cloned().collect()
}

/// A library that chooses its code by GPU has containers for a few generations each, and some of those that load
/// leave out generations too. In one that merely forgot a processor in a source file, what loads serves them all.
fn is_split_by_gpu(offers: &[&Offer], verdicts: &[ContainerVerdict]) -> bool {
    let all: HashSet<u32> = offers
        .iter()
        .flat_map(|offer| offer.generations())
        .collect();
    let mut some_loaded_is_narrow = false;
    for (offer, judged) in offers.iter().zip(verdicts) {
        let span = offer.generations().len();
        if judged.outcome.verdict() != Verdict::None {
            some_loaded_is_narrow |= span < all.len();
        } else if span == 0 || span * 2 > all.len() {
            return false;
        }
    }
    all.len() > 2 && some_loaded_is_narrow
}
