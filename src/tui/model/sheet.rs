//! A table of ready-made cells: the form of every view but Kernels.

use ratatui::text::Line;

use crate::analysis::size::By;
use crate::inventory::Row;
use crate::query::field::Unit;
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
    Kernels { terms: String },
    Size { terms: String, by: By },
    Targets(super::targets::Level),
    Row(Row),
}

#[derive(Default)]
pub(in crate::tui) struct SheetRow {
    pub cells: Vec<Line<'static>>,
    pub share: Option<f64>,
    /// It names the columns anew, for the rows below.
    pub is_heading: bool,
    /// Shown while the cursor is on it.
    pub about: Vec<String>,
    /// The whole name, for a copy, where a cell shows a short one.
    pub full_name: Option<(usize, String)>,
    pub jump: Option<Jump>,
}

/// All its text is harmless on a terminal.
#[derive(Default)]
pub(in crate::tui) struct Sheet {
    pub title: String,
    pub summary: Vec<String>,
    pub headings: Vec<Line<'static>>,
    pub columns: Vec<Width>,
    /// The widest cell of each column.
    pub widths: Vec<usize>,
    /// Columns that stay while the others scroll sideways; 0 when none do.
    pub frozen: usize,
    pub about_lines: usize,
    pub rows: Vec<SheetRow>,
}

/// A cell of text from anywhere.
pub(super) fn plain(words: impl AsRef<str>) -> Line<'static> {
    text::printable(words.as_ref()).into_owned().into()
}

impl Sheet {
    pub(super) fn new(
        title: String,
        summary: Vec<String>,
        columns: Vec<(Line<'static>, Width)>,
        mut rows: Vec<SheetRow>,
    ) -> Self {
        let harmless = |lines: &mut Vec<String>| {
            lines
                .iter_mut()
                .for_each(|line| *line = text::printable(line).into_owned())
        };
        for row in rows.iter_mut() {
            harmless(&mut row.about);
        }
        let (headings, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let widest = |column: usize| {
            rows.iter()
                .filter_map(|row| row.cells.get(column))
                .chain([&headings[column]])
                .map(Line::width)
                .max()
        };
        let widths = (0..columns.len())
            .map(|column| widest(column).unwrap_or(0))
            .collect();
        let mut sheet = Self {
            title,
            summary,
            headings,
            columns,
            widths,
            frozen: 0,
            about_lines: 0,
            rows,
        };
        harmless(&mut sheet.summary);
        sheet
    }

    pub(super) fn saying(title: &str, words: &str) -> Self {
        Self::new(
            title.to_owned(),
            vec![words.to_owned()],
            Vec::new(),
            Vec::new(),
        )
    }

    /// For copying.
    pub fn listing(&self) -> Listing<'_> {
        let kept: Vec<_> = (0..self.columns.len())
            .filter(|&column| self.columns[column] != Width::Bar)
            .collect();
        let unit = |column: usize| {
            if self.columns[column] == Width::Number {
                Unit::Count
            } else {
                Unit::Text
            }
        };
        let columns = kept
            .iter()
            .map(|&column| Column::new(&self.headings[column].to_string(), unit(column)))
            .collect();
        let cell = move |row: usize, column: usize| {
            let row = &self.rows[row];
            let column = kept[column];
            let full_name = row
                .full_name
                .as_ref()
                .filter(|(place, _)| *place == column)
                .map(|(_, name)| name.clone());
            full_name
                .or_else(|| row.cells.get(column).map(ToString::to_string))
                .into()
        };
        Listing {
            key: "rows",
            columns,
            len: self.rows.len(),
            cell: Box::new(cell),
        }
    }
}
