//! The findings as rows.

use super::Finding;
use crate::query::field::Unit;
use crate::query::{Field, Value};
use crate::report::{Column, Listing, Shape};

pub(crate) fn listing<'a>(shape: Shape, findings: &'a [Finding]) -> Listing<'a> {
    let usual = [
        Field::Object,
        Field::File,
        Field::Target,
        Field::Time,
        Field::TimePercent,
    ];
    let fields = shape.columns_or(if shape.context.timings.get().is_some() {
        &usual
    } else {
        &usual[..3]
    });
    let mut columns = Column::several(&[("code", Unit::WORD), ("severity", Unit::WORD)]);
    columns.extend(fields.iter().copied().map(Column::from));
    columns.extend(Column::several(&[
        ("kernel", Unit::Text),
        ("message", Unit::Text),
        ("offset", Unit::Count),
        ("source_file", Unit::Text),
        ("source_line", Unit::Count),
        ("loop_depth", Unit::Count),
    ]));
    let mut rows = Vec::new();
    for finding in findings {
        let mut cells: Vec<Value> = vec![finding.code.name().into(), finding.severity.into()];
        cells.extend(
            fields
                .iter()
                .map(|field| field.get(&finding.row, shape.context)),
        );
        cells.push(finding.kernel.as_ref().into());
        cells.push((&finding.message).into());
        let site = finding.site.as_ref();
        let line = site.and_then(|site| Some(&site.origin.as_ref()?.line));
        cells.extend([
            site.map(|site| site.offset).into(),
            line.map(|line| &*line.file).into(),
            line.map(|line| line.line).into(),
            site.map(|site| site.loop_depth).into(),
        ]);
        rows.push(cells);
    }
    Listing::of_values("findings", columns, rows)
}
