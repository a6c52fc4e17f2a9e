//! A browser that tests press keys in and read the screen of.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crossterm::event::{
    Event as Input, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::isa::external::Tools;
use crate::tui::keys::Keystroke;
use crate::tui::state::{App, Effect};
use crate::tui::{Config, Event, Setup, reading};

/// Only reached when something hangs.
pub(super) const DEADLINE: Duration = Duration::from_secs(60);

pub(super) struct Browser {
    pub app: App,
    pub events: Receiver<Event>,
    pub terminal: Terminal<TestBackend>,
}

pub(super) fn setup(paths: &[&str]) -> Setup {
    Setup {
        inputs: paths.iter().map(crate::load::Input::path).collect(),
        // No frame may depend on what is installed.
        tools: Tools::new([None, Some("no-nvdisasm".into())], None, Default::default()),
        source_map: vec!["=fixtures/cases/inside/src".parse().unwrap()],
        colour: true,
        config: Config::parse("theme.light = false").unwrap(),
        ..Setup::default()
    }
}

pub(super) fn key(name: &str) -> Input {
    let Keystroke { code, modifiers } = Keystroke::try_from(name.to_owned()).unwrap();
    Input::Key(KeyEvent::new(code, modifiers))
}

pub(super) fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Input {
    Input::Mouse(MouseEvent {
        kind,
        column,
        row,
        modifiers: KeyModifiers::NONE,
    })
}

impl Browser {
    pub fn start(setup: Setup, width: u16, height: u16) -> Self {
        let (sender, events) = mpsc::channel();
        Self {
            app: App::new(setup, sender),
            events,
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
        }
    }

    pub fn open(setup: Setup, width: u16, height: u16) -> Self {
        let mut browser = Self::start(setup, width, height);
        browser.settle();
        browser
    }

    pub fn draw(&mut self) {
        self.terminal.draw(|frame| self.app.render(frame)).unwrap();
    }

    pub fn settle(&mut self) {
        self.draw();
        while !self.app.is_settled() {
            self.app.handle(self.events.recv_timeout(DEADLINE).unwrap());
            self.draw();
        }
    }

    pub fn hears(&mut self, news: &str) -> &mut Self {
        while self.app.message.is_none() {
            self.app.handle(self.events.recv_timeout(DEADLINE).unwrap());
        }
        self.settle();
        self.shows(news)
    }

    pub fn look_at_the_disk(&mut self) -> &mut Self {
        std::thread::sleep(reading::WATCH_EVERY);
        self.app.tick();
        self.settle();
        self
    }

    pub fn send(&mut self, input: Input) -> &mut Self {
        self.app.handle(Event::Input(input));
        self.settle();
        self
    }

    /// Names of keys, as in the config file, with spaces between them.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split(' ') {
            self.send(key(name));
        }
        self
    }

    pub fn write(&mut self, text: &str) -> &mut Self {
        for c in text.chars() {
            self.send(key(&c.to_string()));
        }
        self
    }

    pub fn click(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(words))
            .unwrap();
        let column = line[..line.find(words).unwrap()].chars().count();
        self.send(mouse(
            MouseEventKind::Down(MouseButton::Left),
            column as u16,
            row as u16,
        ))
    }

    pub fn screen(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let mut screen = String::new();
        for cells in buffer.content.chunks(buffer.area.width.into()) {
            let line: String = cells.iter().map(|cell| cell.symbol()).collect();
            screen += line.trim_end();
            screen.push('\n');
        }
        screen
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        assert!(
            self.screen().contains(words),
            "`{words}` is not on the screen:\n{}",
            self.screen()
        );
        self
    }

    #[track_caller]
    pub fn selects(&mut self, words: &str) -> &mut Self {
        let selected = self.app.selected().map(|line| self.app.answer.label(line));
        assert!(
            selected.as_ref().is_some_and(|label| label.contains(words)),
            "{selected:?} is selected, not `{words}`"
        );
        self
    }

    pub fn copied(&mut self) -> String {
        loop {
            match self.app.effects.pop() {
                Some(Effect::Copy { text, .. }) => return text,
                _ => self.app.handle(self.events.recv_timeout(DEADLINE).unwrap()),
            }
        }
    }
}
