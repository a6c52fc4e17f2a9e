//! What each action does to the state.

use std::path::Path;

use super::Event;
use super::copy::Copyable;
use super::detail::Tab;
use super::input::launch_text;
use super::keys::Action;
use super::model::sheet::Jump;
use super::model::{Key, Question, Scope, View};
use super::picker::Picker;
use super::prompt::{Prompt, Purpose};
use super::state::{App, Cursor, Effect, Overlay, Pane};
use crate::analysis::size::By;
use crate::inventory::Row;
use crate::query::field::Subject;
use crate::query::sort::Sort;
use crate::query::{self, Field};

fn cycled<T: PartialEq + Clone>(items: &[T], current: &T, by: isize) -> T {
    let index = items.iter().position(|item| item == current).unwrap_or(0) as isize;
    items[(index + by).rem_euclid(items.len() as isize) as usize].clone()
}

impl App {
    pub fn act(&mut self, action: Action) {
        match action {
            Action::PickSort
            | Action::PickColumns
            | Action::ToggleFolding
            | Action::Mark
            | Action::Compare
                if self.question.view != View::Kernels =>
            {
                self.message = Some(Err("That key is for the Kernels view".to_owned()));
            }
            Action::Move(by) => self.move_in(self.focus, by),
            Action::Page(pages) => self.move_in(
                self.focus,
                pages
                    * self
                        .areas
                        .of(self.focus)
                        .map_or(1, |area| area.height.max(2) as isize - 1),
            ),
            Action::Left => self.sideways(false),
            Action::Right => self.sideways(true),
            Action::Open if self.focus == Pane::Details && self.follow() => {}
            Action::Back if self.come_back() => {}
            Action::Open => self.open(),
            Action::Back => self.back(),
            Action::Select(pane, index) => self.click(pane, index),
            Action::Focus(pane) => self.focus = pane,
            Action::CyclePane(by) => self.focus = cycled(self.panes(), &self.focus, by),
            Action::CycleTab(by) => self.act(Action::Tab(cycled(&self.tabs(), &self.tab, by))),
            Action::Tab(tab) => {
                self.tab = tab;
                self.ask_for_document();
            }
            Action::View(view) if self.views().contains(&view) => {
                self.question.view = view;
                self.is_zoomed = false;
                self.focus = Pane::Table;
                self.first_column = 0;
                self.ask();
            }
            Action::View(_) => {
                self.message = Some(Err(
                    "To compare two builds, run gpubrowse NEW --against OLD".to_owned(),
                ))
            }
            Action::ToggleObjects => {
                let shows_objects = self.question.subject == Subject::Objects
                    && self.question.view == View::Kernels;
                self.question.subject = if shows_objects {
                    Subject::Kernels
                } else {
                    Subject::Objects
                };
                self.anchor = None;
                self.marked.clear();
                self.act(Action::View(View::Kernels));
            }
            Action::ToggleFolding => {
                self.question.is_flat ^= true;
                self.keep_anchor_in_view();
                self.ask();
            }
            Action::ToggleMask => {
                self.viewer.masks_registers ^= true;
                self.ask_for_document();
            }
            Action::Edit if self.focus == Pane::Details && self.viewer.has_code() => {
                self.viewer.begin_search();
                self.prompt(Purpose::Search, String::new());
            }
            // The space lets a new term follow at once.
            Action::Edit => self.prompt(
                Purpose::Filter,
                format!("{} ", self.question.query).trim_start().to_owned(),
            ),
            Action::EditLaunch => {
                self.prompt(Purpose::Launch, launch_text(self.question.context.launch))
            }
            Action::NextMatch(by) if self.viewer.find(by) => {}
            Action::NextMatch(_) => {
                self.message = Some(Err(
                    "No hit. To search, focus a code tab and press /".to_owned()
                ))
            }
            Action::NextSpill | Action::Peak | Action::NextLoop => self.seek(action),
            Action::ToggleEncodings => {
                self.viewer.shows_encodings ^= true;
                self.ask_for_document();
            }
            Action::NextStage => {
                self.viewer.stage += usize::from(self.tab == Tab::Source);
                self.act(Action::Tab(if self.tabs().contains(&Tab::Source) {
                    Tab::Source
                } else {
                    self.tab
                }));
            }
            Action::Compare => self.compare(),
            Action::ShowCompared(sides) => self.show_compared(sides),
            Action::PickTarget => self.pick(Picker::of_targets(&self.answer.overview)),
            Action::PickSort => self.pick(Picker::of_sorts(self.question.subject, &self.columns())),
            Action::PickColumns => {
                self.pick(Picker::of_columns(self.question.subject, &self.columns()))
            }
            Action::PickCopy => self.pick(Picker::of_copyables()),
            Action::Choose(index) => self.choose(index),
            Action::CycleTarget(by) => self.cycle_target(by),
            Action::Target(name) => self.set_target(name.as_deref()),
            Action::Sort(field) => self.sort_by(field),
            Action::ToggleColumn(field) => self.toggle_column(field),
            Action::Mark => self.mark(),
            Action::CopySelection => self.copy(self.usual_copy()),
            Action::Copy(what) => self.copy(what),
            Action::Extract => self.extract(),
            Action::Reload => self.reload(),
            Action::Help => self.overlay = Some(Overlay::Help(Cursor::default())),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Quit => self.effects.push(Effect::Quit {
                signal: None,
                unreadable: Vec::new(),
            }),
        }
    }

