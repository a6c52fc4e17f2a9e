//! A text of any size, of which only what is visible is ever expanded or coloured.

use std::ops::Range;
use std::sync::LazyLock;

use ratatui::style::Style;
use regex::Regex;
use syntect::parsing::{
    ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder,
};

use crate::text;
use crate::tui::theme::Theme;

/// Text to the left of the window that is coloured too, so that a token cut by its edge is still known.
const LOOK_BACK: usize = 160;
const LONG_LINE: usize = 4096;
const TAB_STOP: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Syntax {
    Ptx,
    Llvm,
    Amdgpu,
    Sass,
}

/// In the order of [`Syntax`].
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(|| {
    let mut builder = SyntaxSetBuilder::new();
    for source in [
        include_str!("../../../assets/ptx.sublime-syntax"),
        include_str!("../../../assets/llvm.sublime-syntax"),
        include_str!("../../../assets/amdgpu.sublime-syntax"),
        include_str!("../../../assets/sass.sublime-syntax"),
    ] {
        builder.add(SyntaxDefinition::load_from_str(source, false, None).expect("a valid syntax"));
    }
    builder.build()
});

pub(in crate::tui) struct TextFile {
    pub text: String,
    starts: Vec<usize>,
    syntax: Syntax,
}

impl TextFile {
    pub fn new(text: String, syntax: Syntax) -> Self {
        let line_end = crate::format::ptx::line_end(text.as_bytes());
        let starts = std::iter::once(0)
            .chain(
                memchr::memchr_iter(line_end, text.as_bytes())
                    .map(|at| at + 1)
                    .filter(|&at| at < text.len()),
            )
            .collect();
        // Loads the syntax and compiles its patterns here, on the worker, and not in the first frame that needs them.
        ParseState::new(&SYNTAXES.syntaxes()[syntax as usize])
            .parse_line("x 1", &SYNTAXES)
            .ok();
        Self {
            text,
            starts,
            syntax,
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    pub fn is_blank(&self, index: usize) -> bool {
        self.line(index).trim_start().is_empty()
    }

    fn line(&self, index: usize) -> &str {
        self.text[self.starts[index]
            ..self
                .starts
                .get(index + 1)
                .copied()
                .unwrap_or(self.text.len())]
            .trim_end_matches(['\r', '\n'])
    }

    /// The line and column of the next hit from the start of line `from` on, or of the last before it. It wraps around.
    pub fn find(&self, pattern: &Regex, from: usize, forward: bool) -> Option<(usize, usize)> {
        let offset = self.starts.get(from).copied().unwrap_or(self.text.len());
        let hit = if forward {
            pattern
                .find_at(&self.text, offset)
                .or_else(|| pattern.find(&self.text))
        } else {
            let mut lines = (0..from.min(self.len()))
                .rev()
                .chain((from..self.len()).rev());
            pattern.find_at(
                &self.text,
                self.starts[lines.find(|&line| pattern.is_match(self.line(line)))?],
            )
        }?;
        let line = self.line_at(hit.start());
        Some((
            line,
            shown(&self.text[self.starts[line]..hit.start()]).count(),
        ))
    }

    /// The columns of a line that are in view, and the style of each range of their bytes.
    pub fn window(
        &self,
        index: usize,
        columns: Range<usize>,
        theme: &Theme,
    ) -> (String, Vec<(Range<usize>, Style)>) {
        let first = columns.start.saturating_sub(LOOK_BACK);
        let line = self.line(index);
        // Far into a long line of plain text, columns are bytes.
        let text: String = match line.get(first..columns.end.min(line.len())) {
            Some(part)
                if first > LONG_LINE && text::is_plain(&line[..first]) && text::is_plain(part) =>
            {
                part.to_owned()
            }
            _ => shown(line).take(columns.end).skip(first).collect(),
        };
        let cut = text
            .char_indices()
            .nth(columns.start - first)
            .map_or(text.len(), |(at, _)| at);
        let changes = ParseState::new(&SYNTAXES.syntaxes()[self.syntax as usize])
            .parse_line(&text, &SYNTAXES)
            .unwrap_or_default();
        let mut scopes = ScopeStack::new();
        let mut styles = Vec::new();
        for (index, (at, change)) in changes.iter().enumerate() {
            scopes.apply(change).ok();
            let end = changes.get(index + 1).map_or(text.len(), |(next, _)| *next);
            let style = scopes
                .as_slice()
                .iter()
                .rev()
                .find_map(|&scope| style_of(scope, theme));
            styles.extend(
                style.map(|style| (at.saturating_sub(cut)..end.saturating_sub(cut), style)),
            );
        }
        (text[cut..].to_owned(), styles)
    }
}

/// A line's characters as they take up columns.
fn shown(line: &str) -> impl Iterator<Item = char> {
    let mut column = 0;
    line.chars().flat_map(move |c| {
        let (shown, count) = match c {
            '\t' => (' ', TAB_STOP - column % TAB_STOP),
            _ if text::is_unsafe(c) => (char::REPLACEMENT_CHARACTER, 1),
            _ => (c, 1),
        };
        column += count;
        std::iter::repeat_n(shown, count)
    })
}

fn style_of(scope: Scope, theme: &Theme) -> Option<Style> {
    static KINDS: LazyLock<[Scope; 7]> = LazyLock::new(|| {
        [
            "comment", "string", "constant", "keyword", "storage", "support", "entity",
        ]
        .map(|name| Scope::new(name).expect("a valid scope"))
    });
    let styles = [
        theme.dim,
        theme.good,
        theme.number,
        theme.keyword,
        theme.good,
        theme.accent,
        theme.heading,
    ];
    KINDS
        .iter()
        .zip(styles)
        .find(|(kind, _)| kind.is_prefix_of(scope))
        .map(|(_, style)| style)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn theme() -> Theme {
        Theme::new(&Default::default(), true)
    }

    #[test]
    fn each_syntax_colours_its_opcodes() {
        for (syntax, line, opcode) in [
            (Syntax::Ptx, "\tld.global.f32 %f1, [%rd4+8]; // load", "ld"),
            (Syntax::Llvm, "  %sum = fadd float %a, 1.0", "fadd"),
            (
                Syntax::Amdgpu,
                "  v_add_f32_e32 v0, 1.0, v1",
                "v_add_f32_e32",
            ),
            (Syntax::Sass, "  /*0010*/  FADD R0, R1, 1 ;", "FADD"),
        ] {
            let (text, styles) = TextFile::new(line.to_owned(), syntax).window(0, 0..80, &theme());
            let coloured = styles.iter().any(|(range, style)| {
                text[range.clone()].starts_with(opcode) && *style == theme().accent
            });
            assert!(coloured, "{syntax:?}: {styles:?}");
        }
    }

    #[test]
    fn a_window_of_a_huge_line_is_small_and_harmless() {
        let file = TextFile::new(
            format!("a\r\n{}\x1b[2Jneedle\n", "1, ".repeat(200_000)),
            Syntax::Ptx,
        );
        assert_eq!(
            file.find(&Regex::new("needle").unwrap(), 0, true),
            Some((1, 600_004))
        );
        assert_eq!(
            file.window(1, 599_997..600_017, &theme()).0,
            "1, \u{fffd}[2Jneedle"
        );
        assert_eq!(file.find(&Regex::new("a").unwrap(), 1, false), Some((0, 0)));
    }
}
