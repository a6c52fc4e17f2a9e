//! The facts of a kernel that its instructions tell, small enough to keep for a whole library.

use super::loops::Loops;
use super::program::Decoder;
use super::{Class, Error, Program};
use crate::format::model::Kernel;
use crate::name::Name;

/// How much is worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    Counts,
    /// Loops and live registers too, which take several times as long.
    Flow,
    /// Loops and the rules of advice, without live registers.
    Advice,
}

#[derive(Debug)]
pub(crate) struct Summary {
    decoder: Decoder,
    ids: Box<[u16]>,
    /// The unknown ones included, and padding aside.
    pub instructions: u32,
    pub unknown: u32,
    pub matrix_ops: u32,
    pub fp64_ops: u32,
    pub atomic_ops: u32,
    pub async_copies: u32,
    pub local_ops: u32,
    pub widest_load: Option<u32>,
    pub calls: Box<[Name]>,
    /// These three need [`Depth::Flow`].
    pub loops: u32,
    /// With its callees'. `None` where there may be some that cannot be told.
    pub loop_spills: Option<u32>,
    pub peak_live: Option<u32>,
    /// Needs [`Depth::Advice`].
    pub review: super::advice::Review,
    /// NVIDIA's mnemonics by their ids, each with a modifier that it has.
    modified: Box<[(u16, &'static str)]>,
}

impl Program {
    /// How many of AMD's numbered scalar registers a kernel's instructions reach. `None` where that is not known.
    pub fn scalars_reached(&self, kernel: &Kernel) -> Option<u32> {
        /// The special ones follow.
        const NUMBERED: u32 = 102;
        let function = self.kernel(kernel).ok()?;
        let decoded = self
            .decode(&function, self.code_without_padding(&function))
            .ok()?;
        if !decoded.callees.is_empty() || decoded.calls_pointer {
            return None;
        }
        let loops = Loops::default();
        let code = super::code::Code::of(self, &function, &decoded.instructions, &loops)?;
        let ends = code
            .traffic()?
            .accesses
            .all
            .iter()
            .filter_map(|access| access.registers.end.checked_sub(super::live::SCALARS));
        ends.filter(|&end| end <= NUMBERED).max()
    }
}

impl Summary {
    pub fn of(program: &Program, kernel: &Kernel, depth: Depth) -> Result<Self, Error> {
        let function = program.kernel(kernel)?;
        let decoder = program.decoder()?;
        let decoded = program.decode(&function, program.code_without_padding(&function))?;
        let mut is_used = vec![false; decoder.mnemonics().len()];
        let mut classes = [0; Class::Unknown as usize + 1];
        let mut fp64_ops = 0;
        let mut atomic_ops = 0;
        let mut async_copies = 0;
        let mut widest = 0;
        let mut modified = Vec::new();
        for instruction in &decoded.instructions {
            for id in instruction.ids {
                is_used[usize::from(id)] = true;
            }
            classes[instruction.class as usize] += 1;
            if let Some(modifier) = instruction.modifier
                && !modified.contains(&(instruction.ids[0], modifier))
            {
                modified.push((instruction.ids[0], modifier));
            }
            fp64_ops += u32::from(instruction.traits.is_fp64);
            atomic_ops += u32::from(instruction.traits.is_atomic);
            async_copies += u32::from(instruction.traits.is_async_copy);
            widest = widest.max(instruction.traits.loaded_bytes);
        }
        let mut calls: Vec<_> = decoded
            .callees
            .iter()
            .map(|&callee| program.name_of(callee))
            .collect();
        if decoded.calls_pointer {
            calls.push(Name::new("(indirect)"));
        }
        calls.sort_by(|a, b| a.stored().cmp(b.stored()));
        calls.dedup();
        let mut loops = Loops::default();
        let mut live = None;
        let mut loop_spills = None;
        if depth == Depth::Flow {
            loops = program.loops(&function, &decoded.instructions);
            live = program.live(&function, &decoded.instructions);
            let spills = program.spills_in(&function, &decoded, &loops);
            if spills.doubt.is_none() {
                loop_spills = Some(spills.in_loops);
            }
        }
        let mut review = super::advice::Review::default();
        if depth == Depth::Advice {
            loops = program.loops(&function, &decoded.instructions);
            if let Some(code) =
                super::code::Code::of(program, &function, &decoded.instructions, &loops)
            {
                review = super::advice::review(program, &code);
            }
        }
        Ok(Self {
            review,
            modified: modified.into(),
            loops: loops.all.len() as u32,
            loop_spills,
            peak_live: live.and_then(|(live, _)| live.iter().map(|live| live.total.into()).max()),
            decoder,
            ids: (1..is_used.len() as u16)
                .filter(|&id| is_used[usize::from(id)])
                .collect(),
            instructions: decoded.instructions.len() as u32,
            unknown: classes[Class::Unknown as usize],
            matrix_ops: classes[Class::Matrix as usize],
            fp64_ops,
            atomic_ops,
            async_copies,
            local_ops: classes[Class::Scratch as usize],
            widest_load: (widest > 0).then_some(widest.into()),
            calls: calls.into(),
        })
    }

    pub fn uses(&self) -> impl Iterator<Item = &'static str> {
        let mnemonics = self.decoder.mnemonics();
        self.ids
            .iter()
            .map(move |&id| mnemonics[usize::from(id)].as_str())
    }

    /// As in `LDG.128`.
    pub fn uses_with_modifiers(&self) -> impl Iterator<Item = String> {
        let mnemonics = self.decoder.mnemonics();
        self.modified
            .iter()
            .map(move |&(id, modifier)| format!("{}.{modifier}", mnemonics[usize::from(id)]))
    }

    /// One of the counts, unless it is a 0 that an unknown instruction might belie.
    pub fn sure(&self, count: fn(&Self) -> u32) -> Option<u32> {
        Some(count(self)).filter(|&count| count > 0 || self.unknown == 0)
    }
}
