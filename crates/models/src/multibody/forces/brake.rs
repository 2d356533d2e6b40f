//! Friction that sticks.

use super::{Force, Hold, Instant, Load, Quantity, Response};
use crate::multibody::measure::{Measure, Reading};
use hardloop_core::signal::StateVisitor;

/// A spring and a damper on a length or an angle, which slide once their force reaches a limit.
/// Below it they hold for ever, where smooth friction would creep.
#[derive(Clone, Debug)]
pub struct Brake {
    measure: Measure,
    limit: Quantity,
    stiffness: f64,
    damping: f64,
    /// How far the spring is wound.
    twist: f64,
    /// The rate at the end of the last step.
    rate: f64,
}

impl Brake {
    /// A brake that is not wound. A `limit` under zero counts as zero.
    pub fn new(measure: Measure, limit: Quantity, stiffness: f64, damping: f64) -> Self {
        Self {
            measure,
            limit,
            stiffness,
            damping,
            twist: 0.0,
            rate: 0.0,
        }
    }

    /// The twist and the response, [`Instant::elapsed`] into a step.
    fn respond(&self, reading: &Reading, at: &Instant) -> (f64, Response) {
        let (limit, rate) = (self.limit.get(at.signals).max(0.0), reading.rate(at.bodies));
        let (half, reach) = (at.elapsed / 2.0, limit / self.stiffness);
        let twist = self.twist + half * (self.rate + rate);
        let wanted = -self.stiffness * twist - self.damping * rate;
        let holds = wanted.abs() < limit;
        let response = Response {
            force: wanted.max(-limit).min(limit),
            stiffness: 0.0,
            damping: if holds {
                self.damping + half * self.stiffness
            } else {
                0.0
            },
        };
        (twist.max(-reach).min(reach), response)
    }
}

impl Force for Brake {
    fn apply(&self, at: &Instant, load: &mut Load) {
        let reading = self.measure.read(at.bodies);
        let (_, response) = self.respond(&reading, at);
        load.push(&reading.gradient, response.force);
        load.stiffen(&reading.gradient, response.stiffness, response.damping);
    }

    fn holds(&self) -> [Hold; 2] {
        Hold::along(self.measure)
    }

    fn energy(&self, _: &Instant) -> f64 {
        self.stiffness * self.twist * self.twist / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        if self.measure.is_angle() {
            &[("rate", "rad/s"), ("torque", "N*m")]
        } else {
            &[("rate", "m/s"), ("force", "N")]
        }
    }

    fn output(&self, index: usize, at: &Instant) -> f64 {
        let reading = self.measure.read(at.bodies);
        match index {
            0 => reading.rate(at.bodies),
            _ => self.respond(&reading, at).1.force,
        }
    }

    fn has_state(&self) -> bool {
        true
    }

    fn start(&mut self, at: &Instant) {
        self.advance(at);
    }

    fn advance(&mut self, at: &Instant) {
        let reading = self.measure.read(at.bodies);
        (self.twist, self.rate) = (self.respond(&reading, at).0, reading.rate(at.bodies));
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.twist);
        state.number(&mut self.rate);
    }
}
