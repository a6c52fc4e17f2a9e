//! Finding kernels by a part of their name, however another tool spelled it.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::Name;
use super::demangle::as_gnu_spells;
use super::neutral;
use super::syntax::{Signature, without_namespaces};

/// Matches a part of the stored or demangled name, ignoring case and spaces.
#[derive(Clone, Debug)]
pub(crate) struct NamePattern {
    typed: String,
    part: Box<Finder<'static>>,
    /// Set for what looks like a C++ name pasted from a profiler or an error message.
    pasted: Option<String>,
    /// Set for a template's whole name.
    key: Option<String>,
}

impl NamePattern {
    pub fn new(text: &str) -> Self {
        let text = text
            .trim()
            .trim_end_matches(" [clone .kd]")
            .trim_end_matches(".kd")
            .trim_end_matches("...")
            .trim_end_matches('…');
        Self {
            part: Box::new(Finder::new(&fold(text)).into_owned()),
            pasted: pasted(text),
            key: (text.ends_with(')') && Signature::of(text).name.ends_with('>'))
                .then(|| super::key::Key::of(text).text),
            typed: text.to_owned(),
        }
    }

    pub fn typed(&self) -> &str {
        &self.typed
    }

    pub fn matches(&self, name: &Name) -> bool {
        let searchable = name.forms.searchable.get_or_init(|| searchable(name));
        let searchable = searchable.as_deref().unwrap_or(name.stored());
        self.part.find(searchable.as_bytes()).is_some() || self.matches_pasted(name, searchable)
    }

    fn matches_pasted(&self, name: &Name, searchable: &str) -> bool {
        let Some(pasted) = self.pasted.as_deref() else {
            return false;
        };
        // The kernel's own word rules out nearly all names before any is respelled.
        let word = pasted.split(['<', '(']).next().unwrap_or_default();
        if !searchable.contains(word) {
            return false;
        }
        let Some(cpp) = name.cpp() else {
            return spellings(name.stored(), canonical).contains(pasted);
        };
        let respelled = cpp
            .canonical
            .get_or_init(|| spellings(&cpp.text, canonical).into());
        respelled.contains(pasted)
            || self
                .key
                .as_ref()
                .is_some_and(|key| *key == super::key::Key::of(&cpp.text).text)
    }

    /// Finds the part in text that still has its case and spaces.
    pub fn as_regex(&self) -> Option<Regex> {
        let characters: Vec<_> = String::from_utf8_lossy(self.part.needle())
            .chars()
            .map(|c| regex::escape(&c.to_string()))
            .collect();
        if characters.is_empty() {
            return None;
        }
        Regex::new(&format!("(?i){}", characters.join(" *"))).ok()
    }
}

/// The canonical spelling of a text that looks like a C++ name.
fn pasted(text: &str) -> Option<String> {
    if !text.contains(['<', '(']) {
        return None;
    }
    let Signature { name, parameters } = Signature::of(text);
    // Profilers write `T1 *` for a template's parameters. Other parameter lists tell overloads apart.
    let telling = if parameters.is_some() && name.ends_with('>') {
        name
    } else {
        text.trim_start_matches("void ")
    };
    let pasted = canonical(telling);
    if pasted.is_empty() {
        None
    } else {
        Some(pasted)
    }
}

/// All of a name's forms, folded. `None` when that is the stored text.
fn searchable(name: &Name) -> Option<Box<str>> {
    let folded = match name.cpp() {
        Some(cpp) => spellings(&cpp.text, fold) + "\n" + &fold(name.stored()),
        None => fold(name.stored()),
    };
    if folded == name.stored() {
        None
    } else {
        Some(folded.into())
    }
}

/// Ours, and GNU's on a line of its own where that differs.
fn spellings(demangled: &str, respell: fn(&str) -> String) -> String {
    let ours = respell(demangled);
    if demangled.contains(")::")
        && let Some(gnu) = as_gnu_spells(demangled)
    {
        return format!("{ours}\n{}", respell(&gnu));
    }
    ours
}

fn fold(text: &str) -> String {
    let mut folded = text.to_lowercase();
    folded.retain(|c| !c.is_whitespace());
    folded
}

/// One spelling for what demanglers disagree on: `(int)8` and `8u`, `(bool)1` and `true`, namespaces, `const`.
fn canonical(text: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\([\w: ]+\)(-?[0-9]+)|(?-u:\b)([0-9]+)[uUlL]+(?-u:\b)|(?-u:\b)const(?-u:\b)|<unnamed>::")
            .expect("a valid pattern")
    });
    let text = neutral::spelling(&NOISE.replace_all(text, "$1$2"));
    fold(&without_namespaces(&text))
        .replace("true", "1")
        .replace("false", "0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_other_tools_spell_them() {
        let name = Name::new("_ZN4demo6reduceIfLj256ELb1EEEvPKT_i");
        assert_eq!(
            name.demangled(),
            "void demo::reduce<float, 256u, true>(float const*, int)"
        );
        for pasted in [
            "REDUCE<float,256u",
            "reduce<float, 256, true>",
            "void demo::reduce<float, (unsigned int)256, (bool)1>(const T1 *, int)",
            "void demo::reduce<float, 256u, tr...",
            "_ZN4demo6reduceIfLj256ELb1EEEvPKT_i.kd",
        ] {
            assert!(NamePattern::new(pasted).matches(&name), "{pasted}");
        }
        for other in ["reduce<float, 25>", "reduce<float, 256, false>", "gemm"] {
            assert!(!NamePattern::new(other).matches(&name), "{other}");
        }
    }
}
