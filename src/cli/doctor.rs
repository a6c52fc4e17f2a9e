//! `doctor`: will these packages work on this machine, and if not, what is to be done?

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::args::Doctor;
use super::invocation::{Invocation, inputs};
use super::page::{self, Page};
use super::{Exit, Failure, Outcome, say};
use crate::analysis::allow::Places;
use crate::analysis::doctor::{Diagnosis, PackageReport, Selection, data, doctor, vendor_of};
use crate::analysis::runs_on::Verdict;
use crate::arch::gpu::Gpu;
use crate::format::container;
use crate::format::model::Status;
use crate::inventory::{CodeObject, Inventory, Role};
use crate::load::Wanted;
use crate::machine::{self, Machine};
use crate::query::field::Unit;
use crate::query::{Value, group};
use crate::report::{Column, Format, Listing};
use crate::text;

const MOST_LINES: usize = 24;
/// nvidia-smi takes a few seconds where the driver has to wake eight GPUs.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) fn run(invocation: &Invocation, args: &Doctor, out: &mut dyn Write) -> Outcome {
    let allowed = Places::parse(&args.allow).map_err(Failure::usage)?;
    let patience = invocation.flags.time_limit.unwrap_or(PATIENCE);
    let (machine, is_whole) = machine(args, patience)?;
    let mut paths = args.paths.clone();
    let mut options = invocation.frugal(invocation.options());
    if paths.is_empty() {
        let environment = machine::environment(patience);
        let environment = environment
            .map_err(|why| Failure::Usage(format!("{why}: name a wheel, a folder or an image")))?;
        paths = environment.folders;
        options.left_out = environment.left_out;
    }
    if invocation.filter.is_empty() {
        options.wanted = Some(read_at_once(&machine));
    }

    let mut reports = Vec::new();
    let inventory = invocation.load_by(inputs(&paths), options, |loader| {
        loader.run();
        let selection = Selection {
            filter: &invocation.filter,
            launch: invocation.launch,
            read: &|objects| loader.read_later(objects),
        };
        reports = doctor(&loader.snapshot(), &machine, selection);
    });
    let is_allowed = |report: &PackageReport| allowed.contain_owner_of(&report.file);
    if reports.is_empty() {
        explain_emptiness(invocation, &inventory);
    }
    let listing = || data::listing(&reports, &machine, is_allowed, invocation.format);
    match invocation.format {
        Format::Json => data::write_json(&listing(), &machine, out)?,
        Format::Jsonl | Format::Csv => invocation.print(&listing(), out)?,
        _ if reports.is_empty() => {}
        Format::Table | Format::Markdown => {
            let mut reports: Vec<_> = reports.iter().collect();
            reports.sort_by_key(|report| std::cmp::Reverse((report.worst(), !came_along(report))));
            let answer = Answer {
                reports,
                machine: &machine,
                is_allowed: &is_allowed,
            };
            if args.all {
                answer.write(&mut Page::new(invocation, out), usize::MAX)?
            } else {
                page::write_summary(invocation, MOST_LINES, out, |page, room| {
                    answer.write(page, room)
                })?
            }
        }
    }

    let fails = reports
        .iter()
        .any(|report| report.worst() == Some(Verdict::None) && !is_allowed(report));
    let is_blind = inventory.objects.iter().any(|object| {
        !object.is_code()
            && object.status() == Status::Unsupported
            && object.role() == Role::Loadable
            && !allowed.contain(object.file())
    });
    let exit = invocation.conclude(&inventory, out)?;
    Ok(exit.max(match (fails, is_whole && !is_blind) {
        (true, _) => Exit::No,
        (false, false) => Exit::Trouble,
        (false, true) => Exit::Done,
    }))
}

/// With whether every GPU could be found.
fn machine(args: &Doctor, patience: Duration) -> Result<(Machine, bool), Failure> {
    let (mut machine, troubles) = match &args.gpu[..] {
        [] => machine::detect(patience),
        lists => (
            Machine {
                gpus: lists.iter().flat_map(|list| list.0.clone()).collect(),
                ..Machine::default()
            },
            Vec::new(),
        ),
    };
    troubles.iter().for_each(say);
    if machine.gpus.is_empty() {
        let looked = if troubles.is_empty() {
            ": nvidia-smi is not on PATH or lists none, and the system lists none of AMD's, Intel's or Apple's"
        } else {
            ""
        };
        return Err(Failure::Usage(format!(
            "no GPU was found{looked}\nname one, as in: gpubrowse doctor --gpu H100 --driver 580"
        )));
    }
    machine.driver = args.driver.clone().or(machine.driver);
    machine.host = args.host.or(machine.host);
    machine.macos = args.macos.or(machine.macos);
    Ok((machine, troubles.is_empty()))
}

