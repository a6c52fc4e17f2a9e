//! The top and bottom lines.

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use crate::analysis::findings::Severity;
use crate::query::field::Subject;
use crate::text;
use crate::tui::cell;
use crate::tui::detail::Tab;
use crate::tui::draw::Canvas;
use crate::tui::keys::Action;
use crate::tui::model::View;
use crate::tui::prompt::{Prompt, Purpose};
use crate::tui::state::{App, Overlay, Pane};

pub(in crate::tui) fn header(canvas: &mut Canvas, area: Rect, app: &App) {
    let theme = &app.theme;
    let width = usize::from(area.width);
    let views = view_tabs(app, width);
    let views_width = strip_width(&views).min(width);
    let name = text::shorten(&app.title, (width / 3).max(8)).into_owned();
    let room = width.saturating_sub(text::width(&name) + 2 + views_width);
    let mut counts = counts(app);
    while counts.iter().map(|count| count.width() + 3).sum::<usize>() > room {
        counts.remove(0);
    }
    let mut left = Line::from(Span::styled(format!(" {name}"), theme.heading));
    for (index, count) in counts.into_iter().enumerate() {
        left.push_span(Span::styled(
            if index == 0 { "  " } else { " · " },
            theme.dim,
        ));
        left.push_span(count);
    }
    let start = (width - views_width).max(left.width() + 1).min(width) as u16;
    canvas.line(area, 0, left);
    canvas.strip(
        Rect {
            x: area.x + start,
            width: area.width - start,
            ..area
        },
        views,
    );
}

/// A piece of a bar, and what a click on it does.
type Piece = (Line<'static>, Option<Action>);

fn strip_width(pieces: &[Piece]) -> usize {
    pieces.iter().map(|(line, _)| line.width()).sum()
}

/// The least important come first, and are the first to go.
fn counts(app: &App) -> Vec<Span<'static>> {
    let overview = &app.answer.overview;
    let mut counts = Vec::new();
    if overview.files > 1 {
        counts.push(counted(app, overview.files, "file"));
    } else {
        counts.push(counted(app, overview.objects, "object"));
    }
    counts.push(counted(app, overview.processors.len(), "processor"));
    counts.push(counted(app, overview.kernels.len(), "kernel"));
    for (severity, noun) in [(Severity::Warning, "warning"), (Severity::Error, "error")] {
        let number = overview
            .findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count();
        if number > 0 {
            counts
                .push(counted(app, number, noun).style(cell::severity(severity, &app.theme).style));
        }
    }
    let unreadable = overview.inventory.unreadable.len();
    if unreadable > 0 {
        counts.push(Span::styled(
            format!("{unreadable} unreadable"),
            app.theme.error,
        ));
    }
    counts
}

/// "12 kernels", or "12+ kernels" while more are being read.
fn counted(app: &App, number: usize, noun: &str) -> Span<'static> {
    let words = text::count(number, noun);
    if app.answer.overview.is_complete {
        words.into()
    } else {
        words.replacen(' ', "+ ", 1).into()
    }
}

fn view_tabs(app: &App, width: usize) -> Vec<Piece> {
    let mut tabs = Vec::new();
    for view in app.views() {
        let is_current = view == app.question.view;
        let mut words = app.keymap.first_key(&Action::View(view));
        if is_current || width >= 100 {
            words += &format!(" {}", view.title());
        }
        let style = if is_current {
            app.theme.accent.bold().underlined()
        } else {
            app.theme.dim
        };
        tabs.push((
            Line::from(vec![Span::styled(words, style), "  ".into()]),
            Some(Action::View(view)),
        ));
    }
    tabs
}

