//! The detail pane: its tabs, and the part of a document that is in view.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use crate::tui::cell;
use crate::tui::detail::Code;
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::state::{App, Pane};

pub(in crate::tui) fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    let viewer = &app.viewer;
    let document = &app.viewer.document;
    let has_focus = app.focus == Pane::Details;
    let room = usize::from(area.height.saturating_sub(2));
    let position = (document.len() > room)
        .then(|| format!("line {} of {}", viewer.cursor() + 1, document.len()));
    let note = [
        viewer.hits(),
        Some(document.caption.clone()).filter(|caption| !caption.is_empty()),
        position,
    ]
    .into_iter()
    .flatten()
    .collect::<Vec<_>>();
    let inside = canvas
        .frame(area, "", &note.join(" · "), has_focus)
        .inner(Margin::new(1, 0));
    canvas.areas.document_width = Some(inside.width);
    tabs(canvas, area.inner(Margin::new(1, 0)), app);

    let Some(code) = &document.code else {
        canvas.areas.panes.push((Pane::Details, inside));
        for (row, line) in document
            .lines
            .iter()
            .skip(viewer.top)
            .take(room)
            .enumerate()
        {
            canvas.line(inside, row, line.clone());
        }
        return;
    };
    if let Some(comparison) = &code.comparison {
        return compared(canvas, inside, comparison, app);
    }
    let above = document.lines.len().min(room / 2);
    for (row, line) in document.lines.iter().take(above).enumerate() {
        canvas.line(inside, row, line.clone());
    }
    let window = Rect {
        y: inside.y + above as u16,
        height: inside.height.saturating_sub(above as u16),
        ..inside
    };
    if let Some(machine) = &code.machine {
        return super::machine::draw(canvas, window, code, machine, app);
    }
    canvas.areas.panes.push((Pane::Details, window));
    listing(canvas, window, code, app);
}

fn tabs(canvas: &mut Canvas, border: Rect, app: &App) {
    let tabs = app.tabs();
    let fits =
        tabs.iter().map(|tab| tab.title().len() + 3).sum::<usize>() <= usize::from(border.width);
    let mut pieces = Vec::new();
    for &tab in tabs.iter().filter(|&&tab| fits || tab == app.tab) {
        if !pieces.is_empty() {
            pieces.push((Line::styled("│", app.theme.dim), None));
        }
        let style = if tab == app.tab {
            app.theme.accent.bold().underlined().not_dim()
        } else {
            app.theme.dim.fg(ratatui::style::Color::Reset)
        };
        pieces.push((
            Line::from(vec![
                " ".into(),
                Span::styled(tab.title(), style),
                " ".into(),
            ]),
            Some(Action::Tab(tab)),
        ));
    }
    canvas.strip(border, pieces);
}

/// The part of a line that is in view, with its syntax and the search's hits.
pub(super) fn highlighted(
    code: &Code,
    line: usize,
    width: usize,
    opcode: Option<ratatui::style::Style>,
    app: &App,
) -> Vec<Span<'static>> {
    let viewer = &app.viewer;
    let theme = &app.theme;
    let (text, mut styles) = code
        .file
        .window(line, viewer.left..viewer.left + width, theme);
    if let Some(style) = opcode
        && viewer.left == 0
    {
        let start = if text.starts_with('@') {
            text.find(' ').map_or(0, |at| at + 1)
        } else {
            0
        };
        styles.push((
            start
                ..text[start..]
                    .find(' ')
                    .map_or(text.len(), |length| start + length),
            style,
        ));
    }
    let hits = viewer
        .search
        .iter()
        .flat_map(|pattern| pattern.find_iter(&text));
    styles.extend(hits.map(|hit| (hit.range(), theme.found.reversed())));
    cell::painted(&text, styles)
}

fn compared(
    canvas: &mut Canvas,
    area: Rect,
    comparison: &crate::tui::detail::compare::Comparison,
    app: &App,
) {
    let viewer = &app.viewer;
    canvas.areas.panes.push((Pane::Details, area));
    canvas.areas.shows_code = true;
    for (row, (line, words)) in comparison
        .lines
        .iter()
        .enumerate()
        .skip(viewer.top)
        .take(area.height.into())
        .enumerate()
    {
        let place = canvas.line(area, row, words.clone());
        canvas.areas.clicks.push((place, Action::CodeLine(line)));
        let half = Rect {
            x: place.x + (place.width / 2 + 1) * viewer.side as u16,
            width: place.width.saturating_sub(1) / 2,
            ..place
        };
        if let Some(sign) = viewer.sign(line) {
            canvas.line(
                Rect {
                    width: half.width.min(1),
                    ..half
                },
                0,
                Line::styled(sign, app.theme.warning),
            );
        }
        if viewer.current == Some(line) && comparison.indices[line] != [None; 2] {
            canvas.select(half, true);
        } else if viewer.current == Some(line) {
            canvas.buffer.set_style(place, app.theme.selected);
        }
    }
}

fn listing(canvas: &mut Canvas, area: Rect, code: &Code, app: &App) {
    let viewer = &app.viewer;
    let digits = code.file.len().to_string().len();
    for (row, index) in (viewer.top..code.file.len())
        .take(area.height.into())
        .enumerate()
    {
        let style = if viewer.current == Some(index) {
            app.theme.selected
        } else {
            app.theme.dim
        };
        let mut spans = vec![
            Span::styled(format!("{:>digits$}", index + 1), style),
            "  ".into(),
        ];
        spans.extend(highlighted(
            code,
            index,
            usize::from(area.width).saturating_sub(digits + 2),
            None,
            app,
        ));
        canvas.line(area, row, spans.into());
    }
}
