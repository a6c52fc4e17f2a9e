//! PTX tokens. No statement ends at a line break, so nothing here reads lines.

use crate::format::reader::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// With its dot, which always starts a new token.
    Directive(&'a str),
    Name(&'a str),
    Number(&'a str),
    Text,
    Mark(u8),
    End,
}

const BLANK: u8 = 1;
const IN_NAME: u8 = 2;

static CLASS: [u8; 256] = {
    let mut class = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        class[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' | 0x0b | 0x0c | 0x1a => BLANK,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80.. => IN_NAME,
            _ => 0,
        };
        byte += 1;
    }
    class
};

/// The bytes before the first that can end an instruction, or hide its end.
fn until_stop(bytes: &[u8]) -> usize {
    // Without branches, so that sixteen are tested at once.
    let stops = |byte: u8| {
        (byte == b';')
            | (byte == b'{')
            | (byte == b'}')
            | (byte == b'/')
            | (byte == b'"')
            | (byte == b'#')
    };
    let (chunks, rest) = bytes.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        let found = u128::from_le_bytes(std::array::from_fn(|at| {
            u8::from(stops(chunk[at])).wrapping_neg()
        }));
        if found != 0 {
            return index * 16 + found.trailing_zeros() as usize / 8;
        }
    }
    chunks.len() * 16
        + rest
            .iter()
            .position(|&byte| stops(byte))
            .unwrap_or(rest.len())
}

/// LF, as for ptxas. Only a text without any is taken to end its lines with CR.
pub(crate) fn line_end(text: &[u8]) -> u8 {
    if memchr::memchr(b'\n', text).is_some() {
        b'\n'
    } else {
        b'\r'
    }
}

