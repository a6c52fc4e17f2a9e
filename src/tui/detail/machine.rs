//! A function's instructions for the viewer, with its loops, live registers, source and PTX.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::code::{Library, without_code};
use super::text_file::{Syntax, TextFile};
use super::{Code, Document, Page, Request, Work, caption};
use crate::analysis::code::{CodeError, function};
use crate::analysis::explain::{Explanation, SourceText};
use crate::inventory::Row;
use crate::isa::{Analysis, Dialect, Disassembly, Flow, Position, Program};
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
    /// The PTX that a cubin keeps.
    pub ptx: Option<Arc<TextFile>>,
    pub first_of_ptx_line: HashMap<u32, usize>,
    /// The instruction of each of the explanation's findings.
    pub advised: Vec<usize>,
    /// The columns that nearly all its instructions fit into.
    pub usual_width: usize,
    /// Of its loops.
    pub deepest: usize,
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
    /// By line number.
    pub lines: HashMap<u32, SourceLine>,
    /// Of the longest line that has instructions.
    pub width: usize,
}

/// With what was inlined there.
#[derive(Default)]
pub(in crate::tui) struct SourceLine {
    pub instructions: Vec<usize>,
    pub spills: usize,
    pub has_advice: bool,
}

impl Machine {
    /// `callee` gives a function's name, and its offset if it lies within this one.
    pub(super) fn of(
        explanation: Explanation,
        row: &Row,
        library: &Library,
        callee: impl Fn(u32) -> (Name, Option<u32>),
    ) -> Self {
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
        for (index, instruction) in listing.instructions.iter().enumerate() {
            if let Flow::Call(Some(number)) = instruction.flow {
                let (name, offset) = callee(number);
                callees.insert(
                    index,
                    Callee {
                        name,
                        number,
                        inner: offset.and_then(|offset| listing.index_at(offset)),
                    },
                );
            }
        }
        let advised: Vec<usize> = explanation
            .findings
            .iter()
            .map(|finding| {
                finding
                    .site
                    .as_ref()
                    .and_then(|site| listing.index_at(site.offset))
                    .unwrap_or(0)
            })
            .collect();
        let loops = explanation.code.loops.all.iter();
        let peak = explanation
            .code
            .peak()
            .map_or(0, |(_, live)| live.total.into());
        let mut widths: Vec<usize> = (0..lines.len())
            .map(|index| listing.bare_text(index).len())
            .collect();
        widths.sort_unstable();
        Self {
            loop_lines: loops
                .map(|each| lines[each.span.start]..lines[each.span.end - 1] + 1)
                .collect(),
            registers: explanation.registers.unwrap_or(0).max(peak).max(1),
            sources: source_files(&explanation, &advised, row, library),
            usual_width: widths.get(widths.len() * 19 / 20).copied().unwrap_or(0),
            deepest: explanation
                .code
                .loops
                .all
                .iter()
                .map(|each| each.depth as usize)
                .max()
                .unwrap_or(0),
            ptx: None,
            first_of_ptx_line: explanation
                .code
                .ptx_lines
                .iter()
                .enumerate()
                .rev()
                .filter_map(|(index, position)| Some((position.as_ref()?.line, index)))
                .collect(),
            advised,
            explanation,
            indices,
            lines,
            callees,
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

    /// Those of a line of the source, in order.
    pub fn instructions_of(&self, position: &Position) -> &[usize] {
        let line = self
            .sources
            .get(&position.file)
            .and_then(|file| file.lines.get(&position.line));
        line.map_or(&[], |line| &line.instructions)
    }

    pub fn source_text(&self, position: &Position) -> Option<&SourceText> {
        self.sources.get(&position.file)?.text.as_ref()
    }

    pub fn has_source(&self) -> bool {
        self.sources.values().any(|file| file.text.is_some())
    }

    /// The innermost line of the user's own that is on this machine, for an instruction or else for any.
    pub fn readable_origin(&self, index: usize) -> Option<Position> {
        let own = self.explanation.origin(index).map(|origin| origin.line);
        let frames = self.explanation.frames_near(index).iter().cloned();
        let any = self.sources.iter().filter_map(|(file, source)| {
            Some(Position {
                file: file.clone(),
                line: *source.lines.keys().min()?,
            })
        });
        own.into_iter()
            .chain(frames)
            .chain(any)
            .find(|position| self.source_text(position).is_some())
    }

    fn text(&self, with_encodings: bool) -> String {
        let listing = &self.explanation.code.listing;
        let dialect = listing.function.dialect;
        let mut text = String::new();
        let mut labels = listing.labels.iter();
        for index in listing.lines() {
            let Some(index) = index else {
                let ending = if dialect == Dialect::Ptx { "\n" } else { ":\n" };
                text.extend(
                    labels
                        .next()
                        .into_iter()
                        .flat_map(|(_, label)| [label, ending]),
                );
                continue;
            };
            let start = text.len();
            text.push_str(listing.bare_text(index));
            if dialect == Dialect::Amd
                && let Some(callee) = self.callees.get(&index)
            {
                text.extend([" // ", &text::printable(callee.name.template())]);
            }
            if with_encodings && dialect != Dialect::Ptx {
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
        let mut parts = vec![
            text::count(code.listing.decoded(), "instruction"),
            text::count(code.loops.all.len(), "loop"),
        ];
        parts.extend(self.explanation.spills());
        if let Some((index, live)) = code.peak() {
            parts.push(format!("peak {} of {} live", live.total, self.registers));
            if let Some(origin) = self.explanation.origin(index)
                && let whole = format!("{} at {}", parts.join(" · "), origin.line)
                && text::width(&whole) <= width
            {
                return whole;
            }
        }
        while parts.len() > 1 && text::width(&parts.join(" · ")) > width {
            parts.remove(0);
        }
        parts.join(" · ")
    }
}

fn source_files(
    explanation: &Explanation,
    advised: &[usize],
    row: &Row,
    library: &Library,
) -> HashMap<Arc<str>, SourceFile> {
    let mut sources = HashMap::<Arc<str>, SourceFile>::default();
    for (index, instruction) in explanation.code.listing.instructions.iter().enumerate() {
        for frame in explanation.frames_near(index) {
            let source = sources
                .entry(frame.file.clone())
                .or_insert_with(|| SourceFile {
                    text: library.sources.file(&frame.file, &row.object.file().label),
                    lines: HashMap::default(),
                    width: 0,
                });
            let line = source.lines.entry(frame.line).or_default();
            if line.instructions.last() != Some(&index) {
                line.instructions.push(index);
                line.spills += usize::from(instruction.is_spill);
                line.has_advice |= advised.contains(&index);
            }
        }
    }
    for source in sources.values_mut() {
        let Some(text) = &source.text else { continue };
        let used = source
            .lines
            .keys()
            .filter_map(|&line| text.lines.get((line as usize).checked_sub(1)?));
        source.width = used.map(|line| text::width(line)).max().unwrap_or(0);
    }
    sources
}

impl Library {
    /// Of a kernel, or of the function that a chain of calls from it leads to. `meanwhile` gets our own decoding if
    /// nvdisasm is to be waited for.
    pub fn machine(
        &mut self,
        row: &Row,
        calls: &[u32],
        work: &Work,
        meanwhile: impl FnOnce(Arc<Machine>),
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
        if self.tools.reads_whole_objects(function.dialect) {
            match Disassembly::of(&program, &function) {
                Ok(listing) => meanwhile(self.of_listing(&program, listing, row)),
                Err(_) => work.say_meanwhile("Disassembling…"),
            }
        }
        let listing = self
            .tools
            .list(&program, &[function], true, &|| work.ticket.is_stale())?
            .remove(0);
        let machine = self.of_listing(&program, listing, row);
        self.machines.truncate(KEPT_FUNCTIONS);
        self.machines
            .push_front((row.clone(), calls.to_vec(), machine.clone()));
        Ok(machine)
    }

    fn of_listing(&self, program: &Program, listing: Disassembly, row: &Row) -> Arc<Machine> {
        let function = listing.function.clone();
        let explanation = Explanation::of(Analysis::of(program, listing), row);
        let section = explanation
            .code
            .ptx_lines
            .iter()
            .flatten()
            .next()
            .map(|position| position.file.clone());
        let callee = |number| {
            (
                program.name_of(number),
                program.inner_offset(&function, number),
            )
        };
        let ptx = section.and_then(|section| program.kept_ptx(&section));
        // A mangled name would fill the line.
        let ptx = ptx.map(|text| {
            text.replace(&format!("{}_param_", function.name.stored()), "param_")
                .replace(" \t", " ")
                .replace('\t', " ")
        });
        Arc::new(Machine {
            ptx: ptx.map(|text| Arc::new(TextFile::new(text, Syntax::Ptx))),
            ..Machine::of(explanation, row, self, callee)
        })
    }
}

pub(super) fn write(
    page: Page,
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
    let meanwhile = |machine| {
        let caption = format!("{} · nvdisasm is adding the operands…", caption(lead, rows));
        work.send(document(work.page(), request, machine, caption), false);
    };
    match library.machine(lead, &request.calls, work, meanwhile) {
        Ok(machine) => document(page, request, machine, caption(lead, rows)),
        Err(reason) => without_code(page, &format!("No machine code: {reason}")),
    }
}

pub(super) fn document(
    mut page: Page,
    request: &Request,
    machine: Arc<Machine>,
    caption: String,
) -> Document {
    let code = &machine.explanation.code;
    let most_notes = if request.is_zoomed { 3 } else { 1 };
    if request.is_zoomed || !request.calls.is_empty() {
        let arrow = "› ".repeat(request.calls.len());
        let name = text::printable(code.listing.function.name.demangled());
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
    if !machine.advised.is_empty() {
        let mut codes: Vec<&str> = machine
            .explanation
            .findings
            .iter()
            .map(|finding| finding.code.name())
            .collect();
        codes.dedup();
        page.say(
            &text::clip(&format!("▲ advice: {}", codes.join(", ")), page.width),
            page.theme.warning,
        );
    }
    for callee in machine.explanation.callee_spills().iter().take(most_notes) {
        page.say(callee, page.theme.warning);
    }
    for caveat in code.caveats.iter().take(most_notes) {
        page.say(caveat, page.theme.dim);
    }
    let syntax = match code.listing.function.dialect {
        Dialect::Amd => Syntax::Amdgpu,
        Dialect::Sass => Syntax::Sass,
        Dialect::Ptx => Syntax::Ptx,
    };
    let file = Arc::new(TextFile::new(machine.text(request.shows_encodings), syntax));
    Document {
        code: Some(Code {
            machine: Some(machine),
            ..Code::of(file)
        }),
        ..page.finish(caption)
    }
}
