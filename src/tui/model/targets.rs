//! The Targets view: what each GPU would load, of each package, of one package's files, or of one file.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use strum::VariantArray;

use super::sheet::{Jump, Sheet, SheetCell, SheetRow, Width};
use super::{Inventory, Question, Scope};
use crate::analysis::doctor::{self, Cause, Diagnosis, PackageReport};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::{self};
use crate::arch::{self, Vendor};
use crate::inventory::{self, File, Owner};
use crate::machine::Machine;
use crate::query::{self, Query, Tone, group};
use crate::text;

use crate::analysis::allow::Places;
use crate::analysis::doctor::Stack;
use crate::analysis::doctor::summary::Summary;

/// How many of the problems that concern the user's own machine stand above the table.
const MOST_PROBLEMS: usize = 2;
/// More files than this with the same processors share a row.
const MOST_ALIKE: usize = 12;
const LEGEND: &str = "Kernels that load. jit: compiled first; ! lacks common ones; ✗ too few";

type Files<'a> = [&'a Arc<File>];

/// How far the user has gone into the view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::tui) struct Level {
    pub scope: Scope,
    is_by_gpu: bool,
}

/// What the view shows, as `doctor` has it.
#[derive(Default)]
pub(in crate::tui) struct Examination {
    pub machine: Machine,
    pub reports: Vec<PackageReport>,
}

/// What a row of the matrix is about.
struct Shipment<'a> {
    label: String,
    /// Some of a package's files, indented below it.
    is_part: bool,
    files: Vec<&'a Arc<File>>,
    jump: Jump,
}

pub(in crate::tui) fn sheet(
    question: &Question,
    inventory: &Inventory,
    stack: &Stack,
) -> (Sheet, Examination) {
    let Level { scope, is_by_gpu } = &question.targets;
    let files = inventory
        .files_with_code()
        .filter(|file| scope.has_file(file));
    let (known, unknown): (Vec<&Arc<File>>, Vec<&Arc<File>>) = files.partition(|file| {
        file.objects()
            .any(|object| object.loading_vendor().is_some())
    });
    let owners = inventory::owners(known.iter().copied());
    let mut examination = Examination {
        machine: machine(&known, question),
        reports: Vec::new(),
    };
    let mut sheet = match &owners[..] {
        [] => Sheet::saying(
            "Targets",
            "Nothing here is code that a driver would load; o lists the code objects.",
        ),
        [only] if *is_by_gpu || known.len() == 1 => {
            let label = if known.len() == 1 && *scope != Scope::default() {
                known[0].base_name()
            } else {
                &only.label
            };
            by_gpu(label, &known, question, stack, &mut examination)
        }
        [only] => {
            let jump = Jump::Targets(Level {
                scope: scope.clone(),
                is_by_gpu: true,
            });
            let mut shipments = vec![Shipment {
                label: only.label.clone(),
                is_part: false,
                files: known.clone(),
                jump,
            }];
            shipments.extend(file_shipments(&known, inventory));
            let title = format!("{} · {}", only.label, text::count(known.len(), "file"));
            matrix(&title, &shipments, question, stack, &mut examination)
        }
        _ => matrix(
            &text::count(owners.len(), "package"),
            &package_shipments(&owners),
            question,
            stack,
            &mut examination,
        ),
    };
    if *scope == Scope::default() {
        let lines = problem_lines(inventory, stack, question, &examination.machine);
        sheet.summary.splice(
            0..0,
            lines.iter().map(|line| text::printable(line).into_owned()),
        );
    }
    if !unknown.is_empty() && !known.is_empty() {
        let names: Vec<&str> = unknown.iter().map(|file| file.base_name()).collect();
        let words = format!("No loadable code in {}", text::some_of(&names, 1));
        sheet.summary.push(text::printable(&words).into_owned());
    }
    (sheet, examination)
}

