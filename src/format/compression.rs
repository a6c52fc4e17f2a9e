//! Unpacking whose memory follows what a stream yields, not what it claims.

use std::cell::RefCell;
use std::io::{self, Read};

use zstd::zstd_safe::{self, DCtx, zstd_sys::ZSTD_ErrorCode};

use liblzma::bufread::XzDecoder;

use super::reader::{Error, Result};

/// A first buffer of this many times the stored size nearly always fits.
const USUAL_RATIO: usize = 64;
/// A buffer of this many times the stored size grows only for a stream that is seen to fill it.
const DOUBTFUL_RATIO: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Method {
    Zlib,
    Zstd,
    Lz4,
    Xz,
    Bzip2,
}

impl Method {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    pub method: Method,
    /// The stream without its padding, which a decoder would take for damage.
    pub stream_len: usize,
    pub claimed_size: Option<u64>,
}

/// Whether the whole stream fitted.
type Fitted = bool;

/// Unpacks at most `limit` bytes into `out`. After an error, `out` holds whatever came before the damage.
pub(crate) fn unpack(packing: Packing, stored: &[u8], limit: u64, out: &mut Vec<u8>) -> Result<()> {
    let stream = &stored[..packing.stream_len.min(stored.len())];
    let method = packing.method.name();
    let most = packing.claimed_size.unwrap_or(limit).min(limit);
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let fitted = match packing.method {
        Method::Zlib => read_up_to(flate2::bufread::ZlibDecoder::new(stream), most, out),
        Method::Xz => xz(stream).and_then(|decoder| read_up_to(decoder, most, out)),
        Method::Bzip2 => read_up_to(bzip2::bufread::BzDecoder::new(stream), most, out),
        Method::Zstd => with_growing_room(stream.len(), most, out, |_, out| zstd(stream, out)),
        Method::Lz4 => {
            with_growing_room(stream.len(), most, out, |room, out| lz4(stream, room, out))
        }
    };
    let fitted = fitted.map_err(|cause| {
        Error::Other(format!("the {method} stream cannot be unpacked: {cause}"))
    })?;
    match packing.claimed_size {
        Some(claimed) if !fitted => Err(Error::Other(format!(
            "the {method} stream holds more than the {claimed} bytes that it claims"
        ))),
        Some(claimed) if claimed != out.len() as u64 => Err(Error::Other(format!(
            "the {method} stream holds {} bytes, but claims {claimed}",
            out.len()
        ))),
        None if !fitted => Err(Error::TooLarge { method, limit }),
        _ => Ok(()),
    }
}

pub(crate) fn xz(stream: &[u8]) -> io::Result<XzDecoder<&[u8]>> {
    /// The highest preset needs 65 MB.
    const MEMORY: u64 = 512 << 20;
    Ok(XzDecoder::new_stream(
        stream,
        liblzma::stream::Stream::new_stream_decoder(MEMORY, 0)?,
    ))
}

/// The first bytes that an xz stream unpacks to.
pub(super) fn xz_head(stream: &[u8], length: usize) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let outcome = xz(stream).and_then(|decoder| decoder.take(length as u64).read_to_end(&mut head));
    outcome.map_err(Error::about("the xz stream cannot be unpacked"))?;
    Ok(head)
}

fn read_up_to(decoder: impl Read, most: usize, out: &mut Vec<u8>) -> io::Result<Fitted> {
    out.clear();
    decoder
        .take((most as u64).saturating_add(1))
        .read_to_end(out)?;
    Ok(out.len() <= most)
}

/// One-shot decoders are the fastest and need no window, but must start again when the room runs out.
fn with_growing_room(
    stored: usize,
    most: usize,
    out: &mut Vec<u8>,
    decode: impl Fn(usize, &mut Vec<u8>) -> io::Result<Fitted>,
) -> io::Result<Fitted> {
    let mut room = stored
        .saturating_mul(USUAL_RATIO)
        .clamp(1 << 20, 256 << 20)
        .max(out.capacity())
        .min(most);
    loop {
        if room > out.capacity() {
            *out = Vec::new();
            out.try_reserve_exact(room)
                .map_err(|_| io::Error::other(format!("there is no memory for {room} bytes")))?;
            crate::blob::prefer_huge_pages(out);
        }
        let fitted = decode(room, out)?;
        if fitted || room == most {
            return Ok(fitted);
        }
        room = room.saturating_mul(4).min(most);
    }
}

