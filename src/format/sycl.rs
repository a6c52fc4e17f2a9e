//! The SYCL images of a linked file. Their sections have many names, so they are found through the table `.tgtimg`.

use std::ops::Range;

use foldhash::HashMap;
use object::{Object, ObjectKind, ObjectSection, RelocationTarget};

use super::compression::{self, Method, Packing};
use super::container::{Entry, EntryList, Format};
use super::model::Status;
use super::reader::{Budget, Error, Reader, Result, lossy};
use super::sniff::{self, ZSTD_MAGIC};
use super::{bundle, fatbin, intel_fat};

pub(crate) const TABLE: &str = ".tgtimg";
const LONGEST_OPTIONS: usize = 4096;
const MOST_PROPERTIES: u64 = 64;

pub(crate) struct Image {
    /// In the file.
    pub stored: Range<usize>,
    pub packing: Option<Packing>,
    pub options: Option<String>,
    /// Whether it serves only the very GPU that it was compiled for.
    pub is_exclusive: bool,
}

/// A file as the loader would map it.
struct Memory<'a> {
    data: &'a [u8],
    /// The address and bytes of each section, in order.
    sections: Vec<(u64, Range<usize>)>,
    /// lld leaves a pointer 0, with its value in a relocation.
    relocated: HashMap<u64, u64>,
}

impl<'a> Memory<'a> {
    fn of(file: &object::File, data: &'a [u8]) -> Self {
        let mut sections: Vec<_> = file
            .sections()
            .filter_map(|section| mapped(&section, data))
            .collect();
        sections.sort_by_key(|(address, _)| *address);
        let mut relocated = HashMap::default();
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if relocation.target() == RelocationTarget::Absolute && relocation.addend() != 0 {
                relocated.insert(address, relocation.addend().cast_unsigned());
            }
        }
        Self {
            data,
            sections,
            relocated,
        }
    }

    /// From an address to the end of its section.
    fn place(&self, address: u64) -> Option<Range<usize>> {
        let after = self
            .sections
            .partition_point(|(first, _)| *first <= address);
        let (first, bytes) = self.sections[..after].last()?;
        let start = bytes
            .start
            .checked_add((address - first).try_into().ok()?)?;
        (start < bytes.end).then_some(start..bytes.end)
    }

    fn at(&self, address: u64) -> Reader<'a> {
        Reader::new(self.place(address).map_or(&[], |place| &self.data[place]))
    }

    fn pointer(&self, base: u64, index: u64) -> u64 {
        let address = base.wrapping_add(8 * index);
        match self.relocated.get(&address) {
            Some(&value) => value,
            None => self.at(address).u64("").unwrap_or(0),
        }
    }

    /// The addresses of the records of `size` pointers between two pointers.
    fn records(&self, base: u64, index: u64, size: u64) -> impl Iterator<Item = u64> + use<> {
        (self.pointer(base, index)..self.pointer(base, index + 1))
            .step_by(8 * size as usize)
            .take(MOST_PROPERTIES as usize)
    }

    fn is_named(&self, record: u64, name: &str) -> bool {
        self.at(self.pointer(record, 0)).text(64) == name.as_bytes()
    }

    /// Adds what the descriptor at `address` says, if it is one of these images'.
    fn describe(
        &self,
        address: u64,
        version: u8,
        images: &mut HashMap<u64, &mut Image>,
    ) -> Option<()> {
        // Before version 3, a manifest comes first.
        let image_at = if version < 3 { 6 } else { 4 };
        let image = images.remove(&self.pointer(address, image_at))?;
        let compiling = lossy(self.at(self.pointer(address, 2)).text(LONGEST_OPTIONS));
        let linking = lossy(self.at(self.pointer(address, 3)).text(LONGEST_OPTIONS));
        let options = format!("{compiling} {linking}");
        if !options.trim().is_empty() {
            image.options = Some(options.trim().to_owned());
        }
        let set = self
            .records(address, image_at + 4, 3)
            .find(|&set| self.is_named(set, "SYCL/device requirements"))?;
        image.is_exclusive = self
            .records(set, 1, 4)
            .any(|property| self.is_named(property, "compile_target"));
        Some(())
    }
}