    fn usual_copy(&self) -> Copyable {
        match (self.answer.question.view, self.tab) {
            (View::Kernels | View::Diff, _)
                if self.focus == Pane::Details && self.viewer.has_code() =>
            {
                Copyable::Shown
            }
            (View::Kernels, Tab::Parameters) if self.focus == Pane::Details => Copyable::Parameters,
            (View::Kernels, Tab::Object) | (View::Diff, _) if self.focus == Pane::Details => {
                Copyable::Shown
            }
            (View::Kernels, _) => Copyable::Facts,
            _ => Copyable::Markdown,
        }
    }

    fn prompt(&mut self, purpose: Purpose, before: String) {
        self.overlay = Some(Overlay::Prompt(Box::new(Prompt::new(purpose, before))));
    }

    fn pick(&mut self, picker: Picker) {
        self.overlay = Some(Overlay::Picker(picker));
    }

    fn choose(&mut self, index: usize) {
        let Some(Overlay::Picker(picker)) = &mut self.overlay else {
            return;
        };
        let Some(action) = picker.shown().get(index).map(|item| item.action.clone()) else {
            return;
        };
        picker.cursor.index = index;
        if !picker.stays_open {
            self.overlay = None;
        }
        self.act(action);
    }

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
        }
    }

    /// A click selects a row, and a click on the selected row opens it.
    fn click(&mut self, pane: Pane, index: usize) {
        let current = self.index_in(pane);
        if std::mem::replace(&mut self.focus, pane) == pane && current == index {
            self.open();
        } else {
            self.move_in(pane, index as isize - current as isize);
        }
    }

    fn sideways(&mut self, right: bool) {
        let by = if right { 1 } else { -1 };
        match (self.focus, self.answer.question.view) {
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

    fn open(&mut self) {
        let index = self.index_in(self.focus);
        let is_open = self
            .node(index)
            .and_then(|(_, is_open)| is_open)
            .filter(|_| self.focus != Pane::Details);
        let jump = self
            .answer
            .sheet
            .rows
            .get(index)
            .and_then(|row| row.jump.clone());
        match (
            self.focus,
            is_open,
            self.selected().map(|line| line.key.clone()),
            jump,
        ) {
            (_, Some(is_open), ..) => self.fold(!is_open),
            (Pane::Table, _, _, Some(jump)) => self.jump(jump),
            (Pane::Table, _, Some(Key::Object(id)), _) => self.jump(Jump::Kernels {
                terms: format!("id={id}"),
            }),
            (Pane::Table, ..) if self.panes().contains(&Pane::Details) && !self.is_zoomed => {
                self.focus = Pane::Details;
                self.is_zoomed = true;
            }
            (Pane::Details, ..) if self.is_zoomed => self.back(),
            _ => self.is_zoomed ^= true,
        }
    }

    fn jump(&mut self, jump: Jump) {
        self.trail.push((
            self.question.clone(),
            self.anchor.take(),
            self.cursors.clone(),
        ));
        let terms = match jump {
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

    fn back(&mut self) {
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
            let (
                Question {
                    view,
                    subject,
                    query,
                    filter,
                    scope,
                    size_by,
                    targets,
                    ..
                },
                anchor,
                cursors,
            ) = earlier;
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
            self.anchor = anchor;
            self.cursors = cursors;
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

    fn cycle_target(&mut self, by: isize) {
        let processors = self
            .answer
            .overview
            .processors
            .iter()
            .map(|(name, _)| Some(name.clone()));
        let choices: Vec<_> = std::iter::once(None).chain(processors).collect();
        let chosen = self
            .question
            .filter
            .targets()
            .next()
            .map(|pattern| pattern.text.clone());
        // A tab that shows one copy goes on from that copy's processor.
        let lead = self
            .selected()
            .and_then(|line| self.answer.lead(line))
            .filter(|_| self.tab != Tab::Facts);
        let shown = lead
            .and_then(|lead| lead.object.processor_name())
            .map(str::to_owned);
        let choices = if chosen.is_none() && shown.is_some() {
            &choices[1..]
        } else {
            &choices[..]
        };
        self.set_target(cycled(choices, &chosen.or(shown), by).as_deref());
    }

    /// Replaces the filter's targets, and keeps its other terms.
    fn set_target(&mut self, name: Option<&str>) {
        self.anchor = self
            .anchor
            .take()
            .or_else(|| self.selected().map(|line| line.key.clone()));
        let query = &self.question.query;
        let others = query::term_spans(query)
            .into_iter()
            .filter(|(_, is_targets)| !is_targets)
            .map(|(span, _)| query[span].to_owned());
        let target = name.map(query::target_term);
        let query = target
            .into_iter()
            .chain(others)
            .collect::<Vec<_>>()
            .join(" ");
        self.message = self.set_query(&query).err().map(|error| Err(error.message));
    }

    fn sort_by(&mut self, field: Field) {
        let sort = &mut self.question.sorts[self.question.subject as usize];
        *sort = Some(sort.filter(|sort| sort.field == field).map_or(
            Sort::worst_first(field),
            |sort| Sort {
                reversed: !sort.reversed,
                ..sort
            },
        ));
        self.question.pinned = None;
        // Whoever sorts wants to see the top.
        self.anchor = None;
        self.ask();
    }

    fn toggle_column(&mut self, field: Field) {
        let mut columns = self.columns();
        if columns.extract_if(.., |shown| *shown == field).count() == 0 {
            // In front, where a narrow pane cannot drop it.
            columns.insert(0, field);
        }
        self.question.columns[self.question.subject as usize] = Some(columns);
        self.ask();
    }

    fn mark(&mut self) {
        let Some(line) = self.selected() else { return };
        let key = line.key.clone();
        let mut rows = self.answer.table.rows_of(line).to_vec();
        let lead = self.answer.lead(line);
        rows.sort_by_key(|row| Some(row) != lead);
        if self
            .marked
            .extract_if(.., |(marked, _)| *marked == key)
            .count()
            == 0
        {
            self.marked.push((key, rows));
        }
        self.move_in(Pane::Table, 1);
    }

    fn extract(&mut self) {
        let Some(Row { object, .. }) = self
            .selected()
            .and_then(|line| self.answer.lead(line))
            .cloned()
        else {
            return self.message =
                Some(Err("Select a kernel or a code object to extract".to_owned()));
        };
        let events = self.events.clone();
        std::thread::spawn(move || {
            let outcome =
                crate::inventory::Extractor::new(Path::new("."), false, &[]).write(&object);
            events
                .send(Event::Said(
                    outcome
                        .map(|path| format!("Wrote {}", path.display()))
                        .map_err(|error| format!("Not extracted: {error}")),
                ))
                .ok();
        });
    }
}
