//! A folder, an image or a wheel as a program in it would see it: files by their paths, and the installed packages.

use std::fmt;
use std::sync::Arc;

use super::{FileInfo, Package};
use crate::blob::Blob;

/// Paths are absolute, and use `/`.
pub(crate) trait FileSystem: Send + Sync {
    /// Where a path leads through its links, if that is a file.
    fn real_path(&self, path: &str) -> Option<String>;
    fn open(&self, real_path: &str) -> Option<Blob>;
    /// The names of the files and links in a folder.
    fn names_in(&self, folder: &str) -> Vec<String>;
}

impl dyn FileSystem {
    pub fn text(&self, path: &str) -> Option<String> {
        const LONGEST: usize = 16 << 20;
        let bytes = self.open(&self.real_path(path)?)?;
        Some(bytes.slice(0..LONGEST).text().into_owned())
    }
}

impl fmt::Debug for dyn FileSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FileSystem")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Medium {
    /// On this machine, whose system libraries it uses.
    Folder,
    Image,
    /// A wheel or another archive, which is only a part of a system.
    Archive,
}

#[derive(Debug)]
pub(crate) struct Installation {
    /// The folder or archive itself.
    pub info: Arc<FileInfo>,
    pub medium: Medium,
    pub files: Arc<dyn FileSystem>,
    /// Where it lies in `files`; empty for their root.
    pub root: String,
    /// Whether it is one more folder of the environment that the input before it belongs to.
    pub extends_previous: bool,
    /// LD_LIBRARY_PATH, as a program in it would have it.
    pub library_path: Vec<String>,
    pub distributions: Vec<Distribution>,
}

/// A package, as pip or conda recorded it.
#[derive(Debug)]
pub(crate) struct Distribution {
    pub package: Arc<Package>,
    pub record: RecordKind,
    /// The files that are named like Linux libraries.
    pub libraries: Vec<Recorded>,
    /// How many CUDA and HIP source files it has.
    pub gpu_sources: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RecordKind {
    /// With its `.dist-info` folder.
    Pip(String),
    /// With its prefix, and what it depends on.
    Conda(String, Vec<String>),
    /// The sources of an editable install.
    Checkout,
}

#[derive(Debug)]
pub(crate) struct Recorded {
    pub path: String,
    pub size: Option<u64>,
}

impl Installation {
    /// What stands for a package that has no file in the inventory.
    pub fn file_of(&self, package: &Arc<Package>) -> Arc<FileInfo> {
        Arc::new(FileInfo {
            order: self.info.order.clone(),
            package: Some(package.clone()),
            ..FileInfo::named(self.info.label.clone(), self.info.cache.clone())
        })
    }

    /// Where one of the inventory's files lies in `files`.
    pub fn path_of(&self, file: &FileInfo) -> Option<String> {
        if !file.order.starts_with(&self.info.order) {
            return None;
        }
        let below = file
            .label
            .strip_prefix(self.info.label.trim_end_matches('/'))?;
        Some(format!("{}{below}", self.root))
    }
}
