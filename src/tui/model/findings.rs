//! The Findings view.

use super::sheet::{Jump, Sheet, SheetCell, SheetRow, Width};
use super::{Overview, Question};
use crate::analysis::findings::Finding;
use crate::query::{Tone, group};
use crate::text;
use crate::tui::{Unreadable, cell};

pub(super) fn sheet(findings: &[Finding], question: &Question, overview: &Overview) -> Sheet {
    let mut rows: Vec<SheetRow> = overview
        .inventory
        .unreadable
        .iter()
        .map(unreadable_row)
        .collect();
    rows.extend(
        crate::analysis::findings::folds::fold(findings, &question.context)
            .iter()
            .map(|fold| fold_row(fold, overview)),
    );
    let mut title = "Findings".to_owned();
    for same in group::group_by(findings, |finding| finding.code) {
        title += &format!(
            " · {} {}",
            text::grouped(same.len() as u64),
            same[0].code.name()
        );
    }
    let mut summary = Vec::new();
    if rows.is_empty() {
        let scope = if question.filter.is_empty() {
            ""
        } else {
            " in what the filter selects"
        };
        summary.push(format!("No findings{scope}."));
    }
    if !question.with_advice && overview.kinds.iter().any(|kind| kind.is_machine_code()) {
        summary.push("The instructions have not been read for advice.".to_owned());
    }
    let columns = [
        ("finding", Width::Word),
        ("target", Width::Word),
        ("kernel or object", Width::Name),
        ("message", Width::Text),
    ];
    Sheet {
        about_lines: 4,
        ..Sheet::new(&title, summary, &columns, rows)
    }
}

fn unreadable_row(Unreadable { path, reason }: &Unreadable) -> SheetRow {
    SheetRow {
        cells: vec![
            SheetCell::new("✗ unreadable").toned(Tone::Error),
            SheetCell::default(),
            SheetCell::new(path),
            SheetCell::new(reason),
        ],
        about: vec![String::new(), format!("{path}: {reason}")],
        ..SheetRow::default()
    }
}

/// A fold's worst finding stands for it.
fn fold_row(fold: &crate::analysis::findings::folds::Fold, overview: &Overview) -> SheetRow {
    let mut row = finding_row(fold.worst(), overview);
    if let (2.., Some(name)) = (fold.kernels(), fold.worst().row.name()) {
        let template = overview.kernels.template_label(name);
        row.cells[1] = SheetCell::new(text::some_of(&fold.processors(), 1));
        row.cells[2] = SheetCell::new(format!(
            "{template} ×{}",
            text::grouped(fold.kernels() as u64)
        ))
        .exactly(name.template().to_owned());
    }
    row
}

fn finding_row(finding: &Finding, overview: &Overview) -> SheetRow {
    let Finding {
        row,
        severity,
        code,
        message,
        ..
    } = finding;
    let place = format!(
        "{}, object {}",
        overview.name_of(row.object.file()),
        row.object.label
    );
    let subject = match row.name() {
        Some(name) => {
            SheetCell::new(overview.kernels.label(name)).exactly(name.demangled().to_owned())
        }
        None => SheetCell::new(&place),
    };
    SheetRow {
        cells: vec![
            SheetCell::new(format!("{} {}", cell::mark(*severity), code.name()))
                .toned(severity.tone()),
            SheetCell::new(row.object.target_name()),
            subject,
            SheetCell::new(message),
        ],
        about: vec![
            String::new(),
            format!("{} in {place}: {message}", severity.name()),
        ],
        jump: Some(match &finding.site {
            Some(site) => Jump::Instruction(row.clone(), site.offset),
            None => Jump::Row(row.clone()),
        }),
        ..SheetRow::default()
    }
}
