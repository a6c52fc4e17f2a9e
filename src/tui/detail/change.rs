//! The Diff view's details: old and new facts side by side, or a line diff of the code.

use ratatui::text::Line;

use super::change::diff::CodeLine;
use super::code::{Library, Work, text_row};
use super::{Document, Page, Request, Tab};
use crate::analysis::code::CodeError;
use crate::analysis::diff::{self, BuildKernel, COMPARED, Change, DiffLine, Mark};
use crate::query::Value;
use crate::report::table::readable;
use crate::text;

/// Unchanged lines that are kept around a change.
const CONTEXT: usize = 3;

pub(super) fn write(
    mut page: Page,
    request: &Request,
    library: &mut Library,
    work: &Work,
) -> Document {
    let Some(change) = request.answer.diff.changes.get(request.line) else {
        return Document::default();
    };
    if request.tab == Tab::Facts {
        return facts(page, change);
    }
    let old = code(change.old.as_deref(), request, library, work);
    match old.and_then(|old| Ok((old, code(change.new.as_deref(), request, library, work)?))) {
        Ok((old, new)) => lines(
            &mut page,
            &diff::line_diff(&old, &new, request.masks_registers),
        ),
        Err(reason) => page.say(&reason.to_string(), page.theme.dim),
    }
    page.finish(
        if request.masks_registers {
            "register numbers masked"
        } else {
            "m masks register numbers"
        }
        .to_owned(),
    )
}

fn code(
    kernel: Option<&BuildKernel>,
    request: &Request,
    library: &mut Library,
    work: &Work,
) -> Result<Vec<CodeLine>, CodeError> {
    let Some(kernel) = kernel else {
        return Ok(Vec::new());
    };
    let row = kernel.row().ok_or(CodeError::Saved)?;
    if request.tab == Tab::MachineCode {
        let machine = library.machine(row, &[], work)?;
        return Ok(CodeLine::all_in_listing(&machine.explanation.code.listing));
    }
    let (row, _) = text_row(row, &request.answer)?;
    let (module, span) = library.module(&row)?;
    Ok(CodeLine::all_in_text(
        span.map_or("", |span| &module.text[span]),
    ))
}

fn facts(mut page: Page, change: &Change) -> Document {
    let name = |entry: &BuildKernel| {
        text::shorten(
            &text::printable(entry.name.demangled()),
            page.width.saturating_sub(4),
        )
        .into_owned()
    };
    let now = name(&change.kernel);
    let was = change
        .old
        .as_deref()
        .filter(|old| old.name != change.kernel.name)
        .map(name);
    page.say(&now, page.theme.heading);
    if let Some(was) = was {
        page.say(&format!("was {was}"), page.theme.dim);
    }

    let room = (page.width.saturating_sub(26) / 2).clamp(4, 40);
    let line = |mark: &str, label: &str, old: &str, new: &str| {
        format!(
            "{mark} {label:22}{:room$}  {}",
            text::clip(old, room),
            text::clip(new, room)
        )
    };
    page.lines
        .push(Line::styled(line(" ", "", "old", "new"), page.theme.accent));
    let mut order: Vec<_> = (0..COMPARED.len()).collect();
    order.sort_by_key(|index| !change.changed.contains(index));
    for index in order {
        let field = COMPARED[index];
        let [old, new] = [&change.old, &change.new].map(|entry| {
            entry
                .as_ref()
                .map_or(&Value::Null, |entry| &entry.facts[index])
        });
        let (mark, style) = if change.changed.contains(&index) {
            ("▸", page.theme.warning)
        } else {
            (" ", Default::default())
        };
        if (old, new) != (&Value::Null, &Value::Null) {
            let [old, new] =
                [old, new].map(|value| readable(value, crate::query::field::Unit::Count));
            page.lines.push(Line::styled(
                line(mark, &field.name.replace('_', " "), &old, &new),
                style,
            ));
        }
    }
    page.finish(text::shorten(&text::printable(&change.kernel.file), 40).into_owned())
}

fn lines(page: &mut Page, lines: &[DiffLine]) {
    let count = |mark| lines.iter().filter(|line| line.mark == mark).count();
    page.say(
        &format!(
            "{} removed, {} added, {} the same",
            count(Mark::Removed),
            count(Mark::Added),
            count(Mark::Same)
        ),
        page.theme.heading,
    );
    let is_near_change = |index: usize| {
        lines[index.saturating_sub(CONTEXT)..lines.len().min(index + CONTEXT + 1)]
            .iter()
            .any(|line| line.mark != Mark::Same)
    };
    for (index, line) in lines
        .iter()
        .enumerate()
        .filter(|&(index, _)| is_near_change(index))
    {
        if index > 0 && !is_near_change(index - 1) {
            page.lines.push(Line::styled(
                format!("… line {}", index + 1),
                page.theme.dim,
            ));
        }
        let (mark, style) = match line.mark {
            Mark::Same => (' ', Default::default()),
            Mark::Removed => ('-', page.theme.error.not_bold()),
            Mark::Added => ('+', page.theme.good),
        };
        page.lines
            .push(Line::styled(format!("{mark} {}", line.text), style));
    }
}
