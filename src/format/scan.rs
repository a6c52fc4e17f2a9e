//! Finds GPU code that a library keeps as plain data. A hit that is not valid throughout is no hit.

use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use zstd::zstd_safe;

use super::compression::{self, Method, Packing};
use super::container::{Entry, Format, Listing};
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
    Container(Format, Listing),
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
            let (hit, cost) = probe(&self.data[start..]);
            if let Some((length, mut hit)) = hit {
                let mut place = start..start + length;
                if let Hit::Bare(
                    entry @ Entry {
                        kind: Some(Kind::Ptx),
                        ..
                    },
                ) = &mut hit
                {
                    place.start -= in_data::banner_len(&self.data[self.last_hit_end..start]);
                    entry.stored = 0..place.len();
                }
                self.position = place.end;
                self.last_hit_end = place.end;
                return Ok(Some((place, hit)));
            }
            self.position = start + 1;
            self.budget
                .spend(cost, "false hits")
                .inspect_err(|_| self.position = self.data.len())?;
        }
        self.position = self.position.max(stop);
        Ok(None)
    }
}

/// The hit that `data` begins with and its length, and roughly how many bytes were read to tell.
fn probe(data: &[u8]) -> (Option<(usize, Hit)>, usize) {
    let listed = |format, listing: Listing| {
        let cost = listing.len + listing.entries.len() * 64;
        let is_named = |entry: &Entry| {
            !entry.stored.is_empty()
                && entry
                    .id
                    .as_ref()
                    .is_none_or(|id| id.bytes().all(|byte| byte.is_ascii_graphic()))
        };
        let is_real = listing.is_sound()
            && !listing.entries.is_empty()
            && listing.entries.iter().all(is_named);
        (
            is_real.then_some((listing.len, Hit::Container(format, listing))),
            cost,
        )
    };
    match sniff::container(data) {
        Some(Format::Fatbin) => listed(Format::Fatbin, fatbin::list(data)),
        Some(Format::Bundle) => listed(Format::Bundle, bundle::list(data)),
        Some(Format::OffloadBinary) if !offload::is_whole(data) => (None, 0),
        Some(Format::OffloadBinary) => listed(Format::OffloadBinary, offload::list(data)),
        Some(_) => compressed_bundle(data),
        None if data.starts_with(ZSTD_MAGIC) => zstd_frame(data),
        None if data.starts_with(in_data::MARK) => {
            let (length, cost) = in_data::module_len(data);
            (
                length.map(|length| {
                    (
                        length,
                        Hit::Bare(Entry {
                            kind: Some(Kind::Ptx),
                            ..Entry::default()
                        }),
                    )
                }),
                cost,
            )
        }
        None if data.starts_with(spirv::MAGIC) => {
            let (length, cost) = spirv::len_in_data(data);
            (length.map(|length| bare(Kind::Spirv, length)), cost)
        }
        None if data.starts_with(metallib::MAGIC) => {
            let length = metallib::stated_len(data).filter(|&length| length <= data.len() as u64);
            (
                length.map(|length| bare(Kind::Metallib, length as usize)),
                0,
            )
        }
        None => plain_elf(data),
    }
}

fn compressed_bundle(data: &[u8]) -> (Option<(usize, Hit)>, usize) {
    let Ok(header) = bundle::Compressed::parse(data) else {
        return (None, 0);
    };
    // The entries are inside the stream, so the loader has the last word on this hit.
    let is_whole = header.damage.is_none()
        && first_bytes(header.packing.method, &data[header.stream.clone()])
            .0
            .starts_with(bundle::MAGIC);
    // Where the header states no length, the whole stream was read to find it.
    let cost = header.stream.len();
    (
        is_whole.then_some((header.stream.end, Hit::CompressedBundle(header))),
        cost,
    )
}

fn plain_elf(data: &[u8]) -> (Option<(usize, Hit)>, usize) {
    let Some((kind, Ok(elf))) = elf::gpu_kind(data).map(|kind| (kind, Elf::parse(data))) else {
        return (None, 0);
    };
    (
        elf.extent().map(|length| bare(kind, length)),
        elf.sections().count() * 64,
    )
}

fn bare(kind: Kind, length: usize) -> (usize, Hit) {
    (
        length,
        Hit::Bare(Entry {
            kind: Some(kind),
            stored: 0..length,
            ..Entry::default()
        }),
    )
}

fn zstd_frame(data: &[u8]) -> (Option<(usize, Hit)>, usize) {
    let Ok(claimed_size) = zstd_safe::get_frame_content_size(data) else {
        return (None, 0);
    };
    let (head, cost) = first_bytes(Method::Zstd, data);
    let Some(kind) = elf::gpu_kind(&head) else {
        return (None, cost);
    };
    let hit = |stream_len| {
        let packing = Some(Packing {
            method: Method::Zstd,
            stream_len,
            claimed_size,
        });
        (
            stream_len,
            Hit::Bare(Entry {
                kind: Some(kind),
                stored: 0..stream_len,
                packing,
                ..Entry::default()
            }),
        )
    };
    // A frame without an end may have been followed to the last byte.
    (
        compression::stream_len(Method::Zstd, data, 0).map(hit),
        data.len(),
    )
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
        decoder
            .window_log_max(31)
            .and_then(|()| decoder.single_frame().take(32).read_to_end(&mut head))
            .ok();
    }
    (head, before - rest.len() + 256)
}
