//! The Targets view: what each GPU would load, of each package, of one package's files, or of one file.

use std::sync::Arc;

use ratatui::text::Line;
use rayon::prelude::*;
use strum::VariantArray;

use super::sheet::{Jump, Sheet, SheetRow, Width, plain};
use super::{Question, Scope};
use crate::analysis::doctor::{self, Diagnosis, Selection, diagnose};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::{self, Gpu};
use crate::arch::{self, Vendor};
use crate::inventory::{self, CodeObject, Inventory};
use crate::machine::Machine;
use crate::query::{self, Filter, group};
use crate::text;
use crate::tui::theme::Theme;

/// More files than this with the same processors share a row.
const MOST_ALIKE: usize = 12;
const LEGEND: &str = "Kernels that load. jit: compiled first; ! lacks common ones; ✗ too few";

type Files<'a> = Vec<&'a [Arc<CodeObject>]>;

/// How far the user has gone into the view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::tui) struct Level {
    scope: Scope,
    is_by_gpu: bool,
}

struct Subject<'a> {
    label: String,
    files: Files<'a>,
    jump: Jump,
}

pub(super) fn sheet(question: &Question, inventory: &Inventory, theme: &Theme) -> Sheet {
    let Level { scope, is_by_gpu } = &question.targets;
    let files: Files = inventory
        .files()
        .filter(|file| scope.has_file_of(&file[0]))
        .collect();
    let (known, unknown): (Files, Files) = files.iter().partition(|file| {
        file.iter()
            .any(|object| doctor::vendor_of(object).is_some())
    });
    let owners = inventory::owners(known.iter().copied());
    let deeper = |scope, is_by_gpu| Jump::Targets(Level { scope, is_by_gpu });
    let mut sheet = match &owners[..] {
        [] => Sheet::saying(
            "Targets",
            "Nothing here is code that a driver would load; o lists the code objects.",
        ),
        [only] if *is_by_gpu || only.files.len() == 1 => {
            let label = if known.len() == 1 && *scope != Scope::default() {
                known[0][0].file().base_name()
            } else {
                &only.label
            };
            by_gpu(label, &only.files, question, theme)
        }
        [only] => {
            let whole = Subject {
                label: only.label.clone(),
                files: known.clone(),
                jump: deeper(scope.clone(), true),
            };
            let subjects = std::iter::once(whole)
                .chain(file_subjects(&known))
                .collect();
            matrix(
                format!("{} · {}", only.label, text::count(known.len(), "file")),
                subjects,
                question,
                theme,
            )
        }
        _ => {
            let subjects = owners.iter().map(|owner| Subject {
                label: match owners
                    .iter()
                    .filter(|other| other.first_file().owner() == owner.first_file().owner())
                    .count()
                {
                    1 => text::base_name(owner.first_file().owner()).to_owned(),
                    _ => owner.label.clone(),
                },
                files: owner.files.clone(),
                jump: deeper(Scope::of_package(owner.first_file()), false),
            });
            matrix(
                text::count(owners.len(), "package"),
                subjects.collect(),
                question,
                theme,
            )
        }
    };
    let unknown: Vec<_> = unknown
        .iter()
        .map(|file| file[0].file().base_name())
        .collect();
    if !unknown.is_empty() && !known.is_empty() {
        sheet.summary.push(
            text::printable(&format!(
                "No loadable code in {}",
                text::some_of(&unknown, 1)
            ))
            .into_owned(),
        );
    }
    sheet
}

fn processors<'a>(files: &[&'a [Arc<CodeObject>]]) -> Vec<&'a str> {
    arch::in_natural_order(
        files
            .iter()
            .copied()
            .flatten()
            .filter_map(|object| object.processor_name()),
    )
}

/// The largest first.
fn file_subjects<'a>(files: &Files<'a>) -> Vec<Subject<'a>> {
    let mut subjects = Vec::new();
    for alike in group::group_by(files, |file| processors(&[file])) {
        let files: Files = alike.into_iter().copied().collect();
        if files.len() > MOST_ALIKE {
            let built_for = processors(&files);
            let terms = built_for
                .iter()
                .map(|name| query::target_term(name))
                .collect::<Vec<_>>()
                .join(",");
            let terms = format!("{} {terms}", Scope::of_package(files[0][0].file()).terms())
                .trim()
                .to_owned();
            let label = format!(
                "  {} × {}",
                text::grouped(files.len() as u64),
                text::some_of(&built_for, 2)
            );
            subjects.push(Subject {
                label,
                files,
                jump: Jump::Kernels { terms },
            });
            continue;
        }
        subjects.extend(files.into_iter().map(|file| Subject {
            label: format!("  {}", file[0].file().base_name()),
            files: vec![file],
            jump: Jump::Targets(Level {
                scope: Scope::of_file(file[0].file()),
                is_by_gpu: true,
            }),
        }));
    }
    let kernels = |subject: &Subject| {
        subject
            .files
            .iter()
            .copied()
            .flatten()
            .map(|object| object.kernels().len())
            .sum::<usize>()
    };
    subjects.sort_by_cached_key(|subject| std::cmp::Reverse(kernels(subject)));
    subjects
}

