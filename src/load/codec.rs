//! Readers of compressed and sparse files.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use flate2::{Decompress, FlushDecompress, Status};
use liblzma::bufread::XzDecoder;

use crate::format::sniff::Codec;

thread_local!(static SPARE_INFLATER: Cell<Option<Decompress>> = const { Cell::new(None) });

/// Takes over the state of the last one. A new state for each member of a wheel would leave the heap full of holes.
struct Inflater<'a> {
    state: Option<Decompress>,
    input: &'a [u8],
}

impl Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = self.state.get_or_insert_with(|| {
            SPARE_INFLATER
                .take()
                .unwrap_or_else(|| Decompress::new(false))
        });
        let before = state.total_out();
        let status = state.decompress(
            &self.input[state.total_in() as usize..],
            buffer,
            FlushDecompress::None,
        )?;
        match (state.total_out() - before) as usize {
            0 if status != Status::StreamEnd && !buffer.is_empty() => {
                Err(io::Error::other("incomplete deflate stream"))
            }
            length => Ok(length),
        }
    }
}

impl Drop for Inflater<'_> {
    fn drop(&mut self) {
        if let Some(mut state) = self.state.take() {
            state.reset(false);
            SPARE_INFLATER.set(Some(state));
        }
    }
}

/// A decoder of one frame, which leaves what follows.
enum Frame<'a> {
    Deflate(Inflater<'a>),
    Gzip(GzDecoder<&'a [u8]>),
    Zstd(zstd::Decoder<'a, &'a [u8]>),
    Xz(XzDecoder<&'a [u8]>),
    Bzip2(BzDecoder<&'a [u8]>),
}

impl<'a> Frame<'a> {
    fn new(codec: Codec, input: &'a [u8]) -> io::Result<Self> {
        Ok(match codec {
            Codec::Deflate => Self::Deflate(Inflater { state: None, input }),
            Codec::Gzip => Self::Gzip(GzDecoder::new(input)),
            Codec::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(31)?;
                Self::Zstd(decoder)
            }
            Codec::Xz => Self::Xz(crate::format::compression::xz(input)?),
            Codec::Bzip2 => Self::Bzip2(BzDecoder::new(input)),
        })
    }

    /// The bytes read, and the input that is left for other frames.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<(usize, &'a [u8])> {
        Ok(match self {
            Self::Deflate(decoder) => (decoder.read(buffer)?, &[]),
            Self::Gzip(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Zstd(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Xz(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Bzip2(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
        })
    }
}

/// Frame after frame. Zeros may follow each, since tar pads its output to a whole block.
pub(super) struct Frames<'a> {
    codec: Codec,
    frame: Option<Frame<'a>>,
}

impl<'a> Frames<'a> {
    pub fn new(codec: Codec, input: &'a [u8]) -> io::Result<Self> {
        Ok(Self {
            codec,
            frame: Some(Frame::new(codec, input)?),
        })
    }
}

impl Read for Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.frame {
            let (length, rest) = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let next = rest.iter().position(|&byte| byte != 0);
            self.frame = next
                .map(|start| Frame::new(self.codec, &rest[start..]))
                .transpose()?;
        }
        Ok(0)
    }
}

/// A sparse file, with zeros in its holes.
pub(super) struct Filled<'a> {
    /// The contents of `regions`, back to back.
    pub data: &'a [u8],
    /// The last one ends where the file does.
    pub regions: &'a [Range<u64>],
    pub position: u64,
}

impl Read for Filled<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self
            .regions
            .first()
            .is_some_and(|region| region.end <= self.position)
        {
            self.regions = &self.regions[1..];
        }
        let length = match self.regions.first() {
            None => 0,
            Some(region) if self.position < region.start => io::repeat(0)
                .take(region.start - self.position)
                .read(buffer)?,
            Some(_) if self.data.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
            Some(region) => (&mut self.data)
                .take(region.end - self.position)
                .read(buffer)?,
        };
        self.position += length as u64;
        Ok(length)
    }
}
