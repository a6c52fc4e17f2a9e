//! JSON, with every character that a terminal would act on escaped.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::Listing;
use crate::text;

/// Saved output carries this number, and every later release must read what had it.
pub(crate) const SCHEMA: u32 = 1;

/// serde_json leaves DEL, the C1 controls and the bidirectional overrides as they are.
struct Harmless;

impl Formatter for Harmless {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if text::is_plain(fragment) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| {
            if text::is_unsafe(c) {
                write!(out, "\\u{:04x}", c as u32)
            } else {
                write!(out, "{c}")
            }
        })
    }
}

/// Writes a value on one line, without a line end.
pub(crate) fn write(out: &mut (impl Write + ?Sized), value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Harmless))?)
}

/// Writes a command's whole answer: the fields of `body`, after the schema number.
pub(crate) fn write_answer(out: &mut dyn Write, body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
    }
    write(
        out,
        &Document {
            schema: SCHEMA,
            body,
        },
    )?;
    writeln!(out)
}

struct Item<'l, 'a>(&'l Listing<'a>, usize);

impl Serialize for Item<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0
                .columns
                .iter()
                .map(|column| &column.key)
                .zip(self.0.cells(self.1)),
        )
    }
}

impl Serialize for Listing<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len).map(|row| Item(self, row)))
    }
}

/// An item a line, so that saved output can be compared and kept in version control.
pub(crate) fn write_lists(listings: &[&Listing], out: &mut dyn Write) -> io::Result<()> {
    write_lists_after(&serde_json::Map::new(), listings, out)
}

/// With the fields of `head` before the lists.
pub(crate) fn write_lists_after(
    head: &impl Serialize,
    listings: &[&Listing],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut opening = Vec::new();
    write_answer(&mut opening, head)?;
    out.write_all(opening.strip_suffix(b"}\n").unwrap_or(&opening))?;
    for listing in listings {
        write!(out, ",\"{}\":[", listing.key)?;
        listing.write_rows(out, |row, bytes| {
            bytes.extend_from_slice(if row == 0 { b"\n" } else { b",\n" });
            write(bytes, &Item(listing, row))
        })?;
        write!(out, "\n]")?;
    }
    writeln!(out, "}}")
}

pub(super) fn write_lines(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    listing.write_rows(out, |row, bytes| {
        write(bytes, &Item(listing, row)).and_then(|()| writeln!(bytes))
    })
}
