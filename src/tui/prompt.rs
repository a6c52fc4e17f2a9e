//! One line of text being edited: the filter, a search, or the launch.

use crossterm::event::KeyEvent;
use ratatui_textarea::{CursorMove, TextArea};

use crate::query::SyntaxError;
use crate::query::complete::Completions;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Filter,
    Search,
    Launch,
}

pub(super) struct Prompt {
    pub purpose: Purpose,
    editor: TextArea<'static>,
    /// What Esc restores.
    pub before: String,
    pub error: Option<SyntaxError>,
    pub completions: Completions,
    /// The completion that Tab put in last.
    pub offered: Option<usize>,
    /// How far back in the history the text is from.
    pub recalled: usize,
}

impl Prompt {
    pub fn new(purpose: Purpose, before: String) -> Self {
        let mut prompt = Self {
            purpose,
            editor: TextArea::default(),
            before,
            error: None,
            completions: Completions::default(),
            offered: None,
            recalled: 0,
        };
        prompt.set(&prompt.before.clone());
        prompt
    }

    pub fn text(&self) -> &str {
        &self.editor.lines()[0]
    }

    /// In bytes.
    pub fn cursor(&self) -> usize {
        self.text()
            .char_indices()
            .nth(self.editor.cursor().1)
            .map_or(self.text().len(), |(at, _)| at)
    }

    pub fn set(&mut self, text: &str) {
        self.editor = TextArea::default();
        self.insert(text);
    }

    pub fn insert(&mut self, text: &str) {
        self.editor.insert_str(text.replace(text::is_unsafe, " "));
    }

    pub fn press(&mut self, key: KeyEvent) {
        let is_clear =
            key.code.is_char('u') && key.modifiers == crossterm::event::KeyModifiers::CONTROL;
        if is_clear {
            self.editor.delete_line_by_head();
        } else if !key.code.as_char().is_some_and(text::is_unsafe) {
            self.editor.input(key);
            // Nothing shows a selection, and a second line would be out of sight.
            self.editor.cancel_selection();
            if self.editor.lines().len() > 1 {
                self.set(&self.editor.lines().concat());
            }
        }
    }

    /// Puts in the next or previous completion.
    pub fn complete(&mut self, step: isize) {
        let count = self.completions.candidates.len() as isize;
        let Some(next) = self
            .offered
            .map_or(step.min(0), |offered| offered as isize + step)
            .checked_rem_euclid(count)
        else {
            return;
        };
        let after = self.text()[self.cursor()..].to_owned();
        self.set(&format!(
            "{}{}",
            &self.text()[..self.completions.start],
            self.completions.candidates[next as usize]
        ));
        self.insert(&after);
        for _ in after.chars() {
            self.editor.move_cursor(CursorMove::Back);
        }
        self.offered = Some(next as usize);
    }
}
