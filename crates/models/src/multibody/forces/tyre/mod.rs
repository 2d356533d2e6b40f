//! Tyres.

mod magic_formula;
mod rolling;

use std::sync::Arc;

use super::{Attachment, Contact, Force, ForceContext, ForceResponse, Load, Quantity, Visual};
use crate::multibody::{motion::MotionValue, rigid::Wrench, road::Surface};
use hardloop_numerics::geometry::Vec3;

pub use self::magic_formula::MagicFormula;
pub use self::rolling::{GripParameters, RollingTyre};

/// A vertical spring and damper between the road and a hub on the second body. It can lift off.
#[derive(Clone, Debug)]
pub struct VerticalTyre {
    /// The wheel's centre.
    pub hub: Vec3,
    /// The vertical.
    pub up: Vec3,
    /// The unloaded radius.
    pub radius: f64,
    /// The vertical stiffness.
    pub stiffness: f64,
    /// The vertical damping.
    pub damping: f64,
    /// The model's road.
    pub surface: Arc<Surface>,
    /// The distance that the road has moved backwards along x, under a model that stays in place.
    pub distance: Quantity,
    /// A height that adds to the road's.
    pub road: Quantity,
    /// The rate of that height.
    pub road_rate: Quantity,
}

impl VerticalTyre {
    /// The x and y on the road below `point`.
    fn below(&self, point: Vec3, signals: &[f64]) -> (f64, f64) {
        let level = point.across(self.up);
        (level.0[0] + self.distance.get(signals), level.0[1])
    }

    /// The effective road's height below `point`, and its gradient.
    fn ground(&self, point: Vec3, signals: &[f64]) -> (f64, Vec3) {
        let (x, y) = self.below(point, signals);
        let (height, slope) = self.surface.height(x, y);
        (
            height + self.road.get(signals),
            Vec3::padded(slope).across(self.up),
        )
    }

    /// The deflection and its rate, and the direction in which it pushes.
    #[inline(always)]
    fn penetration(&self, context: &ForceContext) -> ([f64; 2], Wrench) {
        let (wheel, arm) = (context.bodies[1], context.bodies[1].arm(self.hub));
        let (height, slope) = self.ground(wheel.centre + arm, context.signals);
        let deflection = height + self.radius - (wheel.centre + arm).dot(self.up);
        let rate =
            self.road_rate.get(context.signals) + wheel.velocity_at(arm).dot(slope - self.up);
        ([deflection, rate], Wrench::at(arm, self.up))
    }

    #[inline(always)]
    fn respond(&self, penetration: [f64; 2], context: &ForceContext) -> ForceResponse {
        ForceResponse::contact(penetration, context.before, self.stiffness, self.damping)
    }

    fn contact_at(&self, [position, rate]: [f64; 2], normal_wrench: Wrench) -> Contact {
        let moving = Contact {
            position,
            rate,
            gradient: [Wrench::default(), normal_wrench],
            ..Contact::default()
        };
        moving.outside([f64::NEG_INFINITY, 0.0], self.stiffness, self.damping)
    }
}

impl Force for VerticalTyre {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let (penetration, normal_wrench) = self.penetration(context);
        let (response, gradient) = (
            self.respond(penetration, context),
            [Wrench::default(), normal_wrench],
        );
        load.add_force(&gradient, response.force);
        load.add_stiffness(&gradient, response.stiffness, response.damping);
    }

    fn visual(&self) -> Option<Visual<'_>> {
        Some(Visual::Tyre(self, None))
    }

    fn quantities(&self) -> Vec<Quantity> {
        vec![self.distance, self.road, self.road_rate]
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body, Attachment::Point(self.hub)]
    }

    fn contact(&self, context: &ForceContext) -> Option<Contact> {
        let (penetration, normal_wrench) = self.penetration(context);
        Some(self.contact_at(penetration, normal_wrench))
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        self.stiffness * self.penetration(context).0[0].max(0.0).powi(2) / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("force", "N"), ("deflection", "m"), ("road_height", "m")]
    }

    fn motion(&self, index: usize, context: &ForceContext) -> Option<MotionValue> {
        let wheel = context.bodies[1];
        let (_, slope) = self.ground(wheel.point(self.hub), context.signals);
        let direction = match index {
            1 => slope - self.up,
            2 => slope,
            _ => return None,
        };
        let by_pose = Wrench::at(wheel.arm(self.hub), direction);
        Some(MotionValue::of_body(
            self.output(index, context),
            by_pose,
            Wrench::default(),
        ))
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        match index {
            0 => self.respond(self.penetration(context).0, context).force,
            1 => self.penetration(context).0[0],
            _ => {
                self.ground(context.bodies[1].point(self.hub), context.signals)
                    .0
            }
        }
    }
}
