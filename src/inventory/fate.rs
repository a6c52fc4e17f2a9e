//! What a GPU loads of a file. Every command that asks this asks here.
//!
//! The choice is made from headers. Only the entries that it hangs on are read, so the answer is the same whatever has
//! been read before.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{CodeObject, Container, ContainerId, File, Object, ObjectId, Role, read_all};
use crate::arch::loader::{Fit, Form};
use crate::arch::{Cpu, Target};
use crate::format::container::Format;
use crate::format::model::Kind;
use crate::machine::Device;
use crate::name::Name;

/// What becomes of one container.
#[derive(Clone, Debug)]
pub(crate) enum Fate<'a> {
    Loads {
        object: &'a Object,
        is_native: bool,
    },
    /// The driver links the library again, from one PTX module of each of its relocatable fatbins.
    Relinked(Vec<&'a Object>),
    Nothing(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// No entry is for this GPU, or none that its driver can read.
    NoFit,
    /// The library is for this other CPU.
    OtherHost(Cpu),
    /// A linked library keeps it for a linker.
    ForLinker,
    /// The SYCL runtime takes another image with the same kernels.
    PassedOver,
}

impl<'a> Fate<'a> {
    pub fn objects(&self) -> &[&'a Object] {
        match self {
            Self::Loads { object, .. } => std::slice::from_ref(object),
            Self::Relinked(modules) => modules,
            Self::Nothing(_) => &[],
        }
    }
}

/// A container, with those of its entries that are shipped.
struct Offer<'a> {
    container: &'a Container,
    entries: Vec<&'a Object>,
}

/// The fate of each of a file's containers, if it held only the objects that are `is_shipped`.
pub(crate) fn fates<'a>(
    file: &'a File,
    device: Device,
    is_shipped: impl Fn(&CodeObject) -> bool,
) -> Vec<(&'a Container, Fate<'a>)> {
    let mut fates = Vec::new();
    if let Some(cpu) = device.foreign_cpu(file.cpu()) {
        for container in &file.containers {
            fates.push((container, Fate::Nothing(Obstacle::OtherHost(cpu))));
        }
        return fates;
    }
    let mut offers = Vec::new();
    for container in &file.containers {
        let entries = container.objects.iter().filter(|object| is_shipped(object));
        offers.push(Offer {
            container,
            entries: entries.collect(),
        });
    }
    let is_linked = file.is_linked();
    read_first_choices(&offers, device.gpu, is_linked);
    let passed_over = passed_over(&offers, device.gpu);
    let relink = OnceCell::new();
    for offer in &offers {
        let role = offer.container.role;
        let fate = if role == Role::Relocatable && is_linked {
            Fate::Nothing(Obstacle::ForLinker)
        } else if passed_over.contains(&offer.container.id()) {
            Fate::Nothing(Obstacle::PassedOver)
        } else if let Some((object, fit)) = choose(offer.entries.clone(), device) {
            Fate::Loads {
                object,
                is_native: fit.native,
            }
        } else if role == Role::Loadable
            && let Some(modules) = relink.get_or_init(|| relinked_from(&offers, device))
            && was_linked_from(offer.container, modules)
        {
            Fate::Relinked(modules.clone())
        } else {
            Fate::Nothing(Obstacle::NoFit)
        };
        fates.push((offer.container, fate));
    }
    fates
}

/// Reads in parallel what [`choose`] would read one container after another.
fn read_first_choices(offers: &[Offer], gpu: &Target, is_linked: bool) {
    let offered = offers
        .iter()
        .filter(|offer| !is_linked || offer.container.role != Role::Relocatable);
    let entries = offered
        .clone()
        .flat_map(|offer| offer.entries.iter().copied());
    read_all(entries.filter(|object| !header_tells_fit(object)));
    read_all(offered.flat_map(|offer| first_choices(&offer.entries, gpu)));
}

/// A zebin may keep SPIR-V for the GPUs that it does not fit.
fn header_tells_fit(object: &CodeObject) -> bool {
    object.header_target().is_some() && object.kind != Kind::Zebin
}

