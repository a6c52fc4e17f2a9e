//! A pruned file as pieces of its original, so that its size is known before anything is written.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use super::{Keep, containers, elf};
use crate::blob::Blob;
use crate::format::reader::{Error, Result};
use crate::format::sniff;

const AT_ONCE: usize = 1 << 20;

#[derive(Debug)]
pub(super) enum Piece {
    Original(Range<usize>),
    New(Vec<u8>),
    Zeros(usize),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Original(range) => range.len(),
            Self::New(bytes) => bytes.len(),
            Self::Zeros(length) => *length,
        }
    }
}

pub(super) fn length_of(pieces: &[Piece]) -> usize {
    pieces.iter().map(Piece::len).sum()
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(super) pieces: Vec<Piece>,
    /// What takes the place of some of the original's bytes, by their offset.
    pub(super) patches: BTreeMap<usize, Vec<u8>>,
    /// The bytes of code that became zeros, and could not be cut out.
    pub zeroed: u64,
}

/// `None` where there is nothing to drop. The error is why the file must stay as it is.
pub(crate) fn of(bytes: &Blob, keep: Keep) -> Result<Option<Plan>> {
    if bytes.starts_with(b"\x7fELF") {
        return elf::plan(bytes, keep);
    }
    if sniff::container(bytes).is_none() {
        return Err(Error::Unsupported(
            "it is compressed, or in a format that is not rewritten".to_owned(),
        ));
    }
    let run = containers::prune_run(bytes, 0..bytes.len(), 0, keep)?;
    Ok(run.is_changed().then(|| Plan {
        pieces: run.packed(),
        ..Plan::default()
    }))
}

impl Plan {
    pub fn len(&self) -> u64 {
        length_of(&self.pieces) as u64
    }

    pub fn write(&self, original: &Blob, out: &mut impl Write) -> io::Result<()> {
        for piece in &self.pieces {
            match piece {
                Piece::New(bytes) => out.write_all(bytes)?,
                Piece::Zeros(length) => {
                    io::copy(&mut io::repeat(0).take(*length as u64), out)?;
                }
                Piece::Original(range) => self.write_patched(original, range.clone(), out)?,
            }
        }
        Ok(())
    }

    fn write_patched(
        &self,
        original: &Blob,
        range: Range<usize>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let mut at = range.start;
        for (&offset, patch) in self.patches.range(range.clone()) {
            if offset < at || offset + patch.len() > range.end {
                continue;
            }
            copy(original, at..offset, out)?;
            out.write_all(patch)?;
            at = offset + patch.len();
        }
        copy(original, at..range.end, out)
    }
}

/// A little at a time, so that a huge mapping does not stay in memory.
pub(super) fn copy(bytes: &Blob, range: Range<usize>, out: &mut impl Write) -> io::Result<()> {
    for start in range.clone().step_by(AT_ONCE) {
        let part = bytes.slice(start..range.end.min(start + AT_ONCE));
        out.write_all(&part)?;
        part.release();
    }
    Ok(())
}
