//! From a container's entries to code objects.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::Session;
use super::file_walk::Reading;
use crate::format::compression::Method;
use crate::format::container::Entry;
use crate::format::model::Kind;
use crate::format::{bundle, sniff, sycl};
use crate::inventory::{CodeObject, Container, ContainerInfo, Extent, Role};

/// The bytes that a listing's ranges count from.
#[derive(Clone, Copy)]
pub(super) struct Base<'a> {
    pub extent: &'a Extent,
    pub bytes: &'a [u8],
    pub location: &'a Location,
}

pub(super) enum Location {
    /// At this offset of the file.
    InFile(usize),
    /// Inside the compressed stream at this place of the file.
    InStream(Method, Range<usize>),
    /// In decoded text or bitcode.
    Nowhere,
    /// In a kpack archive.
    OtherFile,
}

/// A container whose payloads are still to be read.
pub(super) enum Pending {
    Listed(Container),
    /// Even the entries are inside the stream.
    CompressedBundle(Arc<ContainerInfo>, bundle::Compressed, Extent),
    /// The extent is that of its stored bytes.
    SyclImage(Arc<ContainerInfo>, sycl::Image, Extent),
}

impl Pending {
    /// Adds it to the inventory, if its entries are known.
    pub fn publish(&self, session: &Session) {
        if let Self::Listed(container) = self
            && !container.objects.is_empty()
        {
            session.found.publish(container);
        }
    }

    pub fn run(self, reading: Reading) {
        if reading.session.is_cancelled() {
            return;
        }
        match self {
            Self::Listed(container) => reading.session.read_objects(&container.objects),
            Self::SyclImage(container, image, extent) => {
                read_image(reading, &container, image, extent)
            }
            Self::CompressedBundle(container, header, extent) => {
                read_compressed_bundle(reading, &container, &header, &extent)
            }
        }
    }
}

fn read_image(
    reading: Reading,
    container: &Arc<ContainerInfo>,
    image: sycl::Image,
    stored: Extent,
) {
    let (plain, location) = match image.packing {
        Some(packing) => (
            stored.unpacked(packing, reading.allowance),
            Location::InStream(packing.method, image.stored),
        ),
        None => (stored, Location::InFile(image.stored.start)),
    };
    let (bytes, damage) = match plain.open() {
        Ok(bytes) if image.packing.is_some() => (bytes, plain.damage().cloned()),
        Ok(bytes) => (bytes, None),
        Err(refusal) => (Vec::new().into(), Some(refusal)),
    };
    let mut entries = sycl::entries(&bytes).entries;
    match damage.map(|damage| format!("SYCL image: {damage}")) {
        Some(damage) if bytes.is_empty() => entries = vec![Entry::damage(damage)],
        Some(damage) => drop(container.damage.set(damage)),
        None => {}
    }
    for entry in entries.iter_mut().filter(|entry| entry.target.is_none()) {
        entry.options.clone_from(&image.options);
    }
    let base = Base {
        extent: &plain,
        bytes: &bytes,
        location: &location,
    };
    let work = listed(reading, container, entries, base);
    work.publish(reading.session);
    work.run(reading);
    bytes.release();
}

fn read_compressed_bundle(
    reading: Reading,
    container: &Arc<ContainerInfo>,
    header: &bundle::Compressed,
    extent: &Extent,
) {
    let plain = extent
        .slice(header.stream.clone())
        .unpacked(header.packing, reading.allowance);
    let (bytes, damage) = match plain.open() {
        Ok(bytes) => (
            bytes,
            header
                .damage
                .clone()
                .map(Into::into)
                .or(plain.damage().cloned()),
        ),
        Err(refusal) => (Vec::new().into(), Some(refusal)),
    };
    let damage = damage.map(|damage| format!("compressed bundle: {damage}"));
    let listing = bundle::list(&bytes);
    if container.role == Role::Embedded
        && !bytes.is_empty()
        && !(damage.is_none() && listing.is_sound())
    {
        return;
    }
    let entries = match damage {
        Some(damage) if listing.entries.iter().all(|entry| entry.id.is_none()) => {
            vec![Entry::damage(damage)]
        }
        Some(damage) => {
            container.damage.set(damage).ok();
            listing.entries
        }
        None => listing.entries,
    };
    let stream =
        container.place.start + header.stream.start..container.place.start + header.stream.end;
    let stream = if container.place.is_empty() {
        0..0
    } else {
        stream
    };
    let base = Base {
        extent: &plain,
        bytes: &bytes,
        location: &Location::InStream(header.packing.method, stream),
    };
    let work = listed(reading, container, entries, base);
    work.publish(reading.session);
    // MD5 is slower than unpacking and parsing together, so it runs beside them.
    let is_intact = container.damage.get().is_none() && !bytes.is_empty();
    let (verdict, ()) = rayon::join(
        || is_intact.then(|| header.verify(&bytes)),
        || work.run(reading),
    );
    if let Some(Err(mismatch)) = verdict {
        container.damage.set(mismatch.to_string()).ok();
    }
}

