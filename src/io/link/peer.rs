//! What one end of a link knows of the other.

use std::collections::BTreeMap;

use super::{
    handshake::{Handshake, SignalMap},
    wire::PeerStatus,
};
use hardloop_core::signal::unit::Conversion;

/// Two monotonic clocks part by less than one part in this many: NTP slews each by 500 ppm at most.
const MAX_DRIFT_DIVISOR: i128 = 1000;

pub(super) struct Peer {
    pub(super) id: u64,
    /// Whether it takes this run for its peer.
    pub(super) knows_us: bool,
    /// `None` if it is refused.
    signal_map: Option<SignalMap>,
    width: usize,
    /// The number of its next sample. In real time the first can have any.
    pub(super) next_expected: Option<u64>,
    /// In lockstep, its samples that wait for an earlier one, or for room.
    pub(super) early: BTreeMap<u64, Vec<f64>>,
    pub(super) status: PeerStatus,
    /// A reading of its clock, and a time on ours that was no earlier.
    clock_pair: Option<(u64, u64)>,
}

impl Peer {
    pub(super) fn new(id: u64, handshake: &Handshake, signal_map: Option<SignalMap>) -> Self {
        Self {
            id,
            knows_us: false,
            signal_map,
            width: handshake.send.len(),
            next_expected: handshake.lockstep.then_some(0),
            early: BTreeMap::new(),
            status: PeerStatus::default(),
            clock_pair: None,
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        self.signal_map.is_none()
    }

    pub(super) fn takes_samples(&self) -> bool {
        self.knows_us && !self.is_refused() && !self.status.has_ended
    }

    /// Whether every sample that it has told of is here.
    pub(super) fn is_caught_up(&self) -> bool {
        self.next_expected.unwrap_or(0) >= self.status.produced
    }

    /// Our signals, from the values of one of its samples. `None` if they are not what it promised.
    pub(super) fn pick(&self, values: &[f64]) -> Option<Vec<f64>> {
        let signal_map = self
            .signal_map
            .as_ref()
            .filter(|_| values.len() == self.width)?;
        let picked = signal_map
            .iter()
            .map(|&(index, conversion)| match conversion {
                // Even adding zero would change the bits of -0.
                Conversion::IDENTITY => Some(values[index]),
                _ => Some(conversion.apply(values[index])).filter(|value| value.is_finite()),
            });
        picked.collect()
    }

    /// Keeps the tightest bound on its clock, which comes from the fastest recent message.
    pub(super) fn read_clock(&mut self, theirs: u64, now: u64) {
        if theirs >= self.clock_at(now) {
            self.clock_pair = Some((theirs, now));
        }
    }

    /// The least that its clock can show when ours shows `time`. A sample that is stamped with
    /// this never seems younger than it is, though the two clocks were never set alike.
    pub(super) fn clock_at(&self, time: u64) -> u64 {
        self.clock_pair.map_or(0, |(theirs, ours)| {
            let since = i128::from(time) - i128::from(ours);
            let min = i128::from(theirs) + since - since.abs() / MAX_DRIFT_DIVISOR;
            min.clamp(0, u64::MAX.into()) as u64
        })
    }
}
