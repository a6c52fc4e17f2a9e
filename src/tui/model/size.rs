//! The Size view.

use super::sheet::{Jump, Sheet, SheetCell, SheetRow, Width};
use super::{Inventory, Overview, Question};
use crate::analysis::size::{self, Advice, By, SizeRow, Sizes};
use crate::query::{CodePattern, Tone};
use crate::text;
use crate::tui::Field;

/// The long tail is summed up after this many rows.
const MOST_ROWS: usize = 5000;
/// What GPUs would lose is worked out for this many of the largest processors.
const MOST_LOSSES: usize = 8;

/// What would save bytes. Measuring takes a while, so it is done once.
pub(super) struct Savings {
    advice: Vec<Advice>,
    /// For each of the first rows, what dropping it would lose.
    losses: Vec<String>,
}

impl Savings {
    fn of(inventory: &Inventory, sizes: &Sizes) -> Self {
        let mut losses = Vec::new();
        for row in sizes
            .rows
            .iter()
            .filter(|row| row.is_group)
            .take(MOST_LOSSES)
        {
            let patterns = Vec::from_iter(CodePattern::parse(&row.key));
            let lost: Vec<String> = size::losses(inventory, &patterns)
                .into_iter()
                .take(2)
                .map(|loss| loss.text)
                .collect();
            losses.push(lost.join(". "));
        }
        Self {
            advice: size::advice(inventory, sizes),
            losses,
        }
    }
}

pub(super) fn sheet(sizes: &Sizes, question: &Question, overview: &Overview) -> Sheet {
    let mut sizes = sizes.clone();
    sizes.fold(MOST_ROWS);
    let is_filtered = !question.filter.is_empty();
    let groups = sizes
        .rows
        .iter()
        .filter(|row| row.is_group)
        .map(|row| row.stored);
    let largest = groups.clone().max().unwrap_or(0).max(1);
    // Under a filter, shares are of what it selects.
    let whole = if is_filtered {
        groups.sum()
    } else {
        sizes.total.stored
    };
    let mut rows = Vec::new();
    for (row, mut label) in sizes.rows.iter().zip(sizes.labels()) {
        // Inside one template, its name would only push the arguments out of view.
        if sizes.by == By::Kernel
            && question.filter.mentions(Field::Template)
            && let Some(arguments) = label.find('<')
        {
            label.drain(..arguments);
        }
        let share = if row.is_group || !is_filtered {
            percent(row.stored, whole)
        } else {
            String::new()
        };
        let tone = if row.is_group {
            Tone::Plain
        } else {
            Tone::Faint
        };
        let cells = [
            SheetCell::new(label).exactly(row.key.clone()),
            SheetCell::new(amount(row.stored, row.estimated)).exactly(row.stored),
            SheetCell::new(share),
            SheetCell::new(text::bytes(row.unpacked)).exactly(row.unpacked),
        ];
        rows.push(SheetRow {
            cells: cells.map(|cell| cell.toned(tone)).into(),
            share: row.is_group.then_some(row.stored as f64 / largest as f64),
            about: vec![String::new(), about(row, &sizes)],
            jump: row.term.clone().map(|terms| jump(terms, sizes.by)),
            ..SheetRow::default()
        });
    }
    if sizes.by == By::Processor && !is_filtered && overview.is_complete {
        let savings = overview
            .savings
            .get_or_init(|| Savings::of(&overview.inventory, &sizes));
        for (row, lost) in rows.iter_mut().zip(&savings.losses) {
            row.about.push(lost.clone());
        }
        rows.extend(advice_rows(&savings.advice, whole));
    }
    let columns = [
        (sizes.by.name(), Width::Name),
        ("on disk", Width::Number),
        ("share", Width::Number),
        ("unpacked", Width::Number),
        ("", Width::Bar),
    ];
    let mut summary = vec![summary(&sizes, is_filtered.then_some(whole))];
    summary.extend(prune_command(question, &overview.inventory));
    Sheet {
        about_lines: 4,
        ..Sheet::new(&title(sizes.by), summary, &columns, rows)
    }
}

