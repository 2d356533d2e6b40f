//! Samples on their way between the loop and the peer.

use super::{BEAT_NS, Conversation};
use crate::io::link::{
    peer::Peer,
    shared::{GONE_SAFE, OUTBOUND_HEAD, QUEUED_ROWS},
    wire::{Body, Sample, Status},
};

/// A peer that is heard, and has confirmed nothing for this long, has missed a sample.
const STALLED_NS: u64 = 5 * BEAT_NS / 2;

impl Conversation {
    /// Sends what the loop has made. Until the end, a peer that confirms nothing holds it back.
    pub(super) fn send_samples(&mut self, is_last: bool) {
        let width = self.terms.send.len();
        for _ in 0..self.queues.source.slots() / (OUTBOUND_HEAD + width) {
            if self.unconfirmed.len() >= QUEUED_ROWS && !is_last {
                return;
            }
            let mut values = vec![0.0; width];
            match self.queues.pop(width, &mut values) {
                Some([GONE_SAFE, _]) => {
                    self.own.has_failed = true;
                    self.beat();
                }
                Some([number, made_at]) => self.send_new(number, made_at, values),
                None => return,
            }
        }
    }

    fn send_new(&mut self, number: u64, made_at: u64, values: Vec<f64>) {
        self.own.made = number + 1;
        // A reset brings a rig back in real time. In lockstep its peer has given up.
        self.own.has_failed &= self.terms.lockstep;
        if self.terms.lockstep && !self.has_peer_ended() {
            if self.unconfirmed.is_empty() {
                self.last_tried = self.now;
            }
            self.unconfirmed.push_back((number, values.clone()));
        }
        if self.send(number, made_at, values) {
            self.counts.sent += 1;
        } else if !self.terms.lockstep {
            self.counts.unsent += 1;
        } else {
            // It leaves as soon as the peer is there.
            self.counts.sent += u64::from(!self.has_peer_ended());
        }
    }

    fn send(&mut self, number: u64, made_at: u64, values: Vec<f64>) -> bool {
        let Some(peer) = self.peer.as_ref().filter(|peer| peer.takes_samples()) else {
            return false;
        };
        self.say(Body::Sample(Sample {
            number,
            wanted: peer.wanted.unwrap_or(0),
            made_at: peer.clock_at(made_at),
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

    fn confirm(&mut self, wanted: u64) {
        while (self
            .unconfirmed
            .pop_front_if(|(number, _)| *number < wanted))
        .is_some()
        {
            (self.last_tried, self.lingers_from) = (self.now, self.now);
        }
    }

    pub(super) fn take_sample(&mut self, sample: &Sample) {
        self.confirm(sample.wanted);
        let Some(peer) = self.peer.as_mut().filter(|peer| !peer.is_refused()) else {
            return;
        };
        let (Some(values), Some(next)) = (peer.pick(&sample.values), sample.number.checked_add(1))
        else {
            return self.counts.invalid += 1;
        };
        let wanted = peer.wanted.unwrap_or(sample.number);
        if self.terms.lockstep {
            // Any other is a repeat, or will come again.
            if (wanted..wanted + QUEUED_ROWS as u64).contains(&sample.number) {
                peer.early.insert(sample.number, values);
            }
            while let Some(first) = peer.early.first_entry()
                && Some(*first.key()) == peer.wanted
                && self.queues.push(&[0], first.get())
            {
                peer.wanted = Some(first.remove_entry().0 + 1);
            }
            return;
        }
        let (Some(missing), false) = (sample.number.checked_sub(wanted), peer.status.has_ended)
        else {
            return self.counts.stale += 1;
        };
        (peer.wanted, peer.status.has_failed) = (Some(next), false);
        self.counts.lost = self.counts.lost.saturating_add(missing);
        let made_at = sample.made_at.min(self.now);
        if self.now - made_at > self.terms.timeout_ns {
            self.counts.stale += 1;
        } else if !self.own.has_ended && !self.queues.push(&[made_at], &values) {
            self.counts.dropped += 1;
        }
    }

    pub(super) fn take_status(&mut self, status: Status) {
        self.confirm(if status.has_ended {
            u64::MAX
        } else {
            status.wanted
        });
        let Some(peer) = self.peer.as_mut().filter(|peer| !peer.status.has_ended) else {
            return;
        };
        let before = std::mem::replace(&mut peer.status, status);
        let news = match (status.has_failed && !before.has_failed, status.has_ended) {
            (true, _) => "its peer has failed, so the safe values hold",
            (false, true) => "its peer has ended, so the safe values hold",
            (false, false) => return,
        };
        if !self.terms.lockstep && !peer.is_refused() && !self.own.has_ended {
            self.news.push(news.to_owned());
            // Without room for this, the time-out does the same.
            let blank = vec![0.0; self.terms.receive.len()];
            self.queues.push(&[GONE_SAFE], &blank);
        }
        self.beat();
    }
}
