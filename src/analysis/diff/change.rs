//! What happened to one kernel, and how much it matters.

use std::cmp::Reverse;
use std::sync::Arc;

use super::pairing::{Pair, parameter_types};
use super::side::{BuildKernel, COMPARED, Slot};
use crate::format::model::Kind;
use crate::query::{Field, Value, value};
use crate::report::table::readable;
use crate::text;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Impact {
    /// It spills more, or it is new and spills.
    Spills,
    Occupancy,
    Stack,
    /// Its parameters lie elsewhere or have other types, so an old caller passes them wrongly.
    Params,
    Removed,
    Added,
    /// Other numbers changed, or these for the better.
    #[strum(serialize = "changed")]
    Numbers,
    /// Other instructions, with equal numbers.
    Code,
    Renamed,
}

impl Impact {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_regression(self) -> bool {
        self <= Self::Params
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// `None` for a kernel that was added.
    pub old: Option<Arc<BuildKernel>>,
    /// `None` for a kernel that was removed.
    pub new: Option<Arc<BuildKernel>>,
    /// The new one, else the old.
    pub kernel: Arc<BuildKernel>,
    /// Never empty, the worst first.
    pub impacts: Vec<Impact>,
    /// Indices into [`COMPARED`] and [`BuildKernel::facts`].
    pub changed: Vec<usize>,
}

impl Change {
    pub(super) fn between([old, new]: Pair, stated: &[usize]) -> Option<Self> {
        let kernel = new.or(old)?.clone();
        let (changed, impacts) = match (old, new) {
            (Some(old), Some(new)) => {
                let changed: Vec<_> = stated
                    .iter()
                    .copied()
                    .filter(|&fact| differs(old, new, fact))
                    .collect();
                let impacts = impacts(old, new, &changed);
                (changed, impacts)
            }
            (Some(_), None) => (Vec::new(), vec![Impact::Removed]),
            _ if spills(&kernel) > 0 => (Vec::new(), vec![Impact::Spills, Impact::Added]),
            _ => (Vec::new(), vec![Impact::Added]),
        };
        if impacts.is_empty() {
            return None;
        }
        Some(Self {
            old: old.cloned(),
            new: new.cloned(),
            kernel,
            impacts,
            changed,
        })
    }

    pub fn impact(&self) -> Impact {
        self.impacts[0]
    }

    pub fn has(&self, impact: Impact) -> bool {
        self.impacts.contains(&impact)
    }

    /// Whether it got better in the way that `impact` is about.
    pub fn improves(&self, impact: Impact) -> bool {
        self.differences()
            .any(|(field, ..)| self.improvement(field) == Some(impact))
    }

    fn regression(&self, field: Field) -> Option<Impact> {
        regression(field, self.old.as_ref()?, self.new.as_ref()?)
    }

    fn improvement(&self, field: Field) -> Option<Impact> {
        regression(field, self.new.as_ref()?, self.old.as_ref()?)
            .filter(|&impact| impact != Impact::Params)
    }

    /// Each fact that changed, with its old and new value.
    pub fn differences(&self) -> impl Iterator<Item = (Field, &Value<'static>, &Value<'static>)> {
        let sides = self.old.as_deref().zip(self.new.as_deref());
        self.changed.iter().filter_map(move |&fact| {
            sides.map(|(old, new)| (COMPARED[fact], &old.facts[fact], &new.facts[fact]))
        })
    }

    /// "spills 0 → 12; better: occupancy 4/8 → 8/8": the regressions and what was gained for them, or else all
    /// numbers that changed.
    pub fn summary(&self) -> String {
        if !self.impact().is_regression() {
            return self.tell(
                self.differences()
                    .filter(|(field, ..)| !matches!(field, Field::CodeHash | Field::TextHash)),
            );
        }
        let worse = self.tell(
            self.differences()
                .filter(|&(field, ..)| self.regression(field).is_some()),
        );
        let mut gains = self
            .differences()
            .filter(|&(field, ..)| self.improvement(field).is_some())
            .peekable();
        if gains.peek().is_none() {
            return worse;
        }
        format!("{worse}; better: {}", self.tell(gains))
    }

