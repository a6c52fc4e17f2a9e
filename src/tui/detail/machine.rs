//! The Machine code tab: a function's instructions, with its loops, live registers and source.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::Work;
use super::code::{Library, without_code};
use super::text_file::{Syntax, TextFile};
use super::{Code, Document, Page, Request, caption};
use crate::analysis::code::{CodeError, function};
use crate::analysis::explain::{Explanation, SourceText};
use crate::inventory::Row;
use crate::isa::{Analysis, Dialect, Flow, Program};
use crate::name::Name;
use crate::text;

const KEPT_FUNCTIONS: usize = 16;

/// What the viewer shows beside a function's text, and where its keys go.
pub(in crate::tui) struct Machine {
    pub explanation: Explanation,
    /// For each line, its instruction, or for a label the one that follows.
    indices: Vec<usize>,
    /// For each instruction.
    lines: Vec<usize>,
    /// For each loop, its first and last line.
    pub loop_lines: Vec<Range<usize>>,
    /// What a full bar of live registers stands for.
    pub registers: u32,
    /// By the index of a call.
    pub callees: HashMap<usize, Callee>,
    /// By the path in the line tables.
    pub sources: HashMap<Arc<str>, SourceFile>,
}

pub(in crate::tui) struct Callee {
    pub name: Name,
    pub number: u32,
    /// Its first instruction, where it lies within this function.
    pub inner: Option<usize>,
}

pub(in crate::tui) struct SourceFile {
    /// `None` when it is not on this machine.
    pub text: Option<SourceText>,
    /// By line number, those of the lines inlined there included.
    pub spills: HashMap<u32, usize>,
}

impl Machine {
    fn of(explanation: Explanation, program: &Program, row: &Row, library: &Library) -> Self {
        let listing = &explanation.code.listing;
        let mut indices = Vec::new();
        let mut lines = Vec::new();
        for (line, index) in listing.lines().enumerate() {
            indices.push(
                index
                    .unwrap_or(lines.len())
                    .min(listing.instructions.len().saturating_sub(1)),
            );
            lines.extend(index.map(|_| line));
        }
        let mut callees = HashMap::default();
        let mut sources = HashMap::<_, SourceFile>::default();
        for (index, instruction) in listing.instructions.iter().enumerate() {
            if let Flow::Call(Some(number)) = instruction.flow {
                let inner = listing
                    .inner_offset(program, number)
                    .and_then(|offset| listing.index_at(offset));
                callees.insert(
                    index,
                    Callee {
                        name: program.name_of(number),
                        number,
                        inner,
                    },
                );
            }
            for frame in explanation.frames_near(index) {
                let source = sources
                    .entry(frame.file.clone())
                    .or_insert_with(|| SourceFile {
                        text: library.sources.file(&frame.file, &row.object.file().label),
                        spills: HashMap::default(),
                    });
                if instruction.is_spill {
                    *source.spills.entry(frame.line).or_default() += 1;
                }
            }
        }
        let loops = explanation.code.loops.all.iter();
        let loop_lines = loops
            .map(|each| lines[each.span.start]..lines[each.span.end - 1] + 1)
            .collect();
        let peak = explanation
            .code
            .peak()
            .map_or(0, |(_, live)| live.total.into());
        let registers = explanation.registers.unwrap_or(0).max(peak).max(1);
        Self {
            explanation,
            indices,
            lines,
            loop_lines,
            registers,
            callees,
            sources,
        }
    }

    /// The instruction on a line, or after it.
    pub fn index_at(&self, line: usize) -> Option<usize> {
        self.indices
            .get(line)
            .copied()
            .filter(|&index| index < self.lines.len())
    }

    pub fn line_of(&self, index: usize) -> usize {
        self.lines[index]
    }

    fn text(&self, with_encodings: bool) -> String {
        let listing = &self.explanation.code.listing;
        let mut text = String::new();
        let mut labels = listing.labels.iter();
        for index in listing.lines() {
            let Some(index) = index else {
                text.extend(
                    labels
                        .next()
                        .into_iter()
                        .flat_map(|(_, label)| [label, ":\n"]),
                );
                continue;
            };
            let start = text.len();
            text.push_str(listing.bare_text(index));
            if listing.function.dialect == Dialect::Amd
                && let Some(callee) = self.callees.get(&index)
            {
                text.extend([" // ", &text::printable(callee.name.template())]);
            }
            if with_encodings {
                text.extend(
                    std::iter::repeat_n(" ", 48usize.saturating_sub(text.len() - start))
                        .chain([" // "]),
                );
                listing.write_encoding(&listing.instructions[index], &mut text);
            }
            text.push('\n');
        }
        text
    }

