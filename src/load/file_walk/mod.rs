//! Finds the containers of one file: first those that a driver or linker would, then those hidden in data.

mod embedded;
mod runs;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::entries::{self, Base, Location, Pending};
use super::launcher;
use super::place::Place;
use super::session::Session;
use super::split_library::{self, Claims, Identity};
use super::stream::{Opened, Unpacker};
use super::{miopen, names};
use crate::blob::Blob;
use crate::format::aotriton;
use crate::format::container::{Entry, EntryList, Format};
use crate::format::host::{self, Holds};
use crate::format::model::Kind;
use crate::format::sniff::{self, Content};
use crate::format::{amdgpu, bundle, fatbin, kpack, lto, reader, sycl, text_container};
use crate::inventory::{Allowance, Container, ContainerInfo, Extent, FileInfo, ReadError, Role};

/// After this many damaged containers, a section is taken for noise.
const MOST_DAMAGE: usize = 64;

/// What reading a file needs of the work around it.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub session: &'a Session,
    pub allowance: &'a Arc<Allowance>,
    pub unpacker: Unpacker<'a>,
    pub claims: &'a Claims,
}

struct FileWalk<'a> {
    reading: Reading<'a>,
    place: &'a Place,
    file: Arc<FileInfo>,
    extent: &'a Extent,
    bytes: &'a Blob,
    /// Whether `bytes` were decoded from the file, and so have no place in it.
    is_decoded: bool,
    containers: u32,
    /// Where containers inside other containers' entries begin; each is listed once.
    nested: HashSet<usize>,
    /// To the threads that read payloads, while the walk goes on.
    work: Option<Sender<Pending>>,
}

pub(super) fn walk(reading: Reading, place: &Place, opened: &Opened, content: Content) {
    let session = reading.session;
    let bytes = &opened.bytes;
    let mut damage = opened.damage.clone();
    let mut images = Vec::new();
    let mut info = place.describe(bytes.len() as u64, &session.cache);
    match content {
        Content::Host => match host::parse(bytes) {
            Ok((host, found)) => {
                info.host = Some(host);
                images = found;
            }
            Err(error) => damage = damage.or(Some(error.into())),
        },
        Content::Code(_) => info.launcher = launcher::beside(place, reading.unpacker),
        Content::Skipped(why) if !place.is_named => {
            damage = Some(ReadError::Unsupported(why.to_owned()))
        }
        Content::Unknown if !place.is_named && !place.is_incidental && damage.is_none() => {
            damage = names::disappointment(&place.label, bytes).map(ReadError::Unsupported);
        }
        _ => {}
    }
    let file = Arc::new(info);
    if file.host.as_ref().is_some_and(|host| host.is_linked) {
        session.found.publish_file(&file);
    }
    let is_damaged = damage.is_some();
    let (work, found) = mpsc::channel();
    let mut walk = FileWalk {
        reading,
        place,
        file,
        extent: &opened.extent,
        bytes,
        is_decoded: false,
        containers: 0,
        nested: HashSet::new(),
        work: Some(work),
    };
    // The listing runs first and never waits, so the receiver cannot block for good.
    rayon::join(
        || walk.list(content, damage, images),
        || {
            found
                .into_iter()
                .par_bridge()
                .for_each(|work| work.run(reading))
        },
    );
    if session.options.scan {
        walk.scan(walk.data_places(content));
    }
    if walk.containers > 0 {
        if let Some(file) = &place.disk {
            session.found.watch(file);
        }
    } else if place.is_named && !is_damaged {
        let reason = match content {
            Content::Unknown if bytes.is_empty() => "it is empty",
            Content::Unknown => "it is in no known format, and holds no GPU code that we can find",
            Content::Skipped(why) => why,
            _ => return,
        };
        session.found.cannot_read(&place.label, reason);
    }
}

/// Lists the code objects that were copied out of a database.
pub(super) fn walk_database(
    reading: Reading,
    place: &Place,
    database: &Opened,
    stored: miopen::Stored,
) {
    if stored.entries.is_empty() {
        return;
    }
    let container = Arc::new(ContainerInfo {
        file: Arc::new(place.describe(database.bytes.len() as u64, &reading.session.cache)),
        index: 0,
        format: Some(Format::MiopenDatabase),
        label: Some(Format::MiopenDatabase.name().to_owned()),
        role: Role::Embedded,
        section: None,
        place: 0..0,
        damage: OnceLock::new(),
        is_exclusive: false,
    });
    let base = Base {
        extent: &Extent::of(stored.bytes.clone()),
        bytes: &stored.bytes,
        location: &Location::Nowhere,
    };
    let work = entries::listed(reading, &container, stored.entries, base);
    work.publish(reading.session);
    work.run(reading);
    if let Some(file) = &place.disk {
        reading.session.found.watch(file);
    }
}

