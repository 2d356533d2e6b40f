//! Seeing an unstable loop that a limit keeps from growing: it bounces off that limit.

use hardloop_core::signal::StateVisitor;

/// Noise also rests at the limit or leaves it for longer, so it makes fewer in a row.
const BOUNCES: f64 = 32.0;
/// The most steps between two bounces.
const MAX_FLIGHT: f64 = 4.0;
/// A bounce that is lower than this share of all the travel so far is harmless chatter.
const MIN_HEIGHT: f64 = 0.1;

#[derive(Default)]
pub(super) struct BounceMonitor {
    lowest: f64,
    highest: f64,
    bounces: f64,
    flight_steps: f64,
}

impl BounceMonitor {
    pub(super) fn starting_at(value: f64) -> Self {
        Self {
            lowest: value,
            highest: value,
            ..Self::default()
        }
    }

    /// Takes one step of the output, and whether a limit ended it.
    pub(super) fn is_bouncing(&mut self, from: f64, to: f64, is_limited: bool) -> bool {
        (self.lowest, self.highest) = (self.lowest.min(to), self.highest.max(to));
        if !is_limited {
            self.flight_steps += 1.0;
            return false;
        }
        let is_quick = std::mem::take(&mut self.flight_steps) <= MAX_FLIGHT;
        let is_high = (to - from).abs() > MIN_HEIGHT * (self.highest - self.lowest);
        self.bounces = if is_quick && is_high {
            self.bounces + 1.0
        } else {
            0.0
        };
        self.bounces >= BOUNCES
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for number in [
            &mut self.lowest,
            &mut self.highest,
            &mut self.bounces,
            &mut self.flight_steps,
        ] {
            state.number(number);
        }
    }
}
