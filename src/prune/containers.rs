//! Fatbins and bundles with fewer entries. What stays is whole and in order.

use std::io::Write;
use std::ops::Range;

use md5::{Digest, Md5};
use rayon::prelude::*;

use super::Keep;
use super::plan::{Piece, Plan, length_of};
use crate::arch::Target;
use crate::blob::Blob;
use crate::format::compression::{self, Method};
use crate::format::container::{EntryList, Format};
use crate::format::model::Kind;
use crate::format::reader::{Error, Reader, Result, lossy, until_nul};
use crate::format::{bundle, fatbin, sniff};

const PAGE: usize = 4096;
const INDEX_ENTRY: u16 = 0x20;
/// The input was read within the user's limits before this.
const LARGEST_BUNDLE: u64 = 16 << 30;

pub(super) struct Pruned {
    /// In the original.
    pub place: Range<usize>,
    pub alignment: usize,
    pub pieces: Vec<Piece>,
}

/// Containers that lie back to back.
pub(super) struct Run {
    pub place: Range<usize>,
    /// Of its start, once it is loaded.
    address: usize,
    pub containers: Vec<Pruned>,
}

impl Run {
    pub fn is_changed(&self) -> bool {
        self.containers
            .iter()
            .any(|container| length_of(&container.pieces) < container.place.len())
    }

    /// The bytes that its containers lose.
    pub fn freed(&self) -> usize {
        self.containers
            .iter()
            .map(|container| container.place.len() - length_of(&container.pieces))
            .sum()
    }

    /// Where each container begins in the run once they are moved together, and where the last one ends.
    pub fn packed_offsets(&self) -> (Vec<usize>, usize) {
        let mut end = 0;
        let mut starts = Vec::new();
        for container in &self.containers {
            let start = (self.address + end).next_multiple_of(container.alignment) - self.address;
            starts.push(start);
            end = start + length_of(&container.pieces);
        }
        (starts, end)
    }

    pub fn packed(self) -> Vec<Piece> {
        let (starts, _) = self.packed_offsets();
        self.placed(&starts)
    }

    /// Each where it was. It is as long as the original.
    pub fn in_place(self) -> Vec<Piece> {
        let starts: Vec<usize> = self
            .containers
            .iter()
            .map(|container| container.place.start - self.place.start)
            .collect();
        let length = self.place.len();
        let mut pieces = self.placed(&starts);
        pieces.push(Piece::Zeros(length - length_of(&pieces)));
        pieces
    }

    fn placed(self, starts: &[usize]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut end = 0;
        for (container, &start) in self.containers.into_iter().zip(starts) {
            pieces.push(Piece::Zeros(start - end));
            end = start + length_of(&container.pieces);
            pieces.extend(container.pieces);
        }
        pieces
    }
}

fn not_understood(what: &str) -> Error {
    Error::Unsupported(format!("not all of it is understood: {what}"))
}

fn sound(listing: EntryList) -> Result<EntryList> {
    if listing.is_sound() {
        return Ok(listing);
    }
    match listing
        .entries
        .iter()
        .find_map(|entry| entry.fault.as_ref())
    {
        Some(fault) => Err(Error::Other(format!("it is damaged: {}", fault.reason))),
        None => Ok(listing),
    }
}

/// The largest power of two, up to `most`, that an offset is a multiple of.
fn alignment_of(offset: usize, most: usize) -> usize {
    1 << (offset | most).trailing_zeros()
}

/// `place` holds containers and zeros alone, and is loaded at `address`.
pub(super) fn prune_run(
    bytes: &Blob,
    place: Range<usize>,
    address: usize,
    keep: Keep,
) -> Result<Run> {
    let mut found = Vec::new();
    let mut at = place.start;
    while let Some(zeros) = bytes.slice(at..place.end).zeros_before_data() {
        at += zeros;
        let rest = &bytes[at..place.end];
        let format = sniff::container(rest)
            .ok_or_else(|| not_understood(&format!("no fatbin or bundle begins at {at:#x}")))?;
        let length = match format {
            Format::Fatbin => sound(fatbin::list(rest))?
                .len
                .max(fatbin_header_length(rest)?),
            Format::Bundle => sound(bundle::list(rest))?.len,
            Format::CompressedBundle => {
                let header = bundle::Compressed::parse(rest)?;
                header.damage.map_or(Ok(header.stream.end), Err)?
            }
            _ => return Err(not_understood(&format!("it has an {}", format.name()))),
        };
        bytes.slice(at..at + length).release();
        found.push((format, at..at + length));
        at += length;
    }
    let containers = found.into_par_iter().map(|(format, own)| {
        let data = bytes.slice(own.clone());
        let (pieces, alignment) = match format {
            Format::Fatbin => (prune_fatbin(&data, own.start, keep)?, 8),
            Format::Bundle => (prune_bundle(&data, own.start, keep)?, PAGE),
            _ => (prune_compressed(&data, keep)?, PAGE),
        };
        data.release();
        let pieces = pieces
            .filter(|pieces| length_of(pieces) < own.len())
            .unwrap_or(vec![Piece::Original(own.clone())]);
        Ok(Pruned {
            alignment: alignment_of(address + own.start - place.start, alignment),
            place: own,
            pieces,
        })
    });
    Ok(Run {
        containers: containers.collect::<Result<_>>()?,
        place,
        address,
    })
}

fn fatbin_header_length(data: &[u8]) -> Result<usize> {
    Ok(Reader::new(data).at(6).u16("fatbin header size")?.into())
}

