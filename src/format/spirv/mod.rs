//! SPIR-V modules: for Intel, for AMD's `amdgcnspirv`, and Vulkan's compute shaders.

mod declarations;
mod words;

use spirv::{Capability, ExecutionModel, Op};

use super::ReadContext;
use super::model::{Detail, Kernel, Module, Param, PortableKernel, threads};
use super::reader::{Budget, Reader, Result, lossy};
use crate::arch::{Target, amd, intel};
use crate::name::Name;
use declarations::{Declarations, EntryFunction, FunctionParameter};
use words::{HEADER, Operation, operations};

pub(super) const MAGIC: &[u8] = b"\x03\x02\x23\x07";
/// AMD's translator puts this in the low half of the generator word.
const AMD_GENERATOR: u32 = 0xffff;

/// The length of a module that lies in data, where nothing states it, and how many bytes were read to tell.
pub(super) fn len_in_data(bytes: &[u8]) -> (Option<usize>, usize) {
    // A version from 1.0 to 1.6, the header's reserved word, and a first `OpCapability`.
    let is_header = matches!(
        bytes.get(4..HEADER + 4),
        Some([0, 0..=6, 1, 0, .., 0, 0, 0, 0, 17, 0, 2, 0])
    );
    if !is_header {
        return (None, 0);
    }
    let mut end = None;
    let mut read = 0;
    for operation in operations(bytes).map_while(Result::ok) {
        // It ends with the last of a run of functions, and debug information may lie between them.
        let is_debug = matches!(operation.op, Some(Op::Line | Op::NoLine | Op::ExtInst));
        if end.is_some() && is_debug {
            read = operation.end;
            continue;
        }
        if end.is_some() && operation.op != Some(Op::Function) {
            break;
        }
        read = operation.end;
        end = (operation.op == Some(Op::FunctionEnd)).then_some(read);
    }
    (end, read)
}

pub(super) fn read(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    let mut header = Reader::new(bytes);
    let [_, minor, major, _] = header.at(4).array("SPIR-V version")?;
    let generator = header.at(8).u32("SPIR-V generator")?;
    header.take(HEADER as u64, "SPIR-V header")?;
    module.format_version = Some(format!("{major}.{minor}"));
    let mut declared = Declarations::default();
    let mut outcome = Ok(());
    for operation in operations(bytes) {
        match operation {
            Ok(operation) => {
                declared.add(operation);
            }
            Err(error) => outcome = Err(error),
        }
    }
    let capabilities = &declared.capabilities;
    module.capabilities = Some(capabilities.iter().copied().map(capability_name).collect());
    module.implied_target = Some(Target::plain(processor(capabilities, generator)));
    // A kernel's own words name the module's types and functions by number, so only the whole tells a change.
    let hash = context.code_hash(bytes);
    let scope = xxhash_rust::xxh3::xxh3_64(bytes);
    let lists_all = (major, minor) >= (1, 4);
    let budget = Budget::for_input(bytes.len());
    for entry in &declared.entries {
        let Some(function) = entry.word(1).and_then(|id| declared.functions.get(&id)) else {
            continue;
        };
        budget.spend(
            declared.cost_of_parameters(function),
            "the SPIR-V entry points",
        )?;
        let mut kernel = declared.kernel(entry, function, lists_all, hash, context);
        // Nearly every shader is called `main`.
        if is_shader(entry) {
            kernel.name = Name::local(kernel.name.stored(), scope);
        }
        module.add(kernel);
    }
    outcome
}

fn is_shader(entry: &Operation) -> bool {
    entry.word(0) == Some(ExecutionModel::GLCompute as u32)
}

fn capability_name(number: u32) -> String {
    match Capability::from_u32(number) {
        Some(known) => format!("{known:?}"),
        None => number.to_string(),
    }
}

fn processor(capabilities: &[u32], generator: u32) -> &'static str {
    if !capabilities.contains(&(Capability::Kernel as u32)) {
        "vulkan"
    } else if generator & 0xffff == AMD_GENERATOR {
        amd::SPIRV
    } else {
        intel::SPIRV
    }
}

impl Declarations<'_> {
    /// Roughly the bytes that their copies take.
    fn cost_of_parameters(&self, function: &EntryFunction) -> usize {
        let mut cost = 0;
        for parameter in &function.parameters {
            cost += 64 + self.names.get(&parameter.id).map_or(0, |name| name.len());
        }
        cost
    }

    fn kernel(
        &self,
        entry: &Operation,
        function: &EntryFunction,
        lists_all: bool,
        hash: Option<u64>,
        context: &ReadContext,
    ) -> Kernel {
        let detail = Detail::Portable(PortableKernel {
            hash,
            bytes: function.bytes.try_into().unwrap_or(u32::MAX),
        });
        let mut kernel = Kernel::new(context.names.intern(entry.text(2)), detail);
        self.add_block(entry, function, &mut kernel);
        kernel.wavefront_size = function.subgroup;
        match self.shared_bytes(entry, lists_all) {
            Ok(bytes) => kernel.shared_bytes = Some(bytes),
            Err(reason) => kernel.remark(reason),
        }
        if function.bytes == 0 {
            kernel.lacks("its function is missing");
            return kernel;
        }
        let params: Vec<_> = function
            .parameters
            .iter()
            .map(|each| self.param(each))
            .collect();
        kernel.params = Some(context.intern_params(&params));
        kernel
    }

    fn add_block(&self, entry: &Operation, function: &EntryFunction, kernel: &mut Kernel) {
        let overridden = if is_shader(entry) {
            self.block_override
        } else {
            None
        };
        kernel.required_block = if let Some(id) = overridden {
            self.triples.get(&id).and_then(|&ids| self.constants(ids))
        } else {
            function
                .required_block
                .or_else(|| self.constants(function.block_constants?))
        };
        let is_given_by_constants = overridden.is_some() || function.block_constants.is_some();
        if is_given_by_constants && kernel.required_block.is_none() {
            kernel.remark("its block size is a specialisation constant");
        }
        kernel.max_threads = kernel
            .required_block
            .or(function.largest_block)
            .and_then(threads);
    }

    /// From version 1.4 on, an entry point lists every variable that it uses.
    fn shared_bytes(
        &self,
        entry: &Operation,
        lists_all: bool,
    ) -> std::result::Result<u32, &'static str> {
        if !lists_all && self.entries.len() > 1 && !self.shared.is_empty() {
            return Err("SPIR-V before 1.4 does not say which kernel uses which local memory");
        }
        let pointers: Vec<_> = if lists_all {
            let name_words = entry.text(2).len() / 4 + 1;
            let interface = entry.words(2 + name_words);
            interface.filter_map(|id| self.shared.get(&id)).collect()
        } else {
            self.shared.values().collect()
        };
        self.size_of_variables(&pointers)
            .ok_or("the size of its local memory is not fixed in the module")
    }

    fn param(&self, parameter: &FunctionParameter) -> Param<'static> {
        Param {
            name: self.names.get(&parameter.id).map(|name| lossy(name).into()),
            size: self.size_of(parameter),
            ..Param::default()
        }
    }
}
