//! The structure of a demangled name: signature, parameters and nested template arguments.

/// Nesting below this stays one piece of text.
const DEEPEST: usize = 48;

/// The bytes of `text` outside all brackets, with their positions. Outermost brackets are included.
fn outermost(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    let mut round = 0usize;
    let mut angle = 0usize;
    bytes.iter().enumerate().filter_map(move |(at, &byte)| {
        let before = &bytes[..at];
        let was_outside = round + angle == 0;
        match byte {
            b'(' | b'[' | b'{' => round += 1,
            b')' | b']' | b'}' => round = round.saturating_sub(1),
            // Inside parentheses, or next to them, angles are operators.
            b'<' if round == 0 && !is_operator(before) => angle += 1,
            b'>' if round == 0 && !before.ends_with(b"-") && !bytes[at + 1..].starts_with(b"=") => {
                angle = angle.saturating_sub(1);
            }
            _ => {}
        }
        (was_outside || round + angle == 0).then_some((at, byte))
    })
}

fn is_operator(before: &[u8]) -> bool {
    let before = before.strip_suffix(b"<").unwrap_or(before);
    before.ends_with(b"operator") || (before.ends_with(b")") && !before.ends_with(b"operator()"))
}

/// The items of a comma-separated list.
pub(crate) fn items(list: &str) -> Vec<&str> {
    let ends = outermost(list)
        .filter(|&(_, byte)| byte == b',')
        .map(|(at, _)| at)
        .chain([list.len()]);
    let mut start = 0;
    ends.map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim())
        .filter(|item| !item.is_empty())
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Signature<'a> {
    /// With namespaces and template arguments, without the return type.
    pub name: &'a str,
    /// The text between the parentheses.
    pub parameters: Option<&'a str>,
}

impl<'a> Signature<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut name_start = 0;
        let mut open = 0;
        let mut found = None;
        for (at, byte) in outermost(text) {
            match byte {
                b' ' if !text[..at].ends_with("operator")
                    && !text[at..].starts_with(" const::") =>
                {
                    name_start = at + 1
                }
                b'(' => open = at,
                b')' if open > name_start && !text[at..].starts_with(")::") => {
                    found = Some(Self {
                        name: &text[name_start..open],
                        parameters: Some(&text[open + 1..at]),
                    });
                }
                _ => {}
            }
        }
        found.unwrap_or(Self {
            name: text,
            parameters: None,
        })
    }
}

/// `a<int>::b<2>` as `a::b`.
pub(crate) fn without_arguments(name: &str) -> String {
    split(name).pieces.concat()
}

/// Text, cut at its outermost template argument lists.
struct Split<'a> {
    /// One more than there are lists.
    pieces: Vec<&'a str>,
    lists: Vec<&'a str>,
}

fn split(text: &str) -> Split<'_> {
    let mut split = Split {
        pieces: Vec::new(),
        lists: Vec::new(),
    };
    let mut start = 0;
    let mut open = None;
    for (at, byte) in outermost(text) {
        match (byte, open.take()) {
            (b'>', Some(open)) => {
                split.pieces.push(&text[start..open]);
                split.lists.push(&text[open + 1..at]);
                start = at + 1;
            }
            (b'<', _) if !is_operator(&text.as_bytes()[..at]) => open = Some(at),
            _ => {}
        }
    }
    split.pieces.push(&text[start..]);
    split
}

/// A type or function name and its template arguments.
#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub text: &'a str,
    /// What precedes the first argument list.
    pub head: &'a str,
    /// What follows it, without further lists: `*`, or `::type`.
    pub tail: String,
    pub arguments: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::at_depth(text, 0)
    }

    fn at_depth(text: &'a str, depth: usize) -> Self {
        if depth == DEEPEST || !text.contains('<') {
            return Self {
                text,
                head: text,
                tail: String::new(),
                arguments: Vec::new(),
            };
        }
        let Split { pieces, lists } = split(text);
        let arguments = lists
            .into_iter()
            .flat_map(items)
            .map(|item| Self::at_depth(item, depth + 1))
            .collect();
        Self {
            text,
            head: pieces[0],
            tail: pieces[1..].concat(),
            arguments,
        }
    }
}

