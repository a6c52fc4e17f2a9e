//! CSV and Markdown.

use std::io::{self, Write};

use super::Listing;
use crate::query::Value;
use crate::text;

pub(super) fn write_csv(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    write_record(out, listing.columns.iter().map(|column| &column.key))?;
    write_csv_rows(listing, out)
}

pub(super) fn write_csv_rows(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    listing.write_rows(out, |row, bytes| {
        write_record(bytes, listing.cells(row).map(|value| csv_cell(&value)))
    })
}

fn write_record(out: &mut dyn Write, cells: impl Iterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .buffer_capacity(1024)
        .from_writer(out);
    csv.write_record(cells)?;
    csv.flush()
}

/// A leading apostrophe keeps a spreadsheet from taking text for a formula.
fn csv_cell(value: &Value) -> String {
    // A spreadsheet would make a date of "8/8".
    let raw = if let Value::Occupancy(occupancy) = value {
        occupancy.waves.to_string().into()
    } else {
        value.text()
    };
    let cell = text::printable(&raw);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{cell}")
    } else {
        cell.into_owned()
    }
}

pub(super) fn write_markdown(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    let headings = listing
        .columns
        .iter()
        .map(|column| markdown_cell(&column.heading));
    write_markdown_row(out, headings)?;
    let alignments = listing.columns.iter().map(|column| {
        if column.unit.is_numeric() {
            "--:"
        } else {
            "---"
        }
    });
    write_markdown_row(out, alignments.map(str::to_owned))?;
    listing.write_rows(out, |row, bytes| {
        write_markdown_row(
            bytes,
            listing.cells(row).map(|value| markdown_cell(&value.text())),
        )
    })
}

fn write_markdown_row(out: &mut dyn Write, cells: impl Iterator<Item = String>) -> io::Result<()> {
    let cells: Vec<String> = cells.collect();
    writeln!(out, "| {} |", cells.join(" | "))
}

/// Text that stays one cell and is rendered as it is written.
pub(crate) fn markdown_cell(raw: &str) -> String {
    let raw = text::printable(raw);
    let mut cell = String::with_capacity(raw.len());
    for (at, c) in raw.char_indices() {
        // An underscore between letters is never emphasis, and names are full of them.

        let is_inside_word = c == '_'
            && raw[..at].ends_with(char::is_alphanumeric)
            && raw[at + 1..].starts_with(char::is_alphanumeric);
        if "\\|`*_[]<>&~$@".contains(c) && !is_inside_word {
            cell.push('\\');
        }
        cell.push(c);
    }
    cell
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_stay_text() {
        assert_eq!(
            ["=1+1", " @x", "a=b", "\t=x"].map(|cell| csv_cell(&cell.into())),
            ["'=1+1", "' @x", "a=b", "\\t=x"]
        );
        assert_eq!(markdown_cell("a|b\n _k_1<T*>"), r"a\|b\\n \_k_1\<T\*\>");
    }
}
