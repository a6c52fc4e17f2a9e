//! Writes Metal libraries, and the Mach-O and universal files that hold them.

use sha2::{Digest, Sha256};

use super::build::{Fields, start};

/// The bitcode of `fixtures/src/scale.ll`.
pub const AIR: &[u8] = include_bytes!("../../fixtures/scale.air");
pub const KERNEL: u8 = 2;
pub const CPU_ARM64: u32 = 0x0100_000c;
pub const CPU_METALLIB: u32 = 0x0100_0017;

/// A library for this version of macOS, with a function of each name and type. Without `has_hashes` it has no `HASH`.
pub fn library(macos: u16, functions: &[(&str, u8, &[u8])], has_hashes: bool) -> Vec<u8> {
    let mut list = Fields::default().u32(functions.len() as u32);
    let mut bitcode = Vec::new();
    for &(name, kind, module) in functions {
        let tag = |tag: &[u8], data: &[u8]| start(tag).u16(data.len() as u16).bytes(data).0;
        let tags = [
            tag(b"NAME", format!("{name}\0").as_bytes()),
            tag(b"TYPE", &[kind]),
            tag(
                if has_hashes { b"HASH" } else { b"NEXT" },
                &Sha256::digest(module),
            ),
            tag(b"MDSZ", &(module.len() as u64).to_le_bytes()),
            tag(
                b"OFFT",
                &Fields::default().u64(0).u64(0).u64(bitcode.len() as u64).0,
            ),
            tag(b"VERS", &Fields::default().u16(2).u16(7).u16(3).u16(2).0),
            b"ENDT".to_vec(),
        ]
        .concat();
        list = list.u32(4 + tags.len() as u32).bytes(&tags);
        bitcode.extend(module);
    }
    let after_list = 88 + list.end();
    let size = bitcode.len() as u64;
    let header = start(b"MTLB")
        .u16(0x8001)
        .u16(2)
        .u16(8)
        .bytes(&[0, 0x81])
        .u16(macos)
        .u16(0)
        .u64(after_list + size);
    let parts = header
        .u64(88)
        .u64(list.end() - 4)
        .u64(after_list)
        .u64(0)
        .u64(after_list)
        .u64(0);
    parts
        .u64(after_list)
        .u64(size)
        .bytes(&list.0)
        .bytes(&bitcode)
        .0
}

/// An arm64 library with these sections in `__TEXT`, back to back.
pub fn mach_o(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let name = |name: &str| start(name.as_bytes()).bytes(&[0; 16]).0[..16].to_vec();
    let commands = 72 + 80 * sections.len() as u32;
    let mut headers = Fields::default();
    let mut at = 32 + commands;
    for (own, contents) in sections {
        headers = headers
            .bytes(&name(own))
            .bytes(&name("__TEXT"))
            .u64(at.into())
            .u64(contents.len() as u64);
        headers = headers.u32(at).bytes(&[0; 28]);
        at += contents.len() as u32;
    }
    let file = Fields::default()
        .u32(0xfeed_facf)
        .u32(CPU_ARM64)
        .u32(0)
        .u32(6)
        .u32(1)
        .u32(commands)
        .u64(0);
    let file = file
        .u32(0x19)
        .u32(commands)
        .bytes(&name("__TEXT"))
        .u64(0)
        .u64(at.into())
        .u64(0)
        .u64(at.into());
    let file = file
        .u32(5)
        .u32(5)
        .u32(sections.len() as u32)
        .u32(0)
        .bytes(&headers.0);
    sections
        .iter()
        .fold(file, |file, (_, contents)| file.bytes(contents))
        .0
}

/// A slice for each CPU type.
pub fn universal(slices: &[(u32, &[u8])]) -> Vec<u8> {
    let mut table = vec![0xcafe_babe, slices.len() as u32];
    let mut body = Fields(vec![0; 256]);
    for &(cpu, contents) in slices {
        table.extend([cpu, 0, body.end() as u32, contents.len() as u32, 4]);
        body = body.bytes(contents).align(16);
    }
    super::build::patch(
        &mut body.0,
        0,
        &table
            .into_iter()
            .flat_map(u32::to_be_bytes)
            .collect::<Vec<_>>(),
    );
    body.0
}
