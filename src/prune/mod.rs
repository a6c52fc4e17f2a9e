//! Writes a copy of a library, a wheel or a folder without the code of other GPUs.
//!
//! The input is read as for any question. That decides what becomes of each file. The copy is written under a
//! temporary name, read back, and gets its own only if the named GPUs find the same code in it.

mod containers;
mod elf;
mod folder;
pub(crate) mod plan;
mod proof;
mod record;
mod treatment;
mod wheel;

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::arch::Target;
use crate::arch::gpu::Gpu;
use crate::arch::loader::{self, Form};
use crate::blob::Blob;
use crate::blob::scratch::{ScratchFile, ScratchFolder};
use crate::format::model::Kind;
use crate::inventory::{DiskFile, Inventory, Origin, ReadError};
use crate::load::Options;
use plan::Plan;
pub(crate) use proof::{losers, unserved};
use treatment::{Treatment, Treatments};

/// Which entries stay.
#[derive(Clone, Copy)]
pub(crate) enum Keep<'a> {
    /// All that a driver might take for one of these GPUs, and all of other vendors.
    Fitting(&'a [Gpu]),
    AllBut(&'a (dyn Fn(Kind, &Target) -> bool + Sync)),
}

impl Keep<'_> {
    pub fn keeps(self, kind: Kind, target: Option<&Target>) -> bool {
        let (Some(target), Kind::Amdgpu | Kind::Spirv | Kind::Cubin | Kind::Ptx) = (target, kind)
        else {
            return true;
        };
        match self {
            Self::AllBut(is_dropped) => !is_dropped(kind, target),
            Self::Fitting(gpus) => {
                let form = kind.form().unwrap_or(Form::Machine);
                let mut own = gpus
                    .iter()
                    .filter(|gpu| gpu.target.vendor() == target.vendor())
                    .peekable();
                own.peek().is_none() || own.any(|gpu| loader::may_fit(&gpu.target, target, form))
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PruneError {
    #[error("{0}")]
    Refused(String),
    #[error("cannot write: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("the wheel: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("nothing was written, since the copy is not what it should be: {0}")]
    Unproved(String),
}

#[derive(Debug, Serialize)]
pub(crate) struct FileOutcome {
    pub file: String,
    pub before: u64,
    /// 0 for one that was dropped.
    pub after: u64,
    pub left_alone: Option<String>,
    /// The bytes that are zeros now, where the file could not be made shorter.
    pub zeroed: u64,
    #[serde(skip)]
    pub is_changed: bool,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Outcome {
    pub before: u64,
    pub after: u64,
    /// `None` for a dry run.
    pub output: Option<String>,
    /// Each with GPU code, or that was dropped.
    pub files: Vec<FileOutcome>,
}

pub(crate) struct Job<'a> {
    pub input: &'a Path,
    /// All of the input, read.
    pub inventory: &'a Inventory,
    pub keep: Keep<'a>,
    /// How the copy is read back.
    pub options: Options,
    /// Is told what is being done.
    pub announce: &'a dyn Fn(&str),
}

/// What is done with one file.
enum Step {
    Copy,
    Drop,
    Rewrite(Blob, Plan),
}

/// A job under way.
struct Work<'a> {
    job: &'a Job<'a>,
    treatments: Treatments,
    outcome: Outcome,
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn refuse_existing(path: &Path) -> Result<(), PruneError> {
    match path.symlink_metadata() {
        Ok(_) => Err(PruneError::Refused(format!(
            "{} exists, and nothing is overwritten",
            path.display()
        ))),
        Err(_) => Ok(()),
    }
}

/// What can be said before the input is read.
pub(crate) fn admit(input: &Path, output: Option<&Path>) -> Result<(), PruneError> {
    let real = input.canonicalize().map_err(|error| {
        PruneError::Refused(format!("cannot read {}: {error}", input.display()))
    })?;
    if !real.is_file() && !real.is_dir() {
        return Err(PruneError::Refused(format!(
            "{} is neither a file nor a folder",
            input.display()
        )));
    }
    let Some(output) = output else {
        return Ok(());
    };
    let parent = folder_of(output).canonicalize().map_err(|error| {
        PruneError::Refused(format!(
            "cannot write into {}: {error}",
            folder_of(output).display()
        ))
    })?;
    if parent.starts_with(&real) {
        return Err(PruneError::Refused(format!(
            "{} lies inside the input, which is never changed",
            output.display()
        )));
    }
    if output.is_dir() && wheel::is_one(input) {
        return Ok(());
    }
    refuse_existing(output)
}

impl Job<'_> {
    /// Without an output, it gives the same figures and keeps nothing.
    pub fn run(&self, output: Option<&Path>) -> Result<Outcome, PruneError> {
        let mut work = Work {
            job: self,
            treatments: Treatments::of(self.inventory, self.keep),
            outcome: Outcome::default(),
        };
        let written = if self.input.is_dir() {
            work.folder(output)?
        } else if wheel::is_one(self.input) {
            work.wheel(output)?
        } else {
            work.file(output)?
        };
        Ok(Outcome {
            output: written.map(|path| path.display().to_string()),
            ..work.outcome
        })
    }
}

impl Work<'_> {
    /// Decides on a file, by its path below the input, and notes the outcome.
    fn step(
        &mut self,
        relative: &str,
        size: u64,
        open: impl FnOnce() -> Result<Blob, PruneError>,
    ) -> Result<Step, PruneError> {
        let label = if relative.is_empty() {
            self.job.input.display().to_string()
        } else {
            relative.to_owned()
        };
        let mut outcome = FileOutcome {
            file: label,
            before: size,
            after: size,
            left_alone: None,
            zeroed: 0,
            is_changed: false,
        };
        let mut step = Step::Copy;
        match self.treatments.for_path(relative, self.job.keep) {
            None => return Ok(step),
            Some(Treatment::Keep) => {}
            Some(Treatment::LeaveAlone(why)) => outcome.left_alone = Some(why),
            Some(Treatment::Drop) => {
                outcome.after = 0;
                step = Step::Drop;
            }
            Some(Treatment::Rewrite) => {
                (self.job.announce)(&format!(
                    "pruning {}",
                    crate::text::base_name(&outcome.file)
                ));
                let bytes = open()?;
                match plan::of(&bytes, self.job.keep) {
                    Ok(Some(plan)) => {
                        outcome.after = plan.len();
                        outcome.zeroed = plan.zeroed;
                        step = Step::Rewrite(bytes, plan);
                    }
                    Ok(None) => {}
                    Err(why) => outcome.left_alone = Some(why.to_string()),
                }
            }
        }
        outcome.is_changed = !matches!(step, Step::Copy);
        self.outcome.files.push(outcome);
        Ok(step)
    }

    /// Writes a plan out, and reads the result as the writer read the original: its wrappers must lead to containers,
    /// and nothing be left to prune.
    fn write_checked(
        &self,
        original: &Blob,
        plan: &Plan,
        file: &fs::File,
    ) -> Result<Blob, PruneError> {
        let mut out = BufWriter::new(file);
        plan.write(original, &mut out)?;
        out.flush()?;
        let mut copy = file.try_clone()?;
        io::Seek::rewind(&mut copy)?;
        let pruned = Blob::of_file(copy)?;
        match plan::of(&pruned, self.job.keep) {
            Ok(None) => Ok(pruned),
            Ok(Some(_)) => Err(PruneError::Unproved(
                "it still has other GPUs' code".to_owned(),
            )),
            Err(why) => Err(PruneError::Unproved(why.to_string())),
        }
    }

    fn file(&mut self, output: Option<&Path>) -> Result<Option<PathBuf>, PruneError> {
        let input = self.job.input;
        if self
            .job
            .inventory
            .files_with_code()
            .any(|file| file.order.len() > 1)
        {
            let what = "is an archive or an image. Unpack it, and prune the folder; in an image, prune in the layer that installs";
            return Err(PruneError::Refused(format!("{} {what}", input.display())));
        }
        let original = DiskFile::regular(input)?;
        let step = self.step("", original.size(), || Ok(original.produce()?))?;
        self.outcome.before = original.size();
        self.outcome.after = self
            .outcome
            .files
            .first()
            .map_or(original.size(), |file| file.after);
        let Some(output) = output else {
            return Ok(None);
        };
        let scratch = ScratchFile::write(folder_of(output), &[], true)?;
        let file = fs::File::options()
            .read(true)
            .write(true)
            .open(scratch.path())?;
        match step {
            Step::Rewrite(bytes, plan) => drop(self.write_checked(&bytes, &plan, &file)?),
            Step::Copy | Step::Drop => drop(io::copy(&mut fs::File::open(input)?, &mut &file)?),
        }
        file.sync_all()?;
        drop(file);
        proof::same_candidates(self.job, scratch.path())?;
        fs::set_permissions(scratch.path(), fs::metadata(input)?.permissions())?;
        scratch.keep_as(output, false)?;
        Ok(Some(output.to_owned()))
    }

    fn folder(&mut self, output: Option<&Path>) -> Result<Option<PathBuf>, PruneError> {
        let Some(output) = output else {
            folder::copy(self, None)?;
            return Ok(None);
        };
        let scratch = ScratchFolder::create(folder_of(output))?;
        let folders = folder::copy(self, Some(scratch.path()))?;
        proof::same_candidates(self.job, scratch.path())?;
        scratch.keep_as(output)?;
        // Last, since a folder may be read-only.
        for (relative, permissions) in folders.into_iter().rev() {
            fs::set_permissions(output.join(relative), permissions)?;
        }
        Ok(Some(output.to_owned()))
    }

    fn wheel(&mut self, output: Option<&Path>) -> Result<Option<PathBuf>, PruneError> {
        let Some(folder) = output else {
            wheel::Wheel::open(self)?.write(self, &tempfile::tempfile()?)?;
            return Ok(None);
        };
        let wheel = wheel::Wheel::open(self)?;
        let path = folder.join(wheel.file_name());
        refuse_existing(&path)?;
        let scratch = ScratchFile::write(
            if folder.is_dir() {
                folder
            } else {
                folder_of(folder)
            },
            &[],
            false,
        )?;
        let file = fs::File::options().write(true).open(scratch.path())?;
        wheel.write(self, &file)?;
        file.sync_all()?;
        drop(file);
        proof::same_candidates(self.job, scratch.path())?;
        fs::create_dir_all(folder)?;
        scratch.keep_as(&path, false)?;
        Ok(Some(path))
    }
}
