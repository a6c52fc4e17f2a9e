//! A code object, opened for its instructions.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashSet;

use super::lines::{self, LineTable};
use super::spills::Callees;
use super::{Flow, Instruction, amd, nvidia};
use crate::arch::{Processor, Target};
use crate::blob::Blob;
use crate::format::code_map::CodeMap;
use crate::format::model::{Detail, Kernel};
use crate::format::reader;
use crate::name::Name;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is not compiled to machine code yet")]
    NotCompiled,
    #[error("its symbol does not say where its code lies")]
    NoCode,
    #[error("another file defines it")]
    Elsewhere,
    #[error("gpubrowse has no decoder for {0}")]
    NoDecoder(String),
    #[error(transparent)]
    Damaged(#[from] reader::Error),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Decoder {
    Amd(&'static amd::Table),
    Nvidia(&'static nvidia::Table),
}

impl Decoder {
    fn of(processor: Processor) -> Option<Self> {
        match processor {
            Processor::Amd(gfx) => amd::Table::of(gfx).map(Self::Amd),
            Processor::Nvidia(sm) => nvidia::Table::of(sm).map(Self::Nvidia),
            Processor::Intel(_) | Processor::Apple(_) => None,
        }
    }

    pub fn mnemonics(self) -> &'static [String] {
        match self {
            Self::Amd(table) => &table.mnemonics,
            Self::Nvidia(table) => &table.mnemonics,
        }
    }
}

/// Whose assembly language it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Amd,
    Sass,
    Ptx,
}

/// A kernel, or a function that one calls.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: Name,
    pub dialect: Dialect,
    /// As [`CodeMap`] counts.
    pub place: u64,
    /// As its symbol counts.
    pub(super) address: u64,
    pub(super) symbol: u32,
    /// In the object.
    pub(super) bytes: Range<usize>,
    pub(super) is_kernel: bool,
    pub(super) is_wave64: bool,
    /// Whether its blocks are known to be under 32 threads wide.
    pub(super) is_narrow: bool,
    pub(super) has_stack: bool,
    pub(super) has_stack_in_buffer: bool,
    /// A kernel's own count. For a function in a cubin, only whether there is one matters.
    pub(super) stated_spills: Option<u32>,
}

impl Function {
    /// One in PTX, which has no place in any code.
    pub(super) fn of_text(name: Name) -> Self {
        Self {
            name,
            dialect: Dialect::Ptx,
            place: 0,
            address: 0,
            symbol: 0,
            bytes: 0..0,
            is_kernel: true,
            is_wave64: false,
            is_narrow: false,
            has_stack: false,
            has_stack_in_buffer: false,
            stated_spills: None,
        }
    }
}

pub(super) struct Decoded {
    pub instructions: Vec<Instruction>,
    /// The functions whose address it takes, or that lie within it.
    pub callees: Vec<u32>,
    pub calls_pointer: bool,
    /// NVIDIA's mnemonics by their ids, each with a width or a function that it has, as in `128` and `RCP`.
    pub modified: Vec<(u16, &'static str)>,
}

pub(crate) struct Program {
    pub(super) object: Blob,
    pub(super) target: Option<Target>,
    pub(super) map: CodeMap,
    decoder: Option<Decoder>,
    lines: OnceLock<Result<Option<LineTable>, lines::Error>>,
    /// The functions that are no kernels, and whose code is here.
    pub(super) device_functions: Vec<u32>,
    pub(super) callees: Callees,
    ptx_lines: OnceLock<Option<LineTable>>,
    /// No compiler says that it made it.
    pub is_hand_written: bool,
}

impl Program {
    pub fn open(object: Blob, target: Option<&Target>, kernels: &[Kernel]) -> Result<Self, Error> {
        let map = CodeMap::read(&object)?;
        let places = kernels.iter().filter_map(|kernel| kernel.code);
        let kernel_places: HashSet<u64> = places
            .map(|code| map.place(code.section as usize, code.address))
            .collect();
        let mut device_functions = Vec::new();
        for (function, index) in map.functions.iter().zip(0..) {
            if function
                .place
                .is_some_and(|place| !kernel_places.contains(&place))
            {
                device_functions.push(index);
            }
        }
        Ok(Self {
            decoder: target.and_then(Target::processor).and_then(Decoder::of),
            target: target.cloned(),
            lines: OnceLock::new(),
            ptx_lines: OnceLock::new(),
            is_hand_written: false,
            callees: Callees::new(object.len()),
            device_functions,
            map,
            object,
        })
    }

    pub fn kernel(&self, kernel: &Kernel) -> Result<Function, Error> {
        let dialect = Dialect::of(kernel)?;
        let (code, length) = kernel.code.zip(kernel.code_bytes).ok_or(Error::NoCode)?;
        let place = self.map.place(code.section as usize, code.address);
        let has_stack = kernel.may_have_stack();
        let gfx = self.target.as_ref().and_then(Target::gfx);
        Ok(Function {
            name: kernel.name.clone(),
            dialect,
            place,
            address: code.address,
            symbol: code.symbol,
            bytes: self
                .map
                .span(code.section as usize, place, length.into())
                .ok_or(Error::NoCode)?,
            is_kernel: true,
            is_wave64: kernel.wavefront_size == Some(64),
            is_narrow: kernel
                .required_block
                .map(|[x, ..]| x)
                .or(kernel.max_threads)
                .is_some_and(|width| width < 32),
            has_stack,
            has_stack_in_buffer: has_stack && gfx.is_some_and(|gfx| !gfx.has_architected_scratch()),
            stated_spills: kernel.stated_spills(),
        })
    }

