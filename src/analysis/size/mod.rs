//! Where the bytes go. Every byte of the inputs lands in exactly one row.

mod advice;
mod copies;
pub(crate) mod data;
mod losses;
mod parts;
mod saving;

use std::ops::AddAssign;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::inventory::Inventory;
use crate::name::{Name, short};
use crate::query::{Query, quoted};
use crate::text;
use parts::{Part, RowKey};

pub(crate) use advice::{Advice, advice};
pub(crate) use copies::Copies;
pub(crate) use losses::losses;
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

    fn rank(&self) -> (bool, u64, u64) {
        (self.is_group, self.stored, self.unpacked)
    }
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
        let groups = self.rows.iter().take_while(|row| row.is_group);
        let mut labels = match self.by {
            By::Kernel => short::labels(
                &groups
                    .filter_map(|row| row.kernel.as_ref())
                    .collect::<Vec<_>>(),
            ),
            By::Template => {
                let templates: Vec<_> = groups.map(|row| row.key.as_str()).collect();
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

pub(crate) fn size(inventory: &Inventory, query: Query, by: By) -> Sizes {
    let rows = rows(inventory, query, by);
    let mut savings = if by == By::Processor {
        rows.clone()
    } else {
        self::rows(inventory, query, By::Processor)
    };
    let pooled = inventory
        .objects()
        .filter(|object| parts::is_pooled(object));
    let pooled: HashSet<_> = pooled
        .filter_map(|object| object.processor_name())
        .collect();
    savings.retain(|row| {
        row.is_group && row.key != parts::UNKNOWN && !pooled.contains(row.key.as_str())
    });
    let mut total = Bytes::default();
    for row in &rows {
        total += row.bytes();
    }
    Sizes {
        by,
        total,
        rows,
        savings,
        copies: Copies::of(inventory, query),
    }
}

fn rows(inventory: &Inventory, query: Query, by: By) -> Vec<SizeRow> {
    let mut sums = HashMap::<RowKey, Sum>::default();
    for Part {
        key,
        bytes,
        estimated,
        kernel,
        is_code,
        ..
    } in parts::of(inventory, query, by)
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
            RowKey::Rest(name) => sum.into_row(name.to_owned()),
            RowKey::Group(name) => {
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
    rows.sort_by(|a, b| b.rank().cmp(&a.rank()).then_with(|| a.key.cmp(&b.key)));
    rows
}
