//! Seeing that a loop has become unstable while it runs.
//!
//! An explicit rule that is unstable oscillates within a few steps, and grows exponentially.
//! Noise and chatter oscillate without growing, and an unstable plant grows smoothly.

use hardloop_core::signal::StateVisitor;

/// The longest half cycle, in steps, that counts as too fast for the step.
const MAX_HALF_CYCLE: f64 = 8.0;
/// Growth is timed in stages of this many doublings.
const DOUBLINGS: f64 = 6.0;
/// Two stages of exponential growth take about as long. A power of time slows down.
const STAGE_RATIOS: std::ops::RangeInclusive<f64> = 0.3..=1.5;

#[derive(Default)]
pub(super) struct OscillationMonitor {
    /// The largest change in this half cycle, with its sign.
    peak: f64,
    half_cycle_steps: f64,
    /// The amplitude at the last doubling.
    amplitude: f64,
    doublings: f64,
    stage_steps: f64,
    last_stage_steps: f64,
}

impl OscillationMonitor {
    /// Takes a signal's change in one step.
    pub(super) fn is_growing(&mut self, change: f64) -> bool {
        // Where a slower block is in the loop, its steps are the ones that count.
        if change == 0.0 {
            return false;
        }
        self.stage_steps += 1.0;
        self.half_cycle_steps += 1.0;
        if change * self.peak >= 0.0 {
            if change.abs() > self.peak.abs() {
                self.peak = change;
            }
            return false;
        }
        let peak = std::mem::replace(&mut self.peak, change).abs();
        if std::mem::take(&mut self.half_cycle_steps) > MAX_HALF_CYCLE {
            *self = Self {
                peak: change,
                ..Self::default()
            };
        } else if peak >= 2.0 * self.amplitude {
            self.amplitude = peak;
            self.doublings += 1.0;
        }
        if self.doublings < DOUBLINGS {
            return false;
        }
        let ratio = self.stage_steps / self.last_stage_steps;
        self.last_stage_steps = std::mem::take(&mut self.stage_steps);
        self.doublings = 0.0;
        STAGE_RATIOS.contains(&ratio)
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for number in [
            &mut self.peak,
            &mut self.half_cycle_steps,
            &mut self.amplitude,
            &mut self.doublings,
            &mut self.stage_steps,
            &mut self.last_stage_steps,
        ] {
            state.number(number);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn is_reported(steps: u32, mut signal: impl FnMut(f64) -> f64) -> bool {
        let (mut monitor, mut last) = (OscillationMonitor::default(), 0.0);
        (0..steps).any(|step| {
            let value = signal(step.into());
            monitor.is_growing(value - std::mem::replace(&mut last, value))
        })
    }

    #[test]
    fn a_fast_oscillation_is_reported_before_it_has_grown_by_a_billion() {
        for angle in [0.45, 0.8, 1.0, 1.6, 2.1, 2.9, std::f64::consts::PI] {
            for growth in [0.001, 0.01, 0.1_f64] {
                let signal = |k: f64| (growth * k).exp() * (angle * k).cos();
                let steps = (1e9_f64.ln() / growth) as u32;
                assert!(is_reported(steps, signal), "{angle} {growth}");
            }
        }
    }

    #[test]
    fn noise_of_any_envelope_and_slow_growth_are_not_reported() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(1);
        for power in (0..4).cycle().take(400) {
            let noise = |k: f64| k.powi(power) * random.random_range(-1.0..1.0);
            assert!(!is_reported(1000, noise), "{power}");
        }
        assert!(!is_reported(5000, |k| (0.01 * k).exp() * (0.2 * k).sin()));
        assert!(!is_reported(500, f64::exp));
    }
}
