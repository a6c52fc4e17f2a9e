//! The Object tab: a code object's targets, problems and sections.

use super::{Document, Page, caption};
use crate::format::elf::Elf;
use crate::inventory::Row;
use crate::query::Field;
use crate::report::facts;
use crate::text;
use crate::tui::cell;
use crate::tui::model::Overview;

pub(super) fn write(mut page: Page, lead: &Row, rows: &[Row], overview: &Overview) -> Document {
    let object = &lead.object;
    for problem in object.problems() {
        page.say(problem, page.theme.tone(object.status().into()));
    }
    let about_it = overview
        .findings
        .iter()
        .filter(|finding| finding.row.kernel().is_none() && finding.row.object.id() == object.id());
    for finding in about_it
        .filter(|finding| finding.code != crate::analysis::findings::Code::Malformed)
        .take(8)
    {
        page.say(
            &format!("{}: {}", finding.severity.name(), finding.message),
            cell::severity(finding.severity, page.theme).style,
        );
    }
    for fact in facts::of_object(lead)
        .into_iter()
        .filter(|fact| fact.field != Field::Problems)
    {
        page.fact(
            &fact.label(),
            &fact.text,
            page.theme.tone(fact.tone),
            fact.field.help,
        );
    }
    let bytes = object
        .kind
        .is_machine_code()
        .then(|| object.bytes().ok())
        .flatten();
    let sections = bytes
        .as_deref()
        .and_then(|bytes| Some(Elf::parse(bytes).ok()?.section_sizes()))
        .unwrap_or_default();
    if let Some(&(_, largest)) = sections.first() {
        page.gap();
        for (name, size) in sections.iter().take(64) {
            let bar = cell::bar(*size as f64 / largest as f64, (page.width / 4).min(24));
            page.fact(
                &text::printable(name),
                format!("{:>7} {bar}", text::bytes(*size)).trim_end(),
                Default::default(),
                "",
            );
        }
    }
    page.finish(caption(lead, rows))
}
