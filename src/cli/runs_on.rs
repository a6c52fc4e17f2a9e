//! `runs-on`: the code that each GPU would load, and the kernels that it would lack.

use std::io::{self, Write};

use super::args::RunsOn;
use super::gate::{self, Finish};
use super::invocation::{Invocation, inputs};
use super::page::{self, Page};
use super::{Failure, Outcome, say};
use crate::analysis::allow::Allowed;
use crate::analysis::runs_on::data::{SORTED_BY, containers, files, sort_key};
use crate::analysis::runs_on::gate::{Gap, Ruling};
use crate::analysis::runs_on::summary::{GpuGroup, PackageSummary, packages};
use crate::analysis::runs_on::{GpuVerdicts, each_file, runs_on};
use crate::arch::gpu::Gpu;
use crate::inventory::{Inventory, Role, Row};
use crate::name::short;
use crate::query::field::Subject;
use crate::report::{Format, json};
use crate::text;

const MOST_LINES: usize = 44;

pub(super) fn run(invocation: &Invocation, args: &RunsOn, out: &mut dyn Write) -> Outcome {
    let allowed = Allowed::parse(&args.allow).map_err(Failure::usage)?;
    if let Some(field) = invocation.flags.sort
        && !SORTED_BY.contains(&field)
    {
        let known = text::alternatives(&SORTED_BY.map(|field| field.name));
        say(format_args!(
            "warning: runs-on ignores --sort {}: its files sort by {known}",
            field.name
        ));
    }
    // Even what a filter leaves out is read, since its kernels are the ones that would be lost.
    let inventory = invocation.load(inputs(&args.paths.paths), invocation.options(&[]));
    let mut verdicts = runs_on(&inventory, invocation.query(), &args.gpus.0);
    let ruling = Ruling::of(&verdicts, args.fail_on, &allowed);
    let mut closing = Vec::new();
    if !invocation.format.is_for_programs() && each_file(&verdicts).next().is_some() {
        closing = closing_lines(invocation, args.fail_on, &inventory, &ruling, &allowed);
    }
    if verdicts.iter().any(|gpu| gpu.files.is_empty()) {
        explain_emptiness(invocation, &inventory);
    }
    for gpu in verdicts.iter_mut() {
        invocation.arrange(&mut gpu.files, |field, file| sort_key(file, field));
    }

    match invocation.format {
        Format::Json => json::write_lists(
            &[
                &files(invocation.shape(), &verdicts),
                &containers(invocation.shape(), &verdicts),
            ],
            out,
        )?,
        Format::Jsonl | Format::Csv if args.all => {
            invocation.print(&containers(invocation.shape(), &verdicts), out)?
        }
        _ if !invocation.flags.columns.is_empty() => {
            invocation.print(&containers(invocation.shape(), &verdicts), out)?
        }
        Format::Jsonl | Format::Csv => {
            invocation.print(&files(invocation.shape(), &verdicts), out)?
        }
        Format::Table | Format::Markdown if args.all => {
            let page = &mut Page::new(invocation, out);
            verdicts
                .iter()
                .filter(|gpu| !gpu.files.is_empty())
                .try_for_each(|gpu| write_containers(page, gpu))?;
            write_closing(page, &closing)?;
        }
        Format::Table | Format::Markdown => {
            let packages = packages(&verdicts, &inventory);
            page::write_summary(invocation, MOST_LINES, out, |page, room| {
                write_packages(page, &packages, room)?;
                write_closing(page, &closing)
            })?;
        }
    }
    gate::conclude(
        invocation,
        &inventory,
        Finish::of(ruling.fails, false),
        &allowed.places,
        |_| false,
        out,
    )
}

fn explain_emptiness(invocation: &Invocation, inventory: &Inventory) {
    let code: Vec<_> = inventory
        .objects()
        .filter(|object| object.vendor().is_some())
        .collect();
    if !code.is_empty() && code.iter().all(|object| object.role() == Role::Embedded) {
        let processors = text::some_of(&inventory.processors(), 40);
        say(format_args!(
            "no verdict: the code ({processors}) is embedded in data, and the program chooses among it"
        ));
    } else if code.is_empty() && inventory.objects().any(|object| object.is_code()) {
        say("no verdict: none of the code names a processor that we know");
    } else {
        invocation.explain_emptiness(inventory, Subject::Kernels);
    }
}

