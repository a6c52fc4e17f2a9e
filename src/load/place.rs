//! Where a file lies among the inputs.

use std::sync::Arc;

use super::found::Order;
use super::tree::Tree;
use crate::inventory::{Cache, DiskFile, FileInfo, Package};

#[derive(Clone)]
pub(super) struct Place {
    pub order: Order,
    pub label: String,
    pub relative_at: usize,
    pub package: Option<Arc<Package>>,
    pub disk_share: f64,
    /// The archives and compressed streams around it.
    pub depth: usize,
    /// Whether one of those is compressed.
    pub is_unpacked: bool,
    /// The file on disk that it is, or is a part of.
    pub disk: Option<DiskFile>,
    /// The archive that it is a member of, and its index there.
    pub home: Option<(Arc<Tree>, usize)>,
    /// Named by the user, so worth a scan and a complaint when it is in no known format.
    pub is_named: bool,
}

impl Place {
    pub fn of_input(order: Order, label: String) -> Self {
        Self {
            order,
            relative_at: label.len(),
            label,
            package: None,
            disk_share: 1.0,
            depth: 0,
            is_unpacked: false,
            disk: None,
            home: None,
            is_named: true,
        }
    }

    pub fn of_member(&self, order: Order, tree: &Arc<Tree>, index: usize) -> Self {
        let parent = self.label.strip_suffix('/').unwrap_or(&self.label);
        let member = &tree.members[index];
        Self {
            order,
            label: format!("{parent}/{}", member.name),
            relative_at: if self.order.len() == 1 {
                parent.len() + 1
            } else {
                self.relative_at
            },
            package: member.package.as_ref().or(self.package.as_ref()).cloned(),
            disk_share: self.disk_share * member.share.unwrap_or(1.0),
            depth: self.depth + usize::from(!tree.is_folder),
            is_unpacked: self.is_unpacked || member.share.is_some(),
            disk: self.disk.clone(),
            home: (!tree.is_folder).then(|| (tree.clone(), index)),
            is_named: false,
        }
    }

    pub fn describe(&self, size: u64, cache: &Arc<Cache>) -> FileInfo {
        FileInfo {
            order: self.order.clone(),
            relative_at: self.relative_at,
            package: self.package.clone(),
            size,
            disk_share: self.disk_share,
            ..FileInfo::named(self.label.clone(), cache.clone())
        }
    }

    /// The file on disk that it is. Paths inside a member of an archive lead nowhere on disk.
    pub fn own_file(&self) -> Option<&DiskFile> {
        if self.depth == 0 {
            self.disk.as_ref()
        } else {
            None
        }
    }
}
