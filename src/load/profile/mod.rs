//! Opens a profiler's file, plain or compressed, and brings the code that it holds.

mod database;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::Input;
use super::codec::Frames;
use super::spool::spool;
use crate::blob::Blob;
use crate::format::profile::{self, Profile, Recorder, kineto, nsight_compute, rocprof, tables};
use crate::format::sniff::{self, Content};
use crate::inventory::{Allowance, DiskFile, Limits, Origin, Package, ReadError};

/// What the cubins of a report are called, before their numbers.
const CUBIN_LABEL: &str = "the report's cubin ";

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProfileError {
    #[error(
        "it is no profile that we know: a PyTorch trace, Nsight Systems' SQLite or CSV, an Nsight Compute report, or rocprof's CSV, JSON or rocpd"
    )]
    Unknown,
    #[error("{0}")]
    NeedsExport(String),
    #[error(transparent)]
    Unreadable(#[from] ReadError),
}

/// Reads a mapping, and gives its pages back as it goes.
struct Releasing<R> {
    stream: R,
    bytes: Blob,
    /// How much more may come.
    room: u64,
    limits: Limits,
}

impl<R: Read> Read for Releasing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.bytes.slice(0..length).release();
        self.room = self
            .room
            .checked_sub(length as u64)
            .ok_or_else(|| io::Error::other(ReadError::TooMuch(self.limits.total)))?;
        Ok(length)
    }
}

/// `-` is standard input.
pub(crate) fn open(path: &Path, limits: Limits) -> Result<Profile, ProfileError> {
    if path.is_dir() {
        return Err(ReadError::NotRegular.into());
    }
    if path.is_file() {
        return read(DiskFile::regular(path)?.produce()?, Some(path), limits);
    }
    read(
        Input::path(path).spooled(&Allowance::new(limits))?,
        None,
        limits,
    )
}

/// `path` is where the bytes lie, if they are a file on disk.
pub(crate) fn read(
    bytes: Blob,
    mut path: Option<&Path>,
    limits: Limits,
) -> Result<Profile, ProfileError> {
    let mut stream: Box<dyn Read> = Box::new(&bytes[..]);
    if let Content::Compressed(codec) = sniff::content(&bytes.slice(0..sniff::HEAD)) {
        stream = Box::new(Frames::new(codec, &bytes).map_err(ReadError::damaged)?);
        path = None;
    }
    let stream = Releasing {
        stream,
        bytes: bytes.clone(),
        room: limits.total.most,
        limits,
    };
    let mut stream = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream);
    let mut head = Vec::new();
    let damage = stream
        .by_ref()
        .take(profile::HEAD as u64)
        .read_to_end(&mut head)
        .err();
    let stream = head.chain(stream);
    let mut profile = match Recorder::of(&head).ok_or(ProfileError::Unknown)? {
        Recorder::Kineto => kineto::read(stream),
        Recorder::Rocprof => rocprof::read(stream),
        Recorder::Table => tables::read(stream),
        Recorder::NsightCompute => nsight_compute::read(stream),
        Recorder::Database if path.is_some() => database::read(&bytes, path)?,
        Recorder::Database => {
            let plain = spool(stream, |size, _| limits.admit_buffer(size).map(|()| true))?;
            let mut profile = database::read(&plain.bytes, None)?;
            plain
                .damage
                .into_iter()
                .for_each(|damage| profile.report(damage));
            profile
        }
        Recorder::Other(what_to_do) => {
            let file = path.map_or("FILE".into(), Path::to_string_lossy);
            return Err(ProfileError::NeedsExport(what_to_do.replace("FILE", &file)));
        }
    };
    damage
        .into_iter()
        .for_each(|damage| profile.report(format_args!("it is cut short or damaged: {damage}")));
    profile.finish();
    Ok(profile)
}

pub(crate) fn cubin_label(number: usize) -> String {
    format!("{CUBIN_LABEL}{number}")
}

/// The cubins that a report brings.
pub(crate) fn inputs(profile: &Profile) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (number, cubin) in profile.cubins.iter().enumerate() {
        let mut input = Input::memory(&cubin_label(number), cubin.clone());
        if profile.kernels.iter().any(|kernel| {
            kernel.setup.cubin == Some(number) && crate::name::key::is_nvidias_kernel(&kernel.name)
        }) {
            input.package = Some(Arc::new(Package::new("nvidia-library".to_owned(), None)));
        }
        inputs.push(input);
    }
    inputs
}