/// Why the exit status is what it is, and what got no verdict.
fn closing_lines(
    invocation: &Invocation,
    gap: Gap,
    inventory: &Inventory,
    ruling: &Ruling,
    allowed: &Allowed,
) -> Vec<String> {
    let mut lines = Vec::new();
    let embedded = inventory
        .containers()
        .filter(|container| container.role == Role::Embedded && !container.is_emptied());
    let embedded = embedded.count();
    if embedded > 0 {
        lines.push(format!(
            "No verdict for {} in data: the library itself chooses there.",
            text::count(embedded, "container")
        ));
    }
    let gate = gap.name();
    let mut excused = String::new();
    if ruling.excused > 0 {
        excused = format!(
            ", and --allow excuses {}",
            text::count(ruling.excused, "gap")
        );
    }
    if ruling.files == 0
        && inventory
            .unseen_files()
            .any(|file| !allowed.places.contain(file))
    {
        lines.push("Exit status 2: some files could not be read.".to_owned());
        return lines;
    }
    if ruling.files == 0 {
        lines.push(format!("Passes --fail-on {gate}{excused}."));
        return lines;
    }
    let files = text::count(ruling.files, "file");
    lines.push(format!(
        "Exit status 1: --fail-on {gate} finds a gap in {files} on {}{excused}.",
        names(&ruling.gpus)
    ));
    let meant = ruling.perhaps_deliberate(inventory, invocation.query());
    if !meant.is_empty() {
        lines.push(format!(
            "On {} the gaps may be deliberate: `gpubrowse doctor` judges whole packages.",
            names(&meant)
        ));
    }
    lines
}

fn names(gpus: &[Gpu]) -> String {
    let names: Vec<&String> = gpus.iter().map(|gpu| &gpu.name).collect();
    text::some_of(&names, 4)
}

fn write_closing(page: &mut Page, lines: &[String]) -> io::Result<()> {
    page.gap();
    lines.iter().try_for_each(|line| page.line(line))
}

fn write_containers(page: &mut Page, verdicts: &GpuVerdicts) -> io::Result<()> {
    page.heading(&verdicts.gpu.label())?;
    for judged in verdicts.files.iter().flat_map(|file| &file.containers) {
        let mut place = judged.container.file.label.clone();
        if let Some(label) = &judged.container.label {
            place += &format!(", {label}");
        }
        let mut paragraphs = vec![place, judged.outcome.reason(&verdicts.gpu)];
        if let Some(rows) = &judged.missing
            && !rows.is_empty()
        {
            let named = short::some_kernels(rows.iter().filter_map(Row::name), 3);
            paragraphs.push(format!(
                "lacks {}: {named}",
                text::count(rows.len(), "kernel")
            ));
        }
        page.entry(judged.outcome.verdict(), &paragraphs)?;
    }
    Ok(())
}

fn write_packages(page: &mut Page, packages: &[PackageSummary], room: usize) -> io::Result<()> {
    // The first package keeps its GPUs when all else has to go.
    let most_packages =
        room.max(1).saturating_mul(if room > 1 { 4 } else { 1 }) + usize::from(room == 1);
    let most_details = if packages.len() > 1 {
        room.saturating_sub(2)
    } else {
        room
    };
    let mut is_cut = packages.len() > most_packages;
    for package in packages.iter().take(most_packages) {
        page.heading(&package.label)?;
        for GpuGroup {
            gpus,
            verdict,
            summary,
            details,
        } in &package.groups
        {
            let head = format!("{}: {summary}", gpus.join(", "));
            let shown = details
                .iter()
                .take(most_details.max(1))
                .map(|line| match most_details {
                    0 => {
                        text::clip(line, page.width().saturating_sub(page::TAG_WIDTH)).into_owned()
                    }
                    _ => line.clone(),
                });
            is_cut |= details.len() > most_details;
            let paragraphs: Vec<_> = [head].into_iter().chain(shown).collect();
            page.entry(*verdict, &paragraphs)?;
        }
    }
    if is_cut {
        let more = packages.len().saturating_sub(most_packages);
        page.gap();
        page.line(&match more {
            0 => "--all lists every file.".to_owned(),
            more => format!(
                "--all lists every file, and {}.",
                text::count(more, "more package")
            ),
        })?;
    }
    Ok(())
}
