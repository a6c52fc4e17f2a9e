//! What a code object says, in the same terms for every vendor.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use super::amdgpu::AmdKernel;
use super::cubin::CubinKernel;
use super::llvm::Function;
use super::ptx::PtxKernel;
use crate::arch::loader::Form;
use crate::arch::nvidia::driver::Version;
use crate::arch::{Target, Vendor};
use crate::name::Name;

/// A damaged table can have a fault in each of a million rows.
const MOST_PROBLEMS: usize = 16;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Kind {
    Amdgpu,
    Cubin,
    Ptx,
    LlvmBitcode,
    LlvmIr,
    LtoIr,
    OptixIr,
    TileIr,
    Spirv,
    Zebin,
    Metallib,
    Assembly,
    Unknown,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Amdgpu => "hsaco",
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
            Self::LlvmBitcode => "bc",
            Self::LlvmIr => "ll",
            Self::LtoIr => "ltoir",
            Self::OptixIr => "optixir",
            Self::TileIr => "tilebc",
            Self::Spirv => "spv",
            Self::Zebin => "zebin",
            Self::Metallib => "metallib",
            Self::Assembly => "s",
            Self::Unknown => "bin",
        }
    }

    /// The one vendor whose format it is, whether or not the code names a processor.
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Amdgpu => Some(Vendor::Amd),
            Self::Cubin | Self::Ptx | Self::LtoIr | Self::OptixIr | Self::TileIr => {
                Some(Vendor::Nvidia)
            }
            Self::Zebin => Some(Vendor::Intel),
            Self::Metallib => Some(Vendor::Apple),
            Self::LlvmBitcode | Self::LlvmIr | Self::Spirv | Self::Assembly | Self::Unknown => None,
        }
    }

    /// How a driver would use it; `None` for what only a linker or compiler reads.
    pub fn form(self) -> Option<Form> {
        match self {
            Self::Amdgpu | Self::Cubin | Self::Zebin => Some(Form::Machine),
            Self::Ptx | Self::TileIr | Self::Spirv | Self::Metallib => Some(Form::Portable),
            Self::LlvmBitcode
            | Self::LlvmIr
            | Self::LtoIr
            | Self::OptixIr
            | Self::Assembly
            | Self::Unknown => None,
        }
    }

    pub fn is_machine_code(self) -> bool {
        self.form() == Some(Form::Machine)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Ptx | Self::LlvmIr | Self::Assembly)
    }

    /// For code whose instructions we do not show: how to see them.
    pub fn viewer(self) -> Option<&'static str> {
        match self {
            Self::Zebin => Some(
                "Intel's instructions are not decoded. Extract the object, and run `ocloc disasm -file FILE`",
            ),
            Self::Spirv => {
                Some("SPIR-V is compiled when it is loaded. Extract it, and run `spirv-dis FILE`")
            }
            Self::Metallib => Some(
                "Metal's bitcode is compiled when it is loaded. Extract it, and run `xcrun metal-objdump -d FILE`",
            ),
            _ => None,
        }
    }

    /// Code of this kind for a target, in a sentence: "sm_90 PTX".
    pub fn portable_label(self, target: &str) -> Option<String> {
        match self {
            Self::Spirv => Some("SPIR-V".to_owned()),
            Self::Metallib => Some("Metal bitcode".to_owned()),
            Self::Ptx => Some(format!("{target} PTX")),
            Self::TileIr => Some(format!("{target} Tile IR")),
            _ => None,
        }
    }

    pub(super) fn why_unsupported(self) -> &'static str {
        match self {
            Self::LtoIr => {
                "LTO-IR is NVIDIA's undocumented input to nvlink; its kernels cannot be listed"
            }
            Self::OptixIr => {
                "OptiX-IR is NVIDIA's undocumented input to OptiX; its programs cannot be listed"
            }
            Self::TileIr => "Tile IR is compiled when it is loaded; its kernels are not read",

            Self::Assembly => "assembly text is not read; assemble it to list its kernels",
            _ => "the payload is in no known format",
        }
    }
}

