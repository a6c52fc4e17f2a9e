//! A function's instructions with their text.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::program::{Decoder, Dialect};
use super::texts::Texts;
use super::{Class, Error, Flow, Function, Instruction, Program, instruction};
use crate::blob::Blob;
use crate::format::code_map::CodeSymbol;
use crate::text;

/// By offset.
pub(super) type Labels = BTreeMap<u32, String>;

#[derive(Clone, Debug)]
pub(crate) struct Disassembly {
    pub function: Function,
    pub(super) code: Blob,
    pub instructions: Vec<Instruction>,
    /// Of each instruction, without its address and encoding. Harmless on a terminal.
    pub texts: Texts,
    /// Each with the index of the instruction that it stands before, in order. PTX has its declarations here too, and
    /// the colons of its labels.
    pub labels: Vec<(usize, String)>,
    /// As in "llvm-objdump 22.1".
    pub program: String,
    /// For each instruction, where the producer knows it; else empty.
    pub(super) live: Vec<Option<super::Live>>,
    /// Why the text has no operands, and how to get them.
    pub lack: Option<String>,
}

impl Disassembly {
    pub(super) fn empty(program: &Program, function: &Function) -> Self {
        Self {
            function: function.clone(),
            // A copy, or a kept listing would hold its whole object in memory.
            code: program.code(function).to_vec().into(),
            instructions: Vec::new(),
            texts: Texts::default(),
            labels: Vec::new(),
            program: concat!("gpubrowse ", env!("CARGO_PKG_VERSION")).to_owned(),
            live: Vec::new(),
            lack: None,
        }
    }

    pub(super) fn of_text(function: Function) -> Self {
        Self {
            function,
            code: Vec::new().into(),
            instructions: Vec::new(),
            texts: Texts::default(),
            labels: Vec::new(),
            program: String::new(),
            live: Vec::new(),
            lack: None,
        }
    }

    /// An instruction's offset as `explain` prints it; for PTX that is a line's number.
    pub fn place_of(&self, index: usize) -> String {
        let offset = self.instructions[index].offset;
        if self.function.dialect == Dialect::Ptx {
            format!("line {offset}")
        } else {
            format!("{offset:#06x}")
        }
    }

    /// By the decoders that are built in.
    pub fn of(program: &Program, function: &Function) -> Result<Self, Error> {
        let mut listing = Self::empty(program, function);
        let code = match function.dialect {
            Dialect::Amd => program.code_without_padding(function),
            Dialect::Sass | Dialect::Ptx => program.code(function),
        };
        listing.instructions = program.decode(function, code)?.instructions;
        let labels = listing.labels_by_offset(program);
        listing.texts = match program.decoder()? {
            Decoder::Amd(table) => table.texts(code, function, &listing.instructions, &labels),
            Decoder::Nvidia(table) => table.texts(code, program, &listing.instructions, &labels),
        };
        listing.labels = labels
            .into_iter()
            .filter_map(|(offset, name)| Some((listing.index_at(offset)?, name)))
            .collect();
        Ok(listing)
    }

    /// A name for each branch's target: the object's own, else a number in the order of the branches.
    fn labels_by_offset(&self, program: &Program) -> Labels {
        let map = &program.map;

        let prefix = if self.function.dialect == Dialect::Amd {
            "L"
        } else {
            ".L_x_"
        };
        let mut labels = BTreeMap::new();
        let mut numbers = 0..;
        for instruction in &self.instructions {
            if let Some(target) = instruction
                .flow
                .target()
                .filter(|&target| self.index_at(target).is_some())
            {
                labels.entry(target).or_insert_with(|| {
                    self.symbol_at(program, &map.labels, target)
                        .unwrap_or_else(|| format!("{prefix}{}", numbers.next().unwrap_or(0)))
                });
            }
            if let Flow::Call(Some(callee)) = instruction.flow
                && let Some(offset) = program.inner_offset(&self.function, callee)
            {
                labels.extend(
                    self.symbol_at(program, &map.functions, offset)
                        .map(|name| (offset, format!("${name}"))),
                );
            }
        }
        labels
    }

    fn symbol_at(&self, program: &Program, symbols: &[CodeSymbol], offset: u32) -> Option<String> {
        let place = Some(self.function.place.wrapping_add(offset.into()));
        let index = symbols
            .binary_search_by_key(&place, |symbol| symbol.place)
            .ok()?;
        Some(text::printable(&symbols[index].name(&program.object)).into_owned())
    }

