//! Intel's fat binary: an `ar` archive with a zebin for each target, and SPIR-V for the others.

use std::ops::Range;

use object::read::archive::ArchiveFile;

use super::container::Fault;
use super::container::{Entry, EntryList};
use super::elf::Elf;
use super::model::Kind;
use super::reader::{Error, Reader, Result, lossy};
use crate::arch::intel;

const SPIRV_SECTION: u32 = 0xff00_0009;

/// A static library's first member is its symbol table or an object, and never named like these.
pub(super) fn is_one(bytes: &[u8]) -> bool {
    let first = bytes
        .strip_prefix(b"!<arch>\n")
        .and_then(|rest| rest.get(..16))
        .unwrap_or_default();
    let name = first
        .split(|&byte| byte == b'/' || byte == b' ')
        .next()
        .unwrap_or_default();
    if let Some(number) = name.strip_prefix(b"pad_") {
        return number.iter().all(u8::is_ascii_digit);
    }
    if let Some(target) = name.strip_prefix(b"64.") {
        return intel::target(&lossy(target)).vendor().is_some();
    }
    name == b"generic_ir"
}

pub(crate) fn list(data: &[u8]) -> EntryList {
    EntryList::of(|listing| add_entries(data, listing))
}

fn add_entries(data: &[u8], listing: &mut EntryList) -> Result<()> {
    let archive = ArchiveFile::parse(data).map_err(Error::about("fat binary"))?;
    for member in archive.members() {
        let member = member.map_err(Error::about("fat binary member"))?;
        let name = lossy(Reader::new(member.name()).text(256));
        let (offset, size) = member.file_range();
        let mut bytes = Reader::new(data).at(offset);
        let whole = bytes.span(size, "fat binary member");
        let stored = whole.clone().unwrap_or(bytes.rest());
        listing.len = stored.end.next_multiple_of(2).min(data.len());
        if name.starts_with("pad_") && whole.is_ok() {
            continue;
        }
        let fault = whole.err().map(Fault::malformed);
        let mut entry = Entry {
            target: name.strip_prefix("64.").map(intel::target),
            stored,
            fault,
            ..Entry::default()
        };
        if name == "generic_ir"
            && let Some(inner) = spirv_in_elf(&data[entry.stored.clone()])
        {
            entry.kind = Some(Kind::Spirv);
            entry.stored = crate::blob::within(&entry.stored, inner);
        }
        listing.entries.push(Entry {
            id: Some(name),
            ..entry
        });
    }
    Ok(())
}

fn spirv_in_elf(bytes: &[u8]) -> Option<Range<usize>> {
    let elf = Elf::parse(bytes).ok()?;
    let section = elf
        .sections()
        .find(|section| section.kind() == SPIRV_SECTION)?;
    elf.span(section)
}
