//! Makes the lost part of a file that is truncated while we map it read as zeros, where it would kill the process.
//!
//! The handler answers for our own mappings alone. Any other SIGBUS goes to the handler that was there before.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{c_int, c_void, siginfo_t};

/// Files are mapped only while they are in use, so few are at once.
static SLOTS: [Slot; 1024] = [const {
    Slot {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
    }
}; _];
static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// The addresses of one mapping. It is free while `start` is 0, and covers nothing while `end` is.
#[derive(Debug)]
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
}

impl Slot {
    fn covers(&self, address: usize) -> bool {
        let start = self.start.load(SeqCst);
        let end = self.end.load(SeqCst);
        // Another mapping may have taken the slot between the two loads.
        start != 0 && (start..end).contains(&address) && self.start.load(SeqCst) == start
    }
}

/// What the handler needs to know, since it may not ask.
struct Installed {
    page: usize,
    previous: libc::sigaction,
}

#[derive(Debug)]
pub(super) struct Guard {
    slot: &'static Slot,
}

impl Guard {
    /// `None` when too many files are mapped.
    pub fn new(mapping: &[u8]) -> Option<Self> {
        INSTALLED.get_or_init(install);
        let start = mapping.as_ptr().addr();
        for slot in &SLOTS {
            let taken = slot.start.compare_exchange(0, start, SeqCst, SeqCst);
            if taken.is_ok() {
                slot.end.store(start + mapping.len(), SeqCst);
                return Some(Self { slot });
            }
        }
        None
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.slot.end.store(0, SeqCst);
        self.slot.start.store(0, SeqCst);
    }
}

fn install() -> Installed {
    // SAFETY: a zeroed `sigaction` is valid, and the handler only reads atomics and makes system calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let mut previous: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        Installed {
            page: libc::sysconf(libc::_SC_PAGESIZE) as usize,
            previous,
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // The thread may have been interrupted between a failed call and its look at the cause.
    let interrupted = errno::errno();
    mend_or_pass_on(signal, info, context);
    errno::set_errno(interrupted);
}

type HandlerWithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
type PlainHandler = extern "C" fn(c_int);

fn mend_or_pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // Until `install` has returned, the fault just comes again.
    let Some(Installed { page, previous }) = INSTALLED.get() else {
        return;
    };
    // SAFETY: the kernel passes a valid `info`. The page that is replaced is in a read-only mapping of ours, and has
    // no contents any more. The previous handler is called as its flags say that it was written.
    unsafe {
        let address = (*info).si_addr().addr();
        let start = (address & !(page - 1)) as *mut c_void;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        if SLOTS.iter().any(|slot| slot.covers(address))
            && libc::mmap(start, *page, libc::PROT_READ, flags, -1, 0) == start
        {
            return;
        }
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, std::ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                let handler = std::mem::transmute::<usize, HandlerWithInfo>(handler);
                handler(signal, info, context);
            }
            handler => {
                let handler = std::mem::transmute::<usize, PlainHandler>(handler);
                handler(signal);
            }
        }
    }
}
