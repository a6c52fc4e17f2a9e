//! The browser's state, and how news from the workers changes it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use ratatui::Frame;
use strum::EnumCount;

use super::detail::{self, Document, Tab};
use super::draw::{self, Areas};
use super::keys::{Action, Keymap};
use super::model::{self, Answer, Key, Question, View};
use super::picker::Picker;
use super::prompt::Prompt;
use super::reading::{self, Loading, WATCH_EVERY, Watch};
use super::theme::Theme;
use super::viewer::Viewer;
use super::worker::Worker;
use super::{Event, Message, Setup};
use crate::format::model::Kind;
use crate::inventory::{Row, Unreadable};
use crate::load::Progress;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pane {
    Table,
    Details,
    Entries,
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
    Quit {
        signal: Option<i32>,
        unreadable: Vec<Unreadable>,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cursor {
    pub index: usize,
    /// Only drawing knows the height, so drawing scrolls.
    top: Cell<usize>,
}

impl Cursor {
    pub fn step(&mut self, by: isize, len: usize) {
        self.index = self
            .index
            .saturating_add_signed(by)
            .min(len.saturating_sub(1));
    }

    pub fn visible(&self, len: usize, height: u16) -> Range<usize> {
        let height = usize::from(height);
        let top = self
            .top
            .get()
            .max((self.index + 1).saturating_sub(height))
            .min(self.index)
            .min(len.saturating_sub(height));
        self.top.set(top);
        top..len.min(top + height)
    }

    /// "12 of 1,170", when not all fit.
    pub fn position(&self, len: usize, height: u16) -> String {
        if len > height.into() {
            format!(
                "{} of {}",
                text::grouped(self.index as u64 + 1),
                text::grouped(len as u64)
            )
        } else {
            String::new()
        }
    }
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

    loading: Loading,
    /// The progress when the last question was asked.
    asked_at: (Progress, Instant),
    pub watch: Watch,
    /// From a reload until its first answer, the screen keeps what was read before.
    is_reloading: bool,
    /// How far a slow answer is.
    working: Option<String>,

    /// What is wanted. The screen shows `answer`, which may still be to an earlier question.
    pub question: Question,
    pub answer: Arc<Answer>,
    modeller: Worker<(Question, Loading)>,
    writer: Worker<detail::Request>,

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
    pub trail: Vec<(Question, Option<Key>, [Cursor; View::COUNT])>,
    pub history: Vec<String>,
    /// Keys that came while the answer was out of date. They act on the new one, as if it had been instant.
    pub waiting: Vec<crossterm::event::Event>,
    pub is_asking: bool,
    pub is_untouched: bool,
}

impl App {
    pub fn new(setup: Setup, events: Sender<Event>) -> Self {
        let theme = Theme::new(&setup.config.theme, setup.colour);
        let question = Question::first(&setup);
        let names: Vec<_> = setup
            .inputs
            .iter()
            .map(|input| text::base_name(&input.label()).to_owned())
            .collect();
        let mut app = Self {
            title: text::printable(&text::some_of(&names, 2)).into_owned(),
            keymap: Keymap::new(&setup.config.keys),
            effects: Vec::new(),
            needs_drawing: true,
            areas: Areas::default(),
            loading: Loading::start(0, &setup, None, &events),
            is_reloading: false,
            working: None,
            compared: None,
            asked_at: (Progress::default(), Instant::now()),
            watch: Watch::new(),
            answer: Arc::new(Answer {
                question: question.clone(),
                ..Answer::default()
            }),
            question,
            modeller: model::spawn(events.clone()),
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
            waiting: Vec::new(),
            is_asking: false,
            is_untouched: true,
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
        self.viewer.size = self.areas.of(Pane::Details).unwrap_or_default().as_size();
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

    pub fn handle(&mut self, event: Event) {
        self.needs_drawing = true;
        match event {
            Event::Input(input) => self.input(input),
            Event::Loaded(number) if number == self.loading.number => {
                self.loading.is_done = true;
                self.refresh();
            }
            Event::Working(number, progress)
                if self.modeller.is_newest(number) && self.modeller.is_busy() =>
            {
                self.working = Some(progress);
                // This will take a while, so keys act on what the screen has.
                self.stop_waiting();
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
                if let Some(action) = self
                    .viewer
                    .awaited
                    .take_if(|_| is_final)
                    .filter(|_| self.tab == Tab::MachineCode)
                {
                    self.seek(action);
                }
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
            Event::Loaded(_)
            | Event::Working(..)
            | Event::Answered(..)
            | Event::Documented { .. } => {}
        }
    }

    /// Refreshes are frequent at first, so that something shows early, and rarer as they get dearer.
    fn refresh_interval(&self) -> Duration {
        Duration::from_millis((15 + self.answer.table.rows.len() as u64 / 100).min(1000))
    }

    pub fn next_tick(&self) -> Duration {
        match self.loading.is_done {
            _ if self.needs_drawing => Duration::ZERO,
            true => WATCH_EVERY,
            false => self.refresh_interval().min(Duration::from_millis(100)),
        }
    }

    pub fn tick(&mut self) {
        if !self.loading.is_done
            && !self.modeller.is_busy()
            && self.asked_at.1.elapsed() >= self.refresh_interval()
            && self.loading.progress() != self.asked_at.0
        {
            self.refresh();
        }
        let is_current =
            self.answer.overview.is_complete && self.loading.is_done && !self.modeller.is_busy();
        // Without `--against`, the older inventory is the reading before a reload, whose files are known to be gone.
        let watched = || {
            self.answer
                .inventories()
                .take(1 + usize::from(self.setup.against.is_some()))
        };
        if is_current
            && self
                .watch
                .poll(watched().flat_map(|inventory| &inventory.sources))
        {
            self.needs_drawing = true;
            self.message = None;
            for object in watched().filter_map(|inventory| inventory.objects().next()) {
                object.file().cache.release_mappings();
            }
        }
    }

    fn refresh(&mut self) {
        self.asked_at = (self.loading.progress(), Instant::now());
        if self.loading.is_done || !self.is_reloading {
            self.modeller
                .ask((self.question.clone(), self.loading.clone()));
        }
        self.needs_drawing = true;
    }

    /// Call after changing the question.
    pub fn ask(&mut self) {
        self.is_asking = true;
        self.refresh();
    }

    pub fn reload(&mut self) {
        self.loading.cancel();
        self.modeller.cancel();
        self.is_reloading = self.answer.overview.is_complete;
        let before = self
            .is_reloading
            .then(|| self.answer.overview.inventory.clone());
        self.loading = Loading::start(self.loading.number + 1, &self.setup, before, &self.events);
        let shown = self
            .selected()
            .and_then(|line| Some((line.key.clone(), model::copy_label(self.answer.lead(line)?))));
        self.question.pinned = shown;
        self.watch = Watch::new();
        self.marked.clear();
        self.anchor = self
            .anchor
            .take()
            .or_else(|| self.selected().map(|line| line.key.clone()));
    }

    fn show(&mut self, answer: Arc<Answer>) {
        let inventory = &answer.overview.inventory;
        if answer.overview.is_complete
            && !inventory.has_objects()
            && self.loading.number == 0
            && inventory.unreadable.len() >= self.setup.inputs.len()
        {
            self.effects.push(Effect::Quit {
                signal: None,
                unreadable: inventory.unreadable.clone(),
            });
        }
        let view = answer.question.view;
        let cursor = &mut self.cursors[view as usize];
        if view == View::Kernels {
            cursor.index = self
                .anchor
                .as_ref()
                .and_then(|key| answer.table.find(key))
                .unwrap_or(0);
        }
        cursor.step(0, answer.len());
        self.entry_cursor.index = answer
            .entries
            .iter()
            .position(|line| line.scope == answer.question.scope)
            .unwrap_or(0);
        let earlier = std::mem::replace(&mut self.answer, answer);
        if std::mem::take(&mut self.is_reloading) {
            self.carry_over(&earlier);
        }
        if self.answer.doubts != earlier.doubts {
            self.message = self.answer.doubts.clone().map(Err);
        }
        if earlier.table.rows.len() > 10_000 {
            std::thread::spawn(move || drop(earlier));
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Table;
        }
        if !self.tabs().contains(&self.tab) {
            self.tab = Tab::Facts;
        }
        self.is_asking = false;
        let has_many_files =
            self.answer.overview.inventory.has_several_files() && !self.setup.is_demo;
        if self.is_untouched
            && has_many_files
            && view == View::Kernels
            && self.question.filter.is_empty()
        {
            self.act(Action::View(View::Targets));
        }
        self.ask_for_document();
        self.input_what_waited();
    }

    fn stop_waiting(&mut self) {
        self.is_asking = false;
        self.input_what_waited();
    }

    fn input_what_waited(&mut self) {
        for input in std::mem::take(&mut self.waiting) {
            self.input(input);
        }
    }

    /// After a reload: keeps the place and what is compared, and says what changed.
    fn carry_over(&mut self, earlier: &Answer) {
        self.viewer.resume =
            Some(self.viewer.bookmark()).filter(|bookmark| bookmark.calls.is_empty());
        let now = self.answer.overview.clone();
        let again = |old: Row| {
            let objects = now
                .inventory
                .objects()
                .filter(|object| object.file().label == old.object.file().label);
            let objects = objects.filter(|object| {
                (object.kind, object.target()) == (old.object.kind, old.object.target())
            });
            objects
                .flat_map(Row::kernels_of)
                .find(|row| row.name() == old.name())
        };
        self.compared = self
            .compared
            .take()
            .and_then(|[left, right]| Some([again(left)?, again(right)?]));
        let before = earlier.overview.clone();
        let context = self.question.context.clone();
        let events = self.events.clone();
        let shown = self
            .selected()
            .and_then(|line| self.answer.lead(line))
            .cloned();
        std::thread::spawn(move || {
            events
                .send(Event::Said(reading::news(
                    &before.inventory,
                    &now.inventory,
                    shown.as_ref(),
                    &context,
                )))
                .ok();
        });
    }

    pub fn ask_for_document(&mut self) {
        let Some(width) = self.areas.document_width else {
            return self.writer.cancel();
        };
        let lead = self
            .selected()
            .and_then(|line| self.answer.lead(line))
            .cloned();
        self.viewer.turn_to(lead.as_ref());
        self.writer.ask(detail::Request {
            answer: self.answer.clone(),
            line: self.cursor().index,
            tab: self.tab,
            width: width.into(),
            shows_encodings: self.viewer.shows_encodings,
            calls: self.viewer.calls.clone(),
            stage: self.viewer.stage,
            compared: self.compared.clone(),
            reading: self.loading.number - u64::from(self.is_reloading),
            is_zoomed: self.is_zoomed,
            masks_registers: self.viewer.masks_registers,
        });
    }

    fn show_document(&mut self, document: Document, is_final: bool) {
        let line = if self.answer.question.view == View::Kernels {
            String::new()
        } else {
            self.cursor().index.to_string()
        };
        let place = if document.code.is_some() {
            format!(
                "{line} {} {} {:?}",
                document.caption,
                document.len(),
                self.viewer.calls
            )
        } else {
            line
        };
        let topic = (
            self.answer.question.view,
            self.tab,
            self.selected().map(|line| line.key.clone()),
            place,
        );
        self.viewer.show(document, topic, is_final);
    }

    /// Gives a running disassembler the moment that it takes to be killed.
    pub fn stop_programs(&mut self) {
        self.loading.cancel();
        if self.writer.is_busy() && matches!(self.tab, Tab::MachineCode | Tab::Compare) {
            self.writer.cancel();
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[cfg(test)]
    pub fn is_settled(&self) -> bool {
        self.loading.is_done && !self.modeller.is_busy() && !self.writer.is_busy()
    }

    pub fn is_writing(&self) -> bool {
        self.writer.is_busy()
    }

    pub fn progress(&self) -> Option<String> {
        let reading = || {
            Some(self.asked_at.0.to_string())
                .filter(|words| !words.is_empty())
                .unwrap_or("reading".to_owned())
        };
        self.working
            .clone()
            .or_else(|| (!self.loading.is_done).then(reading))
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursors[self.answer.question.view as usize]
    }

    /// The line of the main table that the cursor is on.
    pub fn selected(&self) -> Option<&model::Line> {
        self.answer.table.lines.get(self.cursor().index)
    }

    pub fn views(&self) -> &'static [View] {
        &[
            View::Kernels,
            View::Targets,
            View::Size,
            View::Findings,
            View::Diff,
        ][..4 + usize::from(self.setup.against.is_some() || self.answer.older.get().is_some())]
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
                format!(
                    "{reason}. {} clears the filter.",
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
