//! Small pieces of wording that every layer shares.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// UTF-8, or what a byte order mark says. It owns the bytes, so that they cannot change once they are validated.
pub(crate) fn decode(bytes: Vec<u8>) -> String {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => return text,
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    text.into_owned()
}

/// The last part of a path, whichever system wrote it.
pub(crate) fn base_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\'])
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(path)
}

/// Whether a terminal would act on the character, or reorder the text around it.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether it is all printable ASCII.
pub(crate) fn is_plain(text: &str) -> bool {
    // No early exit, so that the test is vectorised: names run to kilobytes.
    text.bytes()
        .fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte))
}

/// One ASCII character for each of our own symbols. Letters of any script stay.
pub(crate) fn to_ascii(text: &str) -> String {
    text.chars().map(stand_in).collect()
}

fn stand_in(c: char) -> char {
    const STAND_INS: [(&str, char); 14] = [
        ("–─▱", '-'),
        ("│", '|'),
        ("╭╮╰╯┌└", '+'),
        ("▰█▇▆▅━", '#'),
        ("▄▃╸", '='),
        ("▂▁", '_'),
        ("…", '~'),
        ("·░", '.'),
        ("×✗", 'x'),
        ("▸→›", '>'),
        ("←", '<'),
        ("▾▼↓", 'v'),
        ("▲↑", '^'),
        ("●✓", '*'),
    ];
    if c.is_ascii() {
        return c;
    }
    for (symbols, ascii) in STAND_INS {
        if symbols.contains(c) {
            return ascii;
        }
    }
    c
}

/// Spells out control characters, so that text from a file stays text.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |_| false)
}

/// Like [`printable`], but for many lines: line ends and tabs stay.
pub(crate) fn printable_lines(text: &str) -> Cow<'_, str> {
    escaped(text, |rest| {
        rest.starts_with(['\n', '\t']) || rest.starts_with("\r\n")
    })
}

fn escaped(text: &str, keep: impl Fn(&str) -> bool) -> Cow<'_, str> {
    if is_plain(text) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if is_unsafe(c) && !keep(&text[at..]) {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    Cow::Owned(safe)
}

pub(crate) fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// The bytes of `chars` that fit into `columns`.
fn fitting(chars: impl Iterator<Item = char>, mut columns: usize) -> usize {
    let mut bytes = 0;
    for c in chars {
        let width = c.width().unwrap_or(0);
        if width > columns {
            break;
        }
        columns -= width;
        bytes += c.len_utf8();
    }
    bytes
}

/// Cuts out the middle: paths and template arguments tell most at their two ends.
pub(crate) fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return Cow::Borrowed(text);
    }
    let Some(room) = columns.checked_sub(1) else {
        return Cow::Borrowed("");
    };
    let head = fitting(text.chars(), room / 2);
    let tail = fitting(text.chars().rev(), room - room / 2);
    Cow::Owned(format!(
        "{}…{}",
        &text[..head],
        &text[(text.len() - tail).max(head)..]
    ))
}

/// Shortens each text to its columns. Where two would then read the same, the place where they differ is kept.
pub(crate) fn shorten_apart(texts: &[(&str, usize)]) -> Vec<String> {
    const ROUNDS: usize = 3;
    let mut short = Vec::with_capacity(texts.len());
    for &(text, columns) in texts {
        short.push(shorten(text, columns).into_owned());
    }
    for _ in 0..ROUNDS {
        for (index, &(first, _)) in texts.iter().enumerate() {
            let Some(alike) = confusable(texts, &short, index) else {
                continue;
            };
            let mut shared = first.len();
            for &other in &alike {
                let (text, _) = texts[other];
                shared = shared.min(common_prefix_len(first, text));
            }
            for other in alike {
                let (text, columns) = texts[other];
                short[other] = shorten_around(text, first.floor_char_boundary(shared), columns);
            }
        }
    }
    // Texts can differ in more places than there is room for.
    for (index, &(_, columns)) in texts.iter().enumerate().rev() {
        if confusable(texts, &short, index).is_some() {
            let number = format!(" #{}", index + 1);
            let room = columns.saturating_sub(number.len());
            short[index] = clip(&short[index], room).into_owned() + &number;
        }
    }
    short
}

/// The texts whose short form reads like that at `index`, unless they are all the same in full too.
fn confusable(texts: &[(&str, usize)], short: &[String], index: usize) -> Option<Vec<usize>> {
    let (own, _) = texts[index];
    let mut alike = Vec::new();
    let mut some_differ = false;
    for (other, &(text, _)) in texts.iter().enumerate() {
        if short[other] == short[index] {
            alike.push(other);
            some_differ |= text != own;
        }
    }
    some_differ.then_some(alike)
}

fn common_prefix_len(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

/// Keeps the word at the byte `telling`, and as much of the two ends as fits beside it.
fn shorten_around(text: &str, telling: usize, columns: usize) -> String {
    let word_start = text[..telling]
        .trim_end_matches(char::is_alphanumeric)
        .len();
    let earliest = text.floor_char_boundary(telling.saturating_sub(columns / 6));
    let rest = shorten(&text[word_start.max(earliest)..], columns - columns / 3);
    clip(text, columns - width(&rest)).into_owned() + &rest
}

/// Cuts off the end.
pub(crate) fn clip(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return Cow::Borrowed(text);
    }
    let Some(room) = columns.checked_sub(1) else {
        return Cow::Borrowed("");
    };
    let head = fitting(text.chars(), room);
    Cow::Owned(format!("{}…", &text[..head]))
}

