//! Runs the real binary, and the vendors' programs that it is compared with.

pub mod build;
pub mod metal;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

pub fn fixture_bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// A bare gfx1100 code object, with the kernels `crowded` and `halve`.
pub fn gfx1100() -> Vec<u8> {
    fixture_bytes("cases/amd/spills-two-notes.hsaco")
}

/// A bare gfx1030 code object, with four kernels.
pub fn gfx1030() -> Vec<u8> {
    fixture_bytes("cases/amd/descriptor-mismatch.hsaco")
}

/// A bare sm_120 cubin, with `saxpy` and one more kernel.
pub fn sm_120() -> Vec<u8> {
    fixture_bytes("cases/nvidia/sm120.cubin")
}

/// An sm_80 PTX module with one kernel.
pub fn ptx(kernel: &str) -> Vec<u8> {
    format!(
        ".version 7.0\n.target sm_80\n.address_size 64\n.entry {kernel}(.param .u32 n) {{ ret; }}\n"
    )
    .into_bytes()
}

/// The binary, kept apart from the settings of whoever runs the tests.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpubrowse"));
    command.env(
        "XDG_CONFIG_HOME",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-config"),
    );
    for name in ["NO_COLOR", "CLICOLOR_FORCE", "COLUMNS", "TMUX"] {
        command.env_remove(name);
    }
    command
}

/// Runs the binary in `fixtures/`.
pub fn gpubrowse(args: &[&str]) -> Run {
    Run::of(command().current_dir(fixture("")).args(args))
}

/// The path of a fixture, as an argument.
pub fn fixture_arg(name: &str) -> String {
    fixture(name).into_os_string().into_string().unwrap()
}

pub struct Run {
    /// None when a signal ended the program.
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::with_input(command, &[])
    }

    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            // The program is free to stop reading early.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            bytes: output.stdout,
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stderr: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}; stderr: {}", self.stderr))
    }

    /// The list of an `objects`, `kernels`, `show`, `targets` or `check` document.
    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        let json = self.json();
        let list = ["objects", "kernels", "files", "findings"]
            .iter()
            .find_map(|key| json[key].as_array());
        list.expect("a list of rows").clone()
    }

    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<Value> {
        self.rows()
            .iter()
            .map(|row| {
                row.get(field)
                    .unwrap_or_else(|| panic!("no {field} in {row}"))
                    .clone()
            })
            .collect()
    }

    /// The `file` of each row, with the same separator on every system.
    #[track_caller]
    pub fn files(&self) -> Vec<String> {
        self.column("file")
            .iter()
            .map(|file| file.as_str().unwrap().replace('\\', "/"))
            .collect()
    }

    /// The `problems` of all rows, one a line.
    #[track_caller]
    pub fn problems(&self) -> String {
        let lists = self.column("problems");
        lists
            .iter()
            .flat_map(|list| list.as_array().unwrap())
            .map(|text| format!("{}\n", text.as_str().unwrap()))
            .collect()
    }
}

/// A temporary folder to write inputs to and to run programs in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn command(&self) -> Command {
        let mut command = command();
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(self.command().args(args))
    }

    pub fn json(&self, args: &[&str]) -> Run {
        Run::of(self.command().args(args).args(["--format", "json"]))
    }

    /// Runs a vendor's program, which must succeed.
    #[track_caller]
    pub fn tool(&self, program: &Path, args: &[impl AsRef<OsStr>]) -> Run {
        Run::of(Command::new(program).current_dir(self.0.path()).args(args)).exits(0)
    }
}

/// A vendor's program on PATH. Without it the test is skipped, or fails under GPUBROWSE_REQUIRE_TOOLS.
pub fn tool(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .map(|folder| folder.join(&file))
        .find(|path| path.is_file());
    if found.is_none() {
        assert!(
            env::var_os("GPUBROWSE_REQUIRE_TOOLS").is_none(),
            "{name} is not on PATH"
        );
        // Unlike eprintln!, this is not hidden when the test passes.
        let test = thread::current().name().unwrap_or("a test").to_owned();
        writeln!(std::io::stderr(), "skipped {test}: {name} is not on PATH").ok();
    }
    found
}
