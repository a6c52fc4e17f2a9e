//! Occupancy against block size, with the assumed size marked.

use ratatui::text::{Line, Span};

use super::{Page, Row};
use crate::analysis::variants::{self, BlockChoice};
use crate::query::Context;

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
/// The columns of the scale on the left, and of the axis' last words on the right.
const MARGIN: usize = 5;
const AFTER: usize = 14;
const WIDEST_BAR: usize = 6;

pub(super) fn write(page: &mut Page, lead: &Row, context: &Context) {
    let Some(now) = lead.occupancy(context.launch_of(lead)) else {
        return;
    };
    let choices = variants::block_choices(lead, context);
    let room = page.width.saturating_sub(MARGIN + AFTER);
    if choices.len() < 2 || room < choices.len() {
        return;
    }
    let bar = (room / choices.len()).min(WIDEST_BAR);
    let height: u32 = if page.is_zoomed { 6 } else { 3 };
    let current = choices
        .iter()
        .position(|choice| choice.threads >= now.block);
    for level in (0..height).rev() {
        let label = match level {
            0 => "0".to_owned(),
            _ if level + 1 == height => now.max_waves.to_string(),
            _ => String::new(),
        };
        let mut line = Line::from(Span::styled(format!("{label:>3} │"), page.theme.dim));
        for (index, choice) in choices.iter().enumerate() {
            let eighths = choice.occupancy.map_or(0, |found| {
                (found.waves * height * 8).div_ceil(found.max_waves)
            });
            let glyph = EIGHTHS[eighths.saturating_sub(level * 8).min(8) as usize];
            let style = if current == Some(index) {
                page.theme.accent
            } else {
                page.theme.dim
            };
            line.push_span(Span::styled(
                format!("{:bar$}", glyph.repeat((bar - 1).max(1))),
                style,
            ));
        }
        page.lines.push(line);
    }
    let mut axis = vec![' '; choices.len() * bar + 8];
    if let Some(index) = current {
        add_label(&mut axis, index * bar, &format!("▲{}", now.block));
    }
    for (index, BlockChoice { threads, .. }) in choices.iter().enumerate() {
        if threads.is_power_of_two() || *threads == 768 {
            add_label(&mut axis, index * bar, &threads.to_string());
        }
    }
    let axis: String = axis.into_iter().collect();
    page.lines.push(Line::styled(
        format!("{:MARGIN$}{}  threads", "", axis.trim_end()),
        page.theme.dim,
    ));
}

/// Unless it would touch another.
fn add_label(axis: &mut [char], at: usize, label: &str) {
    let end = (at + label.chars().count() + 1).min(axis.len());
    if axis[at.saturating_sub(1)..end].iter().all(|&c| c == ' ') {
        for (slot, c) in axis.iter_mut().skip(at).zip(label.chars()) {
            *slot = c;
        }
    }
}
