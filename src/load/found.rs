//! What has been found so far, and the queue that hands finished files on in order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Progress;
use crate::inventory::{Container, DiskFile, File, FileInfo, Inventory, Unreadable};
use crate::text;

/// The input's number, then a file's position in each folder or archive around it.
pub(super) type Order = Vec<u32>;
pub(super) type Sink<'a> = &'a mut Take<'a>;

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(super) struct Found {
    files: Mutex<BTreeMap<Order, Arc<File>>>,
    /// All but its files.
    rest: Mutex<Inventory>,
    activity: Mutex<String>,
    listed: AtomicUsize,
    read: AtomicUsize,
}

impl Found {
    pub fn snapshot(&self) -> Inventory {
        let mut inventory = lock(&self.rest).clone();
        inventory.files = lock(&self.files).values().cloned().collect();
        inventory.unreadable.sort();
        inventory
            .installations
            .sort_by(|a, b| a.info.order.cmp(&b.info.order));

        inventory.sources.sort_by(|a, b| a.path.cmp(&b.path));
        inventory.sources.dedup_by(|a, b| a.path == b.path);
        inventory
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

    /// Takes the place of what was known of the file before it was opened.
    pub fn publish_file(&self, info: &Arc<FileInfo>) {
        let file = File {
            info: info.clone(),
            containers: Vec::new(),
        };
        lock(&self.files).insert(info.order.clone(), Arc::new(file));
    }

    pub fn publish(&self, container: &Container) {
        let info = &container.file;
        let mut files = lock(&self.files);
        if files
            .get(&info.order)
            .is_none_or(|known| known.id != info.id)
        {
            let file = File {
                info: info.clone(),
                containers: Vec::new(),
            };
            files.insert(info.order.clone(), Arc::new(file));
        }
        if let Some(file) = files.get_mut(&info.order) {
            // A snapshot that has the file keeps it as it was.
            Arc::make_mut(file).add(container.clone());
        }
        self.listed.fetch_add(container.objects.len(), Relaxed);
    }

    pub fn publish_installation(&self, installation: crate::inventory::installation::Installation) {
        lock(&self.rest).installations.push(Arc::new(installation));
    }

    pub fn publish_buried(&self, buried: Vec<crate::inventory::Buried>) {
        lock(&self.rest).buried.extend(buried);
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
        let mut next = self.turn(&parent, 0);
        items.zip(1..).map(move |(item, index)| {
            let own = std::mem::replace(&mut next, self.turn(&parent, index));
            (own, item)
        })
    }

    fn turn(&self, parent: &[u32], index: u32) -> Turn<'_> {
        let order = [parent, &[index]].concat();
        if self.sink.is_some() {
            lock(&self.unfinished).insert(order.clone());
        }
        Turn { order, queue: self }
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
        let finished = (Bound::Included(&*from), Bound::Excluded(&until));
        let ready: Vec<Arc<File>> = lock(&self.found.files)
            .range::<Order, _>(finished)
            .map(|(_, file)| file.clone())
            .collect();
        *from = until;
        if !ready.is_empty() {
            sink(&ready);
        }
    }
}

type Take<'t> = dyn FnMut(&[Arc<File>]) + Send + 't;
