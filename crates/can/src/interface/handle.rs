//! The loop thread's end of an interface, and what it shares with the CAN thread.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use nix::sys::eventfd::EventFd;

use super::InterfaceEvent;
use crate::{bus_state::BusState, clock_mode::ClockMode, frame::Frame, outgoing::Outgoing};
use hardloop_core::sys::clock;

/// In `sent_at`: a confirmation has been requested, and the frame has not been sent.
const TX_PENDING: u64 = u64::MAX;

/// In `sent_at`: the frame is to be dropped.
pub(super) const TX_CANCELLED: u64 = TX_PENDING - 1;

/// What the CAN thread counts for one bus.
pub(super) struct Counters {
    pub events: [AtomicU64; InterfaceEvent::ALL.len()],
    /// Frames that never left, by mailbox.
    pub dropped: Box<[AtomicU64]>,
    /// When each mailbox's last frame with a confirmation request was sent.
    pub sent_at: Box<[AtomicU64]>,
    /// Whether an slcan client has opened its channel.
    pub has_listeners: AtomicBool,
    pub state: AtomicU8,
}

impl Counters {
    pub fn state(&self) -> BusState {
        BusState::ALL[usize::from(self.state.load(Relaxed))]
    }
}

/// How the loop thread wakes, synchronises with and stops the CAN thread.
pub(super) struct ThreadControl {
    pub work: EventFd,
    pub stop: AtomicBool,
    /// Requests one full pass over the interfaces. `sync_done` signals its end.
    pub sync_requested: AtomicBool,
    pub sync_done: EventFd,
}

impl ThreadControl {
    pub fn wake(&self) {
        // It fails only when the count is full, and then a wake-up is pending anyway.
        let _ = self.work.write(1);
    }
}

/// The loop thread's end of an outside interface.
pub(crate) struct InterfaceHandle {
    pub(super) outgoing: rtrb::Producer<Outgoing>,
    pub(super) incoming: rtrb::Consumer<(Frame, u64)>,
    pub(super) counters: Arc<Counters>,
    pub(super) control: Arc<ThreadControl>,
    pub(super) clock_mode: ClockMode,
}

impl InterfaceHandle {
    /// Queues a frame, and returns whether there was room.
    pub fn send(&mut self, outgoing: Outgoing) -> bool {
        while self.clock_mode == ClockMode::Free
            && self.outgoing.is_full()
            && !self.outgoing.is_abandoned()
        {
            self.control.wake();
            std::thread::sleep(Duration::from_micros(200));
        }
        !self.outgoing.is_abandoned() && self.outgoing.push(outgoing).is_ok()
    }

    /// Requests a transmit confirmation for the mailbox's next frame. The free clock needs none,
    /// because it waits for the interface.
    pub fn request_confirmation(&self, mailbox: usize) {
        if self.clock_mode == ClockMode::RealTime && !self.outgoing.is_full() {
            self.counters.sent_at[mailbox].store(TX_PENDING, Relaxed);
        }
    }

    /// Has the CAN thread drop the unconfirmed frames of these mailboxes.
    pub fn cancel(&self, mailboxes: Range<usize>) {
        for sent_at in &self.counters.sent_at[mailboxes] {
            _ = sent_at.compare_exchange(TX_PENDING, TX_CANCELLED, Relaxed, Relaxed);
        }
    }

    /// Whether a frame of these mailboxes is unconfirmed, or was sent less than `gap_ns` ago.
    pub fn is_pending(&self, mailboxes: Range<usize>, gap_ns: u64) -> bool {
        let times = self.counters.sent_at[mailboxes].iter();
        let last = times.map(|time| time.load(Relaxed)).max().unwrap_or(0);
        last >= TX_CANCELLED || (gap_ns > 0 && clock::now() < last + gap_ns)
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

    pub fn count(&self, event: InterfaceEvent) -> u64 {
        self.counters.events[event as usize].load(Relaxed)
    }

    pub fn state(&self) -> BusState {
        self.counters.state()
    }

    pub fn dropped(&self, mailbox: usize) -> u64 {
        self.counters.dropped[mailbox].load(Relaxed)
    }
}
