//! The Diff view's details: old and new facts side by side, or a line diff of the code.

use ratatui::text::Line;

use super::Work;
use super::change::diff::CodeLine;
use super::code::{Library, text_row};
use super::{Document, Page, Request, Tab};
use crate::analysis::code::CodeError;
use crate::analysis::diff::{self, BuildKernel, COMPARED, Change, DiffLine, Mark};
use crate::query::Field;
use crate::query::Unit;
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
        let machine = library.machine(row, &[], work, drop)?;
        return Ok(CodeLine::all_in_listing(&machine.explanation.code.listing));
    }
    let (row, _) = text_row(row, &request.answer)?;
    let (module, span) = library.module(&row)?;
    Ok(CodeLine::all_in_text(
        span.map_or("", |span| &module.text[span]),
    ))
}

fn facts(mut page: Page, change: &Change) -> Document {
    let name_room = page.width.saturating_sub(4);
    page.say(&short_name(&change.kernel, name_room), page.theme.heading);
    if let Some(old) = change.old.as_deref()
        && old.name != change.kernel.name
    {
        page.say(
            &format!("was {}", short_name(old, name_room)),
            page.theme.dim,
        );
    }

    let room = (page.width.saturating_sub(26) / 2).clamp(4, 40);
    page.lines.push(Line::styled(
        fact_line(' ', "", ["old", "new"], room),
        page.theme.accent,
    ));
    let mut order: Vec<_> = (0..COMPARED.len()).collect();
    order.sort_by_key(|index| !change.changed.contains(index));
    for index in order {
        let old = fact(change.old.as_deref(), index);
        let new = fact(change.new.as_deref(), index);
        let is_idle =
            COMPARED[index] == Field::UnstatedSpills && *old == Value::Number(0) && old == new;
        if is_idle || (*old == Value::Null && *new == Value::Null) {
            continue;
        }
        let (mark, style) = if change.changed.contains(&index) {
            ('▸', page.theme.warning)
        } else {
            (' ', Default::default())
        };
        let label = COMPARED[index].name.replace('_', " ");
        let old = readable(old, Unit::Count);
        let new = readable(new, Unit::Count);
        page.lines.push(Line::styled(
            fact_line(mark, &label, [&old, &new], room),
            style,
        ));
    }
    page.finish(text::shorten(&text::printable(&change.kernel.file), 40).into_owned())
}

fn short_name(kernel: &BuildKernel, room: usize) -> String {
    text::shorten(&text::printable(kernel.name.demangled()), room).into_owned()
}

fn fact(kernel: Option<&BuildKernel>, index: usize) -> &Value<'_> {
    kernel.map_or(&Value::Null, |kernel| &kernel.facts[index])
}

fn fact_line(mark: char, label: &str, [old, new]: [&str; 2], room: usize) -> String {
    format!(
        "{mark} {label:22}{:room$}  {}",
        text::clip(old, room),
        text::clip(new, room)
    )
}

fn count(lines: &[DiffLine], mark: Mark) -> usize {
    lines.iter().filter(|line| line.mark == mark).count()
}

fn is_near_change(lines: &[DiffLine], index: usize) -> bool {
    let start = index.saturating_sub(CONTEXT);
    let end = lines.len().min(index + CONTEXT + 1);
    lines[start..end].iter().any(|line| line.mark != Mark::Same)
}

fn lines(page: &mut Page, lines: &[DiffLine]) {
    page.say(
        &format!(
            "{} removed, {} added, {} the same",
            count(lines, Mark::Removed),
            count(lines, Mark::Added),
            count(lines, Mark::Same)
        ),
        page.theme.heading,
    );
    for (index, line) in lines.iter().enumerate() {
        if !is_near_change(lines, index) {
            continue;
        }
        if index > 0 && !is_near_change(lines, index - 1) {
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
