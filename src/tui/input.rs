//! From keys, pastes and the mouse to actions, and the editing of prompts and pickers.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::keys::{Action, Keystroke};
use super::pane::overlay::HELP_LINES;
use super::prompt::{Prompt, Purpose};
use super::state::{App, Overlay, Pane};
use crate::arch::occupancy::Launch;
use crate::query::complete::complete;
use crate::query::{self, Filter, SyntaxError};
use crate::text;

const WHEEL_ROWS: isize = 3;

impl App {
    pub fn input(&mut self, input: Event) {
        let input = input
            .as_key_event()
            .map_or(input, |key| Event::Key(without_alt_gr(key)));
        let key = input
            .as_key_event()
            .filter(|key| key.kind != KeyEventKind::Release);
        let action = key.and_then(|key| self.keymap.action(key.into()));
        let is_typing = matches!(self.overlay, Some(Overlay::Prompt(_) | Overlay::Picker(_)));
        let is_control = key.is_some_and(|key| key.modifiers.contains(KeyModifiers::CONTROL));
        if let Some(action @ (Action::Quit | Action::Suspend)) = &action
            && (is_control || (self.overlay.is_none() && self.only_moves_wait()))
        {
            return self.act(action.clone());
        }
        let can_run_ahead = is_typing
            || action
                .as_ref()
                .is_some_and(|action| self.can_run_ahead(action));
        if self.type_ahead.must_hold(can_run_ahead) {
            if key.is_some() || input.is_paste() {
                self.type_ahead.held.push(input);
            }
            return;
        }
        match (input, key) {
            (Event::Mouse(mouse), _) => self.mouse(mouse),
            (Event::Paste(pasted), _) => self.paste(&pasted),
            (_, Some(key)) => {
                self.message = None;
                match self.overlay.take() {
                    None if let Some(action) = action.clone() => self.act(action),
                    Some(Overlay::Prompt(prompt)) => self.edit(prompt, key),
                    overlay => {
                        self.overlay = overlay;
                        self.press_in_list(key, action);
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether an action does the same before the coming answer as after it, so that holding its key builds no backlog.
    fn can_run_ahead(&self, action: &Action) -> bool {
        match action {
            Action::CycleTarget(_) | Action::View(_) | Action::Help => true,
            Action::Edit => self.focus != Pane::Details,
            Action::Move(_) | Action::Page(_) => {
                self.focus == Pane::Entries
                    && self.question.opened_entries == self.answer.question.opened_entries
            }
            _ => false,
        }
    }

    /// Otherwise a `q` may be meant as text, or to follow a copy.
    fn only_moves_wait(&self) -> bool {
        let mut actions = self
            .type_ahead
            .held
            .iter()
            .map(|input| self.keymap.action(input.as_key_event()?.into()));
        actions.all(|action| {
            matches!(
                action,
                Some(
                    Action::Move(_)
                        | Action::Page(_)
                        | Action::Left
                        | Action::Right
                        | Action::Open
                        | Action::View(_)
                )
            )
        })
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let place = Position::new(mouse.column, mouse.row);
        let rows = match mouse.kind {
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::Down(MouseButton::Left) => {
                let clicked = self
                    .areas
                    .clicks
                    .iter()
                    .rfind(|(area, _)| area.contains(place))
                    .map(|(_, action)| action.clone());
                self.message = None;
                match (&self.overlay, clicked) {
                    (None, Some(action))
                    | (Some(Overlay::Picker(_)), Some(action @ Action::Choose(_))) => {
                        self.act(action)
                    }
                    (Some(Overlay::Prompt(_)), _) | (_, Some(Action::Back)) => self.overlay = None,
                    _ => {}
                }
                return;
            }
            // The terminal reports every movement too.
            _ => return,
        };
        let under = self
            .areas
            .panes
            .iter()
            .find(|(_, area)| area.contains(place))
            .map(|&(pane, _)| pane);
        if !self.scroll_list(rows) {
            self.move_in(under.unwrap_or(self.focus), rows);
        }
    }

    /// Pasted text is a name to look for, unless it is pasted into a search.
    fn paste(&mut self, pasted: &str) {
        if self.overlay.is_none() {
            self.act(Action::Edit);
        }
        let Some(Overlay::Prompt(mut prompt)) = self.overlay.take() else {
            return;
        };
        let pasted = pasted.trim().trim_matches(['\'', '`', '"']);
        // An error message may have a symbol in the middle of its sentence.
        let mut words = pasted.split(|c: char| !c.is_alphanumeric() && c != '_');
        let pasted = words
            .find(|word| word.starts_with("_Z") && prompt.purpose == Purpose::Filter)
            .unwrap_or(pasted);
        let is_signature =
            pasted.starts_with("void ") || (pasted.contains('(') && !pasted.starts_with('/'));
        prompt.insert(&if is_signature && prompt.purpose == Purpose::Filter {
            query::quoted(pasted)
        } else {
            pasted.into()
        });
        self.apply(&mut prompt, false);
        self.overlay = Some(Overlay::Prompt(prompt));
    }

    /// Moves in a picker or the help, if one is open.
    fn scroll_list(&mut self, by: isize) -> bool {
        match &mut self.overlay {
            Some(Overlay::Picker(picker)) => picker.cursor.step(by, picker.shown().len()),
            Some(Overlay::Help(cursor)) => cursor.step(by, HELP_LINES),
            _ => return false,
        }
        true
    }

    fn press_in_list(&mut self, key: KeyEvent, action: Option<Action>) {
        let Keystroke { code, modifiers } = key.into();
        match (&mut self.overlay, code, action) {
            (Some(Overlay::Picker(picker)), KeyCode::Char(c), _)
                if modifiers.is_empty() && !text::is_unsafe(c) =>
            {
                picker.typed.push(c);
                picker.cursor.index = 0;
            }
            (Some(Overlay::Picker(picker)), KeyCode::Backspace, _) => {
                picker.typed.pop();
                picker.cursor.index = 0;
            }
            (Some(Overlay::Picker(picker)), KeyCode::Enter, _) => {
                let index = picker.cursor.index;
                self.act(Action::Choose(index));
            }
            (.., Some(Action::Move(by))) => drop(self.scroll_list(by)),
            (.., Some(Action::Page(pages))) => drop(self.scroll_list(pages * 10)),
            (Some(Overlay::Help(_)), ..) | (_, KeyCode::Esc, _) => self.overlay = None,
            _ => {}
        }
    }

    fn edit(&mut self, mut prompt: Box<Prompt>, key: KeyEvent) {
        let step = if matches!(key.code, KeyCode::Up | KeyCode::Tab) {
            1
        } else {
            -1
        };
        match (key.code, prompt.purpose) {
            (KeyCode::Esc, _) => {
                prompt.set(&prompt.before.clone());
                return self.apply(&mut prompt, true);
            }
            (KeyCode::Enter, _) => {
                self.apply(&mut prompt, true);
                if prompt.error.is_none() || prompt.purpose == Purpose::Search {
                    let query = self.question.query.clone();
                    self.history.retain(|earlier| *earlier != query);
                    return self
                        .history
                        .extend(Some(query).filter(|query| !query.is_empty()));
                }
                prompt.completions = Default::default();
                return self.overlay = Some(Overlay::Prompt(prompt));
            }
            (KeyCode::Tab | KeyCode::BackTab, _) => prompt.complete(step),
            (KeyCode::Up | KeyCode::Down, Purpose::Filter) => {
                let earlier: Vec<_> = std::iter::once(&prompt.before)
                    .chain(
                        self.history
                            .iter()
                            .rev()
                            .filter(|query| **query != prompt.before.trim()),
                    )
                    .cloned()
                    .collect();
                prompt.recalled = prompt
                    .recalled
                    .saturating_add_signed(step)
                    .min(earlier.len() - 1);
                prompt.set(&earlier[prompt.recalled]);
            }
            (KeyCode::Up | KeyCode::Down, Purpose::Launch) => {
                let now = self.selected().and_then(|line| {
                    self.answer
                        .lead(line)?
                        .occupancy(self.question.context.launch)
                });
                let block = self
                    .question
                    .context
                    .launch
                    .block
                    .or(now.map(|now| now.block))
                    .unwrap_or(256);
                let block =
                    Some(((block / 32).saturating_add_signed(step as i32) * 32).clamp(32, 1024));
                prompt.set(&launch_text(Launch {
                    block,
                    ..self.question.context.launch
                }));
            }
            _ => prompt.press(key),
        }
        if !matches!(key.code, KeyCode::Tab | KeyCode::BackTab) {
            prompt.offered = None;
        }
        self.apply(&mut prompt, false);
        self.overlay = Some(Overlay::Prompt(prompt));
    }

    /// Makes the prompt's text take effect. Until it `is_final`, a half-typed processor leaves things as they are.
    fn apply(&mut self, prompt: &mut Prompt, is_final: bool) {
        let typed = prompt.text().to_owned();
        let mistake = match prompt.purpose {
            Purpose::Filter => {
                prompt.error = self.apply_filter(prompt, &typed, is_final);
                return;
            }
            Purpose::Search if self.viewer.search_for(&typed) => None,
            Purpose::Search => Some("not found"),
            Purpose::Launch => match parse_launch(&typed) {
                Some(launch) => {
                    self.question.context.launch = launch;
                    self.ask();
                    None
                }
                None => Some(
                    "write threads per block, and dynamic shared bytes if there are any: 256 48k",
                ),
            },
        };
        prompt.error = mistake.map(|message| SyntaxError {
            message: message.to_owned(),
            span: 0..typed.len(),
        });
    }

    fn apply_filter(
        &mut self,
        prompt: &mut Prompt,
        typed: &str,
        is_final: bool,
    ) -> Option<SyntaxError> {
        let targets: Vec<_> = self
            .answer
            .overview
            .targets
            .iter()
            .map(String::as_str)
            .collect();
        let completions = complete(&typed[..prompt.cursor()], &targets);
        let is_held = completions.is_unfinished_target && !is_final;
        if prompt.offered.is_none() || prompt.completions.candidates.len() == 1 {
            prompt.completions = completions;
            prompt.offered = None;
        }
        if is_held {
            return None;
        }
        // While the last term can still be completed, those before it count.
        let mut fallback = None;
        if !is_final && !prompt.completions.candidates.is_empty() {
            let finished_terms = typed.rfind(' ').map_or("", |at| &typed[..at]);
            fallback = Filter::parse(finished_terms).ok();
        }
        self.set_filter(typed, fallback).err()
    }

    pub fn set_query(&mut self, query: &str) -> Result<(), SyntaxError> {
        self.set_filter(query, None)
    }

    fn set_filter(&mut self, query: &str, fallback: Option<Filter>) -> Result<(), SyntaxError> {
        let filter = Filter::parse(query)?;
        if query.trim() != self.question.query || self.question.fallback.is_some() {
            self.question.fallback = fallback;
            self.question.filter = filter;
            self.question.query = query.trim().to_owned();
            self.keep_anchor_in_view();
            self.ask();
        }
        Ok(())
    }
}

/// Windows reports AltGr as Ctrl and Alt, beside the character that it made. No layout makes an ASCII letter that way.
fn without_alt_gr(mut key: KeyEvent) -> KeyEvent {
    let alt_gr = KeyModifiers::CONTROL | KeyModifiers::ALT;
    if key.modifiers.contains(alt_gr)
        && key
            .code
            .as_char()
            .is_some_and(|typed| !typed.is_ascii_alphabetic())
    {
        key.modifiers -= alt_gr;
    }
    key
}

pub(super) fn launch_text(launch: Launch) -> String {
    match (launch.block, launch.dynamic_shared) {
        (None, None) => String::new(),
        (Some(block), None) => block.to_string(),
        (block, Some(bytes)) => format!(
            "{} {bytes}",
            block.map_or("-".to_owned(), |block| block.to_string())
        ),
    }
}

fn parse_launch(typed: &str) -> Option<Launch> {
    let mut launch = Launch::default();
    let mut words = typed.split([' ', ',']).filter(|word| !word.is_empty());
    if let Some(word) = words.next()
        && word != "-"
    {
        let threads = parse_amount(word).filter(|threads| (1..=1 << 16).contains(threads))?;
        launch.block = Some(threads);
    }
    if let Some(word) = words.next() {
        launch.dynamic_shared = Some(parse_amount(word)?);
    }
    words.next().is_none().then_some(launch)
}

fn parse_amount(word: &str) -> Option<u32> {
    u32::try_from(text::parse_amount(word)?).ok()
}
