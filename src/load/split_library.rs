//! Finds the kpack archives that a ROCm library's code was split off into.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::found::lock;
use super::place::Place;
use super::stream::{Opened, Unpacker};
use super::tree::{self, Tree};
use crate::format::container::Entry;
use crate::format::kpack::{self, PROCESSOR_MARK, Reference};
use crate::inventory::{DiskFile, Extent, ReadError};
use crate::text;

/// Real libraries name one or two.
const MOST_PATHS: usize = 256;

/// Tells a file from all others, however it was reached.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identity {
    OnDisk(PathBuf),
    /// By the order of the archive, and the index in it.
    Member(Vec<u32>, usize),
}

impl Identity {
    fn of_path(path: &Path) -> Self {
        Self::OnDisk(fs::canonicalize(path).unwrap_or(path.to_owned()))
    }

    fn beside(place: &Place, index: usize) -> Self {
        Self::Member(place.order[..place.order.len() - 1].to_vec(), index)
    }

    pub fn of(place: &Place) -> Option<Self> {
        let on_disk = place.own_file().map(|file| Self::of_path(&file.path));
        on_disk.or_else(|| Some(Self::beside(place, place.home.as_ref()?.1)))
    }
}

/// For each archive, the keys that some library has listed as its own, with their bytes on disk.
#[derive(Default)]
pub(super) struct Claims(Mutex<BTreeMap<Identity, BTreeMap<Option<String>, u64>>>);

impl Claims {
    pub fn add(&self, archive: &Identity, key: Option<String>, bytes: u64) {
        lock(&self.0)
            .entry(archive.clone())
            .or_default()
            .insert(key, bytes);
    }

    /// For an archive that is among the inputs.
    pub fn take(&self, archive: &Identity) -> BTreeSet<Option<String>> {
        lock(&self.0)
            .remove(archive)
            .unwrap_or_default()
            .into_keys()
            .collect()
    }

    /// Once the archives among the inputs have taken theirs.
    pub fn bytes_outside_inputs(&self) -> u64 {
        lock(&self.0).values().flat_map(BTreeMap::values).sum()
    }
}

/// One archive's part of a library.
pub(super) struct Part {
    pub identity: Identity,
    pub disk: Option<DiskFile>,
    pub file: Opened,
    /// With the archive's damage, if any.
    pub entries: Vec<Entry>,
}

/// Where a library's paths lead.
enum Surroundings<'a> {
    Disk,
    Archive(&'a Tree),
}

/// The error lists the paths that were tried.
pub(super) fn parts(
    place: &Place,
    reference: &Reference,
    unpacker: Unpacker,
) -> Result<Vec<Part>, ReadError> {
    let patterns = reference.kpack_search_paths.iter().take(MOST_PATHS);
    let (surroundings, patterns): (_, Vec<_>) = match (place.own_file(), &place.home) {
        (Some(file), _) => {
            // The runtime looks beside the real file. A package may put a link where the archives are.
            let real = if file.path.is_symlink() {
                fs::canonicalize(&file.path).ok()
            } else {
                None
            };
            let folders: Vec<_> = real
                .iter()
                .chain([&file.path])
                .filter_map(|path| path.parent())
                .collect();
            let joined =
                patterns.flat_map(|pattern| folders.iter().map(move |folder| folder.join(pattern)));
            (
                Surroundings::Disk,
                joined
                    .map(|path| path.to_string_lossy().into_owned())
                    .collect(),
            )
        }
        (None, Some((tree, index))) => {
            let folder = tree::parent(&tree.members[*index].name);
            (
                Surroundings::Archive(tree),
                patterns
                    .map(|pattern| tree::joined(folder, pattern))
                    .collect(),
            )
        }
        (None, None) => {
            return Err(not_found(
                &patterns
                    .map(|pattern| format!("{pattern} (a pipe has no folder)"))
                    .collect::<Vec<_>>(),
            ));
        }
    };
    let mut parts = Vec::<Part>::new();
    let mut tried = Vec::new();
    for path in patterns
        .iter()
        .flat_map(|pattern| surroundings.expand(pattern))
        .take(MOST_PATHS)
    {
        match surroundings.open(place, &path, reference, unpacker) {
            Ok(part) if parts.iter().any(|known| known.identity == part.identity) => {}
            Ok(part) => parts.push(part),
            Err(reason) => tried.push(format!("{path} ({reason})")),
        }
    }
    if parts.is_empty() {
        Err(not_found(&tried))
    } else {
        Ok(parts)
    }
}

fn not_found(tried: &[String]) -> ReadError {
    ReadError::Unsupported(format!(
        "its GPU code is in a kpack archive that was not found; tried {}",
        text::some_of(tried, 16)
    ))
}

impl Surroundings<'_> {
    fn open(
        &self,
        place: &Place,
        path: &str,
        reference: &Reference,
        unpacker: Unpacker,
    ) -> Result<Part, ReadError> {
        let (identity, disk, file) = match self {
            Self::Disk => {
                let file = DiskFile::regular(Path::new(path))?;
                (
                    Identity::of_path(&file.path),
                    Some(file.clone()),
                    Opened::of(Extent::of(file))?,
                )
            }
            Self::Archive(tree) => {
                let index = tree
                    .index_of(path)
                    .ok_or_else(|| ReadError::damaged("not in this archive"))?;
                (
                    Identity::beside(place, index),
                    None,
                    tree.members[index].whole(unpacker)?,
                )
            }
        };
        if !file.bytes.starts_with(kpack::MAGIC) {
            return Err(ReadError::damaged("not a kpack archive"));
        }
        let mut entries = kpack::list(&file.bytes).entries;
        entries.retain(|entry| {
            entry
                .source_name
                .as_ref()
                .is_none_or(|key| reference.owns(key))
        });
        if entries.is_empty() {
            return Err(ReadError::damaged(format_args!(
                "it has nothing for {}",
                reference.kernel_name
            )));
        }
        Ok(Part {
            identity,
            disk,
            file,
            entries,
        })
    }

    /// The paths that exist with some processor in place of the mark, or the pattern itself if none does.
    fn expand(&self, pattern: &str) -> BTreeSet<String> {
        let Some((before, after)) = pattern.split_once(PROCESSOR_MARK) else {
            return [pattern.to_owned()].into();
        };
        let (folder, prefix) =
            before.split_at(before.rfind(std::path::is_separator).map_or(0, |at| at + 1));
        let names: Vec<_> = match self {
            Self::Disk => {
                let entries = fs::read_dir(Path::new(".").join(folder))
                    .into_iter()
                    .flatten()
                    .flatten();
                entries
                    .map(|entry| entry.file_name().to_string_lossy().into_owned())
                    .collect()
            }
            Self::Archive(tree) => tree
                .paths_beginning(before)
                .filter_map(|path| path[folder.len()..].split('/').next())
                .map(str::to_owned)
                .collect(),
        };
        let suffix = after
            .split(std::path::is_separator)
            .next()
            .unwrap_or_default();
        let processors = names
            .iter()
            .filter_map(|name| name.strip_prefix(prefix)?.strip_suffix(suffix));
        let paths: BTreeSet<_> = processors
            .filter(|name| name.starts_with("gfx"))
            .map(|name| pattern.replace(PROCESSOR_MARK, name))
            .collect();
        if paths.is_empty() {
            [pattern.to_owned()].into()
        } else {
            paths
        }
    }
}
