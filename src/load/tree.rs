//! The files of a folder, an archive or an image, in the same terms.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::archive;
use super::stream::{Opened, Stream, Unpacker};
use crate::format::sniff;
use crate::inventory::{DiskFile, Extent, Package, ReadError};

/// Records and manifests are read whole. Real ones have a few megabytes at most.
const LARGEST_RECORD: usize = 64 << 20;
const MOST_LINKS: usize = 16;

#[derive(Clone)]
pub(super) enum Body {
    Disk(DiskFile),
    /// As it is, in an archive that may end too early.
    Stored {
        extent: Extent,
        is_cut: bool,
    },
    Encoded(Stream),
    /// Where its bytes lie is looked up only when it is opened, since that touches their page.
    Zipped(Arc<(Extent, archive::Zip)>, usize),
    Unreadable(ReadError),
}

#[derive(Clone)]
pub(super) struct Member {
    pub name: String,
    pub body: Body,
    pub package: Option<Arc<Package>>,
    /// Bytes of the archive for each of its bytes, where the archive had to unpack it along with others.
    pub share: Option<f64>,
    /// For a member that other members name, each of which would unpack it again.
    kept: OnceLock<Result<Extent, ReadError>>,
}

/// What became of a member.
pub(super) struct Opening {
    /// `None` when it was not wanted.
    pub file: Option<Opened>,
    /// Where it is encoded.
    pub sizes: Option<Sizes>,
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub stored: u64,
    pub plain: u64,
}

pub(super) struct Unpacked {
    pub stored_size: u64,
    pub file: Opened,
}

impl Member {
    pub fn new(name: String, body: Body) -> Self {
        Self {
            name,
            body,
            package: None,
            share: None,
            kept: OnceLock::new(),
        }
    }

    pub fn stored(name: String, archive: &Opened, place: Range<usize>) -> Self {
        Self::new(
            name,
            Body::Stored {
                is_cut: place.end > archive.bytes.len(),
                extent: archive.extent.slice(place),
            },
        )
    }

    pub fn on_disk(&self) -> Option<&DiskFile> {
        if let Body::Disk(file) = &self.body {
            Some(file)
        } else {
            None
        }
    }

    /// `None` where it is encoded.
    pub fn plain_size(&self) -> Option<u64> {
        match &self.body {
            Body::Disk(file) => Some(file.size()),
            Body::Stored { extent, .. } => Some(extent.open().ok()?.len() as u64),
            Body::Encoded(_) | Body::Zipped(..) | Body::Unreadable(_) => None,
        }
    }

    pub fn renamed(&self, name: String) -> Self {
        Self {
            name,
            ..self.clone()
        }
    }

