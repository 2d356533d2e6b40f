//! The protocol of a link: a state machine from the time and received messages to messages to send.
//!
//! Any message can be lost. In real time nothing is sent twice, because a newer sample is worth
//! more. In lockstep a sample is kept until the peer has asked for a later one.

mod samples;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, sync::Arc};

use super::{
    LinkCounts, PeerState,
    handshake::Handshake,
    peer::Peer,
    shared::{LinkShared, PeerProgress, Queues},
    wire::{Message, MessageBody, ParseError, PeerStatus, VERSION},
};
use hardloop_core::signal::Span;

/// The period of each end's heartbeat.
pub(super) const HEARTBEAT_NS: u64 = 100_000_000;
/// After this silence a peer counts as lost, and another may replace it.
const PEER_LOST_NS: u64 = 5 * HEARTBEAT_NS;
/// How long an end that is leaving waits for its peer to have all that it needs.
const LINGER_NS: u64 = 50 * HEARTBEAT_NS;
const MAX_OTHER_PEERS: usize = 16;

pub(super) struct LinkProtocol {
    id: u64,
    handshake: Handshake,
    peer_timeout: Span,
    queues: Queues,
    shared: Arc<LinkShared>,
    peer: Option<Peer>,
    /// Our part of the next status message.
    own: PeerStatus,
    /// In lockstep, the samples that the peer may lack.
    unconfirmed: VecDeque<(u64, Vec<f64>)>,
    /// When the first of those was last sent.
    last_tried: u64,
    now: u64,
    next_heartbeat: u64,
    /// The time since the peer's last message, or since the start if there is no peer.
    silence: u64,
    /// The end of this rig, or the peer's last confirmation if that is later.
    linger_start: u64,
    /// Other runs that tried to join while the link had a peer, each with when it first did, until it
    /// is counted.
    other_peers: VecDeque<(u64, Option<u64>)>,
    /// Whether a rig on this link has been heard talking to another.
    has_seen_busy_peer: bool,
    has_met_other_version: bool,
    /// Why the peer was refused or given up.
    pub(super) error: Option<String>,
    pub(super) counts: LinkCounts,
    pub(super) outbox: Vec<Vec<u8>>,
    pub(super) notices: Vec<String>,
}

