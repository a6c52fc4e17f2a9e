//! The browser's state, and what it asks of the workers.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use ratatui::Frame;
use strum::EnumCount;

use super::cursor::Cursor;
use super::detail::{self, Tab};
use super::draw::{self, Areas};
use super::intake::Intake;
use super::keys::{Action, Keymap};
use super::model::{self, Answer, Key, Question, View};
use super::picker::Picker;
use super::prompt::Prompt;
use super::reading::{Loading, WATCH_EVERY};
use super::theme::Theme;
use super::type_ahead::TypeAhead;
use super::viewer::Viewer;
use super::worker::Worker;
use super::{Event, Message, Setup};
use crate::format::model::Kind;
use crate::inventory::{Row, Unreadable};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pane {
    Table,
    Details,
    Entries,
    /// Within the details. It is only ever under the mouse: the viewer knows whether it has their focus.
    Source,
}

pub(super) enum Overlay {
    Prompt(Box<Prompt>),
    Picker(Picker),
    Help(Cursor),
}

/// What only the event loop can do.
pub(super) enum Effect {
    Copy {
        text: String,
        what: String,
    },
    Suspend,
    Edit {
        path: std::path::PathBuf,
        line: u32,
    },
    Quit {
        signal: Option<i32>,
        unreadable: Vec<Unreadable>,
    },
}

/// A place that the user has jumped away from.
pub(super) struct Visit {
    pub question: Question,
    pub anchor: Option<Key>,
    pub cursors: [Cursor; View::COUNT],
}

pub(super) struct App {
    pub setup: Setup,
    pub title: String,
    pub theme: Theme,
    pub keymap: Keymap,
    pub events: Sender<Event>,
    pub effects: Vec<Effect>,
    pub needs_drawing: bool,
    pub areas: Areas,

    pub intake: Intake,
    /// How far a slow answer is.
    pub working: Option<String>,

    /// What is wanted. The screen shows `answer`, which may still be to an earlier question.
    pub question: Question,
    pub answer: Arc<Answer>,
    pub modeller: Worker<(Question, Loading)>,
    pub writer: Worker<detail::Request>,

    pub focus: Pane,
    pub is_zoomed: bool,
    pub tab: Tab,
    pub overlay: Option<Overlay>,
    pub message: Option<Message>,
    pub viewer: Viewer,
    /// One for each view.
    pub cursors: [Cursor; View::COUNT],
    pub entry_cursor: Cursor,
    pub first_column: usize,
    /// The row that the user chose, which the cursor follows. Until there is one, it stays on the first.
    pub anchor: Option<Key>,
    pub marked: Vec<(Key, Vec<Row>)>,
    pub compared: Option<[Row; 2]>,
    /// Where Esc leads back to.
    pub trail: Vec<Visit>,
    pub history: Vec<String>,
    pub type_ahead: TypeAhead,

    /// What a jump is to do once it has arrived.
    pub after_answer: Option<Action>,
}

impl App {
    pub fn new(setup: Setup, events: Sender<Event>) -> Self {
        let theme = Theme::new(&setup.config.theme, setup.colour);
        let question = Question::first(&setup);
        let labels = setup
            .profile
            .iter()
            .map(|(path, _)| path.clone())
            .chain(setup.inputs.iter().map(|input| input.label()));
        let names: Vec<_> = labels
            .map(|label| text::base_name(&label).to_owned())
            .collect();
        let mut app = Self {
            title: text::printable(&text::some_of(&names, 2)).into_owned(),
            keymap: Keymap::new(&setup.config.keys),
            effects: Vec::new(),
            needs_drawing: true,
            areas: Areas::default(),
            intake: Intake::start(&setup, &events),
            working: None,
            compared: None,

            answer: Arc::new(Answer {
                question: question.clone(),
                ..Answer::default()
            }),
            question,
            modeller: model::spawn(
                setup.profile.clone().map(|(_, profile)| profile),
                events.clone(),
            ),
            writer: detail::spawn(theme, &setup, events.clone()),
            focus: Pane::Table,
            is_zoomed: false,
            tab: Tab::Facts,
            overlay: None,
            message: None,
            viewer: Viewer::default(),
            cursors: Default::default(),
            entry_cursor: Cursor::default(),
            first_column: 0,
            anchor: None,
            marked: Vec::new(),
            trail: Vec::new(),
            history: Vec::new(),
            type_ahead: TypeAhead::default(),

            after_answer: None,
            theme,
            setup,
            events,
        };
        app.refresh();
        app
    }

