//! A wheel, copied member by member. What stays is not compressed again.

use std::fs;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use zip::{ZipArchive, ZipWriter};

use super::record::{self, Changes};
use super::{Keep, PruneError, Step, Work, plan};
use crate::blob::Blob;

/// No `RECORD` or `METADATA` comes near it.
const LARGEST_TEXT: u64 = 256 << 20;

type Archive = ZipArchive<BufReader<fs::File>>;

fn open(path: &Path) -> Result<Archive, PruneError> {
    Ok(ZipArchive::new(BufReader::new(fs::File::open(path)?))?)
}

/// As in `torch-2.16.0`, from `torch-2.16.0.dist-info/WHEEL`.
fn stem_of(archive: &mut Archive) -> Option<String> {
    (0..archive.len()).find_map(|index| {
        let member = archive.by_index_raw(index).ok()?;
        let name = member.name().ok()?;
        name.strip_suffix(".dist-info/WHEEL")
            .filter(|stem| !stem.contains('/') && stem.contains('-'))
            .map(str::to_owned)
    })
}

pub(super) fn is_one(path: &Path) -> bool {
    path.is_file() && open(path).is_ok_and(|mut archive| stem_of(&mut archive).is_some())
}

pub(super) struct Wheel {
    archive: Archive,
    stem: String,
    /// What its version gains, as in `+sm90`; empty where nothing is pruned.
    addition: String,
    /// As in `cp312-cp312-linux_x86_64.whl`.
    tags: String,
    /// For each member, its new contents if it has any.
    contents: Vec<Option<Blob>>,
    changes: Changes,
}

impl Wheel {
    /// Prunes its members, each into a temporary file.
    pub fn open(work: &mut Work) -> Result<Self, PruneError> {
        let input = work.job.input;
        let refusal = || {
            PruneError::Refused(format!(
                "{} is not named as a wheel is: NAME-VERSION-PYTHON-ABI-PLATFORM.whl",
                input.display()
            ))
        };
        let mut archive = open(input)?;
        let stem = stem_of(&mut archive).ok_or_else(refusal)?;
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        let tags = name
            .splitn(3, '-')
            .nth(2)
            .filter(|tags| tags.ends_with(".whl") && !stem.contains('\\'))
            .ok_or_else(refusal)?
            .to_owned();
        let mut wheel = Self {
            archive,
            stem,
            addition: String::new(),
            tags,
            contents: Vec::new(),
            changes: Changes::new(),
        };
        wheel.prune_members(work)?;
        if !wheel.changes.is_empty() {
            wheel.add_to_version(work.job.keep)?;
        }
        Ok(wheel)
    }

    pub fn file_name(&self) -> String {
        format!("{}{}-{}", self.stem, self.addition, self.tags)
    }

    /// Two folders have the version in their names.
    fn renamed(&self, path: &str) -> String {
        match path.strip_prefix(&self.stem) {
            Some(rest) if rest.starts_with(".dist-info/") || rest.starts_with(".data/") => {
                format!("{}{}{rest}", self.stem, self.addition)
            }
            _ => path.to_owned(),
        }
    }

    fn text(&mut self, index: usize) -> Result<Vec<u8>, PruneError> {
        let mut bytes = Vec::new();
        self.archive
            .by_index(index)?
            .take(LARGEST_TEXT)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn with_new_version(&self, metadata: &[u8]) -> Blob {
        let mut lines: Vec<Vec<u8>> = metadata
            .split_inclusive(|&byte| byte == b'\n')
            .map(<[u8]>::to_vec)
            .collect();
        if let Some(line) = lines
            .iter_mut()
            .find(|line| line.to_ascii_lowercase().starts_with(b"version:"))
        {
            let end = line.trim_ascii_end().len();
            line.splice(end..end, self.addition.bytes());
        }
        lines.concat().into()
    }

    /// The new contents of each member that has any, by its index; and what that means for `RECORD`.
    fn prune_members(&mut self, work: &mut Work) -> Result<(), PruneError> {
        for index in 0..self.archive.len() {
            let member = self.archive.by_index_raw(index)?;
            let name = member.name()?.into_owned();
            let size = member.size();
            let is_file = member.is_file();
            drop(member);
            let unpack = || {
                let mut file = tempfile::tempfile()?;
                io::copy(&mut self.archive.by_index(index)?.take(size), &mut file)?;
                Ok(Blob::of_temporary(&file)?)
            };
            let step = if is_file {
                work.step(&name, size, unpack)?
            } else {
                Step::Copy
            };
            self.contents.push(None);
            match step {
                Step::Rewrite(bytes, plan) => self.replace(
                    index,
                    name,
                    work.write_checked(&bytes, &plan, &tempfile::tempfile()?)?,
                ),
                Step::Drop => drop(self.changes.insert(name, None)),
                Step::Copy => {}
            }
        }
        Ok(())
    }

    fn replace(&mut self, index: usize, name: String, bytes: Blob) {
        self.changes.insert(name, Some(record::stamp(&bytes)));
        self.contents[index] = Some(bytes);
    }

    /// So that nobody takes it for the original.
    fn add_to_version(&mut self, keep: Keep) -> Result<(), PruneError> {
        if let Keep::Fitting(gpus) = keep {
            let mut names: Vec<String> = gpus
                .iter()
                .map(|gpu| gpu.target.processor_name().replace(['_', '-'], ""))
                .collect();
            names.sort();
            names.dedup();
            self.addition = format!(
                "{}{}",
                if self.stem.contains('+') { '.' } else { '+' },
                names.join(".")
            );
        }
        let folder = format!("{}.dist-info", self.stem);
        // A signature would no longer hold.
        for signature in ["RECORD.jws", "RECORD.p7s"] {
            self.changes.insert(format!("{folder}/{signature}"), None);
        }
        let metadata = format!("{folder}/METADATA");
        if let Some(index) = self.archive.index_for_name(&metadata) {
            let old = self.text(index)?;
            self.replace(index, metadata, self.with_new_version(&old));
        }
        if let Some(index) = self.archive.index_for_name(&format!("{folder}/RECORD")) {
            let old = self.text(index)?;
            self.contents[index] =
                Some(record::rewritten(&old, "", &self.changes, |path| self.renamed(path))?.into());
        }
        Ok(())
    }

    pub fn write(mut self, work: &mut Work, mut out: &fs::File) -> Result<(), PruneError> {
        let contents = std::mem::take(&mut self.contents);
        work.outcome.before = fs::metadata(work.job.input)?.len();
        if self.changes.is_empty() {
            work.outcome.after = io::copy(&mut fs::File::open(work.job.input)?, &mut out)?;
            return Ok(());
        }
        let mut zip = ZipWriter::new(BufWriter::new(out));
        for (index, new) in contents.into_iter().enumerate() {
            let name = self.archive.by_index_raw(index)?.name()?.into_owned();
            let new_name = self.renamed(&name);
            let member = self.archive.by_index_raw(index)?;
            match new {
                Some(bytes) => {
                    (work.job.announce)(&format!("compressing {}", crate::text::base_name(&name)));
                    zip.start_file(new_name, member.options())?;
                    plan::copy(&bytes, 0..bytes.len(), &mut zip)?;
                }
                None if self.changes.contains_key(&name) => {}
                None => zip.raw_copy_file_rename(member, new_name)?,
            }
        }
        zip.finish()?.flush()?;
        work.outcome.after = out.stream_position()?;
        Ok(())
    }
}
