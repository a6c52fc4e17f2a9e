//! AMD code objects: HSA versions 2 to 6, and PAL.

pub(crate) mod descriptor;
pub(crate) mod directives;
mod header;
mod legacy;
mod metadata;

use foldhash::{HashMap, HashSet};

use super::ReadContext;
use super::elf::{self, Elf, Symbol};
use super::model::{CodePlace, Detail, Kernel, Module, Status};
use super::reader::{Result, lossy};
use crate::arch::Target;
use descriptor::Descriptor;
use header::Header;
pub(crate) use header::is_unlinked;

const NOTE_METADATA: u32 = 32;
/// Code object v2 marks a kernel with this symbol type.
const SYMBOL_LEGACY_KERNEL: u8 = 10;

/// What only AMD kernels have.
#[derive(Debug, Default)]
pub(crate) struct AmdKernel {
    pub scalar_registers: Option<u32>,
    pub accumulator_registers: Option<u32>,
    pub vector_spills: Option<u32>,
    pub scalar_spills: Option<u32>,
    pub uses_dynamic_stack: Option<bool>,
    pub workgroup_processor_mode: Option<bool>,
    pub descriptor: Option<Descriptor>,
    /// Where the descriptor says that the code begins, when that is not at the function.
    pub stray_entry: Option<u64>,
    /// A PAL hardware stage and its entry point, as in `.cs _amdgpu_cs_main`.
    pub stage: Option<Box<str>>,
}

/// A kernel whose AMD facts are still being filled in.
struct Draft {
    kernel: Kernel,
    amd: AmdKernel,
}

impl Draft {
    fn new(name: &[u8], context: &ReadContext) -> Self {
        Self {
            kernel: Kernel::new(context.names.intern(name), Detail::Ir(None)),
            amd: AmdKernel::default(),
        }
    }
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    if elf::is_32_bit(bytes) {
        module.report(Status::Unsupported, "32-bit AMD code (R600) is not read");
        return Ok(());
    }
    let elf = Elf::parse(bytes)?;
    let header = Header::of(&elf);
    header.describe(module);
    if let Some(damage) = &elf.damage {
        module.report(Status::Malformed, damage);
    }
    module.compiler = compiler(&elf);
    module.has_lines = elf.has_lines();

    let mut drafts = Vec::new();
    for note in elf.notes() {
        let outcome = note.and_then(|note| match (note.owner, note.kind) {
            (b"AMDGPU", NOTE_METADATA) => metadata::read(note.data, context, module, &mut drafts),
            (b"AMD", _) => legacy::read_note(&note, context, module, &mut drafts),
            _ => Ok(()),
        });
        outcome.unwrap_or_else(|error| module.report(Status::Malformed, error));
    }
    if let (None, Some(claim)) = (
        &module.payload_target,
        module.claims.first().filter(|_| header.version == Some(2)),
    ) {
        module.payload_target = Some(claim.target.clone());
    }

    let symbols = Symbols::of(&elf).unwrap_or_else(|error| {
        module.report(Status::Malformed, error);
        Symbols::default()
    });
    drafts.extend(symbols.without_metadata(&drafts, context));
    for mut draft in drafts {
        if let Err(error) = symbols.complete(&mut draft, &elf, header, context) {
            draft.kernel.lacks(error.to_string());
            module.report(Status::Malformed, error);
        }
        module.add(Kernel {
            detail: Detail::Amd(Box::new(draft.amd)),
            ..draft.kernel
        });
    }
    Ok(())
}

/// The compiler's line of `.comment`, else the linker's.
fn compiler(elf: &Elf) -> Option<String> {
    let comment = elf
        .data(
            elf.sections()
                .find(|section| section.is_named(".comment"))?,
        )
        .ok()?;
    let mut lines = comment
        .split(|&byte| byte == 0)
        .filter(|line| !line.is_empty());
    let line = lossy(
        lines
            .clone()
            .find(|line| !line.starts_with(b"Linker:"))
            .or_else(|| lines.next())?,
    );
    // What follows in parentheses is a repository's address and a commit.
    Some(line.split(" (").next().unwrap_or(&line).trim().to_owned())
}

#[derive(Default)]
struct Symbols<'a> {
    code: HashMap<&'a [u8], Symbol<'a>>,
    descriptors: HashMap<&'a [u8], Symbol<'a>>,
    /// The names that descriptors and v2 kernel symbols stand for, in the table's order.
    kernels: Vec<&'a [u8]>,
    /// The section and address of every function and variable, in order.
    starts: Vec<(usize, u64)>,
}

