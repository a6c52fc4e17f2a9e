//! `runs-on`: the code that each GPU would load, and the kernels that it would lack.

use std::io::{self, Write};

use super::args::RunsOn;
use super::invocation::{Invocation, inputs};
use super::page::{self, Page};
use super::{Exit, Failure, Outcome, say};
use crate::analysis::allow::{Places, Templates};
use crate::analysis::doctor::{Selection, doctor};
use crate::analysis::runs_on::data::{containers, each_file, files, sort_key};
use crate::analysis::runs_on::{Allowed, FileVerdict, GpuVerdicts, Verdict, runs_on};
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::Driver;
use crate::inventory::{self, Inventory, Role, Row};

use crate::machine::Machine;
use crate::name::short;
use crate::query::field::Subject;
use crate::query::group;
use crate::report::{Format, json};
use crate::text;

const MOST_LINES: usize = 44;

pub(super) fn run(invocation: &Invocation, args: &RunsOn, out: &mut dyn Write) -> Outcome {
    let allowed = Allowed {
        places: Places::parse(&args.allow).map_err(Failure::usage)?,
        templates: Templates::parse(&args.allow).map_err(Failure::usage)?,
    };
    // Even what a filter leaves out is read, since its kernels are the ones that would be lost.
    let options = invocation.frugal(invocation.options());
    let inventory = invocation.load(inputs(&args.paths.paths), options);
    let mut verdicts = runs_on(
        &inventory,
        &invocation.filter,
        invocation.launch,
        &args.gpus.0,
    );
    let gaps = each_file(&verdicts).filter(|(_, file)| args.fail_on.is_in(file));
    let (excused, gaps): (Vec<_>, Vec<_>) =
        gaps.partition(|(_, file)| args.fail_on.is_excused(file, &allowed));
    let has_gap = !gaps.is_empty() || verdicts.iter().any(|gpu| gpu.files.is_empty());
    let closing = if invocation.format.is_for_programs() || each_file(&verdicts).next().is_none() {
        Vec::new()
    } else {
        closing_lines(invocation, args, &inventory, &gaps, excused.len())
    };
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
    Ok(invocation
        .conclude(&inventory, out)?
        .max(if has_gap { Exit::No } else { Exit::Done }))
}

fn explain_emptiness(invocation: &Invocation, inventory: &Inventory) {
    let code: Vec<_> = inventory
        .objects
        .iter()
        .filter(|object| object.vendor().is_some())
        .collect();
    if !code.is_empty() && code.iter().all(|object| object.role() == Role::Embedded) {
        let processors = text::some_of(&inventory.processors(), 40);
        say(format_args!(
            "no verdict: the code ({processors}) is embedded in data, and the program chooses among it"
        ));
    } else if code.is_empty() && inventory.objects.iter().any(|object| object.is_code()) {
        say("no verdict: none of the code names a processor that we know");
    } else {
        invocation.explain_emptiness(inventory, Subject::Kernels);
    }
}

/// Why the exit status is what it is, and what got no verdict.
fn closing_lines(
    invocation: &Invocation,
    args: &RunsOn,
    inventory: &Inventory,
    gaps: &[(&Gpu, &FileVerdict)],
    excused: usize,
) -> Vec<String> {
    let mut lines = Vec::new();
    let gate = args.fail_on.name();
    let embedded = inventory::containers(&inventory.objects)
        .filter(|objects| objects[0].role() == Role::Embedded)
        .count();
    if embedded > 0 {
        lines.push(format!(
            "No verdict for {} in data: the library itself chooses there.",
            text::count(embedded, "container")
        ));
    }
    let excused = if excused > 0 {
        format!(", and --allow excuses {}", text::count(excused, "gap"))
    } else {
        String::new()
    };
    if gaps.is_empty() {
        lines.push(format!("Passes --fail-on {gate}{excused}."));
        return lines;
    }
    let files = group::group_by(gaps, |(_, judged)| &judged.file.order).len();
    let gpus: Vec<_> = group::group_by(gaps, |(gpu, _)| &gpu.name)
        .iter()
        .map(|gaps| gaps[0].0.clone())
        .collect();
    let names =
        |gpus: &[&Gpu]| text::some_of(&gpus.iter().map(|gpu| &gpu.name).collect::<Vec<_>>(), 4);
    let on = names(&gpus.iter().collect::<Vec<_>>());
    lines.push(format!(
        "Exit status 1: --fail-on {gate} finds a gap in {} on {on}{excused}.",
        text::count(files, "file")
    ));

    let machine = Machine {
        gpus,
        ..Machine::default()
    };
    let reports = doctor(
        inventory,
        &machine,
        Selection::of(&invocation.filter, invocation.launch),
    );
    let looks_meant = |&(index, gpu): &(usize, &Gpu)| {
        let mut diagnoses = reports
            .iter()
            .filter_map(|report| report.diagnoses[index].as_ref())
            .peekable();
        diagnoses.peek().is_some()
            && diagnoses.all(|diagnosis| diagnosis.verdict != Verdict::None)
            && gaps
                .iter()
                .any(|(own, judged)| *own == gpu && judged.verdict >= Verdict::Partial)
    };
    let meant: Vec<_> = machine
        .gpus
        .iter()
        .enumerate()
        .filter(looks_meant)
        .map(|(_, gpu)| gpu)
        .collect();
    if !meant.is_empty() {
        lines.push(format!(
            "On {} the gaps may be deliberate: `gpubrowse doctor` judges whole packages.",
            names(&meant)
        ));
    }
    lines
}

fn write_closing(page: &mut Page, lines: &[String]) -> io::Result<()> {
    page.gap();
    lines.iter().try_for_each(|line| page.line(line))
}

