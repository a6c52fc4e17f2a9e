//! Itanium C++ and Rust symbols to text, with literals spelled as llvm-cxxfilt spells them.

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
const ORDINARY: (usize, u32) = (2048, 96);
const LARGE_STACK: usize = 32 << 20;

struct Bounded {
    text: String,
    longest: usize,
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
    let symbol = without_static_prefix(symbol);
    if is_rust(symbol) {
        let mut name = Bounded {
            text: String::new(),
            longest: LONGEST.min(symbol.len() * MOST_GROWTH),
        };
        return write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?)
            .ok()
            .map(|()| name.text);
    }
    // The crate also takes bare types, and would turn a kernel named `f` into `float`.
    if !symbol.starts_with("_Z")
        || symbol.len() > LONGEST_SYMBOL
        || !backtracking::is_bounded(symbol)
    {
        return None;
    }
    let (length, depth) = ORDINARY;
    (symbol.len() <= length)
        .then(|| to_depth(symbol, depth))
        .flatten()
        .or_else(|| {
            thread::scope(|scope| {
                let roomy = thread::Builder::new().stack_size(LARGE_STACK);
                roomy
                    .spawn_scoped(scope, || to_depth(symbol, DEEPEST))
                    .ok()?
                    .join()
                    .ok()?
            })
        })
}

/// Rust's older scheme is that of C++, with a hash as the last part of the path.
fn is_rust(symbol: &str) -> bool {
    let hash = symbol
        .strip_suffix('E')
        .and_then(|path| path.as_bytes().last_chunk::<19>()?.strip_prefix(b"17h"));
    symbol.starts_with("_R")
        || (symbol.starts_with("_ZN")
            && hash.is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit)))
}

/// GNU's demangler leaves out the return type of a function template that a lambda or a type is local to.
pub(super) fn as_gnu_spells(demangled: &str) -> Option<String> {
    // Where the item begins that is open at each depth, and the last space in it.
    let mut spelled = String::new();
    let mut items = vec![(0, None)];
    let mut return_type = Vec::new();
    for (at, character) in demangled.char_indices() {
        match character {
            '<' | '(' | '{' | '[' => {
                let (start, space) = *items.last()?;
                return_type.push(
                    space
                        .filter(|_| character == '(' && spelled.ends_with('>'))
                        .map(|end| start..end),
                );
                items.push((spelled.len() + 1, None));
            }
            '>' | ')' | '}' | ']' if items.len() > 1 => {
                items.pop();
                let is_scope = [")::", ") const::"]
                    .iter()
                    .any(|end| demangled[at..].starts_with(end));
                if let Some(place) = return_type.pop()?.filter(|_| is_scope) {
                    spelled.replace_range(place, "");
                    items.last_mut()?.1 = None;
                }
            }
            ' ' if spelled.ends_with(',') => *items.last_mut()? = (spelled.len() + 1, None),
            ' ' if !demangled[at..].starts_with(" const::") => {
                items.last_mut()?.1 = Some(spelled.len() + 1)
            }
            _ => {}
        }
        spelled.push(character);
    }
    Some(spelled).filter(|spelled| spelled.len() < demangled.len())
}

fn to_depth(symbol: &str, depth: u32) -> Option<String> {
    let parsed =
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(depth)).ok()?;
    let mut name = Bounded {
        text: String::new(),
        longest: LONGEST.min(symbol.len() * MOST_GROWTH),
    };
    parsed
        .structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(depth))
        .ok()?;
    // SYCL names a kernel by the name of a type.
    Some(move_pointers(respell(
        name.text
            .strip_prefix("typeinfo name for ")
            .unwrap_or(&name.text),
    )))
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
fn without_static_prefix(symbol: &str) -> &str {
    let inner = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    inner().unwrap_or(symbol)
}

/// `(unsigned int)8` becomes `8u`, and `> >` becomes `>>`.
fn respell(text: &str) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let mut respelled = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = memchr::memchr2(b'(', b'>', rest.as_bytes()) {
        respelled.push_str(&rest[..at]);
        rest = &rest[at..];
        let literal = SUFFIXES.iter().find_map(|(cast, suffix)| {
            let value = rest.strip_prefix(cast)?;
            let after = value
                .strip_prefix('-')
                .unwrap_or(value)
                .trim_start_matches(|c: char| c.is_ascii_digit());
            (after.len() < value.len())
                .then(|| (&value[..value.len() - after.len()], *suffix, after))
        });
        let (kept, suffix, after) = literal.unwrap_or_else(|| {
            (
                &rest[..1],
                "",
                &rest[if rest.starts_with("> >") { 2 } else { 1 }..],
            )
        });
        respelled.extend([kept, suffix]);
        rest = after;
    }
    respelled + rest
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
