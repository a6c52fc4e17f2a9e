//! The notes of code object v2: YAML metadata and the ISA's name.

use serde::Deserialize;

use super::{Draft, claim_by_note};
use crate::format::ReadContext;
use crate::format::elf::Note;
use crate::format::model::{Module, Param};
use crate::format::reader::{Error, Reader, Result, lossy, until_nul};

/// The `amd_kernel_code_t` that precedes the instructions.
pub(super) const KERNEL_HEADER: usize = 256;

const NOTE_ISA_VERSION: u32 = 3;
const NOTE_METADATA: u32 = 10;
const NOTE_ISA_NAME: u32 = 11;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LegacyNote {
    #[serde(default)]
    kernels: Vec<LegacyKernel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LegacyKernel {
    name: String,
    #[serde(default)]
    args: Vec<LegacyArgument>,
    #[serde(default)]
    attrs: LegacyAttributes,
    #[serde(default)]
    code_props: Properties,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LegacyAttributes {
    reqd_work_group_size: Option<[u32; 3]>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Properties {
    // The aliases are clang 4's keys.
    #[serde(rename = "NumVGPRs", alias = "WorkitemNumVGPRs")]
    registers: Option<u32>,
    #[serde(rename = "NumSGPRs", alias = "WavefrontNumSGPRs")]
    scalar_registers: Option<u32>,
    #[serde(rename = "NumSpilledVGPRs")]
    vector_spills: Option<u32>,
    #[serde(rename = "NumSpilledSGPRs")]
    scalar_spills: Option<u32>,
    kernarg_segment_size: Option<u32>,
    #[serde(alias = "WorkgroupGroupSegmentSize")]
    group_segment_fixed_size: Option<u32>,
    #[serde(alias = "WorkitemPrivateSegmentSize")]
    private_segment_fixed_size: Option<u32>,
    wavefront_size: Option<u32>,
    max_flat_work_group_size: Option<u32>,
    is_dynamic_call_stack: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LegacyArgument {
    name: Option<String>,
    type_name: Option<String>,
    size: Option<u32>,
    align: Option<u32>,
    value_kind: Option<String>,
}

pub(super) fn read_note(
    note: &Note,
    context: &ReadContext,
    module: &mut Module,
    drafts: &mut Vec<Draft>,
) -> Result<()> {
    match note.kind {
        NOTE_ISA_VERSION => {
            let mut isa = Reader::new(note.data).at(4);
            let major = isa.u32("ISA major")?;
            let minor = isa.u32("ISA minor")?;
            let stepping = isa.u32("ISA stepping")?;
            let name = format!("gfx{major}{minor:x}{stepping:x}");
            claim_by_note(module, &modern_spelling(name), false);
        }
        NOTE_ISA_NAME => {
            let name = lossy(until_nul(note.data));
            claim_by_note(module, &modern_spelling(name), false);
        }
        NOTE_METADATA => {
            // The defaults are too small for a large library; a node takes at least a byte.
            // No compiler writes aliases, and each would be a copy.
            let most = note.data.len() + 16;
            let options = serde_saphyr::options! {
                with_snippet: false,
                budget: serde_saphyr::budget! {
                    max_nodes: most, max_events: 2 * most, max_total_scalar_bytes: most, max_aliases: 0,
                },
            };
            let metadata: LegacyNote =
                serde_saphyr::from_str_with_options(&lossy(until_nul(note.data)), options)
                    .map_err(Error::about("YAML metadata"))?;
            drafts.extend(metadata.kernels.iter().map(|kernel| kernel.draft(context)));
        }
        _ => {}
    }
    Ok(())
}

/// Gfx 2 had a processor name of its own for xnack.
fn modern_spelling(isa: String) -> String {
    let renamed = [
        ("gfx901", "gfx900"),
        ("gfx903", "gfx902"),
        ("gfx905", "gfx904"),
        ("gfx907", "gfx906"),
    ];
    for (old, new) in renamed {
        if isa.contains(old) {
            return format!("{new}:xnack+");
        }
    }
    isa
}

impl LegacyKernel {
    fn draft(&self, context: &ReadContext) -> Draft {
        let Draft {
            mut kernel,
            mut amd,
        } = Draft::new(self.name.as_bytes(), context);
        kernel.params = Some(context.intern_params(&self.params()));
        let properties = &self.code_props;
        kernel.registers = properties.registers;
        kernel.shared_bytes = properties.group_segment_fixed_size;
        kernel.stack_bytes = properties.private_segment_fixed_size;
        kernel.param_bytes = properties.kernarg_segment_size;
        // clang 4 wrote it as a power of two.
        kernel.wavefront_size = match properties.wavefront_size {
            Some(power @ 1..=6) => Some(1 << power),
            size => size,
        };
        kernel.max_threads = properties.max_flat_work_group_size;
        kernel.required_block = self
            .attrs
            .reqd_work_group_size
            .filter(|block| !block.contains(&0));
        amd.scalar_registers = properties.scalar_registers;
        amd.vector_spills = properties.vector_spills;
        amd.scalar_spills = properties.scalar_spills;
        amd.uses_dynamic_stack = properties.is_dynamic_call_stack;
        Draft { kernel, amd }
    }

    /// No offsets are stated, so each follows from the sizes and alignments before it.
    fn params(&self) -> Vec<Param<'_>> {
        let mut params = Vec::with_capacity(self.args.len());
        let mut end = Some(0u32);
        for argument in &self.args {
            let offset = end.and_then(|end| end.checked_next_multiple_of(argument.align?));
            end = offset.and_then(|offset| offset.checked_add(argument.size?));
            let kind = argument.value_kind.as_deref();
            params.push(Param {
                name: argument.name.as_deref().map(Into::into),
                numbered: false,
                stated_type: argument.type_name.as_deref().map(Into::into),
                kind: kind.map(Into::into),
                offset,
                size: argument.size,
                hidden: kind.is_some_and(|kind| kind.starts_with("Hidden")),
            });
        }
        params
    }
}
