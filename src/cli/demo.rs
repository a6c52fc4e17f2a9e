//! The samples that `--demo` opens.

use std::{fs, io};

use tempfile::TempDir;

use super::args::Demo;
use crate::format::profile::Profile;
use crate::inventory::Limits;
use crate::load::{self, Input};

const LIBRARIES: [(&str, &[u8]); 2] = [
    (
        "bundle.hipfb",
        include_bytes!("../../fixtures/bundle.hipfb"),
    ),
    (
        "kernels.fatbin",
        include_bytes!("../../fixtures/kernels.fatbin"),
    ),
];
const MISTAKES: (&str, &[u8]) = (
    "mistakes.cubin",
    include_bytes!("../../fixtures/cases/advice/mistakes-sm_90a.cubin"),
);
const MISTAKES_SOURCE: &str = include_str!("../../fixtures/cases/advice/src/mistakes.cu");
pub(super) const TRACE_NAME: &str = "made-up-trace.json";
const TRACE: &[u8] = include_bytes!("../../fixtures/made-up-trace.json");

pub(super) fn inputs(demo: Demo) -> Vec<Input> {
    let samples = match demo {
        Demo::Code => &LIBRARIES[..],
        Demo::Profile => &[MISTAKES],
    };
    samples
        .iter()
        .map(|(name, bytes)| Input::memory(name, bytes.to_vec()))
        .collect()
}

pub(super) fn profile() -> Profile {
    load::profile::read(TRACE.to_vec().into(), None, Limits::default()).expect("a sound sample")
}

/// A folder with the source of the profile's kernels, which lasts until it is dropped.
pub(super) fn source_folder() -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("mistakes.cu"), MISTAKES_SOURCE)?;
    Ok(folder)
}
