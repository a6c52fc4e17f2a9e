//! A key that every demangler's spelling of a name shares, by which a profile's kernels are found.

use std::sync::LazyLock;

use regex::Regex;

use super::neutral;
use super::syntax::{self, Signature};

/// AMD's profilers name a kernel by its descriptor.
pub(crate) fn without_descriptor_suffix(name: &str) -> &str {
    [" [clone .kd]", " (.kd)", ".kd"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// By the names that cuBLAS, cuDNN and their kin give their kernels.
pub(crate) fn is_nvidias_kernel(name: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:void )?(?:(?:maxwell|volta|turing|ampere|nvjet|sm[0-9]+_xmma)_|cutlass::Kernel2?<cutlass_|cutlass3x_|cask|xmma_)|cublas|cudnn|cusparse|cusolver";
        Regex::new(pattern).expect("a valid pattern")
    });
    NAMES.is_match(name)
}

/// A demangled name in GNU's words, with one spelling for lambdas and for the addresses of functions.
fn respelled(text: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 8]> = LazyLock::new(|| {
        [
            (
                r"\(anonymous namespace\)|<unnamed>|_GLOBAL__N_[0-9A-Za-z_]*",
                "anonymous",
            ),
            (r"_INTERNAL_[0-9A-Za-z_]*::|\[abi:[0-9A-Za-z_]*\]", ""),
            (r"decltype ?\(nullptr\)", "std::nullptr_t"),
            (r"\(bool\)1", "true"),
            (r"\(bool\)0", "false"),
            (r"\[lambda", "{lambda"),
            (r" \(instance ([0-9]+)\)\]", "#$1}"),
            (r"operator \(\)", "operator()"),
        ]
        .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
    });
    let mut text = text.to_owned();
    for (pattern, replacement) in RULES.iter() {
        text = pattern.replace_all(&text, *replacement).into_owned();
    }
    neutral::spelling(&text)
}

/// An item of a list of template arguments, while it is being written.
#[derive(Clone, Copy)]
struct Item {
    start: usize,
    /// Where the last word began. What precedes a function's name is its return type.
    last_word: usize,
    /// It began with `const`, which GNU writes after the type.
    owes_const: bool,
}

impl Item {
    fn at(start: usize) -> Self {
        Self {
            start,
            last_word: start,
            owes_const: false,
        }
    }

    fn settle(&mut self, key: &mut String) {
        if std::mem::take(&mut self.owes_const) {
            key.push_str("const");
        }
    }
}

/// What follows the parentheses that open at the start of `text`.
fn after_group(text: &str) -> &str {
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' if depth <= 1 => return &text[at + 1..],
            b')' => depth -= 1,
            _ => {}
        }
    }
    ""
}

/// Without parentheses and what they hold, return types, suffixes of numbers, empty packs and spaces.
fn reduced(mut rest: &str) -> String {
    let mut key = String::new();
    let mut item = Item::at(0);
    let mut outer = Vec::new();
    while let Some(character) = rest.chars().next() {
        let length = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let (word, after) = rest.split_at(length.max(character.len_utf8()));
        match word {
            "(" => {
                rest = after_group(rest);
                rest = rest.strip_prefix(" const").unwrap_or(rest);
                if rest.starts_with("::") || (outer.is_empty() && rest.is_empty()) {
                    key.drain(item.start..item.last_word);
                    item.last_word = item.start;
                }
                continue;
            }
            " " if !after.starts_with(['(', ':']) => item.last_word = key.len(),
            " " => {}
            "const" if key.len() == item.start => item.owes_const = true,
            "<" => {
                key.push('<');
                outer.push(std::mem::replace(&mut item, Item::at(key.len())));
            }
            "," | ">" => {
                item.settle(&mut key);
                let is_empty = key.len() == item.start;
                if word == "," {
                    key.push_str(if is_empty { "" } else { "," });
                    item = Item::at(key.len());
                } else {
                    if is_empty && key.ends_with(',') {
                        key.pop();
                    }
                    key.push('>');
                    item = outer.pop().unwrap_or(Item::at(key.len()));
                }
            }
            "*" | "&" => {
                item.settle(&mut key);
                key.push_str(word);
            }
            _ if character.is_ascii_digit() => {
                key.push_str(word.trim_end_matches(['u', 'U', 'l', 'L']))
            }
            _ => key.push_str(word),
        }
        rest = after;
    }
    item.settle(&mut key);
    key
}

/// A demangled name, as far as it is the same in every spelling.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub text: String,
    /// These tell overloads apart, but NVIDIA writes a template's as `T1`.
    parameters: Vec<String>,
    lambda_parameters: Vec<String>,
}

impl Key {
    pub fn of(demangled: &str) -> Self {
        static LAMBDA: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"lambda[0-9]+\(([^()]*)\)").expect("a valid pattern"));
        let text = respelled(demangled);
        let Signature { name, parameters } = Signature::of(&text);
        let parameters = syntax::items(parameters.unwrap_or_default())
            .into_iter()
            .filter(|&parameter| parameter != "void");
        Self {
            text: reduced(&text),
            parameters: parameters.map(reduced).collect(),
            lambda_parameters: LAMBDA
                .captures_iter(name)
                .map(|found| reduced(&found[1]))
                .collect(),
        }
    }

    /// The function's own word, which its symbol must contain.
    pub fn word(&self) -> String {
        let template = syntax::without_arguments(&self.text);
        template.rsplit("::").next().unwrap_or_default().to_owned()
    }

    /// Among equal keys, the greatest is the likeliest.
    pub fn likeness(&self, other: &Self) -> (usize, bool, usize) {
        let equal = |ours: &[String], theirs: &[String]| {
            ours.iter().zip(theirs).filter(|(a, b)| a == b).count()
        };
        (
            equal(&self.lambda_parameters, &other.lambda_parameters),
            self.parameters.len() == other.parameters.len(),
            equal(&self.parameters, &other.parameters),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::name::Name;

    /// Each symbol with what c++filt and cu++filt print.
    #[test]
    fn every_demanglers_spelling_has_one_key() {
        let names = [
            [
                "_Z1kILb1ELm8EPKfEvT1_",
                "void k<true, 8ul, float const*>(float const*)",
                "void k<(bool)1, (unsigned long)8, const float *>(T3)",
            ],
            [
                "_ZN12_GLOBAL__N_11kIJEEEvi",
                "void (anonymous namespace)::k<>(int)",
                "void <unnamed>::k<>(int)",
            ],
            [
                "_Z1kIZ1fIiEvT_EUlfE0_EvS1_",
                "void k<f<int>(int)::{lambda(float)#2}>(f<int>(int)::{lambda(float)#2})",
                "void k<void f<int>(T1)::[lambda(float) (instance 2)]>(T1)",
            ],
        ];
        for [symbol, gnu, nvidia] in names {
            let ours = Key::of(Name::new(symbol).demangled()).text;
            assert_eq!(
                [Key::of(gnu).text, Key::of(nvidia).text],
                [ours.clone(), ours]
            );
        }
    }

    #[test]
    fn const_tells_kernels_apart() {
        assert_ne!(
            Key::of("void k<float const>(int)").text,
            Key::of("void k<float>(int)").text
        );
    }
}
