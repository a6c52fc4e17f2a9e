//! RPM packages, and the cpio archives that they carry.

use std::sync::Arc;

use super::{LONGEST_NAME, name, range};
use crate::format::reader::{Error, Reader, Result, until_nul};
use md5::Md5;
use sha2::{Digest, Sha256};

use crate::format::sniff::{self, Content};
use crate::inventory::{Package, ReadError};
use crate::load::stream::{Opened, Stream, Unpacker};
use crate::load::tree::Unpacked;
use crate::load::tree::{self, Member, Tree};

/// RPM's own form, for large files and from format 6 on. An entry has only the index of its file in the header.
pub(in crate::load) const STRIPPED_CPIO: &[u8] = b"07070X";

const LEAD: u64 = 96;
const HEADER_MAGIC: [u8; 4] = [0x8e, 0xad, 0xe8, 1];

mod tag {
    pub const NAME: u32 = 1000;
    pub const VERSION: u32 = 1001;
    pub const RELEASE: u32 = 1002;
    pub const MODES: u32 = 1030;
    pub const INODES: u32 = 1096;
    pub const FOLDER_INDICES: u32 = 1116;
    pub const BASE_NAMES: u32 = 1117;
    pub const FOLDERS: u32 = 1118;
    pub const LONG_SIZES: u32 = 5008;
    pub const PAYLOAD_SHA256: u32 = 5092;
    pub const PAYLOAD_ALGORITHM: u32 = 5093;
    pub const UNPACKED_PAYLOAD_SHA256: u32 = 5097;
    /// In the signature: of the header and the payload together.
    pub const MD5: u32 = 1004;
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |number, &byte| number << 8 | u64::from(byte))
}

struct Header<'a> {
    /// Tag, type, offset and count, each of four bytes.
    index: &'a [u8],
    store: &'a [u8],
}

impl<'a> Header<'a> {
    fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        if reader.array("RPM header")? != HEADER_MAGIC {
            return Err(Error::Other(format!(
                "no header begins at {:#x}",
                reader.position() - 4
            )));
        }
        let sizes = reader.take(12, "RPM header")?;
        let index = reader.take(big_endian(&sizes[4..8]) * 16, "RPM header index")?;
        Ok(Self {
            index,
            store: reader.take(big_endian(&sizes[8..]), "RPM header store")?,
        })
    }

    /// The store from a tag's values on, and how many they are.
    fn values(&self, tag: u32) -> (&'a [u8], usize) {
        let entry = self
            .index
            .chunks_exact(16)
            .find(|entry| big_endian(&entry[..4]) == u64::from(tag));
        let values = entry.and_then(|entry| {
            Some((
                self.store.get(big_endian(&entry[8..12]) as usize..)?,
                big_endian(&entry[12..]) as usize,
            ))
        });
        values.unwrap_or_default()
    }

    fn texts(&self, tag: u32) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (store, count) = self.values(tag);
        store.split(|&byte| byte == 0).take(count)
    }

    fn text(&self, tag: u32) -> Option<String> {
        self.texts(tag).next().map(name)
    }

    fn numbers(&self, tag: u32, width: usize) -> impl Iterator<Item = u64> + use<'a> {
        let (store, count) = self.values(tag);
        store.chunks_exact(width).take(count).map(big_endian)
    }

    fn package(&self) -> Option<Package> {
        let version = match (self.text(tag::VERSION), self.text(tag::RELEASE)) {
            (Some(version), Some(release)) => Some(format!("{version}-{release}")),
            _ => None,
        };
        Some(Package::new(self.text(tag::NAME)?, version))
    }

    fn files(&self) -> Vec<Listed<'a>> {
        let folders: Vec<_> = self.texts(tag::FOLDERS).collect();
        let inodes: Vec<_> = self.numbers(tag::INODES, 4).collect();
        let last_links: foldhash::HashMap<_, _> = inodes.iter().zip(0..).collect();
        let names = self
            .texts(tag::BASE_NAMES)
            .zip(self.numbers(tag::FOLDER_INDICES, 4));
        let facts = self
            .numbers(tag::LONG_SIZES, 8)
            .zip(self.numbers(tag::MODES, 2));
        let files =
            names
                .zip(facts)
                .enumerate()
                .map(|(index, ((base_name, folder), (size, mode)))| {
                    // Of hard links, the last has the bytes.
                    let has_bytes = matches!(mode & KIND, REGULAR | LINK)
                        && inodes
                            .get(index)
                            .is_none_or(|inode| last_links[inode] == index);
                    let folder = folders.get(folder as usize).copied().unwrap_or_default();
                    Listed {
                        folder,
                        base_name,
                        size: if has_bytes { size } else { 0 },
                        mode,
                    }
                });
        files.collect()
    }
}

const KIND: u64 = 0o170_000;
const REGULAR: u64 = 0o100_000;
const LINK: u64 = 0o120_000;

