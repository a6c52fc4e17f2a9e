//! The structure of a demangled name: signature, parameters and nested template arguments.

/// Nesting below this stays one piece of text.
const DEEPEST: usize = 48;

/// The bytes of `text` outside all brackets, with their positions. Outermost brackets are included.
fn outermost(text: &str) -> Outermost<'_> {
    Outermost {
        bytes: text.as_bytes(),
        position: 0,
        round: 0,
        angle: 0,
    }
}

struct Outermost<'a> {
    bytes: &'a [u8],
    position: usize,
    /// Open parentheses, square brackets and braces.
    round: usize,
    /// Open argument lists.
    angle: usize,
}

impl Outermost<'_> {
    fn is_outside(&self) -> bool {
        self.round + self.angle == 0
    }

    #[inline]
    fn follow_brackets(&mut self, at: usize) {
        let bytes = self.bytes;
        match bytes[at] {
            b'(' | b'[' | b'{' => self.round += 1,
            b')' | b']' | b'}' => self.round = self.round.saturating_sub(1),
            // Inside parentheses, or next to them, angles are operators.
            b'<' if self.round == 0 && !is_operator(&bytes[..at]) => self.angle += 1,
            b'>' if self.round == 0
                && !bytes[..at].ends_with(b"-")
                && !bytes[at + 1..].starts_with(b"=") =>
            {
                self.angle = self.angle.saturating_sub(1);
            }
            _ => {}
        }
    }
}

impl Iterator for Outermost<'_> {
    type Item = (usize, u8);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while let Some(&byte) = self.bytes.get(self.position) {
            let at = self.position;
            self.position += 1;
            let was_outside = self.is_outside();
            self.follow_brackets(at);
            if was_outside || self.is_outside() {
                return Some((at, byte));
            }
        }
        None
    }
}

fn is_operator(before: &[u8]) -> bool {
    let before = before.strip_suffix(b"<").unwrap_or(before);
    before.ends_with(b"operator") || (before.ends_with(b")") && !before.ends_with(b"operator()"))
}

/// The items of a comma-separated list.
pub(crate) fn items(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    for (at, byte) in outermost(list) {
        if byte == b',' {
            items.push(list[start..at].trim());
            start = at + 1;
        }
    }
    items.push(list[start..].trim());
    items.retain(|item| !item.is_empty());
    items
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
            short.push_str(before);
            // What follows a class's arguments is a member, and needs its owner.
            if before.len() == part.len() {
                short.push_str("::");
            }
        }
    }
    short
}

/// The name as indented lines, each list broken only where it does not fit into `columns`.
pub(crate) fn tree(text: &str, columns: usize) -> Vec<String> {
    let mut tree = IndentedLines {
        lines: Vec::new(),
        columns,
    };
    let signature = Signature::of(text);
    if let Some(parameters) = signature.parameters
        && text.len() > columns
    {
        tree.add(signature.name, 0, "(");
        tree.add_list(parameters, 1);
        tree.lines.push(")".to_owned());
    } else {
        tree.add(text, 0, "");
    }
    tree.lines
}

struct IndentedLines {
    lines: Vec<String>,
    columns: usize,
}

impl IndentedLines {
    fn add(&mut self, text: &str, depth: usize, end: &str) {
        let indent = "  ".repeat(depth);
        if depth == DEEPEST || indent.len() + text.len() + end.len() <= self.columns {
            self.lines.push(format!("{indent}{text}{end}"));
            return;
        }
        let Split { pieces, lists } = split(text);
        for (index, piece) in pieces.iter().enumerate() {
            let before = if index > 0 { ">" } else { "" };
            let after = if index < lists.len() { "<" } else { end };
            self.lines.push(format!("{indent}{before}{piece}{after}"));
            if let Some(list) = lists.get(index) {
                self.add_list(list, depth + 1);
            }
        }
    }

    fn add_list(&mut self, list: &str, depth: usize) {
        let items = items(list);
        for (index, item) in items.iter().enumerate() {
            let end = if index + 1 < items.len() { "," } else { "" };
            self.add(item, depth, end);
        }
    }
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
