//! One value's definitions and uses, and the names of registers.

use foldhash::HashSet;

use super::live::{ACCUMULATORS, SCALARS};
use super::{Analysis, Dialect};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Touch {
    Defines,
    Uses,
}

/// A register of an instruction, and whether that writes it.
pub(crate) type Handle = (u32, Touch);

impl Analysis {
    /// The first register of each operand, the results first.
    pub fn registers_of(&self, index: usize) -> Vec<Handle> {
        let Some(traffic) = &self.traffic else {
            return Vec::new();
        };
        let mut handles = Vec::new();
        for (is_write, touch) in [(true, Touch::Defines), (false, Touch::Uses)] {
            for access in traffic.accesses.of(index, is_write) {
                if !handles.contains(&(access.registers.start, touch)) {
                    handles.push((access.registers.start, touch));
                }
            }
        }
        handles
    }

    pub fn register_name(&self, register: u32) -> String {
        match (self.listing.function.dialect, register) {
            (Dialect::Ptx, _) => self.register_names[register as usize].clone(),
            (Dialect::Sass, SCALARS..) => format!("UR{}", register - SCALARS),
            (Dialect::Sass, _) => format!("R{register}"),
            (Dialect::Amd, SCALARS..) => format!("s{}", register - SCALARS),
            (Dialect::Amd, ACCUMULATORS..) => format!("a{}", register - ACCUMULATORS),
            (Dialect::Amd, _) => format!("v{register}"),
        }
    }

    /// The instructions that read or write the register of this name, within a wider operand too.
    pub fn mentions_of(&self, name: &str) -> Vec<usize> {
        let digits = name.trim_start_matches(char::is_alphabetic);
        let first = match (
            self.listing.function.dialect,
            &*name[..name.len() - digits.len()].to_lowercase(),
        ) {
            (Dialect::Sass, "r") | (Dialect::Amd, "v") => 0,
            (Dialect::Sass, "ur") | (Dialect::Amd, "s") => SCALARS,
            (Dialect::Amd, "a") => ACCUMULATORS,
            _ => return Vec::new(),
        };
        let (Ok(number @ ..SCALARS), Some(traffic)) = (digits.parse::<u32>(), &self.traffic) else {
            return Vec::new();
        };
        let mentions = |index: usize| {
            [true, false].into_iter().any(|is_write| {
                traffic
                    .accesses
                    .of(index, is_write)
                    .any(|access| access.registers.contains(&(first + number)))
            })
        };
        (0..self.listing.instructions.len())
            .filter(|&index| mentions(index))
            .collect()
    }

    /// The definitions of the value that an instruction has in a register, and all their uses, in order.
    pub fn trace(&self, index: usize, (register, touch): Handle) -> Vec<(usize, Touch)> {
        let definitions = if touch == Touch::Defines {
            vec![index]
        } else {
            self.definitions(index, register)
        };
        let mut found: Vec<(usize, Touch)> =
            definitions.iter().map(|&at| (at, Touch::Defines)).collect();
        found.extend(
            self.uses(&definitions, register)
                .into_iter()
                .map(|at| (at, Touch::Uses)),
        );
        found.push((index, touch));
        found.sort_unstable();
        found.dedup_by_key(|(at, _)| *at);
        found
    }

    /// `None` where it does not write the register; else whether all of the old value is gone.
    fn overwrites(&self, index: usize, register: u32) -> Option<bool> {
        let write = self
            .traffic
            .as_ref()?
            .accesses
            .of(index, true)
            .find(|write| write.registers.contains(&register))?;
        Some(!write.is_guarded && write.halves == super::live::Halves::Both)
    }

    fn definitions(&self, index: usize, register: u32) -> Vec<usize> {
        let mut found = Vec::new();
        let Some(graph) = self.traffic.as_ref().map(|traffic| &traffic.graph) else {
            return found;
        };
        let mut seen = HashSet::default();
        let mut pending = vec![(graph.block_of(index), index)];
        'ways: while let Some((block, end)) = pending.pop() {
            for at in (graph.instructions(block).start..end).rev() {
                if let Some(ends_old_value) = self.overwrites(at, register) {
                    found.push(at);
                    if ends_old_value {
                        continue 'ways;
                    }
                }
            }
            let before = graph.predecessors[block]
                .iter()
                .filter(|&&other| seen.insert(other));
            pending.extend(before.map(|&other| (other, graph.instructions(other).end)));
        }
        found
    }

    fn uses(&self, definitions: &[usize], register: u32) -> Vec<usize> {
        let mut found = Vec::new();
        let Some(traffic) = &self.traffic else {
            return found;
        };
        let graph = &traffic.graph;
        let mut seen = vec![false; self.listing.instructions.len()];
        let mut pending: Vec<(usize, usize)> = definitions
            .iter()
            .map(|&at| (graph.block_of(at), at + 1))
            .collect();
        'ways: while let Some((block, start)) = pending.pop() {
            for (at, is_seen) in (start..).zip(&mut seen[start..graph.instructions(block).end]) {
                if std::mem::replace(is_seen, true) {
                    continue 'ways;
                }
                if traffic
                    .accesses
                    .of(at, false)
                    .any(|read| read.registers.contains(&register))
                {
                    found.push(at);
                }
                if self.overwrites(at, register) == Some(true) {
                    continue 'ways;
                }
            }
            pending.extend(
                graph.successors[block]
                    .iter()
                    .map(|&next| (next, graph.instructions(next).start)),
            );
        }
        found
    }
}
