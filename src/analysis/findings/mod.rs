//! What is wrong with the code, or will be once it is compiled or loaded.

pub(crate) mod advice;
pub(crate) mod cap;
pub(crate) mod data;
pub(crate) mod folds;
mod ir;
mod launch;
pub(crate) mod machine;
mod unjudged;

pub(crate) use unjudged::Unjudged;

use std::cmp::Reverse;

use foldhash::HashSet;
use strum::VariantArray;

use super::allow::{AllowError, Templates};
use crate::analysis::allow::Places;
use crate::arch::Target;
use crate::format::model::Status;
use crate::inventory::{Inventory, Row};
use crate::query::field::Subject;
use crate::query::{Query, Tone, Value};
use crate::text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray, strum::IntoStaticStr,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Code {
    Malformed,
    TargetConflict,
    FeatureUnsupported,
    DescriptorMismatch,
    WaveSizeMismatch,
    IntrinsicUnavailable,
    Spills,
    CannotLaunch,
    SerialWgmma,
    LocalArray,
    CasLoop,
    Waterfall,
    BankConflict,
    StrayDouble,
    GenericShared,
    SerialLoads,
    NarrowLoads,
    LoopDivision,
}

impl Code {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn named(name: &str) -> Option<Self> {
        Self::VARIANTS
            .iter()
            .copied()
            .find(|code| code.name() == name)
    }
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Severity {
    Error,
    Warning,
    Note,
}

impl From<Severity> for Value<'_> {
    fn from(severity: Severity) -> Self {
        Self::Judgement(severity.name().into(), severity.tone())
    }
}

impl Severity {
    pub fn tone(self) -> Tone {
        match self {
            Self::Error => Tone::Error,
            Self::Warning => Tone::Warning,
            Self::Note => Tone::Plain,
        }
    }
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The kernel, or else the code object.
    pub row: Row,
    /// The kernel's symbol.
    pub kernel: Option<String>,
    /// What is wrong and what to do. It may quote the file, so it is not yet harmless on a terminal.
    pub message: String,
    pub site: Option<Site>,
}

/// The instruction that a finding is about.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub offset: u32,
    pub loop_depth: u32,
    pub origin: Option<crate::analysis::explain::Origin>,
}

impl std::fmt::Display for Site {
    /// "at sum.cu:12, 2 loops deep".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "at {origin}")?,
            None => write!(f, "at {:#06x}", self.offset)?,
        }
        match self.loop_depth {
            0 => Ok(()),
            1 => write!(f, ", in a loop"),
            depth => write!(f, ", {depth} loops deep"),
        }
    }
}

impl Finding {
    fn new(code: Code, severity: Severity, row: &Row, message: String) -> Self {
        Self {
            code,
            severity,
            row: row.clone(),
            kernel: row.name().map(|name| name.stored().to_owned()),
            message,
            site: None,
        }
    }

    pub fn loop_depth(&self) -> u32 {
        self.site.as_ref().map_or(0, |site| site.loop_depth)
    }

    fn error(code: Code, row: &Row, message: String) -> Self {
        Self::new(code, Severity::Error, row, message)
    }
}

/// What a user does not want to hear of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    codes: Vec<Code>,
    templates: Templates,
    /// They excuse only what could not be judged.
    pub places: Places,
}

impl Allowed {
    /// Each item is a code, or else a kernel template.
    pub fn parse(items: &[String]) -> Result<Self, AllowError> {
        let templates = Templates::parse(items.iter().filter(|item| Code::named(item).is_none()))?;
        Ok(Self {
            codes: items.iter().filter_map(|item| Code::named(item)).collect(),
            templates,
            places: Places::parse(items)?,
        })
    }

    pub fn covers_kernel(&self, row: &Row) -> bool {
        self.places.contain(row.object.file())
            || row.name().is_some_and(|name| self.templates.contain(name))
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.codes.contains(&finding.code)
            || finding
                .row
                .name()
                .is_some_and(|name| self.templates.contain(name))
    }
}

/// Errors first, spills last and the worst of them first, and otherwise in file order.
pub(crate) fn check(inventory: &Inventory, query: Query) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut damaged = HashSet::default();
    for file in inventory.files_with_code() {
        let of_file = query.in_file(file);
        for row in of_file.rows(Subject::Objects) {
            if row.object.is_incidental() {
                continue;
            }
            // A container's damage spoils all its entries, and is said of the first.
            let container = &row.object.container;
            match container.damage.get() {
                Some(damage) if damaged.insert(container.id()) => {
                    findings.push(malformed(&row, damage))
                }
                Some(_) => {}
                None => findings.extend(own_damage(&row)),
            }
            findings.extend(target_conflict(&row));
            findings.extend(unsupported_feature(&row));
            findings.extend(ir::check(&row.object, |row| of_file.needs(row)));
        }
        for row in of_file.distinct_kernels() {
            findings.extend(machine::check(&row));
            findings.extend(launch::cannot_launch(&row, query.context.launch_of(&row)));
        }
    }
    findings.sort_by_key(|finding| {
        let spills = if finding.code == Code::Spills {
            finding.row.spilling().amount()
        } else {
            u32::MAX
        };
        (finding.severity, Reverse(spills))
    });
    findings
}

fn own_damage(row: &Row) -> Option<Finding> {
    let problems: Vec<_> = row
        .object
        .problems()
        .take(3)
        .map(|problem| text::shorten(problem, 400))
        .collect();
    if row.object.status() == Status::Malformed {
        Some(malformed(row, &problems.join("; ")))
    } else {
        None
    }
}

fn malformed(row: &Row, problem: &str) -> Finding {
    Finding::error(
        Code::Malformed,
        row,
        format!("{problem}. Download or build the file again"),
    )
}

fn target_conflict(row: &Row) -> Option<Finding> {
    let (a, b) = row.object.conflict()?;
    let message = format!(
        "the {} says {}, but the {} says {}, so a GPU can be handed code that was built for another. \
         Compile and package it with the same target",
        a.source, a.target, b.source, b.target
    );
    Some(Finding::error(Code::TargetConflict, row, message))
}

fn unsupported_feature(row: &Row) -> Option<Finding> {
    row.object.claims().iter().find_map(|claim| {
        let processor = claim.target.gfx()?.spec?;
        let settings = claim
            .target
            .features
            .named()
            .into_iter()
            .zip([processor.sramecc, processor.xnack]);
        // IR and old headers say "off" of a feature that the processor lacks, and mean no harm.
        let mut unsupported =
            settings.filter(|&((_, on), has)| !has && on.is_some_and(|on| on || claim.exact));
        let ((feature, _), _) = unsupported.next()?;
        let message = format!(
            "the {} says {}, but {} has no {feature}. Build for a target that leaves {feature} out",
            claim.source, claim.target, processor.name
        );
        Some(Finding::error(Code::FeatureUnsupported, row, message))
    })
}

fn lacks_wavefront(row: &Row, target: &Target, size: u32) -> Option<Finding> {
    let gfx = target
        .gfx()?
        .known()
        .filter(|gfx| !gfx.runs_wavefront(size))?;
    let processor = target.processor_name();
    let usual = gfx.default_wavefront();
    let message = format!(
        "it is built for wave{size}, which {processor} does not run. Build it for wave{usual}, \
         the processor's default"
    );
    Some(Finding::error(Code::WaveSizeMismatch, row, message))
}
