//! The sizes as rows.

use std::io::{self, Write};

use serde::Serialize;

use super::{Advice, Bytes, Copies, Dropping, SizeRow, Sizes};
use crate::query::field::Unit;
use crate::query::{Field, Value};
use crate::report::{Column, Listing, json};

pub(crate) fn sort_key<'a>(field: Field, key: &'a str, bytes: Bytes) -> Value<'a> {
    match field {
        Field::StoredSize => bytes.stored.into(),
        Field::Size | Field::CodeBytes => bytes.unpacked.into(),
        Field::Name
        | Field::Demangled
        | Field::Template
        | Field::File
        | Field::Section
        | Field::Kind
        | Field::Processor
        | Field::Target => key.into(),
        _ => Value::Null,
    }
}

pub(crate) fn write_json(
    sizes: &Sizes,
    dropping: Option<Dropping>,
    advice: &[Advice],
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct SizeJson<'a> {
        total: Bytes,
        rows: &'a [SizeRow],
        dropping: Option<Dropping>,
        copies: Copies,
        advice: &'a [Advice],
    }
    json::write_answer(
        out,
        &SizeJson {
            total: sizes.total,
            rows: &sizes.rows,
            dropping,
            copies: sizes.copies,
            advice,
        },
    )
}

pub(crate) fn for_programs(sizes: &Sizes) -> Listing<'_> {
    let columns = [
        ("key", Unit::Text),
        ("stored", Unit::Bytes),
        ("unpacked", Unit::Bytes),
        ("estimated", Unit::Flag),
    ];
    let rows = sizes.rows.iter().map(|row| {
        vec![
            (&row.key).into(),
            row.stored.into(),
            row.unpacked.into(),
            row.estimated.into(),
        ]
    });
    Listing::of_values("rows", Column::several(&columns), rows.collect())
}
