//! The Parameters tab: a byte map of the parameter block, and its layout.

use ratatui::text::{Line, Span};

use super::{Document, Page, caption};
use crate::inventory::{Parameter, Row};
use crate::name::syntax;
use crate::report::facts;
use crate::text;

pub(super) fn write(mut page: Page, lead: &Row, rows: &[Row]) -> Document {
    let Some(parameters) = lead
        .parameters()
        .filter(|parameters| !parameters.is_empty())
    else {
        let reason = match (lead.kernel(), lead.parameters()) {
            (None, _) => "Parameters belong to kernels. Enter lists this object's.",
            (_, Some(_)) => "The kernel has no parameters.",
            (_, None) => "The code does not state its parameters.",
        };
        page.say(reason, page.theme.dim);
        return page.finish(caption(lead, rows));
    };
    match lead.kernel().and_then(|kernel| kernel.param_bytes) {
        Some(total) => byte_map(&mut page, &parameters, total),
        None => {
            for note in lead.kernel().map_or(&[][..], |kernel| &kernel.notes) {
                page.say(&note.text, page.theme.warning);
            }
        }
    }

    let known = |number: Option<u32>| number.map_or("–".to_owned(), |number| number.to_string());
    let name_of = |parameter| {
        text::printable(facts::parameter_name(lead, parameter).unwrap_or_default()).into_owned()
    };
    let name_width = parameters
        .iter()
        .map(|parameter| text::width(&name_of(parameter)))
        .max()
        .unwrap_or(0)
        .min(page.width / 3);
    let line = |index: &str, offset: &str, size: &str, name: &str, kind: &str| {
        let name = if name_width > 0 {
            format!("{:name_width$}  ", text::shorten(name, name_width))
        } else {
            String::new()
        };
        text::clip(
            &format!("{index:>3}  {offset:>6}  {size:>5}  {name}{kind}"),
            page.width,
        )
        .into_owned()
    };
    let mut lines = vec![Line::styled(
        line("#", "offset", "size", "name", "type"),
        page.theme.accent,
    )];
    let mut end = Some(0);
    for (index, parameter) in parameters.iter().enumerate() {
        if let Some((end, offset)) = end
            .zip(parameter.offset)
            .filter(|(end, offset)| end < offset)
        {
            lines.push(Line::styled(
                line(
                    "",
                    &end.to_string(),
                    &(offset - end).to_string(),
                    "",
                    "(padding)",
                ),
                page.theme.dim,
            ));
        }
        end = parameter
            .offset
            .zip(parameter.size)
            .and_then(|(offset, size)| offset.checked_add(size));
        let kind =
            syntax::without_namespaces(&facts::parameter_type(parameter).unwrap_or_default());
        let text = line(
            &index.to_string(),
            &known(parameter.offset),
            &known(parameter.size),
            &name_of(parameter),
            &text::printable(&kind),
        );
        lines.push(Line::styled(
            text,
            if parameter.hidden {
                page.theme.dim
            } else {
                Default::default()
            },
        ));
    }
    page.lines.extend(lines);

    let layout = |row: &Row| {
        row.parameters().map(|all| {
            all.iter()
                .filter(|one| !one.hidden)
                .map(|one| (one.offset, one.size))
                .collect::<Vec<_>>()
        })
    };
    let own = layout(lead);
    let differing: Vec<_> = rows
        .iter()
        .filter(|row| row.name() == lead.name() && layout(row) != own)
        .cloned()
        .collect();
    if !differing.is_empty() {
        page.say(
            &format!(
                "▲ The layout differs on {}.",
                crate::tui::model::targets_of(&differing)
            ),
            page.theme.warning,
        );
    }
    page.finish(caption(lead, rows))
}

/// One line for the whole block. Each parameter begins with its number.
fn byte_map(page: &mut Page, parameters: &[Parameter], total: u32) {
    let places: Vec<_> = parameters
        .iter()
        .enumerate()
        .filter_map(|(index, parameter)| {
            Some((
                index,
                u64::from(parameter.offset?),
                u64::from(parameter.size?),
                parameter.hidden,
            ))
        })
        .collect();
    let total = u64::from(total).max(1);
    let width = page.width as u64;
    let cells = if total <= width {
        total * (width / total).min(3)
    } else {
        width
    };
    let mut map = vec![("·".to_owned(), page.theme.dim); cells as usize];
    for &(index, offset, size, hidden) in &places {
        let start = (offset * cells / total).min(cells) as usize;
        let end = ((offset + size) * cells).div_ceil(total).min(cells) as usize;
        let (fill, style) = if hidden {
            ("░", page.theme.dim)
        } else {
            ("█", [page.theme.accent, page.theme.good][index % 2])
        };
        let number = Some(index.to_string())
            .filter(|number| !hidden && number.len() <= end.saturating_sub(start))
            .unwrap_or_default();
        for (place, cell) in map.iter_mut().take(end).skip(start).enumerate() {
            *cell = number
                .get(place..=place)
                .map_or((fill.to_owned(), style), |digit| {
                    (digit.to_owned(), style.reversed())
                });
        }
    }
    page.lines.push(
        map.into_iter()
            .map(|(glyph, style)| Span::styled(glyph, style))
            .collect(),
    );
    let sum = |hidden: bool| {
        places
            .iter()
            .filter(|place| place.3 == hidden)
            .map(|place| place.2)
            .sum::<u64>()
    };
    let parts = [
        ("█", sum(false), "in parameters"),
        ("░", sum(true), "hidden"),
        ("·", total.saturating_sub(sum(false) + sum(true)), "padding"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(_, bytes, _)| *bytes > 0)
        .map(|(glyph, bytes, what)| format!("{glyph} {} {what}", text::grouped(*bytes)))
        .collect();
    page.say(
        &format!(
            "{}: {}",
            text::count(total as usize, "byte"),
            parts.join("  ")
        ),
        page.theme.dim,
    );
}
