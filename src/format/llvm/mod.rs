//! LLVM bitcode and textual IR: enough to list kernels, and to see which intrinsics they need.

mod air;
mod bitcode;
mod bitstream;
mod calls;
mod codes;
mod text;

use std::ops::Range;

use super::ReadContext;
use super::model::{Detail, Kernel, Module, Status, threads};
use super::reader::Result;
use crate::arch::amd::Gfx;
use crate::arch::{Features, Target};
use crate::name::Name;
pub(super) use air::describe as describe_air;
pub(super) use bitcode::module_data;
pub(super) use text::begins_module;

const AMD_INTRINSIC: &str = "llvm.amdgcn.";

/// The function attributes that matter here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    pub processor: Option<Target>,
    features: Features,
    pub asks_wave32: bool,
    pub asks_wave64: bool,
    max_threads: Option<u32>,
}

impl Attributes {
    fn set(&mut self, key: &str, value: &str) {
        match key {
            "target-cpu" if matches!(value, "" | "generic") => self.processor = None,
            "target-cpu" => self.processor = Some(Target::plain(value)),
            "amdgpu-flat-work-group-size" => {
                let range = value.split_once(',');
                self.max_threads = range.and_then(|(_, most)| most.trim().parse().ok());
            }
            "nvvm.maxntid" | "nvvm.reqntid" => self.max_threads = threads_of_extents(value),
            "target-features" => {
                for feature in value.split(',') {
                    self.set_feature(feature);
                }
            }
            _ => {}
        }
    }

    fn set_feature(&mut self, feature: &str) {
        match feature {
            "+wavefrontsize32" => self.asks_wave32 = true,
            "+wavefrontsize64" => self.asks_wave64 = true,
            "+xnack" | "-xnack" => self.features.xnack = Some(feature == "+xnack"),
            "+sramecc" | "-sramecc" => self.features.sramecc = Some(feature == "+sramecc"),
            _ => {}
        }
    }

    /// `None` when it asks for both sizes, or for neither and the processor is unknown.
    pub fn wavefront_size(&self, processor: Option<&Target>) -> Option<u32> {
        match (self.asks_wave32, self.asks_wave64) {
            (true, true) => None,
            (true, false) => Some(32),
            (false, true) => Some(64),
            (false, false) => self
                .processor
                .as_ref()
                .or(processor)?
                .gfx()
                .map(Gfx::default_wavefront),
        }
    }
}

/// From up to three numbers, as in `16,16`.
fn threads_of_extents(list: &str) -> Option<u32> {
    let mut extents = [1; 3];
    for (extent, text) in extents.iter_mut().zip(list.split(',')) {
        *extent = text.parse().ok()?;
    }
    threads(extents)
}

/// A function with a body.
#[derive(Debug)]
pub(crate) struct Function {
    pub name: Name,
    pub is_kernel: bool,
    pub attributes: Attributes,
    /// The AMD intrinsics that it calls, without their prefix. In bitcode, known only where `Module::declared_intrinsics` is empty.
    pub intrinsics: Vec<String>,
    span: Option<Range<usize>>,
}

/// What both readers find.
#[derive(Default)]
struct Ir {
    triple: String,
    producer: Option<String>,
    functions: Vec<Function>,
    declared_intrinsics: Vec<String>,
    /// Older NVVM marks kernels in metadata, not by their calling convention.
    has_unread_annotations: bool,
}

pub(super) fn read_bitcode(bytes: &[u8], context: &ReadContext, module: &mut Module) -> Result<()> {
    let mut ir = Ir::default();
    let outcome = bitcode::read(bytes, context, &mut ir);
    ir.describe(module, outcome.is_ok());
    outcome
}

pub(super) fn read_text(text: &str, context: &ReadContext, module: &mut Module) -> Result<()> {
    let mut ir = Ir::default();
    let outcome = text::read(text, context, &mut ir);
    ir.describe(module, outcome.is_ok());
    outcome
}

impl Ir {
    fn has_gpu_triple(&self) -> bool {
        ["nvptx", "amdgcn", "amdgpu", "spir"]
            .iter()
            .any(|arch| self.triple.starts_with(arch))
    }

    /// Of the first kernel that names a processor, else of the first function that does.
    fn target(&self) -> Option<Target> {
        let stated = self
            .functions
            .iter()
            .filter(|function| function.attributes.processor.is_some());
        let leading = &stated
            .min_by_key(|function| !function.is_kernel)?
            .attributes;
        let processor = leading.processor.as_ref()?.processor_name();
        Some(Target::new(processor, leading.features))
    }
    fn describe(self, module: &mut Module, is_whole: bool) {
        let is_nvidia = self.triple.starts_with("nvptx");
        let target = self.target();
        let is_for_gpu = self.has_gpu_triple()
            || target
                .as_ref()
                .is_some_and(|target| target.vendor().is_some())
            || self
                .functions
                .iter()
                .any(|function| function.is_kernel || !function.intrinsics.is_empty());
        if !is_for_gpu && (is_whole || !self.triple.is_empty()) {
            module.is_host_code = true;
            module.report(
                Status::Unsupported,
                format_args!("the IR is for `{}`, which is no GPU", self.triple),
            );
            return;
        }
        if self.triple.starts_with("spir64") {
            module.implied_target = Some(Target::plain(crate::arch::intel::SPIRV));
        }
        if let Some(target) = target {
            module.claim("IR's target-cpu", target.clone(), false);
            module.payload_target = Some(target);
        }
        for function in self.functions.iter().filter(|function| function.is_kernel) {
            let mut kernel = Kernel::new(function.name.clone(), Detail::Ir(function.span.clone()));
            kernel.wavefront_size = if is_nvidia {
                Some(32)
            } else {
                function.attributes.wavefront_size(None)
            };
            kernel.max_threads = function.attributes.max_threads;
            module.add(kernel);
        }
        if is_nvidia && self.has_unread_annotations && module.kernels.is_empty() {
            module.report(
                Status::Partial,
                "kernels that only !nvvm.annotations marks are not read from bitcode",
            );
        }
        module.compiler = self.producer;
        module.functions = self.functions;
        module.declared_intrinsics = self.declared_intrinsics;
    }
}

/// Gives kernels that name no processor the default wavefront size of their container's.
pub(crate) fn assume_processor(module: &mut Module, processor: &Target) {
    let functions = module
        .functions
        .iter()
        .filter(|function| function.is_kernel);
    for (kernel, function) in module.kernels.iter_mut().zip(functions) {
        kernel.wavefront_size = kernel
            .wavefront_size
            .or(function.attributes.wavefront_size(Some(processor)));
    }
}
