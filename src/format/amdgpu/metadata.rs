//! The MessagePack note of code objects v3 and later, and of PAL.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Draft, claim_by_note};
use crate::format::ReadContext;
use crate::format::message_pack::MessagePack;
use crate::format::model::{Module, Param, threads};
use crate::format::reader::{Error, Result};

#[derive(Deserialize)]
struct MetadataNote<'a> {
    #[serde(rename = "amdhsa.target")]
    target: Option<&'a str>,
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: Vec<DescribedKernel<'a>>,
    #[serde(rename = "amdpal.pipelines", default, borrow)]
    pipelines: Vec<Pipeline<'a>>,
}

#[derive(Deserialize)]
struct DescribedKernel<'a> {
    #[serde(rename = ".symbol")]
    symbol: Option<&'a str>,
    #[serde(rename = ".name")]
    name: Option<&'a str>,
    #[serde(rename = ".vgpr_count")]
    registers: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u32>,
    #[serde(rename = ".agpr_count")]
    accumulator_registers: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u32>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: Option<u32>,
    #[serde(rename = ".private_segment_fixed_size")]
    stack_bytes: Option<u32>,
    #[serde(rename = ".kernarg_segment_size")]
    param_bytes: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: Option<u32>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    required_block: Option<[u32; 3]>,
    #[serde(rename = ".uses_dynamic_stack")]
    uses_dynamic_stack: Option<Switch>,
    #[serde(rename = ".workgroup_processor_mode")]
    workgroup_processor_mode: Option<Switch>,
    #[serde(rename = ".args", default, borrow)]
    args: Vec<DescribedArgument<'a>>,
}

/// Compilers have written these as booleans and as integers.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Switch {
    Boolean(bool),
    Integer(u64),
}

impl Switch {
    fn is_on(self) -> bool {
        matches!(self, Self::Boolean(true) | Self::Integer(1..))
    }
}

#[derive(Deserialize)]
struct DescribedArgument<'a> {
    #[serde(rename = ".name")]
    name: Option<&'a str>,
    #[serde(rename = ".type_name")]
    type_name: Option<&'a str>,
    #[serde(rename = ".value_kind")]
    kind: Option<&'a str>,
    #[serde(rename = ".offset")]
    offset: Option<u32>,
    #[serde(rename = ".size")]
    size: Option<u32>,
}

#[derive(Deserialize)]
struct Pipeline<'a> {
    #[serde(rename = ".hardware_stages", default, borrow)]
    stages: BTreeMap<&'a str, Stage<'a>>,
}

#[derive(Deserialize)]
struct Stage<'a> {
    #[serde(rename = ".entry_point")]
    entry_point: Option<&'a str>,
    #[serde(rename = ".entry_point_symbol")]
    symbol: Option<&'a str>,
    #[serde(rename = ".vgpr_count")]
    registers: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u32>,
    #[serde(rename = ".scratch_memory_size")]
    stack_bytes: Option<u32>,
    #[serde(rename = ".lds_size")]
    shared_bytes: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: Option<u32>,
    #[serde(rename = ".wgp_mode")]
    workgroup_processor_mode: Option<Switch>,
    #[serde(rename = ".threadgroup_dimensions")]
    required_block: Option<[u32; 3]>,
}

pub(super) fn read(
    note: &[u8],
    context: &ReadContext,
    module: &mut Module,
    drafts: &mut Vec<Draft>,
) -> Result<()> {
    let note = MessagePack::new(note);
    let metadata: MetadataNote = note.parse("metadata note")?;
    if let Some(target) = metadata.target {
        module.note_target.get_or_insert_with(|| target.to_owned());
        claim_by_note(module, target, true);
    }
    for pipeline in &metadata.pipelines {
        for (name, stage) in &pipeline.stages {
            drafts.push(stage.draft(name, context));
        }
    }
    let mut nameless = 0usize;
    for kernel in &metadata.kernels {
        match kernel.draft(context) {
            Some(draft) => drafts.push(draft),
            None => nameless += 1,
        }
    }
    if nameless > 0 {
        return Err(Error::Other(format!(
            "metadata note: {nameless} of its kernels have neither .symbol nor .name"
        )));
    }
    Ok(())
}

impl DescribedKernel<'_> {
    fn draft(&self, context: &ReadContext) -> Option<Draft> {
        let name = match self.symbol {
            Some(symbol) => symbol.strip_suffix(".kd").unwrap_or(symbol),
            None => self.name?,
        };
        let Draft {
            mut kernel,
            mut amd,
        } = Draft::new(name.as_bytes(), context);
        let params: Vec<_> = self.args.iter().map(DescribedArgument::param).collect();
        kernel.params = Some(context.intern_params(&params));
        kernel.registers = self.registers;
        kernel.shared_bytes = self.shared_bytes;
        kernel.stack_bytes = self.stack_bytes;
        kernel.param_bytes = self.param_bytes;
        kernel.wavefront_size = self.wavefront_size;
        kernel.required_block = self.required_block.filter(|block| !block.contains(&0));
        kernel.max_threads = self.max_threads.or(kernel.required_block.and_then(threads));
        amd.scalar_registers = self.scalar_registers;
        amd.accumulator_registers = self.accumulator_registers;
        amd.vector_spills = self.vector_spills;
        amd.scalar_spills = self.scalar_spills;
        amd.uses_dynamic_stack = self.uses_dynamic_stack.map(Switch::is_on);
        amd.workgroup_processor_mode = self.workgroup_processor_mode.map(Switch::is_on);
        Some(Draft { kernel, amd })
    }
}

impl DescribedArgument<'_> {
    fn param(&self) -> Param<'_> {
        Param {
            name: self.name.map(Cow::Borrowed),
            numbered: false,
            stated_type: self.type_name.map(Cow::Borrowed),
            kind: self.kind.map(Cow::Borrowed),
            offset: self.offset,
            size: self.size,
            hidden: self.kind.is_some_and(|kind| kind.starts_with("hidden_")),
        }
    }
}

impl Stage<'_> {
    fn draft(&self, stage: &str, context: &ReadContext) -> Draft {
        let name = self.symbol.or(self.entry_point).unwrap_or(stage);
        let Draft {
            mut kernel,
            mut amd,
        } = Draft::new(name.as_bytes(), context);
        kernel.registers = self.registers;
        kernel.shared_bytes = self.shared_bytes;
        kernel.stack_bytes = self.stack_bytes;
        kernel.wavefront_size = self.wavefront_size;
        kernel.required_block = self.required_block.filter(|block| !block.contains(&0));
        kernel.max_threads = kernel.required_block.and_then(threads);
        amd.scalar_registers = self.scalar_registers;
        amd.workgroup_processor_mode = self.workgroup_processor_mode.map(Switch::is_on);
        let with_entry_point = format!("{stage} {}", self.entry_point.unwrap_or_default());
        amd.stage = Some(with_entry_point.trim_end().into());
        Draft { kernel, amd }
    }
}
