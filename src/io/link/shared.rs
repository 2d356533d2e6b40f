//! The state and the queues that a link's thread shares with the loop.

use std::{
    sync::{
        OnceLock,
        atomic::{
            AtomicBool, AtomicU8, AtomicU64,
            Ordering::{Acquire, Release},
        },
    },
    thread::Thread,
};

use rtrb::{Consumer, Producer};

use super::section::MAX_DELAY_PERIODS;
use hardloop_core::row_queue::prefaulted_ring;

/// In lockstep one end can be ahead by the delays of both.
pub(super) const QUEUED_ROWS: usize = 2 * MAX_DELAY_PERIODS as usize + 12;
/// An inbound row is a time and the values. An outbound one has the sample's number before that.
pub(super) const INBOUND_HEADER_WORDS: usize = 1;
pub(super) const OUTBOUND_HEADER_WORDS: usize = 2;
/// The first word of a row that holds no sample, and says that its rig has gone safe.
pub(super) const GONE_SAFE: u64 = u64::MAX;

/// What a rig in lockstep can expect of its peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PeerProgress {
    NotConnected,
    Running,
    /// All its samples are queued, and no more will come.
    Ended,
    /// The same, because of a fault.
    Failed,
    Broken,
}

#[derive(Debug, Default)]
pub(super) struct LinkShared {
    progress: AtomicU8,
    /// Set before `has_ended`.
    pub(super) has_failed: AtomicBool,
    pub(super) has_ended: AtomicBool,
    /// How often a gap has begun or ended, so it is odd during one.
    pub(super) gap_edges: AtomicU64,
    /// The loop's thread, once it has had to wait.
    pub(super) loop_thread: OnceLock<Thread>,
}

impl LinkShared {
    pub(super) fn progress(&self) -> PeerProgress {
        use PeerProgress::{Broken, Ended, Failed, NotConnected, Running};
        [NotConnected, Running, Ended, Failed, Broken][usize::from(self.progress.load(Acquire))]
    }

    pub(super) fn set_progress(&self, progress: PeerProgress) {
        self.progress.store(progress as u8, Release);
    }
}

/// One side's ends of the two queues of rows.
#[derive(Debug)]
pub(super) struct Queues {
    pub(super) sink: Producer<u64>,
    pub(super) source: Consumer<u64>,
}

impl Queues {
    /// The loop's ends, and the link thread's.
    pub(super) fn pair(sent: usize, received: usize) -> (Self, Self) {
        let (sink, their_source) = prefaulted_ring(QUEUED_ROWS * (OUTBOUND_HEADER_WORDS + sent));
        let (their_sink, source) = prefaulted_ring(QUEUED_ROWS * (INBOUND_HEADER_WORDS + received));
        let theirs = Self {
            sink: their_sink,
            source: their_source,
        };
        (Self { sink, source }, theirs)
    }

    /// Queues a whole row, and returns whether there was room.
    pub(super) fn push(&mut self, head: &[u64], values: &[f64]) -> bool {
        let Ok(chunk) = self.sink.write_chunk_uninit(head.len() + values.len()) else {
            return false;
        };
        let bits = values.iter().map(|value| value.to_bits());
        chunk.fill_from_iter(head.iter().copied().chain(bits));
        true
    }

    /// Takes a whole row, if there is one. It fills in as many `values` as there are places.
    pub(super) fn pop<const HEAD: usize>(
        &mut self,
        width: usize,
        values: &mut [f64],
    ) -> Option<[u64; HEAD]> {
        let chunk = self.source.read_chunk(HEAD + width).ok()?;
        let (first, second) = chunk.as_slices();
        let mut words = first.iter().chain(second).copied();
        let head = [(); HEAD].map(|()| words.next().unwrap_or(0));
        for (value, word) in values.iter_mut().zip(words) {
            *value = f64::from_bits(word);
        }
        chunk.commit_all();
        Some(head)
    }
}
