//! A force and a torque that are given as vectors.

use super::{Attachment, Force, ForceContext, Load, Quantity};
use crate::multibody::rigid::Wrench;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Acts on the second body at a point, and reacts on the first at the same place.
#[derive(Clone, Debug)]
pub struct AppliedForce {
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

impl AppliedForce {
    fn vector(&self, components: [Quantity; 3], context: &ForceContext) -> Vec3 {
        let vector = self.axes * Vec3(components.map(|component| component.get(context.signals)));
        if self.follows_body {
            context.bodies[1].rotation * vector
        } else {
            vector
        }
    }
}

impl Force for AppliedForce {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let [base, body] = context.bodies;
        let mut wrench = Wrench::at(body.arm(self.point), self.vector(self.force, context));
        if let Some(torque) = self.torque {
            wrench.torque += self.vector(torque, context) * self.axes.determinant();
        }
        load.wrenches[0] += -wrench.shifted(body.centre - base.centre);
        load.wrenches[1] += wrench;
    }

    fn quantities(&self) -> Vec<Quantity> {
        self.force
            .into_iter()
            .chain(self.torque.into_iter().flatten())
            .collect()
    }

    fn attachments(&self) -> [Attachment; 2] {
        let whole = self.torque.is_some() || self.follows_body;
        [
            Attachment::Body,
            if whole {
                Attachment::Body
            } else {
                Attachment::Point(self.point)
            },
        ]
    }

    fn rotates_with_body(&self) -> bool {
        self.force != [Quantity::Constant(0.0); 3] && self.torque.is_some() || self.follows_body
    }

    fn connects_bodies(&self) -> bool {
        false
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("force.x", "N"), ("force.y", "N"), ("force.z", "N")]
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        self.vector(self.force, context).0[index % 3]
    }
}
