//! Things that go wrong around the program, and what it must do then.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use crate::common::build::{self, Method};
use crate::common::{Run, Scratch, command, fixture, fixture_arg, fixture_bytes, ptx};

const PROGRAM: &str = env!("CARGO_BIN_EXE_gpubrowse");
const CUBIN: &str = "cases/nvidia/sm90a.cubin";
const BUNDLE: &str = "cases/amd/generic-gfx11.hipfb";
const OTHER_BUNDLE: &str = "cases/amd/generic-gfx9-4.hipfb";

fn padded_cubin(size: usize) -> Vec<u8> {
    let mut bytes = fixture_bytes(CUBIN);
    bytes.resize(size, 0);
    bytes
}

/// Runs a shell script in which `$0` is the program.
fn shell(scratch: &Scratch, script: &str) -> Run {
    Run::of(
        Command::new("sh")
            .current_dir(scratch.path(""))
            .args(["-c", script, PROGRAM]),
    )
}

#[test]
fn a_gate_keeps_its_status_behind_a_closed_pipe() {
    let gates: [&[&str]; 3] = [
        &["check", "cases/amd/truncated.hipfb"],
        &["runs-on", "V100", CUBIN],
        &["diff", BUNDLE, OTHER_BUNDLE, "--fail-on", "processors"],
    ];
    for gate in gates {
        let (_, writer) = io::pipe().unwrap();
        let status = command()
            .current_dir(fixture(""))
            .args(gate)
            .stdout(writer)
            .stderr(Stdio::null())
            .status();
        assert_eq!(status.unwrap().code(), Some(1), "{gate:?}");
    }
}

#[test]
fn a_baseline_is_read_as_ci_keeps_it() {
    let scratch = Scratch::new();
    let bundle = fixture_arg(BUNDLE);
    let saved = scratch.json(&["kernels", &bundle]).bytes;
    scratch
        .write("old.json.gz", build::gzip(&saved))
        .write("old.json.zst", Method::Zstd.pack(&saved));
    scratch.write("old.zip", build::wheel(&[("old.json", &saved)]));
    scratch.write(
        "old.jsonl",
        scratch
            .run(&["kernels", &bundle, "--format", "jsonl"])
            .bytes,
    );
    for old in ["old.json.gz", "old.json.zst", "old.zip", "old.jsonl"] {
        scratch
            .run(&["diff", old, &bundle, "--fail-on", "processors"])
            .exits(0);
        scratch
            .run(&[
                "diff",
                old,
                &fixture_arg(OTHER_BUNDLE),
                "--fail-on",
                "processors",
            ])
            .exits(1);
    }
}

#[test]
fn a_gate_with_nothing_to_compare_is_refused() {
    let scratch = Scratch::new();
    let bundle = fixture_arg(BUNDLE);
    scratch.write("empty/readme", "no code");
    scratch.write(
        "cut.json",
        scratch
            .json(&["kernels", &bundle, "--columns", "name,kind,target,file"])
            .bytes,
    );
    for (old, new, gate, why) in [
        (
            "empty",
            &*bundle,
            "kernels,processors",
            "the old side has no GPU code",
        ),
        (&bundle, "empty", "spills", "the new side has no kernel"),
        (
            "cut.json",
            &bundle,
            "params",
            "the saved output has no `params`",
        ),
    ] {
        let run = scratch.run(&["diff", old, new, "--fail-on", gate]).exits(2);
        assert!(run.stderr.contains(why), "{}", run.stderr);
    }
    scratch
        .run(&["diff", &bundle, "empty", "--fail-on", "processors,spills"])
        .exits(1);
}

/// The data limit counts the heap and private mappings, which is what would grow.
#[cfg(target_os = "linux")]
#[test]
fn many_small_members_and_a_long_pipe_fit_into_little_memory() {
    let scratch = Scratch::new();
    let cubin = padded_cubin(200_000);
    let names: Vec<_> = (0..1000).map(|index| format!("k{index}.cubin")).collect();
    scratch.write(
        "many.whl",
        build::wheel(
            &names
                .iter()
                .map(|name| (&**name, &*cubin))
                .collect::<Vec<_>>(),
        ),
    );
    scratch.write("bundle", fixture_bytes(BUNDLE));
    let limited = "ulimit -d 120000; export RAYON_NUM_THREADS=2";
    assert_eq!(
        shell(
            &scratch,
            &format!("{limited}; \"$0\" objects many.whl --format json")
        )
        .exits(0)
        .rows()
        .len(),
        1000
    );
    let piped =
        format!("{limited}; (cat bundle; head -c 160000000 /dev/zero) | \"$0\" diff - bundle");
    assert!(
        shell(&scratch, &piped)
            .exits(0)
            .stdout
            .starts_with("No change")
    );
}