/// A file as the header or a cpio entry lists it.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    folder: &'a [u8],
    base_name: &'a [u8],
    size: u64,
    mode: u64,
}

pub(super) fn list(
    file: &Opened,
    unpacker: Unpacker,
    tree: &mut Tree,
) -> std::result::Result<(), ReadError> {
    let mut reader = Reader::new(&file.bytes).at(LEAD);
    let signature = Header::parse(&mut reader)?;
    reader = reader.at(reader.position().next_multiple_of(8));
    let signed = &file.bytes[reader.rest()];
    let header = Header::parse(&mut reader)?;
    let stored = Opened::of(file.extent.slice(reader.rest()))?;
    let unpacked = match sniff::content(&stored.bytes) {
        Content::Compressed(codec) => {
            Stream::compressed(stored.extent.clone(), codec).open(unpacker, |_| true)?
        }
        Content::Skipped(why) => return Err(ReadError::Unsupported(why.to_owned())),
        _ => None,
    };
    let payload = unpacked.as_ref().unwrap_or(&stored);
    let outcome = list_cpio(payload, &header.files(), tree);
    let package = header.package().map(Arc::new);
    for member in &mut tree.members {
        member.package = package.clone();
        member.share = Some(stored.bytes.len() as f64 / payload.bytes.len() as f64);
    }
    tree.unpacked.push(Unpacked {
        stored_size: stored.bytes.len() as u64,
        file: payload.clone(),
    });
    if let Some(damage) = &payload.damage {
        return Err(damage.clone());
    }
    outcome?;
    if !matches_digest(&signature, &header, signed, &stored.bytes) {
        return Err(ReadError::damaged(
            "its payload does not match the digest in its header",
        ));
    }
    Ok(())
}

/// True too where it states none that we know. `signed` is the header and the payload.
fn matches_digest(signature: &Header, header: &Header, signed: &[u8], payload: &[u8]) -> bool {
    const SHA256: u64 = 8;
    let algorithm = header
        .numbers(tag::PAYLOAD_ALGORITHM, 4)
        .next()
        .unwrap_or(SHA256);
    if let Some(stated) = header.text(tag::PAYLOAD_SHA256)
        && algorithm == SHA256
    {
        let actual = crate::text::hex(&Sha256::digest(payload));
        // rpm takes a package whose payload was unpacked afterwards, as a delta leaves it.
        return actual == stated || Some(actual) == header.text(tag::UNPACKED_PAYLOAD_SHA256);
    }
    match signature.values(tag::MD5) {
        (stated, 16) => stated.starts_with(&Md5::digest(signed)),
        _ => true,
    }
}

/// `files` are those that stripped entries refer to.
pub(super) fn list_cpio(archive: &Opened, files: &[Listed], tree: &mut Tree) -> Result<()> {
    let mut reader = Reader::new(&archive.bytes);
    loop {
        let (file, header_len) = match reader.take(6, "cpio entry")? {
            STRIPPED_CPIO => {
                let value = number(&reader, 0, "cpio file index")?;
                let invalid = Error::Invalid {
                    field: "cpio file index",
                    offset: reader.position(),
                    value,
                };
                (*files.get(value as usize).ok_or(invalid)?, 8)
            }
            b"070701" | b"070702" => {
                let name_len = number(&reader, 11, "cpio name size")?;
                let path = reader
                    .at(reader.position() + 13 * 8)
                    .take(name_len, "cpio name")?;
                let size = number(&reader, 6, "cpio file size")?;
                let mode = number(&reader, 1, "cpio mode")?;
                (
                    Listed {
                        folder: b"",
                        base_name: until_nul(&path[..path.len().min(LONGEST_NAME)]),
                        size,
                        mode,
                    },
                    13 * 8 + name_len,
                )
            }
            _ => {
                return Err(Error::Other(format!(
                    "no cpio entry begins at {:#x}",
                    reader.position() - 6
                )));
            }
        };
        if file.base_name == b"TRAILER!!!" {
            return Ok(());
        }
        let start = (reader.position() + header_len).next_multiple_of(4);
        if file.mode & KIND == REGULAR && file.size > 0 {
            let path = tree::joined(&name(file.folder), &name(file.base_name));
            tree.members
                .push(Member::stored(path, archive, range(start, file.size)));
        }
        reader = reader.at(start);
        reader.span(file.size, "cpio member")?;
        reader = reader.at(reader.position().next_multiple_of(4));
        archive.bytes.slice(0..0).release();
    }
}

/// One of the eight-digit numbers that follow a cpio entry's magic.
fn number(reader: &Reader, index: u64, field: &'static str) -> Result<u64> {
    let digits = name(reader.at(reader.position() + 8 * index).take(8, field)?);
    u64::from_str_radix(&digits, 16).map_err(Error::about(field))
}
