//! Containers that lie back to back in a section, or inside one another.

use std::ops::Range;

use super::{FileWalk, MOST_DAMAGE};
use crate::format::container::{Entry, EntryList, Format};
use crate::format::{bundle, fatbin, intel_fat, offload, sniff};
use crate::inventory::Role;

impl FileWalk<'_> {
    /// Containers back to back, with zeros between them.
    pub(super) fn run_of_containers(
        &mut self,
        Range { start: mut at, end }: Range<usize>,
        role: Role,
        depth: usize,
    ) {
        let bytes = self.bytes;
        let mut damaged = 0;
        let mut is_lost = false;
        while damaged < MOST_DAMAGE
            && let Some(padding) = bytes.slice(at..end).zeros_before_data()
        {
            at += padding;
            let (length, is_sound) = match sniff::container(&bytes[at..end]) {
                Some(format) => self.next_container(format, at..end, role, depth),
                None => {
                    if !is_lost {
                        self.damage(
                            at,
                            role,
                            format_args!("no bundle or fatbin begins at {at:#x}"),
                        );
                    }
                    (
                        (at + 1..end)
                            .find(|&next| sniff::container(&bytes[next..end]).is_some())
                            .unwrap_or(end)
                            - at,
                        false,
                    )
                }
            };
            bytes.slice(at..at + length).release();
            at = (at + length.max(1)).min(end);
            is_lost = !is_sound;
            damaged += usize::from(is_lost);
        }
    }

    /// Returns how far the container can be trusted to reach, and whether all of it is sound.
    fn next_container(
        &mut self,
        format: Format,
        place: Range<usize>,
        role: Role,
        depth: usize,
    ) -> (usize, bool) {
        let bytes = &self.bytes[place.clone()];
        let listing = match format {
            Format::Bundle => bundle::list(bytes),
            Format::Fatbin => fatbin::list(bytes),
            Format::OffloadBinary => offload::list(bytes),
            Format::FatBinary => intel_fat::list(bytes),
            _ => match bundle::Compressed::parse(bytes) {
                Ok(header) => {
                    let is_sound = header.damage.is_none();
                    let length = if is_sound {
                        header.stream.end
                    } else {
                        header.stream.start
                    };
                    let work = self.compressed_bundle(role, place.start, header);
                    self.submit(work);
                    return (length, is_sound);
                }
                Err(error) => EntryList {
                    len: 0,
                    entries: vec![Entry::stopped_by(error)],
                },
            },
        };
        let reach = (listing.len, listing.is_sound());
        self.add_with_nested(format, role, place.start, listing, depth);
        reach
    }

    /// An entry may be a container itself, as a fatbin in an offload binary is.
    pub(super) fn add_with_nested(
        &mut self,
        format: Format,
        role: Role,
        start: usize,
        mut listing: EntryList,
        depth: usize,
    ) {
        let bytes = &self.bytes[start..];
        let containers = listing.entries.extract_if(.., |entry| {
            entry.kind.is_none()
                && entry.fault.is_none()
                && sniff::container(&bytes[entry.stored.clone()]).is_some()
        });
        let inner: Vec<_> = containers
            .map(|entry| start + entry.stored.start..start + entry.stored.end)
            .collect();
        self.add(Some(format), role, start, listing);
        for place in inner {
            if let Err(refusal) = self
                .reading
                .allowance
                .limits
                .admit_depth(depth, "containers")
            {
                self.report(place.start, role, refusal);
            } else if self.nested.insert(place.start) {
                self.run_of_containers(place, role, depth + 1);
            }
        }
    }
}
