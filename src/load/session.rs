//! What all the threads of one reading share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Options;
use super::found::Found;
use crate::format::ReadContext;
use crate::inventory::Allowance;
use crate::inventory::{Cache, CodeObject, Object, for_each_opened};
use crate::load::stream::Unpacker;

pub(super) struct Session {
    pub options: Options,

    pub cache: Arc<Cache>,
    pub found: Found,
    cancelled: AtomicBool,
}

impl Session {
    pub fn new(options: Options) -> Self {
        let readers = ReadContext::new(options.needs.hashes, options.needs.bitcode);
        Self {
            options,
            cache: Arc::new(Cache::new(readers)),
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

    pub fn unpacker<'a>(&'a self, allowance: &'a Allowance) -> Unpacker<'a> {
        Unpacker {
            allowance,
            cancelled: &self.cancelled,
        }
    }

    /// Reads the payloads that are wanted, each shared stream being unpacked once.
    pub fn read_objects(&self, objects: &[Object]) {
        let wanted: Vec<&Object> = objects
            .iter()
            .filter(|object| self.is_wanted(object))
            .collect();
        self.found.count_read(objects.len() - wanted.len());
        // Again for each container, since a small file that was opened since then is long done.
        if let Some(first) = wanted.first() {
            self.found.announce("reading", &first.file().label);
        }
        for_each_opened(&wanted, &|| self.is_cancelled(), &|object| {
            self.read(object)
        });
    }

    fn is_wanted(&self, object: &Object) -> bool {
        self.options
            .wanted
            .as_ref()
            .is_none_or(|wanted| wanted(object))
    }

    fn read(&self, object: &CodeObject) {
        let payload = object.read();
        if self.options.needs.spills {
            object.find_spills(payload.clone());
        }
        if let Some(depth) = self.options.needs.decoding {
            object.decode(depth, payload, &|| self.is_cancelled());
        }
        if self.options.needs.demangling {
            for kernel in object.kernels() {
                kernel.name.template();
            }
        }
        self.found.count_read(1);
    }
}
