//! CUDA fatbins.

use super::compression::{Method, Packing};
use super::container::{Entry, Listing};
use super::model::{Kind, Status};
use super::reader::{Error, Reader, Result, lossy, until_nul};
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

    fn why_unknown(self) -> String {
        let name = match self.0 {
            4 => " (an old cubin)",
            0x20 => " (an index)",
            0x40 => " (relocatable PTX)",
            _ => "",
        };
        format!("fatbin entries of kind {:#x}{name} are not read", self.0)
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

pub(crate) fn list(data: &[u8]) -> Listing {
    Listing::of(|listing| {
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
            Err(Error::Invalid {
                field: "fatbin size",
                offset: 8,
                value: size,
            })
        } else {
            body.map(drop)
        }
    })
}

/// Returns false when the payload is cut, so that no next entry can be found.
fn next_entry(entries: &mut Reader, listing: &mut Listing) -> Result<bool> {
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
    let header = Header::parse(entries.take(header_size, "fatbin entry header")?)?;
    let mut entry = header.entry();
    let payload = entries.span(header.stored_size, "fatbin entry payload");
    entry.stored = payload.clone().unwrap_or_else(|_| entries.rest());
    entry.packing = header.packing(entry.stored.len());
    if let Err(error) = &payload {
        entry.fault = Some((Status::Malformed, error.to_string()));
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

struct Header<'a> {
    bytes: Reader<'a>,
    kind: EntryKind,
    /// In a group's member: its offset in the unpacked payload.
    header_size: u32,
    stored_size: u64,
    stream_size: u32,
    extra_at: u32,
    number: u32,
    identifier: (u32, u32),
    flags: u64,
    unpacked_size: u64,
}

impl<'a> Header<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = Reader::new(bytes);
        Ok(Self {
            bytes,
            kind: EntryKind(bytes.at(0).u16("fatbin entry kind")?),
            header_size: bytes.at(0x04).u32("fatbin entry header size")?,
            stored_size: bytes.at(0x08).u64("fatbin entry size")?,
            stream_size: bytes.at(0x10).u32("fatbin entry compressed size")?,
            extra_at: bytes.at(0x14).u32("fatbin entry options")?,
            number: bytes.at(0x1c).u32("fatbin entry SM")?,
            identifier: (
                bytes.at(0x20).u32("identifier offset")?,
                bytes.at(0x24).u32("identifier length")?,
            ),
            flags: bytes.at(0x28).u64("fatbin entry flags")?,
            unpacked_size: bytes
                .at(0x38)
                .u64("fatbin entry unpacked size")
                .unwrap_or(0),
        })
    }

    /// The offset and length of the options; for a group, its member count and table size.
    fn extra(&self) -> Option<(u32, u32)> {
        let mut pair = self.bytes.at(self.extra_at.into());
        (self.extra_at != 0).then(|| Some((pair.u32("").ok()?, pair.u32("").ok()?)))?
    }

    fn text(&self, (offset, length): (u32, u32)) -> Option<String> {
        let text = until_nul(
            self.bytes
                .at(offset.into())
                .take(length.min(LONGEST_TEXT).into(), "")
                .ok()?,
        )
        .trim_ascii();
        if offset != 0 && !text.is_empty() {
            Some(lossy(text))
        } else {
            None
        }
    }

    fn packing(&self, stored: usize) -> Option<Packing> {
        let method = [(flag::ZSTD, Method::Zstd), (flag::LZ4, Method::Lz4)]
            .into_iter()
            .find(|(bit, _)| self.flags & bit != 0)?
            .1;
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
        let unsupported = match kind {
            Kind::Unknown if self.kind != EntryKind::GROUP => Some(self.kind.why_unknown()),
            Kind::LtoIr => Some(kind.why_unsupported().to_owned()),
            _ if self.flags & flag::OBFUSCATED != 0 => Some("the entry is obfuscated".to_owned()),
            _ if self.flags & flag::OTHER_COMPRESSION != 0 => {
                Some(format!("unknown compression in flags {:#x}", self.flags))
            }
            _ => None,
        };
        let suffix = match self.flags {
            flags if flags & flag::EXACT != 0 => Suffix::Exact,
            flags if flags & flag::FAMILY != 0 => Suffix::Family,
            _ => Suffix::Plain,
        };
        Entry {
            target: (self.number != 0).then(|| {
                Sm {
                    number: self.number,
                    suffix,
                }
                .target()
            }),
            kind: Some(kind),
            fault: unsupported.map(|reason| (Status::Unsupported, reason)),
            source_name: self.text(self.identifier),
            options: self
                .extra()
                .filter(|_| matches!(kind, Kind::Ptx | Kind::LtoIr))
                .and_then(|place| self.text(place)),
            is_padded: kind == Kind::Ptx,
            ..Entry::default()
        }
    }

    fn add_members(&self, group: &Entry, listing: &mut Listing) -> Result<()> {
        let mut table = self.bytes.at(self.extra_at.into());
        let count = table.u32("group member count")?;
        let table_size = table.u32("group table size")?;
        let mut table = table.take(u64::from(table_size).min(table.left()), "group table")?;
        for _ in 0..count {
            let member = Header::parse(table)?;
            let start = member.header_size as usize;
            listing.entries.push(Entry {
                stored: group.stored.clone(),
                packing: group.packing,
                member: Some(start..start.saturating_add(member.stored_size as usize)),
                ..member.entry()
            });
            let end = |(offset, length): (u32, u32)| u64::from(offset) + u64::from(length) + 1;
            let length = ENTRY_HEADER
                .max(end(member.identifier))
                .max(member.extra().map_or(0, end));
            table = &table[member.bytes.at(length.next_multiple_of(8)).rest()];
        }
        Ok(())
    }
}