/// What `doctor` would say first: of this machine, or else of what fails on any GPU.
fn problem_lines(
    inventory: &Inventory,
    stack: &Stack,
    question: &Question,
    shown: &Machine,
) -> Vec<String> {
    let own = question
        .machine
        .as_ref()
        .filter(|machine| !machine.gpus.is_empty());
    let mut reports = Vec::new();
    match own {
        Some(machine) => {
            reports = doctor::examine(
                &inventory.files,
                stack,
                machine,
                question.as_query(),
                doctor::Coverage::Kernels,
            )
        }
        None if shown.gpus.is_empty() => {
            let any = Machine {
                gpus: gpu::worth_showing(Vendor::Nvidia, []),
                ..Machine::default()
            };
            stack.complete(&mut reports, &any, |_| true);
        }
        None => stack.complete(&mut reports, shown, |file| {
            file.owner() == "torch" || !stack.is_cpu_build(file)
        }),
    }
    let summary = Summary::of(&reports, &Places::default(), false);
    let failures: Vec<_> = summary
        .problems
        .iter()
        .filter(|shared| shared.problem.is_fatal() && !shared.is_allowed)
        .collect();
    let mut lines = Vec::new();
    for shared in failures.iter().take(MOST_PROBLEMS) {
        let packages = group::group_by(&shared.cases, |case| case.report.file.owner());
        let names: Vec<&str> = packages
            .iter()
            .map(|cases| cases[0].report.file.owner())
            .collect();
        lines.push(format!(
            "✗ {}: {}. {}",
            text::some_of(&names, 3),
            shared.reason,
            shared.remedy
        ));
    }
    if failures.len() > MOST_PROBLEMS {
        lines.push(format!(
            "✗ {} more, each told on its package's row",
            failures.len() - MOST_PROBLEMS
        ));
    }
    if let Some(machine) = own
        && failures.is_empty()
        && stack.linked_libraries() > 0
    {
        lines.push(format!(
            "✓ Every package links, and has code for {}",
            machine.gpus[0].name
        ));
    }
    lines
}

fn processors<'a>(files: &Files<'a>) -> Vec<&'a str> {
    let objects = files.iter().flat_map(|file| file.objects());
    arch::in_natural_order(objects.filter_map(|object| object.processor_name()))
}

fn has_code_for(files: &Files, vendor: Vendor) -> bool {
    files
        .iter()
        .flat_map(|file| file.objects())
        .any(|object| object.loading_vendor() == Some(vendor))
}

fn package_shipments<'a>(owners: &[Owner<'a>]) -> Vec<Shipment<'a>> {
    let mut shipments = Vec::new();
    for owner in owners {
        let name = owner.first_file.owner();
        let is_alone = owners
            .iter()
            .filter(|other| other.first_file.owner() == name)
            .count()
            == 1;
        shipments.push(Shipment {
            label: if is_alone {
                text::base_name(name).to_owned()
            } else {
                owner.label.clone()
            },
            is_part: false,
            files: owner.files.clone(),
            jump: Jump::Targets(Level {
                scope: Scope::of_package(owner.first_file),
                is_by_gpu: false,
            }),
        });
    }
    shipments
}

/// The largest first.
fn file_shipments<'a>(files: &Files<'a>, inventory: &Inventory) -> Vec<Shipment<'a>> {
    let names = inventory.short_names();
    let mut shipments = Vec::new();
    for files in group::group_by(files.iter().copied(), |file| processors(&[file])) {
        if files.len() > MOST_ALIKE {
            let built_for = processors(&files);
            let targets: Vec<String> = built_for
                .iter()
                .map(|name| query::target_term(name))
                .collect();
            let terms = format!(
                "{} {}",
                Scope::of_package(files[0]).terms(),
                targets.join(",")
            );
            let label = format!(
                "{} × {}",
                text::grouped(files.len() as u64),
                text::some_of(&built_for, 2)
            );
            shipments.push(Shipment {
                label,
                is_part: true,
                files,
                jump: Jump::Kernels {
                    terms: terms.trim().to_owned(),
                },
            });
            continue;
        }
        for file in files {
            shipments.push(Shipment {
                label: names
                    .get(&file.id)
                    .copied()
                    .unwrap_or(file.base_name())
                    .to_owned(),
                is_part: true,
                files: vec![file],
                jump: Jump::Targets(Level {
                    scope: Scope::of_file(file),
                    is_by_gpu: true,
                }),
            });
        }
    }
    shipments.sort_by_cached_key(|shipment| {
        let objects = shipment.files.iter().flat_map(|file| file.objects());
        Reverse(objects.map(|object| object.kernels().len()).sum::<usize>())
    });
    shipments
}