    /// `is_wanted` sees its first bytes, and spares unpacking or mapping the rest.
    pub fn open(
        &self,
        unpacker: Unpacker,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Opening, ReadError> {
        let stream = match &self.body {
            Body::Disk(file) => {
                let mut head = Vec::with_capacity(sniff::HEAD);
                fs::File::open(&file.path)?
                    .take(sniff::HEAD as u64)
                    .read_to_end(&mut head)?;
                let file = is_wanted(&head)
                    .then(|| Opened::of(Extent::of(file.clone())))
                    .transpose()?;
                return Ok(Opening { file, sizes: None });
            }
            Body::Stored { extent, is_cut } => {
                let damage =
                    is_cut.then(|| ReadError::damaged("the archive ends inside this member"));
                let file = Opened {
                    damage,
                    ..Opened::of(extent.clone())?
                };
                let is_wanted =
                    *is_cut || is_wanted(&file.bytes[..file.bytes.len().min(sniff::HEAD)]);
                file.bytes.slice(0..0).release();
                return Ok(Opening {
                    file: is_wanted.then_some(file),
                    sizes: None,
                });
            }
            Body::Encoded(stream) => stream.clone(),
            Body::Zipped(zip, index) => archive::zip_member(&zip.0, zip.1.clone(), *index)?,
            Body::Unreadable(error) => return Err(error.clone()),
        };
        let file = stream.open(unpacker, is_wanted)?;
        let stored = stream.stored.open()?.len() as u64;
        let plain = file
            .as_ref()
            .map(|file| file.bytes.len() as u64)
            .or(stream.claimed_size)
            .unwrap_or(stored);
        Ok(Opening {
            file,
            sizes: Some(Sizes { stored, plain }),
        })
    }

    /// All of it, or an error.
    pub fn whole(&self, unpacker: Unpacker) -> Result<Opened, ReadError> {
        let mut held = None;
        let extent = self
            .kept
            .get_or_init(|| match self.open(unpacker, |_| true)?.file {
                Some(Opened {
                    damage: Some(damage),
                    ..
                }) => Err(damage),
                file => Ok(held
                    .insert(file.ok_or(ReadError::NotRegular)?)
                    .extent
                    .clone()),
            });
        Opened::of(extent.clone()?)
    }

    /// The text of a record or manifest.
    pub fn text(&self, unpacker: Unpacker) -> Result<String, ReadError> {
        Ok(self
            .whole(unpacker)?
            .bytes
            .slice(0..LARGEST_RECORD)
            .text()
            .into_owned())
    }
}

/// What a path of an archive is, if it is no file of its own.
#[derive(Clone)]
pub(super) enum Other {
    Folder,
    /// With its target, from the archive's root.
    HardLink(String),
    SymbolicLink(String),
}

#[derive(Default)]
pub(super) struct Tree {
    pub members: Vec<Member>,
    pub others: BTreeMap<String, Other>,
    /// What kept us from the rest of the members.
    pub damage: Option<ReadError>,
    pub is_folder: bool,
    pub is_image: bool,
    /// An image's LD_LIBRARY_PATH.
    pub library_path: Vec<String>,
    /// What an image's later layers delete or replace.
    pub buried: Vec<crate::inventory::Buried>,
    /// What was unpacked to list the members, and is held while those are read.
    pub unpacked: Vec<Unpacked>,
    by_name: OnceLock<BTreeMap<String, usize>>,
}

impl Tree {
    pub fn of_folder(members: Vec<Member>) -> Self {
        Self {
            members,
            is_folder: true,
            ..Self::default()
        }
    }

    pub fn damaged(damage: ReadError) -> Self {
        Self {
            damage: Some(damage),
            ..Self::default()
        }
    }

    /// In the order of the unpacked folder, so that both give the same IDs.
    pub fn sort(&mut self) {
        self.members
            .sort_by(|a, b| Path::new(&a.name).cmp(Path::new(&b.name)));
        self.by_name.take();
    }

    fn by_name(&self) -> &BTreeMap<String, usize> {
        self.by_name.get_or_init(|| {
            self.members
                .iter()
                .map(|member| member.name.clone())
                .zip(0..)
                .collect()
        })
    }

    /// Follows a link in the last part of the path.
    pub fn index_of(&self, path: &str) -> Option<usize> {
        let mut path = path;
        for _ in 0..MOST_LINKS {
            match (self.by_name().get(path), self.others.get(path)) {
                (Some(&index), _) => return Some(index),
                (None, Some(Other::HardLink(target) | Other::SymbolicLink(target))) => {
                    path = target
                }
                (None, Some(Other::Folder) | None) => break,
            }
        }
        None
    }

    pub fn find(&self, path: &str) -> Option<&Member> {
        self.index_of(path).map(|index| &self.members[index])
    }

    pub fn paths_beginning<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.by_name()
            .range(prefix.to_owned()..)
            .map(|(path, _)| path.as_str())
            .take_while(move |path| path.starts_with(prefix))
    }
}

/// The folder of a path in a tree; empty at its root.
pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Where `path` leads from `folder`, without `.` and `..`. It never leaves the tree.
pub(super) fn joined(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    let folder = if path.starts_with('/') { "" } else { folder };
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