/// From best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Status {
    #[default]
    Complete,
    Partial,
    Unsupported,
    Malformed,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One place's word on the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub source: &'static str,
    pub target: Target,
    /// Whether a feature that it leaves out is known to be "any", rather than just not stated.
    pub exact: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub payload_target: Option<Target>,
    /// What it is for where nothing names a processor: a family, or any GPU of a vendor.
    pub implied_target: Option<Target>,
    /// Of the portable code that it keeps for the GPUs that it does not fit.
    pub fallback: Option<Target>,
    pub note_target: Option<String>,
    /// Of a zebin's `.ze_info`, of SPIR-V or of Metal's bitcode.
    pub format_version: Option<String>,
    pub language_version: Option<Version>,
    pub min_os: Option<super::metallib::System>,
    pub capabilities: Option<Box<[String]>>,
    pub claims: Vec<Claim>,
    pub code_object_version: Option<u32>,
    pub ptx_version: Option<String>,
    /// The CUDA release that assembled a cubin.
    pub toolkit: Option<Version>,
    pub compiler: Option<String>,
    pub options: Option<String>,
    pub status: Status,
    pub problems: Vec<String>,
    pub kernels: Vec<Kernel>,
    /// LLVM IR only: every defined function.
    pub functions: Vec<Function>,
    /// The AMD intrinsics that bitcode declares, where we could not tell which function calls them.
    pub declared_intrinsics: Vec<String>,
    /// IR for a CPU, which is no GPU code at all.
    pub is_host_code: bool,
    /// A cubin that keeps the PTX that it was compiled from.
    pub keeps_ptx: bool,
    /// A cubin with functions that lie outside its kernels' sections.
    pub has_separate_functions: bool,
    /// Machine code with line tables.
    pub has_lines: bool,
}

impl Module {
    pub fn report(&mut self, status: Status, problem: impl Display) {
        if self.problems.len() < MOST_PROBLEMS || status > self.status {
            let problem = problem.to_string();
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
        self.status = self.status.max(status);
    }

    pub(super) fn claim(&mut self, source: &'static str, target: Target, exact: bool) {
        let claim = Claim {
            source,
            target,
            exact,
        };
        if self.claims.len() < MOST_PROBLEMS && !self.claims.contains(&claim) {
            self.claims.push(claim);
        }
    }

    /// Adds a kernel; a partial one makes the module partial.
    pub(super) fn add(&mut self, kernel: Kernel) {
        self.report_gaps(&kernel);
        self.kernels.push(kernel);
    }

    pub(super) fn report_gaps(&mut self, kernel: &Kernel) {
        for note in kernel.notes.iter().filter(|note| note.partial) {
            self.report(
                Status::Partial,
                format_args!("{}: {}", kernel.name.stored(), note.text),
            );
        }
    }
}

/// Why a fact is null.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub text: Cow<'static, str>,
    /// Whether a healthy object would have stated it.
    pub partial: bool,
}

#[derive(Debug)]
pub(crate) struct Kernel {
    pub name: Name,
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub wavefront_size: Option<u32>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub param_bytes: Option<u32>,
    pub params: Option<Arc<[Param<'static>]>>,
    pub code: Option<CodePlace>,
    pub code_bytes: Option<u32>,
    pub code_hash: Option<u64>,
    pub notes: Vec<Note>,
    pub detail: Detail,
}

/// Where a kernel's machine code lies in its code object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CodePlace {
    /// Of the first instruction, as symbols count.
    pub address: u64,
    pub symbol: u32,
    pub section: u32,
}

#[derive(Debug)]
pub(crate) enum Detail {
    Amd(Box<AmdKernel>),
    Cubin(CubinKernel),
    Zebin(super::zebin::ZebinKernel),
    Ptx(Box<PtxKernel>),
    Portable(PortableKernel),
    /// Textual IR has the definition's place in the decoded text.
    Ir(Option<Range<usize>>),
}

/// A kernel in SPIR-V or in Metal's bitcode.
#[derive(Debug)]
pub(crate) struct PortableKernel {
    pub hash: Option<u64>,
    pub bytes: u32,
}

impl Kernel {
    pub fn zebin(&self) -> Option<&super::zebin::ZebinKernel> {
        if let Detail::Zebin(zebin) = &self.detail {
            Some(zebin)
        } else {
            None
        }
    }

    pub fn barriers(&self) -> Option<u32> {
        match &self.detail {
            Detail::Cubin(cubin) => Some(cubin.barriers),
            Detail::Zebin(zebin) => Some(zebin.barriers),
            _ => None,
        }
    }

    /// Of code that is not compiled yet.
    pub fn text_hash(&self) -> Option<u64> {
        if let Detail::Portable(portable) = &self.detail {
            portable.hash
        } else {
            self.ptx()?.text_hash
        }
    }

    /// What it takes of its code object, in whatever form.
    pub fn stored_bytes(&self) -> Option<u64> {
        if let Some(bytes) = self.code_bytes {
            return Some(bytes.into());
        }
        if let Detail::Portable(portable) = &self.detail {
            return Some(portable.bytes.into());
        }
        Some(self.source_span()?.len() as u64)
    }

