//! The main table, of kernels or code objects. Only the rows on screen are built.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::entries::arrow;
use crate::query::Field;
use crate::query::field::Subject;
use crate::text;
use crate::tui::cell;
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::model::{self, Key};
use crate::tui::state::{App, Pane};

/// The cursor, the mark and the finding.
const GUTTER: usize = 2;

struct Column {
    field: Field,
    heading: String,
    width: usize,
    cells: Vec<Line<'static>>,
}

pub(in crate::tui) fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    let answer = &*app.answer;
    let cursor = app.cursor();
    let has_focus = app.focus == Pane::Table;
    let table = &answer.table;
    let inside = canvas.frame(
        area,
        &title(app),
        &cursor.position(table.lines.len(), area.height.saturating_sub(3)),
        has_focus,
    );
    let inside = match &answer.verdict {
        Some(verdict) if inside.height > 3 => {
            let words = text::clip(&verdict.text, inside.width.into());
            canvas.line(inside, 0, Line::styled(words, app.theme.tone(verdict.tone)));
            Rect {
                y: inside.y + 1,
                height: inside.height - 1,
                ..inside
            }
        }
        _ => inside,
    };
    let body = Rect {
        y: inside.y + inside.height.min(1),
        height: inside.height.saturating_sub(1),
        ..inside
    };
    canvas.areas.panes.push((Pane::Table, body));
    if table.lines.is_empty() {
        return canvas.notice(inside, &app.emptiness());
    }
    let visible = cursor.visible(table.lines.len(), body.height);
    let lines = &table.lines[visible.clone()];
    let mut columns = columns(app, lines);

    // Names get the room that they need, up to three fifths of the pane, before numbers do.
    let width = usize::from(inside.width).saturating_sub(1);

    let longest = lines
        .iter()
        .map(|line| {
            GUTTER + text::width(&(lead(line) + &app.answer.label(line) + &count(line, app)))
        })
        .max()
        .unwrap_or(0);
    let longest = answer.widest(table.columns.len(), longest);
    let sorted_by = answer.question.sort().map(|sort| sort.field);
    let least = if answer.question.subject == Subject::Kernels {
        30
    } else {
        0
    };
    let wanted = longest.max(least).min(width * 3 / 5);
    while total_width(&columns) + wanted > width {
        let Some(last) = columns
            .iter()
            .rposition(|column| Some(column.field) != sorted_by)
            .or(columns.len().checked_sub(1))
        else {
            break;
        };
        columns.remove(last);
    }
    let name_width = width - total_width(&columns);

    let name_field = if answer.question.subject == Subject::Kernels {
        Field::Demangled
    } else {
        Field::Id
    };
    let name_heading = format!("{:GUTTER$}  {}", "", heading(app, name_field));
    let mut headings = vec![(
        Line::styled(format!("{name_heading:name_width$}"), app.theme.accent),
        Some(Action::Sort(name_field)),
    )];
    for column in &columns {
        let mut spans = cell::padded(
            Line::styled(column.heading.clone(), app.theme.accent),
            column.width,
            column.field.unit.is_numeric(),
        );
        spans.insert(0, "  ".into());
        headings.push((spans.into(), Some(Action::Sort(column.field))));
    }
    canvas.strip(inside, headings);

    let labels: Vec<_> = lines.iter().map(|line| app.answer.label(line)).collect();
    let mut with_room = Vec::new();
    for (label, line) in labels.iter().zip(lines) {
        let beside = GUTTER + text::width(&lead(line)) + text::width(&count(line, app));
        with_room.push((label.as_str(), name_width.saturating_sub(beside)));
    }
    let labels = text::shorten_apart(&with_room);
    for (row, (line, label)) in lines.iter().zip(labels).enumerate() {
        let mark = match line.severity {
            _ if app.marked.iter().any(|(key, _)| *key == line.key) => {
                Span::styled("●", app.theme.accent)
            }
            Some(severity) => cell::severity(severity, &app.theme),
            None => " ".into(),
        };
        let hits = answer
            .highlights
            .iter()
            .flat_map(|pattern| pattern.find_iter(&label))
            .map(|hit| (hit.range(), app.theme.found));
        let mut name = Line::from(vec![
            " ".into(),
            mark,
            Span::styled(lead(line), app.theme.dim),
        ]);
        name.spans.extend(cell::painted(&label, hits));
        name.push_span(Span::styled(count(line, app), app.theme.dim));
        let mut spans = cell::padded(name, name_width, false);
        for column in &columns {
            spans.push("  ".into());
            spans.extend(cell::padded(
                column.cells[row].clone(),
                column.width,
                column.field.unit.is_numeric(),
            ));
        }
        let place = canvas.line(body, row, spans.into());
        canvas
            .areas
            .clicks
            .push((place, Action::Select(Pane::Table, visible.start + row)));
        if visible.start + row == cursor.index {
            canvas.select(place, has_focus);
        }
    }
}

