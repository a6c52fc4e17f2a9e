//! How news from the workers changes the browser's state.

use std::sync::Arc;

use super::detail::Document;
use super::detail::Tab;
use super::model::Answer;
use super::model::View;
use super::state::{App, Effect, Pane};
use super::{Event, reading};
use crate::inventory::{Inventory, Row};

impl App {
    pub fn handle(&mut self, event: Event) {
        self.needs_drawing = true;
        match event {
            Event::Input(input) => self.input(input),
            Event::Loaded(number) if number == self.intake.loading.number => {
                self.intake.loading.is_done = true;
                self.refresh();
            }
            Event::Working(number, progress)
                if self.modeller.is_newest(number) && self.modeller.is_busy() =>
            {
                self.working = Some(progress);
                // This will take a while, so keys act on what the screen has.
                self.type_ahead.end();
                self.input_what_waited();
            }
            Event::Answered(number, answer) if self.modeller.is_newest(number) => {
                self.working = None;
                self.modeller.note_answer(number);
                self.show(Arc::from(answer));
            }
            Event::Documented {
                number,
                document,
                is_final,
            } if self.writer.is_newest(number) => {
                if is_final {
                    self.writer.note_answer(number);
                }
                self.show_document(document, is_final);
            }
            Event::Copied((text, _)) if text.is_empty() => {
                self.message = Some(Err("There is nothing to copy".to_owned()))
            }
            Event::Copied((text, what)) => self.effects.push(Effect::Copy { text, what }),
            Event::Said(message) => self.message = Some(message),
            #[cfg(unix)]
            Event::Suspend => self.effects.push(Effect::Suspend),
            Event::Terminate(signal) => self.effects.push(Effect::Quit {
                signal,
                unreadable: Vec::new(),
            }),
            // A newer request has taken the place of these.
            Event::Loaded(_)
            | Event::Working(..)
            | Event::Answered(..)
            | Event::Documented { .. } => {}
        }
    }

    fn show(&mut self, answer: Arc<Answer>) {
        self.quit_if_nothing_is_readable(&answer);
        self.place_cursors(&answer);
        let earlier = std::mem::replace(&mut self.answer, answer);
        if self.intake.is_reloading {
            self.intake.is_reloading = false;
            self.carry_over(&earlier);
        }
        if self.answer.doubts != earlier.doubts {
            self.message = self.answer.doubts.clone().map(Err);
        }
        // Freeing a large table takes longer than a frame.
        if earlier.table.rows.len() > 10_000 {
            std::thread::spawn(move || drop(earlier));
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Table;
        }
        if !self.tabs().contains(&self.tab) {
            self.tab = Tab::Facts;
        }
        self.type_ahead.end();

        self.ask_for_document();
        if let Some(action) = self.after_answer.take() {
            self.act(action);
        }
        self.input_what_waited();
    }

    fn quit_if_nothing_is_readable(&mut self, answer: &Answer) {
        let inventory = &answer.overview.inventory;
        let is_all_unreadable = self.setup.profile.is_none()
            && !inventory.has_objects()
            && inventory.unreadable.len() >= self.setup.inputs.len();
        if answer.overview.is_complete && self.intake.is_first() && is_all_unreadable {
            self.effects.push(Effect::Quit {
                signal: None,
                unreadable: inventory.unreadable.clone(),
            });
        }
    }

    fn place_cursors(&mut self, answer: &Answer) {
        let view = answer.question.view;
        let cursor = &mut self.cursors[view as usize];
        if view == View::Kernels {
            let anchored = self.anchor.as_ref().and_then(|key| answer.table.find(key));
            cursor.index = anchored.unwrap_or(0);
        }
        cursor.step(0, answer.len());
        let scope = answer
            .entries
            .iter()
            .position(|line| line.scope == answer.question.scope);
        self.entry_cursor.index = scope.unwrap_or(0);
    }

    fn input_what_waited(&mut self) {
        for input in std::mem::take(&mut self.type_ahead.held) {
            self.input(input);
        }
    }

    /// After a reload: keeps the place and what is compared, and says what changed.
    fn carry_over(&mut self, earlier: &Answer) {
        let bookmark = self.viewer.bookmark();
        self.viewer.resume = bookmark.calls.is_empty().then_some(bookmark);
        let now = self.answer.overview.clone();
        if let Some([left, right]) = self.compared.take()
            && let Some(left) = same_kernel(&now.inventory, &left)
            && let Some(right) = same_kernel(&now.inventory, &right)
        {
            self.compared = Some([left, right]);
        }
        let before = earlier.overview.clone();
        let context = self.question.context.clone();
        let events = self.events.clone();
        let shown = self.selected_row().cloned();
        std::thread::spawn(move || {
            let news = reading::news(&before.inventory, &now.inventory, shown.as_ref(), &context);
            events.send(Event::Said(news)).ok();
        });
    }

    fn show_document(&mut self, document: Document, is_final: bool) {
        let view = self.answer.question.view;
        let mut place = String::new();
        if view != View::Kernels {
            place = self.cursor().index.to_string();
        }
        if document.code.is_some() {
            place += &format!(
                " {} {} {:?}",
                document.caption,
                document.len(),
                self.viewer.calls
            );
        }
        let key = self.selected().map(|line| line.key.clone());
        self.viewer
            .show(document, (view, self.tab, key, place), is_final);
        if (is_final || self.viewer.is_provisional)
            && let Some(action) = self.viewer.awaited.take()
            && matches!(self.tab, Tab::MachineCode | Tab::Source | Tab::Compare)
        {
            self.seek(action);
        }
    }
}

/// The kernel of a new reading that takes the place of `old`.
fn same_kernel(inventory: &Inventory, old: &Row) -> Option<Row> {
    let objects = inventory.objects().filter(|object| {
        object.file().label == old.object.file().label
            && object.kind == old.object.kind
            && object.target() == old.object.target()
    });
    objects
        .flat_map(Row::kernels_of)
        .find(|row| row.name() == old.name())
}
