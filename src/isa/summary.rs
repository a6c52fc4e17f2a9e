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
    /// `None` for PTX, which has `opcodes`.
    decoder: Option<Decoder>,
    ids: Box<[u16]>,
    /// With their modifiers, sorted.
    opcodes: Box<[Box<str>]>,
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
        for instruction in &decoded.instructions {
            for id in instruction.ids {
                is_used[usize::from(id)] = true;
            }
            classes[instruction.class as usize] += 1;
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
            modified: decoded.modified.into(),
            loops: loops.all.len() as u32,
            loop_spills,
            peak_live: live.and_then(|(live, _)| live.iter().map(|live| live.total.into()).max()),
            decoder: Some(decoder),
            opcodes: Box::default(),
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

    /// What does not hang on a compiler's choices.
    pub fn of_ptx(
        module: &super::ptx::PtxModule,
        span: std::ops::Range<usize>,
        depth: Depth,
    ) -> Self {
        let body = module.body(span);
        let instructions = &body.instructions;
        let count = |test: &dyn Fn(&super::Instruction) -> bool| {
            instructions.iter().filter(|each| test(each)).count() as u32
        };
        let distinct: foldhash::HashSet<&str> = body
            .statements
            .iter()
            .map(|statement| statement.opcode)
            .collect();
        let mut opcodes: Vec<Box<str>> = distinct.into_iter().map(Box::from).collect();
        opcodes.sort();
        let mut calls = Vec::new();
        for instruction in instructions {
            if let super::Flow::Call(callee) = instruction.flow {
                calls.push(
                    callee
                        .map_or_else(|| Name::new("(indirect)"), |number| module.callee(number).0),
                );
            }
        }
        calls.sort_by(|a, b| a.stored().cmp(b.stored()));
        calls.dedup();
        let mut loops = 0;
        if depth == Depth::Flow {
            loops = Loops::of(
                &super::graph::Graph::new(instructions, &[], &[]),
                instructions,
            )
            .all
            .len() as u32;
        }
        Self {
            decoder: None,
            ids: Box::default(),
            opcodes: opcodes.into(),
            instructions: instructions.len() as u32,
            unknown: 0,
            matrix_ops: count(&|each| each.class == Class::Matrix),
            fp64_ops: count(&|each| each.traits.is_fp64),
            atomic_ops: count(&|each| each.traits.is_atomic),
            async_copies: count(&|each| each.traits.is_async_copy),
            local_ops: count(&|each| each.class == Class::Scratch),
            widest_load: instructions
                .iter()
                .map(|each| u32::from(each.traits.loaded_bytes))
                .max()
                .filter(|&bytes| bytes > 0),
            calls: calls.into(),
            loops,
            loop_spills: None,
            peak_live: None,
            review: super::advice::Review::default(),
            modified: Box::default(),
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = &str> {
        let mnemonics = self.decoder.map_or(&[][..], Decoder::mnemonics);
        let mut of_ptx: Vec<&str> = self
            .opcodes
            .iter()
            .filter_map(|opcode| opcode.split('.').next())
            .collect();
        of_ptx.dedup();
        self.ids
            .iter()
            .map(move |&id| mnemonics[usize::from(id)].as_str())
            .chain(of_ptx)
    }

    /// As in `LDG.128`.
    pub fn uses_with_modifiers(&self) -> impl Iterator<Item = String> {
        let mnemonics = self.decoder.map_or(&[][..], Decoder::mnemonics);
        let modified = self
            .modified
            .iter()
            .map(move |&(id, modifier)| format!("{}.{modifier}", mnemonics[usize::from(id)]));
        modified.chain(self.opcodes.iter().map(ToString::to_string))
    }

    /// One of the counts, unless it is a 0 that an unknown instruction might belie.
    pub fn sure(&self, count: fn(&Self) -> u32) -> Option<u32> {
        Some(count(self)).filter(|&count| count > 0 || self.unknown == 0)
    }
}
