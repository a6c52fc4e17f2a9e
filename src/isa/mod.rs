//! From machine code to instructions, and what follows from them. Text is made last.

pub(crate) mod advice;
mod amd;
mod analysis;
mod bits;
mod budget;
mod code;
mod data_flow;
pub(crate) mod external;
pub(crate) mod glossary;
mod graph;
mod instruction;
mod lanes;
mod lines;
mod listing;
mod live;
mod loops;
mod nvidia;
mod operation;
mod program;
mod spills;
mod summary;
mod texts;
mod waits;

pub(crate) use analysis::Analysis;
pub(crate) use budget::{Budget, Span};
pub(crate) use instruction::{Class, Flow, Instruction, Traits, mix};
pub(crate) use lines::{Frames, Position};
pub(crate) use listing::Disassembly;
pub(crate) use live::Live;
pub(crate) use loops::Loop;
pub(crate) use nvidia::known_modifiers;
pub(crate) use program::{Dialect, Error, Function, Program};
pub(crate) use spills::Spills;
pub(crate) use summary::{Depth, Summary};