/// A filter by GPU leaves only that GPU's code, so it says nothing true of the others.
fn gpus(vendor: Vendor, processors: &[&str], question: &Question) -> Vec<Gpu> {
    match question.filter.gpu() {
        Some(gpu) => Some(gpu)
            .filter(|gpu| gpu.target.vendor() == Some(vendor))
            .into_iter()
            .cloned()
            .collect(),
        None => gpu::worth_showing(vendor, processors.iter().copied()),
    }
}

/// The host is left open, so that a product with its own CPU stands for its processor.
fn machine(gpus: Vec<Gpu>, files: &Files) -> Machine {
    Machine {
        gpus,
        driver: None,
        macos: None,
        host: files.iter().find_map(|file| file[0].file().cpu),
    }
}

fn cell(diagnosis: Option<&Diagnosis>, theme: &Theme) -> Line<'static> {
    let Some(diagnosis) =
        diagnosis.filter(|diagnosis| diagnosis.loaded > 0 || diagnosis.cause.is_none())
    else {
        return Line::styled("·", theme.dim);
    };
    let count = if diagnosis.loaded == 0 {
        "?".to_owned()
    } else {
        text::grouped(diagnosis.loaded as u64)
    };
    match diagnosis.verdict {
        Verdict::None => Line::styled(format!("✗{count}"), theme.error),
        Verdict::Jit => Line::styled(format!("jit {count}"), theme.accent),
        _ if diagnosis.missing_general > 0 => Line::styled(format!("!{count}"), theme.warning),
        _ => Line::styled(count, theme.good),
    }
}

/// Subjects run down and GPUs across, in a block for each vendor.
fn matrix(title: String, subjects: Vec<Subject>, question: &Question, theme: &Theme) -> Sheet {
    let mut rows = Vec::new();
    let mut headings = Vec::new();
    let mut columns = 0;
    let all: Files = subjects
        .iter()
        .flat_map(|subject| subject.files.iter().copied())
        .collect();
    let has = |subject: &Subject, vendor| {
        subject
            .files
            .iter()
            .copied()
            .flatten()
            .any(|object| doctor::vendor_of(object) == Some(vendor))
    };
    let mut blocks: Vec<_> = Vendor::VARIANTS
        .iter()
        .map(|&vendor| {
            (
                vendor,
                subjects
                    .iter()
                    .filter(|subject| has(subject, vendor))
                    .collect::<Vec<_>>(),
            )
        })
        .collect();
    // The shorter first, so that one screen shows both.
    blocks.sort_by_key(|(_, subjects)| subjects.len());
    for (vendor, subjects) in blocks {
        let machine = machine(gpus(vendor, &processors(&all), question), &all);
        let selection = Selection::of(&question.filter, question.launch);
        let block = subjects
            .par_iter()
            .map(|subject| (subject, diagnose(&subject.files, &machine, selection)));
        let block: Vec<_> = block
            .filter(|(_, diagnoses)| {
                diagnoses
                    .iter()
                    .flatten()
                    .any(|each| each.cause != Some(doctor::Cause::Vendor))
            })
            .collect();
        if block.is_empty() {
            continue;
        }
        let heading: Vec<_> = [vendor.name()]
            .into_iter()
            .chain(machine.gpus.iter().map(|gpu| &*gpu.name))
            .map(plain)
            .collect();
        columns = columns.max(heading.len());
        if rows.is_empty() {
            headings = heading;
        } else {
            rows.push(SheetRow {
                cells: heading,
                is_heading: true,
                ..SheetRow::default()
            });
        }
        rows.extend(block.into_iter().map(|(subject, diagnoses)| {
            SheetRow {
                cells: [plain(&subject.label)]
                    .into_iter()
                    .chain(diagnoses.iter().map(|each| cell(each.as_ref(), theme)))
                    .collect(),
                about: vec![String::new(), about(subject, &machine.gpus, &diagnoses)],
                jump: Some(subject.jump.clone()),
                ..SheetRow::default()
            }
        }));
    }
    headings.resize(columns, Line::default());
    let widths = std::iter::once(Width::Name).chain(std::iter::repeat(Width::Number));
    let summary = if rows.is_empty() {
        Vec::new()
    } else {
        vec![LEGEND.to_owned()]
    };
    Sheet {
        frozen: columns.min(1),
        about_lines: 4,
        ..Sheet::new(
            format!("Targets · {title}"),
            summary,
            headings.into_iter().zip(widths).collect(),
            rows,
        )
    }
}

