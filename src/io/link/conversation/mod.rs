//! The protocol of a link. It is told the time and what has come, and says what is to be sent.
//!
//! Any message can be lost. In real time nothing is sent twice, because a newer sample is worth
//! more. In lockstep a sample is kept until the peer has asked for a later one.

mod samples;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, sync::Arc};

use super::{
    LinkCounts, PeerState,
    peer::Peer,
    shared::{Outlook, Queues, Shared},
    terms::Terms,
    wire::{Body, Message, Status, Unreadable, VERSION},
};
use hardloop_core::signal::Span;

/// How often each end says that it is there.
pub(super) const BEAT_NS: u64 = 100_000_000;
/// After this silence a peer has lost its claim to the link.
const SILENT_NS: u64 = 5 * BEAT_NS;
/// How long an end that is leaving waits for its peer to have all that it needs.
const LINGER_NS: u64 = 50 * BEAT_NS;
const KEPT_KNOCKERS: usize = 16;

pub(super) struct Conversation {
    id: u64,
    terms: Terms,
    patience: Span,
    queues: Queues,
    shared: Arc<Shared>,
    peer: Option<Peer>,
    /// What our next status says of ourselves.
    own: Status,
    /// In lockstep, the samples that the peer may lack.
    unconfirmed: VecDeque<(u64, Vec<f64>)>,
    /// When the first of those was last sent.
    last_tried: u64,
    now: u64,
    next_beat: u64,
    /// For how long the peer has not been heard, or there has been none.
    silence: u64,
    /// The end of this rig, or the peer's last confirmation if that is later.
    lingers_from: u64,
    /// Runs that have asked for the link while it had a peer: since when, until they are counted.
    knockers: VecDeque<(u64, Option<u64>)>,
    /// Whether a rig on this link has been heard talking to another.
    has_overheard: bool,
    has_met_other_version: bool,
    /// Why the peer does not do.
    pub(super) verdict: Option<String>,
    pub(super) counts: LinkCounts,
    pub(super) outbox: Vec<Vec<u8>>,
    pub(super) news: Vec<String>,
}

impl Conversation {
    pub(super) fn new(
        id: u64,
        terms: Terms,
        patience: Span,
        (queues, shared): (Queues, Arc<Shared>),
        now: u64,
    ) -> Self {
        Self {
            id,
            terms,
            patience,
            queues,
            shared,
            peer: None,
            own: Status::default(),
            unconfirmed: VecDeque::new(),
            last_tried: now,
            now,
            next_beat: now,
            silence: 0,
            lingers_from: 0,
            knockers: VecDeque::new(),
            has_met_other_version: false,
            has_overheard: false,
            verdict: None,
            counts: LinkCounts::default(),
            outbox: Vec::new(),
            news: Vec::new(),
        }
    }

    /// Takes what has come by `now`, and what the loop has made.
    pub(super) fn advance(&mut self, now: u64, mail: impl IntoIterator<Item = Vec<u8>>) {
        // The peer is not to blame for a time in which this process stood still.
        self.silence += now.saturating_sub(self.now).min(2 * BEAT_NS);
        self.now = now;
        for bytes in mail {
            self.hear(&bytes);
        }
        self.send_samples(false);
        if now >= self.next_beat {
            self.beat();
        }
        if self.terms.lockstep {
            self.resend_if_stalled();
            self.judge_outlook();
        }
    }

    /// Tells the peer that this rig has ended.
    pub(super) fn end(&mut self, has_failed: bool) {
        if !self.own.has_ended {
            self.send_samples(true);
            self.own.has_failed |= has_failed;
            (self.own.has_ended, self.lingers_from) = (true, self.now);
            self.beat();
        }
    }

    /// Whether this rig has ended, and there is no more to do for its peer.
    pub(super) fn is_over(&self) -> bool {
        // Lockstep rides out a cut, unless it has given up on the peer already.
        let is_worth_waiting =
            self.silence < SILENT_NS || (self.terms.lockstep && self.verdict.is_none());
        let is_needed = |peer: &Peer| !(peer.status.has_ended || peer.status.releases);
        self.own.has_ended
            && !(is_worth_waiting
                && self.peer.as_ref().is_some_and(is_needed)
                && self.now - self.lingers_from < LINGER_NS)
    }

    pub(super) fn peer_state(&self) -> PeerState {
        match &self.peer {
            None if self.has_met_other_version => PeerState::Refused,
            None => PeerState::Absent,
            Some(peer) if peer.is_refused() => PeerState::Refused,
            Some(peer) if peer.status.has_failed => PeerState::Failed,
            Some(peer) if peer.status.has_ended => PeerState::Ended,
            Some(_) if self.silence >= SILENT_NS => PeerState::Silent,
            Some(_) => PeerState::Running,
        }
    }

    fn hear(&mut self, bytes: &[u8]) {
        let message = match Message::parse(bytes) {
            Ok(message) => message,
            Err(Unreadable::Version(version)) if self.peer.is_none() => {
                return self.refuse_version(version);
            }
            Err(_) => return self.counts.invalid += 1,
        };
        let is_known = (self.peer.as_ref()).is_some_and(|peer| peer.id == message.from);
        let is_new = !is_known && message.from != self.id && self.consider(&message);
        let Some(peer) = self.peer.as_mut().filter(|_| is_known || is_new) else {
            return;
        };
        let knew_us = std::mem::replace(&mut peer.knows_us, message.to == self.id);
        peer.read_clock(message.clock, self.now);
        if is_new {
            self.say(Body::Hello(self.terms.clone()));
        }
        if message.to != self.id {
            return;
        }
        self.silence = 0;
        if !knew_us {
            self.send_unconfirmed();
        }
        match message.body {
            Body::Hello(_) => {}
            Body::Sample(sample) => self.take_sample(&sample),
            Body::Status(status) => self.take_status(status),
        }
    }

