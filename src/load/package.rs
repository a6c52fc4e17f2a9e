//! Which package each file belongs to, by the records that package managers keep.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::found::lock;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;
use std::{path::PathBuf, sync::Mutex};

use super::archive;
use super::stream::{Stream, Unpacker};
use super::tree::{self, Body, Member, Tree};
use crate::format::sniff::{self, Archive, Content};
use crate::inventory::{DiskFile, Package};
use crate::text::base_name;

use crate::inventory::installation::Recorded;

const DPKG_STATUS: &str = "var/lib/dpkg/status";

pub(super) enum Manager {
    Dpkg,
    /// With what the package depends on.
    Conda(Vec<String>),
    Pip,
}

/// A package, and its files in the tree.
pub(super) struct Record {
    pub package: Arc<Package>,
    pub manager: Manager,
    /// pip's `.dist-info` folder, or conda's prefix.
    pub folder: String,
    pub files: Vec<Recorded>,
}

fn of_unknown_size(path: String) -> Recorded {
    Recorded { path, size: None }
}

#[derive(Deserialize)]
struct CondaRecord {
    name: String,
    version: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    depends: Vec<String>,
}

/// Gives the members their packages. Records that cannot be read leave them without. A wheel's record is read only if
/// the caller `wants_records`.
pub(super) fn assign(tree: &mut Tree, unpacker: Unpacker, wants_records: bool) -> Vec<Record> {
    if let Some(package) = whole(tree, unpacker).map(Arc::new) {
        let mut records = Vec::new();
        for member in &mut tree.members {
            member.package = Some(package.clone());
            if wants_records
                && member.name.matches('/').count() == 1
                && let Some(record) = record(member, unpacker)
            {
                records.push(Record {
                    package: package.clone(),
                    ..record
                });
            }
        }
        return records;
    }
    let mut records: Vec<Record> = tree
        .members
        .par_iter()
        .filter_map(|member| record(member, unpacker))
        .collect();
    for status in tree
        .members
        .iter()
        .filter(|member| member.name.ends_with(DPKG_STATUS))
    {
        records.extend(dpkg_records(status, tree, unpacker));
    }
    // conda and dpkg also list what pip would, under other names.
    records.sort_by_key(|record| matches!(record.manager, Manager::Pip));
    for record in &records {
        for file in &record.files {
            let Some(index) = tree.index_of(&file.path) else {
                continue;
            };
            let member = &mut tree.members[index];
            // Of two packages that wrote one file, its size tells who came last.
            let is_overwritten =
                member.package.is_some() && file.size.is_some() && file.size != member.plain_size();
            if !is_overwritten {
                member.package = Some(record.package.clone());
            }
        }
    }
    records
}

/// The package that all of an archive is.
fn whole(tree: &Tree, unpacker: Unpacker) -> Option<Package> {
    if at_root(tree).any(|member| member.name == "debian-binary") {
        return of_control(&in_inner_archive(tree, "control.tar", "control", unpacker)?);
    }
    if at_root(tree).any(|member| member.name == "metadata.json")
        && let Some(index) = in_inner_archive(tree, "info-", "info/index.json", unpacker)
    {
        return of_conda_index(&index);
    }
    if let Some(index) = tree
        .members
        .iter()
        .find(|member| member.name == "info/index.json")
    {
        return of_conda_index(&index.text(unpacker).ok()?);
    }
    // A folder may be an environment with one package, and files that are not its own.
    if tree.is_folder {
        return None;
    }
    let folders = tree
        .members
        .iter()
        .filter_map(|member| member.name.strip_suffix("/WHEEL"));
    let wheels: Vec<_> = folders.filter(|folder| !folder.contains('/')).collect();
    match wheels[..] {
        [only] => of_dist_info(only),
        _ => None,
    }
}

fn at_root(tree: &Tree) -> impl Iterator<Item = &Member> {
    tree.members
        .iter()
        .filter(|member| !member.name.contains('/'))
}

/// The text at `path` in the tar file whose name begins with `prefix`.
fn in_inner_archive(tree: &Tree, prefix: &str, path: &str, unpacker: Unpacker) -> Option<String> {
    let member = at_root(tree).find(|member| member.name.starts_with(prefix))?;
    let mut file = member.whole(unpacker).ok()?;
    if let Content::Compressed(codec) = sniff::content(&file.bytes) {
        file = Stream::compressed(file.extent, codec)
            .open(unpacker, |_| true)
            .ok()??;
    }
    let inner = archive::members(Archive::Tar, &file, None, unpacker);
    inner.find(path)?.text(unpacker).ok()
}

fn of_conda_index(text: &str) -> Option<Package> {
    let record: CondaRecord = serde_json::from_str(text).ok()?;
    Some(Package::new(record.name, record.version))
}

/// From `cupy_rocm_7_0-14.2.0.dist-info`, with the name as pip shows it.
pub(super) fn of_dist_info(folder: &str) -> Option<Package> {
    let (name, version) = base_name(folder)
        .strip_suffix(".dist-info")?
        .rsplit_once('-')?;
    Some(Package::new(
        Package::normal_name(name),
        Some(version.to_owned()),
    ))
}

