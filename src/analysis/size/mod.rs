//! Where the bytes go. Every byte of the inputs lands in exactly one row.

mod advice;
pub(crate) mod data;
mod parts;
mod saving;

use std::cmp::Reverse;
use std::ops::AddAssign;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::arch::occupancy::Launch;
use crate::inventory::{Inventory, Row};
use crate::name::{Name, short};
use crate::query::field::Subject;
use crate::query::{Filter, group, quoted};
use crate::text;
pub(crate) use advice::{Advice, advice, losses};
use parts::{Key, Part};
pub(crate) use saving::{Dropping, Saving, dropping};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum By {
    #[default]
    Processor,
    Kind,
    File,
    /// The sections of the host files
    Section,
    Template,
    Kernel,
}

impl By {
    pub const ALL: [Self; 6] = [
        Self::Processor,
        Self::Kind,
        Self::File,
        Self::Section,
        Self::Template,
        Self::Kernel,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Bytes {
    /// On disk.
    pub stored: u64,
    /// With archives and code objects decompressed.
    pub unpacked: u64,
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        self.stored = self.stored.saturating_add(other.stored);
        self.unpacked = self.unpacked.saturating_add(other.unpacked);
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SizeRow {
    /// In parentheses for what is no group: `(host code and data)`.
    pub key: String,
    pub stored: u64,
    pub unpacked: u64,
    /// Whether `stored` includes a share of a compressed stream that holds other rows too.
    pub estimated: bool,
    /// The filter term that selects the row's GPU code; `None` where it has none.
    #[serde(skip)]
    pub term: Option<String>,
    /// False for host code, padding and the like, which come last.
    #[serde(skip)]
    pub is_group: bool,
    #[serde(skip)]
    kernel: Option<Name>,
}

impl SizeRow {
    pub fn bytes(&self) -> Bytes {
        Bytes {
            stored: self.stored,
            unpacked: self.unpacked,
        }
    }
}

/// Machine code that a file holds more than once for the same target, in unpacked bytes beyond the first copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Copies {
    /// The same kernel again, as when several source files instantiate one template.
    pub same_kernel: u64,
    /// The same instructions under another name.
    pub same_code: u64,
    /// Whole code objects that repeat another of their container. Their kernels count in neither of the others.
    pub same_object: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sizes {
    pub by: By,
    pub total: Bytes,
    /// The largest first.
    pub rows: Vec<SizeRow>,
    /// What dropping each processor would save, the most first. Processors in a shared zstd stream are
    /// left out, since only [`dropping()`] can tell.
    pub savings: Vec<SizeRow>,
    /// Zero if the inventory was read without code hashes.
    pub copies: Copies,
}

impl Sizes {
    /// Keeps the first groups, and sums up the others in one row.
    pub fn fold(&mut self, keep: usize) {
        let groups = self.rows.iter().take_while(|row| row.is_group).count();
        if groups <= keep {
            return;
        }
        let mut tail = Sum::default();
        for row in self.rows.drain(keep..groups) {
            tail.add(row.bytes(), row.estimated);
        }
        let key = format!(
            "({})",
            text::count(groups - keep, &format!("more {}", self.by.name()))
        );
        self.rows.insert(keep, tail.into_row(key));
    }

    /// For each row, a short name that tells it from the others. Not yet harmless on a terminal.
    pub fn labels(&self) -> Vec<String> {
        let groups = || self.rows.iter().take_while(|row| row.is_group);
        let mut labels = match self.by {
            By::Kernel => short::labels(
                &groups()
                    .filter_map(|row| row.kernel.as_ref())
                    .collect::<Vec<_>>(),
            ),
            By::Template => {
                let templates: Vec<_> = groups().map(|row| row.key.as_str()).collect();
                short::templates(&templates)
                    .into_iter()
                    .map(str::to_owned)
                    .collect()
            }
            _ => Vec::new(),
        };
        labels.extend(self.rows[labels.len()..].iter().map(|row| row.key.clone()));
        labels
    }
}

#[derive(Default)]
struct Sum {
    bytes: Bytes,
    estimated: bool,
    has_code: bool,
    kernel: Option<Name>,
}

impl Sum {
    fn add(&mut self, bytes: Bytes, estimated: bool) {
        self.bytes += bytes;
        self.estimated |= estimated;
    }

    fn into_row(self, key: String) -> SizeRow {
        let Self {
            bytes: Bytes { stored, unpacked },
            estimated,
            kernel,
            ..
        } = self;
        SizeRow {
            key,
            stored,
            unpacked,
            estimated,
            term: None,
            is_group: false,
            kernel,
        }
    }
}

pub(crate) fn size(inventory: &Inventory, filter: &Filter, launch: Launch, by: By) -> Sizes {
    let rows = rows(inventory, filter, launch, by);
    let mut savings = if by == By::Processor {
        rows.clone()
    } else {
        self::rows(inventory, filter, launch, By::Processor)
    };
    let pooled = inventory
        .objects
        .iter()
        .filter(|object| parts::is_pooled(object));
    let pooled: HashSet<_> = pooled
        .filter_map(|object| object.processor_name())
        .collect();
    savings.retain(|row| {
        row.is_group && row.key != parts::UNKNOWN && !pooled.contains(row.key.as_str())
    });
    let mut total = Bytes::default();
    for row in rows.iter() {
        total += row.bytes();
    }
    let mut copies = Copies::default();
    for file in inventory.files() {
        let repeated = repeated_objects(&filter.select_in(file, Subject::Objects, launch));
        copies.same_object += repeated
            .iter()
            .filter_map(|object| object.size())
            .sum::<u64>();
        let repeated: HashSet<_> = repeated.iter().map(std::sync::Arc::as_ptr).collect();
        let mut kernels = filter.select_in(file, Subject::Kernels, launch);
        kernels.retain(|row| !repeated.contains(&std::sync::Arc::as_ptr(&row.object)));
        count_copies(&kernels, &mut copies);
    }
    Sizes {
        by,
        total,
        rows,
        savings,
        copies,
    }
}

fn rows(inventory: &Inventory, filter: &Filter, launch: Launch, by: By) -> Vec<SizeRow> {
    let mut sums = HashMap::<Key, Sum>::default();
    for Part {
        key,
        bytes,
        estimated,
        kernel,
        is_code,
        ..
    } in parts::of(inventory, filter, launch, by)
    {
        let sum = sums.entry(key).or_default();
        sum.add(bytes, estimated);
        sum.has_code |= is_code;
        sum.kernel = sum.kernel.take().or_else(|| kernel.cloned());
    }
    let field = if by == By::Kernel { "name" } else { by.name() };
    let rows = sums
        .into_iter()
        .filter(|(_, sum)| sum.bytes != Bytes::default())
        .map(|(key, sum)| match key {
            Key::Rest(name) => sum.into_row(name.to_owned()),
            Key::Group(name) => {
                let value = if by == By::Processor && name == parts::UNKNOWN {
                    "null"
                } else {
                    name
                };
                let term = sum.has_code.then(|| format!("{field}={}", quoted(value)));
                SizeRow {
                    term,
                    is_group: true,
                    ..sum.into_row(name.to_owned())
                }
            }
        });
    let mut rows: Vec<_> = rows.collect();
    let rank = |row: &SizeRow| Reverse((row.is_group, row.stored, row.unpacked));
    rows.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.key.cmp(&b.key)));
    rows
}

/// Those whose bytes an earlier one of their container has too. Entries that point at the same bytes are no copies.
fn repeated_objects(objects: &[Row]) -> Vec<std::sync::Arc<crate::inventory::CodeObject>> {
    let code = objects
        .iter()
        .map(|row| &row.object)
        .filter(|object| object.kind.is_machine_code());
    let alike = group::group_by(code, |object| {
        (object.container.index, object.target(), object.size())
    });
    let mut repeated = Vec::new();
    let mut read = HashSet::default();
    for objects in alike.into_iter().filter(|objects| objects.len() > 1) {
        let mut hashes = HashSet::default();
        for object in objects
            .into_iter()
            .filter(|object| read.insert(std::sync::Arc::as_ptr(&object.contents)))
        {
            let Ok(bytes) = object.bytes() else { continue };
            if !hashes.insert(xxhash_rust::xxh3::xxh3_128(&bytes)) {
                repeated.push(object.clone());
            }
            bytes.release();
        }
    }
    repeated
}

fn count_copies(kernels: &[Row], copies: &mut Copies) {
    let code = |row: &Row| {
        row.kernel()
            .and_then(|kernel| kernel.code_hash.zip(kernel.code_bytes))
    };
    for alike in group::group_by(kernels, |row| (row.object.target(), code(row))) {
        let Some((_, bytes)) = code(alike[0]) else {
            continue;
        };
        let names = alike
            .iter()
            .map(|row| row.name())
            .collect::<HashSet<_>>()
            .len();
        copies.same_kernel += (alike.len() - names) as u64 * u64::from(bytes);
        copies.same_code += (names - 1) as u64 * u64::from(bytes);
    }
}