    /// "642 instructions · 2 loops · 37 spill instructions, 12 in loops · peak 64 of 64 live".
    fn headline(&self, width: usize) -> String {
        let code = &self.explanation.code;
        let peak = code.peak().map(|(index, live)| {
            (
                format!("peak {} of {} live", live.total, self.registers),
                index,
            )
        });
        let parts = [
            Some(text::count(code.listing.decoded(), "instruction")),
            Some(text::count(code.loops.all.len(), "loop")),
            self.explanation.spills(),
            peak.as_ref().map(|(words, _)| words.clone()),
        ];
        let line = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let origin = peak.and_then(|(_, index)| self.explanation.origin(index));
        origin
            .map(|origin| format!("{line} at {}", origin.line))
            .filter(|whole| text::width(whole) <= width)
            .unwrap_or(line)
    }
}

impl Library {
    /// Of a kernel, or of the function that a chain of calls from it leads to.
    pub fn machine(
        &mut self,
        row: &Row,
        calls: &[u32],
        work: &Work,
    ) -> Result<Arc<Machine>, CodeError> {
        if let Some((.., known)) = self
            .machines
            .iter()
            .find(|(known, path, _)| known == row && path == calls)
        {
            return Ok(known.clone());
        }
        let program = row.object.program()?;
        let kernel = function(&program, row)?;
        let function = calls
            .iter()
            .try_fold(kernel, |caller, &callee| program.callee(&caller, callee))?;
        if function.dialect == Dialect::Sass {
            work.say_meanwhile("Disassembling…");
        }
        let listing = self
            .tools
            .list(&program, &[function], true, &|| work.ticket.is_stale())?
            .remove(0);
        let machine = Arc::new(Machine::of(
            Explanation::of(Analysis::of(&program, listing), row),
            &program,
            row,
            self,
        ));
        self.machines.truncate(KEPT_FUNCTIONS);
        self.machines
            .push_front((row.clone(), calls.to_vec(), machine.clone()));
        Ok(machine)
    }
}

pub(super) fn write(
    mut page: Page,
    request: &Request,
    lead: &Row,
    rows: &[Row],
    library: &mut Library,
    work: &Work,
) -> Document {
    if lead.kernel().is_none() {
        return without_code(
            page,
            "Machine code is shown for one kernel at a time. Enter lists this object's kernels.",
        );
    }
    let machine = match library.machine(lead, &request.calls, work) {
        Ok(machine) => machine,
        Err(reason) => return without_code(page, &format!("No machine code: {reason}")),
    };
    let code = &machine.explanation.code;
    if request.is_zoomed || !request.calls.is_empty() {
        let name = &code.listing.function.name;
        let arrow = "› ".repeat(request.calls.len());
        let name = text::printable(name.demangled());
        page.say(
            &format!(
                "{arrow}{}",
                text::shorten(&name, page.width.saturating_sub(arrow.len()))
            ),
            page.theme.accent,
        );
    }
    page.say(
        &text::clip(&machine.headline(page.width), page.width),
        page.theme.heading,
    );
    for callee in machine
        .explanation
        .callee_spills()
        .iter()
        .take(if request.is_zoomed { 3 } else { 1 })
    {
        page.say(callee, page.theme.warning);
    }
    for caveat in code
        .caveats
        .iter()
        .take(if request.is_zoomed { 3 } else { 1 })
    {
        page.say(caveat, page.theme.dim);
    }
    let syntax = if code.listing.function.dialect == Dialect::Sass {
        Syntax::Sass
    } else {
        Syntax::Amdgpu
    };
    let file = Arc::new(TextFile::new(machine.text(request.shows_encodings), syntax));
    let code = Code {
        own: 0..file.text.len(),
        file,
        machine: Some(machine),
    };
    Document {
        code: Some(code),
        ..page.finish(caption(lead, rows))
    }
}
