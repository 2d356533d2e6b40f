//! What a link did in a run.

use std::fmt;

use serde::Serialize;

/// What was last known of the rig at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PeerState {
    /// None ever came.
    Absent,
    /// It does not fit this rig.
    Refused,
    /// It was heard until the end.
    Running,
    /// It was no longer heard.
    Silent,
    /// It had a fault.
    Failed,
    /// It ended in good order.
    Ended,
}

/// What became of a link's samples.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LinkCounts {
    /// Samples sent.
    pub sent: u64,
    /// Samples that a step took.
    pub received: u64,
    /// Times that the received signals timed out.
    pub gaps: u64,
    /// The greatest age that they reached in one, in seconds.
    pub longest_gap_s: f64,
    /// The peer's samples that never came, although a later one did.
    pub lost: u64,
    /// Samples that were older than the time-out when they came.
    pub stale: u64,
    /// Samples that a newer one replaced before a step took them.
    pub superseded: u64,
    /// Samples and other messages that found no room in a queue of this process.
    pub dropped: u64,
    /// Samples that were made while there was no peer to take them.
    pub unsent: u64,
    /// Samples that were sent again, in lockstep.
    pub resent: u64,
    /// Messages that broke the format.
    pub invalid: u64,
    /// Times that a new peer took the place of another.
    pub restarts: u64,
    /// Rigs that came while the link had a peer.
    #[serde(rename = "strangers")]
    pub third_peers: u64,
}

/// What a link did in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LinkReport {
    /// The name of its section.
    pub name: String,
    /// What was last known of its peer.
    pub peer: PeerState,
    /// Its figures.
    #[serde(flatten)]
    pub counts: LinkCounts,
    /// Why the run is no good, if the link is the cause.
    pub error: Option<String>,
}

impl fmt::Display for LinkReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, counts, .. } = self;
        write!(
            f,
            "link {name}: {} sent, {} received",
            counts.sent, counts.received
        )?;
        if counts.gaps > 0 {
            let (gaps, longest) = (counts.gaps, counts.longest_gap_s);
            write!(f, ", {gaps} gap(s) of up to {longest:.3} s")?;
        }
        let losses = [
            (counts.lost, "lost"),
            (counts.stale, "stale"),
            (counts.superseded, "superseded"),
            (counts.dropped, "dropped"),
            (counts.unsent, "unsent"),
            (counts.resent, "resent"),
            (counts.invalid, "invalid"),
            (counts.restarts, "restart(s) of its peer"),
            (counts.third_peers, "stranger(s)"),
        ];
        for (count, what) in losses.into_iter().filter(|&(count, _)| count > 0) {
            write!(f, ", {count} {what}")?;
        }
        f.write_str(match self.peer {
            PeerState::Absent => "; its peer never came, or had another key",
            PeerState::Refused => "; its peer was refused",
            PeerState::Silent => "; its peer fell silent",
            PeerState::Failed => "; its peer failed",
            PeerState::Running | PeerState::Ended => "",
        })
    }
}
