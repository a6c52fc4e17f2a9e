//! The Compare tab: two kernels side by side, with their facts, their mix of instructions and their code.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Work;
use super::code::Library;
use super::compare::diff::CodeLine;
use super::{Document, Page, Request};
use crate::analysis::compare;
use crate::analysis::diff::{self, DiffLine, Mark};
use crate::inventory::Row;
use crate::report::table::readable;
use crate::text;
use crate::tui::model::copy_label;

pub(super) fn write(
    mut page: Page,
    request: &Request,
    sides: &[Row; 2],
    library: &mut Library,
    work: &Work,
) -> Document {
    let context = &request.answer.question.context;
    let names = sides.each_ref().map(|row| {
        row.name()
            .map(|name| request.answer.overview.kernels.label(name))
            .unwrap_or_default()
    });
    let heading = page.theme.heading;
    if names[0] == names[1] {
        page.say(&names[0], heading);
    } else {
        columns(&mut page, "", names, heading);
    }
    columns(&mut page, "", sides.each_ref().map(copy_label), heading);
    for (field, values) in compare::facts(sides, context) {
        let values = values.map(|value| readable(&value, field.unit).into_owned());
        fact(&mut page, &field.name.replace('_', " "), values);
    }
    page.gap();
    match library
        .machine(&sides[0], &[], work)
        .and_then(|left| Ok([left, library.machine(&sides[1], &[], work)?]))
    {
        Ok(machines) => {
            let codes = machines.each_ref().map(|machine| &machine.explanation.code);
            for (label, counts) in compare::counts(codes) {
                fact(
                    &mut page,
                    label,
                    counts.map(|count| text::grouped(count as u64)),
                );
            }
            page.gap();
            let [left, right] = codes.map(|code| CodeLine::all_in_listing(&code.listing));
            code(
                &mut page,
                &diff::line_diff(&left, &right, request.masks_registers),
            );
        }
        Err(reason) => page.say(&format!("No machine code: {reason}"), page.theme.dim),
    }
    page.finish(
        if request.masks_registers {
            "register numbers masked"
        } else {
            "m masks register numbers"
        }
        .to_owned(),
    )
}

fn columns(page: &mut Page, label: &str, [left, right]: [String; 2], style: Style) {
    let label_width = (page.width / 3).min(26);
    let room = ((page.width - label_width) / 2).clamp(2, 40);
    let line =
        fact_cell(label, label_width.max(1)) + &fact_cell(&left, room) + &fact_cell(&right, room);
    page.lines.push(Line::styled(line, style));
}

fn fact_cell(words: &str, width: usize) -> String {
    format!(
        "{:width$}",
        text::shorten(&text::printable(words), width - 1)
    )
}

fn fact(page: &mut Page, label: &str, values: [String; 2]) {
    let (mark, style) = if values[0] == values[1] {
        (" ", Style::new())
    } else {
        ("▸", page.theme.warning)
    };
    columns(page, &format!("{mark} {label}"), values, style);
}

fn code(page: &mut Page, lines: &[DiffLine]) {
    let room = page.width.saturating_sub(3) / 2;
    let theme = page.theme;
    for run in lines.chunk_by(|a, b| (a.mark == Mark::Same) == (b.mark == Mark::Same)) {
        let left: Vec<_> = run.iter().filter(|line| line.mark != Mark::Added).collect();
        let right: Vec<_> = run
            .iter()
            .filter(|line| line.mark != Mark::Removed)
            .collect();
        let (divider, left_style, right_style) = match run[0].mark {
            Mark::Same => (" │ ", Style::new(), Style::new()),
            Mark::Removed | Mark::Added => (" ▸ ", theme.error.not_bold(), theme.good),
        };
        for at in 0..left.len().max(right.len()) {
            page.lines.push(Line::from(vec![
                Span::styled(code_cell(left.get(at).copied(), room), left_style),
                Span::styled(divider, theme.dim),
                Span::styled(code_cell(right.get(at).copied(), room), right_style),
            ]));
        }
    }
}

fn code_cell(line: Option<&DiffLine>, room: usize) -> String {
    let words = line.map_or("", |line| line.text.trim().trim_end_matches(" ;"));
    format!("{:room$}", text::clip(words, room))
}
