//! Shared bytes, mapped or on the heap. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{fs, io};

use memmap2::Mmap;

/// A larger buffer goes back to the system, so that one huge object does not set the memory used from then on.
const LARGEST_SPARE: usize = 20 << 20;
const RELEASE_EVERY: usize = 8 << 20;

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// A buffer whose pages are already there, if this thread has one. Its contents are stale.
pub(super) fn spare_buffer() -> Vec<u8> {
    SPARE.take()
}

#[derive(Debug)]
enum Backing {
    Mapped { map: Mmap, unreleased: AtomicUsize },
    Heap(Vec<u8>),
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Self::Heap(buffer) = self
            && buffer.capacity() <= LARGEST_SPARE
        {
            SPARE.try_with(|spare| spare.set(std::mem::take(buffer))).ok();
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
pub(super) struct WeakBlob(Weak<Backing>, Range<usize>);

impl WeakBlob {
    pub fn upgrade(&self) -> Option<Blob> {
        Some(Blob { backing: self.0.upgrade()?, range: self.1.clone() })
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), backing: Arc::new(Backing::Heap(bytes)) }
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.backing {
            Backing::Mapped { map, .. } => &map[self.range.clone()],
            Backing::Heap(bytes) => &bytes[self.range.clone()],
        }
    }
}

impl Blob {
    pub(super) fn map(file: &fs::File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only. Another process may still change the file, and we then read
        // wrong bytes, which every parser takes for damage. For a file that shrinks, see `survive_truncation`.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self { range: 0..map.len(), backing: Arc::new(Backing::Mapped { map, unreleased: AtomicUsize::new(0) }) })
    }

    /// As much of `range` as there is.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { backing: self.backing.clone(), range: within(&self.range, range) }
    }

    pub(super) fn downgrade(&self) -> WeakBlob {
        WeakBlob(Arc::downgrade(&self.backing), self.range.clone())
    }

    /// Bytes that holding this keeps on the heap.
    pub(super) fn heap_size(&self) -> usize {
        if let Backing::Heap(bytes) = &*self.backing { bytes.len() } else { 0 }
    }

    /// Says that these bytes have been read. Every few megabytes the mapping's pages are given back,
    /// which keeps a huge file out of our memory; reading them again only costs a page fault.
    pub(super) fn release(&self) {
        // A fault maps the neighbouring pages too.
        let mapped = self.range.len().max(32 << 10);
        let Backing::Mapped { map, unreleased } = &*self.backing else { return };
        if unreleased.fetch_add(mapped, Relaxed) + mapped > RELEASE_EVERY {
            unreleased.store(0, Relaxed);
            discard_pages(map);
        }
    }
}

#[cfg(unix)]
fn discard_pages(map: &Mmap) {
    // SAFETY: the mapping is shared and read-only, so the pages come back with the same contents.
    unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) }.ok();
}

#[cfg(not(unix))]
fn discard_pages(_: &Mmap) {}

/// `inner`, which counts from the start of `outer`, in the terms of `outer` and cut to it.
pub(super) fn within(outer: &Range<usize>, inner: Range<usize>) -> Range<usize> {
    let end = outer.start.saturating_add(inner.end).min(outer.end);
    outer.start.saturating_add(inner.start).min(end)..end
}

/// Makes the lost part of a file that was truncated while mapped read as zeros, where it would kill
/// the process. Only a program should call this: a library has no business with signal handlers.
pub(crate) fn survive_truncation() {
    #[cfg(unix)]
    {
        static PAGE: AtomicUsize = AtomicUsize::new(4096);

        extern "C" fn fill_with_zeros(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
            let page = PAGE.load(Relaxed);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            // SAFETY: the kernel passes a valid `info`. The page that is replaced has no contents any more,
            // and stays read-only, so a fault that was not a read of an input still ends the process.
            unsafe {
                let start = ((*info).si_addr() as usize & !(page - 1)) as *mut libc::c_void;
                if (*info).si_code != libc::BUS_ADRERR
                    || libc::mmap(start, page, libc::PROT_READ, flags, -1, 0) != start
                {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
        }

        // SAFETY: a zeroed `sigaction` is valid, and the handler makes system calls only.
        unsafe {
            PAGE.store(libc::sysconf(libc::_SC_PAGESIZE) as usize, Relaxed);
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = fill_with_zeros as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
        }
    }
}
