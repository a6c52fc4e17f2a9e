//! The facts that need a code object's instructions decoded. They are worked out when asked for, and kept.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::{CodeObject, Inventory, Object, ReadError, Row, for_each_opened};
use crate::blob::Blob;
use crate::isa::{self, Depth, Program, Summary};
use crate::text;

/// Of each kernel, or else why there is none.
type Summaries = [Result<Summary, Arc<str>>];
/// By [`Depth`].
pub(super) type SummariesByDepth = [OnceLock<Box<Summaries>>; 3];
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

fn reason(error: impl std::error::Error) -> Arc<str> {
    error.to_string().into()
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
        self.file()
            .cache
            .program(self.id(), || self.open_program(self.bytes()))
    }

    fn summaries(&self, depth: Depth) -> Option<&Summaries> {
        let kept = self.kept()?;
        // Each has the counts.
        let serving = if depth == Depth::Counts {
            &kept[..]
        } else {
            &kept[depth as usize..=depth as usize]
        };
        serving.iter().find_map(|kept| Some(&**kept.get()?))
    }

    pub fn needs_decoding(&self, depth: Depth) -> bool {
        let is_left_alone = depth == Depth::Advice && self.file().is_nvidias_own();
        self.kind.is_machine_code()
            && !self.kernels().is_empty()
            && self.summaries(depth).is_none()
            && !is_left_alone
    }

    /// From the payload if the caller has it in hand. Returns early, with nothing kept, once it is `cancelled`.
    pub fn decode(&self, depth: Depth, bytes: Option<Blob>, cancelled: Cancelled) {
        if !self.needs_decoding(depth) || cancelled() {
            return;
        }
        let Some(kept) = self.kept() else { return };
        let bytes = match bytes {
            Some(bytes) => Ok(bytes),
            None => self.bytes(),
        };
        let program = self.open_program(bytes.clone()).map_err(reason);
        // Not inside `get_or_init`: a thread that waits for its share of the work may take up this very object again.
        let summaries = self.kernels().par_iter().map(|kernel| {
            if cancelled() {
                return None;
            }
            Some(match &program {
                Ok(program) => Summary::of(program, kernel, depth).map_err(reason),
                Err(why) => Err(why.clone()),
            })
        });
        if let Some(summaries) = summaries.collect::<Option<Vec<_>>>() {
            kept[depth as usize].set(summaries.into()).ok();
        }
        if let Ok(bytes) = bytes {
            bytes.release();
        }
    }

    /// PTX is read only for the kernels that a question gets as far as, since most questions are about machine code.
    fn summarise_ptx(&self, depth: Depth) {
        if self.kind != crate::format::model::Kind::Ptx
            || depth == Depth::Advice
            || self.summaries(depth).is_some()
        {
            return;
        }
        let Some(kept) = self.kept() else { return };
        let module = self
            .bytes()
            .map(|bytes| isa::ptx::PtxModule::new(bytes.text().into()))
            .map_err(reason);
        let summaries = self.kernels().par_iter().map(|kernel| {
            let module = module.as_ref().map_err(Arc::clone)?;
            Ok(Summary::of_ptx(
                module,
                kernel.source_span().unwrap_or_default(),
                depth,
            ))
        });
        kept[depth as usize]
            .set(summaries.collect::<Vec<_>>().into())
            .ok();
    }

    pub(super) fn open_program(
        &self,
        bytes: Result<Blob, ReadError>,
    ) -> Result<Program, OpenError> {
        let bytes = bytes?;
        if let Some(how) = self.kind.viewer() {
            return Err(OpenError::Foreign(how));
        }
        let mut program = Program::open(bytes, self.built_for(), self.kernels())?;
        program.is_hand_written = self.kind == crate::format::model::Kind::Amdgpu
            && self.module().is_some_and(|module| {
                module
                    .compiler
                    .as_ref()
                    .is_none_or(|producer| producer.starts_with("Linker:"))
            });
        Ok(program)
    }
}

impl Row {
    fn summary(&self, depth: Depth) -> Option<&Result<Summary, Arc<str>>> {
        self.object.summaries(depth)?.get(self.kernel_index()?)
    }

    pub fn code(&self, depth: Depth) -> Option<&Summary> {
        self.kernel()?;
        self.object.decode(depth, None, &|| false);
        self.object.summarise_ptx(depth);
        self.summary(depth)?.as_ref().ok()
    }

    /// Without decoding the object's other kernels.
    pub fn code_unasked(&self, depth: Depth) -> Option<Summary> {
        if self.object.file().is_nvidias_own() {
            return None;
        }
        Summary::of(&*self.object.program().ok()?, self.kernel()?, depth).ok()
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
    objects: &[&Object],
    depth: Depth,
    cancelled: Cancelled,
    done: &(dyn Fn() + Sync),
) {
    for_each_opened(objects, cancelled, &|object| {
        let bytes = object.extent.as_ref().and_then(|extent| extent.open().ok());
        object.decode(depth, bytes, cancelled);
        done();
    });
}

/// Says how many kernels a question about instructions could not be answered for in full.
pub(crate) fn doubts(inventory: &Inventory) -> Option<String> {
    let decoded = inventory
        .objects()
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
