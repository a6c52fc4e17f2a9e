//! Which code a driver loads for a GPU.

use super::amd::Processor;
use super::nvidia::{JETSON, Sm, Suffix};
use super::{AMD_SPIRV, Target};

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
    closeness: u32,
    suffix: Suffix,
}

pub(crate) fn fit(gpu: &Target, code: &Target, form: Form) -> Option<Fit> {
    match Sm::parse(gpu.processor()) {
        Some(gpu) => nvidia(gpu.current_number(), Sm::parse(code.processor())?, form),
        None => amd(gpu, code, form),
    }
}

fn nvidia(gpu: u32, code: Sm, form: Form) -> Option<Fit> {
    let number = code.current_number();
    let same_family = number / 10 == gpu / 10 && gpu >= number;
    let serves = match (code.suffix, form) {
        (Suffix::Exact, _) => gpu == number,
        (_, Form::Machine) if JETSON.contains(&gpu) => gpu == number,
        (_, Form::Machine) | (Suffix::Family, _) => same_family,
        (Suffix::Plain, Form::Portable) => gpu >= number,
    };
    serves.then_some(Fit { native: form == Form::Machine, closeness: number, suffix: code.suffix })
}

fn amd(gpu: &Target, code: &Target, form: Form) -> Option<Fit> {
    let generic = Processor::named(gpu.processor()).and_then(|processor| processor.generic);
    let closeness = match form {
        Form::Portable if code.processor() == AMD_SPIRV => 0,
        Form::Machine if code.processor() == gpu.processor() => 2,
        Form::Machine if Some(code.processor()) == generic => 1,
        _ => return None,
    };
    let fit = Fit { native: form == Form::Machine, closeness, suffix: Suffix::Plain };
    code.features.compatible(gpu.features).then_some(fit)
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
            assert_eq!(fit(&Target::parse(gpu), &Target::parse(code), form).is_some(), serves, "{code} on {gpu}");
        }
    }
}
