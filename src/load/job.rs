//! Opens an input, then whatever it holds, down to the files that have code.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::file_walk::{self, Reading};
use super::folder::Listed;
use super::found::{Queue, Turn, lock};
use super::place::Place;
use super::session::Session;
use super::split_library::Claims;
use super::stream::{Opened, Stream, Unpacker};
use super::tree::Sizes;
use super::tree::Unpacked;
use super::tree::{Body, Member, Opening, Tree};
use super::{Input, archive, image, miopen, names, package};
use crate::blob::Blob;
use crate::format::container::Format;
use crate::format::sniff::{self, Content};
use crate::inventory::{Allowance, Extent, ReadError};

/// The position of the row that reports an archive's damage, which must not take the ID of a member.
const DAMAGE_ROW: u32 = u16::MAX as u32;

/// From this size on, a file is in the inventory whatever it holds.
const LARGE_FILE: u64 = 1 << 20;

/// One reading of all inputs.
pub(super) struct Run<'a, 's> {
    session: &'a Session,
    queue: &'a Queue<'s>,
    claims: Claims,
    environments: package::Environments,
    /// kpack archives wait until it is known which libraries claim their code.
    deferred: Mutex<Vec<Deferred<'a>>>,
}

struct Deferred<'a> {
    turn: Turn<'a>,
    place: Place,
    extent: Extent,
    damage: Option<ReadError>,
    allowance: Arc<Allowance>,
}

impl<'a, 's> Run<'a, 's> {
    pub fn new(session: &'a Session, queue: &'a Queue<'s>) -> Self {
        Self {
            session,
            queue,
            claims: Claims::default(),
            environments: package::Environments::default(),
            deferred: Mutex::default(),
        }
    }

    pub fn open_input(&self, turn: Turn<'a>, input: &Input, listed: Listed) {
        let allowance = Allowance::new(self.session.options.limits);

        let job = self.job(&allowance);
        let mut place = Place::of_input(turn.order.clone(), input.label());
        place.extends_previous = input.extends_previous;
        match listed {
            Listed::Stream => job.open_stream(turn, place, input),
            Listed::File(file) => {
                place.package = input
                    .package
                    .clone()
                    .or_else(|| self.environments.package_around(&file.path, job.unpacker));
                self.session.found.watch(&file);
                job.open_member(turn, place, &Member::new(String::new(), Body::Disk(file)));
            }
            Listed::Folder(members) => {
                place.package = input
                    .package
                    .clone()
                    .or_else(|| self.environments.package_around(&input.path, job.unpacker));
                job.open_tree(turn, &place, Tree::of_folder(members));
            }
            Listed::Nothing => {}
        }
        self.queue.flush();
    }

    pub fn finish(self) {
        let deferred = std::mem::take(&mut *lock(&self.deferred));
        deferred.into_par_iter().for_each(
            |Deferred {
                 turn: _held,
                 place,
                 extent,
                 damage,
                 allowance,
             }| {
                let job = self.job(&allowance);
                match Opened::of(extent) {
                    Ok(file) => file_walk::walk(
                        job.reading(),
                        &place,
                        &Opened { damage, ..file },
                        Content::Container(Format::Kpack),
                    ),
                    Err(error) => job.report(&place, error),
                }
            },
        );
        self.session
            .found
            .count_on_disk(self.claims.bytes_outside_inputs());
    }

    fn job<'j>(&'j self, allowance: &'j Arc<Allowance>) -> Job<'j, 'a, 's> {
        Job {
            run: self,
            session: self.session,
            allowance,
            unpacker: self.session.unpacker(allowance),
        }
    }
}

/// The work on one input.
struct Job<'j, 'a, 's> {
    run: &'j Run<'a, 's>,
    session: &'a Session,
    allowance: &'j Arc<Allowance>,
    unpacker: Unpacker<'j>,
}

