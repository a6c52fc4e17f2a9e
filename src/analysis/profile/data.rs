//! The shape of `profile`'s JSON and CSV.

use serde::Serialize;

use super::summary::{Examined, Portion, Totals};
use crate::format::profile::Profile;
use crate::query::{Unit, Value};
use crate::report::{Column, Listing};

/// In hundredths of a percent.
pub(crate) fn share(time_ns: u64, profile: &Profile) -> u64 {
    crate::inventory::Timings::new(profile.time_ns()).share(time_ns)
}

#[derive(Serialize)]
pub(crate) struct Head<'a> {
    gpu: Option<String>,
    processor: Option<String>,
    time_ns: u64,
    launches: u64,
    matched_percent: Value<'a>,
    /// These three are null where they are known of none of the time.
    spilling_percent: Value<'a>,
    advice_percent: Value<'a>,
    small_grid_percent: Value<'a>,
}

impl Head<'_> {
    pub fn of(profile: &Profile, totals: &Totals) -> Self {
        let time_ns = profile.time_ns();
        let percent = |portion: Portion| {
            if portion.unknown_ns < time_ns {
                Value::Percent(share(portion.time_ns, profile))
            } else {
                Value::Null
            }
        };
        let gpu = profile.gpu();
        Self {
            processor: gpu.as_ref().map(|gpu| gpu.target.to_string()),
            gpu: gpu.map(|gpu| gpu.name),
            time_ns,
            launches: profile.launches(),
            matched_percent: percent(totals.matched),
            spilling_percent: percent(totals.spilling),
            advice_percent: percent(totals.advised),
            small_grid_percent: percent(totals.small_grid),
        }
    }
}

fn extents(extents: Option<[u32; 3]>) -> Value<'static> {
    extents.map(|[x, y, z]| format!("{x}x{y}x{z}")).into()
}

impl Examined<'_> {
    pub fn package(&self) -> Value<'_> {
        self.joined
            .agreed(|row| Some(&row.object.file().package.as_ref()?.name))
            .into()
    }

    pub fn registers(&self) -> Value<'static> {
        self.joined.agreed(|row| row.kernel()?.registers).into()
    }

    pub fn advice(&self) -> Value<'static> {
        self.advice
            .as_ref()
            .map(|rules| rules.iter().map(|rule| rule.name()).collect::<Vec<_>>())
            .into()
    }
}

pub(crate) fn listing<'a>(profile: &Profile, all: &[&'a Examined]) -> Listing<'a> {
    let columns = Column::several(&[
        ("name", Unit::Text),
        ("time_ns", Unit::Count),
        ("time_percent", Unit::Percent),
        ("launches", Unit::Count),
        ("block", Unit::Text),
        ("grid", Unit::Text),
        ("launch_shared_bytes", Unit::Bytes),
        ("match", Unit::WORD),
        ("symbol", Unit::Text),
        ("object", Unit::Text),
        ("file", Unit::Text),
        ("package", Unit::Text),
        ("config", Unit::Text),
        ("registers", Unit::Count),
        ("spills", Unit::Count),
        ("loop_spills", Unit::Count),
        ("occupancy", Unit::Count),
        ("advice", Unit::Text),
        ("hint", Unit::Text),
    ]);
    let whole = crate::inventory::Timings::new(profile.time_ns());
    let mut rows = Vec::new();
    for each in all {
        let joined = &each.joined;
        let launched = joined.launched;
        let first = joined.found().first();
        let exact_shared = if launched.setup.shared_error == 0 {
            launched.setup.shared
        } else {
            None
        };
        rows.push(vec![
            (&launched.name).into(),
            launched.time_ns.into(),
            launched
                .time_ns
                .map_or(Value::Null, |time| Value::Percent(whole.share(time))),
            launched.launches.into(),
            extents(launched.setup.block),
            extents(launched.grid()),
            exact_shared.into(),
            joined.matched.into(),
            joined.agreed(|row| Some(row.name()?.stored())).into(),
            first.map(|row| &row.object.label).into(),
            first.map(|row| &row.object.file().label).into(),
            each.package(),
            joined.agreed(|row| row.object.config_in_words()).into(),
            each.registers(),
            joined.agreed(|row| row.spills()).into(),
            each.loop_spills.into(),
            joined.occupancy().into(),
            each.advice(),
            each.hint().into(),
        ]);
    }
    Listing::of_values("kernels", columns, rows)
}
