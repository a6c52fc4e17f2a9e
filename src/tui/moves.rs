//! Moving through the panes: the cursor, folds, jumps to another view, and the way back.

use super::act::cycled;
use super::detail::Tab;
use super::keys::Action;
use super::model::sheet::Jump;
use super::model::{Key, Question, Scope, View};
use super::state::Visit;
use super::state::{App, Pane};
use crate::analysis::size::By;
use crate::query::Subject;

impl App {
    pub fn move_in(&mut self, pane: Pane, by: isize) {
        match pane {
            Pane::Table => {
                self.cursors[self.answer.question.view as usize].step(by, self.answer.len());
                self.anchor = self
                    .selected()
                    .map(|line| line.key.clone())
                    .or(self.anchor.take());
                self.ask_for_document();
            }
            Pane::Entries => {
                self.entry_cursor.step(by, self.answer.entries.len());
                self.question.scope = self
                    .answer
                    .entries
                    .get(self.entry_cursor.index)
                    .map(|line| line.scope.clone())
                    .unwrap_or_default();
                self.ask();
            }
            Pane::Details => self.viewer.scroll(by),
            Pane::Source => self.move_in_source(by),
        }
    }

    /// A click selects a row, and a click on the selected row opens it.
    pub(super) fn click(&mut self, pane: Pane, index: usize) {
        let current = self.index_in(pane);
        if std::mem::replace(&mut self.focus, pane) == pane && current == index {
            self.open();
        } else {
            self.move_in(pane, index as isize - current as isize);
        }
    }

    pub(super) fn sideways(&mut self, right: bool) {
        let by = if right { 1 } else { -1 };
        match (self.focus, self.answer.question.view) {
            (Pane::Details, _) if self.viewer.comparison().is_some() => {
                self.viewer.side = usize::from(right);
                self.viewer.unmark();
            }
            (Pane::Details, _) if self.viewer.has_code() => self.viewer.scroll_sideways(by),
            (Pane::Details, _) => self.act(Action::CycleTab(by)),
            (Pane::Entries, _) | (_, View::Kernels) => self.fold(right),
            (_, View::Size) => {
                self.question.size_by = cycled(&By::ALL, &self.question.size_by, by);
                self.cursors[View::Size as usize].index = 0;
                self.ask();
            }
            _ => {
                let sheet = &self.answer.sheet;
                let scrolling = if sheet.frozen > 0 {
                    sheet.columns.len().saturating_sub(sheet.frozen + 1)
                } else {
                    0
                };
                self.first_column = self.first_column.saturating_add_signed(by).min(scrolling);
            }
        }
    }

    /// A line of the focused tree: its depth, and whether it is open.
    fn node(&self, index: usize) -> Option<(usize, Option<bool>)> {
        match self.focus {
            Pane::Entries => self
                .answer
                .entries
                .get(index)
                .map(|line| (line.depth, line.is_open)),
            _ => self
                .answer
                .table
                .lines
                .get(index)
                .map(|line| (line.depth.into(), line.is_open)),
        }
    }

    fn index_in(&self, pane: Pane) -> usize {
        if pane == Pane::Entries {
            self.entry_cursor.index
        } else {
            self.cursor().index
        }
    }

    /// Opens or closes the line. If it is so already, goes to its first child or its parent.
    fn fold(&mut self, open: bool) {
        let index = self.index_in(self.focus);
        let Some((depth, is_open)) = self.node(index) else {
            return;
        };
        let parent = (0..index)
            .rev()
            .find(|&above| self.node(above).is_some_and(|(above, _)| above < depth));
        if is_open != Some(!open) {
            let to = if open {
                is_open.map(|_| index + 1)
            } else {
                parent
            };
            if let Some(to) = to {
                self.move_in(self.focus, to as isize - index as isize);
            }
            return;
        }
        if self.focus == Pane::Entries {
            self.question
                .opened_entries
                .insert(self.answer.entries[index].scope.clone(), open);
        } else {
            let key = self.answer.table.lines[index].key.clone();
            self.anchor = Some(key.clone());
            self.question.opened.insert(key, open);
        }
        self.ask();
    }

