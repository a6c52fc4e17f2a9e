//! Tar files, with GNU's and pax's sparse members.

use std::io::{self, Cursor};
use std::ops::Range;

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader};

use super::{name, range};
use crate::load::stream::{Coding, Opened, Stream};
use crate::load::tree::{self, Body, Member, Other, Tree};

const BLOCK: usize = 512;

type TarEntry<'a, 'b> = tar::Entry<'a, Cursor<&'b [u8]>>;

pub(super) fn list(file: &Opened, tree: &mut Tree) -> io::Result<()> {
    let mut end = 0;
    let outcome = tar::Archive::new(Cursor::new(&*file.bytes))
        .entries_with_seek()?
        .try_for_each(|entry| {
            let mut entry = entry?;
            let path = name(&entry.path_bytes())
                .trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned();
            let target = entry
                .link_name_bytes()
                .map(|target| name(&target))
                .unwrap_or_default();
            let place = range(entry.raw_file_position(), entry.size());
            file.bytes.slice(0..0).release();
            let other = match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => {
                    end = place.end;
                    let sparse = pax_sparse(&mut entry, &path, file)?;
                    tree.members
                        .push(sparse.unwrap_or_else(|| Member::stored(path, file, place)));
                    return Ok(());
                }
                EntryType::GNUSparse => {
                    return gnu_sparse(&entry, path, file).map(|member| tree.members.push(member));
                }
                EntryType::Link => Other::HardLink(tree::joined("", &target)),
                EntryType::Symlink => {
                    Other::SymbolicLink(tree::joined(tree::parent(&path), &target))
                }
                EntryType::Directory => Other::Folder,
                _ => return Ok(()),
            };
            tree.others.insert(path, other);
            Ok(())
        });
    // A member that is cut has a row of its own, but a cut in its padding would hide the rest without a word.
    if end <= file.bytes.len() && end.next_multiple_of(BLOCK) > file.bytes.len() {
        return Err(io::Error::other("it ends between two members"));
    }
    outcome
}

/// `numbers` are the offset and length of each region that is stored.
fn sparse(path: String, file: &Opened, data: Range<usize>, numbers: &[u64], size: u64) -> Member {
    let regions = numbers
        .chunks_exact(2)
        .map(|pair| pair[0].min(size)..pair[0].saturating_add(pair[1]).min(size));
    let coding = Coding::Sparse(regions.chain(std::iter::once(size..size)).collect());
    Member::new(
        path,
        Body::Encoded(Stream {
            stored: file.extent.slice(data),
            coding,
            claimed_size: Some(size),
            crc: None,
        }),
    )
}

fn gnu_sparse(entry: &TarEntry, path: String, file: &Opened) -> io::Result<Member> {
    let header = entry.header().as_gnu().ok_or(io::ErrorKind::InvalidData)?;
    let mut numbers = Vec::new();
    add_regions(&header.sparse, &mut numbers)?;
    let mut at = entry.raw_header_position() as usize + BLOCK;
    let mut is_extended = header.is_extended();
    while is_extended {
        let mut extension = GnuExtSparseHeader::new();
        extension.as_mut_bytes().copy_from_slice(
            file.bytes
                .get(at..at + BLOCK)
                .ok_or(io::ErrorKind::UnexpectedEof)?,
        );
        add_regions(extension.sparse(), &mut numbers)?;
        is_extended = extension.is_extended();
        at += BLOCK;
    }
    Ok(sparse(
        path,
        file,
        range(at as u64, entry.header().entry_size()?),
        &numbers,
        header.real_size()?,
    ))
}

/// Forms 0.0 and 0.1 have the map among the extensions, and 1.0 before the data.
fn pax_sparse(entry: &mut TarEntry, path: &str, file: &Opened) -> io::Result<Option<Member>> {
    let mut data = range(entry.raw_file_position(), entry.size());
    let mut real_path = path.to_owned();
    let mut size = None;
    let mut numbers = Vec::new();
    let mut is_map_in_data = false;
    for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
        let value = extension.value_bytes();
        match extension
            .key_bytes()
            .strip_prefix(b"GNU.sparse.")
            .unwrap_or_default()
        {
            b"name" => real_path = name(value).trim_start_matches("./").to_owned(),
            b"size" | b"realsize" => size = Some(map_number(Some(value), path)?),
            b"major" => is_map_in_data = value == b"1",
            b"map" | b"offset" | b"numbytes" => {
                for digits in value.split(|&byte| byte == b',') {
                    numbers.push(map_number(Some(digits), path)?);
                }
            }
            _ => {}
        }
    }
    let Some(size) = size else { return Ok(None) };
    if is_map_in_data {
        let stored = file.bytes.slice(data.clone());
        let mut length = 0;
        let mut lines = stored
            .split(|&byte| byte == b'\n')
            .inspect(|line| length += line.len() + 1);
        let regions = map_number(lines.next(), path)?;
        numbers.clear();
        for _ in 0..regions.saturating_mul(2) {
            numbers.push(map_number(lines.next(), path)?);
        }
        data.start = data.end.min(data.start + length.next_multiple_of(BLOCK));
    }
    Ok(Some(sparse(real_path, file, data, &numbers, size)))
}

fn add_regions(regions: &[GnuSparseHeader], numbers: &mut Vec<u64>) -> io::Result<()> {
    for region in regions.iter().filter(|region| !region.is_empty()) {
        numbers.extend([region.offset()?, region.length()?]);
    }
    Ok(())
}

fn map_number(digits: Option<&[u8]>, path: &str) -> io::Result<u64> {
    let number = digits.and_then(|digits| name(digits).parse().ok());
    number
        .ok_or_else(|| io::Error::other(format!("the map of the sparse member {path} is damaged")))
}