/// The GPUs to show. A filter by GPU leaves only that GPU's code, so it says nothing true of the others.
fn machine(files: &Files, question: &Question) -> Machine {
    if let Some(gpu) = question.filter.gpu() {
        return Machine {
            gpus: vec![gpu.clone()],
            ..Machine::default()
        };
    }
    let built_for = processors(files);
    if let Some(machine) = question
        .machine
        .as_ref()
        .filter(|machine| !machine.gpus.is_empty())
    {
        return machine.clone();
    }
    let mut gpus = Vec::new();
    for &vendor in Vendor::VARIANTS
        .iter()
        .filter(|&&vendor| has_code_for(files, vendor))
    {
        gpus.extend(gpu::worth_showing(vendor, built_for.iter().copied()));
    }
    // A product that comes with its own CPU then stands for its processor alone.
    let host = files.iter().find_map(|file| file.cpu());
    Machine {
        gpus,
        host,
        ..Machine::default()
    }
}

fn cell(diagnosis: &Option<Diagnosis>) -> SheetCell {
    let Some(diagnosis) = diagnosis else {
        return SheetCell::nothing();
    };
    let count = match diagnosis.loaded.kernels {
        _ if diagnosis.cause() == Some(Cause::Link) => {
            return SheetCell::new("✗link").toned(Tone::Error);
        }
        0 if diagnosis.cause() == Some(Cause::Driver) => {
            return SheetCell::new("✗driver").toned(Tone::Error);
        }
        0 if diagnosis.cause().is_some() => return SheetCell::nothing(),
        0 if diagnosis.verdict() == Verdict::Jit => {
            return SheetCell::new("jit").toned(Tone::Notice);
        }
        0 => "?".to_owned(),
        count => text::grouped(count as u64),
    };
    match diagnosis.verdict() {
        Verdict::None => SheetCell::new(format!("✗{count}")).toned(Tone::Error),
        Verdict::Jit => SheetCell::new(format!("jit {count}")).toned(Tone::Notice),
        _ if diagnosis.loaded.missing_general > 0 => {
            SheetCell::new(format!("!{count}")).toned(Tone::Warning)
        }
        _ => SheetCell::new(count).toned(Tone::Good),
    }
}

fn examine(
    label: &str,
    files: &Files,
    machine: &Machine,
    question: &Question,
    stack: &Stack,
) -> PackageReport {
    let file = files[0].info.clone();
    let diagnoses = stack.diagnose(
        files,
        machine,
        question.as_query(),
        doctor::Coverage::Kernels,
    );
    let mut reports = vec![PackageReport {
        label: label.to_owned(),
        file: file.clone(),
        diagnoses,
    }];
    let own = file.package.as_ref().map(|package| package.id);
    stack.complete(&mut reports, machine, |other| {
        other.package.as_ref().map(|package| package.id) == own
    });
    reports.swap_remove(0)
}