/// What would cost twice if it were read later, and the rows that report damage.
fn read_at_once(machine: &Machine) -> Wanted {
    let vendors: Vec<_> = machine.gpus.iter().map(|gpu| gpu.target.vendor()).collect();
    Arc::new(move |object: &Arc<CodeObject>| {
        let is_at_hand = object.declared.is_none()
            || object.container.format == Some(container::Format::CompressedBundle);
        object.fault.is_some()
            || (is_at_hand
                && object.role() == Role::Loadable
                && vendors.contains(&vendor_of(object)))
    })
}

fn explain_emptiness(invocation: &Invocation, inventory: &Inventory) {
    match inventory.objects.iter().any(|object| object.is_code()) {
        true if invocation.filter.is_empty() => {
            say("no verdict: none of the GPU code has kernels that a driver would load here")
        }
        _ => invocation.explain_emptiness(inventory, crate::query::field::Subject::Kernels),
    }
}

/// A guess, for the order alone: the runtimes that a framework brings have names of several words.
fn came_along(report: &PackageReport) -> bool {
    report.file.package.is_some() && report.file.owner().contains('-')
}

struct Answer<'a> {
    /// The worst first.
    reports: Vec<&'a PackageReport>,
    machine: &'a Machine,
    is_allowed: &'a dyn Fn(&PackageReport) -> bool,
}

type Case<'a> = (&'a PackageReport, &'a Gpu, &'a Diagnosis);

fn cell(diagnosis: Option<&Diagnosis>) -> Value<'static> {
    let Some(diagnosis) = diagnosis else {
        return Value::Null;
    };
    diagnosis
        .cause
        .map_or(diagnosis.verdict.name().to_owned(), |cause| {
            format!("none: {}", cause.name())
        })
        .into()
}

