//! Something to read: a path, a pipe, or bytes.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::archive;
use super::spool::Spooled;
use super::stream::{Opened, Stream, Unpacker};
use super::tree::{Body, Member};
use crate::blob::Blob;
use crate::format::sniff::{self, Content};
use crate::inventory::{Allowance, DiskFile, Extent, Limits, ReadError};

use crate::inventory::Package;
use crate::machine::python::Folder;

static NEVER: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(super) path: PathBuf,
    /// A pipe can be read only once, so a reload finds its bytes here.
    pub(super) bytes: Arc<OnceLock<Result<Blob, ReadError>>>,
    /// Whether it is one more folder of the environment that the input before it belongs to.
    pub(super) extends_previous: bool,
    /// The editable install whose sources it is.
    pub(super) package: Option<Arc<Package>>,
}

impl Input {
    /// `-` is standard input.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            bytes: Arc::default(),
            extends_previous: false,
            package: None,
        }
    }

    pub fn memory(name: &str, bytes: Vec<u8>) -> Self {
        Self {
            bytes: Arc::new(Ok(bytes.into()).into()),
            ..Self::path(name)
        }
    }

    /// The folders of one Python environment.
    pub fn of_environment(folders: &[Folder]) -> Vec<Self> {
        let mut packages = std::collections::HashMap::new();
        let mut inputs = Vec::new();
        for Folder { path, dist_info } in folders {
            let package = packages
                .entry(dist_info)
                .or_insert_with(|| super::package::of_dist_info(dist_info.as_ref()?).map(Arc::new));
            inputs.push(Self {
                extends_previous: !inputs.is_empty(),
                package: package.clone(),
                ..Self::path(path)
            });
        }
        inputs
    }

    /// Whether it came with the environment that another input named.
    pub fn is_implied(&self) -> bool {
        self.extends_previous
    }

    /// `None` for a pipe, and for bytes that were given.
    pub fn path_on_disk(&self) -> Option<&Path> {
        (!self.is_stdin() && self.bytes.get().is_none()).then_some(&self.path)
    }

    /// By a glance: an archive, or a folder that is no cache of Triton's.
    pub fn looks_like_package(&self) -> bool {
        const GLANCE: usize = 200;
        let Some(path) = self.path_on_disk() else {
            return false;
        };
        if path.is_dir() {
            let mut first = walkdir::WalkDir::new(path)
                .max_depth(4)
                .into_iter()
                .flatten()
                .take(GLANCE);
            return !first.any(|entry| {
                entry
                    .path()
                    .extension()
                    .is_some_and(|extension| extension == "ttgir")
            });
        }
        let bytes =
            DiskFile::regular(path).and_then(|file| crate::inventory::Origin::produce(&file));
        bytes.is_ok_and(|bytes| match sniff::content(&bytes.slice(0..sniff::HEAD)) {
            Content::Compressed(codec) => {
                let mut head = Vec::new();
                super::codec::Frames::new(codec, &bytes)
                    .and_then(|frames| frames.take(512).read_to_end(&mut head))
                    .ok();
                matches!(sniff::content(&head), Content::Archive(_))
            }
            content => matches!(content, Content::Archive(_)),
        })
    }

    pub fn label(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The bytes of a pipe, or those that were given.
    pub(super) fn spooled(&self, allowance: &Allowance) -> Result<Blob, ReadError> {
        let bytes = self.bytes.get_or_init(|| {
            let reader: Box<dyn Read> = if self.is_stdin() {
                Box::new(io::stdin())
            } else {
                Box::new(fs::File::open(&self.path)?)
            };
            // Read to the end even if this loader is cancelled: the next one cannot have the bytes again.
            match (Unpacker {
                allowance,
                cancelled: &NEVER,
            })
            .spool(reader, None, 0, |_| true)?
            {
                Some(Spooled {
                    bytes,
                    damage: None,
                }) => Ok(bytes),
                spooled => Err(spooled
                    .and_then(|spooled| spooled.damage)
                    .unwrap_or(ReadError::NotRegular)),
            }
        });
        bytes.clone()
    }

    /// The one file that this is or holds, however it is packed, if `is_wanted` takes its first bytes.
    /// Whatever goes wrong on the way is left for a loader to report.
    pub fn sole_file(&self, limits: Limits, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Blob> {
        let unpacker = Unpacker {
            allowance: &Allowance::new(limits),
            cancelled: &NEVER,
        };
        let extent = match fs::metadata(&self.path) {
            _ if self.is_stdin() => Extent::of(self.spooled(unpacker.allowance).ok()?),
            Ok(metadata) if metadata.is_file() => Extent::of(DiskFile::new(&self.path, &metadata)),
            Ok(metadata) if !metadata.is_dir() && !super::folder::is_device(&metadata) => {
                Extent::of(self.spooled(unpacker.allowance).ok()?)
            }
            _ => return None,
        };
        let mut file = Opened::of(extent).ok()?;
        for _ in 0..limits.depth.most {
            let member = match sniff::content(&file.bytes) {
                Content::Compressed(codec) => Member::new(
                    String::new(),
                    Body::Encoded(Stream::compressed(file.extent, codec)),
                ),
                Content::Archive(archive @ (sniff::Archive::Zip | sniff::Archive::Tar)) => {
                    let [only] = archive::members(archive, &file, None, unpacker)
                        .members
                        .try_into()
                        .ok()?;
                    only
                }
                _ => break,
            };
            // A solid archive is unpacked only if its first member is wanted.
            file = member
                .open(unpacker, |head| match sniff::content(head) {
                    Content::Archive(sniff::Archive::Tar) => {
                        head.get(512..).is_some_and(&is_wanted)
                    }
                    Content::Compressed(_) => true,
                    _ => is_wanted(head),
                })
                .ok()?
                .file
                .filter(|file| file.damage.is_none())?;
        }
        if is_wanted(&file.bytes.slice(0..sniff::HEAD)) {
            Some(file.bytes)
        } else {
            None
        }
    }
}
