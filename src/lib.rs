//! Reads the AMD and NVIDIA GPU code inside libraries, wheels and folders, with no GPU and no toolkit.
#![warn(missing_docs)]
#![deny(unsafe_code)]
#![allow(dead_code, unused_imports)]

mod analysis;
mod cli;
mod format;
mod inventory;
mod name;
mod query;
mod report;
mod target;
mod text;

/// The whole program, for `main.rs` alone. Not a part of the library's API.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
