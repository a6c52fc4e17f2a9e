//! From a stream to bytes that can be read in any order.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use crate::blob::{self, Blob};
use crate::inventory::ReadError;

/// Anything longer goes to an unlinked temporary file, and is mapped.
const IN_MEMORY: usize = 4 << 20;
/// Each chunk is as long as all before it, within these bounds.
const SHORTEST_CHUNK: u64 = 4 << 10;
const LONGEST_CHUNK: u64 = 256 << 10;

pub(super) struct Spooled {
    /// All that came before any damage.
    pub bytes: Blob,
    pub damage: Option<ReadError>,
}

/// `admit` is told the size so far and how much of it is new, and says whether the rest is still wanted.
pub(super) fn spool(
    mut stream: impl Read,
    admit: impl Fn(u64, u64) -> Result<bool, ReadError>,
) -> Result<Spooled, ReadError> {
    let mut buffer = blob::spare_buffer();
    let mut file = None;
    let mut size: u64 = 0;
    buffer.clear();
    let damage = loop {
        let before = buffer.len();
        let chunk = size.clamp(SHORTEST_CHUNK, LONGEST_CHUNK);
        // A decoder that meets damage drops what it made in that read. How much must not hang on the buffer's past.
        buffer.reserve(chunk as usize);
        let outcome = stream
            .by_ref()
            .take(chunk)
            .read_to_end(&mut buffer)
            .map_err(ReadError::damaged);
        let more = (buffer.len() - before) as u64;
        size += more;
        let goes_on = admit(size, more).inspect_err(|_| buffer.truncate(before));
        if file.is_none() && buffer.len() > IN_MEMORY {
            file = Some(tempfile::tempfile().map_err(unusable)?);
        }
        if let Some(file) = &mut file {
            append(file, &buffer).map_err(unusable)?;
            buffer.clear();
        }
        match goes_on.and_then(|goes_on| outcome.map(|_| goes_on)) {
            Ok(true) if more == chunk => {}
            outcome => break outcome.err(),
        }
    };
    let in_memory = Blob::from(buffer);
    Ok(Spooled {
        bytes: file.map_or(Ok(in_memory), map).map_err(unusable)?,
        damage,
    })
}

/// Zeros become a hole, which takes no room.
fn append(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    if bytes.iter().all(|&byte| byte == 0) {
        file.seek_relative(bytes.len() as i64)
    } else {
        file.write_all(bytes)
    }
}

fn map(mut file: File) -> io::Result<Blob> {
    let length = file.stream_position()?;
    file.set_len(length)?;
    Blob::of_temporary(&file)
}

fn unusable(error: io::Error) -> ReadError {
    ReadError::Temporary(error.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::sniff::Codec;
    use crate::load::codec::Frames;

    #[test]
    fn a_damaged_stream_gives_the_same_bytes_whatever_was_read_before() {
        let damaged = include_bytes!("../../fixtures/cases/gates/bzip2-flip/ops.tar.bz2");
        let mut lengths = Vec::new();
        for capacity in [0, 3_000, 50_000, 1 << 20] {
            blob::spare_buffer();
            drop(Blob::from(Vec::with_capacity(capacity)));
            let stream = Frames::new(Codec::Bzip2, damaged).unwrap();
            let spooled = spool(stream, |_, _| Ok(true)).unwrap();
            assert!(spooled.damage.is_some());
            lengths.push(spooled.bytes.len());
        }
        assert!(lengths[0] > 0);
        assert_eq!(lengths, [lengths[0]; 4]);
    }
}
