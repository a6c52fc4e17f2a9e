//! The tests of the program and of the library, as their users see them.

#[path = "../common/mod.rs"]
mod common;

mod advice;
mod agreement;
mod amd;
mod api;
#[cfg(unix)]
mod bad_days;
#[cfg(unix)]
mod changing_files;
mod damage;
mod disasm;
mod doctor;
mod findings;
mod fuzz_findings;
mod gates;
mod harmless;
mod inputs;
mod inside;
mod intel;
mod layers;
#[cfg(target_os = "linux")]
mod linking;
#[cfg(unix)]
mod machines;
mod manual;
mod metal;
mod nvidia;
mod profiles;
#[cfg(unix)]
mod prune;
mod samples;
mod shipping;
mod silence;
#[cfg(unix)]
mod terminal;
