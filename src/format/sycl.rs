//! The SYCL images of a linked file. Their sections have many names, so they are found through the table `.tgtimg`.

use std::ops::Range;

use foldhash::HashMap;
use object::{Object, ObjectKind, ObjectSection, RelocationTarget};

use super::compression::{self, Method, Packing};
use super::container::{Entry, Format, Listing};
use super::model::{Kind, Status};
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
    /// From an address to the end of its section.
    fn place(&self, address: u64) -> Option<Range<usize>> {
        let (first, bytes) = self.sections[..self
            .sections
            .partition_point(|(first, _)| *first <= address)]
            .last()?;
        Some(
            bytes
                .start
                .checked_add((address - first).try_into().ok()?)?..bytes.end,
        )
        .filter(|place| !place.is_empty())
    }

    fn at(&self, address: u64) -> Reader<'a> {
        Reader::new(self.place(address).map_or(&[], |place| &self.data[place]))
    }

    fn pointer(&self, base: u64, index: u64) -> u64 {
        let address = base.wrapping_add(8 * index);
        self.relocated
            .get(&address)
            .copied()
            .or_else(|| self.at(address).u64("").ok())
            .unwrap_or(0)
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
        let options =
            [2, 3].map(|index| lossy(self.at(self.pointer(address, index)).text(LONGEST_OPTIONS)));
        image.options =
            Some(options.join(" ").trim().to_owned()).filter(|options| !options.is_empty());
        let set = self
            .records(address, image_at + 4, 3)
            .find(|&set| self.is_named(set, "SYCL/device requirements"))?;
        image.is_exclusive = self
            .records(set, 1, 4)
            .any(|property| self.is_named(property, "compile_target"));
        Some(())
    }
}

/// In file order, with the error for each entry of the table that leads nowhere.
pub(super) fn images(file: &object::File, data: &[u8]) -> Vec<Result<Image>> {
    if file.kind() == ObjectKind::Relocatable {
        return Vec::new();
    }
    let Some(table) = file.section_by_name(TABLE) else {
        return Vec::new();
    };
    let bytes_of = |section: &object::Section| {
        let (offset, size) = section
            .file_range()
            .filter(|&(_, size)| size > 0 && section.address() > 0)?;
        let mut bytes = Reader::new(data).at(offset);
        Some((
            section.address(),
            bytes.span(size, "").unwrap_or(bytes.rest()),
        ))
    };
    let mut sections: Vec<_> = file
        .sections()
        .filter_map(|section| bytes_of(&section))
        .collect();
    sections.sort_by_key(|(address, _)| *address);
    let relative = file
        .dynamic_relocations()
        .into_iter()
        .flatten()
        .filter(|(_, each)| each.target() == RelocationTarget::Absolute);
    let relocated = relative
        .filter(|(_, each)| each.addend() != 0)
        .map(|(address, each)| (address, each.addend().cast_unsigned()));
    let memory = Memory {
        data,
        sections,
        relocated: relocated.collect(),
    };

    let count = table.size().min(memory.at(table.address()).left()) / 16;
    let mut entries: Vec<_> = (0..count)
        .map(|index| [0, 1].map(|part| memory.pointer(table.address(), 2 * index + part)))
        .collect();
    entries.retain(|&[_, size]| size > 0);
    entries.sort_unstable();
    entries.dedup_by_key(|[address, _]| *address);
    let mut images: Vec<_> = (0..entries.len())
        .map(|index| image(&memory, entries[index], entries.get(index + 1)))
        .collect();

    let addresses = entries.iter().map(|[address, _]| *address);
    let mut undescribed = addresses
        .zip(&mut images)
        .filter_map(|(address, image)| Some((address, image.as_mut().ok()?)))
        .collect();
    let holders = file
        .sections()
        .filter(|each| matches!(each.name(), Ok(".data.rel.ro" | ".rdata" | ".data")));
    let budget = Budget::for_input(data.len());
    for (start, place) in holders
        .filter_map(|section| bytes_of(&section))
        .take_while(|(_, place)| budget.spend(place.len(), "").is_ok())
    {
        for (index, word) in data[place].as_chunks::<8>().0.iter().enumerate() {
            if let [version @ 1..=255, 0, 4, _, 0, 0, 0, 0] = *word {
                memory.describe(
                    start.wrapping_add(8 * index as u64),
                    version,
                    &mut undescribed,
                );
            }
        }
    }
    images
}

fn image(memory: &Memory, [address, size]: [u64; 2], next: Option<&[u64; 2]>) -> Result<Image> {
    let room = memory.place(address).ok_or_else(|| {
        Error::Other(format!(
            "{TABLE} names an image at {address:#x}, outside the file"
        ))
    })?;
    let bytes = &memory.data[room.clone()];
    let bytes = &bytes[..next
        .map_or(u64::MAX, |[next, _]| next - address)
        .min(bytes.len() as u64) as usize];
    // The table has a compressed image's plain size.
    let packing = bytes.starts_with(ZSTD_MAGIC).then(|| Packing {
        method: Method::Zstd,
        stream_len: compression::stream_len(Method::Zstd, bytes, 0).unwrap_or(bytes.len()),
        claimed_size: Some(size),
    });
    let len = packing.map_or(size.min(bytes.len() as u64) as usize, |packing| {
        packing.stream_len
    });
    Ok(Image {
        stored: room.start..room.start + len,
        packing,
        options: None,
        is_exclusive: false,
    })
}

/// The code objects of an image that is unpacked.
pub(crate) fn entries(image: &[u8]) -> Listing {
    match sniff::container(image) {
        Some(Format::FatBinary) => intel_fat::list(image),
        Some(Format::Bundle) => bundle::list(image),
        Some(Format::Fatbin) => fatbin::list(image),
        _ => {
            let is_old = image.starts_with(b"CTNI").then(|| {
                (
                    Status::Unsupported,
                    "Intel's patch-token binaries are not read".to_owned(),
                )
            });
            let kind = is_old.is_some().then_some(Kind::Unknown);
            Listing {
                len: image.len(),
                entries: vec![Entry {
                    stored: 0..image.len(),
                    kind,
                    fault: is_old,
                    ..Entry::default()
                }],
            }
        }
    }
}
