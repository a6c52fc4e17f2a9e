//! PyTorch's traces.

use std::borrow::Cow;
use std::io::Read;

use serde::Deserialize;

use super::json_objects::{self, Hit};
use super::{Device, Profile, Record, Setup, in_blocks, whole_nanoseconds};

#[derive(Deserialize)]
struct Event<'a, A> {
    #[serde(borrow, default)]
    ph: Cow<'a, str>,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    /// In microseconds.
    dur: Option<f64>,
    args: Option<A>,
}

/// A tool that rewrites a trace may write 256 as 256.0.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "f64")]
struct Whole(u32);

impl From<f64> for Whole {
    fn from(number: f64) -> Self {
        Self(number as u32)
    }
}

fn whole(number: Option<Whole>) -> Option<u32> {
    number.map(|Whole(number)| number)
}

#[derive(Default, Deserialize)]
struct Arguments {
    device: Option<Whole>,
    grid: Option<[Whole; 3]>,
    block: Option<[Whole; 3]>,
    #[serde(rename = "registers per thread")]
    registers: Option<Whole>,
    #[serde(rename = "shared memory")]
    shared: Option<Whole>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    id: Option<Whole>,
    #[serde(default)]
    name: String,
    compute_major: Option<Whole>,
    compute_minor: Option<Whole>,
    num_sms: Option<Whole>,
    warp_size: Option<Whole>,
    max_shared_memory_per_multi_processor: Option<Whole>,
}

impl Properties {
    fn processor(&self) -> Option<String> {
        let is_amd = whole(self.warp_size) == Some(64)
            || self.max_shared_memory_per_multi_processor.is_some()
            || self.name.contains("AMD");
        let version = (whole(self.compute_major)?, whole(self.compute_minor)?);
        if !is_amd {
            return (!self.name.contains("Intel"))
                .then(|| format!("sm_{}{}", version.0, version.1));
        }
        // AMD's version lacks the last digit. Where these do not tell it, the name may.
        let processor = match (version, whole(self.num_sms)) {
            ((9, 0), Some(104 | 110)) => "gfx90a",
            ((9, 0), Some(120)) => "gfx908",
            ((9, 4), _) => "gfx942",
            ((9, 5), _) => "gfx950",
            _ => return None,
        };
        Some(processor.to_owned())
    }
}

pub(crate) fn read(stream: impl Read) -> Profile {
    let mut profile = Profile::default();
    let mut lost = 0;
    // The category was `Kernel` until 2021.
    let outcome = json_objects::scan(stream, &["ernel\"", "\"deviceProperties\""], |hit| {
        if hit.which == 1 {
            add_devices(&mut profile, hit.value().unwrap_or_default());
        } else if let Some(back) = distance_of_category(hit.before)
            && add_event(&mut profile, hit, back).is_none()
        {
            lost += 1;
        }
    });
    if let Err(damage) = outcome {
        profile.report(damage);
    } else if lost > 0 {
        profile.report(format_args!(
            "{} cannot be read",
            crate::text::count(lost, "kernel event")
        ));
    }
    profile
}

/// How far back `"cat": "k` begins.
fn distance_of_category(before: &[u8]) -> Option<usize> {
    let [rest @ .., b'"', b'k' | b'K'] = before else {
        return None;
    };
    let key = rest.trim_ascii_end().strip_suffix(b":")?.trim_ascii_end();
    Some(before.len() - key.strip_suffix(b"\"cat\"")?.len())
}

fn add_event(profile: &mut Profile, hit: Hit, back: usize) -> Option<()> {
    let event = hit.object::<Event<Arguments>>(back).or_else(|| {
        // Arguments of other types cost a launch only those.
        let Event { ph, name, dur, .. } = hit.object::<Event<serde::de::IgnoredAny>>(back)?;
        Some(Event {
            ph,
            name,
            dur,
            args: None,
        })
    })?;
    if event.ph != "X" {
        return Some(());
    }
    let Arguments {
        device,
        grid,
        block,
        registers,
        shared,
    } = event.args.unwrap_or_default();
    let [device, registers, shared] = [device, registers, shared].map(whole);
    let [mut grid, block] = [grid, block].map(|extents| Some(extents?.map(|Whole(extent)| extent)));
    if event.name.contains("Cijk_") {
        grid = grid
            .zip(block)
            .map(|(items, block)| in_blocks(items, block));
    }
    let time_ns = event.dur.and_then(|time| whole_nanoseconds(time * 1000.0));
    let setup = Setup {
        registers: registers.filter(|&count| count > 0),
        block,
        shared,
        ..Setup::default()
    };
    profile.add(Record {
        name: &event.name,
        symbol: None,
        setup,
        grid,
        time_ns,
        launches: 1,
    });
    if let Some(device) = device {
        profile.add_to_device(device.into(), time_ns);
    }
    Some(())
}

fn add_devices(profile: &mut Profile, all: Vec<Properties>) {
    for (properties, place) in all.into_iter().zip(0..) {
        let device = Device {
            processor: properties.processor(),
            units: whole(properties.num_sms),
            name: properties.name,
        };
        profile
            .devices
            .insert(whole(properties.id).map_or(place, u64::from), device);
    }
}
