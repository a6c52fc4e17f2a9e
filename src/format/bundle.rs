//! Clang offload bundles, plain and compressed.

use std::ops::Range;

use md5::{Digest, Md5};

use super::compression::{self, Method, Packing};
use super::container::Fault;
use super::container::{Entry, EntryList};
use super::reader::{Error, Reader, Result, lossy, until_nul};
use crate::arch::Target;

/// Also the prefix of the sections that `-fgpu-rdc` writes.
pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(crate) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const ENTRY_HEADER: u64 = 24;
const LONGEST_ID: u64 = 4096;

/// The entry that an ID names, or `None` for the host's placeholder.
pub(crate) fn entry(id: &str, stored: Range<usize>) -> Option<Entry> {
    if id.split('-').next() == Some("host") {
        return None;
    }
    Some(Entry {
        id: Some(id.to_owned()),
        target: Target::within(id),
        stored,
        ..Entry::default()
    })
}

pub(crate) fn list(data: &[u8]) -> EntryList {
    EntryList::of(|listing| add_entries(data, listing))
}

fn add_entries(data: &[u8], listing: &mut EntryList) -> Result<()> {
    let mut table = Reader::new(data);
    if table.take(MAGIC.len() as u64, "bundle magic")? != MAGIC {
        return Err(Error::Other(
            "the data does not begin with a bundle's magic".to_owned(),
        ));
    }
    let count = table.u64("bundle entry count")?;
    let room = table.left() / ENTRY_HEADER;
    listing.len = table.position() as usize;
    for _ in 0..count {
        let outcome = next_entry(&mut table, listing);
        if outcome.is_err() && count > room {
            return Err(Error::Other(format!(
                "the bundle's entry count is {count}, but there is room for at most {room} entries"
            )));
        }
        outcome?;
    }
    Ok(())
}

fn next_entry(table: &mut Reader, listing: &mut EntryList) -> Result<()> {
    let offset = table.u64("bundle entry offset")?;
    let size = table.u64("bundle entry size")?;
    let id_len_at = table.position();
    let id_len = table.u64("bundle entry ID length")?;
    if !(1..=LONGEST_ID).contains(&id_len) {
        return Err(Error::Invalid {
            field: "bundle entry ID length",
            offset: id_len_at,
            value: id_len,
        });
    }
    let id = lossy(until_nul(table.take(id_len, "bundle entry ID")?));
    let payload = if size == 0 {
        Ok(0..0)
    } else {
        table.at(offset).span(size, "bundle entry payload")
    };
    listing.len = listing.len.max(table.position() as usize);
    let mut fault = None;
    let stored = match payload {
        Ok(span) => {
            listing.len = listing.len.max(span.end);
            span
        }
        Err(error) => {
            fault = Some(Fault::malformed(error));
            table.at(offset).rest()
        }
    };
    if let Some(entry) = entry(&id, stored) {
        listing.entries.push(Entry { fault, ..entry });
    }
    Ok(())
}

/// The header of a compressed bundle. Its entries are inside the stream.
#[derive(Clone, Debug)]
pub(crate) struct Compressed {
    pub stream: Range<usize>,
    pub packing: Packing,
    pub hash: [u8; 8],
    /// Set when the stream's end is not where the header says.
    pub damage: Option<Error>,
}

impl Compressed {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let mut header = Reader::new(data).at(COMPRESSED_MAGIC.len() as u64);
        let version = header.u16("compressed bundle version")?;
        let method = match header.u16("compression method")? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(Error::Invalid {
                    field: "compression method",
                    offset: 6,
                    value: other.into(),
                });
            }
        };
        let (total, size) = match version {
            1 => (None, header.u32("unpacked size")?.into()),
            2 => (
                Some(header.u32("total size")?.into()),
                header.u32("unpacked size")?.into(),
            ),
            3 => (
                Some(header.u64("total size")?),
                header.u64("unpacked size")?,
            ),
            _ => return Err(Error::unknown_version("compressed bundle", version)),
        };
        let hash = header.array("bundle hash")?;
        let rest = header.rest();
        let (stream, damage) = match total.map(|total| stated_stream(header, total)) {
            Some(Ok(stream)) => (stream, None),
            Some(Err(damage)) => (measured_stream(data, rest, method, size), Some(damage)),
            None => (measured_stream(data, rest, method, size), None),
        };
        let packing = Packing {
            method,
            stream_len: stream.len(),
            claimed_size: Some(size),
        };
        Ok(Self {
            stream,
            packing,
            hash,
            damage,
        })
    }

    pub fn verify(&self, plain: &[u8]) -> Result<()> {
        let digest = Md5::digest(plain);
        if digest[..8] == self.hash {
            return Ok(());
        }
        let stored = crate::text::hex(&self.hash);
        let actual = crate::text::hex(&digest[..8]);
        Err(Error::Other(format!(
            "the bundle's stored hash is {stored}, but its contents hash to {actual}"
        )))
    }
}

/// The stream after `header`, by the total size that the header states.
fn stated_stream(mut header: Reader, total: u64) -> Result<Range<usize>> {
    let Some(length) = total.checked_sub(header.position()) else {
        return Err(Error::Invalid {
            field: "total size",
            offset: 8,
            value: total,
        });
    };
    header.span(length, "compressed bundle stream")
}

/// The stream that `rest` begins with, or all of `rest` if its end cannot be found.
fn measured_stream(data: &[u8], rest: Range<usize>, method: Method, size: u64) -> Range<usize> {
    match compression::stream_len(method, &data[rest.clone()], size) {
        Some(length) => rest.start..rest.start + length,
        None => rest,
    }
}
