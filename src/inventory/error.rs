//! Why bytes cannot be had.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use super::Limit;
use crate::format::model::Status;
use crate::format::reader;
use crate::text;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Io(Arc<io::Error>),
    #[error("{} has changed since it was opened", .0.display())]
    Changed(PathBuf),
    #[error("not a regular file")]
    NotRegular,
    #[error("it is a device, not a file")]
    Device,
    #[error("it unpacks to {size} bytes or more, above the limit of {}; raise {}", text::bytes(.limit.most), .limit.setting)]
    TooLarge { size: u64, limit: Limit },
    #[error("the input unpacks to more than {} in all; raise {}", text::bytes(.0.most), .0.setting)]
    TooMuch(Limit),
    #[error("{what} are nested more than {} deep; raise {}", .limit.most, .limit.setting)]
    TooDeep { what: &'static str, limit: Limit },
    /// This machine's fault, not the input's.
    #[error("cannot unpack it into {}: {}. Set TMPDIR to a folder that has room", std::env::temp_dir().display(), .0)]
    Temporary(Arc<io::Error>),
    /// Valid, as far as we can tell.
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Damaged(#[from] reader::Error),
}

impl ReadError {
    pub fn damaged(problem: impl fmt::Display) -> Self {
        Self::Damaged(reader::Error::Other(problem.to_string()))
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Unsupported(_) => Status::Unsupported,
            Self::Damaged(error) => error.status(),
            _ => Status::Malformed,
        }
    }

    /// Says what damage is about. Other errors speak for themselves.
    pub fn within(self, what: &str) -> Self {
        if let Self::Damaged(damage) = &self {
            Self::damaged(format_args!("{what}: {damage}"))
        } else {
            self
        }
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}
