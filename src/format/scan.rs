//! Finds GPU code that a library keeps as plain data. A hit that is not valid throughout is no hit.

use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use zstd::zstd_safe;

use super::compression::{self, Method, Packing};
use super::container::{Entry, EntryList, Format};
use super::elf::{self, Elf};
use super::model::Kind;
use super::ptx::in_data;
use super::reader::{Budget, Result};
use super::sniff::{self, ZSTD_MAGIC};
use super::{bundle, fatbin, metallib, offload, spirv};

/// The search stops this often, so that the caller can release pages, show progress or give up.
const STRIDE: usize = 2 << 20;
/// What a zstd probe may decode before it has its first bytes.
const ZSTD_BLOCK: usize = 128 << 10;

/// What it costs to read an entry's or a section's header, in bytes.
const HEADER_COST: usize = 64;

static MAGICS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let magics = [
        fatbin::MAGIC,
        bundle::MAGIC,
        bundle::COMPRESSED_MAGIC,
        offload::MAGIC,
        b"\x7fELF",
        ZSTD_MAGIC,
        in_data::MARK,
        spirv::MAGIC,
        metallib::MAGIC,
    ];
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(magics)
        .expect("a few short patterns")
});

#[derive(Debug)]
pub(crate) enum Hit {
    Container(Format, EntryList),
    CompressedBundle(bundle::Compressed),
    /// A module of PTX or SPIR-V, a Metal library, or a GPU ELF file on its own, plain or in a zstd frame.
    Bare(Entry),
}

pub(crate) struct Scanner<'a> {
    data: &'a [u8],
    position: usize,
    last_hit_end: usize,
    /// False hits must not cost more than a few passes over the data.
    budget: Budget,
}

impl<'a> Scanner<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self {
            data,
            position: 0,
            last_hit_end: 0,
            budget: Budget::for_input(data.len()),
        }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.data.len()
    }

    /// Searches on for one stride at most. A hit comes with its place.
    pub fn step(&mut self) -> Result<Option<(Range<usize>, Hit)>> {
        let stop = self.position.saturating_add(STRIDE).min(self.data.len());
        let reach = (stop + bundle::MAGIC.len()).min(self.data.len());
        while let Some(magic) = MAGICS.find(&self.data[self.position..reach]) {
            let start = self.position + magic.start();
            let cost = match probe(&self.data[start..]) {
                Probe::Hit(length, hit) => {
                    return Ok(Some(self.accept(start..start + length, *hit)));
                }
                Probe::Miss(cost) => cost,
            };
            self.position = start + 1;
            if let Err(error) = self.budget.spend(cost, "false hits") {
                self.position = self.data.len();
                return Err(error);
            }
        }
        self.position = self.position.max(stop);
        Ok(None)
    }

    /// Moves past a hit. PTX also gets the comments before it.
    fn accept(&mut self, mut place: Range<usize>, mut hit: Hit) -> (Range<usize>, Hit) {
        if let Hit::Bare(entry) = &mut hit
            && entry.kind == Some(Kind::Ptx)
        {
            place.start -= in_data::banner_len(&self.data[self.last_hit_end..place.start]);
            entry.stored = 0..place.len();
        }
        self.position = place.end;
        self.last_hit_end = place.end;
        (place, hit)
    }
}

/// What a look at one magic came to.
enum Probe {
    /// With its length.
    Hit(usize, Box<Hit>),
    /// With roughly how many bytes were read to tell.
    Miss(usize),
}

impl Probe {
    /// Plain code, if its length could be told.
    fn bare(kind: Kind, length: Option<usize>, cost: usize) -> Self {
        let Some(length) = length else {
            return Self::Miss(cost);
        };
        let entry = Entry {
            kind: Some(kind),
            stored: 0..length,
            ..Entry::default()
        };
        Self::Hit(length, Box::new(Hit::Bare(entry)))
    }
}

