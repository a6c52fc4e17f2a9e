//! Machine code: loops in the margin, a bar of live registers, and the source beside or below it.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::details::highlighted;
use crate::isa::{Position, glossary};
use crate::text;
use crate::tui::detail::Code;
use crate::tui::detail::machine::Machine;
use crate::tui::draw::Canvas;
use crate::tui::state::{App, Pane};

/// From this width on, the source stands beside the code.
const WIDE: u16 = 110;
const DEEPEST_DRAWN: usize = 6;
const EIGHTHS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub(super) fn draw(canvas: &mut Canvas, mut area: Rect, code: &Code, machine: &Machine, app: &App) {
    let Some(index) = machine.index_at(app.viewer.cursor()) else {
        return;
    };
    let frames = machine.explanation.frames_near(index);
    let has_source = machine.sources.values().any(|file| file.text.is_some());
    let is_beside = has_source && area.width >= WIDE && area.height >= 8;
    let below = [
        (!frames.is_empty() && !is_beside).then(|| origin(machine, index, app)),
        Some(about(machine, index, area.width.into(), app)),
    ];
    for line in below
        .into_iter()
        .flatten()
        .take(usize::from(area.height) / 4)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        area.height -= 1;
        canvas.line(
            Rect {
                y: area.bottom(),
                height: 1,
                ..area
            },
            0,
            line,
        );
    }
    if is_beside {
        let widths = [
            Constraint::Length((area.width * 2 / 5).min(84)),
            Constraint::Fill(1),
        ];
        let [left, right] = Layout::horizontal(widths).spacing(2).areas(area);
        // The user's own line above, and the kernel's line that it was inlined into below.
        let origin = machine.explanation.origin(index);
        let own = origin
            .iter()
            .flat_map(|origin| [Some(&origin.line), origin.inlined_into.as_ref()])
            .flatten();
        let mut shown = Vec::new();
        let mut heights = Vec::new();
        for position in own {
            let Some(source) = machine
                .sources
                .get(&position.file)
                .and_then(|file| file.text.as_ref())
            else {
                continue;
            };
            // A short file leaves its room to the one below.
            let height = (source.lines.len() + 2).min(usize::from(left.height) / 2);
            heights.push(Constraint::Length(height as u16));
            shown.push(position);
        }
        if let Some(last) = heights.last_mut() {
            *last = Constraint::Fill(1);
        }
        let parts = Layout::vertical(heights).split(left);
        for (position, part) in shown.into_iter().zip(parts.iter()) {
            source(canvas, *part, machine, position, app);
        }
        area = right;
    }
    canvas.areas.panes.push((Pane::Details, area));
    listing(canvas, area, code, machine, app);
}

fn listing(canvas: &mut Canvas, area: Rect, code: &Code, machine: &Machine, app: &App) {
    let viewer = &app.viewer;
    let theme = &app.theme;
    let analysis = &machine.explanation.code;
    let instructions = &analysis.listing.instructions;
    let deepest = analysis
        .loops
        .all
        .iter()
        .map(|each| each.depth as usize)
        .max()
        .unwrap_or(0)
        .min(DEEPEST_DRAWN);
    let digits = format!("{:04x}", instructions.last().map_or(0, |last| last.offset)).len();
    let live_digits = analysis
        .live(0)
        .map(|_| machine.registers.to_string().len());
    for (row, line) in (viewer.top..code.file.len())
        .take(area.height.into())
        .enumerate()
    {
        let Some(index) = machine.index_at(line) else {
            continue;
        };
        let is_label = machine.line_of(index) != line;
        let instruction = if is_label {
            None
        } else {
            Some(&instructions[index])
        };
        let mut spans = vec![
            Span::raw(" "),
            Span::styled(loop_marks(machine, line, index, deepest), theme.accent),
        ];
        if let Some(digits) = live_digits {
            spans.push(match instruction.and(analysis.live(index)) {
                Some(live) => {
                    let eighths = (u32::from(live.total) * 8)
                        .div_ceil(machine.registers)
                        .clamp(1, 8) as usize;
                    let style = if eighths == 8 {
                        theme.warning
                    } else {
                        theme.good
                    };
                    Span::styled(
                        format!("{} {:>digits$} ", EIGHTHS[eighths - 1], live.total),
                        style,
                    )
                }
                None => " ".repeat(digits + 3).into(),
            });
        }
        if let Some(instruction) = instruction {
            spans.push(Span::styled(
                format!("{:0digits$x}", instruction.offset),
                theme.dim,
            ));
            spans.push(Span::styled(
                if instruction.is_spill { " ! " } else { "   " },
                theme.warning.bold(),
            ));
        }
        let taken = spans.iter().map(Span::width).sum::<usize>();
        spans.extend(highlighted(
            code,
            line,
            usize::from(area.width).saturating_sub(taken),
            app,
        ));
        let mut text = Line::from(spans);
        // Each run of instructions is headed by its line, where that leaves the instruction whole.
        if !is_label
            && let Some(own) = own_line(machine, index)
            && (row == 0 || index == 0 || own_line(machine, index - 1).as_ref() != Some(&own))
            && let own = own.to_string()
            && let Some(gap @ 2..) =
                usize::from(area.width).checked_sub(text.width() + text::width(&own))
        {
            text.push_span(Span::styled(" ".repeat(gap) + &own, theme.dim));
        }
        let place = canvas.line(area, row, text);
        if line == viewer.cursor() {
            canvas.select(place, app.focus == Pane::Details);
        }
    }
}

