//! Reading inputs in parallel, while others watch the inventory grow.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;

use super::blob::Blob;
use super::source::{Allowance, Cache, DiskFile, Extent, Limits};
use super::{CodeObject, Inventory, Unreadable, archive, file_walk, folder, spool};
use crate::format::Context;
use crate::format::sniff::{self, Content};

/// Something to read.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    path: PathBuf,
    /// A pipe can be read only once, so a reload finds its bytes here.
    bytes: Arc<OnceLock<Result<Blob, String>>>,
}

impl Input {
    /// `-` is standard input.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), bytes: Arc::default() }
    }

    pub fn memory(name: &str, bytes: Vec<u8>) -> Self {
        Self { path: name.into(), bytes: Arc::new(Ok(bytes.into()).into()) }
    }

    pub fn label(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

/// Decides from its header whether an object's payload is needed.
pub(crate) type Wanted = Arc<dyn Fn(&Arc<CodeObject>) -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Options {
    pub scan: bool,
    pub hash_code: bool,
    /// Demangle on the loading threads, for a caller that will look at every name.
    pub demangle: bool,
    pub limits: Limits,
    pub wanted: Option<Wanted>,
}

impl Default for Options {
    fn default() -> Self {
        Self { scan: true, hash_code: true, demangle: false, limits: Limits::default(), wanted: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub found: usize,
    pub read: usize,
    /// As in "unpacking libcublasLt.so.12".
    pub activity: String,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (read, found) = (crate::text::grouped(self.read as u64), crate::text::count(self.found, "code object"));
        if self.found == 0 { f.write_str(&self.activity) } else { write!(f, "{}: {read} of {found}", self.activity) }
    }
}

pub(crate) struct Loader {
    inputs: Vec<Input>,
    pub(super) options: Options,
    pub(super) context: Context,
    pub(super) cache: Arc<Cache>,
    found: Mutex<Inventory>,
    activity: Mutex<String>,
    read: AtomicUsize,
    cancelled: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Loader {
    pub fn new(mut inputs: Vec<Input>, options: Options) -> Self {
        // Two readers of standard input would each get a part of it.
        let mut has_stdin = false;
        inputs.retain(|input| input.path != Path::new("-") || !std::mem::replace(&mut has_stdin, true));
        Self {
            inputs,
            context: Context::new(options.hash_code),
            options,
            cache: Arc::default(),
            found: Mutex::default(),
            activity: Mutex::default(),
            read: AtomicUsize::new(0),
            cancelled: AtomicBool::new(false),
        }
    }

    /// Reads everything, and returns when done or cancelled.
    pub fn run(&self) {
        let paths: Vec<_> = self
            .inputs
            .iter()
            .map(|input| {
                Some(input.path.as_path()).filter(|path| input.bytes.get().is_none() && *path != Path::new("-"))
            })
            .collect();
        let listed = folder::list(&paths, self);
        self.inputs.iter().zip(listed).enumerate().par_bridge().for_each(|(index, (input, listed))| {
            let label = input.label();
            let job = Job { loader: self, allowance: Allowance::new(self.options.limits) };
            let place = Place {
                order: vec![index as u32],
                relative_at: label.len(),
                label,
                disk_share: 1.0,
                depth: 0,
                disk: None,
                is_named: true,
            };
            match listed {
                folder::Listed::Stream => job.open_stream(input, place),
                folder::Listed::File(file) => job.open_disk_file(file, place),
                folder::Listed::Folder(files) => {
                    files.into_iter().enumerate().par_bridge().for_each(|(index, (relative, file))| {
                        job.open_disk_file(file, Place { depth: 0, ..place.member(index, &relative) });
                    })
                }
                folder::Listed::Nothing => {}
            }
        });
    }

    /// What has been found so far. Its objects gain their kernels as loading goes on.
    pub fn snapshot(&self) -> Inventory {
        let mut inventory = lock(&self.found).clone();
        inventory.objects.sort_by(|a, b| {
            let key = |object: &CodeObject| (object.container.place.start, object.container.index, object.index);
            a.file().order.cmp(&b.file().order).then_with(|| key(a).cmp(&key(b)))
        });
        inventory.unreadable.sort();
        inventory.sources.sort_by(|a, b| a.path.cmp(&b.path));
        inventory.sources.dedup_by(|a, b| a.path == b.path);
        inventory
    }

    pub fn progress(&self) -> Progress {
        Progress {
            found: lock(&self.found).objects.len(),
            read: self.read.load(Relaxed),
            activity: lock(&self.activity).clone(),
        }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub(super) fn announce(&self, verb: &str, label: &str) {
        *lock(&self.activity) = format!("{verb} {}", label.rsplit('/').next().unwrap_or(label));
    }

    pub(super) fn publish(&self, objects: impl IntoIterator<Item = Arc<CodeObject>>) {
        lock(&self.found).objects.extend(objects);
    }

    pub(super) fn watch(&self, file: &DiskFile) {
        lock(&self.found).sources.push(file.clone());
    }

    pub(super) fn cannot_read(&self, path: &str, reason: impl ToString) {
        lock(&self.found).unreadable.push(Unreadable { path: path.to_owned(), reason: reason.to_string() });
    }

    /// Counts `stored` bytes that unpack to `plain` bytes. They are `on_disk` unless they were counted with an archive.
    pub(super) fn account(&self, on_disk: u64, stored: u64, plain: u64) {
        let mut found = lock(&self.found);
        found.disk_bytes = found.disk_bytes.saturating_add(on_disk);
        found.plain_bytes = found.plain_bytes.saturating_add(on_disk).saturating_add(plain).saturating_sub(stored);
    }

    /// Reads the payloads that are wanted, each shared stream being unpacked once.
    pub(super) fn read_objects(&self, objects: &[Arc<CodeObject>]) {
        let wanted: Vec<_> =
            objects.iter().filter(|object| self.options.wanted.as_ref().is_none_or(|wanted| wanted(object))).collect();
        self.read.fetch_add(objects.len() - wanted.len(), Relaxed);
        let same_source = |a: &&Arc<CodeObject>, b: &&Arc<CodeObject>| matches!((&a.extent, &b.extent), (Some(a), Some(b)) if a.shares_source(b));
        wanted.par_chunk_by(same_source).for_each(|run| {
            let is_worth_holding =
                |object: &&&Arc<CodeObject>| run.len() > 1 && object.needs_bytes() && !self.is_cancelled();
            let _held = run.iter().find(is_worth_holding).and_then(|object| object.extent.as_ref()).map(Extent::open);
            run.par_iter().filter(|_| !self.is_cancelled()).for_each(|object| {
                object.read(&self.context);
                if self.options.demangle {
                    object.kernels().iter().for_each(|kernel| _ = kernel.name.template());
                }
                self.read.fetch_add(1, Relaxed);
            });
        });
    }
}

/// Where a file lies among the inputs.
#[derive(Clone)]
pub(super) struct Place {
    pub order: Vec<u32>,
    pub label: String,
    pub relative_at: usize,
    pub disk_share: f64,
    /// The archives and compressed streams around it.
    pub depth: usize,
    /// The file on disk that it is, or is a part of.
    pub disk: Option<DiskFile>,
    /// Named by the user, so worth a scan and a complaint when it is in no known format.
    pub is_named: bool,
}

impl Place {
    pub fn member(&self, index: usize, name: &str) -> Self {
        let parent = self.label.strip_suffix('/').unwrap_or(&self.label);
        Self {
            order: [&self.order[..], &[index as u32]].concat(),
            label: format!("{parent}/{name}"),
            relative_at: if self.order.len() == 1 { parent.len() + 1 } else { self.relative_at },
            disk_share: self.disk_share,
            depth: self.depth + 1,
            disk: self.disk.clone(),
            is_named: false,
        }
    }

    /// The folder that paths inside the file are relative to. A member of an archive has none.
    pub fn folder(&self) -> Option<&Path> {
        self.disk.as_ref().filter(|_| self.depth == 0)?.path.parent()
    }
}

/// The work on one input.
pub(super) struct Job<'a> {
    pub loader: &'a Loader,
    pub allowance: Arc<Allowance>,
}

impl Job<'_> {
    fn open_stream(&self, input: &Input, place: Place) {
        let bytes = input.bytes.get_or_init(|| {
            self.loader.announce("reading", &place.label);
            // Read to the end even if this loader is cancelled: the next one cannot have the bytes again.
            let spooled = match input.path.to_str() {
                Some("-") => spool::spool(std::io::stdin(), self, || true),
                _ => spool::spool(fs::File::open(&input.path).map_err(|error| error.to_string())?, self, || true),
            };
            spooled.damage.map_or(Ok(spooled.bytes), Err)
        });
        match bytes {
            Ok(bytes) => {
                self.loader.account(bytes.len() as u64, 0, 0);
                self.open(place, &Extent::held(bytes.clone()), None);
            }
            Err(reason) => self.loader.cannot_read(&place.label, reason),
        }
    }

    pub fn open_disk_file(&self, file: DiskFile, place: Place) {
        self.loader.account(file.size(), 0, 0);
        let mut head = Vec::with_capacity(sniff::HEAD);
        match fs::File::open(&file.path).and_then(|opened| opened.take(sniff::HEAD as u64).read_to_end(&mut head)) {
            Err(error) => self.loader.cannot_read(&place.label, error),
            Ok(_) if place.is_named || sniff::is_of_interest(&head) => {
                if place.is_named {
                    self.loader.watch(&file);
                }
                self.open(Place { disk: Some(file.clone()), ..place }, &Extent::on_disk(file), None);
            }
            Ok(_) => {}
        }
    }

    /// Opens a file by its content. `damage` is what went wrong in getting its bytes.
    pub fn open(&self, place: Place, extent: &Extent, damage: Option<String>) {
        if self.loader.is_cancelled() {
            return;
        }
        let bytes = match extent.open() {
            Ok(bytes) => bytes,
            Err(reason) => return self.loader.cannot_read(&place.label, reason),
        };
        let content = sniff::content(&bytes);
        if !matches!(content, Content::Archive | Content::Zip | Content::Tar | Content::Gzip | Content::Zstd) {
            return file_walk::walk(self, place, extent, &bytes, content, damage);
        }
        let depth = self.allowance.limits.depth;
        let outcome = match place.depth < depth {
            true => archive::open(self, &place, extent, &bytes, content),
            false => Err(format!("archives are nested more than {depth} deep; raise --max-depth")),
        };
        if let Some(problem) = damage.or(outcome.err()) {
            // Its own row, which must not take the ID of a row in what it unpacks to.
            let order = [&place.order[..], &[u32::from(u16::MAX)]].concat();
            self.report_damage(Place { order, ..place }, problem);
        }
    }

    pub fn report_damage(&self, place: Place, problem: String) {
        let nothing = Blob::from(Vec::new());
        file_walk::walk(self, place, &Extent::held(nothing.clone()), &nothing, Content::Unknown, Some(problem));
    }
}
