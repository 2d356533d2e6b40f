//! A snapshot of the loop's timing, buses and faults.
//!
//! The loop only copies numbers into buffers that the caller has allocated.

use serde_json::{Value, json};

use super::{
    coarse_histogram::CoarseHistogram, costs::CostAccount, scenario::MAX_INJECTED,
    statistics::Durations,
};
use hardloop_can::TrafficSnapshot;

type Keys = Vec<(String, String)>;

/// The keys of the operator's latest fault at each index. Only the loop knows if it is still active.
#[derive(Default)]
pub(super) struct InjectedFaultKeys {
    /// Each with an id, which counts from 1.
    entries: [(u64, Keys); MAX_INJECTED],
    last_id: u64,
}

impl InjectedFaultKeys {
    pub(super) fn note(&mut self, index: usize, keys: Keys) {
        self.last_id += 1;
        self.entries[index] = (self.last_id, keys);
    }

    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        self.entries.iter().position(|it| id > 0 && it.0 == id)
    }

    pub(super) fn describe(&self, now: u64, steps_left: &[u64]) -> Value {
        let entries = self.entries.iter().zip(steps_left);
        let mut lasting = Vec::from_iter(entries.filter(|(_, left)| **left > 0));
        lasting.sort_by_key(|((id, _), _)| *id);
        let describe = |((id, keys), &left): (&(u64, Keys), &u64)| {
            // One without an end counts down from the greatest number.
            let until = (left < u64::MAX / 2).then(|| now + left);
            json!({ "id": id, "fault": keys.iter().cloned().collect::<Value>(), "until_step": until })
        };
        lasting.into_iter().map(describe).collect()
    }
}

pub(super) struct DurationSummary {
    bins: CoarseHistogram,
    total: u64,
    max: u64,
}

impl DurationSummary {
    pub(super) const NONE: Self = Self {
        bins: CoarseHistogram::EMPTY,
        total: 0,
        max: u64::MAX,
    };

    pub(super) fn copy(&mut self, durations: &Durations) {
        (self.bins, self.total, self.max) = (durations.bins, durations.total, durations.max);
    }

    pub(super) fn describe(&self) -> Value {
        json!({ "bins": self.bins.describe(), "sum": self.total, "max": self.max })
    }
}

pub(crate) struct Telemetry {
    pub(super) wake: DurationSummary,
    pub(super) work: DurationSummary,
    pub(super) frame: DurationSummary,
    pub(super) accounts: Vec<CostAccount>,
    pub(super) traffic: TrafficSnapshot,
    /// The forced slots, but for those that only an operator's fault is on.
    pub(super) forced: Vec<usize>,
    /// The steps left of each of the operator's faults.
    pub(super) injected: [u64; MAX_INJECTED],
}
