//! Where a file lies among the inputs.

use std::sync::Arc;

use super::found::Order;
use super::names;
use super::tree::Tree;
use crate::format::sniff::{self, Content};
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
    pub is_in_image: bool,
    /// It, or an archive around it, is data that came with somebody's package.
    pub is_incidental: bool,
    /// As its input has it.
    pub extends_previous: bool,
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
            is_in_image: false,
            is_incidental: false,
            extends_previous: false,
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
            is_in_image: self.is_in_image || tree.is_image,
            is_incidental: self.is_incidental,
            extends_previous: self.extends_previous,
        }
    }

    pub fn describe(&self, size: u64, cache: &Arc<Cache>) -> FileInfo {
        FileInfo {
            order: self.order.clone(),
            relative_at: self.relative_at,
            package: self.package.clone(),
            size,
            disk_share: self.disk_share,
            is_incidental: self.is_incidental,
            ..FileInfo::named(self.label.clone(), cache.clone())
        }
    }

    /// Whether it is data that came along: a package's test file, or packed data that is not named like code.
    pub fn holds_incidental(&self, content: Content) -> bool {
        if self.is_named {
            return false;
        }
        let promises_nothing = names::promise(&self.label).is_none();
        let is_installed =
            self.package.is_some() || self.is_in_image || self.label.contains("-packages/");
        if !is_installed {
            return promises_nothing && content == Content::Skipped(sniff::LFS_POINTER);
        }
        let is_packed = matches!(
            content,
            Content::Archive(_) | Content::Compressed(_) | Content::Skipped(_)
        );
        names::is_test_data(&self.label[self.relative_at..]) || (is_packed && promises_nothing)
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
