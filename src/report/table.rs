//! Aligned text, fitted to a terminal or left whole for a pipe.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;
use rayon::prelude::*;

use super::{CHUNK, Listing, Screen};
use crate::query::Value;
use crate::query::field::Unit;
use crate::text;

const GAP: usize = 2;
/// Text is cut to this before any column is left out.
const NARROWEST_TEXT: usize = 28;
/// In a pipe, a longer cell pushes the rest of its line instead of widening every line.
const WIDEST_PADDING: usize = 120;

/// A value as a person reads it: rounded bytes, and a dash for what is unknown.
pub(crate) fn readable<'v>(value: &'v Value, unit: Unit) -> Cow<'v, str> {
    match (value, unit) {
        (Value::Null, _) => "–".into(),
        (Value::Percent(hundredths), _) => text::percent(*hundredths).into(),
        (Value::Number(time) | Value::Range(time, _), Unit::Nanoseconds) => {
            text::duration(*time).into()
        }
        (Value::Range(least, most), Unit::Bytes) if text::bytes(*least) != text::bytes(*most) => {
            let least = text::bytes(*least);
            let most = text::bytes(*most);
            let unit = most.rfind(' ').map_or("", |at| &most[at..]);
            // Without its unit, the lower end of "256 B–8 K" would read as kilobytes.
            let bare = if least != "0" && !least.contains(' ') && !unit.is_empty() {
                " B"
            } else {
                ""
            };
            format!(
                "{}{bare}–{most}",
                least.strip_suffix(unit).unwrap_or(&least)
            )
            .into()
        }
        (Value::Range(least, most), Unit::Count) if least != most => {
            format!("{least}–{most}").into()
        }
        (Value::Number(number) | Value::Range(number, _), Unit::Bytes) => {
            text::bytes(*number).into()
        }
        _ => exact(value),
    }
}

fn exact<'v>(value: &'v Value) -> Cow<'v, str> {
    match value.text() {
        _ if *value == Value::Null => "-".into(),
        Cow::Borrowed(raw) => text::printable(raw),
        Cow::Owned(raw) => text::printable(&raw).into_owned().into(),
    }
}

pub(super) fn write(listing: &Listing, out: &mut dyn Write, screen: Screen) -> io::Result<()> {
    if listing.len == 0 || listing.columns.is_empty() {
        return Ok(());
    }
    let layout = Layout::of(listing, screen);
    let mut headings = Vec::new();
    for (index, column) in listing.columns.iter().enumerate() {
        layout.add_cell(
            &mut headings,
            index,
            &text::printable(&column.heading),
            screen.heading(),
        )?;
    }
    end_line(&mut headings);
    out.write_all(&headings)?;
    listing.write_rows(out, |row, line| {
        for (index, value) in listing.cells(row).enumerate() {
            let column = &listing.columns[index];
            layout.add_cell(
                line,
                index,
                &shown(&value, column.unit, screen),
                screen.style(value.tone(column.tone)),
            )?;
        }
        end_line(line);
        Ok(())
    })
}

fn shown<'v>(value: &'v Value, unit: Unit, screen: Screen) -> Cow<'v, str> {
    if screen.width.is_some() {
        readable(value, unit)
    } else {
        exact(value)
    }
}

fn end_line(line: &mut Vec<u8>) {
    while line.pop_if(|byte| *byte == b' ').is_some() {}
    line.push(b'\n');
}

struct Layout {
    screen: Screen,
    units: Vec<Unit>,
    /// 0 for a column that is left out.
    widths: Vec<usize>,
}

impl Layout {
    fn of(listing: &Listing, screen: Screen) -> Self {
        let mut layout = Self {
            screen,
            units: Vec::new(),
            widths: Vec::new(),
        };
        for (index, column) in listing.columns.iter().enumerate() {
            layout.units.push(column.unit);
            layout
                .widths
                .push(widest_cell(listing, index, screen).max(text::width(&column.heading)));
        }
        match screen.width {
            Some(available) => layout.fit(available),
            None => {
                layout.widths = layout
                    .widths
                    .iter()
                    .map(|&width| width.min(WIDEST_PADDING))
                    .collect()
            }
        }
        layout
    }

