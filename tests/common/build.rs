//! Writes containers field by field, as `docs/formats.md` lays them out.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use md5::{Digest, Md5};
use serde_json::json;

pub const SHT_PROGBITS: u32 = 1;
pub const SHT_NOBITS: u32 = 8;

/// Little-endian fields, appended in order.
#[derive(Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn align(mut self, to: usize) -> Self {
        self.0.resize(self.0.len().next_multiple_of(to), 0);
        self
    }

    pub fn end(&self) -> u64 {
        self.0.len() as u64
    }
}

pub fn start(magic: &[u8]) -> Fields {
    Fields(magic.to_vec())
}

pub fn patch(bytes: &mut [u8], at: usize, new: &[u8]) {
    bytes[at..at + new.len()].copy_from_slice(new);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    None,
    Zlib,
    Zstd,
    Lz4,
}

impl Method {
    /// As the `compression` field spells it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn pack(self, plain: &[u8]) -> Vec<u8> {
        match self {
            Self::None => plain.to_vec(),
            Self::Zstd => zstd::bulk::compress(plain, 1).unwrap(),
            Self::Lz4 => lz4_flex::block::compress(plain),
            Self::Zlib => {
                let mut encoder =
                    flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(plain).unwrap();
                encoder.finish().unwrap()
            }
        }
    }
}

pub fn hip_id(target: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{target}")
}

/// An offload bundle: the host's placeholder, then these entry IDs and payloads.
pub fn bundle(entries: &[(impl AsRef<str>, &[u8])], alignment: usize) -> Vec<u8> {
    let mut all = vec![("host-x86_64-unknown-linux-gnu-", &[][..])];
    all.extend(entries.iter().map(|(id, payload)| (id.as_ref(), *payload)));
    let table_len = 32 + all.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    let mut table = start(b"__CLANG_OFFLOAD_BUNDLE__").u64(all.len() as u64);
    let mut file = Fields(vec![0; table_len]);
    for (id, payload) in all {
        file = file.align(alignment);
        table = table
            .u64(file.end())
            .u64(payload.len() as u64)
            .u64(id.len() as u64)
            .bytes(id.as_bytes());
        file = file.bytes(payload);
    }
    patch(&mut file.0, 0, &table.0);
    file.0
}

/// Where a version 3 compressed bundle states its unpacked size.
pub const CCOB_V3_SIZE: usize = 16;

pub fn compressed_bundle(plain: &[u8], version: u16, method: Method) -> Vec<u8> {
    let stream = method.pack(plain);
    let header = start(b"CCOB")
        .u16(version)
        .u16((method == Method::Zstd).into());
    let header = match version {
        1 => header.u32(plain.len() as u32),
        2 => header.u32(24 + stream.len() as u32).u32(plain.len() as u32),
        _ => header.u64(32 + stream.len() as u64).u64(plain.len() as u64),
    };
    header.bytes(&Md5::digest(plain)[..8]).bytes(&stream).0
}

/// Where a fatbin states the unpacked size of its first entry.
pub const FATBIN_FIRST_SIZE: usize = 16 + 0x38;

/// A fatbin of cubins and PTX, each with its SM number.
pub fn fatbin(entries: &[(u32, &[u8], Method)]) -> Vec<u8> {
    let mut body = Fields::default();
    for &(sm, payload, method) in entries {
        let is_cubin = payload.starts_with(b"\x7fELF");
        let plain = if is_cubin {
            payload.to_vec()
        } else {
            [payload, b"\0"].concat()
        };
        let stream = method.pack(&plain);
        let (flag, packed, unpacked) = match method {
            Method::Lz4 => (0x2000, stream.len(), plain.len()),
            Method::Zstd => (0x8000, stream.len(), plain.len()),
            _ => (0, 0, 0),
        };
        let (kind, minor, major) = if is_cubin { (2, 8, 1) } else { (1, 0, 7) };
        body = body
            .u16(kind)
            .u16(0x0101)
            .u32(64)
            .u64(stream.len().next_multiple_of(8) as u64);
        body = body
            .u32(packed as u32)
            .u32(0)
            .u16(minor)
            .u16(major)
            .u32(sm)
            .u64(0);
        body = body
            .u64(0x11 | flag)
            .u64(0)
            .u64(unpacked as u64)
            .bytes(&stream)
            .align(8);
    }
    Fields::default()
        .u32(0xba55_ed50)
        .u16(1)
        .u16(16)
        .u64(body.end())
        .bytes(&body.0)
        .0
}

