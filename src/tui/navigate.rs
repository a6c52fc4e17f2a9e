//! The keys of the code viewer: to spills, advice, the peak and loops, along branches and calls, and back.

use super::detail::Tab;
use super::detail::machine::Machine;
use super::keys::Action;
use super::picker::Picker;
use super::state::{App, Overlay, Pane};
use crate::inventory::Row;
use crate::text;

/// The instruction to go to from the one at the cursor, and what to say of it.
type Destination = Result<(usize, String), &'static str>;

/// The item after the current one, else the first; with its number.
fn next<T: Copy + PartialEq>(items: &[T], current: Option<T>) -> Option<(usize, T)> {
    let at = items
        .iter()
        .position(|&item| Some(item) == current)
        .map_or(0, |at| (at + 1) % items.len());
    Some((at + 1, *items.get(at)?))
}

impl Machine {
    /// They are visited in the order of their cost.
    fn next_spill(&self, current: Option<usize>) -> Destination {
        let spills: Vec<_> = self
            .explanation
            .sites
            .iter()
            .flat_map(|site| site.spills.iter().copied())
            .collect();
        let (number, index) =
            next(&spills, current).ok_or("No spill instruction is known in this kernel")?;
        let place = match self.explanation.code.loops.depth(index) {
            0 => "outside the loops".to_owned(),
            depth => format!("at loop depth {depth}"),
        };
        Ok((
            index,
            format!("Spill {number} of {}, {place}", spills.len()),
        ))
    }

    fn peak(&self) -> Destination {
        let (index, live) = self
            .explanation
            .code
            .peak()
            .ok_or("Live registers are not known here")?;
        Ok((
            index,
            format!("Peak: {} of {} registers live", live.total, self.registers),
        ))
    }

    /// The main one comes first.
    fn next_loop(&self, current: Option<usize>) -> Destination {
        let order = &self.explanation.by_weight;
        let loops = &self.explanation.code.loops;
        let current = current.and_then(|index| {
            loops
                .innermost(index)
                .filter(|&id| loops.all[id].head == index)
        });
        let (number, id) = next(order, current).ok_or("It has no loops")?;
        Ok((
            loops.all[id].head,
            format!(
                "Loop {number} of {}: {}",
                order.len(),
                self.explanation.mix(id)
            ),
        ))
    }

    /// The weightiest comes first.
    fn next_advice(&self, current: Option<usize>) -> Destination {
        let (number, index) = next(&self.advised, current).ok_or(self.explanation.looked_for())?;
        let code = self.explanation.findings[number - 1].code.name();
        Ok((
            index,
            format!("Advice {number} of {}: {code}", self.advised.len()),
        ))
    }
}

impl App {
    /// Whether the viewer has the function that was asked for last.
    pub fn is_code_ready(&self) -> bool {
        !self.is_writing() || self.viewer.is_provisional
    }

    /// The tab in which the selected kernel has the viewer.
    fn code_tab(&self) -> Option<Tab> {
        if !self.panes().contains(&Pane::Details) {
            return None;
        }
        let is_ptx = self
            .selected_row()
            .is_some_and(|row| row.object.kind == crate::format::model::Kind::Ptx);
        match self.tab {
            Tab::Compare => Some(Tab::Compare),
            Tab::Source if self.viewer.machine().is_some() && self.focus == Pane::Details => {
                Some(Tab::Source)
            }
            _ if is_ptx => Some(Tab::Source),
            _ => self
                .tabs()
                .contains(&Tab::MachineCode)
                .then_some(Tab::MachineCode),
        }
    }

    /// For the keys that need a function's code, from any tab.
    pub fn seek(&mut self, action: Action) {
        let Some(tab) = self.code_tab() else {
            return self.message = Some(Err("That key is for a kernel's code".to_owned()));
        };
        if self.tab != tab || self.focus != Pane::Details || !self.is_code_ready() {
            self.is_zoomed |= self.focus != Pane::Details;
            self.focus = Pane::Details;
            self.viewer.awaited = Some(action);
            return self.act(Action::Tab(tab));
        }
        let Some(machine) = self.viewer.machine().cloned() else {
            return;
        };
        let current = self
            .viewer
            .current
            .and_then(|line| self.viewer.index_at(line));
        let destination = match action {
            Action::NextSpill => machine.next_spill(current),
            Action::NextAdvice => machine.next_advice(current),
            Action::Peak => machine.peak(),
            Action::NextLoop => machine.next_loop(current),
            Action::GoTo(offset) => machine
                .explanation
                .code
                .listing
                .index_at(offset)
                .map(|index| (index, String::new()))
                .ok_or("It has no such instruction"),
            Action::PickLoop if machine.explanation.by_weight.is_empty() => Err("It has no loops"),
            Action::PickLoop => {
                return self.overlay =
                    Some(Overlay::Picker(Picker::of_loops(&machine.explanation)));
            }
            Action::ToggleSource => return self.toggle_source(&machine),
            Action::TogglePtx => return self.toggle_ptx(&machine),
            Action::OpenEditor => return self.open_editor(&machine),
            Action::Trace => return self.trace(&machine),
            _ => return self.follow_wait(&machine),
        };
        self.viewer.source = None;
        self.message = match destination {
            Ok((index, words)) => {
                self.viewer.go_to(index);
                (!words.is_empty()).then_some(Ok(words))
            }
            Err(why) => Some(Err(why.to_owned())),
        };
    }

