//! A force and a torque that are given as vectors.

use super::{Force, Hold, Instant, Load, Quantity};
use crate::multibody::rigid::Wrench;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Acts on the second body at a point, and reacts on the first at the same place.
#[derive(Clone, Debug)]
pub struct Applied {
    /// The point on the second body.
    pub point: Vec3,
    pub force: [Quantity; 3],
    /// The torque, if there is one.
    pub torque: Option<[Quantity; 3]>,
    /// The axes of both, as drawn. In a mirror image they are left-handed.
    pub axes: Mat3,
    /// Whether both turn with the second body, or keep to the world's axes.
    pub follows_body: bool,
}

impl Applied {
    fn vector(&self, components: [Quantity; 3], at: &Instant) -> Vec3 {
        let vector = self.axes * Vec3(components.map(|component| component.get(at.signals)));
        if self.follows_body {
            at.bodies[1].rotation * vector
        } else {
            vector
        }
    }
}

impl Force for Applied {
    fn apply(&self, at: &Instant, load: &mut Load) {
        let [base, body] = at.bodies;
        let mut wrench = Wrench::at(body.arm(self.point), self.vector(self.force, at));
        if let Some(torque) = self.torque {
            wrench.torque += self.vector(torque, at) * self.axes.determinant();
        }
        load.wrenches[0] += -wrench.shifted(body.centre - base.centre);
        load.wrenches[1] += wrench;
    }

    fn holds(&self) -> [Hold; 2] {
        let whole = self.torque.is_some() || self.follows_body;
        [
            Hold::Whole,
            if whole {
                Hold::Whole
            } else {
                Hold::Point(self.point)
            },
        ]
    }

    fn turns_with_body(&self) -> bool {
        self.force != [Quantity::Constant(0.0); 3] && self.torque.is_some() || self.follows_body
    }

    fn joins(&self) -> bool {
        false
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("force.x", "N"), ("force.y", "N"), ("force.z", "N")]
    }

    fn output(&self, index: usize, at: &Instant) -> f64 {
        self.vector(self.force, at).0[index % 3]
    }
}
