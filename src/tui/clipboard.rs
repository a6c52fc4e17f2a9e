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

pub(super) struct Clipboard {
    copies: Sender<(String, String)>,
    /// Disconnects when the thread ends.
    running: Receiver<()>,
}

impl Clipboard {
    /// tmux and the desktop may be slow to answer, and on X11 the text lives only as long as its owner.
    pub fn spawn(events: Sender<Event>) -> Self {
        let (sender, inbox) = mpsc::channel::<(String, String)>();
        let (alive, running) = mpsc::channel();
        std::thread::spawn(move || {
            let (_alive, mut desktop) = (alive, None);
            for (text, what) in inbox {
                let routes = [
                    ("the desktop", to_desktop(&mut desktop, &text)),
                    ("tmux", to_tmux(&text)),
                    ("the terminal", text.len() <= LONGEST_FOR_TERMINAL),
                ];
                let taken: Vec<_> = routes.iter().filter(|(_, taken)| *taken).map(|(route, _)| *route).collect();
                let size = text::count(text.lines().count(), "line");
                let outcome = match taken.is_empty() {
                    false => Ok(format!("Copied {what}: {size}, to {}", taken.join(" and "))),
                    true => Err(format!(
                        "Not copied: {size} are too many for the terminal. The command line can print them"
                    )),
                };
                events.send(Event::Said(outcome)).ok();
            }
        });
        Self { copies: sender, running }
    }

    /// Lets the last copy arrive, and a clipboard manager take it over.
    pub fn finish(self) {
        drop(self.copies);
        self.running.recv_timeout(Duration::from_millis(500)).ok();
    }

    pub fn copy(&self, text: String, what: String, terminal: &mut impl Write) -> std::io::Result<()> {
        if text.len() <= LONGEST_FOR_TERMINAL {
            crossterm::execute!(terminal, CopyToClipboard::to_clipboard_from(&text))?;
        }
        self.copies.send((text, what)).ok();
        Ok(())
    }
}

/// By default tmux drops an application's OSC 52, but passes on what `load-buffer -w` gives it (from tmux 3.2).
fn to_tmux(text: &str) -> bool {
    let load = |arguments: &[&str]| {
        let mut tmux = Command::new("tmux")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let written = tmux.stdin.take()?.write_all(text.as_bytes());
        tmux.wait().ok().filter(|status| status.success() && written.is_ok())
    };
    var_os("TMUX").is_some() && load(&["load-buffer", "-w", "-"]).or_else(|| load(&["load-buffer", "-"])).is_some()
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
    desktop.as_mut().is_some_and(|desktop| desktop.set_text(text).is_ok())
}
