//! Samples on their way between the loop and the peer.

use super::{HEARTBEAT_NS, LinkProtocol};
use crate::io::link::{
    peer::Peer,
    shared::{GONE_SAFE, OUTBOUND_HEADER_WORDS, QUEUED_ROWS},
    wire::{MessageBody, PeerStatus, Sample},
};

/// A peer that is heard, and has confirmed nothing for this long, has missed a sample.
const STALLED_NS: u64 = 5 * HEARTBEAT_NS / 2;

impl LinkProtocol {
    /// Sends what the loop has made. Until the end, a peer that confirms nothing holds it back.
    pub(super) fn send_samples(&mut self, is_last: bool) {
        let width = self.handshake.send.len();
        for _ in 0..self.queues.source.slots() / (OUTBOUND_HEADER_WORDS + width) {
            if self.unconfirmed.len() >= QUEUED_ROWS && !is_last {
                return;
            }
            let mut values = vec![0.0; width];
            match self.queues.pop(width, &mut values) {
                Some([GONE_SAFE, _]) => {
                    self.own.has_failed = true;
                    self.send_heartbeat();
                }
                Some([number, produced_at]) => self.send_new(number, produced_at, values),
                None => return,
            }
        }
    }

    fn send_new(&mut self, number: u64, produced_at: u64, values: Vec<f64>) {
        self.own.produced = number + 1;
        // A reset brings a rig back in real time. In lockstep its peer has given up.
        self.own.has_failed &= self.handshake.lockstep;
        if self.handshake.lockstep && !self.has_peer_ended() {
            if self.unconfirmed.is_empty() {
                self.last_tried = self.now;
            }
            self.unconfirmed.push_back((number, values.clone()));
        }
        if self.send(number, produced_at, values) {
            self.counts.sent += 1;
        } else if !self.handshake.lockstep {
            self.counts.unsent += 1;
        } else {
            // It leaves as soon as the peer is there.
            self.counts.sent += u64::from(!self.has_peer_ended());
        }
    }

    fn send(&mut self, number: u64, produced_at: u64, values: Vec<f64>) -> bool {
        let Some(peer) = self.peer.as_ref().filter(|peer| peer.takes_samples()) else {
            return false;
        };
        self.queue_message(MessageBody::Sample(Sample {
            number,
            next_expected: peer.next_expected.unwrap_or(0),
            produced_at: peer.clock_at(produced_at),
            values,
        }));
        true
    }

    pub(super) fn send_unconfirmed(&mut self) {
        self.last_tried = self.now;
        for (number, values) in self.unconfirmed.clone() {
            self.send(number, 0, values);
        }
    }

    pub(super) fn resend_if_stalled(&mut self) {
        let is_heard = self.silence < STALLED_NS;
        let is_wanted = is_heard && self.peer.as_ref().is_some_and(Peer::takes_samples);
        if is_wanted && self.now - self.last_tried > STALLED_NS {
            self.counts.resent += self.unconfirmed.len() as u64;
            self.send_unconfirmed();
        }
    }

    fn confirm(&mut self, next_expected: u64) {
        while (self
            .unconfirmed
            .pop_front_if(|(number, _)| *number < next_expected))
        .is_some()
        {
            (self.last_tried, self.linger_start) = (self.now, self.now);
        }
    }

    pub(super) fn take_sample(&mut self, sample: &Sample) {
        self.confirm(sample.next_expected);
        let Some(peer) = self.peer.as_mut().filter(|peer| !peer.is_refused()) else {
            return;
        };
        let (Some(values), Some(next)) = (peer.pick(&sample.values), sample.number.checked_add(1))
        else {
            return self.counts.invalid += 1;
        };
        let next_expected = peer.next_expected.unwrap_or(sample.number);
        if self.handshake.lockstep {
            // Any other is a repeat, or will come again.
            if (next_expected..next_expected + QUEUED_ROWS as u64).contains(&sample.number) {
                peer.early.insert(sample.number, values);
            }
            while let Some(first) = peer.early.first_entry()
                && Some(*first.key()) == peer.next_expected
                && self.queues.push(&[0], first.get())
            {
                peer.next_expected = Some(first.remove_entry().0 + 1);
            }
            return;
        }
        let (Some(missing), false) = (
            sample.number.checked_sub(next_expected),
            peer.status.has_ended,
        ) else {
            return self.counts.stale += 1;
        };
        (peer.next_expected, peer.status.has_failed) = (Some(next), false);
        self.counts.lost = self.counts.lost.saturating_add(missing);
        let produced_at = sample.produced_at.min(self.now);
        if self.now - produced_at > self.handshake.timeout_ns {
            self.counts.stale += 1;
        } else if !self.own.has_ended && !self.queues.push(&[produced_at], &values) {
            self.counts.dropped += 1;
        }
    }

    pub(super) fn take_status(&mut self, status: PeerStatus) {
        self.confirm(if status.has_ended {
            u64::MAX
        } else {
            status.next_expected
        });
        let Some(peer) = self.peer.as_mut().filter(|peer| !peer.status.has_ended) else {
            return;
        };
        let before = std::mem::replace(&mut peer.status, status);
        let notices = match (status.has_failed && !before.has_failed, status.has_ended) {
            (true, _) => "its peer has failed, so the safe values hold",
            (false, true) => "its peer has ended, so the safe values hold",
            (false, false) => return,
        };
        if !self.handshake.lockstep && !peer.is_refused() && !self.own.has_ended {
            self.notices.push(notices.to_owned());
            // Without room for this, the time-out does the same.
            let blank = vec![0.0; self.handshake.receive.len()];
            self.queues.push(&[GONE_SAFE], &blank);
        }
        self.send_heartbeat();
    }
}
