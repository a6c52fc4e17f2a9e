//! Short answers in prose and small tables, for a terminal, a pipe or Markdown.

use std::io::{self, Write};

use super::invocation::Invocation;
use crate::query::{Tone, Value};
use crate::report::{Format, Listing, Screen, markdown_cell};
use crate::text;

/// The room for the word that an entry begins with.
pub(super) const TAG_WIDTH: usize = 9;

/// A summary is wrapped to this in a pipe.
const SUMMARY_WIDTH: usize = 100;

/// Everything written through it is made harmless.
pub(super) struct Page<'a> {
    format: Format,
    screen: Screen,
    out: &'a mut dyn Write,
    is_blank: bool,
    wants_gap: bool,
}

/// Writes a summary in the most detail that fits `most_lines`. `write` is told how many items a list may have.
pub(super) fn write_summary(
    invocation: &Invocation,
    most_lines: usize,
    out: &mut dyn Write,
    write: impl Fn(&mut Page, usize) -> io::Result<()>,
) -> io::Result<()> {
    let screen = Screen {
        width: invocation.screen.width.or(Some(SUMMARY_WIDTH)),
        ..invocation.screen
    };
    let mut bytes = Vec::new();
    for room in [40, 24, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1, 0] {
        bytes.clear();
        write(
            &mut Page {
                screen,
                ..Page::new(invocation, &mut bytes)
            },
            room,
        )?;
        // Markdown has an empty line after each block, and no screen to fill.
        let lines = bytes
            .split(|&byte| byte == b'\n')
            .filter(|line| invocation.format == Format::Table || !line.is_empty());
        if lines.count() <= most_lines + 1 {
            break;
        }
    }
    out.write_all(&bytes)
}

impl<'a> Page<'a> {
    pub fn new(invocation: &Invocation, out: &'a mut dyn Write) -> Self {
        Self {
            format: invocation.format,
            screen: invocation.screen,
            out,
            is_blank: true,
            wants_gap: false,
        }
    }

    pub fn width(&self) -> usize {
        match self.screen.width {
            Some(width) if !self.is_markdown() => width,
            _ => usize::MAX,
        }
    }

    fn is_markdown(&self) -> bool {
        self.format == Format::Markdown
    }

    /// An empty line, if anything comes before and after it.
    pub fn gap(&mut self) {
        self.wants_gap = true;
    }

    fn begin(&mut self) -> io::Result<()> {
        let wants_gap = std::mem::take(&mut self.wants_gap);
        let is_blank = std::mem::take(&mut self.is_blank);
        if wants_gap && !is_blank {
            writeln!(self.out)
        } else {
            Ok(())
        }
    }

    /// A pipe gets whole lines.
    fn wrapped(&self, raw: &str, indent: usize) -> Vec<String> {
        let screen = self.screen;
        let text = text::printable(raw);
        let text = if screen.ascii {
            text::to_ascii(&text).into()
        } else {
            text
        };
        let room = screen
            .width
            .map_or(usize::MAX, |width| width.saturating_sub(indent));
        text::wrap(&text, room)
            .into_iter()
            .map(str::to_owned)
            .collect()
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
        let style = self.screen.heading();
        for line in self.wrapped(text, 0) {
            writeln!(self.out, "{style}{line}{style:#}")?;
        }
        Ok(())
    }

    pub fn line(&mut self, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return self.markdown_block(&markdown_cell(text));
        }
        self.begin()?;
        self.wrapped(text, 0)
            .iter()
            .try_for_each(|line| writeln!(self.out, "{line}"))
    }

    /// A line that is indented where it wraps.
    pub fn hanging(&mut self, text: &str) -> io::Result<()> {
        if self.is_markdown() {
            return self.line(text);
        }
        self.begin()?;
        let lines = self.wrapped(text, 2);
        writeln!(self.out, "{}", lines.join("\n  "))
    }

    /// A word such as a verdict, with paragraphs hanging beside it.
    pub fn entry<'t>(
        &mut self,
        tag: impl Into<Value<'t>>,
        paragraphs: &[String],
    ) -> io::Result<()> {
        let tag = tag.into();
        let style = self.screen.style(tag.tone(Tone::Plain));
        let tag = tag.text();
        self.begin()?;
        if self.is_markdown() {
            let paragraphs: Vec<_> = paragraphs
                .iter()
                .map(|paragraph| markdown_cell(paragraph))
                .collect();
            return writeln!(self.out, "- **{tag}** {}", paragraphs.join("<br>"));
        }
        let indent = TAG_WIDTH.max(tag.len() + 1);
        let mut margin = format!("{style}{tag:indent$}{style:#}");
        for line in paragraphs
            .iter()
            .flat_map(|paragraph| self.wrapped(paragraph, indent))
            .collect::<Vec<_>>()
        {
            writeln!(
                self.out,
                "{}{line}",
                std::mem::replace(&mut margin, " ".repeat(indent))
            )?;
        }
        Ok(())
    }

    pub fn table(&mut self, listing: &Listing) -> io::Result<()> {
        self.wants_gap |= self.is_markdown();
        self.begin()?;
        self.wants_gap = self.is_markdown();
        listing.write(self.out, self.format, self.screen)
    }
}