/// Drops every `namespace::`, also inside arguments.
pub(crate) fn without_namespaces(text: &str) -> String {
    let mut short = String::with_capacity(text.len());
    let mut parts = text.split("::").peekable();
    while let Some(part) = parts.next() {
        if parts.peek().is_none() {
            short.push_str(part);
        } else if let Some(before) = part.strip_suffix("(anonymous namespace)") {
            short.push_str(before);
        } else {
            let before = part.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            // What follows a class's arguments is a member, and needs its owner.
            short.extend([before, if before.len() == part.len() { "::" } else { "" }]);
        }
    }
    short
}

/// The name as indented lines, each list broken only where it does not fit into `columns`.
pub(crate) fn tree(text: &str, columns: usize) -> Vec<String> {
    fn add(lines: &mut Vec<String>, text: &str, depth: usize, end: &str, columns: usize) {
        let indent = "  ".repeat(depth);
        if depth == DEEPEST || indent.len() + text.len() + end.len() <= columns {
            return lines.push(format!("{indent}{text}{end}"));
        }
        let Split { pieces, lists } = split(text);
        for (index, piece) in pieces.iter().enumerate() {
            let before = if index > 0 { ">" } else { "" };
            let after = if index < lists.len() { "<" } else { end };
            lines.push(format!("{indent}{before}{piece}{after}"));
            add_list(lines, lists.get(index).unwrap_or(&""), depth + 1, columns);
        }
    }
    fn add_list(lines: &mut Vec<String>, list: &str, depth: usize, columns: usize) {
        let items = items(list);
        for (index, item) in items.iter().enumerate() {
            add(
                lines,
                item,
                depth,
                if index + 1 < items.len() { "," } else { "" },
                columns,
            );
        }
    }
    let mut lines = Vec::new();
    match Signature::of(text) {
        Signature {
            name,
            parameters: Some(parameters),
        } if text.len() > columns => {
            add(&mut lines, name, 0, "(", columns);
            add_list(&mut lines, parameters, 1, columns);
            lines.push(")".to_owned());
        }
        _ => add(&mut lines, text, 0, "", columns),
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_lose_return_type_arguments_and_parameters() {
        for (text, template, parameters) in [
            (
                "void mirror<96>(int*, char)",
                "mirror",
                vec!["int*", "char"],
            ),
            ("grid::stamp()", "grid::stamp", vec![]),
            (
                "void (anonymous namespace)::k<a<b, c>>(a<b, c>*)",
                "(anonymous namespace)::k",
                vec!["a<b, c>*"],
            ),
            (
                "std::enable_if<(1)<(2), void>::type k<int>(void (*)(int, int))",
                "k",
                vec!["void (*)(int, int)"],
            ),
            (
                "void k<f(int)::{lambda(int)#1}>(f(int)::{lambda(int)#1})",
                "k",
                vec!["f(int)::{lambda(int)#1}"],
            ),
            (
                "void a<int>::k<2>(int) [clone .intern.5]",
                "a::k",
                vec!["int"],
            ),
        ] {
            let signature = Signature::of(text);
            assert_eq!(without_arguments(signature.name), template);
            assert_eq!(items(signature.parameters.unwrap()), parameters);
        }
    }

    #[test]
    fn namespaces_go_and_members_stay() {
        assert_eq!(
            without_namespaces("a::b<c::d, (anonymous namespace)::e>::type*"),
            "b<d, e>::type*"
        );
    }

    #[test]
    fn a_long_name_becomes_a_tree() {
        let lines = tree("void k<pair<int, long>, 4>(float*, int)", 19);
        assert_eq!(
            lines,
            [
                "k<",
                "  pair<int, long>,",
                "  4",
                ">(",
                "  float*,",
                "  int",
                ")"
            ]
        );
    }
}
