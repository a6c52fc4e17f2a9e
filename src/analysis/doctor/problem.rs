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
    OldDriver {
        installed: Installed,
        needed: Driver,
        code: NewCode,
    },
    OtherProcessor(Mismatch),
    /// It works, but the driver must first compile much of it.
    Uncompiled,
}

impl Problem {
    /// `None` for a problem in spite of which the package works.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::OtherVendor(_) => Some(Cause::Vendor),
            Self::OtherHost { .. } | Self::OldSystem { .. } => Some(Cause::Host),
            Self::OldDriver { .. } => Some(Cause::Driver),
            Self::Emptied | Self::OtherProcessor(_) => Some(Cause::Processor),
            Self::Uncompiled => None,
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
