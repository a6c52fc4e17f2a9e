//! Follows a ROCm library whose code was split off into kpack archives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::entries::{self, Base, Location, Work};
use super::file_walk::FileWalk;
use super::object::Role;
use super::source::{DiskFile, Extent};
use crate::format::container::{Entry, Format};
use crate::format::kpack::{self, PROCESSOR_MARK, Reference};
use crate::format::model::Status;
use crate::text;

/// Real libraries name one or two.
const MOST_PATHS: usize = 256;

pub(super) fn follow(walk: &mut FileWalk, at: usize, section: &[u8]) {
    let reference = match Reference::parse(section) {
        Ok(reference) => reference,
        Err(error) => return walk.add_row(at, Role::Loadable, Entry::damage(error)),
    };
    let patterns = &reference.kpack_search_paths[..reference.kpack_search_paths.len().min(MOST_PATHS)];
    let (mut archives, mut tried) = (Vec::new(), Vec::new());
    match walk.place.folder() {
        Some(folder) => {
            let paths = patterns.iter().flat_map(|pattern| expand(&folder.join(pattern))).take(MOST_PATHS);
            let mut seen = BTreeSet::new();
            for path in paths.filter(|path| seen.insert(fs::canonicalize(path).unwrap_or(path.clone()))) {
                match open(&path, &reference) {
                    Ok(archive) => archives.push(archive),
                    Err(reason) => tried.push(format!("{} ({reason})", path.display())),
                }
            }
        }
        None => {
            tried.extend(patterns.iter().map(|pattern| format!("{pattern} (followed only from a library on disk)")))
        }
    }
    if archives.is_empty() {
        let problem =
            format!("its GPU code is in a kpack archive that was not found; tried {}", text::some_of(&tried, 16));
        return walk.add_row(
            at,
            Role::Loadable,
            Entry { fault: Some((Status::Unsupported, problem.clone())), ..Entry::damage(problem) },
        );
    }

    // Each archive has the entries of some processors. Together they make up the library's bundles again.
    let mut bundles: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (file, extent, entries) in &archives {
        walk.job.loader.watch(file);
        for bundle in entries.chunk_by(|a, b| a.source_name == b.source_name) {
            let key = bundle[0].source_name.as_deref();
            bundles.entry((key.map(str::len), key)).or_default().push((extent, bundle));
        }
    }
    for ((_, key), parts) in bundles {
        let (container, mut objects) = (walk.container(Some(Format::Kpack), Role::Loadable, at..at, key), Vec::new());
        for (extent, bundle) in parts {
            let bytes = extent.open().unwrap_or_else(|_| Vec::new().into());
            let base = Base { extent, bytes: &bytes, location: &Location::Elsewhere };
            objects.extend(entries::objects(walk.job, &container, objects.len(), bundle.to_vec(), base));
        }
        walk.submit(Work::Objects(objects));
    }
}

/// The library's entries in one archive, and the archive's damage.
fn open(path: &Path, reference: &Reference) -> Result<(DiskFile, Extent, Vec<Entry>), String> {
    let file = DiskFile::regular(path)?;
    let extent = Extent::on_disk(file.clone());
    let bytes = extent.open()?;
    if !bytes.starts_with(kpack::MAGIC) {
        return Err("not a kpack archive".to_owned());
    }
    let mut entries = kpack::list(&bytes).entries;
    entries.retain(|entry| entry.source_name.as_ref().is_none_or(|key| reference.owns(key)));
    if entries.is_empty() {
        Err(format!("it has nothing for {}", reference.kernel_name))
    } else {
        Ok((file, extent, entries))
    }
}

/// The paths that exist with some processor in place of the mark, or the pattern itself if none does.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let is_marked = |part: &Component| part.as_os_str().to_string_lossy().contains(PROCESSOR_MARK);
    let folder: PathBuf = pattern.components().take_while(|part| !is_marked(part)).collect();
    let marked = pattern.components().find(is_marked).map(|part| part.as_os_str().to_string_lossy());
    let mut paths = Vec::new();
    if let Some((before, after)) = marked.as_ref().and_then(|part| part.split_once(PROCESSOR_MARK)) {
        for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let processor = name
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after))
                .filter(|name| name.starts_with("gfx"));
            paths.extend(
                processor.map(|processor| PathBuf::from(pattern.to_string_lossy().replace(PROCESSOR_MARK, processor))),
            );
        }
    }
    paths.sort();
    if paths.is_empty() { vec![pattern.to_owned()] } else { paths }
}
