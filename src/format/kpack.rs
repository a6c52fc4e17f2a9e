//! ROCm kpack archives, and the reference that a split library keeps to them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;

use super::compression::{Method, Packing};
use super::container::Fault;
use super::container::{Entry, EntryList};
use super::message_pack::MessagePack;
use super::reader::{Error, Reader, Result};
use crate::arch::Target;

/// With the version, since four capitals alone could begin a text file.
pub(crate) const MAGIC: &[u8] = b"KPAK\x01\0\0\0";
/// Stands for the processor in a search path.
pub(crate) const PROCESSOR_MARK: &str = "@GFXARCH@";
/// Every entry under a key has a copy of it.
const LONGEST_KEY: usize = 4096;

#[derive(Debug, Deserialize)]
pub(crate) struct Reference {
    /// The library's name in the archives.
    pub kernel_name: String,
    pub kpack_search_paths: Vec<String>,
}

impl Reference {
    pub fn parse(section: &[u8]) -> Result<Self> {
        MessagePack::new(section).parse("kpack reference")
    }

    /// Whether a key of an archive's contents is one of this library's bundles.
    pub fn owns(&self, key: &str) -> bool {
        key.strip_prefix(&self.kernel_name)
            .is_some_and(|index| index.is_empty() || index.starts_with('#'))
    }
}

#[derive(Deserialize)]
struct TableOfContents {
    toc: BTreeMap<String, BTreeMap<String, StoredCode>>,
    compression_scheme: Option<String>,
    #[serde(default)]
    blobs: Vec<BlobPlace>,
    zstd_offset: Option<u64>,
}

#[derive(Deserialize)]
struct StoredCode {
    ordinal: usize,
    original_size: Option<u64>,
}

#[derive(Deserialize)]
struct BlobPlace {
    offset: u64,
    size: u64,
}

/// The archive's entries. Each has its bundle's key, `<library>#<index>`, as its source name.
pub(crate) fn list(data: &[u8]) -> EntryList {
    EntryList::of(|listing| add_entries(data, listing))
}

fn add_entries(data: &[u8], listing: &mut EntryList) -> Result<()> {
    listing.len = data.len();
    let file = Reader::new(data);
    let contents_at = file.at(MAGIC.len() as u64).u64("kpack contents offset")?;
    let mut rest = file.at(contents_at);
    let bytes = rest.take(rest.left().max(1), "kpack contents")?;
    let contents: TableOfContents = MessagePack::new(bytes).parse("kpack contents")?;
    let blobs = Blobs::of(&contents, file)?;
    for (key, targets) in &contents.toc {
        let key = &key[..key.floor_char_boundary(LONGEST_KEY)];
        for (target, code) in targets {
            let mut entry = Entry {
                target: Target::within(target),
                source_name: Some(key.to_owned()),
                ..Entry::default()
            };
            if let Err(error) = blobs.locate(code, &mut entry) {
                entry.fault = Some(Fault::malformed(error));
            }
            listing.entries.push(entry);
        }
    }
    Ok(())
}

/// Where the code lies, by its ordinal.
struct Blobs {
    places: Vec<Result<Range<usize>>>,
    is_zstd: bool,
}

impl Blobs {
    fn of(contents: &TableOfContents, file: Reader) -> Result<Self> {
        match contents.compression_scheme.as_deref().unwrap_or("none") {
            "none" => {
                let blobs = contents.blobs.iter();
                let places = blobs.map(|blob| file.at(blob.offset).span(blob.size, "kpack blob"));
                Ok(Self {
                    places: places.collect(),
                    is_zstd: false,
                })
            }
            "zstd-per-kernel" => {
                let table = file.at(contents.zstd_offset.unwrap_or(u64::MAX));
                Ok(Self {
                    places: frames(table)?,
                    is_zstd: true,
                })
            }
            other => Err(Error::Other(format!(
                "unknown kpack compression scheme `{other}`"
            ))),
        }
    }

    fn locate(&self, code: &StoredCode, entry: &mut Entry) -> Result<()> {
        let Some(place) = self.places.get(code.ordinal) else {
            return Err(Error::Other(format!(
                "the kpack archive has no blob {}",
                code.ordinal
            )));
        };
        entry.stored = place.clone()?;
        if self.is_zstd {
            entry.packing = Some(Packing {
                method: Method::Zstd,
                stream_len: entry.stored.len(),
                claimed_size: code.original_size,
            });
        }
        Ok(())
    }
}

fn frames(mut table: Reader) -> Result<Vec<Result<Range<usize>>>> {
    let mut frames = Vec::new();
    for _ in 0..table.u32("kpack frame count")? {
        let size = table.u32("kpack frame size");
        let frame = size.and_then(|size| table.span(size.into(), "kpack frame"));
        let is_damaged = frame.is_err();
        frames.push(frame);
        if is_damaged {
            break;
        }
    }
    Ok(frames)
}