/// Shipments run down and GPUs across, in a block for each vendor.
fn matrix(
    title: &str,
    shipments: &[Shipment],
    question: &Question,
    stack: &Stack,
    examination: &mut Examination,
) -> Sheet {
    let mut blocks = Vec::new();
    for &vendor in Vendor::VARIANTS {
        let own: Vec<&Shipment> = shipments
            .iter()
            .filter(|shipment| has_code_for(&shipment.files, vendor))
            .collect();
        blocks.push((vendor, own));
    }
    // The shorter first, so that one screen shows both.
    blocks.sort_by_key(|(_, shipments)| shipments.len());
    let mut rows = Vec::new();
    for (vendor, shipments) in blocks {
        let mut machine = examination.machine.clone();
        machine
            .gpus
            .retain(|gpu| gpu.target.vendor() == Some(vendor));
        let reports: Vec<PackageReport> = shipments
            .par_iter()
            .map(|each| examine(&each.label, &each.files, &machine, question, stack))
            .collect();
        let mut block = Vec::new();
        for (shipment, report) in shipments.into_iter().zip(reports) {
            if report
                .diagnoses
                .iter()
                .flatten()
                .all(|each| each.cause() == Some(Cause::Vendor))
            {
                continue;
            }
            block.push(matrix_row(shipment, &report));
            if !shipment.is_part {
                examination.reports.push(report);
            }
        }
        if !block.is_empty() {
            let mut cells = vec![SheetCell::new(vendor.name())];
            cells.extend(machine.gpus.iter().map(|gpu| SheetCell::new(&gpu.name)));
            rows.push(SheetRow {
                cells,
                is_heading: true,
                ..SheetRow::default()
            });
            rows.extend(block);
        }
    }
    let title = format!("Targets · {title}");
    let Some(widest) = rows.iter().map(|row| row.cells.len()).max() else {
        return Sheet::new(&title, Vec::new(), &[], rows);
    };
    let headings = rows.remove(0).cells;
    let mut columns: Vec<(&str, Width)> = headings
        .iter()
        .map(|cell| (cell.text.as_str(), Width::Number))
        .collect();
    columns[0].1 = Width::Name;
    columns.resize(widest, ("", Width::Number));
    Sheet {
        frozen: 1,
        about_lines: 4,
        ..Sheet::new(&title, vec![LEGEND.to_owned()], &columns, rows)
    }
}

fn matrix_row(shipment: &Shipment, report: &PackageReport) -> SheetRow {
    let indent = if shipment.is_part { "  " } else { "" };
    let mut cells = vec![SheetCell::new(format!("{indent}{}", shipment.label))];
    cells.extend(report.diagnoses.iter().map(cell));
    let diagnoses = report.diagnoses.iter().flatten();
    let mut parts = vec![report.label.clone()];
    let failing: Vec<&String> = diagnoses
        .clone()
        .filter(|each| each.cause().is_some())
        .map(|each| &each.gpu.name)
        .collect();
    if !failing.is_empty() {
        parts.push(format!("not for {}", text::some_of(&failing, 5)));
    }
    let mut problems = diagnoses
        .clone()
        .flat_map(|each| each.problems.iter().map(move |problem| (each, problem)));
    let is_one_gpu = report.diagnoses.len() == 1;
    if let Some((diagnosis, problem)) = problems.find(|(_, problem)| {
        !problem.is_usual() && (is_one_gpu || problem.cause() == Some(Cause::Link))
    }) {
        parts.push(format!(
            "{}. {}",
            problem.reason(&diagnosis.gpu),
            problem.remedy(diagnosis).unwrap_or_default()
        ));
    }
    if let Some(branch) = diagnoses
        .map(|each| each.needs_driver)
        .max()
        .and_then(|driver| driver.branch())
    {
        parts.push(format!("needs driver {branch}"));
    }
    parts.push(format!(
        "built for {}",
        processors(&shipment.files).join(" ")
    ));
    SheetRow {
        cells,
        about: vec![String::new(), parts.join(" · ")],
        jump: Some(shipment.jump.clone()),
        ..SheetRow::default()
    }
}

