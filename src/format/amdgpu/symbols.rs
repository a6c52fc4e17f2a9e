//! What the symbol table adds to the metadata: each kernel's code and descriptor.

use foldhash::{HashMap, HashSet};

use super::descriptor::{self, Descriptor};
use super::header::AmdHeader;
use super::{Draft, legacy};
use crate::format::ReadContext;
use crate::format::elf::{Elf, Symbol};
use crate::format::model::{CodePlace, Kernel};
use crate::format::reader::Result;

/// Code object v2 marks a kernel with this symbol type.
const SYMBOL_LEGACY_KERNEL: u8 = 10;

#[derive(Default)]
pub(super) struct Symbols<'a> {
    code: HashMap<&'a [u8], Symbol<'a>>,
    descriptors: HashMap<&'a [u8], Symbol<'a>>,
    /// The names that descriptors and v2 kernel symbols stand for, in the table's order.
    kernels: Vec<&'a [u8]>,
    /// The section and address of every function and variable, in order.
    starts: Vec<(usize, u64)>,
}

impl<'a> Symbols<'a> {
    pub fn of(elf: &Elf<'a>) -> Result<Self> {
        let mut symbols = Self::default();
        let mut labels = Vec::new();
        for symbol in elf.symbols()? {
            if symbol.kind == Symbol::UNTYPED {
                labels.push(symbol);
            }
            if !matches!(
                symbol.kind,
                Symbol::OBJECT | Symbol::FUNCTION | SYMBOL_LEGACY_KERNEL
            ) {
                continue;
            }
            let name = elf.symbol_name(&symbol)?;
            symbols.starts.push((symbol.section, symbol.value));
            if symbol.kind != Symbol::OBJECT {
                symbols.code.insert(name, symbol);
                if symbol.kind == SYMBOL_LEGACY_KERNEL {
                    symbols.kernels.push(name);
                }
            } else if let Some(name) = name.strip_suffix(b".kd") {
                symbols.descriptors.insert(name, symbol);
                symbols.kernels.push(name);
            }
        }
        if symbols.lacks_code() {
            symbols.add_labels(labels, elf)?;
        }
        symbols.starts.sort_unstable();
        Ok(symbols)
    }

    fn lacks_code(&self) -> bool {
        self.kernels
            .iter()
            .any(|name| !self.code.contains_key(name))
    }

    /// Assembly without `.type` leaves a kernel a mere label.
    fn add_labels(&mut self, labels: Vec<Symbol<'a>>, elf: &Elf<'a>) -> Result<()> {
        for label in labels {
            let name = elf.symbol_name(&label)?;
            if self.descriptors.contains_key(name) && !self.code.contains_key(name) {
                self.starts.push((label.section, label.value));
                self.code.insert(name, label);
            }
        }
        Ok(())
    }

    /// Assembly without `.size` runs to the next function, or to the end of its section.
    fn size_of(&self, code: &Symbol, elf: &Elf) -> u64 {
        if code.size > 0 {
            return code.size;
        }
        let next = self
            .starts
            .partition_point(|&start| start <= (code.section, code.value));
        let end = match self.starts.get(next) {
            Some(&(section, address)) if section == code.section => Some(address),
            _ => elf.section_end(code),
        };
        end.map_or(0, |end| end.saturating_sub(code.value))
    }

    pub fn without_metadata(&self, described: &[Draft], context: &ReadContext) -> Vec<Draft> {
        let mut known: HashSet<&[u8]> = described
            .iter()
            .map(|draft| draft.kernel.name.stored().as_bytes())
            .collect();
        let mut undescribed = Vec::new();
        for name in &self.kernels {
            if !known.insert(name) {
                continue;
            }
            let mut draft = Draft::new(name, context);
            draft.kernel.lacks(
                "no metadata note describes it, so registers, spills and parameters are unknown",
            );
            undescribed.push(draft);
        }
        undescribed
    }

    /// Adds what the code and the descriptor tell.
    pub fn complete(
        &self,
        draft: &mut Draft,
        elf: &Elf,
        header: AmdHeader,
        context: &ReadContext,
    ) -> Result<()> {
        let Draft { kernel, amd } = draft;
        let name = kernel.name.stored().as_bytes();
        let code = self.code.get(name);
        let has_metadata = kernel.notes.is_empty();
        if let Some(symbol) = self.descriptors.get(name) {
            let bytes = elf.symbol_data(symbol, descriptor::SIZE, "kernel descriptor")?;
            let descriptor = Descriptor::parse(bytes)?;
            // In a relocatable file the entry offset is a relocation that nobody has applied yet.
            let entry = symbol.value.wrapping_add_signed(descriptor.entry_offset);
            if !elf.is_relocatable() && code.is_some_and(|code| code.value != entry) {
                amd.stray_entry = Some(entry);
            }
            if !has_metadata {
                add_sizes(&descriptor, kernel);
            }
            amd.descriptor = Some(descriptor);
        } else if header.version >= Some(3) {
            kernel.lacks("its descriptor is missing");
        }
        if let Some(code) = code {
            self.add_code(code, kernel, elf, context)?;
        } else if has_metadata {
            kernel.lacks("its code is missing");
        }
        Ok(())
    }

    fn add_code(
        &self,
        code: &Symbol,
        kernel: &mut Kernel,
        elf: &Elf,
        context: &ReadContext,
    ) -> Result<()> {
        let header_size = if code.kind == SYMBOL_LEGACY_KERNEL {
            legacy::KERNEL_HEADER
        } else {
            0
        };
        let bytes = elf.symbol_data(code, self.size_of(code, elf), "code")?;
        let instructions = bytes.get(header_size..).unwrap_or_default();
        if instructions.is_empty() {
            return Ok(());
        }
        kernel.code = Some(CodePlace {
            address: code.value.saturating_add(header_size as u64),
            symbol: code.index as u32,
            section: code.section as u32,
        });
        kernel.code_bytes = instructions.len().try_into().ok();
        kernel.code_hash = context.code_hash(instructions);
        Ok(())
    }
}

/// For a kernel that no metadata describes.
fn add_sizes(descriptor: &Descriptor, kernel: &mut Kernel) {
    kernel.shared_bytes = Some(descriptor.shared_bytes);
    kernel.stack_bytes = Some(descriptor.stack_bytes);
    // 0 is also what the assembler writes when it is not told.
    if descriptor.param_bytes > 0 {
        kernel.param_bytes = Some(descriptor.param_bytes);
    }
    kernel.wavefront_size = Some(descriptor.wavefront_size());
}