#[test]
fn a_symbol_that_would_stall_the_demangler_stays_mangled() {
    let scratch = Scratch::new();
    let symbol = format!("_Z1kI{}", "S_I".repeat(60));
    scratch.write("k.ptx", ptx(&symbol));
    assert_eq!(
        scratch
            .json(&["kernels", "k.ptx"])
            .exits(0)
            .column("demangled"),
        [&*symbol]
    );
}

#[test]
fn a_full_disk_leaves_no_cut_file() {
    let scratch = Scratch::new();
    scratch.write("k.cubin", fixture_bytes(CUBIN));
    shell(
        &scratch,
        "trap '' XFSZ; ulimit -f 4; \"$0\" extract k.cubin -o out",
    )
    .exits(2);
    assert_eq!(scratch.list("out"), [""; 0]);
}

#[test]
fn extracting_again_replaces_the_files_but_never_an_input() {
    let scratch = Scratch::new();
    scratch
        .write("in/a.ptx", ptx("a"))
        .write("in/b.ptx", ptx("b"));
    scratch.run(&["extract", "in", "-o", "out"]).exits(0);
    let names = scratch.list("out");
    scratch.write(&format!("out/{}", names[0]), "stale");
    scratch
        .run(&["extract", "in", "-o", "out", "--force"])
        .exits(0);
    assert_eq!(
        (
            scratch.read(&format!("out/{}", names[0])),
            scratch.list("out")
        ),
        (ptx("a"), names)
    );
}

#[test]
fn an_unusable_temporary_folder_is_not_the_fault_of_the_input() {
    let scratch = Scratch::new();
    let cubin = padded_cubin(30_000_000);
    scratch.write("big.whl", build::wheel(&[("k.cubin", &cubin)]));
    for path in ["big.whl", "-"] {
        let run = Run::with_input(
            scratch
                .command()
                .env("TMPDIR", "missing")
                .args(["check", path]),
            &cubin,
        )
        .exits(2);
        assert!(
            run.stderr.contains("TMPDIR") && !run.stdout.contains("malformed"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn an_interrupt_leaves_no_files() {
    let scratch = Scratch::new();
    let slow = "#!/bin/sh\ncase \"$1\" in --version|-V) echo 'release 13.5, V13.5.1'; exit;; esac\ntouch began; sleep 5\n";
    scratch.write("slow", slow).write("tmp/kept", "");
    fs::set_permissions(scratch.path("slow"), fs::Permissions::from_mode(0o755)).unwrap();
    let arguments = ["disasm", &fixture_arg(CUBIN), "--nvdisasm", "./slow"];
    let mut child = scratch
        .command()
        .env("TMPDIR", scratch.path("tmp"))
        .args(arguments)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while !scratch.path("began").exists() {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    }
    Command::new("kill")
        .args(["-INT", &child.id().to_string()])
        .status()
        .unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), scratch.list("tmp")),
        (None, vec!["kept".to_owned()])
    );
}

#[test]
fn a_checkout_without_its_large_files_says_so() {
    let scratch = Scratch::new();
    scratch.write("checkout/bundle", fixture_bytes(BUNDLE));
    scratch.write(
        "checkout/libops.so",
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 27423\n",
    );
    let run = scratch.run(&["kernels", "checkout"]).exits(0);
    assert!(
        run.stderr.contains("libops.so: it is a Git LFS pointer") && run.stdout.contains("halve")
    );
}

#[test]
fn a_link_to_a_split_library_finds_the_archives_beside_the_real_file() {
    let scratch = Scratch::new();
    symlink(
        fixture("cases/faults/kpack-install/lib/libops.so.1"),
        scratch.path("libops.so"),
    )
    .unwrap();
    assert_eq!(
        scratch
            .json(&["runs-on", "MI300X", "libops.so"])
            .exits(0)
            .column("verdict"),
        ["native"]
    );
}

#[test]
fn the_browser_ends_when_its_terminal_closes_without_a_signal() {
    let pair = portable_pty::native_pty_system()
        .openpty(Default::default())
        .unwrap();
    let script = [
        "sh",
        "-c",
        "trap '' HUP; \"$0\" \"$1\"; :",
        PROGRAM,
        &fixture_arg(BUNDLE),
    ];
    let mut child = pair
        .slave
        .spawn_command(portable_pty::CommandBuilder::from_argv(
            script.map(Into::into).into(),
        ))
        .unwrap();
    let mut reader = pair.master.try_clone_reader().unwrap();
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains("halve") {
        let mut buffer = [0; 4096];
        let length = reader.read(&mut buffer).unwrap();
        seen.extend(&buffer[..length]);
    }
    drop((reader, pair));
    let has_ended = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(100));
        child.try_wait().unwrap().is_some()
    });
    child.kill().ok();
    assert!(has_ended);
}
