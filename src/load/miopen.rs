//! MIOpen's kernel databases: a table with a code object in each row, mostly as a bzip2 stream.

use std::io::{self, Read};

use super::place::Place;
use super::spool;
use super::sqlite::Database;
use super::stream::{Opened, Unpacker};
use crate::blob::Blob;
use crate::format::compression::{Method, Packing};
use crate::format::container::Entry;
use crate::format::model::Status;
use crate::format::reader::lossy;
use crate::inventory::{DiskFile, ReadError};

/// A row's bytes lie on pages all over the file, so they are copied out, back to back.
pub(super) struct Stored {
    pub bytes: Blob,
    pub entries: Vec<Entry>,
}

pub(super) fn code_objects(
    place: &Place,
    file: &Opened,
    unpacker: Unpacker,
) -> Result<Stored, ReadError> {
    let path = place.own_file().map(|file| file.path.as_path());
    let database = Database::open(&file.bytes, path)?;
    let mut query = database
        .connection
        .prepare("SELECT kernel_name, kernel_args, kernel_blob, uncompressed_size FROM kern_db")?;
    let mut blobs = Blobs {
        rows: query.query([])?,
        entries: Vec::new(),
        current: io::Cursor::default(),
        end: 0,
    };
    let spooled = spool::spool(&mut blobs, |size, more| {
        if size > file.bytes.len() as u64 {
            return Err(ReadError::damaged(
                "its rows hold more than the whole database",
            ));
        }
        unpacker.allowance.spend(more)?;
        Ok(true)
    })?;
    let mut entries = blobs.entries;
    entries.retain(|entry| entry.stored.end <= spooled.bytes.len());
    if let Some(damage) = file.damage.clone().or(spooled.damage) {
        entries.push(Entry::damage(damage));
    }
    if let Some(path) = path {
        let mut journal = path.as_os_str().to_owned();
        journal.push("-wal");
        if DiskFile::regular(journal.as_ref()).is_ok_and(|journal| journal.size() > 0) {
            entries.push(Entry::unread(Status::Unsupported, "its newest rows are in a -wal file, which is not read: end the program that uses it"));
        }
    }
    Ok(Stored {
        bytes: spooled.bytes,
        entries,
    })
}

/// The bytes of all rows as one stream, which notes an entry for each row that it begins.
struct Blobs<'a> {
    rows: rusqlite::Rows<'a>,
    entries: Vec<Entry>,
    current: io::Cursor<Vec<u8>>,
    end: usize,
}

impl Blobs<'_> {
    /// False after the last.
    fn next_row(&mut self) -> rusqlite::Result<bool> {
        let Some(row) = self.rows.next()? else {
            return Ok(false);
        };
        let blob: Vec<u8> = row.get(2)?;
        let packing = Packing {
            method: Method::Bzip2,
            stream_len: blob.len(),
            claimed_size: row.get::<_, i64>(3)?.try_into().ok(),
        };
        self.entries.push(Entry {
            stored: self.end..self.end + blob.len(),
            packing: blob.starts_with(b"BZh").then_some(packing),
            source_name: Some(short_text(row, 0)?),
            options: Some(short_text(row, 1)?.trim().to_owned()),
            ..Entry::default()
        });
        self.end += blob.len();
        self.current = io::Cursor::new(blob);
        Ok(true)
    }
}

fn short_text(row: &rusqlite::Row, column: usize) -> rusqlite::Result<String> {
    const LONGEST: usize = 4096;
    let bytes = row.get_ref(column)?.as_bytes().unwrap_or_default();
    Ok(lossy(&bytes[..bytes.len().min(LONGEST)]))
}

impl Read for Blobs<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if !self
                .next_row()
                .map_err(|error| io::Error::other(ReadError::from(error)))?
            {
                return Ok(0);
            }
        }
    }
}
