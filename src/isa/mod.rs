//! From machine code to instructions, and what follows from them. Text is made last.

mod amd;
mod analysis;
mod bits;
pub(crate) mod external;
pub(crate) mod glossary;
mod graph;
mod instruction;
mod lines;
mod listing;
mod live;
mod loops;
mod nvidia;
mod program;
mod spills;
mod summary;
mod texts;

pub(crate) use analysis::Analysis;
pub(crate) use instruction::{Class, Flow, Instruction, Traits, mix};
pub(crate) use lines::{Frames, Position};
pub(crate) use listing::Disassembly;
pub(crate) use live::Live;
pub(crate) use loops::Loop;
pub(crate) use program::{Dialect, Error, Function, Program};
pub(crate) use spills::Spills;
pub(crate) use summary::{Depth, Summary};