    /// "spills 80 → 0, occupancy 8/8 → 4/8, regs 48 → 114": what one who tunes a kernel trades, better or worse.
    pub fn trade_off(&self) -> String {
        let traded = SPILLS
            .into_iter()
            .chain([Field::Occupancy, Field::Registers]);
        let told: Vec<_> = traded
            .filter_map(|field| self.differences().find(|(own, ..)| *own == field))
            .collect();
        if told.is_empty() {
            self.summary()
        } else {
            self.tell(told.into_iter())
        }
    }

    fn tell<'a>(
        &self,
        told: impl Iterator<Item = (Field, &'a Value<'static>, &'a Value<'static>)>,
    ) -> String {
        let mut told: Vec<String> = told
            .map(|(field, old, new)| self.tell_one(field, old, new))
            .collect();
        told.dedup();
        if !told.is_empty() {
            return told.join(", ");
        }
        match self.impact() {
            Impact::Spills => format!("added, spills {}", spills(&self.kernel)),
            Impact::Code => "other code, equal numbers".to_owned(),
            impact => impact.name().to_owned(),
        }
    }

    fn tell_one(&self, field: Field, old: &Value, new: &Value) -> String {
        if field == Field::Params
            && let Some(before) = &self.old
        {
            return if old == new {
                retyped_parameter(before, &self.kernel).unwrap_or_default()
            } else {
                moved_parameter(&before.layout, &self.kernel.layout)
            };
        }
        let is_callees = field == Field::UnstatedSpills && self.kernel.kind != Kind::Cubin;
        let heading = match field {
            _ if is_callees => "callees' spills",
            _ if SPILLS.contains(&field) => "spills",
            _ => field.heading,
        };
        if SPILLS.contains(&field)
            && field != Field::SpillBytes
            && let Some([old, new]) = self.numbers(field)
        {
            return format!("{heading} {} → {}", text::grouped(old), text::grouped(new));
        }
        let before = readable(old, field.unit);
        let after = readable(new, field.unit);
        if before == after {
            format!("{heading} {} → {}", old.text(), new.text())
        } else {
            format!("{heading} {before} → {after}")
        }
    }

    /// Within one impact, the larger step comes first.
    pub(super) fn rank(&self) -> (Impact, Reverse<u64>) {
        let worsened = self
            .differences()
            .filter(|&(field, ..)| self.regression(field) == Some(self.impact()));
        let steps = worsened
            .filter_map(|(field, ..)| self.numbers(field))
            .map(|[old, new]| old.abs_diff(new));
        (self.impact(), Reverse(steps.max().unwrap_or(0)))
    }

    fn numbers(&self, field: Field) -> Option<[u64; 2]> {
        numbers(field, self.old.as_ref()?, self.new.as_ref()?)
    }
}

/// Each vendor's measure, and then what only the code shows.
pub(super) const SPILLS: [Field; 4] = [
    Field::VectorSpills,
    Field::SpillInstructions,
    Field::SpillBytes,
    Field::UnstatedSpills,
];

pub(super) fn stated_spills(kernel: &BuildKernel) -> Option<u64> {
    Field::Spills
        .inputs()
        .iter()
        .find_map(|&field| kernel.fact(field).number())
}

fn spills(kernel: &BuildKernel) -> u64 {
    stated_spills(kernel)
        .max(kernel.fact(Field::UnstatedSpills).number())
        .unwrap_or(0)
}

/// A fact of both. A cubin's spill instructions count alike whether its toolkit recorded them or we found them.
fn numbers(field: Field, old: &BuildKernel, new: &BuildKernel) -> Option<[u64; 2]> {
    let of_both = |field| Some([old.fact(field).number()?, new.fact(field).number()?]);
    if new.kind == Kind::Cubin
        && SPILLS.contains(&field)
        && let Some([before, after]) = of_both(Field::UnstatedSpills)
    {
        return Some([
            before.saturating_add(stated_spills(old).unwrap_or(0)),
            after.saturating_add(stated_spills(new).unwrap_or(0)),
        ]);
    }
    of_both(field)
}

