//! What a step does when a force law has used up many of its sub-steps.
//!
//! RK4 cannot rest on a jump, so an implicit rule takes over. That rule in turn cannot follow
//! bounces that come ever faster, so backward Euler damps them once they are too small to matter.

use super::{System, step_control::Scheme};

/// The trials in a step after which RK4 gives way, and after which chatter is damped.
const MAX_EXPLICIT_TRIALS: u32 = 100;
const MAX_UNDAMPED_TRIALS: u32 = 300;
/// Chatter is damped only if it would travel under this many link sizes in a step.
const CHATTER_TRAVEL: f64 = 1e-4;
/// The fraction of a step in each sub-step that damps it.
const DAMPING_STEP: f64 = 1.0 / 16.0;

impl System {
    pub(super) fn begin_law_step(&mut self) {
        let mut terms = self.equations.laws.iter().flat_map(|it| &it.terms);
        let is_held = terms.any(|term| term.held_damping > 0.0);
        self.law_control.fallback = is_held.then_some(Scheme::Trapezoidal);
        self.law_control
            .rate_ranges
            .fill([f64::INFINITY, f64::NEG_INFINITY]);
    }

    /// Chooses the rule for the rest of a step of `h`, after this many `trials`.
    pub(super) fn update_law_fallback(&mut self, trials: u32, h: f64) {
        let control = &mut self.law_control;
        let Some(term) = control.limiting_term else {
            return;
        };
        let [low, high] = control.rate_ranges[term];
        if trials > MAX_UNDAMPED_TRIALS
            && low <= high
            && (high - low) * h <= CHATTER_TRAVEL * self.equations.size
        {
            control.fallback = Some(Scheme::BackwardEuler);
            control.damped_steps += 1;
        } else if trials > MAX_EXPLICIT_TRIALS {
            control.fallback = Some(Scheme::Trapezoidal);
        }
    }

    /// The sub-step in which to damp a law's chatter, if it is being damped.
    pub(super) fn law_damping_step(&self, h: f64) -> Option<f64> {
        (self.law_control.fallback == Some(Scheme::BackwardEuler)).then_some(DAMPING_STEP * h)
    }

    /// The steps in which a law's chatter was damped.
    pub fn damped_steps(&self) -> u64 {
        self.law_control.damped_steps
    }
}