    pub fn render(&mut self, frame: &mut Frame) {
        let before = (self.areas.document_width, self.viewer.size.height);
        self.areas = draw::draw(frame, self);
        if let Some(area) = self.areas.of(Pane::Details).or(self.areas.of(Pane::Source)) {
            self.viewer.size = area.as_size();
        }
        if self.areas.document_width != before.0 {
            self.ask_for_document();
        }
        // The cursor stays in view when the pane shrinks.
        if self.viewer.size.height != before.1
            && self.viewer.machine().is_some()
            && self.viewer.current.is_some()
        {
            self.viewer.scroll(0);
            self.needs_drawing = true;
        }
    }

    /// Refreshes are frequent at first, so that something shows early, and rarer as they get dearer.
    fn refresh_interval(&self) -> Duration {
        Duration::from_millis((15 + self.answer.table.rows.len() as u64 / 100).min(1000))
    }

    pub fn next_tick(&self) -> Duration {
        if self.needs_drawing {
            Duration::ZERO
        } else if self.intake.is_done() {
            WATCH_EVERY
        } else {
            self.refresh_interval().min(Duration::from_millis(100))
        }
    }

    pub fn tick(&mut self) {
        if self.modeller.is_busy() {
            return;
        }
        if self.intake.has_news(self.refresh_interval()) {
            self.refresh();
        } else if self.intake.is_done() && self.answer.overview.is_complete {
            self.watch_inputs();
        }
    }

    fn watch_inputs(&mut self) {
        // Without `--against`, the older inventory is the reading before a reload, whose files
        // are known to be gone.
        let count = if self.setup.against.is_some() { 2 } else { 1 };
        let watched: Vec<_> = self.answer.inventories().take(count).collect();
        let sources = watched.iter().flat_map(|inventory| &inventory.sources);
        if !self.intake.watch.poll(sources) {
            return;
        }
        self.needs_drawing = true;
        self.message = None;
        for inventory in watched {
            if let Some(file) = inventory.files.first() {
                file.cache.release_mappings();
            }
        }
    }

    pub fn refresh(&mut self) {
        self.intake.note_question();
        if self.intake.can_be_shown() {
            self.modeller
                .ask((self.question.clone(), self.intake.loading.clone()));
        }
        self.needs_drawing = true;
    }

    /// Call after changing the question.
    pub fn ask(&mut self) {
        self.type_ahead.begin();
        self.refresh();
    }

    pub fn reload(&mut self) {
        self.modeller.cancel();
        let overview = &self.answer.overview;
        let before = overview.is_complete.then(|| overview.inventory.clone());
        self.intake.restart(&self.setup, before, &self.events);
        let key = self.selected().map(|line| line.key.clone());
        let copy = self.selected_row().map(model::copy_label);
        self.question.pinned = key.clone().zip(copy);
        self.marked.clear();
        self.anchor = self.anchor.take().or(key);
    }

    pub fn ask_for_document(&mut self) {
        let Some(width) = self.areas.document_width else {
            return self.writer.cancel();
        };
        let lead = self.selected_row().cloned();
        let is_same_kernel = self.viewer.is_about(lead.as_ref());
        self.viewer.turn_to(lead.as_ref());
        // Keys wait for the new document, unless that is only the same function in another width.
        self.viewer.is_provisional &= is_same_kernel && self.tab == Tab::MachineCode;
        self.writer.ask(detail::Request {
            answer: self.answer.clone(),
            line: self.cursor().index,
            tab: self.tab,
            width: width.into(),
            shows_encodings: self.viewer.shows_encodings,
            calls: self.viewer.calls.clone(),
            stage: self.viewer.stage,
            compared: self.compared.clone(),
            reading: self.intake.shown(),
            is_zoomed: self.is_zoomed,
            masks_registers: self.viewer.masks_registers,
        });
    }

