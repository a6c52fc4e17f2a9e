//! The detail pane's document, and the place in it.

use std::sync::Arc;

use ratatui::layout::Size;
use regex::{Regex, RegexBuilder};

use super::detail::machine::Machine;
use super::detail::{Document, Tab};
use super::keys::Action;
use super::model::{Key, View};
use crate::inventory::Row;
use crate::isa::Position;
use crate::text;

const SIDEWAYS: isize = 16;
/// Lines that stay in view around the cursor.
const MARGIN: usize = 2;
/// Counting stops here, so that typing stays quick.
const MOST_HITS: usize = 10_000;

/// What a document is about. The place is kept for as long as this stays the same.
pub(super) type Topic = (View, Tab, Option<Key>, String);

/// A place to come back to.
#[derive(Clone)]
pub(super) struct Bookmark {
    pub calls: Vec<u32>,
    top: usize,
    current: Option<usize>,
    /// In machine code, which is followed when the code is built again.
    source: Vec<Position>,
}

#[derive(Default)]
pub(super) struct Viewer {
    pub document: Document,
    topic: Option<Topic>,
    /// Of the part that scrolls, as it was last drawn.
    pub size: Size,
    pub top: usize,
    pub left: usize,
    /// The line of the last hit; in machine code, the cursor once it has moved.
    pub current: Option<usize>,
    pub search: Option<Regex>,
    /// The line of each hit.
    hits: Vec<usize>,
    /// `top`, `left` and `current` when the search began.
    search_origin: (usize, usize, Option<usize>),
    /// A key for machine code that came before the code did.
    pub awaited: Option<Action>,
    pub masks_registers: bool,
    pub shows_encodings: bool,
    pub stage: usize,
    /// The kernel that `calls` and `trail` belong to.
    kernel: Option<Row>,
    pub calls: Vec<u32>,
    pub trail: Vec<Bookmark>,
    /// Where to go when the next document comes.
    pub resume: Option<Bookmark>,
}

impl Viewer {
    /// Another kernel begins at its own code.
    pub fn turn_to(&mut self, kernel: Option<&Row>) {
        if self.kernel.as_ref() != kernel {
            self.kernel = kernel.cloned();
            self.calls.clear();
            self.trail.clear();
        }
    }

    pub fn show(&mut self, document: Document, topic: Topic, is_final: bool) {
        if self.topic.as_ref() != Some(&topic) {
            self.topic = Some(topic);
            self.top = document
                .code
                .as_ref()
                .map_or(0, |code| code.file.line_at(code.own.start));
            self.left = 0;
            self.current = None;
        }
        self.document = document;
        if let Some(bookmark) = self.resume.take_if(|_| is_final) {
            self.go_back_to(&bookmark);
        }
        let last = self.document.len().saturating_sub(1);
        self.top = self.top.min(last);
        self.current = self.current.map(|line| line.min(last));
        self.count_hits();
    }

    pub fn has_code(&self) -> bool {
        self.document.code.is_some()
    }

    pub fn machine(&self) -> Option<&Arc<Machine>> {
        self.document.code.as_ref()?.machine.as_ref()
    }

    pub fn cursor(&self) -> usize {
        self.current.unwrap_or(self.top)
    }

    pub fn bookmark(&self) -> Bookmark {
        let source = self.machine().and_then(|machine| {
            Some(
                machine
                    .explanation
                    .frames_near(machine.index_at(self.current?)?),
            )
        });
        Bookmark {
            calls: self.calls.clone(),
            top: self.top,
            current: self.current,
            source: source.unwrap_or_default().to_vec(),
        }
    }

    pub fn go_back_to(&mut self, bookmark: &Bookmark) {
        self.top = bookmark.top;
        self.current = bookmark.current;
        let Some((machine, line)) = self.machine().zip(bookmark.current) else {
            return;
        };
        let of_same_source = (0..self.document.len()).filter(|&other| {
            machine
                .index_at(other)
                .is_some_and(|index| machine.explanation.frames_near(index) == bookmark.source)
        });
        let nearest = of_same_source.min_by_key(|other| other.abs_diff(line));
        let now = nearest
            .unwrap_or(line)
            .min(self.document.len().saturating_sub(1));
        self.top = now.saturating_sub(line.saturating_sub(bookmark.top));
        self.current = Some(now);
    }

