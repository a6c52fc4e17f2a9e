//! The data, the same for every vendor: packages > files > containers > code objects > kernels.

mod cache;
pub(crate) mod code;
mod container;
mod error;
mod extent;
mod extract;
pub(crate) mod fate;
mod file;
mod id;
pub(crate) mod installation;
mod launcher;
mod limits;
mod object;
mod owner;
mod reading;
mod row;
mod spills;
mod timing;

pub(crate) use cache::Cache;
pub(crate) use container::{Container, ContainerInfo, Role};
pub(crate) use error::ReadError;
pub(crate) use extent::{DiskFile, Extent, Origin};
pub(crate) use extract::{ExtractError, Extractor};
pub(crate) use file::{File, FileInfo, Package};
pub(crate) use id::{ContainerId, FileId, ObjectId, PackageId, RowId};
pub(crate) use launcher::{Block, Config, Launcher};
pub(crate) use limits::{Allowance, Limit, Limits};
pub(crate) use object::{CodeObject, Consistency, Object};
pub(crate) use owner::{Owner, owners};
pub(crate) use reading::{for_each_opened, read_all};
pub(crate) use row::{Parameter, Row};
pub(crate) use spills::Spilling;
pub(crate) use timing::{Match, Timing, Timings};

use std::sync::Arc;

use crate::arch;
use crate::format::model::Status;

/// A path that could not be read at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("cannot read {path}: {reason}")]
pub(crate) struct Unreadable {
    pub path: String,
    pub reason: String,
}

/// A file that an image still stores, and that no container sees.
#[derive(Clone, Debug)]
pub(crate) struct Buried {
    pub path: String,
    pub stored: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Inventory {
    /// In order: the files with GPU code, all libraries and programs, and whatever else is large.
    pub files: Vec<Arc<File>>,
    pub unreadable: Vec<Unreadable>,
    /// The size of all inputs on disk.
    pub disk_bytes: u64,
    /// The same with wheels and compressed archives unpacked, but code objects as they are stored.
    pub plain_bytes: u64,
    /// The files on disk that the objects come from.
    pub sources: Vec<DiskFile>,
    /// In order, and only for a question that needs them.
    pub installations: Vec<Arc<installation::Installation>>,
    /// The files of an image's layers that later layers delete or replace.
    pub buried: Vec<Buried>,
}

impl Inventory {
    /// The files that have a code object, or a row that reports damage.
    pub fn files_with_code(&self) -> impl Iterator<Item = &Arc<File>> + Clone {
        self.files.iter().filter(|file| file.has_objects())
    }

    pub fn containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.files.iter().flat_map(|file| &file.containers)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> + Clone {
        self.files.iter().flat_map(|file| file.objects())
    }

    pub fn has_objects(&self) -> bool {
        self.objects().next().is_some()
    }

    pub fn has_several_files(&self) -> bool {
        self.files_with_code().nth(1).is_some()
    }

    /// The file that an object or a container of this inventory lies in.
    pub fn file(&self, info: &FileInfo) -> Option<&Arc<File>> {
        let at = self
            .files
            .binary_search_by(|file| file.order.cmp(&info.order))
            .ok()?;
        self.files.get(at).filter(|file| file.id == info.id)
    }

    pub fn processors(&self) -> Vec<&str> {
        arch::in_natural_order(self.objects().filter_map(|object| object.processor_name()))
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
    pub fn malformed(&self) -> impl Iterator<Item = &Object> {
        self.objects()
            .filter(|object| object.is_read() && object.status() == Status::Malformed)
    }

    /// The files that may hold loadable code, and that we cannot see into.
    pub fn unseen_files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.files.iter().filter(|file| {
            file.objects().any(|object| {
                let is_skipped = !object.is_code() && object.status() == Status::Unsupported;
                is_skipped && object.role() == Role::Loadable && !object.is_incidental()
            })
        })
    }

    /// A short name for each file with GPU code: its own, with as many of its folders as tell it from its namesakes.
    pub fn short_names(&self) -> foldhash::HashMap<FileId, &str> {
        let mut namesakes: foldhash::HashMap<&str, Vec<&File>> = foldhash::HashMap::default();
        for file in self.files_with_code() {
            namesakes.entry(file.base_name()).or_default().push(file);
        }
        let mut names = foldhash::HashMap::default();
        for files in namesakes.into_values() {
            let last_parts = |file: &'_ File, count: usize| {
                file.label
                    .rmatch_indices('/')
                    .nth(count)
                    .map_or(0, |(at, _)| at + 1)
            };
            let are_apart = |&count: &usize| {
                files
                    .iter()
                    .map(|file| &file.label[last_parts(file, count)..])
                    .collect::<foldhash::HashSet<_>>()
                    .len()
                    == files.len()
            };
            let count = (0..8).find(are_apart).unwrap_or(0);
            names.extend(
                files
                    .iter()
                    .map(|&file| (file.id, &file.info.label[last_parts(file, count)..])),
            );
        }
        names
    }

    pub fn has_code(&self) -> bool {
        self.objects().any(|object| object.is_code())
    }
}
