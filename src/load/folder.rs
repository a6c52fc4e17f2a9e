//! From named paths to files, in a stable order and with each file once however many links lead to it.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Input;
use super::session::Session;
use super::tree::{Body, Member};
use crate::inventory::{DiskFile, ReadError};

pub(super) enum Listed {
    /// A pipe, standard input, or bytes in memory.
    Stream,
    File(DiskFile),
    Folder(Vec<Member>),
    /// Unreadable, or already listed under another name.
    Nothing,
}

#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(unix)]
fn identity(_: &Path, metadata: &Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
fn identity(path: &Path, _: &Metadata) -> Identity {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A device could be read for ever.
pub(super) fn is_device(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type())
        || std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type());
    #[cfg(not(unix))]
    return metadata.is_file();
}

pub(super) fn list(inputs: &[Input], session: &Session) -> Vec<Listed> {
    let mut seen = HashSet::new();
    let mut list_one = |path: &Path| match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => Ok(Listed::Folder(walk(path, &mut seen, session))),
        Ok(metadata) if metadata.is_file() && seen.insert(identity(path, &metadata)) => {
            Ok(Listed::File(DiskFile::new(path, &metadata)))
        }
        Ok(metadata) if metadata.is_file() => Ok(Listed::Nothing),
        Ok(metadata) if is_device(&metadata) => Err(ReadError::Device),
        Ok(_) => Ok(Listed::Stream),
        Err(error) => Err(error.into()),
    };
    let listed = inputs.iter().map(|input| {
        if input.is_stdin() || input.bytes.get().is_some() {
            return Listed::Stream;
        }
        list_one(&input.path).unwrap_or_else(|reason| {
            session.found.cannot_read(&input.label(), reason);
            Listed::Nothing
        })
    });
    listed.collect()
}

fn walk(root: &Path, seen: &mut HashSet<Identity>, session: &Session) -> Vec<Member> {
    session.found.announce("listing", &root.to_string_lossy());
    let real_root = fs::canonicalize(root).unwrap_or_default();
    let leads_inward =
        |link: &PathBuf| fs::canonicalize(link).is_ok_and(|target| !real_root.starts_with(target));
    let mut files = Vec::new();
    // Links wait their turn, so that a file is listed under its own name where it has one.
    let mut starts = VecDeque::from([root.to_owned()]);
    while let Some(start) = starts.pop_front() {
        let mut entries = WalkDir::new(&start).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next().filter(|_| !session.is_cancelled()) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let reason = error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string);
                    session
                        .found
                        .cannot_read(&error.path().unwrap_or(&start).to_string_lossy(), reason);
                    continue;
                }
            };
            if entry.path_is_symlink() && entry.depth() > 0 {
                starts.extend(Some(entry.into_path()).filter(leads_inward));
                continue;
            }
            let Ok(metadata) = fs::metadata(entry.path()) else {
                continue;
            };
            let is_left_out = session
                .options
                .left_out
                .iter()
                .any(|folder| folder == entry.path());
            match !is_left_out && seen.insert(identity(entry.path(), &metadata)) {
                true if metadata.is_file() => files.push(DiskFile::new(entry.path(), &metadata)),
                false if metadata.is_dir() => entries.skip_current_dir(),
                _ => {}
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let relative = |file: &DiskFile| {
        file.path
            .strip_prefix(root)
            .unwrap_or(&file.path)
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    };
    files
        .into_iter()
        .map(|file| Member::new(relative(&file), Body::Disk(file)))
        .collect()
}