pub(in crate::tui) fn footer(canvas: &mut Canvas, area: Rect, app: &App) {
    if let Some(Overlay::Prompt(prompt)) = &app.overlay {
        return editing(canvas, area, prompt, app);
    }
    let theme = &app.theme;
    let width = usize::from(area.width);
    let query = text::printable(&app.question.query);
    let mut left = Line::default();
    if !query.is_empty() {
        left.spans.extend([
            Span::styled(" / ", theme.accent),
            Span::raw(text::shorten(&query, width / 2).into_owned()),
            " ".into(),
        ]);
    }
    let status = match &app.message {
        Some(Ok(words)) => Some((words.clone(), theme.good)),
        Some(Err(words)) => Some((words.clone(), theme.error)),
        None if app.intake.watch.has_seen_change => {
            let key = app.keymap.first_key(&Action::Reload);
            Some((
                format!("The input has changed on disk: {key} reloads it"),
                theme.warning,
            ))
        }
        None => None,
    };
    if let Some((words, style)) = status {
        let words = text::printable(&words).into_owned();
        if left.width() + text::width(&words) >= width {
            left = Line::default();
        }
        left.push_span(Span::styled(
            format!(" {}", text::shorten(&words, width.saturating_sub(1))),
            style,
        ));
    } else if let Some(progress) = app.progress() {
        left.push_span(Span::styled(
            format!(
                " {}…",
                text::shorten(
                    &text::printable(&progress),
                    width.saturating_sub(left.width() + 10)
                )
            ),
            theme.dim,
        ));
    }

    let mut keys = hints(app);
    keys.retain(|(action, _)| app.applies(action) && app.keymap.keys(action).next().is_some());
    keys.extend([(Action::Help, "help"), (Action::Quit, "quit")]);
    let mut hints = Vec::new();
    for (action, word) in keys {
        let key = Span::styled(app.keymap.first_key(&action), theme.accent);
        let word = Span::styled(format!(" {word}  "), theme.dim);
        hints.push((Line::from(vec![key, word]), Some(action)));
    }
    // Help and quit are the last to go.
    while !hints.is_empty() && left.width() + 1 + strip_width(&hints) > width {
        hints.remove(hints.len().saturating_sub(3));
    }
    canvas.line(area, 0, left);
    let start = (width - strip_width(&hints)) as u16;
    canvas.strip(
        Rect {
            x: area.x + start,
            width: area.width - start,
            ..area
        },
        hints,
    );
}

/// The keys that matter most right now.
fn hints(app: &App) -> Vec<(Action, &'static str)> {
    let is_objects = app.question.subject == Subject::Objects;
    let back = (app.is_zoomed || !app.trail.is_empty() || !app.viewer.trail.is_empty())
        .then_some((Action::Back, "back"));
    let hints = match (app.focus, app.question.view) {
        (Pane::Details | Pane::Source, _) if app.viewer.source.is_some() => vec![
            Some((Action::Open, "its instructions")),
            Some((Action::ToggleSource, "code")),
            Some((Action::OpenEditor, "edit")),
            Some((Action::NextAdvice, "advice")),
            Some((Action::NextSpill, "spill")),
        ],
        (Pane::Details, _) if let Some(machine) = app.viewer.machine() => {
            let instructions = &machine.explanation.code.listing.instructions;
            let leads_on = app.viewer.index().is_some_and(|index| {
                machine.callees.contains_key(&index) || instructions[index].flow.target().is_some()
            });
            vec![
                leads_on.then_some((Action::Open, "follow")),
                Some((Action::NextMatch(1), "next hit")),
                app.viewer.comparison().map(|_| {
                    (
                        if app.viewer.side == 0 {
                            Action::Right
                        } else {
                            Action::Left
                        },
                        "other side",
                    )
                }),
                Some((Action::NextAdvice, "advice")),
                Some((Action::NextSpill, "spill")),
                Some((Action::ToggleSource, "source")),
                Some((Action::FollowWait, "wait")),
                Some((Action::Trace, "trace")),
                Some((Action::PickLoop, "loops")),
                Some((Action::TogglePtx, "PTX")),
                Some((Action::Edit, "search")),
                Some((Action::NextStage, "whole text")),
                Some((Action::ToggleMask, "mask registers")),
                Some((Action::Peak, "peak")),
                Some((Action::OpenEditor, "edit")),
                Some((Action::CycleTarget(1), "next processor")),
                Some((Action::CycleTab(1), "next tab")),
            ]
        }
        (Pane::Details | Pane::Source, view) => {
            let has_code = app.viewer.document.code.is_some();
            let lead = app.selected_row();
            let has_stages = app.tab == Tab::Source
                && lead.is_some_and(|lead| lead.object.file().launcher.is_some());
            vec![
                Some((Action::CycleTab(1), "next tab")),
                has_code.then_some((Action::Edit, "search")),
                (has_code && app.viewer.search.is_some())
                    .then_some((Action::NextMatch(1), "next hit")),
                has_stages.then_some((Action::NextStage, "next stage")),
                (app.tab == Tab::Compare || (view == View::Diff && app.tab != Tab::Facts))
                    .then_some((Action::ToggleMask, "mask registers")),
                Some((Action::CopySelection, "copy")),
                Some((Action::CycleTarget(1), "next processor")),
                (!app.is_zoomed).then_some((Action::Open, "zoom")),
            ]
        }
        (Pane::Entries, _) => {
            vec![
                Some((Action::Right, "unfold")),
                Some((Action::CyclePane(1), "table")),
                Some((Action::Edit, "filter")),
            ]
        }
        (Pane::Table, View::Kernels) => vec![
            Some((Action::Edit, "filter")),
            (!app.marked.is_empty()).then_some((Action::Compare, "compare")),
            app.selected()
                .and_then(|line| Some(app.answer.lead(line)?.spilling().amount()))
                .filter(|&spills| spills > 0)
                .map(|_| (Action::NextSpill, "spills")),
            Some((Action::PickTarget, "processor")),
            Some((Action::CopySelection, "copy")),
            Some((Action::PickSort, "sort")),
            Some((Action::Open, if is_objects { "kernels" } else { "open" })),
            Some((Action::CycleTab(1), "next tab")),
            Some((
                Action::ToggleObjects,
                if is_objects { "all kernels" } else { "objects" },
            )),
            Some((Action::CyclePane(1), "pane")),
            Some((Action::EditLaunch, "block size")),
        ],
        (Pane::Table, view) => vec![
            Some((
                Action::Open,
                if view == View::Size {
                    "drill down"
                } else {
                    "open"
                },
            )),
            (view == View::Size).then_some((Action::Right, "next grouping")),
            (view == View::Findings).then_some((
                Action::NextAdvice,
                if app.question.with_advice {
                    "no advice"
                } else {
                    "look for advice"
                },
            )),
            (view == View::Diff).then_some((Action::CycleTab(1), "next tab")),
            Some((Action::Edit, "filter")),
            Some((Action::CopySelection, "copy")),
        ],
    };
    back.into_iter()
        .chain(hints.into_iter().flatten())
        .collect()
}

