//! The browser. Keys become actions, actions change state, and drawing only reads it.
//! Whatever takes time runs on a worker and comes back as an [`Event`], so the screen never waits.

mod act;
mod applies;
mod cell;
mod clipboard;
mod config;
mod copy;
mod cursor;
mod detail;
mod draw;
mod editor;
mod input;
mod intake;
mod keys;
mod lookup;
mod model;
mod moves;
mod navigate;
mod news;
mod pane;
mod picker;
mod prompt;
mod reading;
mod source_keys;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod tracing;
mod type_ahead;
mod viewer;
mod worker;

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};

use crate::analysis::diff::Source;
use crate::inventory::Unreadable;
use crate::isa::external::Tools;
use crate::load::{Input, Options};
use crate::query::sort::Sort;
use crate::query::{Context, Field};
use clipboard::Clipboard;
use state::{App, Effect};
use terminal::Screen;

pub(crate) use config::Config;

/// What the command line decides.
#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub inputs: Vec<Input>,
    /// The older build, with its path.
    pub against: Option<(String, Source)>,
    pub is_demo: bool,
    /// With its path.
    pub profile: Option<(String, std::sync::Arc<crate::format::profile::Profile>)>,
    /// This machine, where its own environment is opened.
    pub machine: Option<crate::machine::Machine>,
    pub options: Options,
    pub tools: Tools,
    pub source_map: Vec<crate::analysis::explain::PathMap>,
    pub query: String,
    pub context: Context,
    pub sort: Option<Sort>,
    pub columns: Vec<Field>,
    pub config: Config,
    pub colour: bool,
    pub ascii: bool,
}

impl Setup {
    /// Whoever opens a package wants its GPUs before its kernels. It is decided before anything is read, so that the
    /// view stays where it opened.
    fn begins_with_targets(&self) -> bool {
        let has_packages =
            self.inputs.len() > 1 || self.inputs.iter().any(Input::looks_like_package);
        has_packages && !self.is_demo && self.profile.is_none() && self.query.trim().is_empty()
    }
}

/// Good news, or bad.
type Message = Result<String, String>;

enum Event {
    Input(crossterm::event::Event),
    /// The loader with this number has finished.
    Loaded(u64),
    /// How far the answer with this number is, when it takes long.
    Working(u64, String),
    Answered(u64, Box<model::Answer>),
    /// `is_final` is false for a "please wait".
    Documented {
        number: u64,
        document: detail::Document,
        is_final: bool,
    },
    /// The text, and what to call it.
    Copied((String, String)),
    Said(Message),
    #[cfg(unix)]
    Suspend,
    /// By a signal, or because the terminal is gone.
    Terminate(Option<i32>),
}

/// Runs until the user quits. When no input could be read at all it ends by itself, and returns them.
pub(crate) fn run(setup: Setup) -> io::Result<Vec<Unreadable>> {
    let (sender, events) = mpsc::channel();
    let mut screen = Screen::open(setup.config.mouse != Some(false), &sender)?;
    let clipboard = Clipboard::spawn(sender.clone());
    // Never dropped: freeing half a million rows would only delay the exit.
    let mut app = std::mem::ManuallyDrop::new(App::new(setup, sender));
    loop {
        if std::mem::take(&mut app.needs_drawing) {
            screen.terminal.draw(|frame| app.render(frame))?;
        }
        match events.recv_timeout(app.next_tick()) {
            Ok(event) => std::iter::once(event)
                .chain(events.try_iter().take(256))
                .for_each(|event| app.handle(event)),
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
        }
        app.tick();
        for effect in std::mem::take(&mut app.effects) {
            match effect {
                Effect::Copy { text, what } => clipboard.copy(text, what, &mut io::stdout()),
                Effect::Suspend => screen.suspend()?,
                Effect::Edit { path, line } => {
                    let reload = app.keymap.first_key(&keys::Action::Reload);
                    app.needs_drawing = true;
                    app.message = Some(match editor::command(&path, line) {
                        Ok(command) => match screen.lend_to(command)? {
                            Ok(status) if status.success() => {
                                Ok(format!("Once it is built again, {reload} reloads it"))
                            }
                            Ok(status) => Err(format!("The editor failed ({status})")),
                            Err(error) => Err(format!("The editor cannot be run: {error}")),
                        },
                        Err(why) => Err(why),
                    });
                }
                Effect::Quit { signal, unreadable } => {
                    drop(screen);
                    app.stop_programs();
                    clipboard.finish();
                    if let Some(signal) = signal {
                        terminal::die_by(signal);
                    }
                    return Ok(unreadable);
                }
            }
        }
    }
}
