//! The kernels in which a gate would not see a regression.

use foldhash::HashSet;

use super::change::{self, Impact};
use super::pairing::Pair;
use super::side::{Build, BuildKernel};
use crate::name::Name;
use crate::query::Field;
use crate::query::value::Value;

/// The gates that judge each kernel's machine code.
pub(super) const GATES: [Impact; 3] = [Impact::Spills, Impact::Stack, Impact::Occupancy];

/// The kernels that a build has machine code for, wherever that is.
pub(super) struct Compiled<'a>(HashSet<&'a Name>);

impl<'a> Compiled<'a> {
    pub fn in_build(build: &'a Build) -> Self {
        let kernels = build.files.values().flat_map(|file| &file.kernels);
        Self(
            kernels
                .filter(|kernel| kernel.kind.is_machine_code())
                .map(|kernel| &kernel.name)
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) fn is_blind_to(gate: Impact, [old, new]: Pair, compiled: &[Compiled; 2]) -> bool {
    let Some(new) = new else {
        return false;
    };
    let is_same_code = old.is_some_and(|old| has_same_code(old, new));
    if !new.kind.is_machine_code() {
        let was_compiled = compiled[0].0.contains(&old.unwrap_or(new).name);
        let could_regress =
            was_compiled || (!is_same_code && (old.is_some() || gate == Impact::Spills));
        return could_regress && !compiled[1].0.contains(&new.name);
    }
    let Some(old) = old else {
        return gate == Impact::Spills && !knows_all_spills(new);
    };
    let both_state = |field| *old.fact(field) != Value::Null && *new.fact(field) != Value::Null;
    let is_judged = match gate {
        Impact::Spills => knows_spills(old, new),
        Impact::Stack => both_state(Field::StackBytes),
        _ => both_state(Field::Occupancy) && !change::has_other_launch(old, new),
    };
    !is_judged && !is_same_code
}

fn has_same_code(old: &BuildKernel, new: &BuildKernel) -> bool {
    let is_same = |field| old.fact(field) == new.fact(field);
    !change::is_code_unknown(old, new)
        && [
            Field::CodeHash,
            Field::TextHash,
            Field::StackBytes,
            Field::SharedBytes,
        ]
        .into_iter()
        .all(is_same)
}

/// Saved output from before the field has all that could be known then.
fn knows_all_spills(kernel: &BuildKernel) -> bool {
    let has_count = *kernel.fact(Field::UnstatedSpills) != Value::Null;
    has_count
        || (kernel.lacks_field(Field::UnstatedSpills) && change::stated_spills(kernel).is_some())
}

fn knows_spills(old: &BuildKernel, new: &BuildKernel) -> bool {
    if !knows_all_spills(new) {
        return false;
    }
    if *old.fact(Field::UnstatedSpills) != Value::Null {
        return true;
    }
    let unstated = new.fact(Field::UnstatedSpills).number().unwrap_or(0);
    unstated == 0
        && (change::stated_spills(old).is_some() || change::stated_spills(new).unwrap_or(0) == 0)
}
