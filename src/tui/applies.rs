//! Which keys would do something right now. The bottom bar and the help offer only those.

use super::detail::Tab;
use super::keys::Action;
use super::model::View;
use super::state::{App, Pane};
use crate::format::model::Kind;

impl App {
    pub fn applies(&self, action: &Action) -> bool {
        let view = self.question.view;
        let machine = if self.focus == Pane::Details {
            self.viewer.machine()
        } else {
            None
        };
        let code = machine.map(|machine| &machine.explanation.code);
        let lead = self
            .selected_row()
            .filter(|row| view == View::Kernels && row.kernel().is_some());
        // From elsewhere, these keys open the viewer.
        let may_open = machine.is_none()
            && lead.is_some_and(|row| {
                row.object.kind.is_machine_code() && row.object.kind.viewer().is_none()
            });
        let is_ptx = lead.is_some_and(|row| row.object.kind == Kind::Ptx);
        let is_compared = self.viewer.comparison().is_some();
        match action {
            Action::CyclePane(_) | Action::CycleTab(_) => self.panes().len() > 1,
            Action::View(other) => self.views().contains(other),
            Action::NextMatch(_) => self.viewer.has_hits() && self.viewer.has_code(),
            Action::NextSpill if may_open => lead.is_some_and(|row| row.spilling().amount() > 0),
            Action::NextSpill => {
                machine.is_some_and(|machine| !machine.explanation.sites.is_empty())
            }
            Action::NextAdvice => {
                view == View::Findings
                    || may_open
                    || machine.is_some_and(|machine| !machine.advised.is_empty())
            }
            Action::Peak => may_open || code.is_some_and(|code| code.live(0).is_some()),
            Action::NextLoop | Action::PickLoop => {
                code.map_or(may_open || is_ptx, |code| !code.loops.all.is_empty())
            }
            Action::Trace => code
                .zip(self.viewer.index())
                .is_some_and(|(code, index)| !code.registers_of(index).is_empty()),
            Action::FollowWait => code.zip(self.viewer.index()).is_some_and(|(code, index)| {
                code.awaited_by(index)
                    .chain(code.waits_for(index))
                    .next()
                    .is_some()
            }),
            Action::ToggleSource => {
                !is_compared && machine.is_some_and(|machine| machine.has_source())
            }
            Action::OpenEditor => machine.is_some_and(|machine| machine.has_source()),
            Action::TogglePtx => {
                !is_compared && machine.is_some_and(|machine| machine.ptx.is_some())
            }
            Action::ToggleEncodings => self.tab == Tab::MachineCode && view == View::Kernels,
            Action::NextStage => {
                self.tab == Tab::Source && self.viewer.has_code() && view == View::Kernels
            }
            Action::ToggleMask => {
                self.tab == Tab::Compare || (view == View::Diff && self.tab != Tab::Facts)
            }
            Action::Compare => lead.is_some(),
            Action::PickSort
            | Action::PickColumns
            | Action::ToggleFolding
            | Action::Mark
            | Action::Extract => view == View::Kernels,
            Action::CycleTarget(_) | Action::PickTarget => {
                self.answer.overview.processors.len() > 1
            }
            Action::Suspend => cfg!(unix),
            _ => true,
        }
    }
}
