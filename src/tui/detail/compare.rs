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

use std::sync::Arc;

use super::Code;
use super::machine::Machine;
use super::text_file::{Syntax, TextFile};

/// What lets the viewer's keys work on either side.
pub(in crate::tui) struct Comparison {
    pub machines: [Arc<Machine>; 2],
    /// All of the document, as it is drawn.
    pub lines: Vec<Line<'static>>,
    /// For each of those, each side's instruction.
    pub indices: Vec<[Option<usize>; 2]>,
    /// For each side's instructions, their lines.
    pub places: [Vec<usize>; 2],
}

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
    let caption = if request.masks_registers {
        "register numbers masked"
    } else {
        "m masks register numbers"
    }
    .to_owned();
    let machines = match library
        .machine(&sides[0], &[], work, drop)
        .and_then(|left| Ok([left, library.machine(&sides[1], &[], work, drop)?]))
    {
        Ok(machines) => machines,
        Err(reason) => {
            page.say(&format!("No machine code: {reason}"), page.theme.dim);
            return page.finish(caption);
        }
    };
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
    let indices = code(
        &mut page,
        &diff::line_diff(&left, &right, request.masks_registers),
        &machines,
    );
    let places = [0, 1].map(|side| {
        (0..indices.len())
            .filter(|&line| indices[line][side].is_some())
            .collect()
    });
    let text: String = page
        .lines
        .iter()
        .map(|line| line.to_string().trim_end().to_owned() + "\n")
        .collect();
    let comparison = Comparison {
        machines,
        lines: std::mem::take(&mut page.lines),
        indices,
        places,
    };
    let code = Code {
        comparison: Some(Arc::new(comparison)),
        ..Code::of(Arc::new(TextFile::new(text, Syntax::Amdgpu)))
    };
    Document {
        code: Some(code),
        ..page.finish(caption)
    }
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

/// Returns each side's instruction for every line of the page.
fn code(
    page: &mut Page,
    lines: &[DiffLine],
    machines: &[Arc<Machine>; 2],
) -> Vec<[Option<usize>; 2]> {
    let room = page.width.saturating_sub(4) / 2;
    let theme = page.theme;
    let mut indices = vec![[None; 2]; page.lines.len()];
    let mut cells = machines.each_ref().map(|machine| Cells {
        machine,
        room,
        last_origin: None,
    });
    for run in lines.chunk_by(|a, b| (a.mark == Mark::Same) == (b.mark == Mark::Same)) {
        let sides = [0, 1].map(|side| {
            run.iter()
                .filter_map(|line| Some((line.lines[side]?, line.text.as_str())))
                .collect::<Vec<_>>()
        });
        let (divider, styles) = match run[0].mark {
            Mark::Same => (" │ ", [Style::new(); 2]),
            Mark::Removed | Mark::Added => (" ▸ ", [theme.error.not_bold(), theme.good]),
        };
        for at in 0..sides[0].len().max(sides[1].len()) {
            let mut line = Line::from(" ");
            let mut row = [None; 2];
            for side in [0, 1] {
                let (index, [margin, words, origin]) =
                    cells[side].next(sides[side].get(at).copied());
                row[side] = index;
                line.extend([
                    Span::styled(margin, theme.dim),
                    Span::styled(words, styles[side]),
                    Span::styled(origin, theme.dim),
                ]);
                if side == 0 {
                    line.push_span(Span::styled(divider, theme.dim));
                }
            }
            page.lines.push(line);
            indices.push(row);
        }
    }
    indices
}

/// Writes one side's column.
struct Cells<'a> {
    machine: &'a Machine,
    room: usize,
    last_origin: Option<crate::isa::Position>,
}

impl Cells<'_> {
    /// The instruction of a line of the listing; and its loops and address, its text, and its source line where that changes.
    fn next(&mut self, line: Option<(usize, &str)>) -> (Option<usize>, [String; 3]) {
        let machine = self.machine;
        let mut margin = String::new();
        let mut origin = String::new();
        let mut own = None;
        if let Some((line, _)) = line
            && let Some(index) = machine.index_at(line)
        {
            margin = crate::tui::pane::machine::loop_marks(machine, line, index);
            if machine.line_of(index) == line {
                own = Some(index);
                margin += &format!(
                    "{:04x} ",
                    machine.explanation.code.listing.instructions[index].offset
                );
                let position = machine.explanation.origin(index).map(|origin| origin.line);
                if position != self.last_origin
                    && let Some(position) = &position
                {
                    origin = if self.room >= 60 {
                        format!(" {position}")
                    } else {
                        format!(" :{}", position.line)
                    };
                }
                self.last_origin = position;
            }
        }
        let room = self
            .room
            .saturating_sub(text::width(&margin) + text::width(&origin));
        let words = line.map_or("", |(_, words)| words.trim().trim_end_matches(" ;"));
        (
            own,
            [margin, format!("{:room$}", text::clip(words, room)), origin],
        )
    }
}
