//! Temporary files that need a name, and so would outlive a process that a signal ends.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

const MOST_TRIES: usize = 8;

fn live() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No file is made while `end` runs.
#[cfg_attr(not(unix), expect(dead_code))]
pub(crate) fn remove_all_then<T>(end: impl FnOnce() -> T) -> T {
    let live = live();
    for path in live.iter() {
        // Another thread may still be adding to a folder.
        for _ in 0..MOST_TRIES {
            if fs::remove_file(path)
                .or_else(|_| fs::remove_dir_all(path))
                .is_ok()
            {
                break;
            }
        }
    }
    end()
}

/// Removed when it is dropped.
pub(crate) struct ScratchFile {
    file: TempPath,
    _registration: Registration,
}

/// Keeps a path among the [`live`] ones.
struct Registration {
    path: PathBuf,
}

impl Drop for Registration {
    fn drop(&mut self) {
        live().remove(&self.path);
    }
}

impl ScratchFile {
    /// A file that `is_private` is for its owner alone; any other has the usual permissions.
    pub fn write(folder: &Path, bytes: &[u8], is_private: bool) -> io::Result<Self> {
        let mut live = live();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".gpubrowse-");
        let made = if is_private {
            builder.tempfile_in(folder)
        } else {
            builder.make_in(folder, |path| fs::File::create_new(path))
        };
        let (mut open, file) = made?.into_parts();
        live.insert(file.to_path_buf());
        drop(live);
        let scratch = Self {
            _registration: Registration {
                path: file.to_path_buf(),
            },
            file,
        };
        open.write_all(bytes)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.file
    }

    /// Gives it its name in one step. What `overwrite` replaces is a link itself, never what that leads to.
    pub fn keep_as(self, path: &Path, overwrite: bool) -> io::Result<()> {
        let kept = if overwrite {
            self.file.persist(path)
        } else {
            self.file.persist_noclobber(path)
        };
        kept.map_err(|failure| failure.error)
    }
}

/// Removed with all that it holds when it is dropped.
pub(crate) struct ScratchFolder {
    folder: tempfile::TempDir,
    _registration: Registration,
}

impl ScratchFolder {
    pub fn create(parent: &Path) -> io::Result<Self> {
        let mut live = live();
        let folder = tempfile::Builder::new()
            .prefix(".gpubrowse-")
            .tempdir_in(parent)?;
        let path = folder.path().to_owned();
        live.insert(path.clone());
        Ok(Self {
            folder,
            _registration: Registration { path },
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Gives it its name, which nothing may have yet.
    pub fn keep_as(&self, path: &Path) -> io::Result<()> {
        let _no_signal_meanwhile = live();
        // On Unix a rename would replace an empty folder, so the name is claimed first.
        if cfg!(unix) {
            fs::create_dir(path)?;
        }
        fs::rename(self.path(), path).inspect_err(|_| {
            if cfg!(unix) {
                fs::remove_dir(path).ok();
            }
        })
    }
}
