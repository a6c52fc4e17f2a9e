//! Running another program: without a shell, for a limited time, and only while its answer is wanted.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::text;

/// Several times the listing of the largest kernel that we have seen.
const MOST_OUTPUT: u64 = 256 << 20;
const POLL: Duration = Duration::from_millis(4);

pub(crate) enum Failure {
    /// In words that follow the program's name.
    Refused(String),
    TooSlow,
    Cancelled,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Refused(format!("cannot be run: {error}"))
    }
}

/// A program on PATH.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(|folder| folder.join(&file))
        .find(|path| path.is_file())
}

/// Returns what the program printed.
pub(crate) fn run(
    program: &Path,
    arguments: &[OsString],
    time_limit: Duration,
    cancelled: &dyn Fn() -> bool,
) -> Result<String, Failure> {
    // Files, unlike pipes, never fill up, and need no thread to drain them.
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    // LLVM would take seconds over a stack trace that nobody reads.
    let mut child = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").spawn()?;
    let status = match wait(&mut child, [&stdout, &stderr], time_limit, cancelled) {
        Ok(status) => status,
        Err(failure) => {
            child.kill().ok();
            // A program that hangs in a driver outlives the signal.
            std::thread::spawn(move || child.wait());
            return Err(failure);
        }
    };
    if status.success() {
        return Ok(read(stdout)?);
    }
    // nvidia-smi complains on stdout.
    let complaints = read(stderr)? + &read(stdout)?;
    let ending = if status.code().is_some() {
        "failed"
    } else {
        "crashed"
    };
    let mut refusal = format!("{ending} ({status})");
    let gist = gist(&complaints);
    if !gist.is_empty() {
        refusal += &format!(": {}", text::clip(&gist, 300));
    }
    Err(Failure::Refused(refusal))
}

/// The first words of the first line that speaks of an error, else of the very first.
fn gist(complaints: &str) -> String {
    let telling = complaints.lines().find(|line| speaks_of_error(line));
    let line = telling.or(complaints.lines().next()).unwrap_or_default();
    let words: Vec<_> = line.split_whitespace().take(60).collect();
    words.join(" ")
}

fn speaks_of_error(line: &str) -> bool {
    line.contains("error") || line.contains("ERROR") || line.contains("fatal")
}

fn wait(
    child: &mut Child,
    outputs: [&File; 2],
    time_limit: Duration,
    cancelled: &dyn Fn() -> bool,
) -> Result<ExitStatus, Failure> {
    let started = Instant::now();
    loop {
        let status = child.try_wait()?;
        if outputs.into_iter().any(is_too_long) {
            let most = text::bytes(MOST_OUTPUT);
            return Err(Failure::Refused(format!("printed more than {most}")));
        }
        if let Some(status) = status {
            return Ok(status);
        }
        if cancelled() {
            return Err(Failure::Cancelled);
        }
        if started.elapsed() > time_limit {
            return Err(Failure::TooSlow);
        }
        std::thread::sleep(POLL);
    }
}

fn is_too_long(output: &File) -> bool {
    output
        .metadata()
        .is_ok_and(|metadata| metadata.len() > MOST_OUTPUT)
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_program_is_not_waited_for() {
        let started = Instant::now();
        let minute = Duration::from_secs(60);
        assert!(matches!(
            run(Path::new("sleep"), &["60".into()], minute, &|| true),
            Err(Failure::Cancelled)
        ));
        assert!(started.elapsed() < minute / 2);
    }
}
