//! `check`: findings.

use std::io::{self, Write};

use foldhash::HashSet;

use super::args::Check;
use super::gate::{self, Finish};
use super::invocation::{Invocation, inputs};
use super::page::Page;
use super::{Failure, Outcome, say};
use crate::analysis::findings::Unjudged;
use crate::analysis::findings::{self, Allowed, Code, Finding, Severity};
use crate::inventory::CodeObject;
use crate::name::short;
use crate::query::Field;
use crate::query::field::{Subject, Unit};
use crate::report::{Column, Listing};
use crate::text;

use crate::analysis::findings::advice::{self, Reviewed};
use crate::analysis::findings::folds::{self, Fold};

/// What the short answer has room for.
const MOST_ENTRIES: usize = 10;
const MOST_TEMPLATES: usize = 10;

pub(super) fn run(invocation: &Invocation, args: &Check, out: &mut dyn Write) -> Outcome {
    let allowed = Allowed::parse(&args.allow).map_err(Failure::usage)?;
    let denies_advice = args.deny.iter().any(|code| code.rule().is_some());
    let reads_code = args.code || denies_advice;
    let mut fields = vec![Field::Status, Field::UnstatedSpills];
    if reads_code {
        fields.push(Field::Advice);
    }
    let inventory = invocation.load(
        inputs(&args.paths.paths),
        invocation.selective_options(&fields),
    );
    let mut all = findings::check(&inventory, invocation.query());
    let mut reviewed = Reviewed::default();
    if reads_code {
        reviewed = advice::check(&inventory, invocation.query());
        reviewed.unjudged.retain(|row| !allowed.covers_kernel(row));
        all.append(&mut reviewed.findings);
    }
    let (excused, mut findings): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|found| allowed.covers(found));
    let fails = findings
        .iter()
        .any(|finding| finding.severity == Severity::Error || args.deny.contains(&finding.code));
    let mut selected = invocation.query().select(&inventory, Subject::Objects);
    selected.retain(|row| !row.object.is_incidental());
    if selected.is_empty() {
        invocation.explain_emptiness(&inventory, Subject::Objects);
    }
    let mut unjudged = Unjudged::default();
    if args.deny.contains(&Code::Spills) {
        unjudged = Unjudged::spills(&inventory, invocation.query(), &allowed);
    }

    let mut tally = tally(&findings, excused.len(), selected.len());
    if reads_code {
        tally += &format!(
            "; the instructions of {} were read",
            text::count(reviewed.kernels, "kernel")
        );
    }
    let flags = &invocation.flags;
    invocation.arrange(&mut findings, |field, finding| {
        field.get(&finding.row, &invocation.context)
    });
    if invocation.format.is_for_programs() || !flags.columns.is_empty() {
        invocation.print(&findings::data::listing(invocation.shape(), &findings), out)?;
    } else if !selected.is_empty() {
        let is_full = args.all || flags.sort.is_some() || flags.top.is_some();
        write_answer(
            &mut Page::new(invocation, out),
            &findings,
            &invocation.context,
            is_full,
            &tally,
        )?;
    }

    // Damage that is a finding is not said again on stderr.
    let told: HashSet<_> = findings
        .iter()
        .filter(|finding| finding.code == Code::Malformed)
        .map(|finding| finding.row.object.container.id())
        .collect();
    let has_judged = !findings.is_empty() || selected.iter().any(|row| row.object.is_code());
    let mut is_blind = !has_judged && gate::minds_emptiness(invocation, &inventory, &args.allow);
    if let Some(unjudged) = unjudged.describe() {
        out.flush()?;
        say(format_args!(
            "--deny spills cannot judge {unjudged}; --allow takes templates and files"
        ));
        is_blind = true;
    }
    out.flush()?;
    if reviewed.left_alone > 0 {
        say(format_args!(
            "no advice for {} of NVIDIA's own libraries, whose licence restricts disassembly",
            text::count(reviewed.left_alone, "kernel")
        ));
        is_blind |= denies_advice && reviewed.kernels == 0;
    }
    if !reviewed.unjudged.is_empty() {
        say(format_args!(
            "not every rule could judge {}, for indirect branches or registers, unknown instructions or no machine code: {}",
            text::count(reviewed.unjudged.len(), "kernel"),
            short::some_kernels(reviewed.unjudged.iter().filter_map(|row| row.name()), 3)
        ));
        is_blind |= denies_advice;
    }
    let is_told = |object: &CodeObject| told.contains(&object.container.id());
    gate::conclude(
        invocation,
        &inventory,
        Finish::of(fails, is_blind),
        &allowed.places,
        is_told,
        out,
    )
}

