//! `disasm`: the machine code of the selected kernels.

use std::io::Write;
use std::path::PathBuf;

use super::invocation::Invocation;
use super::listings::{self, Batch};
use super::output::Output;
use super::{Exit, Outcome, say, texts};
use crate::inventory::Row;
use crate::isa::{Class, Disassembly};
use crate::query::Value;
use crate::query::field::Unit;
use crate::report::{Format, Listing, markdown_cell};
use crate::text;

pub(super) fn run(invocation: &Invocation, paths: &[PathBuf], out: &mut Output) -> Outcome {
    let (inventory, rows) = listings::select(invocation, paths);
    let format = invocation.format;
    let mut kept = Vec::new();
    let mut printed = 0;
    let mut lack = None;
    // Text is printed as it comes, since a whole library has gigabytes of it.
    let exit = Batch {
        rows: &rows,
        tools: &invocation.tools,
        with_live: false,
    }
    .run(
        |_, row, code| {
            if format.is_for_programs() {
                (code.lack.clone(), String::new(), Some(code))
            } else {
                (code.lack.clone(), text_of(row, &code, format), None)
            }
        },
        |row, (own_lack, text, code)| {
            kept.extend(code.map(|code| (row, code)));
            lack = own_lack.or(lack.take());
            printed += 1;
            write!(
                out,
                "{}{text}",
                if printed > 1 && !text.is_empty() {
                    "\n"
                } else {
                    ""
                }
            )?;
            out.flush().map(|()| !out.is_closed())
        },
    )?;
    if format.is_for_programs() {
        invocation.print(&listing(&kept, format), out)?;
    }
    let exit = invocation.conclude(&inventory, out)?.max(exit);
    // A script that wants the whole text must not take the mnemonics for it.
    if let Some(lack) = lack {
        say(lack);
        return Ok(Exit::Trouble);
    }
    Ok(exit)
}

fn text_of(row: &Row, code: &Disassembly, format: Format) -> String {
    let name = row.name().map_or("", |name| name.demangled());
    let about = format!(
        "{}, object {}, {}",
        row.object.target_name(),
        row.object.label,
        code.summary()
    );
    if format == Format::Markdown {
        // An indented block has no fence that a label could close.
        let block: String = code
            .text()
            .lines()
            .flat_map(|line| ["    ", line, "\n"])
            .collect();
        return format!(
            "### {}\n\n{}\n\n{block}",
            markdown_cell(name),
            markdown_cell(&about)
        );
    }
    code.text_after(format!(
        "// {}\n// {}\n",
        text::printable(name),
        text::printable(&about)
    ))
}

/// JSON has an item per kernel, and CSV a row per line.
fn listing<'a>(kernels: &'a [(&Row, Disassembly)], format: Format) -> Listing<'a> {
    if format == Format::Csv {
        let mut lines = Vec::new();
        for (row, code) in kernels {
            for (line, index) in code.text().lines().zip(code.lines()) {
                let is_spill = index.is_some_and(|index| code.instructions[index].is_spill);
                lines.push((*row, vec![is_spill.into(), line.trim().to_owned().into()]));
            }
        }
        return texts::listing(
            "kernels",
            &[("spill", Unit::Flag), ("text", Unit::Text)],
            lines.into_iter(),
        );
    }
    let counts = ["instructions"]
        .into_iter()
        .chain(Class::COUNTED.map(|(_, name)| name))
        .chain(["spill"]);
    let columns: Vec<_> = counts
        .map(|key| (key, Unit::Count))
        .chain([("program", Unit::Text), ("text", Unit::Text)])
        .collect();
    let rows = kernels.iter().map(|(row, code)| {
        let counts = [code.decoded()]
            .into_iter()
            .chain(Class::COUNTED.map(|(class, _)| code.count(class)));
        let counts = counts
            .chain([code
                .instructions
                .iter()
                .filter(|each| each.is_spill)
                .count()])
            .map(Value::from);
        (
            *row,
            counts
                .chain([(&code.program).into(), code.text().into()])
                .collect(),
        )
    });
    texts::listing("kernels", &columns, rows)
}
