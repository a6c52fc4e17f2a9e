//! A bound on the work of cpp_demangle, which has none of its own.
//!
//! When a part of a symbol fails to parse, some constructs around it are parsed again in another way, so the work
//! doubles with each of those that is open. One pass over the symbol's tokens counts them.

/// How often a byte may be parsed, on average. None of 139,000 names from real libraries needs 3.
const MOST_PASSES: u64 = 256;

/// A construct that an `E` will close.
#[derive(Clone, Copy, Default)]
struct Construct {
    opener: u8,
    /// With those around it.
    doublings: u32,
    is_in_expression: bool,
}

pub(super) fn is_bounded(symbol: &str) -> bool {
    let mut rest = symbol.as_bytes().get(2..).unwrap_or_default();
    let mut work = 0u64;
    let mut around = Vec::new();
    let mut open = Construct::default();
    let mut previous = &[][..];
    while !rest.is_empty() {
        let length = token_len(rest, previous, open.opener).min(rest.len());
        let token = &rest[..length];
        rest = &rest[length..];
        if let Some(doublings) = doublings_opened_by(token, previous, open) {
            let is_in_expression = open.is_in_expression || matches!(token[0], b'X' | b'D');
            around.push(open);
            open = Construct {
                opener: token[0],
                doublings: open.doublings + doublings,
                is_in_expression,
            };
        }
        match token {
            b"E" => open = around.pop().unwrap_or(open),
            b"A" | b"Dv" | b"DB" | b"DU" => {
                open.is_in_expression |= !rest.first().is_some_and(u8::is_ascii_digit)
            }
            b"cv" => open.doublings += 2,
            b"nw" | b"na" | b"dl" | b"da" if open.is_in_expression => open.doublings += 1,
            _ => {}
        }
        work = work.saturating_add((token.len() as u64) << open.doublings.min(40));
        previous = token;
    }
    work <= MOST_PASSES * symbol.len() as u64
}

/// How often the work doubles within the construct that `token` opens; `None` if it opens none.
fn doublings_opened_by(token: &[u8], previous: &[u8], open: Construct) -> Option<u32> {
    match token {
        [b'I'] if open.opener != b'N' && matches!(previous, [b'S' | b'T', ..]) => Some(1),
        [b'I' | b'J' | b'N' | b'X' | b'F' | b'Z'] | [b'D', b't' | b'T' | b'O' | b'w'] => Some(0),
        [b'L'] | [b'U', b'l'] => Some(2),
        [b'c' | b'i' | b't', b'l'] if open.is_in_expression => Some(0),
        _ => None,
    }
}

/// Where the run of bytes ends that begins at `from`.
fn run_end(rest: &[u8], from: usize, is_in: fn(&u8) -> bool) -> usize {
    from + rest[from..].iter().take_while(|byte| is_in(byte)).count()
}

/// Digits are a number, or the length of an identifier that follows them.
fn number_or_identifier_len(rest: &[u8], previous: &[u8], opener: u8) -> usize {
    let digits = run_end(rest, 0, u8::is_ascii_digit);
    let is_number = match rest.get(digits) {
        Some(b'E') => opener == b'L' && previous != b"L",
        Some(b'_') => {
            matches!(previous, b"A" | b"Dv" | b"DF" | b"Ut" | b"fp")
                || (previous == b"E" && digits == 1)
        }
        _ => false,
    };
    if is_number {
        return digits;
    }
    let text = str::from_utf8(&rest[..digits]).unwrap_or_default();
    match text.parse::<usize>() {
        Ok(length) if length <= rest.len() => digits + length,
        _ => digits,
    }
}

fn token_len(rest: &[u8], previous: &[u8], opener: u8) -> usize {
    match rest {
        [b'0'..=b'9', ..] => number_or_identifier_len(rest, previous, opener),
        [b'S', b't', b'1'..=b'9', ..] => 2 + token_len(&rest[2..], b"St", 0),
        [b'S', b't', b'F' | b'L', b'1'..=b'9', ..] => 3 + token_len(&rest[3..], b"St", 0),
        // An operator of the standard library.
        [
            b'S',
            b't',
            b'a'..=b'z',
            b'a'..=b'z' | b'A'..=b'R' | b'V',
            ..,
        ] if !rest.starts_with(b"Stcv") => 4,
        [b'S', b't', b'a' | b'l' | b'r', b'S', ..] => 4,
        [
            b'a' | b'l' | b'r',
            b'S',
            b'n' | b'd',
            b'a' | b'l' | b'w',
            ..,
        ] => 2,
        [b'S' | b'T', b'_' | b'0'..=b'9' | b'A'..=b'Z', ..] => {
            let end = run_end(rest, 1, |byte| {
                byte.is_ascii_digit() || byte.is_ascii_uppercase()
            });
            if rest.get(end) == Some(&b'_') {
                end + 1
            } else {
                1
            }
        }
        // A number of a built-in type, which nests nothing.
        [b'L', b'a'..=b'z', b'n' | b'0'..=b'9', ..]
            if rest.get(run_end(rest, 3, u8::is_ascii_digit)) == Some(&b'E') =>
        {
            run_end(rest, 3, u8::is_ascii_digit) + 1
        }
        [b'S' | b'D', b'a'..=b'z', ..]
        | [b'D', b'T' | b'O' | b'B' | b'U' | b'F', ..]
        | [b'C' | b'D', b'0'..=b'5', ..] => 2,
        [b'U', b'l' | b't', ..]
        | [b'c' | b'i' | b't' | b'd', b'l', ..]
        | [b'n' | b'd', b'a', ..] => 2,
        [b'c', b'v', ..] | [b'n', b'w', ..] | [b'f', b'p', ..] => 2,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nests_of_what_is_parsed_twice_are_refused() {
        for unit in [
            "S_I", "StI", "St1aI", "ILS_", "AL", "LDt", "Zcv", "ZUl", "Xnw1a",
        ] {
            let nest = unit.repeat(30);
            assert!(!is_bounded(&format!("_Z1kI{nest}")), "{unit}");
            assert!(
                !is_bounded(&format!("_Z1kI{nest}S99_{}", "E".repeat(60))),
                "{unit}"
            );
        }
    }

    #[test]
    fn long_lists_and_deep_namespaces_pass() {
        assert!(is_bounded(&format!("_Z1kI{}Ev", "S_IiE".repeat(500))));
        assert!(is_bounded(&format!(
            "_Z1kI{}i{}Ev",
            "NS_5tupleI".repeat(80),
            "EE".repeat(80)
        )));
    }
}