    /// Looks at a run that is not our peer, and returns whether it now is.
    fn consider(&mut self, message: &Message) -> bool {
        let is_free = message.to == 0 || message.to == self.id;
        self.has_overheard |= !is_free;
        let (Body::Hello(terms), true) = (&message.body, is_free && !self.own.has_ended) else {
            return false;
        };
        let is_settled = !matches!(self.shared.outlook(), Outlook::Unmet | Outlook::Going);
        match (self.peer_state(), self.terms.lockstep) {
            _ if is_settled => return false,
            (PeerState::Absent | PeerState::Refused, _) => {}
            (PeerState::Silent, true) => {
                self.give_up("its peer has restarted, and cannot join in the middle".to_owned());
                return false;
            }
            (_, false) if self.silence >= SILENT_NS || self.has_peer_ended() => {
                self.counts.restarts += 1;
            }
            _ => {
                self.turn_away(message.from);
                return false;
            }
        }
        self.meet(message.from, terms);
        true
    }

    fn has_peer_ended(&self) -> bool {
        (self.peer.as_ref()).is_some_and(|peer| peer.status.has_ended)
    }

    fn meet(&mut self, id: u64, terms: &Terms) {
        let picks = self.terms.agree(terms);
        match &picks {
            Ok(_) => {
                self.verdict = None;
                self.news.push("its peer has come".to_owned());
            }
            Err(cause) => self.give_up(cause.clone()),
        }
        self.peer = Some(Peer::new(id, terms, picks.ok()));
        self.silence = 0;
    }

    /// A peer that restarts comes before its former self is missed. So a run is a stranger only
    /// if the peer has been heard well after it first came.
    fn turn_away(&mut self, id: u64) {
        let heard_at = self.now.saturating_sub(self.silence);
        let Some((_, since)) = self.knockers.iter_mut().find(|(known, _)| *known == id) else {
            self.knockers.truncate(KEPT_KNOCKERS - 1);
            return self.knockers.push_front((id, Some(self.now)));
        };
        if since.take_if(|since| heard_at > *since + BEAT_NS).is_some() {
            self.counts.strangers += 1;
            self.news
                .push("a third rig has come, and is ignored".to_owned());
        }
    }

    fn refuse_version(&mut self, version: u16) {
        if !std::mem::replace(&mut self.has_met_other_version, true) {
            self.say(Body::Hello(self.terms.clone()));
            self.give_up(format!(
                "its peer speaks version {version} of the link format, and this release {VERSION}"
            ));
        }
    }

    /// In lockstep this ends the run. In real time it goes on, and another peer can come.
    fn give_up(&mut self, cause: String) {
        if !self.terms.lockstep && self.verdict.as_ref() != Some(&cause) {
            self.news.push(format!("the safe values hold: {cause}"));
        }
        self.verdict = Some(cause);
        if self.terms.lockstep {
            self.shared.set_outlook(Outlook::Broken);
        }
    }

    fn judge_outlook(&mut self) {
        if !matches!(self.shared.outlook(), Outlook::Unmet | Outlook::Going) {
            return;
        }
        let (patience, peer) = (self.patience, self.peer.as_ref());
        let last_word = peer.filter(|peer| peer.is_caught_up()).map(|it| it.status);
        let outlook = match last_word.unwrap_or_default() {
            Status {
                has_failed: true, ..
            } => Outlook::Failed,
            Status {
                has_ended: true, ..
            } => Outlook::Ended,
            _ if self.silence >= patience.nanos() => {
                return self.give_up(match peer {
                    Some(_) => format!("its peer has been silent for {patience}"),
                    None if self.has_overheard => {
                        format!("for {patience}, the rig at the other end has had another peer")
                    }
                    None => format!(
                        "no peer came within {patience}; \
                         both ends must give the link the same name and key, and `patience` waits longer"
                    ),
                });
            }
            _ if peer.is_some_and(|peer| peer.knows_us) => Outlook::Going,
            _ => Outlook::Unmet,
        };
        self.shared.set_outlook(outlook);
    }

    fn beat(&mut self) {
        self.next_beat = self.now + BEAT_NS;
        let Some(peer) = &self.peer else {
            if !self.own.has_ended {
                self.say(Body::Hello(self.terms.clone()));
            }
            return;
        };
        let lacks_samples = self.terms.lockstep && !peer.is_refused() && !peer.is_caught_up();
        let status = Status {
            wanted: peer.wanted.unwrap_or(0),
            releases: peer.status.has_ended && !lacks_samples,
            ..self.own
        };
        if !peer.knows_us {
            self.say(Body::Hello(self.terms.clone()));
        }
        self.say(Body::Status(status));
    }

    fn say(&mut self, body: Body) {
        let message = Message {
            from: self.id,
            to: self.peer.as_ref().map_or(0, |peer| peer.id),
            clock: self.now,
            body,
        };
        self.outbox.push(message.to_bytes());
    }
}
