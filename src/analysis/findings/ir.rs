//! What in LLVM IR will stop the AMD back end, or make it produce wrong code.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Code, Finding, Severity, lacks_wavefront};
use crate::arch::Target;
use crate::arch::amd::Gfx;
use crate::format::llvm::Function;
use crate::inventory::{CodeObject, Row};

enum Need {
    /// It returns a mask of this many lanes.
    Lanes(u32),
    /// It takes a mask of this many lanes.
    TakesLanes(u32),
    /// The processors that have it, in words and as a test.
    Processor(&'static str, fn(Gfx) -> bool),
    /// No processor has it; this is what to do instead.
    Rewrite(&'static str),
}

/// Intrinsics after `llvm.amdgcn.`, with any suffix of types. The first row that matches decides.
/// A name that ends in a dot needs a suffix: old IR names only the operand's type in `icmp.i32`.
const RULES: &[(&str, Need)] = &[
    ("ballot.i32", Need::Lanes(32)),
    ("icmp.i32.", Need::Lanes(32)),
    ("fcmp.i32.", Need::Lanes(32)),
    ("ballot.i64", Need::Lanes(64)),
    ("icmp.i64.", Need::Lanes(64)),
    ("fcmp.i64.", Need::Lanes(64)),
    ("inverse.ballot.i32", Need::TakesLanes(32)),
    ("inverse.ballot.i64", Need::TakesLanes(64)),
    (
        "mfma",
        Need::Processor("CDNA", |v| {
            v.has_unified_registers() || (v.is(9, 0) && v.stepping == Some(8))
        }),
    ),
    ("permlane32.swap", Need::Processor("gfx950", |v| v.is(9, 5))),
    (
        "permlane16.swap",
        Need::Processor("gfx950 or gfx125x", |v| {
            v.is(9, 5) || v.is_gfx125() || v.major > 12
        }),
    ),
    (
        "permlane16.var",
        Need::Processor("gfx12 or later", |v| v.major >= 12),
    ),
    (
        "permlanex16.var",
        Need::Processor("gfx12 or later", |v| v.major >= 12),
    ),
    (
        "permlane16",
        Need::Processor("gfx10 or later", |v| v.major >= 10),
    ),
    (
        "permlanex16",
        Need::Processor("gfx10 or later", |v| v.major >= 10),
    ),
    (
        "permlane64",
        Need::Processor("gfx11 or later", |v| v.major >= 11),
    ),
    (
        "class.bf16",
        Need::Rewrite("Extend the value to float and use class.f32"),
    ),
];

/// The index of the rule about an intrinsic.
fn rule(intrinsic: &str) -> Option<usize> {
    RULES.iter().position(|(name, _)| {
        intrinsic
            .strip_prefix(name)
            .is_some_and(|rest| name.ends_with('.') || rest.is_empty() || rest.starts_with('.'))
    })
}

/// What a function is compiled for.
#[derive(Clone, Copy)]
struct Setting<'a> {
    processor: Option<&'a Target>,
    wavefront: Option<u32>,
}

impl<'a> Setting<'a> {
    fn of(function: &'a Function, object: &'a CodeObject) -> Self {
        let processor = function
            .attributes
            .processor
            .as_ref()
            .or(object.declared.as_ref());
        Self {
            processor,
            wavefront: function.attributes.wavefront_size(processor),
        }
    }

