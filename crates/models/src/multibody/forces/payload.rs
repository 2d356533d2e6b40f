//! A point mass that can change while the mechanism runs.

use super::{Attachment, Force, ForceContext, Load, Quantity};
use crate::multibody::rigid::Wrench;
use hardloop_numerics::geometry::Vec3;

/// A mass at a point of the second body. An observer can estimate it, and it may be negative.
#[derive(Clone, Debug)]
pub struct Payload {
    pub point: Vec3,
    pub mass: Quantity,
    pub gravity: Vec3,
}

impl Force for Payload {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let weight = self.gravity * self.mass.get(context.signals);
        load.wrenches[1] += Wrench::at(context.bodies[1].arm(self.point), weight);
    }

    fn quantities(&self) -> Vec<Quantity> {
        vec![self.mass]
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body, Attachment::Point(self.point)]
    }

    fn connects_bodies(&self) -> bool {
        false
    }

    fn mass(&self) -> Option<(Vec3, Quantity)> {
        Some((self.point, self.mass))
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        -self.mass.get(context.signals) * self.gravity.dot(context.bodies[1].point(self.point))
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("mass", "kg")]
    }

    fn output(&self, _: usize, context: &ForceContext) -> f64 {
        self.mass.get(context.signals)
    }
}