fn own_line(machine: &Machine, index: usize) -> Option<Position> {
    Some(machine.explanation.origin(index)?.line)
}

/// A column for each depth: a loop's first and last line have corners.
fn loop_marks(machine: &Machine, line: usize, index: usize, deepest: usize) -> String {
    let loops = &machine.explanation.code.loops;
    let mut marks = vec![' '; deepest + usize::from(deepest > 0)];
    for id in loops.around(index) {
        let lines = &machine.loop_lines[id];
        let column = loops.all[id].depth as usize - 1;
        if lines.contains(&line)
            && let Some(mark) = marks[..deepest].get_mut(column)
        {
            *mark = match (line == lines.start, line + 1 == lines.end) {
                (true, _) => '┌',
                (_, true) => '└',
                _ => '│',
            };
        }
    }
    marks.into_iter().collect()
}

const EDITED: &str = " (saved since the build)";

/// The cursor's source line.
fn origin(machine: &Machine, index: usize, app: &App) -> Line<'static> {
    let Some(origin) = machine.explanation.origin(index) else {
        return Line::default();
    };
    let source = machine
        .sources
        .get(&origin.line.file)
        .and_then(|file| file.text.as_ref());
    let text = match source.and_then(|source| {
        source
            .lines
            .get((origin.line.line as usize).checked_sub(1)?)
    }) {
        Some(text) => Span::raw(text.trim().to_owned()),
        None => Span::styled(
            format!(
                "{} is not here: see --source-map",
                text::printable(&origin.line.file)
            ),
            app.theme.dim,
        ),
    };
    let near = if machine.explanation.code.frames(index).is_empty() {
        "near "
    } else {
        ""
    };
    let edited = if source.is_some_and(|source| source.is_newer) {
        EDITED
    } else {
        ""
    };
    Line::from(vec![
        Span::styled(format!("{near}{origin}{edited}  "), app.theme.accent),
        text,
    ])
}

/// What the cursor's instruction does.
fn about(machine: &Machine, index: usize, width: usize, app: &App) -> Line<'static> {
    let code = &machine.explanation.code;
    let mnemonic = &code.listing.instructions[index].mnemonic;
    let meaning =
        glossary::describe(mnemonic).map_or(String::new(), |meaning| format!(" {meaning}"));
    let live = code.live(index).map_or(String::new(), |live| {
        let accumulators = if live.accumulator > 0 {
            format!(", {} accumulator", live.accumulator)
        } else {
            String::new()
        };
        format!(
            " · live: {} vector{accumulators}, {} scalar",
            live.vector, live.scalar
        )
    });
    let room = width.saturating_sub(mnemonic.len());
    let words = if meaning.len() + live.len() <= room {
        meaning + &live
    } else {
        text::clip(&meaning, room).into_owned()
    };
    Line::from(vec![
        Span::raw(text::printable(mnemonic).into_owned()),
        Span::styled(words, app.theme.dim),
    ])
}

fn source(canvas: &mut Canvas, area: Rect, machine: &Machine, position: &Position, app: &App) {
    let theme = &app.theme;
    let file = &machine.sources[&position.file];
    let (lines, is_newer) = file
        .text
        .as_ref()
        .map_or((&[][..], false), |source| (&source.lines, source.is_newer));
    let title = format!("{position}{} ", if is_newer { EDITED } else { "" });
    let heading = if file.spills.is_empty() {
        ""
    } else {
        " spills"
    };
    let rule =
        "─".repeat(usize::from(area.width).saturating_sub(text::width(&title) + heading.len()));
    canvas.line(
        area,
        0,
        Line::from(vec![
            Span::styled(title, theme.accent),
            Span::styled(rule + heading, theme.dim),
        ]),
    );
    let height = usize::from(area.height).saturating_sub(1);
    let at = (position.line as usize).saturating_sub(1);
    let top = at
        .saturating_sub(height / 2)
        .min(lines.len().saturating_sub(height));
    let digits = lines.len().to_string().len();
    let shown = &lines[top..lines.len().min(top + height)];
    let indents = shown
        .iter()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len());
    let indent = indents.min().unwrap_or(0);
    for (row, words) in shown.iter().enumerate() {
        let number = top + row + 1;
        let spills = file
            .spills
            .get(&(number as u32))
            .map_or(String::new(), |&count| {
                format!(" ! {}", text::grouped(count as u64))
            });
        let room = usize::from(area.width).saturating_sub(digits + 2 + spills.len());
        let words = format!(
            "{:room$}",
            text::clip(words.get(indent..).unwrap_or_default(), room)
        );
        let spans = vec![
            Span::styled(format!(" {number:>digits$} "), theme.dim),
            Span::styled(words, Style::new()),
            Span::styled(spills, theme.warning),
        ];
        let place = canvas.line(area, row + 1, spans.into());
        if number == at + 1 {
            canvas.select(place, true);
        }
    }
}
