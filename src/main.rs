//! The `gpubrowse` program.

use std::process::ExitCode;

fn main() -> color_eyre::Result<ExitCode> {
    // First, so that the browser's own panic hook restores the terminal before this one reports.
    color_eyre::install()?;
    Ok(gpubrowse::run_command_line())
}
