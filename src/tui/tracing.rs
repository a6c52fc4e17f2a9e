//! The viewer's keys that follow a value: from a register to its definitions and uses, and from a wait to its loads.

use super::detail::machine::Machine;
use super::keys::Action;
use super::state::App;
use crate::isa::Touch;
use crate::text;

impl App {
    /// Each press on the same instruction takes its next operand.
    pub(super) fn trace(&mut self, machine: &Machine) {
        let code = &machine.explanation.code;
        let Some(index) = self.viewer.index() else {
            return;
        };
        let handles = code.registers_of(index);
        if handles.is_empty() {
            return self.message = Some(Err("No register of this instruction is known".to_owned()));
        }
        let operand = match self.viewer.traced_operand {
            Some((last, operand)) if last == index => (operand + 1) % handles.len(),
            _ => 0,
        };
        let found = code.trace(index, handles[operand]);
        let all: Vec<usize> = found.iter().map(|&(at, _)| at).collect();
        let definitions: Vec<usize> = found
            .iter()
            .filter(|(_, touch)| *touch == Touch::Defines)
            .map(|&(at, _)| at)
            .collect();
        let name = code.register_name(handles[operand].0);
        let [next, previous, again] = [Action::NextMatch(1), Action::NextMatch(-1), Action::Trace]
            .map(|action| self.keymap.first_key(&action));
        self.message = Some(Ok(format!(
            "{name}: {} ●, {} →. {next} and {previous} step; {again} takes the next operand",
            text::count(definitions.len(), "definition"),
            text::count(all.len() - definitions.len(), "use")
        )));
        self.viewer.mark(name, &all, &definitions);
        self.viewer.traced_operand = Some((index, operand));
        self.viewer.go_to(index);
    }

    /// From a wait to the last of its loads, and from a load to its wait.
    pub(super) fn follow_wait(&mut self, machine: &Machine) {
        let code = &machine.explanation.code;
        let Some(index) = self.viewer.index() else {
            return;
        };
        let loads: Vec<usize> = code.awaited_by(index).collect();
        let waits: Vec<usize> = code.waits_for(index).collect();
        // One of NVIDIA's may be both. Then the way back comes first.
        let came_from = self
            .viewer
            .trail
            .last()
            .and_then(|bookmark| self.viewer.index_at(bookmark.line()?));
        let (found, noun, target) =
            if let Some(wait) = came_from.filter(|wait| waits.contains(wait)) {
                (waits, "wait", Some(wait))
            } else if loads.is_empty() {
                let next = waits
                    .iter()
                    .find(|&&wait| wait > index)
                    .or(waits.first())
                    .copied();
                (waits, "wait", next)
            } else {
                let last = loads
                    .iter()
                    .rfind(|&&load| load < index)
                    .or(loads.last())
                    .copied();
                (loads, "load", last)
            };
        let Some(target) = target else {
            return self.message = Some(Err(
                "This instruction is no load, and waits for none".to_owned()
            ));
        };
        let from = code.listing.place_of(index);
        self.message = Some(Ok(format!(
            "{} of {from}, this one {} away",
            text::count(found.len(), noun),
            text::count(target.abs_diff(index), "instruction")
        )));
        if came_from == Some(target) {
            self.viewer.trail.pop();
        } else {
            self.viewer.trail.push(self.viewer.bookmark());
        }
        self.viewer.mark(format!("{noun}s of {from}"), &found, &[]);
        self.viewer.go_to(target);
    }
}
