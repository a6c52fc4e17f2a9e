//! The reading of the inputs, as far as the screen is concerned.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::reading::{Loading, Watch};
use super::{Event, Setup};
use crate::inventory::Inventory;
use crate::load::Progress;

pub(super) struct Intake {
    pub loading: Loading,
    pub watch: Watch,
    /// From a reload until its first answer, the screen keeps what was read before.
    pub is_reloading: bool,
    /// How far loading was when the last question was asked.
    progress: Progress,
    asked_at: Instant,
}

impl Intake {
    pub fn start(setup: &Setup, events: &Sender<Event>) -> Self {
        Self {
            loading: Loading::start(0, setup, None, events),
            watch: Watch::new(setup),
            is_reloading: false,
            progress: Progress::default(),
            asked_at: Instant::now(),
        }
    }

    /// `before` is the earlier reading, if that was finished.
    pub fn restart(&mut self, setup: &Setup, before: Option<Inventory>, events: &Sender<Event>) {
        self.loading.cancel();
        self.is_reloading = before.is_some();
        self.loading = Loading::start(self.loading.number + 1, setup, before, events);
        self.watch = Watch::new(setup);
    }

    pub fn is_done(&self) -> bool {
        self.loading.is_done
    }

    pub fn is_first(&self) -> bool {
        self.loading.number == 0
    }

    /// The number of the reading that the screen shows.
    pub fn shown(&self) -> u64 {
        self.loading.number - u64::from(self.is_reloading)
    }

    /// A reload is shown only once it is whole.
    pub fn can_be_shown(&self) -> bool {
        self.is_done() || !self.is_reloading
    }

    pub fn note_question(&mut self) {
        self.progress = self.loading.progress();
        self.asked_at = Instant::now();
    }

    /// Whether more has been read since the last question, and that is at least `interval` old.
    pub fn has_news(&self, interval: Duration) -> bool {
        !self.is_done()
            && self.asked_at.elapsed() >= interval
            && self.loading.progress() != self.progress
    }

    /// `None` when all is read.
    pub fn progress_in_words(&self) -> Option<String> {
        if self.is_done() {
            return None;
        }
        let words = self.progress.to_string();
        if words.is_empty() {
            return Some("reading".to_owned());
        }
        Some(words)
    }
}