    pub fn scroll(&mut self, by: isize) {
        let height = usize::from(self.size.height.max(1));
        let len = self.document.len();
        if self.machine().is_some() {
            let line = self
                .cursor()
                .saturating_add_signed(by)
                .min(len.saturating_sub(1));
            let margin = MARGIN.min((height - 1) / 2);
            let top = self
                .top
                .min(line.saturating_sub(margin))
                .max((line + margin + 1).saturating_sub(height));
            self.top = top.min(len.saturating_sub(height));
            self.current = Some(line);
            return;
        }
        // A kernel at the end of its module opens further down than scrolling goes.
        self.top = self
            .top
            .saturating_add_signed(by)
            .min(len.saturating_sub(height).max(self.top));
        self.current = None;
    }

    pub fn scroll_sideways(&mut self, by: isize) {
        self.left = self.left.saturating_add_signed(by * SIDEWAYS);
    }

    pub fn begin_search(&mut self) {
        self.search_origin = (self.top, self.left, self.current);
    }

    /// Goes to the first hit from where the search began. False when something was typed, and is not there.
    pub fn search_for(&mut self, typed: &str) -> bool {
        (self.top, self.left, self.current) = self.search_origin;
        self.search = search_pattern(typed);
        self.count_hits();
        self.search.is_none() || self.find(0)
    }

    fn count_hits(&mut self) {
        self.hits.clear();
        if let (Some(code), Some(pattern)) = (&self.document.code, &self.search) {
            self.hits.extend(
                pattern
                    .find_iter(&code.file.text)
                    .take(MOST_HITS)
                    .map(|hit| code.file.line_at(hit.start())),
            );
        }
    }

    /// "hit 3 of 120".
    pub fn hits(&self) -> Option<String> {
        if self.search.is_none() || !self.has_code() {
            return None;
        }
        let more = if self.hits.len() == MOST_HITS {
            "+"
        } else {
            ""
        };
        let at = self.hits.partition_point(|&line| Some(line) < self.current);
        Some(
            if self.hits.get(at).copied() == self.current && self.current.is_some() {
                format!(
                    "hit {} of {}{more}",
                    at + 1,
                    text::grouped(self.hits.len() as u64)
                )
            } else {
                text::count(self.hits.len(), "hit").replacen(' ', &format!("{more} "), 1)
            },
        )
    }

    /// Goes to the next hit, the previous, or with 0 the nearest from here on. Says whether there is one.
    pub fn find(&mut self, by: isize) -> bool {
        let (Some(code), Some(pattern)) = (&self.document.code, &self.search) else {
            return false;
        };
        let from = self
            .current
            .map_or(self.top, |line| line + usize::from(by > 0));
        code.file
            .find(pattern, from, by >= 0)
            .map(|(line, column)| self.reveal(line, column))
            .is_some()
    }

    pub fn reveal(&mut self, line: usize, column: usize) {
        let height = usize::from(self.size.height);
        let width = usize::from(self.size.width);
        if !(self.top..self.top + height.saturating_sub(MARGIN)).contains(&line) {
            self.top = line.saturating_sub(height / 3);
        }
        self.current = Some(line);
        self.left = if column + 24 < width {
            0
        } else {
            column.saturating_sub(width / 3)
        };
    }
}

/// `v[0:1]` is a regular expression too, but not the one that was meant, so the plain text always
/// counts.
fn search_pattern(typed: &str) -> Option<Regex> {
    if typed.is_empty() {
        return None;
    }
    let ignores_case = !typed.contains(char::is_uppercase);
    let plain = regex::escape(typed);
    let is_pattern = compile(typed, ignores_case).is_some_and(|pattern| !pattern.is_match(""));
    if is_pattern && let Some(both) = compile(&format!("{plain}|{typed}"), ignores_case) {
        return Some(both);
    }
    compile(&plain, ignores_case)
}

fn compile(pattern: &str, ignores_case: bool) -> Option<Regex> {
    RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .case_insensitive(ignores_case)
        .build()
        .ok()
}
