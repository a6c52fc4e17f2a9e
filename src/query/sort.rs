//! Ordering rows and groups by a field.

use std::cmp::Ordering;

use super::field::Unit;
use super::{Context, Field, Value};
use crate::arch::natural_order;
use crate::inventory::Row;

/// Numbers largest first, text from A to Z, unless reversed. Null is always last, and ties keep their order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sort {
    pub field: Field,
    pub reversed: bool,
}

impl Sort {
    pub fn worst_first(field: Field) -> Self {
        Self {
            field,
            reversed: field.less_is_worse(),
        }
    }

    pub fn is_descending(self) -> bool {
        self.field.unit.is_numeric() != self.reversed
    }

    pub fn compare(self, a: &Value, b: &Value) -> Ordering {
        let order = match (a, b) {
            (Value::Null, _) | (_, Value::Null) => {
                return (*a == Value::Null).cmp(&(*b == Value::Null));
            }
            _ if a.number().is_some() => b.number().cmp(&a.number()),
            _ if self.field.unit == Unit::Target => natural_order(&a.text(), &b.text()),
            _ => counting_order(&a.text(), &b.text()),
        };
        if self.reversed {
            order.reverse()
        } else {
            order
        }
    }

    /// Sorts anything, by one value each.
    pub fn apply<T>(self, items: &mut Vec<T>, key: impl for<'a> Fn(&'a T) -> Value<'a>) {
        let keys: Vec<_> = items.iter().map(key).collect();
        let mut order: Vec<_> = (0..items.len()).collect();
        order.sort_by(|&a, &b| self.compare(&keys[a], &keys[b]));
        drop(keys);
        let mut unsorted: Vec<_> = items.drain(..).map(Some).collect();
        items.extend(order.into_iter().filter_map(|index| unsorted[index].take()));
    }

    pub fn rows(self, rows: &mut Vec<Row>, context: &Context) {
        self.apply(rows, |row| self.field.get(row, context));
    }
}

/// Ignores case, and compares runs of digits as numbers: `k<32>` comes before `k<128>`.
pub(crate) fn counting_order(a: &str, b: &str) -> Ordering {
    fn pieces(text: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
        text.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit())
            .map(|piece| match piece[0] {
                b'0'..=b'9' => (b'0', piece.len(), piece),
                byte => (byte.to_ascii_lowercase(), 0, &[][..]),
            })
    }
    // Names share prefixes of kilobytes.
    let a = a.as_bytes();
    let b = b.as_bytes();
    let whole_words = a
        .chunks_exact(16)
        .zip(b.chunks_exact(16))
        .take_while(|(a, b)| a == b)
        .count()
        * 16;
    let start = a[..whole_words]
        .iter()
        .rposition(|byte| !byte.is_ascii_digit())
        .map_or(0, |at| at + 1);
    pieces(&a[start..]).cmp(pieces(&b[start..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_count_as_numbers() {
        let mut names = [
            "a_long_shared_k<128>",
            "B",
            "a_long_shared_k<32>",
            "c",
            "a_long_shared_k1000",
            "a_long_shared_k19",
        ];
        names.sort_by(|a, b| counting_order(a, b));
        assert_eq!(
            names,
            [
                "a_long_shared_k19",
                "a_long_shared_k1000",
                "a_long_shared_k<32>",
                "a_long_shared_k<128>",
                "B",
                "c"
            ]
        );
    }

    #[test]
    fn null_is_last_either_way() {
        for (reversed, wanted) in [
            (false, [Some(9u32), Some(2), None]),
            (true, [Some(2), Some(9), None]),
        ] {
            let mut numbers = vec![None, Some(2), Some(9)];
            Sort {
                field: Field::Registers,
                reversed,
            }
            .apply(&mut numbers, |&number| number.into());
            assert_eq!(numbers, wanted);
        }
    }
}
