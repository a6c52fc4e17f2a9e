//! What has been found so far, and the queue that hands finished files on in order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Progress;
use super::place::Place;
use crate::inventory::{CodeObject, Container, DiskFile, Inventory, LargeFile, Unreadable};
use crate::text;

/// The input's number, then a file's position in each folder or archive around it.
pub(super) type Order = Vec<u32>;
pub(super) type Sink<'a> = &'a mut (dyn FnMut(&[Arc<CodeObject>]) + Send);

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(super) struct Found {
    files: Mutex<BTreeMap<Order, Vec<Arc<CodeObject>>>>,
    /// All but its objects.
    rest: Mutex<Inventory>,
    activity: Mutex<String>,
    listed: AtomicUsize,
    read: AtomicUsize,
}

impl Found {
    pub fn snapshot(&self) -> Inventory {
        let mut inventory = lock(&self.rest).clone();
        inventory.objects = self.objects((Bound::Unbounded, Bound::Unbounded));
        inventory.unreadable.sort();
        inventory
            .emptied
            .sort_by(|a, b| (&a.file.order, a.index).cmp(&(&b.file.order, b.index)));
        inventory.sources.sort_by(|a, b| a.path.cmp(&b.path));
        inventory.sources.dedup_by(|a, b| a.path == b.path);
        inventory
    }

    fn objects(&self, files: (Bound<&Order>, Bound<&Order>)) -> Vec<Arc<CodeObject>> {
        let mut objects = Vec::new();
        for (_, file) in lock(&self.files).range_mut::<Order, _>(files) {
            file.sort_by_key(|object| {
                (
                    object.container.place.start,
                    object.container.index,
                    object.index,
                )
            });
            objects.extend_from_slice(file);
        }
        objects
    }

    pub fn progress(&self) -> Progress {
        let activity = lock(&self.activity).clone();
        Progress {
            found: self.listed.load(Relaxed),
            read: self.read.load(Relaxed),
            activity,
        }
    }

    pub fn announce(&self, verb: &str, label: &str) {
        *lock(&self.activity) = format!("{verb} {}", text::base_name(label));
    }

    /// `objects` are all of one file.
    pub fn publish(&self, objects: &[Arc<CodeObject>]) {
        if let Some(first) = objects.first() {
            lock(&self.files)
                .entry(first.file().order.clone())
                .or_default()
                .extend_from_slice(objects);
            self.listed.fetch_add(objects.len(), Relaxed);
        }
    }

    pub fn publish_emptied(&self, container: Arc<Container>) {
        lock(&self.rest).emptied.push(container);
    }

    pub fn note_size(&self, place: &Place, size: u64) {
        let stored = (size as f64 * place.disk_share) as u64;
        if stored >= 1 << 20 {
            let order = place.order.clone();
            let label = place.label.clone();
            lock(&self.rest).large_files.push(LargeFile {
                order,
                label,
                stored,
            });
        }
    }

    pub fn count_read(&self, objects: usize) {
        self.read.fetch_add(objects, Relaxed);
    }

    pub fn watch(&self, file: &DiskFile) {
        lock(&self.rest).sources.push(file.clone());
    }

    pub fn cannot_read(&self, path: &str, reason: impl ToString) {
        lock(&self.rest).unreadable.push(Unreadable {
            path: path.to_owned(),
            reason: reason.to_string(),
        });
    }

    pub fn count_on_disk(&self, bytes: u64) {
        let mut rest = lock(&self.rest);
        rest.disk_bytes = rest.disk_bytes.saturating_add(bytes);
        rest.plain_bytes = rest.plain_bytes.saturating_add(bytes);
    }

    /// Says that `stored` bytes, which are counted already, unpack to `plain` bytes.
    pub fn count_unpacked(&self, stored: u64, plain: u64) {
        let mut rest = lock(&self.rest);
        rest.plain_bytes = rest
            .plain_bytes
            .saturating_add(plain)
            .saturating_sub(stored);
    }
}

pub(super) struct Queue<'a> {
    found: &'a Found,
    /// The files that are being read, and the next of each folder or archive. Kept only for a sink.
    unfinished: Mutex<BTreeSet<Order>>,
    /// With the first file that it has not had.
    sink: Option<Mutex<(Sink<'a>, Order)>>,
}

/// Holds back all later files for as long as it lives.
pub(super) struct Turn<'a> {
    pub order: Order,
    queue: &'a dyn Release,
}

/// Hides the sink's lifetime from a turn.
trait Release: Sync {
    fn release(&self, order: &Order);
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.queue.release(&self.order);
    }
}

impl Release for Queue<'_> {
    fn release(&self, order: &Order) {
        if self.sink.is_some() {
            lock(&self.unfinished).remove(order);
        }
    }
}

impl<'a> Queue<'a> {
    pub fn new(found: &'a Found, sink: Option<&'a mut Take<'_>>) -> Self {
        Self {
            found,
            unfinished: Mutex::default(),
            sink: sink.map(|sink| Mutex::new((sink as Sink<'a>, Order::new()))),
        }
    }

    /// Gives each item its turn. That of the next is always taken already, so that no later file can overtake it.
    pub fn turns<'q, I: Iterator>(
        &'q self,
        parent: &[u32],
        items: I,
    ) -> impl Iterator<Item = (Turn<'q>, I::Item)> + use<'q, 'a, I> {
        let parent = parent.to_vec();
        let turn = move |index: u32| {
            let order = [&parent[..], &[index]].concat();
            if self.sink.is_some() {
                lock(&self.unfinished).insert(order.clone());
            }
            Turn { order, queue: self }
        };
        let mut next = turn(0);
        items
            .zip(1..)
            .map(move |(item, index)| (std::mem::replace(&mut next, turn(index)), item))
    }

    /// Hands on the files that wait for no other. Whoever finds the sink busy leaves them to a later call.
    pub fn flush(&self) {
        let Some(Ok(mut sink)) = self.sink.as_ref().map(Mutex::try_lock) else {
            return;
        };
        let (sink, from) = &mut *sink;
        let until = lock(&self.unfinished)
            .first()
            .cloned()
            .unwrap_or(vec![u32::MAX]);
        let ready = self
            .found
            .objects((Bound::Included(from), Bound::Excluded(&until)));
        *from = until;
        if !ready.is_empty() {
            sink(&ready);
        }
    }
}

type Take<'t> = dyn FnMut(&[Arc<CodeObject>]) + Send + 't;
