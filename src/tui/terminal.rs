//! Taking the terminal over, and giving it back whatever happens.

use std::io::{self, IsTerminal, Stdout};
use std::sync::mpsc::Sender;
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::Event;

use std::sync::atomic::Ordering::SeqCst;

pub(super) struct Screen {
    // Never dropped: it would report on stderr, and so panic, when the terminal is gone.
    pub terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<io::BufWriter<Stdout>>>>,
    has_mouse: bool,
    keyboard: std::sync::Arc<Keyboard>,
}

/// Lets another program have the keys.
#[derive(Default)]
struct Keyboard {
    is_wanted: std::sync::atomic::AtomicBool,
    /// Held by whoever reads them.
    turn: std::sync::Mutex<()>,
}

impl Keyboard {
    fn next(&self) -> io::Result<Option<crossterm::event::Event>> {
        const LOOK: Duration = Duration::from_millis(100);
        if self.is_wanted.load(SeqCst) {
            std::thread::sleep(LOOK / 10);
            return Ok(None);
        }
        let _turn = self.turn.lock();
        if crossterm::event::poll(LOOK)? {
            crossterm::event::read().map(Some)
        } else {
            Ok(None)
        }
    }
}

impl Screen {
    pub fn open(has_mouse: bool, events: &Sender<Event>) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // A worker's panic would otherwise leave the browser drawing over the report.
            std::process::exit(101);
        }));
        #[cfg(unix)]
        forward_signals(events.clone())?;
        let backend = CrosstermBackend::new(io::BufWriter::with_capacity(64 << 10, io::stdout()));
        let screen = Self {
            terminal: std::mem::ManuallyDrop::new(Terminal::new(backend)?),
            has_mouse,
            keyboard: std::sync::Arc::default(),
        };
        screen.take_over()?;
        std::thread::spawn({
            let events = events.clone();
            || Self::watch_for_hangup(events)
        });
        // With a pipe on standard input, crossterm reads keys from /dev/tty.
        let events = events.clone();
        let keyboard = screen.keyboard.clone();
        std::thread::spawn(move || {
            while let Ok(input) = keyboard.next() {
                if let Some(input) = input {
                    events.send(Event::Input(input)).ok();
                }
            }
            events.send(Event::Terminate(None)).ok();
        });
        Ok(screen)
    }

    fn take_over(&self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All)
        )?;
        // The old Windows console has neither, and the browser works without.
        execute!(io::stdout(), EnableBracketedPaste).ok();
        if self.has_mouse {
            execute!(io::stdout(), EnableMouseCapture).ok();
        }
        Ok(())
    }

    /// crossterm goes on polling a terminal that has closed, so it never says so.
    fn watch_for_hangup(events: Sender<Event>) {
        while io::stdout().is_terminal() {
            std::thread::sleep(Duration::from_millis(300));
        }
        events.send(Event::Terminate(None)).ok();
    }

    /// Returns when the shell resumes us.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        #[cfg(unix)]
        signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGTSTP)?;
        self.come_back()
    }

    /// Gives a program the terminal until it ends, and returns how it did.
    pub fn lend_to(
        &mut self,
        mut program: std::process::Command,
    ) -> io::Result<io::Result<std::process::ExitStatus>> {
        let keyboard = self.keyboard.clone();
        keyboard.is_wanted.store(true, SeqCst);
        let turn = keyboard.turn.lock();
        restore();
        let outcome = program.status();
        self.come_back()?;
        drop(turn);
        keyboard.is_wanted.store(false, SeqCst);
        Ok(outcome)
    }

    fn come_back(&mut self) -> io::Result<()> {
        self.take_over()?;
        // The screen is blank now, so no cell of the last frame may be taken for drawn.
        self.terminal.swap_buffers();
        self.terminal.swap_buffers();
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    execute!(io::stdout(), DisableMouseCapture).ok();
    execute!(io::stdout(), DisableBracketedPaste).ok();
    execute!(io::stdout(), LeaveAlternateScreen, cursor::Show).ok();
    terminal::disable_raw_mode().ok();
}

#[cfg(unix)]
fn forward_signals(events: Sender<Event>) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            events
                .send(if signal == SIGTSTP {
                    Event::Suspend
                } else {
                    Event::Terminate(Some(signal))
                })
                .ok();
        }
    });
    Ok(())
}

/// Ends the process as the signal would have, now that the terminal is restored.
pub(super) fn die_by(signal: i32) {
    #[cfg(unix)]
    signal_hook::low_level::emulate_default_handler(signal).ok();
    std::process::exit(128 + signal);
}
