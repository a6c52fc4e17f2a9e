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

impl Bookmark {
    pub fn line(&self) -> Option<usize> {
        self.current
    }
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
    /// What the hits are in place of a search's, as in "R4", with the definitions among them.
    traced: Option<(String, Vec<usize>)>,
    /// The instruction and the operand whose register was traced last.
    pub traced_operand: Option<(usize, usize)>,
    /// The typed text, which may name an address, a line or a register too.
    typed: String,
    /// The line that the cursor is on while the source has the focus.
    pub source: Option<Position>,
    /// Whether a cubin's PTX is shown, once the user has said.
    pub shows_ptx: Option<bool>,
    /// Of a comparison, the side that keys act on.
    pub side: usize,
    /// The document is our own decoding, and stands in until nvdisasm is done.
    pub is_provisional: bool,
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
    pub fn is_about(&self, kernel: Option<&Row>) -> bool {
        self.kernel.as_ref() == kernel
    }

    /// Another kernel begins at its own code.
    pub fn turn_to(&mut self, kernel: Option<&Row>) {
        if self.kernel.as_ref() != kernel {
            self.kernel = kernel.cloned();
            self.calls.clear();
            self.trail.clear();
            self.source = None;
        }
    }

    pub fn show(&mut self, document: Document, topic: Topic, is_final: bool) {
        let kept = match self.current {
            Some(line) if self.shows_same_function(&topic, &document) => self.index_at(line),
            _ => None,
        };
        let above = self.cursor().saturating_sub(self.top);
        if self.topic.as_ref() != Some(&topic) {
            self.top = document
                .code
                .as_ref()
                .map_or(0, |code| code.file.line_at(code.own.start));
            self.left = 0;
            self.current = None;
            self.traced = None;
            if kept.is_none() && self.resume.is_none() {
                self.source = None;
            }
        }
        self.topic = Some(topic);
        self.document = document;
        self.is_provisional = !is_final && self.machine().is_some();
        if let Some(line) = kept.and_then(|index| self.line_of(index)) {
            self.current = Some(line);
            self.top = line.saturating_sub(above);
        }
        if let Some(bookmark) = self.resume.take_if(|_| is_final) {
            self.go_back_to(&bookmark);
        }
        let last = self.document.len().saturating_sub(1);
        self.top = self.top.min(last);
        self.current = self.current.map(|line| line.min(last));
        self.count_hits();
    }

    /// Whether a document is the one that is shown, in other words: nvdisasm's after ours.
    fn shows_same_function(&self, (view, tab, key, _): &Topic, document: &Document) -> bool {
        let count = |machine: &Arc<Machine>| machine.explanation.code.listing.instructions.len();
        let new = document
            .code
            .as_ref()
            .and_then(|code| code.machine.as_ref());
        let is_same_place = self
            .topic
            .as_ref()
            .is_some_and(|old| (&old.0, &old.1, &old.2) == (view, tab, key));
        self.was_provisional() && is_same_place && self.machine().map(count) == new.map(count)
    }

    fn was_provisional(&self) -> bool {
        self.machine()
            .is_some_and(|machine| self.is_provisional && !machine.explanation.code.is_ptx())
    }

    pub fn has_code(&self) -> bool {
        self.document.code.is_some()
    }

    pub fn comparison(&self) -> Option<&Arc<super::detail::compare::Comparison>> {
        self.document.code.as_ref()?.comparison.as_ref()
    }

    /// The function that keys act on.
    pub fn machine(&self) -> Option<&Arc<Machine>> {
        match self.comparison() {
            Some(comparison) => Some(&comparison.machines[self.side]),
            None => self.document.code.as_ref()?.machine.as_ref(),
        }
    }

    /// Its instruction on a line of the document, or near it.
    pub fn index_at(&self, line: usize) -> Option<usize> {
        let Some(comparison) = self.comparison() else {
            return self.machine()?.index_at(line);
        };
        let places = &comparison.places[self.side];
        Some(
            places
                .partition_point(|&place| place < line)
                .min(places.len().checked_sub(1)?),
        )
    }

