//! Keys that come while the answer is out of date. They act on the new one, as if it had been instant.

use crossterm::event::Event;

#[derive(Default)]
pub(super) struct TypeAhead {
    pub held: Vec<Event>,
    /// The user has changed the question, and the screen does not show its answer yet.
    is_outdated: bool,
}

impl TypeAhead {
    pub fn begin(&mut self) {
        self.is_outdated = true;
    }

    /// Even a key that `can_run_ahead` of the answer keeps its place behind those that wait.
    pub fn must_hold(&self, can_run_ahead: bool) -> bool {
        !self.held.is_empty() || (self.is_outdated && !can_run_ahead)
    }

    /// Lets further keys through.
    pub fn end(&mut self) {
        self.is_outdated = false;
    }
}
