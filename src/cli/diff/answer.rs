//! A diff for people: on a terminal, or as Markdown for a pull request.

use std::cmp::Reverse;
use std::io;

use foldhash::HashMap;

use crate::analysis::diff::{COMPARED, Change, Diff, Impact, ProcessorChange};
use crate::analysis::findings::Severity;
use crate::arch::{Target, in_natural_order};
use crate::cli::invocation::Invocation;
use crate::cli::page::Page;
use crate::format::model::Kind;
use crate::name::{Name, short};
use crate::query::field::Unit;
use crate::query::{Field, Value, group};
use crate::report::{Column, Listing};
use crate::text;

/// The rows of regressions in the short answer. Each kind of regression gets at least one.
const MOST_REGRESSIONS: usize = 8;

type Tripped = [(&'static str, String)];

/// Names both builds, by their versions where those differ and else by their paths.
fn write_headline(page: &mut Page, diff: &Diff, paths: &[String; 2]) -> io::Result<()> {
    let [old, new] = [0, 1].map(|side| match &diff.versions[side] {
        Some(version) if diff.versions[0] != diff.versions[1] => version.clone(),
        Some(version) => format!("{version} ({})", text::base_name(&paths[side])),
        None => paths[side].clone(),
    });
    page.heading(&format!("{old} → {new}"))?;
    if let Some(headline) = diff.headline() {
        page.line(&headline)?;
    }
    page.gap();
    Ok(())
}

pub(super) fn write_short(
    page: &mut Page,
    diff: &Diff,
    paths: &[String; 2],
    tripped: &Tripped,
) -> io::Result<()> {
    if !diff.is_empty() || diff.versions[0] != diff.versions[1] {
        write_headline(page, diff, paths)?;
    }
    if diff.is_empty() {
        page.line(&match (
            diff.uncompared.describe(),
            text::count(diff.unchanged, "kernel"),
        ) {
            (None, same) => format!("No change in {same}."),
            (Some(unknown), _) if diff.unchanged == 0 => format!("Unknown: {unknown}."),
            (Some(unknown), same) => format!("{same} unchanged, but {unknown}."),
        })?;
        if let Some(sizes @ [old, new]) = diff.disk_bytes
            && old != new
        {
            page.entry("size", &[format!("on disk {}", growth(sizes))])?;
        }
        return write_gates(page, tripped);
    }
    write_processors_and_files(page, diff)?;
    let regressions: Vec<_> = diff
        .changes
        .iter()
        .filter(|change| change.impact().is_regression())
        .collect();
    if !regressions.is_empty() {
        write_regressions(page, &regressions, diff.has_several_files)?;
    }
    page.gap();
    for impact in [Impact::Removed, Impact::Added, Impact::Renamed] {
        let changes = diff.having(impact);
        if !changes.is_empty() {
            page.entry(impact.name(), &[some_kernels(&changes)])?;
        }
    }
    if let Some(numbers) = changed_numbers(diff) {
        page.entry("changed", &[numbers])?;
    }
    let same = [
        (
            diff.having(Impact::Code).len(),
            "with other code but equal numbers",
        ),
        (diff.unchanged, "unchanged"),
    ];
    let same = same
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", text::count(*count, "kernel")));
    match same.collect::<Vec<_>>() {
        same if same.is_empty() => {}
        same => page.entry("others", &[same.join(", ")])?,
    }
    if let Some(unknown) = diff.uncompared.describe() {
        page.entry("unknown", &[unknown])?;
    }
    let sizes = [
        ("machine code", Some(diff.code_bytes)),
        ("on disk", diff.disk_bytes),
    ];
    let sizes: Vec<_> = sizes
        .into_iter()
        .filter_map(|(what, sizes)| Some(format!("{what} {}", growth(sizes?))))
        .collect();
    page.entry("size", &[sizes.join(", ")])?;
    write_gates(page, tripped)
}

/// A row for each change.
pub(super) fn write_each(
    page: &mut Page,
    invocation: &Invocation,
    diff: &Diff,
    paths: &[String; 2],
    tripped: &Tripped,
) -> io::Result<()> {
    if diff.is_empty() {
        return write_short(page, diff, paths, tripped);
    }
    write_headline(page, diff, paths)?;
    write_processors_and_files(page, diff)?;
    let names = group::group_by(&diff.changes, |change| &change.kernel.name);
    let names: Vec<_> = names
        .iter()
        .map(|changes| &changes[0].kernel.name)
        .collect();
    let labels: HashMap<&Name, _> = names.iter().copied().zip(short::labels(&names)).collect();
    let has_several_files = diff.has_several_files;
    let fields = &invocation.flags.columns;
    let rows = diff.changes.iter().map(|change| {
        let kernel = &change.kernel;
        let head = [
            change.impact().name().into(),
            kernel.target.as_ref().map(Target::as_str).into(),
            kernel.kind.name().into(),
        ];
        let file = has_several_files.then(|| base_name(change).into());
        let facts = fields
            .iter()
            .map(|&field| kernel.get(field, &invocation.context));
        head.into_iter()
            .chain(file)
            .chain(facts)
            .chain([labels.get(&kernel.name).into(), change.summary().into()])
            .collect()
    });
    let word = Unit::WORD;
    let mut columns = Column::several(&[("change", word), ("target", word), ("kind", word)]);
    if has_several_files {
        columns.push(Column::new("file", Unit::Text));
    }
    columns.extend(fields.iter().map(|&field| Column::from(field)));
    columns.extend(Column::several(&[
        ("kernel", Unit::Text),
        ("what", Unit::Text),
    ]));
    page.gap();
    page.table(&Listing::of_values("changes", columns, rows.collect()))?;
    if let Some(unknown) = diff.uncompared.describe() {
        page.entry("unknown", &[unknown])?;
    }
    write_gates(page, tripped)
}

fn base_name(change: &Change) -> &str {
    text::base_name(&change.kernel.file)
}

fn write_gates(page: &mut Page, tripped: &Tripped) -> io::Result<()> {
    page.gap();
    tripped.iter().try_for_each(|(gate, why)| {
        page.entry(Severity::Error, &[format!("--fail-on {gate}: {why}")])
    })
}

fn write_processors_and_files(page: &mut Page, diff: &Diff) -> io::Result<()> {
    let lists = [
        ("lost", &diff.processors_removed, &diff.files_removed),
        ("gained", &diff.processors_added, &diff.files_added),
    ];
    for (tag, processors, files) in lists {
        let mut paragraphs: Vec<_> = group::group_by(processors, |change| &change.only_in)
            .iter()
            .map(|changes| some_processors(changes))
            .collect();
        if !files.is_empty() {
            paragraphs.push({
                format!(
                    "{}: {}",
                    text::count(files.len(), "file"),
                    text::some_of(files, 3)
                )
            });
        }
        if !paragraphs.is_empty() {
            page.entry(tag, &paragraphs)?;
        }
    }
    let needs = diff.new_needs();
    if !needs.is_empty() {
        page.entry("needs", &needs)?;
    }
    Ok(())
}

fn some_processors(changes: &[&ProcessorChange]) -> String {
    let processors = text::some_of(
        &changes
            .iter()
            .map(|change| change.label())
            .collect::<Vec<_>>(),
        40,
    );
    match &changes[0].only_in[..] {
        [] => processors,
        files => format!("{processors} in {}", text::some_of(files, 3)),
    }
}

/// A row for each kind of regression and template, with its worst case.
fn write_regressions(
    page: &mut Page,
    regressions: &[&Change],
    names_files: bool,
) -> io::Result<()> {
    let groups = group::group_by(regressions.iter().copied(), |change| {
        (change.impact(), change.kernel.name.template())
    });
    let kinds: Vec<_> = groups
        .chunk_by(|a, b| a[0].impact() == b[0].impact())
        .collect();
    let mut shown: Vec<_> = kinds
        .iter()
        .flat_map(|kind| kind.iter().enumerate())
        .collect();
    shown.sort_by_key(|&(place, _)| place);
    shown.truncate(MOST_REGRESSIONS);
    shown.sort_by_key(|(_, changes)| changes[0].impact());

    let templates = template_labels(regressions);
    let rows = shown.iter().map(|(_, changes)| {
        let worst = changes[0];
        let target = worst.kernel.target.as_ref().map(Target::as_str);
        let head = [
            templates.get(worst.kernel.name.template()).copied().into(),
            changes.len().into(),
            target.into(),
        ];
        head.into_iter()
            .chain(names_files.then(|| base_name(worst).into()))
            .chain([worst.summary().into()])
            .collect()
    });
    let mut columns = vec![
        ("template", Unit::Text),
        ("kernels", Unit::Count),
        ("worst_on", Unit::WORD),
    ];
    if names_files {
        columns.push(("in", Unit::Text));
    }
    columns.push(("change", Unit::Text));
    page.heading(&format!(
        "Regressions in {}, counted once per processor",
        text::count(regressions.len(), "kernel")
    ))?;
    page.table(&Listing::of_values(
        "regressions",
        Column::several(&columns),
        rows.collect::<Vec<Vec<Value>>>(),
    ))?;
    match regressions.len()
        - shown
            .iter()
            .map(|(_, changes)| changes.len())
            .sum::<usize>()
    {
        0 => Ok(()),
        more => page.line(&format!(
            "and {} more; --all lists each",
            text::grouped(more as u64)
        )),
    }
}

fn template_labels<'a>(changes: &[&'a Change]) -> HashMap<&'a str, &'a str> {
    let groups = group::group_by(changes.iter().copied(), |change| {
        change.kernel.name.template()
    });
    let templates: Vec<_> = groups
        .iter()
        .map(|changes| changes[0].kernel.name.template())
        .collect();
    templates
        .iter()
        .copied()
        .zip(short::templates(&templates))
        .collect()
}