    /// The function that a [`Flow::Call`] names. It runs with its caller's wave and stack.
    pub fn callee(&self, caller: &Function, index: u32) -> Result<Function, Error> {
        let symbol = &self.map.functions[index as usize];
        let place = symbol.place.ok_or(Error::Elsewhere)?;
        let bytes = Some(symbol.bytes.clone())
            .filter(|bytes| !bytes.is_empty())
            .ok_or(Error::NoCode)?;
        let address = if self.map.is_by_section {
            place & 0xffff_ffff
        } else {
            place
        };
        Ok(Function {
            name: self.name_of(index),
            place,
            address,
            symbol: symbol.index,
            bytes,
            is_kernel: false,
            stated_spills: match caller.dialect {
                Dialect::Amd => None,
                Dialect::Sass | Dialect::Ptx => caller.stated_spills,
            },
            ..*caller
        })
    }

    /// Where a callee lies within a function, as a cubin's private copies do.
    pub fn inner_offset(&self, function: &Function, callee: u32) -> Option<u32> {
        let offset = self.map.functions[callee as usize]
            .place?
            .checked_sub(function.place)?;
        (offset < function.bytes.len() as u64).then_some(offset as u32)
    }

    pub fn name_of(&self, index: u32) -> Name {
        Name::new(&self.map.functions[index as usize].name(&self.object))
    }

    /// The instructions alone, padding aside.
    pub fn instructions(&self, function: &Function) -> Result<Vec<Instruction>, Error> {
        Ok(self
            .decode(function, self.code_without_padding(function))?
            .instructions)
    }

    /// Where its warps trade registers with `setmaxnreg`, the most that one of them has.
    pub fn register_limit(&self, function: &Function) -> Option<u32> {
        match self.decoder? {
            Decoder::Nvidia(table) => table.register_limit(self.code(function)),
            Decoder::Amd(_) => None,
        }
    }

    pub(super) fn lines(&self) -> &Result<Option<LineTable>, lines::Error> {
        self.lines
            .get_or_init(|| LineTable::read(&self.object, &self.map))
    }

    /// For each instruction of a cubin built with `-lineinfo`, its line in the PTX, with that text's section for a file.
    pub(super) fn ptx_lines(
        &self,
        function: &Function,
        instructions: &[Instruction],
    ) -> Option<Vec<Option<super::Position>>> {
        let table = self
            .ptx_lines
            .get_or_init(|| LineTable::of_ptx(&self.object, &self.map))
            .as_ref()?;
        let frames = table
            .frames(
                instructions
                    .iter()
                    .map(|each| function.place.wrapping_add(each.offset.into())),
            )
            .ok()?;
        Some(
            frames
                .iter()
                .map(|frames| frames.first().cloned())
                .collect(),
        )
    }

    /// The PTX that the cubin keeps in a section.
    pub fn kept_ptx(&self, section: &str) -> Option<String> {
        let elf = crate::format::elf::Elf::parse(&self.object).ok()?;
        let bytes = elf
            .data(elf.sections().find(|each| each.is_named(section))?)
            .ok()?;
        Some(reader::lossy(bytes).replace('\0', "\n"))
    }

    pub(super) fn decoder(&self) -> Result<Decoder, Error> {
        let name = self
            .target
            .as_ref()
            .map_or("an unknown processor", Target::processor_name);
        self.decoder
            .ok_or_else(|| Error::NoDecoder(name.to_owned()))
    }

    pub(super) fn code(&self, function: &Function) -> &[u8] {
        &self.object[function.bytes.clone()]
    }

    pub(super) fn code_without_padding(&self, function: &Function) -> &[u8] {
        match (function.dialect, self.decoder) {
            (Dialect::Amd, _) => amd::without_padding(self.code(function)),
            (Dialect::Sass, Some(Decoder::Nvidia(table))) => {
                table.without_padding(self.code(function))
            }
            (Dialect::Sass | Dialect::Ptx, _) => self.code(function),
        }
    }

    pub(super) fn decode(&self, function: &Function, code: &[u8]) -> Result<Decoded, Error> {
        let mut decoded = match self.decoder()? {
            Decoder::Amd(table) => table.decode(code, function, &self.map),
            Decoder::Nvidia(table) => table.decode(code, function, &self.map),
        };
        // To take a function's address is not to call it.
        if !decoded
            .instructions
            .iter()
            .any(|instruction| matches!(instruction.flow, Flow::Call(_)))
        {
            decoded.callees.clear();
        }
        decoded.callees.sort_unstable();
        decoded.callees.dedup();
        Ok(decoded)
    }
}

impl Dialect {
    pub fn of(kernel: &Kernel) -> Result<Self, Error> {
        match &kernel.detail {
            Detail::Amd(_) => Ok(Self::Amd),
            Detail::Cubin(_) => Ok(Self::Sass),
            Detail::Zebin(_) => Err(Error::NoDecoder("Intel's GPUs".to_owned())),
            Detail::Ptx(_) | Detail::Portable(_) | Detail::Ir(_) => Err(Error::NotCompiled),
        }
    }
}