fn differs(old: &BuildKernel, new: &BuildKernel, fact: usize) -> bool {
    match (&old.facts[fact], &new.facts[fact]) {
        (Value::Occupancy(before), Value::Occupancy(after)) => {
            before.waves != after.waves && !has_other_launch(old, new)
        }
        (Value::Null, _) | (_, Value::Null) if COMPARED[fact] == Field::UnstatedSpills => false,
        // A toolkit has begun to record the fact, and there is nothing to record.
        (Value::Null, Value::Number(0)) | (Value::Number(0), Value::Null) => {
            COMPARED[fact] == Field::StackBytes
        }
        _ if is_code_unknown(old, new)
            && matches!(COMPARED[fact], Field::CodeHash | Field::CodeBytes) =>
        {
            false
        }
        (before, after) if COMPARED[fact] == Field::Params && *before != Value::Null => {
            before != after || retyped_parameter(old, new).is_some()
        }
        (before, after) => before != after,
    }
}

/// Two outputs that were saved with different `--block` have occupancies that cannot be compared.
pub(super) fn has_other_launch(old: &BuildKernel, new: &BuildKernel) -> bool {
    let (Value::Occupancy(before), Value::Occupancy(after)) =
        (old.fact(Field::Occupancy), new.fact(Field::Occupancy))
    else {
        return false;
    };
    let is_saved = old.row().is_none() && new.row().is_none();
    is_saved
        && before.block != after.block
        && old.fact(Field::MaxThreads) == new.fact(Field::MaxThreads)
}

/// Whether one of them has no hash to tell its code by.
pub(super) fn is_code_unknown(old: &BuildKernel, new: &BuildKernel) -> bool {
    [old, new].iter().any(|entry| {
        [Field::CodeHash, Field::TextHash]
            .iter()
            .all(|&hash| *entry.fact(hash) == Value::Null)
    })
}

/// The first parameter whose type differs in the two symbols.
fn retyped_parameter(old: &BuildKernel, new: &BuildKernel) -> Option<String> {
    if old.name.stored() == new.name.stored() {
        return None;
    }
    let old = parameter_types(&old.name)?;
    let new = parameter_types(&new.name)?;
    let (index, (old, new)) = old
        .iter()
        .zip(&new)
        .enumerate()
        .find(|(_, (old, new))| old != new)?;
    Some(format!(
        "parameter {index}: {} → {}",
        text::shorten(old, 40),
        text::shorten(new, 40)
    ))
}

/// A fact that one side does not state is never a regression.
fn regression(field: Field, old: &BuildKernel, new: &BuildKernel) -> Option<Impact> {
    match (field, numbers(field, old, new)) {
        (_, Some([old, new])) if SPILLS.contains(&field) && new > old => Some(Impact::Spills),
        (Field::Occupancy, Some([old, new])) if new < old => Some(Impact::Occupancy),
        (Field::StackBytes, Some([old, new])) if new > old => Some(Impact::Stack),
        (Field::Params, _)
            if *old.fact(field) != Value::Null && *new.fact(field) != Value::Null =>
        {
            Some(Impact::Params)
        }
        _ => None,
    }
}

fn impacts(old: &BuildKernel, new: &BuildKernel, changed: &[usize]) -> Vec<Impact> {
    let regressions = changed
        .iter()
        .filter_map(|&fact| regression(COMPARED[fact], old, new));
    let mut impacts: Vec<_> = regressions.collect();
    impacts.sort();
    impacts.dedup();
    if impacts.is_empty() && !changed.is_empty() {
        let is_code_alone = changed.iter().all(|&fact| {
            matches!(
                COMPARED[fact],
                Field::CodeHash | Field::TextHash | Field::CodeBytes
            )
        });
        impacts.push(if is_code_alone {
            Impact::Code
        } else {
            Impact::Numbers
        });
    }
    if old.name.stored() != new.name.stored() {
        impacts.push(Impact::Renamed);
    }
    impacts
}

/// The first difference between two layouts.
fn moved_parameter(old: &[Slot], new: &[Slot]) -> String {
    match old.iter().zip(new).position(|(old, new)| old != new) {
        Some(index) if old.len() == new.len() => format!(
            "parameter {index}: {} → {}",
            describe(old[index]),
            describe(new[index])
        ),
        _ => format!("parameters {} → {}", old.len(), new.len()),
    }
}

fn describe(slot: Slot) -> String {
    format!(
        "{} bytes at {}",
        value::known(slot.size),
        value::known(slot.offset)
    )
}
