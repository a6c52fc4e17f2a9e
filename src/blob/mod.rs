//! Shared bytes, mapped or on the heap. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

#[cfg(unix)]
mod guard;
pub(crate) mod scratch;

use std::borrow::Cow;
use std::cell::Cell;
use std::io::Read;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{fs, io};

use memmap2::Mmap;

/// A larger buffer goes back to the system, so that one huge object does not set the memory used from then on.
const LARGEST_SPARE: usize = 20 << 20;
const RELEASE_EVERY: usize = 8 << 20;
/// A smaller file is quicker read than mapped.
const SMALLEST_MAPPED: u64 = 128 << 10;

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// A buffer whose pages are already there, if this thread has one. Its contents are stale.
pub(crate) fn spare_buffer() -> Vec<u8> {
    SPARE.take()
}

fn keep_larger(spare: &Cell<Vec<u8>>, buffer: Vec<u8>) {
    let larger = std::cmp::max_by_key(spare.take(), buffer, Vec::capacity);
    spare.set(larger);
}

#[derive(Debug)]
enum Backing {
    Mapped {
        /// Before `map`, so that it is dropped first.
        #[cfg(unix)]
        guard: Option<guard::Guard>,
        map: Mmap,
        unreleased: AtomicUsize,
    },
    Heap(Vec<u8>),
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Self::Heap(buffer) = self
            && buffer.capacity() <= LARGEST_SPARE
        {
            let buffer = std::mem::take(buffer);
            // A thread that is ending has no spare any more.
            SPARE.try_with(|spare| keep_larger(spare, buffer)).ok();
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Blob {
    backing: Arc<Backing>,
    range: Range<usize>,
}

/// Finds a blob again for as long as somebody else holds it.
#[derive(Debug, Default)]
pub(crate) struct WeakBlob {
    backing: Weak<Backing>,
    range: Range<usize>,
}

impl WeakBlob {
    pub fn upgrade(&self) -> Option<Blob> {
        Some(Blob {
            backing: self.backing.upgrade()?,
            range: self.range.clone(),
        })
    }
}

impl Backing {
    fn map(file: &fs::File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and nothing relies on its bytes to stay as they are: see `Blob::of_file`.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self::Mapped {
            #[cfg(unix)]
            guard: None,
            map,
            unreleased: AtomicUsize::new(0),
        })
    }

    /// Says whether it will. Windows does not let a mapped file shrink.
    fn survive_truncation(&mut self) -> bool {
        #[cfg(unix)]
        if let Self::Mapped { guard, map, .. } = self {
            *guard = guard::Guard::new(map);
            return guard.is_some();
        }
        true
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped { map, .. } => map,
            Self::Heap(bytes) => bytes,
        }
    }
}

impl From<Backing> for Blob {
    fn from(backing: Backing) -> Self {
        Self {
            range: 0..backing.bytes().len(),
            backing: Arc::new(backing),
        }
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Backing::Heap(bytes).into()
    }
}

impl AsRef<[u8]> for Blob {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.backing.bytes()[self.range.clone()]
    }
}

impl Blob {
    /// A file that others may change. Its bytes may then differ from one read to the next, which every parser takes
    /// for damage; only text must not, so it is had from [`Self::text`].
    pub fn of_file(mut file: fs::File) -> io::Result<Self> {
        if file.metadata()?.len() >= SMALLEST_MAPPED {
            let mut backing = Backing::map(&file)?;
            if backing.survive_truncation() {
                return Ok(backing.into());
            }
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// An unlinked file of our own.
    pub fn of_temporary(file: &fs::File) -> io::Result<Self> {
        Backing::map(file).map(Self::from)
    }

    /// As UTF-8, or as a byte order mark says. Text in a mapping is copied before it is validated.
    pub fn text(&self) -> Cow<'_, str> {
        if let Backing::Heap(_) = *self.backing {
            let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(self);
            return text;
        }
        let mut copy = Vec::with_capacity(self.len());
        prefer_huge_pages(&mut copy);
        for start in (0..self.len()).step_by(RELEASE_EVERY) {
            let piece = self.slice(start..start + RELEASE_EVERY);
            copy.extend_from_slice(&piece);
            piece.release();
        }
        crate::text::decode(copy).into()
    }

    /// As much of `range` as there is.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            backing: self.backing.clone(),
            range: within(&self.range, range),
        }
    }

    /// `None` where all is zeros. Padding may be gigabytes, whose pages must not stay in memory.
    pub fn zeros_before_data(&self) -> Option<usize> {
        const AT_ONCE: usize = 1 << 20;
        (0..self.len()).step_by(AT_ONCE).find_map(|start| {
            let part = self.slice(start..start + AT_ONCE);
            let data = part.iter().position(|&byte| byte != 0);
            if data.is_none() {
                part.release();
            }
            Some(start + data?)
        })
    }

    pub fn downgrade(&self) -> WeakBlob {
        WeakBlob {
            backing: Arc::downgrade(&self.backing),
            range: self.range.clone(),
        }
    }

    /// Bytes that holding this keeps on the heap.
    pub fn heap_size(&self) -> usize {
        if let Backing::Heap(bytes) = &*self.backing {
            bytes.capacity()
        } else {
            0
        }
    }

    /// Says that these bytes have been read. Every few megabytes the mapping's pages are given back,
    /// which keeps a huge file out of our memory; reading them again only costs a page fault.
    pub fn release(&self) {
        // A fault maps the neighbouring pages too.
        let mapped = self.range.len().max(32 << 10);
        let Backing::Mapped {
            map, unreleased, ..
        } = &*self.backing
        else {
            return;
        };
        if unreleased.fetch_add(mapped, Relaxed) + mapped > RELEASE_EVERY {
            unreleased.store(0, Relaxed);
            discard_pages(map);
        }
    }
}

/// Spares most of the page faults of filling a large new buffer, where the system has such pages.
pub(crate) fn prefer_huge_pages(buffer: &mut Vec<u8>) {
    const HUGE: usize = 2 << 20;
    let room = buffer.spare_capacity_mut();
    let skipped = room.as_ptr().align_offset(HUGE);
    #[cfg(target_os = "linux")]
    if let Some(aligned) = room.get_mut(skipped..)
        && aligned.len() >= HUGE
    {
        // SAFETY: the range lies within the buffer, and the advice changes no contents.
        unsafe {
            libc::madvise(
                aligned.as_mut_ptr().cast(),
                aligned.len() / HUGE * HUGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = skipped;
}

#[cfg(unix)]
fn discard_pages(map: &Mmap) {
    // SAFETY: the mapping is shared and read-only, so the pages come back with the same contents.
    unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) }.ok();
}

#[cfg(not(unix))]
fn discard_pages(_: &Mmap) {}

/// `inner`, which counts from the start of `outer`, in the terms of `outer` and cut to it.
pub(crate) fn within(outer: &Range<usize>, inner: Range<usize>) -> Range<usize> {
    let end = outer.start.saturating_add(inner.end).min(outer.end);
    outer.start.saturating_add(inner.start).min(end)..end
}
