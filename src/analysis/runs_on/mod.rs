//! Whether a GPU finds code to load in each file, and which kernels it goes without.

pub(crate) mod data;
mod reason;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::allow::{Places, Templates};
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, Version};
use crate::arch::occupancy::Launch;
use crate::arch::{Target, Vendor};
use crate::format::model::Status;
use crate::inventory::{self, CodeObject, Container, File, Inventory, Role, Row};
use crate::name::Name;
use crate::query::field::Subject;
use crate::query::{Field, Filter};

type Object = Arc<CodeObject>;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Verdict {
    Native,
    /// The driver compiles PTX or SPIR-V first.
    Jit,
    /// Some containers of a file load, and some do not.
    Partial,
    None,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The least that fails a gate.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Gap {
    /// Nothing in a file loads
    None,
    /// Some bundle or fatbin does not load
    Partial,
    /// That, or a kernel exists only for other GPUs
    Kernels,
    /// Anything but machine code for every bundle and fatbin
    Jit,
}

/// What a user has excused from the gate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    pub places: Places,
    pub templates: Templates,
}

impl Gap {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The best verdict that is a gap.
    fn threshold(self) -> Verdict {
        match self {
            Self::None => Verdict::None,
            Self::Partial | Self::Kernels => Verdict::Partial,
            Self::Jit => Verdict::Jit,
        }
    }

    pub fn is_in(self, file: &FileVerdict) -> bool {
        file.verdict >= self.threshold()
            || (matches!(self, Self::Kernels) && !file.missing.is_empty())
    }

