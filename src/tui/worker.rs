//! A thread that does only the newest of the requests that it is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};

/// Identifies a request, and knows when a newer one has replaced it.
pub(super) struct Ticket {
    pub number: u64,
    newest: Arc<AtomicU64>,
}

impl Ticket {
    pub fn is_stale(&self) -> bool {
        self.newest.load(Relaxed) != self.number
    }

    /// `None` once it is stale, for `?` between the steps of long work.
    pub fn check(&self) -> Option<()> {
        (!self.is_stale()).then_some(())
    }
}

pub(super) struct Worker<R> {
    requests: Sender<(Ticket, R)>,
    newest: Arc<AtomicU64>,
    answered: u64,
}

impl<R: Send + 'static> Worker<R> {
    pub fn spawn(mut work: impl FnMut(R, &Ticket) + Send + 'static) -> Self {
        let (requests, inbox) = mpsc::channel::<(Ticket, R)>();
        std::thread::spawn(move || {
            // In the common pool, its parallel steps would wait until loading has nothing left to do.
            let pool = rayon::ThreadPoolBuilder::new()
                .build()
                .expect("threads to work on");
            for (ticket, request) in inbox.into_iter().filter(|(ticket, _)| !ticket.is_stale()) {
                pool.install(|| work(request, &ticket));
            }
        });
        Self {
            requests,
            newest: Arc::default(),
            answered: 0,
        }
    }

    pub fn ask(&self, request: R) {
        let number = self.newest.fetch_add(1, Relaxed) + 1;
        self.requests
            .send((
                Ticket {
                    number,
                    newest: self.newest.clone(),
                },
                request,
            ))
            .ok();
    }

    pub fn cancel(&mut self) {
        self.answered = self.newest.fetch_add(1, Relaxed) + 1;
    }

    pub fn is_newest(&self, number: u64) -> bool {
        self.newest.load(Relaxed) == number
    }

    pub fn note_answer(&mut self, number: u64) {
        self.answered = number;
    }

    pub fn is_busy(&self) -> bool {
        !self.is_newest(self.answered)
    }
}
