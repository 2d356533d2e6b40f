//! Interfaces to the outside, and the CAN thread that serves them.
//!
//! The loop thread and the CAN thread share a bounded lock-free queue in each direction for each
//! bus, and counters. Whatever may block or fail happens on the CAN thread.

mod controller;
mod event;
mod interface;
mod service;
pub mod slcan;
mod socketcan;
mod unconfirmed;

use std::{
    ops::Range,
    os::fd::BorrowedFd,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    frame::{Filter, Frame, Id},
    log::Tap,
    node::Outgoing,
    protection::Sealers,
    standby::Standby,
    wire::Bitrate,
};
pub(super) use controller::{bitrate_of, is_near};
pub(super) use event::{BusState, Event};
use hardloop_core::sys::clock;
pub use interface::Interface;
use service::Signals;
pub(super) use service::{Service, send_once};

/// When a watched frame left, while it has not.
const NOT_YET: u64 = u64::MAX;
/// The same, for one that is to be dropped.
const WITHDRAWN: u64 = NOT_YET - 1;

/// What happens when frames come faster than an interface takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The loop never waits, and what is lost is counted.
    RealTime,
    /// The loop waits for room, unless the interface has taken nothing for a second.
    Free,
}

/// What a bus's nodes ask of its interface.
pub(super) struct Needs {
    /// The identifiers to receive, or `None` for all.
    pub filters: Option<Vec<Filter>>,
    /// For each mailbox, a frame like those sent from it.
    pub mailboxes: Vec<Frame>,
    pub sealers: Sealers,
    pub demands: Demands,
}

/// The settings that a bus needs its interface to have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demands {
    pub sends: bool,
    /// A message that goes or comes as an FD frame.
    pub fd_message: Option<Id>,
    pub bitrate: Bitrate,
}

/// What the CAN thread counts for one bus.
struct Counters {
    events: [AtomicU64; Event::ALL.len()],
    /// Frames that never left, by mailbox.
    dropped: Box<[AtomicU64]>,
    /// When the last watched frame of each mailbox left.
    left_at: Box<[AtomicU64]>,
    /// Whether an slcan client has opened its channel.
    has_listeners: AtomicBool,
    state: AtomicU8,
}

impl Counters {
    fn state(&self) -> BusState {
        BusState::ALL[usize::from(self.state.load(Relaxed))]
    }
}

/// The loop thread's end of an outside interface.
pub(super) struct Link {
    outgoing: rtrb::Producer<Outgoing>,
    incoming: rtrb::Consumer<(Frame, u64)>,
    counters: Arc<Counters>,
    signals: Arc<Signals>,
    pace: Pace,
}

impl Link {
    /// Queues a frame, and tells whether there was room.
    pub fn send(&mut self, outgoing: Outgoing) -> bool {
        while self.pace == Pace::Free && self.outgoing.is_full() && !self.outgoing.is_abandoned() {
            self.signals.wake();
            std::thread::sleep(Duration::from_micros(200));
        }
        !self.outgoing.is_abandoned() && self.outgoing.push(outgoing).is_ok()
    }

    /// Has the CAN thread note when the frame that is sent next from a mailbox leaves. The free
    /// clock needs none of it, because it waits for the interface.
    pub fn watch(&self, mailbox: usize) {
        if self.pace == Pace::RealTime && !self.outgoing.is_full() {
            self.counters.left_at[mailbox].store(NOT_YET, Relaxed);
        }
    }

    /// Has the CAN thread drop the watched frames of these mailboxes that still wait.
    pub fn withdraw(&self, mailboxes: Range<usize>) {
        for left_at in &self.counters.left_at[mailboxes] {
            _ = left_at.compare_exchange(NOT_YET, WITHDRAWN, Relaxed, Relaxed);
        }
    }

    /// Whether a watched frame of these mailboxes still waits, or left less than `gap_ns` ago.
    pub fn is_holding(&self, mailboxes: Range<usize>, gap_ns: u64) -> bool {
        let times = self.counters.left_at[mailboxes].iter();
        let last = times.map(|time| time.load(Relaxed)).max().unwrap_or(0);
        last >= WITHDRAWN || (gap_ns > 0 && clock::now() < last + gap_ns)
    }

    pub fn has_listeners(&self) -> bool {
        self.counters.has_listeners.load(Relaxed)
    }

    /// Takes the frames that are there now, each with its time of arrival. A flood that goes on
    /// meanwhile waits for the next step.
    pub fn drain(&mut self, mut take: impl FnMut(&Frame, u64)) {
        if let Ok(arrived) = self.incoming.read_chunk(self.incoming.slots()) {
            arrived
                .into_iter()
                .for_each(|(frame, arrived_ns)| take(&frame, arrived_ns));
        }
    }

    pub fn count(&self, event: Event) -> u64 {
        self.counters.events[event as usize].load(Relaxed)
    }

    pub fn state(&self) -> BusState {
        self.counters.state()
    }

    pub fn dropped(&self, mailbox: usize) -> u64 {
        self.counters.dropped[mailbox].load(Relaxed)
    }
}

/// Where a transport puts what it receives and observes.
struct Inbox {
    incoming: rtrb::Producer<(Frame, u64)>,
    tap: Option<Tap>,
    standby: Standby,
    counters: Arc<Counters>,
}

impl Inbox {
    fn deliver(&mut self, frame: Frame, arrived_ns: u64) {
        self.standby.give_way_to(&frame);
        if let Some(tap) = &mut self.tap {
            tap.record(arrived_ns, &frame, false);
        }
        if self.incoming.push((frame, arrived_ns)).is_err() {
            self.count(Event::QueueOverflow);
        }
    }

    fn state(&self) -> BusState {
        self.counters.state()
    }

    /// Takes a new state, and counts the change.
    fn enter(&self, state: BusState) {
        let event = match (self.state(), state) {
            (old, new) if old == new => return,
            (_, BusState::Down) => Some(Event::InterfaceDown),
            (_, BusState::BusOff) => Some(Event::BusOff),
            (BusState::Down | BusState::BusOff, _) => Some(Event::Recovery),
            (_, BusState::Passive) => Some(Event::ErrorPassive),
            (BusState::Active, BusState::Warning) => Some(Event::ErrorWarning),
            _ => None,
        };
        event.into_iter().for_each(|event| self.count(event));
        self.counters.state.store(state as u8, Relaxed);
    }

    fn count(&self, event: Event) {
        self.add(event, 1);
    }

    fn add(&self, event: Event, count: u64) {
        self.counters.events[event as usize].fetch_add(count, Relaxed);
    }
}

/// What became of a frame that a transport was given.
enum Sent {
    Done,
    /// Its queue is full.
    Busy,
    /// The interface is down, gone or bus-off.
    Down,
    /// It will never take the frame.
    Refused,
}

/// One kind of outside interface. No call blocks, except `close`, briefly.
trait Transport: Send {
    /// Shows `watch` each descriptor that becomes readable when there is something to receive.
    fn descriptors<'a>(&'a self, watch: &mut dyn FnMut(BorrowedFd<'a>));

    /// Receives a bounded number of frames.
    fn receive(&mut self, inbox: &mut Inbox);

    fn send(&mut self, frame: &Frame, inbox: &mut Inbox) -> Sent;

    /// Pushes on what it has buffered, and tells whether that is all gone.
    fn flush(&mut self) -> bool {
        true
    }

    fn close(&mut self, inbox: &mut Inbox);
}
