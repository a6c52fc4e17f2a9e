//! The Size, Findings and Diff views, each from its analysis.

use ratatui::text::Line;

use super::sheet::{Jump, Sheet, SheetRow, Width, plain};
use super::{Overview, Question};

use crate::analysis::diff::{Diff, ProcessorChange};
use crate::analysis::size::{self, Advice, By, SizeRow};
use crate::analysis::{self, findings};
use crate::query::filter::TargetPattern;

use crate::name::{Name, short};
use crate::query::{Field, group};
use crate::text;
use crate::tui::cell;
use crate::tui::theme::Theme;

/// The long tail of the Size view is summed up after this many rows.
const MOST_SIZE_ROWS: usize = 5000;

/// What GPUs would lose is worked out for this many of the largest processors.
const MOST_LOSSES: usize = 8;

fn headed<const N: usize>(columns: [(&'static str, Width); N]) -> Vec<(Line<'static>, Width)> {
    columns
        .into_iter()
        .map(|(heading, width)| (heading.into(), width))
        .collect()
}

pub(super) fn size(question: &Question, overview: &Overview, theme: &Theme) -> Sheet {
    let inventory = &overview.inventory;
    let by = question.size_by;
    let mut sizes = analysis::size(
        inventory,
        &question.filter,
        question.launch,
        question.size_by,
    );
    sizes.fold(MOST_SIZE_ROWS);
    let largest = sizes
        .rows
        .iter()
        .filter(|row| row.is_group)
        .map(|row| row.stored)
        .max()
        .unwrap_or(0)
        .max(1);
    // Under a filter, shares are of what it selects.
    let whole = if question.filter.is_empty() {
        sizes.total.stored
    } else {
        sizes
            .rows
            .iter()
            .filter(|row| row.is_group)
            .map(|row| row.stored)
            .sum()
    };
    let deeper = match by {
        By::File | By::Section | By::Kind => Some(By::Processor),
        By::Processor => Some(By::Template),
        By::Template => Some(By::Kernel),
        By::Kernel => None,
    };
    // Inside one template, its name would only push the arguments out of view.
    let is_one_template = by == By::Kernel && question.filter.mentions(Field::Template);
    let rows = sizes.rows.iter().zip(sizes.labels()).map(|(row, label)| {
        let label = label.find('<').filter(|_| is_one_template).map_or(label.clone(), |at| label[at..].to_owned());
        let estimate =
            |estimated: bool, bytes: u64| format!("{}{}", if estimated { "~" } else { "" }, text::bytes(bytes));
        let has_share = row.is_group || question.filter.is_empty();
        let percent =
            if has_share { format!("{:.1}%", row.stored as f64 * 100.0 / whole.max(1) as f64) } else { String::new() };
        let cells = [label, estimate(row.estimated, row.stored), percent, text::bytes(row.unpacked)];
        let saving = sizes.savings.iter().find(|saving| by == By::Processor && saving.key == row.key);
        let unmeasured = match by {
            By::Processor if row.is_group && row.estimated => {
                format!(
                    "{0} shares a compressed stream, so dropping it may save much less: size --drop {0} measures it",
                    row.key
                )
            }
            _ => row.key.clone(),
        };
        let about = saving.map_or(unmeasured, |saving| {
            format!("Dropping {} would save {} on disk", row.key, estimate(saving.estimated, saving.stored))
        });
        SheetRow {
            cells: cells
                .into_iter()
                .map(|cell| plain(cell).style(if row.is_group { Default::default() } else { theme.dim }))
                .collect(),
            share: row.is_group.then(|| row.stored as f64 / largest as f64),
            about: vec![String::new(), about],
            full_name: Some((0, row.key.clone())),
            jump: row
                .term
                .clone()
                .map(|terms| deeper.map_or(Jump::Kernels { terms: terms.clone() }, |by| Jump::Size { terms, by })),
            ..SheetRow::default()
        }
    });
    let groupings = By::ALL.map(|other| {
        if other == by {
            format!("[{}]", other.name())
        } else {
            other.name().to_owned()
        }
    });
    let mut total = format!(
        "{} on disk, {} unpacked",
        text::bytes(sizes.total.stored),
        text::bytes(sizes.total.unpacked)
    );
    if let copies @ 1.. =
        sizes.copies.same_kernel + sizes.copies.same_code + sizes.copies.same_object
    {
        total += &format!(
            "; {} of the {}machine code are copies",
            text::bytes(copies),
            if question.filter.is_empty() {
                ""
            } else {
                "selected "
            }
        );
    }
    if !question.filter.is_empty() {
        total = format!("{} selected of {total}", text::bytes(whole));
    }
    let columns = headed([
        (by.name(), Width::Name),
        ("on disk", Width::Number),
        ("share", Width::Number),
        ("unpacked", Width::Number),
        ("", Width::Bar),
    ]);
    let mut rows: Vec<_> = rows.collect();
    if by == By::Processor && question.filter.is_empty() && overview.is_complete {
        let (advice, losses) = overview.size_advice.get_or_init(|| {
            let losses = |row: &SizeRow| {
                let lost = size::losses(
                    inventory,
                    &[TargetPattern::parse(&row.key).ok()?],
                    question.launch,
                );
                Some((
                    row.key.clone(),
                    lost.into_iter()
                        .take(2)
                        .map(|loss| loss.text)
                        .collect::<Vec<_>>()
                        .join(". "),
                ))
            };
            let largest = sizes
                .rows
                .iter()
                .filter(|row| row.is_group)
                .take(MOST_LOSSES);
            (
                size::advice(inventory, &sizes, question.launch),
                largest.filter_map(losses).collect(),
            )
        });
        for row in &mut rows {
            let lost = losses
                .iter()
                .find(|(key, _)| row.full_name.as_ref().is_some_and(|(_, own)| own == key));
            row.about.extend(lost.map(|(_, lost)| lost.clone()));
        }
        rows.extend(advice_rows(advice, sizes.total.stored));
    }
    Sheet {
        about_lines: 4,
        ..Sheet::new(
            format!("Size by {}", groupings.join(" ")),
            vec![total],
            columns,
            rows,
        )
    }
}

fn advice_rows(advice: &[Advice], whole: u64) -> impl Iterator<Item = SheetRow> {
    let cells = ["what would make it smaller", "saves", "share"]
        .map(plain)
        .into();
    let heading = (!advice.is_empty()).then(|| SheetRow {
        cells,
        is_heading: true,
        ..SheetRow::default()
    });
    heading.into_iter().chain(advice.iter().map(
        move |Advice {
                  stored,
                  estimated,
                  text,
                  ..
              }| {
            let saves = format!(
                "{}{}",
                if *estimated { "~" } else { "" },
                text::bytes(*stored)
            );
            let share = format!("{:.1}%", *stored as f64 * 100.0 / whole.max(1) as f64);
            SheetRow {
                cells: vec![plain(text::clip(text, 44)), plain(saves), plain(share)],
                about: vec![String::new(), text.clone()],
                full_name: Some((0, text.clone())),
                ..SheetRow::default()
            }
        },
    ))
}

pub(super) fn findings(question: &Question, overview: &Overview, theme: &Theme) -> Sheet {
    let findings = findings::check(&overview.inventory, &question.filter, question.launch);
    let unreadable = overview
        .inventory
        .unreadable
        .iter()
        .map(|unreadable| SheetRow {
            cells: vec![
                Line::styled("✗ unreadable", theme.error),
                Line::default(),
                plain(&unreadable.path),
                plain(&unreadable.reason),
            ],
            about: vec![
                String::new(),
                format!("{}: {}", unreadable.path, unreadable.reason),
            ],
            ..SheetRow::default()
        });
    let found = findings.iter().map(|finding| {
        let row = &finding.row;
        let mark = cell::severity(finding.severity, theme);
        let place = format!(
            "{}, object {}",
            row.object.file().base_name(),
            row.object.id
        );
        let target = row.object.target_name();
        let subject = row
            .name()
            .map_or(place.clone(), |name| overview.kernels.label(name));
        SheetRow {
            cells: vec![
                Line::styled(
                    format!("{} {}", mark.content, finding.code.name()),
                    mark.style,
                ),
                plain(target),
                plain(subject),
                plain(&finding.message),
            ],
            about: vec![
                String::new(),
                format!(
                    "{} in {place}: {}",
                    finding.severity.name(),
                    finding.message
                ),
            ],
            full_name: row.name().map(|name| (2, name.demangled().to_owned())),
            jump: Some(Jump::Row(row.clone())),
            ..SheetRow::default()
        }
    });
    let rows: Vec<_> = unreadable.chain(found).collect();
    let counts = group::group_by(&findings, |finding| finding.code)
        .into_iter()
        .map(|same| {
            format!(
                " · {} {}",
                text::grouped(same.len() as u64),
                same[0].code.name()
            )
        });
    let summary = rows.is_empty().then(|| {
        format!(
            "No findings{}.",
            if question.filter.is_empty() {
                ""
            } else {
                " in what the filter selects"
            }
        )
    });
    let columns = headed([
        ("finding", Width::Word),
        ("target", Width::Word),
        ("kernel or object", Width::Name),
        ("message", Width::Text),
    ]);
    Sheet {
        about_lines: 4,
        ..Sheet::new(
            format!("Findings{}", counts.collect::<String>()),
            summary.into_iter().collect(),
            columns,
            rows,
        )
    }
}

/// A row for each change, in their order.
pub(super) fn changes(diff: &Diff, theme: &Theme) -> Sheet {
    let names: Vec<&Name> = group::group_by(&diff.changes, |change| &change.kernel.name)
        .iter()
        .map(|same| &same[0].kernel.name)
        .collect();
    let labels: foldhash::HashMap<_, _> =
        names.iter().copied().zip(short::labels(&names)).collect();
    let rows = diff.changes.iter().map(|change| {
        let impact = change.impact();
        let kernel = &change.kernel;
        let mark = if impact.is_regression() {
            Line::styled(format!("! {}", impact.name()), theme.warning)
        } else {
            plain(format!("  {}", impact.name()))
        };
        let target = format!(
            "{} {}",
            kernel.target.as_ref().map_or("", |target| target.as_str()),
            if matches!(&*kernel.kind, "amdgpu" | "cubin") {
                ""
            } else {
                &kernel.kind
            }
        );
        SheetRow {
            cells: vec![
                mark,
                plain(target.trim()),
                plain(&labels[&kernel.name]),
                plain(change.summary()),
            ],
            full_name: Some((2, kernel.name.demangled().to_owned())),
            ..SheetRow::default()
        }
    });
    let processors = |changes: &[ProcessorChange]| {
        changes
            .iter()
            .map(|change| change.processor.clone())
            .collect::<Vec<_>>()
    };
    let lists = [
        ("Lost", processors(&diff.processors_removed)),
        ("Gained", processors(&diff.processors_added)),
        ("Files removed:", diff.files_removed.clone()),
        ("Files added:", diff.files_added.clone()),
    ];
    let lists = lists
        .iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(what, items)| format!("{what} {}.", text::some_of(items, 12)));
    let counts = group::group_by(&diff.changes, |change| change.impact())
        .into_iter()
        .map(|same| {
            format!(
                "{} {}",
                text::grouped(same.len() as u64),
                same[0].impact().name()
            )
        });
    let unchanged = format!("{} unchanged", text::grouped(diff.unchanged as u64));
    let counts = counts
        .chain([unchanged])
        .chain(diff.uncompared.describe())
        .collect::<Vec<_>>()
        .join(" · ");
    let summary = [
        diff.headline().unwrap_or_default(),
        lists.collect::<Vec<_>>().join(" "),
        counts,
    ]
    .into_iter()
    .filter(|line| !line.is_empty())
    .collect();
    let columns = headed([
        ("  change", Width::Word),
        ("target", Width::Word),
        ("kernel", Width::Name),
        ("what", Width::Text),
    ]);
    let versions = match &diff.versions {
        [Some(old), Some(new)] if old != new => {
            text::printable(&format!(" · {old} → {new}")).into_owned()
        }
        _ => String::new(),
    };
    Sheet::new(
        format!(
            "Diff{versions} · {}",
            text::count(diff.changes.len(), "change")
        ),
        summary,
        columns,
        rows.collect(),
    )
}
