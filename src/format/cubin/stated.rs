//! The spills and calls that the compiler records beside a cubin's instructions.

use super::attributes::{self, Attribute, Id};
use crate::format::elf::{Elf, Section};
use crate::format::reader::{Reader, Result};

/// The part of a code section's `sh_info` that is its function's symbol.
const SYMBOL_MASK: u32 = 0xff_ffff;

/// What the compiler says of the instructions.
#[derive(Default)]
pub(in crate::format) struct Stated {
    /// The section and offset of each spill or refill.
    pub spills: Vec<(usize, u32)>,
    /// The symbols of a caller and its callee.
    pub calls: Vec<(u32, u32)>,
    /// The symbols of the functions that call through a pointer, in separately compiled code.
    pub pointer_callers: Vec<u32>,
}

impl Stated {
    pub fn read(elf: &Elf) -> Result<Self> {
        let mut stated = Self::default();
        for section in elf.sections() {
            if section.is_named(".nv.callgraph") {
                let graph = Reader::new(elf.data(section)?);
                stated.add_graph(graph);
            } else if section.after_prefix(".nv.info.").is_some() {
                stated.add_function(elf, section)?;
            }
        }
        Ok(stated)
    }

    /// The graph has several lists, each after a pair of 0 and a negative number.
    fn add_graph(&mut self, graph: Reader) {
        const CALLS: i32 = -1;
        const POINTER_CALLS: i32 = -3;
        let mut list = CALLS;
        for (caller, other) in pairs(graph) {
            if caller == 0 && other.cast_signed() < 0 {
                list = other.cast_signed();
            } else if list == CALLS {
                self.calls.push((caller, other));
            } else if list == POINTER_CALLS {
                self.pointer_callers.push(caller);
            }
        }
    }

    fn add_function(&mut self, elf: &Elf, info: Section) -> Result<()> {
        let code = info.info() as usize;
        let caller = elf
            .section(code)
            .map_or(0, |code| code.info() & SYMBOL_MASK);
        for attribute in attributes::of(elf.data(info)?).flatten() {
            if attribute.id == Id::ANNOTATIONS {
                for offset in spills(attribute) {
                    self.spills.push((code, offset));
                }
            } else if attribute.id == Id::EXTERNS {
                let mut callees = attribute.payload();
                while let Ok(callee) = callees.u32("") {
                    self.calls.push((caller, callee));
                }
            }
        }
        Ok(())
    }
}

/// The offset of each instruction that is annotated as a spill or refill.
pub(super) fn spills(annotations: Attribute) -> impl Iterator<Item = u32> {
    const SPILL: u32 = 1;
    pairs(annotations.payload())
        .filter(|&(kind, _)| kind == SPILL)
        .map(|(_, offset)| offset)
}

fn pairs(mut numbers: Reader) -> impl Iterator<Item = (u32, u32)> {
    std::iter::from_fn(move || {
        let first = numbers.u32("").ok()?;
        let second = numbers.u32("").ok()?;
        Some((first, second))
    })
}
