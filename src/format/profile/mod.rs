//! What profilers record of kernels. A profile also holds its author's paths and environment, and none of that is kept.

mod json_objects;
pub(crate) mod kineto;
pub(crate) mod nsight_compute;
pub(crate) mod rocprof;
pub(crate) mod tables;

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::arch::Target;
use crate::arch::gpu::Gpu;
use crate::name::key::without_descriptor_suffix;

/// How much of a file its format is told by.
pub(crate) const HEAD: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recorder {
    Kineto,
    Rocprof,
    Table,
    Database,
    NsightCompute,
    /// A profile that we do not read, with what to do about it.
    Other(&'static str),
}

impl Recorder {
    /// `head` is UTF-8 where it is text.
    pub fn of(head: &[u8]) -> Option<Self> {
        let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
        let is_json = matches!(head.trim_ascii_start(), [b'{' | b'[', ..]);
        if head.starts_with(b"SQLite format 3\0") {
            Some(Self::Database)
        } else if head.starts_with(nsight_compute::MAGIC) {
            Some(Self::NsightCompute)
        } else if head.starts_with(b"NVIDIA Tegra Profiler Report") {
            Some(Self::Other(
                "Nsight Systems' own format is not documented. Export it first: nsys export -t sqlite FILE",
            ))
        } else if head.contains(&0) {
            None
        } else if has("\"rocprofiler-sdk-tool\"") {
            Some(Self::Rocprof)
        } else if has("\"traceEvents\"")
            || (is_json
                && (has("\"deviceProperties\"")
                    || has("\"schemaVersion\"") && has("\"distributedInfo\"")
                    || has("\"ph\"")))
        {
            Some(Self::Kineto)
        } else if head
            .split(|byte| b"\r\n".contains(byte))
            .any(tables::is_header)
        {
            Some(Self::Table)
        } else if has("Kernel Name\"") && has("\"Process ID\"") {
            Some(Self::Other(
                "Nsight Compute's CSV is rounded and has no code. Name its report, which ncu -o writes",
            ))
        } else if has("Total Time (") && has("Instances") {
            Some(Self::Other(
                "nsys cuts the names in its plain table. Run: nsys stats -r cuda_gpu_kern_sum -f csv FILE",
            ))
        } else {
            None
        }
    }
}

/// What keeps two launches of one name apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Setup {
    /// Only NVIDIA's profilers state them exactly.
    pub registers: Option<u32>,
    pub block: Option<[u32; 3]>,
    /// Static and dynamic together, without what the system reserves.
    pub shared: Option<u32>,
    /// How far `shared` may be off, where a table rounds it.
    pub shared_error: u32,
    /// The cubin that ran, among the profile's own.
    pub cubin: Option<usize>,
}

/// One launch, or the sum of several.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Record<'a> {
    pub name: &'a str,
    pub symbol: Option<&'a str>,
    pub setup: Setup,
    /// In blocks.
    pub grid: Option<[u32; 3]>,
    /// `None` where the profiler failed to measure it.
    pub time_ns: Option<u64>,
    pub launches: u64,
}

/// All launches of one kernel with one setup.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launched {
    pub name: String,
    pub symbol: Option<String>,
    pub setup: Setup,
    pub time_ns: Option<u64>,
    pub launches: u64,
    /// The time that was spent with each.
    pub grids: BTreeMap<[u32; 3], u64>,
    /// By an instruction's offset.
    pub samples: BTreeMap<u32, u64>,
}

impl Launched {
    pub fn time(&self) -> u64 {
        self.time_ns.unwrap_or(0)
    }

