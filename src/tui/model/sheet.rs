//! A table of ready-made cells: the form of every view but Kernels.

use super::{By, Row};
use crate::query::{Tone, Unit, Value};
use crate::report::{Column, Listing};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Width {
    /// Shortened when room is scarce, so that no two on screen read the same.
    Name,
    /// Cut off when room is scarce.
    Text,
    Word,
    Number,
    /// Drawn from the row's share.
    Bar,
}

/// Where Enter leads. The terms are added to the filter.
#[derive(Clone)]
pub(in crate::tui) enum Jump {
    Kernels {
        terms: String,
    },
    Size {
        terms: String,
        by: By,
    },
    Targets(super::targets::Level),
    Row(Row),
    /// A kernel's instruction, by its offset.
    Instruction(Row, u32),
}

#[derive(Clone, Default)]
pub(in crate::tui) struct SheetCell {
    /// Harmless on a terminal.
    pub text: String,
    pub tone: Tone,
    /// What a copy has, where the screen rounds or shortens it.
    exact: Option<Value<'static>>,
}

impl SheetCell {
    /// Of text from anywhere.
    pub fn new(words: impl AsRef<str>) -> Self {
        Self {
            text: text::printable(words.as_ref()).into_owned(),
            ..Self::default()
        }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn exactly(self, value: impl Into<Value<'static>>) -> Self {
        Self {
            exact: Some(value.into()),
            ..self
        }
    }

    /// For a count of which there is none.
    pub fn nothing() -> Self {
        Self::new("·").toned(Tone::Faint)
    }
}

#[derive(Default)]
pub(in crate::tui) struct SheetRow {
    pub cells: Vec<SheetCell>,
    pub share: Option<f64>,
    /// It names the columns anew, for the rows below.
    pub is_heading: bool,
    /// Shown while the cursor is on it.
    pub about: Vec<String>,
    pub jump: Option<Jump>,
}

/// All its text is harmless on a terminal.
#[derive(Default)]
pub(in crate::tui) struct Sheet {
    pub title: String,
    pub summary: Vec<String>,
    pub headings: Vec<SheetCell>,
    pub columns: Vec<Width>,
    /// The widest cell of each column.
    pub widths: Vec<usize>,
    /// Columns that stay while the others scroll sideways; 0 when none do.
    pub frozen: usize,
    pub about_lines: usize,
    pub rows: Vec<SheetRow>,
}

fn make_harmless(lines: &mut [String]) {
    for line in lines {
        *line = text::printable(line).into_owned();
    }
}

impl Sheet {
    pub(super) fn new(
        title: &str,
        summary: Vec<String>,
        columns: &[(&str, Width)],
        rows: Vec<SheetRow>,
    ) -> Self {
        let mut sheet = Self {
            title: text::printable(title).into_owned(),
            summary,
            rows,
            ..Self::default()
        };
        make_harmless(&mut sheet.summary);
        for &(heading, width) in columns {
            sheet.headings.push(SheetCell::new(heading));
            sheet.columns.push(width);
            sheet.widths.push(text::width(heading));
        }
        for row in &mut sheet.rows {
            make_harmless(&mut row.about);
            for (widest, cell) in sheet.widths.iter_mut().zip(&row.cells) {
                *widest = text::width(&cell.text).max(*widest);
            }
        }
        sheet
    }

    pub(super) fn saying(title: &str, words: &str) -> Self {
        Self::new(title, vec![words.to_owned()], &[], Vec::new())
    }

    /// The table on screen, with exact numbers and whole names.
    pub fn listing(&self) -> Listing<'_> {
        let mut kept = Vec::new();
        let mut columns = Vec::new();
        for (index, &width) in self.columns.iter().enumerate() {
            if width != Width::Bar {
                let unit = if width == Width::Number {
                    Unit::Count
                } else {
                    Unit::Text
                };
                kept.push(index);
                columns.push(Column::new(&self.headings[index].text, unit));
            }
        }
        Listing {
            key: "rows",
            columns,
            len: self.rows.len(),
            cell: Box::new(
                move |row, column| match self.rows[row].cells.get(kept[column]) {
                    Some(SheetCell {
                        exact: Some(value), ..
                    }) => value.clone(),
                    Some(cell) => (&cell.text).into(),
                    None => Value::Null,
                },
            ),
        }
    }
}
