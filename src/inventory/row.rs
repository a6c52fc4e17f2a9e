//! One line of any listing: a code object, or one of its kernels.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;

use super::{CodeObject, RowId};
use crate::arch::Processor;
use crate::arch::occupancy::{Launch, NextStep, Occupancy, Usage};
use crate::format::amdgpu::directives::KernelBlock;
use crate::format::model::{Kernel, Status, threads};
use crate::name::{Name, syntax};

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub object: Arc<CodeObject>,
    kernel: Option<u32>,
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// A parameter, with all that the kernel's name adds to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Parameter<'a> {
    pub name: Option<Cow<'a, str>>,
    /// As the code states it, else from the demangled name.
    #[serde(rename = "type")]
    pub type_name: Option<&'a str>,
    pub offset: Option<u32>,
    pub size: Option<u32>,
    pub hidden: bool,
    /// AMD's value kind: `global_buffer`, `hidden_block_count_x`.
    pub kind: Option<&'a str>,
    /// From the demangled name alone.
    #[serde(skip)]
    pub source_type: Option<&'a str>,
}

impl Row {
    pub fn id(&self) -> RowId {
        RowId {
            object: self.object.id(),
            kernel: self.kernel,
        }
    }

    pub fn of_object(object: &Arc<CodeObject>) -> Self {
        Self {
            object: object.clone(),
            kernel: None,
        }
    }

    pub fn kernels_of(object: &Arc<CodeObject>) -> impl Iterator<Item = Self> {
        (0..object.kernels().len() as u32).map(|index| Self {
            object: object.clone(),
            kernel: Some(index),
        })
    }

    pub(super) fn kernel_index(&self) -> Option<usize> {
        self.kernel.map(|index| index as usize)
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        self.object.kernels().get(self.kernel_index()?)
    }

    pub fn name(&self) -> Option<&Name> {
        self.kernel().map(|kernel| &kernel.name)
    }

    /// The kernel's, or else the object's.
    pub fn status(&self) -> Status {
        match self.kernel() {
            Some(kernel) => kernel.status(),
            None => self.object.status(),
        }
    }

    /// AMD's spilled vector registers, NVIDIA's spill instructions, or Intel's spilled bytes.
    pub fn spills(&self) -> Option<u32> {
        self.kernel()?.stated_spills()
    }