/// Decimal, `0x1A`, `0b101` or octal `010`, with an optional `U`.
pub(super) fn integer(text: &str) -> Option<u64> {
    match text.trim_end_matches('U').as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(text[2..].trim_end_matches('U'), 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(text[2..].trim_end_matches('U'), 2),
        [b'0', ..] => u64::from_str_radix(text.trim_end_matches('U'), 8),
        _ => text.trim_end_matches('U').parse(),
    }
    .ok()
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    line_end: u8,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            position: 0,
            line_end: line_end(text.as_bytes()),
        }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text.as_bytes()[start..self.position]
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    fn advance_while(&mut self, keep: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.position += rest
            .iter()
            .position(|&byte| !keep(CLASS[usize::from(byte)]))
            .unwrap_or(rest.len());
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        let line =
            memchr::memchr_iter(self.line_end, &self.text.as_bytes()[..self.position]).count() + 1;
        Error::Other(format!("line {line}: {problem}"))
    }

    pub fn unexpected(&self, found: Token, wanted: &str) -> Error {
        self.error(match found {
            Token::End => format!("the text ends where {wanted} should follow"),
            Token::Directive(text) | Token::Name(text) | Token::Number(text) => {
                format!("expected {wanted}, found `{}`", crate::text::clip(text, 40))
            }
            Token::Text => format!("expected {wanted}, found a string"),
            Token::Mark(mark) => format!("expected {wanted}, found `{}`", mark.escape_ascii()),
        })
    }

    /// Moves to the next token, past blanks, comments and a preprocessor's lines.
    pub fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.advance_while(|class| class == BLANK);
            self.position += match self.rest() {
                rest @ ([b'/', b'/', ..] | [b'#', ..]) => {
                    memchr::memchr(self.line_end, rest).unwrap_or(rest.len())
                }
                [b'/', b'*', rest @ ..] => {
                    4 + memchr::memmem::find(rest, b"*/")
                        .ok_or_else(|| self.error("the text ends inside this comment"))?
                }
                _ => return Ok(()),
            };
        }
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let start = self.position;
        let Some(&first) = self.rest().first() else {
            return Ok(Token::End);
        };
        self.position += 1;
        let word = |lexer: &mut Self| {
            lexer.advance_while(|class| class == IN_NAME);
            &lexer.text[start..lexer.position]
        };
        Ok(match first {
            b'.' => Token::Directive(word(self)),
            b'0'..=b'9' => {
                word(self);
                if let [b'.', b'0'..=b'9', ..] = self.rest() {
                    self.position += 1;
                }
                Token::Number(word(self))
            }
            // A string has no escapes: `"dir\"` is complete.
            b'"' => {
                self.position += 1 + memchr::memchr(b'"', self.rest())
                    .ok_or_else(|| self.error("the text ends inside this string"))?;
                Token::Text
            }
            _ if first == b'%' || CLASS[usize::from(first)] == IN_NAME => Token::Name(word(self)),
            _ => Token::Mark(first),
        })
    }

    pub fn peek(&self) -> Result<Token<'a>> {
        self.clone().next()
    }

    /// Takes the next token if it is this mark.
    pub fn eat(&mut self, mark: u8) -> Result<bool> {
        self.skip_blanks()?;
        let found = self.rest().first() == Some(&mark);
        self.position += usize::from(found);
        Ok(found)
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        match self.next()? {
            found if found == Token::Mark(mark) => Ok(()),
            found => Err(self.unexpected(found, &format!("`{}`", mark as char))),
        }
    }

    pub fn name(&mut self, wanted: &str) -> Result<&'a str> {
        match self.next()? {
            Token::Name(name) => Ok(name),
            found => Err(self.unexpected(found, wanted)),
        }
    }

    /// `None` for a number too large to count.
    pub fn number(&mut self) -> Result<Option<u64>> {
        match self.next()? {
            Token::Number(text) => Ok(integer(text)),
            found => Err(self.unexpected(found, "a number")),
        }
    }

    /// Skips the rest of a statement, and stops before a `}` that closes a scope around it.
    pub fn skip_statement(&mut self) -> Result<()> {
        self.skip(0, b';')
    }

    /// Skips past the `}` that closes a block whose `{` was just read.
    pub fn skip_block(&mut self) -> Result<()> {
        self.skip(1, b'}')
    }

    fn skip(&mut self, mut depth: usize, last: u8) -> Result<()> {
        loop {
            self.position += until_stop(self.rest());
            match self.rest() {
                [] => return Err(self.error("the text ends inside a statement")),
                [b'}', ..] if depth == 0 => return Ok(()),
                [b'/', b'/' | b'*', ..] | [b'#', ..] => self.skip_blanks()?,
                [b'"', ..] => drop(self.next()?),
                &[byte, ..] => {
                    self.position += 1;
                    depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
                    if byte == last && (depth == 0 || last == b';') {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// The next name before `end` whose first byte is `wanted`, in text that has been skipped once already.
    pub fn next_name_before(&mut self, end: usize, wanted: impl Fn(u8) -> bool) -> Option<&'a str> {
        let bytes = self.text.as_bytes();
        while self.position < end {
            let byte = bytes[self.position];
            let before = bytes[self.position.saturating_sub(1)];
            let starts_name = wanted(byte)
                && CLASS[usize::from(before)] != IN_NAME
                && !matches!(before, b'.' | b'%' | b':');
            if !starts_name && !matches!(byte, b'/' | b'"' | b'#') {
                self.position += 1;
            } else if let Token::Name(name) = self.next().ok()? {
                return Some(name);
            }
        }
        None
    }

    /// Skips the operands of `.file` or `.loc`, which no semicolon ends.
    pub fn skip_location(&mut self) -> Result<()> {
        loop {
            match self.peek()? {
                Token::Number(_)
                | Token::Text
                | Token::Mark(b',' | b'+')
                | Token::Name("inlined_at") => self.next()?,
                Token::Name("function_name") => self.next().and_then(|_| self.next())?,
                _ => return Ok(()),
            };
        }
    }
}
