//! The thread that runs a group's job.

use std::{
    io,
    thread::{self, Thread},
    time::Duration,
};

use rtrb::{Consumer, Producer, PushError, RingBuffer};

use super::job::Job;
use hardloop_core::sys::clock;

/// How often a sleeping thread looks whether the other one has gone.
const PARK_TIMEOUT: Duration = Duration::from_millis(200);

/// One end of the exchange of a job between two threads.
pub(crate) struct Worker {
    outbox: Producer<Box<Job>>,
    inbox: Consumer<Box<Job>>,
    other: Thread,
    spin_ns: u64,
}

impl Worker {
    /// Starts a worker for the calling thread. Each spins this long for the other, then sleeps.
    pub(crate) fn spawn(
        builder: thread::Builder,
        spin_ns: u64,
        set_up: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let (outbox, their_inbox) = RingBuffer::new(1);
        let (their_outbox, inbox) = RingBuffer::new(1);
        let mut theirs = Self {
            outbox: their_outbox,
            inbox: their_inbox,
            other: thread::current(),
            spin_ns,
        };
        let handle = builder.spawn(move || {
            set_up();
            while let Some(mut job) = theirs.wait() {
                job.run();
                theirs.give(job);
            }
        })?;
        Ok(Self {
            outbox,
            inbox,
            other: handle.thread().clone(),
            spin_ns,
        })
    }

    /// Hands the job over. It comes back at once only if the other thread has one already.
    pub(super) fn give(&mut self, job: Box<Job>) -> Option<Box<Job>> {
        let refused = self.outbox.push(job).err();
        self.other.unpark();
        refused.map(|PushError::Full(job)| job)
    }

    /// Waits for the job. `None` means that the other thread has ended.
    pub(super) fn wait(&mut self) -> Option<Box<Job>> {
        let mut spin_until = None;
        loop {
            if let Ok(job) = self.inbox.pop() {
                return Some(job);
            }
            let now = clock::now();
            if now >= *spin_until.get_or_insert(now + self.spin_ns) {
                if self.inbox.is_abandoned() {
                    return None;
                }
                thread::park_timeout(PARK_TIMEOUT);
            }
        }
    }
}