impl LinkProtocol {
    pub(super) fn new(
        id: u64,
        handshake: Handshake,
        peer_timeout: Span,
        (queues, shared): (Queues, Arc<LinkShared>),
        now: u64,
    ) -> Self {
        Self {
            id,
            handshake,
            peer_timeout,
            queues,
            shared,
            peer: None,
            own: PeerStatus::default(),
            unconfirmed: VecDeque::new(),
            last_tried: now,
            now,
            next_heartbeat: now,
            silence: 0,
            linger_start: 0,
            other_peers: VecDeque::new(),
            has_met_other_version: false,
            has_seen_busy_peer: false,
            error: None,
            counts: LinkCounts::default(),
            outbox: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// Takes what has come by `now`, and what the loop has made.
    pub(super) fn advance(&mut self, now: u64, messages: impl IntoIterator<Item = Vec<u8>>) {
        // Time in which this process was stalled does not count as the peer's silence.
        self.silence += now.saturating_sub(self.now).min(2 * HEARTBEAT_NS);
        self.now = now;
        for bytes in messages {
            self.receive(&bytes);
        }
        self.send_samples(false);
        if now >= self.next_heartbeat {
            self.send_heartbeat();
        }
        if self.handshake.lockstep {
            self.resend_if_stalled();
            self.update_progress();
        }
    }

    /// Tells the peer that this rig has ended.
    pub(super) fn end(&mut self, has_failed: bool) {
        if !self.own.has_ended {
            self.send_samples(true);
            self.own.has_failed |= has_failed;
            (self.own.has_ended, self.linger_start) = (true, self.now);
            self.send_heartbeat();
        }
    }

    /// Whether this rig has ended, and there is no more to do for its peer.
    pub(super) fn is_over(&self) -> bool {
        // Lockstep waits through a lost connection, unless it has given up on the peer already.
        let is_worth_waiting =
            self.silence < PEER_LOST_NS || (self.handshake.lockstep && self.error.is_none());
        let is_needed = |peer: &Peer| !(peer.status.has_ended || peer.status.acknowledges_end);
        self.own.has_ended
            && !(is_worth_waiting
                && self.peer.as_ref().is_some_and(is_needed)
                && self.now - self.linger_start < LINGER_NS)
    }

    pub(super) fn peer_state(&self) -> PeerState {
        match &self.peer {
            None if self.has_met_other_version => PeerState::Refused,
            None => PeerState::Absent,
            Some(peer) if peer.is_refused() => PeerState::Refused,
            Some(peer) if peer.status.has_failed => PeerState::Failed,
            Some(peer) if peer.status.has_ended => PeerState::Ended,
            Some(_) if self.silence >= PEER_LOST_NS => PeerState::Silent,
            Some(_) => PeerState::Running,
        }
    }

    fn receive(&mut self, bytes: &[u8]) {
        let message = match Message::parse(bytes) {
            Ok(message) => message,
            Err(ParseError::Version(version)) if self.peer.is_none() => {
                return self.refuse_version(version);
            }
            Err(_) => return self.counts.invalid += 1,
        };
        let is_known = (self.peer.as_ref()).is_some_and(|peer| peer.id == message.from);
        let is_new = !is_known && message.from != self.id && self.try_accept_peer(&message);
        let Some(peer) = self.peer.as_mut().filter(|_| is_known || is_new) else {
            return;
        };
        let knew_us = std::mem::replace(&mut peer.knows_us, message.to == self.id);
        peer.read_clock(message.clock, self.now);
        if is_new {
            self.queue_message(MessageBody::Hello(self.handshake.clone()));
        }
        if message.to != self.id {
            return;
        }
        self.silence = 0;
        if !knew_us {
            self.send_unconfirmed();
        }
        match message.body {
            MessageBody::Hello(_) => {}
            MessageBody::Sample(sample) => self.take_sample(&sample),
            MessageBody::PeerStatus(status) => self.take_status(status),
        }
    }

    /// Looks at a run that is not our peer, and returns whether it now is.
    fn try_accept_peer(&mut self, message: &Message) -> bool {
        let is_free = message.to == 0 || message.to == self.id;
        self.has_seen_busy_peer |= !is_free;
        let (MessageBody::Hello(handshake), true) = (&message.body, is_free && !self.own.has_ended)
        else {
            return false;
        };
        let is_settled = !matches!(
            self.shared.progress(),
            PeerProgress::NotConnected | PeerProgress::Running
        );
        match (self.peer_state(), self.handshake.lockstep) {
            _ if is_settled => return false,
            (PeerState::Absent | PeerState::Refused, _) => {}
            (PeerState::Silent, true) => {
                self.give_up("its peer has restarted, and cannot join in the middle".to_owned());
                return false;
            }
            (_, false) if self.silence >= PEER_LOST_NS || self.has_peer_ended() => {
                self.counts.restarts += 1;
            }
            _ => {
                self.reject_peer(message.from);
                return false;
            }
        }
        self.accept_peer(message.from, handshake);
        true
    }

    fn has_peer_ended(&self) -> bool {
        (self.peer.as_ref()).is_some_and(|peer| peer.status.has_ended)
    }

    fn accept_peer(&mut self, id: u64, handshake: &Handshake) {
        let signal_map = self.handshake.negotiate(handshake);
        match &signal_map {
            Ok(_) => {
                self.error = None;
                self.notices.push("its peer has come".to_owned());
            }
            Err(cause) => self.give_up(cause.clone()),
        }
        self.peer = Some(Peer::new(id, handshake, signal_map.ok()));
        self.silence = 0;
    }

    /// A restarted peer appears before its old run has timed out. So a run counts as a third peer only
    /// if the present peer still sends well after that run first appeared.
    fn reject_peer(&mut self, id: u64) {
        let heard_at = self.now.saturating_sub(self.silence);
        let Some((_, since)) = self.other_peers.iter_mut().find(|(known, _)| *known == id) else {
            self.other_peers.truncate(MAX_OTHER_PEERS - 1);
            return self.other_peers.push_front((id, Some(self.now)));
        };
        if since
            .take_if(|since| heard_at > *since + HEARTBEAT_NS)
            .is_some()
        {
            self.counts.third_peers += 1;
            self.notices
                .push("a third rig has come, and is ignored".to_owned());
        }
    }

    fn refuse_version(&mut self, version: u16) {
        if !std::mem::replace(&mut self.has_met_other_version, true) {
            self.queue_message(MessageBody::Hello(self.handshake.clone()));
            self.give_up(format!(
                "its peer speaks version {version} of the link format, and this release {VERSION}"
            ));
        }
    }

    /// In lockstep this ends the run. In real time it goes on, and another peer can come.
    fn give_up(&mut self, cause: String) {
        if !self.handshake.lockstep && self.error.as_ref() != Some(&cause) {
            self.notices.push(format!("the safe values hold: {cause}"));
        }
        self.error = Some(cause);
        if self.handshake.lockstep {
            self.shared.set_progress(PeerProgress::Broken);
        }
    }

    fn update_progress(&mut self) {
        if !matches!(
            self.shared.progress(),
            PeerProgress::NotConnected | PeerProgress::Running
        ) {
            return;
        }
        let (peer_timeout, peer) = (self.peer_timeout, self.peer.as_ref());
        let last_status = peer.filter(|peer| peer.is_caught_up()).map(|it| it.status);
        let progress = match last_status.unwrap_or_default() {
            PeerStatus {
                has_failed: true, ..
            } => PeerProgress::Failed,
            PeerStatus {
                has_ended: true, ..
            } => PeerProgress::Ended,
            _ if self.silence >= peer_timeout.nanos() => {
                return self.give_up(match peer {
                    Some(_) => format!("its peer has been silent for {peer_timeout}"),
                    None if self.has_seen_busy_peer => {
                        format!("for {peer_timeout}, the rig at the other end has had another peer")
                    }
                    None => format!(
                        "no peer came within {peer_timeout}; \
                         both ends must give the link the same name and key, and `patience` waits longer"
                    ),
                });
            }
            _ if peer.is_some_and(|peer| peer.knows_us) => PeerProgress::Running,
            _ => PeerProgress::NotConnected,
        };
        self.shared.set_progress(progress);
    }

    fn send_heartbeat(&mut self) {
        self.next_heartbeat = self.now + HEARTBEAT_NS;
        let Some(peer) = &self.peer else {
            if !self.own.has_ended {
                self.queue_message(MessageBody::Hello(self.handshake.clone()));
            }
            return;
        };
        let lacks_samples = self.handshake.lockstep && !peer.is_refused() && !peer.is_caught_up();
        let status = PeerStatus {
            next_expected: peer.next_expected.unwrap_or(0),
            acknowledges_end: peer.status.has_ended && !lacks_samples,
            ..self.own
        };
        if !peer.knows_us {
            self.queue_message(MessageBody::Hello(self.handshake.clone()));
        }
        self.queue_message(MessageBody::PeerStatus(status));
    }

    fn queue_message(&mut self, body: MessageBody) {
        let message = Message {
            from: self.id,
            to: self.peer.as_ref().map_or(0, |peer| peer.id),
            clock: self.now,
            body,
        };
        self.outbox.push(message.to_bytes());
    }
}
