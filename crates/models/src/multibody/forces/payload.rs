//! A point mass that can change while the mechanism runs.

use super::{Force, Hold, Instant, Load, Quantity};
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
    fn apply(&self, at: &Instant, load: &mut Load) {
        let weight = self.gravity * self.mass.get(at.signals);
        load.wrenches[1] += Wrench::at(at.bodies[1].arm(self.point), weight);
    }

    fn holds(&self) -> [Hold; 2] {
        [Hold::Whole, Hold::Point(self.point)]
    }

    fn joins(&self) -> bool {
        false
    }

    fn mass(&self) -> Option<(Vec3, Quantity)> {
        Some((self.point, self.mass))
    }

    fn energy(&self, at: &Instant) -> f64 {
        -self.mass.get(at.signals) * self.gravity.dot(at.bodies[1].point(self.point))
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("mass", "kg")]
    }

    fn output(&self, _: usize, at: &Instant) -> f64 {
        self.mass.get(at.signals)
    }
}