    /// The NOPs that fill a cubin's section.
    pub(super) fn drop_padding(&mut self) {
        while self
            .instructions
            .pop_if(|last| last.mnemonic == "NOP")
            .is_some()
        {}
        let count = self.instructions.len();

        self.live.truncate(count);
        self.labels.retain(|(before, _)| *before < count);
    }

    pub fn index_at(&self, offset: u32) -> Option<usize> {
        instruction::index_at(&self.instructions, offset)
    }

    /// An instruction without what nvdisasm puts after it: a spill's annotation, and a semicolon.
    pub fn bare_text(&self, index: usize) -> &str {
        let text = self.texts[index].trim_end_matches([' ', ';']);
        text.trim_end_matches(" (*\"SpillRefill\"*)")
    }

    /// An instruction's words in hexadecimal, as its vendor groups them.
    pub fn write_encoding(&self, instruction: &Instruction, out: &mut String) {
        let start = instruction.offset as usize;
        let bytes = self
            .code
            .get(start..start + usize::from(instruction.size))
            .unwrap_or_default();
        for (index, word) in bytes
            .chunks(if self.function.dialect == Dialect::Amd {
                4
            } else {
                8
            })
            .enumerate()
        {
            if index > 0 {
                out.push(' ');
            }
            for &byte in word.iter().rev() {
                push_hex(byte, out);
            }
        }
    }

    fn write_line(&self, index: usize, out: &mut String) -> std::fmt::Result {
        let instruction = &self.instructions[index];
        let text = &self.texts[index];
        if self.function.dialect == Dialect::Sass {
            let (guard, rest) = text.split_at(if text.starts_with(['@', '{']) {
                opcode_start(text)
            } else {
                0
            });
            return write!(
                out,
                "    /*{:04x}*/ {:>6} {rest}",
                instruction.offset,
                guard.trim_end()
            );
        }
        const PADDING: &str = "                                                          ";
        out.extend([
            "    ",
            text,
            &PADDING[text.len().min(PADDING.len())..],
            " // ",
        ]);
        match self
            .function
            .address
            .wrapping_add(instruction.offset.into())
        {
            address if address >> 48 == 0 => address.to_be_bytes()[2..]
                .iter()
                .for_each(|&byte| push_hex(byte, out)),
            address => write!(out, "{address:X}")?,
        }
        out.push_str(": ");
        self.write_encoding(instruction, out);
        Ok(())
    }

    /// Labels and instructions as the vendor's tool lays them out, a line each.
    pub fn text(&self) -> String {
        self.text_after(String::new())
    }

    pub fn text_after(&self, mut text: String) -> String {
        text.reserve(100 * self.instructions.len());
        let mut labels = self.labels.iter().peekable();
        for index in 0..=self.instructions.len() {
            while let Some((_, name)) = labels.next_if(|(before, _)| *before == index) {
                text.extend([name, ":\n"]);
            }
            if index < self.instructions.len() {
                self.write_line(index, &mut text).ok();
                text.push('\n');
            }
        }
        text
    }

    /// For each line of [`Self::text`], its instruction's index, or `None` for a label.
    pub fn lines(&self) -> impl Iterator<Item = Option<usize>> {
        let mut labels = self.labels.iter().peekable();
        (0..=self.instructions.len()).flat_map(move |index| {
            let count =
                std::iter::from_fn(|| labels.next_if(|(before, _)| *before == index)).count();
            std::iter::repeat_n(None, count)
                .chain((index < self.instructions.len()).then_some(Some(index)))
        })
    }

    pub fn count(&self, class: Class) -> usize {
        self.instructions
            .iter()
            .filter(|instruction| instruction.class == class)
            .count()
    }

    pub fn decoded(&self) -> usize {
        self.instructions.len() - self.count(Class::Unknown)
    }

    pub fn summary(&self) -> String {
        instruction::mix(self.instructions.iter())
    }
}

fn push_hex(byte: u8, out: &mut String) {
    for digit in [byte >> 4, byte & 15] {
        out.push(char::from(b"0123456789ABCDEF"[usize::from(digit)] & 0x7f));
    }
}

/// After a guard, and the brace of Maxwell's paired instructions.
pub(super) fn opcode_start(text: &str) -> usize {
    text.split_inclusive(' ')
        .take_while(|word| word.starts_with(['@', '{']))
        .map(str::len)
        .sum()
}
