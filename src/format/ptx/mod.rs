//! PTX: declarations are parsed and instructions skipped, so that new opcodes cost nothing.

mod body;
pub(super) mod in_data;
mod lexer;
mod parser;
mod shared;
mod variable;

use std::ops::Range;

use super::ReadContext;
use super::model::{Module, Tuning};
use super::reader::Result;
pub(crate) use lexer::line_end;
use lexer::{Lexer, Token};

/// What only PTX kernels have.
#[derive(Debug, Default)]
pub(crate) struct PtxKernel {
    /// The definition's place in the decoded text.
    pub span: Range<usize>,
    pub text_hash: Option<u64>,
    /// Virtual registers by type, as in `b32 6, pred 2`.
    pub declared_registers: Box<str>,
    /// Few kernels have any.
    pub tuning: Option<Box<Tuning>>,
}

/// Whether the first token is `.version`; `None` when the text ends before any token.
pub(super) fn begins_module(text: &str) -> Option<bool> {
    let mut lexer = Lexer::new(text);
    match lexer.next() {
        Ok(Token::End) | Err(_) => None,
        Ok(Token::Directive(".version")) => Some(matches!(lexer.next(), Ok(Token::Number(_)))),
        Ok(_) => Some(false),
    }
}

pub(super) fn read(text: &str, context: &ReadContext, module: &mut Module) -> Result<()> {
    // Some editors end a file with a line break after the NULs of a C string.
    parser::parse(text.trim_end_matches(['\0', '\r', '\n']), context, module)
}
