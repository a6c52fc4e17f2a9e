//! The Parameters tab: a byte map of the parameter block, and its layout.

use ratatui::style::Style;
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

    table(&mut page, lead, &parameters);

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

/// The offset and size of each parameter that the source has.
fn layout(row: &Row) -> Option<Vec<(Option<u32>, Option<u32>)>> {
    let parameters = row.parameters()?;
    let visible = parameters.iter().filter(|parameter| !parameter.hidden);
    Some(
        visible
            .map(|parameter| (parameter.offset, parameter.size))
            .collect(),
    )
}

fn table(page: &mut Page, lead: &Row, parameters: &[Parameter]) {
    let mut names = Vec::new();
    for parameter in parameters {
        names.push(text::printable(
            facts::parameter_name(lead, parameter).unwrap_or_default(),
        ));
    }
    let longest = names
        .iter()
        .map(|name| text::width(name))
        .max()
        .unwrap_or(0);
    let name_width = longest.min(page.width / 3);
    table_line(
        page,
        ["#", "offset", "size", "name", "type"],
        name_width,
        page.theme.accent,
    );
    let mut end = Some(0);
    for (index, parameter) in parameters.iter().enumerate() {
        if let (Some(end), Some(offset)) = (end, parameter.offset)
            && end < offset
        {
            let gap = (offset - end).to_string();
            table_line(
                page,
                ["", &end.to_string(), &gap, "", "(padding)"],
                name_width,
                page.theme.dim,
            );
        }
        end = parameter
            .offset
            .zip(parameter.size)
            .and_then(|(offset, size)| offset.checked_add(size));
        let kind =
            syntax::without_namespaces(&facts::parameter_type(parameter).unwrap_or_default());
        let cells: [&str; 5] = [
            &index.to_string(),
            &or_dash(parameter.offset),
            &or_dash(parameter.size),
            &names[index],
            &text::printable(&kind),
        ];
        let style = if parameter.hidden {
            page.theme.dim
        } else {
            Style::new()
        };
        table_line(page, cells, name_width, style);
    }
}

fn table_line(
    page: &mut Page,
    [index, offset, size, name, kind]: [&str; 5],
    name_width: usize,
    style: Style,
) {
    let mut line = format!("{index:>3}  {offset:>6}  {size:>5}  ");
    if name_width > 0 {
        line += &format!("{:name_width$}  ", text::shorten(name, name_width));
    }
    line += kind;
    page.lines.push(Line::styled(
        text::clip(&line, page.width).into_owned(),
        style,
    ));
}

fn or_dash(number: Option<u32>) -> String {
    number.map_or("–".to_owned(), |number| number.to_string())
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
    let mut visible_bytes = 0;
    let mut hidden_bytes = 0;
    for (_, _, size, hidden) in places {
        if hidden {
            hidden_bytes += size;
        } else {
            visible_bytes += size;
        }
    }
    let parts = [
        ("█", visible_bytes, "in parameters"),
        ("░", hidden_bytes, "hidden"),
        (
            "·",
            total.saturating_sub(visible_bytes + hidden_bytes),
            "padding",
        ),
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
