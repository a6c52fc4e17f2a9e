//! Files that hold files: static archives, wheels and zips, tar, gzip and zstd.

use std::collections::HashSet;
use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;
use std::path::Path;

use object::read::archive::ArchiveFile;
use rayon::prelude::*;
use zip::ZipArchive;

use super::blob::Blob;
use super::load::{Job, Place};
use super::source::{DiskFile, Extent};
use super::spool::spool;
use crate::format::reader::lossy;
use crate::format::sniff::{self, Content};

/// Opens every member. The error is what kept us from the rest of them.
pub(super) fn open(job: &Job, place: &Place, extent: &Extent, bytes: &Blob, content: Content) -> Result<(), String> {
    let mut members = Vec::new();
    let outcome = match content {
        Content::Zip => return zip(job, place, bytes).map_err(|error| format!("damaged zip file: {error}")),
        Content::Gzip | Content::Zstd => return compressed(job, place, bytes, content),
        Content::Tar => tar(bytes, &mut members).map_err(|error| format!("damaged tar file: {error}")),
        _ => static_archive(job, place, bytes, &mut members).map_err(|error| format!("damaged archive: {error}")),
    };
    members.into_iter().enumerate().par_bridge().for_each(|(index, (name, range)): (usize, Member)| {
        let is_cut = range.end > bytes.len();
        let damage = is_cut.then(|| "the archive ends inside this member".to_owned());
        job.open(place.member(index, &name), &extent.slice(range.clone()), damage);
        bytes.slice(range).release();
    });
    outcome
}

/// A member that is stored as it is.
type Member = (String, Range<usize>);

fn range(offset: u64, size: u64) -> Range<usize> {
    offset as usize..offset.saturating_add(size) as usize
}

fn static_archive(job: &Job, place: &Place, bytes: &[u8], members: &mut Vec<Member>) -> object::Result<()> {
    let mut named = HashSet::new();
    for (index, member) in ArchiveFile::parse(bytes)?.members().enumerate() {
        let member = member?;
        let name = lossy(&member.name()[..member.name().len().min(4096)]);
        if !member.is_thin() {
            members.push((name, range(member.file_range().0, member.file_range().1)));
        } else if named.insert(name.clone()) {
            // Members count as nested, so a thin archive among them has no folder and leads no further.
            let folder = place.folder().ok_or_else(|| "a thin archive is read only where it lies on disk".to_owned());
            match folder.and_then(|folder| DiskFile::regular(&folder.join(&name))) {
                Ok(file) => job.open_disk_file(file, place.member(index, &name)),
                Err(reason) => job.report_damage(place.member(index, &name), format!("thin archive member: {reason}")),
            }
        }
    }
    Ok(())
}

fn tar(bytes: &[u8], members: &mut Vec<Member>) -> io::Result<()> {
    let outcome = tar::Archive::new(Cursor::new(bytes)).entries_with_seek()?.try_for_each(|entry| {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            members.push((name, range(entry.raw_file_position(), entry.size())));
        }
        Ok(())
    });
    // A member that is cut has a row of its own, but a cut in its padding would hide the rest without a word.
    let is_cut =
        members.last().is_some_and(|(_, last)| last.end <= bytes.len() && last.end.next_multiple_of(512) > bytes.len());
    members.sort_by(|a, b| Path::new(&a.0).cmp(Path::new(&b.0)));
    if is_cut { Err(io::Error::other("it ends between two members")) } else { outcome }
}

fn zip(job: &Job, place: &Place, bytes: &Blob) -> zip::result::ZipResult<()> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..]))?;
    if archive.has_overlapping_files().unwrap_or(false) {
        return Err(io::Error::other("its members overlap").into());
    }
    let mut names: Vec<_> =
        archive.file_names_raw().map(lossy).enumerate().filter(|(_, name)| !name.ends_with('/')).collect();
    bytes.release();
    // In the order of the unpacked folder, so that both give the same IDs.
    names.sort_by(|a, b| Path::new(&a.1).cmp(Path::new(&b.1)));
    names.into_iter().enumerate().par_bridge().for_each(|(position, (index, name))| {
        let (mut archive, place) = (archive.clone(), place.member(position, &name));
        let outcome = archive.by_index(index).map_err(|error| error.to_string()).and_then(|member| {
            let (stored, size) = (member.compressed_size().min(bytes.len() as u64), member.size());
            let start = member.data_start().unwrap_or_default();
            unpack(job, &place, Releasing::new(member, bytes.slice(range(start, stored))), stored, Some(size))
        });
        outcome.unwrap_or_else(|problem| job.report_damage(place, problem));
    });
    Ok(())
}

fn compressed(job: &Job, place: &Place, bytes: &Blob, content: Content) -> Result<(), String> {
    fn decoder<'a>(stream: impl BufRead + 'a, content: Content) -> io::Result<Box<dyn Read + 'a>> {
        if content == Content::Gzip {
            return Ok(Box::new(flate2::bufread::MultiGzDecoder::new(stream)));
        }
        let mut decoder = zstd::Decoder::with_buffer(stream)?;
        decoder.window_log_max(31)?;
        Ok(Box::new(decoder))
    }
    let stream = Releasing::new(decoder(&bytes[..], content).map_err(|error| error.to_string())?, bytes.clone());
    unpack(job, &Place { depth: place.depth + 1, ..place.clone() }, stream, bytes.len() as u64, None)
}

/// Opens what a stream of `stored` bytes holds, unless its first bytes show that it is of no interest.
fn unpack(job: &Job, place: &Place, mut stream: impl Read, stored: u64, claimed: Option<u64>) -> Result<(), String> {
    let mut head = Vec::new();
    let damage = stream.by_ref().take(sniff::HEAD as u64).read_to_end(&mut head).err();
    if let Some(error) = damage {
        return Err(format!("it cannot be unpacked: {error}"));
    }
    if !place.is_named && !sniff::is_of_interest(&head) {
        job.loader.account(0, stored, claimed.unwrap_or(stored));
        return Ok(());
    }
    job.allowance.admit(claimed.unwrap_or(0))?;
    job.loader.announce("unpacking", &place.label);
    let spooled = spool(head.chain(stream), job, || !job.loader.is_cancelled());
    let size = spooled.bytes.len() as u64;
    job.loader.account(0, stored, size);
    let place = Place { disk_share: place.disk_share * stored as f64 / size.max(1) as f64, ..place.clone() };
    job.open(
        place,
        &Extent::held(spooled.bytes),
        spooled.damage.map(|cause| format!("it cannot be unpacked in full: {cause}")),
    );
    Ok(())
}

/// A decoder that gives back the mapped pages of its input as it goes.
struct Releasing<R> {
    decoder: R,
    input: Blob,
    since_release: usize,
}

impl<R> Releasing<R> {
    fn new(decoder: R, input: Blob) -> Self {
        Self { decoder, input, since_release: 0 }
    }
}

impl<R: Read> Read for Releasing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.since_release += length;
        if length == 0 || self.since_release > 8 << 20 {
            self.input.release();
            self.since_release = 0;
        }
        Ok(length)
    }
}
