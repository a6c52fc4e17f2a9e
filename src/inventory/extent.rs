//! Where bytes come from, so that they can be dropped after reading and had again on demand.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;
use std::{fmt, fs};

use super::{Allowance, ReadError};
use crate::blob::{self, Blob, WeakBlob};
use crate::format::compression::{self, Packing};
use crate::format::reader;

/// A file on disk, as it was when it was first read.
#[derive(Clone, Debug)]
pub(crate) struct DiskFile {
    pub path: PathBuf,
    stamp: (u64, Option<SystemTime>),
}

impl DiskFile {
    pub fn new(path: &Path, metadata: &fs::Metadata) -> Self {
        Self {
            path: path.to_owned(),
            stamp: (metadata.len(), metadata.modified().ok()),
        }
    }

    /// A file that another file names. Opening a pipe or a device could block, or do worse.
    pub fn regular(path: &Path) -> Result<Self, ReadError> {
        let metadata = fs::metadata(path)?;
        if metadata.is_file() {
            Ok(Self::new(path, &metadata))
        } else {
            Err(ReadError::NotRegular)
        }
    }

    pub fn size(&self) -> u64 {
        self.stamp.0
    }

    pub fn has_changed(&self) -> bool {
        !Self::regular(&self.path).is_ok_and(|now| now.stamp == self.stamp)
    }
}

/// Something that gives the same bytes as often as it is asked.
pub(crate) trait Origin: fmt::Debug + Send + Sync {
    fn produce(&self) -> Result<Blob, ReadError>;

    /// Why it gave fewer bytes than it should hold.
    fn damage(&self) -> Option<&ReadError> {
        None
    }

    fn packed(&self) -> Option<&Extent> {
        None
    }
}

impl Origin for Blob {
    fn produce(&self) -> Result<Blob, ReadError> {
        Ok(self.clone())
    }
}

/// Mapped only while in use: a folder can have more files than a process may map.
impl Origin for DiskFile {
    fn produce(&self) -> Result<Blob, ReadError> {
        if self.has_changed() {
            return Err(ReadError::Changed(self.path.clone()));
        }
        Ok(Blob::of_file(fs::File::open(&self.path)?)?)
    }
}

/// A compressed entry of a container.
#[derive(Debug)]
struct Packed {
    stored: Extent,
    packing: Packing,
    allowance: Arc<Allowance>,
    /// The outcome of the first unpacking: the damage that ended it, if any.
    damage: OnceLock<Option<ReadError>>,
}

impl Origin for Packed {
    fn produce(&self) -> Result<Blob, ReadError> {
        let is_first = self.damage.get().is_none();
        let limit = self.allowance.limits.buffer;
        if is_first {
            self.allowance
                .admit(self.packing.claimed_size.unwrap_or(0))?;
        }
        let stored = self.stored.open()?;
        let mut plain = blob::spare_buffer();
        let outcome = compression::unpack(self.packing, &stored, limit.most, &mut plain);
        stored.release();
        if is_first {
            self.allowance.spend(plain.len() as u64)?;
            let damage = outcome.err().map(|error| match error {
                reader::Error::TooLarge { .. } => ReadError::TooLarge {
                    size: limit.most.saturating_add(1),
                    limit,
                },
                error => error.into(),
            });
            self.damage.set(damage).ok();
        }
        Ok(plain.into())
    }

    fn damage(&self) -> Option<&ReadError> {
        self.damage.get()?.as_ref()
    }

    fn packed(&self) -> Option<&Extent> {
        Some(&self.stored)
    }
}

#[derive(Debug)]
struct Source<O: ?Sized = dyn Origin> {
    open: Mutex<WeakBlob>,
    origin: O,
}

/// A range of some source.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Extent {
    pub fn of(origin: impl Origin + 'static) -> Self {
        Self {
            source: Arc::new(Source {
                origin,
                open: Mutex::default(),
            }),
            range: 0..usize::MAX,
        }
    }

    /// For an origin whose `bytes` are at hand. They are used for as long as somebody else holds them.
    pub fn already_open(origin: impl Origin + 'static, bytes: &Blob) -> Self {
        Self {
            source: Arc::new(Source {
                origin,
                open: bytes.downgrade().into(),
            }),
            range: 0..usize::MAX,
        }
    }

    /// What this extent unpacks to.
    pub fn unpacked(self, packing: Packing, allowance: &Arc<Allowance>) -> Self {
        Self::of(Packed {
            stored: self,
            packing,
            allowance: allowance.clone(),
            damage: OnceLock::new(),
        })
    }

    /// The entry that this extent is unpacked from.
    pub fn packed(&self) -> Option<&Self> {
        self.source.origin.packed()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            source: self.source.clone(),
            range: blob::within(&self.range, range),
        }
    }

    pub fn shares_source(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    /// Why [`Self::open`] gave fewer bytes than the stream should hold.
    pub fn damage(&self) -> Option<&ReadError> {
        self.source.origin.damage()
    }

    /// The bytes, as far as they can be had. While the blob lives, other extents of the source get theirs for free.
    pub fn open(&self) -> Result<Blob, ReadError> {
        let mut open = self
            .source
            .open
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let whole = match open.upgrade() {
            Some(blob) => blob,
            None => self.source.origin.produce()?,
        };
        *open = whole.downgrade();
        Ok(whole.slice(self.range.clone()))
    }
}