/// Each of these gives `None` where all stays. `origin` is where `data` lies in its file.
fn prune_fatbin(data: &[u8], origin: usize, keep: Keep) -> Result<Option<Vec<Piece>>> {
    let header_length = fatbin_header_length(data)?;
    let mut kept = Vec::new();
    let mut start = header_length;
    // The members of a group share one entry, which stays whole.
    for members in sound(fatbin::list(data))?
        .entries
        .chunk_by(|a, b| a.stored == b.stored)
    {
        let mut header = Reader::new(data).at(start as u64);
        if header.u16("fatbin entry kind")? == INDEX_ENTRY {
            return Ok(None);
        }
        let payload = &members[0].stored;
        if start
            + header
                .at(start as u64 + 4)
                .u32("fatbin entry header size")? as usize
            != payload.start
        {
            return Err(not_understood("a fatbin has an entry without members"));
        }
        if members
            .iter()
            .any(|entry| keep.keeps(entry.kind.unwrap_or(Kind::Unknown), entry.target.as_ref()))
        {
            kept.push(Piece::Original(origin + start..origin + payload.end));
        }
        start = payload.end;
    }
    if start != data.len() {
        return Err(not_understood("a fatbin has an entry without members"));
    }
    let mut header = data[..header_length].to_vec();
    header[8..16].copy_from_slice(&(length_of(&kept) as u64).to_le_bytes());
    kept.insert(0, Piece::New(header));
    Ok(Some(kept))
}

fn prune_bundle(data: &[u8], origin: usize, keep: Keep) -> Result<Option<Vec<Piece>>> {
    let mut table = Reader::new(data).at(bundle::MAGIC.len() as u64);
    let count = table.u64("bundle entry count")?;
    let mut kept = Vec::new();
    let mut alignment = PAGE;
    for _ in 0..count {
        let offset = table.u64("bundle entry offset")?;
        let size = table.u64("bundle entry size")?;
        let id_length = table.u64("bundle entry ID length")?;
        let id = table.take(id_length, "bundle entry ID")?;
        let payload = if size == 0 {
            0..0
        } else {
            table.at(offset).span(size, "bundle entry payload")?
        };
        alignment = alignment_of(payload.start, alignment);
        let target = bundle::entry(&lossy(until_nul(id)), 0..0).and_then(|entry| entry.target);
        if keep.keeps(kind_of(target.as_ref()), target.as_ref()) {
            kept.push((id, payload));
        }
    }
    if kept.len() as u64 == count {
        return Ok(None);
    }
    let mut header = [bundle::MAGIC, &(kept.len() as u64).to_le_bytes()].concat();
    let mut end = header.len()
        + kept
            .iter()
            .map(|(id, _)| 3 * size_of::<u64>() + id.len())
            .sum::<usize>();
    let mut pieces = Vec::new();
    for (id, payload) in kept {
        let start = if payload.is_empty() {
            end
        } else {
            end.next_multiple_of(alignment)
        };
        header.extend(
            [start, payload.len(), id.len()]
                .iter()
                .flat_map(|&number| (number as u64).to_le_bytes()),
        );
        header.extend(id);
        pieces.extend([
            Piece::Zeros(start - end),
            Piece::Original(origin + payload.start..origin + payload.end),
        ]);
        end = start + payload.len();
    }
    pieces.insert(0, Piece::New(header));
    Ok(Some(pieces))
}

/// The HIP runtime goes by an entry's ID alone.
fn kind_of(target: Option<&Target>) -> Kind {
    match target {
        Some(target) if target.processor_name() == crate::arch::amd::SPIRV => Kind::Spirv,
        Some(target) if target.gfx().is_some() => Kind::Amdgpu,
        _ => Kind::Unknown,
    }
}

/// With the same version and method.
fn prune_compressed(data: &[u8], keep: Keep) -> Result<Option<Vec<Piece>>> {
    let header = bundle::Compressed::parse(data)?;
    let mut plain = Vec::new();
    compression::unpack(
        header.packing,
        &data[header.stream.clone()],
        LARGEST_BUNDLE,
        &mut plain,
    )?;
    header.verify(&plain)?;
    sound(bundle::list(&plain))?;
    let Some(pieces) = prune_bundle(&plain, 0, keep)? else {
        return Ok(None);
    };
    let mut pruned = Vec::new();
    let stream = Plan {
        pieces,
        ..Plan::default()
    }
    .write(&plain.into(), &mut pruned)
    .and_then(|()| compress(&pruned, header.packing.method));
    let stream = stream.map_err(Error::about("a bundle cannot be compressed again"))?;
    let total = header.stream.start + stream.len();
    let mut bytes = data[..8].to_vec();
    match Reader::new(data).at(4).u16("compressed bundle version")? {
        1 => bytes.extend((pruned.len() as u32).to_le_bytes()),
        2 => bytes.extend(
            [total, pruned.len()]
                .iter()
                .flat_map(|&size| (size as u32).to_le_bytes()),
        ),
        _ => bytes.extend(
            [total, pruned.len()]
                .iter()
                .flat_map(|&size| (size as u64).to_le_bytes()),
        ),
    }
    bytes.extend(&Md5::digest(&pruned)[..8]);
    bytes.extend(stream);
    Ok(Some(vec![Piece::New(bytes)]))
}

/// As Clang does: the default level, and a window that spans all entries.
fn compress(plain: &[u8], method: Method) -> std::io::Result<Vec<u8>> {
    /// Beyond this, a decoder must be told to allow it.
    const LARGEST_WINDOW: u32 = 27;
    if method == Method::Zlib {
        let mut encoder =
            flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(plain)?;
        return encoder.finish();
    }
    let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.long_distance_matching(true)?;
    encoder.window_log((plain.len().max(1).ilog2() + 1).clamp(10, LARGEST_WINDOW))?;
    encoder.compress(plain)
}