/// The entries that fit best, as far as is known of them.
fn first_choices<'a>(entries: &[&'a Object], gpu: &Target) -> Vec<&'a Object> {
    let Some((best, _)) = best_fit(entries, gpu) else {
        return Vec::new();
    };
    let alike = entries
        .iter()
        .filter(|entry| entry.kind == best.kind && entry.declared == best.declared);
    alike.copied().collect()
}

/// By what is known of the entries so far: it reads none.
pub(crate) fn best_fit<'a>(entries: &[&'a Object], gpu: &Target) -> Option<(&'a Object, Fit)> {
    let fitting = entries
        .iter()
        .filter_map(|&object| Some((object, object.fit(gpu)?)));
    fitting.min_by_key(|&(_, fit)| Reverse(fit))
}

/// The entry of one container that the driver takes.
fn choose<'a>(mut entries: Vec<&'a Object>, device: Device) -> Option<(&'a Object, Fit)> {
    loop {
        // A payload can be for fewer GPUs than its header says, and tells which driver it needs.
        read_all(first_choices(&entries, device.gpu));
        let (object, fit) = best_fit(&entries, device.gpu)?;
        if !object.is_read() {
            continue;
        }
        if object.needs_driver() <= device.driver {
            return Some((object, fit));
        }
        entries.retain(|entry| entry.id() != object.id());
    }
}

/// One module of each relocatable fatbin. `None` when there is no such fatbin, or one has no PTX that fits.
fn relinked_from<'a>(offers: &[Offer<'a>], device: Device) -> Option<Vec<&'a Object>> {
    let mut modules = Vec::new();
    for offer in offers {
        if offer.container.role == Role::Relocatable && !offer.container.is_emptied() {
            let mut portable = offer.entries.clone();
            portable.retain(|object| object.kind.form() == Some(Form::Portable));
            let (module, _) = choose(portable, device)?;
            modules.push(module);
        }
    }
    if modules.is_empty() {
        None
    } else {
        Some(modules)
    }
}

/// A device-linked library can also hold fatbins that were never device-linked.
fn was_linked_from(container: &Container, modules: &[&Object]) -> bool {
    let supplied: HashSet<&Name> = modules
        .iter()
        .flat_map(|module| module.kernel_names())
        .collect();
    for object in &container.objects {
        object.read();
        if object.kernel_names().any(|name| supplied.contains(name)) {
            return true;
        }
    }
    false
}

/// What the SYCL runtime prefers among images with the same kernels, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    /// Not exclusive to another GPU.
    is_offered: bool,
    is_compiled: bool,
    fits: bool,
}

fn passed_over(offers: &[Offer], gpu: &Target) -> HashSet<ContainerId> {
    let images = offers.iter().filter(|offer| {
        offer.container.format == Some(Format::SyclImage) && !offer.entries.is_empty()
    });
    read_all(
        images
            .clone()
            .flat_map(|image| image.entries.iter().copied()),
    );
    let mut twins: HashMap<BTreeSet<&str>, Vec<(Preference, ContainerId)>> = HashMap::default();
    for Offer { container, entries } in images {
        let names = entries.iter().flat_map(|object| object.kernel_names());
        let is_for_gpu = entries
            .iter()
            .any(|object| object.processor_name() == Some(gpu.processor_name()));
        let preference = Preference {
            is_offered: !container.is_exclusive || is_for_gpu,
            is_compiled: entries.iter().any(|object| object.kind.is_machine_code()),
            fits: best_fit(entries, gpu).is_some(),
        };
        let alike = twins.entry(names.map(Name::stored).collect()).or_default();
        alike.push((preference, container.id()));
    }
    let mut lesser = HashSet::default();
    for alike in twins.into_values() {
        let best = alike.iter().map(|(preference, _)| *preference).max();
        for (preference, id) in alike {
            if Some(preference) < best {
                lesser.insert(id);
            }
        }
    }
    lesser
}

/// Every object of a file that a device would load.
pub(crate) fn loaded_objects(file: &File, device: Device) -> HashSet<ObjectId> {
    let fates = fates(file, device, |object| {
        object.loading_vendor() == device.gpu.vendor()
    });
    let objects = fates.iter().flat_map(|(_, fate)| fate.objects());
    objects.map(|object| object.id()).collect()
}
