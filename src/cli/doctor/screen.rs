//! `doctor`'s answer for a person.

use std::io;

use super::doctor::{Cause, Diagnosis, PackageReport};
use super::{Gpu, Verdict};
use crate::analysis::doctor::summary::{Case, Summary};
use crate::cli::page::Page;
use crate::machine::Machine;
use crate::query::{Tone, Unit, Value, group};
use crate::report::{Column, Listing};
use crate::text;

/// What the columns of packages and drivers take of a line.
const OTHER_COLUMNS: usize = 35;

pub(super) struct DoctorScreen<'a> {
    pub summary: Summary<'a>,
    pub machine: &'a Machine,
}

/// Packages that fare alike share a row where there are too many.
type TableRow<'a> = Vec<&'a PackageReport>;

impl DoctorScreen<'_> {
    /// `room` is how many items a list may have.
    pub fn write(&self, page: &mut Page, room: usize) -> io::Result<()> {
        let Summary {
            problems, lacks, ..
        } = &self.summary;
        page.heading(&self.heading())?;
        page.table(&self.table(page.width(), room.max(2)))?;
        page.gap();
        // Problems get a part of what the table does, since each takes several lines.
        let most_problems = (room.saturating_add(1) / 2).max(1);
        for problem in problems.iter().take(most_problems) {
            let tag = if problem.is_allowed {
                Value::from("allowed")
            } else {
                problem.cases[0].diagnosis.verdict().into()
            };
            let head = format!(
                "{}: {}.",
                self.subjects(&problem.cases, room),
                problem.reason
            );
            page.entry(tag, &[head, problem.remedy.clone()])?;
        }
        let most_lacks = most_problems
            .saturating_sub(problems.len())
            .max(usize::from(room > 1));
        for lack in lacks.iter().take(most_lacks) {
            page.entry(
                "note",
                &[format!(
                    "{} {}.",
                    self.subjects(&lack.cases, room),
                    lack.lack
                )],
            )?;
        }
        let mut rest = Vec::new();
        if problems.len() > most_problems {
            rest.push(text::count(problems.len() - most_problems, "more problem"));
        }
        if lacks.len() > most_lacks {
            rest.push(text::count(lacks.len() - most_lacks, "more note"));
        }
        page.gap();
        if !rest.is_empty() {
            page.line(&format!("--all has {}.", rest.join(" and ")))?;
        }
        page.line("A heuristic: it runs where half the kernels load that it builds for most GPUs.")
    }

    fn heading(&self) -> String {
        let labels: Vec<String> = self.machine.gpus.iter().map(Gpu::label).collect();
        let mut heading = if labels.len() > 4 {
            text::count(labels.len(), "GPU")
        } else {
            labels.join(", ")
        };
        if let Some(installed) = &self.machine.driver {
            heading += &format!(" · driver {}", installed.version);
        }
        if let Some(host) = self.machine.host {
            heading += &format!(" · {}", host.name());
        }
        heading
    }

    /// "torch, vllm and 9 more on H100".
    fn subjects(&self, cases: &[Case], room: usize) -> String {
        let most = if room == usize::MAX { room } else { 3 };
        let packages = group::group_by(cases, |case| &case.report.label);
        let packages: Vec<&str> = packages
            .iter()
            .map(|cases| cases[0].report.file.owner())
            .collect();
        if self.machine.gpus.len() == 1 {
            return text::some_of(&packages, most);
        }
        let gpus = group::group_by(cases, |case| &case.diagnosis.gpu.name);
        let gpus: Vec<&String> = gpus
            .iter()
            .map(|cases| &cases[0].diagnosis.gpu.name)
            .collect();
        format!(
            "{} on {}",
            text::some_of(&packages, most),
            text::some_of(&gpus, most.max(6))
        )
    }

    fn table(&self, width: usize, room: usize) -> Listing<'_> {
        let reports = &self.summary.reports;
        let alone = if reports.len() <= room {
            reports.len()
        } else {
            room / 2
        };
        let mut rows: Vec<TableRow> = reports[..alone]
            .iter()
            .map(|&report| vec![report])
            .collect();
        rows.extend(group::group_by(reports[alone..].iter().copied(), outcomes));
        let hidden: usize = rows
            .drain(room.min(rows.len())..)
            .map(|row| row.len())
            .sum();
        let gpus = &self.machine.gpus;
        let needed: usize = gpus
            .iter()
            .map(|gpu| text::width(&gpu.name).max("none: processor".len()) + 2)
            .sum();
        let (mut columns, mut cells) = if needed + OTHER_COLUMNS > width && rows.len() < gpus.len()
        {
            self.gpus_down(&rows)
        } else {
            self.packages_down(&rows)
        };
        if cells.iter().any(|row| row.last() != Some(&Value::Null)) {
            columns.push(Column::new("needs_driver", Unit::Count));
        }
        if hidden > 0 {
            let mut more = vec![format!("({})", text::count(hidden, "more package")).into()];
            more.resize(columns.len(), "".into());
            cells.push(more);
        }
        Listing::of_values("packages", columns, cells)
    }

    fn packages_down(&self, rows: &[TableRow]) -> (Vec<Column>, Vec<Vec<Value<'static>>>) {
        let mut columns = vec![Column::new("package", Unit::Text)];
        columns.extend(
            self.machine
                .gpus
                .iter()
                .map(|gpu| verdict_column(gpu.name.clone())),
        );
        let mut cells = Vec::new();
        for row in rows {
            let mut line = vec![label(row).into()];
            line.extend(row[0].diagnoses.iter().map(cell));
            line.push(newest_driver(
                row.iter().flat_map(|report| &report.diagnoses),
            ));
            cells.push(line);
        }
        (columns, cells)
    }

    fn gpus_down(&self, rows: &[TableRow]) -> (Vec<Column>, Vec<Vec<Value<'static>>>) {
        let mut columns = vec![Column::new("gpu", Unit::Text)];
        columns.extend(rows.iter().map(|row| verdict_column(label(row))));
        let mut cells = Vec::new();
        for (index, gpu) in self.machine.gpus.iter().enumerate() {
            let mut line = vec![gpu.name.clone().into()];
            line.extend(rows.iter().map(|row| cell(&row[0].diagnoses[index])));
            line.push(newest_driver(
                rows.iter().flatten().map(|report| &report.diagnoses[index]),
            ));
            cells.push(line);
        }
        (columns, cells)
    }
}