/// For the GPUs and processors in the filter.
fn prune_command(question: &Question, inventory: &Inventory) -> Option<String> {
    let filter = &question.filter;
    let processors = filter
        .targets()
        .map(|pattern| pattern.text.as_str())
        .filter(|name| crate::arch::gpu::Gpu::parse(name).is_ok());
    let gpus: Vec<&str> = filter
        .wanted_gpus()
        .map(|gpu| gpu.name.as_str())
        .chain(processors)
        .collect();
    if gpus.is_empty() {
        return None;
    }
    let file = inventory.files_with_code().next()?;
    let input = file.label[..file.relative_at].trim_end_matches('/');
    let command = shell_words::join([
        "gpubrowse",
        "prune",
        input,
        "--gpu",
        &gpus.join(","),
        "-o",
        "pruned",
    ]);
    Some(text::printable(&format!("To keep just that: {command}")).into_owned())
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn amount(bytes: u64, is_estimated: bool) -> String {
    format!(
        "{}{}",
        if is_estimated { "~" } else { "" },
        text::bytes(bytes)
    )
}

fn jump(terms: String, from: By) -> Jump {
    match from {
        By::File | By::Section | By::Kind => Jump::Size {
            terms,
            by: By::Processor,
        },
        By::Processor => Jump::Size {
            terms,
            by: By::Template,
        },
        By::Template => Jump::Size {
            terms,
            by: By::Kernel,
        },
        By::Kernel => Jump::Kernels { terms },
    }
}

fn about(row: &SizeRow, sizes: &Sizes) -> String {
    let key = &row.key;
    if sizes.by != By::Processor {
        return key.clone();
    }
    match sizes.savings.iter().find(|saving| saving.key == *key) {
        Some(saving) => format!(
            "Dropping {key} would save {} on disk",
            amount(saving.stored, saving.estimated)
        ),
        None if row.is_group && row.estimated => {
            format!(
                "{key} shares a compressed stream, so dropping it may save much less: size --drop {key} measures it"
            )
        }
        None => key.clone(),
    }
}

fn title(by: By) -> String {
    let groupings = By::ALL.map(|other| {
        if other == by {
            format!("[{}]", other.name())
        } else {
            other.name().to_owned()
        }
    });
    format!("Size by {}", groupings.join(" "))
}

fn summary(sizes: &Sizes, selected: Option<u64>) -> String {
    let mut summary = format!(
        "{} on disk, {} unpacked",
        text::bytes(sizes.total.stored),
        text::bytes(sizes.total.unpacked)
    );
    let copies = sizes.copies.same_kernel + sizes.copies.same_code + sizes.copies.same_object;
    if copies > 0 {
        let which = if selected.is_some() { "selected " } else { "" };
        summary += &format!(
            "; {} of the {which}machine code are copies",
            text::bytes(copies)
        );
    }
    match selected {
        Some(bytes) => format!("{} selected of {summary}", text::bytes(bytes)),
        None => summary,
    }
}

fn advice_rows(advice: &[Advice], whole: u64) -> Vec<SheetRow> {
    if advice.is_empty() {
        return Vec::new();
    }
    let cells = ["what would make it smaller", "saves", "share"]
        .map(SheetCell::new)
        .into();
    let mut rows = vec![SheetRow {
        cells,
        is_heading: true,
        ..SheetRow::default()
    }];
    for step in advice {
        rows.push(SheetRow {
            cells: vec![
                SheetCell::new(text::clip(&step.text, 44)).exactly(step.text.clone()),
                SheetCell::new(amount(step.stored, step.estimated)).exactly(step.stored),
                SheetCell::new(percent(step.stored, whole)),
            ],
            about: vec![String::new(), step.text.clone()],
            ..SheetRow::default()
        });
    }
    rows
}
