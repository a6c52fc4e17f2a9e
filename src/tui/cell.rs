//! How values look, wherever they are shown.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::analysis::findings::Severity;
use crate::query::{Field, Value};
use crate::report::table::readable;
use crate::text;
use crate::tui::theme::Theme;

const WIDEST_TEXT: usize = 28;

pub(super) fn of(field: Field, value: &Value, theme: &Theme) -> Line<'static> {
    // To have all the waves that there can be is no limit.
    if field == Field::LimitedBy && value.text() == "waves" {
        return Line::styled("nothing", theme.dim);
    }
    let shown = text::clip(&readable(value, field.unit), WIDEST_TEXT).into_owned();
    if let Value::Percent(hundredths) = value {
        return Line::from(vec![
            Span::styled(bar(*hundredths as f64 / 10_000.0, 10), theme.accent),
            format!("{shown:>6}").into(),
        ]);
    }
    let Value::Occupancy(occupancy) = value else {
        return Line::styled(shown, theme.tone(value.tone(field.tone)));
    };
    let most = if occupancy.waves < occupancy.max_waves {
        3
    } else {
        4
    };
    let filled = (occupancy.percent() * 4).div_ceil(100).min(most) as usize;
    let style = [
        theme.error,
        theme.warning,
        theme.accent,
        theme.accent,
        theme.good,
    ][filled];
    Line::from(vec![
        Span::styled("▰".repeat(filled), style),
        Span::styled("▱".repeat(4 - filled), theme.dim),
        format!(" {shown:>5}").into(),
    ])
}

/// So that colour is not the only signal.
pub(super) fn mark(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "✗",
        Severity::Warning => "!",
        Severity::Note => "·",
    }
}

pub(super) fn severity(severity: Severity, theme: &Theme) -> Span<'static> {
    Span::styled(mark(severity), theme.tone(severity.tone()))
}

/// A horizontal bar, in halves of a column. It is thin, so that those of neighbouring rows stay apart.
pub(super) fn bar(share: f64, width: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * (width * 2) as f64).ceil() as usize;
    format!(
        "{:width$}",
        "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
    )
}

/// A cell's spans, filled up to `width`.
pub(super) fn padded(cell: Line<'static>, width: usize, to_right: bool) -> Vec<Span<'static>> {
    let padding = Span::raw(" ".repeat(width.saturating_sub(cell.width())));
    let mut spans: Vec<_> = cell
        .spans
        .into_iter()
        .map(|span| Span::styled(span.content, span.style.patch(cell.style)))
        .collect();
    spans.insert(if to_right { 0 } else { spans.len() }, padding);
    spans
}

/// Text with styles on ranges of its bytes; a later one is laid over an earlier.
pub(super) fn painted(
    text: &str,
    styles: impl IntoIterator<Item = (Range<usize>, Style)>,
) -> Vec<Span<'static>> {
    let mut of_byte = vec![Style::new(); text.len()];
    for (range, style) in styles {
        for under in of_byte.iter_mut().take(range.end).skip(range.start) {
            *under = under.patch(style);
        }
    }
    let characters: Vec<_> = text.char_indices().collect();
    let runs = characters.chunk_by(|a, b| of_byte[a.0] == of_byte[b.0]);
    runs.map(|run| {
        Span::styled(
            run.iter().map(|&(_, c)| c).collect::<String>(),
            of_byte[run[0].0],
        )
    })
    .collect()
}