    pub(super) fn open(&mut self) {
        if self.focus == Pane::Details {
            if self.is_zoomed {
                self.back();
            } else {
                self.is_zoomed = true;
            }
            return;
        }
        let index = self.index_in(self.focus);
        if let Some((_, Some(is_open))) = self.node(index) {
            return self.fold(!is_open);
        }
        if self.focus == Pane::Table {
            if let Some(jump) = self.jump_from(index) {
                return self.jump(jump);
            }
            if self.panes().contains(&Pane::Details) && !self.is_zoomed {
                self.focus = Pane::Details;
                let has_code = self.selected_row().is_some_and(|row| {
                    row.object.kind.is_machine_code() && !row.object.file().is_nvidias_own()
                });
                if self.setup.profile.is_some() && self.tab == super::detail::Tab::Facts && has_code
                {
                    self.act(super::keys::Action::Tab(super::detail::Tab::MachineCode));
                }
            }
        }
        self.is_zoomed = !self.is_zoomed;
    }

    /// Where the line of the table leads.
    fn jump_from(&self, index: usize) -> Option<Jump> {
        if let Some(row) = self.answer.sheet.rows.get(index) {
            return row.jump.clone();
        }
        match &self.selected()?.key {
            Key::Object(id) => Some(Jump::Kernels {
                terms: format!("id={id}"),
            }),
            _ => None,
        }
    }

    fn jump(&mut self, jump: Jump) {
        self.trail.push(Visit {
            question: self.question.clone(),
            anchor: self.anchor.take(),
            cursors: self.cursors.clone(),
        });
        let terms = match jump {
            Jump::Instruction(row, offset) => {
                self.trail.pop();
                self.jump(Jump::Row(row));
                self.after_answer = Some(Action::GoTo(offset));
                return;
            }
            Jump::Kernels { terms } => {
                self.question.view = View::Kernels;
                self.question.subject = Subject::Kernels;
                self.question.scope = Scope::default();
                terms
            }
            Jump::Size { terms, by } => {
                self.question.size_by = by;
                self.cursors[View::Size as usize].index = 0;
                terms
            }
            Jump::Targets(level) => {
                self.question.targets = level;
                self.cursors[View::Targets as usize].index = 0;
                self.first_column = 0;
                String::new()
            }
            Jump::Row(row) => {
                let subject = if row.kernel().is_some() {
                    Subject::Kernels
                } else {
                    Subject::Objects
                };
                self.question.view = View::Kernels;
                self.question.subject = subject;
                self.question.scope = Scope::default();
                self.anchor = Some(row.name().map_or_else(
                    || Key::Object(row.object.label.as_str().into()),
                    |name| Key::Kernel(name.clone()),
                ));
                self.keep_anchor_in_view();
                if let Some(processor) = row.kernel().and(row.object.processor_name()) {
                    self.set_target(Some(processor));
                }
                String::new()
            }
        };
        self.set_query(&format!("{} {terms}", self.question.query))
            .ok();
        self.ask();
    }

    pub(super) fn back(&mut self) {
        if self.tab == Tab::Compare {
            self.compared = None;
            self.focus = Pane::Table;
            self.is_zoomed = false;
            self.act(Action::Tab(Tab::Facts));
        } else if self.is_zoomed {
            self.is_zoomed = false;
            self.focus = if self.focus == Pane::Details {
                Pane::Table
            } else {
                self.focus
            };
        } else if !self.marked.is_empty() {
            self.marked.clear();
        } else if let Some(earlier) = self.trail.pop() {
            // Only the place goes back. The sort, the columns and the launch stay as the user has set them since.
            let Question {
                view,
                subject,
                query,
                filter,
                scope,
                size_by,
                targets,
                ..
            } = earlier.question;
            self.question = Question {
                view,
                subject,
                query,
                filter,
                scope,
                size_by,
                targets,
                ..std::mem::take(&mut self.question)
            };
            self.anchor = earlier.anchor;
            self.cursors = earlier.cursors;
            self.ask();
        } else if self.question.scope != Scope::default() {
            self.question.scope = Scope::default();
            self.ask();
        } else if self.focus != Pane::Table {
            self.focus = Pane::Table;
        } else {
            self.set_query("").ok();
        }
    }

    /// Opens the fold of the kernel that the cursor follows, which the next answer might have closed.
    pub fn keep_anchor_in_view(&mut self) {
        self.question.opened.extend(
            self.anchor
                .iter()
                .filter_map(Key::parent)
                .map(|fold| (fold, true)),
        );
    }
}
