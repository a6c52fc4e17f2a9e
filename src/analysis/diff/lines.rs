//! A line diff of two versions of a kernel's PTX or machine code.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffTag};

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
}

/// Every line of both texts. Addresses and the numbers of labels never count as differences,
/// since one more instruction shifts all that follow. `mask_registers` does the same for register numbers.
pub(crate) fn line_diff(old: &str, new: &str, mask_registers: bool) -> Vec<DiffLine> {
    let [old, new] = [old, new].map(|text| {
        text.lines()
            .map(|line| shown(line, mask_registers))
            .collect::<Vec<_>>()
    });
    let [old_keys, new_keys] =
        [&old, &new].map(|lines| lines.iter().map(|line| compared(line)).collect::<Vec<_>>());
    let steps = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &old_keys,
        &new_keys,
        Some(Instant::now() + PATIENCE),
    );
    let mut lines = Vec::new();
    let mut add = |mark, texts: &[String]| {
        lines.extend(texts.iter().map(|text| DiffLine {
            mark,
            text: text.clone(),
        }))
    };
    for (tag, before, after) in steps.iter().map(similar::DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            add(Mark::Same, &new[after]);
        } else {
            add(Mark::Removed, old.get(before).unwrap_or_default());
            add(Mark::Added, new.get(after).unwrap_or_default());
        }
    }
    lines
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn shown(line: &str, mask_registers: bool) -> String {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"/\*[0-9a-f]{4,}\*/ ?| *// [0-9A-F]{8,}:.*"));
    // PTX, SASS, then AMD with its ranges.
    static REGISTER: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?-u)(%[a-z]+)\d+\b|\b(U?[RP]|B)\d+\b|([ ,(|-][vsa])(?:\d+\b|\[\d+:\d+\])")
    });
    let line = ADDRESS.replace_all(line.trim_end(), "");
    let line = if mask_registers {
        REGISTER.replace_all(&line, "$1$2$3#")
    } else {
        Cow::Borrowed(&*line)
    };
    text::printable(&line.replace('\t', "    ")).into_owned()
}

fn compared(line: &str) -> Cow<'_, str> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)(\.L_x_|\$L__BB|\bL)[\d_]+\b"));
    LABEL.replace_all(line.trim_start(), "$1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(old: &str, new: &str, mask_registers: bool) -> Vec<(Mark, String)> {
        let lines = line_diff(old, new, mask_registers)
            .into_iter()
            .filter(|line| line.mark != Mark::Same);
        lines.map(|line| (line.mark, line.text)).collect()
    }

    #[test]
    fn shifted_addresses_and_labels_are_no_difference() {
        let old = "/*0000*/ BRA `(.L_x_1) ;\ns_branch L0 // 000000001900: BF820001";
        let new = "/*0000*/ NOP ;\n/*0010*/ BRA `(.L_x_7) ;\ns_branch L3 // 000000001A00: BF820004";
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
