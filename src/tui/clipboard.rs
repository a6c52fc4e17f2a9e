//! Copying by every route there is, since none of them works everywhere.

use std::env::var_os;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;

use super::Event;
use crate::text;

/// Terminals drop longer OSC 52 sequences, or print their tail.
const LONGEST_FOR_TERMINAL: usize = 700_000;

struct Copy {
    text: String,
    what: String,
    /// Whether the terminal was given it, or why not.
    to_terminal: Result<(), String>,
}

pub(super) struct Clipboard {
    copies: Sender<Copy>,
    /// Disconnects when the thread ends.
    running: Receiver<()>,
}

impl Clipboard {
    /// tmux and the desktop may be slow to answer, and on X11 the text lives only as long as its owner.
    pub fn spawn(events: Sender<Event>) -> Self {
        let (sender, inbox) = mpsc::channel();
        let (alive, running) = mpsc::channel();
        std::thread::spawn(move || {
            let _alive = alive;
            let mut desktop = None;
            for Copy {
                text,
                what,
                to_terminal,
            } in inbox
            {
                let routes = [
                    ("the desktop", to_desktop(&mut desktop, &text)),
                    ("tmux", to_tmux(&text)),
                    ("the terminal", to_terminal.is_ok()),
                ];
                let taken: Vec<_> = routes
                    .iter()
                    .filter(|(_, taken)| *taken)
                    .map(|(route, _)| *route)
                    .collect();
                let size = text::count(text.lines().count(), "line");
                let outcome = match to_terminal {
                    Err(why) if taken.is_empty() => {
                        Err(format!("Not copied: {why}. The command line can print it"))
                    }
                    _ => Ok(format!("Copied {what}: {size}, to {}", taken.join(" and "))),
                };
                events.send(Event::Said(outcome)).ok();
            }
        });
        Self {
            copies: sender,
            running,
        }
    }

    /// Lets the last copy arrive, and a clipboard manager take it over.
    pub fn finish(self) {
        drop(self.copies);
        self.running.recv_timeout(Duration::from_millis(500)).ok();
    }

    pub fn copy(&self, text: String, what: String, terminal: &mut impl Write) {
        let to_terminal = to_terminal(&text, terminal);
        self.copies
            .send(Copy {
                text,
                what,
                to_terminal,
            })
            .ok();
    }
}

/// The old Windows console refuses OSC 52.
fn to_terminal(text: &str, terminal: &mut impl Write) -> Result<(), String> {
    if text.len() > LONGEST_FOR_TERMINAL {
        return Err(format!(
            "{} are too many for the terminal",
            text::count(text.lines().count(), "line")
        ));
    }
    crossterm::execute!(terminal, CopyToClipboard::to_clipboard_from(text))
        .map_err(|error| format!("the terminal does not take it ({error})"))
}

/// By default tmux drops an application's OSC 52, but passes on what `load-buffer -w` gives it (from tmux 3.2).
fn to_tmux(text: &str) -> bool {
    if var_os("TMUX").is_none() {
        return false;
    }
    feed_tmux(&["load-buffer", "-w", "-"], text).is_ok()
        || feed_tmux(&["load-buffer", "-"], text).is_ok()
}

fn feed_tmux(arguments: &[&str], text: &str) -> std::io::Result<()> {
    let mut tmux = Command::new("tmux")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let written = match tmux.stdin.take() {
        Some(mut input) => input.write_all(text.as_bytes()),
        None => Ok(()),
    };
    if !tmux.wait()?.success() {
        return Err(std::io::Error::other("tmux refused"));
    }
    written
}

fn to_desktop(desktop: &mut Option<arboard::Clipboard>, text: &str) -> bool {
    // Over ssh, this machine's own desktop is not the user's.
    let has_desktop = if cfg!(any(windows, target_os = "macos")) {
        var_os("SSH_CONNECTION").is_none()
    } else {
        var_os("DISPLAY").is_some()
    };
    if has_desktop && desktop.is_none() {
        *desktop = arboard::Clipboard::new().ok();
    }
    desktop
        .as_mut()
        .is_some_and(|desktop| desktop.set_text(text).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_that_refuses_a_copy_gives_a_reason() {
        let mut full: &mut [u8] = &mut [];
        assert!(
            to_terminal("facts", &mut full)
                .unwrap_err()
                .starts_with("the terminal does not take it")
        );
    }
}
