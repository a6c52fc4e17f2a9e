//! A file that must be decoded before it can be read in any order.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::codec::{Filled, Frames};
use super::spool::{self, Spooled};
use crate::blob::{self, Blob};
use crate::format::sniff::{self, Archive, Codec, Content};
use crate::inventory::{Allowance, Extent, Origin, ReadError};

/// bzip2 checks a block once it has yielded all of it: 900 KB, or more where bytes repeat.
const FIRST_BLOCK: u64 = 2 << 20;

#[derive(Clone, Debug)]
pub(super) enum Coding {
    Plain,
    Compressed(Codec),
    /// The regions that are stored.
    Sparse(Arc<[Range<u64>]>),
}

#[derive(Clone, Debug)]
pub(super) struct Stream {
    pub stored: Extent,
    pub coding: Coding,
    pub claimed_size: Option<u64>,
    pub crc: Option<u32>,
}

/// A file whose bytes are at hand.
#[derive(Clone)]
pub(super) struct Opened {
    pub extent: Extent,
    pub bytes: Blob,
    /// Why they are not all.
    pub damage: Option<ReadError>,
}

impl Opened {
    pub fn of(extent: Extent) -> Result<Self, ReadError> {
        Ok(Self {
            bytes: extent.open()?,
            extent,
            damage: None,
        })
    }
}

/// What unpacking has to heed.
#[derive(Clone, Copy)]
pub(super) struct Unpacker<'a> {
    pub allowance: &'a Allowance,
    pub cancelled: &'a AtomicBool,
}

impl Unpacker<'_> {
    /// Reads to the end, unless `is_wanted` refuses the first bytes. Those may be garbled, so `proof` more are then
    /// read, for the stream's checksums to tell.
    pub fn spool(
        self,
        mut reader: impl Read,
        claimed_size: Option<u64>,
        proof: u64,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Spooled>, ReadError> {
        let mut head = Vec::with_capacity(sniff::HEAD);
        let outcome = reader
            .by_ref()
            .take(sniff::HEAD as u64)
            .read_to_end(&mut head);
        outcome
            .map_err(|error| ReadError::damaged(format_args!("it cannot be unpacked: {error}")))?;
        if !is_wanted(&head) {
            let outcome = io::copy(&mut reader.take(proof), &mut io::sink());
            outcome.map_err(|error| {
                ReadError::damaged(format_args!("it cannot be unpacked: {error}"))
            })?;
            return Ok(None);
        }
        // The limit on one buffer is for the members of a solid archive, not for all of them together.
        let is_solid = matches!(
            sniff::content(&head),
            Content::Archive(Archive::Tar | Archive::Cpio)
        ) || head.starts_with(super::archive::STRIPPED_CPIO);
        self.allowance.admit(if is_solid {
            0
        } else {
            claimed_size.unwrap_or(0)
        })?;
        let spooled = spool::spool(head.chain(reader), |size, more| {
            self.allowance
                .limits
                .admit_buffer(if is_solid { 0 } else { size })?;
            self.allowance.spend(more)?;
            Ok(!self.cancelled.load(Ordering::Relaxed))
        });
        spooled.map(Some)
    }
}

impl Stream {
    pub fn compressed(stored: Extent, codec: Codec) -> Self {
        Self {
            stored,
            coding: Coding::Compressed(codec),
            claimed_size: None,
            crc: None,
        }
    }

    fn reader<'a>(&'a self, stored: &'a Blob) -> io::Result<CheckedReader<'a>> {
        let decoder: Box<dyn Read> = match &self.coding {
            Coding::Plain => Box::new(&stored[..]),
            Coding::Compressed(codec) => Box::new(Frames::new(*codec, stored)?),
            Coding::Sparse(regions) => Box::new(Filled {
                data: stored,
                regions,
                position: 0,
            }),
        };
        Ok(CheckedReader {
            decoder,
            stored,
            since_release: 0,
            crc: self.crc.map(|wanted| (wanted, flate2::Crc::new())),
        })
    }

    /// A small file is decoded again whenever it is needed, and a large one stays in its temporary file.
    pub fn open(
        &self,
        unpacker: Unpacker,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<Opened>, ReadError> {
        let stored = self.stored.open()?;
        let proof = match self.coding {
            // A wheel has thousands of members of no interest, and those that matter are named like code.
            Coding::Compressed(Codec::Deflate) | Coding::Plain | Coding::Sparse(_) => 0,
            Coding::Compressed(_) => FIRST_BLOCK,
        };
        let spooled = unpacker.spool(self.reader(&stored)?, self.claimed_size, proof, is_wanted);
        stored.release();
        Ok(spooled?.map(|Spooled { bytes, damage }| {
            let extent = match bytes.heap_size() {
                0 => Extent::of(bytes.clone()),
                _ => Extent::already_open(
                    Again {
                        stream: self.clone(),
                        size: bytes.len(),
                    },
                    &bytes,
                ),
            };
            Opened {
                extent,
                bytes,
                damage: damage.map(|damage| damage.within("it cannot be unpacked in full")),
            }
        }))
    }
}

/// What a stream gave the first time.
#[derive(Debug)]
struct Again {
    stream: Stream,
    size: usize,
}

impl Origin for Again {
    fn produce(&self) -> Result<Blob, ReadError> {
        let stored = self.stream.stored.open()?;
        let mut bytes = blob::spare_buffer();
        bytes.clear();
        // Damage was reported then, and a decoder may meet it a little earlier now.
        self.stream
            .reader(&stored)?
            .take(self.size as u64)
            .read_to_end(&mut bytes)
            .ok();
        Ok(bytes.into())
    }
}

/// Checks the CRC, and gives back the mapped pages of its input as it goes.
struct CheckedReader<'a> {
    decoder: Box<dyn Read + 'a>,
    stored: &'a Blob,
    since_release: usize,
    crc: Option<(u32, flate2::Crc)>,
}

impl Read for CheckedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.since_release += length;
        if self.since_release > 8 << 20 {
            self.stored.release();
            self.since_release = 0;
        }
        if let Some((wanted, crc)) = &mut self.crc {
            crc.update(&buffer[..length]);
            if length == 0 && !buffer.is_empty() && crc.sum() != *wanted {
                return Err(io::Error::other("Invalid checksum"));
            }
        }
        Ok(length)
    }
}