fn title(app: &App) -> String {
    let question = &app.answer.question;
    let overview = &app.answer.overview;
    let (noun, all) = match question.subject {
        Subject::Kernels => ("Kernels", overview.kernels.len()),
        Subject::Objects => ("Code objects", overview.objects),
    };
    let shown = app.answer.table.count;
    let more = if overview.is_complete { "" } else { "+" };
    // While loading, the table may have kernels that came after the count.
    let all = all.max(shown);
    let mut parts = vec![noun.to_owned()];
    parts.push(format!(
        "{}{}{more}",
        if shown == all {
            String::new()
        } else {
            text::grouped(shown as u64) + " of "
        },
        text::grouped(all as u64)
    ));
    parts.extend(
        app.answer
            .entries
            .iter()
            .skip(1)
            .find(|line| line.scope == question.scope)
            .map(|line| format!("in {}", line.label)),
    );
    parts.extend(
        question
            .context
            .launch
            .block
            .map(|block| format!("{block} threads")),
    );
    parts.extend(
        question
            .context
            .launch
            .dynamic_shared
            .map(|bytes| format!("{} dynamic shared", text::bytes(bytes.into()))),
    );
    if !app.marked.is_empty() {
        parts.push(format!("{} marked", app.marked.len()));
    }
    parts.join(" · ")
}

fn heading(app: &App, field: Field) -> String {
    let sort = app
        .answer
        .question
        .sort()
        .filter(|sort| sort.field == field || (field.is_name() && sort.field.is_name()));
    format!(
        "{}{}",
        field.heading,
        sort.map_or("", |sort| if sort.is_descending() {
            " ▼"
        } else {
            " ▲"
        })
    )
}

fn columns(app: &App, lines: &[model::Line]) -> Vec<Column> {
    let table = &app.answer.table;
    let values: Vec<_> = lines
        .iter()
        .map(|line| table.cells(line, &app.answer.question))
        .collect();
    let columns = table.columns.iter().enumerate().map(|(index, &field)| {
        let cells: Vec<_> = values
            .iter()
            .map(|values| cell::of(field, &values[index], &app.theme))
            .collect();
        let heading = heading(app, field);
        // A column only ever widens, so that scrolling does not make the table shiver.
        let needed = cells
            .iter()
            .map(Line::width)
            .chain([text::width(&heading)])
            .max()
            .unwrap_or(0);
        Column {
            field,
            heading,
            width: app.answer.widest(index, needed),
            cells,
        }
    });
    columns.collect()
}

fn lead(line: &model::Line) -> String {
    format!("{}{}", "  ".repeat(line.depth.into()), arrow(line.is_open))
}

fn count(line: &model::Line, app: &App) -> String {
    let is_tritons = || {
        app.answer
            .table
            .rows_of(line)
            .iter()
            .all(|row| row.object.file().launcher.is_some())
    };
    match &line.key {
        _ if line.count < 2 => String::new(),
        Key::Kernel(_) if is_tritons() => format!(" {} configs", line.count),
        Key::Kernel(_) => format!(" {} variants", line.count),
        _ => format!(" ×{}", text::grouped(line.count as u64)),
    }
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width + 2).sum()
}
