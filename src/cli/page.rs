//! Short answers in prose and small tables, for a terminal, a pipe or Markdown.

use std::io::{self, Write};

use super::invocation::Invocation;
use crate::query::Value;
use crate::report::{Format, Listing, markdown_cell, table};
use crate::text;

/// The room for the word that an entry begins with.
const TAG_WIDTH: usize = 9;

/// Everything written through it is made harmless.
pub(super) struct Page<'a> {
    invocation: &'a Invocation,
    out: &'a mut dyn Write,
    is_blank: bool,
    wants_gap: bool,
}

impl<'a> Page<'a> {
    pub fn new(invocation: &'a Invocation, out: &'a mut dyn Write) -> Self {
        Self { invocation, out, is_blank: true, wants_gap: false }
    }

    fn is_markdown(&self) -> bool {
        self.invocation.format == Format::Markdown
    }

    /// An empty line, if anything comes before and after it.
    pub fn gap(&mut self) {
        self.wants_gap = true;
    }

    fn begin(&mut self) -> io::Result<()> {
        let (wants_gap, is_blank) = (std::mem::take(&mut self.wants_gap), std::mem::take(&mut self.is_blank));
        if wants_gap && !is_blank { writeln!(self.out) } else { Ok(()) }
    }

    /// A pipe gets whole lines.
    fn wrapped(&self, raw: &str, indent: usize) -> Vec<String> {
        let (screen, text) = (self.invocation.screen, text::printable(raw));
        let text = if screen.ascii { text::to_ascii(&text).into() } else { text };
        let room = screen.width.map_or(usize::MAX, |width| width.saturating_sub(indent));
        text::wrap(&text, room).into_iter().map(str::to_owned).collect()
    }

    fn styled(&self, style: &str, text: &str) -> String {
        if self.invocation.screen.colour && !style.is_empty() {
            format!("{style}{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    }

    fn markdown_block(&mut self, block: &str) -> io::Result<()> {
        self.gap();
        self.begin()?;
        self.gap();
        writeln!(self.out, "{block}")
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return self.markdown_block(&format!("### {}", markdown_cell(text)));
        }
        self.gap();
        self.begin()?;
        self.wrapped(text, 0).iter().try_for_each(|line| writeln!(self.out, "{}", self.styled("\x1b[1m", line)))
    }

    pub fn line(&mut self, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return self.markdown_block(&markdown_cell(text));
        }
        self.begin()?;
        self.wrapped(text, 0).iter().try_for_each(|line| writeln!(self.out, "{line}"))
    }

    /// A word such as a verdict, with paragraphs hanging beside it.
    pub fn entry(&mut self, tag: &str, paragraphs: &[String]) -> io::Result<()> {
        self.begin()?;
        if self.is_markdown() {
            let paragraphs: Vec<_> = paragraphs.iter().map(|paragraph| markdown_cell(paragraph)).collect();
            return writeln!(self.out, "- **{tag}** {}", paragraphs.join("<br>"));
        }
        let mut margin = self.styled(table::style("verdict", &Value::from(tag)), &format!("{tag:TAG_WIDTH$}"));
        for line in paragraphs.iter().flat_map(|paragraph| self.wrapped(paragraph, TAG_WIDTH)).collect::<Vec<_>>() {
            writeln!(self.out, "{}{line}", std::mem::replace(&mut margin, " ".repeat(TAG_WIDTH)))?;
        }
        Ok(())
    }

    pub fn table(&mut self, listing: &Listing) -> io::Result<()> {
        self.wants_gap |= self.is_markdown();
        self.begin()?;
        self.wants_gap = self.is_markdown();
        self.invocation.print(listing, self.out)
    }
}
