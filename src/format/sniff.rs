//! Tells formats apart by their first bytes, never by a file's name.

use super::container::Format;
use super::model::Kind;
use super::reader::Reader;
use super::{aotriton, caches};
use super::{bundle, elf, fatbin, intel_fat, kpack, llvm, metallib, offload, ptx, text_container};
use crate::text::decode;

/// How much of a file is looked at before it is skipped as being of no interest.
pub(crate) const HEAD: usize = 8 * 1024;
/// How far comments are followed to see whether PTX comes after them.
const LONGEST_BANNER: usize = 16 << 20;
pub(crate) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Code(Kind),
    Container(Format),
    /// An ELF, PE, COFF or Mach-O file for a CPU.
    Host,
    Archive(Archive),
    Compressed(Codec),
    /// MIOpen's.
    Database,
    /// No format of its own, but worth a scan.
    Data,
    /// It may hold GPU code, but we do not look inside. The text says what it is.
    Skipped(&'static str),
    Unknown,
}

/// A file that holds files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archive {
    /// A static library, or a Debian package.
    Ar,
    Zip,
    Tar,
    Cpio,
    Rpm,
    /// Apple's, with a slice for each CPU or GPU.
    Universal,
}

/// How a whole file or a zip's member is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Deflate,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

/// The binary containers that may follow one another in a section.
pub(crate) fn container(bytes: &[u8]) -> Option<Format> {
    const MAGICS: [(&[u8], Format); 4] = [
        (bundle::MAGIC, Format::Bundle),
        (bundle::COMPRESSED_MAGIC, Format::CompressedBundle),
        (fatbin::MAGIC, Format::Fatbin),
        (offload::MAGIC, Format::OffloadBinary),
    ];
    for (magic, format) in MAGICS {
        if bytes.starts_with(magic) {
            return Some(format);
        }
    }
    intel_fat::is_one(bytes).then_some(Format::FatBinary)
}

pub(crate) fn content(bytes: &[u8]) -> Content {
    if let Some(format) = container(bytes) {
        return Content::Container(format);
    }
    match bytes {
        [0x7f, b'E', b'L', b'F', ..] if elf::is_early_amd_code(bytes) => {
            Content::Code(Kind::Amdgpu)
        }
        [0x7f, b'E', b'L', b'F', ..] => elf::gpu_kind(bytes).map_or(Content::Host, Content::Code),
        [0x7f, b'T', b'i', b'l', b'e', b'I', b'R', 0, ..] => Content::Code(Kind::TileIr),
        [0xed, 0x43, 0x4e, 0x7f, ..] if bytes.get(14..16) == Some(&[2, 0]) => {
            Content::Code(Kind::OptixIr)
        }
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            Content::Code(Kind::LlvmBitcode)
        }
        [0x03, 0x02, 0x23, 0x07, ..] => Content::Code(Kind::Spirv),
        [0xed, 0x43, 0x4e, 0x7f, ..] => Content::Code(Kind::LtoIr),
        [b'M', b'T', b'L', b'B', ..] if metallib::stated_len(bytes).is_some() => {
            Content::Code(Kind::Metallib)
        }
        [0xcf, 0xfa, 0xed, 0xfe, 0x13..=0x15, 0, 0, 1, ..] => {
            Content::Skipped("Metal's machine code is not read")
        }
        [0xcf, 0xfa, 0xed, 0xfe, ..] => Content::Host,
        // A Java class has the same magic, and a version from 45 on in place of the count.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 1..45, ..] => Content::Archive(Archive::Universal),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Content::Archive(Archive::Zip),
        [0xed, 0xab, 0xee, 0xdb, ..] => Content::Archive(Archive::Rpm),
        [0x1f, 0x8b, 8, ..] => Content::Compressed(Codec::Gzip),
        // pzstd begins with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Content::Compressed(Codec::Zstd)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Content::Compressed(Codec::Xz),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] => Content::Compressed(Codec::Bzip2),
        _ => other_content(bytes),
    }
}

