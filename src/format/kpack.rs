//! ROCm kpack archives, and the reference that a split library keeps to them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;

use super::compression::{Method, Packing};
use super::container::{Entry, Listing};
use super::message_pack::MessagePack;
use super::model::Status;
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
struct Contents {
    toc: BTreeMap<String, BTreeMap<String, Item>>,
    compression_scheme: Option<String>,
    #[serde(default)]
    blobs: Vec<Blob>,
    zstd_offset: Option<u64>,
}

#[derive(Deserialize)]
struct Item {
    ordinal: usize,
    original_size: Option<u64>,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

/// The archive's entries. Each has its bundle's key, `<library>#<index>`, as its source name.
pub(crate) fn list(data: &[u8]) -> Listing {
    Listing::of(|listing| {
        listing.len = data.len();
        let mut header = Reader::new(data).at(MAGIC.len() as u64);
        let mut contents = Reader::new(data).at(header.u64("kpack contents offset")?);
        let contents: Contents =
            MessagePack::new(contents.take(contents.left().max(1), "kpack contents")?)
                .parse("kpack contents")?;
        let (places, is_zstd) = match contents.compression_scheme.as_deref().unwrap_or("none") {
            "none" => (
                contents
                    .blobs
                    .iter()
                    .map(|blob| header.at(blob.offset).span(blob.size, "kpack blob"))
                    .collect(),
                false,
            ),
            "zstd-per-kernel" => (
                frames(header.at(contents.zstd_offset.unwrap_or(u64::MAX)))?,
                true,
            ),
            other => {
                return Err(Error::Other(format!(
                    "unknown kpack compression scheme `{other}`"
                )));
            }
        };
        let items = contents.toc.iter().flat_map(|(key, targets)| {
            targets
                .iter()
                .map(move |(target, item)| (key, target, item))
        });
        for (key, target, item) in items {
            let key = key[..key.floor_char_boundary(LONGEST_KEY)].to_owned();
            let mut entry = Entry {
                target: Target::within(target),
                source_name: Some(key),
                ..Entry::default()
            };
            let missing = || {
                Err(Error::Other(format!(
                    "the kpack archive has no blob {}",
                    item.ordinal
                )))
            };
            match places.get(item.ordinal).cloned().unwrap_or_else(missing) {
                Ok(place) => {
                    let packing = Packing {
                        method: Method::Zstd,
                        stream_len: place.len(),
                        claimed_size: item.original_size,
                    };
                    entry.stored = place;
                    entry.packing = is_zstd.then_some(packing);
                }
                Err(error) => entry.fault = Some((Status::Malformed, error.to_string())),
            }
            listing.entries.push(entry);
        }
        Ok(())
    })
}

fn frames(mut table: Reader) -> Result<Vec<Result<Range<usize>>>> {
    let mut frames = Vec::new();
    for _ in 0..table.u32("kpack frame count")? {
        frames.push(
            table
                .u32("kpack frame size")
                .and_then(|size| table.span(size.into(), "kpack frame")),
        );
        if frames.last().is_some_and(Result::is_err) {
            break;
        }
    }
    Ok(frames)
}
