//! Coulomb's friction, which sticks.

use super::{Law, Quantity};
use hardloop_core::signal::StateVisitor;

/// The `speed` of the smooth law, where that stands in for this one.
const SMOOTH_SPEED: f64 = 0.01;

/// While it slides its force is the limit. While it sticks, the system holds it by a constraint,
/// and tells it the force that this takes.
#[derive(Clone, Copy, Debug)]
pub struct Coulomb {
    limit: Quantity,
    /// The sign of the rate at which it slides, or zero while it sticks.
    pub direction: f64,
    /// The force while it sticks.
    pub holding: f64,
}

impl Coulomb {
    /// Friction that has no force until the mechanism starts.
    pub fn new(limit: Quantity) -> Self {
        Self {
            limit,
            direction: 0.0,
            holding: 0.0,
        }
    }

    pub(super) fn smoothed(self) -> Law {
        Law::Friction {
            limit: self.limit,
            speed: SMOOTH_SPEED,
        }
    }

    pub fn limit(&self, signals: &[f64]) -> f64 {
        self.limit.get(signals).abs()
    }

    pub fn force(&self, signals: &[f64]) -> f64 {
        if self.direction == 0.0 {
            self.holding
        } else {
            -self.direction * self.limit(signals)
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.direction);
        state.number(&mut self.holding);
    }
}
