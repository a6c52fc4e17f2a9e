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

use crate::analysis::doctor::Problem;
use std::ops::Range;

/// What the columns of packages and drivers take of a line.
const OTHER_COLUMNS: usize = 50;

pub(super) struct DoctorScreen<'a> {
    pub summary: Summary<'a>,
    pub machine: &'a Machine,
    pub stack: &'a crate::analysis::doctor::Stack,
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
        let rows = self.rows(room.max(2));
        for gpus in self.column_groups(page.width()) {
            page.table(&self.table(&rows, gpus))?;
            page.gap();
        }
        // Problems get a part of what the table does, since each takes several lines.
        let failures = problems
            .iter()
            .filter(|each| each.problem.is_fatal())
            .count();
        let most_problems = (room.saturating_add(1) / 2).max(failures.clamp(1, 3));
        for shared in problems.iter().take(most_problems) {
            let tag = match shared.problem {
                _ if shared.is_allowed => Value::from("allowed"),
                problem if problem.is_fatal() => Verdict::None.into(),
                Problem::Uncompiled => Verdict::Jit.into(),
                _ => Value::Judgement("note".into(), Tone::Notice),
            };
            let head = format!("{}: {}.", self.subjects(&shared.cases, room), shared.reason);
            page.entry(tag, &[head, shared.remedy.clone()])?;
        }
        let most_lacks = most_problems.saturating_sub(problems.len());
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
        let untold =
            problems.len().saturating_sub(most_problems) + lacks.len().saturating_sub(most_lacks);
        page.gap();
        if untold > 0 {
            page.line(&format!("--all has {} more.", text::grouped(untold as u64)))?;
        }
        page.line(&self.last_line())
    }

    fn last_line(&self) -> String {
        let mut checked = format!(
            "the GPU code of {}",
            text::count(self.summary.reports.len(), "package")
        );
        let reports = self.summary.reports.iter();
        let by_sample = reports.filter(|report| report.is_by_sample()).count();
        if by_sample > 0 {
            checked += &format!(" ({by_sample} by headers and a sample; --all reads on)");
        }
        if self.machine.driver.is_some() {
            checked += ", the driver";
        }
        match self.stack.linked_libraries() {
            0 => {}
            1 => checked += ", the linking of 1 library",
            count => {
                checked += &format!(", the linking of {} libraries", text::grouped(count as u64))
            }
        }
        format!(
            "Checked: {checked}. Not checked: {}.",
            self.stack.unchecked(self.machine).join("; ")
        )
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
        if let Some(newer) = self.stack.forward_compatible()
            && self.machine.gpus.iter().any(Gpu::is_for_data_centres)
        {
            heading += &format!(" · cuda-compat {}", newer.version);
        }
        if let Some(rocm) = self.machine.rocm {
            heading += &format!(" · ROCm {rocm}");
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

    /// Every package that fails has a row of its own.
    fn rows(&self, room: usize) -> Vec<TableRow<'_>> {
        let reports = &self.summary.reports;
        let failing = reports
            .iter()
            .filter(|report| report.worst() == Some(Verdict::None))
            .count();
        let alone = if reports.len() <= room {
            reports.len()
        } else {
            failing.max(room / 2)
        };
        let mut rows: Vec<TableRow> = reports[..alone]
            .iter()
            .map(|&report| vec![report])
            .collect();
        rows.extend(group::group_by(reports[alone..].iter().copied(), outcomes));
        rows
    }

    /// The places of the GPUs that share a table. Where they do not fit one, there are several.
    fn column_groups(&self, width: usize) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let mut start = 0;
        let mut used = OTHER_COLUMNS;
        for (index, gpu) in self.machine.gpus.iter().enumerate() {
            let cells = self
                .summary
                .reports
                .iter()
                .map(|report| text::width(&cell(&report.diagnoses[index]).text()));
            let needed = cells.max().unwrap_or(0).max(text::width(&heading_of(gpu))) + 2;
            if used + needed > width && index > start {
                groups.push(start..index);
                start = index;
                used = OTHER_COLUMNS;
            }
            used += needed;
        }
        groups.push(start..self.machine.gpus.len());
        groups
    }

    fn table(&self, rows: &[TableRow], gpus: Range<usize>) -> Listing<'_> {
        let mut columns = vec![Column::new("package", Unit::Text)];
        columns.extend(
            self.machine.gpus[gpus.clone()]
                .iter()
                .map(|gpu| verdict_column(heading_of(gpu))),
        );
        let mut lines = Vec::new();
        for row in rows {
            let mut line = vec![label(row).into()];
            line.extend(row[0].diagnoses[gpus.clone()].iter().map(cell));
            line.push(needs(
                row.iter()
                    .flat_map(|report| &report.diagnoses[gpus.clone()])
                    .flatten(),
            ));
            lines.push(line);
        }
        if lines.iter().any(|line| line.last() != Some(&Value::Null)) {
            columns.push(Column::new("needs", Unit::WORD));
        }
        Listing::of_values("packages", columns, lines)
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

fn needs<'a>(diagnoses: impl Iterator<Item = &'a Diagnosis> + Clone) -> Value<'static> {
    let mut needs = Vec::new();
    if let Some(branch) = diagnoses
        .clone()
        .map(|diagnosis| diagnosis.needs_driver)
        .max()
        .and_then(|driver| driver.branch())
    {
        needs.push(format!("driver {branch}"));
    }
    if let Some(rocm) = diagnoses.filter_map(|diagnosis| diagnosis.needs_rocm).max() {
        needs.push(format!("ROCm {rocm}"));
    }
    if needs.is_empty() {
        Value::Null
    } else {
        needs.join(", ").into()
    }
}

fn heading_of(gpu: &Gpu) -> String {
    text::shorten(gpu.name.trim_start_matches("NVIDIA "), 26).into_owned()
}
