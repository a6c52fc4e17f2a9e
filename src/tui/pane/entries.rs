//! The Entries pane.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text;
use crate::tui::cell;
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::state::{App, Pane};

pub(super) fn arrow(is_open: Option<bool>) -> &'static str {
    is_open.map_or("  ", |is_open| if is_open { "▾ " } else { "▸ " })
}

pub(in crate::tui) fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    let lines = &app.answer.entries;
    let cursor = &app.entry_cursor;
    let has_focus = app.focus == Pane::Entries;
    let inside = canvas.frame(
        area,
        "Entries",
        &cursor.position(lines.len(), area.height.saturating_sub(2)),
        has_focus,
    );
    canvas.areas.panes.push((Pane::Entries, inside));
    let bar_width = usize::from(inside.width / 12);
    for (row, index) in cursor.visible(lines.len(), inside.height).enumerate() {
        let line = &lines[index];
        let lead = format!(
            " {}{}",
            " ".repeat(line.depth),
            if index == 0 { "" } else { arrow(line.is_open) }
        );
        let size = format!(" {:>5} ", text::bytes(line.bytes).replace(' ', ""));
        let room = usize::from(inside.width).saturating_sub(text::width(&lead) + size.len());
        // A label matters more than a bar.
        let bar_width = if text::width(&line.label) + bar_width > room {
            0
        } else {
            bar_width
        };
        let room = room - bar_width;
        let label = if line.is_damaged {
            Line::styled(
                text::shorten(&format!("✗ {}", line.label), room).into_owned(),
                app.theme.error,
            )
        } else {
            text::shorten(&line.label, room).into_owned().into()
        };
        let mut spans = vec![Span::styled(lead, app.theme.dim)];
        spans.extend(cell::padded(label, room, false));
        spans.extend([
            Span::styled(size, app.theme.dim),
            Span::styled(cell::bar(line.share, bar_width), app.theme.accent),
        ]);
        let place = canvas.line(inside, row, spans.into());
        canvas
            .areas
            .clicks
            .push((place, Action::Select(Pane::Entries, index)));
        if index == cursor.index {
            canvas.select(place, has_focus);
        }
    }
}
