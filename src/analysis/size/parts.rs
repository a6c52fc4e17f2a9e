//! Cutting the inputs into parts that add up to them.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{By, Bytes};
use crate::format::compression::Method;
use crate::inventory::{CodeObject, File, Inventory, Role, Row, RowId};
use crate::name::Name;
use crate::query::Query;
use crate::query::field::Subject;

pub(super) const UNKNOWN: &str = "unknown";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RowKey<'a> {
    Group(&'a str),
    Rest(&'static str),
}

const HOST: RowKey = RowKey::Rest("(host code and data)");
const OTHER_FILES: RowKey = RowKey::Rest("(files without GPU code, archive headers)");
const BURIED: RowKey = RowKey::Rest("(files that a later layer deletes or replaces)");
const PADDING: RowKey = RowKey::Rest("(container headers and padding)");
const NO_SECTION: RowKey = RowKey::Rest("(outside sections)");
const NO_KERNEL: RowKey = RowKey::Rest("(GPU symbols, metadata and other functions)");
const UNREAD: RowKey = RowKey::Rest("(GPU code whose kernels cannot be listed)");
const FILTERED: RowKey = RowKey::Rest("(GPU code that the filter leaves out)");

pub(super) struct Part<'a> {
    pub key: RowKey<'a>,
    pub bytes: Bytes,
    pub estimated: bool,
    pub is_code: bool,
    pub is_pooled: bool,
    pub kernel: Option<&'a Name>,
    /// Compressed so well already that an archive around it gains nothing.
    is_dense: bool,
}

impl<'a> Part<'a> {
    fn code(key: RowKey<'a>, size: u64, kernel: Option<&'a Name>) -> Self {
        Self {
            is_code: true,
            kernel,
            ..Self::plain(key, size)
        }
    }
    fn plain(key: RowKey<'a>, size: u64) -> Self {
        let bytes = Bytes {
            stored: size,
            unpacked: size,
        };
        Self {
            key,
            bytes,
            estimated: false,
            is_code: false,
            is_pooled: false,
            kernel: None,
            is_dense: false,
        }
    }
}

/// Whether it shares a stream in which each member is compressed against all the others.
pub(super) fn is_pooled(object: &CodeObject) -> bool {
    object.shares_stream && object.compression == Some(Method::Zstd)
}

/// Every byte of the inputs, once.
pub(super) fn of<'a>(
    inventory: &'a Inventory,
    query: Query,
    by: By,
) -> impl Iterator<Item = Part<'a>> {
    let mut rest = Bytes {
        stored: inventory.disk_bytes,
        unpacked: inventory.plain_bytes,
    };
    let mut files = Vec::new();
    for file in inventory.files_with_code() {
        let on_disk = file.stored().min(rest.stored);
        rest = Bytes {
            stored: rest.stored - on_disk,
            unpacked: rest.unpacked.saturating_sub(file.size),
        };
        files.push((file, on_disk));
    }
    // What a split library keeps in kpack archives is its own too.
    let elsewhere = inventory
        .objects()
        .map(|object| object.stored_elsewhere)
        .fold(0, u64::saturating_add);
    let archive_share = (rest.stored as f64 / elsewhere.max(1) as f64).min(1.0);
    for object in inventory
        .objects()
        .filter(|object| object.stored_elsewhere > 0)
    {
        rest.stored = rest
            .stored
            .saturating_sub(in_archive(object, archive_share));
        rest.unpacked = rest.unpacked.saturating_sub(object.stored_elsewhere);
    }
    let mut buried = Bytes::default();
    for file in &inventory.buried {
        buried += Bytes {
            stored: file.stored,
            unpacked: file.size,
        };
    }
    buried = Bytes {
        stored: buried.stored.min(rest.stored),
        unpacked: buried.unpacked.min(rest.unpacked),
    };
    rest = Bytes {
        stored: rest.stored - buried.stored,
        unpacked: rest.unpacked - buried.unpacked,
    };
    let parts = files.into_iter().flat_map(move |(file, on_disk)| {
        let splitter = Splitter::new(file, query, by);
        let mut parts = splitter.split(on_disk);
        for object in file.objects().filter(|object| object.stored_elsewhere > 0) {
            parts.extend(splitter.of_stream(&[object], in_archive(object, archive_share)));
        }
        parts
    });
    let buried = Part {
        bytes: buried,
        estimated: buried.stored != buried.unpacked,
        ..Part::plain(BURIED, 0)
    };
    parts.chain([
        buried,
        Part {
            bytes: rest,
            ..Part::plain(OTHER_FILES, 0)
        },
    ])
}

/// `share` is below 1 where a wheel compresses the archive.
fn in_archive(object: &CodeObject, share: f64) -> u64 {
    (object.stored_elsewhere as f64 * share) as u64
}