/// GPUs run down, each with its verdict in full.
fn by_gpu(
    label: &str,
    files: &Files,
    question: &Question,
    stack: &Stack,
    examination: &mut Examination,
) -> Sheet {
    let machine = &mut examination.machine;
    machine
        .gpus
        .sort_by(|a, b| arch::natural_order(a.target.as_str(), b.target.as_str()));
    let report = examine(label, files, machine, question, stack);
    let rows = report
        .diagnoses
        .iter()
        .flatten()
        .map(|diagnosis| gpu_row(diagnosis, question))
        .collect();
    examination.reports.push(report);
    let columns = [
        ("GPU", Width::Word),
        ("processor", Width::Word),
        ("verdict", Width::Word),
        ("loads", Width::Number),
        ("lacks", Width::Number),
        ("driver", Width::Number),
        ("from", Width::Text),
    ];
    let summary = vec![format!(
        "Built for {}",
        text::some_of(&processors(files), 16)
    )];
    Sheet {
        about_lines: 5,
        ..Sheet::new(&format!("Targets · {label}"), summary, &columns, rows)
    }
}

fn count_cell(count: usize) -> SheetCell {
    let cell = if count == 0 {
        SheetCell::nothing()
    } else {
        SheetCell::new(text::grouped(count as u64))
    };
    cell.exactly(count)
}

fn gpu_row(diagnosis: &Diagnosis, question: &Question) -> SheetRow {
    let gpu = &diagnosis.gpu;
    let verdict = diagnosis.verdict();
    // In a filter, such a product would mean its CPU too.
    let name = if gpu.host().is_some() {
        gpu.target.as_str()
    } else {
        &gpu.name
    };
    let terms = format!(
        "{} gpu={}",
        question.targets.scope.terms(),
        query::quoted(name)
    );
    let driver = match diagnosis.needs_driver.branch() {
        Some(branch) => SheetCell::new(branch.to_string()),
        None => SheetCell::nothing(),
    };
    let mut about = format!("{}: {}.", gpu.name, diagnosis.full_reason());
    for (index, problem) in diagnosis
        .problems
        .iter()
        .filter(|problem| !problem.is_usual())
        .take(2)
        .enumerate()
    {
        if index > 0 || (!problem.is_fatal() && problem.cause().is_some()) {
            about += &format!(" Also: {}.", problem.reason(gpu));
        }
        about += &format!(" {}", problem.remedy(diagnosis).unwrap_or_default());
    }
    SheetRow {
        cells: vec![
            SheetCell::new(&gpu.name),
            SheetCell::new(gpu.target.as_str()),
            SheetCell::new(verdict.name()).toned(verdict.tone()),
            count_cell(diagnosis.loaded.kernels),
            count_cell(diagnosis.loaded.missing.len()),
            driver,
            SheetCell::new(text::some_of(&diagnosis.sources(), 3)),
        ],
        about: vec![String::new(), about],
        jump: Some(Jump::Kernels {
            terms: terms.trim().to_owned(),
        }),
        ..SheetRow::default()
    }
}

/// The verdict of the package that fares worst on the GPU that a filter names.
pub(super) fn verdict_line(question: &Question, inventory: &Inventory) -> Option<SheetCell> {
    let gpu = question.filter.gpu()?;
    let machine = Machine {
        gpus: vec![gpu.clone()],
        ..Machine::default()
    };
    let files = inventory.files_with_code().filter(|file| {
        question.scope.has_file(file)
            && file
                .objects()
                .any(|object| question.filter.may_select(object))
    });
    let reports = doctor::doctor(files, &machine, Query::everything());
    let worst = reports
        .iter()
        .min_by_key(|report| Reverse(report.worst()))?;
    let diagnosis = worst.diagnoses[0].as_ref()?;
    let mut which = String::new();
    if reports.len() > 1 {
        which = format!(
            " for {}, the worst of {}",
            worst.file.owner(),
            reports.len()
        );
    }
    let verdict = diagnosis.verdict();
    let words = format!(
        " {} on {}{which}: {}",
        verdict.name(),
        gpu.name,
        diagnosis.full_reason()
    );
    Some(SheetCell::new(words).toned(verdict.tone()))
}