impl<'a> Symbols<'a> {
    fn of(elf: &Elf<'a>) -> Result<Self> {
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
        // Assembly without `.type` leaves a kernel a mere label.
        if symbols
            .kernels
            .iter()
            .any(|name| !symbols.code.contains_key(name))
        {
            for label in labels {
                let name = elf.symbol_name(&label)?;
                if symbols.descriptors.contains_key(name) && !symbols.code.contains_key(name) {
                    symbols.starts.push((label.section, label.value));
                    symbols.code.insert(name, label);
                }
            }
        }
        symbols.starts.sort_unstable();
        Ok(symbols)
    }

    /// Assembly without `.size` runs to the next function, or to the end of its section.
    fn size_of(&self, code: &Symbol, elf: &Elf) -> u64 {
        if code.size > 0 {
            return code.size;
        }
        let next = self.starts.get(
            self.starts
                .partition_point(|&start| start <= (code.section, code.value)),
        );
        let end = next
            .filter(|next| next.0 == code.section)
            .map(|next| next.1)
            .or(elf.section_end(code));
        end.map_or(0, |end| end.saturating_sub(code.value))
    }

    fn without_metadata(&self, described: &[Draft], context: &ReadContext) -> Vec<Draft> {
        let mut known: HashSet<&[u8]> = described
            .iter()
            .map(|draft| draft.kernel.name.stored().as_bytes())
            .collect();
        let undescribed = self.kernels.iter().filter(|name| known.insert(name)).map(|name| {
            let mut draft = Draft::new(name, context);
            draft.kernel.lacks("no metadata note describes it, so registers, spills and parameters are unknown");
            draft
        });
        undescribed.collect()
    }

    /// Adds what the code and the descriptor tell.
    fn complete(
        &self,
        Draft { kernel, amd }: &mut Draft,
        elf: &Elf,
        header: Header,
        context: &ReadContext,
    ) -> Result<()> {
        let name = kernel.name.clone();
        let code = self.code.get(name.stored().as_bytes());
        let has_metadata = kernel.notes.is_empty();
        match self.descriptors.get(name.stored().as_bytes()) {
            Some(symbol) => {
                let descriptor = Descriptor::parse(elf.symbol_data(
                    symbol,
                    descriptor::SIZE,
                    "kernel descriptor",
                )?)?;
                // In a relocatable file the entry offset is a relocation that nobody has applied yet.
                let entry = symbol.value.wrapping_add_signed(descriptor.entry_offset);
                amd.stray_entry = code
                    .filter(|code| !elf.is_relocatable() && code.value != entry)
                    .map(|_| entry);
                if !has_metadata {
                    kernel.shared_bytes = Some(descriptor.shared_bytes);
                    kernel.stack_bytes = Some(descriptor.stack_bytes);
                    // 0 is also what the assembler writes when it is not told.
                    kernel.param_bytes = Some(descriptor.param_bytes).filter(|&bytes| bytes > 0);
                    kernel.wavefront_size = Some(descriptor.wavefront_size());
                }
                amd.descriptor = Some(descriptor);
            }
            None if header.version >= Some(3) => kernel.lacks("its descriptor is missing"),
            None => {}
        }
        let Some(code) = code else {
            if has_metadata {
                kernel.lacks("its code is missing");
            }
            return Ok(());
        };
        let header_size = if code.kind == SYMBOL_LEGACY_KERNEL {
            legacy::KERNEL_HEADER
        } else {
            0
        };
        if let Some(instructions) = elf
            .symbol_data(code, self.size_of(code, elf), "code")?
            .get(header_size..)
            .filter(|code| !code.is_empty())
        {
            let address = code.value.saturating_add(header_size as u64);
            kernel.code = Some(CodePlace {
                address,
                symbol: code.index as u32,
                section: code.section as u32,
            });
            kernel.code_bytes = instructions.len().try_into().ok();
            kernel.code_hash = context.code_hash(instructions);
        }
        Ok(())
    }
}

/// Records the target that a note names.
fn claim_by_note(module: &mut Module, text: &str, exact: bool) {
    if let Some(target) = Target::within(text) {
        module.claim("metadata note", target, exact);
    }
}
