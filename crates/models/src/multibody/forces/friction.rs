//! Coulomb friction with sticking.

use super::Quantity;
use hardloop_core::signal::StateVisitor;

/// While it slides, its force is the limit. While it sticks, a constraint holds it, and `stuck_force`
/// is set to the constraint force.
#[derive(Clone, Copy, Debug)]
pub struct Coulomb {
    pub(super) limit: Quantity,
    /// The sign of the rate at which it slides, or zero while it sticks.
    pub direction: f64,
    /// The force while it sticks.
    pub stuck_force: f64,
}

impl Coulomb {
    /// Friction that has no force until the mechanism starts.
    pub fn new(limit: Quantity) -> Self {
        Self {
            limit,
            direction: 0.0,
            stuck_force: 0.0,
        }
    }

    pub fn limit(&self, signals: &[f64]) -> f64 {
        self.limit.get(signals).abs()
    }

    pub fn force(&self, signals: &[f64]) -> f64 {
        if self.direction == 0.0 {
            self.stuck_force
        } else {
            -self.direction * self.limit(signals)
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.direction);
        state.number(&mut self.stuck_force);
    }
}
