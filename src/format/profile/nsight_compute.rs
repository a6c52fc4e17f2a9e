//! Nsight Compute's reports: blocks of protobuf messages, with the cubins that ran.

use std::io::{self, Read};

use foldhash::HashMap;
use prost::Message;

use super::{Device, Profile, Record, Setup, whole_nanoseconds};

pub(super) const MAGIC: &[u8] = b"NVR\0";

#[derive(Message)]
struct BlockHeader {
    #[prost(uint32, tag = "1")]
    sources: u32,
    #[prost(uint32, tag = "2")]
    results: u32,
    #[prost(message, tag = "4")]
    strings: Option<Strings>,
    #[prost(uint64, tag = "5")]
    payload_bytes: u64,
}

#[derive(Message)]
struct Strings {
    #[prost(bytes = "vec", repeated, tag = "1")]
    all: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Source {
    #[prost(uint64, tag = "1")]
    reference: u64,
    #[prost(bytes = "vec", tag = "4")]
    cubin: Vec<u8>,
}

#[derive(Message)]
struct Measured {
    #[prost(string, tag = "5")]
    symbol: String,
    #[prost(string, tag = "7")]
    readable: String,
    #[prost(message, tag = "10")]
    grid: Option<Extents>,
    #[prost(message, tag = "11")]
    block: Option<Extents>,
    #[prost(message, repeated, tag = "13")]
    metrics: Vec<Metric>,
    #[prost(message, tag = "15")]
    source: Option<Source>,
}

#[derive(Message)]
struct Extents {
    #[prost(uint32, tag = "1")]
    x: u32,
    #[prost(uint32, tag = "2")]
    y: u32,
    #[prost(uint32, tag = "3")]
    z: u32,
}

#[derive(Message)]
struct Metric {
    #[prost(uint32, tag = "1")]
    name: u32,
    #[prost(message, tag = "2")]
    value: Option<Value>,
    #[prost(message, repeated, tag = "3")]
    list: Vec<Item>,
}

#[derive(Message)]
struct Item {
    #[prost(message, tag = "1")]
    key: Option<Value>,
    #[prost(message, tag = "2")]
    value: Option<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(bytes = "vec", tag = "1")]
    text: Vec<u8>,
    #[prost(float, optional, tag = "2")]
    float: Option<f32>,
    #[prost(double, optional, tag = "3")]
    double: Option<f64>,
    #[prost(uint32, optional, tag = "4")]
    short: Option<u32>,
    #[prost(uint64, optional, tag = "5")]
    long: Option<u64>,
}

/// Whole numbers may come as doubles, and times as NaN.
fn whole(value: &Option<Value>) -> Option<u64> {
    let value = value.as_ref()?;
    value
        .long
        .or(value.short.map(u64::from))
        .or_else(|| whole_nanoseconds(value.double.or(value.float.map(f64::from))?))
}

/// `None` at the end of the stream.
fn next<M: Message + Default>(stream: &mut impl Read) -> io::Result<Option<M>> {
    let mut length = [0; 4];
    if stream.read(&mut length[..1])? == 0 {
        return Ok(None);
    }
    stream.read_exact(&mut length[1..])?;
    let length = u32::from_le_bytes(length);
    let mut bytes = Vec::new();
    if stream.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    M::decode(&bytes[..]).map(Some).map_err(io::Error::other)
}

#[derive(Default)]
struct Report {
    profile: Profile,
    /// Each block adds to them.
    strings: Vec<Vec<u8>>,
    /// Into the profile's cubins, by reference.
    cubins: HashMap<u64, usize>,
}

pub(crate) fn read(mut stream: impl Read) -> Profile {
    let mut report = Report::default();
    report.profile.is_sample = true;
    if let Err(error) = report.read_blocks(&mut stream) {
        report
            .profile
            .report(format_args!("it is cut short or damaged: {error}"));
    }
    report.profile
}

impl Report {
    fn read_blocks(&mut self, stream: &mut impl Read) -> io::Result<()> {
        let cut = || io::Error::from(io::ErrorKind::UnexpectedEof);
        stream.read_exact(&mut [0; MAGIC.len()])?;
        // The file's header has nothing that we need.
        next::<()>(stream)?.ok_or_else(cut)?;
        while let Some(header) = next::<BlockHeader>(stream)? {
            self.strings
                .extend(header.strings.into_iter().flat_map(|strings| strings.all));
            let payload = &mut stream.take(header.payload_bytes);
            for _ in 0..header.sources {
                let Source { reference, cubin } = next(payload)?.ok_or_else(cut)?;
                if !cubin.is_empty() && !self.cubins.contains_key(&reference) {
                    self.cubins.insert(reference, self.profile.cubins.len());
                    self.profile.cubins.push(cubin);
                }
            }
            for _ in 0..header.results {
                self.add(&next(payload)?.ok_or_else(cut)?);
            }
            io::copy(payload, &mut io::sink())?;
            if payload.limit() > 0 {
                return Err(cut());
            }
        }
        Ok(())
    }

    fn add(&mut self, result: &Measured) {
        let metric = |name: &str| {
            result.metrics.iter().find(|metric| {
                self.strings
                    .get(metric.name as usize)
                    .is_some_and(|own| own == name.as_bytes())
            })
        };
        let small = |name: &str| u32::try_from(whole(&metric(name)?.value)?).ok();
        let extents =
            |extents: &Option<Extents>| extents.as_ref().map(|&Extents { x, y, z }| [x, y, z]);
        let shared = small("launch__shared_mem_per_block_static")
            .zip(small("launch__shared_mem_per_block_dynamic"));
        let setup = Setup {
            registers: small("launch__registers_per_thread"),
            block: extents(&result.block),
            shared: shared.map(|(fixed, dynamic)| fixed.saturating_add(dynamic)),
            shared_error: 0,
            cubin: result
                .source
                .as_ref()
                .and_then(|source| self.cubins.get(&source.reference).copied()),
        };
        let version = small("device__attribute_compute_capability_major")
            .zip(small("device__attribute_compute_capability_minor"));
        let product =
            metric("device__attribute_display_name").and_then(|metric| metric.value.as_ref());
        let device = Device {
            name: product
                .map(|value| String::from_utf8_lossy(&value.text).into_owned())
                .unwrap_or_default(),
            processor: version.map(|(major, minor)| format!("sm_{major}{minor}")),
            units: small("device__attribute_multiprocessor_count"),
        };
        let number = small("device__attribute_device_index").unwrap_or(0).into();
        let time_ns = metric("gpu__time_duration.sum").and_then(|metric| whole(&metric.value));
        let start = metric("launch__function_pcs").and_then(|metric| {
            metric
                .list
                .first()
                .and_then(|item| whole(&item.value))
                .or(whole(&metric.value))
        });
        let samples = metric("smsp__pcsamp_sample_count").map_or(&[][..], |metric| &metric.list);

        self.profile.devices.insert(number, device);
        self.profile.add_to_device(number, time_ns);
        let name = if result.readable.is_empty() {
            &result.symbol
        } else {
            &result.readable
        };
        let kernel = self.profile.add(Record {
            name,
            symbol: Some(&result.symbol),
            setup,
            grid: extents(&result.grid),
            time_ns,
            launches: 1,
        });
        for item in samples {
            let offset = whole(&item.key)
                .zip(start)
                .and_then(|(address, start)| u32::try_from(address.checked_sub(start)?).ok());
            if let (Some(offset), Some(count @ 1..)) = (offset, whole(&item.value)) {
                let sum = kernel.samples.entry(offset).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
}
