//! What one input may make us unpack.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::ReadError;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub most: u64,
    /// What the caller's user knows it by.
    pub setting: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub buffer: Limit,
    pub total: Limit,
    pub depth: Limit,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            buffer: Limit {
                most: 16 << 30,
                setting: "max_unpacked",
            },
            total: Limit {
                most: 256 << 30,
                setting: "max_total",
            },
            depth: Limit {
                most: 8,
                setting: "max_depth",
            },
        }
    }
}

impl Limits {
    /// Each level takes some stack.
    const DEEPEST: u64 = 64;

    /// Refuses to open what lies inside `depth` others, if that would pass the limit.
    pub fn admit_depth(&self, depth: usize, what: &'static str) -> Result<(), ReadError> {
        let limit = Limit {
            most: self.depth.most.min(Self::DEEPEST),
            ..self.depth
        };
        if (depth as u64) < limit.most {
            Ok(())
        } else {
            Err(ReadError::TooDeep { what, limit })
        }
    }

    pub fn admit_buffer(&self, size: u64) -> Result<(), ReadError> {
        if size <= self.buffer.most {
            Ok(())
        } else {
            Err(ReadError::TooLarge {
                size,
                limit: self.buffer,
            })
        }
    }
}

/// What is left of one input's limits.
#[derive(Debug)]
pub(crate) struct Allowance {
    pub limits: Limits,
    unpacked: AtomicU64,
}

impl Allowance {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            unpacked: AtomicU64::new(0),
        })
    }

    /// Refuses a buffer of this size if it would pass a limit.
    pub fn admit(&self, size: u64) -> Result<(), ReadError> {
        self.limits.admit_buffer(size)?;
        self.admit_total(self.unpacked.load(Relaxed).saturating_add(size))
    }

    /// Counts bytes that were unpacked. Others may have been meanwhile, so this can fail where `admit` did not.
    pub fn spend(&self, size: u64) -> Result<(), ReadError> {
        self.admit_total(self.unpacked.fetch_add(size, Relaxed).saturating_add(size))
    }

    fn admit_total(&self, total: u64) -> Result<(), ReadError> {
        if total <= self.limits.total.most {
            Ok(())
        } else {
            Err(ReadError::TooMuch(self.limits.total))
        }
    }
}
