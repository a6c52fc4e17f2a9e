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

/// Whether a byte can end an instruction, or hide its end.
#[inline]
fn stops(byte: u8) -> bool {
    // Without branches, so that sixteen are tested at once.
    (byte == b';')
        | (byte == b'{')
        | (byte == b'}')
        | (byte == b'/')
        | (byte == b'"')
        | (byte == b'#')
}

/// The bytes before the first that [`stops`].
fn until_stop(bytes: &[u8]) -> usize {
    let (chunks, rest) = bytes.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        // 0xff for each byte that stops.
        let marks = std::array::from_fn(|at| u8::from(stops(chunk[at])).wrapping_neg());
        let found = u128::from_le_bytes(marks);
        if found != 0 {
            return index * 16 + found.trailing_zeros() as usize / 8;
        }
    }
    let in_rest = rest.iter().position(|&byte| stops(byte));
    chunks.len() * 16 + in_rest.unwrap_or(rest.len())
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
    let text = text.trim_end_matches('U');
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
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
                    let Some(length) = memchr::memmem::find(rest, b"*/") else {
                        return Err(self.error("the text ends inside this comment"));
                    };
                    "/*".len() + length + "*/".len()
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

        Ok(match first {
            b'.' => Token::Directive(self.finish_word(start)),
            b'0'..=b'9' => {
                self.finish_word(start);
                if let [b'.', b'0'..=b'9', ..] = self.rest() {
                    self.position += 1;
                }
                Token::Number(self.finish_word(start))
            }
            // A string has no escapes: `"dir\"` is complete.
            b'"' => {
                let Some(length) = memchr::memchr(b'"', self.rest()) else {
                    return Err(self.error("the text ends inside this string"));
                };
                self.position += length + 1;
                Token::Text
            }
            _ if first == b'%' || CLASS[usize::from(first)] == IN_NAME => {
                Token::Name(self.finish_word(start))
            }
            _ => Token::Mark(first),
        })
    }

    /// Moves to the end of the word that began at `start`.
    #[inline]
    fn finish_word(&mut self, start: usize) -> &'a str {
        self.advance_while(|class| class == IN_NAME);
        &self.text[start..self.position]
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
                [b'"', ..] => {
                    self.next()?;
                }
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
                Token::Name("function_name") => {
                    self.next()?;
                    self.next()?
                }
                _ => return Ok(()),
            };
        }
    }
}
