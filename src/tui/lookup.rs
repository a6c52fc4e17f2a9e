//! What a search means in a function, beyond its text: an address, a source line, source text or a register.

use regex::Regex;

use super::detail::machine::Machine;

#[derive(Default)]
pub(super) struct Named {
    pub found: Vec<usize>,
    /// Whether the same letters in other instructions would be false hits, as `v8` is in `v81`.
    pub is_exact: bool,
}

pub(super) fn instructions(machine: &Machine, typed: &str, pattern: &Regex) -> Named {
    let code = &machine.explanation.code;
    let typed = typed.trim();
    let offset = match typed.strip_prefix("line ") {
        Some(number) if code.is_ptx() => number.parse().ok(),
        _ if code.is_ptx() || typed.len() < 4 => None,
        _ => u32::from_str_radix(typed.trim_start_matches("0x"), 16).ok(),
    };
    // A shorter number is as likely an operand, and `fadd` is a mnemonic.
    if let Some(index) = offset.and_then(|offset| code.listing.index_at(offset))
        && typed.starts_with(|c: char| c.is_ascii_digit() || c == 'l')
    {
        return Named {
            found: vec![index],
            is_exact: typed.len() > 5 || !typed.starts_with("0x"),
        };
    }
    let mentions = code.mentions_of(typed);
    if !mentions.is_empty() {
        return Named {
            found: mentions,
            is_exact: true,
        };
    }
    let place = typed
        .rsplit_once(':')
        .and_then(|(file, line)| Some((file, line.parse::<u32>().ok()?)));
    let mut found = Vec::new();
    for (path, file) in &machine.sources {
        for (&number, line) in &file.lines {
            let words = file
                .text
                .as_ref()
                .and_then(|text| text.lines.get((number as usize).checked_sub(1)?));
            if place.is_some_and(|(name, wanted)| wanted == number && path.ends_with(name)) {
                found.extend(&line.instructions);
            } else if typed.len() > 2 && words.is_some_and(|words| pattern.is_match(words)) {
                found.extend(line.instructions.first());
            }
        }
    }
    Named {
        found,
        is_exact: false,
    }
}