struct Splitter<'a> {
    file: &'a File,
    by: By,
    selected_objects: HashSet<RowId>,
    /// Set when the filter tells the kernels of one object apart.
    selected_kernels: Option<HashSet<RowId>>,
}

impl<'a> Splitter<'a> {
    fn new(file: &'a File, query: Query, by: By) -> Self {
        let of_file = query.in_file(file);
        let selected_objects = of_file.rows(Subject::Objects).iter().map(Row::id).collect();
        let mut selected_kernels = None;
        if query.filter.is_about_kernels() {
            selected_kernels = Some(of_file.rows(Subject::Kernels).iter().map(Row::id).collect());
        }
        Self {
            file,
            by,
            selected_objects,
            selected_kernels,
        }
    }

    /// The parts' stored bytes add up to `on_disk`, which is less than the file's size inside a compressed archive.
    fn split(&self, on_disk: u64) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        let mut gaps = Vec::new();
        let mut at = 0;
        let end = self.file.size as usize;
        let mut objects: Vec<_> = self
            .file
            .objects()
            .filter(|object| object.stored_elsewhere == 0)
            .collect();
        objects.sort_by_key(|object| (object.stored.start, object.stored.end));
        // Entries can share their bytes, or overlap. A byte goes to the first that claims it.
        for sharing in objects.chunk_by(|a, b| a.stored == b.stored) {
            let start = sharing[0].stored.start.clamp(at, end);
            let place = start..sharing[0].stored.end.clamp(start, end);
            parts.extend(self.of_stream(sharing, place.len() as u64));
            gaps.push(std::mem::replace(&mut at, place.end)..start);
        }
        gaps.push(at..end);
        parts.extend(self.of_gaps(&gaps));
        if on_disk != self.file.size {
            self.squeeze(&mut parts, on_disk);
        }
        parts
    }

    fn of_stream(&self, objects: &[&'a Arc<CodeObject>], stored: u64) -> Vec<Part<'a>> {
        let usual_size = stored / objects.len() as u64;
        let mut parts: Vec<_> = objects
            .iter()
            .flat_map(|object| self.of_object(object, usual_size))
            .collect();
        let compression = objects[0].compression;
        let is_shared =
            stored > 0 && (compression.is_some() || objects.len() > 1) && has_several_keys(&parts);
        for part in &mut parts {
            part.estimated = is_shared;
            part.is_pooled = is_pooled(objects[0]);
            part.is_dense = compression.is_some_and(|method| method != Method::Lz4);
        }
        apportion(stored, &mut parts.iter_mut().collect::<Vec<_>>());
        parts
    }

    /// In unpacked bytes, for both measures.
    fn of_object(&self, object: &'a Arc<CodeObject>, size_if_unknown: u64) -> Vec<Part<'a>> {
        let mut left = object.size().unwrap_or(size_if_unknown);
        if !self.selected_objects.contains(&Row::of_object(object).id()) {
            return vec![Part::plain(FILTERED, left)];
        }

        let own_key = match self.by {
            By::Processor => RowKey::Group(object.processor_name().unwrap_or(UNKNOWN)),
            By::Kind => RowKey::Group(object.kind.name()),
            By::File => RowKey::Group(&self.file.label),
            By::Section => object
                .container
                .section
                .as_deref()
                .map_or(NO_SECTION, RowKey::Group),
            By::Template | By::Kernel if object.kernel_count().is_none() => UNREAD,
            By::Template | By::Kernel => NO_KERNEL,
        };
        if self.selected_kernels.is_none() && own_key != NO_KERNEL {
            return vec![Part::code(own_key, left, None)];
        }
        let mut parts = Vec::new();
        for (kernel, row) in object.kernels().iter().zip(Row::kernels_of(object)) {
            if self
                .selected_kernels
                .as_ref()
                .is_some_and(|selected| !selected.contains(&row.id()))
            {
                continue;
            }
            let size = kernel.stored_bytes().unwrap_or(0).min(left);
            left -= size;
            parts.push(match self.by {
                By::Template => Part::code(RowKey::Group(kernel.name.template()), size, None),
                By::Kernel => Part::code(
                    RowKey::Group(kernel.name.demangled()),
                    size,
                    Some(&kernel.name),
                ),
                _ => Part::code(own_key, size, None),
            });
        }
        parts.push(Part::plain(
            if self.selected_kernels.is_some() {
                FILTERED
            } else {
                own_key
            },
            left,
        ));
        parts
    }

    /// What lies between the code objects. `gaps` are in order.
    fn of_gaps(&self, gaps: &[Range<usize>]) -> Vec<Part<'a>> {
        let sections = self
            .file
            .sections()
            .iter()
            .map(|section| (RowKey::Group(&section.name), section.place.clone()));
        let (regions, elsewhere) = match self.by {
            By::File => (Vec::new(), RowKey::Group(&self.file.label)),
            By::Section => (sections.collect(), NO_SECTION),
            _ => (
                self.container_places()
                    .into_iter()
                    .map(|place| (PADDING, place))
                    .collect(),
                HOST,
            ),
        };
        let mut sizes = HashMap::<RowKey, usize>::default();
        for gap in gaps {
            let first = regions.partition_point(|(_, place)| place.end <= gap.start);
            let mut at = gap.start;
            for (key, place) in regions[first..]
                .iter()
                .take_while(|(_, place)| place.start < gap.end)
            {
                let start = place.start.max(at);
                *sizes.entry(elsewhere).or_default() += start - at;
                at = place.end.clamp(start, gap.end);
                *sizes.entry(*key).or_default() += at - start;
            }
            *sizes.entry(elsewhere).or_default() += gap.end - at;
        }
        // In a fixed order, so that rounding falls the same way in every run.
        let keys = regions.iter().map(|(key, _)| *key).chain([elsewhere]);
        keys.filter_map(|key| Some(Part::plain(key, sizes.remove(&key)? as u64)))
            .collect()
    }

    /// The containers, and the sections that hold nothing else, in order and without overlaps.
    fn container_places(&self) -> Vec<Range<usize>> {
        let containers = self
            .file
            .containers
            .iter()
            .filter(|container| !container.is_emptied());
        let own = containers
            .clone()
            .filter(|container| container.role != Role::Embedded);
        if self.file.sections().is_empty()
            && own.clone().any(|container| container.format.is_some())
        {
            return std::iter::once(0..self.file.size as usize).collect();
        }
        let names: HashSet<&String> = own
            .filter_map(|container| container.section.as_ref())
            .collect();
        let sections = self
            .file
            .sections()
            .iter()
            .filter(|section| names.contains(&section.name));
        let mut places: Vec<Range<usize>> = sections.map(|section| section.place.clone()).collect();
        places.extend(containers.map(|container| container.place.clone()));
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            merged.end = if touches {
                merged.end.max(next.end)
            } else {
                merged.end
            };
            touches
        });
        places
    }

    /// Shares out what the file takes in a compressed archive.
    fn squeeze(&self, parts: &mut [Part], on_disk: u64) {
        // A zip member has a stream of its own, and so a whole number of bytes.
        let has_own_stream =
            (self.file.size as f64 * self.file.disk_share - on_disk as f64).abs() < 1e-5;
        let estimated = !has_own_stream || has_several_keys(parts);
        for part in parts.iter_mut() {
            part.estimated |= estimated;
        }

        let dense: u64 = parts
            .iter()
            .filter(|part| part.is_dense)
            .map(|part| part.bytes.stored)
            .sum();
        let kept = if dense < on_disk { dense } else { 0 };
        let mut shrinking: Vec<_> = parts
            .iter_mut()
            .filter(|part| kept == 0 || !part.is_dense)
            .collect();
        apportion(on_disk - kept, &mut shrinking);
    }
}

