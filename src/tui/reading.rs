//! One reading of the inputs: how far it is, and whether they have changed since.

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{Event, Message, Setup};
use crate::analysis::diff::{self, Diff, Impact, Saved, Side, Source};
use crate::inventory::{DiskFile, Inventory, Row};
use crate::load::{Loader, Progress};
use crate::query::{Context, Filter, Query};
use crate::text;

/// How often a few of the inputs are checked for change.
pub(super) const WATCH_EVERY: Duration = Duration::from_secs(1);
const WATCHED_AT_ONCE: usize = 64;

pub(super) struct Watch {
    next: usize,
    last: Instant,
    pub has_seen_change: bool,
    /// The inputs that were not there, as in the middle of a build.
    absent: Vec<std::path::PathBuf>,
}

impl Watch {
    pub fn new(setup: &Setup) -> Self {
        let paths = setup.inputs.iter().filter_map(|input| input.path_on_disk());
        Self {
            absent: paths
                .filter(|path| !path.exists())
                .map(Into::into)
                .collect(),
            next: 0,
            last: Instant::now(),
            has_seen_change: false,
        }
    }

    /// Looks at a few of the files if it is time to, and says whether that brought news.
    pub fn poll<'a>(&mut self, files: impl Iterator<Item = &'a DiskFile>) -> bool {
        if self.has_seen_change || self.last.elapsed() < WATCH_EVERY {
            return false;
        }
        let due: Vec<_> = files.skip(self.next).take(WATCHED_AT_ONCE).collect();
        self.has_seen_change = due.iter().any(|file| file.has_changed())
            || self.absent.iter().any(|path| path.exists());
        self.next = if due.len() < WATCHED_AT_ONCE {
            0
        } else {
            self.next + due.len()
        };
        self.last = Instant::now();
        self.has_seen_change
    }
}

/// What a reload changed, beginning with the copy of a kernel that is shown.
pub(super) fn news(
    before: &Inventory,
    now: &Inventory,
    shown: Option<&Row>,
    context: &Context,
) -> Message {
    let Diff {
        changes,
        processors_added,
        processors_removed,
        uncompared,
        ..
    } = diff::diff(
        Side::Inventory(before),
        Side::Inventory(now),
        Query {
            filter: Filter::none(),
            context,
        },
    );
    if now.processors().is_empty() && !before.processors().is_empty() {
        return Err("Reloaded: no GPU code is left that can be read".to_owned());
    }
    let of_shown = changes.iter().find(|change| {
        shown.is_some_and(|row| {
            row.name() == Some(&change.kernel.name)
                && row.object.target() == change.kernel.target.as_ref()
        })
    });
    let first = of_shown.or(changes.first());
    let mut parts = Vec::new();
    if let Some(first) = first {
        let mut words = String::new();
        if of_shown.is_none() {
            let target = first
                .kernel
                .target
                .as_ref()
                .map_or("", |target| target.as_str());
            words = format!("{} {target}: ", first.kernel.name.template());
        }
        parts.push(words + &first.trade_off());
    }
    if changes.len() > 1 {
        parts.push(format!(
            "{} more changed",
            text::grouped(changes.len() as u64 - 1)
        ));
    }
    for (verb, processors) in [("lost", &processors_removed), ("gained", &processors_added)] {
        let names: Vec<_> = processors.iter().map(|each| &each.processor).collect();
        if !names.is_empty() {
            parts.push(format!("{verb} {}", text::some_of(&names, 3)));
        }
    }
    let words = parts.join("; ");
    let is_worse = first
        .is_some_and(|first| first.impact().is_regression() && !first.improves(Impact::Spills));
    match words {
        _ if words.is_empty() => Ok(format!(
            "Reloaded: {}",
            uncompared
                .describe()
                .unwrap_or_else(|| "no kernel changed".to_owned())
        )),
        words if is_worse || !processors_removed.is_empty() => Err(words),
        words => Ok(words),
    }
}

/// The older build, once it is read.
pub(super) enum Older {
    Inventory(Inventory),
    Saved(Saved),
}

#[derive(Clone)]
pub(super) struct Loading {
    pub number: u64,
    pub is_done: bool,
    pub loader: Arc<Loader>,
    older_loader: Arc<Loader>,
    pub older: Arc<OnceLock<Older>>,
}

impl Loading {
    /// `before` is what was read the last time, which the Diff view shows unless another build was named.
    pub fn start(
        number: u64,
        setup: &Setup,
        before: Option<Inventory>,
        events: &Sender<Event>,
    ) -> Self {
        let loader = Arc::new(Loader::new(setup.inputs.clone(), setup.options.clone()));
        let older_input = if let Some((_, Source::Input(input))) = &setup.against {
            vec![input.clone()]
        } else {
            Vec::new()
        };
        let older_loader = Arc::new(Loader::new(older_input, setup.options.clone()));
        let loading = Self {
            number,
            is_done: false,
            loader,
            older_loader,
            older: Arc::default(),
        };
        let Self {
            loader,
            older_loader,
            older,
            ..
        } = loading.clone();
        let against = setup.against.clone();
        let events = events.clone();
        std::thread::spawn(move || {
            loader.run();
            older_loader.run();
            match against {
                Some((_, Source::Saved(saved))) => drop(older.set(Older::Saved(saved))),
                Some(_) => drop(older.set(Older::Inventory(older_loader.snapshot()))),
                None => drop(before.and_then(|before| older.set(Older::Inventory(before)).ok())),
            }
            events.send(Event::Loaded(number)).ok();
        });
        loading
    }

    pub fn progress(&self) -> Progress {
        self.loader.progress()
    }

    pub fn cancel(&self) {
        self.loader.cancel();
        self.older_loader.cancel();
    }
}
