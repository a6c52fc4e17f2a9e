//! The views and the commands give one answer.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use walkdir::WalkDir;

use super::BUNDLE;
use super::browser::{Browser, setup};
use crate::analysis::doctor::{self, PackageReport};
use crate::analysis::runs_on::{self, Outcome};
use crate::arch::gpu::Gpu;
use crate::inventory::{Inventory, Object, Role};
use crate::load::{Input, Loader, Options};
use crate::machine::Machine;
use crate::query::{Filter, Query, Subject};
use crate::tui::model::{Question, targets};

const GPUS: [&str; 10] = [
    "T4", "A100", "H100", "GH200", "B200", "sm_120", "MI250X", "MI300X", "gfx1100", "bmg-g21",
];

/// By their labels, which are the same in each reading of an input.
type Chosen = BTreeSet<String>;

fn load(path: &Path, options: Options) -> Inventory {
    let loader = Loader::new(vec![Input::path(path)], options);
    loader.run();
    loader.snapshot()
}

/// No payload is read, until a choice hangs on it.
fn load_headers(path: &Path) -> Inventory {
    load(
        path,
        Options {
            wanted: Some(Arc::new(|_| false)),
            ..Options::default()
        },
    )
}

/// Code without kernels gets no verdict.
fn with_kernels<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Chosen {
    let objects = objects
        .into_iter()
        .filter(|object| !object.kernels().is_empty());
    objects.map(|object| object.label.clone()).collect()
}

fn by_filter(inventory: &Inventory, filter: &Filter) -> Vec<Object> {
    let rows = Query::of(filter).select(inventory, Subject::Objects);
    rows.into_iter().map(|row| row.object).collect()
}

fn by_runs_on(inventory: &Inventory, gpu: &Gpu) -> Chosen {
    let verdicts = runs_on::runs_on(inventory, Query::everything(), std::slice::from_ref(gpu));
    let mut loaded = Vec::new();
    for judged in runs_on::each_file(&verdicts).flat_map(|file| &file.containers) {
        match &judged.outcome {
            Outcome::Relinked { modules, .. } => loaded.extend(modules),
            outcome => loaded.extend(outcome.object()),
        }
    }
    with_kernels(loaded)
}

fn in_reports(reports: &[PackageReport]) -> Chosen {
    let diagnoses = reports
        .iter()
        .flat_map(|report| report.diagnoses.iter().flatten());
    let supplies = diagnoses.flat_map(|diagnosis| &diagnosis.loaded.supplies);
    with_kernels(supplies.map(|supply| &supply.object))
}

/// `doctor` leaves out a linker's inputs, and embedded code beside loadable code.
fn judged_by_doctor(loaded: &[Object], inventory: &Inventory) -> Chosen {
    with_kernels(loaded.iter().filter(|object| match object.role() {
        Role::Loadable => true,
        Role::Relocatable => inventory.file(object.file()).unwrap().is_linked(),
        Role::Embedded => !inventory.objects().any(|other| {
            other.role() == Role::Loadable
                && other.vendor() == object.vendor()
                && !other.kernels().is_empty()
        }),
    }))
}

#[test]
fn all_choose_the_same_objects_for_a_gpu() {
    let mut compared = 0;
    for entry in WalkDir::new("fixtures").sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.is_dir() {
            continue;
        }
        let inventory = load(&path, Options::default());
        if !inventory.has_objects() {
            continue;
        }
        for name in GPUS {
            let place = format!("{} on {name}", path.display());
            let gpu = Gpu::parse(name).unwrap();
            let filter = Filter::parse(&format!("gpu={name}")).unwrap();
            let loaded = by_filter(&inventory, &filter);
            compared += loaded.len();

            let from_headers = by_filter(&load_headers(&path), &filter);
            assert_eq!(
                with_kernels(&from_headers),
                with_kernels(&loaded),
                "{place}"
            );

            let not_embedded = loaded
                .iter()
                .filter(|object| object.role() != Role::Embedded);
            assert_eq!(
                by_runs_on(&inventory, &gpu),
                with_kernels(not_embedded),
                "{place}"
            );

            let expected = judged_by_doctor(&loaded, &inventory);
            let machine = Machine {
                gpus: vec![gpu],
                ..Machine::default()
            };
            let reports = doctor::doctor(&load_headers(&path).files, &machine, Query::everything());
            assert_eq!(in_reports(&reports), expected, "doctor: {place}");

            let (_, examination) = targets::sheet(
                &Question {
                    filter,
                    ..Question::default()
                },
                &inventory,
                &doctor::Stack::default(),
            );
            assert_eq!(
                in_reports(&examination.reports),
                expected,
                "Targets: {place}"
            );
        }
    }
    assert!(compared > 100, "only {compared} objects were compared");
}

#[test]
fn a_gpu_with_its_own_cpu_has_one_verdict_in_both_views() {
    let mut browser = Browser::open(setup(&["fixtures/cases/nvidia/libtwo.so"]), 120, 24);
    browser
        .write("/gpu=GH200")
        .press("enter")
        .shows("none on GH200");
    let screen = browser.press("2").shows("GH200").shows("none").screen();
    assert!(!screen.contains("native"), "{screen}");
}

#[test]
fn sizes_are_copied_as_csv_in_bytes() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    let csv = browser.press("3").write("Ycsv").press("enter").copied();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let stored = reader
        .headers()
        .unwrap()
        .iter()
        .position(|name| name == "stored")
        .unwrap();
    let sizes = reader
        .records()
        .map(|row| row.unwrap()[stored].parse::<u64>().unwrap());
    assert_eq!(sizes.sum::<u64>(), std::fs::metadata(BUNDLE).unwrap().len());
}

#[test]
fn the_command_line_of_targets_asks_doctor_about_the_same_gpus() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    let line = browser.press("2").write("Ycomm").press("enter").copied();
    let words = shell_words::split(&line).unwrap();
    assert_eq!(words[..4], ["gpubrowse", "doctor", BUNDLE, "--gpu"]);
    let rows = browser.app.answer.sheet.rows.iter();
    let shown: Vec<_> = rows.map(|row| row.cells[0].text.as_str()).collect();
    assert_eq!(words[4], shown.join(","));
}
