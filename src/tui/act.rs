//! What each action does to the state.

use std::path::Path;

use super::Event;
use super::copy::Copyable;
use super::cursor::Cursor;
use super::detail::Tab;
use super::input::launch_text;
use super::keys::Action;
use super::model::View;
use super::picker::Picker;
use super::prompt::{Prompt, Purpose};
use super::state::{App, Effect, Overlay, Pane};
use crate::inventory::Row;
use crate::query::field::Subject;
use crate::query::sort::Sort;
use crate::query::{self, Field};

pub(super) fn cycled<T: PartialEq + Clone>(items: &[T], current: &T, by: isize) -> T {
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
            Action::Move(by) if self.focus == Pane::Details && self.viewer.source.is_some() => {
                self.move_in_source(by)
            }
            Action::Page(pages) if self.focus == Pane::Details && self.viewer.source.is_some() => {
                self.move_in_source(
                    pages
                        * self
                            .areas
                            .of(Pane::Source)
                            .map_or(1, |area| area.height.max(2) as isize - 1),
                );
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
            Action::CyclePane(_)
                if self.is_zoomed
                    && self.focus == Pane::Details
                    && self
                        .viewer
                        .machine()
                        .is_some_and(|machine| machine.has_source()) =>
            {
                self.act(Action::ToggleSource);
            }
            Action::CyclePane(by) => self.focus = cycled(self.panes(), &self.focus, by),
            Action::CycleTab(by) => self.act(Action::Tab(cycled(&self.tabs(), &self.tab, by))),
            Action::Tab(tab) => {
                // Calls are numbered otherwise in PTX and in machine code.
                if std::mem::replace(&mut self.tab, tab) != tab {
                    self.viewer.calls.clear();
                    self.viewer.trail.clear();
                    self.viewer.is_provisional = false;
                }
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
                self.viewer.source = None;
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
            Action::NextAdvice if self.question.view == View::Findings => {
                self.question.with_advice ^= true;
                self.ask();
            }
            Action::NextSpill
            | Action::NextAdvice
            | Action::Peak
            | Action::NextLoop
            | Action::PickLoop
            | Action::GoTo(_)
            | Action::Trace
            | Action::FollowWait
            | Action::ToggleSource
            | Action::TogglePtx
            | Action::OpenEditor => self.seek(action),
            Action::SourceLine(position) if self.viewer.source.as_ref() == Some(&position) => {
                self.act(Action::Open)
            }
            Action::SourceLine(position) => self.select_source_line(position),
            Action::CodeLine(line) => {
                self.focus = Pane::Details;
                self.viewer.source = None;
                self.viewer.current = Some(line);
            }
            Action::ToggleEncodings => {
                self.viewer.shows_encodings ^= true;
                self.ask_for_document();
            }
            Action::NextStage => {
                self.viewer.stage += usize::from(self.tab == Tab::Source);
                self.viewer.calls.clear();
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

    fn cycle_target(&mut self, by: isize) {
        let mut choices = Vec::new();
        let mut current = self
            .question
            .filter
            .targets()
            .next()
            .map(|pattern| pattern.text.clone());
        let shown = self
            .selected_row()
            .and_then(|lead| lead.object.processor_name());
        if current.is_none()
            && self.tab != Tab::Facts
            && let Some(shown) = shown
        {
            // A tab that shows one copy goes on from that copy's processor.
            current = Some(shown.to_owned());
        } else {
            choices.push(None);
        }
        for (name, _) in &self.answer.overview.processors {
            choices.push(Some(name.clone()));
        }
        self.set_target(cycled(&choices, &current, by).as_deref());
    }

    /// Replaces the filter's targets, and keeps its other terms.
    pub(super) fn set_target(&mut self, name: Option<&str>) {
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
        let Some(Row { object, .. }) = self.selected_row().cloned() else {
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