fn write_containers(page: &mut Page, verdicts: &GpuVerdicts) -> io::Result<()> {
    page.heading(&verdicts.gpu.label())?;
    for judged in verdicts.files.iter().flat_map(|file| &file.containers) {
        let place = [
            Some(judged.container.file.label.as_str()),
            judged.container.label.as_deref(),
        ];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let missing = judged
            .missing
            .as_deref()
            .filter(|missing| !missing.is_empty());
        let missing = missing.map(|rows| {
            format!(
                "lacks {}: {}",
                text::count(rows.len(), "kernel"),
                some_kernels(rows)
            )
        });
        page.entry(
            judged.verdict.name(),
            &[place, judged.reason.clone()]
                .into_iter()
                .chain(missing)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

struct Package {
    label: String,
    entries: Vec<Entry>,
}

/// The GPUs on which a package fares alike.
struct Entry {
    gpus: Vec<String>,
    verdict: Verdict,
    summary: String,
    /// Files that fare alike share a line, and the worst come first.
    details: Vec<String>,
}

fn packages(verdicts: &[GpuVerdicts], inventory: &Inventory) -> Vec<Package> {
    let owners = inventory::owners(inventory.files());
    let labels = owners.iter().flat_map(|owner| {
        owner
            .files
            .iter()
            .map(|file| (&file[0].file().order, &owner.label))
    });
    let labels: foldhash::HashMap<_, _> = labels.collect();
    let label = |judged: &FileVerdict| {
        labels
            .get(&judged.file.order)
            .map_or_else(|| judged.file.owner_label(), |&label| label.clone())
    };
    let all: Vec<_> = each_file(verdicts).collect();
    let packages = group::group_by(&all, |(_, judged)| label(judged))
        .into_iter()
        .map(|of_package| {
            let mut entries = Vec::<Entry>::new();
            for of_gpu in of_package.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
                let entry = entry(
                    of_gpu[0].0,
                    &of_gpu.iter().map(|(_, judged)| *judged).collect::<Vec<_>>(),
                );
                match entries.iter_mut().find(|other| {
                    (&other.summary, &other.details) == (&entry.summary, &entry.details)
                }) {
                    Some(other) => other.gpus.extend(entry.gpus),
                    None => entries.push(entry),
                }
            }
            Package {
                label: label(of_package[0].1),
                entries,
            }
        });
    let mut packages: Vec<_> = packages.collect();
    packages.sort_by_key(|package| {
        std::cmp::Reverse(package.entries.iter().map(|entry| entry.verdict).max())
    });
    packages
}

fn entry(gpu: &Gpu, files: &[&FileVerdict]) -> Entry {
    let reasons: Vec<_> = files
        .iter()
        .map(|&judged| (judged, judged.commonest_reason()))
        .collect();
    let mut alike = group::group_by(&reasons, |(judged, reason)| (judged.verdict, reason));
    alike.sort_by_key(|files| {
        std::cmp::Reverse((
            files[0].0.verdict,
            files
                .iter()
                .map(|(judged, _)| judged.kernels)
                .sum::<usize>(),
        ))
    });
    let lost = |files: &[&(&FileVerdict, String)]| {
        lost_kernels(
            files
                .iter()
                .max_by_key(|(judged, _)| judged.missing.len())?
                .0,
        )
    };
    let (mut summary, details) = match &alike[..] {
        [only] if only.len() == 1 && only[0].0.file.relative().is_empty() => {
            (only[0].1.clone(), lost(only).into_iter().collect())
        }
        _ => {
            let counts = alike
                .chunk_by(|a, b| a[0].0.verdict == b[0].0.verdict)
                .map(|same| {
                    format!(
                        "{} {}",
                        text::count(same.iter().map(Vec::len).sum(), "file"),
                        same[0][0].0.verdict.name()
                    )
                });
            let details = alike.iter().map(|files| {
                let names: Vec<_> = files
                    .iter()
                    .map(|(judged, _)| text::shorten(judged.file.base_name(), 40))
                    .collect();
                let lost = lost(files)
                    .filter(|_| files.len() == 1)
                    .map_or(String::new(), |lost| format!("; {lost}"));
                format!("{}: {}{lost}", text::some_of(&names, 1), files[0].1)
            });
            (counts.collect::<Vec<_>>().join(", "), details.collect())
        }
    };
    if let Some(driver) = files
        .iter()
        .map(|judged| judged.needs_driver())
        .max()
        .filter(|&driver| driver != Driver::Any)
    {
        summary += &format!("; needs {driver}");
    }
    Entry {
        gpus: vec![gpu.label()],
        verdict: alike[0][0].0.verdict,
        summary,
        details,
    }
}

fn write_packages(page: &mut Page, packages: &[Package], room: usize) -> io::Result<()> {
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
        for Entry {
            gpus,
            verdict,
            summary,
            details,
        } in &package.entries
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
            page.entry(verdict.name(), &paragraphs)?;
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

fn lost_kernels(file: &FileVerdict) -> Option<String> {
    if file.missing.is_empty() || file.verdict == Verdict::None {
        return None;
    }
    let share = format!(
        "{} of {}",
        text::grouped(file.missing.len() as u64),
        text::count(file.kernels, "kernel")
    );
    let named = some_kernels(&file.missing);
    Some(if file.is_split_by_gpu {
        format!("{share} exist only for other GPUs: {named}")
    } else {
        format!("lacks {share}: {named}")
    })
}

fn some_kernels(rows: &[Row]) -> String {
    short::some_kernels(rows.iter().filter_map(Row::name), 3)
}
