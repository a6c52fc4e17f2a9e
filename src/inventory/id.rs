//! What tells files, containers and code objects apart.
//!
//! No two readings share an id, so those of an older build never pass for a newer one's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PackageId(u64);

impl PackageId {
    pub fn fresh() -> Self {
        Self(fresh_number())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(u64);

impl FileId {
    pub fn fresh() -> Self {
        Self(fresh_number())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ContainerId {
    pub file: FileId,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectId {
    pub container: ContainerId,
    pub index: u32,
}

/// A code object, or one of its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowId {
    pub object: ObjectId,
    pub kernel: Option<u32>,
}
