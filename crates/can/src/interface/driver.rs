//! What the CAN thread asks of each kind of interface.

use std::{
    os::fd::BorrowedFd,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{InterfaceEvent, handle::Counters};
use crate::{bus_state::BusState, failsafe::Failsafe, frame::Frame, log::LogSink};

/// How long a closing interface may go without progress on its last frames.
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

/// One kind of outside interface. No call blocks, except `close`, briefly.
pub(super) trait Driver: Send {
    /// Calls `watch` with each descriptor that becomes readable when there is something to receive.
    fn descriptors<'a>(&'a self, watch: &mut dyn FnMut(BorrowedFd<'a>));

    /// Receives a bounded number of frames.
    fn receive(&mut self, inbox: &mut Inbox);

    fn send(&mut self, frame: &Frame, inbox: &mut Inbox) -> SendResult;

    /// Writes its buffered output, and returns whether all of it has gone.
    fn flush(&mut self) -> bool {
        true
    }

    fn close(&mut self, inbox: &mut Inbox);
}

/// What became of a frame that a driver was given.
pub(super) enum SendResult {
    Done,
    /// Its queue is full.
    Busy,
    /// The interface is down, gone or bus-off.
    Down,
    /// It will never take the frame.
    Refused,
}

/// Where a driver puts what it receives and observes.
pub(super) struct Inbox {
    pub incoming: rtrb::Producer<(Frame, u64)>,
    pub log_sink: Option<LogSink>,
    pub failsafe: Failsafe,
    pub counters: Arc<Counters>,
}

impl Inbox {
    pub fn deliver(&mut self, frame: Frame, arrived_ns: u64) {
        self.failsafe.mute_on_conflict(&frame);
        if let Some(log_sink) = &mut self.log_sink {
            log_sink.record(arrived_ns, &frame, false);
        }
        if self.incoming.push((frame, arrived_ns)).is_err() {
            self.count(InterfaceEvent::QueueOverflow);
        }
    }

    pub fn state(&self) -> BusState {
        self.counters.state()
    }

    /// Takes a new state, and counts the change.
    pub fn set_state(&self, state: BusState) {
        let event = match (self.state(), state) {
            (old, new) if old == new => return,
            (_, BusState::Down) => Some(InterfaceEvent::InterfaceDown),
            (_, BusState::BusOff) => Some(InterfaceEvent::BusOff),
            (BusState::Down | BusState::BusOff, _) => Some(InterfaceEvent::Recovery),
            (_, BusState::Passive) => Some(InterfaceEvent::ErrorPassive),
            (BusState::Active, BusState::Warning) => Some(InterfaceEvent::ErrorWarning),
            _ => None,
        };
        event.into_iter().for_each(|event| self.count(event));
        self.counters.state.store(state as u8, Relaxed);
    }

    pub fn count(&self, event: InterfaceEvent) {
        self.add(event, 1);
    }

    pub fn add(&self, event: InterfaceEvent, count: u64) {
        self.counters.events[event as usize].fetch_add(count, Relaxed);
    }
}
