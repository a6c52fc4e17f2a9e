//! What the files of one reading share: the readers' state, and what was dear to unpack or open.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Extent, ObjectId, ReadError};
use crate::blob::Blob;
use crate::format::ReadContext;
use crate::isa::Program;

/// The newest come first.
#[derive(Default)]
pub(crate) struct Cache {
    blobs: Mutex<VecDeque<(Extent, Blob)>>,
    programs: Mutex<VecDeque<(ObjectId, Arc<Program>)>>,
    pub(super) readers: ReadContext,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cache")
    }
}

impl Cache {
    const BYTES: usize = 256 << 20;
    const ENTRIES: usize = 64;
    const PROGRAMS: usize = 4;

    pub fn new(readers: ReadContext) -> Self {
        Self {
            readers,
            ..Self::default()
        }
    }

    pub fn open(&self, extent: &Extent) -> Result<Blob, ReadError> {
        let blob = extent.open()?;
        if blob.heap_size() > 0 {
            let mut kept = self.blobs.lock().unwrap_or_else(PoisonError::into_inner);
            kept.retain(|(other, _)| !other.shares_source(extent));
            kept.push_front((extent.clone(), blob.clone()));
            // The newest stays whatever its size, or a large bundle would be unpacked again for each entry.
            while kept.len() > Self::ENTRIES
                || (kept.len() > 1
                    && kept.iter().map(|(_, blob)| blob.heap_size()).sum::<usize>() > Self::BYTES)
            {
                kept.pop_back();
            }
        }
        Ok(blob)
    }

    /// For when an input has changed, so that nothing is shown from a mapping that is half rewritten. The blobs are
    /// copies, and stay: they are all that is left of the older build to compare with.
    pub fn release_mappings(&self) {
        self.programs().clear();
    }

    fn programs(&self) -> MutexGuard<'_, VecDeque<(ObjectId, Arc<Program>)>> {
        self.programs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn program<E>(
        &self,
        id: ObjectId,
        open: impl FnOnce() -> Result<Program, E>,
    ) -> Result<Arc<Program>, E> {
        if let Some((_, program)) = self.programs().iter().find(|(known, _)| *known == id) {
            return Ok(program.clone());
        }
        let program = Arc::new(open()?);
        let mut kept = self.programs();
        kept.truncate(Self::PROGRAMS - 1);
        kept.push_front((id, program.clone()));
        Ok(program)
    }
}
