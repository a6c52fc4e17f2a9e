//! Text from a file stays text, wherever it is printed.

use std::io::Read;
use std::process::Stdio;

use crate::common::build::{self, hip_id};
use crate::common::{Run, Scratch, gfx1100, ptx};

/// The gfx1100 object, with its kernel `crowded` renamed to seven other bytes.
fn with_kernel_named(name: &[u8; 7]) -> Vec<u8> {
    regex::bytes::Regex::new("crowded")
        .unwrap()
        .replace_all(&gfx1100(), regex::bytes::NoExpand(name))
        .into_owned()
}

#[track_caller]
fn assert_harmless(run: Run, command: &str) {
    let said = (run.stdout + &run.stderr).replace("\r\n", "\n");
    assert!(
        !said.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)),
        "{command}: {said:?}"
    );
}

#[test]
fn control_characters_never_reach_the_output() {
    let code = with_kernel_named(b"\x1b[2J\x07\xc2\x9b");
    let bundle = build::bundle(&[(hip_id("gfx1100\x1b[1m"), &code[..])], 8);
    let members = [
        ("a\x1b]0;title\x07\r.so", &bundle[..]),
        ("cut\x1b[H.so", &bundle[..bundle.len() - 100]),
    ];
    let scratch = Scratch::new();
    scratch.write("x.whl", build::wheel(&members));
    let listings = [
        "targets",
        "objects",
        "kernels",
        "show",
        "descriptor",
        "extract -o out",
    ];
    let analyses = [
        "check",
        "runs-on gfx1030",
        "size --by file",
        "size --by kernel",
        "diff",
    ];
    let formats =
        ["json", "jsonl", "csv", "markdown"].map(|format| format!("kernels --format {format}"));
    for command in listings
        .into_iter()
        .chain(analyses)
        .chain(formats.iter().map(String::as_str))
    {
        let run = scratch
            .run(
                &command
                    .split(' ')
                    .chain(["x.whl", "missing\x1b[1m"])
                    .collect::<Vec<_>>(),
            )
            .exits(2);
        assert_harmless(run, command);
    }
    let run = scratch
        .write("old", gfx1100())
        .write("new", &code)
        .run(&["diff", "old", "new"])
        .exits(0);
    assert!(run.stdout.contains("[2J"), "{}", run.stdout);
    assert_harmless(run, "diff");
    assert!(!scratch.list("out").concat().contains(char::is_control));
    assert_eq!(
        scratch.json(&["kernels", "x.whl"]).column("name")[0],
        "\x1b[2J\x07\u{9b}"
    );
}

#[test]
fn a_csv_cell_is_never_a_formula() {
    let scratch = Scratch::new();
    for name in [
        b"=SUM(1)",
        b"+SUM(1)",
        b"-SUM(1)",
        b"@SUM(1)",
        b"\t=SUM()",
        b"\",=SUM,",
    ] {
        let run = scratch
            .write("=file", with_kernel_named(name))
            .run(&["kernels", "=file", "--format", "csv"])
            .exits(0);
        let rows: Vec<_> = csv::Reader::from_reader(&run.bytes[..])
            .into_records()
            .map(Result::unwrap)
            .collect();
        assert!(
            rows.len() == 2 && rows[0].iter().any(|cell| cell.contains("SUM")),
            "{}",
            run.stdout
        );
        assert!(
            !rows
                .iter()
                .flatten()
                .any(|cell| cell.starts_with(['=', '+', '-', '@', '\t'])),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn markdown_stays_a_table() {
    let scratch = Scratch::new();
    let cell_edge = regex::Regex::new(r"\\.|\|").unwrap();
    for name in [b"a|b||c|", b"a\n| b\r|", b"a\\|b\\\\|"] {
        let run = scratch
            .write("code", with_kernel_named(name))
            .run(&["kernels", "code", "--format", "markdown"])
            .exits(0);
        let edges = |line| {
            cell_edge
                .find_iter(line)
                .filter(|found| found.as_str() == "|")
                .count()
        };
        let lines: Vec<_> = run.stdout.lines().map(edges).collect();
        assert!(lines[0] > 2 && lines == [lines[0]; 4], "{}", run.stdout);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let kernels: String = (0..20_000)
        .map(|number| format!(".entry kernel_{number} {{ ret; }}\n"))
        .collect();
    let scratch = Scratch::new();
    scratch.write("many.ptx", [ptx("first"), kernels.into_bytes()].concat());
    let formats = ["table", "json", "jsonl", "csv", "markdown"]
        .map(|format| format!("kernels --format {format}"));
    for command in formats.iter().map(String::as_str).chain(["show", "source"]) {
        let mut program = scratch.command();
        program
            .args(command.split(' '))
            .arg("many.ptx")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = program.spawn().unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 16])
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stderr)
            ),
            (Some(0), ""),
            "{command}"
        );
    }
}

/// All that the program writes to a terminal.
#[cfg(unix)]
fn on_a_terminal(scratch: &Scratch, args: &[&str], no_color: bool) -> String {
    let size = portable_pty::PtySize {
        rows: 24,
        cols: 100,
        ..Default::default()
    };
    let pty = portable_pty::native_pty_system().openpty(size).unwrap();
    let mut command = portable_pty::CommandBuilder::new(env!("CARGO_BIN_EXE_gpubrowse"));
    command.args(args);
    command.cwd(scratch.path(""));
    command.env_clear();
    command.env("TERM", "xterm-256color");
    command.env("XDG_CONFIG_HOME", scratch.path("no-config"));
    if no_color {
        command.env("NO_COLOR", "1");
    }
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let mut written = Vec::new();
    pty.master
        .try_clone_reader()
        .unwrap()
        .read_to_end(&mut written)
        .unwrap();
    assert!(child.wait().unwrap().success());
    String::from_utf8_lossy(&written).into_owned()
}

#[cfg(unix)]
#[test]
fn only_a_terminal_without_no_color_gets_styles() {
    let style = regex::Regex::new(r"\x1b\[[\d;]*m").unwrap();
    let scratch = Scratch::new();
    scratch.write("code", gfx1100());
    assert!(style.is_match(&on_a_terminal(&scratch, &["kernels", "code"], false)));
    for command in ["targets", "objects", "kernels", "show", "descriptor"] {
        let plain = on_a_terminal(&scratch, &[command, "code"], true);
        assert!(
            !plain.is_empty() && !style.is_match(&plain),
            "{command}: {plain:?}"
        );
        assert!(
            !scratch
                .run(&[command, "code"])
                .exits(0)
                .stdout
                .contains('\x1b'),
            "{command}"
        );
    }
}

#[cfg(unix)]
#[test]
fn source_is_exact_in_a_pipe_and_harmless_on_a_terminal() {
    let module = [ptx("k"), b"// \x1b]0;title\x07\x1b[2J\n".to_vec()].concat();
    let scratch = Scratch::new();
    assert_eq!(
        scratch
            .write("k.ptx", &module)
            .run(&["source", "k.ptx"])
            .exits(0)
            .bytes,
        module
    );
    let shown = on_a_terminal(&scratch, &["source", "k.ptx"], true);
    assert!(
        shown.contains("title") && !shown.contains("\x1b]0") && !shown.contains("\x1b[2J"),
        "{shown:?}"
    );
}