fn outcomes(report: &PackageReport) -> Vec<Option<(Verdict, Option<Cause>)>> {
    let diagnoses = report.diagnoses.iter().map(Option::as_ref);
    diagnoses
        .map(|diagnosis| diagnosis.map(|each| (each.verdict(), each.cause())))
        .collect()
}

fn label(row: &[&PackageReport]) -> String {
    if let [only] = row {
        return only.label.clone();
    }
    let owners: Vec<&str> = row.iter().map(|report| report.file.owner()).collect();
    text::some_of(&owners, 1)
}

fn verdict_column(heading: String) -> Column {
    Column {
        heading,
        ..Column::new("verdict", Unit::WORD)
    }
}

fn cell(diagnosis: &Option<Diagnosis>) -> Value<'static> {
    let Some(diagnosis) = diagnosis else {
        return Value::Null;
    };
    match diagnosis.cause() {
        Some(cause) => Value::Judgement(format!("none: {}", cause.name()).into(), Tone::Error),
        None => diagnosis.verdict().into(),
    }
}

fn newest_driver<'a>(diagnoses: impl Iterator<Item = &'a Option<Diagnosis>>) -> Value<'static> {
    let newest = diagnoses
        .flatten()
        .map(|diagnosis| diagnosis.needs_driver)
        .max();
    newest.and_then(|driver| driver.branch()).into()
}
