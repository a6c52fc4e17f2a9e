//! Writing a code object to a file of its own.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{CodeObject, DiskFile, ReadError};
use crate::blob::scratch::ScratchFile;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExtractError {
    #[error("it cannot be unpacked: {0}")]
    Unreadable(ReadError),
    #[error("{} exists already", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

/// Letters, digits and a few marks, so that nothing from a file can leave the folder or look like an option.
fn harmless(text: &str) -> String {
    let kept = text.chars().take(100).map(|c| {
        if c.is_ascii_alphanumeric() || "+-._".contains(c) {
            c
        } else {
            '_'
        }
    });
    kept.collect::<String>()
        .trim_start_matches(['.', '-'])
        .replace("..", "_")
}

impl CodeObject {
    /// `libx.so.0.1.3.gfx90a_xnack+.hsaco`. The ID makes it unique.
    fn extracted_name(&self) -> String {
        let file = harmless(self.file().base_name());
        let target = harmless(self.target_name());
        let parts = [file.as_str(), &self.label, &target, self.kind.extension()];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(".")
    }
}

/// Writes code objects into a folder.
pub(crate) struct Extractor<'a> {
    folder: &'a Path,
    overwrite: bool,
    /// By name. Even with `overwrite`, none of them is touched.
    inputs: HashMap<&'a OsStr, Vec<&'a Path>>,
}

impl<'a> Extractor<'a> {
    pub fn new(folder: &'a Path, overwrite: bool, sources: &'a [DiskFile]) -> Self {
        let mut inputs = HashMap::<_, Vec<_>>::new();
        for DiskFile { path, .. } in sources {
            let name = path.file_name().unwrap_or_default();
            inputs.entry(name).or_default().push(path.as_path());
        }
        Self {
            folder,
            overwrite,
            inputs,
        }
    }

    /// The file has all the decompressed bytes, or does not come to be.
    pub fn write(&self, object: &CodeObject) -> Result<PathBuf, ExtractError> {
        let bytes = object.bytes().map_err(ExtractError::Unreadable)?;
        let name = object.extracted_name();
        let path = self.folder.join(&name);
        match self.write_bytes(&bytes, &name, &path) {
            Ok(()) => Ok(path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(ExtractError::Exists(path))
            }
            Err(error) => Err(ExtractError::Write(path, error)),
        }
    }

    fn write_bytes(&self, bytes: &[u8], name: &str, path: &Path) -> io::Result<()> {
        if self.folder.is_file() {
            return Err(io::Error::other(format!(
                "{} is a file, not a folder",
                self.folder.display()
            )));
        }
        if self.overwrite
            && let Some(namesakes) = self.inputs.get(OsStr::new(name))
        {
            for input in namesakes {
                if same_file::is_same_file(input, path).unwrap_or(false) {
                    return Err(io::Error::other("it is one of the inputs"));
                }
            }
        }
        fs::create_dir_all(self.folder)?;
        ScratchFile::write(self.folder, bytes, false)?.keep_as(path, self.overwrite)
    }
}
