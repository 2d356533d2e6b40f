//! All that enters a run and all that comes of it, in order, on its way off the loop thread.
//!
//! The journal never leaves a hole unmarked. When it overflows it falls silent until there is
//! room for the machine's whole state, from which a replay can go on.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use rtrb::{Consumer, Producer, RingBuffer};

use super::{Machine, RecordedRequest, controller::lock};
use hardloop_can::FrameEvent;
use hardloop_core::signal::Snapshot;

const QUEUED_ENTRIES: usize = 1 << 15;
/// Rows to ride out a slow disk with, as far as they fit in 32 MiB.
const QUEUED_ROWS: usize = 4096;
const MAX_QUEUED_WORDS: usize = 4 << 20;

/// What the loop did in one period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    Step,
    /// Only the buses went on.
    Idle,
    /// The step failed.
    Fault,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    /// The machine's state follows.
    State {
        is_safe: bool,
        follows_gap: bool,
    },
    Frame(FrameEvent),
    /// The values that came from outside and are no frames follow. `now` is the clock that the
    /// buses were given.
    Turn {
        turn: Turn,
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
    Order(u64),
}

/// When an entry was made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct When {
    /// The periods begun.
    pub(crate) turn: u64,
    /// The steps computed.
    pub(crate) step: u64,
    /// The start of the period, in nanoseconds since the run's.
    pub(crate) time: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Exchange {
    wants_state: AtomicBool,
    dropped: AtomicU64,
    /// What each request is, by its id, until the reader meets its entry.
    orders: Mutex<BTreeMap<u64, RecordedRequest>>,
}

impl Exchange {
    pub(super) fn announce(&self, id: u64, order: RecordedRequest) {
        lock(&self.orders).insert(id, order);
    }
}

/// The loop's end.
pub(crate) struct Journal {
    entries: Producer<(When, Entry, usize)>,
    words: Producer<u64>,
    pub(super) exchange: Arc<Exchange>,
    state: Snapshot,
    inputs: Snapshot,
    is_silent: bool,
    pub(super) when: When,
}

/// The recorder's end.
pub(crate) struct JournalReader {
    entries: Consumer<(When, Entry, usize)>,
    words: Consumer<u64>,
    exchange: Arc<Exchange>,
}

pub(crate) fn journal(machine: &mut Machine) -> (Journal, JournalReader) {
    let state = Snapshot::of(|state| machine.visit_state(state));
    let inputs = Snapshot::of(|state| machine.visit_inputs(state));
    let row = machine.values().len() + inputs.words().len();
    let room = (QUEUED_ROWS * row).min(MAX_QUEUED_WORDS) + 4 * (state.words().len() + row);
    let (entries, their_entries) = RingBuffer::new(QUEUED_ENTRIES);
    let (words, their_words) = RingBuffer::new(room);
    let exchange = Arc::new(Exchange {
        wants_state: true.into(),
        ..Exchange::default()
    });
    let reader = JournalReader {
        entries: their_entries,
        words: their_words,
        exchange: Arc::clone(&exchange),
    };
    (
        Journal {
            entries,
            words,
            exchange,
            state,
            inputs,
            is_silent: false,
            when: When::default(),
        },
        reader,
    )
}

impl Journal {
    pub(super) fn note(&mut self, entry: Entry) {
        self.push(entry, std::iter::empty());
    }

    pub(super) fn note_row(&mut self, values: &[f64]) {
        self.push(Entry::Row, values.iter().map(|value| value.to_bits()));
    }

    pub(super) fn note_turn(&mut self, turn: Turn, now: u64, machine: &mut Machine) {
        let mut inputs = std::mem::take(&mut self.inputs);
        inputs.save(|state| machine.visit_inputs(state));
        self.push(Entry::Turn { turn, now }, inputs.words().iter().copied());
        self.inputs = inputs;
    }

    /// Whether a command could be noted now. The loop leaves a change of parameters waiting
    /// otherwise, because one that went unrecorded would spoil every later segment.
    pub(super) fn has_room_for_order(&self) -> bool {
        self.entries.is_abandoned() || !(self.is_silent || self.entries.is_full())
    }

    /// Between two periods: notes the whole state, if the reader wants it or a gap calls for it.
    pub(super) fn note_state_if_due(&mut self, machine: &mut Machine, is_safe: bool) {
        if !(self.is_silent || self.exchange.wants_state.load(Relaxed)) || self.is_half_full() {
            return;
        }
        self.exchange.wants_state.store(false, Relaxed);
        let (mut state, follows_gap) = (
            std::mem::take(&mut self.state),
            std::mem::take(&mut self.is_silent),
        );
        state.save(|state| machine.visit_state(state));
        self.push(
            Entry::State {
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

    fn push(&mut self, entry: Entry, words: impl ExactSizeIterator<Item = u64>) {
        let count = words.len();
        if !self.is_silent
            && !self.entries.is_full()
            && let Ok(chunk) = self.words.write_chunk_uninit(count)
        {
            chunk.fill_from_iter(words);
            _ = self.entries.push((self.when, entry, count));
        } else {
            self.is_silent = true;
            self.exchange.dropped.fetch_add(1, Relaxed);
        }
    }
}

impl JournalReader {
    /// The oldest entry. `bytes` becomes the words that follow it, in little-endian order.
    pub(crate) fn pop(&mut self, bytes: &mut Vec<u8>) -> Option<(When, Entry)> {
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

    /// What the request of an [`Entry::Order`] was. Earlier ones were refused, and are forgotten.
    pub(crate) fn order(&self, id: u64) -> Option<RecordedRequest> {
        let orders = &mut *lock(&self.exchange.orders);
        let later = orders.split_off(&(id + 1));
        std::mem::replace(orders, later).remove(&id)
    }

    /// Whether the run has gone.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.entries.is_abandoned()
    }

    /// Asks for an [`Entry::State`] at the next chance.
    pub(crate) fn ask_for_state(&self) {
        self.exchange.wants_state.store(true, Relaxed);
    }

    /// Counts the entries that found no room, even after this reader has gone.
    pub(crate) fn dropped(&self) -> impl Fn() -> u64 + use<> {
        let exchange = Arc::clone(&self.exchange);
        move || exchange.dropped.load(Relaxed)
    }
}
