//! A function's instructions: loops in the margin, a bar of live registers, and its source and PTX where there is room.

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

use super::source::{self, EDITED};
use crate::isa::Class;
use crate::tui::keys::Action;

/// From this width on, two panes stand side by side; and three.
const WIDE: u16 = 110;
const VERY_WIDE: u16 = 150;
/// The loops, the live registers and the offset before an instruction.
const CODE_MARGINS: usize = 20;
const PTX_WIDTH: usize = 46;
const DEEPEST_DRAWN: usize = 6;
const EIGHTHS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub(super) fn draw(canvas: &mut Canvas, mut area: Rect, code: &Code, machine: &Machine, app: &App) {
    let viewer = &app.viewer;
    let Some(index) = machine.index_at(viewer.cursor()) else {
        return;
    };
    let is_roomy = area.width >= WIDE && area.height >= 8;
    let wants_ptx = machine.ptx.is_some()
        && viewer
            .shows_ptx
            .unwrap_or(area.width >= VERY_WIDE || (is_roomy && !machine.has_source()));
    let has_source = machine.has_source()
        && (viewer.source.is_some() || (is_roomy && (!wants_ptx || area.width >= VERY_WIDE)));

    let mut below = advice(machine, index, area.width.into(), app);
    if !has_source && !machine.explanation.frames_near(index).is_empty() {
        below.push(origin(machine, index, app));
    }
    below.push(about(machine, index, area.width.into(), app));
    below.truncate(usize::from(area.height) / 4 + usize::from(area.height > 12));
    for line in below.into_iter().rev() {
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

    if !is_roomy {
        if has_source {
            return source::draw(canvas, area, machine, index, app);
        }
        if wants_ptx {
            let [upper, lower] =
                Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)]).areas(area);
            source::ptx(canvas, lower, machine, index, app);
            area = upper;
        }
    } else {
        // Each gets a share of the width by what it needs.
        let source_width = machine
            .sources
            .values()
            .map(|file| file.width)
            .max()
            .unwrap_or(0)
            .clamp(30, 100)
            + source::MARGINS;
        let code_width = machine.usual_width.clamp(24, 72)
            + CODE_MARGINS
            + if viewer.shows_encodings { 36 } else { 0 };
        let has_ptx = wants_ptx && (!has_source || area.width >= VERY_WIDE);
        let needs = [
            (has_source, source_width),
            (has_ptx, PTX_WIDTH),
            (true, code_width),
        ];
        let widths = needs
            .iter()
            .filter(|(is_shown, _)| *is_shown)
            .map(|&(_, width)| Constraint::Fill(width as u16));
        let parts = Layout::horizontal(widths).spacing(2).split(area);
        if has_source {
            source::draw(canvas, parts[0], machine, index, app);
        }
        if has_ptx {
            source::ptx(canvas, parts[parts.len() - 2], machine, index, app);
        }
        area = parts[parts.len() - 1];
    }
    canvas.areas.panes.push((Pane::Details, area));
    canvas.areas.shows_code = true;
    listing(canvas, area, code, machine, app);
}

/// What is advised of the cursor's instruction, or of the source's line.
fn advice(machine: &Machine, index: usize, width: usize, app: &App) -> Vec<Line<'static>> {
    let is_meant = |advised: &usize| match &app.viewer.source {
        Some(position) => machine
            .instructions_of(position)
            .binary_search(advised)
            .is_ok(),
        None => *advised == index,
    };
    let Some(finding) = machine
        .advised
        .iter()
        .position(is_meant)
        .map(|place| &machine.explanation.findings[place])
    else {
        return Vec::new();
    };
    let words = text::printable(&finding.message);
    let words = format!("▲ {}: {words}.", finding.code.name());
    text::wrap(&words, width)
        .into_iter()
        .take(3)
        .map(|line| Line::styled(line.to_owned(), app.theme.warning))
        .collect()
}

