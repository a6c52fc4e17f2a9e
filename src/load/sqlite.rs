//! Opens a stranger's SQLite file so that no query on it can write, or run for long.

use std::fmt::Write;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use crate::blob::scratch::ScratchFile;
use crate::inventory::ReadError;

/// SQLite asks whether to go on after this many steps of its machine.
const STEPS_AT_ONCE: usize = 1000;
/// Reading a table takes less than a step for each byte.
const STEPS_PER_BYTE: usize = 8;

pub(super) struct Database {
    pub connection: Connection,
    /// After the connection, so that it is removed once that is closed.
    _copy: Option<ScratchFile>,
}

impl From<rusqlite::Error> for ReadError {
    fn from(error: rusqlite::Error) -> Self {
        Self::damaged(format_args!("damaged database: {error}"))
    }
}

impl Database {
    /// `path` is where the bytes lie, if they are a file on disk.
    pub fn open(bytes: &[u8], path: Option<&Path>) -> Result<Self, ReadError> {
        if let Some(path) = path {
            return Ok(Self {
                connection: connect(path, bytes.len())?,
                _copy: None,
            });
        }
        let copy = ScratchFile::write(&std::env::temp_dir(), bytes, true)
            .map_err(|error| ReadError::Temporary(error.into()))?;
        Ok(Self {
            connection: connect(copy.path(), bytes.len())?,
            _copy: Some(copy),
        })
    }
}

fn connect(path: &Path, size: usize) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(
        immutable_uri(path),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_limit(
        Limit::SQLITE_LIMIT_LENGTH,
        size.try_into().unwrap_or(i32::MAX),
    )?;
    let mut rounds_left = size.saturating_mul(STEPS_PER_BYTE) / STEPS_AT_ONCE + 100;
    let is_spent = move || {
        rounds_left = rounds_left.saturating_sub(1);
        rounds_left == 0
    };
    connection.progress_handler(STEPS_AT_ONCE as i32, Some(is_spent))?;
    Ok(connection)
}

/// Without `immutable`, SQLite would make a journal or a lock file beside the input.
fn immutable_uri(path: &Path) -> String {
    let mut uri = "file:".to_owned();
    for byte in path.as_os_str().as_encoded_bytes() {
        write!(uri, "%{byte:02x}").ok();
    }
    uri + "?immutable=1"
}
