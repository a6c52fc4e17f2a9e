//! Driving the viewer from its source and its PTX, and leaving for an editor.

use super::detail::machine::Machine;
use super::state::{App, Effect, Pane};
use crate::isa::Position;

const NO_SOURCE: &str = "No source file of this code is here: see --source-map";

impl App {
    pub(super) fn toggle_source(&mut self, machine: &Machine) {
        if self.viewer.source.take().is_some() {
            return;
        }
        match self
            .viewer
            .index()
            .and_then(|index| machine.readable_origin(index))
        {
            Some(position) if self.viewer.comparison().is_none() => {
                self.is_zoomed = true;
                self.viewer.source = Some(position);
            }
            Some(_) => {
                self.message = Some(Err("A comparison has no room for the source".to_owned()))
            }
            None if machine.sources.is_empty() => {
                self.message = Some(Err("It was built without source lines".to_owned()))
            }
            None => self.message = Some(Err(NO_SOURCE.to_owned())),
        }
    }

    pub(super) fn toggle_ptx(&mut self, machine: &Machine) {
        if machine.ptx.is_none() {
            return self.message = Some(Err(
                "Only a cubin that was built with -lineinfo knows its lines of PTX".to_owned(),
            ));
        }
        self.viewer.shows_ptx = Some(!self.areas.shows_ptx);
    }

    /// Gives the source the focus, and takes the code along to that line's first instruction.
    pub(super) fn select_source_line(&mut self, position: Position) {
        let Some(machine) = self.viewer.machine().cloned() else {
            return;
        };
        let instructions = machine.instructions_of(&position);
        let is_there = self.viewer.current.is_some()
            && self
                .viewer
                .index()
                .is_some_and(|index| instructions.binary_search(&index).is_ok());
        if !is_there && let Some(&first) = instructions.first() {
            self.viewer.go_to(first);
        }
        self.focus = Pane::Details;
        self.viewer.source = Some(position);
    }

    pub(super) fn move_in_source(&mut self, by: isize) {
        let Some(machine) = self.viewer.machine() else {
            return;
        };
        let from = self
            .viewer
            .source
            .clone()
            .or_else(|| machine.readable_origin(self.viewer.index()?));
        let Some(Position { file, line }) = from else {
            return;
        };
        let last = machine
            .sources
            .get(&file)
            .and_then(|source| source.text.as_ref())
            .map_or(1, |text| text.lines.len().max(1));
        let line = (line as usize).saturating_add_signed(by).clamp(1, last) as u32;
        self.select_source_line(Position { file, line });
    }

    /// To the next instruction of the source's line. Where the source hides the code, that comes back.
    pub(super) fn step_through_line(&mut self, machine: &Machine) {
        let Some(position) = self.viewer.source.clone() else {
            return;
        };
        let instructions = machine.instructions_of(&position);
        if instructions.is_empty() {
            return self.message = Some(Err(format!(
                "{position} has no instructions in this function"
            )));
        }
        let current = self
            .viewer
            .index()
            .and_then(|index| instructions.binary_search(&index).ok());
        let mut place = current.map_or(0, |place| (place + 1) % instructions.len());
        if !self.areas.shows_code {
            place = current.unwrap_or(0);
            self.viewer.source = None;
            self.viewer.mark(position.to_string(), instructions, &[]);
        }
        self.viewer.go_to(instructions[place]);
        self.message = Some(Ok(format!(
            "{position}: instruction {} of {}",
            place + 1,
            instructions.len()
        )));
    }

    pub(super) fn open_editor(&mut self, machine: &Machine) {
        let position = self
            .viewer
            .source
            .clone()
            .or_else(|| machine.readable_origin(self.viewer.index()?));
        match position
            .as_ref()
            .and_then(|position| Some((machine.source_text(position)?, position.line)))
        {
            Some((source, line)) => self.effects.push(Effect::Edit {
                path: source.path.clone(),
                line,
            }),
            None => self.message = Some(Err(NO_SOURCE.to_owned())),
        }
    }
}