    pub fn parameters(&self) -> Option<Vec<Parameter<'_>>> {
        let kernel = self.kernel()?;
        let params = kernel.params.as_deref()?;
        let types = kernel
            .name
            .signature()
            .parameters
            .map(syntax::items)
            .unwrap_or_default();
        let visible = params.iter().filter(|param| !param.hidden).count();
        let mut types = if types.len() == visible {
            types
        } else {
            Vec::new()
        }
        .into_iter();
        let parameters = params.iter().enumerate().map(|(index, param)| {
            let source_type = if param.hidden { None } else { types.next() };
            let numbered = param
                .numbered
                .then(|| format!("{}_param_{index}", kernel.name.stored()).into());
            Parameter {
                name: numbered.or(param.name.as_deref().map(Cow::Borrowed)),
                type_name: param.stated_type.as_deref().or(source_type),
                offset: param.offset,
                size: param.size,
                hidden: param.hidden,
                kind: param.kind.as_deref(),
                source_type,
            }
        });
        Some(parameters.collect())
    }

    /// `None` for code that is not compiled yet, and for a processor whose limits we do not know.
    pub fn occupancy(&self, launch: Launch) -> Option<Occupancy> {
        let (processor, usage) = self.usage()?;
        launch
            .on
            .map_or(processor, Processor::Nvidia)
            .occupancy(&usage, self.completed(launch, &usage)?)
    }

    pub fn next_step(&self, launch: Launch) -> Option<NextStep> {
        let (processor, usage) = self.usage()?;
        launch
            .on
            .map_or(processor, Processor::Nvidia)
            .next_step(&usage, self.completed(launch, &usage)?)
    }

    /// With what a launcher's file states in place of what the user has not. `None` where that file is
    /// damaged.
    pub fn completed(&self, launch: Launch, usage: &Usage) -> Option<Launch> {
        let Some(config) = self.object.config() else {
            let is_damaged = self.object.file().launcher.is_some();
            return (!is_damaged || launch.dynamic_shared.is_some()).then_some(launch);
        };
        let threads = usage.required_threads.or(config.threads(usage.wavefront));
        Some(Launch {
            block: launch.block.or(threads),
            dynamic_shared: launch.dynamic_shared.or(Some(config.shared)),
            ..launch
        })
    }

    /// Why some of its facts are null.
    pub fn notes(&self) -> Option<Vec<Cow<'_, str>>> {
        let own = self.kernel()?.notes.iter();
        let mut notes: Vec<Cow<str>> = own.map(|note| note.text.as_ref().into()).collect();
        if let Some(launcher) = &self.object.file().launcher
            && let Err(why) = &launcher.config
        {
            notes.push(
                format!(
                    "the JSON beside it is damaged, so its dynamic shared memory and occupancy are unknown: {why}"
                )
                .into(),
            );
        }
        if let Some((processor, usage)) = self.usage()
            && processor.occupancy(&usage, Launch::default()).is_none()
        {
            notes.push(
                "the limits that its occupancy depends on are not known for this processor".into(),
            );
        }
        if self.object.kind.is_machine_code()
            && let Some(doubt) = self.spilling().doubt
        {
            notes.push(format!("its spills are not known in full: {doubt}").into());
        }
        if let Some(note) = self.code_note() {
            notes.push(note.into());
        }
        Some(notes)
    }

    /// What it takes of its processor.
    pub fn usage(&self) -> Option<(Processor, Usage)> {
        let kernel = self.kernel()?;
        let registers = kernel.registers?;
        let processor = self.object.built_for()?.processor()?;
        let mut usage = Usage {
            allocated_registers: registers,
            used_registers: registers,
            shared: kernel.shared_bytes?,
            wavefront: kernel.wavefront_size?,
            max_threads: kernel.max_threads,
            required_threads: kernel.required_block.and_then(threads),
            ..Usage::default()
        };
        match processor {
            Processor::Amd(gfx) => {
                let amd = kernel.amd()?;
                usage.scalar_registers = amd.scalar_registers?;
                usage.cu_mode = amd.workgroup_processor_mode == Some(false);
                if let Some(descriptor) = &amd.descriptor {
                    usage.allocated_registers = descriptor.next_free_vgpr(gfx);
                    usage.cu_mode = !descriptor.workgroup_processor_mode();
                }
            }
            Processor::Nvidia(_) => {
                let cubin = kernel.cubin()?;
                usage.shared -= cubin.reserved_shared;
                usage.barriers = cubin.barriers;
                usage.virtual_resources = cubin.virtual_resources.into();
            }
            Processor::Intel(_) => {
                let zebin = kernel.zebin()?;
                usage.stated_waves = zebin.resident_threads;
                usage.barriers = zebin.barriers;
            }
            Processor::Apple(_) => return None,
        }
        Some((processor, usage))
    }

    /// The kernel's `.amdhsa_kernel` block, or why it has none.
    pub fn descriptor(&self) -> Result<KernelBlock, &'static str> {
        let kernel = self.kernel().ok_or("it is no kernel")?;
        let amd = kernel
            .amd()
            .ok_or("only AMD machine code has kernel descriptors")?;
        let version = self
            .object
            .module()
            .and_then(|module| module.code_object_version);
        let descriptor = amd.descriptor.as_ref().ok_or(match version {
            Some(2) => "code object v2 has no kernel descriptors",
            None => "PAL code has no kernel descriptors",
            _ => "its descriptor is missing",
        })?;
        let name = crate::text::printable(kernel.name.stored());
        self.object
            .built_for()
            .and_then(|target| descriptor.block(&name, target, version))
            .ok_or("its processor is unknown, so its bits cannot be named")
    }
}
