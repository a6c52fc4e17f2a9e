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
    let overview = &app.answer.overview;
    let theme = &app.theme;
    let width = usize::from(area.width);
    let more = if overview.is_complete { "" } else { "+" };
    let counted =
        |number: usize, noun: &str| text::count(number, noun).replacen(' ', &format!("{more} "), 1);
    let findings = |severity: Severity, noun: &str| {
        let number = overview
            .findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count();
        (number > 0)
            .then(|| Span::styled(counted(number, noun), cell::severity(severity, theme).style))
    };
    let files = overview.files;
    let unreadable = overview.inventory.unreadable.len();
    // The least important come first, and are the first to go.
    let counts = [
        Some(
            if files > 1 {
                counted(files, "file")
            } else {
                counted(overview.objects, "object")
            }
            .into(),
        ),
        Some(counted(overview.processors.len(), "processor").into()),
        Some(counted(overview.kernels.len(), "kernel").into()),
        findings(Severity::Warning, "warning"),
        findings(Severity::Error, "error"),
        (unreadable > 0).then(|| Span::styled(format!("{unreadable} unreadable"), theme.error)),
    ];
    let mut counts: Vec<_> = counts.into_iter().flatten().collect();

    let views = app.views().iter().map(|&view| {
        let key = app.keymap.first_key(&Action::View(view));
        let is_current = view == app.question.view;
        let title = if is_current || width >= 100 {
            format!(" {}", view.title())
        } else {
            String::new()
        };
        let style = if is_current {
            theme.accent.bold().underlined()
        } else {
            theme.dim
        };
        (
            Line::from(vec![Span::styled(key + &title, style), "  ".into()]),
            Some(Action::View(view)),
        )
    });
    let views: Vec<_> = views.collect();
    let views_width = views
        .iter()
        .map(|(piece, _)| piece.width())
        .sum::<usize>()
        .min(width);
    let name = text::shorten(&app.title, (width / 3).max(8)).into_owned();
    let needed = |counts: &[Span]| {
        text::width(&name) + 2 + counts.iter().map(|count| count.width() + 3).sum::<usize>()
    };
    while !counts.is_empty() && needed(&counts) + views_width > width {
        counts.remove(0);
    }
    let mut left = Line::from(Span::styled(format!(" {name}"), theme.heading));
    for (index, count) in counts.into_iter().enumerate() {
        left.spans.extend([
            Span::styled(if index == 0 { "  " } else { " · " }, theme.dim),
            count,
        ]);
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
    let reload = || {
        format!(
            "The input has changed on disk: {} reloads it",
            app.keymap.first_key(&Action::Reload)
        )
    };
    let status = match &app.message {
        Some(Ok(words)) => Some((words.clone(), theme.good)),
        Some(Err(words)) => Some((words.clone(), theme.error)),
        None if app.watch.has_seen_change => Some((reload(), theme.warning)),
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

    let hint = |(action, word): (Action, &str)| {
        let key = Span::styled(app.keymap.first_key(&action), theme.accent);
        (
            Line::from(vec![key, Span::styled(format!(" {word}  "), theme.dim)]),
            Some(action),
        )
    };
    let mut hints: Vec<_> = hints(app)
        .into_iter()
        .chain([(Action::Help, "help"), (Action::Quit, "quit")])
        .map(hint)
        .collect();
    let hints_width = |hints: &[(Line, Option<Action>)]| {
        hints.iter().map(|(hint, _)| hint.width()).sum::<usize>()
    };
    while !hints.is_empty() && left.width() + 1 + hints_width(&hints) > width {
        hints.remove(hints.len().saturating_sub(3));
    }
    canvas.line(area, 0, left);
    let start = (width - hints_width(&hints)) as u16;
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
        (Pane::Details, _) if let Some(machine) = app.viewer.machine() => {
            let code = &machine.explanation.code;
            let index = machine.index_at(app.viewer.cursor());
            let leads_on = |index: usize| {
                machine.callees.contains_key(&index)
                    || code.listing.instructions[index].flow.target().is_some()
            };
            vec![
                index
                    .is_some_and(leads_on)
                    .then_some((Action::Open, "follow")),
                (!machine.explanation.sites.is_empty()).then_some((Action::NextSpill, "spill")),
                code.live(0).map(|_| (Action::Peak, "peak")),
                (!code.loops.all.is_empty()).then_some((Action::NextLoop, "loop")),
                Some((Action::Edit, "search")),
                app.viewer
                    .search
                    .as_ref()
                    .map(|_| (Action::NextMatch(1), "next hit")),
                Some((Action::Compare, "compare")),
                Some((Action::ToggleEncodings, "encodings")),
                Some((Action::CycleTarget(1), "next processor")),
                Some((Action::CycleTab(1), "next tab")),
            ]
        }
        (Pane::Details, view) => {
            let has_code = app.viewer.document.code.is_some();
            let lead = app.selected().and_then(|line| app.answer.lead(line));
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
                .and_then(|line| app.answer.lead(line)?.spills())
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
            let styled = |(index, candidate): (usize, &String)| {
                [
                    Span::styled(
                        text::printable(candidate).into_owned(),
                        if prompt.offered == Some(index) {
                            theme.selected
                        } else {
                            Default::default()
                        },
                    ),
                    "  ".into(),
                ]
            };
            std::iter::once(Span::styled(" Tab  ", theme.accent))
                .chain(
                    candidates
                        .iter()
                        .enumerate()
                        .skip(first)
                        .take(64)
                        .flat_map(styled),
                )
                .collect()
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
