//! From a stream to bytes that can be read in any order.

use std::io::{self, Read, Write};

use super::blob::Blob;
use super::load::Job;

/// Anything longer goes to an unlinked temporary file, and is mapped.
const IN_MEMORY: usize = 256 << 10;

pub(super) struct Spooled {
    /// All that came before any damage.
    pub bytes: Blob,
    pub damage: Option<String>,
}

/// Stops early, and without damage, once it is no longer `wanted`.
pub(super) fn spool(mut stream: impl Read, job: &Job, wanted: impl Fn() -> bool) -> Spooled {
    let (mut chunk, mut file, mut size) = (Vec::new(), None, 0);
    let mut next_chunk = || -> io::Result<bool> {
        chunk.clear();
        let outcome = stream.by_ref().take(IN_MEMORY as u64).read_to_end(&mut chunk);
        let is_full = chunk.len() == IN_MEMORY;
        if is_full && file.is_none() {
            file = Some(tempfile::tempfile().map_err(in_temporary_folder)?);
        }
        file.iter().try_for_each(|mut file| file.write_all(&chunk)).map_err(in_temporary_folder)?;
        size += chunk.len() as u64;
        job.allowance.admit(size).map_err(io::Error::other)?;
        outcome.map(|_| is_full && wanted())
    };
    let mut damage = loop {
        match next_chunk() {
            Ok(true) => {}
            outcome => break outcome.err(),
        }
    };
    job.allowance.spend(size);
    chunk.shrink_to_fit();
    let bytes = file.map_or(Ok(chunk.into()), |file| Blob::map(&file)).unwrap_or_else(|error| {
        damage = Some(error);
        Vec::new().into()
    });
    Spooled { bytes, damage: damage.map(|error| error.to_string()) }
}

fn in_temporary_folder(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot unpack it into {}: {error}", std::env::temp_dir().display()))
}