    /// Whether the file is allowed, or every kernel that its gaps concern.
    pub fn is_excused(self, file: &FileVerdict, allowed: &Allowed) -> bool {
        let all_allowed = |rows: &[Row]| {
            rows.iter()
                .filter_map(Row::name)
                .all(|name| allowed.templates.contain(name))
        };
        let is_excused = |judged: &ContainerVerdict| {
            let rows = match &judged.object {
                Some(object) => Row::kernels_of(object).collect(),
                None => judged.missing.clone().unwrap_or_default(),
            };
            // A container whose kernels we cannot list is not excused by any.
            !rows.is_empty() && all_allowed(&rows)
        };
        let mut gaps = file
            .containers
            .iter()
            .filter(|judged| judged.verdict >= self.threshold());
        allowed.places.contain(&file.file)
            || (gaps.all(is_excused)
                && (!matches!(self, Self::Kernels) || all_allowed(&file.missing)))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct GpuVerdicts {
    pub gpu: Gpu,
    /// Empty when there is nothing for a driver to load.
    pub files: Vec<FileVerdict>,
}

#[derive(Clone, Debug)]
pub(crate) struct FileVerdict {
    pub file: Arc<File>,
    pub verdict: Verdict,
    pub reason: String,
    pub containers: Vec<ContainerVerdict>,
    /// The distinct names in those containers.
    pub kernels: usize,
    /// Those of them that no container supplies, each where another GPU finds it.
    pub missing: Vec<Row>,
    /// The newest version among the PTX that is compiled.
    pub ptx_version: Option<String>,
    /// Whether what does not load looks meant for other GPUs, beside code that is meant for this one.
    pub is_split_by_gpu: bool,
}

impl FileVerdict {
    /// The oldest with which all loads that does.
    pub fn needs_driver(&self) -> Driver {
        let loaded = self
            .containers
            .iter()
            .filter_map(|judged| judged.object.as_ref());
        loaded
            .map(|object| object.needs_driver())
            .max()
            .unwrap_or_default()
    }

    /// Like `reason`, which names the closest miss, but with the miss that most containers have.
    pub fn commonest_reason(&self) -> String {
        reason::commonest(self)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ContainerVerdict {
    pub container: Arc<Container>,
    pub verdict: Verdict,
    /// What loads.
    pub object: Option<Object>,
    /// The closest miss, when nothing loads.
    pub nearest: Option<Object>,
    pub reason: String,
    /// The PTX version that the driver must know.
    pub ptx_version: Option<String>,
    /// The kernels that other entries have, and what loads has not. `None` when its kernels cannot be listed.
    pub missing: Option<Vec<Row>>,
}

/// Terms about code objects say what is shipped, and terms about kernels what is needed.
pub(crate) fn runs_on(
    inventory: &Inventory,
    filter: &Filter,
    launch: Launch,
    gpus: &[Gpu],
) -> Vec<GpuVerdicts> {
    let mut files: Vec<_> = inventory
        .files()
        .map(|file| Shipped::of(file, filter, launch))
        .collect();
    // Nothing tells whether a filter about its contents would have selected what is gone.
    if !filter.is_about_kernels() && !names_containers(filter) {
        for container in inventory.emptied.iter() {
            add_emptied(&mut files, container);
        }
    }
    let verdicts = gpus.iter().map(|gpu| {
        let input = |file: &Shipped| file.file.order.first().copied();
        let served: HashSet<_> = files
            .iter()
            .filter(|file| file.has_code_for(&gpu.target))
            .map(input)
            .collect();
        let judged = files
            .iter()
            .filter(|file| file.has_code_for(&gpu.target) || !served.contains(&input(file)));
        GpuVerdicts {
            gpu: gpu.clone(),
            files: judged.filter_map(|file| file.judge(&gpu.target)).collect(),
        }
    });
    verdicts.collect()
}

fn names_containers(filter: &Filter) -> bool {
    filter.fields().any(|field| {
        matches!(
            field,
            Field::File
                | Field::Container
                | Field::Section
                | Field::Id
                | Field::Object
                | Field::Role
        )
    })
}

fn add_emptied(files: &mut Vec<Shipped>, container: &Arc<Container>) {
    let at = files
        .binary_search_by(|shipped| shipped.file.order.cmp(&container.file.order))
        .unwrap_or_else(|at| {
            let file = container.file.clone();
            files.insert(
                at,
                Shipped {
                    file,
                    objects: Vec::new(),
                    offers: Vec::new(),
                    is_about_kernels: false,
                },
            );
            at
        });
    let Shipped {
        objects, offers, ..
    } = &mut files[at];
    if container.role == Role::Loadable || !inventory::is_linked(objects) {
        let place = offers.partition_point(|offer| offer.container.index < container.index);
        let vendors = HashSet::from_iter([Vendor::Nvidia]);
        let closed = Some(reason::EMPTIED.to_owned());
        offers.insert(
            place,
            Offer {
                container: container.clone(),
                entries: Vec::new(),
                kernels: Vec::new(),
                vendors,
                closed,
            },
        );
    }
}

/// What a file offers to any GPU.
struct Shipped {
    file: Arc<File>,
    objects: Vec<Object>,
    /// The containers that get a verdict.
    offers: Vec<Offer>,
    is_about_kernels: bool,
}

struct Offer {
    container: Arc<Container>,
    entries: Vec<Object>,
    /// One row for each name.
    kernels: Vec<Row>,
    /// Of all its entries, whatever the filter.
    vendors: HashSet<Vendor>,
    /// Why no entry can be seen at all.
    closed: Option<String>,
}

impl Offer {
    fn is_for(&self, gpu: &Target) -> bool {
        gpu.vendor()
            .is_some_and(|vendor| self.vendors.contains(&vendor))
    }
}

/// The PTX from which the driver links a device-linked library again.
struct Relink<'a> {
    suppliers: HashMap<&'a Name, &'a Object>,
    ptx_version: Option<String>,
}

impl Shipped {
    fn of(file: &[Object], filter: &Filter, launch: Launch) -> Self {
        let selected = filter
            .without_kernel_terms()
            .select_in(file, Subject::Objects, launch);
        let objects: Vec<_> = selected.into_iter().map(|row| row.object).collect();
        let is_shipped: HashSet<_> = objects.iter().map(Arc::as_ptr).collect();
        let is_linked = inventory::is_linked(file);
        let is_about_kernels = filter.is_about_kernels();
        let needed = filter.only_kernel_terms();
        // A container that a filter empties is a gap, unless the filter names containers.
        let may_vanish = names_containers(filter);

        let offers = inventory::containers(file).filter_map(|all| {
            let role = all[0].role();
            let entries: Vec<_> = all
                .iter()
                .filter(|object| is_shipped.contains(&Arc::as_ptr(object)))
                .cloned()
                .collect();
            if role == Role::Embedded
                || (role == Role::Relocatable && is_linked)
                || (may_vanish && entries.is_empty())
            {
                return None;
            }
            let kernels = distinct(needed.select_in(all, Subject::Kernels, launch));
            let may_hide_kernels = !is_about_kernels
                && all
                    .iter()
                    .any(|object| object.vendor().is_some() && object.kernel_count().is_none());
            let mut vendors: HashSet<_> = all.iter().filter_map(|object| object.vendor()).collect();
            // A gate fails closed, so a container of an unknown version is not taken on trust.
            let unread = all[0]
                .container
                .format
                .filter(|_| !all[0].is_code() && all[0].status() == Status::Unsupported);
            let closed = unread.and_then(|format| {
                vendors.extend(format.vendors());
                Some(format!(
                    "we cannot tell what loads: {}",
                    all[0].problems().next()?
                ))
            });
            (!vendors.is_empty() && (may_hide_kernels || closed.is_some() || !kernels.is_empty()))
                .then(|| Offer {
                    closed,
                    container: all[0].container.clone(),
                    entries,
                    kernels,
                    vendors,
                })
        });
        Self {
            file: file[0].file().clone(),
            offers: offers.collect(),
            objects,
            is_about_kernels,
        }
    }

    fn has_code_for(&self, gpu: &Target) -> bool {
        self.offers.iter().any(|offer| offer.is_for(gpu))
    }

    fn judge(&self, gpu: &Target) -> Option<FileVerdict> {
        let has_code = self.has_code_for(gpu);
        let passed_over = inventory::passed_over(gpu, &self.objects);
        let offers = self
            .offers
            .iter()
            .filter(|offer| !has_code || offer.is_for(gpu));
        let offers: Vec<_> = offers
            .filter(|offer| !passed_over.contains(&offer.container.index))
            .collect();
        let relink = inventory::relinked_from(gpu, &self.objects).map(Relink::of);
        let containers: Vec<_> = offers
            .iter()
            .map(|offer| self.judge_container(gpu, offer, relink.as_ref()))
            .collect();
        let verdicts = || containers.iter().map(|container| container.verdict);
        let verdict = match (verdicts().min()?, verdicts().max()?) {
            (best, Verdict::None) if best != Verdict::None => Verdict::Partial,
            (_, worst) => worst,
        };

        let mut supplied = HashSet::default();
        for (offer, judged) in offers.iter().zip(&containers) {
            let lacking: HashSet<_> = judged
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
        let mut judged = FileVerdict {
            file: self.file.clone(),
            verdict,
            reason: String::new(),
            kernels: kernels.len(),
            missing: lacking(&kernels, |name| supplied.contains(name)),
            ptx_version: newest(
                containers
                    .iter()
                    .filter_map(|container| container.ptx_version.as_ref()),
            ),
            is_split_by_gpu: verdict == Verdict::Partial && is_split_by_gpu(&offers, &containers),
            containers,
        };
        judged.reason = reason::of_file(gpu, &judged);
        Some(judged)
    }

    fn judge_container(
        &self,
        gpu: &Target,
        offer: &Offer,
        relink: Option<&Relink>,
    ) -> ContainerVerdict {
        let loading = |verdict, object: &Object, reason, ptx_version, missing| ContainerVerdict {
            container: offer.container.clone(),
            verdict,
            object: Some(object.clone()),
            nearest: None,
            reason,
            ptx_version,
            missing,
        };
        let failing = |nearest: Option<&Object>, reason| ContainerVerdict {
            container: offer.container.clone(),
            verdict: Verdict::None,
            object: None,
            nearest: nearest.cloned(),
            reason,
            ptx_version: None,
            missing: Some(offer.kernels.clone()),
        };
        if let Some(reason) = &offer.closed {
            return failing(None, reason.clone());
        }
        if let Some((object, fit)) = inventory::best_fit(gpu, &offer.entries) {
            let names: HashSet<_> = object.kernels().iter().map(|kernel| &kernel.name).collect();
            let is_listed = object.kernel_count().is_some() && object.status() != Status::Malformed;
            let missing = is_listed.then(|| lacking(&offer.kernels, |name| names.contains(name)));
            if self.is_about_kernels
                && missing
                    .as_ref()
                    .is_some_and(|missing| missing.len() == offer.kernels.len())
            {
                return failing(Some(object), reason::lacks_selection(object));
            }
            let ptx_version = object
                .module()
                .and_then(|module| module.ptx_version.clone());
            let verdict = if fit.native {
                Verdict::Native
            } else {
                Verdict::Jit
            };
            return loading(
                verdict,
                object,
                reason::loads(gpu, object, fit.native),
                ptx_version,
                missing,
            );
        }
        if let Some((relink, module)) =
            relink.and_then(|relink| Some((relink, relink.source_of(offer)?)))
        {
            let missing = lacking(&offer.kernels, |name| relink.suppliers.contains_key(name));
            let reason = reason::relinks(module, relink.ptx_version.as_deref());
            return loading(
                Verdict::Jit,
                module,
                reason,
                relink.ptx_version.clone(),
                Some(missing),
            );
        }
        let nearest = reason::nearest(gpu, &offer.entries);
        failing(nearest, reason::does_not_load(gpu, nearest))
    }
}

impl<'a> Relink<'a> {
    fn of(modules: Vec<&'a Object>) -> Self {
        let suppliers = modules.iter().flat_map(|&module| {
            module
                .kernels()
                .iter()
                .map(move |kernel| (&kernel.name, module))
        });
        let ptx_version = newest(
            modules
                .iter()
                .filter_map(|module| module.module()?.ptx_version.as_ref()),
        );
        Self {
            suppliers: suppliers.collect(),
            ptx_version,
        }
    }

    /// A module that the container was linked from. A library can also hold fatbins that were never device-linked.
    fn source_of(&self, offer: &Offer) -> Option<&'a Object> {
        offer
            .kernels
            .iter()
            .find_map(|row| self.suppliers.get(row.name()?).copied())
    }
}

fn distinct(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut seen = HashSet::default();
    rows.into_iter()
        .filter(|row| seen.insert(row.name().cloned()))
        .collect()
}

fn lacking(kernels: &[Row], has: impl Fn(&Name) -> bool) -> Vec<Row> {
    kernels
        .iter()
        .filter(|row| !row.name().is_some_and(&has))
        .cloned()
        .collect()
}

fn newest<'a>(versions: impl Iterator<Item = &'a String>) -> Option<String> {
    versions
        .max_by_key(|version| Version::parse(version))
        .cloned()
}

/// A library that chooses its code by GPU has containers for a few generations each, and some of those that load
/// leave out generations too. In one that merely forgot a processor in a source file, what loads serves them all.
fn is_split_by_gpu(offers: &[&Offer], verdicts: &[ContainerVerdict]) -> bool {
    let generations = |offer: &Offer| -> HashSet<_> {
        offer
            .entries
            .iter()
            .filter_map(reason::generation)
            .collect()
    };
    let all = offers
        .iter()
        .flat_map(|offer| generations(offer))
        .collect::<HashSet<_>>()
        .len();
    let spans = |loads: bool| {
        let offers = offers
            .iter()
            .zip(verdicts)
            .filter(move |(_, judged)| (judged.verdict != Verdict::None) == loads);
        offers.map(|(offer, _)| generations(offer).len())
    };
    all > 2
        && spans(false).all(|span| span > 0 && span * 2 <= all)
        && spans(true).any(|span| span < all)
}
