//! A line diff of two versions of a kernel's PTX or machine code.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffTag};

use crate::isa::Disassembly;
use crate::text;

/// After this, the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Same,
    Removed,
    Added,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DiffLine {
    pub mark: Mark,
    /// Harmless on a terminal, without tabs, addresses and encodings.
    pub text: String,
    /// Its number on each side that has it.
    pub lines: [Option<usize>; 2],
}

/// One line of code, without its address and encoding, since one more instruction shifts all that follow.
#[derive(Clone, Debug)]
pub(crate) struct CodeLine {
    /// Harmless on a terminal.
    text: String,
}

impl CodeLine {
    pub fn all_in_text(text: &str) -> Vec<Self> {
        let lines = text
            .lines()
            .map(|line| line.trim_end().replace('\t', "    "));
        lines
            .map(|line| Self {
                text: text::printable(&line).into_owned(),
            })
            .collect()
    }

    pub fn all_in_listing(listing: &Disassembly) -> Vec<Self> {
        let mut labels = listing.labels.iter();
        let mut lines = Vec::new();
        for index in listing.lines() {
            if let Some(index) = index {
                lines.push(Self {
                    text: format!("    {}", &listing.texts[index]),
                });
            } else if let Some((_, label)) = labels.next() {
                lines.push(Self {
                    text: format!("{label}:"),
                });
            }
        }
        lines
    }
}

/// Every line of both sides. The numbers of labels never count as differences, and with `mask_registers` nor do those
/// of registers.
pub(crate) fn line_diff(old: &[CodeLine], new: &[CodeLine], mask_registers: bool) -> Vec<DiffLine> {
    let old: Vec<Cow<str>> = old.iter().map(|line| shown(line, mask_registers)).collect();
    let new: Vec<Cow<str>> = new.iter().map(|line| shown(line, mask_registers)).collect();
    let old_keys: Vec<Cow<str>> = old.iter().map(|line| compared(line)).collect();
    let new_keys: Vec<Cow<str>> = new.iter().map(|line| compared(line)).collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let mut lines = Vec::new();
    for step in
        similar::capture_diff_slices_deadline(Algorithm::Patience, &old_keys, &new_keys, deadline)
    {
        let (tag, before, after) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            for (left, right) in before.zip(after) {
                lines.push(DiffLine {
                    mark: Mark::Same,
                    text: new[right].to_string(),
                    lines: [Some(left), Some(right)],
                });
            }
            continue;
        }
        for (left, text) in before.clone().zip(old.get(before).unwrap_or_default()) {
            lines.push(DiffLine {
                mark: Mark::Removed,
                text: text.to_string(),
                lines: [Some(left), None],
            });
        }
        for (right, text) in after.clone().zip(new.get(after).unwrap_or_default()) {
            lines.push(DiffLine {
                mark: Mark::Added,
                text: text.to_string(),
                lines: [None, Some(right)],
            });
        }
    }
    lines
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn shown(line: &CodeLine, mask_registers: bool) -> Cow<'_, str> {
    // PTX, SASS, then AMD with its ranges.
    static REGISTER: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?-u)(%[a-z]+)\d+\b|\b(U?[RP]|B)\d+\b|([ ,(|-][vsa])(?:\d+\b|\[\d+:\d+\])")
    });
    if mask_registers {
        REGISTER.replace_all(&line.text, "$1$2$3#")
    } else {
        Cow::Borrowed(&line.text)
    }
}

fn compared(line: &str) -> Cow<'_, str> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)(\.L_x_|\$L__BB|\bL)[\d_]+\b"));
    LABEL.replace_all(line.trim_start(), "$1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(old: &str, new: &str, mask_registers: bool) -> Vec<(Mark, String)> {
        let lines = line_diff(
            &CodeLine::all_in_text(old),
            &CodeLine::all_in_text(new),
            mask_registers,
        )
        .into_iter()
        .filter(|line| line.mark != Mark::Same);
        lines.map(|line| (line.mark, line.text)).collect()
    }

    #[test]
    fn renumbered_labels_are_no_difference() {
        let old = "BRA `(.L_x_1) ;\ns_branch L0";
        let new = "NOP ;\nBRA `(.L_x_7) ;\ns_branch L3";
        assert_eq!(
            changed(old, new, false),
            [(Mark::Added, "NOP ;".to_owned())]
        );
    }

    #[test]
    fn register_numbers_are_masked_on_request() {
        let old = "add.f32 %f1, %f2, %f3;\n@P0 FADD R1, UR4, R2 ;\nv_add_f64 v[0:1], s[2:3], v4";
        let new = "add.f32 %f7, %f2, %f9;\n@P1 FADD R5, UR6, R2 ;\nv_add_f64 v[8:9], s[2:3], v5";
        assert_eq!(changed(old, new, false).len(), 6);
        assert_eq!(changed(old, new, true), []);
        assert_eq!(changed("ld.v2.f32 %f1;", "ld.v4.f32 %f1;", true).len(), 2);
        assert_eq!(changed("mul.s32 %r1;", "mul.s64 %r1;", true).len(), 2);
    }
}
