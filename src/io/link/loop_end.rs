//! The loop's end of an open link. Nothing here allocates, locks or waits.

use std::{
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, Release},
    },
    thread::{self, Thread},
};

use super::{
    LinkCounts,
    section::LinkTiming,
    shared::{GONE_SAFE, INBOUND_HEADER_WORDS, LinkShared, PeerProgress, Queues},
};
use crate::io::Readiness;

pub(super) struct LoopEnd {
    queues: Queues,
    pub(super) shared: Arc<LinkShared>,
    link_thread: Thread,
    timing: LinkTiming,
    is_lockstep: bool,
    /// The loop's periods so far. Like a bus, a link goes on through a pause and a reset.
    cycles: u64,
    produced: u64,
    is_safe: bool,
    /// When the newest sample was made, or else the run began.
    produced_at: Option<u64>,
    /// Whether the values are a sample's.
    is_live: bool,
    is_in_gap: bool,
    pub(super) readiness: Readiness,
    pub(super) counts: LinkCounts,
}

impl LoopEnd {
    pub(super) fn new(
        queues: Queues,
        shared: Arc<LinkShared>,
        link_thread: Thread,
        timing: LinkTiming,
        is_lockstep: bool,
    ) -> Self {
        Self {
            queues,
            shared,
            link_thread,
            timing,
            is_lockstep,
            cycles: 0,
            produced: 0,
            is_safe: false,
            produced_at: None,
            is_live: false,
            is_in_gap: false,
            readiness: Readiness::Ready,
            counts: LinkCounts::default(),
        }
    }

    /// In lockstep, before each period: sends the sample that is due, and looks for the peer's.
    pub(super) fn poll(&mut self, outgoing: &[f64], received: usize) -> Readiness {
        if !self.is_lockstep || self.is_safe {
            return Readiness::Ready;
        }
        self.shared.loop_thread.get_or_init(thread::current);
        // Read before the queue, so that the queue holds every sample that this state implies.
        let progress = self.shared.progress();
        let has_sent = self.produced > self.cycles / self.timing.every
            || self.send([self.produced, 0], outgoing);
        let has_sample =
            !self.is_due() || self.queues.source.slots() >= INBOUND_HEADER_WORDS + received;
        self.readiness = match progress {
            PeerProgress::Broken => Readiness::Failed,
            // A thread that has panicked says nothing more.
            _ if self.queues.source.is_abandoned() => Readiness::Failed,
            PeerProgress::NotConnected => Readiness::Waiting,
            _ if has_sent && has_sample => Readiness::Ready,
            PeerProgress::Ended if !has_sample => Readiness::Ended,
            PeerProgress::Failed if !has_sample => Readiness::Failed,
            _ => Readiness::Waiting,
        };
        self.readiness
    }

    fn is_due(&self) -> bool {
        let LinkTiming { every, delay, .. } = self.timing;
        self.cycles.is_multiple_of(every) && self.cycles / every >= delay
    }

    /// Begins a period. It updates `values`, and returns the status signals.
    pub(super) fn take(&mut self, now: u64, values: &mut [f64], safe: &[f64]) -> [f64; 4] {
        let age = if self.is_lockstep {
            self.take_next(values)
        } else {
            self.take_newest(now, values)
        };
        if !self.is_live {
            values.copy_from_slice(safe);
        }
        let (counts, timed_out) = (&self.counts, f64::from(u8::from(!self.is_live)));
        [age, timed_out, counts.received as f64, counts.gaps as f64]
    }

    fn take_next(&mut self, values: &mut [f64]) -> f64 {
        let LinkTiming { step, every, .. } = self.timing;
        let is_due = !self.is_safe && self.is_due();
        if is_due
            && (self
                .queues
                .pop::<INBOUND_HEADER_WORDS>(values.len(), values))
            .is_some()
        {
            self.counts.received += 1;
            self.is_live = true;
        }
        let age = self.cycles - self.counts.received.saturating_sub(1) * every;
        self.cycles += u64::from(!self.is_safe);
        step.seconds_after(age)
    }

    fn take_newest(&mut self, now: u64, values: &mut [f64]) -> f64 {
        self.cycles += 1;
        let (width, timeout) = (values.len(), self.timing.timeout.nanos());
        let mut produced_at = *self.produced_at.get_or_insert(now);
        let rows = self.queues.source.slots() / (INBOUND_HEADER_WORDS + width);
        for _ in 1..rows {
            let is_sample = self.queues.pop(width, &mut []) != Some([GONE_SAFE]);
            self.counts.superseded += u64::from(is_sample);
        }
        match (rows > 0).then(|| self.queues.pop(width, values)).flatten() {
            Some([GONE_SAFE]) => {
                self.is_live = false;
                self.set_gap(false);
            }
            // This sample is stale and has overwritten `values`, so the safe values apply.
            Some([time]) if now.saturating_sub(time) > timeout => {
                self.counts.stale += 1;
                self.time_out();
            }
            Some([time]) => {
                (produced_at, self.produced_at, self.is_live) = (time, Some(time), true);
                self.counts.received += 1;
                self.set_gap(false);
            }
            None if now.saturating_sub(produced_at) > timeout => self.time_out(),
            None => {}
        }
        let age = now.saturating_sub(produced_at) as f64 / 1e9;
        if self.is_in_gap {
            self.counts.longest_gap_s = self.counts.longest_gap_s.max(age);
        }
        age
    }

    fn time_out(&mut self) {
        if std::mem::take(&mut self.is_live) {
            self.counts.gaps += 1;
            self.set_gap(true);
        }
    }

    fn set_gap(&mut self, is_in_gap: bool) {
        if std::mem::replace(&mut self.is_in_gap, is_in_gap) != is_in_gap {
            self.shared.gap_edges.fetch_add(1, Relaxed);
        }
    }

    /// Ends a period. In real time that is when a sample leaves.
    pub(super) fn end_cycle(&mut self, now: u64, outgoing: &[f64]) {
        let is_due = !self.is_lockstep && self.cycles.is_multiple_of(self.timing.every);
        if is_due && !self.is_safe && !self.send([self.produced, now], outgoing) {
            // The sequence number is used up, so the peer counts the loss too.
            self.produced += 1;
            self.counts.dropped += 1;
        }
    }

    fn send(&mut self, head: [u64; 2], outgoing: &[f64]) -> bool {
        let has_room = self.queues.push(&head, outgoing);
        self.produced += u64::from(has_room);
        self.link_thread.unpark();
        has_room
    }

    /// Sends nothing until [`resume`](Self::resume), and has the peer take its safe values.
    pub(super) fn go_safe(&mut self, outgoing: &[f64]) {
        if !std::mem::replace(&mut self.is_safe, true) {
            // Without room for this, the peer's time-out does the same.
            self.queues.push(&[GONE_SAFE, 0], outgoing);
            self.link_thread.unpark();
        }
    }

    pub(super) fn resume(&mut self) {
        self.is_safe = false;
    }

    /// Has the link's thread tell the peer that the run is over. Only the first call counts.
    pub(super) fn end(&mut self, has_failed: bool) {
        if !self.shared.has_ended.load(Relaxed) {
            self.shared.has_failed.store(has_failed, Relaxed);
            self.shared.has_ended.store(true, Release);
            self.link_thread.unpark();
        }
    }
}
