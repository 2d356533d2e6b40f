//! One channel's normalised innovations: each sample's distance from its prediction, in the
//! standard deviations that the filter expects. A consistent filter gives them a mean of 0 and an
//! RMS of 1.

use super::settings::Settings;
use hardloop_core::signal::{InnovationSummary, StateVisitor};

/// The recent means forget with this time constant, but hold at least this many samples.
const WINDOW_MS: u32 = 500;
const MIN_SAMPLES: f64 = 10.0;
/// A sample counts as no further out than this, so that a few spikes prove nothing.
const CLIP: f64 = 6.0;
/// A recent RMS above this is no longer bad luck or rough tuning.
const MAX_RMS: f64 = 3.0;

#[derive(Default)]
pub struct Innovations {
    pub latest: f64,
    /// The recent mean square of all samples, and of those within the channel's gate.
    recent: [f64; 2],
    /// The steps since the latest sample, and those of the window.
    gap: f64,
    window: f64,
    /// Over the run: the samples, their sum, the sum of their squares, and those beyond 3.
    totals: [f64; 4],
}

impl Innovations {
    pub fn new(settings: &Settings) -> Self {
        let window = settings.steps(WINDOW_MS) as f64;
        Self {
            window,
            ..Self::default()
        }
    }

    pub fn reset(&mut self) {
        *self = Self {
            window: self.window,
            ..Self::default()
        };
    }

    /// Discards the recent samples, which belong to the filter before its restart.
    pub fn restart(&mut self) {
        self.recent = [0.0; 2];
    }

    pub fn tick(&mut self) {
        self.gap += 1.0;
    }

    pub fn note(&mut self, innovation: f64, is_in_gate: bool) {
        // Its square must stay finite, and so must a sum of those.
        self.latest = if innovation.is_nan() {
            0.0
        } else {
            innovation.clamp(-1e100, 1e100)
        };
        let weight = (std::mem::take(&mut self.gap) / self.window).min(1.0 / MIN_SAMPLES);
        let square = self.latest * self.latest;
        for mean in &mut self.recent[..1 + usize::from(is_in_gate)] {
            *mean += weight * (square.min(CLIP * CLIP) - *mean);
        }
        let terms = [1.0, self.latest, square, f64::from(square > 9.0)];
        for (total, term) in self.totals.iter_mut().zip(terms) {
            *total += term;
        }
    }

    /// Whether the recent samples are too far out.
    pub fn are_large(&self) -> bool {
        self.recent[0] > MAX_RMS * MAX_RMS
    }

    /// Whether that is so even of the samples inside the gate.
    pub fn are_large_within_gate(&self) -> bool {
        self.recent[1] > MAX_RMS * MAX_RMS
    }

    pub fn summary(&self, channel: &str) -> InnovationSummary {
        let [samples, sum, squares, beyond] = self.totals;
        let mean = |total: f64| total / samples.max(1.0);
        InnovationSummary {
            channel: channel.to_owned(),
            samples: samples as u64,
            mean: mean(sum),
            rms: mean(squares).sqrt(),
            beyond_3_sigma: mean(beyond),
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.latest);
        state.number(&mut self.gap);
        state.numbers(&mut self.recent);
        state.numbers(&mut self.totals);
    }
}
