//! AMD code objects: HSA versions 2 to 6, and PAL.

pub(crate) mod descriptor;
pub(crate) mod directives;
mod header;
mod legacy;
mod metadata;
mod symbols;

use super::ReadContext;
use super::elf::{self, Elf, Note};
use super::model::{Detail, Kernel, Module, Status};
use super::reader::{Result, lossy};
use crate::arch::Target;
use descriptor::Descriptor;
use header::AmdHeader;
use symbols::Symbols;

pub(crate) use header::is_unlinked;

const NOTE_METADATA: u32 = 32;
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
    let header = AmdHeader::of(&elf);
    header.describe(module);
    if let Some(damage) = &elf.damage {
        module.report(Status::Malformed, damage);
    }
    module.compiler = compiler(&elf);
    module.has_lines = elf.has_lines();

    let mut drafts = Vec::new();
    for note in elf.notes() {
        let outcome = note.and_then(|note| read_note(&note, context, module, &mut drafts));
        if let Err(error) = outcome {
            module.report(Status::Malformed, error);
        }
    }
    if header.version == Some(2)
        && module.payload_target.is_none()
        && let Some(claim) = module.claims.first()
    {
        module.payload_target = Some(claim.target.clone());
    }

    let symbols = match Symbols::of(&elf) {
        Ok(symbols) => symbols,
        Err(error) => {
            module.report(Status::Malformed, error);
            Symbols::default()
        }
    };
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

fn read_note(
    note: &Note,
    context: &ReadContext,
    module: &mut Module,
    drafts: &mut Vec<Draft>,
) -> Result<()> {
    match (note.owner, note.kind) {
        (b"AMDGPU", NOTE_METADATA) => metadata::read(note.data, context, module, drafts),
        (b"AMD", _) => legacy::read_note(note, context, module, drafts),
        _ => Ok(()),
    }
}

/// The compiler's line of `.comment`, else the linker's.
fn compiler(elf: &Elf) -> Option<String> {
    let comment = elf.data(elf.section_named(".comment")?).ok()?;
    let mut lines = comment
        .split(|&byte| byte == 0)
        .filter(|line| !line.is_empty());
    let compilers = lines.clone().find(|line| !line.starts_with(b"Linker:"));
    let line = lossy(compilers.or_else(|| lines.next())?);
    // What follows in parentheses is a repository's address and a commit.
    Some(line.split(" (").next().unwrap_or(&line).trim().to_owned())
}

/// Records the target that a note names.
fn claim_by_note(module: &mut Module, text: &str, exact: bool) {
    if let Some(target) = Target::within(text) {
        module.claim("metadata note", target, exact);
    }
}