    /// Whether the cursor was on a branch or a call.
    pub fn follow(&mut self) -> bool {
        if !self.is_code_ready() {
            return false;
        }
        let Some(machine) = self.viewer.machine().cloned() else {
            return false;
        };
        if self.viewer.source.is_some() {
            self.step_through_line(&machine);
            return true;
        }
        let Some(index) = self.viewer.index() else {
            return false;
        };
        let listing = &machine.explanation.code.listing;
        let callee = machine.callees.get(&index);
        let target = listing.instructions[index]
            .flow
            .target()
            .and_then(|offset| listing.index_at(offset));
        let bookmark = self.viewer.bookmark();
        match (target.or(callee.and_then(|callee| callee.inner)), callee) {
            (Some(target), _) => self.viewer.go_to(target),
            (None, Some(callee)) if self.tab != Tab::Compare => {
                self.viewer.calls.push(callee.number);
                self.ask_for_document();
            }
            (None, _) => return false,
        }
        self.viewer.trail.push(bookmark);
        true
    }

    /// Whether there was a branch or a call to come back from.
    pub fn come_back(&mut self) -> bool {
        let is_in_code = self.focus == Pane::Details
            && matches!(self.tab, Tab::MachineCode | Tab::Source | Tab::Compare);
        if is_in_code
            && (self.viewer.source.take().is_some()
                || (self.viewer.trail.is_empty() && self.viewer.unmark()))
        {
            return true;
        }
        let Some(bookmark) = self.viewer.trail.pop_if(|_| is_in_code) else {
            return false;
        };
        if bookmark.calls == self.viewer.calls {
            self.viewer.go_back_to(&bookmark);
        } else {
            self.viewer.calls.clone_from(&bookmark.calls);
            self.viewer.resume = Some(bookmark);
            self.ask_for_document();
        }
        true
    }

    /// Two marked kernels, the marked one with the selected, or else the selected with another of its copies.
    pub fn compare(&mut self) {
        let lead = self
            .selected_row()
            .filter(|row| row.kernel().is_some())
            .cloned();
        let marked = self
            .marked
            .iter()
            .filter_map(|(_, rows)| rows.first().filter(|row| row.kernel().is_some()));
        let mut sides: Vec<_> = marked.cloned().collect();
        if self.marked.len() < 2 {
            sides.extend(lead.clone());
        }
        match (&sides[..], lead) {
            ([left, right], _) => self.show_compared([left.clone(), right.clone()]),
            ([_], Some(lead)) => {
                let objects = self
                    .answer
                    .overview
                    .inventory
                    .objects()
                    .filter(|object| object.kind.is_machine_code());
                let others: Vec<_> = objects
                    .flat_map(Row::kernels_of)
                    .filter(|row| row.name() == lead.name() && *row != lead)
                    .collect();
                match &others[..] {
                    [] => {
                        self.message = Some(Err(
                            "It has no other copy. Mark two kernels to compare them".to_owned(),
                        ))
                    }
                    [other] => self.show_compared([lead, other.clone()]),
                    _ => self.overlay = Some(Overlay::Picker(Picker::of_copies(&lead, &others))),
                }
            }
            _ => {
                self.message = Some(Err(format!(
                    "Compare takes two kernels, not {}",
                    text::grouped(sides.len() as u64)
                )))
            }
        }
    }

    pub fn show_compared(&mut self, sides: [Row; 2]) {
        self.compared = Some(sides);
        self.focus = Pane::Details;
        self.is_zoomed = true;
        self.viewer.top = 0;
        self.viewer.current = None;
        self.viewer.trail.clear();
        self.act(Action::Tab(Tab::Compare));
    }
}
