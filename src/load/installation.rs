//! Keeps a tree at hand as an [`Installation`], for the questions that follow paths as a loader does.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::package::{Manager, Record};
use super::place::Place;
use super::stream::Unpacker;
use super::tree::{self, Other, Tree};
use crate::blob::Blob;
use crate::inventory::installation::{
    Distribution, FileSystem, Installation, Medium, RecordKind, Recorded,
};
use crate::inventory::{Allowance, Cache};
use crate::text;

const MOST_LINKS: usize = 40;

/// This machine's own.
struct Disk;

impl FileSystem for Disk {
    fn real_path(&self, path: &str) -> Option<String> {
        if !Path::new(path).is_file() {
            return None;
        }
        absolute(Path::new(path))
    }

    fn open(&self, real_path: &str) -> Option<Blob> {
        Blob::of_file(fs::File::open(real_path).ok()?).ok()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }
}

fn absolute(path: &Path) -> Option<String> {
    let path = fs::canonicalize(path).ok()?;
    Some(
        path.to_string_lossy()
            .trim_start_matches(r"\\?\")
            .replace(std::path::MAIN_SEPARATOR, "/"),
    )
}

struct Archived {
    tree: Arc<Tree>,
    allowance: Arc<Allowance>,
}

impl Archived {
    /// In the tree's own terms, without a first slash.
    fn through_links(&self, path: &str) -> String {
        let mut path = tree::joined("", path);
        for _ in 0..MOST_LINKS {
            let mut ends = path
                .match_indices('/')
                .map(|(at, _)| at)
                .chain([path.len()]);
            let next = ends.find_map(|end| match self.tree.others.get(&path[..end])? {
                Other::SymbolicLink(target) => {
                    Some(tree::joined(target, path[end..].trim_start_matches('/')))
                }
                Other::Folder | Other::HardLink(_) => None,
            });
            match next {
                Some(next) => path = next,
                None => break,
            }
        }
        path
    }
}

impl FileSystem for Archived {
    fn real_path(&self, path: &str) -> Option<String> {
        let path = self.through_links(path);
        self.tree.find(&path)?;
        Some(format!("/{path}"))
    }

    fn open(&self, real_path: &str) -> Option<Blob> {
        let unpacker = Unpacker {
            allowance: &self.allowance,
            cancelled: &AtomicBool::new(false),
        };
        let member = self.tree.find(real_path.trim_start_matches('/'))?;
        Some(member.whole(unpacker).ok()?.bytes)
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let start = self.through_links(folder) + "/";
        let others = self
            .tree
            .others
            .range(start.clone()..)
            .map(|(path, _)| path.as_str());
        let paths = self
            .tree
            .paths_beginning(&start)
            .chain(others.take_while(|path| path.starts_with(&start)));
        let names = paths.map(|path| &path[start.len()..]);
        names
            .filter(|name| !name.contains('/'))
            .map(str::to_owned)
            .collect()
    }
}

/// As in `libk.so`, `libk.so.1.2` and `_C.abi3.so`.
fn is_named_like_library(path: &str) -> bool {
    let name = text::base_name(path);
    name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())
        .ends_with(".so")
}

/// `None` for an archive that records no package.
pub(super) fn of_tree(
    tree: &Arc<Tree>,
    records: Vec<Record>,
    place: &Place,
    allowance: &Arc<Allowance>,
    cache: &Arc<Cache>,
) -> Option<Installation> {
    let mut installation = Installation {
        info: Arc::new(place.describe(0, cache)),
        medium: if tree.is_image {
            Medium::Image
        } else {
            Medium::Archive
        },
        files: Arc::new(Archived {
            tree: tree.clone(),
            allowance: allowance.clone(),
        }),
        root: String::new(),
        extends_previous: place.extends_previous && place.order.len() == 1,
        library_path: tree.library_path.clone(),
        distributions: Vec::new(),
    };
    if tree.is_folder {
        let variable = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        installation.medium = Medium::Folder;
        installation.files = Arc::new(Disk);
        installation.root = absolute(Path::new(&place.label))?;
        installation.library_path = variable
            .split(':')
            .filter(|folder| !folder.is_empty())
            .map(str::to_owned)
            .collect();
    } else if records.is_empty() && !tree.is_image {
        return None;
    }

    let root = &installation.root;
    for Record {
        package,
        manager,
        folder,
        files,
    } in records
    {
        let folder = format!("{root}/{folder}").trim_end_matches('/').to_owned();
        let record = match manager {
            Manager::Pip => RecordKind::Pip(folder),
            Manager::Conda(depends) => RecordKind::Conda(folder, depends),
            Manager::Dpkg => continue,
        };
        let gpu_sources = files
            .iter()
            .filter(|file| file.path.ends_with(".cu") || file.path.ends_with(".hip"))
            .count();
        let libraries = files
            .into_iter()
            .filter(|file| is_named_like_library(&file.path));
        let libraries = libraries.map(|file| Recorded {
            path: format!("{root}/{}", file.path),
            ..file
        });
        installation.distributions.push(Distribution {
            package,
            record,
            libraries: libraries.collect(),
            gpu_sources,
        });
    }
    if installation.extends_previous
        && let Some(package) = place.package.clone()
    {
        let members = tree
            .members
            .iter()
            .filter(|member| is_named_like_library(&member.name));
        let libraries = members
            .map(|member| Recorded {
                path: format!("{root}/{}", member.name),
                size: None,
            })
            .collect();
        installation.distributions.push(Distribution {
            package,
            record: RecordKind::Checkout,
            libraries,
            gpu_sources: 0,
        });
    }
    Some(installation)
}
