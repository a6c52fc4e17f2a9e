//! The Descriptor and Source tabs, and the texts that are kept for the other tabs too.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::machine::Machine;
use super::text_file::{Syntax, TextFile};
use super::{Code, Document, Page, caption};
use crate::analysis::code::{CodeError, ModuleText, Spans, source_of};
use crate::analysis::explain::Sources;
use crate::format::model::Kind;
use crate::inventory::{Extent, ObjectId, Row};
use crate::isa::external::Tools;
use crate::tui::model::Answer;

use super::Request;
use crate::isa::ptx::PtxModule;

/// Texts that were slow to get, kept for when the cursor comes back.
pub(super) struct Library {
    pub tools: Tools,
    pub sources: Sources,
    module: Option<(ObjectId, Arc<TextFile>, Spans)>,
    ptx: Option<(ObjectId, Arc<PtxModule>)>,
    /// Each with its kernel, and the calls that lead from that to it.
    pub machines: VecDeque<(Row, Vec<u32>, Arc<Machine>)>,
}

fn with_code(page: Page, caption: String, text: String, syntax: Syntax) -> Document {
    Document {
        code: Some(Code::of(Arc::new(TextFile::new(text, syntax)))),
        ..page.finish(caption)
    }
}

fn say_stages(page: &mut Page, stages: &[(&str, Extent)], shown: &str) {
    let choices = stages.iter().map(|&(each, _)| {
        if each == shown {
            format!("[{each}]")
        } else {
            each.to_owned()
        }
    });
    page.say(&choices.collect::<Vec<_>>().join(" → "), page.theme.accent);
}

pub(super) fn without_code(mut page: Page, reason: &str) -> Document {
    for line in reason.lines() {
        page.say(line, page.theme.dim);
    }
    page.finish(String::new())
}

/// See [`source_of`].
pub(super) fn text_row(
    kernel: &Row,
    answer: &Answer,
) -> Result<(Row, Option<&'static str>), CodeError> {
    source_of(kernel, answer.file_of(kernel).ok_or(CodeError::NoPtx)?)
}

pub(super) fn descriptor(page: Page, lead: &Row, rows: &[Row]) -> Document {
    match lead.descriptor() {
        Ok(block) => with_code(page, caption(lead, rows), block.to_string(), Syntax::Amdgpu),
        Err(reason) => without_code(page, &format!("No descriptor: {reason}.")),
    }
}

/// One of the texts that Triton keeps beside a code object.
pub(super) fn stage(
    mut page: Page,
    lead: &Row,
    rows: &[Row],
    stages: &[(&str, Extent)],
    chosen: usize,
) -> Document {
    let (name, extent) = &stages[chosen % stages.len()];
    say_stages(&mut page, stages, name);
    let syntax = match *name {
        "ptx" => Syntax::Ptx,
        "amdgcn" => Syntax::Amdgpu,
        _ => Syntax::Llvm,
    };
    match extent.open() {
        Ok(bytes) => with_code(
            page,
            format!("{name} · {}", caption(lead, rows)),
            bytes.text().into_owned(),
            syntax,
        ),
        Err(reason) => without_code(page, &format!("No source: {reason}.")),
    }
}

impl Library {
    pub fn new(tools: Tools, sources: Sources) -> Self {
        Self {
            tools,
            sources,
            module: None,
            ptx: None,
            machines: VecDeque::new(),
        }
    }

    /// The text of a row's module, and the place of the row's kernel in it.
    pub fn module(
        &mut self,
        row: &Row,
    ) -> Result<(Arc<TextFile>, Option<Range<usize>>), CodeError> {
        let (_, file, spans) = match self
            .module
            .take()
            .filter(|(known, ..)| *known == row.object.id())
        {
            Some(known) => self.module.insert(known),
            None => {
                let syntax = match row.object.kind {
                    Kind::Ptx | Kind::Cubin => Syntax::Ptx,
                    Kind::LlvmIr => Syntax::Llvm,
                    _ => Syntax::Amdgpu,
                };
                let ModuleText { text, spans } = ModuleText::of(&row.object)?;
                self.module.insert((
                    row.object.id(),
                    Arc::new(TextFile::new(text, syntax)),
                    spans,
                ))
            }
        };
        Ok((
            file.clone(),
            spans
                .of(row)
                .filter(|span| file.text.get(span.clone()).is_some()),
        ))
    }

    pub fn ptx_stage(
        &mut self,
        mut page: Page,
        row: &Row,
        stages: &[(&str, Extent)],
        request: &Request,
    ) -> Document {
        say_stages(&mut page, stages, "ptx");
        self.viewed(page, row, format!("ptx · {}", caption(row, &[])), request)
    }

    pub fn source(
        &mut self,
        mut page: Page,
        lead: &Row,
        rows: &[Row],
        request: &Request,
    ) -> Document {
        let found = text_row(lead, &request.answer)
            .and_then(|(row, route)| Ok((self.module(&row)?, row, route)));
        let ((file, own), row, route) = match found {
            Ok(found) => found,
            Err(reason) => return without_code(page, &reason.to_string()),
        };
        if let Some(route) = route {
            let processor = row.object.processor_name().unwrap_or_default();
            page.say(
                &format!("The {processor} PTX module with this cubin's kernel: {route}."),
                page.theme.dim,
            );
        }
        let caption = caption(&row, if route.is_some() { &[] } else { rows });
        if matches!(row.object.kind, Kind::Ptx | Kind::Cubin)
            && own.is_some()
            && request.stage.is_multiple_of(2)
        {
            return self.viewed(page, &row, caption, request);
        }
        let code = Code {
            own: own.unwrap_or(0..file.text.len()),
            ..Code::of(file)
        };
        Document {
            code: Some(code),
            ..page.finish(caption)
        }
    }

    /// A PTX kernel in the viewer, or the function that the user has followed its calls to.
    fn viewed(&mut self, page: Page, row: &Row, caption: String, request: &Request) -> Document {
        let (file, mut span) = match self.module(row) {
            Ok(found) => found,
            Err(reason) => return without_code(page, &reason.to_string()),
        };
        let module = match &self.ptx {
            Some((id, module)) if *id == row.object.id() => module.clone(),
            _ => Arc::new(PtxModule::new(file.text.as_str().into())),
        };
        self.ptx = Some((row.object.id(), module.clone()));
        let mut name = row.name().cloned();
        if let Some(&number) = request.calls.last() {
            let (callee, place) = module.callee(number);
            name = Some(callee);
            span = place;
        }
        let (Some(name), Some(span)) = (name, span) else {
            return without_code(page, "No PTX: another module defines that function.");
        };
        let mut code = module.analysis(&name, span.clone());
        // The PTX that a cubin keeps never has them.
        if row.object.kind == Kind::Cubin {
            code.caveats.clear();
        }
        let explanation = crate::analysis::explain::Explanation::of(code, row);
        let machine = Machine::of(explanation, row, self, |number| {
            (module.callee(number).0, None)
        });
        let mut document = super::machine::document(page, request, Arc::new(machine), caption);
        if let Some(code) = &mut document.code {
            code.verbatim = Some((file, span));
        }
        document
    }
}
