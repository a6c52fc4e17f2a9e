//! One spelling for the functions and lambdas inside a name, on which demanglers disagree.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::syntax::Signature;

pub(super) fn spelling(text: &str) -> String {
    without_scope_parameters(&with_bare_addresses(&with_numbered_lambdas(text)))
}

/// How far the brackets that open at the start of `text` reach, or an item of a list that begins there.
fn end_of(text: &str, is_item: bool) -> usize {
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'<' | b'{' => depth += 1,
            b')' | b'>' | b'}' | b',' if depth == 0 => return at,
            b')' | b'>' | b'}' if depth == 1 && !is_item => return at + 1,
            b')' | b'>' | b'}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// GNU's `{lambda(int)#3}` and LLVM's `'lambda1'(int)` both become `lambda3(int)`.
fn with_numbered_lambdas(text: &str) -> String {
    static LLVM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"'lambda([0-9]{0,6})'").expect("a valid pattern"));
    let text = LLVM.replace_all(text, |found: &Captures| {
        format!(
            "lambda{}",
            found[1].parse::<u32>().map_or(1, |number| number + 2)
        )
    });
    let mut spelled = String::new();
    // Where each lambda that is still open wants its number.
    let mut open = Vec::new();
    let mut rest = &*text;
    while let Some(at) = rest.find(['{', '#']) {
        spelled.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(after) = rest.strip_prefix("{lambda") {
            spelled.push_str("lambda");
            open.push(spelled.len());
            rest = after;
        } else if let Some((number, after)) =
            rest.strip_prefix('#').and_then(|rest| rest.split_once('}'))
            && let Some(place) = open.pop()
        {
            spelled.insert_str(place, number);
            rest = after;
        } else {
            spelled.push_str(&rest[..1]);
            rest = &rest[1..];
        }
    }
    spelled + rest
}

/// `&(float f<float>(float))` and `&float f<float>(float)` both become `&f<float>`.
fn with_bare_addresses(text: &str) -> String {
    let mut spelled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('&') {
        spelled.push_str(before);
        let begins_argument = spelled.trim_end().ends_with(['<', ',']);
        spelled.push('&');
        rest = after;
        if begins_argument {
            let (function, after) = rest.split_at(end_of(rest, true));
            let function = function.trim();
            let is_wrapped = function.starts_with('(') && end_of(function, false) == function.len();
            let inner = function
                .strip_prefix('(')
                .and_then(|rest| rest.strip_suffix(')'));
            spelled.push_str(
                Signature::of(if is_wrapped {
                    inner.unwrap_or(function)
                } else {
                    function
                })
                .name,
            );
            rest = after;
        }
    }
    spelled + rest
}

/// A function that a lambda is local to is told by its name. Its parameters repeat its template's
/// arguments, and each demangler has its own mistakes in those.
fn without_scope_parameters(text: &str) -> String {
    let mut spelled = String::new();
    let mut open = Vec::new();
    for (at, character) in text.char_indices() {
        if character == '(' {
            open.push(spelled.len());
        }
        if character == ')'
            && let Some(start) = open.pop()
        {
            let is_scope = text[at + 1..].trim_start().starts_with("::");
            let keeps = spelled[..start]
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .ends_with("lambda")
                || spelled[start..].starts_with("(anonymous");
            if is_scope && !keeps {
                spelled.truncate(start + 1);
            }
        }
        spelled.push(character);
    }
    spelled
}

#[cfg(test)]
mod tests {
    use crate::name::Name;
    use crate::name::pattern::NamePattern;

    /// The spellings are those of GNU c++filt 2.40 and llvm-cxxfilt 22.
    #[test]
    fn a_name_is_found_as_either_demangler_prints_it() {
        for (symbol, spellings) in [
            (
                "_Z1kIXadL_ZN2at5indexEfiEEEvPf",
                [
                    "void k<&at::index>(float*)",
                    "void k<&at::index(float, int)>(float*)",
                ],
            ),
            (
                "_Z1kIZ3runiEUlfE1_EvT_",
                [
                    "void k<run(int)::{lambda(float)#3}>(run(int)::{lambda(float)#3})",
                    "void k<run(int)::'lambda1'(float)>(run(int)::'lambda1'(float))",
                ],
            ),
        ] {
            for spelling in spellings {
                assert!(
                    NamePattern::new(spelling).matches(&Name::new(symbol)),
                    "{spelling}"
                );
            }
        }
        let other =
            NamePattern::new("void k<run(int)::'lambda0'(float)>(run(int)::'lambda0'(float))");
        assert!(!other.matches(&Name::new("_Z1kIZ3runiEUlfE1_EvT_")));
    }
}