    pub fn line_of(&self, index: usize) -> Option<usize> {
        match self.comparison() {
            Some(comparison) => comparison.places[self.side].get(index).copied(),
            None => Some(self.machine()?.line_of(index)),
        }
    }

    /// The instruction at the cursor.
    pub fn index(&self) -> Option<usize> {
        self.index_at(self.cursor())
    }

    pub fn go_to(&mut self, index: usize) {
        if let Some(line) = self.line_of(index) {
            self.reveal(line, 0);
        }
    }

    /// Makes these instructions the hits, in place of a search's.
    pub fn mark(&mut self, what: String, instructions: &[usize], definitions: &[usize]) {
        self.search = None;
        self.hits = instructions
            .iter()
            .filter_map(|&index| self.line_of(index))
            .collect();
        self.traced = Some((
            what,
            definitions
                .iter()
                .filter_map(|&index| self.line_of(index))
                .collect(),
        ));
    }

    /// Says whether there were marks.
    pub fn unmark(&mut self) -> bool {
        let had_marks = self.traced.take().is_some();
        self.traced_operand = None;
        self.count_hits();
        had_marks
    }

    pub fn has_hits(&self) -> bool {
        self.search.is_some() || self.traced.is_some()
    }

    /// What stands in the margin of a line: `●` for a definition, and `→` for any other hit.
    pub fn sign(&self, line: usize) -> Option<&'static str> {
        self.hits.binary_search(&line).ok()?;
        let is_definition = self
            .traced
            .as_ref()
            .is_some_and(|(_, definitions)| definitions.binary_search(&line).is_ok());
        Some(if is_definition { "●" } else { "→" })
    }

    pub fn cursor(&self) -> usize {
        self.current.unwrap_or(self.top)
    }

    pub fn bookmark(&self) -> Bookmark {
        let source = self.machine().and_then(|machine| {
            Some(
                machine
                    .explanation
                    .frames_near(self.index_at(self.current?)?),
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
            self.index_at(other)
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
        self.typed = typed.to_owned();
        self.traced = None;
        self.count_hits();
        self.search.is_none() || self.find(0)
    }

    fn count_hits(&mut self) {
        if self.traced.is_some() {
            return;
        }
        let mut hits = Vec::new();
        if let (Some(code), Some(pattern)) = (&self.document.code, &self.search) {
            let named = self
                .machine()
                .map(|machine| super::lookup::instructions(machine, &self.typed, pattern))
                .unwrap_or_default();
            if !named.is_exact {
                hits.extend(
                    pattern
                        .find_iter(&code.file.text)
                        .take(MOST_HITS)
                        .map(|hit| code.file.line_at(hit.start())),
                );
            }
            if self.machine().is_some() {
                hits.extend(
                    named
                        .found
                        .into_iter()
                        .filter_map(|index| self.line_of(index)),
                );
                hits.sort_unstable();
                hits.dedup();
                hits.truncate(MOST_HITS);
            }
        }
        self.hits = hits;
    }

    /// "hit 3 of 120".
    pub fn hits(&self) -> Option<String> {
        if !self.has_hits() || !self.has_code() {
            return None;
        }
        if let Some((what, _)) = &self.traced {
            return Some(format!("{what}: {}", text::count(self.hits.len(), "place")));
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
        if self.machine().is_some() && self.hits.len() < MOST_HITS {
            return self.step_through_hits(by);
        }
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

    fn step_through_hits(&mut self, by: isize) -> bool {
        let from = self
            .current
            .map_or(self.top, |line| line + usize::from(by > 0));
        let next = self.hits.partition_point(|&line| line < from);
        let found = if by >= 0 {
            self.hits.get(next).or(self.hits.first())
        } else {
            self.hits[..next].last().or(self.hits.last())
        };
        let Some(&line) = found else {
            return false;
        };
        let in_text = self
            .document
            .code
            .as_ref()
            .zip(self.search.as_ref())
            .and_then(|(code, pattern)| code.file.find(pattern, line, true));
        self.reveal(
            line,
            in_text
                .filter(|&(other, _)| other == line)
                .map_or(0, |(_, column)| column),
        );
        true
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
