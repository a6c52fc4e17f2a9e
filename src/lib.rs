//! Reads the AMD and NVIDIA GPU code inside libraries, wheels and folders, with no GPU and no toolkit.
//!
//! ```
//! use gpubrowse::{Filter, Inventory};
//!
//! let inventory = Inventory::open("fixtures/bundle.hipfb")?;
//! let kernels = inventory.kernels(&Filter::parse("gfx942 gemm")?);
//! assert!(kernels[0].demangled().contains("gemm"));
//! assert_eq!(kernels[0].number("wavefront_size"), Some(64));
//! # Ok::<(), gpubrowse::Error>(())
//! ```
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod analysis;
mod api;
mod cli;
mod format;
mod inventory;
mod name;
mod query;
mod report;
mod target;
mod text;
mod tui;

pub use api::{CodeObject, Error, Filter, Finding, Inventory, Kernel, Verdict};

/// The whole program, for `main.rs` alone. Not a part of the library's API.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