/// "6 kernels on sm_70, sm_75 and 4 more: EmptyKernel".
fn some_kernels(changes: &[&Change]) -> String {
    let mut templates: Vec<_> = template_labels(changes)
        .into_values()
        .map(|label| text::shorten(label, 60))
        .collect();
    templates.sort();
    let on = match &in_natural_order(
        changes
            .iter()
            .filter_map(|change| change.kernel.processor_name()),
    )[..]
    {
        [] => String::new(),
        few @ ([_] | [_, _]) => format!(" on {}", few.join(" and ")),
        many => format!(" on {} processors", many.len()),
    };
    let form = if changes.iter().all(|change| change.kernel.kind == Kind::Ptx) {
        "PTX kernel"
    } else {
        "kernel"
    };
    format!(
        "{}{on}: {}",
        text::count(changes.len(), form),
        text::some_of(&templates, 4)
    )
}

/// "registers in 1,930 (1,204 up), shared in 3 (0 up)", for the facts that changed most often.
fn changed_numbers(diff: &Diff) -> Option<String> {
    let mut counts = HashMap::<&str, (u64, u64)>::default();
    for (field, old, new) in diff.changes.iter().flat_map(Change::differences) {
        let (all, up) = counts.entry(field.name).or_default();
        *all += 1;
        *up += u64::from(new.number() > old.number());
    }
    let numbers = COMPARED.iter().filter(|field| {
        !matches!(
            field,
            Field::CodeHash | Field::TextHash | Field::CodeBytes | Field::Params
        )
    });
    let mut told: Vec<_> = numbers
        .filter_map(|field| Some((field.name, *counts.get(field.name)?)))
        .collect();
    told.sort_by_key(|&(_, (all, _))| Reverse(all));
    let told = told.iter().map(|&(name, (all, up))| {
        format!(
            "{name} in {} ({} up)",
            text::grouped(all),
            text::grouped(up)
        )
    });
    Some(told.collect::<Vec<_>>().join(", ")).filter(|told| !told.is_empty())
}

fn growth([old, new]: [u64; 2]) -> String {
    let percent = if old > 0 {
        format!(" ({:+.1}%)", (new as f64 / old as f64 - 1.0) * 100.0)
    } else {
        String::new()
    };
    format!("{} → {}{percent}", text::bytes(old), text::bytes(new))
}
