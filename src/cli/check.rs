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
use crate::arch::in_natural_order;
use crate::inventory::CodeObject;
use crate::name::short;
use crate::query::field::{Subject, Unit};
use crate::query::{Field, group};
use crate::report::{Column, Listing};
use crate::text;

/// What the short answer has room for.
const MOST_ENTRIES: usize = 10;
const MOST_TEMPLATES: usize = 10;

pub(super) fn run(invocation: &Invocation, args: &Check, out: &mut dyn Write) -> Outcome {
    let allowed = Allowed::parse(&args.allow).map_err(Failure::usage)?;
    let inventory = invocation.load(
        inputs(&args.paths.paths),
        invocation.selective_options(&[Field::Status, Field::UnstatedSpills]),
    );
    let (excused, mut findings): (Vec<_>, Vec<_>) = findings::check(&inventory, invocation.query())
        .into_iter()
        .partition(|found| allowed.covers(found));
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

    let tally = tally(&findings, excused.len(), selected.len());
    let flags = &invocation.flags;
    invocation.arrange(&mut findings, |field, finding| {
        field.get(&finding.row, &invocation.context)
    });
    if invocation.format.is_for_programs() || !flags.columns.is_empty() {
        invocation.print(&findings::data::listing(invocation.shape(), &findings), out)?;
    } else if !selected.is_empty() {
        let is_full = args.all || flags.sort.is_some() || flags.top.is_some();
        write_answer(&mut Page::new(invocation, out), &findings, is_full, &tally)?;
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
    let mut tally = format!(
        "{}, {} in {}",
        text::count(errors, "error"),
        text::count(findings.len() - errors, "warning"),
        text::count(objects, "code object")
    );
    if excused > 0 {
        tally += &format!(", and {} allowed", text::grouped(excused as u64));
    }
    tally
}

/// Spills are many and alike, so the short answer folds them by template.
fn write_answer(
    page: &mut Page,
    findings: &[Finding],
    is_full: bool,
    tally: &str,
) -> io::Result<()> {
    let (spills, others): (Vec<_>, Vec<_>) = findings
        .iter()
        .partition(|finding| finding.code == Code::Spills && !is_full);
    let shown = if is_full {
        others.len()
    } else {
        others.len().min(MOST_ENTRIES)
    };
    for finding in &others[..shown] {
        page.entry(
            finding.severity,
            &[
                format!("{}: {}", finding.code.name(), place(finding)),
                finding.message.clone(),
            ],
        )?;
    }
    if !spills.is_empty() {
        let what =
            "Keep fewer values live, or give a kernel more registers with a smaller launch bound";
        page.entry(
            Severity::Warning,
            &[
                format!(
                    "spills: {}, counted once per processor",
                    text::count(spills.len(), "kernel")
                ),
                what.to_owned(),
            ],
        )?;
        page.gap();
        write_spills(page, &spills)?;
    }
    page.gap();
    page.line(&format!(
        "{tally}{}",
        if shown < findings.len() {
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

fn most(findings: &[&Finding]) -> Option<u32> {
    findings
        .iter()
        .map(|finding| finding.row.spilling().most())
        .max()
}

fn write_spills(page: &mut Page, spills: &[&Finding]) -> io::Result<()> {
    let mut templates = group::group_by(spills.iter().copied(), template);
    templates.sort_by_cached_key(|findings| std::cmp::Reverse(most(findings)));
    let names = short::templates(
        &templates
            .iter()
            .filter_map(|findings| template(findings[0]))
            .collect::<Vec<_>>(),
    );
    let rows = templates
        .iter()
        .zip(names)
        .take(MOST_TEMPLATES)
        .map(|(findings, name)| {
            let processors = in_natural_order(
                findings
                    .iter()
                    .filter_map(|finding| finding.row.object.processor_name()),
            );
            vec![
                name.into(),
                findings.len().into(),
                most(findings).into(),
                text::some_of(&processors, 3).into(),
            ]
        });
    let columns = vec![
        Column::new("template", Unit::Text),
        Column::new("kernels", Unit::Count),
        Column::warning("most_spills"),
        Column::new("processors", Unit::Text),
    ];
    page.table(&Listing::of_values("spills", columns, rows.collect()))?;
    match templates.len().saturating_sub(MOST_TEMPLATES) {
        0 => Ok(()),
        more => page.line(&format!("and {}", text::count(more, "more template"))),
    }
}

fn template(finding: &Finding) -> Option<&str> {
    finding.row.name().map(|name| name.template())
}
