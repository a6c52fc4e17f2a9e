//! The user's editor, at a line of a file.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::text;

/// From `$VISUAL` or `$EDITOR`. No shell sees the path, and it is absolute, so that it cannot be taken for an option.
pub(super) fn command(path: &Path, line: u32) -> Result<Command, String> {
    let setting = ["VISUAL", "EDITOR"].iter().find_map(|name| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.trim().is_empty())
    });
    let words = shell_words::split(&setting.ok_or("Set VISUAL or EDITOR to open the source")?)
        .map_err(|error| format!("The editor's command: {error}"))?;
    let (program, options) = words.split_first().ok_or("The editor's command is empty")?;
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let mut command = Command::new(program);
    command
        .args(options)
        .args(place(text::base_name(program), path.into(), line));
    // Our own input may be a pipe.
    if let Ok(keyboard) = std::fs::File::open("/dev/tty")
        && cfg!(target_os = "linux")
    {
        command.stdin(keyboard);
    }
    Ok(command)
}

fn place(program: &str, mut path: OsString, line: u32) -> Vec<OsString> {
    match program.trim_end_matches(".exe").trim_end_matches(".cmd") {
        name @ ("code" | "codium" | "cursor" | "subl" | "zed" | "hx") => {
            path.push(format!(":{line}"));
            if matches!(name, "code" | "codium" | "cursor") {
                vec!["--goto".into(), path]
            } else {
                vec![path]
            }
        }
        "notepad" => vec![path],
        _ => vec![format!("+{line}").into(), path],
    }
}
