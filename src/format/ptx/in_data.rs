//! PTX modules that a program keeps as strings, with or without a NUL to end them.

use super::lexer::{Lexer, Token};
use super::parser;

pub(crate) const MARK: &[u8] = b".version";
/// How far before `.version` a compiler's comment may begin.
const LONGEST_BANNER: usize = 4096;

/// The length of the module that `data` begins with, and how many bytes were read to tell.
pub(crate) fn module_len(data: &[u8]) -> (Option<usize>, usize) {
    if !is_version(data) {
        return (None, 0);
    }
    let stop = text_end(data);
    let text: String = data[..stop].iter().copied().map(as_ascii).collect();
    let Some(end) = parser::extent(&text) else {
        return (None, stop);
    };
    let rest = &text[end..];
    let ends_string =
        data.get(stop) == Some(&0) && matches!(Lexer::new(rest).next(), Ok(Token::End));
    let length = if ends_string {
        stop
    } else {
        stop - rest.trim_start().len()
    };
    (Some(length), stop)
}

/// At a NUL, or where the next module begins.
fn text_end(data: &[u8]) -> usize {
    for at in memchr::memchr2_iter(0, b'.', data) {
        if data[at] == 0 || (at > 0 && is_version(&data[at..])) {
            return at;
        }
    }
    data.len()
}

/// One character for each byte, so that places in the text are places in the data.
fn as_ascii(byte: u8) -> char {
    if byte.is_ascii() {
        char::from(byte)
    } else {
        '_'
    }
}

fn is_version(data: &[u8]) -> bool {
    matches!(
        data.strip_prefix(MARK),
        Some([b' ' | b'\t', b'1'..=b'9', b'.' | b'0'..=b'9', ..])
    )
}

/// How many of the bytes before a module's `.version` are its comments.
pub(crate) fn banner_len(before: &[u8]) -> usize {
    let before = &before[before.len().saturating_sub(LONGEST_BANNER)..];
    let string = &before[memchr::memrchr(0, before).map_or(0, |nul| nul + 1)..];
    let mut length = 0;
    let mut blanks = 0;
    for line in string.split_inclusive(|&byte| byte == b'\n').rev() {
        match line.trim_ascii() {
            [] => blanks += line.len(),
            [b'/', b'/', ..] => {
                length += blanks + line.len();
                blanks = 0;
            }
            // The string before has no end of its own.
            [.., b'/', b'/'] => {
                return length + blanks + line.len() - line.trim_ascii_end().len() + 2;
            }
            _ => break,
        }
    }
    length
}