/// A section's address and its bytes in the file, if it is loaded and has any.
fn mapped(section: &object::Section, data: &[u8]) -> Option<(u64, Range<usize>)> {
    let (offset, size) = section.file_range()?;
    if size == 0 || section.address() == 0 {
        return None;
    }
    let mut bytes = Reader::new(data).at(offset);
    let place = bytes.span(size, "").unwrap_or(bytes.rest());
    Some((section.address(), place))
}

/// What the table says of one image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    address: u64,
    size: u64,
}

/// In order of address, and each address once.
fn listed(memory: &Memory, table: &object::Section) -> Vec<Listed> {
    let count = table.size().min(memory.at(table.address()).left()) / 16;
    let mut listed = Vec::new();
    for index in 0..count {
        let address = memory.pointer(table.address(), 2 * index);
        let size = memory.pointer(table.address(), 2 * index + 1);
        if size > 0 {
            listed.push(Listed { address, size });
        }
    }
    listed.sort_unstable();
    listed.dedup_by_key(|each| each.address);
    listed
}

/// In file order, with the error for each entry of the table that leads nowhere.
pub(super) fn images(file: &object::File, data: &[u8]) -> Vec<Result<Image>> {
    if file.kind() == ObjectKind::Relocatable {
        return Vec::new();
    }
    let Some(table) = file.section_by_name(TABLE) else {
        return Vec::new();
    };
    let memory = Memory::of(file, data);
    let listed = listed(&memory, &table);
    let mut images = Vec::with_capacity(listed.len());
    for (index, &own) in listed.iter().enumerate() {
        images.push(image(&memory, own, listed.get(index + 1)));
    }
    let mut by_address = HashMap::default();
    for (own, image) in listed.iter().zip(&mut images) {
        if let Ok(image) = image {
            by_address.insert(own.address, image);
        }
    }
    describe_all(file, &memory, by_address);
    images
}

/// The table does not lead to the descriptors, so the data is searched for their first word.
fn describe_all(file: &object::File, memory: &Memory, mut images: HashMap<u64, &mut Image>) {
    let budget = Budget::for_input(memory.data.len());
    for section in file.sections() {
        if !matches!(section.name(), Ok(".data.rel.ro" | ".rdata" | ".data")) {
            continue;
        }
        let Some((start, place)) = mapped(&section, memory.data) else {
            continue;
        };
        if budget.spend(place.len(), "").is_err() {
            return;
        }
        let (words, _) = memory.data[place].as_chunks::<8>();
        for (index, word) in words.iter().enumerate() {
            if let [version @ 1..=255, 0, 4, _, 0, 0, 0, 0] = *word {
                let address = start.wrapping_add(8 * index as u64);
                memory.describe(address, version, &mut images);
            }
        }
    }
}

fn image(
    memory: &Memory,
    Listed { address, size }: Listed,
    next: Option<&Listed>,
) -> Result<Image> {
    let room = memory.place(address).ok_or_else(|| {
        Error::Other(format!(
            "{TABLE} names an image at {address:#x}, outside the file"
        ))
    })?;
    let bytes = &memory.data[room.clone()];
    let until_next = next.map_or(u64::MAX, |next| next.address - address);
    let bytes = &bytes[..until_next.min(bytes.len() as u64) as usize];
    let mut len = size.min(bytes.len() as u64) as usize;
    let mut packing = None;
    // The table has a compressed image's plain size.
    if bytes.starts_with(ZSTD_MAGIC) {
        len = compression::stream_len(Method::Zstd, bytes, 0).unwrap_or(bytes.len());
        packing = Some(Packing {
            method: Method::Zstd,
            stream_len: len,
            claimed_size: Some(size),
        });
    }
    Ok(Image {
        stored: room.start..room.start + len,
        packing,
        options: None,
        is_exclusive: false,
    })
}

/// The code objects of an image that is unpacked.
pub(crate) fn entries(image: &[u8]) -> EntryList {
    match sniff::container(image) {
        Some(Format::FatBinary) => intel_fat::list(image),
        Some(Format::Bundle) => bundle::list(image),
        Some(Format::Fatbin) => fatbin::list(image),
        _ => {
            let mut entry = if image.starts_with(b"CTNI") {
                Entry::unread(
                    Status::Unsupported,
                    "Intel's patch-token binaries are not read",
                )
            } else {
                Entry::default()
            };
            entry.stored = 0..image.len();
            EntryList {
                len: image.len(),
                entries: vec![entry],
            }
        }
    }
}
