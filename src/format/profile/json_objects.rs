//! Finds the objects that have some key, in a stream of JSON that may be huge, cut, or faulty elsewhere.
//!
//! Nothing between the objects is parsed. That is what makes it fast, and why a bare quote in another event loses
//! no kernel.

use std::io::Read;

use memchr::memmem::Finder;
use serde::Deserialize;

/// No object that we look for is longer.
const REACH: usize = 128 << 10;
const CHUNK: usize = 1 << 20;

/// Where one of the texts that were looked for stands.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    /// Its place among those texts.
    pub which: usize,
    pub before: &'a [u8],
    pub from: &'a [u8],
    window: &'a [u8],
}

impl<'a> Hit<'a> {
    /// The object around a place outside strings, which lies `back` bytes before the hit.
    pub fn object<T: Deserialize<'a>>(&self, back: usize) -> Option<T> {
        let end = self.before.len().checked_sub(back)?;
        let start = opening_brace(&self.window[..end])?;
        first_value(&self.window[start..self.window.len().min(end + REACH)])
    }

    /// Whether the object around the hit is an item of a list.
    pub fn is_in_list(&self) -> bool {
        opening_brace(self.before)
            .is_some_and(|start| !self.before[..start].trim_ascii_end().ends_with(b":"))
    }

    /// The value of the key that was hit.
    pub fn value<T: Deserialize<'a>>(&self) -> Option<T> {
        let near = &self.from[..self.from.len().min(REACH)];
        first_value(&near[memchr::memchr(b':', near)? + 1..])
    }
}

fn first_value<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(json)).ok()
}

/// The bytes outside strings, the last first, for as far as an object can reach.
fn backwards(json: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let least = json.len().saturating_sub(REACH);
    let mut at = json.len();
    std::iter::from_fn(move || {
        at = at.checked_sub(1).filter(|&at| at >= least)?;
        let byte = json[at];
        if byte == b'"' {
            let is_escaped = |quote: usize| {
                json[least..quote]
                    .iter()
                    .rev()
                    .take_while(|&&byte| byte == b'\\')
                    .count()
                    % 2
                    == 1
            };
            at = memchr::memrchr_iter(b'"', &json[least..at])
                .map(|quote| least + quote)
                .find(|&quote| !is_escaped(quote))?;
        }
        Some((at, byte))
    })
}

fn opening_brace(json: &[u8]) -> Option<usize> {
    let mut depth = 0usize;
    for (at, byte) in backwards(json) {
        match byte {
            b'{' if depth == 0 => return Some(at),
            b'{' => depth -= 1,
            b'}' => depth += 1,
            _ => {}
        }
    }
    None
}

/// Whether a file's end is that of the whole document, and not that of one of its events.
fn ends_whole(tail: &[u8], is_all: bool, is_list: bool) -> bool {
    let json = tail.trim_ascii_end();
    if is_list {
        return json
            .strip_suffix(b"]")
            .is_some_and(|items| matches!(items.trim_ascii_end(), [.., b'}' | b'[' | b',']));
    }
    let Some(members) = json.strip_suffix(b"}") else {
        return false;
    };
    let mut depth = 0usize;
    for (at, byte) in backwards(members) {
        match byte {
            // No event has a list of objects.
            b']' if depth == 0 && members[..at].trim_ascii_end().ends_with(b"}") => return true,
            b'{' | b'[' if depth == 0 => {
                return is_all && byte == b'{' && !members[..at].contains(&b'{');
            }
            b'{' | b'[' => depth -= 1,
            b'}' | b']' => depth += 1,
            _ => {}
        }
    }
    false
}

/// Hands on each place of `texts`, in order. The error says why the stream is not whole.
pub(super) fn scan(
    mut stream: impl Read,
    texts: &[&str],
    mut take: impl FnMut(Hit),
) -> Result<(), String> {
    let finders: Vec<Finder> = texts.iter().map(Finder::new).collect();
    let mut window = Vec::with_capacity(CHUNK + 2 * REACH);
    let mut done = 0;
    let mut is_list = None;
    let mut hits = Vec::new();
    loop {
        let outcome = stream.by_ref().take(CHUNK as u64).read_to_end(&mut window);
        let is_last = !matches!(outcome, Ok(CHUNK));
        let is_all = is_list.is_none();
        let is_list = *is_list.get_or_insert_with(|| matches!(window.trim_ascii_start(), [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{")));
        let until = if is_last {
            window.len()
        } else {
            window.len() - REACH
        };
        for (which, finder) in finders.iter().enumerate() {
            let places = finder.find_iter(&window[done..]).map(|at| done + at);
            hits.extend(places.take_while(|&at| at < until).map(|at| (at, which)));
        }
        hits.sort_unstable();
        for (at, which) in hits.drain(..) {
            take(Hit {
                which,
                before: &window[..at],
                from: &window[at..],
                window: &window,
            });
        }
        match outcome {
            Err(error) => return Err(format!("it is cut short or damaged: {error}")),
            Ok(_) if is_last && ends_whole(&window, is_all, is_list) => return Ok(()),
            Ok(_) if is_last => return Err("it is cut short".to_owned()),
            Ok(_) => drop(window.drain(..until - REACH)),
        }
        done = REACH;
    }
}
