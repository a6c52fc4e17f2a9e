//! AOTriton's `.aks2`: three counts, then one xz stream with a directory and the code objects.

use super::compression::{self, Method, Packing};
use super::container::{Entry, EntryList, StatedLaunch};
use super::model::Kind;
use super::reader::{Error, Reader, Result, lossy, until_nul};

pub(crate) const MAGIC: &[u8] = b"AKS2";
const HEADER: usize = 16;
/// Real ones have some kilobytes.
const LARGEST_DIRECTORY: u32 = 16 << 20;

pub(crate) fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
        && bytes
            .get(HEADER..)
            .is_some_and(|stream| stream.starts_with(b"\xfd7zXZ"))
}

pub(crate) fn list(bytes: &[u8]) -> EntryList {
    EntryList::of(|listing| {
        listing.len = bytes.len();
        add_entries(bytes, &mut listing.entries)
    })
}

fn add_entries(bytes: &[u8], entries: &mut Vec<Entry>) -> Result<()> {
    let mut header = Reader::new(bytes).at(MAGIC.len() as u64);
    let unpacked_size = header.u32("AKS2 size")?;
    let count = header.u32("AKS2 kernel count")?;
    let directory_size = header.u32("AKS2 directory size")?;
    if directory_size > LARGEST_DIRECTORY {
        return Err(Error::Invalid {
            field: "AKS2 directory size",
            offset: 12,
            value: directory_size.into(),
        });
    }
    let stream = header.rest();
    let packing = Packing {
        method: Method::Xz,
        stream_len: stream.len(),
        claimed_size: Some(unpacked_size.into()),
    };
    let directory = compression::xz_head(&bytes[stream.clone()], directory_size as usize)?;
    let mut directory = Reader::new(&directory);
    for _ in 0..count {
        let shared = directory.u32("AKS2 shared size")?;
        let threads = directory.u32("AKS2 thread count")?;
        let start = directory_size as usize + directory.u32("AKS2 kernel offset")? as usize;
        let size = directory.u32("AKS2 kernel size")? as usize;
        let name_len = directory.u32("AKS2 name length")?;
        let name = directory.take(name_len.into(), "AKS2 kernel name")?;
        // A configuration that did not compile keeps its place, without bytes.
        if size > 0 {
            entries.push(Entry {
                kind: Some(Kind::Amdgpu),
                stored: stream.clone(),
                packing: Some(packing),
                member: Some(start..start + size),
                source_name: Some(lossy(until_nul(name))),
                launch: Some(StatedLaunch { shared, threads }),
                ..Entry::default()
            });
        }
    }
    Ok(())
}
