//! The diagnoses for programs.

use std::io::{self, Write};

use serde::Serialize;

use super::summary::Case;
use super::{Diagnosis, PackageReport};
use crate::analysis::allow::Places;
use crate::machine::Machine;
use crate::query::Value;
use crate::query::field::Unit;
use crate::report::{Column, Format, Listing, json};

pub(crate) fn listing<'a>(
    reports: &'a [PackageReport],
    allowed: &Places,
    format: Format,
) -> Listing<'a> {
    let columns = Column::several(&[
        ("package", Unit::Text),
        ("version", Unit::Text),
        ("gpu", Unit::Text),
        ("verdict", Unit::Text),
        ("cause", Unit::Text),
        ("reason", Unit::Text),
        ("needs_driver", Unit::Count),
        ("remedy", Unit::Text),
        ("allowed", Unit::Flag),
        ("loaded_kernels", Unit::Count),
        ("missing_kernels", Unit::Count),
        ("needs_rocm", Unit::Text),
        ("problems", Unit::Count),
    ]);
    let mut rows = Vec::new();
    for Case { report, diagnosis } in super::summary::cases(reports) {
        rows.push(vec![
            report.file.owner().into(),
            report.file.version().into(),
            (&diagnosis.gpu.name).into(),
            diagnosis.verdict().into(),
            diagnosis.cause().map(|cause| cause.name()).into(),
            diagnosis.full_reason().into(),
            diagnosis.needs_driver.branch().into(),
            diagnosis.remedy().into(),
            (diagnosis.is_excused || allowed.contain_owner_of(&report.file)).into(),
            diagnosis.loaded.kernels.into(),
            missing_kernels(diagnosis, format),
            diagnosis
                .needs_rocm
                .map(|version| version.to_string())
                .into(),
            problems(diagnosis),
        ]);
    }
    Listing::of_values("packages", columns, rows)
}

fn problems(diagnosis: &Diagnosis) -> Value<'static> {
    let mut objects = Vec::new();
    for problem in diagnosis
        .problems
        .iter()
        .filter(|problem| problem.cause().is_some())
    {
        objects.push(vec![
            (
                "cause",
                problem.cause().map(|cause| cause.name().to_owned()),
            ),
            ("file", problem.file().map(str::to_owned)),
            ("reason", Some(problem.reason(&diagnosis.gpu))),
            ("remedy", problem.remedy(diagnosis)),
        ]);
    }
    Value::Objects(objects)
}

fn missing_kernels(diagnosis: &Diagnosis, format: Format) -> Value<'_> {
    let missing = &diagnosis.loaded.missing;
    // Where it cannot run at all, a list of every kernel would say nothing.
    if diagnosis.loaded.kernels == 0 && diagnosis.cause().is_some() {
        Value::Null
    } else if format == Format::Csv {
        missing.len().into()
    } else {
        Value::List(missing.iter().map(|name| name.stored().into()).collect())
    }
}

pub(crate) fn write_json(
    packages: &Listing,
    machine: &Machine,
    unchecked: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct GpuItem<'a> {
        name: &'a str,
        target: &'a str,
        host: Option<&'a str>,
    }
    #[derive(Serialize)]
    struct DoctorJson<'a, P> {
        gpus: Vec<GpuItem<'a>>,
        driver: Option<&'a str>,
        packages: P,
        unchecked: &'a [String],
    }
    let gpus = machine.gpus.iter().map(|gpu| GpuItem {
        name: &gpu.name,
        target: gpu.target.as_str(),
        host: machine.device(gpu).host.map(|cpu| cpu.name()),
    });
    let driver = machine
        .driver
        .as_ref()
        .map(|installed| installed.version.as_str());
    json::write_answer(
        out,
        &DoctorJson {
            gpus: gpus.collect(),
            driver,
            packages,
            unchecked,
        },
    )
}
