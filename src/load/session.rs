//! What all the threads of one reading share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Options;
use super::found::Found;
use crate::format::ReadContext;
use crate::inventory::{Cache, CodeObject, Extent};

pub(super) struct Session {
    pub options: Options,
    pub context: ReadContext,
    pub cache: Arc<Cache>,
    pub found: Found,
    cancelled: AtomicBool,
}

impl Session {
    pub fn new(options: Options) -> Self {
        let context = ReadContext::new(options.hash_code, options.reads_bitcode);
        Self {
            options,
            context,
            cache: Arc::default(),
            found: Found::default(),
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Reads the payloads that are wanted, each shared stream being unpacked once.
    pub fn read_objects(&self, objects: &[Arc<CodeObject>]) {
        let is_wanted = |object| {
            self.options
                .wanted
                .as_ref()
                .is_none_or(|wanted| wanted(object))
        };
        let wanted: Vec<&CodeObject> = objects
            .iter()
            .filter(|&object| is_wanted(object))
            .map(Arc::as_ref)
            .collect();
        self.found.count_read(objects.len() - wanted.len());
        self.read_each(&wanted);
    }

    /// For objects that were left unread. Each file is opened once, since that can mean inflating it.
    pub fn read_later(&self, objects: &[&Arc<CodeObject>]) {
        let unread: Vec<&CodeObject> = objects
            .iter()
            .filter(|object| object.module().is_none())
            .map(|object| &***object)
            .collect();
        unread
            .par_chunk_by(|a, b| Arc::ptr_eq(a.file(), b.file()))
            .for_each(|file| {
                let _held = file[0]
                    .extent
                    .as_ref()
                    .map(|extent| extent.packed().unwrap_or(extent).open());
                self.read_each(file);
            });
    }

    fn read_each(&self, objects: &[&CodeObject]) {
        objects
            .par_chunk_by(|a, b| a.shares_source(b))
            .for_each(|run| {
                let shared = run
                    .iter()
                    .find(|object| run.len() > 1 && object.needs_bytes() && !self.is_cancelled());
                let _held = shared
                    .and_then(|object| object.extent.as_ref())
                    .map(Extent::open);
                run.par_iter()
                    .filter(|_| !self.is_cancelled())
                    .for_each(|object| self.read(object));
            });
    }

    fn read(&self, object: &CodeObject) {
        let payload = object.read(&self.context);
        if let Some(depth) = self.options.decode {
            object.decode(depth, payload, &|| self.is_cancelled());
        }
        if self.options.demangle {
            for kernel in object.kernels() {
                kernel.name.template();
            }
        }
        self.found.count_read(1);
    }
}
