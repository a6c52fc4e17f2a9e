//! Aligned text, fitted to a terminal or left whole for a pipe.

use std::borrow::Cow;
use std::io::{self, Write};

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
    fn shown<'v>(value: &'v Value, unit: Unit, screen: Screen) -> Cow<'v, str> {
        if screen.width.is_some() {
            readable(value, unit)
        } else {
            exact(value)
        }
    }
    let columns = &listing.columns;
    let natural_width = |column: usize| {
        let width = |row| match (listing.cell)(row, column) {
            Value::Number(number) if screen.width.is_none() => {
                number.checked_ilog10().unwrap_or(0) as usize + 1
            }
            value => text::width(&shown(&value, columns[column].unit, screen)),
        };
        let widest = match listing.len {
            // Nothing follows the last column, so its long names need not be measured.
            _ if screen.width.is_none()
                && column + 1 == columns.len()
                && !columns[column].unit.is_numeric() =>
            {
                None
            }
            ..=CHUNK => (0..listing.len).map(width).max(),
            _ => (0..listing.len)
                .into_par_iter()
                .with_min_len(CHUNK)
                .map(width)
                .max(),
        };
        widest
            .unwrap_or(0)
            .max(text::width(&columns[column].heading))
    };
    let mut widths: Vec<_> = (0..columns.len()).map(natural_width).collect();
    match screen.width {
        Some(available) => fit(
            &mut widths,
            &columns.iter().map(|column| column.unit).collect::<Vec<_>>(),
            available,
        ),
        None => widths
            .iter_mut()
            .for_each(|width| *width = WIDEST_PADDING.min(*width)),
    }

    let add_cell = |line: &mut Vec<u8>, column: usize, cell: &str, style: &str| {
        if widths[column] == 0 {
            return;
        }
        let cell = if screen.width.is_some() {
            text::shorten(cell, widths[column])
        } else {
            cell.into()
        };
        let cell = if screen.ascii {
            text::to_ascii(&cell).into()
        } else {
            cell
        };
        let padding = widths[column].saturating_sub(text::width(&cell));
        let (before, after) = if columns[column].unit.is_numeric() {
            (padding, GAP)
        } else {
            (0, padding + GAP)
        };
        let (on, off) = if screen.colour && !style.is_empty() {
            (style, "\x1b[0m")
        } else {
            ("", "")
        };
        line.resize(line.len() + before, b' ');
        for piece in [on, &cell, off].iter() {
            line.extend_from_slice(piece.as_bytes());
        }
        line.resize(line.len() + after, b' ');
    };
    let end_line = |line: &mut Vec<u8>| {
        while line.pop_if(|byte| *byte == b' ').is_some() {}
        line.push(b'\n');
    };
    let mut headings = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        add_cell(
            &mut headings,
            index,
            &text::printable(&column.heading),
            "\x1b[1m",
        );
    }
    end_line(&mut headings);
    out.write_all(&headings)?;
    listing.write_rows(out, |row, line| {
        for ((index, column), value) in columns.iter().enumerate().zip(listing.cells(row)) {
            add_cell(
                line,
                index,
                &shown(&value, column.unit, screen),
                style(&column.key, &value),
            );
        }
        end_line(line);
        Ok(())
    })
}

pub(crate) fn style(key: &str, value: &Value) -> &'static str {
    match value {
        Value::Null | Value::Number(0) | Value::Range(_, 0) => "\x1b[2m",
        Value::Number(_) | Value::Range(..) if key.contains("spill") => "\x1b[33m",
        Value::Text(words) if matches!(key, "status" | "severity" | "verdict" | "consistency") => {
            match words.split([' ', ':', ',']).next().unwrap_or_default() {
                "malformed" | "error" | "none" | "conflict" => "\x1b[31m",
                "partial" | "warning" | "unsupported" | "jit" => "\x1b[33m",
                "native" => "\x1b[32m",
                _ => "",
            }
        }
        _ => "",
    }
}

/// Narrows text columns, the widest first, then leaves out others from the right (their width becomes 0).
fn fit(widths: &mut [usize], units: &[Unit], available: usize) {
    let total = |widths: &[usize]| {
        widths
            .iter()
            .filter(|&&width| width > 0)
            .map(|width| width + GAP)
            .sum::<usize>()
            .saturating_sub(GAP)
    };
    let is_text = |column: usize| matches!(units[column], Unit::Text | Unit::Target);
    let capped = |widths: &[usize], cap: usize| -> Vec<usize> {
        widths
            .iter()
            .enumerate()
            .map(|(column, &width)| {
                if is_text(column) {
                    width.min(cap)
                } else {
                    width
                }
            })
            .collect()
    };
    for column in (1..widths.len()).rev().filter(|&column| !is_text(column)) {
        if total(&capped(widths, NARROWEST_TEXT)) > available {
            widths[column] = 0;
        }
    }
    let cap = (1..=available)
        .rev()
        .find(|&cap| total(&capped(widths, cap)) <= available)
        .unwrap_or(1);
    widths.copy_from_slice(&capped(widths, cap));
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
