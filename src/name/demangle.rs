//! Itanium C++ and Rust symbols to text, with literals spelled as llvm-cxxfilt spells them.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;
use std::{fmt, thread};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex::Regex;

use super::backtracking;

/// Substitutions let a short symbol stand for an exponentially long name.
const LONGEST: usize = 256 * 1024;
/// The names in real libraries grow about 13 times at most.
const MOST_GROWTH: usize = 256;
/// CUTLASS and Composable Kernel types nest deeper than the crate's default allows.
const DEEPEST: u32 = 384;
/// The crate follows chains of substitutions by a recursion that only the symbol's length limits.
const LONGEST_SYMBOL: usize = 64 * 1024;
/// The length and depth that are safe on any thread's stack.
const ORDINARY_LENGTH: usize = 2048;
const ORDINARY_DEPTH: u32 = 96;
const LARGE_STACK: usize = 32 << 20;

/// A name that refuses to grow past its limit.
struct Bounded {
    text: String,
    longest: usize,
}

impl Bounded {
    fn for_symbol(symbol: &str) -> Self {
        Self {
            text: String::new(),
            longest: LONGEST.min(symbol.len() * MOST_GROWTH),
        }
    }
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        if self.text.len() > self.longest {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

pub(super) fn demangle(symbol: &str) -> Option<String> {
    let symbol = after_static_prefix(symbol).unwrap_or(symbol);
    if is_rust(symbol) {
        let parsed = rustc_demangle::try_demangle(symbol).ok()?;
        let mut name = Bounded::for_symbol(symbol);
        write!(name, "{parsed:#}").ok()?;
        return Some(name.text);
    }
    // The crate also takes bare types, and would turn a kernel named `f` into `float`.
    if !symbol.starts_with("_Z")
        || symbol.len() > LONGEST_SYMBOL
        || !backtracking::is_bounded(symbol)
    {
        return None;
    }
    if symbol.len() <= ORDINARY_LENGTH
        && let Some(name) = to_depth(symbol, ORDINARY_DEPTH)
    {
        return Some(name);
    }
    on_large_stack(symbol)
}

fn on_large_stack(symbol: &str) -> Option<String> {
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(LARGE_STACK);
        let thread = roomy
            .spawn_scoped(scope, || to_depth(symbol, DEEPEST))
            .ok()?;
        thread.join().ok()?
    })
}

/// Rust's older scheme is that of C++, with a hash as the last part of the path.
fn is_rust(symbol: &str) -> bool {
    symbol.starts_with("_R") || (symbol.starts_with("_ZN") && ends_with_hash(symbol))
}

fn ends_with_hash(symbol: &str) -> bool {
    match symbol.as_bytes().last_chunk::<20>() {
        Some([b'1', b'7', b'h', hash @ .., b'E']) => hash.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    }
}

/// The item of a list that is being read, by places in the text that is spelled so far.
#[derive(Clone, Copy)]
struct OpenItem {
    start: usize,
    after_last_space: Option<usize>,
}

impl OpenItem {
    fn at(start: usize) -> Self {
        Self {
            start,
            after_last_space: None,
        }
    }
}

/// GNU's demangler leaves out the return type of a function template that a lambda or a type is local to.
pub(super) fn as_gnu_spells(demangled: &str) -> Option<String> {
    let mut spelled = String::new();
    // One for each depth.
    let mut items = vec![OpenItem::at(0)];
    // For each open bracket, the return type before it, if it follows a function template.
    let mut return_types = Vec::new();
    for (at, character) in demangled.char_indices() {
        let rest = &demangled[at..];
        match character {
            '<' | '(' | '{' | '[' => {
                let item = *items.last()?;
                let follows_template = character == '(' && spelled.ends_with('>');
                let return_type = match item.after_last_space {
                    Some(end) if follows_template => Some(item.start..end),
                    _ => None,
                };
                return_types.push(return_type);
                items.push(OpenItem::at(spelled.len() + 1));
            }
            '>' | ')' | '}' | ']' if items.len() > 1 => {
                items.pop();
                let is_scope = rest.starts_with(")::") || rest.starts_with(") const::");
                if let Some(return_type) = return_types.pop()?
                    && is_scope
                {
                    spelled.replace_range(return_type, "");
                    items.last_mut()?.after_last_space = None;
                }
            }
            ' ' if spelled.ends_with(',') => *items.last_mut()? = OpenItem::at(spelled.len() + 1),
            ' ' if !rest.starts_with(" const::") => {
                items.last_mut()?.after_last_space = Some(spelled.len() + 1);
            }
            _ => {}
        }
        spelled.push(character);
    }
    if spelled.len() < demangled.len() {
        Some(spelled)
    } else {
        None
    }
}

