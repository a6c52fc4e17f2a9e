//! The panes that follow the viewer's cursor: the source, and a cubin's PTX.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::isa::Position;
use crate::text;
use crate::tui::cell;
use crate::tui::detail::machine::{Machine, SourceLine};
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::state::{App, Pane};

pub(super) const EDITED: &str = " (saved since the build)";
/// A line's number, and what is counted beside it.
pub(super) const MARGINS: usize = 18;

/// The user's own line above, and the kernel's line that it was inlined into below. With the focus, just one file.
pub(super) fn draw(canvas: &mut Canvas, area: Rect, machine: &Machine, index: usize, app: &App) {
    canvas.areas.panes.push((Pane::Source, area));
    let mut shown = Vec::from_iter(
        app.viewer
            .source
            .clone()
            .or_else(|| machine.readable_origin(index)),
    );
    if app.viewer.source.is_none() {
        let outer = machine
            .explanation
            .origin(index)
            .and_then(|origin| origin.inlined_into);
        shown.extend(
            outer.filter(|outer| machine.source_text(outer).is_some() && !shown.contains(outer)),
        );
    }
    // A short file leaves its room to the one below.
    let length = |position| {
        machine
            .source_text(position)
            .map_or(0, |source| source.lines.len() + 2)
            .min(usize::from(area.height) / 2)
    };
    let mut heights: Vec<Constraint> = shown
        .iter()
        .map(|position| Constraint::Length(length(position) as u16))
        .collect();
    if let Some(last) = heights.last_mut() {
        *last = Constraint::Fill(1);
    }
    for (position, part) in shown
        .iter()
        .zip(Layout::vertical(heights).split(area).iter())
    {
        file(canvas, *part, machine, position, app);
    }
}

fn heading(canvas: &mut Canvas, area: Rect, title: String, note: &str, app: &App) {
    let rule =
        "─".repeat(usize::from(area.width).saturating_sub(text::width(&title) + text::width(note)));
    canvas.line(
        area,
        0,
        Line::from(vec![
            Span::styled(title, app.theme.accent),
            Span::styled(rule + note, app.theme.dim),
        ]),
    );
}

/// The lines around `at` that fit below a heading.
fn window(at: usize, len: usize, area: Rect) -> std::ops::Range<usize> {
    let height = usize::from(area.height).saturating_sub(1);
    let top = at
        .saturating_sub(height / 2)
        .min(len.saturating_sub(height));
    top..len.min(top + height)
}

fn file(canvas: &mut Canvas, area: Rect, machine: &Machine, position: &Position, app: &App) {
    let theme = &app.theme;
    let Some(source) = machine.source_text(position) else {
        return;
    };
    let facts = &machine.sources[&position.file].lines;
    let has_spills = !machine.explanation.sites.is_empty();
    let title = format!("{position}{} ", if source.is_newer { EDITED } else { "" });
    heading(
        canvas,
        area,
        title,
        if has_spills {
            " ! spills  instr."
        } else {
            " instr."
        },
        app,
    );
    let at = (position.line as usize).saturating_sub(1);
    let visible = window(at, source.lines.len(), area);
    let digits = source.lines.len().to_string().len();
    let shown = &source.lines[visible.clone()];
    let indents = shown
        .iter()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len());
    let indent = indents.min().unwrap_or(0);
    for (row, words) in shown.iter().enumerate() {
        let number = (visible.start + row + 1) as u32;
        let (mut alarm, count) = facts.get(&number).map(margin).unwrap_or_default();
        if let (Some(samples), Some(line)) = (app.samples(), facts.get(&number)) {
            let offsets = line
                .instructions
                .iter()
                .map(|&index| machine.explanation.code.listing.instructions[index].offset);
            if let Some(sum) = offsets
                .filter_map(|offset| samples.get(&offset).copied())
                .reduce(u64::saturating_add)
            {
                alarm += &format!(" {}", text::count(sum as usize, "sample"));
            }
        }
        let room =
            usize::from(area.width).saturating_sub(digits + 2 + text::width(&alarm) + count.len());
        let words =
            Span::raw(text::clip(words.get(indent..).unwrap_or_default(), room).into_owned());
        let mut spans = vec![Span::styled(format!(" {number:>digits$} "), theme.dim)];
        spans.extend(cell::padded(words.into(), room, false));
        spans.extend([
            Span::styled(alarm, theme.warning),
            Span::styled(count, theme.dim),
        ]);
        let place = canvas.line(area, row + 1, spans.into());
        canvas.areas.clicks.push((
            place,
            Action::SourceLine(Position {
                file: position.file.clone(),
                line: number,
            }),
        ));
        if number == position.line {
            canvas.select(place, app.viewer.source.is_some());
        }
    }
}

/// Its advice and spills, and its instructions.
fn margin(line: &SourceLine) -> (String, String) {
    let mut alarm = if line.has_advice {
        " ▲".to_owned()
    } else {
        String::new()
    };
    if line.spills > 0 {
        alarm += &format!(" ! {}", text::grouped(line.spills as u64));
    }
    (alarm, format!(" {:>4}", line.instructions.len()))
}

pub(super) fn ptx(canvas: &mut Canvas, area: Rect, machine: &Machine, index: usize, app: &App) {
    let Some(file) = &machine.ptx else { return };
    canvas.areas.shows_ptx = true;
    let code = &machine.explanation.code;
    let line_of = |index: usize| Some(code.ptx_lines.get(index)?.as_ref()?.line as usize);
    let own = (0..=index).rev().find_map(line_of).unwrap_or(1);
    heading(canvas, area, format!("PTX line {own} "), "", app);
    // The cubin keeps an empty line for each comment and each `.loc`.
    let half = usize::from(area.height) / 2;
    let is_shown = |line: &usize| *line + 1 == own || !file.is_blank(*line);
    let above: Vec<usize> = (0..own.min(file.len()))
        .rev()
        .filter(is_shown)
        .take(half.max(1))
        .collect();
    let lines = above
        .into_iter()
        .rev()
        .chain((own..file.len()).filter(is_shown));
    let digits = file.len().to_string().len();
    for (row, line) in lines
        .take(usize::from(area.height).saturating_sub(1))
        .enumerate()
    {
        let (words, styles) = file.window(
            line,
            0..usize::from(area.width).saturating_sub(digits + 2),
            &app.theme,
        );
        let mut spans = vec![Span::styled(
            format!(" {:>digits$} ", line + 1),
            app.theme.dim,
        )];
        spans.extend(cell::painted(&words, styles));
        let place = canvas.line(area, row + 1, spans.into());
        if let Some(&first) = machine.first_of_ptx_line.get(&(line as u32 + 1)) {
            canvas
                .areas
                .clicks
                .push((place, Action::CodeLine(machine.line_of(first))));
        }
        if line + 1 == own {
            canvas.select(place, false);
        }
    }
}
