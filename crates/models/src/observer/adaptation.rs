//! Process noise that follows the innovations.
//!
//! If the process noise is right, the mean square of a state's corrections equals the variance that
//! the updates remove from it. Each noise source is scaled by the ratio of the two, over an
//! exponentially weighted window.

use super::{layout::StateLayout, settings::Settings};
use hardloop_core::signal::StateVisitor;

/// An update that raises a noise variance by more than this factor is repeated with the raised
/// noise.
const REPEAT_UPDATE_RATIO: f64 = 4.0;
/// Noise this many times its mean over [`BASELINE_MS`] marks a transient.
const TRANSIENT_RATIO: f64 = 1.3;
const BASELINE_MS: u32 = 1000;

struct NoiseSource {
    state: usize,
    /// The factor on the variance in this step, and the greatest that it may be.
    factor: f64,
    max_factor: f64,
    /// Means over the window: of the factor, of the squared corrections, and of the variance taken.
    means: [f64; 3],
    /// The variance that this step's updates have removed.
    variance_drop: f64,
}

impl NoiseSource {
    /// The factor that the window asks for, with these additions to its means.
    fn fitted_factor(&self, found: f64, expected: f64) -> f64 {
        let expected = self.means[2] + expected;
        // Without measurements the window empties, and the noise returns to what the rig states.
        let ratio = match expected.is_normal() {
            true => (self.means[1] + found) / expected,
            false => 0.0,
        };
        (self.means[0] * ratio).min(self.max_factor).max(1.0)
    }
}

pub struct Adaptation {
    sources: Vec<NoiseSource>,
    /// The weight of the latest step.
    weight: f64,
    /// The mean of the scales, now and over a longer time, and the latest step's weight in that.
    level: f64,
    baseline_level: f64,
    baseline_weight: f64,
    /// The factor on each source's standard deviation.
    pub scales: Vec<f64>,
}

impl Adaptation {
    pub fn new(layout: &StateLayout, settings: &Settings) -> Self {
        let sources = layout.drifting().into_iter().map(|state| NoiseSource {
            state,
            factor: 1.0,
            max_factor: layout.states[state].uncertainty.adapt.powi(2),
            means: [1.0, 0.0, 0.0],
            variance_drop: 0.0,
        });
        Self {
            scales: vec![1.0; sources.len()],
            sources: sources.collect(),
            weight: 1.0 / settings.window as f64,
            level: 1.0,
            baseline_level: 1.0,
            baseline_weight: 1.0 / settings.steps(BASELINE_MS) as f64,
        }
    }

    pub fn reset(&mut self) {
        (self.level, self.baseline_level) = (1.0, 1.0);
        for source in &mut self.sources {
            (source.factor, source.means, source.variance_drop) = (1.0, [1.0, 0.0, 0.0], 0.0);
        }
    }

    /// Notes an update that moved each state by `cross * innovation / variance`.
    pub fn note_update(&mut self, cross: &[f64], variance: f64) {
        let inverse = variance.recip();
        for source in &mut self.sources {
            source.variance_drop += cross[source.state].powi(2) * inverse;
        }
    }

    /// Whether the correction `error` shows that the last step's process noise was far too low. If
    /// so, the updates are discarded, and `scales` holds the noise that was missing.
    pub fn finds_noise_too_low(&mut self, error: &[f64]) -> bool {
        let weight = self.weight;
        for (source, scale) in self.sources.iter_mut().zip(&mut self.scales) {
            let factor = source.fitted_factor(
                weight * error[source.state].powi(2),
                weight * source.variance_drop,
            );
            *scale = 0.0;
            if factor > REPEAT_UPDATE_RATIO * source.factor {
                *scale = (factor - source.factor).sqrt();
                source.means[0] += weight * (factor - source.factor);
                source.factor = factor;
            }
        }
        let is_too_low = self.scales.iter().any(|&scale| scale > 0.0);
        if is_too_low {
            self.sources
                .iter_mut()
                .for_each(|source| source.variance_drop = 0.0);
        }
        is_too_low
    }

    /// Adds a step's total correction to the window.
    pub fn note_correction(&mut self, error: &[f64]) {
        for source in &mut self.sources {
            source.means[1] += self.weight * error[source.state].powi(2);
            source.means[2] += self.weight * std::mem::take(&mut source.variance_drop);
        }
    }

    /// Scales the noise for the next step, and slides the window.
    pub fn advance(&mut self) {
        for (source, scale) in self.sources.iter_mut().zip(&mut self.scales) {
            source.factor = source.fitted_factor(0.0, 0.0);
            *scale = source.factor.sqrt();
            source.means = source.means.map(|mean| mean * (1.0 - self.weight));
            source.means[0] += self.weight * source.factor;
        }
        self.level = self.scales.iter().sum::<f64>() / self.scales.len().max(1) as f64;
        self.baseline_level += self.baseline_weight * (self.level - self.baseline_level);
    }

    /// Whether the noise is well above its baseline.
    pub fn is_in_transient(&self) -> bool {
        self.level > TRANSIENT_RATIO * self.baseline_level
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for source in &mut self.sources {
            state.numbers(&mut source.means);
            state.number(&mut source.factor);
        }
        state.number(&mut self.level);
        state.number(&mut self.baseline_level);
    }
}