/// From a paragraph of Debian's control file.
fn of_control(paragraph: &str) -> Option<Package> {
    Some(Package::new(
        control_field(paragraph, "Package:")?,
        control_field(paragraph, "Version:"),
    ))
}

fn control_field(paragraph: &str, key: &str) -> Option<String> {
    let value = paragraph.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().to_owned())
}

/// The record that a member is.
fn record(member: &Member, unpacker: Unpacker) -> Option<Record> {
    let folder = tree::parent(&member.name);
    let name = base_name(&member.name);
    let root = tree::parent(folder);
    if name == "RECORD" {
        let package = of_dist_info(folder)?;
        let text = member.text(unpacker).ok()?;
        let rows = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut files = Vec::new();
        for row in rows.into_records().flatten() {
            files.push(Recorded {
                path: tree::joined(root, &row.get(0).unwrap_or_default().replace('\\', "/")),
                size: row.get(2).and_then(|size| size.parse().ok()),
            });
        }
        return Some(Record {
            package: package.into(),
            manager: Manager::Pip,
            folder: folder.to_owned(),
            files,
        });
    }
    if base_name(folder) == "conda-meta" && name.ends_with(".json") {
        let CondaRecord {
            name,
            version,
            files,
            depends,
        } = serde_json::from_str(&member.text(unpacker).ok()?).ok()?;
        return Some(Record {
            package: Package::new(name, version).into(),
            manager: Manager::Conda(depends),
            folder: root.to_owned(),
            files: files
                .iter()
                .map(|path| of_unknown_size(tree::joined(root, path)))
                .collect(),
        });
    }
    None
}

/// Every package of a Debian system: its status file names them, and a list beside that has each one's files.
fn dpkg_records(status: &Member, tree: &Tree, unpacker: Unpacker) -> Vec<Record> {
    let system = status.name.strip_suffix(DPKG_STATUS).unwrap_or_default();
    let text = status.text(unpacker).unwrap_or_default();
    let mut packages = HashMap::default();
    for package in text.split("\n\n").filter_map(of_control) {
        packages
            .entry(package.name.clone())
            .or_insert(Arc::new(package));
    }
    let lists = format!("{system}var/lib/dpkg/info/");
    let mut records = Vec::new();
    for path in tree.paths_beginning(&lists) {
        if let Some(stem) = base_name(path).strip_suffix(".list")
            && let Some(package) = packages.get(stem.split(':').next().unwrap_or(stem))
            && let Some(Ok(list)) = tree.find(path).map(|list| list.text(unpacker))
        {
            let paths = list
                .lines()
                .map(|path| tree::joined(system, path.trim_start_matches('/')));
            records.push(Record {
                package: Arc::clone(package),
                manager: Manager::Dpkg,
                folder: system.to_owned(),
                files: paths.map(of_unknown_size).collect(),
            });
        }
    }
    records
}

/// The Python environments that named paths lie in. Each one's records are read once.
#[derive(Default)]
pub(super) struct Environments(Mutex<HashMap<PathBuf, Arc<Owners>>>);

/// Each recorded path, with its package.
type Owners = Vec<(PathBuf, Arc<Package>)>;

impl Environments {
    /// The package of a file or folder in an environment, if all that is recorded below it is one's.
    pub fn package_around(&self, path: &Path, unpacker: Unpacker) -> Option<Arc<Package>> {
        let path = fs::canonicalize(path).ok()?;
        let root = path.ancestors().skip(1).find(|folder| {
            folder.ends_with("site-packages") || folder.ends_with("dist-packages")
        })?;
        let own = path.strip_prefix(root).ok()?;
        let owners = lock(&self.0)
            .entry(root.to_owned())
            .or_insert_with(|| owners_in(root, unpacker).into())
            .clone();
        let first = owners.partition_point(|(path, _)| path.as_path() < own);
        let mut below = owners[first..]
            .iter()
            .take_while(|(path, _)| path.starts_with(own));
        let (_, owner) = below.next()?;
        below
            .all(|(_, other)| other.id == owner.id)
            .then(|| owner.clone())
    }
}

/// Sorted by path.
fn owners_in(site: &Path, unpacker: Unpacker) -> Owners {
    let mut owners = Owners::new();
    for entry in fs::read_dir(site).into_iter().flatten().flatten() {
        let Ok(file) = DiskFile::regular(&entry.path().join("RECORD")) else {
            continue;
        };
        let member = Member::new(
            format!("{}/RECORD", entry.file_name().to_string_lossy()),
            Body::Disk(file),
        );
        if let Some(Record { package, files, .. }) = record(&member, unpacker) {
            owners.extend(
                files
                    .into_iter()
                    .map(|file| (file.path.into(), package.clone())),
            );
        }
    }
    owners.sort_by(|a, b| a.0.cmp(&b.0));
    owners
}
