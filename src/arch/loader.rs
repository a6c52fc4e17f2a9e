//! Which code a driver loads for a GPU.

use super::amd::Gfx;
use super::{Processor, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A cubin or an AMD code object.
    Machine,
    /// PTX or SPIR-V, which the driver compiles.
    Portable,
}

/// How well some code suits a GPU. The loader takes the first of the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    pub native: bool,
    closeness: u64,
}

impl Fit {
    pub(super) fn new(form: Form, closeness: u64) -> Self {
        Self {
            native: form == Form::Machine,
            closeness,
        }
    }
}

pub(crate) fn fit(gpu: &Target, code: &Target, form: Form) -> Option<Fit> {
    match gpu.processor()? {
        Processor::Amd(gfx) => gfx.fit(gpu, code, form),
        Processor::Nvidia(sm) => sm.fit(code.sm()?, form),
        Processor::Intel(xe) => xe.fit(code, form),
        Processor::Apple(_) => {
            (code.processor_name() == super::apple::AIR).then_some(Fit::new(form, 0))
        }
    }
}

/// Whether the driver so much as opens an entry that its container lists under this target.
pub(crate) fn looks_at(gpu: &Target, listed: &Target) -> bool {
    match gpu.processor() {
        Some(Processor::Intel(xe)) => xe.looks_at(listed),
        Some(Processor::Amd(_) | Processor::Nvidia(_) | Processor::Apple(_)) | None => true,
    }
}

/// Whether some driver may take the code. Drivers disagree on what a Jetson shares with its generation.
pub(crate) fn may_fit(gpu: &Target, code: &Target, form: Form) -> bool {
    let is_kin = gpu.sm().zip(code.sm()).is_some_and(|(gpu, code)| {
        code.suffix == super::nvidia::Suffix::Plain
            && code.number / 10 == gpu.number / 10
            && code.number <= gpu.number
    });
    is_kin || fit(gpu, code, form).is_some()
}

pub(crate) fn lacks_doubles(gpu: &Target) -> bool {
    matches!(gpu.processor(), Some(Processor::Intel(xe)) if !xe.has_doubles())
}

/// Why code of the GPU's own vendor does not fit, in words that follow "which".
pub(crate) fn why_unfit(gpu: &Target, code: &Target) -> &'static str {
    match gpu.processor() {
        Some(Processor::Amd(_)) => Gfx::why_unfit(gpu, code),
        Some(Processor::Nvidia(sm)) => sm.why_unfit(code.sm()),
        Some(Processor::Intel(_)) if super::intel::is_for_early_stepping(code) => {
            "is for a stepping from before the chip was sold"
        }
        Some(Processor::Intel(_)) if fit(gpu, code, Form::Machine).is_some() => {
            "would run, but its fat binary lists it under a name that the driver does not look for"
        }
        Some(Processor::Intel(_)) => "is for another processor, and no SPIR-V is kept with it",
        Some(Processor::Apple(_)) | None => "is for another processor",
    }
}

/// Whether code fits by the compiler's word alone.
pub(crate) fn is_unsure(gpu: &Target, code: &Target) -> bool {
    gpu.gfx()
        .is_some_and(|gfx| code.gfx().is_some_and(Gfx::is_generic) && !gfx.is_mapped_by_runtime())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_serves_the_gpus_that_the_vendors_name() {
        use Form::{Machine, Portable};
        for (gpu, code, form, serves) in [
            ("sm_86", "sm_80", Machine, true),
            ("sm_80", "sm_86", Machine, false),
            ("sm_90", "sm_89", Machine, false),
            ("sm_87", "sm_80", Machine, false),
            ("sm_87", "sm_80", Portable, true),
            ("sm_89", "sm_87", Machine, false),
            ("sm_89", "sm_87", Portable, true),
            ("sm_103", "sm_101", Portable, true),
            ("sm_103", "sm_100f", Portable, true),
            ("sm_120", "sm_100f", Portable, false),
            ("sm_103", "sm_100a", Machine, false),
            ("sm_100", "sm_90a", Portable, false),
            ("sm_110", "sm_101", Machine, true),
            ("sm_103", "sm_101", Machine, false),
            ("gfx1101", "gfx1100", Machine, false),
            ("gfx1101", "gfx11-generic", Machine, true),
            ("gfx90a", "gfx9-generic", Machine, false),
            ("gfx90a", "gfx90a:xnack+", Machine, true),
            ("gfx90a:xnack-", "gfx90a:xnack+", Machine, false),
            ("gfx1200", "amdgcnspirv", Portable, true),
            ("gfx1200", "sm_80", Portable, false),
        ] {
            assert_eq!(
                fit(&Target::parse(gpu), &Target::parse(code), form).is_some(),
                serves,
                "{code} on {gpu}"
            );
        }
    }
}
