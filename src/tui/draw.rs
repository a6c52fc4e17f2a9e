//! The layout of the screen, and the canvas that the panes draw on.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Widget};

use super::keys::Action;
use super::model::View;
use super::pane;
use super::state::{App, Pane};
use super::theme::Theme;
use crate::text;

/// Below this, the Entries pane shows only while it has the focus.
const WIDE: u16 = 110;
/// Below this, the table and the details take turns.
const TALL: u16 = 12;

/// Where things ended up, for the mouse and for paging.
#[derive(Default)]
pub(super) struct Areas {
    /// A later one lies on top.
    pub clicks: Vec<(Rect, Action)>,
    /// The part of each pane that scrolls.
    pub panes: Vec<(Pane, Rect)>,
    /// Of the detail pane, if it is shown.
    pub document_width: Option<u16>,
    pub cursor: Option<Position>,
    /// Which parts the viewer had room for.
    pub shows_code: bool,
    pub shows_ptx: bool,
}

impl Areas {
    pub fn of(&self, pane: Pane) -> Option<Rect> {
        self.panes
            .iter()
            .find(|(known, _)| *known == pane)
            .map(|&(_, area)| area)
    }
}

pub(super) struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub areas: Areas,
    pub theme: &'a Theme,
}

impl Canvas<'_> {
    /// Draws on one row of `area`, if it has that row, and returns the row.
    pub fn line(&mut self, area: Rect, row: usize, line: Line) -> Rect {
        let row = area.rows().nth(row).unwrap_or_default();
        line.render(row, self.buffer);
        row
    }

    /// Draws pieces side by side on the first row, each with what a click on it does.
    pub fn strip(&mut self, mut area: Rect, pieces: Vec<(Line, Option<Action>)>) {
        for (piece, action) in pieces {
            let width = (piece.width() as u16).min(area.width);
            let place = self.line(Rect { width, ..area }, 0, piece);
            self.areas
                .clicks
                .extend(action.map(|action| (place, action)));
            area.x += width;
            area.width -= width;
        }
    }

    /// Draws a pane's border, and returns its inside.
    pub fn frame(&mut self, area: Rect, title: &str, note: &str, has_focus: bool) -> Rect {
        let room = usize::from(area.width).saturating_sub(4);
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(if has_focus {
                self.theme.accent
            } else {
                self.theme.dim
            })
            .title(Line::styled(
                spaced(title, room),
                if has_focus {
                    self.theme.heading
                } else {
                    Default::default()
                }
                .not_dim(),
            ))
            .title_bottom(Line::styled(spaced(note, room), self.theme.dim).right_aligned())
            .render(area, self.buffer);
        area.inner(Margin::new(1, 1))
    }

    /// Shows which row the cursor is on, by more than colour.
    pub fn select(&mut self, row: Rect, has_focus: bool) {
        self.line(
            Rect {
                width: row.width.min(1),
                ..row
            },
            0,
            Line::styled("›", self.theme.accent),
        );
        self.buffer.set_style(
            row,
            if has_focus {
                self.theme.selected
            } else {
                self.theme.heading
            },
        );
    }

    pub fn notice(&mut self, area: Rect, words: &str) {
        let area = area.inner(Margin::new(1, 0));
        for (row, line) in text::wrap(&text::printable(words), area.width.into())
            .into_iter()
            .enumerate()
        {
            self.line(area, row, Line::raw(line.to_owned()));
        }
    }
}

pub(super) fn draw(frame: &mut Frame, app: &App) -> Areas {
    let screen = frame.area();
    let mut canvas = Canvas {
        buffer: frame.buffer_mut(),
        areas: Areas::default(),
        theme: &app.theme,
    };
    let [header, body, footer] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(screen);
    pane::bars::header(&mut canvas, header, app);
    for (pane, area) in arrange(body, app) {
        canvas.areas.clicks.push((area, Action::Focus(pane)));
        match pane {
            Pane::Entries => pane::entries::draw(&mut canvas, area, app),
            Pane::Table if app.answer.question.view == View::Kernels => {
                pane::table::draw(&mut canvas, area, app)
            }
            Pane::Table => pane::sheet::draw(&mut canvas, area, app),
            Pane::Details | Pane::Source => pane::details::draw(&mut canvas, area, app),
        }
    }
    pane::bars::footer(&mut canvas, footer, app);
    pane::overlay::draw(&mut canvas, body, app);

    let Canvas { buffer, areas, .. } = canvas;
    if app.setup.ascii {
        for cell in buffer
            .content
            .iter_mut()
            .filter(|cell| !cell.symbol().is_ascii())
        {
            cell.set_symbol(&text::to_ascii(cell.symbol()));
        }
    }
    if let Some(cursor) = areas.cursor {
        frame.set_cursor_position(cursor);
    }
    areas
}

fn arrange(mut body: Rect, app: &App) -> Vec<(Pane, Rect)> {
    let panes = app.panes();
    let mut arranged = Vec::new();
    if app.is_zoomed || body.height < TALL {
        return vec![(app.focus, body)];
    }
    if panes.contains(&Pane::Entries) && (body.width >= WIDE || app.focus == Pane::Entries) {
        let width = (body.width / 5).clamp(30, 40).min(body.width / 2);
        let [entries, rest] =
            Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]).areas(body);
        arranged.push((Pane::Entries, entries));
        body = rest;
    }
    if panes.contains(&Pane::Details) {
        // The table gives up the room that it could never fill. The filter does not count, or the panes would jump.
        let most_lines = app
            .answer
            .overview
            .kernels
            .len()
            .max(app.answer.overview.objects)
            .max(app.answer.sheet.rows.len());
        let height = (body.height / 2 + 1).min(most_lines.clamp(3, 999) as u16 + 3 + 4);
        let [table, details] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(body);
        arranged.push((Pane::Details, details));
        body = table;
    }
    arranged.push((Pane::Table, body));
    arranged
}

/// Words on a border have a space on each side.
fn spaced(words: &str, room: usize) -> String {
    if words.is_empty() {
        return String::new();
    }
    format!(" {} ", text::clip(words, room))
}
