//! Code that is hidden in data.

use std::ops::Range;

use rayon::prelude::*;

use super::FileWalk;
use crate::format::container::{Entry, EntryList};
use crate::format::scan::{Hit, Scanner};
use crate::inventory::Role;

/// A shorter scan is over before anybody could read of it.
const LONG_SCAN: usize = 2 << 20;

impl FileWalk<'_> {
    /// Searches on one thread, while the others read what it finds.
    pub(super) fn scan(&mut self, places: Vec<Range<usize>>) {
        let reading = self.reading;
        let bytes = self.bytes;
        if places.iter().any(|place| place.len() > LONG_SCAN) {
            reading
                .session
                .found
                .announce("scanning", &self.place.label);
        }
        let hits = places.into_iter().flat_map(|place| {
            let section = bytes.slice(place.clone());
            let mut scanner = Scanner::new(&bytes[place.clone()]);
            std::iter::from_fn(move || {
                let from = scanner.position();
                let step = (!scanner.is_done() && !reading.session.is_cancelled())
                    .then(|| scanner.step())?;
                section.slice(from..scanner.position()).release();
                Some((place.start, step))
            })
        });
        let work = hits.filter_map(|(origin, step)| {
            let work = match step.transpose()? {
                Ok((place, Hit::Container(format, listing))) => {
                    self.listed(Some(format), Role::Embedded, origin + place.start, listing)
                }
                Ok((place, Hit::CompressedBundle(header))) => {
                    self.compressed_bundle(Role::Embedded, origin + place.start, header)
                }
                Ok((place, Hit::Bare(entry))) => {
                    self.listed(None, Role::Embedded, origin + place.start, bare(entry))
                }
                Err(error) => self.listed(
                    None,
                    Role::Embedded,
                    origin,
                    bare(Entry::damage(format_args!("the scan gave up: {error}"))),
                ),
            };
            work.publish(reading.session);
            Some(work)
        });
        work.par_bridge().for_each(|work| work.run(reading));
    }
}

fn bare(entry: Entry) -> EntryList {
    EntryList {
        len: entry.stored.end,
        entries: vec![entry],
    }
}