/// Looks for a hit at the start of `data`.
fn probe(data: &[u8]) -> Probe {
    if let Some(format) = sniff::container(data) {
        return container(format, data);
    }
    if data.starts_with(ZSTD_MAGIC) {
        zstd_frame(data)
    } else if data.starts_with(in_data::MARK) {
        let (length, cost) = in_data::module_len(data);
        Probe::bare(Kind::Ptx, length, cost)
    } else if data.starts_with(spirv::MAGIC) {
        let (length, cost) = spirv::len_in_data(data);
        Probe::bare(Kind::Spirv, length, cost)
    } else if data.starts_with(metallib::MAGIC) {
        let length = metallib::stated_len(data).filter(|&length| length <= data.len() as u64);
        Probe::bare(Kind::Metallib, length.map(|length| length as usize), 0)
    } else {
        plain_elf(data)
    }
}

fn container(format: Format, data: &[u8]) -> Probe {
    let listing = match format {
        Format::Fatbin => fatbin::list(data),
        Format::Bundle => bundle::list(data),
        Format::OffloadBinary if offload::is_whole(data) => offload::list(data),
        Format::OffloadBinary => return Probe::Miss(0),
        _ => return compressed_bundle(data),
    };
    let is_real = listing.is_sound()
        && !listing.entries.is_empty()
        && listing.entries.iter().all(is_plausible);
    if !is_real {
        return Probe::Miss(listing.len + listing.entries.len() * HEADER_COST);
    }
    Probe::Hit(listing.len, Box::new(Hit::Container(format, listing)))
}

fn is_plausible(entry: &Entry) -> bool {
    let id = entry.id.as_deref().unwrap_or_default();
    !entry.stored.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic())
}

fn compressed_bundle(data: &[u8]) -> Probe {
    let Ok(header) = bundle::Compressed::parse(data) else {
        return Probe::Miss(0);
    };
    // Where the header states no length, the whole stream was read to find it.
    let cost = header.stream.len();
    if header.damage.is_some() {
        return Probe::Miss(cost);
    }
    let (head, _) = first_bytes(header.packing.method, &data[header.stream.clone()]);
    if !head.starts_with(bundle::MAGIC) {
        return Probe::Miss(cost);
    }
    // The entries are inside the stream, so the loader has the last word on this hit.
    Probe::Hit(header.stream.end, Box::new(Hit::CompressedBundle(header)))
}

fn plain_elf(data: &[u8]) -> Probe {
    let Some(kind) = elf::gpu_kind(data) else {
        return Probe::Miss(0);
    };
    let Ok(elf) = Elf::parse(data) else {
        return Probe::Miss(0);
    };
    Probe::bare(kind, elf.extent(), elf.sections().count() * HEADER_COST)
}

fn zstd_frame(data: &[u8]) -> Probe {
    let Ok(claimed_size) = zstd_safe::get_frame_content_size(data) else {
        return Probe::Miss(0);
    };
    let (head, cost) = first_bytes(Method::Zstd, data);
    let Some(kind) = elf::gpu_kind(&head) else {
        return Probe::Miss(cost);
    };
    let Some(stream_len) = compression::stream_len(Method::Zstd, data, 0) else {
        // A frame without an end may have been followed to the last byte.
        return Probe::Miss(data.len());
    };
    let packing = Packing {
        method: Method::Zstd,
        stream_len,
        claimed_size,
    };
    let entry = Entry {
        kind: Some(kind),
        stored: 0..stream_len,
        packing: Some(packing),
        ..Entry::default()
    };
    Probe::Hit(stream_len, Box::new(Hit::Bare(entry)))
}

/// The first bytes that a stream unpacks to, and how much of the stream that took.
fn first_bytes(method: Method, stream: &[u8]) -> (Vec<u8>, usize) {
    let mut head = Vec::new();
    let mut rest = &stream[..stream.len().min(2 * ZSTD_BLOCK)];
    let before = rest.len();
    if method == Method::Zlib {
        flate2::bufread::ZlibDecoder::new(&mut rest)
            .take(32)
            .read_to_end(&mut head)
            .ok();
    } else if let Ok(mut decoder) = zstd::Decoder::with_buffer(&mut rest) {
        // The window is as large as the content. Only its first block is ever touched.
        if decoder.window_log_max(31).is_ok() {
            decoder.single_frame().take(32).read_to_end(&mut head).ok();
        }
    }
    (head, before - rest.len() + 256)
}
