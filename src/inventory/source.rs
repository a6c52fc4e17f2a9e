//! Where bytes come from, so that they can be dropped after reading and had again on demand.

use std::collections::VecDeque;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use super::blob::{self, Blob, WeakBlob};
use crate::format::compression::{self, Packing};
use crate::text;

/// What one input may make us unpack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub buffer: u64,
    pub total: u64,
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { buffer: 16 << 30, total: 256 << 30, depth: 8 }
    }
}

/// What is left of one input's limits.
#[derive(Debug)]
pub(super) struct Allowance {
    pub limits: Limits,
    unpacked: AtomicU64,
}

impl Allowance {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, unpacked: AtomicU64::new(0) })
    }

    /// Refuses a buffer of this size if it would pass a limit.
    pub fn admit(&self, size: u64) -> Result<(), String> {
        let Limits { buffer, total, .. } = self.limits;
        if size > buffer {
            Err(format!("it unpacks to {size} bytes, above the limit of {}; raise --max-unpacked", text::bytes(buffer)))
        } else if self.unpacked.load(Ordering::Relaxed).saturating_add(size) > total {
            Err(format!("the input unpacks to more than {} in all; raise --max-total", text::bytes(total)))
        } else {
            Ok(())
        }
    }

    pub fn spend(&self, size: u64) {
        self.unpacked.fetch_add(size, Ordering::Relaxed);
    }
}

/// A file on disk, as it was when it was first read.
#[derive(Clone, Debug)]
pub(crate) struct DiskFile {
    pub path: PathBuf,
    stamp: (u64, Option<SystemTime>),
}

impl DiskFile {
    pub(super) fn new(path: &Path, metadata: &fs::Metadata) -> Self {
        Self { path: path.to_owned(), stamp: (metadata.len(), metadata.modified().ok()) }
    }

    /// A file that another file names. Opening a pipe or a device could block, or do worse.
    pub(super) fn regular(path: &Path) -> Result<Self, String> {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => Ok(Self::new(path, &metadata)),
            Ok(_) => Err("not a regular file".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.stamp.0
    }

    pub fn has_changed(&self) -> bool {
        !Self::regular(&self.path).is_ok_and(|now| now.stamp == self.stamp)
    }
}

#[derive(Debug)]
enum Origin {
    Held(Blob),
    /// Mapped only while in use: a folder can have more files than a process may map.
    Disk(DiskFile),
    Packed {
        stored: Extent,
        packing: Packing,
        allowance: Arc<Allowance>,
    },
}

#[derive(Debug)]
struct Source {
    origin: Origin,
    open: Mutex<WeakBlob>,
    /// The outcome of the first unpacking: the damage that ended it, if any.
    damage: OnceLock<Option<String>>,
}

/// A range of some source.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Extent {
    fn whole(origin: Origin) -> Self {
        Self {
            source: Arc::new(Source { origin, open: Mutex::default(), damage: OnceLock::new() }),
            range: 0..usize::MAX,
        }
    }

    pub fn held(blob: Blob) -> Self {
        Self::whole(Origin::Held(blob))
    }

    pub fn on_disk(file: DiskFile) -> Self {
        Self::whole(Origin::Disk(file))
    }

    /// What this extent unpacks to.
    pub fn unpacked(self, packing: Packing, allowance: &Arc<Allowance>) -> Self {
        Self::whole(Origin::Packed { stored: self, packing, allowance: allowance.clone() })
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { source: self.source.clone(), range: blob::within(&self.range, range) }
    }

    pub fn shares_source(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    /// Why [`Self::open`] gave fewer bytes than the stream should hold.
    pub fn damage(&self) -> Option<&str> {
        self.source.damage.get()?.as_deref()
    }

    /// The bytes, as far as they can be had. While the blob lives, other extents of the source get theirs for free.
    pub fn open(&self) -> Result<Blob, String> {
        let mut open = self.source.open.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = match open.upgrade() {
            Some(blob) => blob,
            None => self.source.produce()?,
        };
        *open = whole.downgrade();
        Ok(whole.slice(self.range.clone()))
    }
}

impl Source {
    fn produce(&self) -> Result<Blob, String> {
        match &self.origin {
            Origin::Held(blob) => Ok(blob.clone()),
            Origin::Disk(file) if file.has_changed() => {
                Err(format!("{} has changed since it was opened", file.path.display()))
            }
            Origin::Disk(file) => {
                fs::File::open(&file.path).and_then(|file| Blob::map(&file)).map_err(|error| error.to_string())
            }
            Origin::Packed { stored, packing, allowance } => {
                let is_first = self.damage.get().is_none();
                if is_first {
                    allowance.admit(packing.claimed_size.unwrap_or(0))?;
                }
                let (stored, mut plain) = (stored.open()?, blob::spare_buffer());
                let outcome = compression::unpack(*packing, &stored, allowance.limits.buffer, &mut plain);
                stored.release();
                if is_first {
                    allowance.spend(plain.len() as u64);
                    self.damage.set(outcome.err().map(|error| error.to_string())).ok();
                }
                Ok(plain.into())
            }
        }
    }
}

/// Keeps the most recently used unpacked buffers alive, up to a number of bytes.
#[derive(Debug, Default)]
pub(super) struct Cache(Mutex<VecDeque<(Extent, Blob)>>);

impl Cache {
    const BYTES: usize = 256 << 20;
    const ENTRIES: usize = 64;

    pub fn open(&self, extent: &Extent) -> Result<Blob, String> {
        let blob = extent.open()?;
        if blob.heap_size() > 0 {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            kept.retain(|(other, _)| !other.shares_source(extent));
            kept.push_front((extent.clone(), blob.clone()));
            // The newest stays whatever its size, or a large bundle would be unpacked again for each entry.
            while kept.len() > Self::ENTRIES
                || (kept.len() > 1 && kept.iter().map(|(_, blob)| blob.heap_size()).sum::<usize>() > Self::BYTES)
            {
                kept.pop_back();
            }
        }
        Ok(blob)
    }
}
