//! The source files that line tables name, where they are on this machine.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;

use crate::inventory::DiskFile;
use crate::isa::Position;
use crate::text;

const LARGEST_FILE: u64 = 8 << 20;
/// A damaged table can name any number of files.
const MOST_FILES: usize = 256;
const LONGEST_LINE: usize = 400;
/// A checkout or a copy writes source and binary one after the other.
const SAME_MOMENT: Duration = Duration::from_secs(10);

/// Where files that were built in one folder lie now.
#[derive(Clone, Debug)]
pub(crate) struct PathMap(String, PathBuf);

impl PathMap {
    /// For files that a line table names without a folder.
    pub fn below(folder: &Path) -> Self {
        Self(String::new(), folder.to_owned())
    }
}

impl std::str::FromStr for PathMap {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (built, local) = text
            .split_once('=')
            .ok_or("expected BUILD_FOLDER=LOCAL_FOLDER")?;
        Ok(Self(
            built.trim_end_matches(['/', '\\']).to_owned(),
            local.into(),
        ))
    }
}

/// A file's lines, harmless on a terminal.
type Lines = Arc<[String]>;

#[derive(Clone)]
pub(crate) struct SourceText {
    pub lines: Lines,
    pub path: PathBuf,
    /// It was saved after the binary, so its lines may have moved.
    pub is_newer: bool,
}

/// Reads each file once.
#[derive(Default)]
pub(crate) struct Sources {
    maps: Vec<PathMap>,
    read: Mutex<HashMap<PathBuf, Option<Lines>>>,
}

impl Sources {
    pub fn new(maps: Vec<PathMap>) -> Self {
        Self {
            maps,
            ..Self::default()
        }
    }

    /// A relative path is tried from the folder of the `binary`, then from the current one.
    pub fn file(&self, built: &str, binary: &str) -> Option<SourceText> {
        let mapped = self.maps.iter().filter_map(|PathMap(from, to)| {
            let rest = built.strip_prefix(from.as_str())?;
            (from.is_empty() || rest.starts_with(['/', '\\']))
                .then(|| to.join(rest.replace('\\', "/").trim_start_matches('/')))
        });
        // To open a network path would be to call a host that the binary names.
        let is_local = !built
            .get(..2)
            .is_some_and(|start| start.chars().all(|c| c == '/' || c == '\\'));
        let mut as_built = Vec::new();
        if is_local {
            as_built = vec![Path::new(binary).with_file_name(built), built.into()];
        }
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if read.values().flatten().count() > MOST_FILES {
            read.clear();
        }
        mapped.chain(as_built).find_map(|path| {
            let lines = read
                .entry(path.clone())
                .or_insert_with_key(|path| lines_of(path))
                .clone()?;
            let [saved, built] =
                [&path, Path::new(binary)].map(|path| path.metadata().ok()?.modified().ok());
            let age = saved
                .zip(built)
                .and_then(|(saved, built)| saved.duration_since(built).ok());
            Some(SourceText {
                lines,
                path,
                is_newer: age.is_some_and(|age| age > SAME_MOMENT),
            })
        })
    }

    pub fn line(&self, position: &Position, binary: &str) -> Option<String> {
        let lines = self.file(&position.file, binary)?.lines;
        Some(
            lines
                .get(position.line.checked_sub(1)? as usize)?
                .trim()
                .to_owned(),
        )
    }
}

fn lines_of(path: &Path) -> Option<Lines> {
    // Only as much as it says it has: the kernel's own files say 0, and some never end.
    let size = Some(DiskFile::regular(path).ok()?.size())
        .filter(|size| (1..=LARGEST_FILE).contains(size))?;
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .ok()?
        .take(size)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(text::decode(bytes).lines().map(harmless).collect())
}

fn harmless(line: &str) -> String {
    text::printable(&text::clip(&line.replace('\t', "    "), LONGEST_LINE)).into_owned()
}
