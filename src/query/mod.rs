//! Asking the inventory: fields, filters, sorting and grouping.

pub(crate) mod complete;
pub(crate) mod field;
mod fields;
pub(crate) mod filter;
pub(crate) mod group;
mod parse;
mod pattern;
mod select;
pub(crate) mod sort;
pub(crate) mod value;

pub(crate) use field::{Context, Subject, Unit};
pub(crate) use fields::Field;
pub(crate) use filter::Filter;
pub(crate) use parse::{SyntaxError, quoted, target_term, term_spans};
pub(crate) use pattern::{CodePattern, TargetPattern};
pub(crate) use select::{FileQuery, Query};
pub(crate) use value::{Tone, Value};
