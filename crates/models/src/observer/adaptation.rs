//! Process noise that follows the innovations.
//!
//! A filter whose noise is right corrects each state by as much, in the mean square, as its
//! updates take from that state's variance. Each source of noise is scaled by the ratio of the two
//! over a window that slides with the run and weights steps less as they age.

use super::{layout::Layout, settings::Settings};
use hardloop_core::signal::StateVisitor;

/// A variance that one step's updates raise by more than this factor was too low in that step too.
const SURPRISE: f64 = 4.0;
/// Noise that is this many times its mean over so long belongs to a jolt.
const JOLT: f64 = 1.3;
const USUAL_MS: u32 = 1000;

struct Source {
    state: usize,
    /// The factor on the variance in this step, and the greatest that it may be.
    factor: f64,
    most: f64,
    /// Means over the window: of the factor, of the squared corrections, and of the variance taken.
    means: [f64; 3],
    /// What the updates in hand have taken from the variance.
    taken: f64,
}

impl Source {
    /// The factor that the window asks for, with these additions to its means.
    fn fitting(&self, found: f64, expected: f64) -> f64 {
        let expected = self.means[2] + expected;
        // Without measurements the window empties, and the noise returns to what the rig states.
        let ratio = match expected.is_normal() {
            true => (self.means[1] + found) / expected,
            false => 0.0,
        };
        (self.means[0] * ratio).min(self.most).max(1.0)
    }
}

pub struct Adaptation {
    sources: Vec<Source>,
    /// The weight of the latest step.
    weight: f64,
    /// The mean of the scales, now and over a longer time, and the latest step's weight in that.
    level: f64,
    usual_level: f64,
    usual_weight: f64,
    /// The factor on each source's standard deviation.
    pub scales: Vec<f64>,
}

impl Adaptation {
    pub fn new(layout: &Layout, settings: &Settings) -> Self {
        let sources = layout.drifting().into_iter().map(|state| Source {
            state,
            factor: 1.0,
            most: layout.states[state].uncertainty.adapt.powi(2),
            means: [1.0, 0.0, 0.0],
            taken: 0.0,
        });
        Self {
            scales: vec![1.0; sources.len()],
            sources: sources.collect(),
            weight: 1.0 / settings.window as f64,
            level: 1.0,
            usual_level: 1.0,
            usual_weight: 1.0 / settings.steps(USUAL_MS) as f64,
        }
    }

    pub fn reset(&mut self) {
        (self.level, self.usual_level) = (1.0, 1.0);
        for source in &mut self.sources {
            (source.factor, source.means, source.taken) = (1.0, [1.0, 0.0, 0.0], 0.0);
        }
    }

    /// Notes an update that moved each state by `cross * innovation / variance`.
    pub fn note_update(&mut self, cross: &[f64], variance: f64) {
        let inverse = variance.recip();
        for source in &mut self.sources {
            source.taken += cross[source.state].powi(2) * inverse;
        }
    }

    /// Whether updates that came to `error` show that the last step's noise was far too low. If
    /// so, they are forgotten, and `scales` holds the noise that was missing.
    pub fn finds_surprise(&mut self, error: &[f64]) -> bool {
        let weight = self.weight;
        for (source, scale) in self.sources.iter_mut().zip(&mut self.scales) {
            let factor =
                source.fitting(weight * error[source.state].powi(2), weight * source.taken);
            *scale = 0.0;
            if factor > SURPRISE * source.factor {
                *scale = (factor - source.factor).sqrt();
                source.means[0] += weight * (factor - source.factor);
                source.factor = factor;
            }
        }
        let is_surprised = self.scales.iter().any(|&scale| scale > 0.0);
        if is_surprised {
            self.sources
                .iter_mut()
                .for_each(|source| source.taken = 0.0);
        }
        is_surprised
    }

    /// Notes what the updates came to.
    pub fn note_correction(&mut self, error: &[f64]) {
        for source in &mut self.sources {
            source.means[1] += self.weight * error[source.state].powi(2);
            source.means[2] += self.weight * std::mem::take(&mut source.taken);
        }
    }

    /// Scales the noise for the next step, and slides the window.
    pub fn advance(&mut self) {
        for (source, scale) in self.sources.iter_mut().zip(&mut self.scales) {
            source.factor = source.fitting(0.0, 0.0);
            *scale = source.factor.sqrt();
            source.means = source.means.map(|mean| mean * (1.0 - self.weight));
            source.means[0] += self.weight * source.factor;
        }
        self.level = self.scales.iter().sum::<f64>() / self.scales.len().max(1) as f64;
        self.usual_level += self.usual_weight * (self.level - self.usual_level);
    }

    /// Whether the noise is well above what it has been of late. That cannot last.
    pub fn is_jolted(&self) -> bool {
        self.level > JOLT * self.usual_level
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for source in &mut self.sources {
            state.numbers(&mut source.means);
            state.number(&mut source.factor);
        }
        state.number(&mut self.level);
        state.number(&mut self.usual_level);
    }
}