/// Breaks at spaces, and inside a word that is longer than a line.
pub(crate) fn wrap(mut text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let fits = fitting(text.chars(), columns.max(2));
        if fits == text.len() {
            lines.push(text);
            return lines;
        }
        let at_space = if text[fits..].starts_with(' ') {
            Some(fits)
        } else {
            text[..fits].rfind(' ')
        };
        let end = match at_space {
            Some(at) if at > fits / 3 => at,
            _ => fits,
        };
        let (line, rest) = text.split_at(end);
        lines.push(line);
        text = rest.trim_start_matches(' ');
    }
}

/// 34253 as "34,253".
pub(crate) fn grouped(number: u64) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// "1 kernel", "1,388 kernels".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number as u64))
}

/// Bytes in powers of 1024, to at most three digits: "66", "3.1 K", "835 K", "1.2 M".
pub(crate) fn bytes(number: u64) -> String {
    let Some(power) = (1..=4).rev().find(|power| number >= 1 << (10 * power)) else {
        return number.to_string();
    };
    let scaled = number as f64 / (1u64 << (10 * power)) as f64;
    let unit = ["K", "M", "G", "T"][power - 1];
    if scaled < 9.95 && !number.is_multiple_of(1 << (10 * power)) {
        format!("{scaled:.1} {unit}")
    } else {
        format!("{scaled:.0} {unit}")
    }
}

/// Reads `128`, `0x80`, `48k`, `1.5M` or `2GiB`.
pub(crate) fn parse_amount(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok();
    }
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    let unit = unit
        .trim_start()
        .trim_end_matches("ib")
        .trim_end_matches('b');
    let scale: u64 = match unit {
        "" => return number.parse().ok(),
        "k" => 1 << 10,
        "m" => 1 << 20,
        "g" => 1 << 30,
        "t" => 1 << 40,
        _ => return None,
    };
    let number: f64 = number.parse().ok()?;
    Some((number * scale as f64) as u64)
}

const TIME_UNITS: [(&str, f64); 5] = [
    ("ns", 1.0),
    ("µs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("us", 1e3),
];

/// "12.8 ms".
pub(crate) fn duration(nanoseconds: u64) -> String {
    let time = nanoseconds as f64;
    let (unit, scale) = TIME_UNITS[(nanoseconds.max(1).ilog10() as usize / 3).min(3)];
    let decimals = usize::from(scale > 1.0 && time < 99.95 * scale);
    format!("{:.decimals$} {unit}", time / scale)
}

/// In nanoseconds, which is also what a bare number is.
pub(crate) fn parse_duration(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, scale) = TIME_UNITS
        .iter()
        .find(|(name, _)| *name == unit || unit.is_empty())?;
    let time = number.parse::<f64>().ok().filter(|time| *time >= 0.0)?;
    Some((time * scale).round() as u64)
}

/// From hundredths of a percent: "12.3%".
pub(crate) fn percent(hundredths: u64) -> String {
    format!("{:.1}%", hundredths as f64 / 100.0)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// "a, b or c".
pub(crate) fn alternatives(items: &[&str]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// "a, b and 3 more".
pub(crate) fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// The candidate that `word` is probably a slip for.
pub(crate) fn closest<T: AsRef<str>>(
    word: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<T> {
    let word = word.to_lowercase();
    let mut nearest = None;
    let mut too_far = word.len().div_ceil(4) + 1;
    for candidate in candidates {
        let distance = strsim::damerau_levenshtein(&word, candidate.as_ref());
        if distance < too_far {
            nearest = Some(candidate);
            too_far = distance;
        }
    }
    nearest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\n\u{9b}\u{202e}é"),
            r"a\u{1b}[2J\n\u{9b}\u{202e}é"
        );
        assert_eq!(printable_lines("a\r\n\tb\rc\x07"), "a\r\n\tb\\rc\\u{7}");
    }

    #[test]
    fn text_is_cut_by_columns() {
        assert_eq!(shorten("abcdefghij", 7), "abc…hij");
        assert_eq!(shorten("日本語のカーネル", 7), "日…ル");
        assert_eq!(clip("abcdefghij", 4), "abc…");
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("abcdefgh", 3), ["abc", "def", "gh"]);
    }

    #[test]
    fn texts_that_differ_only_in_the_middle_still_read_differently() {
        let labels: Vec<_> = ["float", "double", "complex<float>", "complex<double>"]
            .iter()
            .flat_map(|element| ["", "ArgIndexInputIterator, "].map(|iterator| (element, iterator)))
            .flat_map(|(element, iterator)| {
                ["ArgMax", "ArgMin"].map(|op| {
                    format!("<true, true, 16u, key_value_pair<{element}>, {iterator}{op}>")
                })
            })
            .collect();
        for columns in 8..70 {
            let short = shorten_apart(
                &labels
                    .iter()
                    .map(|label| (label.as_str(), columns))
                    .collect::<Vec<_>>(),
            );
            assert_eq!(
                short.iter().collect::<std::collections::HashSet<_>>().len(),
                labels.len(),
                "{short:#?}"
            );
            assert!(
                short
                    .iter()
                    .all(|text| width(text) <= columns && (columns < 44 || !text.contains('#'))),
                "{short:#?}"
            );
        }
    }

    #[test]
    fn numbers_read_and_print() {
        assert_eq!(
            [0, 999, 1000, 34_253, 1_234_567].map(grouped),
            ["0", "999", "1,000", "34,253", "1,234,567"]
        );
        assert_eq!(
            [66, 3174, 16_384, 1_258_291].map(bytes),
            ["66", "3.1 K", "16 K", "1.2 M"]
        );
        let amounts = ["128", "0x80", "48k", "1.5M", "2GiB", "k", "1.5", "3x"].map(parse_amount);
        assert_eq!(
            amounts,
            [
                Some(128),
                Some(128),
                Some(49_152),
                Some(1_572_864),
                Some(2 << 30),
                None,
                None,
                None
            ]
        );
    }
}
