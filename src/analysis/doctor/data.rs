//! The diagnoses for programs.

use std::io::{self, Write};

use serde::Serialize;

use super::{Diagnosis, PackageReport};
use crate::arch::gpu::Gpu;
use crate::machine::Machine;
use crate::query::Value;
use crate::query::field::Unit;
use crate::report::{Column, Format, Listing, json};

pub(crate) fn each<'a>(
    reports: &'a [PackageReport],
    machine: &'a Machine,
) -> impl Iterator<Item = (&'a PackageReport, &'a Gpu, &'a Diagnosis)> {
    reports.iter().flat_map(|report| {
        let diagnoses = machine.gpus.iter().zip(&report.diagnoses);
        diagnoses.filter_map(move |(gpu, diagnosis)| Some((report, gpu, diagnosis.as_ref()?)))
    })
}

pub(crate) fn listing<'a>(
    reports: &'a [PackageReport],
    machine: &'a Machine,
    is_allowed: impl Fn(&PackageReport) -> bool,
    format: Format,
) -> Listing<'a> {
    let texts =
        ["package", "version", "gpu", "verdict", "cause", "reason"].map(|key| (key, Unit::Text));
    let rest = [
        ("needs_driver", Unit::Count),
        ("remedy", Unit::Text),
        ("allowed", Unit::Flag),
        ("loaded_kernels", Unit::Count),
        ("missing_kernels", Unit::Count),
    ];
    let rows = each(reports, machine).map(|(report, gpu, diagnosis)| {
        let reason = [Some(diagnosis.reason.clone()), diagnosis.lack()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        let missing: Value = match format {
            Format::Csv => diagnosis.missing.len().into(),
            _ => diagnosis
                .missing
                .iter()
                .map(|name| name.stored())
                .collect::<Vec<_>>()
                .into(),
        };
        // Where it cannot run at all, a list of every kernel would say nothing.
        let missing = if diagnosis.loaded == 0 && diagnosis.cause.is_some() {
            Value::Null
        } else {
            missing
        };
        vec![
            report.file.owner().into(),
            report.file.version().into(),
            (&gpu.name).into(),
            diagnosis.verdict.name().into(),
            diagnosis.cause.map(|cause| cause.name()).into(),
            reason.join("; ").into(),
            diagnosis.needs_driver.branch().into(),
            diagnosis.remedy.as_ref().into(),
            is_allowed(report).into(),
            diagnosis.loaded.into(),
            missing,
        ]
    });
    Listing::of_values(
        "packages",
        Column::several(&[&texts[..], &rest].concat()),
        rows.collect(),
    )
}

pub(crate) fn write_json(
    packages: &Listing,
    machine: &Machine,
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct GpuItem<'a> {
        name: &'a str,
        target: &'a str,
        host: Option<&'a str>,
    }
    #[derive(Serialize)]
    struct Answer<'a, P> {
        gpus: Vec<GpuItem<'a>>,
        driver: Option<&'a str>,
        packages: P,
    }
    let gpus = machine.gpus.iter().map(|gpu| GpuItem {
        name: &gpu.name,
        target: gpu.target.as_str(),
        host: machine.host.or(gpu.host()).map(|cpu| cpu.name()),
    });
    let driver = machine
        .driver
        .as_ref()
        .map(|installed| installed.version.as_str());
    json::write_answer(
        out,
        &Answer {
            gpus: gpus.collect(),
            driver,
            packages,
        },
    )
}
