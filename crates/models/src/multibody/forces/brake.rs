//! A brake: elastoplastic friction.

use super::{Attachment, Force, ForceContext, ForceResponse, Load, Quantity};
use crate::multibody::{
    measure::{Measure, MeasureValue},
    motion::MotionValue,
};
use hardloop_core::signal::StateVisitor;

/// A spring and a damper on a length or an angle, which slide once their force reaches a limit.
/// Below it they hold for ever, where smooth friction would creep.
#[derive(Clone, Debug)]
pub struct Brake {
    measure: Measure,
    limit: Quantity,
    stiffness: f64,
    damping: f64,
    /// The spring's deflection.
    deflection: f64,
    /// The rate at the end of the last step.
    rate: f64,
}

impl Brake {
    /// A brake with no deflection. A `limit` under zero counts as zero.
    pub fn new(measure: Measure, limit: Quantity, stiffness: f64, damping: f64) -> Self {
        Self {
            measure,
            limit,
            stiffness,
            damping,
            deflection: 0.0,
            rate: 0.0,
        }
    }

    /// The deflection and the response, [`ForceContext::elapsed`] into a step.
    fn respond(&self, measured: &MeasureValue, context: &ForceContext) -> (f64, ForceResponse) {
        let (limit, rate) = (
            self.limit.get(context.signals).max(0.0),
            measured.rate(context.bodies),
        );
        let (half, max_deflection) = (context.elapsed / 2.0, limit / self.stiffness);
        let deflection = self.deflection + half * (self.rate + rate);
        let wanted = -self.stiffness * deflection - self.damping * rate;
        let sticks = wanted.abs() < limit;
        let response = ForceResponse {
            force: wanted.max(-limit).min(limit),
            stiffness: 0.0,
            damping: if sticks {
                self.damping + half * self.stiffness
            } else {
                0.0
            },
        };
        (
            deflection.max(-max_deflection).min(max_deflection),
            response,
        )
    }
}

impl Force for Brake {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let measured = self.measure.read(context.bodies);
        let (_, response) = self.respond(&measured, context);
        load.add_force(&measured.gradient, response.force);
        load.add_stiffness(&measured.gradient, response.stiffness, response.damping);
    }

    fn quantities(&self) -> Vec<Quantity> {
        vec![self.limit]
    }

    fn attachments(&self) -> [Attachment; 2] {
        Attachment::along(self.measure)
    }

    fn energy(&self, _: &ForceContext) -> f64 {
        self.stiffness * self.deflection * self.deflection / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        if self.measure.is_angle() {
            &[("rate", "rad/s"), ("torque", "N*m")]
        } else {
            &[("rate", "m/s"), ("force", "N")]
        }
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        let measured = self.measure.read(context.bodies);
        match index {
            0 => measured.rate(context.bodies),
            _ => self.respond(&measured, context).1.force,
        }
    }

    fn motion(&self, index: usize, context: &ForceContext) -> Option<MotionValue> {
        (index == 0).then(|| MotionValue::rate(&self.measure.read(context.bodies), context.bodies))
    }

    fn has_state(&self) -> bool {
        true
    }

    fn start(&mut self, context: &ForceContext) {
        self.advance(context);
    }

    fn advance(&mut self, context: &ForceContext) {
        let measured = self.measure.read(context.bodies);
        (self.deflection, self.rate) = (
            self.respond(&measured, context).0,
            measured.rate(context.bodies),
        );
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.deflection);
        state.number(&mut self.rate);
    }
}
