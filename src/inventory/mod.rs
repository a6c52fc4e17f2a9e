//! The data, the same for every vendor: packages > files > containers > code objects > kernels.

mod cache;
pub(crate) mod code;
mod error;
mod extent;
mod extract;
mod file;
mod launcher;
mod limits;
mod object;
mod owner;
mod row;

use std::sync::Arc;

pub(crate) use cache::Cache;
pub(crate) use error::ReadError;
pub(crate) use extent::{DiskFile, Extent, Origin};
pub(crate) use extract::{ExtractError, Extractor};
pub(crate) use file::{Container, File, Package, Role};
pub(crate) use launcher::{Config, Launcher};
pub(crate) use limits::{Allowance, Limit, Limits};
pub(crate) use object::{CodeObject, Consistency};
pub(crate) use owner::owners;
pub(crate) use row::{Parameter, Row};

use crate::arch::loader::{Fit, Form};
use crate::arch::{self, Target};
use crate::format::container::Format;
use crate::format::model::Status;

/// A path that could not be read at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("cannot read {path}: {reason}")]
pub(crate) struct Unreadable {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub(crate) struct LargeFile {
    /// As in [`File`].
    pub order: Vec<u32>,
    pub label: String,
    /// What it takes on disk.
    pub stored: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Inventory {
    /// In file order, those that were ruled out by their header and never read included.
    pub objects: Vec<Arc<CodeObject>>,
    /// The fatbins that have no entry left, in file order.
    pub emptied: Vec<Arc<Container>>,
    pub unreadable: Vec<Unreadable>,
    /// The size of all inputs on disk.
    pub disk_bytes: u64,
    /// The same with wheels and compressed archives unpacked, but code objects as they are stored.
    pub plain_bytes: u64,
    /// The files of a megabyte or more, whether or not they have GPU code.
    pub large_files: Vec<LargeFile>,
    /// The files on disk that the objects come from.
    pub sources: Vec<DiskFile>,
}

impl Inventory {
    /// The objects of each file.
    pub fn files(&self) -> impl Iterator<Item = &[Arc<CodeObject>]> {
        files(&self.objects)
    }

    pub fn processors(&self) -> Vec<&str> {
        arch::in_natural_order(
            self.objects
                .iter()
                .filter_map(|object| object.processor_name()),
        )
    }

    /// The files that are no longer as they were when they were opened.
    pub fn changed(&self) -> impl Iterator<Item = Unreadable> {
        let changed = self.sources.iter().filter(|file| file.has_changed());
        changed.map(|file| Unreadable {
            path: file.path.display().to_string(),
            reason: "it changed while it was being read".to_owned(),
        })
    }

    /// The objects that were read and found damaged.
    pub fn malformed(&self) -> impl Iterator<Item = &Arc<CodeObject>> {
        self.objects
            .iter()
            .filter(|object| object.module().is_some() && object.status() == Status::Malformed)
    }
}

/// The objects of each file.
pub(crate) fn files(objects: &[Arc<CodeObject>]) -> impl Iterator<Item = &[Arc<CodeObject>]> {
    objects.chunk_by(|a, b| Arc::ptr_eq(a.file(), b.file()))
}

/// The objects of each container.
pub(crate) fn containers(objects: &[Arc<CodeObject>]) -> impl Iterator<Item = &[Arc<CodeObject>]> {
    objects.chunk_by(|a, b| Arc::ptr_eq(&a.container, &b.container))
}

/// Whether a file has code besides what it keeps for a linker.
pub(crate) fn is_linked(file: &[Arc<CodeObject>]) -> bool {
    file.iter()
        .any(|object| object.role() == Role::Loadable && object.is_code())
}

/// The entry of one container that a GPU's driver takes.
pub(crate) fn best_fit<'a>(
    gpu: &Target,
    container: impl IntoIterator<Item = &'a Arc<CodeObject>>,
) -> Option<(&'a Arc<CodeObject>, Fit)> {
    let fitting = container
        .into_iter()
        .filter_map(|object| Some((object, object.fit(gpu)?)));
    fitting.min_by_key(|&(_, fit)| std::cmp::Reverse(fit))
}

/// The SYCL images, by index, that a GPU's runtime passes over for another with the same kernels: it takes a compiled
/// one before SPIR-V, but not one that is exclusive to another GPU.
pub(crate) fn passed_over(gpu: &Target, file: &[Arc<CodeObject>]) -> foldhash::HashSet<u32> {
    let images = containers(file).filter(|all| all[0].container.format == Some(Format::SyclImage));
    let mut twins = foldhash::HashMap::<_, Vec<_>>::default();
    for image in images {
        let names = image
            .iter()
            .flat_map(|object| object.kernels())
            .map(|kernel| kernel.name.stored());
        let container = &image[0].container;
        let is_compiled = image.iter().any(|object| object.kind.is_machine_code());
        let is_offered = !container.is_exclusive
            || image
                .iter()
                .any(|object| object.processor_name() == Some(gpu.processor_name()));
        let rank = (is_offered, is_compiled, best_fit(gpu, image).is_some());
        twins
            .entry(names.collect::<std::collections::BTreeSet<_>>())
            .or_default()
            .push((rank, container.index));
    }
    let lesser = |images: Vec<((bool, bool, bool), u32)>| {
        let best = images.iter().map(|(rank, _)| *rank).max();
        images
            .into_iter()
            .filter(move |(rank, _)| Some(*rank) < best)
            .map(|(_, index)| index)
    };
    twins.into_values().flat_map(lesser).collect()
}

/// The PTX from which the driver links a device-linked library again: one module of each
/// relocatable fatbin of the file. `None` when there is no such fatbin, or one has no PTX that fits.
pub(crate) fn relinked_from<'a>(
    gpu: &Target,
    file: &'a [Arc<CodeObject>],
) -> Option<Vec<&'a Arc<CodeObject>>> {
    let unlinked = containers(file).filter(|container| container[0].role() == Role::Relocatable);
    let portable = |container: &'a [Arc<CodeObject>]| {
        container
            .iter()
            .filter(|object| object.kind.form() == Some(Form::Portable))
    };
    let modules: Vec<_> = unlinked
        .map(|container| Some(best_fit(gpu, portable(container))?.0))
        .collect::<Option<_>>()?;
    (!modules.is_empty()).then_some(modules)
}

/// Every object of one file that a GPU would load.
pub(crate) fn loaded_by<'a>(gpu: &Target, file: &'a [Arc<CodeObject>]) -> Vec<&'a Arc<CodeObject>> {
    let is_linked = is_linked(file);
    let mut loaded = Vec::new();
    let mut lacks_code = false;
    let passed_over = passed_over(gpu, file);
    let offered =
        containers(file).filter(|container| !passed_over.contains(&container[0].container.index));
    for container in
        offered.filter(|container| !is_linked || container[0].role() != Role::Relocatable)
    {
        let best = best_fit(gpu, container);
        lacks_code |= best.is_none()
            && container[0].role() == Role::Loadable
            && container.iter().any(|object| !object.kernels().is_empty());
        loaded.extend(best.map(|(object, _)| object));
    }
    loaded.extend(
        relinked_from(gpu, file)
            .filter(|_| lacks_code)
            .into_iter()
            .flatten(),
    );
    loaded
}
