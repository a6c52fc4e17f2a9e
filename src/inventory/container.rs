//! Bundles, fatbins and the like. A bare code object has a container of its own, without format or label.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::{ContainerId, FileInfo, Object};
use crate::format::container::Format;

/// A container with its entries.
#[derive(Clone, Debug)]
pub(crate) struct Container {
    pub info: Arc<ContainerInfo>,
    /// Those that were ruled out by their header and never read included.
    pub objects: Vec<Object>,
}

impl Container {
    /// A fatbin that has no entry left, as after nvprune.
    pub fn is_emptied(&self) -> bool {
        self.objects.is_empty()
    }
}

impl Deref for Container {
    type Target = ContainerInfo;

    fn deref(&self) -> &ContainerInfo {
        &self.info
    }
}

/// What is true of a container whatever it holds. Each of its objects refers to this.
#[derive(Debug)]
pub(crate) struct ContainerInfo {
    pub file: Arc<FileInfo>,
    /// Counts loadable containers before embedded ones, so that labels do not depend on the scan.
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

impl ContainerInfo {
    pub fn id(&self) -> ContainerId {
        ContainerId {
            file: self.file.id,
            index: self.index,
        }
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
