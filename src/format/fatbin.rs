//! CUDA fatbins.

use super::compression::{Method, Packing};
use super::container::Fault;
use super::container::{Entry, EntryList};
use super::model::{Kind, Status};
use super::reader::{Error, Reader, Result, lossy, until_nul};
use crate::arch::Target;
use crate::arch::nvidia::{Sm, Suffix};

pub(crate) const MAGIC: &[u8] = b"\x50\xed\x55\xba";

/// All that nvprune leaves of a fatbin when it removes every entry.
pub(crate) const HEADER: usize = 16;
const ENTRY_HEADER: u64 = 64;
/// Toolkits before CUDA 5 end the header after the flags.
const SHORTEST_ENTRY_HEADER: u64 = 48;
const LONGEST_TEXT: u32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
struct EntryKind(u16);

impl EntryKind {
    const PTX: Self = Self(1);
    const CUBIN: Self = Self(2);
    const LTO_IR: Self = Self(8);
    const TILE_IR: Self = Self(0x80);
    const GROUP: Self = Self(0x100);
    const OLD_CUBIN: Self = Self(4);
    const INDEX: Self = Self(0x20);
    const RELOCATABLE_PTX: Self = Self(0x40);

    fn why_unknown(self) -> String {
        let name = match self {
            Self::OLD_CUBIN => " (an old cubin)",
            Self::INDEX => " (an index)",
            Self::RELOCATABLE_PTX => " (relocatable PTX)",
            _ => "",
        };
        let Self(number) = self;
        format!("fatbin entries of kind {number:#x}{name} are not read")
    }
}

mod flag {
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    pub const OTHER_COMPRESSION: u64 = 0x1000 | 0x4000;
    pub const OBFUSCATED: u64 = 0x1_0000;
    pub const EXACT: u64 = 0x10_0000;
    pub const FAMILY: u64 = 0x20_0000;
}

pub(crate) fn list(data: &[u8]) -> EntryList {
    EntryList::of(|listing| add_entries(data, listing))
}

fn add_entries(data: &[u8], listing: &mut EntryList) -> Result<()> {
    let mut header = Reader::new(data).at(MAGIC.len() as u64);
    let version = header.u16("fatbin version")?;
    let header_size = header.u16("fatbin header size")?;
    let size = header.u64("fatbin size")?;
    if version != 1 {
        return Err(Error::unknown_version("fatbin", version));
    }
    if u64::from(header_size) < header.position() {
        return Err(Error::Invalid {
            field: "fatbin header size",
            offset: 6,
            value: header_size.into(),
        });
    }
    let body = header.at(header_size.into()).span(size, "fatbin body");
    let end = body.as_ref().map_or(data.len(), |body| body.end);
    let mut entries = Reader::new(&data[..end]).at(header_size.into());
    listing.len = header.position() as usize;
    // A size that is too large must not swallow the next fatbin.
    while entries.left() > 0 && !data[entries.rest()].starts_with(MAGIC) {
        if !next_entry(&mut entries, listing)? {
            return Ok(());
        }
        listing.len = entries.position() as usize;
    }
    if entries.left() > 0 {
        return Err(Error::Invalid {
            field: "fatbin size",
            offset: 8,
            value: size,
        });
    }
    body?;
    Ok(())
}

/// Returns false when the payload is cut, so that no next entry can be found.
fn next_entry(entries: &mut Reader, listing: &mut EntryList) -> Result<bool> {
    let start = entries.position();
    let header_size = entries
        .at(start + 4)
        .u32("fatbin entry header size")?
        .into();
    if header_size < SHORTEST_ENTRY_HEADER {
        return Err(Error::Invalid {
            field: "fatbin entry header size",
            offset: start + 4,
            value: header_size,
        });
    }
    let header = EntryHeader::parse(entries.take(header_size, "fatbin entry header")?)?;
    let mut entry = header.entry();
    let payload = entries.span(header.stored_size, "fatbin entry payload");
    entry.stored = payload.clone().unwrap_or_else(|_| entries.rest());
    entry.packing = header.packing(entry.stored.len());
    if let Err(error) = &payload {
        entry.fault = Some(Fault::malformed(error));
    }
    if header.kind == EntryKind::GROUP && entry.fault.is_none() {
        if let Err(error) = header.add_members(&entry, listing) {
            listing.entries.push(Entry::damage(format_args!(
                "fatbin group at {start:#x}: {error}"
            )));
        }
    } else {
        listing.entries.push(entry);
    }
    Ok(payload.is_ok())
}

/// Where a text lies in an entry's header.
#[derive(Clone, Copy)]
struct TextPlace {
    offset: u32,
    length: u32,
}

impl TextPlace {
    /// After its NUL.
    fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.length) + 1
    }
}

struct EntryHeader<'a> {
    bytes: Reader<'a>,
    kind: EntryKind,
    /// In a group's member: its offset in the unpacked payload.
    header_size: u32,
    stored_size: u64,
    stream_size: u32,
    extra_at: u32,
    version: u32,
    number: u32,
    identifier: TextPlace,
    flags: u64,
    unpacked_size: u64,
}

