//! Rows as a table, JSON, CSV or Markdown, for the command line and the clipboard alike.
//! Text from a file is made harmless here, in the way that each format needs.

pub(crate) mod columns;
pub(crate) mod empty;
pub(crate) mod facts;
mod flat;
pub(crate) mod json;
pub(crate) mod table;

use std::io::{self, Write};
use std::ops::Range;

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;

use crate::query::field::Unit;
use crate::query::{Context, Field, Tone, Value};

pub(crate) use flat::markdown_cell;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
    Jsonl,
    Csv,
    Markdown,
}

impl Format {
    /// Whether programs read it, so that it has every field and fixed columns.
    pub fn is_for_programs(self) -> bool {
        matches!(self, Self::Json | Self::Jsonl | Self::Csv)
    }
}

/// What a user has asked of an answer's rows.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub format: Format,
    /// Empty for the answer's own.
    pub columns: &'a [Field],
    pub context: &'a Context,
}

impl<'a> Shape<'a> {
    /// With the answer's own columns.
    pub fn of(format: Format, context: &'a Context) -> Self {
        Self {
            format,
            columns: &[],
            context,
        }
    }
    pub fn columns_or(self, usual: &'a [Field]) -> &'a [Field] {
        if self.columns.is_empty() {
            usual
        } else {
            self.columns
        }
    }
}

/// What is known of where a table goes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Screen {
    /// A terminal's columns. `None` is a pipe, which gets exact numbers and whole names.
    pub width: Option<usize>,
    pub colour: bool,
    pub ascii: bool,
}

impl Screen {
    /// Plain where there is no colour.
    pub fn style(self, tone: Tone) -> Style {
        match tone {
            _ if !self.colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Notice | Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Error => AnsiColor::Red.on_default(),
        }
    }

    pub fn heading(self) -> Style {
        if self.colour {
            Style::new().bold()
        } else {
            Style::new()
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// The key in JSON and CSV.
    pub key: String,
    pub heading: String,
    pub unit: Unit,
    /// Of a number above 0.
    pub tone: Tone,
}

impl Column {
    pub fn new(key: &str, unit: Unit) -> Self {
        Self {
            key: key.to_owned(),
            heading: key.replace('_', " "),
            unit,
            tone: Tone::Plain,
        }
    }

    /// A count of which anything above 0 is worth a look.
    pub fn warning(key: &str) -> Self {
        Self {
            tone: Tone::Warning,
            ..Self::new(key, Unit::Count)
        }
    }

    pub fn several(keys: &[(&str, Unit)]) -> Vec<Self> {
        keys.iter()
            .map(|&(key, unit)| Self::new(key, unit))
            .collect()
    }
}

impl From<Field> for Column {
    fn from(field: Field) -> Self {
        Self {
            key: field.name.to_owned(),
            heading: field.heading.to_owned(),
            unit: field.unit,
            tone: field.tone,
        }
    }
}

/// Rows whose cells are made only when they are written.
pub(crate) struct Listing<'a> {
    /// The key of the list in JSON.
    pub key: &'static str,
    pub columns: Vec<Column>,
    pub len: usize,
    /// By row and column.
    pub cell: Box<dyn Fn(usize, usize) -> Value<'a> + Sync + 'a>,
}

impl<'a> Listing<'a> {
    pub fn of_values(key: &'static str, columns: Vec<Column>, rows: Vec<Vec<Value<'a>>>) -> Self {
        Self {
            key,
            columns,
            len: rows.len(),
            cell: Box::new(move |row, column| rows[row][column].clone()),
        }
    }

    fn cells(&self, row: usize) -> impl Iterator<Item = Value<'a>> {
        (0..self.columns.len()).map(move |column| (self.cell)(row, column))
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, screen: Screen) -> io::Result<()> {
        match format {
            Format::Table => table::write(self, out, screen),
            Format::Json => json::write_lists(&[self], out),
            Format::Jsonl => json::write_lines(self, out),
            Format::Csv => flat::write_csv(self, out),
            Format::Markdown => flat::write_markdown(self, out),
        }
    }

    /// Continues JSONL or CSV that has begun with the same columns.
    pub fn write_more(&self, out: &mut dyn Write, format: Format) -> io::Result<()> {
        if format == Format::Csv {
            flat::write_csv_rows(self, out)
        } else {
            json::write_lines(self, out)
        }
    }

    pub fn to_text(&self, format: Format) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes, format, Screen::default()).ok();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Formats a few hundred rows at a time on all threads, and writes them in order.
    fn write_rows(
        &self,
        out: &mut dyn Write,
        format_row: impl Fn(usize, &mut Vec<u8>) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        if self.len <= CHUNK {
            return out.write_all(&format_chunk(0..self.len, &format_row)?);
        }
        let starts: Vec<usize> = (0..self.len).step_by(CHUNK).collect();
        for batch in starts.chunks(4 * rayon::current_num_threads()) {
            let chunks = batch
                .par_iter()
                .map(|&start| format_chunk(start..self.len.min(start + CHUNK), &format_row));
            for chunk in chunks.collect::<Vec<_>>() {
                out.write_all(&chunk?)?;
            }
        }
        Ok(())
    }
}

const CHUNK: usize = 256;

fn format_chunk(
    rows: Range<usize>,
    format_row: impl Fn(usize, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for row in rows {
        format_row(row, &mut bytes)?;
    }
    Ok(bytes)
}