fn about(subject: &Subject, gpus: &[Gpu], diagnoses: &[Option<Diagnosis>]) -> String {
    let failing = gpus
        .iter()
        .zip(diagnoses)
        .filter(|(_, diagnosis)| diagnosis.as_ref().is_some_and(|each| each.cause.is_some()));
    let failing: Vec<_> = failing.map(|(gpu, _)| &gpu.name).collect();
    let driver = diagnoses
        .iter()
        .flatten()
        .map(|diagnosis| diagnosis.needs_driver)
        .max()
        .and_then(|driver| driver.branch());
    let parts = [
        Some(subject.label.trim().to_owned()),
        (!failing.is_empty()).then(|| format!("not for {}", text::some_of(&failing, 5))),
        driver.map(|branch| format!("needs driver {branch}")),
        Some(format!(
            "built for {}",
            processors(&subject.files).join(" ")
        )),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// GPUs run down, each with its verdict in full.
fn by_gpu(label: &str, files: &Files, question: &Question, theme: &Theme) -> Sheet {
    let built_for = processors(files);
    let vendors = Vendor::VARIANTS.iter().filter(|&&vendor| {
        built_for
            .iter()
            .any(|name| Vendor::of(name) == Some(vendor))
    });
    let mut gpus: Vec<_> = vendors
        .flat_map(|&vendor| gpus(vendor, &built_for, question))
        .collect();
    gpus.sort_by(|a, b| arch::natural_order(a.target.as_str(), b.target.as_str()));
    let machine = machine(gpus, files);
    let diagnoses = diagnose(
        files,
        &machine,
        Selection::of(&question.filter, question.launch),
    );
    let rows = machine
        .gpus
        .iter()
        .zip(diagnoses)
        .filter_map(|(gpu, diagnosis)| {
            let diagnosis = diagnosis?;
            let count = |count: usize| {
                if count == 0 {
                    Line::styled("·", theme.dim)
                } else {
                    plain(text::grouped(count as u64))
                }
            };
            let about = [Some(diagnosis.reason.clone()), diagnosis.lack()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; ");
            let terms = format!(
                "{} gpu={}",
                question.targets.scope.terms(),
                query::quoted(&gpu.name)
            );
            Some(SheetRow {
                cells: vec![
                    plain(&gpu.name),
                    plain(gpu.target.as_str()),
                    Line::styled(
                        diagnosis.verdict.name(),
                        verdict_style(diagnosis.verdict, theme),
                    ),
                    count(diagnosis.loaded),
                    count(diagnosis.missing.len()),
                    diagnosis
                        .needs_driver
                        .branch()
                        .map_or(Line::styled("·", theme.dim), |branch| {
                            plain(branch.to_string())
                        }),
                    plain(text::some_of(&diagnosis.sources, 3)),
                ],
                about: vec![
                    String::new(),
                    format!(
                        "{}: {about}. {}",
                        gpu.name,
                        diagnosis.remedy.unwrap_or_default()
                    ),
                ],
                jump: Some(Jump::Kernels {
                    terms: terms.trim().to_owned(),
                }),
                ..SheetRow::default()
            })
        });
    let columns = [
        ("GPU", Width::Word),
        ("processor", Width::Word),
        ("verdict", Width::Word),
        ("loads", Width::Number),
        ("lacks", Width::Number),
        ("driver", Width::Number),
        ("from", Width::Text),
    ];
    let columns = columns
        .into_iter()
        .map(|(heading, width)| (heading.into(), width))
        .collect();
    let summary = vec![format!("Built for {}", text::some_of(&built_for, 16))];
    Sheet {
        about_lines: 5,
        ..Sheet::new(
            format!("Targets · {}", text::printable(label)),
            summary,
            columns,
            rows.collect(),
        )
    }
}

fn verdict_style(verdict: Verdict, theme: &Theme) -> ratatui::style::Style {
    match verdict {
        Verdict::Native => theme.good,
        Verdict::Jit => theme.accent,
        Verdict::Partial => theme.warning,
        Verdict::None => theme.error,
    }
}

/// The verdict of the package that fares worst on the GPU that a filter names.
pub(super) fn verdict_line(
    question: &Question,
    inventory: &Inventory,
    theme: &Theme,
) -> Option<Line<'static>> {
    let machine = Machine {
        gpus: vec![question.filter.gpu()?.clone()],
        ..Machine::default()
    };
    let files = inventory.files().filter(|file| {
        question.scope.has_file_of(&file[0])
            && file.iter().any(|object| question.filter.may_select(object))
    });
    let inventory = &Inventory {
        objects: files.flatten().cloned().collect(),
        ..Inventory::default()
    };
    let reports = doctor::doctor(
        inventory,
        &machine,
        Selection::of(&Filter::default(), question.launch),
    );
    let worst = reports.iter().rev().max_by_key(|report| report.worst())?;
    let diagnosis = worst.diagnoses[0].as_ref()?;
    let which = if reports.len() > 1 {
        format!(
            " for {}, the worst of {}",
            worst.file.owner(),
            reports.len()
        )
    } else {
        String::new()
    };
    let lacks = diagnosis
        .lack()
        .map_or(String::new(), |lack| format!("; {lack}"));
    let words = format!(
        " {} on {}{which}: {}{lacks}",
        diagnosis.verdict.name(),
        machine.gpus[0].name,
        diagnosis.reason
    );
    Some(plain(words).style(verdict_style(diagnosis.verdict, theme)))
}
