//! From paths to an inventory: folders, archives, images and split libraries.
//!
//! The file is the unit. Files are read in parallel; each one's objects are listed from their headers first, and their
//! payloads read after. A caller may watch the inventory grow, or be handed each file in order once it is finished.

mod archive;
mod codec;
mod entries;
mod file_walk;
mod folder;
mod found;
mod image;
mod input;
mod installation;
mod job;
mod launcher;
mod miopen;
mod names;
mod package;
mod place;
pub(crate) mod profile;
mod session;
mod shares;
mod split_library;
mod spool;
mod sqlite;
mod stream;
mod tree;

use std::sync::Arc;

use rayon::prelude::*;

use crate::inventory::{CodeObject, Inventory, Limits};
use crate::isa::Depth;
use found::{Queue, Sink};
use job::Run;
use session::Session;

pub(crate) use input::Input;

/// Decides from its header whether an object's payload is needed.
pub(crate) type Wanted = Arc<dyn Fn(&Arc<CodeObject>) -> bool + Send + Sync>;

/// The work that is dear, and is done only for a question that needs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub hashes: bool,
    /// Metal kernels state their shared memory, launch bound and parameters there.
    pub bitcode: bool,
    /// On the loading threads. Without it, a name is demangled when it is first looked at.
    pub demangling: bool,
    /// Looking for the spills that a file does not state. Without it, the bytes are unpacked again.
    pub spills: bool,
    /// While the bytes are in hand. Without it, they are unpacked again when an instruction is asked about.
    pub decoding: Option<Depth>,
    /// Keeping folders, images and wheels at hand, with what their package managers recorded.
    pub installations: bool,
    /// Measuring what each member takes of a solid archive. Without it, all shrink alike.
    pub shares: bool,
}

impl Needs {
    /// For a caller that may ask anything later. It has what cannot be made up for after reading.
    pub const ANY_FIELD: Self = Self {
        hashes: true,
        bitcode: true,
        demangling: false,
        spills: false,
        decoding: None,
        installations: false,
        shares: false,
    };
}

#[derive(Clone)]
pub(crate) struct Options {
    pub scan: bool,
    pub needs: Needs,
    pub limits: Limits,
    /// Other objects are read only when an answer hangs on them.
    pub wanted: Option<Wanted>,
    /// Files that are not read, and folders that are not entered.
    pub left_out: std::collections::HashSet<std::path::PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            scan: true,
            needs: Needs::ANY_FIELD,
            limits: Limits::default(),
            wanted: None,
            left_out: std::collections::HashSet::new(),
        }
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
        let read = crate::text::grouped(self.read as u64);
        let found = crate::text::count(self.found, "code object");
        if self.found == 0 {
            f.write_str(&self.activity)
        } else {
            write!(f, "{}: {read} of {found}", self.activity)
        }
    }
}

pub(crate) struct Loader {
    inputs: Vec<Input>,
    session: Session,
}

impl Loader {
    pub fn new(mut inputs: Vec<Input>, options: Options) -> Self {
        // Two readers of standard input would each get a part of it.
        let mut has_stdin = false;
        inputs.retain(|input| !input.is_stdin() || !std::mem::replace(&mut has_stdin, true));
        Self {
            inputs,
            session: Session::new(options),
        }
    }

    /// Reads everything, and returns when done or cancelled.
    pub fn run(&self) {
        self.read(None);
    }

    /// Like [`Self::run`], and hands over whole files, in order, as soon as all before them are read.
    pub fn stream(&self, sink: Sink) {
        self.read(Some(sink));
    }

    fn read(&self, sink: Option<Sink>) {
        let listed = folder::list(&self.inputs, &self.session);
        let queue = Queue::new(&self.session.found, sink);
        let run = Run::new(&self.session, &queue);
        let inputs = queue.turns(&[], self.inputs.iter().zip(listed));
        inputs
            .par_bridge()
            .for_each(|(turn, (input, listed))| run.open_input(turn, input, listed));
        run.finish();
        queue.flush();
    }

    /// What has been found so far. Its objects gain their kernels as loading goes on.
    pub fn snapshot(&self) -> Inventory {
        self.session.found.snapshot()
    }

    pub fn progress(&self) -> Progress {
        self.session.found.progress()
    }

    pub fn cancel(&self) {
        self.session.cancel();
    }
}
