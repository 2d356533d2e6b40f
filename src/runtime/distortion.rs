//! What a force or a fault does to a signal.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use hardloop_core::signal::StateVisitor;

/// `value * gain + offset + noise`, in a share of the steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Distortion {
    pub(crate) gain: f64,
    /// NaN stands for the signal's value when the distortion begins.
    pub(crate) offset: f64,
    /// The standard deviation of the noise.
    pub(crate) sigma: f64,
    /// The share of the steps in which it acts.
    pub(crate) probability: f64,
    pub(crate) seed: u64,
}

impl Distortion {
    pub(crate) const NONE: Self = Self {
        gain: 1.0,
        offset: 0.0,
        sigma: 0.0,
        probability: 1.0,
        seed: 0,
    };

    pub(crate) fn held_at(value: f64) -> Self {
        Self {
            gain: 0.0,
            offset: value,
            ..Self::NONE
        }
    }

    pub(super) fn beginning_at(self, value: f64) -> Self {
        Self {
            offset: if self.offset.is_nan() {
                value
            } else {
                self.offset
            },
            ..self
        }
    }

    /// The random numbers depend on the time alone, so applying it twice gives the same result.
    pub(super) fn apply(&self, value: f64, t: f64) -> f64 {
        let plain = if self.gain == 0.0 {
            self.offset
        } else {
            value * self.gain + self.offset
        };
        if self.sigma == 0.0 && self.probability >= 1.0 {
            return plain;
        }
        let mut random = Pcg64Mcg::seed_from_u64(self.seed ^ t.to_bits());
        if random.random::<f64>() < self.probability {
            plain + self.sigma * random.sample::<f64, _>(StandardNormal)
        } else {
            value
        }
    }

    pub(crate) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for number in [
            &mut self.gain,
            &mut self.offset,
            &mut self.sigma,
            &mut self.probability,
        ] {
            state.number(number);
        }
        state.word(&mut self.seed);
    }
}