/// Matrix, memory and wait instructions stand out.
fn opcode_style(machine: &Machine, index: usize, app: &App) -> Style {
    let theme = &app.theme;
    let instruction = &machine.explanation.code.listing.instructions[index];
    let is_wait = ["s_wait", "DEPBAR", "WARPGROUP"]
        .iter()
        .any(|start| instruction.mnemonic.starts_with(start))
        && instruction.mnemonic != "s_wait_alu";
    match instruction.class {
        Class::Matrix => theme.good.bold(),
        Class::Memory => theme.accent.bold(),
        Class::Shared => theme.keyword.bold(),
        Class::Scratch => theme.error,
        Class::Barrier => theme.warning.bold(),
        _ if is_wait => theme.warning.bold(),
        Class::Branch => Style::reset().bold(),
        Class::Other | Class::Unknown => Style::reset(),
    }
}

fn listing(canvas: &mut Canvas, area: Rect, code: &Code, machine: &Machine, app: &App) {
    let viewer = &app.viewer;
    let theme = &app.theme;
    let analysis = &machine.explanation.code;
    let instructions = &analysis.listing.instructions;
    let last = instructions.last().map_or(0, |last| last.offset);
    let digits = if analysis.is_ptx() {
        last.to_string().len()
    } else {
        format!("{last:04x}").len()
    };
    let samples = app.samples();
    let sample_digits = samples
        .and_then(|samples| samples.values().max())
        .map_or(0, |most| most.to_string().len());
    let of_source_line = viewer
        .source
        .as_ref()
        .map_or(&[][..], |position| machine.instructions_of(position));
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
            Span::styled(loop_marks(machine, line, index), theme.accent),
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
            let offset = instruction.offset;
            spans.push(Span::styled(
                if analysis.is_ptx() {
                    format!("{offset:digits$}")
                } else {
                    format!("{offset:0digits$x}")
                },
                theme.dim,
            ));
            if let Some(samples) = samples {
                let count = samples.get(&offset).map(u64::to_string).unwrap_or_default();
                spans.push(Span::styled(
                    format!(" {count:>sample_digits$}"),
                    theme.error,
                ));
            }
            let alarm = if machine.advised.contains(&index) {
                " ▲"
            } else if instruction.is_spill {
                " !"
            } else {
                "  "
            };
            let sign = viewer
                .sign(line)
                .or(of_source_line.binary_search(&index).ok().map(|_| "→"));
            spans.extend([
                Span::styled(alarm, theme.warning.bold()),
                Span::styled(sign.unwrap_or(" "), theme.accent.bold()),
            ]);
        }
        let taken = spans.iter().map(Span::width).sum::<usize>();
        spans.extend(highlighted(
            code,
            line,
            usize::from(area.width).saturating_sub(taken),
            instruction.map(|_| opcode_style(machine, index, app)),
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
        canvas.areas.clicks.push((place, Action::CodeLine(line)));
        if line == viewer.cursor() {
            canvas.select(place, app.focus == Pane::Details && viewer.source.is_none());
        }
    }
}

fn own_line(machine: &Machine, index: usize) -> Option<Position> {
    Some(machine.explanation.origin(index)?.line)
}

/// A column for each depth: a loop's first and last line have corners.
pub(in crate::tui) fn loop_marks(machine: &Machine, line: usize, index: usize) -> String {
    let deepest = machine.deepest.min(DEEPEST_DRAWN);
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
    let mut waits = String::new();
    if let count @ 1.. = code.awaited_by(index).count() {
        waits = format!(" · waits for {}", text::count(count, "load"));
    }
    if let Some(samples) = app.samples()
        && let Some(count) = samples.get(&code.listing.instructions[index].offset)
    {
        let all: f64 = samples.values().map(|&count| count as f64).sum();
        waits += &format!(" · {:.1}% of the samples", *count as f64 * 100.0 / all);
    }
    if let Some(stall) = code.stalls.get(index) {
        waits += &format!(" · stall {stall}");
    }
    let room = width.saturating_sub(mnemonic.len());
    let meaning =
        text::clip(&meaning, room.saturating_sub(text::width(&waits))).into_owned() + &waits;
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
