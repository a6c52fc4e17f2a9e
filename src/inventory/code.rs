//! The facts that need a code object's instructions decoded. They are worked out when asked for, and kept.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::{CodeObject, ReadError, Row};
use crate::blob::Blob;
use crate::isa::{self, Depth, Program, Summary};
use crate::text;

/// Of each kernel, or else why there is none.
type Summaries = [Result<Summary, Arc<str>>];
/// By [`Depth`].
pub(super) type Kept = [OnceLock<Box<Summaries>>; 2];
pub(crate) type Cancelled<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error(transparent)]
    Code(#[from] isa::Error),
    #[error("{0}")]
    Foreign(&'static str),
}

impl CodeObject {
    /// The last few stay open, since their kernels are mostly asked for one after another.
    pub fn program(&self) -> Result<Arc<Program>, OpenError> {
        if let Some(how) = self.kind.viewer() {
            return Err(OpenError::Foreign(how));
        }
        if !self.kind.is_machine_code() {
            return Err(isa::Error::NotCompiled.into());
        }
        self.file().cache.program(&self.contents, || {
            Ok(Program::open(self.bytes()?, self.built_for())?)
        })
    }

    fn summaries(&self, depth: Depth) -> Option<&Summaries> {
        self.kept()?[depth as usize..]
            .iter()
            .find_map(|kept| Some(&**kept.get()?))
    }

    pub fn needs_decoding(&self, depth: Depth) -> bool {
        self.kind.is_machine_code() && !self.kernels().is_empty() && self.summaries(depth).is_none()
    }

    /// From the payload if the caller has it in hand. Returns early, with nothing kept, once it is `cancelled`.
    pub fn decode(&self, depth: Depth, bytes: Option<Blob>, cancelled: Cancelled) {
        let Some(kept) = self
            .kept()
            .filter(|_| self.needs_decoding(depth) && !cancelled())
        else {
            return;
        };
        let reason = |error: &dyn std::error::Error| Arc::<str>::from(error.to_string());
        let bytes = bytes
            .map_or_else(|| self.bytes(), Ok)
            .map_err(|error| reason(&error));
        let open = |bytes| match self.kind.viewer() {
            Some(how) => Err(Arc::from(how)),
            None => Program::open(bytes, self.built_for()).map_err(|error| reason(&error)),
        };
        let program = bytes.clone().and_then(open);
        let summarise = |kernel| {
            let program = program.as_ref().map_err(Arc::clone)?;
            Summary::of(program, kernel, depth).map_err(|error| reason(&error))
        };
        // Not inside `get_or_init`: a thread that waits for its share of the work may take up this very object again.
        let summaries = self
            .kernels()
            .par_iter()
            .map(|kernel| (!cancelled()).then(|| summarise(kernel)));
        if let Some(summaries) = summaries.collect::<Option<Vec<_>>>() {
            kept[depth as usize].set(summaries.into()).ok();
        }
        bytes.iter().for_each(Blob::release);
    }
}

impl Row {
    fn summary(&self, depth: Depth) -> Option<&Result<Summary, Arc<str>>> {
        self.object.summaries(depth)?.get(self.kernel_index()?)
    }

    pub fn code(&self, depth: Depth) -> Option<&Summary> {
        self.kernel()?;
        self.object.decode(depth, None, &|| false);
        self.summary(depth)?.as_ref().ok()
    }

    /// For a fact sheet, without decoding the object's other kernels. NVIDIA's licence restricts disassembling its own
    /// libraries, so those are left alone until the user asks about instructions.
    pub fn code_unasked(&self) -> Option<Summary> {
        const OWN_LIBRARIES: [&str; 6] =
            ["cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse"];
        let file = self.object.file();
        let name = file.base_name().trim_start_matches("lib");
        if file.owner().starts_with("nvidia-")
            || OWN_LIBRARIES
                .iter()
                .any(|library| name.starts_with(library))
        {
            return None;
        }
        Summary::of(&*self.object.program().ok()?, self.kernel()?, Depth::Counts).ok()
    }

    /// Why its facts from the instructions are incomplete, if they have been asked for.
    pub fn code_note(&self) -> Option<String> {
        match self.summary(Depth::Counts)? {
            Ok(Summary { unknown: 0, .. }) => None,
            Ok(Summary { unknown, .. }) => Some(format!(
                "it has {}, so its counts may be too low",
                text::count(*unknown as usize, "unknown instruction")
            )),
            Err(reason) => Some(format!("its instructions were not read: {reason}")),
        }
    }
}

/// Decodes in parallel, unpacking what objects share only once. `done` is told of each.
pub(crate) fn decode_all(
    objects: &[&Arc<CodeObject>],
    depth: Depth,
    cancelled: Cancelled,
    done: &(dyn Fn() + Sync),
) {
    objects
        .par_chunk_by(|a, b| Arc::ptr_eq(a.file(), b.file()))
        .filter(|_| !cancelled())
        .for_each(|file| {
            let _held = file[0]
                .extent
                .as_ref()
                .map(|extent| extent.packed().unwrap_or(extent).open());
            file.par_chunk_by(|a, b| a.shares_source(b))
                .filter(|_| !cancelled())
                .for_each(|run| {
                    let _held = run[0]
                        .extent
                        .as_ref()
                        .filter(|_| run.len() > 1)
                        .map(super::Extent::open);
                    run.par_iter().filter(|_| !cancelled()).for_each(|object| {
                        object.decode(
                            depth,
                            object.extent.as_ref().and_then(|extent| extent.open().ok()),
                            cancelled,
                        );
                        done();
                    });
                });
        });
}

/// Says how many kernels a question about instructions could not be answered for in full.
pub(crate) fn doubts(objects: &[Arc<CodeObject>]) -> Option<String> {
    let decoded = objects
        .iter()
        .filter(|object| object.summaries(Depth::Counts).is_some());
    let mut notes = decoded
        .flat_map(Row::kernels_of)
        .filter_map(|row| Some((row.code_note()?, row)));
    let (note, row) = notes.next()?;
    let kernels = text::count(1 + notes.count(), "kernel");
    Some(format!(
        "{kernels} could not be decoded in full; `notes` says why. One for {}: {note}",
        row.object.target_name()
    ))
}
