//! From an archive to the list of its members.

mod rpm;
mod tar;

use std::collections::HashSet;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use object::macho::{FatArch32, FatArch64};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};
use object::{Architecture, FileKind};
use zip::{CompressionMethod, ZipArchive};

use super::stream::{Coding, Opened, Stream, Unpacker};
use super::tree::{Body, Member, Tree};
use crate::blob::Blob;
use crate::format::reader::lossy;
use crate::format::sniff::{Archive, Codec};
use crate::inventory::{DiskFile, Extent, ReadError};
pub(super) use rpm::STRIPPED_CPIO;

const LONGEST_NAME: usize = 4096;

/// `folder` is where the archive lies, if it is a file on disk.
pub(super) fn members(
    archive: Archive,
    file: &Opened,
    folder: Option<&Path>,
    unpacker: Unpacker,
) -> Tree {
    let mut tree = Tree::default();
    let (outcome, what) = match archive {
        Archive::Ar => (
            ar(file, folder, &mut tree).map_err(ReadError::damaged),
            "damaged archive",
        ),
        Archive::Zip => (zip(file, &mut tree), "damaged zip file"),
        Archive::Tar => (
            tar::list(file, &mut tree).map_err(ReadError::damaged),
            "damaged tar file",
        ),
        Archive::Cpio => (
            rpm::list_cpio(file, &[], &mut tree).map_err(ReadError::from),
            "damaged cpio archive",
        ),
        Archive::Universal => (
            universal(file, &mut tree).map_err(ReadError::damaged),
            "damaged universal file",
        ),
        Archive::Rpm => (rpm::list(file, unpacker, &mut tree), "damaged RPM package"),
    };
    tree.damage = outcome.err().map(|error| error.within(what));
    if archive != Archive::Ar {
        tree.sort();
    }
    file.bytes.release();
    tree
}

fn range(offset: u64, size: u64) -> Range<usize> {
    offset as usize..offset.saturating_add(size) as usize
}

fn name(stored: &[u8]) -> String {
    lossy(&stored[..stored.len().min(LONGEST_NAME)])
}

fn ar(file: &Opened, folder: Option<&Path>, tree: &mut Tree) -> object::Result<()> {
    let mut named = HashSet::new();
    for member in ArchiveFile::parse(&*file.bytes)?.members() {
        let member = member?;
        let name = name(member.name());
        let (offset, size) = member.file_range();
        if !member.is_thin() {
            tree.members
                .push(Member::stored(name, file, range(offset, size)));
        } else if named.insert(name.clone()) {
            // Members count as nested, so a thin archive among them has no folder and leads no further.
            let folder = folder.ok_or_else(|| {
                ReadError::damaged("a thin archive is read only where it lies on disk")
            });
            let body = match folder.and_then(|folder| DiskFile::regular(&folder.join(&name))) {
                Ok(file) => Body::Disk(file),
                Err(reason) => Body::Unreadable(ReadError::damaged(format_args!(
                    "thin archive member: {reason}"
                ))),
            };
            tree.members.push(Member::new(name, body));
        }
    }
    Ok(())
}

/// Each slice is named for its CPU.
fn universal(file: &Opened, tree: &mut Tree) -> object::Result<()> {
    if FileKind::parse(&*file.bytes)? == FileKind::MachOFat64 {
        add_slices::<FatArch64>(file, tree)
    } else {
        add_slices::<FatArch32>(file, tree)
    }
}

fn add_slices<Slice: FatArch>(file: &Opened, tree: &mut Tree) -> object::Result<()> {
    const CPU_TYPE_AIR64: u32 = 0x0100_0017;
    const HEADER_BYTES: u64 = 8;

    let slices = MachOFatFile::<Slice>::parse(&*file.bytes)?;
    for (index, slice) in slices.arches().iter().enumerate() {
        let cpu = match slice.architecture() {
            Architecture::X86_64 => "x86_64",
            Architecture::Aarch64 => "arm64",
            _ if slice.cputype().0 == CPU_TYPE_AIR64 => "air64",
            _ => "slice",
        };
        let name = if tree.members.iter().any(|other| other.name == cpu) {
            format!("{cpu}-{index}")
        } else {
            cpu.to_owned()
        };
        let (offset, size) = slice.file_range();
        // A slice that began at the header would be this file again.
        let place = range(offset.max(HEADER_BYTES), size);
        tree.members.push(Member::stored(name, file, place));
    }
    Ok(())
}

fn zip(file: &Opened, tree: &mut Tree) -> Result<(), ReadError> {
    let mut archive =
        ZipArchive::new(Releasing(Cursor::new(file.bytes.clone()))).map_err(ReadError::damaged)?;
    if archive.has_overlapping_files().unwrap_or(false) {
        return Err(ReadError::damaged("its members overlap"));
    }
    let names: Vec<_> = archive.file_names_raw().map(name).collect();
    let zip = Arc::new((file.extent.clone(), archive));
    let files = names
        .into_iter()
        .enumerate()
        .filter(|(_, name)| !name.ends_with('/'));
    tree.members
        .extend(files.map(|(index, name)| Member::new(name, Body::Zipped(zip.clone(), index))));
    Ok(())
}

pub(super) type Zip = ZipArchive<Releasing>;

/// Gives back the pages that it reads. A zip's headers lie all over it.
#[derive(Clone)]
pub(super) struct Releasing(Cursor<Blob>);

impl std::io::Read for Releasing {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl std::io::Seek for Releasing {
    fn seek(&mut self, to: std::io::SeekFrom) -> std::io::Result<u64> {
        if matches!(to, std::io::SeekFrom::Start(_)) {
            self.0.get_ref().slice(0..0).release();
        }
        self.0.seek(to)
    }
}

pub(super) fn zip_member(
    extent: &Extent,
    mut archive: Zip,
    index: usize,
) -> Result<Stream, ReadError> {
    let member = archive.by_index_raw(index).map_err(ReadError::damaged)?;
    let coding = match member.compression() {
        _ if member.encrypted() => {
            return Err(ReadError::Unsupported("it is encrypted".to_owned()));
        }
        CompressionMethod::STORE => Coding::Plain,
        CompressionMethod::DEFLATE => Coding::Compressed(Codec::Deflate),
        CompressionMethod::BZIP2 => Coding::Compressed(Codec::Bzip2),
        CompressionMethod::ZSTD => Coding::Compressed(Codec::Zstd),
        CompressionMethod::XZ => Coding::Compressed(Codec::Xz),
        method => {
            return Err(ReadError::Unsupported(format!(
                "zip's compression method {method} is not read: unpack it first"
            )));
        }
    };
    let stored = extent.slice(range(
        member.data_start().unwrap_or_default(),
        member.compressed_size(),
    ));
    Ok(Stream {
        stored,
        coding,
        claimed_size: Some(member.size()),
        crc: Some(member.crc32()),
    })
}
