//! A Python package's `RECORD`, with the hashes and sizes of what changed.

use std::collections::BTreeMap;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::blob::Blob;

/// The hash and the size, as a row has them.
pub(super) type Stamp = [String; 2];

/// By path. `None` is a file that was dropped.
pub(super) type Changes = BTreeMap<String, Option<Stamp>>;

pub(super) fn stamp(bytes: &Blob) -> Stamp {
    const AT_ONCE: usize = 1 << 20;
    let mut hash = Sha256::new();
    for start in (0..bytes.len()).step_by(AT_ONCE) {
        let part = bytes.slice(start..start + AT_ONCE);
        hash.update(&*part);
        part.release();
    }
    [
        format!("sha256={}", URL_SAFE_NO_PAD.encode(hash.finalize())),
        bytes.len().to_string(),
    ]
}

/// `folder` is what its paths count from, among those of `changes`. `rename` gives a path's new name.
pub(super) fn rewritten(
    record: &[u8],
    folder: &str,
    changes: &Changes,
    rename: impl Fn(&str) -> String,
) -> io::Result<Vec<u8>> {
    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(record);
    let mut out = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::new());
    for row in rows.into_records() {
        let row = row?;
        let path = row.get(0).unwrap_or_default();
        match changes.get(&format!("{folder}{path}")) {
            Some(Some([hash, size])) => out.write_record([&rename(path), hash, size])?,
            Some(None) => {}
            None => out.write_record(
                [rename(path).as_str()]
                    .into_iter()
                    .chain(row.iter().skip(1)),
            )?,
        }
    }
    out.into_inner().map_err(|error| error.into_error())
}