    /// Why a call is wrong here, in words that follow the intrinsic's name.
    fn fault(self, need: &Need) -> Option<(Code, Severity, String)> {
        let name = self.processor.map(Target::processor_name);

        match *need {
            Need::Lanes(lanes) => {
                let wavefront = self.wavefront.filter(|&wavefront| wavefront != lanes)?;
                let (severity, outcome) = if lanes < wavefront {
                    (
                        Severity::Error,
                        "the back end fails or drops half the lanes",
                    )
                } else {
                    (Severity::Warning, "the upper half is always zero")
                };
                let on = name.map_or(String::new(), |processor| format!(" on {processor}"));
                let why = format!(
                    "whose mask has {lanes} lanes, in wave{wavefront} code{on}: {outcome}. Use the i{wavefront} form"
                );
                Some((Code::WaveSizeMismatch, severity, why))
            }
            Need::TakesLanes(lanes) => {
                let wavefront = self.wavefront.filter(|&wavefront| wavefront != lanes)?;
                let (severity, outcome) = if lanes < wavefront {
                    (Severity::Error, "the back end fails")
                } else {
                    (Severity::Warning, "the upper half is ignored")
                };
                let why = format!(
                    "which takes a mask of {lanes} lanes, in wave{wavefront} code: {outcome}. Use the i{wavefront} form"
                );
                Some((Code::WaveSizeMismatch, severity, why))
            }
            Need::Processor(those, has) => {
                let processor = self.processor?.gfx().filter(|&gfx| !has(gfx))?.spec?.name;
                unavailable(format!(
                    "which needs {those}, but is compiled for {processor}. Guard the call by processor"
                ))
            }
            Need::Rewrite(advice) => {
                let processor = name.unwrap_or("any processor");
                unavailable(format!(
                    "which the back end cannot select for {processor}. {advice}"
                ))
            }
        }
    }
}

/// `selects` says whether a kernel's findings are wanted; given the object's row, those of device functions.
pub(super) fn check(object: &Arc<CodeObject>, selects: impl Fn(&Row) -> bool) -> Vec<Finding> {
    let Some(module) = object.module() else {
        return Vec::new();
    };
    let whole = Row::of_object(object);
    let mut kernels = Row::kernels_of(object);
    let mut findings = Vec::new();
    for function in &module.functions {
        let row = if function.is_kernel {
            kernels.next()
        } else {
            Some(whole.clone())
        };
        findings.extend(
            row.filter(&selects)
                .iter()
                .flat_map(|row| in_function(function, row)),
        );
    }
    let mut seen = HashSet::default();
    for intrinsic in &module.declared_intrinsics {
        let Some(rule) = rule(intrinsic).filter(|&rule| seen.insert(rule)) else {
            continue;
        };
        // We do not know who calls it, so it must be wrong for every function that could.
        let faults = module
            .functions
            .iter()
            .map(|function| Setting::of(function, object).fault(&RULES[rule].1));
        let mildest = faults
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max_by_key(|fault| fault.1));
        findings.extend(mildest.map(|(code, severity, why)| {
            Finding::new(
                code,
                severity,
                &whole,
                format!("the module uses llvm.amdgcn.{intrinsic}, {why}"),
            )
        }));
    }
    findings
}

fn in_function(function: &Function, row: &Row) -> Vec<Finding> {
    let subject = if function.is_kernel {
        "it".to_owned()
    } else {
        format!("`{}`", function.name.demangled())
    };
    if function.attributes.asks_wave32 && function.attributes.asks_wave64 {
        let message = format!(
            "{} asks for both +wavefrontsize32 and +wavefrontsize64. Keep one",
            subject
        );
        return vec![Finding::error(Code::WaveSizeMismatch, row, message)];
    }
    let setting = Setting::of(function, &row.object);
    let wavefront = setting.processor.zip(setting.wavefront);
    if let Some(finding) =
        wavefront.and_then(|(processor, size)| lacks_wavefront(row, processor, size))
    {
        // The back end drops such a function. Device libraries count on that, but a kernel is lost.
        return if function.is_kernel {
            vec![finding]
        } else {
            Vec::new()
        };
    }
    let mut seen = HashSet::default();
    let findings = function.intrinsics.iter().filter_map(|intrinsic| {
        let (code, severity, why) =
            setting.fault(&RULES[rule(intrinsic).filter(|&rule| seen.insert(rule))?].1)?;
        Some(Finding::new(
            code,
            severity,
            row,
            format!("{} calls llvm.amdgcn.{intrinsic}, {why}", subject),
        ))
    });
    findings.collect()
}

fn unavailable(why: String) -> Option<(Code, Severity, String)> {
    Some((Code::IntrinsicUnavailable, Severity::Error, why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_matches_whole_parts_of_a_name() {
        let name = |intrinsic| rule(intrinsic).map(|rule| RULES[rule].0);
        assert_eq!(name("permlane16.i32"), Some("permlane16"));
        assert_eq!(name("permlane16.swap"), Some("permlane16.swap"));
        assert_eq!(name("icmp.i64.i32"), Some("icmp.i64."));
        assert_eq!(
            ["icmp.i32", "permlane160", "class.f16", "smfmac.f32"].map(name),
            [None; 4]
        );
    }
}
