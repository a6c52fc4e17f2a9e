//! The Facts tab: a kernel on every processor, what limits it, and what each fact means.

use ratatui::text::{Line, Span};

use super::{Document, Page, Request, caption};
use crate::analysis::{coverage, variants};
use crate::inventory::Row;
use crate::name::syntax;
use crate::query::{Context, Field, Value, group};
use crate::report::{columns, facts};
use crate::text;
use crate::tui::cell;
use crate::tui::model::{self, Key, targets_of};

const COLUMNS: [Field; 12] = [
    Field::Tile,
    Field::Config,
    Field::Registers,
    Field::Spills,
    Field::Occupancy,
    Field::LimitedBy,
    Field::SharedBytes,
    Field::DynamicSharedBytes,
    Field::StackBytes,
    Field::ScalarRegisters,
    Field::AccumulatorRegisters,
    Field::CodeBytes,
];
const CHART_LEADS_FROM: usize = 84;
const MOST_VARIANTS: usize = 200;

pub(super) fn write(
    mut page: Page,
    request: &Request,
    line: &model::Line,
    lead: &Row,
    code: Option<facts::Fact>,
) -> Document {
    let answer = &*request.answer;
    let rows = answer.table.rows_of(line);
    let context = &answer.question.context;
    let Some(name) = lead.name() else {
        return Document::default();
    };
    if let Key::Template(template) = &line.key {
        page.say(
            &format!(
                "{template}: {} in {} copies",
                text::count(line.count as usize, "kernel"),
                text::grouped(rows.len() as u64)
            ),
            page.theme.heading,
        );
        let mut by_target: Vec<Vec<Row>> =
            group::group_by(rows, |row| (row.object.kind, row.object.target()))
                .into_iter()
                .map(|rows| rows.into_iter().cloned().collect())
                .collect();
        by_target
            .sort_by(|a, b| crate::arch::natural_order(&targets_of(&a[..1]), &targets_of(&b[..1])));
        table(&mut page, &by_target, rows, context, false);
        return page.finish(String::new());
    }

    if page.is_zoomed {
        for line in syntax::tree(name.demangled(), page.width).iter() {
            page.say(line, page.theme.heading);
        }
        page.gap();
    } else {
        let whole = Some(name.demangled().to_owned()).filter(|whole| whole.len() <= page.width);
        page.say(
            &text::shorten(
                &text::printable(&whole.unwrap_or_else(|| crate::name::short::alone(name))),
                page.width,
            ),
            page.theme.heading,
        );
    }
    table(
        &mut page,
        &group::variants(rows, context),
        rows,
        context,
        true,
    );
    if let Some(time) = facts::time(lead, context) {
        page.say(&format!("It took {time}."), page.theme.accent);
    }
    let lacking =
        coverage::not_built_for(&answer.overview.inventory, rows, &answer.question.filter);
    if answer.overview.is_complete && !lacking.is_empty() && context.timings.get().is_none() {
        page.say(
            &format!("✗ not built for {}", lacking.join(", ")),
            page.theme.warning,
        );
    }
    let about_it = answer.overview.findings.iter().filter(|finding| {
        finding.code != crate::analysis::findings::Code::Spills
            && finding.row.name() == Some(name)
            && rows.contains(&finding.row)
    });
    for finding in about_it.take(8) {
        page.say(
            &format!("{}: {}", finding.severity.name(), finding.message),
            cell::severity(finding.severity, page.theme).style,
        )
    }

    page.gap();
    // On a small screen the chart would push every fact out of view.
    let chart_leads = page.width >= CHART_LEADS_FROM;
    if let Some(occupancy) = facts::occupancy(lead, context) {
        page.say(
            &format!(
                "On {}: {occupancy}.",
                targets_of(std::slice::from_ref(lead))
            ),
            Default::default(),
        );
        if chart_leads {
            super::chart::write(&mut page, lead, context);
            page.gap();
        }
    }
    for fact in facts::of_kernel(lead, context)
        .into_iter()
        .chain(code)
        .filter(|fact| fact.field != Field::Occupancy)
    {
        page.fact(
            &fact.label(),
            &fact.text,
            Default::default(),
            fact.field.help,
        );
    }
    page.fact(
        "symbol",
        &text::printable(name.stored()),
        page.theme.dim,
        "",
    );
    if !chart_leads && lead.occupancy(context.launch).is_some() {
        page.gap();
        super::chart::write(&mut page, lead, context);
    }
    page.finish(caption(lead, rows))
}

struct Column {
    width: usize,
    is_numeric: bool,
    /// The heading first.
    cells: Vec<Line<'static>>,
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width + 2).sum()
}

/// A line for each group of rows. With `marks_outliers`, what is far worse than usual is marked.
fn table(
    page: &mut Page,
    groups: &[Vec<Row>],
    rows: &[Row],
    context: &Context,
    marks_outliers: bool,
) {
    let fields: Vec<_> = COLUMNS
        .into_iter()
        .filter(|&field| columns::is_used(field, rows, context))
        .collect();
    let shown = &groups[..groups.len().min(MOST_VARIANTS)];
    let mut columns = Vec::new();
    for field in fields {
        let mut usual = None;
        if marks_outliers && groups.len() > 1 {
            usual = variants::usual(field, rows, context);
        }
        let mut cells = vec![Line::styled(field.heading, page.theme.accent)];
        for group in shown {
            let value = group::summary(field, group, context);
            let mut cell = cell::of(field, &value, page.theme);
            if let (Value::Range(_, most), Some(usual)) = (value, usual)
                && variants::stands_out(field, most, usual)
            {
                cell.spans.insert(0, Span::raw("▲"));
                cell = cell.patch_style(page.theme.warning);
            }
            cells.push(cell);
        }
        columns.push(Column {
            width: cells.iter().map(Line::width).max().unwrap_or(0),
            is_numeric: field.unit.is_numeric(),
            cells,
        });
    }
    let mut labels = vec!["processor".to_owned()];
    for group in shown {
        let repeats = group.len() > group::group_by(group, |row| row.object.target()).len();
        if repeats && marks_outliers {
            labels.push(format!("{} ×{}", targets_of(group), group.len()));
        } else {
            labels.push(targets_of(group));
        }
    }
    let longest = labels
        .iter()
        .map(|label| text::width(label))
        .max()
        .unwrap_or(0);
    while !columns.is_empty() && total_width(&columns) + longest.min(26) > page.width {
        columns.pop();
    }
    let label_width = longest.min(page.width - total_width(&columns));

    for (index, label) in labels.iter().enumerate() {
        let mut pieces = text::wrap(label, label_width).into_iter();
        let first = pieces.next().unwrap_or_default();
        let mut line = Line::from(Span::styled(
            format!("{first:label_width$}"),
            if index == 0 {
                page.theme.accent
            } else {
                Default::default()
            },
        ));
        for Column {
            width,
            is_numeric,
            cells,
        } in &columns
        {
            line.push_span("  ");
            line.spans
                .extend(cell::padded(cells[index].clone(), *width, *is_numeric));
        }
        page.lines.push(line);
        page.lines
            .extend(pieces.map(|piece| Line::from(piece.to_owned())));
    }
    if groups.len() > shown.len() {
        page.say(
            &format!("and {} more", groups.len() - shown.len()),
            page.theme.dim,
        );
    }
}