    pub fn new(name: Name, detail: Detail) -> Self {
        Self {
            name,
            registers: None,
            shared_bytes: None,
            stack_bytes: None,
            wavefront_size: None,
            max_threads: None,
            required_block: None,
            param_bytes: None,
            params: None,
            code: None,
            code_bytes: None,
            code_hash: None,
            notes: Vec::new(),
            detail,
        }
    }

    /// Says why a fact is null that a healthy object would have stated.
    pub(super) fn lacks(&mut self, text: impl Into<Cow<'static, str>>) {
        self.notes.push(Note {
            text: text.into(),
            partial: true,
        });
    }

    /// Says why a fact is null although nothing is wrong.
    pub(super) fn remark(&mut self, text: &'static str) {
        self.notes.push(Note {
            text: text.into(),
            partial: false,
        });
    }

    pub fn status(&self) -> Status {
        if self.notes.iter().any(|note| note.partial) {
            Status::Partial
        } else {
            Status::Complete
        }
    }

    /// AMD's spilled vector registers, NVIDIA's spill instructions, or Intel's spilled bytes.
    pub fn stated_spills(&self) -> Option<u32> {
        match &self.detail {
            Detail::Amd(amd) => amd.vector_spills,
            Detail::Cubin(cubin) => cubin.spill_instructions,
            Detail::Zebin(zebin) => zebin.spill_bytes,
            Detail::Ptx(_) | Detail::Portable(_) | Detail::Ir(_) => None,
        }
    }

    /// Also where the size of its stack is not known, or can grow.
    pub fn may_have_stack(&self) -> bool {
        self.stack_bytes != Some(0)
            || self
                .amd()
                .is_some_and(|amd| amd.uses_dynamic_stack == Some(true))
    }

    pub fn amd(&self) -> Option<&AmdKernel> {
        if let Detail::Amd(amd) = &self.detail {
            Some(amd)
        } else {
            None
        }
    }

    pub fn cubin(&self) -> Option<&CubinKernel> {
        if let Detail::Cubin(cubin) = &self.detail {
            Some(cubin)
        } else {
            None
        }
    }

    pub fn ptx(&self) -> Option<&PtxKernel> {
        if let Detail::Ptx(ptx) = &self.detail {
            Some(ptx)
        } else {
            None
        }
    }

    /// NVIDIA launch attributes, which PTX and cubins both state.
    pub fn tuning(&self) -> Option<&Tuning> {
        match &self.detail {
            Detail::Cubin(cubin) => cubin.tuning.as_deref(),
            Detail::Ptx(ptx) => ptx.tuning.as_deref(),
            _ => None,
        }
    }

    /// Where the kernel's definition lies in its module's decoded text.
    pub fn source_span(&self) -> Option<Range<usize>> {
        match &self.detail {
            Detail::Ptx(ptx) => Some(ptx.span.clone()),
            Detail::Ir(span) => span.clone(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tuning {
    pub cluster: Option<[u32; 3]>,
    pub max_cluster_blocks: Option<u32>,
    pub explicit_cluster: bool,
    pub grid_counts_clusters: bool,
    pub register_cap: Option<u32>,
    pub min_blocks: Option<u32>,
}

impl Tuning {
    pub(super) fn if_any(self) -> Option<Box<Self>> {
        if self != Self::default() {
            Some(Box::new(self))
        } else {
            None
        }
    }
}

/// Threads in a block of these extents.
pub(crate) fn threads(extents: [u32; 3]) -> Option<u32> {
    extents.into_iter().try_fold(1u32, u32::checked_mul)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Param<'a> {
    pub name: Option<Cow<'a, str>>,
    /// Named `<kernel>_param_<index>`, which is not stored because kernel names run to kilobytes.
    pub numbered: bool,
    pub stated_type: Option<Cow<'a, str>>,
    /// AMD's `.value_kind`.
    pub kind: Option<Cow<'a, str>>,
    pub offset: Option<u32>,
    pub size: Option<u32>,
    pub hidden: bool,
}

impl Param<'_> {
    pub(super) fn to_static(&self) -> Param<'static> {
        Param {
            name: self.name.as_deref().map(owned),
            stated_type: self.stated_type.as_deref().map(owned),
            kind: self.kind.as_deref().map(owned),
            ..*self
        }
    }
}

fn owned(text: &str) -> Cow<'static, str> {
    Cow::Owned(text.to_owned())
}
