//! A kernel's machine code, and the text that it was compiled from.

use std::ops::Range;

use foldhash::HashMap;

use crate::arch::Target;
use crate::format::model::Kind;
use crate::format::{self, ReadContext, cubin};
use crate::inventory::{CodeObject, File, ReadError, Row};
use crate::isa::{self, Function, Program, external};
use crate::name::Name;
use crate::text;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodeError {
    #[error("it is no kernel")]
    NoKernel,
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error(transparent)]
    Program(#[from] external::Error),
    #[error(transparent)]
    Code(#[from] isa::Error),
    #[error(transparent)]
    Open(#[from] crate::inventory::code::OpenError),
    #[error("No source: {}.", .0.viewer().map_or(format!("{} code holds no PTX or IR text", .0.name()), str::to_owned))]
    NoText(Kind),
    #[error("No source: the file has no PTX for this kernel.")]
    NoPtx,
    #[error(
        "Its fatbin has no PTX, and {} in other fatbins have its name. Filter by kind=ptx to see them.",
        text::count(*.0, "PTX kernel")
    )]
    Ambiguous(usize),
    #[error("Saved JSON holds facts, but no code to compare.")]
    Saved,
}

pub(crate) fn function(program: &Program, row: &Row) -> Result<Function, CodeError> {
    Ok(program.kernel(row.kernel().ok_or(CodeError::NoKernel)?)?)
}

/// The text of a code object that [`CodeObject::has_text`].
pub(crate) struct ModuleText {
    pub text: String,
    pub spans: Spans,
}

/// Where kernels lie in the PTX that a cubin keeps. Those of a text module know it themselves.
#[derive(Default)]
pub(crate) struct Spans(HashMap<Name, Range<usize>>);

impl Spans {
    pub fn of(&self, row: &Row) -> Option<Range<usize>> {
        row.kernel().and_then(|kernel| {
            kernel
                .source_span()
                .or_else(|| self.0.get(&kernel.name).cloned())
        })
    }
}

impl ModuleText {
    pub fn of(object: &CodeObject) -> Result<Self, ReadError> {
        let bytes = object.bytes()?;
        let mut spans = Spans::default();
        if object.kind.is_text() {
            return Ok(Self {
                text: bytes.text().into_owned(),
                spans,
            });
        }
        let mut text = String::new();
        for module in cubin::kept_ptx(&bytes)? {
            let start = text.len();
            text += &module;
            for kernel in format::read_module(
                Kind::Ptx,
                &module.into_bytes().into(),
                &ReadContext::default(),
            )
            .kernels
            {
                spans.0.extend(
                    kernel
                        .source_span()
                        .map(|span| (kernel.name, start + span.start..start + span.end)),
                );
            }
        }
        Ok(Self { text, spans })
    }
}

/// The row whose text stands for this kernel, and how it was found if it is not the kernel's own.
pub(crate) fn source_of(
    kernel: &Row,
    file: &File,
) -> Result<(Row, Option<&'static str>), CodeError> {
    if kernel.object.kind.is_text() {
        return Ok((kernel.clone(), None));
    }
    if kernel.object.has_text() {
        return Ok((kernel.clone(), Some("the cubin keeps it for a debugger")));
    }
    let (Some(name), Kind::Cubin) = (kernel.name(), kernel.object.kind) else {
        return Err(CodeError::NoText(kernel.object.kind));
    };
    let modules = file.objects().filter(|object| object.kind == Kind::Ptx);
    let mut namesakes: Vec<Row> = modules
        .flat_map(Row::kernels_of)
        .filter(|row| row.name() == Some(name))
        .collect();
    // The PTX for the newest processor that is not newer than the cubin's is the likeliest to be its source.
    let own = sm_number(kernel);
    namesakes.sort_by_key(|row| (sm_number(row) > own, sm_number(row).abs_diff(own)));
    if let Some(row) = namesakes.iter().find(|row| shares_fatbin(row, kernel)) {
        return Ok((row.clone(), Some("the same fatbin has it")));
    }
    match namesakes.first() {
        Some(row) if namesakes.iter().all(|other| shares_fatbin(other, row)) => {
            Ok((row.clone(), Some("no other in the file has this name")))
        }
        Some(_) => Err(CodeError::Ambiguous(namesakes.len())),
        None => Err(CodeError::NoPtx),
    }
}

fn sm_number(row: &Row) -> u32 {
    row.object
        .target()
        .and_then(Target::sm)
        .map_or(0, |sm| sm.number)
}

fn shares_fatbin(a: &Row, b: &Row) -> bool {
    a.object.container.id() == b.object.container.id()
}
