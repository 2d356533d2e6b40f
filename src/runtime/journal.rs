//! A run's inputs and results, in order, queued from the loop thread to the recorder.
//!
//! Every gap is marked. After an overflow the journal drops entries until there is room for the
//! machine's whole state, from which a replay can continue.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use rtrb::{Consumer, Producer, RingBuffer};

use super::{lock, machine::Machine, request::RecordedRequest};
use hardloop_can::FrameEvent;
use hardloop_core::signal::Snapshot;

const QUEUED_ENTRIES: usize = 1 << 15;
/// The rows buffered against a slow disk, up to 32 MiB.
const QUEUED_ROWS: usize = 4096;
const MAX_QUEUED_WORDS: usize = 4 << 20;

/// What the loop did in one period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CycleKind {
    Step,
    /// Only the I/O ran.
    Idle,
    /// The step failed.
    Fault,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum JournalEntry {
    /// The machine's state follows.
    State {
        is_safe: bool,
        follows_gap: bool,
    },
    Frame(FrameEvent),
    /// The recorded inputs follow, other than frames. `now` is the cycle's start time.
    Cycle {
        cycle: CycleKind,
        now: u64,
    },
    /// The value of every signal follows.
    Row,
    Timing {
        wake: Option<u64>,
        work: u64,
        is_overrun: bool,
    },
    /// The request with this id took effect.
    Request(u64),
}

/// When an entry was made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CycleStamp {
    /// The periods begun.
    pub(crate) cycle: u64,
    /// The steps computed.
    pub(crate) step: u64,
    /// The start of the period, in nanoseconds since the run's.
    pub(crate) time: u64,
}

#[derive(Debug, Default)]
pub(crate) struct JournalShared {
    wants_state: AtomicBool,
    dropped: AtomicU64,
    /// What each request is, by its id, until the reader meets its entry.
    requests: Mutex<BTreeMap<u64, RecordedRequest>>,
}

impl JournalShared {
    pub(super) fn register(&self, id: u64, request: RecordedRequest) {
        lock(&self.requests).insert(id, request);
    }
}

/// The loop's end.
pub(crate) struct Journal {
    entries: Producer<(CycleStamp, JournalEntry, usize)>,
    words: Producer<u64>,
    pub(super) shared: Arc<JournalShared>,
    state: Snapshot,
    inputs: Snapshot,
    has_overflowed: bool,
    pub(super) when: CycleStamp,
}

/// The recorder's end.
pub(crate) struct JournalReader {
    entries: Consumer<(CycleStamp, JournalEntry, usize)>,
    words: Consumer<u64>,
    shared: Arc<JournalShared>,
}

pub(crate) fn journal(machine: &mut Machine) -> (Journal, JournalReader) {
    let state = Snapshot::of(|state| machine.visit_state(state));
    let inputs = Snapshot::of(|state| machine.visit_inputs(state));
    let row = machine.values().len() + inputs.words().len();
    let room = (QUEUED_ROWS * row).min(MAX_QUEUED_WORDS) + 4 * (state.words().len() + row);
    let (entries, their_entries) = RingBuffer::new(QUEUED_ENTRIES);
    let (words, their_words) = RingBuffer::new(room);
    let shared = Arc::new(JournalShared {
        wants_state: true.into(),
        ..JournalShared::default()
    });
    let reader = JournalReader {
        entries: their_entries,
        words: their_words,
        shared: Arc::clone(&shared),
    };
    (
        Journal {
            entries,
            words,
            shared,
            state,
            inputs,
            has_overflowed: false,
            when: CycleStamp::default(),
        },
        reader,
    )
}

impl Journal {
    pub(super) fn note(&mut self, entry: JournalEntry) {
        self.push(entry, std::iter::empty());
    }

    pub(super) fn note_row(&mut self, values: &[f64]) {
        self.push(
            JournalEntry::Row,
            values.iter().map(|value| value.to_bits()),
        );
    }

    pub(super) fn note_cycle(&mut self, cycle: CycleKind, now: u64, machine: &mut Machine) {
        let mut inputs = std::mem::take(&mut self.inputs);
        inputs.save(|state| machine.visit_inputs(state));
        self.push(
            JournalEntry::Cycle { cycle, now },
            inputs.words().iter().copied(),
        );
        self.inputs = inputs;
    }

    /// Whether a command could be noted now. The loop leaves a change of parameters waiting
    /// otherwise, because one that went unrecorded would spoil every later segment.
    pub(super) fn has_room_for_request(&self) -> bool {
        self.entries.is_abandoned() || !(self.has_overflowed || self.entries.is_full())
    }

    /// Between two periods: notes the whole state, if the reader wants it or a gap calls for it.
    pub(super) fn note_state_if_due(&mut self, machine: &mut Machine, is_safe: bool) {
        if !(self.has_overflowed || self.shared.wants_state.load(Relaxed)) || self.is_half_full() {
            return;
        }
        self.shared.wants_state.store(false, Relaxed);
        let (mut state, follows_gap) = (
            std::mem::take(&mut self.state),
            std::mem::take(&mut self.has_overflowed),
        );
        state.save(|state| machine.visit_state(state));
        self.push(
            JournalEntry::State {
                is_safe,
                follows_gap,
            },
            state.words().iter().copied(),
        );
        self.state = state;
    }

    /// Whether the free clock should wait for the reader.
    pub(super) fn is_backed_up(&self) -> bool {
        self.is_half_full() && !self.entries.is_abandoned()
    }

    fn is_half_full(&self) -> bool {
        self.entries.slots() < QUEUED_ENTRIES / 2
            || self.words.slots() < self.words.buffer().capacity() / 2
    }

    fn push(&mut self, entry: JournalEntry, words: impl ExactSizeIterator<Item = u64>) {
        let count = words.len();
        if !self.has_overflowed
            && !self.entries.is_full()
            && let Ok(chunk) = self.words.write_chunk_uninit(count)
        {
            chunk.fill_from_iter(words);
            _ = self.entries.push((self.when, entry, count));
        } else {
            self.has_overflowed = true;
            self.shared.dropped.fetch_add(1, Relaxed);
        }
    }
}

impl JournalReader {
    /// The oldest entry. `bytes` becomes the words that follow it, in little-endian order.
    pub(crate) fn pop(&mut self, bytes: &mut Vec<u8>) -> Option<(CycleStamp, JournalEntry)> {
        let (when, entry, count) = self.entries.pop().ok()?;
        bytes.clear();
        bytes.extend(
            self.words
                .read_chunk(count)
                .ok()?
                .into_iter()
                .flat_map(u64::to_le_bytes),
        );
        Some((when, entry))
    }

    /// What the request of a [`JournalEntry::Request`] was. Earlier ones were refused, and are forgotten.
    pub(crate) fn request(&self, id: u64) -> Option<RecordedRequest> {
        let requests = &mut *lock(&self.shared.requests);
        let later = requests.split_off(&(id + 1));
        std::mem::replace(requests, later).remove(&id)
    }

    /// Whether the run has gone.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.entries.is_abandoned()
    }

    /// Asks for a [`JournalEntry::State`] at the next chance.
    pub(crate) fn ask_for_state(&self) {
        self.shared.wants_state.store(true, Relaxed);
    }

    /// Counts the entries that found no room, even after this reader has gone.
    pub(crate) fn dropped(&self) -> impl Fn() -> u64 + use<> {
        let shared = Arc::clone(&self.shared);
        move || shared.dropped.load(Relaxed)
    }
}