impl<'a> EntryHeader<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = Reader::new(bytes);
        Ok(Self {
            bytes,
            kind: EntryKind(bytes.at(0).u16("fatbin entry kind")?),
            header_size: bytes.at(0x04).u32("fatbin entry header size")?,
            stored_size: bytes.at(0x08).u64("fatbin entry size")?,
            stream_size: bytes.at(0x10).u32("fatbin entry compressed size")?,
            extra_at: bytes.at(0x14).u32("fatbin entry options")?,
            version: bytes.at(0x18).u32("fatbin entry version")?,
            number: bytes.at(0x1c).u32("fatbin entry SM")?,
            identifier: TextPlace {
                offset: bytes.at(0x20).u32("identifier offset")?,
                length: bytes.at(0x24).u32("identifier length")?,
            },
            flags: bytes.at(0x28).u64("fatbin entry flags")?,
            unpacked_size: bytes
                .at(0x38)
                .u64("fatbin entry unpacked size")
                .unwrap_or(0),
        })
    }

    /// A group has its member count and table size there instead.
    fn options(&self) -> Option<TextPlace> {
        if self.extra_at == 0 {
            return None;
        }
        let mut extra = self.bytes.at(self.extra_at.into());
        let offset = extra.u32("").ok()?;
        let length = extra.u32("").ok()?;
        Some(TextPlace { offset, length })
    }

    fn text(&self, place: TextPlace) -> Option<String> {
        if place.offset == 0 {
            return None;
        }
        let length = place.length.min(LONGEST_TEXT);
        let bytes = self.bytes.at(place.offset.into()).take(length.into(), "");
        let text = until_nul(bytes.ok()?).trim_ascii();
        if text.is_empty() {
            return None;
        }
        Some(lossy(text))
    }

    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    fn packing(&self, stored: usize) -> Option<Packing> {
        let method = if self.has(flag::ZSTD) {
            Method::Zstd
        } else if self.has(flag::LZ4) {
            Method::Lz4
        } else {
            return None;
        };
        let stream_len = if self.stream_size == 0 {
            stored
        } else {
            self.stream_size as usize
        };
        Some(Packing {
            method,
            stream_len,
            claimed_size: Some(self.unpacked_size),
        })
    }

    fn entry(&self) -> Entry {
        let kind = match self.kind {
            EntryKind::PTX => Kind::Ptx,
            EntryKind::CUBIN => Kind::Cubin,
            EntryKind::LTO_IR => Kind::LtoIr,
            EntryKind::TILE_IR => Kind::TileIr,
            _ => Kind::Unknown,
        };
        let options = match kind {
            Kind::Ptx | Kind::LtoIr => self.options(),
            _ => None,
        };
        Entry {
            target: self.target(),
            kind: Some(kind),
            fault: self.why_unsupported(kind).map(|reason| Fault {
                status: Status::Unsupported,
                reason,
            }),
            source_name: self.text(self.identifier),
            options: options.and_then(|place| self.text(place)),
            is_padded: kind == Kind::Ptx,
            version: Some(self.version),
            ..Entry::default()
        }
    }

    fn target(&self) -> Option<Target> {
        if self.number == 0 {
            return None;
        }
        let suffix = if self.has(flag::EXACT) {
            Suffix::Exact
        } else if self.has(flag::FAMILY) {
            Suffix::Family
        } else {
            Suffix::Plain
        };
        let sm = Sm {
            number: self.number,
            suffix,
        };
        Some(sm.target())
    }

    fn why_unsupported(&self, kind: Kind) -> Option<String> {
        if kind == Kind::Unknown && self.kind != EntryKind::GROUP {
            Some(self.kind.why_unknown())
        } else if kind == Kind::LtoIr {
            Some(kind.why_unsupported().to_owned())
        } else if self.has(flag::OBFUSCATED) {
            Some("the entry is obfuscated".to_owned())
        } else if self.has(flag::OTHER_COMPRESSION) {
            Some(format!("unknown compression in flags {:#x}", self.flags))
        } else {
            None
        }
    }

    fn add_members(&self, group: &Entry, listing: &mut EntryList) -> Result<()> {
        let mut table = self.bytes.at(self.extra_at.into());
        let count = table.u32("group member count")?;
        let table_size = table.u32("group table size")?;
        let mut table = table.take(u64::from(table_size).min(table.left()), "group table")?;
        for _ in 0..count {
            let member = EntryHeader::parse(table)?;
            let start = member.header_size as usize;
            listing.entries.push(Entry {
                stored: group.stored.clone(),
                packing: group.packing,
                member: Some(start..start.saturating_add(member.stored_size as usize)),
                ..member.entry()
            });
            let options_end = member.options().map_or(0, TextPlace::end);
            let length = ENTRY_HEADER.max(member.identifier.end()).max(options_end);
            table = &table[member.bytes.at(length.next_multiple_of(8)).rest()];
        }
        Ok(())
    }
}
