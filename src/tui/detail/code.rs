//! The Descriptor, Source and Machine code tabs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::text_file::{Syntax, TextFile};
use super::{Code, Document, Page, caption};
use crate::analysis::disasm::{self, Disassembly, Tools};
use crate::format;
use crate::format::model::Kind;
use crate::inventory::{CodeObject, Row};
use crate::text;
use crate::tui::model::Answer;
use crate::tui::worker::Ticket;

const KEPT_DISASSEMBLIES: usize = 32;

/// What slow work needs to know and to say.
pub(super) struct Work<'a> {
    pub ticket: &'a Ticket,
    pub waiting: &'a dyn Fn(&str),
}

/// Texts that were slow to get, kept for when the cursor comes back.
pub(super) struct Library {
    tools: Tools,
    module: Option<(Arc<CodeObject>, Arc<TextFile>)>,
    disassemblies: VecDeque<(Row, Arc<Disassembly>)>,
}

fn with_code(page: Page, caption: String, text: String, syntax: Syntax, spill_lines: Vec<usize>) -> Document {
    let code = Code { own: 0..text.len(), file: Arc::new(TextFile::new(text, syntax)), spill_lines };
    Document { code: Some(code), ..page.finish(caption) }
}

fn without_code(mut page: Page, reason: &str) -> Document {
    reason.lines().for_each(|line| page.say(line, page.theme.dim));
    page.finish(String::new())
}

pub(super) fn descriptor(page: Page, lead: &Row, rows: &[Row]) -> Document {
    match lead.descriptor() {
        Ok(block) => with_code(page, caption(lead, rows), block, Syntax::Amdgpu, Vec::new()),
        Err(reason) => without_code(page, &format!("No descriptor: {reason}.")),
    }
}

/// The row whose text stands for this kernel, and how it was found if it is not the kernel's own.
pub(super) fn source_of(lead: &Row, answer: &Answer) -> Result<(Row, Option<&'static str>), String> {
    if lead.object.kind.is_text() {
        return Ok((lead.clone(), None));
    }
    let (Some(name), Kind::Cubin) = (lead.name(), lead.object.kind) else {
        return Err(format!("No source: {} code holds no PTX or IR text.", lead.object.kind.name()));
    };
    let in_file = answer
        .inventories()
        .flat_map(|inventory| &inventory.objects)
        .filter(|object| object.kind == Kind::Ptx && Arc::ptr_eq(object.file(), lead.object.file()));
    let namesakes: Vec<_> = in_file.flat_map(Row::kernels_of).filter(|row| row.name() == Some(name)).collect();
    // The PTX for the newest processor that is not newer than the cubin's is the likeliest to be its source.
    let number =
        |row: &Row| row.object.processor().and_then(crate::target::nvidia::Sm::parse).map_or(0, |sm| sm.number);
    let nearest = |rows: Vec<&Row>| {
        rows.into_iter().min_by_key(|row| (number(row) > number(lead), number(row).abs_diff(number(lead)))).cloned()
    };
    let shares_fatbin = |a: &Row, b: &Row| Arc::ptr_eq(&a.object.container, &b.object.container);
    if let Some(row) = nearest(namesakes.iter().filter(|row| shares_fatbin(row, lead)).collect()) {
        return Ok((row, Some("the same fatbin has it")));
    }
    match nearest(namesakes.iter().collect()) {
        Some(row) if namesakes.iter().all(|other| shares_fatbin(other, &row)) => {
            Ok((row, Some("no other in the file has this name")))
        }
        Some(_) => Err(format!(
            "Its fatbin has no PTX, and {} in other fatbins have its name. Filter by kind=ptx to see them.",
            text::count(namesakes.len(), "PTX kernel")
        )),
        None => Err("No source: the file has no PTX for this kernel.".to_owned()),
    }
}

impl Library {
    pub fn new(tools: Tools) -> Self {
        Self { tools, module: None, disassemblies: VecDeque::new() }
    }

    pub fn module(&mut self, object: &Arc<CodeObject>) -> Result<Arc<TextFile>, String> {
        if let Some((_, file)) = self.module.as_ref().filter(|(known, _)| Arc::ptr_eq(known, object)) {
            return Ok(file.clone());
        }
        let syntax = match object.kind {
            Kind::Ptx => Syntax::Ptx,
            Kind::LlvmIr => Syntax::Llvm,
            _ => Syntax::Amdgpu,
        };
        let file = Arc::new(TextFile::new(format::decode(&object.bytes()?).into_owned(), syntax));
        self.module = Some((object.clone(), file.clone()));
        Ok(file)
    }

    pub fn source(&mut self, mut page: Page, lead: &Row, rows: &[Row], answer: &Answer) -> Document {
        let (row, route, file) =
            match source_of(lead, answer).and_then(|(row, route)| Ok((self.module(&row.object)?, row, route))) {
                Ok((file, row, route)) => (row, route, file),
                Err(reason) => return without_code(page, &reason),
            };
        if let Some(route) = route {
            page.say(
                &format!(
                    "The {} PTX module with this cubin's kernel: {route}.",
                    row.object.processor().unwrap_or_default()
                ),
                page.theme.dim,
            );
        }
        let own =
            row.kernel().and_then(|kernel| kernel.source_span()).filter(|span| file.text.get(span.clone()).is_some());
        let code = Code { own: own.unwrap_or(0..file.text.len()), file, spill_lines: Vec::new() };
        Document { code: Some(code), ..page.finish(caption(&row, if route.is_some() { &[] } else { rows })) }
    }

    pub fn disassembly(&mut self, row: &Row, work: &Work) -> Result<Arc<Disassembly>, String> {
        if let Some((_, known)) = self.disassemblies.iter().find(|(known, _)| known == row) {
            return Ok(known.clone());
        }
        (work.waiting)("Disassembling…");
        let disassembly = Arc::new(disasm::disassemble(row, &self.tools, &|| work.ticket.is_stale())?);
        self.disassemblies.truncate(KEPT_DISASSEMBLIES);
        self.disassemblies.push_front((row.clone(), disassembly.clone()));
        Ok(disassembly)
    }

    pub fn machine_code(&mut self, mut page: Page, lead: &Row, rows: &[Row], work: &Work) -> Document {
        if lead.kernel().is_none() {
            return without_code(
                page,
                "Machine code is shown for one kernel at a time. Enter lists this object's kernels.",
            );
        }
        let disassembly = match self.disassembly(lead, work) {
            Ok(disassembly) => disassembly,
            Err(reason) => return without_code(page, &reason),
        };
        page.say(&disassembly.summary(), page.theme.heading);
        let syntax = if lead.object.kind == Kind::Cubin { Syntax::Sass } else { Syntax::Amdgpu };
        with_code(page, caption(lead, rows), disassembly.lines.join("\n"), syntax, disassembly.spill_lines.clone())
    }
}
