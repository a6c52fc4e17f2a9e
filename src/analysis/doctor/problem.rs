//! What can be wrong with a package on a GPU.

use crate::arch::nvidia::driver::{Driver, Version};
use crate::arch::{Cpu, Vendor};
use crate::format::metallib::System;
use crate::inventory::{CodeObject, Object};
use crate::machine::Installed;

/// Why a package does not work, in the order in which causes are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Cause {
    Link,
    CpuBuild,
    Driver,
    Processor,
    Host,
    Vendor,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Problem {
    /// It has code for these vendors alone.
    OtherVendor(Vec<Vendor>),
    OtherHost {
        host: Cpu,
        built_for: Vec<Cpu>,
    },
    OldSystem {
        needed: System,
        installed: Version,
    },
    /// Its fatbins have no entry left.
    Emptied,
    /// Its code needs a newer driver. Without one that is `installed`, the GPU's last is too old.
    OldDriver {
        installed: Option<Installed>,
        needed: Driver,
        code: NewCode,
    },
    /// The driver is from before the GPU.
    DriverLacksGpu {
        installed: Installed,
        first: Driver,
    },
    /// The driver no longer knows the GPU.
    DriverDropsGpu {
        installed: Installed,
        last: u32,
    },
    OldRocm {
        installed: Version,
        needed: Version,
    },
    Link(Box<crate::analysis::linking::LinkProblem>),
    /// It has a little code for other GPUs, and compiles the rest from its sources when that is called.
    CompilesItself,
    CpuBuild(super::cpu_builds::CpuBuild),
    /// rocBLAS has no kernels for the GPU in this folder, and aborts at its first product.
    NoTensile {
        folder: String,
        built_for: Vec<String>,
    },
    /// It works, but one library needs a newer driver for this many kernels.
    LibraryNeedsDriver {
        file: String,
        kernels: usize,
        needed: Driver,
        code: NewCode,
        installed: Option<Installed>,
    },
    /// It works, but one library has too little for the GPU. One for a few generations is meant so.
    LibraryLacksGpu {
        file: String,
        built_for: Vec<String>,
        is_narrow: bool,
    },
    /// It works if xnack is on, which it is not by default.
    NeedsXnack,
    OtherProcessor(Mismatch),
    /// It works, but the driver must first compile much of it.
    Uncompiled,
}

impl Problem {
    /// `None` for a problem that is of no cause's kind.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Link(_) => Some(Cause::Link),
            Self::CpuBuild(_) => Some(Cause::CpuBuild),
            Self::OtherVendor(_) => Some(Cause::Vendor),
            Self::OtherHost { .. } | Self::OldSystem { .. } => Some(Cause::Host),
            Self::OldDriver { .. }
            | Self::DriverLacksGpu { .. }
            | Self::DriverDropsGpu { .. }
            | Self::OldRocm { .. }
            | Self::LibraryNeedsDriver { .. } => Some(Cause::Driver),
            Self::Emptied
            | Self::OtherProcessor(_)
            | Self::NoTensile { .. }
            | Self::LibraryLacksGpu { .. }
            | Self::NeedsXnack => Some(Cause::Processor),
            Self::Uncompiled | Self::CompilesItself => None,
        }
    }

    /// Whether it keeps the package from working.
    pub fn is_fatal(&self) -> bool {
        match self {
            Self::Link(problem) => problem.is_fatal,
            Self::LibraryNeedsDriver { .. }
            | Self::LibraryLacksGpu { .. }
            | Self::NeedsXnack
            | Self::Uncompiled
            | Self::CompilesItself => false,
            _ => true,
        }
    }

    /// Whether sound packages have it too, so that it is told only to those who ask for everything.
    pub fn is_usual(&self) -> bool {
        match self {
            Self::Link(problem) => {
                !problem.is_fatal
                    && !matches!(problem.lack, crate::analysis::linking::Lack::Preloading(_))
            }
            Self::LibraryLacksGpu { is_narrow, .. } => *is_narrow,
            _ => false,
        }
    }

    /// Lower for what is to be mended first. A build for another vendor or CPU is not worth linking.
    pub fn rank(&self) -> (bool, bool, bool) {
        let is_other_build = matches!(
            self,
            Self::OtherVendor(_) | Self::OtherHost { .. } | Self::CpuBuild(_)
        );
        (
            !self.is_fatal(),
            !is_other_build,
            !matches!(self, Self::Link(_)),
        )
    }

    /// The file that it is about, where that is not the whole package.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Link(problem) => Some(&problem.file),
            Self::NoTensile { folder: file, .. }
            | Self::LibraryNeedsDriver { file, .. }
            | Self::LibraryLacksGpu { file, .. } => Some(file),
            _ => None,
        }
    }
}

/// What in a code object needs a newer driver.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NewCode {
    Ptx(Version),
    /// A cubin from this major version of CUDA.
    Toolkit(u32),
    Zstd,
}

impl NewCode {
    pub fn of(object: &CodeObject) -> Self {
        let needed = object.needs_driver();
        if let Some(ptx) = object.ptx_version().and_then(Version::parse)
            && Driver::for_ptx(ptx) == needed
        {
            return Self::Ptx(ptx);
        }
        match object.module().and_then(|module| module.toolkit) {
            Some(toolkit) if Driver::for_cubin(toolkit) == needed => Self::Toolkit(toolkit.0),
            _ => Self::Zstd,
        }
    }
}

/// Too little of a package's code is for the GPU.
#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    /// The processors that it has code for, in natural order.
    pub built_for: Vec<String>,
    pub shortfall: Shortfall,
    /// One of those that the GPU can pose as.
    pub stand_in: Option<StandIn>,
    /// The newest major version of CUDA that built it.
    pub toolkit: Option<u32>,
    /// Whether the GPU is inside the CPU, beside a card of the same vendor.
    pub is_beside_card: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Shortfall {
    /// None of its code is for the GPU's processor.
    NoCode,
    /// Only this many of its general kernels load.
    FewKernels { loaded: usize, general: usize },
    /// This object is for the GPU's processor, but does not fit it.
    Unfit(Object),
    /// The code for the GPU's processor is in libraries for this CPU.
    OtherHost(Cpu),
    /// The code for the GPU's processor is malformed.
    Damaged,
    /// The code for the GPU's processor has none of the kernels that decide: this many general ones,
    /// or else those that the filter selects.
    NoKernels { general: usize },
}

#[derive(Clone, Debug)]
pub(crate) struct StandIn {
    pub processor: String,
    /// For `HSA_OVERRIDE_GFX_VERSION`.
    pub version: String,
}