/// An x86-64 shared library that has only these sections: name, type and contents.
pub fn library(sections: &[(&str, u32, &[u8])]) -> Vec<u8> {
    let names: String = sections
        .iter()
        .map(|(name, ..)| format!("\0{name}"))
        .collect::<String>()
        + "\0.shstrtab\0";
    let mut file = Fields(vec![0; 64]);
    let mut headers = Fields(vec![0; 64]);
    let mut name_at = 1;
    for &(name, kind, contents) in sections.iter().chain([&(".shstrtab", 3, names.as_bytes())]) {
        let allocated = if kind == 3 { 0 } else { 2 };
        headers = headers
            .u32(name_at)
            .u32(kind)
            .u64(allocated)
            .u64(0)
            .u64(file.end())
            .u64(contents.len() as u64);
        headers = headers.u32(0).u32(0).u64(8).u64(0);
        name_at += name.len() as u32 + 1;
        if kind != SHT_NOBITS {
            file = file.bytes(contents).align(8);
        }
    }
    let count = sections.len() as u16 + 2;
    let header = start(b"\x7fELF\x02\x01\x01")
        .align(16)
        .u16(3)
        .u16(62)
        .u32(1)
        .u64(0)
        .u64(0)
        .u64(file.end());
    patch(
        &mut file.0,
        0,
        &header
            .u32(0)
            .u16(64)
            .u16(0)
            .u16(0)
            .u16(64)
            .u16(count)
            .u16(count - 1)
            .0,
    );
    file.bytes(&headers.0).0
}

/// A kpack archive of bundle keys (`<library>#<index>`), targets and code objects.
pub fn kpack(entries: &[(&str, &str, &[u8])], method: Method) -> Vec<u8> {
    let mut file = start(b"KPAK").u32(1).u64(0).align(64);
    let mut toc: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    let mut blobs = Vec::new();
    if method == Method::Zstd {
        file = file.u32(entries.len() as u32);
    }
    for (ordinal, &(key, target, code)) in entries.iter().enumerate() {
        let item = json!({"type": "hsaco", "ordinal": ordinal, "original_size": code.len()});
        toc.entry(key).or_default().insert(target, item);
        let stored = method.pack(code);
        if method == Method::Zstd {
            file = file.u32(stored.len() as u32);
        }
        blobs.push(json!({"offset": file.end(), "size": stored.len()}));
        file = file.bytes(&stored);
    }
    let contents = match method {
        Method::Zstd => {
            json!({"toc": toc, "compression_scheme": "zstd-per-kernel", "zstd_offset": 64})
        }
        _ => json!({"toc": toc, "compression_scheme": "none", "blobs": blobs}),
    };
    let contents_at = file.end();
    patch(&mut file.0, 8, &contents_at.to_le_bytes());
    file.bytes(&rmp_serde::to_vec(&contents).unwrap()).0
}

/// A library whose one bundle was moved to kpack archives.
pub fn split_library(name: &str, search_paths: &[&str]) -> Vec<u8> {
    let reference =
        rmp_serde::to_vec(&json!({"kernel_name": name, "kpack_search_paths": search_paths}))
            .unwrap();
    let wrapper = start(b"HIPK").u32(1).u64(0).u64(0);
    library(&[
        (".hip_fatbin", SHT_NOBITS, &[0; 4096]),
        (".hipFatBinSegment", SHT_PROGBITS, &wrapper.0),
        (".rocm_kpack_ref", SHT_PROGBITS, &reference),
    ])
}

pub fn zip(members: &[(&str, &[u8])], method: zip::CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive
            .start_file(
                *name,
                zip::write::SimpleFileOptions::default().compression_method(method),
            )
            .unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn wheel(members: &[(&str, &[u8])]) -> Vec<u8> {
    zip(members, zip::CompressionMethod::Deflated)
}

pub fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, contents) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, *contents).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// What `ar rcT` writes: the members' paths and sizes, without their contents.
pub fn thin_archive(members: &[(&str, usize)]) -> Vec<u8> {
    let header = |name: &str, size: usize| {
        format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644)
    };
    let mut names = String::new();
    let mut headers = String::new();
    for (path, size) in members {
        headers += &header(&format!("/{}", names.len()), *size);
        names += &format!("{path}/\n");
    }
    names += &"\n".repeat(names.len() % 2);
    format!("!<thin>\n{}{names}{headers}", header("//", names.len())).into_bytes()
}
