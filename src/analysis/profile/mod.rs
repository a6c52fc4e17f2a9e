//! A profile's kernels, each with the code that ran.

pub(crate) mod data;
mod join;
pub(crate) mod summary;

use std::sync::Arc;

use crate::arch::occupancy::{Launch, Occupancy};
use crate::format::model::{Kind, threads};
use crate::format::profile::{Launched, Profile};
use crate::inventory::{
    Cache, CodeObject, Container, ContainerInfo, File, FileInfo, Match, Role, Row, Timing, Timings,
};
use crate::name::Name;
pub(crate) use join::join;

/// After every input.
pub(crate) const STAND_IN_ORDER: [u32; 1] = [u32::MAX];

/// A row of the profile.
pub(crate) struct Joined<'a> {
    pub launched: &'a Launched,
    pub matched: Match,
    /// Those that may have run and differ; for another build, those with its name.
    pub copies: Vec<Row>,
    /// The GPU, if it is NVIDIA's.
    sm: Option<crate::arch::nvidia::Sm>,
}

impl Joined<'_> {
    /// Empty without a match.
    pub fn found(&self) -> &[Row] {
        if self.matched.is_found() {
            &self.copies
        } else {
            &[]
        }
    }

    /// What every copy that may have run agrees on.
    pub fn agreed<'s, T: PartialEq>(&'s self, fact: impl Fn(&'s Row) -> Option<T>) -> Option<T> {
        let (first, others) = self.found().split_first()?;
        let value = fact(first)?;
        others
            .iter()
            .all(|row| fact(row).as_ref() == Some(&value))
            .then_some(value)
    }

    /// The code's, or else the profiler's.
    pub fn name(&self) -> Name {
        let own = self.copies.first().and_then(|row| row.name().cloned());
        own.unwrap_or_else(|| Name::spelled(self.launched.symbol.as_deref(), &self.launched.name))
    }

    /// With all its shared memory taken to be `error` more than the profile says.
    fn launch(&self, row: &Row, error: i64) -> Launch {
        let setup = self.launched.setup;
        let fixed = row.usage().map_or(0, |(_, usage)| usage.shared);
        let dynamic = setup.shared.map(|all| {
            (i64::from(all) + error - i64::from(fixed)).clamp(0, u32::MAX.into()) as u32
        });
        Launch {
            block: setup.block.and_then(threads).filter(|&threads| threads > 0),
            dynamic_shared: dynamic,
            on: if row.object.kind == Kind::Cubin {
                self.sm
            } else {
                None
            },
        }
    }

    /// With the real launch, and so unknown where that is.
    pub fn occupancy(&self) -> Option<Occupancy> {
        let error = i64::from(self.launched.setup.shared_error);
        self.agreed(|row| {
            let [least, most] = [-error, error].map(|error| self.launch(row, error));
            let is_known = row.object.config().is_some()
                || (least.block.is_some() && least.dynamic_shared.is_some());
            row.occupancy(least)
                .filter(|&occupancy| is_known && Some(occupancy) == row.occupancy(most))
        })
    }

    fn timing(&self, row: &Row) -> Timing {
        Timing {
            time_ns: self.launched.time(),
            launches: self.launched.launches,
            matched: self.matched,
            launch: self.launch(row, 0),
            samples: self.launched.samples.clone(),
        }
    }
}

/// For a question's context. The time of several copies goes to the first.
pub(crate) fn timings(profile: &Profile, joined: &[Joined]) -> Timings {
    let mut timings = Timings::new(profile.time_ns());
    for each in joined {
        if let Some(row) = each.copies.first() {
            timings.add(row, each.timing(row));
        }
    }
    timings
}

/// A file that stands for the code that was not found, so that its time has rows too.
pub(crate) fn stand_in(joined: &[Joined], timings: &mut Timings) -> Option<Arc<File>> {
    let lost: Vec<&Joined> = joined
        .iter()
        .filter(|each| each.copies.is_empty())
        .collect();
    lost.first()?;
    let cache = Arc::new(Cache::new(Default::default()));
    let file = Arc::new(FileInfo {
        order: STAND_IN_ORDER.into(),
        ..FileInfo::named("not in these files".to_owned(), cache)
    });
    let info = Arc::new(ContainerInfo {
        file: file.clone(),
        index: 0,
        format: None,
        label: None,
        role: Role::Embedded,
        section: None,
        place: 0..0,
        damage: Default::default(),
        is_exclusive: false,
    });
    let object = Arc::new(CodeObject::outline(
        info.clone(),
        0,
        Kind::Unknown,
        None,
        lost.iter().map(|each| each.name()).collect(),
    ));
    for (row, each) in Row::kernels_of(&object).zip(lost) {
        timings.add(&row, each.timing(&row));
    }
    Some(Arc::new(File {
        info: file,
        containers: vec![Container {
            info,
            objects: vec![object],
        }],
    }))
}
