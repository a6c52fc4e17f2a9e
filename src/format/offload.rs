//! LLVM offload binaries, versions 1 and 2.

use super::container::Fault;
use super::container::{Entry, EntryList};
use super::reader::{Budget, Error, Reader, Result, lossy};
use crate::arch::Target;

pub(crate) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const HEADER: u64 = 32;
const NO_IMAGE: u32 = 1;
const LONGEST_TEXT: usize = 256;

/// Whether `data` is as long as its header says.
pub(super) fn is_whole(data: &[u8]) -> bool {
    Reader::new(data)
        .at(8)
        .u64("")
        .is_ok_and(|size| size <= data.len() as u64)
}

pub(crate) fn list(data: &[u8]) -> EntryList {
    EntryList::of(|listing| add_entries(data, listing))
}

fn add_entries(data: &[u8], listing: &mut EntryList) -> Result<()> {
    let mut header = Reader::new(data).at(MAGIC.len() as u64);
    let version = header.u32("offload binary version")?;
    let size = header.u64("offload binary size")?;
    let first_entry = header.u64("offload entry offset")?;
    let size_or_count = header.u64("offload entry count")?;
    let count = match version {
        1 => 1,
        2 => size_or_count,
        _ => return Err(Error::unknown_version("offload binary", version)),
    };
    if size < HEADER {
        return Err(Error::Invalid {
            field: "offload binary size",
            offset: 8,
            value: size,
        });
    }
    let whole = header.at(0).take(size, "offload binary");
    listing.len = whole.as_ref().map_or(HEADER as usize, |whole| whole.len());
    let body = whole.clone().unwrap_or(data);
    let mut table = Reader::new(body).at(first_entry);
    let budget = Budget::for_input(body.len());
    for _ in 0..count {
        if let Some(entry) = next_entry(&mut table, version, &budget)? {
            listing.entries.push(entry);
        }
    }
    // An entry that is cut tells of the damage already.
    if listing.is_sound() {
        whole?;
    }
    Ok(())
}

fn next_entry(table: &mut Reader, version: u32, budget: &Budget) -> Result<Option<Entry>> {
    table.take(4, "offload image kind and producer")?;
    let flags = table.u32("offload entry flags")?;
    let map_at = table.u64("offload map offset")?;
    let map_count = table.u64("offload map count")?;
    let image_at = table.u64("offload image offset")?;
    let image_size = table.u64("offload image size")?;

    let mut entry = Entry::default();
    let mut map = table.at(map_at);
    for _ in 0..map_count {
        budget.spend(LONGEST_TEXT, "offload entries")?;
        let key_at = map.u64("offload map key")?;
        let value_at = map.u64("offload map value")?;
        let value_len = if version >= 2 {
            map.u64("offload map value size")?
        } else {
            u64::MAX
        };
        let value = table
            .at(value_at)
            .text(value_len.min(LONGEST_TEXT as u64) as usize);
        if table.at(key_at).text(LONGEST_TEXT) == b"arch" && !matches!(value, b"" | b"generic") {
            entry.target = Some(Target::parse(&lossy(value)));
        }
    }
    if version >= 2 && flags & NO_IMAGE != 0 {
        return Ok(None);
    }
    let mut image = table.at(image_at);
    match image.span(image_size, "offload image") {
        Ok(span) => entry.stored = span,
        Err(error) => {
            entry.stored = image.rest();
            entry.fault = Some(Fault::malformed(error));
        }
    }
    Ok(Some(entry))
}
