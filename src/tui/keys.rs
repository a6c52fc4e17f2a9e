//! Keys become actions here. One table feeds the key map, the help, the bottom bar and the config file.

use std::collections::BTreeMap;
use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

use super::copy::Copyable;
use super::detail::Tab;
use super::model::View;
use super::state::Pane;
use crate::query::Field;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    Move(isize),
    Page(isize),
    Left,
    Right,
    Open,
    Back,
    CyclePane(isize),
    CycleTab(isize),
    CycleTarget(isize),
    View(View),
    Edit,
    NextMatch(isize),
    NextSpill,
    Peak,
    NextLoop,
    NextAdvice,
    PickLoop,
    Trace,
    FollowWait,
    ToggleSource,
    TogglePtx,
    OpenEditor,
    NextStage,
    ToggleEncodings,
    Compare,
    PickTarget,
    PickSort,
    PickColumns,
    PickCopy,
    ToggleObjects,
    ToggleFolding,
    ToggleMask,
    Mark,
    CopySelection,
    Extract,
    EditLaunch,
    Reload,
    Help,
    Suspend,
    Quit,
    // These come from the mouse and from pickers.
    Select(Pane, usize),
    Focus(Pane),
    Tab(Tab),
    Target(Option<String>),
    Sort(Field),
    ToggleColumn(Field),
    Copy(Copyable),
    Choose(usize),
    /// The instruction at this offset.
    GoTo(u32),
    CodeLine(usize),
    SourceLine(crate::isa::Position),
    ShowCompared([crate::inventory::Row; 2]),
}

pub(super) struct Binding {
    /// In the config file.
    pub name: &'static str,
    keys: &'static str,
    pub action: Action,
    pub help: &'static str,
}

const fn bind(
    name: &'static str,
    keys: &'static str,
    action: Action,
    help: &'static str,
) -> Binding {
    Binding {
        name,
        keys,
        action,
        help,
    }
}

