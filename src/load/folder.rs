//! From named paths to files, in a stable order and with each file once however many links lead to it.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::path::Path;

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
type Identity = std::path::PathBuf;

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
    let mut listed = Vec::new();
    for input in inputs {
        listed.push(
            list_one(input, &mut seen, session).unwrap_or_else(|reason| {
                session.found.cannot_read(&input.label(), reason);
                Listed::Nothing
            }),
        );
    }
    listed
}

fn list_one(
    input: &Input,
    seen: &mut HashSet<Identity>,
    session: &Session,
) -> Result<Listed, ReadError> {
    if input.is_stdin() || input.bytes.get().is_some() {
        return Ok(Listed::Stream);
    }
    let path = &input.path;
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        Ok(Listed::Folder(walk(path, seen, session)))
    } else if metadata.is_file() {
        if seen.insert(identity(path, &metadata)) {
            Ok(Listed::File(DiskFile::new(path, &metadata)))
        } else {
            Ok(Listed::Nothing)
        }
    } else if is_device(&metadata) {
        Err(ReadError::Device)
    } else {
        Ok(Listed::Stream)
    }
}

fn walk(root: &Path, seen: &mut HashSet<Identity>, session: &Session) -> Vec<Member> {
    session.found.announce("listing", &root.to_string_lossy());
    let real_root = fs::canonicalize(root).unwrap_or_default();

    let mut files = Vec::new();
    // Links wait their turn, so that a file is listed under its own name where it has one.
    let mut starts = VecDeque::from([root.to_owned()]);
    while let Some(start) = starts.pop_front() {
        let mut entries = WalkDir::new(&start).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next()
            && !session.is_cancelled()
        {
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
                // A link to a folder around the root would lead through all of that.
                if fs::canonicalize(entry.path()).is_ok_and(|target| !real_root.starts_with(target))
                {
                    starts.push_back(entry.into_path());
                }
                continue;
            }
            let Ok(metadata) = fs::metadata(entry.path()) else {
                continue;
            };
            let is_left_out = session.options.left_out.contains(entry.path());
            match !is_left_out && seen.insert(identity(entry.path(), &metadata)) {
                true if metadata.is_file() => files.push(DiskFile::new(entry.path(), &metadata)),
                false if metadata.is_dir() => entries.skip_current_dir(),
                _ => {}
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let mut members = Vec::new();
    for file in files {
        let relative = file.path.strip_prefix(root).unwrap_or(&file.path);
        let name = relative
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/");
        members.push(Member::new(name, Body::Disk(file)));
    }
    members
}
