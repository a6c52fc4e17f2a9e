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
    let shown = text::clip(&readable(value, field.unit), WIDEST_TEXT).into_owned();
    let style = match value {
        Value::Occupancy(occupancy) => {
            let filled = (occupancy.percent() * 4).div_ceil(100).min(
                if occupancy.waves < occupancy.max_waves {
                    3
                } else {
                    4
                },
            ) as usize;
            let style = [
                theme.error,
                theme.warning,
                theme.accent,
                theme.accent,
                theme.good,
            ][filled];
            return Line::from(vec![
                Span::styled("▰".repeat(filled), style),
                Span::styled("▱".repeat(4 - filled), theme.dim),
                format!(" {shown:>5}").into(),
            ]);
        }
        Value::Null | Value::Number(0) | Value::Range(_, 0) => theme.dim,
        Value::Number(_) | Value::Range(..) if field.name.contains("spill") => theme.warning,
        _ => word(&shown, theme),
    };
    Line::styled(shown, style)
}

/// The style of a status or verdict.
pub(super) fn word(word: &str, theme: &Theme) -> Style {
    match word {
        "malformed" | "conflict" => theme.error,
        "partial" | "unsupported" => theme.warning,
        _ => Style::new(),
    }
}

pub(super) fn severity(severity: Severity, theme: &Theme) -> Span<'static> {
    match severity {
        Severity::Error => Span::styled("✗", theme.error),
        _ => Span::styled("!", theme.warning),
    }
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
