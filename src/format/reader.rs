//! Checked reads, so that format code has no indexing and every failure names its field.

use std::cell::Cell;
use std::ops::Range;

use super::model::Status;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{field} at {offset:#x} needs {needed} bytes, but {left} remain")]
    Truncated {
        field: &'static str,
        offset: u64,
        needed: u64,
        left: u64,
    },
    #[error("{field} at {offset:#x} cannot be {value}")]
    Invalid {
        field: &'static str,
        offset: u64,
        value: u64,
    },
    #[error("the {method} stream holds more than {limit} bytes")]
    TooLarge { method: &'static str, limit: u64 },
    /// Valid, as far as we can tell.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Other(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn unknown_version(format: &str, version: impl std::fmt::Display) -> Self {
        Self::Unsupported(format!(
            "{format} version {version} is not one that we know"
        ))
    }

    pub fn status(&self) -> Status {
        if let Self::Unsupported(_) = self {
            Status::Unsupported
        } else {
            Status::Malformed
        }
    }
    /// Names the structure that another crate's error is about.
    pub fn about<E: std::fmt::Display>(what: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Other(format!("{what}: {cause}"))
    }
}

/// A little-endian cursor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a> {
    data: &'a [u8],
    position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, position: 0 }
    }

    /// Another cursor over the same data.
    pub fn at(&self, position: u64) -> Self {
        Self {
            data: self.data,
            position,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn left(&self) -> u64 {
        (self.data.len() as u64).saturating_sub(self.position)
    }

    /// The place of the next `length` bytes.
    pub fn span(&mut self, length: u64, field: &'static str) -> Result<Range<usize>> {
        if length > self.left() || self.position > self.data.len() as u64 {
            return Err(Error::Truncated {
                field,
                offset: self.position,
                needed: length,
                left: self.left(),
            });
        }
        self.position += length;
        Ok((self.position - length) as usize..self.position as usize)
    }

    /// The place of all that remains.
    pub fn rest(&self) -> Range<usize> {
        self.data.len() - self.left() as usize..self.data.len()
    }

    pub fn take(&mut self, length: u64, field: &'static str) -> Result<&'a [u8]> {
        Ok(&self.data[self.span(length, field)?])
    }

    pub fn array<const N: usize>(&mut self, field: &'static str) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N as u64, field)?);
        Ok(bytes)
    }

    pub fn u16(&mut self, field: &'static str) -> Result<u16> {
        self.array(field).map(u16::from_le_bytes)
    }

    pub fn u32(&mut self, field: &'static str) -> Result<u32> {
        self.array(field).map(u32::from_le_bytes)
    }

    pub fn u64(&mut self, field: &'static str) -> Result<u64> {
        self.array(field).map(u64::from_le_bytes)
    }

    /// The text up to a NUL or the end, but at most `longest` bytes of it.
    pub fn text(&self, longest: usize) -> &'a [u8] {
        let rest = &self.data[self.rest()];
        until_nul(&rest[..rest.len().min(longest)])
    }
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The bytes may be in a mapping that changes, so they are copied before they are validated.
pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec())
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Keeps work in proportion to the input where its tables can point at the same bytes over and over.
#[derive(Debug)]
pub(crate) struct Budget {
    left: Cell<u64>,
}

impl Budget {
    pub fn for_input(length: usize) -> Self {
        let passes = (length as u64).saturating_mul(16);
        Self {
            left: Cell::new(passes.saturating_add(1 << 20)),
        }
    }

    pub fn spend(&self, amount: usize, what: &'static str) -> Result<()> {
        let Some(left) = self.left.get().checked_sub(amount as u64) else {
            self.left.set(0);
            return Err(Error::Other(format!(
                "{what} refer to the same bytes over and over"
            )));
        };
        self.left.set(left);
        Ok(())
    }
}
