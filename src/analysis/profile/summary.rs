//! What the code that ran is like, and how much of the time goes to each kind of trouble.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Joined;
use crate::format::profile::Profile;
use crate::inventory::{Match, Row};
use crate::isa::Depth;
use crate::isa::advice::Rule;
use crate::name::key::is_nvidias_kernel;

/// More copies than this that may have run are not decoded.
const MOST_COPIES: usize = 8;

/// Each is `None` where it is not known.
pub(crate) struct Examined<'a> {
    pub joined: Joined<'a>,
    pub spills_at_all: Option<bool>,
    pub loop_spills: Option<u32>,
    pub advice: Option<Vec<Rule>>,
}

fn spills_at_all(row: &Row) -> Option<bool> {
    let spilling = row.spilling();
    (spilling.amount() > 0 || spilling.doubt.is_none()).then_some(spilling.amount() > 0)
}

fn loop_spills(row: &Row) -> Option<u32> {
    if spills_at_all(row) == Some(false) {
        return Some(0);
    }
    let code = row.code_unasked(Depth::Flow)?;
    code.loop_spills
        .filter(|&count| count > 0 || code.unknown == 0)
}

fn advice(row: &Row) -> Option<Vec<Rule>> {
    row.code_unasked(Depth::Advice)?.review.rules()
}

pub(crate) fn examine(joined: Vec<Joined>) -> Vec<Examined> {
    let examined = joined.into_par_iter().map(|joined| {
        if joined.copies.len() > MOST_COPIES {
            return Examined {
                joined,
                spills_at_all: None,
                loop_spills: None,
                advice: None,
            };
        }
        Examined {
            spills_at_all: joined.agreed(spills_at_all),
            loop_spills: joined.agreed(loop_spills),
            advice: joined.agreed(advice),
            joined,
        }
    });
    examined.collect()
}

impl Examined<'_> {
    /// Where its code may be, or why what was found is not it.
    pub fn hint(&self) -> Option<&'static str> {
        let name = self.joined.launched.name.as_str();
        let is_plain_word = !name.contains(['(', ':']) && !name.starts_with("_Z");
        Some(match self.joined.matched {
            Match::Exact | Match::Ambiguous => return None,
            Match::OtherBuild => {
                "another build: the name is here, but with other registers. Name the versions that ran"
            }
            Match::None if name.starts_with("triton_") => {
                "Inductor's: name its cache, torchinductor_USER in the temporary folder"
            }
            Match::None if name.starts_with("nvjet_") => {
                "cuBLAS's nvjet kernels, which its files do not list"
            }
            Match::None if is_nvidias_kernel(name) => {
                "in NVIDIA's libraries: name the cuBLAS and cuDNN that ran"
            }
            Match::None if name.starts_with("nccl") => "in NCCL or RCCL: name the one that ran",
            Match::None if name.contains("Cijk_") => {
                "Tensile's: name the library folder of rocBLAS or hipBLASLt"
            }
            Match::None if name.starts_with("__amd_rocclr") => "the HIP runtime's own",
            Match::None if name.contains("at::native") || name.contains("2at6native") => {
                "PyTorch's: name the torch that ran"
            }
            Match::None if is_plain_word => {
                "perhaps compiled at run time: name Triton's cache, ~/.triton/cache"
            }
            Match::None => "in a package or a program that was not named",
        })
    }
}

/// The nanoseconds of which something is true, and those of which that is not known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Portion {
    pub time_ns: u64,
    pub unknown_ns: u64,
}

impl Portion {
    fn add(&mut self, holds: Option<bool>, time_ns: u64) {
        match holds {
            Some(true) => self.time_ns = self.time_ns.saturating_add(time_ns),
            Some(false) => {}
            None => self.unknown_ns = self.unknown_ns.saturating_add(time_ns),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Totals {
    pub matched: Portion,
    pub spilling: Portion,
    pub advised: Portion,
    /// With fewer blocks than the GPU has multiprocessors.
    pub small_grid: Portion,
    /// The time of each hint, the longest first.
    pub hints: Vec<(&'static str, u64)>,
}

impl Totals {
    pub fn of(profile: &Profile, all: &[Examined]) -> Self {
        let units = profile
            .used_devices()
            .first()
            .and_then(|device| device.units);
        let mut totals = Self::default();
        let mut hints: BTreeMap<&str, Portion> = BTreeMap::new();
        for each in all {
            let launched = each.joined.launched;
            totals
                .matched
                .add(Some(each.joined.matched.is_found()), launched.time());
            totals.spilling.add(each.spills_at_all, launched.time());
            totals.advised.add(
                each.advice.as_ref().map(|rules| !rules.is_empty()),
                launched.time(),
            );
            let mut without_grid = launched.time();
            for (grid, &time) in &launched.grids {
                let blocks = crate::format::model::threads(*grid).unwrap_or(u32::MAX);
                totals
                    .small_grid
                    .add(units.map(|units| blocks < units), time);
                without_grid = without_grid.saturating_sub(time);
            }
            totals.small_grid.add(None, without_grid);
            if let Some(hint) = each.hint() {
                hints
                    .entry(hint)
                    .or_default()
                    .add(Some(true), launched.time());
            }
        }
        totals.hints = hints
            .into_iter()
            .map(|(hint, portion)| (hint, portion.time_ns))
            .collect();
        totals
            .hints
            .sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        totals
    }
}