fn to_depth(symbol: &str, depth: u32) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(depth);
    let parsed = Symbol::new_with_options(symbol, &parsing).ok()?;
    let printing = DemangleOptions::new().recursion_limit(depth);
    let mut name = Bounded::for_symbol(symbol);
    parsed.structured_demangle(&mut name, &printing).ok()?;
    // SYCL names a kernel by the name of a type.
    let text = name
        .text
        .strip_prefix("typeinfo name for ")
        .unwrap_or(&name.text);
    Some(move_pointers(respell(&without_empty_packs(text))))
}

/// The crate writes the comma of a parameter pack that has no members.
fn without_empty_packs(text: &str) -> Cow<'_, str> {
    static STRAY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([<(])(?:, )+|(?:, )+(, |[>)])").expect("a valid pattern"));
    STRAY.replace_all(text, "$1$2")
}

/// The crate writes a pointer to a member type as `a<b>*::c`, for `a<b>::c*`.
fn move_pointers(text: String) -> String {
    static MISPLACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r">((?: const|[*&])+)((?:::[0-9A-Z_a-z]+)+)").expect("a valid pattern")
    });
    if text.contains("*::") || text.contains("&::") {
        MISPLACED.replace_all(&text, ">$2$1").into_owned()
    } else {
        text
    }
}

/// Separate compilation turns a static kernel into `__nv_static_<length>_<unit ID>_<symbol>`.
fn after_static_prefix(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    let length: usize = length.parse().ok()?;
    rest.get(length..)?.strip_prefix('_')
}

/// `(unsigned int)8` becomes `8u`, and `> >` becomes `>>`.
fn respell(text: &str) -> String {
    let mut respelled = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = memchr::memchr2(b'(', b'>', rest.as_bytes()) {
        respelled.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(literal) = CastLiteral::at_start_of(rest) {
            respelled.push_str(literal.number);
            respelled.push_str(literal.suffix);
            rest = literal.after;
        } else if rest.starts_with("> >") {
            respelled.push('>');
            rest = &rest[2..];
        } else {
            respelled.push_str(&rest[..1]);
            rest = &rest[1..];
        }
    }
    respelled + rest
}

/// A number after a cast for which C++ has a suffix.
struct CastLiteral<'a> {
    number: &'a str,
    suffix: &'static str,
    after: &'a str,
}

impl<'a> CastLiteral<'a> {
    fn at_start_of(text: &'a str) -> Option<Self> {
        const SUFFIXES: [(&str, &str); 5] = [
            ("(unsigned int)", "u"),
            ("(long)", "l"),
            ("(unsigned long)", "ul"),
            ("(long long)", "ll"),
            ("(unsigned long long)", "ull"),
        ];
        let &(cast, suffix) = SUFFIXES.iter().find(|(cast, _)| text.starts_with(cast))?;
        let value = &text[cast.len()..];
        let unsigned = value.strip_prefix('-').unwrap_or(value);
        let after = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &value[..value.len() - after.len()];
        if number.is_empty() {
            return None;
        }
        Some(Self {
            number,
            suffix,
            after,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_llvm_cxxfilt() {
        for (symbol, text) in [
            ("_Z6mirrorILi96EEvPic", "void mirror<96>(int*, char)"),
            ("_Z1kILb1ELj8ELm3ELln2EEvv", "void k<true, 8u, 3ul, -2l>()"),
            ("_Z1kI1aIiEEvPNT_4typeE", "void k<a<int>>(a<int>::type*)"),
            ("_Z1kI1aI1bIiEEEvv", "void k<a<b<int>>>()"),
            (
                "_ZN12_GLOBAL__N_14fillEPh",
                "(anonymous namespace)::fill(unsigned char*)",
            ),
            (
                "_RNvNtCsaOgsDaUVDUd_5paint6canvas4fill",
                "paint::canvas::fill",
            ),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(text));
        }
    }

    #[test]
    fn the_hash_of_an_older_rust_symbol_is_left_out() {
        assert_eq!(
            demangle("_ZN5paint4fill17h0123456789abcdefE").as_deref(),
            Some("paint::fill")
        );
    }

    #[test]
    fn a_plain_name_is_not_a_type() {
        assert_eq!(demangle("f"), None);
        assert_eq!(demangle("_Z"), None);
    }

    #[test]
    fn a_name_that_doubles_at_every_step_is_left_alone() {
        let digit = |n| char::from_digit(n, 36).unwrap().to_ascii_uppercase();
        let steps: String = (0..34)
            .map(|n| format!("S_IS{0}_S{0}_E", digit(n)))
            .collect();
        assert_eq!(demangle(&format!("_Z1k1pIiiE{steps}")), None);
    }
}
