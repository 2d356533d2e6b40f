//! The CAN thread's end of one interface: its backlog of frames, and its safe frames.

use std::{
    collections::VecDeque,
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use super::{
    InterfaceEvent,
    driver::{DRAIN_TIMEOUT, Driver, Inbox, SendResult},
    handle::TX_CANCELLED,
};
use crate::{clock_mode::ClockMode, log::LogSink, outgoing::Outgoing, protection::Protectors};
use hardloop_core::sys::clock;

/// A full transmit queue gives no sign when it has room again, so it is tried this often.
pub(super) const RETRY_PERIOD_MS: u8 = 1;

/// After this long without progress, a free-running loop stops waiting for an interface.
const BLOCKED_TIMEOUT: Duration = Duration::from_secs(1);

/// The CAN thread's end of one interface.
pub(super) struct Worker {
    pub driver: Box<dyn Driver>,
    pub outgoing: rtrb::Consumer<Outgoing>,
    pub inbox: Inbox,
    pub protectors: Protectors,
    /// The frame in each mailbox that the driver has not yet taken.
    pub unsent: Vec<Option<Outgoing>>,
    /// The mailboxes with such a frame, oldest first.
    pub backlog: VecDeque<usize>,
    /// Since when the driver has taken nothing.
    pub blocked_since: Option<Instant>,
}

impl Worker {
    fn drop_frame(&self, mailbox: usize) {
        self.inbox.counters.dropped[mailbox].fetch_add(1, Ordering::Relaxed);
    }

    /// Sends a frame and its copies. Returns what is left of them if they have to wait.
    fn try_send(&mut self, mut outgoing: Outgoing) -> Option<Outgoing> {
        let sent_at = &self.inbox.counters.sent_at[outgoing.mailbox];
        if sent_at.load(Ordering::Relaxed) == TX_CANCELLED {
            sent_at.store(0, Ordering::Relaxed);
            self.drop_frame(outgoing.mailbox);
            return None;
        }
        loop {
            let frame = self.protectors.protect(&outgoing);
            match (!outgoing.fault.lost).then(|| self.driver.send(&frame, &mut self.inbox)) {
                None => {}
                Some(SendResult::Done) => self
                    .inbox
                    .log_sink
                    .iter_mut()
                    .for_each(|log_sink| log_sink.record(clock::now(), &frame, true)),
                Some(SendResult::Refused) => {
                    self.drop_frame(outgoing.mailbox);
                    (outgoing.fault.freezes_counter, outgoing.fault.copies) = (true, 0);
                }
                Some(cause @ (SendResult::Busy | SendResult::Down)) => {
                    if self.blocked_since.is_none() && matches!(cause, SendResult::Busy) {
                        self.inbox.count(InterfaceEvent::TransmitQueueFull);
                    }
                    self.blocked_since.get_or_insert_with(Instant::now);
                    return Some(outgoing);
                }
            }
            self.blocked_since = None;
            let has_copy = self.protectors.advance(&mut outgoing);
            self.inbox.failsafe.track(&outgoing.frame, &self.protectors);
            if !has_copy {
                let sent_at = &self.inbox.counters.sent_at[outgoing.mailbox];
                if sent_at.load(Ordering::Relaxed) >= TX_CANCELLED {
                    sent_at.store(clock::now(), Ordering::Relaxed);
                }
                return None;
            }
        }
    }

    /// Replaces the backlog with the safe frames.
    fn queue_safe_frames(&mut self) {
        while let Some(mailbox) = self.backlog.pop_front() {
            self.unsent[mailbox] = None;
            self.drop_frame(mailbox);
        }
        for (outgoing, _) in self.inbox.failsafe.safe_frames() {
            self.unsent[outgoing.mailbox] = Some(outgoing);
            self.backlog.push_back(outgoing.mailbox);
        }
    }

    /// Sends what it can, and returns whether that was everything.
    pub fn transmit(&mut self, clock_mode: ClockMode) -> bool {
        if self.inbox.failsafe.takes_over() {
            self.queue_safe_frames();
        }
        while let Some(&mailbox) = self.backlog.front() {
            self.unsent[mailbox] =
                self.unsent[mailbox].and_then(|outgoing| self.try_send(outgoing));
            if self.unsent[mailbox].is_some() {
                break;
            }
            self.backlog.pop_front();
        }
        for _ in 0..self.outgoing.slots() {
            if clock_mode == ClockMode::Free
                && self
                    .blocked_since
                    .is_some_and(|since| since.elapsed() < BLOCKED_TIMEOUT)
            {
                break;
            }
            let Ok(outgoing) = self.outgoing.pop() else {
                break;
            };
            if self.inbox.failsafe.has_taken_over() {
                self.drop_frame(outgoing.mailbox);
                continue;
            }
            let waiting = if self.backlog.is_empty() {
                self.try_send(outgoing)
            } else {
                Some(outgoing)
            };
            match waiting.map(|waiting| self.unsent[outgoing.mailbox].replace(waiting)) {
                Some(Some(stale)) if !stale.fault.lost => self.drop_frame(outgoing.mailbox),
                Some(None) => self.backlog.push_back(outgoing.mailbox),
                _ => {}
            }
        }
        let is_flushed = self.driver.flush() && self.backlog.is_empty();
        let Inbox {
            failsafe, log_sink, ..
        } = &mut self.inbox;
        if failsafe.has_taken_over() && is_flushed && log_sink.iter().all(LogSink::is_written) {
            failsafe.confirm_all_sent();
        }
        is_flushed && self.outgoing.is_empty()
    }

    /// A driver gives a batch at a time. This ends at the latest when the queue is full.
    pub fn receive_all(&mut self) {
        let mut room = usize::MAX;
        while self.inbox.incoming.slots() < room {
            room = self.inbox.incoming.slots();
            self.driver.receive(&mut self.inbox);
        }
    }

    pub fn finish(&mut self, clock_mode: ClockMode) {
        let (mut waiting, mut since) = (usize::MAX, Instant::now());
        while !self.transmit(clock_mode) && since.elapsed() < DRAIN_TIMEOUT {
            let now_waiting = self.backlog.len() + self.outgoing.slots();
            if now_waiting < waiting {
                (waiting, since) = (now_waiting, Instant::now());
            }
            thread::sleep(Duration::from_millis(RETRY_PERIOD_MS.into()));
        }
        while let Ok(outgoing) = self.outgoing.pop() {
            self.drop_frame(outgoing.mailbox);
        }
        self.backlog
            .iter()
            .for_each(|&mailbox| self.drop_frame(mailbox));
        self.driver.close(&mut self.inbox);
    }
}