impl<'a> Job<'_, 'a, '_> {
    fn reading(&self) -> Reading<'_> {
        Reading {
            session: self.session,
            allowance: self.allowance,
            unpacker: self.unpacker,
            claims: &self.run.claims,
        }
    }

    fn open_stream(&self, turn: Turn<'a>, place: Place, input: &Input) {
        self.session.found.announce("reading", &place.label);
        match input
            .spooled(self.allowance)
            .and_then(|bytes| Opened::of(Extent::of(bytes)))
        {
            Ok(file) => {
                self.session.found.count_on_disk(file.bytes.len() as u64);
                self.open(turn, place, file);
            }
            Err(reason) => self.session.found.cannot_read(&place.label, reason),
        }
    }

    fn open_tree(&self, turn: Turn<'a>, place: &Place, mut tree: Tree) {
        let needs = self.session.options.needs;
        if let Some(merged) = image::merged(&mut tree, self.unpacker, needs.shares) {
            let on_disk = tree.members.iter().filter_map(|member| member.on_disk());
            self.session
                .found
                .count_on_disk(on_disk.map(|file| file.size()).sum());
            tree = merged;
        }
        let records = package::assign(&mut tree, self.unpacker, needs.installations);
        let mut buried = std::mem::take(&mut tree.buried);
        for file in &mut buried {
            file.stored = (file.stored as f64 * place.disk_share) as u64;
        }
        self.session.found.publish_buried(buried);
        for Unpacked { stored_size, file } in &tree.unpacked {
            self.session
                .found
                .count_unpacked(*stored_size, file.bytes.len() as u64);
        }
        if let Some(damage) = tree.damage.take() {
            self.report(
                &Place {
                    order: [&place.order[..], &[DAMAGE_ROW]].concat(),
                    ..place.clone()
                },
                damage,
            );
        }
        let tree = Arc::new(tree);
        if needs.installations
            && !place.is_in_image
            && let Some(installation) = super::installation::of_tree(
                &tree,
                records,
                place,
                self.allowance,
                &self.session.cache,
            )
        {
            self.session.found.publish_installation(installation);
        }
        let members = self
            .run
            .queue
            .turns(&place.order, tree.members.iter().enumerate());
        drop(turn);
        members.par_bridge().for_each(|(turn, (index, member))| {
            let place = place.of_member(turn.order.clone(), &tree, index);
            self.open_member(turn, place, member);
            self.run.queue.flush();
        });
    }

    fn open_member(&self, turn: Turn<'a>, mut place: Place, member: &Member) {
        if self.session.is_cancelled() {
            return;
        }
        if let Some(file) = member.on_disk() {
            self.session.found.count_on_disk(file.size());
            place.disk = Some(file.clone());
        }
        let opening = member.open(self.unpacker, |head| {
            let is_wanted = place.is_named
                || sniff::is_of_interest(head)
                || names::promise(&place.label).is_some();
            if is_wanted && member.on_disk().is_none() {
                self.session.found.announce("unpacking", &place.label);
            }
            is_wanted
        });
        let Opening { file, sizes } = match opening {
            Ok(opening) => opening,
            Err(error) => return self.report(&place, error),
        };
        if let Some(size) = sizes
            .map(|sizes| sizes.stored)
            .or_else(|| member.plain_size())
        {
            let info = place.describe(size, &self.session.cache);
            if info.stored() >= LARGE_FILE {
                self.session.found.publish_file(&Arc::new(info));
            }
        }
        if let Some(Sizes { stored, plain }) = sizes {
            self.session.found.count_unpacked(stored, plain);
            place.disk_share = place.disk_share * stored as f64 / plain.max(1) as f64;
            place.is_unpacked = true;
        }
        if let Some(file) = file {
            let bytes = file.bytes.clone();
            self.open(turn, place, file);
            bytes.release();
        }
    }

    /// Opens a file by its content.
    fn open(&self, turn: Turn<'a>, mut place: Place, file: Opened) {
        let content = sniff::content(&file.bytes);
        // What went wrong on the way here is the fault of the archive around it.
        place.is_incidental |= file.damage.is_none() && place.holds_incidental(content);
        let limits = self.allowance.limits;
        let admitted = match content {
            Content::Archive(_) | Content::Compressed(_) => {
                limits.admit_depth(place.depth, "archives")
            }
            // What is cut short has been refused already.
            _ if place.is_unpacked && file.damage.is_none() => {
                limits.admit_buffer(file.bytes.len() as u64)
            }
            _ => Ok(()),
        };
        if let Err(refusal) = admitted {
            return self.open_tree(turn, &place, Tree::damaged(file.damage.unwrap_or(refusal)));
        }
        match content {
            Content::Archive(archive) => {
                let folder = place.own_file().and_then(|file| file.path.parent());
                let mut tree = archive::members(archive, &file, folder, self.unpacker);
                tree.damage = file.damage.clone().or(tree.damage);
                let is_solid = place.disk_share != 1.0 || !tree.unpacked.is_empty();
                if self.session.options.needs.shares && is_solid && archive != sniff::Archive::Ar {
                    super::shares::weigh(&mut tree.members);
                }
                self.open_tree(turn, &place, tree);
            }
            Content::Compressed(codec) => {
                if let Some(damage) = file.damage.clone() {
                    self.report(
                        &Place {
                            order: [&place.order[..], &[DAMAGE_ROW - 1]].concat(),
                            ..place.clone()
                        },
                        damage,
                    );
                }
                let inner = Member::new(
                    String::new(),
                    Body::Encoded(Stream::compressed(file.extent.clone(), codec)),
                );
                self.open_member(
                    turn,
                    Place {
                        depth: place.depth + 1,
                        ..place
                    },
                    &inner,
                );
            }
            Content::Database => match miopen::code_objects(&place, &file, self.unpacker) {
                Ok(stored) => file_walk::walk_database(self.reading(), &place, &file, stored),
                Err(error) => self.report(&place, error),
            },
            Content::Container(Format::Kpack) => {
                let Opened { extent, damage, .. } = file;
                lock(&self.run.deferred).push(Deferred {
                    turn,
                    place,
                    extent,
                    damage,
                    allowance: self.allowance.clone(),
                });
            }
            _ => file_walk::walk(self.reading(), &place, &file, content),
        }
    }

    /// Damage is a row. Anything else is this machine's trouble.
    fn report(&self, place: &Place, error: ReadError) {
        if let ReadError::Io(_) | ReadError::Changed(_) | ReadError::Temporary(_) = error {
            return self.session.found.cannot_read(&place.label, error);
        }
        let nothing = Blob::from(Vec::new());
        let file = Opened {
            extent: Extent::of(nothing.clone()),
            bytes: nothing,
            damage: Some(error),
        };
        file_walk::walk(self.reading(), place, &file, Content::Unknown);
    }
}
