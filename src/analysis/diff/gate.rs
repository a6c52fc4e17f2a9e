//! The changes that fail a build.

use super::unjudged;
use super::{Diff, Impact};
use crate::analysis::allow::Allowed;
use crate::name::{Name, short};
use crate::query::Field;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Gate {
    /// Any kernel has it.
    Impact(Impact),
    /// A processor is lost.
    Processors,
    /// A newer driver is needed.
    Driver,
    /// A library is needed that was not, and that the build does not bring.
    Libraries,
    /// The machine code, or the size on disk, grows by more than this percentage.
    Size(f64),
}

const NAMED: [(&str, Gate); 8] = [
    ("spills", Gate::Impact(Impact::Spills)),
    ("occupancy", Gate::Impact(Impact::Occupancy)),
    ("stack", Gate::Impact(Impact::Stack)),
    ("params", Gate::Impact(Impact::Params)),
    ("kernels", Gate::Impact(Impact::Removed)),
    ("processors", Gate::Processors),
    ("driver", Gate::Driver),
    ("libraries", Gate::Libraries),
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum GateError {
    #[error("write the growth that is allowed as in size=5%")]
    Growth,
    #[error("a gate is {} or size=N%", NAMED.map(|(name, _)| name).join(", "))]
    Unknown,
}

impl Gate {
    pub fn parse(word: &str) -> Result<Self, GateError> {
        let word = word.trim();
        if let Some(limit) = word.strip_prefix("size=") {
            let percent = limit
                .strip_suffix('%')
                .and_then(|number| number.parse::<f64>().ok());
            let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
            return percent.map(Self::Size).ok_or(GateError::Growth);
        }
        NAMED
            .iter()
            .find(|(name, _)| *name == word)
            .map(|(_, gate)| *gate)
            .ok_or(GateError::Unknown)
    }

    pub fn name(self) -> &'static str {
        NAMED
            .iter()
            .find(|(_, gate)| *gate == self)
            .map_or("size", |(name, _)| name)
    }

    /// Why it could not trip whatever had changed, if that is so.
    pub fn why_blind(self, diff: &Diff) -> Option<String> {
        let basis = &diff.basis;
        let needed: &[Field] = match self {
            Self::Impact(Impact::Spills) => Field::Spills.inputs(),
            Self::Impact(Impact::Occupancy) => &[Field::Occupancy],
            Self::Impact(Impact::Stack) => &[Field::StackBytes],
            Self::Impact(Impact::Params) => &[Field::Params],
            Self::Size(_) => &[Field::CodeBytes],
            Self::Impact(_) | Self::Processors | Self::Driver | Self::Libraries => &[],
        };
        let why = match self {
            _ if !basis.old_has_processors => "the old side has no GPU code that is selected",
            Self::Driver | Self::Libraries if diff.needs.is_none() => {
                "the saved output does not say what its build needs; save it again as JSON"
            }
            Self::Driver
                if diff
                    .needs
                    .iter()
                    .flatten()
                    .all(|needs| needs.driver.is_beyond_our_tables()) =>
            {
                "both sides need a driver that is newer than this release knows"
            }
            Self::Processors | Self::Driver | Self::Libraries => return None,
            Self::Size(_) if diff.disk_bytes.is_some() && basis.kernels[1] > 0 => return None,
            _ if !needed.is_empty() && !needed.iter().any(|fact| basis.stated.contains(fact)) => {
                return Some(format!("the saved output has no `{}`", needed[0].name));
            }
            _ if basis.kernels[0] == 0 => {
                "the old side has no kernel that is selected and can be listed"
            }
            Self::Impact(Impact::Removed) => return None,
            _ if basis.kernels[1] == 0 => {
                "the new side has no kernel that is selected and can be listed"
            }
            Self::Impact(_) if basis.pairs == 0 => "no selected kernel is on both sides",
            Self::Impact(impact)
                if unjudged::GATES.contains(&impact) && !basis.new_has_machine_code =>
            {
                "the new side has no machine code"
            }
            Self::Size(_) if !basis.is_filtered && !diff.is_empty() => {
                "the saved output has no size on disk; save it again as JSON"
            }
            _ => return None,
        };
        Some(why.to_owned())
    }

    /// The kernels that it cannot judge, though it has others to compare.
    pub fn blind_spot(self, diff: &Diff, allowed: &Allowed) -> Option<String> {
        let Self::Impact(impact) = self else {
            return None;
        };
        if !unjudged::GATES.contains(&impact) || self.why_blind(diff).is_some() {
            return None;
        }
        let kernels = diff.basis.unjudged.iter().filter(|(gate, kernel)| {
            *gate == impact
                && !allowed.templates.contain(&kernel.name)
                && !allowed.places.contain_path(&kernel.file)
        });
        let names: Vec<&Name> = kernels.map(|(_, kernel)| &kernel.name).collect();
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "cannot judge {}, for which a side has no machine code or no figure: {}",
            text::count(names.len(), "kernel"),
            short::some_kernels(names, 3)
        ))
    }

    /// Why it trips, if it does.
    pub fn trips(self, diff: &Diff, allowed: &Allowed) -> Option<String> {
        match self {
            Self::Impact(impact) => {
                let hit = diff.changes.iter().filter(|change| {
                    change.has(impact) && !allowed.templates.contain(&change.kernel.name)
                });
                let mut templates: Vec<_> =
                    hit.map(|change| change.kernel.name.template()).collect();
                templates.sort_unstable();
                templates.dedup();
                let what = match impact {
                    Impact::Spills => "more spills in",
                    Impact::Occupancy => "less occupancy in",
                    Impact::Stack => "more stack in",
                    Impact::Params => "other parameters in",
                    _ => "kernels removed from",
                };
                (!templates.is_empty()).then(|| format!("{what} {}", text::some_of(&templates, 3)))
            }
            Self::Processors => {
                let lost: Vec<_> = diff
                    .processors_removed
                    .iter()
                    .map(|lost| lost.label())
                    .collect();
                (!lost.is_empty()).then(|| format!("lost {}", text::some_of(&lost, 8)))
            }
            Self::Driver => diff
                .newer_driver()
                .map(|[old, new]| format!("it needs {new}, where {old} did")),
            Self::Libraries => {
                let mut libraries = diff.new_libraries();
                libraries.retain(|library| !allowed.places.contain_path(library));
                (!libraries.is_empty())
                    .then(|| format!("it needs {}", text::some_of(&libraries, 6)))
            }
            Self::Size(limit) => {
                let sizes = [
                    ("the size on disk", diff.disk_bytes),
                    ("the machine code", Some(diff.code_bytes)),
                ];
                sizes.into_iter().find_map(|(what, sizes)| {
                    let [old, new] = sizes
                        .filter(|&[old, new]| new as f64 > old as f64 * (1.0 + limit / 100.0))?;
                    Some(format!(
                        "{what} grew from {} to {}, more than {limit}%",
                        text::bytes(old),
                        text::bytes(new)
                    ))
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_gate_trips_beyond_its_limit() {
        let grown = Diff {
            code_bytes: [1000, 1050],
            ..Diff::default()
        };
        let trips = |gate| {
            Gate::parse(gate)
                .unwrap()
                .trips(&grown, &Allowed::default())
                .is_some()
        };
        assert_eq!(
            ["size=4.9%", "size=5%", "size=0%"].map(trips),
            [true, false, true]
        );
        assert!(
            ["size", "size=5", "size=-1%", "size=nan%", "spill"]
                .iter()
                .all(|gate| Gate::parse(gate).is_err())
        );
    }
}
