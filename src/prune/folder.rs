//! A folder, copied with its modes, times and links. No file is shared with the input, as package managers share theirs.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::record::{self, Changes};
use super::{PruneError, Step, Work};
use crate::inventory::{DiskFile, Origin};

/// What the hard links to one file have in common.
fn identity(metadata: &Metadata) -> Option<(u64, u64)> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
    }
    #[cfg(not(unix))]
    {
        let _ = metadata;
        None
    }
}

fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    #[cfg(windows)]
    if from.is_dir() {
        std::os::windows::fs::symlink_dir(fs::read_link(from)?, to)
    } else {
        std::os::windows::fs::symlink_file(fs::read_link(from)?, to)
    }
}

/// Without `to`, it only counts. Returns each folder's mode, the outer ones first.
pub(super) fn copy(
    work: &mut Work,
    to: Option<&Path>,
) -> Result<Vec<(PathBuf, Permissions)>, PruneError> {
    let root = work.job.input;
    let mut folders = Vec::new();
    let mut records = Vec::new();
    let mut changes = Changes::new();
    // The first name of each file that has several.
    let mut linked: HashMap<(u64, u64), String> = HashMap::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry.map_err(|error| PruneError::Refused(error.to_string()))?;
        let below = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let relative = below.to_string_lossy().replace('\\', "/");
        let target = to.map(|to| to.join(below));
        let metadata = if entry.depth() == 0 {
            fs::metadata(root)?
        } else {
            entry.path().symlink_metadata()?
        };
        if metadata.is_dir() {
            folders.push((below.to_owned(), metadata.permissions()));
            if let Some(target) = target
                && entry.depth() > 0
            {
                fs::create_dir(target)?;
            }
            continue;
        }
        if metadata.is_symlink() {
            target.map_or(Ok(()), |target| copy_link(entry.path(), &target))?;
            continue;
        }
        if !metadata.is_file() {
            return Err(PruneError::Refused(format!(
                "{} is no regular file, and cannot be copied",
                entry.path().display()
            )));
        }
        if relative.ends_with(".dist-info/RECORD") {
            records.push((relative, entry.into_path(), target, metadata));
            continue;
        }
        let twin = identity(&metadata).and_then(|identity| linked.get(&identity));
        if let Some(twin) = twin.filter(|twin| changes.get(*twin) != Some(&None)) {
            changes.extend(changes.get(twin).cloned().map(|stamp| (relative, stamp)));
            to.zip(target)
                .map_or(Ok(()), |(to, target)| fs::hard_link(to.join(twin), target))?;
            continue;
        }
        linked.extend(identity(&metadata).map(|identity| (identity, relative.clone())));
        work.outcome.before += metadata.len();
        let step = work.step(&relative, metadata.len(), || {
            Ok(DiskFile::new(entry.path(), &metadata).produce()?)
        })?;
        match step {
            Step::Drop => drop(changes.insert(relative, None)),
            Step::Copy => {
                work.outcome.after += metadata.len();
                if let Some(target) = target {
                    let mut file = fs::File::create_new(target)?;
                    io::copy(&mut fs::File::open(entry.path())?, &mut file)?;
                    file.set_modified(metadata.modified()?)?;
                    file.set_permissions(metadata.permissions())?;
                }
            }
            Step::Rewrite(bytes, plan) => {
                work.outcome.after += plan.len();
                let file = target.map_or_else(tempfile::tempfile, fs::File::create_new)?;
                changes.insert(
                    relative,
                    Some(record::stamp(&work.write_checked(&bytes, &plan, &file)?)),
                );
                file.set_permissions(metadata.permissions())?;
            }
        }
    }
    for (relative, path, target, metadata) in records {
        // Its paths count from the folder that holds the `.dist-info`.
        let site = relative
            .rsplitn(3, '/')
            .nth(2)
            .map_or(String::new(), |site| format!("{site}/"));
        let mut bytes = fs::read(path)?;
        let new = record::rewritten(&bytes, &site, &changes, str::to_owned)?;
        if new != record::rewritten(&bytes, &site, &Changes::new(), str::to_owned)? {
            bytes = new;
        }
        work.outcome.before += metadata.len();
        work.outcome.after += bytes.len() as u64;
        if let Some(target) = target {
            fs::write(&target, bytes)?;
            fs::set_permissions(target, metadata.permissions())?;
        }
    }
    Ok(folders)
}