fn has_several_keys(parts: &[Part]) -> bool {
    let mut keys = parts
        .iter()
        .filter(|part| part.bytes != Bytes::default())
        .map(|part| part.key);
    keys.next()
        .is_some_and(|first| keys.any(|key| key != first))
}

/// Scales the parts' stored bytes so that they add up to exactly `total`.
fn apportion(total: u64, parts: &mut [&mut Part]) {
    let whole: u128 = parts.iter().map(|part| u128::from(part.bytes.stored)).sum();
    let mut weight = 0;
    let mut given = 0;
    for part in parts {
        weight += u128::from(part.bytes.stored);
        let due = match (weight.checked_mul(total.into()), whole) {
            _ if weight == whole => total,
            (Some(product), _) => (product / whole) as u64,
            (None, _) => given,
        };
        part.bytes.stored = due - std::mem::replace(&mut given, due);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(total: u64, weights: &[u64]) -> Vec<u64> {
        let mut parts: Vec<_> = weights
            .iter()
            .map(|&weight| Part::plain(HOST, weight))
            .collect();
        apportion(total, &mut parts.iter_mut().collect::<Vec<_>>());
        parts.iter().map(|part| part.bytes.stored).collect()
    }

    #[test]
    fn shares_add_up_exactly() {
        assert_eq!(shares(10, &[1, 1, 1]), [3, 3, 4]);
        assert_eq!(shares(7, &[0, 0]), [7, 0]);
        assert_eq!(shares(12, &[4, 0, 8]), [4, 0, 8]);
        assert_eq!(
            shares(u64::MAX, &[u64::MAX; 3]).iter().sum::<u64>(),
            u64::MAX
        );
    }
}