fn zstd(stream: &[u8], out: &mut Vec<u8>) -> io::Result<Fitted> {
    thread_local!(static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));
    out.clear();
    match DECODER.with_borrow_mut(|decoder| decoder.decompress(out, stream)) {
        Ok(_) => Ok(true),
        Err(code)
            if code.wrapping_neg() == ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize =>
        {
            // Some damage gives this error whatever the room.
            let is_believable = out.capacity() / DOUBTFUL_RATIO < stream.len()
                || zstd_fills(stream, out.capacity());
            if is_believable {
                Ok(false)
            } else {
                Err(io::Error::other("data corruption detected"))
            }
        }
        Err(code) => {
            // The streaming decoder hands over the blocks before the damage.
            if let Ok(decoder) = zstd::Decoder::with_buffer(stream) {
                read_up_to(decoder, out.capacity(), out).ok();
            }
            Err(io::Error::other(
                zstd_safe::get_error_name(code).to_lowercase(),
            ))
        }
    }
}

fn zstd_fills(stream: &[u8], room: usize) -> bool {
    let Ok(mut decoder) = zstd::Decoder::with_buffer(stream) else {
        return false;
    };
    if decoder.window_log_max(31).is_err() {
        return false;
    }
    let yielded = io::copy(&mut decoder.take(room as u64), &mut io::sink());
    yielded.is_ok_and(|yielded| yielded == room as u64)
}

fn lz4(stream: &[u8], room: usize, out: &mut Vec<u8>) -> io::Result<Fitted> {
    out.resize(room, 0);
    let outcome = lz4_flex::block::decompress_into(stream, out);
    out.truncate(*outcome.as_ref().unwrap_or(&0));
    match outcome {
        Ok(_) => Ok(true),
        Err(lz4_flex::block::DecompressError::OutputTooSmall { .. }) => Ok(false),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// The length of the stream that `bytes` begins with, for containers that do not state it.
pub(crate) fn stream_len(method: Method, bytes: &[u8], claimed_size: u64) -> Option<usize> {
    match method {
        Method::Zstd => zstd_safe::find_frame_compressed_size(bytes).ok(),
        Method::Zlib => {
            let mut decoder = flate2::bufread::ZlibDecoder::new(bytes);
            let mut unpacked = decoder.by_ref().take(claimed_size.saturating_add(1));
            let size = io::copy(&mut unpacked, &mut io::sink()).ok()?;
            (size <= claimed_size).then(|| decoder.total_in() as usize)
        }
        Method::Lz4 | Method::Xz | Method::Bzip2 => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpacked(stream: &[u8], claimed_size: Option<u64>) -> (Result<()>, Vec<u8>) {
        let mut out = Vec::new();
        let packing = Packing {
            method: Method::Zstd,
            stream_len: stream.len(),
            claimed_size,
        };
        (unpack(packing, stream, 1 << 40, &mut out), out)
    }

    #[test]
    fn a_claim_alone_allocates_nothing() {
        let (outcome, out) = unpacked(&zstd::bulk::compress(b"small", 1).unwrap(), Some(1 << 39));
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("holds 5 bytes, but claims 549755813888")
        );
        assert!(out == b"small" && out.capacity() <= 1 << 20);
    }

    #[test]
    fn the_buffer_grows_for_a_stream_that_packs_very_well() {
        let plain = vec![7; 9 << 20];
        let (outcome, out) = unpacked(&zstd::bulk::compress(&plain, 1).unwrap(), None);
        assert!(outcome.is_ok() && out == plain);
    }

    #[test]
    fn a_cut_stream_keeps_its_first_blocks() {
        let plain: Vec<u8> = (0..100_000u32)
            .flat_map(|n| n.wrapping_mul(n).to_le_bytes())
            .collect();
        let stream = zstd::bulk::compress(&plain, 1).unwrap();
        let (outcome, out) = unpacked(&stream[..stream.len() - 100], Some(plain.len() as u64));
        assert!(outcome.is_err() && out.len() >= 128 << 10 && plain.starts_with(&out));
    }
}
