//! Answers that take more than a listing: findings, machine code, what runs where, sizes and changes.
//!
//! Each takes an inventory, which may still be loading, and returns a value that owns what it refers to.

pub(crate) mod allow;
pub(crate) mod coverage;
pub(crate) mod diff;
pub(crate) mod disasm;
pub(crate) mod findings;
pub(crate) mod runs_on;
pub(crate) mod size;

pub(crate) use coverage::coverage;
pub(crate) use runs_on::runs_on;
pub(crate) use size::size;