    /// The one that took the most time.
    pub fn grid(&self) -> Option<[u32; 3]> {
        self.grids
            .iter()
            .max_by_key(|(_, time)| **time)
            .map(|(grid, _)| *grid)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Device {
    pub name: String,
    pub processor: Option<String>,
    /// Its multiprocessors, or compute units.
    pub units: Option<u32>,
}

impl Device {
    pub fn gpu(&self) -> Option<Gpu> {
        let Some(processor) = &self.processor else {
            return Gpu::parse(&self.name).ok();
        };
        let name = if self.name.is_empty() {
            processor
        } else {
            &self.name
        };
        Some(Gpu {
            name: name.clone(),
            target: Target::parse(processor),
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Profile {
    /// The longest first, once it is finished.
    pub kernels: Vec<Launched>,
    /// By the profiler's own numbers.
    pub devices: BTreeMap<u64, Device>,
    /// The time that each of those was busy.
    pub busy: BTreeMap<u64, u64>,
    /// What the user says that it ran on.
    pub stated_gpu: Option<Gpu>,
    pub cubins: Vec<Vec<u8>>,
    /// Whether only chosen launches were recorded.
    pub is_sample: bool,
    /// The first thing that is wrong with it.
    pub damage: Option<String>,
    /// Into `kernels`, by name; then by setup and a hash of the symbol.
    places: HashMap<String, HashMap<(Setup, u64), usize>>,
}

impl Profile {
    pub fn add(&mut self, record: Record) -> &mut Launched {
        let name = without_descriptor_suffix(record.name);
        let symbol = record
            .symbol
            .map(without_descriptor_suffix)
            .filter(|symbol| !symbol.is_empty());
        let key = (
            record.setup,
            xxhash_rust::xxh3::xxh3_64(symbol.unwrap_or_default().as_bytes()),
        );
        let known = self
            .places
            .get(name)
            .and_then(|setups| setups.get(&key))
            .copied();
        let place = known.unwrap_or(self.kernels.len());
        if known.is_none() {
            self.places
                .entry(name.to_owned())
                .or_default()
                .insert(key, place);
            self.kernels.push(Launched {
                name: name.to_owned(),
                symbol: symbol.map(str::to_owned),
                setup: record.setup,
                ..Launched::default()
            });
        }
        let kernel = &mut self.kernels[place];
        kernel.launches = kernel.launches.saturating_add(record.launches);
        if let Some(time) = record.time_ns {
            kernel.time_ns = Some(kernel.time().saturating_add(time));
        }
        if let Some(grid) = record.grid {
            add_time(kernel.grids.entry(grid).or_default(), record.time_ns);
        }
        kernel
    }

    pub fn add_to_device(&mut self, device: u64, time_ns: Option<u64>) {
        add_time(self.busy.entry(device).or_default(), time_ns);
    }

    pub fn report(&mut self, damage: impl ToString) {
        self.damage.get_or_insert_with(|| damage.to_string());
    }

    pub fn finish(&mut self) {
        self.places = HashMap::default();
        self.kernels
            .sort_by(|a, b| (b.time(), &a.name, a.setup).cmp(&(a.time(), &b.name, b.setup)));
    }

    pub fn time_ns(&self) -> u64 {
        self.kernels
            .iter()
            .map(Launched::time)
            .fold(0, u64::saturating_add)
    }

    pub fn launches(&self) -> u64 {
        self.kernels
            .iter()
            .map(|kernel| kernel.launches)
            .fold(0, u64::saturating_add)
    }

    /// Those that ran a kernel, the busiest first; all, where the launches number them otherwise.
    pub fn used_devices(&self) -> Vec<&Device> {
        let mut numbers: Vec<&u64> = self.busy.keys().collect();
        numbers.sort_by_key(|number| std::cmp::Reverse(self.busy[number]));
        let used: Option<Vec<&Device>> = numbers
            .into_iter()
            .map(|number| self.devices.get(number))
            .collect();
        used.filter(|used| !used.is_empty())
            .unwrap_or_else(|| self.devices.values().collect())
    }

    pub fn gpu(&self) -> Option<Gpu> {
        self.stated_gpu
            .clone()
            .or_else(|| self.used_devices().first()?.gpu())
    }
}

fn add_time(sum: &mut u64, time_ns: Option<u64>) {
    *sum = sum.saturating_add(time_ns.unwrap_or(0));
}

/// `None` for what is no time at all.
pub(crate) fn whole_nanoseconds(time: f64) -> Option<u64> {
    (time.is_finite() && time >= 0.0).then(|| time.round() as u64)
}

/// AMD's grids count work-items.
pub(crate) fn in_blocks(items: [u32; 3], block: [u32; 3]) -> [u32; 3] {
    [0, 1, 2].map(|axis| items[axis].div_ceil(block[axis].max(1)))
}