pub(super) fn listed(
    reading: Reading,
    info: &Arc<ContainerInfo>,
    entries: Vec<Entry>,
    base: Base,
) -> Pending {
    Pending::Listed(Container {
        info: info.clone(),
        objects: objects(reading, info, 0, entries, base),
    })
}

pub(super) fn objects(
    reading: Reading,
    container: &Arc<ContainerInfo>,
    first_index: usize,
    entries: Vec<Entry>,
    base: Base,
) -> Vec<Arc<CodeObject>> {
    let id_prefix: String = container
        .file
        .order
        .iter()
        .chain([&container.index])
        .map(|number| format!("{number}."))
        .collect();
    // Entries that point at the same bytes share their stream and what is read from it.
    let mut streams = HashMap::default();
    let mut readings = HashMap::default();
    let objects = entries
        .into_iter()
        .zip(first_index..)
        .map(|(entry, index)| {
            let has_bytes = !entry.stored.is_empty() || entry.fault.is_none();
            let stream = streams.entry(entry.stored.clone()).or_insert_with(|| {
                let stored = base.extent.slice(entry.stored.clone());
                entry.packing.map_or(stored.clone(), |packing| {
                    stored.unpacked(packing, reading.allowance)
                })
            });
            let kind = entry.kind.unwrap_or_else(|| match entry.packing {
                // Only AMD's formats leave the kind of a compressed entry open.
                Some(_) => Kind::Amdgpu,
                None => sniff::kind(base.bytes.get(entry.stored.clone()).unwrap_or_default()),
            });
            let (stored, outer) = match base.location {
                Location::InFile(offset) if has_bytes => {
                    (offset + entry.stored.start..offset + entry.stored.end, None)
                }
                Location::InStream(method, stream) => (stream.clone(), Some(*method)),
                _ => (0..0, None),
            };
            let claimed_size = match (&entry.member, entry.packing) {
                (Some(member), _) => Some(member.len() as u64),
                (None, Some(packing)) => packing.claimed_size,
                (None, None) => has_bytes.then_some(entry.stored.len() as u64),
            };
            let key = (
                entry.stored.clone(),
                entry.member.clone(),
                kind,
                entry.fault.is_some(),
            );
            let own = (index as u32, Arc::default());
            let (first_with_its_bytes, contents) = if has_bytes {
                readings.entry(key).or_insert(own).clone()
            } else {
                own
            };
            Arc::new(CodeObject {
                container: container.clone(),
                index: index as u32,
                label: format!("{id_prefix}{index}"),
                kind,
                entry_id: entry.id,
                declared: entry.target,
                compression: entry.packing.map(|packing| packing.method).or(outer),
                stored,
                stored_elsewhere: if matches!(base.location, Location::OtherFile) {
                    entry.stored.len() as u64
                } else {
                    0
                },
                shares_stream: outer.is_some() || entry.member.is_some(),
                source_name: entry.source_name,
                options: entry.options,
                fault: entry.fault,
                is_padded: entry.is_padded,
                stated_launch: entry.launch,
                stated_version: entry.version,
                claimed_size,
                extent: has_bytes.then(|| stream.slice(entry.member.unwrap_or(0..usize::MAX))),
                first_with_its_bytes,
                contents,
            })
        });
    objects.collect()
}