fn tally(findings: &[Finding], excused: usize, objects: usize) -> String {
    let errors = findings
        .iter()
        .filter(|found| found.severity == Severity::Error)
        .count();
    let notes = findings
        .iter()
        .filter(|found| found.severity == Severity::Note)
        .count();
    let mut tally = format!(
        "{}, {} in {}",
        text::count(errors, "error"),
        text::count(findings.len() - errors - notes, "warning"),
        text::count(objects, "code object")
    );
    if notes > 0 {
        tally += &format!(", and {}", text::count(notes, "note"));
    }
    if excused > 0 {
        tally += &format!(", and {} allowed", text::grouped(excused as u64));
    }
    tally
}

/// Spills and advice are many and alike, so the short answer folds them by template.
fn write_answer(
    page: &mut Page,
    findings: &[Finding],
    context: &crate::query::Context,
    is_full: bool,
    tally: &str,
) -> io::Result<()> {
    let is_apart = |finding: &&Finding| {
        is_full
            || context.timings.get().is_some()
            || !finding.code.folds()
            || (finding.code != Code::Spills && findings.len() <= MOST_ENTRIES / 2)
    };
    let shown: Vec<&Finding> = findings
        .iter()
        .filter(is_apart)
        .take(if is_full { usize::MAX } else { MOST_ENTRIES })
        .collect();
    for finding in &shown {
        let share = match Field::TimePercent.get(&finding.row, context).number() {
            Some(share) => format!(", {} of the time", text::percent(share)),
            None => String::new(),
        };
        page.entry(
            finding.severity,
            &[
                format!("{}{share}: {}", finding.code.name(), place(finding)),
                finding.message.clone(),
            ],
        )?;
    }
    let mut folded = folds::fold(findings, context);
    folded.retain(|fold| !is_apart(&fold.worst()));
    let codes: Vec<&[Fold]> = folded
        .chunk_by(|a, b| a.worst().code == b.worst().code)
        .collect();
    for of_code in &codes {
        page.gap();
        write_folds(
            page,
            of_code,
            if codes.len() > 1 {
                MOST_TEMPLATES / 3
            } else {
                MOST_TEMPLATES
            },
        )?;
    }
    page.gap();
    page.line(&format!(
        "{tally}{}",
        if shown.len() < findings.len() {
            "; --all lists each"
        } else {
            ""
        }
    ))
}

fn place(finding: &Finding) -> String {
    let object = &finding.row.object;
    let mut parts = vec![object.file().label.clone()];
    parts.extend(object.container.label.clone());
    let is_whole_container =
        finding.code == Code::Malformed && object.container.damage.get().is_some();
    if !is_whole_container && let Some(target) = object.target() {
        parts.push(target.to_string());
    }
    if let Some(name) = finding.row.name() {
        parts.push(text::shorten(&short::alone(name), 200).into_owned());
    }
    parts.join(", ")
}

/// All of one code.
fn write_folds(page: &mut Page, folds: &[Fold], most: usize) -> io::Result<()> {
    let worst = folds[0].worst();
    let kernels = text::count(folds.iter().map(Fold::kernels).sum(), "kernel");
    let head = format!(
        "{}: {kernels}, counted once per processor",
        worst.code.name()
    );
    let rule = worst.code.rule();
    let what = match rule {
        Some(rule) => format!(
            "In each, {}. {}",
            advice::gist(rule),
            advice::remedy(rule, worst.row.object.kind.vendor())
        ),
        None => {
            "Keep fewer values live, or give a kernel more registers with a smaller launch bound"
                .to_owned()
        }
    };
    page.entry(worst.severity, &[head, what])?;
    page.gap();
    let names = short::templates(&folds.iter().filter_map(Fold::template).collect::<Vec<_>>());
    let mut rows = Vec::new();
    for (fold, name) in folds.iter().zip(names).take(most) {
        let detail = match &fold.worst().site {
            Some(site) => site.to_string().into(),
            None => fold.worst().row.spilling().most().into(),
        };
        rows.push(vec![
            name.into(),
            fold.kernels().into(),
            detail,
            text::some_of(&fold.processors(), 3).into(),
        ]);
    }
    let columns = vec![
        Column::new("template", Unit::Text),
        Column::new("kernels", Unit::Count),
        if rule.is_some() {
            Column::new("worst", Unit::Text)
        } else {
            Column::warning("most_spills")
        },
        Column::new("processors", Unit::Text),
    ];
    page.table(&Listing::of_values("folds", columns, rows))?;
    match folds.len().saturating_sub(most) {
        0 => Ok(()),
        more => page.line(&format!("and {}", text::count(more, "more template"))),
    }
}