impl Answer<'_> {
    fn write(&self, page: &mut Page, room: usize) -> io::Result<()> {
        let Machine {
            gpus, driver, host, ..
        } = self.machine;
        let parts = [
            Some(if gpus.len() > 4 {
                text::count(gpus.len(), "GPU")
            } else {
                text::some_of(&gpus.iter().map(Gpu::label).collect::<Vec<_>>(), 4)
            }),
            driver
                .as_ref()
                .map(|installed| format!("driver {}", installed.version)),
            host.map(|host| host.name().to_owned()),
        ];
        page.heading(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))?;
        page.table(&self.table(page.width(), room.max(2)))?;
        page.gap();

        let cases: Vec<Case> = self
            .reports
            .iter()
            .flat_map(|report| data::each(std::slice::from_ref(*report), self.machine))
            .collect();
        let mut problems = group::group_by(
            cases.iter().filter(|case| case.2.remedy.is_some()),
            |(report, _, diagnosis)| {
                // What is compiled differs from package to package, and what to do about it does not.
                (
                    diagnosis.cause.map(|_| &diagnosis.reason),
                    &diagnosis.remedy,
                    (self.is_allowed)(report),
                )
            },
        );
        problems.sort_by_key(|alike| {
            (
                alike[0].2.cause.is_none(),
                (self.is_allowed)(alike[0].0),
                alike[0].2.cause,
            )
        });
        let gaps = cases
            .iter()
            .filter_map(|case| Some((case, case.2.lack()?)))
            .collect::<Vec<_>>();
        let mut gaps = group::group_by(&gaps, |(case, lack)| (&case.0.label, lack));
        gaps.sort_by_key(|alike| (came_along(alike[0].0.0), alike[0].0.2.missing_general == 0));

        // Lists of problems get a part of what the table does, since each takes several lines.
        let most = (room.saturating_add(1) / 2).max(1);
        for alike in problems.iter().take(most) {
            let (report, _, diagnosis) = alike[0];
            let is_same = alike.iter().all(|case| case.2.reason == diagnosis.reason);
            let reason = if is_same {
                &diagnosis.reason
            } else {
                "some of the kernels are not compiled yet"
            };
            let tag = if diagnosis.cause.is_some() && (self.is_allowed)(report) {
                "allowed"
            } else {
                diagnosis.verdict.name()
            };
            let head = format!("{}: {reason}.", self.subjects(alike, room));
            page.entry(tag, &[head, diagnosis.remedy.clone().unwrap_or_default()])?;
        }
        let shown = most
            .saturating_sub(problems.len())
            .max(usize::from(room > 1));
        for alike in gaps.iter().take(shown) {
            let cases: Vec<_> = alike.iter().map(|(case, _)| *case).collect();
            page.entry(
                "note",
                &[format!("{} {}.", self.subjects(&cases, room), alike[0].1)],
            )?;
        }
        let rest = [
            (problems.len().saturating_sub(most), "more problem"),
            (gaps.len().saturating_sub(shown), "more note"),
        ];
        let rest: Vec<_> = rest
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| text::count(*count, noun))
            .collect();
        page.gap();
        if !rest.is_empty() {
            page.line(&format!("--all has {}.", rest.join(" and ")))?;
        }
        page.line("A heuristic: it runs where half the kernels load that it builds for most GPUs.")
    }

    /// "torch, vllm and 9 more on H100".
    fn subjects(&self, cases: &[&Case], room: usize) -> String {
        let packages = group::group_by(cases, |case| &case.0.label);
        let packages: Vec<_> = packages
            .iter()
            .map(|cases| cases[0].0.file.owner())
            .collect();
        let gpus: Vec<_> = group::group_by(cases, |case| &case.1.name)
            .iter()
            .map(|cases| &cases[0].1.name)
            .collect();
        let most = if room == usize::MAX { room } else { 3 };
        match self.machine.gpus.len() {
            1 => text::some_of(&packages, most),
            _ => format!(
                "{} on {}",
                text::some_of(&packages, most),
                text::some_of(&gpus, most.max(6))
            ),
        }
    }

    /// Packages that fare alike share a row where there are too many.
    fn table(&self, width: usize, room: usize) -> Listing<'_> {
        let verdicts = |report: &PackageReport| {
            report
                .diagnoses
                .iter()
                .map(|each| cell(each.as_ref()))
                .collect::<Vec<_>>()
        };
        let key = |report: &PackageReport| {
            verdicts(report)
                .iter()
                .map(|cell| cell.text().into_owned())
                .collect::<Vec<_>>()
        };
        let alone = if self.reports.len() <= room {
            self.reports.len()
        } else {
            room / 2
        };
        let (first, rest) = self.reports.split_at(alone);
        let mut rows: Vec<_> = first.iter().map(|report| vec![report]).collect();
        rows.extend(group::group_by(rest, |report| key(report)));
        let hidden: usize = rows
            .drain(room.min(rows.len())..)
            .map(|row| row.len())
            .sum();

        let label = |row: &[&&PackageReport]| match row {
            [only] => only.label.clone(),
            _ => text::some_of(
                &row.iter()
                    .map(|report| report.file.owner())
                    .collect::<Vec<_>>(),
                1,
            ),
        };
        let driver = |diagnoses: &mut dyn Iterator<Item = &Option<Diagnosis>>| -> Value {
            diagnoses
                .flatten()
                .map(|diagnosis| diagnosis.needs_driver)
                .max()
                .and_then(|driver| driver.branch())
                .into()
        };
        let gpus = &self.machine.gpus;
        let verdict_column = |heading: &str| Column {
            heading: heading.to_owned(),
            ..Column::new("verdict", Unit::Choice(&[]))
        };
        let widest = |gpu: &Gpu| text::width(&gpu.name).max("none: processor".len()) + 2;
        let is_wide =
            gpus.iter().map(widest).sum::<usize>() + 35 > width && rows.len() < gpus.len();
        let (mut columns, mut cells): (Vec<_>, Vec<Vec<Value>>) = if is_wide {
            let columns = [Column::new("gpu", Unit::Text)]
                .into_iter()
                .chain(rows.iter().map(|row| verdict_column(&label(row))));
            let of_gpu = |(index, gpu): (usize, &Gpu)| {
                let cells = rows
                    .iter()
                    .map(|row| cell(row[0].diagnoses[index].as_ref()));
                let needs =
                    driver(&mut rows.iter().flatten().map(|report| &report.diagnoses[index]));
                [gpu.name.clone().into()]
                    .into_iter()
                    .chain(cells)
                    .chain([needs])
                    .collect()
            };
            (
                columns.collect(),
                gpus.iter().enumerate().map(of_gpu).collect(),
            )
        } else {
            let columns = [Column::new("package", Unit::Text)]
                .into_iter()
                .chain(gpus.iter().map(|gpu| verdict_column(&gpu.name)));
            let of_row = |row: &Vec<&&PackageReport>| {
                let needs = driver(&mut row.iter().flat_map(|report| &report.diagnoses));
                [label(row).into()]
                    .into_iter()
                    .chain(verdicts(row[0]))
                    .chain([needs])
                    .collect()
            };
            (columns.collect(), rows.iter().map(of_row).collect())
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
}
