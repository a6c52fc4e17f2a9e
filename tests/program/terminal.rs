//! The real program in a real pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

const PROGRAM: &str = env!("CARGO_BIN_EXE_gpubrowse");
const BUNDLE: &str = "fixtures/bundle.hipfb";
/// Only reached when something hangs.
const DEADLINE: Duration = Duration::from_secs(60);

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    raw: Vec<u8>,
    modes_before: String,
}

impl Terminal {
    fn run(command: &[&str], width: u16) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize {
                rows: 30,
                cols: width,
                ..PtySize::default()
            })
            .unwrap();
        let modes_before = format!("{:?}", pair.master.get_termios().unwrap().local_flags);
        let mut builder = CommandBuilder::from_argv(command.iter().map(Into::into).collect());
        builder.cwd(env!("CARGO_MANIFEST_DIR"));
        builder.env("TERM", "xterm-256color");
        // Neither the user's settings nor the user's clipboard.
        for name in ["XDG_CONFIG_HOME", "HOME"].iter() {
            builder.env(name, env!("CARGO_TARGET_TMPDIR"));
        }
        builder.env("SSH_CONNECTION", "none");
        for name in ["TMUX", "DISPLAY", "NO_COLOR"].iter() {
            builder.env_remove(name);
        }
        let child = pair.slave.spawn_command(builder).unwrap();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..length].to_vec()).ok();
            }
        });
        let parser = vt100::Parser::new(
            NonZeroU16::new(30).unwrap(),
            NonZeroU16::new(width).unwrap(),
            0,
        );
        let keyboard = pair.master.take_writer().unwrap();
        Self {
            child,
            master: pair.master,
            keyboard,
            output,
            parser,
            raw: Vec::new(),
            modes_before,
        }
    }

    fn screen(&self) -> String {
        self.parser.screen().contents()
    }

    fn take(&mut self, bytes: &[u8]) {
        self.parser.process(bytes);
        self.raw.extend(bytes);
    }

    #[track_caller]
    fn wait(&mut self, until: impl Fn(&Self) -> bool) -> &mut Self {
        while !until(self) {
            let Ok(bytes) = self.output.recv_timeout(DEADLINE) else {
                panic!("it never came:\n{}", self.screen())
            };
            self.take(&bytes);
        }
        self
    }

    #[track_caller]
    fn sees(&mut self, words: &str) -> &mut Self {
        self.wait(|terminal| terminal.screen().contains(words))
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn signal(&mut self, name: &str) -> &mut Self {
        assert!(
            Command::new("sh")
                .args([
                    "-c",
                    &format!("kill -{name} {}", self.child.process_id().unwrap())
                ])
                .status()
                .unwrap()
                .success()
        );
        self
    }

    fn is_restored(&self) -> bool {
        let screen = self.parser.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    /// Waits for the end, and checks that the terminal is as it was.
    #[track_caller]
    fn end(&mut self) -> ExitStatus {
        while let Ok(bytes) = self.output.recv_timeout(DEADLINE) {
            self.take(&bytes);
        }
        assert!(self.is_restored(), "{}", self.screen());
        assert_eq!(
            format!("{:?}", self.master.get_termios().unwrap().local_flags),
            self.modes_before
        );
        self.child.wait().unwrap()
    }

    /// What the last OSC 52 sequence put on the clipboard.
    fn clipboard(&self) -> String {
        const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        let raw = String::from_utf8_lossy(&self.raw);
        let digits = raw
            .rsplit_once("\x1b]52;c;")
            .unwrap()
            .1
            .chars()
            .map_while(|c| DIGITS.find(c));
        let bits: String = digits.map(|digit| format!("{digit:06b}")).collect();
        String::from_utf8(
            (0..bits.len() / 8)
                .map(|at| u8::from_str_radix(&bits[at * 8..][..8], 2).unwrap())
                .collect(),
        )
        .unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
    }
}

#[test]
fn filter_by_a_generic_processor_copy_and_quit() {
    let mut terminal = Terminal::run(&[PROGRAM, BUNDLE], 90);
    terminal.sees("Kernels · 13 ").sees("1 of 6 copies");
    // Before Enter: a range over six processors has become one number.
    terminal.press("/gfx9-4-generic").wait(|terminal| {
        let screen = terminal.screen();
        screen.contains("On gfx9-4-generic")
            && !screen.contains("gfx90a")
            && !screen.contains("20–28")
    });
    terminal.press("\ry").sees("Copied the facts of attention");
    let copied = terminal.clipboard();
    assert!(
        copied.starts_with("nn::attention(")
            && copied.contains("gfx9-4-generic")
            && !copied.contains("gfx942"),
        "{copied}"
    );
    assert!(terminal.press("q").end().success());
}

#[test]
fn the_sample_profile_leads_to_its_source() {
    let mut terminal = Terminal::run(&[PROGRAM, "--demo=profile"], 160);
    terminal.sees("64 of 64 warps").press("\r");
    terminal.sees("KERNEL product_slow");
    assert!(terminal.press("q").end().success());
}

#[test]
fn sigterm_restores_the_terminal() {
    let status = Terminal::run(&[PROGRAM, "--demo"], 100)
        .sees("gemm_tiled")
        .signal("TERM")
        .end();
    assert!(
        status
            .signal()
            .is_some_and(|name| name.contains("Terminated")),
        "{status:?}"
    );
}

#[test]
fn suspending_gives_the_terminal_back_until_it_resumes() {
    let mut terminal = Terminal::run(&[PROGRAM, BUNDLE], 100);
    terminal
        .sees("gemm_tiled")
        .press("\x1a")
        .wait(Terminal::is_restored);
    // A SIGCONT that comes before the stop is lost.
    while terminal.is_restored() {
        let bytes = terminal
            .signal("CONT")
            .output
            .recv_timeout(Duration::from_millis(100))
            .unwrap_or_default();
        terminal.take(&bytes);
    }
    assert!(terminal.sees("gemm_tiled").press("q").end().success());
}

#[test]
fn an_unreadable_path_ends_with_its_cause() {
    let mut terminal = Terminal::run(&[PROGRAM, "absent.so"], 100);
    assert_eq!(terminal.end().exit_code(), 2);
    terminal.sees("cannot read absent.so");
}

#[test]
fn keys_work_with_a_pipe_on_standard_input() {
    let mut terminal = Terminal::run(&["sh", "-c", "cat \"$1\" | \"$0\" -", PROGRAM, BUNDLE], 100);
    terminal
        .sees("gemm_tiled")
        .press("ro")
        .sees("Code objects · 6 ");
    assert!(terminal.press("q").end().success());
}

#[test]
fn a_file_that_is_truncated_while_open_is_noticed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy("fixtures/cases/nvidia/plain.fatbin", &file).unwrap();
    // Large enough to be mapped.
    file.as_file().set_len(1 << 20).unwrap();
    let mut terminal = Terminal::run(&[PROGRAM, file.path().to_str().unwrap()], 100);
    terminal.sees("1 of 3 copies");
    file.as_file().set_len(100).unwrap();
    terminal
        .sees("changed on disk: r reloads")
        .press(">>>")
        .sees("has changed since");
    assert!(
        terminal
            .press("r")
            .sees("1 error")
            .press("q")
            .end()
            .success()
    );
}

#[test]
fn tables_fit_the_terminal_and_honour_no_color() {
    let mut terminal = Terminal::run(
        &[
            "env",
            "NO_COLOR=1",
            PROGRAM,
            "kernels",
            BUNDLE,
            "-t",
            "gfx942",
        ],
        60,
    );
    assert!(terminal.end().success());
    let printed = String::from_utf8_lossy(&terminal.raw).into_owned();
    assert!(
        printed.lines().count() == 14
            && printed.lines().all(|line| line.chars().count() <= 60)
            && !printed.contains('\x1b'),
        "{printed}"
    );
}