impl FileWalk<'_> {
    /// Lists the containers that a driver or linker would find.
    fn list(
        &mut self,
        content: Content,
        damage: Option<ReadError>,
        images: Vec<reader::Result<sycl::Image>>,
    ) {
        if let Some(damage) = damage {
            self.report(0, Role::Loadable, damage);
        }
        match content {
            Content::Code(kind) => self.bare_code(kind),
            Content::Container(Format::Kpack) => self.kpack_archive(),
            Content::Container(format @ (Format::TextBundle | Format::PtxDump)) => {
                self.text(format)
            }
            Content::Container(Format::AotritonArchive) => {
                self.add(
                    Some(Format::AotritonArchive),
                    Role::Embedded,
                    0,
                    aotriton::list(self.bytes),
                );
            }
            Content::Container(_) => self.run_of_containers(0..self.bytes.len(), Role::Loadable, 0),
            _ => {
                self.sections(self.file.clone().sections());
                self.images(images);
            }
        }
        self.work = None;
    }

    /// Where code may be hidden.
    fn data_places(&self, content: Content) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for section in self.file.sections() {
            if section.holds == Holds::Data {
                places.push(section.place.clone());
            }
        }
        let is_data = matches!(content, Content::Host | Content::Data)
            || (content == Content::Unknown && self.place.is_named);
        if is_data && self.file.sections().is_empty() {
            places.push(0..self.bytes.len());
        }
        places
    }

    /// `name` tells the container from the file's others, where its number would say less.
    fn container(
        &mut self,
        format: Option<Format>,
        role: Role,
        place: Range<usize>,
        name: Option<&str>,
    ) -> Arc<ContainerInfo> {
        let index = self.containers;
        self.containers += 1;
        let place = if self.is_decoded { 0..0 } else { place };
        let sections = self.file.sections();
        let after = sections.partition_point(|section| section.place.start <= place.start);
        let section = sections[..after]
            .last()
            .filter(|section| section.place.contains(&place.start));
        Arc::new(ContainerInfo {
            file: self.file.clone(),
            index,
            format,
            label: format.map(|format| {
                format!(
                    "{} {}",
                    format.name(),
                    name.map_or(index.to_string(), str::to_owned)
                )
            }),
            role,
            section: section.map(|section| section.name.clone()),
            place,
            damage: OnceLock::new(),
            is_exclusive: false,
        })
    }

    /// `entries` count from `start`.
    fn listed(
        &mut self,
        format: Option<Format>,
        role: Role,
        start: usize,
        EntryList { len, entries }: EntryList,
    ) -> Pending {
        let container = self.container(format, role, start..start + len, None);
        if entries.is_empty() && format == Some(Format::Fatbin) && len <= fatbin::HEADER {
            self.reading.session.found.publish(&Container {
                info: container.clone(),
                objects: Vec::new(),
            });
        }
        let extent = &self.extent.slice(start..usize::MAX);
        let bytes = &self.bytes[start..];
        let location = &if self.is_decoded {
            Location::Nowhere
        } else {
            Location::InFile(start)
        };
        entries::listed(
            self.reading,
            &container,
            entries,
            Base {
                extent,
                bytes,
                location,
            },
        )
    }

    fn add(&mut self, format: Option<Format>, role: Role, start: usize, listing: EntryList) {
        let work = self.listed(format, role, start, listing);
        self.submit(work);
    }

    fn submit(&self, work: Pending) {
        work.publish(self.reading.session);
        if let Some(readers) = &self.work {
            readers.send(work).ok();
        }
    }

    /// Adds a row that says what could not be read.
    fn report(&mut self, at: usize, role: Role, error: ReadError) {
        self.add(
            None,
            role,
            at,
            EntryList {
                len: 0,
                entries: vec![Entry::unread(error.status(), error)],
            },
        );
    }

    fn damage(&mut self, at: usize, role: Role, problem: impl std::fmt::Display) {
        self.report(at, role, ReadError::damaged(problem));
    }

    fn compressed_bundle(
        &mut self,
        role: Role,
        start: usize,
        header: bundle::Compressed,
    ) -> Pending {
        let container = self.container(
            Some(Format::CompressedBundle),
            role,
            start..start + header.stream.end,
            None,
        );
        Pending::CompressedBundle(container, header, self.extent.slice(start..usize::MAX))
    }

    fn bare_code(&mut self, kind: Kind) {
        let entry = Entry {
            kind: Some(kind),
            stored: 0..self.bytes.len(),
            ..Entry::default()
        };
        let role = if kind == Kind::Amdgpu && amdgpu::is_unlinked(self.bytes) {
            Role::Relocatable
        } else {
            Role::Loadable
        };
        let work = self.listed(
            None,
            role,
            0,
            EntryList {
                len: self.bytes.len(),
                entries: vec![entry],
            },
        );
        // Only its contents tell IR for a CPU from IR for a GPU.
        let mut is_host_code = false;
        if matches!(kind, Kind::LlvmBitcode | Kind::LlvmIr)
            && let Pending::Listed(container) = &work
        {
            for object in &container.objects {
                object.read();
                is_host_code |= object.module().is_some_and(|module| module.is_host_code);
            }
        }
        if !is_host_code {
            self.submit(work);
        } else if kind == Kind::LlvmBitcode {
            self.containers = 0;
            self.future_sections(lto::in_bitcode(self.bytes));
        }
    }

    /// The containers of an object that was compiled with `-flto`.
    fn future_sections(&mut self, sections: reader::Result<Vec<lto::Section>>) {
        let sections = match sections {
            Ok(sections) => sections,
            Err(error) => return self.report(0, Role::Loadable, error.into()),
        };
        for section in sections {
            let bytes = &Blob::from(section.bytes);
            let file = self.file.clone();
            let extent = &Extent::of(bytes.clone());
            let work = self.work.clone();
            let mut inner = FileWalk {
                file,
                extent,
                bytes,
                is_decoded: true,
                nested: HashSet::new(),
                work,
                ..*self
            };
            let role = if section.is_relocatable {
                Role::Relocatable
            } else {
                Role::Loadable
            };
            inner.run_of_containers(0..bytes.len(), role, 0);
            self.containers = inner.containers;
        }
    }

    fn text(&mut self, format: Format) {
        let text = self.bytes.text();
        let listing = if format == Format::TextBundle {
            text_container::list_bundle(&text)
        } else {
            text_container::list_dump(&text)
        };
        if self.bytes.ends_with(text.as_bytes()) {
            return self.add(
                Some(format),
                Role::Loadable,
                self.bytes.len() - text.len(),
                listing,
            );
        }
        let container = self.container(Some(format), Role::Loadable, 0..0, None);
        let bytes = Blob::from(text.into_owned().into_bytes());
        let base = Base {
            extent: &Extent::of(bytes.clone()),
            bytes: &bytes,
            location: &Location::Nowhere,
        };
        self.submit(entries::listed(
            self.reading,
            &container,
            listing.entries,
            base,
        ));
    }

    /// Lists what no library has claimed.
    fn kpack_archive(&mut self) {
        let claimed = Identity::of(self.place)
            .map(|archive| self.reading.claims.take(&archive))
            .unwrap_or_default();
        let base = Base {
            extent: self.extent,
            bytes: self.bytes,
            location: &Location::InFile(0),
        };
        let entries = kpack::list(self.bytes).entries;
        let bundles = entries.chunk_by(|a, b| a.source_name == b.source_name);
        for bundle in bundles.filter(|bundle| !claimed.contains(&bundle[0].source_name)) {
            let container = self.container(
                Some(Format::Kpack),
                Role::Loadable,
                0..0,
                bundle[0].source_name.as_deref(),
            );
            self.submit(entries::listed(
                self.reading,
                &container,
                bundle.to_vec(),
                base,
            ));
        }
    }

    fn split_library(&mut self, section: Range<usize>) {
        let at = section.start;
        let reference = kpack::Reference::parse(&self.bytes[section]).map_err(ReadError::from);
        let parts = match reference.and_then(|reference| {
            split_library::parts(self.place, &reference, self.reading.unpacker)
        }) {
            Ok(parts) => parts,
            Err(error) => return self.report(at, Role::Loadable, error),
        };
        // Each archive has the entries of some processors. Together they make up the library's bundles again.
        let mut bundles: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for part in &parts {
            if let Some(file) = &part.disk {
                self.reading.session.found.watch(file);
            }
            for bundle in part.entries.chunk_by(|a, b| a.source_name == b.source_name) {
                let key = &bundle[0].source_name;
                let bytes = bundle.iter().map(|entry| entry.stored.len() as u64).sum();
                self.reading.claims.add(&part.identity, key.clone(), bytes);
                bundles
                    .entry((key.as_ref().map(String::len), key.as_deref()))
                    .or_default()
                    .push((&part.file, bundle));
            }
        }
        for ((_, key), parts) in bundles {
            let container = self.container(Some(Format::Kpack), Role::Loadable, at..at, key);
            let mut objects = Vec::new();
            for (Opened { extent, bytes, .. }, bundle) in parts {
                let base = Base {
                    extent,
                    bytes,
                    location: &Location::OtherFile,
                };
                objects.extend(entries::objects(
                    self.reading,
                    &container,
                    objects.len(),
                    bundle.to_vec(),
                    base,
                ));
            }
            self.submit(Pending::Listed(Container {
                info: container,
                objects,
            }));
        }
    }

    fn images(&mut self, images: Vec<reader::Result<sycl::Image>>) {
        let (images, lost): (Vec<_>, Vec<_>) = images.into_iter().partition(Result::is_ok);
        for image in images.into_iter().flatten() {
            let place = image.stored.clone();
            // For AMD and NVIDIA it is one of their own containers.
            if sniff::container(&self.bytes[place.clone()])
                .is_some_and(|format| format != Format::FatBinary)
            {
                self.run_of_containers(place, Role::Loadable, 0);
                continue;
            }
            let mut container =
                self.container(Some(Format::SyclImage), Role::Loadable, place.clone(), None);
            if let Some(container) = Arc::get_mut(&mut container) {
                container.is_exclusive = image.is_exclusive;
            }
            self.bytes.slice(place.clone()).release();
            self.submit(Pending::SyclImage(
                container,
                image,
                self.extent.slice(place),
            ));
        }
        for error in lost.into_iter().filter_map(Result::err).take(MOST_DAMAGE) {
            self.report(0, Role::Loadable, error.into());
        }
    }

    fn sections(&mut self, sections: &[host::Section]) {
        let mut loose_entries = Vec::new();
        for section in sections {
            let place = section.place.clone();
            match &section.holds {
                Holds::Containers { relocatable } => {
                    self.run_of_containers(
                        place,
                        if *relocatable {
                            Role::Relocatable
                        } else {
                            Role::Loadable
                        },
                        0,
                    );
                }
                Holds::BundleEntry(id) => loose_entries.extend(bundle::entry(id, place)),
                Holds::Metallib(len) => {
                    let len = place.len().min(*len as usize);
                    let entry = Entry {
                        kind: Some(Kind::Metallib),
                        stored: 0..len,
                        ..Entry::default()
                    };
                    self.add(
                        None,
                        Role::Loadable,
                        place.start,
                        EntryList {
                            len,
                            entries: vec![entry],
                        },
                    );
                }
                Holds::KpackReference => self.split_library(place),
                Holds::LtoAssembly => {
                    let limit = self.reading.allowance.limits.buffer.most;
                    self.future_sections(lto::in_gcc_assembly(&self.bytes[place], limit));
                }
                Holds::Data | Holds::Nothing => continue,
            }
            if let Some(damage) = &section.damage {
                self.damage(
                    section.place.end,
                    Role::Loadable,
                    format_args!("{}: {damage}", section.name),
                );
            }
        }
        if let (Some(first), Some(last)) = (loose_entries.first(), loose_entries.last()) {
            let start = first.stored.start;
            let len = last.stored.end - first.stored.start;
            for entry in &mut loose_entries {
                entry.stored = entry.stored.start - start..entry.stored.end - start;
            }
            self.add_with_nested(
                Format::Bundle,
                Role::Relocatable,
                start,
                EntryList {
                    len,
                    entries: loose_entries,
                },
                0,
            );
        }
    }
}
