//! Packages, their files, and the containers in those.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Cache;
use crate::arch::Cpu;
use crate::format::container::Format;
use crate::text;

/// What a package manager installs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Package {
    pub name: String,
    pub version: Option<String>,
}

/// A file on disk, or a member of an archive.
#[derive(Debug)]
pub(crate) struct File {
    /// The input's number, then the file's position in each folder or archive around it.
    pub order: Vec<u32>,
    /// The path as shown: `x.whl/pkg/lib.so`.
    pub label: String,
    /// Where in the label the path below the input begins.
    pub relative_at: usize,
    pub package: Option<Arc<Package>>,
    /// What a host file's own code is for.
    pub cpu: Option<Cpu>,
    pub launcher: Option<super::Launcher>,
    pub size: u64,
    /// Bytes on disk for each byte of this file: below 1 inside a compressed archive.
    pub disk_share: f64,
    /// A host file's sections, in file order and without overlaps.
    pub sections: Vec<(String, Range<usize>)>,
    pub cache: Arc<Cache>,
}

impl File {
    /// The path below the folder or archive that was named; empty for a file that was named itself.
    pub fn relative(&self) -> &str {
        &self.label[self.relative_at..]
    }

    /// Its package's name, or else the path that was named, which stands for one.
    pub fn owner(&self) -> &str {
        self.package.as_ref().map_or_else(
            || self.label[..self.relative_at].trim_end_matches('/'),
            |package| &package.name,
        )
    }

    pub fn config(&self) -> Option<super::Config> {
        self.launcher.as_ref()?.config.as_ref().ok().copied()
    }

    pub fn version(&self) -> Option<&str> {
        self.package.as_ref()?.version.as_deref()
    }

    /// "torch 2.16.0".
    pub fn owner_label(&self) -> String {
        self.version().map_or_else(
            || self.owner().to_owned(),
            |version| format!("{} {version}", self.owner()),
        )
    }

    pub fn base_name(&self) -> &str {
        text::base_name(&self.label)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Role {
    Loadable,
    /// Input to a linker.
    Relocatable,
    /// Found by scanning data.
    Embedded,
}

impl Role {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A bundle, fatbin or the like. A bare code object has one of its own, without format or label.
#[derive(Debug)]
pub(crate) struct Container {
    pub file: Arc<File>,
    /// Counts loadable containers before embedded ones, so that IDs do not depend on the scan.
    pub index: u32,
    pub format: Option<Format>,
    pub label: Option<String>,
    pub role: Role,
    pub section: Option<String>,
    /// Its bytes in the file; empty when they are elsewhere.
    pub place: Range<usize>,
    /// What spoils all its entries, such as a wrong hash.
    pub damage: OnceLock<String>,
    /// A SYCL image that is offered only to the very GPU that it was compiled for.
    pub is_exclusive: bool,
}