#[rustfmt::skip]
pub(super) static BINDINGS: &[Binding] = &[
    bind("up", "up k", Action::Move(-1), "move up"),
    bind("down", "down j", Action::Move(1), "move down"),
    bind("left", "left h", Action::Left, "fold; scroll left; in Size, the previous grouping"),
    bind("right", "right l", Action::Right, "unfold; scroll right; in Size, the next grouping"),
    bind("page_up", "pageup", Action::Page(-1), "a page up"),
    bind("page_down", "pagedown", Action::Page(1), "a page down"),
    bind("first", "home g", Action::Move(isize::MIN), "the first row"),
    bind("last", "end G", Action::Move(isize::MAX), "the last row"),
    bind("open", "enter", Action::Open, "unfold, open or go to the row; follow a branch or call; zoom"),
    bind("back", "esc", Action::Back, "unzoom, go back, or clear the marks and the filter"),
    bind("next_pane", "tab", Action::CyclePane(1), "the next pane"),
    bind("previous_pane", "backtab", Action::CyclePane(-1), "the previous pane"),
    bind("next_tab", ">", Action::CycleTab(1), "the next detail tab"),
    bind("previous_tab", "<", Action::CycleTab(-1), "the previous detail tab"),
    bind("kernels", "1", Action::View(View::Kernels), "the Kernels view"),
    bind("targets", "2", Action::View(View::Targets), "the Targets view"),
    bind("size", "3", Action::View(View::Size), "the Size view"),
    bind("findings", "4", Action::View(View::Findings), "the Findings view"),
    bind("diff", "5", Action::View(View::Diff), "the Diff view, with --against or after a reload"),
    bind("filter", "/", Action::Edit, "edit the filter; in a focused code tab, search"),
    bind("next_match", "n", Action::NextMatch(1), "the next hit or mark"),
    bind("previous_match", "N", Action::NextMatch(-1), "the previous hit or mark"),
    bind("next_spill", "S", Action::NextSpill, "the next spill instruction, the costliest first"),
    bind("advice", "A", Action::NextAdvice, "the next advice; in Findings, look for advice"),
    bind("peak", "P", Action::Peak, "where the most registers are live"),
    bind("next_loop", "L", Action::NextLoop, "the next loop, the main one first"),
    bind("loops", "O", Action::PickLoop, "a list of the loops, with what a round costs"),
    bind("trace", "*", Action::Trace, "mark a register's definitions and uses"),
    bind("wait", "w", Action::FollowWait, "from a wait to its loads, and back"),
    bind("source", "u", Action::ToggleSource, "move in the source, or in the code"),
    bind("ptx", "p", Action::TogglePtx, "show or hide a cubin's PTX"),
    bind("editor", "E", Action::OpenEditor, "open $VISUAL or $EDITOR at this line"),
    bind("encodings", "x", Action::ToggleEncodings, "show or hide the instructions' encodings"),
    bind("next_stage", "v", Action::NextStage, "in Source: the whole module, or Triton's next stage"),
    bind("compare", "=", Action::Compare, "compare two marked kernels, or one on two processors"),
    bind("target", "t", Action::PickTarget, "pick a processor"),
    bind("next_target", "]", Action::CycleTarget(1), "the next processor"),
    bind("previous_target", "[", Action::CycleTarget(-1), "the previous processor"),
    bind("objects", "o", Action::ToggleObjects, "code objects or kernels"),
    bind("sort", "s", Action::PickSort, "sort; the same field again reverses"),
    bind("columns", "c", Action::PickColumns, "pick columns"),
    bind("flat", "z", Action::ToggleFolding, "fold by template, or list flat"),
    bind("launch", "b", Action::EditLaunch, "set block size and dynamic shared memory"),
    bind("mark", "space", Action::Mark, "mark the row, to copy or compare"),
    bind("copy", "y", Action::CopySelection, "copy the kernel's facts, or the focused tab"),
    bind("copy_menu", "Y", Action::PickCopy, "choose what to copy"),
    bind("extract", "e", Action::Extract, "write the code object into the current folder"),
    bind("mask", "m", Action::ToggleMask, "mask register numbers in a code diff"),
    bind("reload", "r", Action::Reload, "read the inputs again, and say what changed"),
    bind("help", "?", Action::Help, "help"),
    bind("suspend", "ctrl-z", Action::Suspend, "suspend"),
    bind("quit", "q ctrl-c", Action::Quit, "quit"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ActionName(usize);

impl TryFrom<String> for ActionName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        BINDINGS
            .iter()
            .position(|binding| binding.name == name)
            .map(Self)
            .ok_or_else(|| {
                let near = text::closest(&name, BINDINGS.iter().map(|binding| binding.name));
                format!(
                    "unknown action `{name}`{}",
                    near.map(|near| format!(": did you mean `{near}`?"))
                        .unwrap_or_default()
                )
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Keystroke {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

/// As written in the config file, and as shown.
const NAMED: [(&str, &str, KeyCode); 15] = [
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("enter", "Enter", KeyCode::Enter),
    ("esc", "Esc", KeyCode::Esc),
    ("tab", "Tab", KeyCode::Tab),
    ("backtab", "Shift-Tab", KeyCode::BackTab),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("delete", "Del", KeyCode::Delete),
];

impl TryFrom<String> for Keystroke {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let prefixes = [
            ("ctrl-", KeyModifiers::CONTROL),
            ("alt-", KeyModifiers::ALT),
        ];
        let (name, modifiers) = prefixes
            .iter()
            .find_map(|&(prefix, modifiers)| Some((text.strip_prefix(prefix)?, modifiers)))
            .unwrap_or((&text, KeyModifiers::NONE));
        let named = NAMED
            .iter()
            .find(|(known, ..)| known.eq_ignore_ascii_case(name))
            .map(|&(.., code)| code);
        let code = name
            .parse()
            .ok()
            .map(KeyCode::Char)
            .or(named)
            .or_else(|| name.strip_prefix(['f', 'F'])?.parse().ok().map(KeyCode::F));
        code.map(|code| Self { code, modifiers }).ok_or_else(|| {
            format!(
                "`{text}` is no key: write one such as \"x\", \"ctrl-x\", \"pagedown\" or \"f5\""
            )
        })
    }
}

impl From<KeyEvent> for Keystroke {
    /// Shift is already in the character, or in Shift-Tab.
    fn from(event: KeyEvent) -> Self {
        Self {
            code: event.code,
            modifiers: event.modifiers - KeyModifiers::SHIFT,
        }
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = NAMED
            .iter()
            .find(|(.., code)| *code == self.code)
            .map_or_else(
                || self.code.to_string(),
                |(_, shown, _)| (*shown).to_owned(),
            );
        match self.modifiers {
            KeyModifiers::CONTROL => write!(f, "Ctrl-{}", name.to_uppercase()),
            KeyModifiers::ALT => write!(f, "Alt-{name}"),
            _ => f.write_str(&name),
        }
    }
}

pub(super) struct Keymap(Vec<(Keystroke, &'static Binding)>);

impl Keymap {
    /// An action that is named gets just those keys, and they leave their usual actions.
    pub fn new(custom: &BTreeMap<ActionName, Vec<Keystroke>>) -> Self {
        let mut keys: Vec<_> = custom
            .iter()
            .flat_map(|(name, keys)| keys.iter().map(|&key| (key, &BINDINGS[name.0])))
            .collect();
        for (_, binding) in BINDINGS
            .iter()
            .enumerate()
            .filter(|(index, _)| !custom.contains_key(&ActionName(*index)))
        {
            let usual = binding
                .keys
                .split(' ')
                .map(|key| Keystroke::try_from(key.to_owned()).expect("a valid key"));
            keys.extend(
                usual
                    .filter(|key| !custom.values().flatten().any(|taken| taken == key))
                    .map(|key| (key, binding)),
            );
        }
        Self(keys)
    }

    pub fn action(&self, key: Keystroke) -> Option<Action> {
        self.0
            .iter()
            .find(|(bound, _)| *bound == key)
            .map(|(_, binding)| binding.action.clone())
    }

    pub fn keys(&self, action: &Action) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(move |(_, binding)| binding.action == *action)
            .map(|(key, _)| key.to_string())
    }

    pub fn first_key(&self, action: &Action) -> String {
        self.keys(action).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rebound_key_leaves_its_usual_action() {
        let key = |text: &str| Keystroke::try_from(text.to_owned()).unwrap();
        let keymap = Keymap::new(
            &crate::tui::Config::parse("[keys]\ncopy = [\"c\", \"f2\"]")
                .unwrap()
                .keys,
        );
        assert_eq!(
            [key("c"), key("f2"), key("y")].map(|key| keymap.action(key)),
            [
                Some(Action::CopySelection),
                Some(Action::CopySelection),
                None
            ]
        );
        assert_eq!(keymap.first_key(&Action::PickColumns), "");
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = include_str!("../../docs/browser.md");
        let keymap = Keymap::new(&BTreeMap::new());
        for binding in BINDINGS {
            let keys: Vec<_> = keymap
                .keys(&binding.action)
                .map(|key| format!("`{key}`"))
                .collect();
            let line = format!(
                "| {} | {} | `{}` |",
                keys.join(" "),
                binding.help,
                binding.name
            );
            assert!(manual.contains(&line), "docs/browser.md lacks\n{line}");
        }
    }
}
