//! What a profile says of the kernels that ran.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{CodeObject, ObjectId, Row, RowId};
use crate::arch::occupancy::Launch;

/// How sure it is that some code is what ran. From best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Match {
    Exact,
    Ambiguous,
    /// The name is there, with other registers.
    OtherBuild,
    None,
}

impl Match {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_found(self) -> bool {
        self <= Self::Ambiguous
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Timing {
    pub time_ns: u64,
    pub launches: u64,
    pub matched: Match,
    /// Of the launches that took longest.
    pub launch: Launch,
    /// By an instruction's offset.
    pub samples: BTreeMap<u32, u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Timings {
    /// Of all kernels, found or not.
    pub total_ns: u64,
    kernels: HashMap<RowId, Timing>,
    objects: HashSet<ObjectId>,
}

impl Timings {
    pub fn new(total_ns: u64) -> Self {
        Self {
            total_ns,
            ..Self::default()
        }
    }

    /// A kernel's longest launches come first.
    pub fn add(&mut self, row: &Row, timing: Timing) {
        self.objects.insert(row.object.id());
        let sum = self.kernels.entry(row.id()).or_insert(Timing {
            time_ns: 0,
            launches: 0,
            samples: BTreeMap::new(),
            ..timing
        });
        sum.time_ns = sum.time_ns.saturating_add(timing.time_ns);
        sum.launches = sum.launches.saturating_add(timing.launches);
        sum.matched = sum.matched.max(timing.matched);
        for (offset, count) in timing.samples {
            let samples = sum.samples.entry(offset).or_default();
            *samples = samples.saturating_add(count);
        }
    }

    pub fn of(&self, row: &Row) -> Option<&Timing> {
        self.kernels.get(&row.id())
    }

    pub fn has_kernel_of(&self, object: &CodeObject) -> bool {
        self.objects.contains(&object.id())
    }

    /// Of the whole time, in hundredths of a percent.
    pub fn share(&self, time_ns: u64) -> u64 {
        (time_ns as f64 * 10_000.0 / self.total_ns.max(1) as f64).round() as u64
    }
}