    fn add_cell(
        &self,
        line: &mut Vec<u8>,
        column: usize,
        cell: &str,
        style: Style,
    ) -> io::Result<()> {
        let width = self.widths[column];
        if width == 0 {
            return Ok(());
        }
        let mut cell = if self.screen.width.is_some() {
            text::shorten(cell, width)
        } else {
            cell.into()
        };
        if self.screen.ascii {
            cell = text::to_ascii(&cell).into();
        }
        let padding = width.saturating_sub(text::width(&cell));
        let before = if self.units[column].is_numeric() {
            padding
        } else {
            0
        };
        line.resize(line.len() + before, b' ');
        if style.is_plain() {
            line.extend_from_slice(cell.as_bytes());
        } else {
            write!(line, "{style}{cell}{style:#}")?;
        }
        line.resize(line.len() + padding - before + GAP, b' ');
        Ok(())
    }

    fn is_text(&self, column: usize) -> bool {
        matches!(self.units[column], Unit::Text | Unit::Target)
    }

    fn capped(&self, column: usize, cap: usize) -> usize {
        if self.is_text(column) {
            self.widths[column].min(cap)
        } else {
            self.widths[column]
        }
    }

    /// Of a line in which no text is wider than `cap`.
    fn total(&self, cap: usize) -> usize {
        let widths = (0..self.widths.len()).map(|column| self.capped(column, cap));
        let with_gaps: usize = widths
            .filter(|&width| width > 0)
            .map(|width| width + GAP)
            .sum();
        with_gaps.saturating_sub(GAP)
    }

    /// Narrows text columns, the widest first, then leaves out others from the right.
    fn fit(&mut self, available: usize) {
        for column in (1..self.widths.len()).rev() {
            if !self.is_text(column) && self.total(NARROWEST_TEXT) > available {
                self.widths[column] = 0;
            }
        }
        let cap = (1..=available)
            .rev()
            .find(|&cap| self.total(cap) <= available)
            .unwrap_or(1);
        self.widths = (0..self.widths.len())
            .map(|column| self.capped(column, cap))
            .collect();
    }
}

fn widest_cell(listing: &Listing, column: usize, screen: Screen) -> usize {
    let unit = listing.columns[column].unit;
    // Nothing follows the last column, so its long names need not be measured.
    if screen.width.is_none() && column + 1 == listing.columns.len() && !unit.is_numeric() {
        return 0;
    }
    let rows = (0..listing.len).into_par_iter().with_min_len(CHUNK);
    let widths = rows.map(|row| match (listing.cell)(row, column) {
        Value::Number(number) if screen.width.is_none() => {
            number.checked_ilog10().unwrap_or(0) as usize + 1
        }
        value => text::width(&shown(&value, unit, screen)),
    });
    widths.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Column, Format};

    fn rendered(width: Option<usize>) -> String {
        let columns = vec![
            Column::new("regs", Unit::Count),
            Column::new("shared", Unit::Bytes),
            Column::new("name", Unit::Text),
        ];
        let rows = vec![
            vec![
                8u32.into(),
                16384u32.into(),
                "a_name_that_is_much_too_long_for_it\x1b".into(),
            ],
            vec![Value::Range(9, 24), Value::Null, "b".into()],
        ];
        let mut out = Vec::new();
        Listing::of_values("rows", columns, rows)
            .write(
                &mut out,
                Format::Table,
                Screen {
                    width,
                    ..Screen::default()
                },
            )
            .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_pipe_gets_everything() {
        assert_eq!(
            rendered(None),
            "regs  shared  name\n   8   16384  a_name_that_is_much_too_long_for_it\\u{1b}\n9-24       -  b\n"
        );
    }

    #[test]
    fn a_terminal_gets_what_fits() {
        assert_eq!(
            rendered(Some(43)),
            "regs  shared  name\n   8    16 K  a_name_that_is…g_for_it\\u{1b}\n9–24       –  b\n"
        );
        assert!((8..60).all(|width| {
            rendered(Some(width))
                .lines()
                .all(|line| text::width(line) <= width)
        }));
    }
}
