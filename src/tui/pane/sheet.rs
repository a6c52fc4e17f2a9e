//! The Targets, Size, Findings and Diff views, which are all a sheet of ready-made cells.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::text;
use crate::tui::cell;
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::model::sheet::{Sheet, SheetCell, Width};
use crate::tui::state::{App, Pane};

pub(in crate::tui) fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    let sheet = &app.answer.sheet;
    let cursor = app.cursor();
    let has_focus = app.focus == Pane::Table;
    let room = usize::from(area.width.saturating_sub(5));
    let columns = fit(sheet, app.first_column, room);
    let hidden = sheet
        .columns
        .len()
        .saturating_sub(columns.last().map_or(0, |(index, _)| index + 1));
    let more = (hidden > 0 && sheet.frozen > 0)
        .then(|| format!("{} more →", text::count(hidden, "column")));
    let note =
        more.unwrap_or_else(|| cursor.position(sheet.rows.len(), area.height.saturating_sub(3)));
    let title = format!(
        "{}{}",
        sheet.title,
        if app.answer.overview.is_complete {
            ""
        } else {
            " · still loading"
        }
    );
    let inside = canvas.frame(area, &title, &note, has_focus);

    // Above the rows stands what is true of all, below them what there is to say of the selected one.
    let third = usize::from(inside.height / 3);
    let mut above = wrapped(&sheet.summary, room);
    let mut below = sheet
        .rows
        .get(cursor.index)
        .map(|row| wrapped(&row.about, room))
        .unwrap_or_default();
    above.truncate(if sheet.rows.is_empty() {
        inside.height.into()
    } else {
        third
    });
    below.resize(sheet.about_lines.min(third), String::new());
    let top = above.len() + usize::from(!sheet.headings.is_empty());
    let body = Rect {
        y: inside.y + (top as u16).min(inside.height),
        height: inside.height.saturating_sub((top + below.len()) as u16),
        ..inside
    };
    canvas.areas.panes.push((Pane::Table, body));
    for (row, line) in above.into_iter().enumerate() {
        canvas.line(inside, row, line.into());
    }
    if sheet.rows.is_empty() {
        return;
    }
    let first_below = usize::from(inside.height) - below.len();
    for (row, line) in below.into_iter().enumerate() {
        canvas.line(inside, first_below + row, Line::styled(line, app.theme.dim));
    }

    let visible = cursor.visible(sheet.rows.len(), body.height);
    let mut shown: Vec<_> = sheet.rows[visible.clone()]
        .iter()
        .map(|row| row.cells.clone())
        .collect();
    for &(index, width) in columns
        .iter()
        .filter(|&&(index, _)| sheet.columns[index] == Width::Name)
    {
        tell_apart(&mut shown, index, width);
    }

    if !sheet.headings.is_empty() {
        // The heading of the block that the first row belongs to stays in view.
        let block = sheet
            .rows
            .iter()
            .take(visible.start + 1)
            .rfind(|row| row.is_heading);
        canvas.line(
            inside,
            top - 1,
            line_of(
                app,
                &columns,
                block.map_or(&sheet.headings, |row| &row.cells),
                None,
            )
            .patch_style(app.theme.accent),
        );
    }
    for (row, index) in visible.enumerate() {
        let item = &sheet.rows[index];
        let line =
            line_of(app, &columns, &shown[row], item.share).patch_style(if item.is_heading {
                app.theme.accent
            } else {
                Default::default()
            });
        let place = canvas.line(body, row, line);
        canvas
            .areas
            .clicks
            .push((place, Action::Select(Pane::Table, index)));
        if index == cursor.index {
            canvas.select(place, has_focus);
        }
    }
}

fn tell_apart(rows: &mut [Vec<SheetCell>], column: usize, width: usize) {
    let names: Vec<_> = rows
        .iter()
        .map(|cells| cells[column].text.clone())
        .collect();
    let short = text::shorten_apart(
        &names
            .iter()
            .map(|name| (name.as_str(), width))
            .collect::<Vec<_>>(),
    );
    for (cells, short) in rows.iter_mut().zip(short) {
        cells[column].text = short;
    }
}

/// The columns that are shown, each with its width. Text and bars share what numbers leave.
fn fit(sheet: &Sheet, scrolled: usize, room: usize) -> Vec<(usize, usize)> {
    const NARROWEST: usize = 16;
    let mut shown = Vec::new();
    for index in (0..sheet.frozen).chain(sheet.frozen + scrolled..sheet.columns.len()) {
        shown.push(index);
        if index > 0 && !have_room(sheet, &shown, NARROWEST, room) {
            shown.pop();
            break;
        }
    }
    let cap = (1..=room.max(160))
        .rev()
        .find(|&cap| have_room(sheet, &shown, cap, room))
        .unwrap_or(1);
    shown
        .iter()
        .map(|&index| (index, capped_width(sheet, index, cap, room)))
        .collect()
}

fn have_room(sheet: &Sheet, columns: &[usize], cap: usize, room: usize) -> bool {
    let widths = columns
        .iter()
        .map(|&index| capped_width(sheet, index, cap, room) + 2);
    widths.sum::<usize>() <= room + 2
}

/// A column's width, if text may take no more than `cap`.
fn capped_width(sheet: &Sheet, index: usize, cap: usize, room: usize) -> usize {
    const WIDEST_BAR: usize = 40;
    match sheet.columns[index] {
        // The other columns can be scrolled to, and the name cannot.
        Width::Name if index < sheet.frozen => sheet.widths[index].min(cap.max(room / 4)),
        Width::Name | Width::Text => sheet.widths[index].min(cap),
        Width::Bar => WIDEST_BAR.min(cap / 4),
        Width::Word | Width::Number => sheet.widths[index],
    }
}

fn wrapped(paragraphs: &[String], room: usize) -> Vec<String> {
    let lines = paragraphs.iter().flat_map(|words| text::wrap(words, room));
    lines.map(|line| format!("  {line}")).collect()
}

fn line_of(
    app: &App,
    columns: &[(usize, usize)],
    cells: &[SheetCell],
    share: Option<f64>,
) -> Line<'static> {
    let mut line = Line::default();
    for &(index, width) in columns {
        let kind = app.answer.sheet.columns[index];
        let cell = match (kind, share, cells.get(index)) {
            (Width::Bar, Some(share), _) => Line::styled(cell::bar(share, width), app.theme.accent),
            (_, _, Some(cell)) => Line::styled(
                text::clip(&cell.text, width).into_owned(),
                app.theme.tone(cell.tone),
            ),
            (_, _, None) => Line::default(),
        };
        line.push_span("  ");
        line.spans
            .extend(cell::padded(cell, width, kind == Width::Number));
    }
    line
}
