//! What every container format lists: entries, and where their bytes lie.

use std::ops::Range;

use super::compression::Packing;
use super::model::{Kind, Status};
use super::reader::Error;
use crate::arch::{Target, Vendor};

/// Each entry repeats the rows of its bytes, so without a limit the rows could be the square of the input.
const MOST_SHARERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Bundle,
    CompressedBundle,
    TextBundle,
    OffloadBinary,
    Fatbin,
    /// The saved output of `cuobjdump -ptx`.
    PtxDump,
    Kpack,
    /// Intel's.
    FatBinary,
    SyclImage,
    AotritonArchive,
    MiopenDatabase,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bundle | Self::CompressedBundle | Self::TextBundle => "bundle",
            Self::OffloadBinary => "offload binary",
            Self::Fatbin => "fatbin",
            Self::PtxDump => "dump",
            Self::Kpack => "kpack",
            Self::FatBinary => "fat binary",
            Self::SyclImage => "image",
            Self::AotritonArchive => "archive",
            Self::MiopenDatabase => "database",
        }
    }

    /// Whose code it can hold.
    pub fn vendors(self) -> &'static [Vendor] {
        match self {
            Self::Bundle
            | Self::CompressedBundle
            | Self::TextBundle
            | Self::Kpack
            | Self::AotritonArchive
            | Self::MiopenDatabase => &[Vendor::Amd],
            Self::Fatbin | Self::PtxDump => &[Vendor::Nvidia],
            Self::FatBinary | Self::SyclImage => &[Vendor::Intel],
            Self::OffloadBinary => &[Vendor::Amd, Vendor::Nvidia, Vendor::Intel],
        }
    }
}

/// Why an entry cannot be read, or not in full.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub status: Status,
    pub reason: String,
}

impl Fault {
    pub fn malformed(reason: impl ToString) -> Self {
        Self {
            status: Status::Malformed,
            reason: reason.to_string(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub id: Option<String>,
    pub target: Option<Target>,
    /// Where the container states it; else the payload's magic decides.
    pub kind: Option<Kind>,
    /// Counted from the container's start.
    pub stored: Range<usize>,
    pub packing: Option<Packing>,
    /// The entry's part of what `stored` unpacks to, when it shares that stream.
    pub member: Option<Range<usize>>,
    /// What is wrong already by the container's header.
    pub fault: Option<Fault>,
    pub source_name: Option<String>,
    pub options: Option<String>,
    /// Text in a fatbin is padded with NULs that are not part of it.
    pub is_padded: bool,
    pub launch: Option<StatedLaunch>,
    /// A fatbin's number for the version of the PTX, or of the cubin's ABI.
    pub version: Option<u32>,
}

/// How a container says that an entry's kernel is launched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StatedLaunch {
    pub shared: u32,
    pub threads: u32,
}

impl Entry {
    pub fn damage(error: impl ToString) -> Self {
        Self::unread(Status::Malformed, error)
    }

    /// A row that stands for no code, and says why.
    pub fn unread(status: Status, reason: impl ToString) -> Self {
        Self {
            kind: Some(Kind::Unknown),
            fault: Some(Fault {
                status,
                reason: reason.to_string(),
            }),
            ..Self::default()
        }
    }

    pub fn stopped_by(error: Error) -> Self {
        Self::unread(error.status(), error)
    }

    pub fn is_malformed(&self) -> bool {
        matches!(
            self.fault,
            Some(Fault {
                status: Status::Malformed,
                ..
            })
        )
    }
}

#[derive(Debug, Default)]
pub(crate) struct EntryList {
    /// The container's length, as far as it can be trusted.
    pub len: usize,
    pub entries: Vec<Entry>,
}

impl EntryList {
    /// Runs a parser, and turns the error that stops it into a last entry.
    pub(super) fn of(parse: impl FnOnce(&mut Self) -> Result<(), Error>) -> Self {
        let mut listing = Self::default();
        if let Err(error) = parse(&mut listing) {
            listing.entries.push(Entry::stopped_by(error));
        }
        listing.refuse_overlaps();
        listing
    }

    /// Whether it was read to its end.
    pub fn is_sound(&self) -> bool {
        !self
            .entries
            .iter()
            .any(|entry| entry.is_malformed() || (entry.fault.is_some() && self.len == 0))
    }

    /// Entries with equal bytes are read once. Entries that overlap in part could make us read
    /// the same bytes without end, and no writer makes them.
    fn refuse_overlaps(&mut self) {
        let mut order: Vec<_> = self
            .entries
            .iter_mut()
            .filter(|entry| !entry.stored.is_empty())
            .collect();
        // One entry that runs past the end is a cut file, and is read as far as it goes.
        if let Some(cut) = order.iter().position(|entry| entry.is_malformed()) {
            order.remove(cut);
        }
        order.sort_by_key(|entry| Footprint::of(entry));
        let mut last = Footprint::default();
        let mut sharers = 0;
        for entry in order {
            let own = Footprint::of(entry);
            if own == last && sharers < MOST_SHARERS {
                sharers += 1;
            } else if own.follows(last) {
                last = own;
                sharers = 1;
            } else {
                let overlap = format!("its bytes at {:#x} overlap another entry's", own.start);
                entry.fault.get_or_insert(Fault::malformed(overlap));
                entry.stored = 0..0;
                entry.packing = None;
                entry.member = None;
            }
        }
    }
}

/// The bytes that an entry takes: of the container, and of what those unpack to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Footprint {
    start: usize,
    end: usize,
    member_start: usize,
    member_end: usize,
}

impl Footprint {
    fn of(entry: &Entry) -> Self {
        let member = entry.member.clone().unwrap_or(0..usize::MAX);
        Self {
            start: entry.stored.start,
            end: entry.stored.end,
            member_start: member.start,
            member_end: member.end,
        }
    }

    fn follows(self, other: Self) -> bool {
        let shares_stream = self.start == other.start && self.end == other.end;
        self.start >= other.end || (shares_stream && self.member_start >= other.member_end)
    }
}
