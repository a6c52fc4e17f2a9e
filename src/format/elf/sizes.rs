//! How many bytes of the file the sections and tables take.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

use super::{Elf, Section};
use crate::format::reader::{Reader, lossy};

impl Section<'_> {
    /// Shared and local memory have a size but no bytes, whatever their section's type says.
    fn is_memory(&self) -> bool {
        const PREFIXES: [&str; 3] = [".nv.shared.", ".nv.local.", ".nv.merc.nv.shared."];
        self.is_named(".nv.global")
            || PREFIXES
                .iter()
                .any(|prefix| self.after_prefix(prefix).is_some())
    }

    /// Its offset and size.
    fn bytes_in_file(&self) -> Option<(u64, u64)> {
        if self.index == 0 || self.is_memory() {
            return None;
        }
        self.header.file_range(LE)
    }
}

impl Elf<'_> {
    /// The file's length by its own tables, if they all lie within the data.
    pub fn extent(&self) -> Option<usize> {
        if self.table.is_empty() {
            return None;
        }
        let header = self.header;
        let section_table = size_of_val(self.table.iter().as_slice()) as u64;
        let segment_table = u64::from(header.e_phnum(LE)) * u64::from(header.e_phentsize(LE));
        let tables = [
            (header.e_shoff(LE), section_table),
            (header.e_phoff(LE), segment_table),
        ];
        let sections = self
            .sections()
            .filter_map(|section| section.bytes_in_file());
        let mut end = 0;
        for (offset, size) in sections.chain(tables) {
            if size > 0 {
                end = end.max(offset.saturating_add(size));
            }
        }
        (end <= self.data.len() as u64).then_some(end as usize)
    }

    /// Bytes in the file by section, with the sections of all kernels added up: `.text.*`, `.nv.info.*`.
    pub fn section_sizes(&self) -> Vec<(String, u64)> {
        let mut sizes = BTreeMap::<String, u64>::new();
        for section in self.sections() {
            let Some((_, size)) = section.bytes_in_file() else {
                continue;
            };
            let mut name = lossy(Reader::new(section.from_name).text(64));
            if let Some(kernel_at) = kernel_name_start(&name) {
                name.replace_range(kernel_at.., "*");
            }
            let total = sizes.entry(name).or_default();
            *total = total.saturating_add(size);
        }
        let mut sizes: Vec<_> = sizes.into_iter().filter(|&(_, size)| size > 0).collect();
        sizes.sort_by_key(|&(_, size)| Reverse(size));
        sizes
    }
}

/// Where the kernel's name begins in that of a section which is one kernel's own.
fn kernel_name_start(section: &str) -> Option<usize> {
    for part in [".text.", ".nv.info."] {
        if let Some(at) = section.find(part) {
            return Some(at + part.len());
        }
    }
    // The bank's number comes between.
    let bank_at = section.find(".nv.constant")? + ".nv.constant".len();
    let dot = bank_at + section[bank_at..].find('.')?;
    Some(dot + 1)
}
