//! Cuts a function's text into labels, declarations and instructions.

#[derive(Clone, Copy)]
pub(in crate::isa) struct Statement<'a> {
    /// Without its semicolon.
    pub whole: &'a str,
    /// As in `@!%p1`, or empty.
    pub guard: &'a str,
    /// With its modifiers, as in `ld.global.f32`.
    pub opcode: &'a str,
    pub operands: &'a str,
}

pub(super) enum Piece<'a> {
    Label(&'a str),
    Declaration(&'a str),
    /// What follows `.loc`.
    Location(&'a str),
    Instruction(Statement<'a>),
}

impl<'a> Statement<'a> {
    fn of(whole: &'a str) -> Self {
        let word = |text: &'a str| {
            text.split_once(char::is_whitespace)
                .map_or((text, ""), |(first, rest)| (first, rest.trim_start()))
        };
        let (guard, rest) = if whole.starts_with('@') {
            word(whole)
        } else {
            ("", whole)
        };
        let end = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"._:".contains(c))
            .unwrap_or(rest.len());
        Self {
            whole,
            guard,
            opcode: &rest[..end],
            operands: rest[end..].trim_start(),
        }
    }

    /// Of `call (result), name, (arguments)`.
    pub fn callee(&self) -> Option<&'a str> {
        let rest = if self.operands.starts_with('(') {
            self.operands.split_once(')')?.1
        } else {
            self.operands
        };
        rest.split([',', '('])
            .map(str::trim)
            .find(|word| !word.is_empty())
    }
}

/// Where a comment or a string that begins here ends.
fn after_inert(text: &str, at: usize) -> Option<usize> {
    let rest = &text.as_bytes()[at..];
    let length = match rest {
        [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest),
        [b'/', b'*', inner @ ..] => memchr::memmem::find(inner, b"*/").map(|end| end + 4),
        [b'"', inner @ ..] => memchr::memchr2(b'"', b'\n', inner).map(|end| end + 2),
        _ => return None,
    };
    Some(at + length.unwrap_or(rest.len()))
}

/// From within a function's head: where it ends, and whether it has a body.
pub(super) fn end_of_function(text: &str, mut at: usize) -> (usize, bool) {
    let mut depth = 0usize;
    while let Some(&byte) = text.as_bytes().get(at) {
        if let Some(end) = after_inert(text, at) {
            at = end;
            continue;
        }
        at += 1;
        match byte {
            b';' if depth == 0 => return (at, false),
            b'{' => depth += 1,
            b'}' if depth <= 1 => return (at, true),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    (text.len(), false)
}

/// The next of some bytes that is in no comment or string, or else the end.
fn next_of(text: &str, mut at: usize, wanted: u8) -> usize {
    while let Some(found) = memchr::memchr3(wanted, b'/', b'"', &text.as_bytes()[at..]) {
        at += found;
        if text.as_bytes()[at] == wanted {
            return at;
        }
        at = after_inert(text, at).unwrap_or(at + 1);
    }
    text.len()
}

/// Hands each piece of a function's definition to `take`, with where it begins.
pub(super) fn split<'a>(text: &'a str, mut take: impl FnMut(usize, Piece<'a>)) {
    let mut at = next_of(text, 0, b'{');
    for line in text[..at]
        .lines()
        .map(|line| line.split("//").next().unwrap_or(line).trim())
        .filter(|line| !line.is_empty())
    {
        take(0, Piece::Declaration(line));
    }
    while let Some(&byte) = text.as_bytes().get(at) {
        if byte.is_ascii_whitespace() || matches!(byte, b'{' | b'}' | b';') {
            at += 1;
            continue;
        }
        if let Some(end) = after_inert(text, at) {
            at = end;
            continue;
        }
        let rest = &text[at..];
        if rest
            .strip_prefix(".loc")
            .is_some_and(|after| after.starts_with([' ', '\t']))
        {
            let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
            take(at, Piece::Location(&rest[4..length]));
            at += length;
            continue;
        }
        let name_end = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_$%".contains(c))
            .unwrap_or(rest.len());
        if name_end > 0
            && let Some(after) = rest[name_end..]
                .trim_start_matches([' ', '\t'])
                .strip_prefix(':')
        {
            take(at, Piece::Label(&rest[..name_end]));
            at = text.len() - after.len();
            continue;
        }
        let end = next_of(text, at, b';');
        let whole = text[at..end].trim_end();
        take(
            at,
            if byte == b'.' {
                Piece::Declaration(whole)
            } else {
                Piece::Instruction(Statement::of(whole))
            },
        );
        at = end;
    }
}
