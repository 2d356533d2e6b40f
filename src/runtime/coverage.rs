//! Whether a test's scenario really happened, and reached the ECU as it was written.

use hardloop_can::{MessageId, Network};
use hardloop_core::signal::StateVisitor;

/// What kept a run from being the test that was written.
#[derive(Clone, Debug, Default)]
pub(crate) struct CoverageGaps {
    /// Each part of the scenario that did not happen as written, in words.
    pub(crate) scenario: Vec<String>,
    /// Each bus that lost frames which no fault was meant to drop, and how many.
    pub(crate) losses: Vec<(String, u64)>,
    /// The input of the ready condition that never arrived.
    pub(crate) missing_for_ready: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CoverageKind {
    /// It acts while it is away from this value, or else from its first.
    Stimulus(Option<f64>),
    /// The action or fault that is the event of this index. One that waits for an operator need not
    /// start.
    ScenarioEvent { index: usize, is_awaited: bool },
}

/// A stimulus, an action or a fault, and what has come of it.
#[derive(Debug)]
pub(crate) struct CoverageItem {
    pub(super) block: usize,
    pub(super) slot: usize,
    pub(super) kind: CoverageKind,
    /// The messages that carry what it changes, if that goes nowhere else.
    pub(super) messages: Vec<MessageId>,
    /// Their frames before this step.
    pub(super) frames_before: u64,
    pub(super) first_value: f64,
    pub(super) is_active: bool,
    pub(super) has_acted: bool,
    pub(super) has_been_sent: bool,
}

impl CoverageItem {
    pub(crate) fn new(
        block: usize,
        slot: usize,
        kind: CoverageKind,
        messages: Vec<MessageId>,
    ) -> Self {
        Self {
            block,
            slot,
            kind,
            messages,
            frames_before: 0,
            first_value: 0.0,
            is_active: false,
            has_acted: false,
            has_been_sent: false,
        }
    }

    pub(super) fn frames(&self, network: &Network) -> u64 {
        let messages = self.messages.iter();
        messages.map(|&message| network.frames_sent(message)).sum()
    }

    pub(super) fn is_sent(&self, network: &Network) -> bool {
        self.has_been_sent || self.is_active && self.frames(network) > self.frames_before
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.frames_before);
        state.number(&mut self.first_value);
        state.flag(&mut self.is_active);
        state.flag(&mut self.has_acted);
        state.flag(&mut self.has_been_sent);
    }
}

/// What a test's scenario must do.
#[derive(Debug, Default)]
pub(crate) struct Coverage {
    pub(crate) items: Vec<CoverageItem>,
    /// The messages, as `BUS.MESSAGE`, whose values may saturate.
    pub(crate) may_saturate: Vec<String>,
    /// The slot of a check whose failure a reset has wiped out, and the time of that failure.
    pub(crate) failed_before_reset: Option<(usize, f64)>,
}
