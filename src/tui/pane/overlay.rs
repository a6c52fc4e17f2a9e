//! What lies on top of the panes: a picker, or the help.

use ratatui::layout::{Constraint, Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use crate::text;
use crate::tui::cell;
use crate::tui::cursor::Cursor;
use crate::tui::draw::Canvas;
use crate::tui::keys::{Action, BINDINGS};
use crate::tui::picker::Picker;
use crate::tui::state::{App, Overlay};

pub(in crate::tui) const FILTER_HELP: [(&str, &str); 10] = [
    ("gfx942 sm_90a", "a processor, exactly"),
    ("gfx9* gfx90a:xnack+", "a glob; a required feature"),
    ("gemm \"k<float, 8>\"", "part of a name"),
    ("/re.*gex/", "a regular expression"),
    ("regs>128 shared>=48k", "any field; Tab completes them"),
    ("kind=ptx file~blas", "equals; contains"),
    (
        "uses=HMMA calls~printf",
        "by instruction; also matrix_ops, loop_spills, …",
    ),
    ("gpu=H100", "the code that this GPU would load"),
    ("a,b  !a", "either; not"),
    ("! ✗ ▲", "in the table: a warning; an error; an outlier"),
];

pub(in crate::tui) fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    match &app.overlay {
        Some(Overlay::Picker(picker)) => draw_picker(canvas, area, picker, app),
        Some(Overlay::Help(cursor)) => draw_help(canvas, area, cursor, app),
        _ => {}
    }
}

fn popup(
    canvas: &mut Canvas,
    area: Rect,
    (width, height): (usize, usize),
    title: &str,
    note: &str,
) -> Rect {
    // A click beside it closes it, and one on its border does nothing.
    canvas.areas.clicks = vec![(canvas.buffer.area, Action::Back)];
    let area = area.centered(
        Constraint::Length(width.min(999) as u16 + 2),
        Constraint::Length(height.min(999) as u16 + 2),
    );
    canvas.areas.clicks.push((area, Action::Move(0)));
    Clear.render(area, canvas.buffer);
    canvas.frame(area, title, note, true)
}

fn draw_picker(canvas: &mut Canvas, area: Rect, picker: &Picker, app: &App) {
    let label_width = picker
        .items
        .iter()
        .map(|item| text::width(&item.label))
        .max()
        .unwrap_or(0)
        .min(32);
    let detail_width = picker
        .items
        .iter()
        .map(|item| text::width(&item.detail))
        .max()
        .unwrap_or(0);
    let note = if picker.stays_open {
        "type to narrow · Enter toggles · Esc closes"
    } else {
        "type to narrow · Enter picks"
    };
    let inside = popup(
        canvas,
        area,
        (
            (label_width + detail_width + 7).max(note.len()),
            picker.items.len() + 1,
        ),
        picker.title,
        note,
    );
    let typed = canvas.line(
        inside,
        0,
        Line::from(vec![
            Span::styled(" > ", app.theme.accent),
            picker.typed.clone().into(),
        ]),
    );
    canvas.areas.cursor = Some(Position::new(
        typed.x + (3 + text::width(&picker.typed) as u16).min(typed.width.saturating_sub(1)),
        typed.y,
    ));
    let shown = picker.shown();
    for (row, index) in picker
        .cursor
        .visible(shown.len(), inside.height.saturating_sub(1))
        .enumerate()
    {
        let item = shown[index];
        let mut line = Line::from(Span::styled(
            if app.is_in_effect(&item.action) {
                " ✓ "
            } else {
                "   "
            },
            app.theme.good,
        ));
        line.spans.extend(cell::padded(
            text::shorten(&item.label, label_width).into_owned().into(),
            label_width + 2,
            false,
        ));
        line.push_span(Span::styled(
            text::clip(
                &item.detail,
                usize::from(inside.width).saturating_sub(label_width + 6),
            )
            .into_owned(),
            app.theme.dim,
        ));
        let place = canvas.line(inside, row + 1, line);
        canvas.areas.clicks.push((place, Action::Choose(index)));
        if index == picker.cursor.index {
            canvas.select(place, true);
        }
    }
}

pub(in crate::tui) const HELP_LINES: usize = BINDINGS.len() + FILTER_HELP.len() + 2;

fn draw_help(canvas: &mut Canvas, area: Rect, cursor: &Cursor, app: &App) {
    const WIDTH: usize = 76;
    let mut lines = Vec::new();
    for binding in BINDINGS
        .iter()
        .filter(|binding| app.applies(&binding.action))
    {
        let keys: Vec<_> = app.keymap.keys(&binding.action).collect();
        if keys.is_empty() {
            continue;
        }
        let keys = Span::styled(format!(" {:10} ", keys.join(" ")), app.theme.accent);
        lines.push(Line::from(vec![keys, binding.help.into()]));
    }
    lines.push(Line::default());
    lines.push(Line::styled(
        " Filter terms must all hold",
        app.theme.heading,
    ));
    for &(term, help) in FILTER_HELP.iter() {
        let term = Span::styled(format!(" {term:22} "), app.theme.accent);
        lines.push(Line::from(vec![term, help.into()]));
    }

    let columns = if usize::from(area.width) >= 2 * WIDTH + 2 {
        2
    } else {
        1
    };
    let height = lines.len().div_ceil(columns);
    let scrolls = height + 2 > usize::from(area.height);
    let inside = popup(
        canvas,
        area,
        (columns * WIDTH, height),
        "Help",
        if scrolls {
            "↓ more · Esc closes"
        } else {
            "Esc closes"
        },
    );
    let top = cursor
        .index
        .min(height.saturating_sub(inside.height.into()));
    for (column, lines) in lines.chunks(height).enumerate() {
        let offset = (column * WIDTH) as u16;
        let part = Rect {
            x: inside.x + offset,
            width: inside.width.saturating_sub(offset),
            ..inside
        };
        for (row, line) in lines.iter().skip(top).enumerate() {
            canvas.line(part, row, line.clone());
        }
    }
}