/// The text being typed, and above it the error, the completions or what to type.
fn editing(canvas: &mut Canvas, area: Rect, prompt: &Prompt, app: &App) {
    let theme = &app.theme;
    let (label, advice) = match prompt.purpose {
        Purpose::Filter => (
            " / ",
            "gfx9*  gemm  regs>128  spills>0  uses=HMMA  gpu=H100  /regex/   ↑ history",
        ),
        Purpose::Search => (
            " search: ",
            "text or a regular expression; Enter keeps it, then n and N go through the hits",
        ),
        Purpose::Launch => (
            " block: ",
            "threads per block, then dynamic shared bytes: 256 48k   ↑ ↓ step   empty: the kernel's bound",
        ),
    };
    let typed = prompt.text();
    let cursor = prompt.cursor();
    let room = usize::from(area.width).saturating_sub(label.len() + 1);
    let start = typed[..cursor]
        .char_indices()
        .map(|(at, _)| at)
        .find(|&at| cursor - at <= room * 4 && text::width(&typed[at..cursor]) <= room)
        .unwrap_or(cursor);
    let fault = prompt.error.iter().map(|error| {
        (
            error.span.start.saturating_sub(start)..error.span.end.saturating_sub(start),
            theme.error.underlined(),
        )
    });
    let mut line = Line::from(Span::styled(label, theme.accent));
    line.spans.extend(cell::painted(&typed[start..], fault));
    canvas.line(area, 0, line);
    let column = (label.len() + text::width(&typed[start..cursor])) as u16;
    canvas.areas.cursor = Some(Position::new(
        area.x + column.min(area.width.saturating_sub(1)),
        area.y,
    ));

    let help = match (&prompt.error, &prompt.completions.candidates[..]) {
        (_, candidates @ [_, ..]) => {
            let first = prompt.offered.unwrap_or(0).saturating_sub(3);
            let mut line = Line::from(Span::styled(" Tab  ", theme.accent));
            for (index, candidate) in candidates.iter().enumerate().skip(first).take(64) {
                let style = if prompt.offered == Some(index) {
                    theme.selected
                } else {
                    Default::default()
                };
                line.push_span(Span::styled(text::printable(candidate).into_owned(), style));
                line.push_span("  ");
            }
            line
        }
        (Some(error), _) => {
            Line::styled(format!(" {}", text::printable(&error.message)), theme.error)
        }
        (None, _) => Line::styled(format!(" {advice}"), theme.dim),
    };
    let above = Rect {
        y: area.y.saturating_sub(1),
        height: area.height.min(area.y),
        ..area
    };
    Clear.render(above, canvas.buffer);
    canvas.line(above, 0, help);
}