/// The formats that take more to tell than a pattern of first bytes, and those that we skip.
fn other_content(bytes: &[u8]) -> Content {
    if bytes.starts_with(kpack::MAGIC) {
        Content::Container(Format::Kpack)
    } else if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") {
        Content::Archive(Archive::Ar)
    } else if bytes.get(257..262) == Some(b"ustar") {
        Content::Archive(Archive::Tar)
    } else if is_cpio(bytes) {
        Content::Archive(Archive::Cpio)
    } else if is_windows_code(bytes) {
        Content::Host
    } else if aotriton::is_one(bytes) {
        Content::Container(Format::AotritonArchive)
    } else if caches::is_miopens(bytes) {
        Content::Database
    } else if caches::is_one(bytes) {
        Content::Data
    } else if matches!(bytes, [b'K', b'P', b'A', b'K', _, 0, 0, 0, ..]) {
        Content::Skipped("this version of kpack archives is not read")
    } else if let Some((_, what)) = SKIPPED.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Content::Skipped(what)
    } else {
        text(bytes)
    }
}

pub(crate) const LFS_POINTER: &str =
    "it is a Git LFS pointer, not the file itself: run `git lfs pull`";

const SKIPPED: [(&[u8], &str); 9] = [
    (b"version https://git-lfs.github.com/spec/", LFS_POINTER),
    (
        b"7z\xbc\xaf\x27\x1c",
        "7-Zip archives are not read: unpack it first",
    ),
    (
        b"Rar!\x1a\x07",
        "RAR archives are not read: unpack it first",
    ),
    (
        b"MSCF\0\0\0\0",
        "cabinet archives are not read: unpack it first",
    ),
    (
        b"hsqs",
        "SquashFS images are not read: mount or unpack it first",
    ),
    (
        b"#!/usr/bin/env run-singularity",
        "Apptainer images are not read: build a sandbox folder from it first",
    ),
    (
        b"\x04\x22\x4d\x18",
        "LZ4 files are not read: unpack it first",
    ),
    (b"LZIP\x01", "lzip files are not read: unpack it first"),
    (
        b"\x5d\0\0\x80\0",
        "LZMA files are not read: unpack it first",
    ),
];

fn is_cpio(bytes: &[u8]) -> bool {
    (bytes.starts_with(b"070701") || bytes.starts_with(b"070702"))
        && bytes
            .get(..110)
            .is_some_and(|header| header.iter().all(u8::is_ascii_hexdigit))
}

/// The DOS header says where it lies.
fn has_pe_signature(bytes: &[u8]) -> bool {
    let Ok(offset) = Reader::new(bytes).at(0x3c).u32("") else {
        return false;
    };
    let header = bytes.get(offset as usize..).unwrap_or_default();
    header.starts_with(b"PE\0\0")
}

/// COFF objects have no magic number, so more than the machine field has to fit.
fn is_windows_code(bytes: &[u8]) -> bool {
    match bytes {
        [b'M', b'Z', ..] => has_pe_signature(bytes),
        [0x64, 0x86 | 0xaa, ..] | [0x4c, 0x01, ..] => {
            let names_a_section = matches!(bytes.get(20), Some(b'.' | b'/' | b'_'));
            bytes.get(16..18) == Some(&[0, 0]) && names_a_section
        }
        [0, 0, 0xff, 0xff, 2, 0, ..] => true,
        _ => false,
    }
}

pub(super) fn text(bytes: &[u8]) -> Content {
    let head = decode(bytes[..bytes.len().min(HEAD)].to_vec());
    if let Some(format) = text_container::format_of(&head) {
        return Content::Container(format);
    }
    let is_ptx = match ptx::begins_module(&head) {
        None if bytes.len() > HEAD => {
            ptx::begins_module(&decode(bytes[..bytes.len().min(LONGEST_BANNER)].to_vec()))
        }
        verdict => verdict,
    };
    if is_ptx == Some(true) {
        Content::Code(Kind::Ptx)
    } else if llvm::begins_module(&head) {
        Content::Code(Kind::LlvmIr)
    } else {
        Content::Unknown
    }
}

/// Whether a file that begins with `head` could hold GPU code.
pub(crate) fn is_of_interest(head: &[u8]) -> bool {
    content(head) != Content::Unknown
        || (head.len() >= HEAD && ptx::begins_module(&decode(head.to_vec())).is_none())
}

pub(crate) fn kind(bytes: &[u8]) -> Kind {
    match content(bytes) {
        Content::Code(kind) => kind,
        _ => Kind::Unknown,
    }
}
