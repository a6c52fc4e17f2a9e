//! The findings as rows.

use super::Finding;
use crate::query::field::Unit;
use crate::query::{Field, Value};
use crate::report::{Column, Listing, Shape};

pub(crate) fn listing<'a>(shape: Shape, findings: &'a [Finding]) -> Listing<'a> {
    let fields = shape.columns_or(&[Field::Object, Field::File, Field::Target]);
    let own = |keys: [&str; 2], unit| keys.map(|key| Column::new(key, unit));
    let columns = own(["code", "severity"], Unit::Choice(&[]))
        .into_iter()
        .chain(fields.iter().map(|&field| field.into()))
        .chain(own(["kernel", "message"], Unit::Text));
    let rows = findings.iter().map(|finding| {
        let facts = fields
            .iter()
            .map(|field| field.get(&finding.row, shape.launch));
        let head = [finding.code.name(), finding.severity.name()];
        let tail = [finding.kernel.as_ref(), Some(&finding.message)];
        head.map(Value::from)
            .into_iter()
            .chain(facts)
            .chain(tail.map(Value::from))
            .collect()
    });
    Listing::of_values("findings", columns.collect(), rows.collect())
}