    /// Gives a running disassembler the moment that it takes to be killed.
    pub fn stop_programs(&mut self) {
        self.intake.loading.cancel();
        if self.writer.is_busy() && matches!(self.tab, Tab::MachineCode | Tab::Compare) {
            self.writer.cancel();
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[cfg(test)]
    pub fn is_settled(&self) -> bool {
        self.intake.is_done() && !self.modeller.is_busy() && !self.writer.is_busy()
    }

    pub fn is_writing(&self) -> bool {
        self.writer.is_busy()
    }

    pub fn progress(&self) -> Option<String> {
        self.working
            .clone()
            .or_else(|| self.intake.progress_in_words())
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursors[self.answer.question.view as usize]
    }

    /// The line of the main table that the cursor is on.
    pub fn selected(&self) -> Option<&model::Line> {
        self.answer.table.lines.get(self.cursor().index)
    }

    /// The copy of the selected kernel that the tabs show, or the selected object.
    pub fn selected_row(&self) -> Option<&Row> {
        self.answer.lead(self.selected()?)
    }

    /// A profile's samples of the function in the viewer, by offset.
    pub fn samples(&self) -> Option<&std::collections::BTreeMap<u32, u64>> {
        let samples = &self
            .answer
            .question
            .context
            .timing(self.selected_row()?)?
            .samples;
        (!samples.is_empty() && self.tab == Tab::MachineCode && self.viewer.calls.is_empty())
            .then_some(samples)
    }

    pub fn views(&self) -> Vec<View> {
        let mut views = vec![View::Kernels, View::Targets, View::Size, View::Findings];
        if self.setup.against.is_some() || self.answer.older.get().is_some() {
            views.push(View::Diff);
        }
        views
    }

    /// In the order that Tab visits them.
    pub fn panes(&self) -> &'static [Pane] {
        match self.answer.question.view {
            View::Kernels => &[Pane::Table, Pane::Details, Pane::Entries],
            View::Diff => &[Pane::Table, Pane::Details],
            _ => &[Pane::Table],
        }
    }

    /// The tabs that can have something to show for these inputs.
    pub fn tabs(&self) -> Vec<Tab> {
        let kinds = &self.answer.overview.kinds;
        let is_diff = self.answer.question.view == View::Diff;
        let tabs = [
            (Tab::Facts, true),
            (Tab::Parameters, !is_diff),
            (Tab::Object, !is_diff),
            (Tab::Descriptor, !is_diff && kinds.contains(&Kind::Amdgpu)),
            (
                Tab::Source,
                kinds
                    .iter()
                    .any(|kind| kind.is_text() || *kind == Kind::Cubin)
                    || self.answer.overview.has_stages,
            ),
            (
                Tab::MachineCode,
                kinds
                    .iter()
                    .any(|kind| kind.is_machine_code() || kind.viewer().is_some()),
            ),
            (Tab::Compare, !is_diff && self.compared.is_some()),
        ];
        tabs.into_iter()
            .filter(|&(_, applies)| applies)
            .map(|(tab, _)| tab)
            .collect()
    }

    /// What to say in place of an empty table.
    pub fn emptiness(&self) -> String {
        let reason = &self.answer.emptiness;
        let question = &self.answer.question;
        match self.answer.overview.is_complete {
            false => "Nothing yet; still reading…".to_owned(),
            true if question.scope != Default::default() => {
                format!(
                    "Nothing matches in this entry. {} goes back to all.",
                    self.keymap.first_key(&Action::Back)
                )
            }
            true if !question.filter.is_empty() => {
                let stop = if reason.ends_with('?') { "" } else { "." };
                format!(
                    "{reason}{stop} {} clears the filter.",
                    self.keymap.first_key(&Action::Back)
                )
            }
            true if !self.answer.overview.inventory.has_objects() => format!("{reason}."),
            true => format!(
                "{reason}. {} lists the code objects.",
                self.keymap.first_key(&Action::ToggleObjects)
            ),
        }
    }

    /// Whether a picker's item describes things as they are.
    pub fn is_in_effect(&self, action: &Action) -> bool {
        let question = &self.question;
        match action {
            Action::Target(None) => question.filter.targets().next().is_none(),
            Action::Target(Some(name)) => question
                .filter
                .targets()
                .any(|pattern| pattern.matches(&crate::arch::Target::plain(name))),
            Action::Sort(field) => question.sort().is_some_and(|sort| sort.field == *field),
            Action::ToggleColumn(field) => self.columns().contains(field),
            _ => false,
        }
    }

    pub fn columns(&self) -> Vec<crate::query::Field> {
        self.question.columns().map_or_else(
            || self.answer.overview.columns(self.question.subject),
            <[_]>::to_vec,
        )
    }
}
