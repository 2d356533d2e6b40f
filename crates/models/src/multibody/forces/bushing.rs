//! A bushing, which is one element for each of its directions, so that each has its own contact.
//!
//! Every force is along the gradient of a deflection, so the springs conserve energy in any motion.

use super::{Attachment, Contact, Force, ForceContext, Load, Quantity, ScalarForce, Visual};
use crate::multibody::{measure::Measure, motion::MotionValue};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// The largest tilt of a bushing's z axis. Its angles are singular at half a turn.
pub const MAX_SWING: f64 = 120_f64.to_radians();

/// The spring and the damper in one direction of a bushing.
#[derive(Clone, Debug)]
pub struct BushingSpring {
    pub spring: ScalarForce,
    /// The bushing's centre on each body.
    pub points: [Vec3; 2],
    /// The bushing's z axis.
    pub axis: Vec3,
    /// Whether it never has a force, and only measures its deflection.
    pub is_free: bool,
    /// How many of the bushing's directions come before it. The first draws the whole.
    pub index: usize,
}

impl Force for BushingSpring {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        if !self.is_free {
            self.spring.apply(context, load);
        }
    }

    fn quantities(&self) -> Vec<Quantity> {
        self.spring.quantities()
    }

    fn attachments(&self) -> [Attachment; 2] {
        match self.spring.coordinate.measure {
            _ if self.is_free => self.points.map(Attachment::Point),
            Measure::Along(..) => [Attachment::Body, Attachment::Point(self.points[1])],
            _ => [Attachment::Body; 2],
        }
    }

    fn connects_bodies(&self) -> bool {
        !self.is_free
    }

    fn visual(&self) -> Option<Visual<'_>> {
        (self.index == 0).then_some(Visual::Line("bushing", self.points))
    }

    fn rotates_with_body(&self) -> bool {
        true
    }

    fn swing_axis(&self) -> Option<Vec3> {
        (!self.is_free && self.spring.coordinate.measure.is_angle()).then_some(self.axis)
    }

    fn contact(&self, context: &ForceContext) -> Option<Contact> {
        self.spring.contact(context).filter(|_| !self.is_free)
    }

    fn compliant_direction(&self) -> Option<usize> {
        Some(self.index)
    }

    fn constant_damping(&mut self) -> Option<&mut f64> {
        self.spring.law.constant_damping()
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        self.spring.energy(context)
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        self.spring.outputs()
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        self.spring.output(index, context)
    }

    fn motion(&self, index: usize, context: &ForceContext) -> Option<MotionValue> {
        self.spring.motion(index, context)
    }

    fn has_state(&self) -> bool {
        matches!(self.spring.coordinate.measure, Measure::Twist(_))
    }

    fn advance(&mut self, context: &ForceContext) {
        self.spring.advance(context);
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.spring.visit_state(state);
    }
}
